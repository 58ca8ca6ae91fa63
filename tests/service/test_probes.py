import io
import re

import pytest
from PIL import Image

from robot_controller.config.settings import Settings
from robot_controller.robots.furhat.connection import Patience
from robot_controller.service.doctor.probes import probe
from robot_controller.service.doctor.voice import own_voice_check
from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Timing
from tests.support.running import running, until
from tests.support.speech_server import speech_server

# A question's words, and those of its answer on a plain and on a quirky robot.
FINDINGS = [
    ("queued text ahead", "no, with", "yes, with"),
    ("streamed sound", "it reports playing after", "did not play"),
    ("person's transcripts", "the last of 4 partials", "partials"),
    ("pings", "yes", "no"),
    ("camera send", "640x480", "640x480"),
    ("second listen", "without its request_id", "with its request_id"),
    ("Realtime API: what does it do with a bare", "Salt & pepper", "fails"),
    ("speech is stopped", "an end for a queued", "no end for a queued"),
    ("hear itself", "no", "yes"),
    ("Remote API: how does a listen end", "success=True, 'SILENCE'", "success=False, 'SILENCE'"),
    ("two listens", "the first: success=True, 'INTERRUPTED'", "second: success=False, 'FAILED'"),
]
QUIRKS = [
    Quirk.IGNORES_PINGS,
    Quirk.ERRORS_CARRY_ID,
    Quirk.PARSES_MARKUP,
    Quirk.SILENT_DISCARD,
    Quirk.ECHO,
    Quirk.SYNTHESISES_AHEAD,
    Quirk.NO_STREAMS,
    Quirk.SILENCE_IS_FAILURE,
    Quirk.SECOND_LISTEN_FAILS,
]


@pytest.mark.slow
@pytest.mark.parametrize("quirky", [False, True])
async def test_it_finds_out_what_the_robot_does(quirky):
    picture = io.BytesIO()
    Image.new("RGB", (640, 480)).save(picture, "JPEG")
    timing, patience = Timing(speed=4, synthesis=3.2), Patience(answer=1, heartbeat=0.3)

    async def say_a_sentence():
        await until(lambda: any("please say" in said for said in robot.said), 100)
        await robot.until_listening()
        await robot.speak("These words are private.")

    async with (
        SimulatedFurhat(timing=timing, quirks=QUIRKS * quirky) as robot,
        running(say_a_sentence()),
    ):
        robot.show(picture.getvalue())
        outcomes = [each async for each in probe(Settings(robot=robot.settings()), patience)]
        await until(lambda: not (robot.listening or robot.speaking))
    found = [text for _, text in outcomes]
    for words, *expected in FINDINGS:
        [line] = [line for line in found if words in line]
        assert expected[quirky] in line.partition("? ")[2]
    delays = re.findall(r"new text\? ([\d.]+) s", "\n".join(found))
    assert [float(delay) for delay in delays] == pytest.approx([0.8, 0.8], abs=0.35)
    assert outcomes[-1][0] == "warning" and 'engine = "piper"' in found[-1]
    assert "private" not in str(found)


async def test_an_api_that_is_off_is_reported():
    async with SimulatedFurhat(realtime_port=None, remote_port=None) as robot:
        realtime, remote = [text async for _, text in probe(Settings(robot=robot.settings()))]
    assert "enable the Realtime API" in realtime and "start its Remote API skill" in remote


async def test_a_voice_of_our_own_is_tried_and_needs_the_realtime_api():
    findings = []
    async with speech_server() as server:
        settings = Settings(voice={"engine": "server", "base_url": server.url})
        await own_voice_check(settings, "remote").run(findings.append)
    await own_voice_check(settings, "realtime").run(findings.append)
    await own_voice_check(Settings(), "remote").run(findings.append)
    api, working, gone = findings
    assert (api.verdict, gone.verdict) == ("failed", "failed")
    assert "needs the Realtime API" in api.text and "first sound in" in working.text
    assert "Check that the server runs" in gone.text
