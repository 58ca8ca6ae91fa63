import asyncio
import logging

import aiohttp
import pytest
from aiohttp import web

ROUTES = [
    ("GET", ""),
    ("GET", "events"),
    ("GET", "camera"),
    ("GET", "pictures/abc"),
    ("GET", "prompts/v/1"),
    ("GET", "static/main.js"),
    ("GET", "added"),
    ("POST", "commands"),
    ("POST", "attachments"),
]


def add_route(server):
    async def added(_request):
        return web.Response(text="added")

    server.extend([web.get("/added", added)], "<p>A panel</p>")


async def test_every_route_needs_the_token_and_our_origin_and_host(start_site):
    async with start_site(prepare=add_route) as site:
        token = site.server.link.split("/")[-2]
        for method, path in ROUTES:
            order = {"method": method, "json": {"command": "stop"}}
            for wrong in (
                "/",
                "/console/",
                *(f"/console/{t}/" for t in ("é", token[:-1], token * 2)),
            ):
                assert (await site.ask(wrong + path, **order))[0] == 401
            for headers in (
                {"Origin": "http://elsewhere.test"},
                {"Origin": "null"},
                {"Origin": "http://127.0.0.1"},
                {"Host": "rebound.test", "Origin": "http://rebound.test"},
                {"Host": "127.0.0.1.rebound.test"},
                {"Host": "[broken"},
            ):
                assert (await site.ask(path, headers=headers, **order))[0] == 403
        assert site.commands == []
        assert await site.ask("added") == (200, b"added")
        assert b"<p>A panel</p>" in (await site.ask(""))[1]
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await site.connect(origin="http://elsewhere.test")


async def test_addresses_tunnels_and_named_hosts_are_ours(start_site):
    async with start_site(names=["Robot.Lab.test"]) as site:
        for host in ("localhost:9", "[::1]:8350", "192.0.2.7", "robot.lab.test:8350"):
            headers = {"Host": host, "Origin": f"http://{host}"}
            assert (await site.ask("", headers=headers))[0] == 200


async def test_answers_forbid_foreign_scripts_referrers_and_caching(start_site):
    async with start_site() as site, site.http.get(site.server.link.rstrip("/")) as response:
        assert str(response.url) == site.server.link
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "unsafe" not in response.headers["Content-Security-Policy"]
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["Cache-Control"] == "no-store"


async def test_only_the_pages_own_files_are_served(start_site):
    async with start_site() as site:
        for name in ("..%2Fserver.py", "..%2Fstatic%2Fmain.js", "missing.js", "index.html"):
            assert (await site.ask(f"static/{name}"))[0] == 404


async def test_a_one_time_link_works_once(start_site):
    async with start_site() as site:
        link = site.server.one_time_link()
        async with site.http.get(link) as first, site.http.get(link) as second:
            assert (str(first.url), second.status) == (site.server.link, 401)


async def test_a_malformed_request_does_not_put_the_token_in_the_log(start_site, caplog):
    caplog.set_level(logging.DEBUG)
    async with start_site() as site:
        path = site.server.link.removeprefix(site.root)
        await site.ask("")
        reader, writer = await asyncio.open_connection("127.0.0.1", site.settings.web.port)
        writer.write(f"GET {path} NONSENSE\r\n\r\n".encode())
        assert b"400" in await reader.readline()
        writer.close()
    assert path.split("/")[2] not in caplog.text
