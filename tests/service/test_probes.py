import io

import pytest
from PIL import Image

from robot_controller.robots.furhat.connection import Patience
from robot_controller.service.doctor.probes import probe
from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Timing

# A question's words, and those of its answer on a plain and on a quirky robot.
FINDINGS = [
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
    Quirk.SILENCE_IS_FAILURE,
    Quirk.SECOND_LISTEN_FAILS,
]


@pytest.mark.slow
@pytest.mark.parametrize("quirky", [False, True])
async def test_it_finds_out_what_the_robot_does(quirky):
    picture = io.BytesIO()
    Image.new("RGB", (640, 480)).save(picture, "JPEG")
    async with SimulatedFurhat(timing=Timing(speed=4), quirks=QUIRKS * quirky) as robot:
        robot.show(picture.getvalue())
        found = [each async for each in probe(robot.settings(), Patience(answer=1, heartbeat=0.3))]
        assert not (robot.listening or robot.speaking)
    for words, *expected in FINDINGS:
        [answer] = [answer for question, answer in found if words in question]
        assert expected[quirky] in answer


async def test_an_api_that_is_off_is_reported():
    async with SimulatedFurhat(realtime_port=None, remote_port=None) as robot:
        found = dict([each async for each in probe(robot.settings())])
    assert "enable the Realtime API" in found["Realtime API: can it be used?"]
    assert "start its Remote API skill" in found["Remote API: can it be used?"]
