"""A seeded day at a front desk, played by the simulator over its sockets under virtual time."""

import asyncio
import itertools
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from unittest import mock

from robot_controller.concurrency import now
from robot_controller.desk import hours
from robot_controller.desk.tracking import apart
from robot_controller.events import EventBus, TurnFinished, VisitStarted
from robot_controller.robots.base import Person
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.furhat import SimulatedFurhat, Visitor
from tests.support.rehearsal import ScriptedModel, rehearsal

QUIRKS = ("flickering-ids", "lingering-users", "unreliable-speaking")
# Model-written. The braces take a word that names the party and the turn.
LINES = {
    "en-US": ("Where can I find the {} exhibition", "We would like to see the {} room today"),
    "sv-SE": ("Var kan jag hitta utställningen {}", "Vi skulle gärna vilja se rummet {} i dag"),
    "de-DE": ("Wo finde ich die Ausstellung {}", "Wir möchten heute gern den Raum {} sehen"),
}
GOODBYES = {"en-US": "Thank you, goodbye", "sv-SE": "Tack, hej då", "de-DE": "Danke, tschüss"}
_MARK = re.compile(r"\bp(\d+)x\d+\b")
_COLOURS = ("red", "blue", "green", "yellow", "pink", "brown", "teal", "black", "grey", "white")


@dataclass(frozen=True)
class Top:
    """Clothes as the camera tells them apart: two of the same dull colour prove nothing."""

    colour: str

    def matches(self, other):
        return self == other and (None if self.colour in _COLOURS[-3:] else True)


