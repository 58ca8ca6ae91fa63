"""Turns as a visitor meets them, under virtual time."""

import asyncio

import pytest

from robot_controller.concurrency import now
from robot_controller.memory.entries import Heard, Said
from robot_controller.models.base import ModelError
from robot_controller.robots.base import Transcript, VoiceHeard
from tests.support.rehearsal import REPLY, ScriptedModel, ScriptedRobot, rehearsal, virtual_time

pytestmark = virtual_time


def parrot():
    return ScriptedModel(
        lambda call: f"You asked {' '.join(call.last.lower().strip('?').split())}."
    )


async def test_the_model_thinks_during_the_end_silence():
    async with rehearsal() as scene:
        assert await scene.turn("Do you like my hat?") == pytest.approx(1.12, abs=0.02)
        assert await scene.turn("What is this?") < 1.2
    timings = scene.turns[0].timings
    assert timings.request < timings.turn_end <= timings.first_sound
    assert scene.turns[0].spoken == REPLY


async def test_without_thinking_ahead_there_is_one_request_a_turn():
    async with rehearsal(turns={"think_ahead": False}) as scene:
        await scene.turn("Tell me something about robots today")
    assert [call.last for call in scene.model.replies] == ["Tell me something about robots today"]


async def test_a_reply_to_other_words_is_neither_spoken_nor_remembered():
    async with rehearsal(parrot()) as scene:
        await scene.turn("do you like my cat", final="Do you like my hat?")
        await scene.turn("and my shoes today")
    assert scene.robot.did("said")[0] == "You asked do you like my hat."
    assert "cat" not in scene.shown().text


async def test_a_scene_that_changes_in_the_end_silence_gets_a_new_reply():
    async with rehearsal(ScriptedModel(lambda call: f"I see {call.pictures[-1]}.")) as scene:
        await scene.robot.hear("Do you know this fruit?")
        await asyncio.sleep(0.6)
        scene.sight.show("mango")
        await scene.settle()
    assert scene.robot.did("said") == ["I see mango."]


@pytest.mark.parametrize("partials", [True, False])
@pytest.mark.parametrize("put_down", ["return", "change"])
async def test_a_thing_put_down_before_the_turn_ends_is_still_seen_in_full(partials, put_down):
    async with rehearsal(robot=ScriptedRobot(partials)) as scene:
        await scene.turn("Hello")
        speaking = asyncio.create_task(scene.turn("Do you know what this little fruit is"))
        await asyncio.sleep(0.5)
        scene.sight.show("mango")
        await asyncio.sleep(1)
        scene.sight.show("room again", put_down)
        await speaking
    assert scene.shown().pictures[-2:] == ["mango", "room again"]


@pytest.mark.parametrize("hesitation", [0.75, 0.9])
async def test_someone_who_hesitates_gets_one_answer_to_all_of_it(hesitation):
    async with rehearsal(parrot()) as scene:
        await scene.robot.hear("I have a dog")
        await asyncio.sleep(hesitation)
        await scene.turn("and two cats")
    assert scene.robot.did("said") == ["You asked i have a dog and two cats."]
    assert [turn.heard for turn in scene.turns] == ["I have a dog and two cats"]


@pytest.mark.parametrize("final_comes", [True, False])
async def test_a_cough_only_delays_the_answer(final_comes):
    async with rehearsal() as scene:
        await scene.robot.hear("I have a dog")
        await asyncio.sleep(0.8)
        scene.robot.report(VoiceHeard())
        if final_comes:
            scene.robot.report(Transcript(""), 1)
        await scene.settle()
    assert [turn.spoken for turn in scene.turns] == [REPLY]
    assert [call.last for call in scene.model.replies].count("i have a dog") == 1


async def test_the_microphone_is_closed_while_the_robot_speaks():
    async with rehearsal() as scene:
        await scene.robot.hear("Hello")
        await asyncio.sleep(1.0)
        assert scene.robot.listening
        await asyncio.sleep(1.0)
        assert not scene.robot.listening
        await scene.settle()
        assert scene.robot.listening


async def test_an_interruption_stops_the_robot_and_only_spoken_words_are_kept():
    async with rehearsal(turns={"interruptions": True}) as scene:
        await scene.robot.hear("Hello")
        await asyncio.sleep(1.7)
        first_word_ends = now() + 0.3
        await scene.turn("Wait please, where are the toilets")
    assert scene.robot.when("said")[0] - first_word_ends <= 0.2
    assert [said.text for said in scene.entries(Said)] == ["That sounds", REPLY]
    assert [turn.outcome for turn in scene.turns] == ["interrupted", "spoken"]
    assert "That sounds\n" in scene.shown().text


