"""Visitors and faults, one after another, for the real process over real sockets."""

import asyncio
import contextlib
import itertools
import math
import random
import tempfile

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks import utterances
from benchmarks.booth import as_toml, console_link, web_settings
from benchmarks.knowledge import MUSEUM
from benchmarks.soak_checks import Findings, code_word, telltale, visits_named_in
from benchmarks.soak_operator import PHASES, Operator, WebConsole
from robot_controller.concurrency import now
from robot_controller.config.dialogue import VisitSettings
from robot_controller.simulator.furhat import Quirk, Visitor
from tests.support import model_server
from tests.support.broker import Mosquitto
from tests.support.hall import APIS, FILLERS, SCENES, open_hall, scene_in
from tests.support.running import running, until
from tests.support.services import as_process
from tests.support.speech_server import speech_server

SPEED = 4
_EMPTY_ROOM = 0
_QUIRKS = (Quirk.FLICKERING_IDS, Quirk.LINGERING_USERS, Quirk.LEFTOVER_LISTEN)
_OUTAGES = ("reboot", "clean_close", "half_open")
_ROBOT_FAULTS = (*_OUTAGES, "reboot_while_speaking")
_FAULTS = (
    *_ROBOT_FAULTS * 2,
    *("camera_dead", "camera_frozen", "broker_down", "disk_full", "voice_down") * 2,
    *model_server.FAULTS,
)
_PARTIES = ("alone", "alone", "pairs", "participants")
_MANNERS = ("plainly", "plainly", "coughing", "talking_over", "for_a_tool")
_LOOK_UP = "please look it up"
# At this pace, a visitor who repeats the robot's apology cannot be told from its echo.
_LINES = [line for line in utterances.TUNING if "say that again" not in line]
_SETTINGS = {
    **{
        name: {"first_token_timeout": 5, "stall_timeout": 2} for name in ("model", "fallback_model")
    },
    "study": {"reprompt": False},  # its turn would be taken for the answer after a long fault
    "records": {"text": "everyone", "frames": True, "audio": True},
    "turns": {"interruptions": True},
    "visits": {"languages": ["sv-SE"]},
    "attachments": {"files": [str(MUSEUM / "guide.md")], "search": "words"},
}


async def _look_up(request):
    return web.Response(text=telltale(await request.text()))


async def _least_usage(service):
    """Tasks and threads that only come and go are in some samples, and a leak is in all."""
    samples = [await asyncio.sleep(0.1, await service.usage()) for _ in range(4)]
    return {name: min(sample[name] for sample in samples) for name in samples[0]}


def _reply(call):
    if call.tools and not call.results and _LOOK_UP in call.last_text.lower():
        return model_server.Calls(("look_up", {"what": telltale(call.text)}))
    return f"{model_server.varied_reply(call)} {telltale(call.text)}"


