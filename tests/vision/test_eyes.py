import asyncio
import contextlib

import cv2
import numpy as np
import pytest

from benchmarks.footage import Thing, hold_up, with_noise
from robot_controller.concurrency import now
from robot_controller.config.camera import CameraSettings
from robot_controller.events import EventBus, HealthChanged, Notice
from robot_controller.robots.base import Person, Robot
from robot_controller.vision import eyes as eyes_module
from robot_controller.vision.base import Blind
from robot_controller.vision.capture import CameraError
from robot_controller.vision.eyes import Eyes
from robot_controller.vision.images import encode_jpeg, pixels_of
from tests.support.running import running
from tests.support.scenes import SKIN, DrawnCamera, room, with_person

pytestmark = [pytest.mark.looptime, pytest.mark.usefixtures("no_leaked_tasks")]

PERSON = with_person(room())
SHOWING = hold_up(PERSON, Thing((30, 30, 200), 0.2, 0.4))


def live():
    return with_noise(PERSON, 3)


class VirtualRobot(Robot):
    pass


class RealRobot(DrawnCamera, Robot):
    async def has_camera(self):
        return True


@pytest.fixture(autouse=True)
async def instant_work(monkeypatch):
    """Work in threads would take virtual time, and more of it on a loaded machine."""
    loop = asyncio.get_running_loop()

    def at_once(_executor, job, *arguments):
        done = loop.create_future()
        result = job(*arguments)
        loop.call_soon(lambda: done.cancelled() or done.set_result(result))
        return done

    monkeypatch.setattr(loop, "run_in_executor", at_once)


@pytest.fixture
def webcam(monkeypatch):
    camera = DrawnCamera(PERSON)
    monkeypatch.setattr(eyes_module, "open_source", lambda source: camera)
    return camera


class Scene:
    def __init__(self, eyes, events):
        self.eyes, self.events, self.changes = eyes, events, []

    async def read(self):
        async for change in self.eyes.changes():
            self.changes.append("blind" if change == Blind() else change.reason)

    async def after(self, seconds):
        await asyncio.sleep(seconds)
        changes, self.changes = self.changes, []
        return changes

    def faults(self):
        events = self.events.drain()
        return [each.detail for each in events if isinstance(each, HealthChanged) and not each.ok]


@contextlib.asynccontextmanager
async def watching(camera=None, robot=None, sees_ahead=False, **settings):
    bus = EventBus()
    robot = robot or VirtualRobot()
    eyes = Eyes(CameraSettings(**settings), robot, bus, sees_ahead=sees_ahead, camera=camera)
    with bus.subscribe() as events:
        scene = Scene(eyes, events)
        async with running(eyes.run(), scene.read()):
            yield scene


@pytest.mark.parametrize(
    ("size", "full", "small"),
    [
        ((1920, 1080), (512, 288), (256, 144)),
        ((640, 480), (512, 384), (256, 192)),
        ((720, 1280), (512, 910), (256, 455)),
        ((320, 240), (320, 240), (256, 192)),
    ],
)
async def test_a_first_look_waits_for_a_frame_at_the_right_sizes(size, full, small):
    camera = DrawnCamera(None)
    asyncio.get_running_loop().call_later(1, setattr, camera, "picture", encode_jpeg(room(*size)))
    async with watching(camera) as scene:
        keyframe = await scene.eyes.look(afresh=True)
    assert (keyframe.full.width, keyframe.full.height) == full
    assert (keyframe.small.width, keyframe.small.height) == small


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (None, "No picture"),
        (OSError("secret"), "OSError"),
        (b"\xff\xd8\xff junk", "damaged"),
        (PERSON, "frozen"),
    ],
    ids=["dead", "unplugged", "corrupt", "frozen"],
)
async def test_a_fault_blinds_within_two_seconds_is_named_once_and_heals(fault, named):
    camera = DrawnCamera(live)
    async with watching(camera) as scene:
        assert await scene.after(1) == ["change"]
        camera.picture = fault
        assert await scene.after(2.2) == ["blind"]
        assert await scene.after(30) == []
        asked = now()
        assert await scene.eyes.look(afresh=True) is None
        assert now() == asked
        assert await scene.eyes.preview() is None
        [detail] = scene.faults()
        assert named in detail and "secret" not in detail
        assert camera.openings < 25
        camera.picture = live
        assert await scene.after(2.5) == ["change"]
        assert [event.ok for event in scene.events.drain()] == [True]


@pytest.mark.parametrize(
    "script",
    [[PERSON], [live, np.zeros_like(PERSON)], [live, 255 - PERSON], [PERSON, SHOWING]],
    ids=["still", "covered lens", "cut to a still", "drawn"],
)
async def test_a_picture_that_rightly_repeats_is_not_frozen(script):
    camera = DrawnCamera(None)
    async with watching(camera) as scene:
        for camera.picture in script:
            await asyncio.sleep(1)
        assert "blind" not in await scene.after(3)


