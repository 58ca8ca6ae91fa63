from pathlib import Path
from typing import Annotated, Literal

from pydantic import SecretStr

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


def _is_model_folder(name: str, folder: Path) -> bool:
    return (folder / name / "config.json").is_file()


class ModelSettings(Section):
    """The vision model that answers."""

    provider: Provider = "auto"
    """The kind of server, which `auto` tells from `base_url`. `embedded` needs none."""
    name: Annotated[str, FromFolder(_is_model_folder)] = "gpt-6-luna"
    """The server's name for the model. For `embedded`, a Hugging Face name or a folder."""
    base_url: str = "https://api.openai.com/v1"
    """An OpenAI-compatible server."""
    api_key: SecretStr | None = None
    """This server's key. `OPENAI_API_KEY` is used only for OpenAI itself."""
    api_key_file: FilePath | None = None
    """A file that holds the key."""
    max_tokens: Count = 150
    """The longest reply."""
    warm: bool = False
    """Send each new keyframe ahead of the question, so that a self-hosted server has it cached."""

    @property
    def is_tiny(self) -> bool:
        """Whether it needs the short persona with example turns."""
        return "smolvlm" in self.name.lower()

    @property
    def sees_ahead(self) -> bool:
        """Whether pictures are costly, and are encoded before the question."""
        return self.warm or self.provider == "embedded"


class BudgetSettings(Section):
    """Caps on the tokens sent to and received from model servers, which bound the bill."""

    tokens_per_hour: Count = 5_000_000
    """In any 60 minutes."""
    tokens_per_day: Count = 40_000_000
    """In any 24 hours."""
