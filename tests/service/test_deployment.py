"""The systemd unit with its installer, and the Docker files, as far as they run without either."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from robot_controller.config.loading import load_settings
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port, until

ROOT = Path(__file__).parents[2]
UNIT = ROOT / "systemd/robot-controller@.service"


def install(root, **variables):
    variables = os.environ | {"DESTDIR": str(root), "INSTANCE": "hall"} | variables
    return subprocess.run(
        ["sh", ROOT / "systemd/install.sh"],
        env=variables,
        capture_output=True,
        text=True,
        umask=0o77,
    )


@pytest.mark.parametrize("name", ["systemd", "docker"])
def test_the_example_settings_are_valid_and_take_no_commands(name):
    settings = load_settings(ROOT / f"config/{name}.toml")
    assert not (settings.mqtt.commands or settings.mqtt.transcripts)


def test_compose_publishes_ports_on_loopback_only():
    ports = re.findall(r"ports: (.*)", (ROOT / "docker/compose.yaml").read_text())
    assert ports == ['["127.0.0.1:8350:8350"]', '["127.0.0.1:1883:1883"]']


def test_every_deployment_has_the_default_port_which_no_neighbour_takes():
    port = load_settings().web.port
    furhat, model_servers = {3000, 3001, 8080, 9000, 54321}, {1234, 8000, 8080, 11434}
    assert port not in furhat | model_servers
    for name in ("systemd", "docker"):
        assert load_settings(ROOT / f"config/{name}.toml").web.port == port
    assert f"EXPOSE {port}" in (ROOT / "docker/Dockerfile").read_text()


def test_the_launcher_offers_every_credential_of_the_unit():
    offered = re.findall(
        r"(?m)^offer (\w+)", UNIT.with_name("robot-controller-instance").read_text()
    )
    for directive in ("LoadCredential", "SetCredential"):
        assert re.findall(rf"(?m)^{directive}=(\w+)", UNIT.read_text()) == [*offered, "tools"]


@pytest.mark.parametrize("start", ["tools_", "tools/"], ids=["from systemd", "by hand"])
def test_the_launcher_gives_each_tool_its_key(tmp_path, start):
    launcher = shutil.copy(UNIT.with_name("robot-controller-instance"), tmp_path)
    (tmp_path / "python").touch(0o755)
    key = tmp_path / f"keys/{start}Book-tour"
    key.parent.mkdir(parents=True)
    key.write_text("secret\n")
    (tmp_path / f"keys/{start}blank").write_text("\n")
    Path("settings.toml").write_text('tools.Book-tour.url = "http://127.0.0.1:1"')
    (tmp_path / "python").write_text(
        f"#!{sys.executable}\nfrom robot_controller.config.loading import load_settings\n"
        "print(*(tool.key_file for tool in load_settings('settings.toml').tools.values()))"
    )
    variables = os.environ | {"CONFIGURATION_DIRECTORY": str(tmp_path)}
    shown = subprocess.check_output(["sh", launcher, "hall", "run"], env=variables, text=True)
    assert shown == f"{key}\n"


@pytest.mark.parametrize("variables", [{"INSTANCE": "../x"}, {"PYTHON": "absent"}])
def test_the_installer_refuses_before_it_writes(tmp_path, variables):
    result = install(tmp_path / "root", **variables)
    assert result.returncode == 2 and next(iter(variables)) in result.stderr
    assert not (tmp_path / "root").exists()


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_installed_service_runs_with_and_without_a_key(tmp_path):
    root, folder = tmp_path / "root", tmp_path / "root/etc/robot-controller/hall"
    result = install(root)
    assert result.returncode == 0, result.stderr
    assert "robots/hall" in (folder / "settings.toml").read_text()
    assert (folder / "keys").stat().st_mode & 0o077 == 0
    program = root / "opt/robot-controller"
    assert [path for path in program.rglob("*") if not path.stat().st_mode & 0o004] == []

    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("=/opt/", f"={root}/opt/"))
    verify = ["systemd-analyze", "verify", str(unit).replace("@", "@hall")]
    verified = subprocess.run(verify, capture_output=True, text=True)
    assert verified.returncode == 0 and "robot-controller" not in verified.stderr

    for key, header in (("\n", None), ("sk-test\r\n", "Bearer sk-test")):
        (folder / "keys/model").write_text(key)
        async with ModelServer(INSTANT) as server:
            (folder / "settings.toml").write_text(
                f"robot = {{api = 'realtime', realtime_port = {free_port()}}}\n"
                f"model.base_url = '{server.url}'\nweb.port = {free_port()}\n"
            )
            await run_as_systemd_would(program, folder, lambda: server.lookups)
            assert server.lookups[0][0].get("Authorization") == header
    shutil.rmtree(root)


async def run_as_systemd_would(program, folder, done):
    Path("notify").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind("notify")
        notify.settimeout(60)

        async def hear(words):
            while words not in await asyncio.to_thread(notify.recv, 4096):
                pass

        variables = {
            "PATH": os.defpath,
            "NOTIFY_SOCKET": "notify",
            "WATCHDOG_USEC": "30000000",
            "CONFIGURATION_DIRECTORY": str(folder),
            "CREDENTIALS_DIRECTORY": str(folder / "keys"),
            "STATE_DIRECTORY": os.getcwd(),
        }
        command = [program / "bin/robot-controller-instance", "hall", "run"]
        with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL) as service:
            try:
                for words in (b"READY=1", b"Cannot reach the robot", b"WATCHDOG=1"):
                    await hear(words)
                await until(done)
            finally:
                service.terminate()
            await hear(b"STOPPING=1")
    assert service.returncode == 0
