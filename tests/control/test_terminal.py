import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller import commands
from robot_controller.control.script import read_script
from robot_controller.control.slash import parse_slash
from robot_controller.errors import CommandError, UsageError


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("hello there", None),
        ("/photos/cat.jpg what is this", None),
        ("/say Hello, you", commands.Say(text="Hello, you")),
        ("/steer", commands.Steer()),
        ("/steer --keep Be brief.", commands.Steer(text="Be brief.", keep=True)),
        ("/load my file.pdf", commands.Attach(source="my file.pdf")),
        ("/new visit", commands.NewVisit()),
        ("/new-visit P 01", commands.NewVisit(participant="P 01")),
        ('/new_visit {"condition": "a"}', commands.NewVisit(condition="a")),
        ("/consent no", commands.Consent(given=False)),
        ("/language sv-SE", commands.SetLanguage(language="sv-SE")),
    ],
)
def test_slash_commands(line, command):
    assert parse_slash(line) == command


@pytest.mark.parametrize("line", ["/dance", "/say", "/stop now", "/consent maybe", "/say {"])
def test_mistaken_commands(line):
    with pytest.raises(CommandError):
        parse_slash(line)


@given(st.sampled_from(["/say ", "/new ", "/load ", "/mode {", "/"]), st.text())
def test_any_line_is_words_a_command_or_a_plain_error(start, rest):
    try:
        command = parse_slash(start + rest)
    except CommandError as error:
        assert len(str(error)) <= 400
    else:
        assert command is None or isinstance(command, commands.Command)


@pytest.mark.parametrize(
    "text",
    ['["[waves] Hi", " ", "Zoë?"]', "[waves] Hi\n\nZoë?", "\ufeff[waves] Hi \r\nZoë?\r\n\r\n"],
)
def test_scripts(tmp_path, text):
    (tmp_path / "script").write_bytes(text.encode())
    assert read_script(tmp_path / "script") == ["[waves] Hi", "Zoë?"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'["Hi",]', "not valid JSON"),
        (b"['Hi']", "not valid JSON"),
        (b"[1, 2]", "other than strings"),
        (b'{"turns": []}', "other than strings"),
        (b"\n", "no turns"),
        (b"x" * 4001, "turn 1 is longer"),
        ("Hi".encode("utf-16"), "UTF-8"),
        ("Hi".encode("utf-16-le"), "UTF-8"),
    ],
    ids=range(8),
)
def test_bad_scripts(tmp_path, content, message):
    (tmp_path / "script").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_script(tmp_path / "script")
