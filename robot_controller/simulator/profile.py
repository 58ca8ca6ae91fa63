"""How fast the simulated robot is, and how it behaves where the real one is not documented."""

from dataclasses import dataclass
from enum import StrEnum

SLOW_SYNTHESIS = 1.1
"""The middle one of three times that were measured on a real robot."""


@dataclass(frozen=True)
class Timing:
    """In seconds. The defaults are the benchmark's profile."""

    speed: float = 1.0
    """Divides every duration but `frame_interval`, also those that a client asks for."""
    visitor_word: tuple[float, float] = (0.22, 0.42)
    before_turn: tuple[float, float] = (0.8, 2.0)
    hesitation: float = 0.9
    recognition: float = 0.15
    """How late every recognition event is."""
    remote_end_silence: float = 0.8
    remote_no_speech: float = 5.0
    synthesis: float = 0.3
    """For new text; a slow voice has `SLOW_SYNTHESIS`. A repeat takes no time."""
    stream: float = 0.1
    """From the first chunk of streamed sound until it plays."""
    robot_word: float = 0.3
    gesture: float = 1.0
    echo: float = 0.7
    linger: float = 2.5
    flicker_every: float = 6.0
    flicker_gap: float = 1.0
    cloud_voices: float = 20.0
    frame_interval: float = 0.1
    """Between camera frames, and between reports of who is in view."""

    def scaled(self, seconds: float) -> float:
        return seconds / self.speed


class Quirk(StrEnum):
    """A behaviour that a real Furhat may have. docs/simulator.md describes each."""

    ECHO = "echo"
    LEFTOVER_LISTEN = "leftover-listen"
    LINGERING_USERS = "lingering-users"
    FLICKERING_IDS = "flickering-ids"
    LATE_VOICES = "late-voices"
    PARSES_MARKUP = "parses-markup"
    MIRRORED_X = "mirrored-x"
    MUTE = "mute"
    DEAF = "deaf"
    SILENTLY_DEAF = "silently-deaf"
    SYNTHESISES_AHEAD = "synthesises-ahead"
    FINAL_AFTER_STOP = "final-after-stop"
    JITTERING_USERS = "jittering-users"

    # The Realtime API
    IGNORES_PINGS = "ignores-pings"
    IGNORES_BAD_KEY = "ignores-bad-key"
    ERRORS_CARRY_ID = "errors-carry-id"
    SILENT_DISCARD = "silent-discard"
    LATE_HEAR_END = "late-hear-end"
    ALWAYS_CONCAT = "always-concat"
    CONCAT_OUTLASTS_SPEECH = "concat-outlasts-speech"
    NO_BARGE_IN = "no-barge-in"
    OTHER_DEFAULTS = "other-defaults"
    PLAIN_VOICE_LIST = "plain-voice-list"
    NO_SYSTEM_STATUS = "no-system-status"
    CAMERA_ERROR = "camera-error"
    USERS_ON_CHANGE = "users-on-change"
    REVISED_FINALS = "revised-finals"
    UNRELIABLE_SPEAKING = "unreliable-speaking"
    ANNOUNCES_STREAMS = "announces-streams"
    NO_STREAMS = "no-streams"

    # The Remote API
    SILENCE_IS_FAILURE = "silence-is-failure"
    SILENCE_IS_EMPTY = "silence-is-empty"
    LONG_LISTEN = "long-listen"
    SAY_INTERRUPTS_LISTEN = "say-interrupts-listen"
    LISTEN_WAITS_FOR_SAY = "listen-waits-for-say"
    SECOND_LISTEN_FAILS = "second-listen-fails"
    ABORTED_SAY_HANGS = "aborted-say-hangs"
    STOP_IGNORED = "stop-ignored"

    # The camera feed
    MULTIPART_FEED = "multipart-feed"
    FEED_IN_SECONDS = "feed-in-seconds"
