"""A random session: speech, commands, people, faults and kills, with a log of the truth."""

import asyncio
import contextlib
import functools
import itertools
import random
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from robot_controller.audio.voices import OwnVoices
from robot_controller.concurrency import now
from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import EventBus
from robot_controller.models.base import ModelError, ToolCall
from robot_controller.robots.base import Transcript, VoiceHeard
from robot_controller.robots.furhat import Furhat
from robot_controller.simulator.actions import STREAMED
from robot_controller.simulator.furhat import Visitor
from robot_controller.tools import tool
from tests.support.rehearsal import RECOGNITION, ScriptedModel, ScriptedRobot, rehearsal
from tests.support.running import running
from tests.support.sounding import SoundingRobot, speech_rehearsal
from tests.support.speech_server import tone

_MARK = re.compile(r"\bv(\d+)[a-z]\d+\b")


def marks(text):
    """The made-up words in it. Each is used once, and names the visitor whom it belongs to."""
    return [found[0] for found in _MARK.finditer(text)]


def owners(text):
    return {int(owner) for owner in _MARK.findall(text)}


class HonestRobot(ScriptedRobot):
    """It recognises only while it listens, as the Realtime API does or, if not, the Remote API."""

    def __init__(self, realtime):
        super().__init__(partials=realtime)
        self.listen_began = now()
        self.listens = 0
        self.hearing = False

    def listen(self, wanted):
        if wanted != self.listening:
            self._new_listen()
        self.listening = wanted

    def disconnect(self):
        super().disconnect()
        self._new_listen()

    def _new_listen(self):
        self.listens, self.listen_began = self.listens + 1, now()

    async def run(self):
        while not self.partials:
            await asyncio.sleep(0.5)
            if self.listening and not self.hearing and now() - self.listen_began >= 5:
                self.channel.put(Transcript("", listening_since=self.listen_began))
                self._new_listen()

    async def utter(self, words, pace, final, on_recognised):
        """The visitor gives up when the microphone closes. `final` is how often that comes."""
        if not (self.listening and self.connected) or self.hearing:
            return
        listen, self.hearing = self.listens, True
        try:
            await asyncio.sleep(RECOGNITION)
            if self.partials and self.listens == listen:
                self.channel.put(VoiceHeard())
            for count, word in enumerate(words, 1):
                self.in_the_air = word
                await asyncio.sleep(pace)
                self.in_the_air = ""
                if self.listens != listen:
                    return
                if self.partials:
                    self.channel.put(Transcript(" ".join(words[:count]), final=False))
                    on_recognised(word)
            silence = self.setup.end_silence if self.partials else 0.8
            await asyncio.sleep(silence)
            if self.listens != listen:
                return
            if self.partials:
                for _ in range(final):
                    self.channel.put(Transcript(" ".join(words), True, silence))
                await asyncio.sleep(0 if final else 2.1)
            else:
                self.channel.put(Transcript(" ".join(words), True, silence, self.listen_began))
                self._new_listen()
                for word in words:
                    on_recognised(word)
        finally:
            self.hearing, self.in_the_air = False, ""


class HonestSoundingRobot(HonestRobot, SoundingRobot):
    """It streams sound both ways too."""


