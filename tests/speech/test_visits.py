"""Whole visits with a speech model, against the paced server."""

import asyncio
import math

import pytest

from robot_controller import events
from robot_controller.concurrency import Tasks, now
from robot_controller.content import pictures_in
from robot_controller.dialogue.transcripts import Stretch
from robot_controller.memory.entries import Said, SceneNote
from robot_controller.models.base import ModelError, ToolCall
from robot_controller.speech.microphone import Microphone, Span
from tests.support.model_server import ModelServer
from tests.support.realtime_server import RealtimeServer, words_in
from tests.support.rehearsal import REPLY, ScriptedModel, rehearsal
from tests.support.running import until
from tests.support.sounding import SoundingRobot, over_sockets, speech_rehearsal

pytestmark = over_sockets
both_servers = pytest.mark.parametrize("detects", [False, True])
QUESTION = "What colour is my hoodie?"


async def begin(scene, **named):
    await scene.send("new_visit", **named or {"participant": "P1"})
    await scene.settle()


def everything_asked(scene):
    return "\n".join(call.text for call in scene.model.replies + scene.model.summaries)


def words_held(scene):
    """Without notes and pictures."""
    return [part for part in scene.server.held if isinstance(part, str) and part[0] != "["]


def act(action):
    return ToolCall("1", "robot_action", f'{{"action": "{action}"}}')


@both_servers
async def test_sound_goes_in_and_comes_out_and_only_words_stay(detects):
    async with speech_rehearsal(detects=detects) as scene:
        await begin(scene)
        await scene.turn("What collar is my goodie?", sounds_like=QUESTION)
        asked = scene.model.replies[-1]
        assert asked.last == f"<sound: {QUESTION}>" and "goodie" not in asked.text
        assert len(asked.pictures) == 1 and "[Smile]" not in asked.text
        assert scene.robot.did("played") == [REPLY]
        assert " ".join(each.text for each in scene.of(events.Speaking)) == REPLY
        (turn,) = scene.turns
        assert (turn.heard, turn.spoken, turn.outcome) == (
            "What collar is my goodie?",
            REPLY,
            "spoken",
        )
        assert turn.generated.strip() == REPLY and turn.model == "gpt-realtime-2.1"
        assert turn.usage.prompt_tokens and turn.timings.first_token <= turn.timings.first_sound
        assert words_held(scene) == ["What collar is my goodie?", REPLY]


async def test_it_thinks_once_while_the_recogniser_waits_for_silence():
    async with speech_rehearsal() as scene:
        await begin(scene)
        await scene.turn(QUESTION)
        assert scene.turns[0].requests == len(scene.model.replies) == 1
        assert scene.turns[0].timings.request < scene.turns[0].timings.turn_end


async def test_the_robot_has_the_sound_before_the_first_sentence_is_over():
    async def slowly(request):
        yield " Well"
        await asyncio.sleep(2)
        async for piece in ScriptedModel().stream(request):
            yield piece

    async with speech_rehearsal() as scene:
        await begin(scene)
        scene.model.stream = slowly
        await scene.send("hear", text="Hello.")
        await scene.settle()
        assert scene.robot.when("played")[0] - scene.server.first_sounds[0] < 0.1
        assert scene.turns[0].spoken == f"Well {REPLY}"


async def test_a_stop_keeps_only_what_was_spoken():
    async with speech_rehearsal() as scene:
        await begin(scene)
        await scene.robot.hear(QUESTION)
        await asyncio.sleep(2.2)
        await scene.send("stop")
        await scene.settle()
        (spoken,) = scene.robot.did("played")
        assert spoken and REPLY.startswith(spoken) and "room" not in spoken
        assert scene.turns[0].outcome == "interrupted"
        assert scene.entries(Said)[0].text == words_held(scene)[-1] == spoken


async def test_the_microphone_streams_only_in_a_visit_with_consent_and_unpaused():
    async with speech_rehearsal(study={"require_consent": True}) as scene:
        robot = scene.robot
        await begin(scene)
        await scene.turn("Unconsented words.")
        assert not robot.streaming and not scene.server.held
        await scene.send("consent")
        await scene.settle()
        assert robot.streaming and scene.server.held
        await scene.send("pause")
        robot.in_the_air = "Private"
        await asyncio.sleep(1)
        assert not robot.streaming and not scene.server.held
        await scene.send("resume")
        robot.in_the_air = ""
        await asyncio.sleep(0.1)
        await scene.turn(QUESTION)
        assert scene.model.replies[-1].last == f"<sound: {QUESTION}>"
        await scene.send("end_visit")
        await asyncio.sleep(1)
        assert not robot.streaming and not scene.server.held
        assert "Private" not in everything_asked(scene)
        assert "Unconsented" not in everything_asked(scene)


async def test_words_that_began_before_the_visit_go_as_text():
    async with speech_rehearsal(visits={"greet": False}) as scene:
        await scene.turn(QUESTION)
        assert "hoodie" in scene.model.replies[-1].last and "<sound" not in everything_asked(scene)
        assert scene.robot.did("played") == [REPLY]


