"""The simulated visitor's voice: words at a human pace, and what a recogniser makes of them."""

import asyncio
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from robot_controller.concurrency import now
from robot_controller.simulator.core import Core
from robot_controller.simulator.profile import Quirk
from robot_controller.simulator.schedule import sleep_until

_PAUSE = re.compile(r"\.\.\.(\d+(?:\.\d+)?)?")
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_AS_SPOKEN = {"okay": "ok", "i'm": "i am", "it's": "it is", "don't": "do not", "what's": "what is"}
_AS_SPOKEN |= {str(number): word for number, word in enumerate(_UNITS)}
_AS_SPOKEN |= {
    str(20 + n): f"{_TENS[n // 10]} {_UNITS[n % 10]}".removesuffix(" zero") for n in range(80)
}


@dataclass(frozen=True)
class Spoken:
    """What became of the visitor's words. Times are on the clock of `concurrency.now`."""

    word_ends: tuple[float, ...]
    ended_at: float
    lost: tuple[str, ...]
    """The words that nobody was listening for."""


class VisitorVoice:
    """The part of `SimulatedFurhat` through which people make themselves heard."""

    def __init__(self, core: Core, seed: int) -> None:
        self._core, self._random = core, random.Random(seed)
        self._respellings_due = 0

    async def speak(
        self,
        text: str,
        *,
        who: str | None = None,
        language: str | None = None,
        heard_as: str | None = None,
        word_seconds: float | None = None,
        on_word: Callable[[int], object] = lambda index: None,
    ) -> Spoken:
        """Say `text` word by word, and return as the last word ends.

        `...` as a word is a hesitation, and `...2` a pause of two seconds. `who` is a visitor's
        id; by default the nearest speaks. Words in a `language` that the robot was not asked to
        recognise are only a sound to it. `heard_as` is what the partial transcripts have, where the
        final one has `text`. `on_word` is called as each word ends.
        """
        core, timing, at, ends, lost = self._core, self._core.timing, now(), list[float](), []
        words = [word for word in text.split() if not _PAUSE.fullmatch(word)]
        guesses = iter(self._guesses(words) if heard_as is None else _align(heard_as, words))
        with core.room.speaking(who):
            for word in text.split():
                if pause := _PAUSE.fullmatch(word):
                    at += timing.scaled(float(pause[1] or timing.hesitation))
                    await sleep_until(at)
                    continue
                drawn = self._random.uniform(*timing.visitor_word)
                end = at + timing.scaled(drawn if word_seconds is None else word_seconds)
                core.microphone.hum(at, end - at)
                if not await self._sound(at, end, word, next(guesses), language):
                    lost.append(word)
                ends.append(at := end)
                on_word(len(ends) - 1)
        return Spoken(tuple(ends), ends[-1] if ends else at, tuple(lost))

    async def play(
        self, pcm: bytes, sample_rate: int, text: str = "", *, who: str | None = None
    ) -> Spoken:
        """Play 16-bit mono sound into the microphone. The robot's recogniser takes it as `text`."""
        core, start, words = self._core, now(), text.split() or [""]
        core.microphone.add(start, pcm, sample_rate * core.timing.speed)
        step = core.timing.scaled(len(pcm) / 2 / sample_rate) / len(words)
        ends, lost = tuple(start + step * (n + 1) for n in range(len(words))), []
        with core.room.speaking(who):
            for word, end in zip(words, ends, strict=True):
                if not await self._sound(end - step, end, word, word) and word:
                    lost.append(word)
        return Spoken(ends, ends[-1], tuple(lost))

    async def cough(self) -> None:
        """Make a short sound that is no word."""
        await self._noise(self._core.timing.visitor_word[0])

    async def mumble(self, seconds: float = 1.5, *, who: str | None = None) -> None:
        """Speak, but so that no word is recognised."""
        with self._core.room.speaking(who):
            await self._noise(seconds)

    async def pause_before_turn(self) -> None:
        timing = self._core.timing
        await asyncio.sleep(timing.scaled(self._random.uniform(*timing.before_turn)))

    async def _noise(self, seconds: float) -> None:
        seconds = self._core.timing.scaled(seconds)
        self._core.microphone.hum(now(), seconds)
        await self._sound(now(), now() + seconds, "", "")

    async def _sound(
        self, start: float, end: float, word: str, guess: str, language: str | None = None
    ) -> bool:
        ears = self._core.ears
        ears.word_starts(start)
        try:
            await sleep_until(end)
        except asyncio.CancelledError:
            self._core.microphone.cut()
            ears.word_ends(now(), "")
            raise
        if language is None or self._core.understands(language):
            return ears.word_ends(end, word, guess)
        return ears.word_ends(end, "")

    def _guesses(self, words: list[str]) -> list[str]:
        """The words as the partial transcripts have them."""
        guesses = list(words)
        if Quirk.REVISED_FINALS not in self._core.quirks or not words:
            return guesses
        chance = self._random.random()
        # Few lines can be respelt, so a respelling that is due waits for one that can.
        self._respellings_due += chance < 1 / 8
        plain = [word.lower().strip(".,!?") for word in words]
        places = [place for place, word in enumerate(plain) if word in _AS_SPOKEN]
        if chance >= 15 / 16:
            place = self._random.randrange(len(words))
            guesses[place] = "marble" if plain[place] != "marble" else "table"
        elif self._respellings_due and places:
            self._respellings_due -= 1
            guesses[places[0]] = _AS_SPOKEN[plain[places[0]]]
        return guesses


def _align(heard_as: str, words: list[str]) -> list[str]:
    """One guess for each word. The last takes whatever is left over."""
    guesses = heard_as.split(maxsplit=max(len(words) - 1, 0))
    return guesses + [""] * (len(words) - len(guesses))
