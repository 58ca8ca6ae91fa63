"""Participants who think aloud, mishear and confer."""

import asyncio

import pytest

from robot_controller.models.base import ModelError
from robot_controller.simulator.furhat import Visitor
from tests.dialogue.test_combinations import (
    THANKS,
    answer,
    answer_at_once,
    heard,
    over_sockets,
    wired,
)
from tests.dialogue.test_interrupted_protocols import ANSWERS, INTERVIEW, QUESTIONS
from tests.support.rehearsal import Clothes

pytestmark = over_sockets


async def begin(furhat, scene):
    await scene.send("new_visit", participant="P1")
    await scene.settle()
    await furhat.until_listening()


async def test_someone_who_has_just_said_hmm_is_not_asked_again():
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await begin(furhat, scene)
        await asyncio.sleep(6)
        await furhat.speak(f"Hmm ...1.2 {ANSWERS[0]}")
        await scene.settle()
    assert heard(scene) == ["Hmm", ANSWERS[0]]


async def test_a_pair_that_confers_is_not_talked_over():
    async with wired(lambda call: "Shops or cafes?") as (furhat, scene):
        furhat.set_people(Visitor("a", 1, -20), Visitor("b", 1.1, 20))
        await scene.settle()
        furhat.set_people(Visitor("a", 1, -20, turned=60), Visitor("b", 1.1, 20, turned=-60))
        await asyncio.sleep(4.5)
        spoken = await furhat.speak("shall we get some coffee first or see the shops " * 2, who="a")
    assert not spoken.lost


async def test_time_does_not_cut_off_a_question_that_is_asked_again():
    phases = [{"name": "warm-up", "say": "How was your journey?", "seconds": 16}, *INTERVIEW]
    async with wired(lambda call: "And what else?", phases=phases) as (furhat, scene):
        await begin(furhat, scene)
        await answer(furhat, scene, "It was fine thanks")
        await asyncio.sleep(12)
        assert furhat.said[1:] == ["And what else?"] * 2
        await asyncio.sleep(8)
        assert furhat.said[3:] == [QUESTIONS[0]]


@pytest.mark.parametrize("text", ["Sorry?", "What?", "Sorry, what?", "I didn't catch that"])
async def test_the_usual_ways_to_ask_for_a_question_again(text):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await begin(furhat, scene)
        await answer(furhat, scene, text)
    assert furhat.said == [QUESTIONS[0]] * 2


async def test_a_follow_up_and_a_phases_line_can_be_heard_again():
    phases = [{"name": "warm-up", "say": "How was your journey?", "turns": 2}, *INTERVIEW]
    async with wired(lambda call: "Why is that?", phases=phases) as (furhat, scene):
        await begin(furhat, scene)
        for text in ("Could you repeat that?", "Dreadful", "Could you repeat that?"):
            await answer(furhat, scene, text)
    assert furhat.said == ["How was your journey?"] * 2 + ["Why is that?"] * 2


@pytest.mark.parametrize(("text", "moves_on"), [("Er", False), ("Uh-uh", True), ("Mm-mm", True)])
async def test_er_is_thinking_and_uh_uh_is_no(text, moves_on):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await begin(furhat, scene)
        await furhat.speak(text)
        await asyncio.sleep(6)
    assert (THANKS in furhat.said) == moves_on


async def test_a_wizard_who_encourages_someone_who_hesitates_skips_no_question():
    async with wired(phases=INTERVIEW, wizard={"mode": "manual"}) as (furhat, scene):
        await begin(furhat, scene)
        await furhat.speak("Um")
        await asyncio.sleep(3)
        await scene.send("say", text="Take your time.")
        await scene.settle()
    assert furhat.said == [QUESTIONS[0], "Take your time."]


async def test_the_protocol_goes_on_after_an_answer_that_the_model_refuses():
    async with wired(lambda call: [ModelError("refused", "No.")], phases=INTERVIEW) as (
        furhat,
        scene,
    ):
        await begin(furhat, scene)
        await answer(furhat, scene, ANSWERS[0])
    assert furhat.said == [QUESTIONS[0], "Let's talk about something else.", QUESTIONS[1]]


