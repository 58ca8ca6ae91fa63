"""How long each fault keeps a visitor waiting: the real process, at the benchmark's pace.

Settings are the defaults. It exits with 1 if a bound is missed.
"""

import argparse
import asyncio
import sys
import tempfile

from robot_controller.concurrency import now
from tests.support import model_server
from tests.support.hall import APIS, open_hall
from tests.support.running import until
from tests.support.services import as_process

QUESTION = "What do you think of my jacket?"
BOUNDS = {"listening again": 5.0, "first word": 3.0, "exit": 2.0}
_OUTAGES = (4.0, 4.5, 5.0)
"""In seconds. They end at different points of the back-off."""


async def _robot_returns(hall, fault):
    async def once(outage):
        await hall.ready()
        if fault == "closed cleanly":
            await hall.robot.close_connections()
        else:
            hall.robot.unplug() if fault == "half-open" else await hall.robot.switch_off()
            await asyncio.sleep(outage)
            await hall.robot.switch_on()
        returned = now()
        await until(lambda: hall.robot.listening)
        return now() - returned

    return max([await once(outage) for outage in _OUTAGES])


async def _first_word(hall, fault):
    hall.model.fail(fault, after_words=3)
    ended = (await hall.robot.speak(QUESTION)).ended_at
    return (await until(lambda: hall.sounds_since(ended)))[0].at - ended


async def _exit(hall, fault):
    await hall.robot.speak(QUESTION)
    await until(lambda: hall.robot.speaking)
    if "half-open" in fault:
        hall.robot.unplug()
    signalled = now()
    code = await hall.service.terminate()
    return now() - signalled if code == 0 else float("inf")


ROWS = [
    *(
        ("Robot", f, "listening again", _robot_returns)
        for f in ("rebooted", "closed cleanly", "half-open")
    ),
    *(("Model", fault, "first word", _first_word) for fault in model_server.FAULTS),
    *(("SIGTERM", fault, "exit", _exit) for fault in ("while speaking", "with a half-open robot")),
]


async def measure(api, trial, fault):
    """Each in a fresh process, so that no fault colours the next."""
    with tempfile.TemporaryDirectory() as folder:
        async with open_hall(api, folder) as hall, hall.served(as_process) as service:
            await hall.ready()
            await until(lambda: service.is_well("model"))
            return await trial(hall, fault)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the rows whose label holds this")
    only, missed = parser.parse_args().only, False
    print("| Fault | Until | Realtime API | Remote API | Bound |\n|---|---|---|---|---|")
    for part, fault, what, trial in ROWS:
        if only in (label := f"{part}: {fault.replace('_', ' ')}"):
            times = await asyncio.gather(*(measure(api, trial, fault) for api in APIS))
            missed |= max(times) > BOUNDS[what]
            cells = " | ".join(f"{seconds:.2f} s" for seconds in times)
            print(f"| {label} | {what} | {cells} | {BOUNDS[what]:g} s |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
