import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    SecretStr,
    model_validator,
)

from robot_controller.config.base import FilePath, FromFolder, Name, Section, without_credentials

DEFAULT_TIMEOUT = 10.0
DEFAULT_MAX_RESULT = 4000

_FOR_HTTP = {"description", "parameters", "headers", "key", "key_file"}
_KEYS_FOR = {
    "post": _FOR_HTTP,
    "get": _FOR_HTTP,
    "url": {"allow", "headers", "key", "key_file"},
    "command": {"allow", "env"},
}


def origin_of(url: str) -> str:
    """Only the scheme and host, since a webhook's path is its secret."""
    return "/".join(without_credentials(url).split("/")[:3])


def _web_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("should be an address that starts with http:// or https://")
    return url


def _names_a_file(word: str, folder: Path) -> bool:
    return os.path.isfile(folder / word) or ("/" in word and os.path.isdir(folder / word))


Address = Annotated[str, AfterValidator(_web_address), PlainSerializer(origin_of, when_used="json")]
CommandLine = Annotated[
    tuple[Annotated[str, FromFolder(_names_a_file)], ...],
    Field(min_length=1),
    PlainSerializer(lambda words: [words[0]], when_used="json"),  # arguments may hold a password
]


class ParameterSettings(Section):
    """An argument of an HTTP tool. Plain text in its place is its description."""

    description: str = ""
    """What it means, in words for the model."""
    type: Literal["string", "integer", "number", "boolean"] = "string"
    """The kind of value."""
    choices: tuple[str, ...] = ()
    """The only texts that it may be."""
    required: bool = True
    """Whether a call must give it."""


Parameter = Annotated[
    ParameterSettings,
    BeforeValidator(lambda value: {"description": value} if isinstance(value, str) else value),
]


class ToolSettings(Section):
    """An HTTP tool (`post` or `get`), or an MCP server's tools (`command` or `url`)."""

    post: Address | None = Field(default=None, repr=False)
    """The address to which the arguments are posted as JSON."""
    get: Address | None = Field(default=None, repr=False)
    """The address to fetch, with the arguments added to its query."""
    description: str = ""
    """What the HTTP tool is for, in words for the model."""
    parameters: dict[Name, Parameter] = Field(default_factory=dict)
    """Its arguments, such as `{ day = "the weekday" }`."""
    command: CommandLine | None = Field(default=None, repr=False)
    """The program and arguments that start an MCP server."""
    env: dict[Name, SecretStr] = Field(default_factory=dict)
    """That program's environment variables, beyond a few such as `PATH` and `HOME`."""
    url: Address | None = Field(default=None, repr=False)
    """The address of an MCP server that speaks Streamable HTTP."""
    allow: tuple[Name, ...] | None = None
    """The MCP server's tools that the model may use. By default, all."""
    read_only: bool | tuple[Name, ...] = False
    """It has no effects, and may run before a turn is over. For a server, also a list of tools."""
    key: SecretStr | None = None
    """A token to send as `Authorization: Bearer`."""
    key_file: FilePath | None = None
    """A file that holds the token."""
    headers: dict[Name, SecretStr] = Field(default_factory=dict)
    """More headers for each request."""
    timeout: Annotated[float, Field(gt=0, le=600)] = DEFAULT_TIMEOUT
    """Seconds to wait for a result."""
    max_result: Annotated[int, Field(ge=100, le=100_000)] = DEFAULT_MAX_RESULT
    """Characters of a result that the model is given."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        kinds = [kind for kind in _KEYS_FOR if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("needs exactly one of post, get, command and url")
        for key in sorted(set().union(*_KEYS_FOR.values()) - _KEYS_FOR[kinds[0]]):
            if getattr(self, key):
                raise ValueError(f"{key} does not go with {kinds[0]}")
        if not self.is_server and not self.description.strip():
            raise ValueError("needs a description, so that the model knows when to use it")
        if not self.is_server and not isinstance(self.read_only, bool):
            raise ValueError("read_only should be true or false")
        return self

    @property
    def is_server(self) -> bool:
        return bool(self.command or self.url)
