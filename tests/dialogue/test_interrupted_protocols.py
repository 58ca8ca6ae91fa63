"""A study's protocol, when the participant, the operator or the robot cuts across it."""

import asyncio

import pytest

from robot_controller.events import Hearing, ReplyProposed, ToolCalled, VisitEnded
from robot_controller.simulator.furhat import Visitor
from tests.dialogue.test_combinations import (
    THANKS,
    answer,
    booking,
    heard,
    over_sockets,
    thank_in_their_language,
    wired,
)
from tests.support.rehearsal import rehearsal
from tests.support.running import until
from tests.support.untidy import HonestRobot

pytestmark = over_sockets

QUESTIONS = ["What do you do for a living?", "Where did you grow up?", "Which season is best?"]
ANSWERS = ["I am a baker", "Up north near Oslo", "Winter"]
INTERVIEW = [{"name": "interview", "questions": QUESTIONS}]


def heard_by_question(scene):
    return [(turn.position.question, turn.heard) for turn in scene.turns if turn.heard]


@pytest.mark.parametrize("interruptions", [False, True])
@pytest.mark.parametrize(
    "quirks",
    [
        ["late-hear-end", "final-after-stop", "silent-discard", "flickering-ids"],
        ["always-concat", "concat-outlasts-speech", "leftover-listen", "synthesises-ahead"],
        ["echo"],
    ],
)
async def test_an_interview_keeps_count_on_a_robot_with_quirks(quirks, interruptions):
    study, turns = {"opening": "Welcome.", "closing": "Bye."}, {"interruptions": interruptions}
    async with wired(quirks=quirks, phases=INTERVIEW, study=study, turns=turns) as (furhat, scene):
        furhat.set_people(Visitor("a", 1.0))
        await scene.send("new_visit", participant="P1")
        for text in ANSWERS:
            await answer(furhat, scene, text)
    exchanges = [line for question in QUESTIONS for line in (question, THANKS)]
    assert furhat.said == ["Welcome.", *exchanges, "Bye."]
    assert heard_by_question(scene) == list(enumerate(ANSWERS, 1))
    assert [ended.reason for ended in scene.of(VisitEnded)] == ["limit"]


@pytest.mark.parametrize("after", [0.1, 1, 2.6, 3.7, 4.5, 5, 6, 7.2])
async def test_a_pause_at_any_moment_of_a_question_is_silent_and_loses_no_question(after):
    quirks = ["final-after-stop", "silent-discard"]
    async with wired(quirks=quirks, phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        speaking = asyncio.create_task(furhat.speak(f"...3 {ANSWERS[0]}", word_seconds=0.3))
        await asyncio.sleep(after)
        await scene.send("pause")
        before = len(scene.model.replies), furhat.did("sound_started")
        await speaking
        await asyncio.sleep(10)
        assert (len(scene.model.replies), furhat.did("sound_started")) == before
        await scene.send("resume")
        await scene.settle()
        assert furhat.listening
        assert scene.status.question in furhat.said


@pytest.mark.parametrize("command", ["next", "back", "stop", "pause", "end_visit"])
async def test_an_approved_tool_runs_once_and_nothing_unapproved_follows_a_command(command):
    phases = [
        {"name": "desk", "say": "Hello.", "wizard": {"mode": "approve"}},
        {"name": "chat", "say": "Now we chat.", "tools": []},
    ]
    async with wired(**booking(booked := [], 2), phases=phases) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, "Book a tour")
        assert booked == []
        await scene.send("approve")
        await asyncio.sleep(1)
        await scene.send(command)
        await asyncio.sleep(10)
    assert (booked, [call.name for call in scene.of(ToolCalled)]) == (["tour"], ["book"])
    assert set(furhat.said) <= {"Hello.", "Now we chat."}


async def test_a_conditions_mode_and_tools_go_with_its_participant():
    conditions = {"wizard": {"wizard": {"mode": "approve"}, "study": {"tools": []}}, "free": {}}
    async with wired(**booking(booked := [], 0), conditions=conditions) as (furhat, scene):
        await scene.send("new_visit", participant="P1", condition="wizard")
        await answer(furhat, scene, "Book me a tour")
        assert (scene.status.state, furhat.said) == ("approval", [])
        await scene.send("new_visit", participant="P2", condition="free")
        await answer(furhat, scene, "One for me please")
    assert booked == ["tour"]
    assert [turn.outcome for turn in scene.turns] == ["unanswered", "spoken"]
    assert "Book me a tour" not in scene.shown().text


