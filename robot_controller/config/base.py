"""Building blocks for the sections of the settings."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from robot_controller.errors import UsageError

ENV_PREFIX = "ROBOT_CONTROLLER_"


class Section(BaseModel):
    """The docstring under each key is its entry in the settings reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_truth_as_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and info.field_name:
            kind = cls.model_fields[info.field_name].annotation
            if bool not in (kind, *get_args(kind)):
                raise ValueError("should not be true or false")
        return value

    def overridden_by(self, other: Self | None) -> Self:
        """These settings with the keys that `other` sets."""
        if other is None:
            return self
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})


@dataclass(frozen=True)
class FromFolder:
    """Marks a key whose relative paths start at the folder of the file that sets it."""

    is_path: Callable[[str, Path], bool] = lambda value, folder: True


def shaped(pattern: str, description: str) -> AfterValidator:
    """Checks text against a pattern, and complains in words."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"should be {description}")
        return value

    return AfterValidator(check)


FilePath = Annotated[Path, FromFolder()]
Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Name = Annotated[
    str,
    shaped(r"(?=.*\S)[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}", "1 to 200 printable characters"),
]
LanguageTag = Annotated[str, shaped(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}", "a tag such as sv-SE")]

MAX_TEXT_FILE_BYTES = 1_000_000


def without_credentials(text: str) -> str:
    """A URL, even a quoted or malformed one, without its user, password and query.

    Other text is left alone.
    """
    if not (url := re.match(r"(?s)\W*(\w[\w+.-]*://)(.*)", text)):
        return text
    scheme, rest = url.groups()
    # A password typed without escapes may hold any of the characters that end a host.
    if re.match(r"(?!\[)[^/?#:]*:(?!\d+(?:/|$))", rest):
        before, _, after = rest.partition("@")
        rest = after or before
    host, slash, path = re.split("[?#;]", rest, maxsplit=1)[0].partition("/")
    return f"{scheme}{host.rpartition('@')[2]}{slash}{path}"


def read_text_file(path: Path) -> str:
    """Read a file that a user wrote: settings, a script, a persona or a key."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    if len(text) > MAX_TEXT_FILE_BYTES:
        raise UsageError(f"{path} is larger than the limit of 1 MB.")
    if text.lstrip().startswith(("{\\rtf", "%PDF-")):
        raise UsageError(
            f"{path} is formatted (RTF or PDF). Save it as plain text; "
            "in TextEdit, choose Format > Make Plain Text."
        )
    return text


def read_secret(secret: SecretStr | None, file: Path | None, name: str) -> str | None:
    """A key as it is set or else as its file holds it, without the space around it."""
    text = secret.get_secret_value().strip() if secret else ""
    if not text and file and not (text := read_text_file(file).strip()):
        raise UsageError(f"{file} is empty. Put {name} in it.")
    return text or None


def read_api_key(key: SecretStr | None, file: Path | None, name: str = "api_key") -> str | None:
    """A secret that is fit for an HTTP header. `name` is the setting or variable that holds it."""
    text = read_secret(key, file, "the key")
    if text and (" " in text or not (text.isascii() and text.isprintable())):
        holder = name if read_secret(key, None, name) else file
        raise UsageError(f"{holder} should hold the key alone, on one line and without spaces.")
    return text