async def test_a_few_corrupt_frames_go_unnoticed():
    camera = DrawnCamera(PERSON)
    async with watching(camera) as scene:
        for camera.picture in (PERSON, b"", encode_jpeg(PERSON)[:900], PERSON[:0], "text", PERSON):
            await asyncio.sleep(0.3)
        assert await scene.after(2) == ["change"]
        assert scene.faults() == []


async def test_pausing_releases_the_camera():
    camera = DrawnCamera(PERSON)
    async with watching(camera) as scene:
        await scene.after(0.5)
        scene.eyes.watch(False)
        assert await scene.eyes.preview() is None
        assert await scene.eyes.look(afresh=True) is None
        assert await scene.after(60) == ["blind"]
        assert not camera.open
        scene.eyes.watch(True)
        assert await scene.after(0.5) == ["change"]
        assert scene.faults() == []


@pytest.mark.parametrize("steps", range(4))
async def test_a_cancelled_look_loses_no_keyframe(steps):
    camera = DrawnCamera(PERSON)
    async with watching(camera) as scene:
        await scene.after(0.55)
        camera.picture = SHOWING
        await asyncio.sleep(0.1)
        look = asyncio.create_task(scene.eyes.look())
        for _ in range(steps):
            await asyncio.sleep(0)
        look.cancel()
        reasons = await scene.after(1)
        assert reasons + ([] if look.cancelled() else [look.result().reason]) == ["change"]


async def test_a_fresh_look_forgets_earlier_views():
    camera = DrawnCamera(PERSON)
    async with watching(camera) as scene:
        await asyncio.sleep(2)
        camera.picture = SHOWING
        await scene.after(0.5)
        assert (await scene.eyes.look(afresh=True)).reason == "change"
        camera.picture = PERSON
        assert await scene.after(1) == ["change"]


@pytest.mark.parametrize("sees_ahead", [False, True])
async def test_each_turn_sees_the_card_that_is_there_now(sees_ahead):
    def card(word):
        blank = cv2.rectangle(PERSON.copy(), (20, 60), (90, 100), (255, 255, 255), -1)
        return cv2.putText(blank, word, (35, 85), 0, 0.4, (0, 0, 0))

    camera = DrawnCamera(card("CAT"))
    async with watching(camera, sees_ahead=sees_ahead) as scene:
        for word in ("DOG", "COW"):
            await asyncio.sleep(5)
            camera.picture = card(word)
            await asyncio.sleep(0.3)
            assert (await scene.eyes.look()).full.jpeg == encode_jpeg(card(word))
        camera.picture = with_person(camera.picture, hand=(20, 130))
        await asyncio.sleep(2)
        assert (await scene.eyes.look() is None) == sees_ahead


@pytest.mark.parametrize("looks_meanwhile", [False, True])
async def test_a_thing_of_the_colour_of_skin_is_no_change_but_a_look_has_it(looks_meanwhile):
    camera, egg = DrawnCamera(PERSON), hold_up(PERSON, Thing(SKIN, 0.2, 0.4, "disc"))
    async with watching(camera) as scene:
        await scene.after(0.3)
        camera.picture = egg
        assert await scene.after(0.7) == []
        if looks_meanwhile:
            assert (await scene.eyes.look()).full.jpeg == encode_jpeg(egg)
            assert await scene.after(0.3) == []
            assert await scene.eyes.look() is None
        camera.picture = PERSON
        assert await scene.after(0.3) == []
        keyframe = await scene.eyes.look()
        assert keyframe.full.jpeg == encode_jpeg(PERSON)
        assert keyframe.glimpse.full.jpeg == encode_jpeg(egg)
        assert await scene.eyes.closer(keyframe.glimpse, "left")
        assert await scene.eyes.look() is None


async def test_the_clock_can_choose():
    async with watching(DrawnCamera(PERSON), keyframes="clock", interval=2) as scene:
        assert await scene.after(5) == ["clock"] * 3
        assert await scene.eyes.look() is None
        assert (await scene.eyes.look(afresh=True)).reason == "clock"


async def test_a_preview_is_encoded_once_a_frame():
    async with watching(DrawnCamera(PERSON)) as scene:
        await asyncio.sleep(0.15)
        first, second = await asyncio.gather(scene.eyes.preview(), scene.eyes.preview())
        assert first is second and first == encode_jpeg(PERSON)


