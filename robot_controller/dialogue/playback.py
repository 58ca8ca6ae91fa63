"""The one way to the robot's voice, and the gate before it."""

import asyncio
import contextlib
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from robot_controller.concurrency import Channel, now, race, wait_at_most
from robot_controller.desk.manners import Manners
from robot_controller.dialogue.echo import EchoGuard
from robot_controller.dialogue.reply import Script, Take
from robot_controller.errors import ControllerError
from robot_controller.events import EventBus, Speaking
from robot_controller.robots.base import Abilities, Robot
from robot_controller.text.language import Language
from robot_controller.text.sentences import Sentence
from robot_controller.text.words import SECONDS_A_WORD

_RECONNECTION_WAIT = 10.0
_HUSH_WAIT = 0.5
_FILLER_INTERVAL = 7.0
_LONGEST_BREAK = 2.5
"""Seconds between sentences, after which the robot would seem to have finished."""
_SLOW_SYNTHESIS = 1.5
_LEAST_GATHERING = 0.6


@dataclass(eq=False)
class Speech:
    """How one turn is to be played and, afterwards, what came of it."""

    language: Language
    visit: str | None = None
    chosen: bool = True
    """A person chose the words, so they may be spoken in any mode."""
    manners: Manners | None = None
    is_patient: bool = False
    """It waits for a robot that is away, however long that takes."""
    filler: Callable[[], str | None] = lambda: None
    visitor_silent: asyncio.Event | None = None
    """While it is not set, no filler is spoken."""
    on_sound: Callable[[], None] = lambda: None
    spoken: list[str] = field(default_factory=list)
    first_sound: float | None = None
    last_sound: float | None = None
    filled: bool = False
    blocked: bool = False
    cut_off: bool = False
    """The robot did not get all of it out."""
    gave_up: bool = False
    """The robot was away for too long."""
    completed: bool = False


@dataclass(eq=False)
class _Utterance:
    """Sentences that are handed to the robot as one text."""

    speech: Speech
    index: int
    """That of its first sentence in the script."""
    sentences: Sequence[Sentence | Take]
    unheard: deque[tuple[int, Sentence]]
    """Those that have yet to sound, each with the place of its first word."""
    filler: bool
    saying: asyncio.Future[str]
    sounding: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences).strip()


