"""The terminal's `/commands`."""

import json
import re

from robot_controller.commands import Command, parse_command
from robot_controller.errors import CommandError

HELP = """\
Type what the visitor says. A path or URL in the line is attached.
  /say TEXT             /steer [--keep] [TEXT]   /note TEXT
  /load PATH_OR_URL     /stop                    /pause  /resume
  /new_visit [ID]       /consent [no]            /end_visit
  /mode automatic|approve|manual                 /approve [TEXT]  /regenerate
  /language TAG         /gesture NAME            /marker [TEXT]
  /microphone automatic|open|closed              /help  /quit
Arguments can also be JSON: /new_visit {"participant": "P 01", "condition": "blind"}"""

_ALIASES = {"load": "attach", "new": "new_visit", "end": "end_visit"}
_ARGUMENTS = {
    "attach": "source",
    "new_visit": "participant",
    "gesture": "name",
    "language": "language",
    "microphone": "microphone",
    "mode": "mode",
}
# `/home/me/cat.jpg` is a path, not a command.
_SLASH = re.compile(r"(?s)/([A-Za-z_-]+)(?:\s+(.*))?")


def parse_slash(line: str) -> Command | None:
    """None if the line is the visitor's words. Raises `CommandError`."""
    if not (found := _SLASH.fullmatch(line)):
        return None
    name, rest = found[1].lower().replace("-", "_"), (found[2] or "").strip()
    name = _ALIASES.get(name, name)
    arguments: dict[str, object] = {}
    if rest.startswith("{"):
        try:
            arguments = json.loads(rest)
        except (ValueError, RecursionError) as error:
            raise CommandError(f"The arguments are not valid JSON: {error}.") from None
    elif name == "consent" and rest:
        arguments["given"] = {"yes": True, "no": False}.get(rest.lower(), rest)
    elif name == "steer" and re.match(r"--keep\b", rest):
        arguments = {"keep": True, "text": rest.removeprefix("--keep")}
    elif rest and (name, rest) != ("new_visit", "visit"):
        arguments[_ARGUMENTS.get(name, "text")] = rest
    return parse_command(arguments | {"command": name})