@pytest.mark.parametrize("words", ["mm-hm", "Yeah, okay.", "That sounds like a"])
async def test_the_robot_talks_on_through_a_backchannel_or_its_echo(words):
    async with rehearsal(turns={"interruptions": True}) as scene:
        await scene.robot.hear("Hello")
        await asyncio.sleep(1.5)
        await scene.turn(words)
    unanswered = [] if words in REPLY else [(words, "")]
    assert [(turn.heard, turn.spoken) for turn in scene.turns] == [("Hello", REPLY), *unanswered]


@pytest.mark.parametrize("partials", [True, False])
@pytest.mark.parametrize(("delay", "answered"), [(0, False), (0.5, True)])
async def test_echo_is_not_answered_but_repetition_is(partials, delay, answered):
    model = ScriptedModel(lambda call: "You have a red hat.")
    async with rehearsal(model, ScriptedRobot(partials)) as scene:
        await scene.send("hear", text="Hello")
        await scene.controller.settled()
        await asyncio.sleep(delay)
        await scene.turn("a red hat?", pace=0.3 if answered else 0.1)
    assert len(scene.entries(Heard)) == 1 + answered


async def test_gaze_light_and_gestures_follow_the_turn():
    async with rehearsal(ScriptedModel(lambda call: "Hello. [Nod] Yes. [Jump] Bye.")) as scene:
        turn_ends = await scene.robot.hear("Hello") + 0.65
        await scene.settle()
    robot = scene.robot
    assert robot.did("gaze") == ["nearest", "away", "nearest"]
    assert robot.when("gaze")[1] == pytest.approx(turn_ends, abs=0.05)
    assert robot.did("light")[1:5] == ["#00A040", "#C08000", "#0050C0", "#00A040"]
    assert robot.did("said") == ["Hello.", "Yes.", "Bye."]
    assert (robot.did("gesture"), robot.when("gesture")) == (["Nod"], [robot.when("sound")[1]])


async def test_in_a_group_it_looks_at_the_one_who_spoke():
    async with rehearsal(visits={"greet": False}) as scene:
        scene.robot.see_people(a=1.0, b={"distance": 1.3, "speaking": True})
        await scene.robot.hear("Hello")
        scene.robot.see_people(a=1.0, b=1.3)
        await scene.settle()
        assert scene.robot.did("gaze")[-1] == "b"


async def test_a_late_answer_gets_a_filler_that_is_not_remembered():
    async def slowly(call):
        await asyncio.sleep(4)
        return "Here it is."

    async with rehearsal(ScriptedModel(slowly)) as scene:
        assert await scene.turn("Tell me about the moon") < 3
    assert len(scene.robot.did("said")) == 2
    assert [said.text for said in scene.entries(Said)] == ["Here it is."]
    assert scene.turns[0].filler
    assert scene.turns[0].timings.first_sound > 4


async def test_a_cut_stream_is_finished_without_repeating_a_sentence():
    cut = ["First things first. Second and", ModelError("unavailable", "cut")]
    scripts = iter([cut, "First things first. Then the rest."])
    async with rehearsal(ScriptedModel(lambda call: next(scripts))) as scene:
        await scene.turn("Hello")
    assert scene.robot.did("said") == ["First things first.", "Then the rest."]


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("👍", "say that again"),
        ([ModelError("refused", "no")], "something else"),
        ([ModelError("misconfigured", "bad key")], "try me again later"),
    ],
)
async def test_without_an_answer_the_robot_says_so(script, line):
    async with rehearsal(ScriptedModel(lambda call: script)) as scene:
        assert await scene.turn("Hello") < 3
    assert line in scene.robot.did("said")[-1]
    assert scene.turns[0].outcome == "failed"


async def test_an_answer_waits_for_a_robot_that_is_reconnecting():
    async with rehearsal() as scene:
        await scene.robot.hear("Hello")
        await asyncio.sleep(1.0)
        scene.robot.disconnect()
        await asyncio.sleep(4)
        scene.robot.connect()
        await scene.settle()
    assert scene.turns[0].spoken == REPLY


async def test_without_a_view_no_old_frame_is_shown():
    async with rehearsal() as scene:
        await scene.turn("Hello")
        scene.sight.show(None)
        await scene.turn("What am I holding")
        scene.sight.show("mug")
        await scene.turn("And now")
    assert scene.shown(1).pictures == []
    assert "cannot see" in scene.shown(1).text
    assert scene.shown(2).pictures[-1] == "mug"
