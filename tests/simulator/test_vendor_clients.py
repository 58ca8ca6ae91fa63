"""The vendor's own clients drive the simulator, so that it cannot merely agree with our code."""

import asyncio
import base64
import contextlib
import json
from dataclasses import replace

import aiohttp
import pytest
import zmq
import zmq.asyncio
from furhat_realtime_api import AsyncFurhatClient, Events
from furhat_remote_api import FurhatRemoteAPI
from swagger_client.rest import ApiException

from robot_controller.simulator.furhat import Quirk, SimulatedFurhat, Visitor
from tests.support.furhat import FAST, jpeg
from tests.support.running import until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
ENDLESS_SPEECH = replace(FAST, robot_word=1e6)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@contextlib.asynccontextmanager
async def realtime(robot, key=None):
    """The client, with what it receives in `got`."""
    client = AsyncFurhatClient("127.0.0.1", key)
    client.ws_url = f"ws://127.0.0.1:{robot.ports['realtime_port']}/v1/events"
    client.got = []

    async def keep(event):
        client.got.append(event)

    names = [name for key, name in vars(Events).items() if key.startswith("response")]
    client.add_handler([*names, "error"], keep)
    try:
        await client.connect()
        client.got.clear()
        yield client
    finally:
        await client.disconnect()


def story(client):
    return [
        (event["type"].removeprefix("response."), event.get("text") or event.get("cause"))
        for event in client.got
    ]


def remote(robot):
    """Calls the blocking client in a thread."""
    client = FurhatRemoteAPI("127.0.0.1")
    client.api_client.configuration.host = f"http://127.0.0.1:{robot.ports['remote_port']}"

    def call(method, **parameters):
        request = asyncio.to_thread(getattr(client, method), _request_timeout=30, **parameters)
        return asyncio.create_task(request)

    return call


@pytest.mark.parametrize("late", [False, True])
async def test_realtime_listening(late):
    quirks = [Quirk.LATE_HEAR_END] * late
    async with SimulatedFurhat(timing=FAST, quirks=quirks) as robot, realtime(robot) as client:
        await client.request_listen_start(partial=True, stop_no_speech=False)
        await robot.until_listening()
        await robot.speak("Hello, Furhat!")
        await until(lambda: len(client.got) == 6)
        ending = [("hear.end", "Hello, Furhat!"), ("listen.end", "speech_end")]
        assert story(client) == [
            ("listen.start", None),
            ("hear.start", None),
            ("hear.partial", "hello"),
            ("hear.partial", "hello furhat"),
            *(reversed(ending) if late else ending),
        ]


@pytest.mark.parametrize(
    ("quirks", "last"), [([], "Three."), ([Quirk.CONCAT_OUTLASTS_SPEECH], "One. Two. Three.")]
)
async def test_the_vendors_turn_taking_recipe(quirks, last):
    async with SimulatedFurhat(timing=FAST, quirks=quirks) as robot, realtime(robot) as client:

        async def speak(text):
            await robot.until_listening()
            client.got.clear()
            await robot.speak(text)
            return await until(lambda: dict(story(client)).get("hear.end"))

        await client.request_listen_start(
            stop_no_speech=False, stop_user_end=False, resume_robot_end=True
        )
        assert [await speak("One."), await speak("Two.")] == ["One.", "One. Two."]
        await client.request_speak_text("Go on.", wait=True)
        assert ("listen.end", "robot_speak") in story(client)
        assert await speak("Three.") == last


async def test_realtime_silence_and_a_leftover_listen():
    quirks = [Quirk.LEFTOVER_LISTEN]
    async with SimulatedFurhat(timing=FAST, quirks=quirks) as robot, realtime(robot) as client:
        await client.request_listen_start()
        await client.request_listen_stop()
        await client.request_listen_start(no_speech_timeout=0.5)
        await until(lambda: ("listen.end", "silence_timeout") in story(client))
        assert client.got[0] == {
            "type": "error",
            "message": "Cannot start listening while already listening",
        }


async def test_a_listen_outlives_its_client():
    async with SimulatedFurhat(timing=FAST) as robot:
        async with realtime(robot) as client:
            await client.request_listen_start(stop_no_speech=False)
            await robot.until_listening()
        await until(lambda: not robot.listening)
        async with realtime(robot) as client:
            await client.request_listen_start()
            await until(lambda: story(client) == [("error", None)])


@pytest.mark.parametrize(("quirks", "endings"), [([], 2), ([Quirk.SILENT_DISCARD], 1)])
async def test_realtime_stop_reports_the_spoken_words(quirks, endings):
    async with (
        SimulatedFurhat(timing=ENDLESS_SPEECH, quirks=quirks) as robot,
        realtime(robot) as client,
    ):
        await client.request_speak_text("Once upon a time", monitor_words=True)
        await client.request_speak_text("Queued")
        await until(lambda: len(client.got) == 2)
        await client.request_speak_stop()
        await client.request_users_once()
        ends = [event for event in client.got if event["type"] == "response.speak.end"]
        assert ends[0] == {"type": "response.speak.end", "text": "Once", "aborted": True}
        assert len(ends) == endings


