"""Everything that an operator can ask for, from the terminal, the web console, MQTT or Python."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Protocol

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from robot_controller.config.base import LanguageTag, Name
from robot_controller.config.dialogue import Colour
from robot_controller.errors import CommandError
from robot_controller.events import Microphone, Mode, Origin

MAX_TEXT = 4000
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
ParticipantId = Annotated[Name, AfterValidator(lambda id: unicodedata.normalize("NFC", id.strip()))]
Metres = Annotated[float, Field(ge=-100, le=100)]


class _Command(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Say(_Command):
    """Speak these words, after anything that is being said."""

    command: Literal["say"] = "say"
    text: Text
    id: Name | None = None
    """It comes back on the turn that speaks these words."""


class SpeakNow(_Command):
    """Have the model speak now, following `text` if there is any."""

    command: Literal["speak_now"] = "speak_now"
    text: Text | None = None


class Steer(_Command):
    """Give an instruction for the next reply or, with `keep`, until cleared. No text clears it."""

    command: Literal["steer"] = "steer"
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)] = ""
    keep: bool = False


class Note(_Command):
    """Tell the robot a fact, such as another sensor's reading."""

    command: Literal["note"] = "note"
    text: Text
    key: Name | None = None
    """It replaces the last note with this key."""
    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """It expires after this long."""
    speak: bool = False
    """Have the robot tell the visitor of it."""
    keep: bool = False
    """With a key, it outlasts the visit in which it is given."""


class Hear(_Command):
    """Type as the visitor."""

    command: Literal["hear"] = "hear"
    text: Text


class Attach(_Command):
    """Show a picture or document: `source` is its URL or path or, with `data`, just its name."""

    command: Literal["attach"] = "attach"
    source: Text
    data: bytes | None = Field(default=None, exclude=True, repr=False)


class Stop(_Command):
    """Stop speaking, and drop what was still to be said."""

    command: Literal["stop"] = "stop"


class Pause(_Command):
    """Turn off the camera and the microphone."""

    command: Literal["pause"] = "pause"


class Resume(_Command):
    """Turn the camera and the microphone on again."""

    command: Literal["resume"] = "resume"


class NewVisit(_Command):
    """Forget the present visit and start another, for a participant if one is named."""

    command: Literal["new_visit"] = "new_visit"
    participant: ParticipantId | None = None
    condition: Name | None = None
    variables: Annotated[dict[Name, Text], Field(max_length=100)] = {}
    """Values for the `{name}` places in lines and prompts."""
    session: Literal["next", "repeat", "resume"] = "next"
    """Whether to start their next session, their last one again, or that at its last phase."""


class NextPhase(_Command):
    """Go on to the protocol's next question or phase."""

    command: Literal["next"] = "next"


class PreviousPhase(_Command):
    """Go back to the protocol's previous question or phase."""

    command: Literal["back"] = "back"


class EndVisit(_Command):
    """End the visit, with the study's closing line if it has one."""

    command: Literal["end_visit"] = "end_visit"


class Consent(_Command):
    """Record the waiting participant's answer. Their visit starts only if it is given."""

    command: Literal["consent"] = "consent"
    given: bool = True


class SetLanguage(_Command):
    """Switch recognition, voice, sentence rules and fixed lines."""

    command: Literal["language"] = "language"
    language: LanguageTag


class SetMode(_Command):
    """Have replies spoken as they come (automatic), after approval (approve) or never (manual)."""

    command: Literal["mode"] = "mode"
    mode: Mode


class Approve(_Command):
    """Speak the proposed reply, or `text` in its place."""

    command: Literal["approve"] = "approve"
    text: Text | None = None
    proposal: int | None = None
    """If given, the command is refused once another reply has been proposed."""


class Regenerate(_Command):
    """Ask for another reply in place of the proposed one."""

    command: Literal["regenerate"] = "regenerate"


class Gesture(_Command):
    """Make one of the robot's gestures."""

    command: Literal["gesture"] = "gesture"
    name: Name


class Look(_Command):
    """Look at a point for some seconds. It is in metres: x sideways, y up and z forward."""

    command: Literal["look"] = "look"
    x: Metres = 0
    y: Metres = 0
    z: Metres = 1
    seconds: Annotated[float, Field(gt=0, le=3600)] = 3


class Light(_Command):
    """Hold the LED at a colour. With none, it shows the state again."""

    command: Literal["light"] = "light"
    colour: Colour | None = None


class SetMicrophone(_Command):
    """Push to talk: hold the microphone open or closed, or make it automatic again."""

    command: Literal["microphone"] = "microphone"
    microphone: Microphone


class Marker(_Command):
    """Put a time-stamped label in the record."""

    command: Literal["marker"] = "marker"
    text: Text = "marker"


Command = (
    Say | Steer | Note | Hear | Attach | Stop | Pause | Resume | NewVisit | EndVisit | Consent
    | SetLanguage | SetMode | Approve | Regenerate | Gesture | SetMicrophone | Marker
    | SpeakNow | NextPhase | PreviousPhase | Look | Light
)  # fmt: skip

_parser: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="command")])


class Send(Protocol):
    async def __call__(self, command: Command, origin: Origin) -> None:
        """Carry out a command, or raise `CommandError`. Only `Attach` takes noticeable time."""


def parse_command(data: Mapping[str, Any]) -> Command:
    """Read data such as `{"command": "say", "text": "Hello"}`, or raise `CommandError`."""
    try:
        return _parser.validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "union_tag_invalid":
            known = problem["ctx"]["expected_tags"].replace("'", "")
            raise CommandError(f"There is no such command. There are: {known}.") from None
        where = " ".join(dict.fromkeys(map(str, problem["loc"]))) or "command"
        raise CommandError(
            f"{where}: {problem['msg'].removeprefix('Value error, ')}"[:400]
        ) from None
