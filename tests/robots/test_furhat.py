"""The promises of the Robot protocol, on both APIs and over real sockets."""

import asyncio
import contextlib
from dataclasses import replace

import pytest

from robot_controller.robots.base import (
    Connected,
    PeopleSeen,
    Person,
    Setup,
    SoundStarted,
    Transcript,
    VoiceHeard,
)
from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Timing, Visitor
from tests.support.furhat import EAGER, FAST, attached, connected, in_virtual_time, jpeg
from tests.support.running import until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
both_apis = pytest.mark.parametrize("api", ["realtime", "remote"])
FOR_EVER = 1e6
# These stop a conversation, and have tests of their own.
HARMLESS = set(Quirk) - {Quirk.MUTE, Quirk.DEAF, Quirk.SILENTLY_DEAF, Quirk.ECHO}


async def converse(api, quirks):
    timing = replace(FAST, flicker_every=FOR_EVER)
    async with connected(api, quirks=quirks, timing=timing, key="secret") as rig:
        robot, simulated = rig.robot, rig.simulated
        simulated.set_people(Visitor())
        robot.listen(True)
        assert await rig.hears("Hello!") == "Hello!"
        assert await rig.hears("What is this?") == "What is this?"
        assert await robot.say("Salt & pepper, 1 < 2.") == "Salt & pepper, 1 < 2."
        assert await rig.hears("Thank you.") == "Thank you."
        await until(lambda: any(seen.people for seen in rig.of(PeopleSeen)))
        assert simulated.said == ["Salt and pepper, 1 less than 2."]
        assert "(en-US)" in simulated.state["voice"]
        assert len(rig.of(SoundStarted)) == 1
        assert await robot.has_camera()
        assert rig.faults == []


@both_apis
@pytest.mark.parametrize("quirks", [set(), HARMLESS], ids=["no quirk", "all quirks"])
async def test_a_conversation(api, quirks):
    await converse(api, quirks)


@pytest.mark.slow
@both_apis
@pytest.mark.parametrize("quirk", sorted(HARMLESS))
async def test_a_conversation_under_each_quirk(api, quirk):
    await converse(api, {quirk})
    await converse(api, HARMLESS - {quirk})


async def test_partials_come_between_the_voice_and_the_final():
    async with connected("realtime", setup=Setup("en-US", end_silence=0.5)) as rig:
        rig.robot.listen(True)
        await rig.hears("Red hat?")
        assert [e for e in rig.events if isinstance(e, VoiceHeard | Transcript)] == [
            VoiceHeard(),
            Transcript("red", final=False),
            Transcript("red hat", final=False),
            Transcript("Red hat?", silence=0.5),
        ]


async def test_a_cough_ends_in_an_empty_final():
    async with connected("realtime") as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        await rig.simulated.cough()
        await until(lambda: rig.finals == [""])


@pytest.mark.parametrize("quirks", [[], [Quirk.SILENCE_IS_FAILURE, Quirk.SILENCE_IS_EMPTY]])
async def test_the_remote_api_listens_through_silence_and_passes_on_no_status_word(quirks):
    timing = replace(FAST, remote_no_speech=1.5)
    async with connected("remote", timing=timing, quirks=quirks) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        await rig.simulated.cough()
        await until(lambda: rig.simulated.did("listening").count("on") >= 4)
        assert (set(rig.finals), rig.faults) == ({""}, [])


@both_apis
async def test_the_microphone_closes_and_opens(api):
    async with connected(api) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        rig.robot.listen(False)
        await until(lambda: not rig.simulated.listening)
        assert (await rig.simulated.speak("Private.")).lost == ("Private.",)
        rig.robot.listen(True)
        await rig.hears("Public.")
        assert rig.finals == ["Public."]


async def test_a_hesitating_person_is_heard_until_the_sound_starts():
    async with connected("realtime", timing=replace(FAST, synthesis=FOR_EVER)) as rig:
        rig.robot.listen(True)
        saying = asyncio.create_task(rig.robot.say("Too soon."))
        await until(lambda: rig.simulated.did("say"))
        assert await rig.hears("and another thing") == "and another thing"
        rig.robot.hush()
        assert await saying == ""
        assert rig.of(SoundStarted) == []


@both_apis
async def test_it_does_not_listen_to_its_own_voice(api):
    async with connected(api, timing=replace(FAST, robot_word=FOR_EVER)) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        saying = asyncio.create_task(rig.robot.say("A long speech."))
        await until(lambda: rig.simulated.speaking and not rig.simulated.listening)
        saying.cancel()
        await rig.simulated.until_listening()
        assert not rig.simulated.speaking


