"""A voice of our own, from a speech server to the simulated robot's loudspeaker."""

import asyncio
import contextlib
from dataclasses import replace

import pytest
from aiohttp import web
from openai.types.audio import SpeechCreateParams
from pydantic import TypeAdapter

from robot_controller.config.voice import VoiceSettings
from robot_controller.robots.base import Setup, SoundStarted, WordReached
from robot_controller.simulator.furhat import STREAMED, Quirk
from tests.support.furhat import EAGER, FAST, connected
from tests.support.running import running, until
from tests.support.speech_server import speech_server, tone, wav_header

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
# So that a stream whose end is missed fails the test.
PATIENT = replace(EAGER, answer=3600)
LONG = " ".join(f"word{number:02}" for number in range(40))


@contextlib.asynccontextmanager
async def voiced(api="realtime", *, server=(), voice=(), **options):
    async with speech_server(**dict(server)) as mock:
        voice = {"engine": "server", "base_url": mock.url, **dict(voice)}
        async with connected(api, voice=voice, patience=PATIENT, **options) as rig:
            await until(lambda: "voice" in rig.bus.health)
            mock.requests.clear()
            yield rig, mock


@pytest.mark.parametrize(
    ("quirks", "server"),
    [([], {}), ([Quirk.ANNOUNCES_STREAMS], {"rate": 22050, "declared_size": 0})],
)
async def test_the_robot_plays_exactly_the_servers_sound_in_order(quirks, server):
    texts, voice = ["Hello there, you.", "Welcome in."], {"name": "nova", "api_key": "secret"}
    async with voiced(quirks=quirks, server=server, voice=voice) as (rig, mock):
        with rig.simulated.subscribe() as actions:
            assert await asyncio.gather(*map(rig.robot.say, texts)) == texts
            played = [action for action in actions.drain() if action.kind == "audio"]
        await until(lambda: len(rig.of(WordReached)) == 5)
    assert b"".join(each.pcm for each in played) == b"".join(tone(t, mock.rate) for t in texts)
    assert {each.text for each in played} == {str(mock.rate)}
    events = [getattr(event, "index", "sound") for event in rig.of(SoundStarted | WordReached)]
    assert events == ["sound", 0, 1, 2, "sound", 0, 1]
    assert TypeAdapter(SpeechCreateParams).validate_python(mock.requests[0]) == mock.requests[0]
    assert (mock.requests[0]["voice"], mock.keys[0]) == ("nova", "Bearer secret")
    assert (rig.notices, rig.faults) == ([], [])


async def test_prepared_text_is_silent_and_is_not_synthesised_again_until_the_visit_ends():
    async with voiced() as (rig, mock):
        rig.robot.prepare("Salt & pepper.")
        await until(lambda: mock.texts)
        assert rig.simulated.did("say") == []
        await rig.robot.say("Salt & pepper.")
        await rig.robot.say("Salt & pepper.")
        assert mock.texts == ["Salt and pepper."]
        rig.robot.forget()
        await rig.robot.say("Salt & pepper.")
        assert len(mock.texts) == 2


async def test_the_newest_draft_wins_and_few_clips_are_kept():
    async with voiced(server={"held": {"Stuck.": 0}}) as (rig, mock):
        rig.robot.prepare("Stuck.")
        await until(lambda: mock.texts)
        for number in range(2000):
            rig.robot.prepare(f"Draft {number}.")
        await rig.robot.say("Draft 1999.")
        assert mock.texts == ["Stuck.", "Draft 1999."]
        await asyncio.gather(*(rig.robot.say(f"{number}.") for number in range(16)))
        await rig.robot.say("Draft 1999.")
        assert mock.texts.count("Draft 1999.") == 2
        assert set(rig.simulated.said) == {STREAMED}