class Crowd:
    def __init__(self, hall, broker, voice, console, findings, seed):
        self._hall, self._broker, self._voice, self._findings = hall, broker, voice, findings
        self._chance = random.Random(seed)
        self._console, self._operator = console, Operator(console.send, self._chance)
        self._faults = itertools.cycle(self._chance.sample(_FAULTS, len(_FAULTS)))

    async def visit(self, number):
        hall, findings, scene = self._hall, self._findings, 1 + number % (SCENES - 1)
        service = hall.service
        await until(lambda: service.is_well("robot") and service.is_well("camera"))
        hall.scene = scene
        await asyncio.sleep(0.5)
        findings.check(not self._take_calls(), "a request with nobody there", f"visit {number}")

        arrived, kind = now(), self._chance.choice(_PARTIES)
        findings.counts[kind] += 1
        angles = (-16, 16) if kind == "pairs" else (0,)
        party = [Visitor(f"user-{number}-{angle}", angle=angle) for angle in angles]
        if kind == "participants":
            await self._operator.admit(f"P{number}")
        hall.robot.set_people(*party)
        await until(lambda: service.logged("turn_finished"))
        findings.check(hall.sounds_since(arrived), "no greeting", f"visit {number}")
        async with running(self._approve(number)):
            turns = range(self._chance.randint(1, 4))
            faults = {await self._turn(number, self._chance.choice(party).id) for _ in turns}
        visits = len(service.logged("visit_started"))

        hall.robot.set_people()
        hall.scene = _EMPTY_ROOM
        if kind == "participants":
            await asyncio.sleep(VisitSettings().leave_grace + 1)
            await self._operator.dismiss()
        await until(
            lambda: len(service.logged("visit_ended")) == len(service.logged("visit_started"))
        )
        await asyncio.sleep(0.5)
        # The figure wears black, so after an outage it is rightly taken for someone else.
        is_whole = visits == 1 or faults & {*_ROBOT_FAULTS}
        findings.check(is_whole, "a split visit", number)
        for call in self._take_calls():
            scenes = set(map(scene_in, call.pictures))
            findings.counts.update(requests=1, pictures=len(call.pictures))
            findings.check(visits_named_in(call.text) <= {number}, "words carried over", number)
            findings.check(scenes <= {scene, _EMPTY_ROOM}, "pictures carried over", number)
        spoken = " ".join(self._voice.texts)
        findings.check(visits_named_in(spoken) <= {number}, "words carried over", number)
        findings.counts.update(
            visits=1,
            synthesised=len(self._voice.texts),
            tool_calls=len(service.logged("tool_called")),
        )
        self._voice.requests.clear()
        findings.usage.append(await _least_usage(service))
        health = service.logged("health_changed")
        service.log[:] = {line["component"]: line for line in health}.values()

    async def _approve(self, number):
        while True:
            await asyncio.sleep(0.2)
            if self._console.state == "approval":
                await self._operator.decide(code_word(number))
                self._findings.counts["decisions"] += 1

    async def _turn(self, number, who):
        hall, findings = self._hall, self._findings
        manner = self._chance.choice(_MANNERS)
        findings.counts[manner] += 1
        line = _LOOK_UP if manner == "for_a_tool" else self._chance.choice(_LINES)
        fault = next(self._faults) if self._chance.random() < 0.6 else "none"
        findings.faults[fault] += 1
        async with self._during(fault):
            if fault in _OUTAGES:
                await until(lambda: hall.robot.listening)
                await asyncio.sleep(4)  # for a new visit's greeting
            await hall.robot.pause_before_turn()
            said, first_word = await self._ask(f"{code_word(number)} {line}", who, manner)
        findings.counts["turns"] += 1
        findings.delays.append(first_word)
        findings.check(said, "left without a word", f"visit {number}, {fault}")
        heard_of = visits_named_in(" ".join(said))
        findings.check(heard_of <= {number}, "words carried over", number)
        if fault == "reboot_while_speaking":
            await asyncio.sleep(4)
        return fault

    async def _ask(self, text, who, manner):
        """What the robot said, without fillers, and how long it took to make any sound."""
        hall, robot = self._hall, self._hall.robot
        await until(lambda: robot.awaits_turn)
        began, turns = now(), len(hall.service.logged("turn_finished"))
        ended = (await robot.speak(text, who=who)).ended_at
        if manner == "coughing":
            await asyncio.sleep(self._chance.uniform(0, 1) / SPEED)
            await robot.cough()
        elif manner == "talking_over":
            await until(lambda: hall.sounds_since(began))
            await robot.speak("Wait, there is one more thing", who=who)
            await asyncio.sleep(1)
        await until(lambda: len(hall.service.logged("turn_finished")) > turns)
        await until(lambda: self._console.state in ("listening", "idle"))
        sounds = hall.sounds_since(began)
        # A streamed filler has no text to tell it by, but it is no turn's first sound.
        taken = hall.service.logged("turn_finished")[turns:]
        has_answered = any(turn["timings"]["first_sound"] is not None for turn in taken)
        said = [sound.text for sound in sounds if sound.text not in FILLERS and has_answered]
        return said, sounds[0].at - ended if sounds else math.inf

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
                case "voice_down":
                    self._voice.answer = lambda: web.Response(status=503)
                    mend.callback(setattr, self._voice, "answer", None)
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


@contextlib.asynccontextmanager
async def _crowded_hall(api, folder, findings, seed):
    """Over the Realtime API the robot has a voice of our own."""
    with Mosquitto(folder) as broker:
        async with (
            open_hall(api, folder, speed=SPEED, quirks=_QUIRKS, seed=seed) as hall,
            speech_server() as voice,
            RawTestServer(_look_up) as tool,
            aiohttp.ClientSession() as http,
        ):
            hall.model.reply = hall.fallback.reply = _reply
            console = WebConsole(http, console_link(site := web_settings()))
            look_up = {"description": "Look something up", "post": str(tool.make_url("/"))}
            tools = {"look_up": look_up | {"parameters": {"what": "the subject"}}}

            def start(file):
                with file.open("a") as settings:
                    settings.write(as_toml({"tools": tools, "phases": PHASES}))
                return as_process(file)

            sections = _SETTINGS | {
                "mqtt": broker.settings,
                "web": site,
                "voice": {"engine": "server", "base_url": voice.url} if api == "realtime" else {},
            }
            async with hall.served(start, fallback=True, **sections), running(console.follow()):
                yield hall, Crowd(hall, broker, voice, console, findings, seed)


async def soak_api(api, seconds, seed):
    findings = Findings(f"{seconds / 60:g} minutes over the {api} API, at {SPEED} times the pace")
    with tempfile.TemporaryDirectory() as folder:
        async with _crowded_hall(api, folder, findings, seed) as (hall, crowd):
            service, end = hall.service, now() + seconds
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
