"""The real controller with a scripted robot, model and camera, for use under virtual time."""

import asyncio
import contextlib
import inspect
import sys
from dataclasses import dataclass, field
from unittest import mock

import pytest

from robot_controller import app
from robot_controller.commands import parse_command
from robot_controller.concurrency import Channel, now, wait_at_most
from robot_controller.config.settings import Settings
from robot_controller.content import Picture, estimate_tokens, pictures_in
from robot_controller.events import TimelineChanged, TurnFinished
from robot_controller.models.base import Finished, Model, Request, ToolCall, Usage
from robot_controller.robots import base as robots
from robot_controller.vision.base import Blind, Keyframe
from tests.support.running import running

virtual_time = pytest.mark.looptime(noop_cycles=1)

_THREADED = tuple(
    f"robot_controller.{name}"
    for name in ("records", "study", "models.budget", "robots.connecting")
)
RECOGNITION = 0.15
SYNTHESIS = 0.3
ROBOT_WORD = 0.3
REPLY = "That sounds like a really lovely idea. It brightens the room. Tell me more?"


def keyframe(name, reason="change", at=None):
    """Its pictures' ids are the name, and the name with `-small`."""
    full, small = Picture(name, 512, 384, b"full"), Picture(f"{name}-small", 256, 192, b"small")
    return Keyframe(now() if at is None else at, full, small, reason)


class ScriptedRobot(robots.Robot):
    def __init__(self, partials=True, connected=True):
        self.partials = partials
        self.channel = Channel(1000)
        self.listening = False
        self.setup = None
        self.log = []
        self.handed = []
        self.status = lambda: None
        self._hushed = asyncio.Event()
        self.connected = False
        if connected:
            self.connect()

    def connect(self):
        self.connected = True
        gestures = frozenset({"Smile", "Nod"})
        abilities = robots.Abilities(self.partials, gestures, reports_voice=self.partials)
        self.channel.put(robots.Connected(abilities))

    def disconnect(self):
        self.connected = False
        self._hushed.set()
        self.channel.put(robots.Disconnected())

    def did(self, kind):
        return [what for _, each, what in self.log if each == kind]

    def when(self, kind):
        return [at for at, each, _ in self.log if each == kind]

    def events(self):
        return self.channel

    async def say(self, text):
        self.handed.append((text, self.status()))
        self._hushed.clear()
        if not self.connected or await wait_at_most(self._hushed, SYNTHESIS):
            return ""
        self.channel.put(robots.SoundStarted())
        self.log.append((now(), "sound", text))
        spoken = []
        for word in text.split():
            if await wait_at_most(self._hushed, ROBOT_WORD):
                break
            spoken.append(word)
        self.log.append((now(), "said", " ".join(spoken)))
        return " ".join(spoken)

    def hush(self):
        self._hushed.set()

    def listen(self, wanted):
        self.listening = wanted

    def set_up(self, setup):
        self.setup = setup

    def look(self, gaze):
        self.log.append((now(), "gaze", getattr(gaze, "id", gaze)))

    def gesture(self, name):
        if self.connected:
            self.log.append((now(), "gesture", name))

    def light(self, colour):
        self.log.append((now(), "light", colour))

    def report(self, event, delay=RECOGNITION):
        return asyncio.get_running_loop().call_later(delay, self.channel.put, event)

    def see_people(self, *distances, **people):
        """Those given by distance alone keep their ids by their order; the others are named."""
        named = {f"user-{n}": each for n, each in enumerate(distances)} | people
        seen = [
            robots.Person(id, **each) if isinstance(each, dict) else robots.Person(id, each)
            for id, each in named.items()
        ]
        self.channel.put(robots.PeopleSeen(tuple(sorted(seen, key=lambda each: each.distance))))

    async def hear(self, text, *, final=None, pace=0.3):
        """The visitor speaks. Returns the time, as their last word ends."""
        words = text.split()
        if self.partials:
            self.report(robots.VoiceHeard())
        for count in range(1, len(words) + 1):
            await asyncio.sleep(pace)
            if self.partials:
                so_far = " ".join(words[:count]).lower().strip("?!.")
                self.report(robots.Transcript(so_far, final=False))
        silence = self.setup.end_silence if self.partials else 0.8
        transcript = robots.Transcript(text if final is None else final, True, silence)
        self.report(transcript, RECOGNITION + silence)
        return now()


@dataclass
class Call:
    request: Request
    at: float = field(default_factory=now)
    status: object = None

    @property
    def text(self):
        return "\n".join(part for part in self.request.parts() if isinstance(part, str))

    @property
    def last(self):
        """The visitor's latest words."""
        texts = [part for part in self.request.messages[-1].parts if isinstance(part, str)]
        return " ".join(text for text in texts if not text.startswith("["))

    @property
    def pictures(self):
        return [picture.id for picture in pictures_in(self.request.parts())]

    @property
    def tokens(self):
        return estimate_tokens(self.request.parts())


