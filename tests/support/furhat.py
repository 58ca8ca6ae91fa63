"""A real back end connected to a simulated robot."""

import contextlib
import functools
from dataclasses import dataclass, field, replace

import pytest

from robot_controller.audio.voices import OwnVoices
from robot_controller.config.settings import Settings
from robot_controller.events import EventBus, HealthChanged, Notice
from robot_controller.robots.base import Connected, Setup, Transcript
from robot_controller.robots.furhat import Furhat
from robot_controller.robots.furhat.connection import Patience
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.rehearsal import without_threads
from tests.support.running import running, until

# A listen that times out in silence could lose a word to a stalled test machine.
FAST = Timing(speed=30, frame_interval=0.02, remote_no_speech=3000)
EAGER = Patience(back_off=0.05, voices=0.05)


def in_virtual_time(test):
    """For tests of the Realtime API alone, since the Remote API's client needs threads."""

    @functools.wraps(test)
    async def run(*args, **kwargs):
        with without_threads():
            await test(*args, **kwargs)

    return pytest.mark.looptime(noop_cycles=2)(run)


def jpeg(label):
    """Enough of one for code that only passes it on."""
    return b"\xff\xd8\xff" + label.encode()


@dataclass
class Rig:
    simulated: SimulatedFurhat
    robot: Furhat
    bus: EventBus
    events: list = field(default_factory=list)
    published: list = field(default_factory=list)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def finals(self):
        return [event.text for event in self.of(Transcript) if event.final]

    @property
    def notices(self):
        return [event.text for event in self.published if isinstance(event, Notice)]

    @property
    def faults(self):
        return [e.detail for e in self.published if isinstance(e, HealthChanged) and not e.ok]

    async def connected(self, times=1):
        await until(lambda: len(self.of(Connected)) >= times)

    async def hears(self, text):
        """Have the visitor speak, and return the final transcript."""
        before = len(self.finals)
        await until(lambda: self.simulated.listening)
        await self.simulated.speak(text)
        await until(lambda: any(self.finals[before:]))
        return self.finals[-1]


@contextlib.asynccontextmanager
async def attached(simulated, api, patience=EAGER, setup=None, voice=None, **settings):
    """`voice` holds the `[voice]` settings, and under `patience` that of the voices."""
    bus, setup, voices = EventBus(), setup or Setup("en-US"), None
    if voice is not None:
        whole = Settings(voice={key: voice[key] for key in voice.keys() - {"patience"}})
        voices = OwnVoices(whole, bus, voice.get("patience", 30))
        setup = replace(setup, voice=whole.voice.name, speech=whole.voice)
    rig = Rig(simulated, Furhat(simulated.settings(api, **settings), bus, patience, voices), bus)
    rig.robot.set_up(setup)

    async def collect(source, into):
        async for item in source:
            into.append(item)

    with bus.subscribe() as published:
        collectors = collect(rig.robot.events(), rig.events), collect(published, rig.published)
        async with running(rig.robot.run(), *collectors):
            yield rig


@contextlib.asynccontextmanager
async def connected(api, *, timing=FAST, patience=EAGER, setup=None, voice=None, **options):
    async with (
        SimulatedFurhat(timing=timing, **options) as simulated,
        attached(simulated, api, patience, setup, voice) as rig,
    ):
        await rig.connected()
        yield rig
