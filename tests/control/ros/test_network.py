"""Runs the tests of `with_rclpy.py`, which pytest does not collect, where they reach no network."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.ros import isolated


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_against_rclpy_in_a_network_namespace(tmp_path):
    tests = Path(__file__).with_name("with_rclpy.py")
    command = isolated("-m", "pytest", "-q", "--basetemp", tmp_path / "inner", tests)
    foreign = ("PYTEST_", "CYCLONEDDS_", "ROS_DOMAIN", "ROS_LOCALHOST", "ROS_AUTOMATIC", "RMW_")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(foreign)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
