"""Whom a visit is for."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Bookmark:
    """The place at which a session stopped."""

    phase: str
    question: int | None = None
    """Its number in the phase, from 1."""


@dataclass(frozen=True)
class Enrolment:
    """Who a visitor is in the study. With the defaults, they are anonymous."""

    participant: str | None = None
    condition: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    session: int | None = None
    order: tuple[str, ...] = ()
    factors: Mapping[str, str] = field(default_factory=dict)
    background: str = ""
    """What the model is told of their earlier sessions."""
    resume_at: Bookmark | None = None