class Day:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._seed = seed
        self._room, self._tops = {}, {}
        self._numbers = itertools.count()
        self.meant, self.others, self.far, self.conferring = [], [], [], []
        self.between = []
        self.kinds = Counter()

    async def play(self, parties):
        # The minute is in the prompt, so a real clock would make each run a little different.
        with mock.patch.object(hours, "datetime", wraps=datetime) as clock:
            clock.now = lambda: datetime(2027, 1, 5, 9) + timedelta(seconds=now())
            await self._play(parties)

    async def _play(self, parties):
        model = ScriptedModel(self._reply)
        async with SimulatedFurhat(
            remote_port=None, feed_port=None, quirks=QUIRKS, seed=self._seed
        ) as self._furhat:
            robot = Furhat(self._furhat.settings("realtime"), EventBus())
            visits = {"languages": ["sv-SE", "de-DE"]}
            async with rehearsal(model, robot, visits=visits) as self.scene:
                self.scene.sight.dressed = self._outfit
                await asyncio.sleep(3)
                for number in range(parties):
                    await self._party(number)
                await asyncio.sleep(10)

    def _reply(self, call):
        number = next(self._numbers)
        return f"That is in hall {number}." + " Anything else?" * (number % 2)

    def _outfit(self, person):
        """The camera shows whoever is really there, whatever the robot reports."""
        there = (
            self._tops[each.id]
            for each in self._room.values()
            if apart(person, Person("", each.distance, bearing=each.angle)) < 0.3
        )
        return next(there, None)

    def _place(self, id, **where):
        self._tops.setdefault(id, Top(self._random.choice(_COLOURS)))
        self._room[id] = replace(self._room.get(id, Visitor(id)), **where)
        self._furhat.set_people(*self._room.values())

    def _remove(self, *ids):
        self._room = {id: each for id, each in self._room.items() if id not in ids}
        self._furhat.set_people(*self._room.values())

    async def _walk(self, ids, to):
        while abs((at := self._room[ids[0]].distance) - to) > 0.01:
            for id in ids:
                self._place(id, distance=at + max(-0.25, min(0.25, to - at)))
            await asyncio.sleep(0.25)

    async def _party(self, number):
        chance = self._random
        ids = [f"a{number}-", f"b{number}-"][: 1 + (chance.random() < 0.35)]
        language = chance.choice(["en-US", "en-US", "sv-SE", "de-DE"])
        centre = chance.uniform(-8, 8)
        for id, side in zip(ids, (-16, 16) if len(ids) > 1 else (0,), strict=True):
            self._place(id, distance=2.5 if id in self._room else 3.0, angle=centre + side)
        await self._walk(ids, chance.uniform(0.9, 1.3))
        has_queue = chance.random() < 0.4
        self.kinds.update(pairs=len(ids) > 1, queues=has_queue)
        if has_queue:
            self._place(f"a{number + 1}-", distance=2.5, angle=chance.uniform(-25, 25))
        await asyncio.sleep(1.5)
        for _ in range(chance.randint(1, 4)):
            if len(ids) > 1 and chance.random() < 0.4:
                await self._side_talk(number, ids, language)
            if has_queue and chance.random() < 0.05:
                self.far.append(await self._say(f"a{number + 1}-", 10_000 + number, language))
            passer_by = chance.random() < 0.15
            if passer_by:
                self._place(passer := f"c{next(self._numbers)}-", distance=4.0, angle=40, turned=80)
                if chance.random() < 0.5:
                    self.far.append(await self._say(passer, 10_000 + number, language))
            if len(ids) == 1 and chance.random() < 0.2:
                self._place(ids[0], turned=chance.choice([-50, 50]))
            self.meant.append(await self._ask(chance.choice(ids), number, language))
            self._place(ids[0], turned=0)
            self._remove(*[passer] if passer_by else [])
        if chance.random() < 0.5:
            await self._its_our_turn()
            await self._furhat.speak(GOODBYES[language], who=ids[0], language=language)
            await asyncio.sleep(2)
        if chance.random() < 0.5:  # others turn round, and are lost where they stand
            await self._walk(ids, 2.3)
        self._remove(*ids)
        lull = chance.uniform(0.5, 2) if has_queue else chance.choice([1, 4, 15, 60])
        await asyncio.sleep(lull)
        if lull > 10:
            await self._noise_in_the_hall(number, language)

    async def _noise_in_the_hall(self, number, language):
        """An announcement with nobody there, or someone who talks as they pass."""
        passer = f"c{next(self._numbers)}-"
        if self._random.random() < 0.5:
            self._place(passer, distance=self._random.uniform(3, 5), angle=-30, turned=80)
        await asyncio.sleep(1)
        self.between.append(mark := f"p{10_000 + number}x{next(self._numbers)}")
        await self._furhat.speak(LINES[language][0].format(mark), who=passer, language=language)
        await asyncio.sleep(2)
        self._remove(passer)

    async def _side_talk(self, number, ids, language):
        await self._robot_is_done()
        for id, turned in zip(ids, (70, -70), strict=True):
            self._place(id, turned=turned)
        asked = self._furhat.said[-1].endswith("?") if self._furhat.said else False
        # By the rules, what they say to each other straight after its question is an answer.
        is_answer = asked and self._random.random() < 0.3
        await asyncio.sleep(3.3 * (asked and not is_answer))
        mark = await self._say(self._random.choice(ids), number, language)
        (self.conferring if is_answer else self.others).append(mark)
        for id in ids:
            self._place(id, turned=0)

    async def _robot_is_done(self):
        while not (self._furhat.awaits_turn and self.scene.status.state in ("listening", "idle")):
            await asyncio.sleep(0.25)

    async def _its_our_turn(self):
        """People do not start to speak over a robot that has begun."""
        while True:
            await self._robot_is_done()
            await self._furhat.pause_before_turn()
            if not self._furhat.speaking:
                return

    async def _say(self, who, party, language):
        await self._its_our_turn()
        mark = f"p{party}x{next(self._numbers)}"
        line = self._random.choice(LINES[language]).format(mark)
        await self._furhat.speak(line, who=who, language=language)
        await asyncio.sleep(1.5)
        return mark

    async def _ask(self, who, party, language):
        """Someone who is asked "Pardon?" says it once more."""
        mark = await self._say(who, party, language)
        await self._robot_is_done()
        last = self.scene.turns[-1] if self.scene.turns else None
        if last and last.kind == "repair" and not last.generated and not self.answered([mark]):
            self.kinds.update(repeats=1)
            mark = await self._say(who, party, language)
        return mark

    def answered(self, marks):
        turns = [t for t in self.scene.of(TurnFinished) if t.spoken and t.kind == "answer"]
        heard = {word for turn in turns for word in turn.heard.lower().split()}
        return sum(mark in heard for mark in marks)

    @property
    def mixed_prompts(self):
        """Those with the words of two parties at the desk."""
        parties = ({int(n) for n in _MARK.findall(call.text)} for call in self.scene.model.replies)
        return [each for each in parties if len({n for n in each if n < 10_000}) > 1]

    @property
    def visits(self):
        return len(self.scene.of(VisitStarted))
