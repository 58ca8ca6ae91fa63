"""The README's install finds a wheel for everything, on each system that the README names.

Only the package index's metadata is read; nothing is installed.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
OLDEST_MACOS = "14.0"
INTEL_MAC = "x86_64-apple-darwin"
SYSTEMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    INTEL_MAC,
]
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
PURE_PYTHON_WITHOUT_WHEELS = "furhat-remote-api"


def resolved(system, python, *options):
    command = f"""-m uv pip compile pyproject.toml --constraints requirements.txt --system-certs
        --extra heic --extra local --python-platform {system} --python-version {python}
        --no-python-downloads --no-header --no-annotate --quiet"""
    result = subprocess.run(
        [sys.executable, *command.split(), *options],
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return dict(line.split("==") for line in result.stdout.split())


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("system", SYSTEMS)
def test_nothing_has_to_be_compiled(system, python):
    wheels = resolved(
        system, python, "--only-binary=:all:", "--no-binary", PURE_PYTHON_WITHOUT_WHEELS
    )
    # Left to itself, pip takes the newest version even if it has to compile it.
    assert resolved(system, python) == wheels
    assert ("torch" in wheels) == (system != INTEL_MAC)
