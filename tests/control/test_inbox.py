import asyncio
import base64
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller import commands
from robot_controller.concurrency import Channel
from robot_controller.control.inbox import (
    ID_SECONDS,
    MAX_ATTACHING,
    MAX_RATE,
    MAX_WAITING,
    Inbox,
)
from robot_controller.control.topics import messages_for
from robot_controller.errors import CommandError
from tests.support.sample_events import TURN

pytestmark = pytest.mark.looptime


class Desk:
    """An inbox, with what it carried out and answered. An attachment takes a minute."""

    def __init__(self):
        self.done, self.refusal, self._results = [], None, Channel(1000)

    async def __aenter__(self):
        self._group = await asyncio.TaskGroup().__aenter__()
        self._inbox = Inbox(self._send, "mqtt", self._group, self._results)
        return self

    async def __aexit__(self, *error):
        await self._group.__aexit__(*error)

    async def _send(self, command, origin):
        assert origin == "mqtt"
        if self.refusal:
            raise CommandError(self.refusal)
        if isinstance(command, commands.Attach):
            await asyncio.sleep(1e6 if command.source == "endless" else 60)
        if isinstance(command, commands.NewVisit) and command.participant == "slow":
            await asyncio.sleep(5)
        self.done.append(command)

    async def post(self, payload, retained=False):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        await self._inbox.receive(payload, retained=retained)
        await asyncio.sleep(0.001)
        return self.answers()

    def answers(self):
        return [json.loads(message.payload) for message in self._results.drain()]


async def test_a_command_is_carried_out_and_answered():
    async with Desk() as desk:
        answers = await desk.post(
            {"id": 7, "command": "new_visit", "participant": "007", "condition": "Zoë"}
        )
    assert answers == [{"id": 7, "command": "new_visit", "ok": True, "error": None}]
    assert desk.done == [commands.NewVisit(participant="007", condition="Zoë")]


@given(
    st.integers(-(10**20), 10**20) | st.text(max_size=100) | st.sampled_from(["7", "007", '"a"'])
)
async def test_a_says_id_comes_back_on_its_turn_as_it_was_sent(identifier):
    say = {"id": identifier, "command": "say", "text": "Hello"}
    async with Desk() as desk:
        outcomes = [(await desk.post(say))[0]["ok"] for _ in range(2)]
    assert outcomes == [True, False]
    (turn,) = messages_for(replace(TURN, say_id=desk.done[0].id), transcripts=False)
    assert json.loads(turn.payload)["say_id"] == identifier


async def test_gaze_light_and_keyed_notes_are_commands():
    async with Desk() as desk:
        await desk.post({"command": "look", "x": -1, "z": 2.5})
        await desk.post({"command": "light", "colour": "#FF0000"})
        await desk.post({"command": "note", "text": "Low", "key": "battery", "seconds": 60})
    assert desk.done == [
        commands.Look(x=-1, z=2.5),
        commands.Light(colour="#FF0000"),
        commands.Note(text="Low", key="battery", seconds=60),
    ]


async def test_a_command_saved_by_notepad_works():
    async with Desk() as desk:
        await desk.post('\ufeff{"command": "say",\r\n "text": "Hej då"}\r\n'.encode())
    assert desk.done == [commands.Say(text="Hej då")]


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b"stop", "JSON object"),
        (b"[]", "JSON object"),
        (b"\xff\xfe", "UTF-8"),
        (b"[" * 100_000, "JSON object"),
        (b'{"command": "say", "text": "\\ud800"}', "JSON object"),
        (b"[" + b"1," * 100_000 + b"1]", "too many values"),
        (b" " * 10_000_001, "10 MB"),
        ({"command": "dance"}, "new_visit"),
        ({"command": ["say"]}, "command"),
        ({"command": "say"}, "text"),
        ({"command": "say", "text": "a" * 4001}, "4000"),
        ({"command": "stop", "now": True}, "now"),
        ({"command": "stop", "id": [1]}, "id:"),
        ({"command": "stop", "id": "x" * 101}, "id:"),
        ({"command": "attach", "source": "a.png", "data": "not base64!"}, "base64"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_message_is_answered_and_not_carried_out(payload, words):
    async with Desk() as desk:
        (answer,) = await desk.post(payload)
    assert (answer["ok"], desk.done) == (False, [])
    assert words in answer["error"]


async def test_an_id_is_carried_out_once_unless_it_was_refused_or_is_old():
    stop = {"id": "a", "command": "stop"}
    async with Desk() as desk:
        desk.refusal = "Not now."
        assert (await desk.post(stop))[0]["error"] == "Not now."
        desk.refusal = None
        assert (await desk.post(stop))[0]["ok"]
        assert "already" in (await desk.post(stop))[0]["error"]
        assert len(desk.done) == 1
        await asyncio.sleep(ID_SECONDS + 1)
        assert (await desk.post(stop))[0]["ok"]


async def test_a_flood_is_refused_but_does_not_crowd_out_a_stop():
    note = {"command": "note", "text": "21 degrees"}
    async with Desk() as desk:
        outcomes = [(await desk.post(note))[0]["ok"] for _ in range(100)]
        assert outcomes == [True] * MAX_RATE + [False] * (100 - MAX_RATE)
        assert (await desk.post({"command": "stop"}))[0]["ok"]
        await asyncio.sleep(1.1)
        assert (await desk.post(note))[0]["ok"]


async def test_a_flood_behind_a_slow_command_is_refused_at_once_and_the_rest_keep_their_order():
    flood = [{"command": name, "text": "x"} for name in ("say", "note", "marker")] * MAX_RATE
    async with Desk() as desk:
        await desk.post({"command": "new_visit", "participant": "slow"})
        refused = [answer for each in flood for answer in await desk.post(each)]
        assert len(refused) == len(flood) + 1 - MAX_WAITING
        assert all("are waiting" in answer["error"] for answer in refused)
        assert await desk.post({"command": "stop"}) == desk.done == []
    taken = [each["command"] for each in flood[: MAX_WAITING - 1]]
    assert [each.command for each in desk.done] == ["new_visit", *taken, "stop"]


async def test_attachments_are_bounded_and_hold_up_nothing():
    content = bytes(range(256)) * 2000
    attach = {"command": "attach", "source": "a", "data": base64.encodebytes(content).decode()}
    async with Desk() as desk:
        for _ in range(MAX_ATTACHING):
            assert await desk.post(attach) == []
        assert "being read" in (await desk.post(attach))[0]["error"]
        await desk.post({"command": "stop"})
        assert desk.done == [commands.Stop()]
    assert [command.data for command in desk.done[1:]] == [content] * MAX_ATTACHING
    assert [answer["ok"] for answer in desk.answers()] == [True] * MAX_ATTACHING


async def test_a_command_that_never_ends_is_answered():
    async with Desk() as desk:
        await desk.post({"command": "attach", "source": "endless"})
    assert "not done within" in desk.answers()[0]["error"]


values = st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.lists(st.text())
fields = st.dictionaries(st.sampled_from(["id", "text", "data", "keep", "command"]), values)


@given(st.binary() | fields.map(lambda rest: {"command": "steer"} | rest))
async def test_any_message_gets_exactly_one_answer(payload):
    async with Desk() as desk:
        (answer,) = await desk.post(payload)
    assert answer["ok"] == bool(desk.done)
