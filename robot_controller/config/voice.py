from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr

from robot_controller.config.base import FilePath, FromFolder, LanguageTag, Section, read_api_key
from robot_controller.config.model import server_url

VoiceName = Annotated[str, FromFolder(lambda name, folder: name.endswith(".onnx"))]


class VoiceSettings(Section):
    """How the robot sounds and looks."""

    language: LanguageTag = "en-US"
    """Sets recognition, voice, sentence rules, fillers and fixed lines together."""
    engine: Literal["robot", "piper", "server"] = "robot"
    """What makes the sound. `piper` and `server` need the Realtime API."""
    name: VoiceName | None = None
    """The engine's voice for that language. By default, one that speaks it."""
    names: dict[LanguageTag, VoiceName] = Field(default_factory=dict)
    """The voices of `piper` or `server` by language, as in `{ sv = "sv_SE-nst-medium" }`."""
    base_url: Annotated[str, server_url("http://127.0.0.1:8880/v1", "/audio/speech")] | None = None
    """For `server`: an OpenAI-compatible speech server. `[budget]` does not count what it bills."""
    model: str = "tts-1"
    """For `server`: its name for the speech model."""
    api_key: SecretStr | None = None
    """For `server`: its key, if it asks for one."""
    api_key_file: FilePath | None = None
    """A file that holds that key."""
    face: str | None = None
    """A face such as `adult - Alex`. By default the face is left alone."""

    def __hash__(self) -> int:
        return hash((self.language, self.engine, self.name))

    def overridden_by(self, other: Self | None) -> Self:
        """No voice carries over to another language or engine, and no key to another server."""
        if other is None:
            return self
        merged, own = super().overridden_by(other), set[str]()
        if merged.language != self.language:
            own |= {"name"}
        if merged.engine != self.engine:
            own |= {"name", "names"}
        has_key = other.model_fields_set & {"api_key", "api_key_file"}
        if has_key or (self.base_url and merged.base_url != self.base_url):
            own |= {"api_key", "api_key_file"}
        return merged.model_copy(update={key: getattr(other, key) for key in own})

    def name_for(self, language: str) -> str | None:
        """The voice that these settings give `piper` or `server` for a language."""
        code = language.partition("-")[0]
        if self.name and language == self.language:
            return self.name
        related = self.name if code == self.language.partition("-")[0] else None
        return self.names.get(language) or self.names.get(code) or related

    def robot_voice(self, name: str | None) -> str | None:
        """A language's voice, unless that is `name` and so belongs to an engine of our own."""
        return None if self.engine != "robot" and name == self.name else name

    def read_key(self) -> str | None:
        return read_api_key(self.api_key, self.api_key_file, "[voice] api_key")
