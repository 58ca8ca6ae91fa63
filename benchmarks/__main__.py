"""Measures every figure of docs/performance.md. It needs Linux and an idle machine.

Each benchmark is a process, so one that fails or hangs costs only its own figures.
"""

import argparse
import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLIP, FOLDER = "{footage}/eat.mkv", "{footage}"
COMMANDS = {
    "gap": f"gap {CLIP}",
    "start": f"service {CLIP} --only start",
    "full_hd": f"service {CLIP} --only full_hd",
    "interruptions": f"service {CLIP} --only interruptions",
    "long_visit": f"service {CLIP} --only long_visit",
    "overheads": f"overheads {CLIP}",
    "interfaces": "interfaces",
    "fleet": "fleet",
    "desk": "desk --seed 5 11",
    "knowledge": "knowledge",
    "tools": "tools",
    "drafts": "drafts",
    "voice": "voice",
    "speech": "speech",
    "memory": "memory",
    "embedded": f"embedded {CLIP}",
    "questions": f"questions {FOLDER}",
    "local_server": "local_server",
    "keyframes": f"keyframes {FOLDER} --trials 60 --seed 35",
    "clothes": f"clothes {FOLDER}",
    "ros_camera": f"ros_camera {CLIP}",
    "attachments": "attachments",
    "audio_records": "audio_records",
    "export": "export",
    "soak_faults": "soak_faults",
}
ALONE = "start interfaces full_hd tools attachments knowledge voice embedded ros_camera"
COUNTS = "questions keyframes clothes memory", "desk audio_records", "local_server export"
"""Their figures are counts or CPU time, so they take only the time that the others leave."""
STAGES = (
    ("gap",),
    (ALONE,),
    ("overheads", "fleet", "interruptions drafts"),
    ("long_visit", "speech", "soak_faults", *COUNTS),
)
"""A stage's lanes run side by side, and a lane's benchmarks one after another."""
# Unless told otherwise, PyTorch's threads spin as they wait, which is ruinous on shared cores.
_YIELDING = ("env", "OMP_WAIT_POLICY=PASSIVE", "nice", "-n", "19")
_LONGEST = {"gap": 900}
_USUALLY_LONGEST = 600


class Session:
    def __init__(self, options):
        self._options, self._running, self._printing = options, set(), threading.Lock()
        self._stopped = False
        self.outcomes = {}

    def run(self):
        with ThreadPoolExecutor(max(map(len, STAGES))) as pool:
            try:
                for lanes in STAGES:
                    list(pool.map(self._lane, lanes))
            except KeyboardInterrupt:
                self._stopped = True
                for process in list(self._running):
                    _end(process)

    def _lane(self, lane):
        for name in lane.split():
            if name in self._options.only and not self._stopped:
                self._measure(name, yields=lane in COUNTS)

    def _arguments(self, name):
        options = self._options
        module, *words = (each.format(footage=options.footage) for each in COMMANDS[name].split())
        for flag in ("peers", "plot") if name == "gap" else ():
            words += [f"--{flag}", value] if (value := getattr(options, flag)) else []
        return ["-m", f"benchmarks.{module}", *words]

    def _measure(self, name, yields):
        arguments, began = self._arguments(name), time.monotonic()
        command = [*_YIELDING * yields, sys.executable, "-u", *arguments]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, process_group=0
            )
            self._running.add(process)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_LONGEST.get(name, _USUALLY_LONGEST))
            code = process.returncode
            _end(process)
            self._running.remove(process)
            output.seek(0), errors.seek(0)
            report = output.read() + ("" if code == 0 else errors.read()[-4000:])
        failure = {0: "", None: ", FAILED: it took too long"}.get(code, f", FAILED with {code}")
        self.outcomes[name] = f"{time.monotonic() - began:.0f} s{failure}"
        with self._printing:
            print(f"\n## {name}: {self.outcomes[name]}\npython {shlex.join(arguments)}\n")
            print(report.strip(), flush=True)


def _end(process):
    """With the servers and controllers that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("footage", type=Path, help="the folder of clips")
    parser.add_argument("--peers", metavar="PYTHON", help="that of the gap's peers' environment")
    parser.add_argument("--plot", help="where to save the gap's picture")
    names = {"choices": COMMANDS, "metavar": "NAME", "nargs": "+"}
    parser.add_argument("--only", **names, default=COMMANDS, help=", ".join(COMMANDS))
    options = parser.parse_args()
    if not (options.footage / "eat.mkv").is_file():
        parser.error(f"{options.footage} has no eat.mkv. docs/performance.md names the clips.")

    session, began = Session(options), time.monotonic()
    session.run()
    outcomes = {name: session.outcomes.get(name, "FAILED: not run") for name in options.only}
    print(f"\n## In all: {(time.monotonic() - began) / 60:.1f} minutes\n")
    print(*(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    return any("FAILED" in outcome for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
