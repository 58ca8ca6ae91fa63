"""Tools, second looks and remarks, under virtual time."""

import asyncio
import json

import pytest

from robot_controller.events import ReplyProposed, ToolCalled
from robot_controller.models.base import ToolCall
from robot_controller.tools import ToolError, tool
from tests.support.rehearsal import ScriptedModel, rehearsal, virtual_time

pytestmark = virtual_time


def booking_model():
    """It books the last word that it heard, and then tells the result."""

    def reply(call):
        if call.request.rounds:
            return f"The desk says: {call.request.rounds[-1].results[0]}"
        day = call.last.lower().split()[-1]
        return [ToolCall("1", "book", json.dumps({"day": day}))] if day.endswith("day") else "Hi."

    return ScriptedModel(reply)


def booker(booked, seconds=0, **declared):
    async def book(day: str) -> str:
        """Book a tour."""
        booked.append(day)
        await asyncio.sleep(seconds)
        if day == "sunday":
            raise ToolError("It is closed.")
        return f"{day} is booked."

    return [tool(**declared)(book)]


@pytest.mark.parametrize("pause", [0, 0.9])
async def test_a_tool_runs_once_and_only_for_the_finished_turn(pause):
    async with rehearsal(booking_model(), functions=booker(booked := [])) as scene:
        plain = await scene.turn("Hello")
        if pause:
            await scene.robot.hear("Book Tuesday")
            await asyncio.sleep(pause)
        gap = await scene.turn("no Friday" if pause else "Book Tuesday no Friday", pace=0.42)
        await scene.turn("Thanks")
    assert booked == ["friday"]
    assert scene.turns[1].spoken == "The desk says: friday is booked."
    assert gap - plain < 1
    assert [(call.name, call.ok) for call in scene.of(ToolCalled)] == [("book", True)]
    assert "friday is booked" in scene.shown().text.partition("The desk says")[0]


async def test_a_read_only_tool_runs_from_a_draft():
    functions = booker(booked := [], read_only=True)
    async with rehearsal(booking_model(), functions=functions, turns={"end_silence": 2}) as scene:
        await scene.robot.hear("What about Friday")
        await asyncio.sleep(1.2)
        assert (booked, scene.status.state) == (["friday"], "listening")
        await scene.settle()
    assert (booked, scene.turns[0].spoken) == (["friday"], "The desk says: friday is booked.")


async def test_in_approve_mode_the_call_and_then_the_words_wait_for_the_operator():
    functions = booker(booked := [])
    async with rehearsal(booking_model(), functions=functions, wizard={"mode": "approve"}) as scene:
        await scene.turn("Book Monday")
        await scene.send("approve", text="Not today.")
        await scene.settle()
        await scene.turn("Book Friday")
        assert (booked, scene.of(ReplyProposed)[-1].calls) == ([], ('book {"day": "friday"}',))
        await scene.send("approve")
        await scene.settle()
        assert (booked, scene.robot.did("said")) == (["friday"], ["Not today."])
        await scene.send("regenerate")
        await scene.settle()
        await scene.send("approve")
        await scene.settle()
    assert (booked, scene.turns[-1].spoken) == (["friday"], "The desk says: friday is booked.")


async def test_a_slow_tool_gets_a_holding_line_and_a_failed_one_reaches_the_model():
    quiet = {"fillers": False}
    async with rehearsal(booking_model(), functions=booker([], 4), expression=quiet) as scene:
        await scene.turn("Book Sunday")
    assert scene.robot.did("said") == ["Just a moment, please.", "The desk says: It is closed."]
    assert not scene.of(ToolCalled)[0].ok


@pytest.mark.parametrize("command", ["stop", "new_visit"])
async def test_a_call_that_was_under_way_is_always_reported(command):
    async with rehearsal(booking_model(), functions=booker([], 4)) as scene:
        await scene.robot.hear("Book Friday")
        await asyncio.sleep(1.5)
        await scene.send(command)
        await asyncio.sleep(5)
        await scene.turn("Hello")
    assert [call.ok for call in scene.of(ToolCalled)] == [command == "stop"]
    assert ("friday is booked" in scene.shown().text) == (command == "stop")


async def test_a_closer_look_brings_the_crop_and_no_guess_is_spoken():
    def reply(call):
        return (
            "It says Ada." if "room top left" in call.pictures else "[Closer top left] Bob, I bet."
        )

    async with rehearsal(ScriptedModel(reply)) as scene:
        await scene.turn("What does my badge say")
    assert scene.robot.did("said") == ["It says Ada."]


async def test_recall_brings_back_a_picture_from_twenty_turns_ago():
    def reply(call):
        if "mug" not in call.last:
            return "Nice."
        number = call.text.partition("[You saw (")[2].partition(")")[0]
        return "It said Boss." if "mug" in call.pictures else f"[Recall {number}]"

    async with rehearsal(ScriptedModel(reply)) as scene:
        scene.sight.scene = "mug"
        for number in range(20):
            await scene.turn(f"Look at thing {number}")
            scene.sight.show(f"thing {number}")
        assert not any("mug" in picture for picture in scene.shown().pictures)
        await scene.turn("What was on the mug")
    assert scene.turns[-1].spoken == "It said Boss."


@pytest.mark.parametrize(("remarks", "said"), [(True, ["A mango!"]), (False, [])])
async def test_a_thing_held_up_in_silence_may_get_a_remark(remarks, said):
    def reply(call):
        return {"room": "Hello.", "mango": "A mango!"}.get(call.pictures[-1], "[Quiet]")

    async with rehearsal(ScriptedModel(reply), visits={"remarks": remarks}) as scene:
        await scene.turn("Hello")
        asked = len(scene.model.replies)
        for thing in ("mango", *["sleeve", "hand"] * 6):
            scene.sight.show(thing)
            await asyncio.sleep(4)
    assert scene.robot.did("said")[1:] == said
    assert len(scene.model.replies) - asked == 2 * remarks


async def test_speak_now_fakes_no_visitors_turn():
    async with rehearsal(ScriptedModel(lambda call: "The shop is open.")) as scene:
        await scene.send("speak_now", text="Mention the shop.")
        await scene.settle()
    assert [(turn.kind, turn.heard) for turn in scene.turns] == [("remark", "")]
    assert "Mention the shop." in scene.shown().text