async def test_realtime_expression_and_senses():
    async with SimulatedFurhat(timing=FAST, key="k") as robot, realtime(robot, "k") as client:
        robot.set_people(Visitor("far", 3), Visitor("near", 1))
        robot.show(jpeg("view"))
        await client.request_voice_config(name="neural", gender="female", language="en-GB")
        await client.request_face_config(face_id="adult - Isabel")
        await client.request_led_set("#ff0000")
        await client.request_attend_location(0.5, 0, 1)
        await client.request_gesture_start("Nod", wait=True)
        assert robot.state == {
            "voice": "Amy-Neural (en-GB) - Amazon Polly",
            "face": (await client.request_face_status())["face_id"],
            "led": "#FF0000",
            "gaze": "0.5,0,1",
        }
        assert (robot.did("face")[-1], robot.did("gesture")) == ("adult - Isabel", ["Nod"])
        users = (await client.request_users_once())["users"]
        assert [(user["id"], user["location"]["z"]) for user in users] == [("near", 1), ("far", 3)]
        assert base64.b64decode((await client.request_camera_once())["image"]) == jpeg("view")


async def test_realtime_refuses_a_wrong_key_and_survives_nonsense():
    async with SimulatedFurhat(key="right") as robot:
        with pytest.raises(RuntimeError, match="Authentication failed"):
            async with realtime(robot, "wrong"):
                pass
        async with realtime(robot, "right") as client:
            nonsense = ["{", "[]", '{"type": 1}', '{"type": "request.speak.text"}']
            for message in nonsense:
                await client.ws.send(message)
            await client.request_users_once()
            assert [event["type"] for event in client.got[:-1]] == ["error"] * len(nonsense)


async def test_remote_conversation():
    async with SimulatedFurhat(timing=FAST) as robot:
        call = remote(robot)
        listen = call("listen", language="sv-SE")
        await robot.until_listening()
        await robot.speak("Hej på dig!")
        assert ((await listen).message, robot.language) == ("Hej på dig!", "sv-SE")
        assert (await call("say", text="1 + 1 är två", blocking=True)).success
        assert robot.said == ["1 + 1 är två"]
        listen = call("listen")
        await robot.until_listening()
        await call("listen_stop")
        assert (await listen).message == "INTERRUPTED"


@pytest.mark.parametrize(
    ("quirks", "reply"),
    [([], (True, "SILENCE")), ([Quirk.SILENCE_IS_EMPTY, Quirk.SILENCE_IS_FAILURE], (False, ""))],
)
async def test_remote_silence(quirks, reply):
    async with SimulatedFurhat(timing=replace(FAST, remote_no_speech=0.1), quirks=quirks) as robot:
        status = await remote(robot)("listen")
        assert (status.success, status.message) == reply


async def test_remote_expression_and_senses():
    async with SimulatedFurhat(timing=FAST, virtual=True) as robot:
        call = remote(robot)
        robot.set_people(*(Visitor(f"user-{n}", n) for n in (1, 2, 3)))
        assert [user.id for user in await call("get_users")] == ["virtual-user-1", "virtual-user-2"]
        await call("set_voice", name=(await call("get_voices"))[-1].name)
        await call("set_face", mask="adult", character="Titan")
        await call("set_led", red=300, blue=16)
        await call("attend", user="CLOSEST")
        await call("gesture", name=(await call("get_gestures"))[0].name)
        with pytest.raises(ApiException, match="400"):
            await call("gesture", name="Backflip")
        assert robot.did("gesture") == ["BigSmile"]
        assert robot.state == {
            "voice": "Bianca-Neural (it-IT) - Amazon Polly",
            "face": "adult - Titan",
            "led": "#FF0010",
            "gaze": "closest",
        }


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("say", 400),
        ("attend", 400),
        ("attend?location=1,2", 400),
        ("led?red=-1", 400),
        ("led?red=much", 400),
        ("visibility?visible=true", 200),
        ("dance", 404),
    ],
)
async def test_remote_requests_that_make_no_sense_are_refused(path, status):
    async with SimulatedFurhat() as robot, aiohttp.ClientSession() as client:
        url = f"http://127.0.0.1:{robot.ports['remote_port']}/furhat/{path}"
        async with client.post(url) as response:
            assert response.status == status


@pytest.mark.parametrize("multipart", [False, True])
async def test_the_feed_follows_each_jpeg_with_an_annotation(multipart):
    async with SimulatedFurhat(timing=FAST, quirks=[Quirk.MULTIPART_FEED] * multipart) as robot:
        robot.show(jpeg("view"))
        with zmq.asyncio.Context() as context, context.socket(zmq.SUB) as feed:
            feed.subscribe(b"")
            feed.connect(f"tcp://127.0.0.1:{robot.ports['feed_port']}")
            while await feed.recv() != jpeg("view"):
                pass
            assert bool(feed.rcvmore) is multipart
            assert json.loads(await feed.recv()).keys() == {"timestamp", "users"}


async def test_sound_streams_in_both_directions():
    pcm = b"\x00\x20" * 2400
    async with SimulatedFurhat() as robot, realtime(robot) as client:

        def played_back():
            return b"".join(base64.b64decode(event.get("speaker", "")) for event in client.got)

        await client.request_audio_start(sample_rate=24000, microphone=False, speaker=True)
        await client.request_speak_audio_start(sample_rate=24000, lipsync=True)
        await client.request_speak_audio_data(base64.b64encode(pcm).decode())
        await client.request_speak_audio_end()
        await until(lambda: pcm[4:] in played_back() and "speak.end" in dict(story(client)))
    counts = [(event["played"], event["received"]) for event in client.got if "played" in event]
    assert counts == [(4800, 4800)] and "speak.start" not in dict(story(client))
    assert not any("microphone" in event for event in client.got)