async def test_a_far_strangers_sound_never_leaves():
    async with speech_rehearsal() as scene:
        near, far = {"distance": 1.0}, {"distance": 4.0}
        scene.robot.see_people(near=near, far=far)
        await scene.settle()
        await scene.settle()
        scene.robot.see_people(near=near, far=far | {"speaking": True})
        await scene.robot.hear("Strange secret talk")
        await scene.settle()
        scene.robot.see_people(near=near | {"speaking": True}, far=far)
        await scene.turn(QUESTION)
        assert scene.model.replies[-1].last == f"<sound: {QUESTION}>"
        assert "Strange" not in everything_asked(scene)


async def test_sound_is_cut_from_after_the_last_voice_and_not_at_all_across_a_hole():
    robot, tasks = SoundingRobot(), Tasks()
    microphone = Microphone(robot, tasks)
    microphone.keep_open(True)
    began = now()
    for robot.in_the_air, seconds in (("stranger", 1), ("", 0.3), ("visitor", 1), ("", 1)):
        await asyncio.sleep(seconds)
    assert microphone.span_of(Stretch("", True, began, began + 1.1), -math.inf) is None
    own = Stretch("visitor", False, began + 1.4, began + 2.4)
    assert words_in(microphone.cut(microphone.span_of(own, -math.inf))) == "visitor"
    assert microphone.span_of(own, robot_silent_since=began + 1.3) is None
    robot.disconnect()
    await asyncio.sleep(1)
    assert microphone.cut(Span(began + 1.3, now())) is None
    await tasks.stop()


async def test_it_does_not_answer_its_echo_and_an_interruption_goes_as_text():
    async with speech_rehearsal(turns={"interruptions": True}) as scene:
        await begin(scene)
        await scene.robot.hear(QUESTION)
        await asyncio.sleep(1.5)
        await scene.turn("That sounds like a really lovely idea. It brightens")
        assert [turn.spoken for turn in scene.turns] == [REPLY]
        await scene.robot.hear("And my hat?")
        await asyncio.sleep(2)
        await scene.turn("Wait, I meant my scarf.")
        assert scene.turns[1].outcome == "interrupted"
        assert "scarf" in scene.model.replies[-1].last
        assert "<sound" not in scene.model.replies[-1].last


async def test_typed_words_stay_text_and_a_hesitation_joins_the_sound():
    async with speech_rehearsal() as scene:
        await begin(scene)
        await scene.send("hear", text="Typed.")
        await scene.settle()
        assert scene.model.replies[-1].last == "Typed."
        await scene.robot.hear("I like green and")
        await asyncio.sleep(1.1)
        await scene.turn("also blue.")
        assert scene.model.replies[-1].last == "<sound: I like green and also blue.>"


async def test_each_visit_has_a_fresh_session_that_is_ready_before_it():
    async with speech_rehearsal() as scene:
        await begin(scene)
        await scene.turn("My name is Ada.")
        await scene.send("end_visit")
        await asyncio.sleep(0.5)
        used, ready = scene.server.sessions
        assert not used.is_open and [e["type"] for e in ready.received] == ["session.update"]
        await begin(scene, participant="P2")
        await scene.turn(QUESTION)
        assert len(scene.server.sessions) == 2 and "Ada" not in str(ready.received)


@both_servers
@pytest.mark.parametrize("how", ["dropped", "expired"])
async def test_a_lost_session_is_rebuilt_before_the_next_question(how, detects):
    async with speech_rehearsal(detects=detects) as scene:
        await begin(scene)
        await scene.turn("My name is Ada.")
        held, (session,) = scene.server.held, scene.server.sessions
        if how == "dropped":
            session.connection.transport.abort()
        else:
            await session.error("session_expired")
        await asyncio.sleep(2)
        assert not session.is_open and scene.server.held == held
        await scene.turn(QUESTION)
        assert "Ada" in scene.model.replies[-1].text and scene.turns[-1].spoken == REPLY


async def test_an_idle_session_is_renewed_before_its_hour_is_up():
    async with speech_rehearsal() as scene:
        await asyncio.sleep(55 * 60)
        assert [session.is_open for session in scene.server.sessions] == [False, True]
        assert scene.controller.events.health["model"].ok


async def test_an_answer_that_breaks_off_is_finished():
    scripts = iter([["It is yellow.", ModelError("unavailable", "Lost.")], "It suits you."])
    async with speech_rehearsal(ScriptedModel(lambda call: next(scripts))) as scene:
        await begin(scene)
        await scene.turn(QUESTION)
        assert scene.robot.did("played") == ["It is yellow.", "It suits you."]
        assert scene.turns[0].spoken == "It is yellow. It suits you."


