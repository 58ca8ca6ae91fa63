"""A robot with other firmware may answer in shapes that nobody has written down."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from hypothesis import given
from hypothesis import strategies as st
from websockets.asyncio.server import serve

from robot_controller.config.robot import RobotSettings
from robot_controller.events import EventBus
from robot_controller.robots.base import Connected, PeopleSeen, Setup, Transcript
from robot_controller.robots.furhat import Furhat
from robot_controller.robots.furhat.realtime.connection import RealtimeConnection
from tests.support.furhat import EAGER
from tests.support.running import running, until

NAMES = "users.data hear.partial hear.end listen.start listen.end speak.word speak.end error"
keys = st.sampled_from(["users", "id", "distance", "location", "x", "z", "text", "request_id"])
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(NAMES.split()), st.dictionaries(keys, values, max_size=3))
def test_any_realtime_message_gives_well_formed_events_or_none(name, fields):
    connection, events = RealtimeConnection(link=None), []
    connection.emit = events.append
    connection.receive({"type": f"response.{name}"} | fields)
    for event in events:
        if isinstance(event, PeopleSeen):
            assert all(isinstance(person.id, str) for person in event.people)
        else:
            assert isinstance(event, Transcript) and event.text == event.text.strip()


def eager_robot(**settings):
    robot = Furhat(RobotSettings(**settings), EventBus(), EAGER)
    robot.set_up(Setup("en-US", "Amy", "Alex"))
    robot.listen(True)
    return robot


async def test_realtime_nonsense_is_skipped():
    async def talk(socket):
        async for text in socket:
            request = json.loads(text)
            for nonsense in (b"\xff", "{", "[]", '{"type": null}', "[" * 100_000):
                await socket.send(nonsense)
            odd = {"access": True, "voice_list": 1, "voice_id": [], "face_list": {}, "users": 2}
            name = request["type"].replace("request", "response").replace(".text", ".end")
            await socket.send(json.dumps(request | odd | {"type": name}))

    async with serve(talk, "127.0.0.1", 0) as server:
        robot = eager_robot(api="realtime", realtime_port=server.sockets[0].getsockname()[1])
        async with running(robot.run()):
            assert isinstance(await anext(robot.events()), Connected)
            assert await robot.say("Still here.") == "Still here."


@pytest.mark.parametrize("body", ["null", "", "<html>", "[null, {}]", "7"])
async def test_remote_nonsense_is_neither_heard_nor_fatal(body):
    asked = []

    async def answer(request):
        asked.append(request.path)
        return web.Response(text="[]" if request.path.endswith("gestures") else body)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with Server(app) as server:
        robot = eager_robot(api="remote", remote_port=server.port)
        async with running(robot.run()):
            await until(lambda: asked.count("/furhat/listen") >= 2 and "/furhat/face" in asked)
            await asyncio.sleep(0)
            events = robot.events().drain()
    assert {type(event) for event in events} <= {Connected, PeopleSeen, Transcript}
    assert not any(event.text for event in events if isinstance(event, Transcript))
