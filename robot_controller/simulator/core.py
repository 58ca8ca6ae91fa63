"""The simulated robot's behaviour, free of any protocol."""

from dataclasses import dataclass

from robot_controller.concurrency import now
from robot_controller.simulator.actions import ActionLog, Kind
from robot_controller.simulator.ears import Ears
from robot_controller.simulator.mouth import Mouth
from robot_controller.simulator.profile import Quirk, Timing
from robot_controller.simulator.room import Room
from robot_controller.simulator.sound import Track


@dataclass(frozen=True)
class Voice:
    """A voice that the robot has."""

    name: str
    language: str
    gender: str
    provider: str = "Amazon Polly"

    @property
    def id(self) -> str:
        return f"{self.name} ({self.language}) - {self.provider}"


ON_BOARD_VOICES = (
    Voice("Sakura22k_HQ", "ja-JP", "female", "Acapela"),
    Voice("Will22k_HQ", "en-US", "male", "Acapela"),
)
CLOUD_VOICES = (
    Voice("Matthew-Neural", "en-US", "male"),
    Voice("Joanna-Neural", "en-US", "female"),
    Voice("Amy-Neural", "en-GB", "female"),
    Voice("Elin-Neural", "sv-SE", "female"),
    Voice("Laura-Neural", "nl-NL", "female"),
    Voice("Vicki-Neural", "de-DE", "female"),
    Voice("Lea-Neural", "fr-FR", "female"),
    Voice("Lucia-Neural", "es-ES", "female"),
    Voice("Bianca-Neural", "it-IT", "female"),
)
FACES = ("adult - Alex", "adult - Isabel", "adult - Titan", "child - Billy")
GESTURES = (
    *("BigSmile", "Blink", "BrowFrown", "BrowRaise", "CloseEyes", "ExpressAnger"),
    *("ExpressDisgust", "ExpressFear", "ExpressSad", "GazeAway", "Nod", "Oh", "OpenEyes"),
    *("Roll", "Shake", "Smile", "Surprise", "Thoughtful", "Wink"),
)


class Core:
    """The one robot behind all the APIs: its ears, its mouth, its room and its looks."""

    def __init__(self, timing: Timing, quirks: set[Quirk], virtual: bool, seed: int) -> None:
        self.timing, self.quirks, self.virtual = timing, quirks, virtual
        self.log = ActionLog()
        self.ears = Ears(timing, quirks, self.log)
        self.mouth = Mouth(timing, quirks, self.log, self.ears)
        self.room = Room(timing, quirks, virtual, seed)
        self.microphone = Track(pitch=220)
        self.languages = ["en-US"]
        """Those that it recognises."""
        self.phrases: list[str] = []
        self.state: dict[Kind, str] = {}
        """The present gaze, LED, voice and face."""
        self._booted_at = 0.0

    def boot(self) -> None:
        # A real robot was seen to wake with its Japanese factory voice.
        factory = bool(self.state) or Quirk.LATE_VOICES in self.quirks
        self._booted_at, self.languages, self.phrases = now(), ["en-US"], []
        self.set_voice(ON_BOARD_VOICES[0] if factory else CLOUD_VOICES[0])
        self.set("face", FACES[0])
        self.set("led", "#000000")
        self.set("gaze", "nobody")
        if Quirk.LEFTOVER_LISTEN in self.quirks:
            self.ears.leave_open()

    def halt(self) -> None:
        self.ears.close("stopped")
        self.mouth.stop()

    def set(self, kind: Kind, value: str) -> None:
        if self.state.get(kind) != value:
            self.state[kind] = value
            self.log.add(kind, value)

    def understands(self, language: str) -> bool:
        return language.partition("-")[0] in (each.partition("-")[0] for each in self.languages)

    def voices(self) -> tuple[Voice, ...]:
        loading = now() < self._booted_at + self.timing.scaled(self.timing.cloud_voices)
        if loading and Quirk.LATE_VOICES in self.quirks:
            return ON_BOARD_VOICES
        return ON_BOARD_VOICES + CLOUD_VOICES

    def set_voice(self, voice: Voice) -> None:
        if voice.id != self.state.get("voice"):
            self.mouth.forget()
        self.set("voice", voice.id)

    def choose_voice(self, name: str) -> bool:
        if voice := next((each for each in self.voices() if each.name == name), None):
            self.set_voice(voice)
        return voice is not None

    def set_face(self, face: str) -> bool:
        if face in FACES:
            self.set("face", face)
        return face in FACES

    def look_at(self, x: float, y: float, z: float) -> None:
        self.set("gaze", f"{x:g},{y:g},{z:g}")

    def gesture(self, name: str) -> bool:
        if name in GESTURES:
            self.log.add("gesture", name)
        return name in GESTURES
