"""The folder for what the controller keeps apart from records."""

import os
from pathlib import Path

import platformdirs


def state_folder() -> Path:
    """Where this user or service keeps what it knows of this computer."""
    if of_systemd := os.environ.get("STATE_DIRECTORY") or os.environ.get("RUNTIME_DIRECTORY"):
        return Path(of_systemd.split(os.pathsep)[0])
    return platformdirs.user_state_path("robot-controller", appauthor=False)