class Playback:
    """Plays one speech at a time. Cancelling hushes the robot, and keeps what came out."""

    def __init__(
        self,
        robot: Robot,
        bus: EventBus,
        is_free: Callable[[], bool],
        on_change: Callable[[], None],
    ) -> None:
        """`is_free` tells whether the robot may say what no person chose."""
        self._robot, self._bus, self._is_free, self._on_change = robot, bus, is_free, on_change
        self._one_at_a_time = asyncio.Lock()
        self._utterances: deque[_Utterance] = deque()
        self._connected = asyncio.Event()
        self._failures: Channel[ControllerError] = Channel(1)
        self.abilities = Abilities()
        self.echo = EchoGuard()
        self.silent_since = -math.inf
        """Infinite while the robot sounds."""

    async def run(self) -> None:
        """Raises the `ControllerError` of a robot that can never speak again."""
        raise await anext(self._failures)

    @property
    def connected(self) -> bool:
        return self._connected.is_set()

    @property
    def speaking(self) -> bool:
        return any(not utterance.filler for utterance in self._utterances)

    def robot_connected(self, abilities: Abilities) -> None:
        self.abilities = abilities
        self._connected.set()

    def robot_lost(self) -> None:
        self._connected.clear()

    def sound_started(self) -> None:
        if utterance := next((u for u in self._utterances if not u.sounding.is_set()), None):
            self._reach(utterance, 0)

    def word_reached(self, index: int) -> None:
        if sounding := [utterance for utterance in self._utterances if utterance.sounding.is_set()]:
            self._reach(last := sounding[-1], index)
            if isinstance(last.sentences[0], Take):
                offers_choice = last.speech.language.endings.offer_choice(last.text)
                self.echo.grew(last.text, offers_choice=offers_choice)

    async def fill_until(self, speech: Speech, script: Script, index: int, due: float) -> bool:
        """Wait for that sentence, with a filler when it is `due` and now and then after."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    return await script.reaches(index)
            if (silent := speech.visitor_silent) and not silent.is_set():
                await race(script.reaches(index), silent.wait())
                continue
            if self.abilities.voiced and self._is_free() and (filler := speech.filler()):
                await self._play(speech, Script.verbatim(filler, speech.language, ()), filler=True)
            due = now() + _FILLER_INTERVAL

    async def play(self, speech: Speech, script: Script) -> None:
        index = 0
        while not speech.blocked and await self.fill_until(
            speech, script, index, now() + _LONGEST_BREAK
        ):
            index = await self._play(speech, script, index)
        if speech.blocked and self._is_free():
            instead = Script.verbatim(speech.language.change_subject, speech.language, ())
            speech.blocked, speech.manners = False, None
            try:
                await self._play(speech, instead)
            finally:
                speech.blocked = True
        speech.completed = True

    async def _play(
        self, speech: Speech, script: Script, index: int = 0, *, filler: bool = False
    ) -> int:
        """Speak for as long as the next sentence is there in time. Returns where it got to."""
        async with self._one_at_a_time:
            try:
                while index < len(script.sentences) and not speech.blocked:
                    if speech.is_patient:
                        await self._connected.wait()
                    elif not (filler or speech.gave_up):
                        await wait_at_most(self._connected, _RECONNECTION_WAIT)
                    if not self.connected:
                        speech.gave_up |= not filler
                        return len(script.sentences)
                    index = await self._run(speech, script, index, filler)
            except asyncio.CancelledError:
                await self._hush()
                raise
        return index

    async def _run(self, speech: Speech, script: Script, index: int, filler: bool) -> int:
        """One sentence goes at once. A robot that queues gets the rest, joined, while it sounds."""
        batch = script.sentences[index : index + 1]
        while batch and await self._hand_over(speech, index, batch, filler):
            index += len(batch)
            if not (self.abilities.queues and self._utterances):
                break
            await self._gather(script, self._utterances[-1], index)
            batch = _next_batch(script.sentences[index:]) if self.connected else []
        else:
            index += len(batch)
        unspoken = index
        while self._utterances:
            await asyncio.wait([self._utterances[0].saying])
            utterance = self._utterances.popleft()
            unspoken = index if self._settle(utterance) else min(unspoken, utterance.index)
        await asyncio.sleep(0)  # lets news of a lost connection arrive
        if self.connected or filler:
            speech.cut_off |= unspoken < index and not filler
            return index
        return unspoken

    async def _gather(self, script: Script, last: _Utterance, index: int) -> None:
        """Wait for as many sentences as can come without leaving a hole after `last`."""

        async def until_needed() -> None:
            await last.sounding.wait()
            length = SECONDS_A_WORD * len(last.text.split())
            await asyncio.sleep(max(_LEAST_GATHERING, length - _SLOW_SYNTHESIS))
            await script.reaches(index)

        await race(script.closed.wait(), until_needed(), asyncio.wait([last.saying]))

    async def _hand_over(
        self, speech: Speech, index: int, batch: Sequence[Sentence | Take], filler: bool
    ) -> bool:
        """The gate. Returns whether all of the sentences passed."""
        passed: deque[tuple[int, Sentence]] = deque()
        words = 0
        for sentence in batch:
            if isinstance(sentence, Take):
                return await self._hand_over_sound(speech, index, sentence)
            if speech.manners and not filler and not await speech.manners.allow(sentence.text):
                speech.blocked = True
                break
            passed.append((words, sentence))
            words += len(sentence.text.split())
        if not (speech.chosen or self._is_free()):
            return False
        sentences = [sentence for _, sentence in passed]
        if text := " ".join(sentence.text for sentence in sentences).strip():
            saying = asyncio.ensure_future(self._robot.say(text))
            self._utterances.append(_Utterance(speech, index, sentences, passed, filler, saying))
            self._on_change()
        else:
            for _, sentence in passed:
                self._gesture(sentence)
        return not speech.blocked

    async def _hand_over_sound(self, speech: Speech, index: int, take: Take) -> bool:
        """It goes as it comes. A robot that cannot play it says its words."""
        if not self.abilities.plays_sound:
            await take.clip.until_ended()
        if not (speech.chosen or self._is_free()):
            return False
        robot, plays = self._robot, self.abilities.plays_sound
        saying = asyncio.ensure_future(robot.play(take.clip) if plays else robot.say(take.text))
        self._utterances.append(_Utterance(speech, index, [take], take.captions, False, saying))
        self._on_change()
        return True

    async def _hush(self) -> None:
        if not self._utterances:
            return
        await asyncio.sleep(0)  # so that the robot has been given all that it is to drop
        self._robot.hush()
        await asyncio.wait([each.saying for each in self._utterances], timeout=_HUSH_WAIT)
        while self._utterances:
            self._settle(self._utterances.popleft())

    def _settle(self, utterance: _Utterance) -> bool:
        """Note what came out, and return whether anything did."""
        saying, speech = utterance.saying, utterance.speech
        try:
            spoken = "" if saying.cancel() or saying.cancelled() else saying.result()
        except ControllerError as error:
            self._failures.put(error)
            return False
        if spoken:  # a robot need not report its progress
            self._reach(
                utterance, math.inf if spoken == utterance.text else len(spoken.split()) - 1
            )
            if not utterance.filler:
                speech.spoken.append(spoken)
                speech.last_sound = now()
                speech.cut_off |= len(spoken.split()) < len(utterance.text.split())
        if not any(later.sounding.is_set() for later in self._utterances):
            self.echo.ended(now())
            self.silent_since = min(self.silent_since, now())
        return bool(spoken)

    def _reach(self, utterance: _Utterance, word: float) -> None:
        speech = utterance.speech
        if not utterance.sounding.is_set():
            utterance.sounding.set()
            self.silent_since = math.inf
            offers_choice = speech.language.endings.offer_choice(utterance.text)
            self.echo.started(utterance.text, now(), offers_choice=offers_choice)
            speech.filled |= utterance.filler
            if speech.first_sound is None and not utterance.filler:
                speech.first_sound = now()
                speech.on_sound()
        while utterance.unheard and utterance.unheard[0][0] <= word:
            _, sentence = utterance.unheard.popleft()
            self._gesture(sentence)
            if sentence.text:
                self._bus.publish(Speaking(speech.visit, sentence.text, utterance.filler))

    def _gesture(self, sentence: Sentence) -> None:
        if sentence.gesture:
            self._robot.gesture(sentence.gesture)


def _next_batch(waiting: Sequence[Sentence | Take]) -> list[Sentence | Take]:
    """A take goes alone."""
    return list(takewhile(lambda each: isinstance(each, Sentence), waiting)) or list(waiting[:1])
