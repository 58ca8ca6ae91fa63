"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A settings file (TOML).")]
VideoOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A video or picture to use as the camera.")
]
