"""Visitors and faults, one after another, for the real process over real sockets."""

import asyncio
import contextlib
import itertools
import random
import tempfile

from benchmarks import utterances
from benchmarks.soak_checks import Findings, code_word, telltale, visits_named_in
from robot_controller.concurrency import now
from robot_controller.simulator.furhat import Quirk, Visitor
from tests.support import model_server
from tests.support.broker import Mosquitto
from tests.support.hall import APIS, SCENES, open_hall, scene_in
from tests.support.running import until
from tests.support.services import as_process

SPEED = 4
_EMPTY_ROOM = 0
_QUIRKS = (Quirk.FLICKERING_IDS, Quirk.LINGERING_USERS, Quirk.LEFTOVER_LISTEN)
_OUTAGES = ("reboot", "clean_close", "half_open")
_ROBOT_FAULTS = (*_OUTAGES, "reboot_while_speaking")
_FAULTS = (
    *_ROBOT_FAULTS * 2,
    *("camera_dead", "camera_frozen", "broker_down", "disk_full") * 2,
    *model_server.FAULTS,
)
# At this pace, a visitor who repeats the robot's apology cannot be told from its echo.
_LINES = [line for line in utterances.TUNING if "say that again" not in line]
_SETTINGS = {
    **{
        name: {"first_token_timeout": 5, "stall_timeout": 2} for name in ("model", "fallback_model")
    },
    "study": {"reprompt": False},  # its turn would be taken for the answer after a long fault
    "records": {"text": "everyone", "frames": True},
}


def _reply(call):
    return f"{model_server.varied_reply(call)} {telltale(call.text)}"


class Crowd:
    def __init__(self, hall, broker, findings, seed):
        self._hall, self._broker, self._findings = hall, broker, findings
        self._chance = random.Random(seed)
        self._faults = itertools.cycle(self._chance.sample(_FAULTS, len(_FAULTS)))

    async def visit(self, number):
        hall, findings, scene = self._hall, self._findings, 1 + number % (SCENES - 1)
        service = hall.service
        await until(lambda: service.is_well("robot") and service.is_well("camera"))
        hall.scene = scene
        await asyncio.sleep(0.5)
        findings.check(not self._take_calls(), "a request with nobody there", f"visit {number}")

        arrived = now()
        hall.robot.set_people(Visitor(f"user-{number}"))
        await until(lambda: service.logged("turn_finished"))
        findings.check(hall.sounds_since(arrived), "no greeting", f"visit {number}")
        faults = {await self._turn(number) for _ in range(self._chance.randint(1, 4))}

        hall.robot.set_people()
        hall.scene = _EMPTY_ROOM
        await until(
            lambda: len(service.logged("visit_ended")) == len(service.logged("visit_started"))
        )
        await asyncio.sleep(0.5)
        # The figure wears black, so after an outage it is rightly taken for someone else.
        is_whole = len(service.logged("visit_started")) == 1 or faults & {*_ROBOT_FAULTS}
        findings.check(is_whole, "a split visit", number)
        for call in self._take_calls():
            scenes = set(map(scene_in, call.pictures))
            findings.counts.update(requests=1, pictures=len(call.pictures))
            findings.check(visits_named_in(call.text) <= {number}, "words carried over", number)
            findings.check(scenes <= {scene, _EMPTY_ROOM}, "pictures carried over", number)
        findings.counts["visits"] += 1
        findings.usage.append(await service.usage())
        health = service.logged("health_changed")
        service.log[:] = {line["component"]: line for line in health}.values()

    async def _turn(self, number):
        hall, findings = self._hall, self._findings
        text = f"{code_word(number)} {self._chance.choice(_LINES)}"
        fault = next(self._faults) if self._chance.random() < 0.6 else "none"
        findings.faults[fault] += 1
        async with self._during(fault):
            if fault in _OUTAGES:
                await until(lambda: hall.robot.listening)
                await asyncio.sleep(4)  # for a new visit's greeting
            await hall.robot.pause_before_turn()
            exchange = await hall.ask(text)
        findings.counts["turns"] += 1
        findings.delays.append(exchange.first_word)
        findings.check(exchange.said, "left without a word", f"visit {number}, {fault}")
        heard_of = visits_named_in(" ".join(exchange.said))
        findings.check(heard_of <= {number}, "words carried over", number)
        if fault == "reboot_while_speaking":
            await asyncio.sleep(4)
        return fault

    @contextlib.asynccontextmanager
    async def _during(self, fault):
        hall, robot = self._hall, self._hall.robot
        async with contextlib.AsyncExitStack() as mend:
            match fault:
                case "reboot":
                    await robot.reboot(self._chance.uniform(0.1, 3))
                case "reboot_while_speaking":
                    group = await mend.enter_async_context(asyncio.TaskGroup())
                    group.create_task(self._reboot_while_speaking())
                case "clean_close":
                    await robot.close_connections()
                case "half_open":
                    robot.unplug()
                    await asyncio.sleep(self._chance.uniform(0.1, 5))
                    await robot.switch_on()
                case "camera_dead" | "camera_frozen":
                    robot.set_camera(fault.removeprefix("camera_"))
                    mend.callback(robot.set_camera, "live")
                    await asyncio.sleep(self._chance.uniform(0, 3))
                case "broker_down":
                    self._broker.stop()
                    mend.push_async_callback(asyncio.to_thread, self._broker.start)
                case "disk_full":
                    hall.service.set_disk_full(True)
                    mend.callback(hall.service.set_disk_full, False)
                case _ if fault in model_server.FAULTS:
                    for server in (hall.model, hall.fallback)[: self._chance.randint(1, 2)]:
                        server.fail(fault, after_words=self._chance.randint(1, 12))
                        mend.callback(server.heal)
            yield

    async def _reboot_while_speaking(self):
        await until(lambda: self._hall.robot.speaking)
        await self._hall.robot.reboot(1)

    def _take_calls(self):
        calls = self._hall.model.calls + self._hall.fallback.calls
        self._hall.model.calls.clear()
        self._hall.fallback.calls.clear()
        return calls


async def soak_api(api, seconds, seed):
    findings = Findings(f"{seconds / 60:g} minutes over the {api} API, at {SPEED} times the pace")
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        async with (
            open_hall(api, folder, speed=SPEED, quirks=_QUIRKS, seed=seed) as hall,
            hall.served(as_process, fallback=True, mqtt=broker.settings, **_SETTINGS) as service,
        ):
            hall.model.reply = hall.fallback.reply = _reply
            crowd, end = Crowd(hall, broker, findings, seed), now() + seconds
            try:
                while now() < end or len(findings.usage) < 4:
                    await crowd.visit(findings.counts["visits"])
            except* TimeoutError:
                story = [line["event"] for line in service.log] + hall.robot.actions[-20:]
                findings.check(False, "the robot hung", "\n  ".join(map(str, story)))
            code = await service.terminate()
            findings.check(code == 0 and not service.errors, "a crash", (code, service.errors))
    return findings


async def soak_sockets(seconds, seed):
    """One process for each API, side by side."""
    return await asyncio.gather(*(soak_api(api, seconds, seed + n) for n, api in enumerate(APIS)))
