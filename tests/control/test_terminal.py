from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller import commands
from robot_controller.control.script import read_script
from robot_controller.control.slash import HELP, parse_slash
from robot_controller.control.terminal import Terminal
from robot_controller.errors import CommandError, UsageError
from robot_controller.events import EventBus, ReplyProposed
from tests.support.running import running, until
from tests.support.sample_events import STATUS, VISIT


def test_the_help_has_every_command():
    names = {kind.model_fields["command"].default for kind in get_args(commands.Command)}
    assert {name for name in names if f"/{name}" not in HELP} == {"hear", "attach"}


async def test_it_shows_tools_phases_and_whose_visit_a_restart_cut(capsys):
    bus, lines = EventBus(), []
    bus.publish(replace(STATUS, cut_off="P 01"))
    bus.publish(replace(STATUS, cut_off="P 01"))
    terminal = Terminal(bus, None, None, is_robot=False, interactive=True, watched=True)

    def shown(count):
        lines.extend(capsys.readouterr().out.splitlines())
        return len(lines) >= count

    async with running(terminal.run()):
        await until(lambda: shown(2))
        for event in (bus.status, *VISIT[:6]):
            bus.publish(event)
        await until(lambda: shown(6))
    assert lines[0].startswith("A restart cut short the visit of P 01.")
    resume = parse_slash(lines[0].rpartition(": ")[2])
    assert resume == commands.NewVisit(participant="P 01", session="resume")
    assert lines[1:] == [
        "Phase 1 of 2: warm-up",
        "Proposed: PRIVATE proposal",
        "It would call: book(PRIVATE)",
        "/approve [TEXT], /regenerate or /stop",
        'Tool: book {"name": "PRIVATE"} gave PRIVATE result',
    ]


async def test_it_shows_what_accepting_a_proposal_would_end(capsys):
    bus = EventBus()
    bus.publish(STATUS)
    terminal = Terminal(bus, None, None, is_robot=False, interactive=True, watched=True)
    async with running(terminal.run()):
        await until(lambda: capsys.readouterr().out)
        bus.publish(ReplyProposed("visit", 1, "Bye.", actions=("goodbye",)))
        assert "It would end the visit." in await until(lambda: capsys.readouterr().out)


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
        ("/end visit", commands.EndVisit()),
        ("/new visit O'Brien", commands.NewVisit(participant="O'Brien")),
        ('/new-visit "P 01"', commands.NewVisit(participant="P 01")),
        ("/new_visit “P 01 ”", commands.NewVisit(participant="P 01")),
        ("/new_visit P01 a", commands.NewVisit(participant="P01", condition="a")),
        ("/new_visit P01,\ta", commands.NewVisit(participant="P01", condition="a")),
        ("/new_visit P01 condition=a", commands.NewVisit(participant="P01", condition="a")),
        (
            '/new_visit P01 --resume name="Ann Lee"',
            commands.NewVisit(participant="P01", session="resume", variables={"name": "Ann Lee"}),
        ),
        ("/say {name}, hello", commands.Say(text="{name}, hello")),
        ("/speak_now", commands.SpeakNow()),
        ("/next", commands.NextPhase()),
        ("/back", commands.PreviousPhase()),
        ("/note -5 degrees", commands.Note(text="-5 degrees")),
        (
            "/note --key battery --seconds=60 --speak It is low",
            commands.Note(text="It is low", key="battery", seconds=60, speak=True),
        ),
        ("/look -0.5, 0, 2", commands.Look(x=-0.5, y=0, z=2)),
        ("/light #FF0000", commands.Light(colour="#FF0000")),
        ("/light", commands.Light()),
        ('/new_visit {"condition": "a"}', commands.NewVisit(condition="a")),
        ("/consent no", commands.Consent(given=False)),
        ("/language sv-SE", commands.SetLanguage(language="sv-SE")),
    ],
)
def test_slash_commands(line, command):
    assert parse_slash(line) == command


@pytest.mark.parametrize(
    "line",
    [
        *("/dance", "/say", "/stop now", "/consent maybe", "/say {", "/light red"),
        *("/new P 01 a", '/new "P01', "/new 'P 01'", "/new --again", "/new P1 name=Ann Lee"),
        *("/look left", "/look 1 2", "/look nan 0 1", "/note --key x", "/note --sekonds 5 Hi"),
    ],
)
def test_mistaken_commands(line):
    with pytest.raises(CommandError):
        parse_slash(line)


@pytest.mark.parametrize(
    "usage", ["/load PATH_OR_URL", "/say TEXT", "/mode automatic|approve|manual"]
)
def test_a_command_without_its_argument_gets_its_usage(usage):
    with pytest.raises(CommandError) as raised:
        parse_slash(usage.split()[0])
    assert str(raised.value) == f"Write {usage}."


@given(
    st.sampled_from(["/say ", "/note --", "/look ", "/new ", "/load ", "/mode {", "/"]), st.text()
)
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
