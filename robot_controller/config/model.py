from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, SecretStr

from robot_controller.config.base import Count, FilePath, FromFolder, Section

Provider = Literal[
    "auto",
    "openai",
    "azure",
    "gemini",
    "ollama",
    "llama-server",
    "vllm",
    "lm-studio",
    "generic",
    "embedded",
]
Deadline = Annotated[float, Field(gt=0, le=3600)]

EMBEDDED_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
_SPEECH_MODEL = "gpt-realtime-2.1"
_OPENAI_URL = "https://api.openai.com/v1"
# Not llama-server: its usual port is also the virtual Furhat's.
_USUAL_URLS: dict[Provider, str] = {
    "auto": _OPENAI_URL,
    "openai": _OPENAI_URL,
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai/",
    "ollama": "http://127.0.0.1:11434/v1",
    "lm-studio": "http://127.0.0.1:1234/v1",
    "vllm": "http://127.0.0.1:8000/v1",
}
_DOMAINS: dict[str, Provider] = {
    ".api.openai.com": "openai",
    ".openai.azure.com": "azure",
    ".cognitiveservices.azure.com": "azure",
    ".services.ai.azure.com": "azure",
    ".generativelanguage.googleapis.com": "gemini",
}
_PORTS: dict[int | None, Provider] = {
    11434: "ollama",
    1234: "lm-studio",
    8000: "vllm",
    8080: "llama-server",
}
_FOR_ANY_SERVER = {"name", "speech", "max_tokens", "temperature"}


def server_url(example: str, endpoint: str) -> AfterValidator:
    """Checks the `base_url` of an OpenAI-compatible server, to which `endpoint` will be added."""

    def check(text: str) -> str:
        try:
            url = urlsplit(text)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid or " " in text or not (text.isascii() and text.isprintable()):
            raise ValueError(f"should be a URL such as {example}")
        if url.path.rstrip("/").endswith(endpoint):
            raise ValueError(f"should end before {endpoint}")
        return text

    return AfterValidator(check)


def _is_model_folder(name: str, folder: Path) -> bool:
    return (folder / name / "config.json").is_file()