async def test_a_robot_without_a_camera_uses_the_webcam_and_says_so(webcam):
    async with watching() as scene:
        assert await scene.after(1) == ["change"]
        [notice] = [each for each in scene.events.drain() if isinstance(each, Notice)]
        assert "webcam" in notice.text


async def test_with_no_webcam_it_is_blind_and_says_so_once(webcam):
    webcam.picture = CameraError("No picture.")
    async with watching() as scene:
        asked = now()
        assert await scene.eyes.look(afresh=True) is None
        assert now() == asked
        assert await scene.after(60) == []
        [told] = scene.events.drain()
        assert "without seeing" in told.detail


async def test_a_real_robot_with_a_dead_feed_never_gets_the_webcam(webcam):
    robot = RealRobot(None)
    async with watching(robot=robot) as scene:
        assert await scene.after(60) == []
        [detail] = scene.faults()
        assert "External Feeds" in detail
        robot.picture = encode_jpeg(PERSON)
        assert await scene.after(2.5) == ["change"]
        assert webcam.openings == 0


async def test_none_opens_nothing(webcam):
    async with watching(source="none") as scene:
        assert await scene.eyes.look(afresh=True) is None
        assert (await scene.after(5), scene.faults(), webcam.openings) == ([], [], 0)


async def test_a_webcam_that_is_slow_to_open_is_reported_and_waited_for():
    class Slow(DrawnCamera):
        async def frames(self):
            await asyncio.sleep(12)
            async for frame in super().frames():
                yield frame

    async with watching(Slow(PERSON)) as scene:
        assert await scene.after(13) == ["change"]
        assert [event.ok for event in scene.events.drain()] == [False, True]


@pytest.mark.parametrize("encode", [encode_jpeg, np.copy])
async def test_a_closer_look_has_the_cameras_own_pixels_of_that_frame(encode):
    large = room(1920, 1080)
    large[100:200, 100:200:2] = 0  # stripes that shrinking wipes out
    camera = DrawnCamera(encode(large))
    async with watching(camera) as scene:
        keyframe = await scene.eyes.look(afresh=True)
        camera.picture = encode(255 - room(1920, 1080))
        await asyncio.sleep(1)
        corner, middle = [await scene.eyes.closer(keyframe, r) for r in ("Top-left.", "the badge")]
        scene.eyes.watch(False)
        assert await scene.eyes.closer(keyframe, "top left") is None
    assert corner.width == 1024
    assert pixels_of(corner.jpeg, 1024)[110:180, 110:180].std() > 30
    assert pixels_of(middle.jpeg, 1024)[110:180, 110:180].std() < 5


RED, BLUE, BLACK = (40, 40, 190), (190, 90, 30), (25, 25, 25)


async def outfit_in(scene, camera, picture, **place):
    camera.picture = picture
    await asyncio.sleep(1)
    return scene.eyes.outfit(Person("someone", 1.0, **place))


@pytest.mark.parametrize("by", ["box", "bearing", "other bearing", "webcam"])
@pytest.mark.parametrize(
    ("first", "second", "verdict"), [(RED, RED, True), (RED, BLUE, False), (BLACK, BLACK, None)]
)
async def test_people_are_told_apart_by_their_clothes(by, first, second, verdict):
    def place(x):
        box = ((x - 24) / 320, 51 / 240, 48 / 320, 48 / 240)
        bearing = (x - 160) / 4.5 * (-1 if by == "other bearing" else 1)
        return {"box": {"box": box}, "webcam": {"box": (0, 0, 0.1, 0.1)}}.get(
            by, {"bearing": bearing}
        )

    camera = RealRobot(room())
    async with watching(**{"camera" if by == "webcam" else "robot": camera}) as scene:
        await asyncio.sleep(1)
        before = await outfit_in(scene, camera, with_person(room(), 70, top=first), **place(70))
        after = await outfit_in(scene, camera, with_person(room(), 190, top=second), **place(190))
    assert after.matches(before) is verdict


@pytest.mark.parametrize(
    ("picture", "place"),
    [
        (room(), {"bearing": 0}),
        (room() // 2, {"bearing": 0}),
        (with_person(with_person(room(), 70), 250), {"bearing": 20}),
        (with_person(room(), 60), {"bearing": 0}),
        (cv2.circle(room(), (160, 110), 80, SKIN, -1), {}),
        (PERSON, {"box": (0.4, 0.7, 0.2, 0.3)}),
        (None, {}),
    ],
    ids=["only background", "dimmed", "either side", "elsewhere", "a face", "too low", "blind"],
)
async def test_in_doubt_there_is_no_outfit(picture, place):
    camera = RealRobot(room())
    async with watching(robot=camera, timeout=0.5) as scene:
        await asyncio.sleep(1)
        assert await outfit_in(scene, camera, picture, **place) is None
