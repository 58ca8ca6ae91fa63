"""Pauses, mishearing and silence, under virtual time."""

import asyncio

import pytest

from robot_controller.robots.base import Transcript, VoiceHeard
from tests.support.rehearsal import ScriptedModel, ScriptedRobot, rehearsal, virtual_time
from tests.support.untidy import HonestRobot

pytestmark = virtual_time


def saying(text):
    return ScriptedModel(lambda call: text)


async def test_after_an_unfinished_phrase_it_waits_and_visibly_listens():
    async with rehearsal(saying("I see.")) as scene:
        await scene.robot.hear("I came here with my")
        await asyncio.sleep(2)
        assert (scene.status.state, scene.robot.did("gaze")) == ("listening", ["nearest"])
        await scene.turn("two daughters")
        assert 2.5 < await scene.turn("We like the") < 3.1
        assert await scene.turn("What is it for") < 1.2
    assert scene.turns[0].heard == "I came here with my two daughters"


@pytest.mark.parametrize("words", [1, 8, 60])
async def test_a_turn_of_any_length_is_answered_from_a_draft(words):
    async with rehearsal(saying("I see.")) as scene:
        await scene.turn("Hello")
        await scene.turn(" ".join(f"word{number}" for number in range(words)), pace=0.25)
    assert scene.turns[1].timings.request < 0.35
    assert scene.model.replies[-1].request.draft


async def test_without_requests_to_spare_only_the_answer_is_asked_for():
    model = saying("I see.")
    model.can_spare = lambda: False
    async with rehearsal(model) as scene:
        await scene.turn("Tell me something about robots today")
    assert [call.request.draft for call in model.replies] == [False]
    assert scene.turns[0].spoken == "I see."


@pytest.mark.parametrize(("seconds", "said"), [(0.3, []), (1.5, ["Pardon?"])])
async def test_speech_without_a_transcript_gets_one_pardon_and_a_cough_none(seconds, said):
    async with rehearsal(saying("I see.")) as scene:
        await scene.turn("Hello")
        for _ in range(3):
            scene.robot.report(VoiceHeard())
            scene.robot.report(Transcript("", silence=0.5), 0.65 + seconds)
            await asyncio.sleep(5)
    assert scene.robot.did("said")[1:] == said


@pytest.mark.parametrize("delay", [0.05, 1.2, 9])
async def test_a_final_that_comes_twice_makes_no_second_turn(delay):
    async with rehearsal() as scene:
        await scene.robot.hear("I have a dog")
        scene.robot.report(Transcript("I have a dog."), 0.65 + delay)
        await asyncio.sleep(15)
    assert [turn.heard for turn in scene.turns if turn.heard] == ["I have a dog"]


@pytest.mark.parametrize("delay", [3, 4, 12])
async def test_a_final_that_comes_late_makes_no_second_turn(delay):
    async with rehearsal(saying("That is a fine thing to have.")) as scene:
        scene.robot.report(VoiceHeard())
        scene.robot.report(Transcript("i have a dog", final=False), 0.5)
        scene.robot.report(Transcript("I have a dog."), 0.5 + delay)
        await asyncio.sleep(20)
    assert [turn.heard for turn in scene.turns] == ["i have a dog"]


@pytest.mark.parametrize(("reprompt", "kinds"), [(True, ["answer", "repair"]), (False, ["answer"])])
async def test_an_unanswered_question_is_asked_once_more(reprompt, kinds):
    async with rehearsal(saying("Do you like tea?"), study={"reprompt": reprompt}) as scene:
        await scene.turn("Hello")
        await asyncio.sleep(60)
    assert [turn.kind for turn in scene.turns] == kinds


async def test_a_protocols_question_is_asked_again_verbatim():
    async with rehearsal(study={"opening": "How was the journey?"}) as scene:
        await scene.send("new_visit", participant="P01")
        await asyncio.sleep(60)
    assert (scene.robot.did("said"), scene.model.replies) == (["How was the journey?"] * 2, [])


async def test_a_yes_over_the_last_words_of_a_question_is_answered():
    model = saying("Would you like to hear about the garden?")
    async with rehearsal(model, turns={"interruptions": True}) as scene:
        await scene.robot.hear("Hello")
        await asyncio.sleep(2.3)
        await scene.turn("Yes")
    assert [(turn.heard, turn.outcome) for turn in scene.turns] == [
        ("Hello", "spoken"),
        ("Yes", "spoken"),
    ]


@pytest.mark.parametrize("partials", [True, False])
async def test_one_of_the_choices_is_an_answer_and_typed_words_are_never_echo(partials):
    async with rehearsal(saying("Shops or cafes?"), ScriptedRobot(partials)) as scene:
        await scene.send("hear", text="Hello")
        await scene.controller.settled()
        await scene.robot.hear("Cafes")
        await asyncio.sleep(1.2)
        await scene.controller.settled()
        await scene.send("hear", text="Shops or cafes?")
        await scene.settle()
    assert [turn.heard for turn in scene.turns] == ["Hello", "Cafes", "Shops or cafes?"]


@pytest.mark.parametrize("study", [{}, {"max_seconds": 5, "closing": "Thank you."}])
async def test_no_timer_talks_over_a_long_answer_that_the_robot_has_yet_to_report(study):
    answer = " ".join(["word"] * 40)
    async with rehearsal(saying("And then?"), HonestRobot(realtime=False), study=study) as scene:
        await scene.send("new_visit", participant="P01")
        await scene.send("hear", text="Hello")
        await scene.settle()
        await scene.robot.utter(answer.split(), 0.3, 1, lambda word: None)
        await asyncio.sleep(20)
    assert [turn.heard for turn in scene.turns] == ["Hello", answer, ""]
