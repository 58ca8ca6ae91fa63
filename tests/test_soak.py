"""Short versions of `make soak`."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.soak_checks import Findings


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("options", ["--part week --visits 100", "--part sockets --minutes 1"])
def test_a_short_soak_passes(options):
    soak = subprocess.run(
        [sys.executable, "-m", "benchmarks.soak", *options.split()],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert soak.returncode == 0, soak.stdout + soak.stderr


@pytest.mark.parametrize("leak", ["megabytes", "tasks", "threads", "descriptors", None])
def test_steady_growth_fails_a_soak(leak):
    flat = dict.fromkeys(["megabytes", "tasks", "threads", "descriptors"], 10)
    usage = [flat | ({leak: 10 + visit} if leak else {}) for visit in range(40)]
    assert Findings("A soak", usage=usage).conclude() == (leak is None)
