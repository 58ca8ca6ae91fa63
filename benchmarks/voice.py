"""Times Piper's way to the simulated robot.

python -m benchmarks.voice
"""

import asyncio
import statistics

from robot_controller.concurrency import now
from robot_controller.simulator.furhat import SLOW_SYNTHESIS, Timing
from tests.support.furhat import connected
from tests.support.running import until

WORDS = """the old harbour was busy that morning while seven small boats came slowly home with their
nets full of silver fish and every gull in town followed them past our quiet lighthouse""".split()
ROUNDS = 3


def sentence(length, start):
    return " ".join((WORDS * 3)[start : start + length]).capitalize() + "."


def moments(rig, kind, since):
    return [each.at for each in rig.simulated.actions if each.kind == kind and each.at >= since]


async def until_streaming(rig, text, prepared):
    """Seconds from `say` until the robot has the start of the stream."""
    rig.robot.forget()
    if prepared:
        rig.robot.prepare(text)
    await asyncio.sleep(2 if prepared else 0.2)
    began, saying = now(), asyncio.create_task(rig.robot.say(text))
    await until(lambda: moments(rig, "sound_started", began))
    rig.robot.hush()
    await saying
    return moments(rig, "sound_started", began)[0] - began - rig.simulated.timing.stream


def show(label, seconds):
    print(f"{label:56}{1000 * statistics.median(seconds):8.0f}{1000 * max(seconds):8.0f}")


async def main():
    timing, piper = Timing(synthesis=SLOW_SYNTHESIS), {"engine": "piper"}
    print(f"{'Milliseconds':56}{'median':>8}{'worst':>8}")
    async with connected("realtime", timing=timing, voice=piper) as rig:
        assert (await until(lambda: rig.bus.health.get("voice"), 600)).ok
        for length, prepared in [(7, True), (2, False), (7, False), (60, False)]:
            times = [
                await until_streaming(rig, sentence(length, n), prepared) for n in range(ROUNDS)
            ]
            show(f"From say to streaming, {length} words{', prepared' * prepared}", times)


if __name__ == "__main__":
    asyncio.run(main())
