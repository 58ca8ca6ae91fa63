"""The robot and the models of the simulated week."""

import asyncio

from robot_controller.models.base import Finished, Model, ModelError, Usage
from tests.support.rehearsal import RECOGNITION, REPLY, Call, ScriptedRobot

_REJECTIONS = ("unavailable", "refused", "overflow", "too_many_pictures", "misconfigured")
MODEL_FAULTS = (*_REJECTIONS, "stall", "slow", "empty", "cut", "stall_midway")


class WanderingRobot(ScriptedRobot):
    """It drops off the network, loses sight of people, and hears only while it listens."""

    _distances = ()

    def connect(self):
        super().connect()
        self.see_people(*self._distances)

    def visitors(self, *distances):
        self._distances = distances
        self.see_people(*distances)

    async def flicker(self, seconds):
        self.see_people()
        await asyncio.sleep(seconds)
        self.see_people(*self._distances)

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
        if fault != "empty":
            yield REPLY
            await asyncio.sleep(3600 if fault == "stall_midway" else 0.3)
            if fault == "cut":
                raise ModelError("unavailable", fault)
            yield f" {ending}"
        yield Finished("scripted", Usage(call.tokens, 0, 20))
