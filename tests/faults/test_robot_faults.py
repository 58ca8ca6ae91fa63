"""The robot goes away and comes back; the visit goes on."""

import asyncio

import pytest
from aiohttp import web

from robot_controller.simulator.furhat import STREAMED, Quirk
from tests.support.running import until
from tests.support.speech_server import speech_server

slow = pytest.mark.slow
VOICE = {"language": "sv-SE", "face": "adult - Isabel"}


async def reboot(hall):
    await hall.robot.switch_off()
    await until(lambda: hall.service.faults("robot"))
    await hall.robot.switch_on()


async def close_cleanly(hall):
    await hall.robot.close_connections()


async def go_half_open(hall):
    hall.robot.unplug()
    await until(lambda: hall.service.faults("robot"))
    await hall.robot.switch_on()


@pytest.mark.parametrize(
    "fault",
    [reboot, pytest.param(close_cleanly, marks=slow), pytest.param(go_half_open, marks=slow)],
)
async def test_voice_face_and_streams_come_back_and_the_visit_goes_on(hall, fault):
    def looks():
        return [hall.robot.state.get(kind) for kind in ("voice", "face", "led")]

    async with hall.served(voice=VOICE) as service:
        await hall.ready()
        await hall.ask("walrus")
        await until(lambda: looks()[1:] == [VOICE["face"], "#00A040"])
        before = looks()

        await fault(hall)
        await until(lambda: hall.robot.awaits_turn and looks() == before)
        await hall.show(2)
        exchange = await hall.ask("penguin")

    assert exchange.turn["outcome"] == "spoken"
    assert hall.robot.language == "sv-SE"
    assert "walrus" in hall.last_request.text
    assert hall.scenes_shown[-1] == 2
    assert len(service.logged("visit_started")) == 1
    assert len(service.faults("robot")) <= 1


@slow
async def test_a_robot_that_is_off_at_the_start_is_named_once_and_waited_for(hall):
    await hall.robot.switch_off()
    async with hall.served() as service:
        await until(lambda: service.faults("robot"))
        await asyncio.sleep(0.5)
        await hall.robot.switch_on()
        await hall.ready()
        assert (await hall.ask("hello")).turn["outcome"] == "spoken"
        assert service.is_well("robot")
    (message,) = service.faults("robot")
    assert "Cannot reach the robot" in message


@slow
async def test_a_listen_that_was_left_over_is_cleared(hall):
    hall.robot.quirks |= {Quirk.LEFTOVER_LISTEN, Quirk.SECOND_LISTEN_FAILS}
    await hall.robot.reboot(0)
    async with hall.served():
        assert (await hall.ask("hello")).turn["outcome"] == "spoken"


async def test_a_speech_server_that_fails_costs_no_answer(hall):
    async with (
        speech_server() as server,
        hall.served(voice={"engine": "server", "base_url": server.url}) as service,
    ):
        await hall.ready()
        before = await hall.ask("walrus")
        server.answer = lambda: web.Response(status=500)
        hall.model.reply = lambda call: "Still here."
        after = await hall.ask("penguin")
    assert before.turn["outcome"] == after.turn["outcome"] == "spoken"
    assert (STREAMED in before.said) == bool(service.faults("voice")) == (hall.api == "realtime")
    assert after.said[-1] == "Still here."


@slow
async def test_an_answer_that_a_reboot_cut_short_is_finished(hall):
    hall.model.reply = lambda call: f"This is {' '.join(map(str, range(100)))}. The end."
    async with hall.served():
        asking = asyncio.create_task(hall.ask("hello"))
        await until(
            lambda: any(text.startswith("This") for text in hall.robot.did("sound_started"))
        )
        await asyncio.sleep(0.2)
        await reboot(hall)
        said = (await asking).said
    assert said[-1] == "The end."
    # The Remote API does not tell how much came out, so there the sentence may start again.
    assert len(said) - len(set(said)) <= (hall.api == "remote")
