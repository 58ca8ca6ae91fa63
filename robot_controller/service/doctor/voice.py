"""Fetches and tries the voices of our own that the settings name. The robot stays silent."""

import asyncio
from collections.abc import Callable

from robot_controller.audio.engine import Engine
from robot_controller.audio.voices import engines_for
from robot_controller.concurrency import Channel, in_background, now
from robot_controller.config.settings import Settings
from robot_controller.robots.furhat.connection import Api
from robot_controller.service.doctor.findings import Check, Outcome, Outcomes

SLOW_SYNTHESIS = 0.6
"""In seconds, for a short sentence. It is twice what a quick voice takes."""
_SENTENCE = "This is a short test of mine."
_ANSWER_WAIT = 60


def own_voice_check(settings: Settings, api: Api | None) -> Check:
    late = "A voice did not answer. Check its server, or this machine's network."
    return Check("Voice", _own_voices(settings, api), 1800, late)


async def _own_voices(settings: Settings, api: Api | None) -> Outcomes:
    engines = dict.fromkeys(engines_for(settings).values())
    if engines and api == "remote":
        yield (
            "failed",
            "[voice] engine needs the Realtime API. Enable it, or use the robot's voice.",
        )
    outcomes: Channel[Outcome] = Channel(1000)

    async def try_all() -> None:
        for engine in engines:
            outcomes.put(await _try(engine, lambda progress: outcomes.put(("found", progress))))
        outcomes.close()

    async with in_background(try_all()):
        async for outcome in outcomes:
            yield outcome


async def _try(engine: Engine, tell: Callable[[str], None]) -> Outcome:
    async with engine.open(tell) as synthesise, asyncio.timeout(_ANSWER_WAIT):
        for text in ("Hello.", _SENTENCE):  # the first one warms it up
            began = now()
            delays = [now() - began async for pcm, _ in synthesise(text) if pcm]
    if not delays:
        return "failed", f"{engine} makes no sound. Choose another."
    found = f"{engine} makes its first sound in {delays[0]:.2f} s."
    if delays[0] > SLOW_SYNTHESIS:
        return "warning", f"{found} That delays answers. A smaller voice may be quicker."
    return "ok", found
