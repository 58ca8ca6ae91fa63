"""What a long visit's prompts are billed, and how long they take to build.

python -m benchmarks.memory

A prefix of whole parts that an earlier request had, of 1,024 tokens or more, is billed at a tenth.
A turn has up to `DRAFTS` requests, and a new frame whenever the last is 1.5 s old.
"""

import asyncio
import itertools
import random
import statistics
import time
from dataclasses import dataclass

from robot_controller.config.memory import PersonaSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Picture, estimate_tokens
from robot_controller.memory.entries import Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.models.base import Finished, Model, Usage
from robot_controller.vision.base import Keyframe

DRAFTS = 9
"""Short turns have fewer, which makes about six on average."""
LENGTHS = (1, 7, 22, 9, 2, 12, 6, 3, 16, 8)
ANSWER = (
    "That sounds like a really lovely idea. It brightens up the whole room. Will you tell me more?"
)
NOTE = "A person stands facing the robot in a bright room, gesturing and holding a small thing."


class Meter(Model):
    """Bills prompts, and answers requests for summaries."""

    def __init__(self):
        self.total, self._seen = 0, {}

    def bill(self, messages):
        node, cached, tokens = self._seen, 0, 0
        for message in messages:
            for part in message.parts:
                tokens += estimate_tokens([part])
                cached = tokens if (message.role, part) in node else cached
                node = node.setdefault((message.role, part), {})
        billed = tokens - 0.9 * cached * (cached >= 1024)
        self.total += billed
        return billed

    async def stream(self, request):
        self.bill(request.messages)
        yield NOTE
        yield Finished("meter", Usage())


@dataclass
class Turn:
    words: str
    requests: int
    billed: float
    answered: float
    """The tokens billed for its last request."""
    seconds: float
    """Of CPU, to build that request."""
    prompt: object


async def visit(turns, *, things, seed=0):
    """A thing is held up in that share of the turns, and half of them are put down in mid-turn."""
    chance, meter, clock, played = random.Random(seed), Meter(), 0.0, []
    memory = Memory(Settings(), Persona(PersonaSettings()), meter)

    def see(reason):
        full, small = Picture(f"{clock}", 512, 384, b""), Picture(f"{clock}s", 256, 192, b"")
        memory.see(Keyframe(clock, full, small, reason))
        return clock

    seen = see("change")
    for length in itertools.islice(itertools.cycle(LENGTHS), turns):
        words = [f"w{chance.randrange(1000):03}" for _ in range(length)]
        counts = sorted({-(-length * draft // DRAFTS) for draft in range(1, DRAFTS + 1)})
        shows, drops = chance.random() < things, chance.random() < 0.5
        before, began = meter.total, clock + 8
        memory.open_turn(began)
        for place, count in enumerate(counts):
            clock = began + 0.32 * count
            if shows and place == len(counts) // 2:
                seen = see("change")
            elif shows and drops and count == length:
                seen = see("return")
            elif clock - seen > 1.5:
                seen = see("refresh")
            now = (f"It is Saturday, 2 January, 12:{int(clock // 60):02}. One person is here.",)
            briefing = Briefing(actions=("recall", "closer"), situation=now)
            started = time.process_time()
            prompt = await memory.prompt(briefing, " ".join(words[:count]))
            seconds, answered = time.process_time() - started, meter.bill(prompt.messages)
        memory.timeline.add(Heard(" ".join(words), at=clock))
        memory.timeline.add(Said(ANSWER, at=clock + 1))
        memory.end_turn()
        await memory.summariser.catch_up()
        billed = meter.total - before
        played.append(Turn(" ".join(words), len(counts), billed, answered, seconds, prompt))
    return played


async def main():
    print("things  turns     requests  billed a turn  answered: median  one word  worst  build")
    for things in (0, 0.25, 1):
        played = await visit(1005, things=things)
        for first, last in ((1, 16), (91, 110), (966, 1005)):
            turns = played[first - 1 : last]
            answered = [turn.answered for turn in turns]
            print(
                f"{things:6.0%}  {f'{first}-{last}':8}"
                f"  {statistics.mean(turn.requests for turn in turns):8.1f}"
                f"  {statistics.mean(turn.billed for turn in turns):13.0f}"
                f"  {statistics.median(answered):16.0f}"
                f"  {statistics.median(t.answered for t in turns[1:] if t.requests == 1):8.0f}"
                f"  {max(answered):5.0f}"
                f"  {1000 * statistics.median(turn.seconds for turn in turns):.2f} ms"
            )


if __name__ == "__main__":
    asyncio.run(main())