async def test_a_language_switch_in_mid_answer_keeps_the_words_and_the_protocols_lines():
    async with wired(thank_in_their_language, phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        speaking = asyncio.create_task(furhat.speak(ANSWERS[0], word_seconds=0.3))
        await asyncio.sleep(0.7)
        await scene.send("language", language="sv-SE")
        await speaking
        await scene.settle()
        assert "sv-SE" in furhat.state["voice"]
        assert furhat.said == [QUESTIONS[0], "Tack.", QUESTIONS[1]]
        await scene.send("new_visit", participant="P2")
        await scene.settle()
        assert (furhat.language, "en-US" in furhat.state["voice"]) == ("en-US", True)
    assert heard_by_question(scene) == [(1, ANSWERS[0])]


async def test_a_wizards_next_leaves_each_answer_with_its_own_question():
    async with wired(phases=INTERVIEW, wizard={"mode": "manual"}) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        for text in ANSWERS:
            await answer(furhat, scene, text)
            await scene.send("next")
        await scene.settle()
    assert heard_by_question(scene) == list(enumerate(ANSWERS, 1))


async def test_an_afterthought_stays_with_its_question():
    async with wired(phases=INTERVIEW, turns={"interruptions": True}) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, "I am a baker ...1.3 mostly of rye bread")
    assert heard_by_question(scene) == [(1, "I am a baker"), (1, "mostly of rye bread")]


@pytest.mark.parametrize(("command", "arguments"), [("next", {}), ("say", {"text": "Go on."})])
async def test_a_line_over_a_long_answer_loses_nothing_and_skips_no_question(command, arguments):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        story = "I am a baker " + "and then more bread " * 6
        speaking = asyncio.create_task(answer(furhat, scene, story))
        await until(lambda: scene.of(Hearing))
        await scene.send(command, **arguments)
        await speaking
        assert scene.status.question == QUESTIONS[1]
    question, words = heard_by_question(scene)[0]
    assert (question, words.startswith("i am a baker and then")) == (1, True)


async def test_next_just_after_their_last_word_waits_for_the_remote_api_to_report_it():
    async with rehearsal(robot=HonestRobot(realtime=False), phases=INTERVIEW) as scene:
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        speaking = asyncio.create_task(scene.robot.utter(ANSWERS[0].split(), 0.3, 1, len))
        await asyncio.sleep(1.6)
        await scene.send("next")
        await speaking
        await scene.settle()
    assert heard_by_question(scene) == [(1, ANSWERS[0])]


async def test_a_brisk_answer_over_the_remote_api_is_not_dated_before_its_question():
    async with rehearsal(robot=HonestRobot(realtime=False), phases=INTERVIEW) as scene:
        await scene.send("new_visit", participant="P1")
        for words in (["Baker"], ["north"] * 30):
            await scene.settle()
            await scene.robot.utter(words, 0.22, 1, len)
        await scene.settle()
        assert scene.status.question == QUESTIONS[2]
    assert [question for question, _ in heard_by_question(scene)] == [1, 2]


async def test_a_robot_that_hears_itself_does_not_answer_its_own_questions():
    quirks, study = ["echo", "final-after-stop"], {"opening": "Welcome to the lab."}
    async with wired(quirks=quirks, phases=INTERVIEW, study=study) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await asyncio.sleep(10)
    assert (heard(scene), furhat.said) == ([], ["Welcome to the lab.", QUESTIONS[0]])


async def test_a_question_that_a_reboot_cuts_short_is_asked_again():
    async with wired(phases=INTERVIEW, study={"reprompt": False}) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await asyncio.sleep(1.1)
        await furhat.reboot(2)
        await scene.settle()
    assert furhat.said[1:] == [QUESTIONS[0]]


async def test_a_question_that_is_worded_as_a_request_is_asked_once_more():
    request = "Tell me about a bad day at work."
    async with wired(phases=[{"name": "interview", "questions": [request]}]) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await asyncio.sleep(40)
    assert furhat.said == [request, request]


@pytest.mark.parametrize(("after", "commands"), [(0.5, ["stop"]), (6, ["pause", "resume"])])
async def test_a_question_still_wants_its_answer_after_a_stop_or_a_pause(after, commands):
    study = {"opening": "Welcome to the lab."}
    async with wired(phases=INTERVIEW, study=study) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await asyncio.sleep(after)
        for command in commands:
            await scene.send(command)
        before = furhat.said.count(QUESTIONS[0])
        await asyncio.sleep(40)
    assert furhat.said.count(QUESTIONS[0]) == before + 1


async def test_a_question_is_not_asked_again_in_the_next_phase():
    phases = [{"name": "job", "questions": QUESTIONS[:1]}, {"name": "chat"}]
    async with wired(phases=phases) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        await scene.send("next")
        await asyncio.sleep(30)
    assert furhat.said == [QUESTIONS[0]]


@pytest.mark.parametrize(("after", "times"), [(0, 2), (14, 3)])
async def test_asking_to_hear_a_question_again_is_no_answer_to_it(after, times):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await asyncio.sleep(after)
        await answer(furhat, scene, "Could you repeat that")
        assert scene.status.question == QUESTIONS[0]
    assert furhat.said == [QUESTIONS[0]] * times
    last = scene.turns[-1]
    assert (last.kind, last.heard, last.spoken) == ("repair", "Could you repeat that", QUESTIONS[0])
    assert {turn.outcome for turn in scene.turns} == {"spoken"}


