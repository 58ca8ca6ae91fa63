"""The terminal's `/commands`."""

import json
import re
from collections.abc import Callable

from robot_controller.commands import Command, parse_command
from robot_controller.errors import CommandError

_NEW_VISIT = "/new_visit [ID [CONDITION]] [--repeat|--resume] [NAME=VALUE ...]"
_NOTE = "/note [--key KEY] [--seconds N] [--speak] TEXT"
_LOOK = "/look X Y Z [SECONDS]"
QUOTE_SPACES = 'An id or a value with a space needs double quotes, as in /new_visit "P 01".'

HELP = f"""\
Type what the visitor says. A path or URL in the line is attached.
  Speech  /say TEXT   /speak_now [TEXT]   /steer [--keep] [TEXT]   /stop
          {_NOTE}   /load PATH_OR_URL
  Visits  {_NEW_VISIT}
          /consent [no]   /next   /back   /marker [TEXT]   /end_visit
  Wizard  /mode automatic|approve|manual   /approve [TEXT]   /regenerate
          /microphone automatic|open|closed   /pause   /resume
  Robot   /gesture NAME   {_LOOK}   /light [#RRGGBB]   /language TAG
  Other   /help   /quit
Arguments can also be JSON: /new_visit {{"participant": "P 01", "condition": "blind"}}"""

Arguments = dict[str, object]

_ALIASES = {"load": "attach", "new": "new_visit", "end": "end_visit"}
_SOLE_ARGUMENT = {
    "attach": "source",
    "gesture": "name",
    "language": "language",
    "light": "colour",
    "microphone": "microphone",
    "mode": "mode",
}
# `/home/me/cat.jpg` is a path, not a command.
_SLASH = re.compile(r"(?si)/(?:(new|end)\s+visit|([a-z_-]+))(?:\s+(.*))?")
# Not `shlex`, to which the apostrophe in O'Brien opens a quotation.
_WORD = re.compile(r'(?:([^\s,="]+)=)?(?:"([^"]*)"|([^\s,="]+))(?:[\s,]+|$)')


def parse_slash(line: str) -> Command | None:
    """None if the line is the visitor's words. Raises `CommandError`."""
    if not (found := _SLASH.fullmatch(line)):
        return None
    name, rest = (found[1] or found[2]).lower().replace("-", "_"), (found[3] or "").strip()
    name = _ALIASES.get(name, name)
    arguments: Arguments = {}
    if re.match(r"\{(?!\w+\})", rest):  # `{name}` is a variable's place in a line
        try:
            arguments = json.loads(rest)
        except (ValueError, RecursionError) as error:
            raise CommandError(f"The arguments are not valid JSON: {error}.") from None
    elif name in _READERS:
        arguments = _READERS[name](rest)
    elif rest:
        arguments[_SOLE_ARGUMENT.get(name, "text")] = rest
    elif usage := re.search(rf"/{name.replace('attach', 'load')} \w\S*", HELP):
        raise CommandError(f"Write {usage[0]}.")  # The help shows an argument without brackets.
    return parse_command(arguments | {"command": name})


def _new_visit(rest: str) -> Arguments:
    mistake = CommandError(f"Write {_NEW_VISIT}. {QUOTE_SPACES}")
    rest = re.sub("[“”„]", '"', rest)
    arguments: Arguments = {}
    variables: Arguments = {}
    while rest:
        if not (word := _WORD.match(rest)):
            raise mistake
        key, value, rest = word[1], word[2] or word[3] or "", rest[word.end() :]
        if key is None and value in ("--repeat", "--resume"):
            key, value = "session", value.removeprefix("--")
        elif key is None:
            if variables or re.match("--|['‘]", value):
                raise mistake
            key = "condition" if "participant" in arguments else "participant"
        place = arguments if key in ("participant", "condition", "session") else variables
        if key in place:
            raise mistake
        place[key] = value
    return arguments | {"variables": variables}


def _note(rest: str) -> Arguments:
    arguments: Arguments = {}
    while option := re.match(r"--(?:speak|(key|seconds)[\s=]+(\S+))(?:\s+|$)", rest):
        if option[1] == "seconds":
            arguments["seconds"] = _number(option[2], _NOTE)
        else:
            arguments[option[1] or "speak"] = option[2] or True
        rest = rest[option.end() :]
    if re.match(r"--\w", rest):
        raise CommandError(f"Write {_NOTE}.")
    return arguments | {"text": rest}


def _look(rest: str) -> Arguments:
    numbers = [_number(word.rstrip(","), _LOOK) for word in rest.split()]
    if len(numbers) not in (0, 3, 4):
        raise CommandError(f"Write {_LOOK}, in metres: sideways, up and forward.")
    return dict(zip(("x", "y", "z", "seconds"), numbers, strict=False))


def _steer(rest: str) -> Arguments:
    keep = re.match(r"--keep\b", rest)
    return {"keep": bool(keep), "text": rest[keep.end() :] if keep else rest}


def _consent(rest: str) -> Arguments:
    return {"given": {"": True, "yes": True, "no": False}.get(rest.lower(), rest)}


def _number(word: str, usage: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise CommandError(f"Write {usage}, with numbers such as 0.5.") from None


_READERS: dict[str, Callable[[str], Arguments]] = {
    "new_visit": _new_visit,
    "note": _note,
    "look": _look,
    "steer": _steer,
    "consent": _consent,
}
