"""Growing sound, through the real back end to the simulated robot."""

import asyncio
import contextlib

from robot_controller import events
from robot_controller.simulator.furhat import SimulatedFurhat
from robot_controller.simulator.profile import Quirk
from tests.support.realtime_server import RATE, RealtimeServer, sound_of, words_in
from tests.support.rehearsal import REPLY, rehearsal
from tests.support.running import until
from tests.support.sounding import over_sockets
from tests.support.untidy import WiredRobot

pytestmark = over_sockets


@contextlib.asynccontextmanager
async def wired():
    async with (
        RealtimeServer() as server,
        SimulatedFurhat(remote_port=None, feed_port=None) as simulated,
        rehearsal(
            server.model, WiredRobot(simulated, "realtime", {}), model=server.settings
        ) as scene,
    ):
        await scene.send("new_visit", participant="P1")
        await scene.settle()
        yield simulated, scene


async def test_the_microphone_reaches_the_model_and_its_sound_the_loudspeaker():
    async with wired() as (simulated, scene):
        with simulated.subscribe() as actions:
            await simulated.play(b"".join(map(sound_of, ["Good", "day"])), RATE, "Would they?")
            await until(lambda: scene.turns)
            played = b"".join(action.pcm for action in actions.drain())
        assert scene.model.replies[-1].last == "<sound: Good day>"
        assert words_in(played) == scene.turns[0].spoken == REPLY
        assert " ".join(each.text for each in scene.of(events.Speaking)) == REPLY
        await until(lambda: simulated.listening)


async def test_a_stop_keeps_the_words_that_had_been_played_give_or_take_two():
    async with wired() as (simulated, scene):
        with simulated.subscribe() as actions:
            await scene.send("hear", text="Hello.")
            await until(lambda: simulated.speaking)
            await asyncio.sleep(2)
            await scene.send("stop")
            (turn,) = await until(lambda: scene.turns)
            played = words_in(b"".join(action.pcm for action in actions.drain()))
        assert turn.outcome == "interrupted" and REPLY.startswith(turn.spoken)
        assert abs(len(turn.spoken.split()) - len(played.split())) <= 2
        assert not simulated.speaking


async def test_a_robot_that_plays_no_streams_says_the_words_itself():
    async with wired() as (simulated, scene):
        simulated.quirks.add(Quirk.NO_STREAMS)
        for number in (1, 2):
            await scene.send("hear", text="Hello.")
            await until(lambda: len(scene.turns) == number)  # noqa: B023
        assert [turn.spoken for turn in scene.turns] == [REPLY, REPLY]
        assert simulated.said[-1] == REPLY
