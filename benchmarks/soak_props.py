"""The robot and the models of the simulated week."""

import asyncio
import contextlib
import itertools

from robot_controller.models.base import Finished, Model, ModelError, ToolCall, Usage
from robot_controller.robots.base import Transcript
from tests.support.rehearsal import RECOGNITION, REPLY, Call, ScriptedRobot

_REJECTIONS = ("unavailable", "refused", "overflow", "too_many_pictures", "misconfigured")
MODEL_FAULTS = (*_REJECTIONS, "stall", "slow", "empty", "cut", "stall_midway")


class WanderingRobot(ScriptedRobot):
    """It drops off the network, loses sight of people, and hears only while it listens."""

    def __init__(self, sight):
        self._sight, self._people, self._ids = sight, {}, itertools.count()
        super().__init__()

    def connect(self):
        super().connect()
        self.visitors(**self._people)

    def visitors(self, **people):
        """By the name of their clothes. Each report gives them new ids."""
        self._people = people
        self._sight.clothes = {f"user-{next(self._ids)}": clothes for clothes in people}
        self._report()

    def _report(self, speaker=None):
        """Two stand side by side."""
        bearings = (-16, 16) if len(self._people) == 2 else (None,)
        places = zip(self._sight.clothes, self._people.values(), bearings, strict=False)
        self.see_people(
            **{
                id: {"distance": distance, "bearing": bearing, "speaking": id == speaker}
                for id, distance, bearing in places
            }
        )

    @contextlib.contextmanager
    def speaker(self, chance):
        """Meanwhile, one of a pair is reported to speak."""
        if is_pair := len(self._people) == 2:
            self._report(chance.choice(list(self._sight.clothes)))
        yield
        if is_pair:
            self._report()

    async def flicker(self, seconds):
        self.see_people()
        await asyncio.sleep(seconds)
        self.visitors(**self._people)

    def end_listen(self):
        """Where no voice is reported, only this shows that nobody is in mid-sentence."""
        if not self.partials:
            self.report(Transcript("", final=True))

    def report(self, event, delay=RECOGNITION):
        def deliver():
            if self.connected and self.listening:
                self.channel.put(event)

        return asyncio.get_running_loop().call_later(delay, deliver)


class MoodyModel(Model):
    """`inspect(call)` sees every request, and gives the last sentence of its answer."""

    def __init__(self, inspect):
        self._inspect = inspect
        self.fault = None

    async def stream(self, request):
        call, fault = Call(request), self.fault
        ending = self._inspect(call)
        await asyncio.sleep({"stall": 3600, "slow": 8}.get(fault, 0.5))
        if fault in _REJECTIONS:
            raise ModelError(fault, fault)
        if request.tools and not request.rounds and call.last.lower().endswith("look it up"):
            yield Finished("scripted", Usage(), calls=(ToolCall("1", "look_up", "{}"),))
            return
        if fault != "empty":
            yield REPLY
            await asyncio.sleep(3600 if fault == "stall_midway" else 0.3)
            if fault == "cut":
                raise ModelError("unavailable", fault)
            yield f" {ending}"
        yield Finished("scripted", Usage(call.tokens, 0, 20))
