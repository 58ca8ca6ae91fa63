import asyncio
import gzip

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable
from robot_controller.attachments.download import download
from robot_controller.attachments.loader import Loader
from robot_controller.config.attachments import AttachmentSettings
from robot_controller.errors import AttachmentError
from tests.support.files import RED, outline, swatch
from tests.support.running import free_port


@pytest.fixture
async def site():
    async def answer(request):
        server.asked.append(request.path)
        match request.path:
            case "/my cat.txt":
                return web.Response(body=swatch())
            case "/moved":
                raise web.HTTPFound(request.query.get("to", request.path_qs))
            case "/zipped":
                body = gzip.compress(bytes(2_000_000))
                return web.Response(body=body, headers={"Content-Encoding": "gzip"})
            case "/huge" | "/cut":
                size = 10**9 if request.path == "/huge" else 100
                response = web.StreamResponse(headers={"Content-Length": str(size)})
                await response.prepare(request)
                await response.write(b"start")
                request.transport.close()
                return response
            case "/drip":
                response = web.StreamResponse()
                await response.prepare(request)
                while True:
                    await response.write(b"a")
                    await asyncio.sleep(0.01)
        raise web.HTTPNotFound

    async with RawTestServer(answer) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.port}"
        yield server


def load(url, trusted=True, **settings):
    return Loader(AttachmentSettings(**settings)).load(url, trusted=trusted)


@pytest.mark.parametrize("trusted", [True, False])
async def test_a_url_is_downloaded_once_and_told_by_content(site, trusted):
    document = await load(f"{site.url}/my%20cat.txt?key=1", trusted, allow_private_urls=not trusted)
    assert (document.name, outline(document)) == ("my cat.txt", [[RED]])
    assert site.asked == ["/my cat.txt"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_an_untrusted_url_never_reaches_a_private_address(site, host):
    with pytest.raises(AttachmentError, match="private address"):
        await load(f"http://{host}:{site.port}/my cat.txt", trusted=False)
    assert site.asked == []


async def test_the_address_after_a_redirect_is_judged_too(site):
    verdicts = iter([True, False])
    with pytest.raises(Unreadable, match="private address"):
        await download(
            f"{site.url}/moved?to=http://localhost:{site.port}/inside",
            lambda address: next(verdicts, False),
        )
    assert site.asked == ["/moved"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/gone?", "status 404"),
        ("/moved?", "redirects too many times"),
        ("/moved?to=file:///notes.txt&", "not a valid http"),
        ("/huge?", "limit of 1 MB"),
        ("/zipped?", "limit of 1 MB"),
        ("/cut?", "broke off"),
    ],
)
async def test_a_failure_names_the_file_and_cause_but_no_secret(site, monkeypatch, path, cause):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    with pytest.raises(AttachmentError, match=cause) as failure:
        await load(f"http://me:secret@127.0.0.1:{site.port}{path}key=secret")
    assert site.url + path.partition("?")[0] in str(failure.value)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("user", ["me:secret/x", "me:secret?x", "me:secret#x", "me:x@secret"])
async def test_a_malformed_url_keeps_its_password_too(user):
    with pytest.raises(AttachmentError, match=r"a\.png") as failure:
        await load(f"http://{user}@127.0.0.1:{free_port()}/a.png")
    assert "secret" not in str(failure.value)


async def test_a_dripping_server_runs_out_of_time(site, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_SECONDS", 0.1)
    with pytest.raises(AttachmentError, match="took too long"):
        await load(f"{site.url}/drip")


async def test_a_dead_link():
    with pytest.raises(AttachmentError, match="cannot be reached"):
        await load(f"http://127.0.0.1:{free_port()}/a.png")