@pytest.mark.parametrize("quirks", [[], [Quirk.SILENT_DISCARD, Quirk.ALWAYS_CONCAT]])
async def test_an_interrupted_say_returns_the_words_that_came_out(quirks):
    timing, setup = replace(FAST, robot_word=FOR_EVER), Setup("en-US", interruptions=True)
    async with connected("realtime", timing=timing, setup=setup, quirks=quirks) as rig:
        rig.robot.listen(True)
        saying = asyncio.create_task(rig.robot.say("Once upon a time."))
        await until(lambda: rig.of(SoundStarted))
        assert await rig.hears("Stop!") == "Stop!"
        rig.robot.hush()
        assert await saying == "Once"
        await until(lambda: rig.simulated.said == ["Once"])


@both_apis
@pytest.mark.parametrize("quirks", [[], [Quirk.SILENT_DISCARD, Quirk.ABORTED_SAY_HANGS]])
async def test_a_say_hushed_at_once_makes_no_sound(api, quirks):
    async with connected(api, timing=replace(FAST, synthesis=FOR_EVER), quirks=quirks) as rig:
        for ticks in (1, 6, 12):
            saying = asyncio.create_task(rig.robot.say("Never."))
            for _ in range(ticks):
                await asyncio.sleep(0)
            rig.robot.hush()
            assert await saying == ""
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        assert (rig.simulated.said, rig.faults) == ([], [])


async def test_a_robot_that_ignores_stop_does_not_listen_and_is_cut_off_by_the_next_say():
    timing, speech = replace(FAST, robot_word=FOR_EVER), "On and on" + " and on" * 100
    async with connected("remote", timing=timing, quirks=[Quirk.STOP_IGNORED]) as rig:
        saying = asyncio.create_task(rig.robot.say(speech))
        await until(lambda: rig.simulated.speaking)
        rig.robot.listen(True)
        rig.robot.hush()
        assert await saying != speech
        saying = asyncio.create_task(rig.robot.say("Next."))
        await until(lambda: rig.simulated.did("sound_started") == [speech, "Next."])
        assert rig.simulated.did("listening") == []
        saying.cancel()


@both_apis
async def test_a_failed_voice_is_named_once_and_recovers(api):
    async with connected(api, quirks=[Quirk.MUTE]) as rig:
        assert [await rig.robot.say("One."), await rig.robot.say("Two.")] == ["", ""]
        rig.simulated.quirks.clear()
        assert await rig.robot.say("Three.") == "Three."
        await until(lambda: rig.faults)
        assert len(rig.faults) == 1 and "speech engine" in rig.faults[0]
        assert rig.bus.health["robot"].ok


async def test_a_say_that_never_sounds_has_a_deadline():
    timing, patience = replace(FAST, synthesis=FOR_EVER), replace(EAGER, synthesis=0.05)
    async with connected("realtime", timing=timing, patience=patience) as rig:
        assert await rig.robot.say("Hello.") == ""
        assert not rig.bus.health["robot"].ok


@both_apis
async def test_a_deaf_robot_is_named_once_and_recovers(api):
    async with connected(api, quirks=[Quirk.DEAF]) as rig:
        rig.robot.listen(True)
        await until(lambda: rig.faults)
        rig.simulated.quirks.clear()
        await rig.hears("Now?")
        assert len(rig.faults) == 1 and "will not listen" in rig.faults[0]
        assert rig.bus.health["robot"].ok


@both_apis
async def test_expression(api):
    async with connected(api) as rig:
        robot, simulated = rig.robot, rig.simulated
        simulated.set_people(Visitor("user-2", 1.8, angle=30), Visitor("user-1", 1.0))
        await until(lambda: rig.of(PeopleSeen) and rig.of(PeopleSeen)[-1].people)
        near, far = rig.of(PeopleSeen)[-1].people
        assert (near.id, far.id, round(far.distance, 3)) == ("user-1", "user-2", 1.8)
        gazes = [("ahead", "0,0,1"), (far, "user-2"), ("away", "0.35,0.15,1")]
        gazes.append(((-0.5, 0.25, 2.0), "-0.5,0.25,2"))
        for gaze, seen in [*gazes, (Person("gone", 1), "closest")]:
            robot.look(gaze)
            await until(lambda seen=seen: simulated.state["gaze"] == seen)
        assert "Nod" in rig.of(Connected)[0].abilities.gestures
        robot.gesture("Backflip")
        robot.gesture("Nod")
        robot.light("#0a80ff")
        await until(lambda: simulated.did("gesture") == ["Nod"])
        await until(lambda: simulated.state["led"] == "#0A80FF")