@pytest.mark.parametrize("sound", ["Mm.", "Um", "Hmm, uh", "Ähm"])
async def test_the_sound_of_thinking_is_no_answer_until_the_question_was_asked_again(sound):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, sound)
        await asyncio.sleep(10)
        assert furhat.said == [QUESTIONS[0]] * 2
        await answer(furhat, scene, sound)
    assert furhat.said[2:] == [THANKS, QUESTIONS[1]]
    assert heard(scene) == [sound, sound]


@pytest.mark.parametrize("short", ["Mm-hmm", "Uh huh", "A", "Um, no"])
async def test_a_short_answer_is_one(short):
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, short)
    assert furhat.said == [QUESTIONS[0], THANKS, QUESTIONS[1]]


async def test_an_answer_straight_after_asking_to_hear_the_question_again_is_taken():
    async with wired(phases=INTERVIEW, turns={"min_gap": 2}) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        await furhat.speak("Could you repeat that")
        await asyncio.sleep(1)
        await furhat.speak(ANSWERS[0])
        await scene.settle()
    assert furhat.said == [QUESTIONS[0], THANKS, QUESTIONS[1]]


async def test_a_model_that_speaks_unasked_is_not_told_that_a_line_follows():
    async with wired(phases=INTERVIEW) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await scene.send("speak_now")
        await answer(furhat, scene, ANSWERS[0])
    told = ["Last reply" in scene.shown(turn).text for turn in (1, 2)]
    assert told == [False, True]


@pytest.mark.parametrize(("edit", "question"), [("Thank you.", 1), ("What do you bake?", 0)])
async def test_an_edit_keeps_the_models_wish_to_move_on_unless_it_asks_something(edit, question):
    phases = [INTERVIEW[0] | {"follow_ups": 2, "wizard": {"mode": "approve"}}]
    async with wired(lambda call: "[Next] Thank yuo.", phases=phases) as (furhat, scene):
        await scene.send("new_visit", participant="P1")
        await answer(furhat, scene, ANSWERS[0])
        assert scene.of(ReplyProposed)[-1].actions == ("next",)
        await scene.send("approve", text=edit)
        await scene.settle()
        assert scene.status.question == QUESTIONS[question]
    assert furhat.said[:2] == [QUESTIONS[0], edit]


@pytest.mark.parametrize(
    ("usual", "first", "chosen", "second", "expected"),
    [
        ("approve", None, ["automatic"], "approve", "approve"),
        ("automatic", "approve", ["manual"], None, "manual"),
        ("approve", "automatic", ["manual", "automatic"], None, "approve"),
    ],
)
async def test_a_new_phase_is_no_laxer_than_the_protocol_or_the_operator_asks(
    usual, first, chosen, second, expected
):
    phases = [
        {"name": name} | ({"wizard": {"mode": mode}} if mode else {})
        for name, mode in (("first", first), ("second", second))
    ]
    async with rehearsal(phases=phases, wizard={"mode": usual}) as scene:
        await scene.send("new_visit", participant="P1")
        for mode in chosen:
            await scene.send("mode", mode=mode)
        await scene.send("next")
        assert scene.status.mode == expected


async def test_a_conditions_own_mode_holds_whatever_was_chosen_for_the_last_participant():
    async with rehearsal(conditions={"free": {"wizard": {"mode": "automatic"}}}) as scene:
        await scene.send("new_visit", participant="P1")
        await scene.send("mode", mode="manual")
        await scene.send("new_visit", participant="P2")
        assert scene.status.mode == "automatic"


async def test_leaving_a_conditions_mode_and_going_back_changes_nothing_for_the_next():
    conditions = {"wizard": {"wizard": {"mode": "approve"}}, "free": {}}
    async with rehearsal(conditions=conditions) as scene:
        await scene.send("new_visit", participant="P1", condition="wizard")
        await scene.send("mode", mode="manual")
        await scene.send("mode", mode="approve")
        await scene.send("new_visit", participant="P2", condition="free")
        assert scene.status.mode == "automatic"


@pytest.mark.parametrize("seconds", [25, 55])
async def test_a_long_answer_over_the_remote_api_is_not_talked_over(seconds):
    words = [f"word{number}" for number in range(2 * seconds)]
    async with rehearsal(robot=HonestRobot(realtime=False), phases=INTERVIEW) as scene:
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        await scene.robot.utter(words, 0.5, 1, len)
        assert scene.robot.did("said") == [QUESTIONS[0]]
        await scene.settle()
    assert heard_by_question(scene) == [(1, " ".join(words))]


async def test_a_mode_that_the_operator_took_back_in_a_phase_does_not_return():
    phases = [{"name": "a"}, {"name": "b", "wizard": {"mode": "approve"}}, {"name": "c"}]
    async with rehearsal(phases=phases) as scene:
        await scene.send("new_visit", participant="P1")
        for mode in ("manual", "automatic"):
            await scene.send("mode", mode=mode)
            await scene.send("next")
        assert (scene.status.position.phase, scene.status.mode) == ("c", "automatic")