async def test_sound_plays_while_it_is_made_and_a_stop_keeps_only_what_was_spoken():
    async with voiced(server={"held": {LONG: 0.25}}) as (rig, _):
        rig.robot.listen(True)
        saying = asyncio.gather(rig.robot.say(LONG), rig.robot.say("Never."))
        await until(lambda: len(rig.of(WordReached)) > 5 and not rig.simulated.listening)
        rig.robot.hush()
        begun, unspoken = await saying
        assert LONG.startswith(begun) and 5 < len(begun.split()) <= 11 and unspoken == ""
        assert await rig.robot.say("Yes?") == "Yes?"
        await rig.simulated.until_listening()
        assert (rig.simulated.said, rig.faults) == ([STREAMED] * 2, [])


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda: web.Response(status=401, text="Private."), "api_key"),
        (lambda: web.Response(status=404), "/v1"),
        (lambda: web.Response(body=b"ID3" * 99), "WAV"),
        (lambda: web.Response(body=wav_header(24000, 0, channels=2) + bytes(99)), "mono"),
    ],
)
async def test_the_robots_voice_takes_over_from_a_failed_server(answer, advice):
    async with voiced() as (rig, mock):
        mock.answer = answer
        texts = ["Private.", "Two."]
        assert await asyncio.gather(*map(rig.robot.say, texts)) == texts
        assert rig.simulated.said == texts and len(mock.texts) == 1
        (fault,) = await until(lambda: rig.faults)
        assert advice in fault and "Private" not in fault


async def test_a_server_that_stalls_is_left_and_is_used_again_once_it_answers():
    async with voiced(server={"held": {"One.": 0}}, voice={"patience": 0.3}) as (rig, _):
        assert await rig.robot.say("One.") == "One."
        assert rig.simulated.said == ["One."]
        async with asyncio.timeout(30):
            while rig.simulated.said[-1] != STREAMED:
                await rig.robot.say("Two.")
        assert "too slow" in rig.faults[0]


async def test_the_robot_finishes_a_sentence_whose_sound_broke_off():
    async with voiced(server={"broken": {LONG: 0.5}}) as (rig, _):
        assert await rig.robot.say(LONG) == LONG
        streamed, rest = rig.simulated.said
        assert streamed == STREAMED and LONG.endswith(rest) and 20 <= len(rest.split()) < 35
        await until(lambda: len(rig.of(WordReached)) == 40)
        assert len(rig.of(SoundStarted)) == 1


@pytest.mark.parametrize(("api", "quirks"), [("remote", []), ("realtime", [Quirk.NO_STREAMS])])
async def test_a_robot_that_plays_no_streams_uses_its_own_voice_and_says_so(api, quirks):
    async with voiced(api, quirks=quirks) as (rig, _):
        assert [await rig.robot.say(text) for text in ("One.", "Two.")] == ["One.", "Two."]
        assert rig.simulated.said == ["One.", "Two."]
        (notice,) = await until(lambda: rig.notices)
        assert "Realtime API" in notice


async def test_each_language_and_condition_has_its_voice():
    voice = {"name": "nova", "names": {"sv": "astrid"}}
    async with voiced(voice=voice) as (rig, mock):
        speech = VoiceSettings(engine="server", base_url=mock.url, **voice)
        for language, text in [("sv-SE", "Hej."), ("de-DE", "Hallo.")]:
            rig.robot.set_up(Setup(language, speech=speech))
            await rig.robot.say(text)
        rig.robot.set_up(Setup("en-US", speech=VoiceSettings()))
        await rig.robot.say("Mine.")
        voices = {each["input"]: each["voice"] for each in mock.requests}
        assert (voices["Hej."], voices["Hallo."]) == ("astrid", "nova")
        assert rig.simulated.said == [STREAMED, STREAMED, "Mine."]


async def test_a_lost_connection_ends_the_stream_and_the_next_one_plays():
    async with voiced(server={"held": {LONG: 0.1}}) as (rig, _):
        saying = asyncio.create_task(rig.robot.say(LONG))
        await until(lambda: rig.of(SoundStarted))
        await rig.simulated.reboot(0)
        assert await saying != LONG
        await rig.connected(2)
        assert await rig.robot.say("Back.") == "Back."
        assert rig.simulated.said == [STREAMED] * 2


async def test_visitors_can_interrupt_streamed_speech():
    setup, timing = Setup("en-US", interruptions=True), replace(FAST, speed=20)
    async with voiced(server={"held": {LONG: 0.1}}, setup=setup, timing=timing) as (rig, _):
        rig.robot.listen(True)
        async with running(rig.robot.say(LONG)):
            await until(lambda: rig.of(SoundStarted))
            assert await rig.hears("Stop!") == "Stop!"
        await until(lambda: not rig.simulated.speaking)