@pytest.mark.looptime(False)
async def test_a_wrong_key_is_named_and_a_text_model_falls_back_with_the_robots_voice():
    async with ModelServer() as text:
        fallback = {"base_url": text.url, "name": "a-text-model"}
        async with speech_rehearsal(
            fallback_model=fallback, expression={"fillers": False}, memory={"strategy": "none"}
        ) as scene:
            await until(lambda: scene.controller.events.health.get("model"))
            scene.server.refusal = 401
            scene.server.sessions[0].connection.transport.abort()
            await until(lambda: scene.server.knocks > 1)
            await scene.send("hear", text=QUESTION)
            await until(lambda: scene.robot.handed)
            assert QUESTION in str(text.calls[0].body) and not scene.robot.did("played")
            assert "API key" in scene.controller.events.health["model"].detail


async def test_pictures_join_as_they_are_chosen_and_old_ones_become_notes():
    async with speech_rehearsal(ScriptedModel(lambda call: "Nice.")) as scene:
        await begin(scene)
        held = []
        for number in range(30):
            scene.sight.show(f"thing {number}")
            await asyncio.sleep(0.2)
            held.append(len(pictures_in(scene.server.held)))
            await scene.turn("Look.")
        assert held[:2] == [2, 3] and max(held[20:]) <= max(held[:10])
        assert scene.entries(SceneNote) and "A summary." in scene.model.replies[-1].text


@both_servers
async def test_it_speaks_before_and_after_a_tool_which_runs_once(detects):
    booked = []

    async def book(tour: str) -> str:
        """Book a tour."""
        booked.append(tour)
        return "At noon."

    def script(call):
        if call.request.rounds:
            return f"Booked. {call.request.rounds[0].results[0]}"
        return ["I will try.", ToolCall("call_1", "book", '{"tour": "roof"}')]

    async with speech_rehearsal(ScriptedModel(script), None, [book], detects=detects) as scene:
        await begin(scene)
        await scene.turn("Book the roof tour.")
        assert booked == ["roof"]
        assert scene.robot.did("played") == ["I will try.", "Booked. At noon."]


async def test_actions_are_a_tool_since_brackets_would_be_spoken():
    phases = [{"name": "ask", "until": "Learn their name.", "turns": 9}, {"name": "rest"}]
    script = ScriptedModel(lambda call: ["Hello Ada.", act("[Next]")])
    async with speech_rehearsal(script, phases=phases) as scene:
        await begin(scene)
        await scene.turn("I am Ada.")
        assert scene.status.position.phase == "rest" and scene.turns[-1].spoken == "Hello Ada."
        script.reply = lambda call: (
            "It says OK." if "closer look" in call.text else [act("Closer top")]
        )
        await scene.turn("What does it say?")
        assert scene.turns[-1].spoken == "It says OK." and not scene.of(events.ToolCalled)


async def test_in_approve_mode_its_sound_waits_and_an_edit_has_the_robots_voice():
    async with speech_rehearsal(wizard={"mode": "approve"}) as scene:
        await begin(scene)
        await scene.turn(QUESTION)
        assert scene.of(events.ReplyProposed)[-1].text == REPLY and not scene.robot.handed
        await scene.send("approve")
        await scene.settle()
        await scene.turn("And my hat?")
        await scene.send("approve", text="It is red.")
        await scene.settle()
        assert scene.robot.did("played") == [REPLY]
        assert [turn.spoken for turn in scene.turns] == [REPLY, "It is red."]


async def test_the_spending_cap_stops_it():
    async with speech_rehearsal(budget={"tokens_per_hour": 100}) as scene:
        await begin(scene)
        await scene.turn(QUESTION)
        await scene.turn("And my hat?")
        assert [turn.fault for turn in scene.turns] == [None, "over_budget"]
        assert len(scene.model.replies) == 1


@pytest.mark.parametrize("mute", ["robot", "server"])
async def test_without_sound_the_robots_voice_says_the_words(mute):
    class Robot(SoundingRobot):
        plays_sound = mute != "robot"

    async with speech_rehearsal(None, Robot()) as scene:
        scene.server.is_mute = mute == "server"
        await begin(scene)
        await scene.turn(QUESTION)
        assert scene.turns[0].spoken == REPLY and not scene.robot.did("played")


async def test_sound_in_which_a_servers_detector_finds_no_speech_goes_as_text():
    async with speech_rehearsal(detects=True) as scene:
        await begin(scene)
        await scene.turn("Yes.", sounds_like=" ")
        assert scene.model.replies[-1].last == "Yes." and scene.turns[0].spoken == REPLY


async def test_a_study_compares_it_with_a_text_model():
    async with RealtimeServer() as server:
        conditions = {"text": {}, "aloud": {"model": server.settings}}
        async with rehearsal(None, SoundingRobot(), conditions=conditions) as scene:
            for participant, condition in (("P1", "text"), ("P2", "aloud")):
                await begin(scene, participant=participant, condition=condition)
                assert bool(scene.robot.streaming) == (condition == "aloud")
                await scene.turn(QUESTION)
            assert [turn.model for turn in scene.turns] == ["scripted", "gpt-realtime-2.1"]
            assert [turn.spoken for turn in scene.turns] == [REPLY, REPLY]
            assert scene.robot.did("played") == [REPLY]
