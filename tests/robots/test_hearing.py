"""No recognised word is dropped, and a robot that hears nothing is noticed."""

import asyncio
from dataclasses import replace

import pytest

from robot_controller.concurrency import now
from robot_controller.robots.base import Setup, Transcript, VoiceHeard
from robot_controller.simulator.furhat import Quirk, Timing, Visitor
from tests.support.furhat import EAGER, FAST, connected, in_virtual_time
from tests.support.running import running, until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
both_apis = pytest.mark.parametrize("api", ["realtime", "remote"])
FOR_EVER = 1e6


@both_apis
async def test_words_that_arrive_after_the_microphone_closed_are_passed_on(api):
    timing, setup = replace(FAST, remote_end_silence=FOR_EVER), Setup("en-US", end_silence=FOR_EVER)
    async with connected(api, timing=timing, setup=setup, quirks=[Quirk.FINAL_AFTER_STOP]) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        await rig.simulated.speak("My last words.")
        rig.robot.listen(False)
        await until(lambda: rig.finals)
        assert rig.finals == ["My last words."]


async def test_a_remote_transcript_tells_when_its_listen_began():
    async with connected("remote") as rig:
        before = now()
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        open_by = now()
        await rig.hears("Hello.")
        assert before <= rig.of(Transcript)[0].listening_since <= open_by


async def test_it_listens_for_every_language_and_expects_the_phrases():
    setup = Setup("en-US", other_languages=("sv-SE",), phrases=("Vasa",))
    async with connected("realtime", setup=setup) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        for count, (text, language) in enumerate([("Hej.", "sv"), ("Hallo.", "de")], 1):
            await rig.simulated.speak(text, language=language)
            await until(lambda count=count: len(rig.finals) == count)
        assert (rig.finals, rig.simulated.phrases) == (["Hej.", ""], ["Vasa"])


async def test_a_change_of_language_waits_for_the_end_of_the_sentence():
    async with connected("realtime", setup=Setup("en-US", end_silence=10)) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        async with running(rig.simulated.speak("Hej", word_seconds=FOR_EVER)):
            await until(lambda: rig.of(VoiceHeard))
            rig.robot.set_up(Setup("sv-SE"))
            await rig.simulated.speak("var är toaletten?")
        await until(lambda: rig.simulated.language == "sv-SE")
        assert rig.finals == ["var är toaletten?"]


@in_virtual_time
async def test_a_long_listen_is_renewed_but_never_while_someone_speaks():
    async with connected("realtime", timing=Timing(frame_interval=1)) as rig:
        rig.simulated.set_people(Visitor(speaking=True))
        rig.robot.listen(True)
        await asyncio.sleep(2 * EAGER.renewal)
        assert rig.simulated.did("listening") == ["on"]
        rig.simulated.set_people(Visitor())
        await until(lambda: rig.simulated.did("listening") == ["on", "off", "on"])


@in_virtual_time
async def test_a_robot_that_hears_nothing_of_people_who_speak_is_named_and_recovers():
    async with connected("realtime", timing=Timing(), quirks=[Quirk.SILENTLY_DEAF]) as rig:
        rig.simulated.set_people(Visitor())
        rig.robot.listen(True)
        for _ in range(3):
            assert rig.faults == []
            await rig.simulated.speak("Hello?", word_seconds=2)
            await asyncio.sleep(5)
        (fault,) = rig.faults
        assert "recognises no words" in fault
        assert rig.simulated.did("listening").count("on") > 1, "a new listen was tried first"
        rig.simulated.quirks.clear()
        await rig.hears("Hello?")
        assert rig.bus.health["robot"].ok