class ModelSettings(Section):
    """The vision model that answers."""

    provider: Provider = "auto"
    """The kind of server, which `auto` tells from `base_url`. `embedded` needs none."""
    name: Annotated[str, FromFolder(_is_model_folder), Field(min_length=1)] = "gpt-6-luna"
    """The server's name for the model. For `embedded`, a Hugging Face name or a folder, by default
    `HuggingFaceTB/SmolVLM-500M-Instruct`."""
    speech: bool = False
    """It hears and speaks by itself, over OpenAI's Realtime protocol. By default, whether `name`
    holds `realtime`. Without a `name`, this is `gpt-realtime-2.1`."""
    voice: Annotated[str, Field(min_length=1)] | None = None
    """A speech model's voice: by default `marin` at OpenAI, and otherwise the server's own."""
    base_url: Annotated[str, server_url(_USUAL_URLS["ollama"], "/chat/completions")] = _OPENAI_URL
    """An OpenAI-compatible server. By default, the usual address of the `provider`."""
    api_key: SecretStr | None = None
    """This server's key. `OPENAI_API_KEY` is used only for OpenAI itself."""
    api_key_file: FilePath | None = None
    """A file that holds the key."""
    max_tokens: Count = 150
    """The longest reply. A model that has to reason first gets an allowance on top."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """By default the server's own, and 0 for the embedded model."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    """By default the least that the model allows, since reasoning delays the answer. OpenAI's
    models get `low` when they have tools."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as `{ service_tier = "fast" }`."""
    warm: bool = False
    """Send each new keyframe ahead of the question, so that a self-hosted server has it cached."""
    first_token_timeout: Deadline | None = None
    """Seconds to wait for a reply to start: by default 15 for a hosted model, otherwise 120."""
    stall_timeout: Deadline | None = None
    """Seconds to wait for it to go on: by default 3 for a hosted model, otherwise 30."""
    fallback_after: Deadline | None = None
    """Seconds without a first token after which `[fallback_model]` is asked too. By default 1.5,
    and longer for a local model that has shown itself to be slow."""

    def model_post_init(self, _: Any) -> None:
        """Defaults that depend on the provider, so that naming a local one never reaches OpenAI."""
        if "base_url" not in self.model_fields_set:
            object.__setattr__(self, "base_url", _USUAL_URLS.get(self.provider, ""))
        if "name" not in self.model_fields_set and self.is_embedded:
            object.__setattr__(self, "name", EMBEDDED_MODEL)
        elif "name" not in self.model_fields_set and self.speech:
            object.__setattr__(self, "name", _SPEECH_MODEL)
        elif "speech" not in self.model_fields_set:
            object.__setattr__(self, "speech", "realtime" in self.name)

    def __hash__(self) -> int:
        return hash((self.provider, self.name, self.base_url))

    def overridden_by(self, other: Self | None) -> Self:
        """A section that leads to another server inherits no key, nor anything else of this one."""
        if other is None:
            return self
        given = {key: getattr(other, key) for key in other.model_fields_set}
        if other.provider == "auto":
            given.pop("provider", None)  # or it would turn a local provider's default into OpenAI
        inherited = set(self.model_fields_set)
        if self._is_left_for(other):
            inherited &= _FOR_ANY_SERVER
            if "embedded" in (self.provider, other.provider):
                inherited.discard("name")
        elif given.keys() & {"api_key", "api_key_file"}:
            inherited -= {"api_key", "api_key_file"}
        if "name" in given or other.is_embedded:
            inherited.discard("speech")
        return type(self)(**{key: getattr(self, key) for key in inherited} | given)

    def _is_left_for(self, other: Self) -> bool:
        if other.provider not in ("auto", self.kind):
            return True
        if "base_url" not in other.model_fields_set:
            return False
        return self.is_embedded or self._origin() != other._origin()

    def _origin(self) -> tuple[str, str]:
        return urlsplit(self.base_url)[:2]

    def _provider_by_domain(self) -> Provider | None:
        host = f".{urlsplit(self.base_url).hostname}"
        return next((kind for domain, kind in _DOMAINS.items() if host.endswith(domain)), None)

    @property
    def kind(self) -> Provider:
        """The provider, with `auto` resolved."""
        if self.provider != "auto":
            return self.provider
        return self._provider_by_domain() or _PORTS.get(urlsplit(self.base_url).port, "generic")

    @property
    def label(self) -> str:
        """The model and its place, without any password or query in the URL."""
        if self.is_embedded:
            return f"{self.name} (embedded)"
        place = urlsplit(self.base_url).netloc.rpartition("@")[2]
        return f"{self.name} at {place}" if place else self.name

    @property
    def first_token_seconds(self) -> float:
        return self.first_token_timeout or (15.0 if self.is_hosted else 120.0)

    @property
    def stall_seconds(self) -> float:
        return self.stall_timeout or (3.0 if self.is_hosted else 30.0)

    @property
    def is_embedded(self) -> bool:
        return self.provider == "embedded"

    @property
    def is_like_openai(self) -> bool:
        """Whether it takes all that OpenAI's own service does."""
        return self.kind in ("openai", "azure")

    @property
    def is_known_service(self) -> bool:
        """Whether it is one of the hosted services whose ways are known."""
        return self.is_like_openai or self.kind == "gemini"

    @property
    def is_openai_itself(self) -> bool:
        """Whether the `OPENAI_` variables are meant for this server."""
        return self._provider_by_domain() == "openai" and self._origin()[0] == "https"

    @property
    def is_hosted(self) -> bool:
        """Whether it is taken to be quick, and paid for by the token."""
        unknown_service = self.kind == "generic" and self._origin()[0] == "https"
        return unknown_service or self.is_known_service

    @property
    def is_tiny(self) -> bool:
        """Whether it needs the short persona with example turns."""
        return "smolvlm" in self.name.lower()

    @property
    def sees_ahead(self) -> bool:
        """Whether pictures are costly, and are encoded before the question."""
        return self.is_embedded or self.speech or (self.warm and not self.is_hosted)


class BudgetSettings(Section):
    """Caps on the tokens sent to and received from model servers. A cached one counts a tenth.
    A speech server under `[voice]` is not counted."""

    tokens_per_hour: Count = 6_000_000
    """In any 60 minutes."""
    tokens_per_day: Count = 60_000_000
    """In any 24 hours."""
