import json
import os
import socket
import sys
from pathlib import Path

import pytest

from robot_controller.config.loading import load_settings
from robot_controller.control.web import server
from robot_controller.control.web.link import Link
from robot_controller.errors import UsageError
from robot_controller.events import HealthChanged, Notice
from tests.support.running import free_port, until


async def test_health_and_metrics_need_no_token(start_site):
    async with start_site() as site:
        site.bus.report("camera", False, "Unplugged.")
        site.bus.report("records", True, "/home/someone/records")
        status, body = await site.ask("/healthz", headers={"Host": "controller:8350"})
        assert status == 200
        assert json.loads(body)["components"]["camera"] == {"ok": False, "detail": "Unplugged."}
        assert json.loads(body)["components"]["records"] == {"ok": True}
        assert await site.ask("/metrics") == (200, b"turns 3\n")
        site.alive = False
        assert (await site.ask("/healthz"))[0] == 503


async def test_the_camera_gives_the_live_view_or_nothing(start_site):
    async with start_site() as site:
        assert await site.ask("camera") == (204, b"")
        site.view = b"a picture"
        assert await site.ask("camera") == (200, b"a picture")


async def test_a_port_in_use_is_named_once_and_taken_when_free(start_site, monkeypatch, tmp_path):
    monkeypatch.setattr(server, "BIND_AGAIN_AFTER", 0)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        async with start_site(port=port, wait=False) as site:
            with site.bus.subscribe() as events:
                await until(lambda: site.bus.health)
                assert list(tmp_path.rglob("console-*")) == []
                other.close()
                await site.server.listening.wait()
                fault, cure = [e for e in events.drain() if isinstance(e, HealthChanged)]
            assert f"Port {port} is in use" in fault.detail
            assert cure.ok
            assert (await site.ask(""))[0] == 200


@pytest.mark.parametrize("variable", ["STATE_DIRECTORY", "RUNTIME_DIRECTORY", "XDG_STATE_HOME"])
async def test_without_a_terminal_the_link_is_only_in_a_private_file(
    start_site, monkeypatch, tmp_path, capsys, variable
):
    monkeypatch.setenv(variable, str(tmp_path / "kept"))
    async with start_site(wait=False) as site:
        with site.bus.subscribe() as channel:
            await site.server.listening.wait()
            events = channel.drain()
    (notice,) = [event for event in events if isinstance(event, Notice)]
    file = Path(notice.text.partition(" is in ")[2])
    assert file.is_relative_to(tmp_path / "kept")
    assert file.read_text().strip() == site.server.link
    assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600
    assert site.server.link.split("/")[-2] not in f"{events}{capsys.readouterr()}"


async def test_a_terminal_gets_the_link_and_no_file(start_site, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    async with start_site() as site:
        assert site.server.link in capsys.readouterr().err
    assert list(tmp_path.rglob("console-*")) == []


async def test_the_link_outlives_a_restart_and_each_instance_has_its_own(start_site, tmp_path):
    port = free_port()
    async with start_site(port=port) as first, start_site() as other:
        assert first.server.link.split("/")[-2] != other.server.link.split("/")[-2]
    assert len(list(tmp_path.rglob("console-*"))) == 2
    async with start_site(port=port) as again:
        assert again.server.link == first.server.link


async def test_an_unwritable_folder_is_reported_and_health_still_served(
    start_site, monkeypatch, tmp_path
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "file" / "state"))
    async with start_site() as site:
        assert "Cannot keep the console's link" in site.bus.health["web"].detail
        assert (await site.ask("/healthz"))[0] == 200


def test_a_token_in_the_settings_is_used_if_it_is_long_enough():
    token = "a-token-of-my-own-choosing"
    assert Link(load_settings(web={"token": token}).web).url.endswith(f"/console/{token}/")
    with pytest.raises(UsageError, match=r"web\.token: should be 20 to 200"):
        load_settings(web={"token": "short"})


@pytest.mark.parametrize("host", ["http://127.0.0.1", "127.0.0.1:8350", "my host"])
def test_a_host_that_is_no_address_is_refused(host):
    with pytest.raises(UsageError, match=r"web\.host"):
        Link(load_settings(web={"host": host}).web)
