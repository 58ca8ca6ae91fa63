from typing import Annotated, Literal

from pydantic import Field

from robot_controller.config.base import FromFolder, Name, Section, shaped

_LOCAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_OPENAI_MODEL = "text-embedding-3-small"


class AttachmentSettings(Section):
    """Pictures and documents that the robot is shown."""

    files: tuple[Annotated[str, FromFolder(lambda value, folder: "://" not in value)], ...] = ()
    """Paths or URLs of files that every visit knows, such as an exhibit's leaflet."""
    disabled_readers: tuple[str, ...] = ()
    """Kinds of file to refuse: image, pdf, word, powerpoint, text, or one that a package adds."""
    allow_private_urls: bool = False
    """Let URLs from the web console and MQTT lead to private addresses."""
    search: Literal["auto", "local", "server", "words"] = "auto"
    """What finds a long file's pages by meaning. `auto` is `local`, if that extra is installed."""
    embedding_model: Annotated[
        Name | None, FromFolder(lambda value, folder: (folder / value).is_dir())
    ] = None
    """The server's model, or a Hugging Face name or folder. `local` and OpenAI have defaults."""
    embedding_url: Annotated[str, shaped(r"https?://[^\s/]+\S*", "an http or https URL")] | None = (
        None
    )
    """The OpenAI-compatible server for `search = "server"`, if it is not the model's own."""
    search_seconds: Annotated[float, Field(gt=0, le=10)] = 0.3
    """How long a prompt waits for the embedding model, before words alone find the pages."""

    @property
    def embedding_name(self) -> str:
        return self.embedding_model or (_OPENAI_MODEL if self.search == "server" else _LOCAL_MODEL)