class WiredRobot(Furhat):
    """The real back end, over its sockets to the simulator, with a `HonestRobot`'s handles."""

    def __init__(self, simulated, api, voice):
        voices = OwnVoices(Settings(voice=voice), bus := EventBus())
        super().__init__(simulated.settings(api), bus, voices=voices)
        self._simulated = simulated
        self._since = len(simulated.actions)
        self._unrecognised = {}
        self._power = None
        self.connected, self.hearing = True, False
        self.handed, self.gestures = [], []
        self._saying, self._played = [], []

    async def run(self):
        async def note_streams(actions):
            async for action in actions:
                if action.kind == "sound_started" and action.text == STREAMED:
                    self._played.append((list(self._saying), bytearray()))
                elif action.kind == "audio":
                    self._played[-1][1].extend(action.pcm)

        with self._simulated.subscribe() as actions:
            async with running(note_streams(actions)):
                await super().run()

    @property
    def listening(self):
        return self._simulated.listening

    async def events(self):
        async for event in super().events():
            for word in marks(event.text) if isinstance(event, Transcript) else ():
                self._unrecognised.pop(word, lambda word: None)(word)
            yield event

    async def say(self, text):
        self.handed.append((text, self.status()))
        self._saying.append(text)
        try:
            return await super().say(text)
        finally:
            self._saying.remove(text)

    def gesture(self, name):
        self.gestures.append(name)
        super().gesture(name)

    def did(self, kind):
        if kind == "gesture":
            return self.gestures
        kind = {"sound": "sound_started", "said": "sound_ended"}[kind]
        texts = [each.text for each in self._simulated.actions[self._since :] if each.kind == kind]
        played = self._words_played(whole=kind == "sound_started")
        return [next(played) if text == STREAMED else text for text in texts]

    def _words_played(self, whole):
        """For each stream, the text whose tone it was, or as many words as were begun."""
        for texts, pcm in self._played:
            words = next(text for text in texts if tone(text).startswith(pcm)).split()
            yield " ".join(words if whole else words[: len(pcm) // len(tone("word")) + 1])

    def see_people(self, **people):
        self._simulated.set_people(*(Visitor(id, distance) for id, distance in people.items()))

    def disconnect(self):
        self.connected = False
        self._power = asyncio.create_task(self._simulated.switch_off())

    def connect(self):
        self.connected = True
        self._power = asyncio.create_task(self._simulated.switch_on())

    async def utter(self, words, pace, final, on_recognised):
        if not self._simulated.awaits_turn or self.hearing:
            return
        self.hearing = True
        self._unrecognised |= dict.fromkeys(words, on_recognised)
        try:
            for word in words:
                if (await self._simulated.speak(word, word_seconds=pace)).lost:
                    break
            await (asyncio.sleep(1.2) if words else self._simulated.cough())
        finally:
            self.hearing = False


@dataclass
class Run:
    """One life of the process."""

    scene: object
    status_at_kill: object = None


class Session:
    def __init__(self, seed, simulated=None, speech=None, voice=None):
        """Even seeds have the Realtime API, and odd ones the Remote API.

        `speech` puts the model behind a Realtime server, which takes sound as an "item" or through
        its own "detector". `voice` holds the settings of a voice of our own.
        """
        self._speech = speech
        self._rehearsal = rehearsal
        if speech:
            self._rehearsal = functools.partial(speech_rehearsal, detects=speech == "detector")
        self._simulated = simulated
        self.random = chance = random.Random(seed)
        self.realtime = seed % 2 == 0
        self.settings = {
            "records": {"dir": "records", "text": "everyone"},
            "turns": {"interruptions": chance.random() < 0.3},
            "wizard": {"mode": chance.choice(["automatic"] * 3 + ["approve", "manual"])},
            "study": {"require_consent": chance.random() < 0.3},
            "voice": voice or {},
            "visits": {"remarks": chance.random() < 0.3},
        }
        if chance.random() < 0.4:
            self.settings["study"] |= {"opening": "Welcome.", "closing": "Thank you."}
        if chance.random() < 0.45:
            self.settings["phases"] = [
                {"name": "chat", "say": "Shall we begin?", "turns": 2},
                {"name": "wizard", "wizard": {"mode": "approve"}, "until": "they agree"},
                {"name": "interview", "questions": ["Why?", "How?"], "follow_ups": 1},
                {"name": "rest"},
            ]
        self.visitor = 0
        self.recognised = {}
        """By participant, the words that the robot recognised as theirs during their visit."""
        self.chosen = {"Welcome.", "Thank you.", "Shall we begin?", "Why?", "How?"}
        self.bookings = []
        self.runs = []
        self.story = []
        self._numbers = itertools.count()
        self._speaking = set()
        self._model_is_ill = False
        self._named_at = 0
        self._books_next, self._in_front = False, None

    async def play(self, lives):
        """Each life but the last ends in a kill, after which only the disk is left."""
        for life in range(lives):
            model = ScriptedModel(self._reply)
            robot, tools = self._robot(), self._tools()
            async with self._rehearsal(model, robot, tools, **self.settings) as scene:
                self.scene, self._in_front = scene, None
                self.runs.append(Run(scene))
                for _ in range(self.random.randint(8, 22)):
                    await self._step()
                if life == lives - 1:
                    await self._recover()
                else:
                    await asyncio.sleep(0.3)
                for task in self._speaking:
                    task.cancel()
                await asyncio.gather(*self._speaking, return_exceptions=True)
                self._speaking.clear()
                await asyncio.sleep(0.3)
                self.last_status = scene.status
                if life < lives - 1 and Path("records").exists():
                    shutil.copytree("records", "at the kill")
            if life < lives - 1:
                shutil.rmtree("records", ignore_errors=True)
                if Path("at the kill").exists():
                    Path("at the kill").rename("records")
                self.runs[-1].status_at_kill = self.last_status
                self.visitor += 1
                self.story.append("kill")

    def _robot(self):
        if self._speech:
            return HonestSoundingRobot(self.realtime)
        if self._simulated is None:
            return HonestRobot(self.realtime)
        return WiredRobot(
            self._simulated, "realtime" if self.realtime else "remote", self.settings["voice"]
        )

    def _tools(self):
        async def book(ticket: str) -> str:
            """Book a tour."""
            self.bookings.append((ticket, self.scene.status))
            await asyncio.sleep(self.random.choice([0, 3]))
            return "Booked."

        async def look_up() -> str:
            """Look up the visitor's ticket."""
            ticket = self._mark("f")
            await asyncio.sleep(self.random.choice([0, 3]))
            return ticket

        return [book, tool(read_only=True)(look_up)]

    async def _reply(self, call):
        if self._model_is_ill:
            await asyncio.sleep(self.random.choice([0, 2, 5]))
            if self.random.random() < 0.5:
                return [ModelError(self.random.choice(["unavailable", "refused"]), "It is ill.")]
        number = next(self._numbers)
        if (self._books_next or self.random.random() < 0.15) and not call.request.rounds:
            self._books_next &= call.request.draft and self.random.random() < 0.9
            booking = ToolCall("1", "book", f'{{"ticket": "t{number}"}}')
            return [self.random.choice([booking, booking, ToolCall("1", "look_up", "{}")])]
        wish = self.random.choice([""] * 6 + ["[Next] ", "[Next] ", "[Goodbye] "])
        return f"{wish}Reply r{number}. Shall s{number}?"

    def _mark(self, kind):
        return f"v{self.visitor}{kind}{next(self._numbers)}"

    async def send(self, command, **arguments):
        self.story.append(f"{now():.2f} {command} {arguments}")
        if command in ("new_visit", "consent"):
            self._named_at = now()
        with contextlib.suppress(CommandError):
            await self.scene.send(command, **arguments)
            return True
        return False

    async def _step(self):
        chance = self.random
        steps = {
            self._speak: 10, self._cough: 1, self._type: 1, self._next_participant: 3,
            self._consent: 3, self._next_stranger: 1, self._operate: 6, self._wizard: 4,
            self._instruct: 2, self._fault: 1, self._show: 2, self._show_much: 1, self._cut_in: 4,
            self._companion: 1, self._move_during_a_tool: 1,
        }  # fmt: skip
        await chance.choices(list(steps), steps.values())[0]()
        await asyncio.sleep(chance.choice([0, 0.01, 0.3, 0.7, 1.2, 2, 4, 9]))

    async def _speak(self, count=None, wait=True):
        chance, began_in = self.random, self.scene.status
        count = chance.choice([1, 1, 3, 6, 14]) if count is None else count
        words = [self._mark("w") for _ in range(count)]
        self.story.append(f"{now():.2f} speak {words}")
        visitor = self.visitor
        # The robot cannot tell such words from the last visitor's, and asks again.
        in_doubt = now() - self._named_at < (0.06 if self.realtime else 0.3 * count + 0.2)

        def on_recognised(word):
            status = self.scene.status
            is_heard = status.state != "paused" and status.microphone != "closed" and not in_doubt
            if began_in.participant and status.visit == began_in.visit is not None and is_heard:
                assert visitor == self.visitor
                self.recognised.setdefault(began_in.participant, []).append(word)

        pace, final = chance.uniform(0.22, 0.42), chance.choice([1] * 8 + [0, 2])
        task = asyncio.create_task(self.scene.robot.utter(words, pace, final, on_recognised))
        self._speaking.add(task)
        # With no visit, a voice that is first reported after `new_visit` counts as that visit's.
        await asyncio.sleep(0.01 if began_in.visit else RECOGNITION + 0.01)
        if wait and chance.random() < 0.5:
            await task

    async def _cut_in(self):
        """The operator acts in mid-sentence."""
        await self._speak(8, wait=False)
        await asyncio.sleep(self.random.uniform(0.5, 3.5))
        await self.random.choice([self._next_participant, self._operate, self._wizard])()

    async def _move_during_a_tool(self):
        """The operator changes phase as a reply's tool waits for leave, or runs."""
        self._books_next = True
        await self._speak(3)
        await asyncio.sleep(self.random.uniform(1, 4))
        for command in self.random.sample(["approve", self.random.choice(["next", "back"])], 2):
            await self.send(command)
            await asyncio.sleep(self.random.choice([0, 0.3]))

    async def _companion(self):
        """Someone comes to stand beside the visitor, or leaves them again."""
        if name := self._in_front:
            beside = {f"friend{name}": 1.1} if self.random.random() < 0.7 else {}
            self.scene.sight.clothes |= {each: each for each in beside}
            self.story.append(f"{now():.2f} companion {beside}")
            self.scene.robot.see_people(**{name: 1.0}, **beside)

    async def _cough(self):
        await self._speak(0)

    async def _type(self):
        await self.send("hear", text=self._mark("t"))

    async def _next_participant(self):
        self.visitor += 1
        named = {"participant": f"P{self.visitor}"} if self.random.random() < 0.8 else {}
        await self.send("new_visit", **named)

    async def _consent(self):
        given = self.random.random() < 0.8
        if await self.send("consent", given=given) and not given:
            self.visitor += 1

    async def _next_stranger(self):
        """Someone in other clothes takes the place in front of the robot."""
        if self.scene.status.participant or self.scene.status.state == "consent":
            return
        await asyncio.gather(*self._speaking)
        before = self.scene.status.visit
        if (
            before and not self.scene.sight.clothes
        ):  # nobody was seen, so only time tells them apart
            await asyncio.sleep(3)
        self.story.append(f"{now():.2f} stranger")
        self.scene.robot.see_people()
        await asyncio.sleep(self.random.uniform(0.5, 4))
        self.visitor += 1
        self._in_front = name = f"user{self.visitor}"
        self.scene.sight.clothes[name] = name
        self.scene.robot.see_people(**{name: 1.0})
        await asyncio.sleep(1.5)

    async def _operate(self):
        chance = self.random
        command = chance.choice(
            [
                "pause",
                "resume",
                "resume",
                "stop",
                "end_visit",
                "mode",
                "mode",
                "next",
                "back",
                "language",
                "microphone",
                "gesture",
                "speak_now",
            ]
        )
        arguments = {
            "mode": {"mode": chance.choice(["automatic", "approve", "manual"])},
            "microphone": {
                "microphone": chance.choice(["automatic", "automatic", "open", "closed"])
            },
            "gesture": {"name": "Nod"},
            "language": {"language": chance.choice(["sv-SE", "en-US"])},
        }.get(command, {})
        declines = command == "end_visit" and self.scene.status.visit is None
        if await self.send(command, **arguments) and declines:
            self.visitor += 1

    async def _wizard(self):
        command = self.random.choice(["approve", "approve", "edit", "regenerate", "say"])
        if command in ("edit", "say"):
            self.chosen.add(line := f"Line l{next(self._numbers)}.")
            await self.send("approve" if command == "edit" else "say", text=line)
        else:
            await self.send(command)

    async def _instruct(self):
        if status := self.scene.status.participant and self.scene.status:
            command, arguments = self.random.choice(
                [("note", {}), ("note", {"key": "mood"}), ("steer", {}), ("steer", {"keep": True})]
            )
            await self.send(command, text=self._mark("n"), **arguments)
            assert status.participant == f"P{self.visitor}"

    async def _fault(self):
        robot = self.scene.robot
        if self.random.random() < 0.5:
            self._model_is_ill = not self._model_is_ill
        elif robot.connected:
            self.story.append(f"{now():.2f} disconnect")
            robot.disconnect()
        else:
            self.story.append(f"{now():.2f} connect")
            robot.connect()

    async def _show(self):
        self.scene.sight.show(f"scene {next(self._numbers)}")

    async def _show_much(self):
        """Enough to be summarised, perhaps just as the operator steps in."""
        for _ in range(12):
            await self._show()
        await asyncio.sleep(0.1)
        await self.send(self.random.choice(["pause", "marker"]))

    async def _recover(self):
        """The faults end and the operator lets go. Then someone is heard, and shows things."""
        scene, self._model_is_ill = self.scene, False
        await asyncio.gather(*self._speaking)
        if not scene.robot.connected:
            scene.robot.connect()
        await self.send("resume")
        await self.send("microphone", microphone="automatic")
        await self.send("mode", mode="automatic")
        async with asyncio.timeout(120):
            await scene.controller.settled(or_approval=True)
        if scene.status.visit is None or scene.status.state == "approval":
            self.visitor += 1
            await self.send("new_visit", participant=f"P{self.visitor}")
            await self.send("consent")
        await asyncio.sleep(25)
        async with asyncio.timeout(120):
            await scene.controller.settled(or_approval=True)
        await asyncio.sleep(0.5)
        self.listening_at_last = scene.robot.listening or scene.status.visit is None
        self.summarised_at_last = scene.status.visit is None
        summaries = len(scene.model.summaries)
        for _ in range(14):
            await self._show()
            await asyncio.sleep(0.5)
        await asyncio.sleep(3)
        if len(scene.model.summaries) == summaries:
            await asyncio.sleep(30)  # a server that was slow gets pictures only after such a lull
        self.summarised_at_last |= len(scene.model.summaries) > summaries or not scene.status.visit
