"""A week in a museum hall under virtual time: the real controller, with scripted surroundings."""

import asyncio
import contextlib
import errno
import gc
import os
import random
import tempfile
from unittest import mock

import looptime

from benchmarks import utterances
from benchmarks.soak_checks import Findings, code_word, telltale, visits_named_in
from benchmarks.soak_operator import PHASES, Operator, through_library
from benchmarks.soak_props import MODEL_FAULTS, MoodyModel, WanderingRobot
from robot_controller import app
from robot_controller.concurrency import now
from robot_controller.config.settings import Settings
from robot_controller.events import ReplyProposed, TurnFinished, VisitStarted
from robot_controller.models import factory
from robot_controller.records import record_file
from robot_controller.robots.base import VoiceHeard
from tests.support.rehearsal import ScriptedSight, without_threads
from tests.support.running import running
from tests.support.services import usage_of

SECONDS_A_VISIT = 7 * 24 * 3600 / 2000
_FIRST_WORD = 3.0
_LONGEST_TURN = 600.0
_FAULTS = (*MODEL_FAULTS, *("robot", "camera", "disk_full") * 3)
_MANNERS = ("plainly",) * 4 + ("hesitating", "coughing", "interrupting", "meddled_with")
_PARTIES = ("alone",) * 4 + ("pairs", "participants")
_DEPARTURES = ("walks_off",) * 3 + ("mid_answer", "bye_out_of_view", "falls_silent", "past_others")
_LINES = (*utterances.TUNING, *["Please look it up"] * 4, "Var kan jag hitta utställningen i dag")