@in_virtual_time
async def test_people_are_reported_only_when_they_change():
    async with connected("realtime") as rig:
        await until(lambda: rig.of(PeopleSeen))
        for people in ([Visitor(distance=1.0)], [Visitor(distance=1.5, speaking=True)], []):
            seen = len(rig.of(PeopleSeen))
            rig.simulated.set_people(*people)
            await until(lambda seen=seen: len(rig.of(PeopleSeen)) > seen)
            rig.simulated.set_people(*(replace(p, distance=p.distance + 0.03) for p in people))
            await asyncio.sleep(0.06)
        assert [seen.people for seen in rig.of(PeopleSeen)] == [
            (),
            (Person("user-1", 1.0, bearing=0, turned=0),),
            (Person("user-1", 1.5, speaking=True, bearing=0, turned=0),),
            (),
        ]


@both_apis
async def test_language_voice_and_face_change_before_the_next_sentence(api):
    async with connected(api, setup=Setup("en-US", "joanna", "adult - Isabel")) as rig:
        simulated = rig.simulated
        rig.robot.listen(True)
        await until(lambda: simulated.state["face"] == "adult - Isabel")
        assert simulated.state["voice"].startswith("Joanna")
        rig.robot.set_up(Setup("sv-SE"))
        await rig.robot.say("Salt & peppar.")
        steps = [a.text for a in simulated.actions if a.kind in ("voice", "say")]
        assert steps[-2:] == ["Elin-Neural (sv-SE) - Amazon Polly", "Salt och peppar."]
        await until(lambda: simulated.listening and simulated.language == "sv-SE")
        rig.robot.set_up(Setup("en-US"))
        await until(lambda: simulated.state["voice"].startswith("Matthew"))
        # The Remote API does not tell which face to go back to.
        kept = ['The robot keeps the face "adult - Isabel"'] if api == "remote" else []
        await until(lambda: [notice.partition(",")[0] for notice in rig.notices] == kept)


async def test_one_visits_face_does_not_stay_for_the_next():
    async with connected("realtime", setup=Setup("en-US", face="titan")) as rig:
        await until(lambda: rig.simulated.state["face"] == "adult - Titan")
        rig.robot.set_up(Setup("en-US"))
        await until(lambda: rig.simulated.state["face"] == "adult - Alex")


@both_apis
async def test_an_unknown_voice_or_face_is_a_notice_and_no_obstacle(api):
    async with connected(api, setup=Setup("en-US", "Mathew", "adult - Isabell")) as rig:
        rig.robot.listen(True)
        await rig.hears("Hello.")
        assert await rig.robot.say("Hi.") == "Hi."
        await until(lambda: len(rig.notices) >= 2)
        voice, face = rig.notices
        assert 'no voice "Mathew". The nearest are "Matthew-Neural' in voice
        assert ('nearest are "adult - Isabel"' if api == "realtime" else "capitals") in face


@both_apis
async def test_a_late_cloud_voice_has_a_stand_in_until_it_appears(api):
    timing, setup = replace(FAST, cloud_voices=FOR_EVER), Setup("en-US", "Joanna")
    async with connected(api, timing=timing, setup=setup, quirks=[Quirk.LATE_VOICES]) as rig:
        await until(lambda: rig.simulated.state["voice"].startswith("Will"))
        rig.simulated.quirks.clear()
        await until(lambda: rig.simulated.state["voice"].startswith("Joanna"))


@both_apis
@pytest.mark.parametrize("virtual", [True, False])
async def test_only_the_virtual_furhat_has_no_camera(api, virtual):
    async with connected(api, virtual=virtual) as rig:
        rig.simulated.set_camera("dead")
        assert await rig.robot.has_camera() is not virtual


@pytest.mark.parametrize(
    ("api", "quirks"), [("realtime", []), ("remote", []), ("remote", [Quirk.MULTIPART_FEED])]
)
async def test_a_slow_reader_gets_the_newest_frame(api, quirks):
    async with connected(api, quirks=quirks) as rig:
        rig.simulated.show(jpeg("old"))
        async with (
            contextlib.aclosing(rig.robot.frames()) as slow,
            contextlib.aclosing(rig.robot.frames()) as quick,
        ):
            assert await anext(slow) == await anext(quick) == jpeg("old")
            large = jpeg("x" * 1_000_000)
            rig.simulated.show(large)
            while await anext(quick) != large:
                pass
            assert await anext(slow) == large


@both_apis
async def test_stopping_leaves_the_robot_at_rest(api):
    timing = Timing(speed=30, robot_word=FOR_EVER)
    async with SimulatedFurhat(timing=timing) as simulated:
        async with attached(simulated, api, setup=Setup("en-US", interruptions=True)) as rig:
            await rig.connected()
            rig.robot.listen(True)
            rig.robot.light("#FF0000")
            saying = asyncio.create_task(rig.robot.say("A long speech."))
            await until(lambda: simulated.speaking and simulated.state["led"] == "#FF0000")
        assert await saying != "A long speech."
        await until(lambda: not simulated.speaking and not simulated.listening)
        await until(lambda: simulated.state["led"] == "#000000")
