"""The robot's own actions, which a model asks for in brackets, as it does for gestures."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import regex

Action = Literal[
    "recall",  # [Recall 3]: see the pictures behind a scene note again
    "closer",  # [Closer top left]: see a part of the present view in the camera's own pixels
    "quiet",  # [Quiet]: say nothing
    "goodbye",  # [Goodbye]: end the visit after this reply
    "next",  # [Next]: the phase's goal is met
]


@dataclass(frozen=True)
class Wish:
    """An action that a model asked for, with what it wrote after the action's name."""

    action: Action
    argument: str = ""

    @classmethod
    def read(cls, bracketed: str) -> Self | None:
        name, *argument = regex.split(r"[\s:]+", bracketed.strip(), maxsplit=1)
        named = (action for action in get_args(Action) if action == name.casefold())
        return next((cls(action, *argument) for action in named), None)