class Week:
    def __init__(self, seed, folder):
        self.findings = Findings("A simulated week")
        self._chance = random.Random(seed)
        self._number, self._owners, self._disk_full = 0, {}, False
        self._sight = ScriptedSight()
        self._robot = WanderingRobot(self._sight)
        self._models = {name: MoodyModel(self._inspect) for name in ("first", "fallback")}
        settings = {
            "model": {"name": "first", "base_url": "http://scripted.invalid"},
            "fallback_model": {"name": "fallback"},
            "turns": {"interruptions": True},
            "web": {"enabled": False},
            "records": {"dir": folder, "text": "everyone"},
            "visits": {"remarks": True, "languages": ["sv-SE"]},
            "phases": PHASES,
            "manners": {"blocked": ["darn"]},
        }
        with (
            mock.patch.object(app, "Eyes", return_value=self._sight),
            mock.patch.object(factory, "bare_model", lambda model, _: self._models[model.name]),
        ):
            self._controller = app.Controller(
                Settings.model_validate(settings), robot=self._robot, tools=[self._tool()]
            )
        self._operator = Operator(through_library(self._controller), self._chance)
        self._proposed_at = -1.0

    def _tool(self):
        async def look_up() -> str:
            """Look something up."""
            self.findings.counts["tool_calls"] += 1
            word = code_word(self._number)
            return await asyncio.sleep(self._chance.choice([0, 4]), word)

        return look_up

    async def run(self, visits):
        loop, real_save = asyncio.get_running_loop(), record_file.RecordFile.save
        loop.set_exception_handler(lambda _, context: self._check(False, "a crash", context))

        def save(file):
            if self._disk_full:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            real_save(file)

        with (
            mock.patch.object(record_file.RecordFile, "save", save),
            without_threads(),
            self._controller.events.subscribe() as events,
        ):
            async with running(self._follow(events)), self._controller:
                for self._number in range(visits):
                    await self._visit()
                    if (self._number + 1) % max(1, visits // 40) == 0:
                        await self._rest((self._number + 1) * SECONDS_A_VISIT)
        self.findings.counts.update(visitors=visits, hours=round(now() / 3600))
        self.findings.counts.update(decisions=self._operator.decisions)

    async def _visit(self):
        chance, robot = self._chance, self._robot
        robot.log.clear()
        robot.handed.clear()
        self._show()
        kind = chance.choice(_PARTIES)
        self.findings.counts[kind] += 1
        distance, top = chance.uniform(0.6, 1.8), f"top {self._number}"
        robot.visitors(**{top: distance}, **{f"other {top}": distance} if kind == "pairs" else {})
        if kind == "participants":
            await self._operator.admit(f"P{self._number}")
            robot.end_listen()
        await asyncio.sleep(_FIRST_WORD + 1)
        self._check(robot.did("sound"), "no greeting")
        for _ in range(chance.choice([0, 1, 1, 2, 2, 3, 4, 14])):
            await self._turn()
        if kind == "participants":
            await self._operator.dismiss()
            robot.end_listen()
            await asyncio.sleep(0.5)
        await self._leave(chance.choice(_DEPARTURES))

    async def _turn(self):
        chance, robot = self._chance, self._robot
        await self._its_our_turn()
        await asyncio.sleep(chance.uniform(0.4, 3))
        if chance.random() < 0.3:
            await robot.flicker(chance.uniform(0.1, 3))
        manner = chance.choice(_MANNERS)
        fault = chance.choice(_FAULTS) if chance.random() < 0.3 else "none"
        self.findings.counts[manner] += 1
        self.findings.faults[fault] += 1
        async with self._during(fault):
            if manner == "meddled_with" or fault == "robot":
                await self._disturbed_turn(self._outage if fault == "robot" else self._meddle)
            elif manner == "hesitating" and robot.partials:
                await robot.hear("Well I wonder")
                await asyncio.sleep(chance.uniform(0.3, 0.95))
            elif manner == "interrupting" and robot.partials:
                await self._speak()
                await asyncio.sleep(chance.uniform(0.7, 4))
            await self._answered_turn(cough=manner == "coughing" and robot.partials)

    async def _disturbed_turn(self, disturb):
        """It may go unanswered, but the robot must be itself again afterwards."""
        await asyncio.gather(self._speak(), disturb())
        await asyncio.sleep(1)
        await self._its_our_turn()
        await asyncio.sleep(0.5)

    async def _answered_turn(self, cough):
        if self._status.by_appointment and not self._status.visit:
            return  # the operator has ended a participant's visit
        robot, ended = self._robot, await self._speak()
        if cough:
            robot.report(VoiceHeard(), self._chance.uniform(0.9, 1.1))
        await asyncio.sleep(3 if cough else 1)
        await self._its_our_turn()
        delay = next((at - ended for at in robot.when("sound") if at > ended), None)
        self._check(delay is not None, "left without a word")
        if delay is not None and not cough and self._proposed_at < ended:
            self.findings.delays.append(delay)
            self._check(delay <= _FIRST_WORD, "a late first word", f"{delay:.2f} s")
        self._check(visits_named_in(str(robot.did("said"))) <= {self._number}, "words carried over")

    async def _speak(self):
        if self._chance.random() < 0.5:
            self._show()
        with self._robot.speaker(self._chance):
            return await self._robot.hear(
                f"{code_word(self._number)} {self._chance.choice(_LINES)}"
            )

    async def _leave(self, how):
        robot = self._robot
        self.findings.counts[how] += 1
        if how == "mid_answer":
            await self._its_our_turn()
            await self._speak()
            await asyncio.sleep(1)
        if how == "falls_silent":
            await asyncio.sleep(180)  # a late remark starts the silence afresh
            self._check(not self._status.visit, "a visit never ended")
        robot.visitors(**{"bystander": 2.7} if how == "past_others" else {})
        if self._sight.scene:
            self._sight.show("room")
        if how == "bye_out_of_view":
            await self._speak()
            await asyncio.sleep(1)
            await self._its_our_turn()
        # Often the next visitor steps up at once.
        await asyncio.sleep(1 + self._chance.choice([0, self._chance.expovariate(1 / 100)]))

    async def _rest(self, until):
        self._robot.visitors()
        await asyncio.sleep(max(120, until - now()))
        self._check(self._status.state == "idle" and self._controller.alive(), "not at rest")
        self._owners.clear()
        gc.collect()
        self.findings.usage.append(usage_of(os.getpid(), len(asyncio.all_tasks())))

    # Faults, and an operator who presses anything

    @contextlib.asynccontextmanager
    async def _during(self, fault):
        if fault in MODEL_FAULTS:
            for model in list(self._models.values())[: self._chance.randint(1, 2)]:
                model.fault = fault
        elif fault == "camera":
            self._sight.show(None)
        self._disk_full = fault == "disk_full"
        yield
        self._disk_full = False
        for model in self._models.values():
            model.fault = None
        if fault == "camera":
            self._sight.show(code_word(self._number))

    async def _outage(self):
        await asyncio.sleep(self._chance.uniform(0, 7))
        self._robot.disconnect()
        await asyncio.sleep(self._chance.choice([0.01, 1, 15, 60, 300]))
        self._robot.partials = self._chance.random() < 0.6  # it may come back on the other API
        self._robot.connect()

    async def _meddle(self):
        await self._operator.meddle(code_word(self._number))

    # Watching

    @property
    def _status(self):
        return self._controller.events.status

    def _show(self):
        if self._sight.scene and self._sight.watching:
            self._sight.show(code_word(self._number))

    def _inspect(self, call):
        self.findings.counts["requests"] += 1
        self._check(call.request.visit == self._status.visit, "a request outside its visit")
        owner = {self._owners.get(call.request.visit, self._number)}
        self._check(visits_named_in(call.text) <= owner, "words carried over")
        self._check(visits_named_in(str(call.pictures)) <= owner, "pictures carried over")
        self._check(
            self._sight.scene or call.request.purpose == "summary" or not call.pictures,
            "an old frame while blind",
        )
        return telltale(call.text + str(call.pictures))

    async def _follow(self, events):
        async for event in events:
            if isinstance(event, VisitStarted):
                self._owners[event.visit] = self._number
                self.findings.counts["visits"] += 1
            elif isinstance(event, TurnFinished):
                self.findings.counts.update(turns=1, fallback_turns=event.fallback)
            elif isinstance(event, ReplyProposed):
                self._proposed_at = now()

    async def _its_our_turn(self):
        """Meanwhile the operator deals with any proposal."""
        deadline = now() + _LONGEST_TURN
        while now() < deadline:
            state = self._status.state
            if state == "idle" or (state == "listening" and self._robot.listening):
                return
            if state == "approval":
                await self._operator.decide(code_word(self._number))
            await asyncio.sleep(0.25)
        self._check(False, "the robot hung", self._status.state)

    def _check(self, condition, problem, detail=""):
        if not condition:
            self.findings.check(
                False, problem, f"visitor {self._number}, at {now():.1f} s {detail}"
            )


def soak_week(visits, seed):
    with (
        tempfile.TemporaryDirectory() as folder,
        asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner,
    ):
        week = Week(seed, folder)
        runner.run(week.run(visits))
    return week.findings