async def test_a_hmm_in_mid_sentence_does_not_end_the_robots_patience():
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await begin(furhat, scene)
        await answer(furhat, scene, "I work in ...1 hmm ...1.5 insurance")
    assert heard(scene) == ["I work in hmm insurance"]


@pytest.mark.parametrize("reprompt", [True, False])
@pytest.mark.parametrize("line", [None, "Take your time."])
async def test_a_first_hmm_never_loses_the_question(reprompt, line):
    async with wired(phases=INTERVIEW, study={"reprompt": reprompt}) as (furhat, scene):
        await begin(furhat, scene)
        if line:
            await scene.send("say", text=line)
        await answer(furhat, scene, "Hmm")
        await asyncio.sleep(2)
        assert scene.status.question == QUESTIONS[0]
        await answer(furhat, scene, ANSWERS[0])
        assert scene.status.question == QUESTIONS[1]


async def test_a_typed_request_to_hear_it_again_is_no_answer():
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await begin(furhat, scene)
        await scene.send("hear", text="Could you repeat that?")
        await scene.settle()
    assert furhat.said == [QUESTIONS[0]] * 2


async def test_a_short_change_of_mind_replaces_the_proposal():
    async with wired(wizard={"mode": "approve"}) as (furhat, scene):
        await begin(furhat, scene)
        await answer(furhat, scene, "No")
        await answer(furhat, scene, "Oh yes")
        await scene.send("approve")
        await scene.settle()
    assert heard(scene) == ["No Oh yes"]


async def test_the_closing_line_lets_their_sentence_end():
    sentence = "I am a baker and I teach on Fridays"
    async with wired(study={"closing": "Thank you."}) as (furhat, scene):
        await begin(furhat, scene)
        speaking = asyncio.create_task(furhat.speak(sentence))
        await asyncio.sleep(1.5)
        await scene.send("end_visit")
        await speaking
        await scene.settle()
        assert scene.status.visit is None
    assert (heard(scene), furhat.said) == ([sentence], ["Thank you."])


@pytest.mark.parametrize("closing", [{}, {"closing": "Thank you."}])
async def test_someone_who_talks_on_and_on_cannot_keep_an_ended_visit_open(closing):
    async with wired(study=closing, turns={"interruptions": True}) as (furhat, scene):
        await begin(furhat, scene)
        speaking = asyncio.create_task(furhat.speak("and then we went on " * 20))
        await asyncio.sleep(1.5)
        await scene.send("end_visit")
        await asyncio.sleep(8)
        assert scene.status.visit is None
        await speaking


@pytest.mark.parametrize("after", [0.3, 1, 3])
async def test_someone_who_waited_beside_the_visitor_does_not_inherit_their_visit(after):
    async with wired() as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0))
        await answer(furhat, scene, "I am Zelda")
        furhat.set_people(Visitor("a", 1.0), Visitor("b", 1.3, 25))
        await asyncio.sleep(8)
        furhat.set_people(Visitor("b", 1.3, 25))
        await asyncio.sleep(after)
        await answer_at_once(furhat, scene, "Hello there", who="b")
    assert heard(scene)[-1] == "Hello there"
    assert "Zelda" not in scene.shown().text


async def test_one_who_is_lost_while_walking_off_is_not_the_next_in_the_same_colour():
    async with wired() as (furhat, scene):
        scene.sight.dressed = lambda person: Clothes("yellow")
        furhat.set_people(Visitor("a", 0.9))
        await answer(furhat, scene, "I am Zelda")
        for people in [("a", 1.15), ("a", 1.4), ("a", 1.65), *[None] * 10, ("b", 1.9), ("b", 1.2)]:
            furhat.set_people(*[Visitor(*people)] if people else [])
            await asyncio.sleep(0.25)
        await answer(furhat, scene, "Hello there")
    assert heard(scene)[-1] == "Hello there"
    assert "Zelda" not in scene.shown().text