class ScriptedModel(Model):
    """`reply` and `summary` take a call, may be async, and give text, or texts, errors and
    tool calls."""

    def __init__(self, reply=lambda call: REPLY, summary=lambda call: "A summary."):
        self.reply, self.summary = reply, summary
        self.replies, self.summaries = [], []
        self.status = lambda: None
        self._cached = set()

    def _billed(self, request):
        """A prefix of whole parts that an earlier request had costs a tenth, if it is long."""
        prefix = cached = total = 0
        for part in request.parts():
            prefix, total = hash((prefix, part)), total + estimate_tokens([part])
            cached = total if prefix in self._cached and total >= 1024 else cached
            self._cached.add(prefix)
        return total - 0.9 * cached

    async def stream(self, request):
        call, is_reply = Call(request, status=self.status()), request.purpose == "reply"
        (self.replies if is_reply else self.summaries).append(call)
        await asyncio.sleep(0.5 + 0.0001 * self._billed(request))
        script = (self.reply if is_reply else self.summary)(call)
        script = await script if inspect.isawaitable(script) else script
        calls = []
        for step in script if isinstance(script, list) else [script]:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, ToolCall):
                calls.append(step)
                continue
            for word in step.split():
                yield f" {word}"
                await asyncio.sleep(1 / 45)
        yield Finished("scripted", Usage(call.tokens, 0, 20), calls=tuple(calls))


class Clothes(str):
    def matches(self, other):
        return self == other


class ScriptedSight:
    def __init__(self):
        self.clothes = {}
        """By id. Those of anyone else cannot be made out."""
        self.scene = "room"
        self.watching = True
        self._changes = Channel(100)

    def show(self, scene, reason="change"):
        self.scene = scene
        self._changes.put(keyframe(scene, reason) if scene else Blind())

    def changes(self):
        return self._changes

    async def look(self, *, afresh=False):
        return keyframe(self.scene) if afresh and self.scene and self.watching else None

    async def closer(self, keyframe, region):
        return Picture(f"{keyframe.full.id} {region}", 512, 384, b"crop")

    def outfit(self, person):
        return self.dressed(person)

    def dressed(self, person):
        return Clothes(self.clothes[person.id]) if person.id in self.clothes else None

    def watch(self, wanted):
        if wanted and not self.watching:
            self.show(self.scene)
        self.watching = wanted

    async def run(self):
        pass

    async def preview(self):
        return None


@dataclass
class Watched:
    """A running controller, with all that it has published."""

    controller: app.Controller
    events: list

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def turns(self):
        return self.of(TurnFinished)

    @property
    def status(self):
        return self.controller.events.status

    async def send(self, command, origin="library", **arguments):
        await self.controller.send(parse_command({"command": command, **arguments}), origin)


@dataclass
class Rehearsal(Watched):
    robot: ScriptedRobot
    model: ScriptedModel
    sight: ScriptedSight

    def entries(self, kind):
        return [e.entry for e in self.of(TimelineChanged) if isinstance(e.entry, kind)]

    async def settle(self):
        await asyncio.sleep(1.2)
        await self.controller.settled(or_approval=True)
        await asyncio.sleep(0.5)

    async def turn(self, text, **how):
        """One exchange. Returns the gap."""
        sounds = len(self.robot.when("sound"))
        ended = await self.robot.hear(text, **how)
        await self.settle()
        return next((at - ended for at in self.robot.when("sound")[sounds:]), None)

    def shown(self, turn=-1):
        """What the model was shown for a turn that was taken."""
        return Call(Request(self.turns[turn].prompt))


@contextlib.contextmanager
def without_threads():
    """Virtual time would race ahead of a thread, so the disk and name look-ups use the loop."""

    async def at_once(call):
        await asyncio.sleep(0)
        return call()

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch("os.fsync", lambda file: None))
        for name, module in list(sys.modules.items()):
            if name.startswith(_THREADED) and hasattr(module, "in_daemon_thread"):
                patches.enter_context(mock.patch.object(module, "in_daemon_thread", at_once))
        yield


@contextlib.asynccontextmanager
async def rehearsal(model=None, /, robot=None, functions=(), **sections):
    model, robot, sight = model or ScriptedModel(), robot or ScriptedRobot(), ScriptedSight()
    quiet = {"web": {"enabled": False}, "records": {"enabled": False}}
    with mock.patch.object(app, "Eyes", return_value=sight):
        settings = Settings.model_validate(quiet | sections)
        own = None if settings.model.speech else model  # or it is behind a Realtime server
        controller = app.Controller(settings, robot=robot, model=own, tools=functions)
    robot.status = model.status = lambda: controller.events.status
    events, crashes = [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: crashes.append(context))
    tasks_before = asyncio.all_tasks()

    async def collect(channel):
        async for event in channel:
            events.append(event)

    with without_threads(), controller.events.subscribe(capacity=100_000) as channel:
        async with running(collect(channel)), controller:
            await asyncio.sleep(0.1)
            yield Rehearsal(controller, events, robot, model, sight)
        events += channel.drain()
    assert not crashes
    assert asyncio.all_tasks() <= tasks_before
