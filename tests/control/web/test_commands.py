import asyncio
import io

from robot_controller.attachments.limits import MAX_BYTES
from robot_controller.commands import Attach, Steer
from robot_controller.errors import CommandError
from robot_controller.events import VisitEnded, VisitStarted


async def test_a_command_is_carried_out_or_refused_with_its_reason(start_site):
    async with start_site() as site:
        order = {"command": "steer", "text": "Kort, tack.", "keep": True}
        assert await site.ask("commands", "POST", json=order) == (204, b"")
        assert site.commands == [(Steer(text="Kort, tack.", keep=True), "web")]
        site.refusal = CommandError("Not now.")
        assert await site.ask("commands", "POST", json=order) == (400, b"Not now.")


async def test_what_was_meant_for_one_visitor_never_reaches_the_next(start_site):
    begun, ended = asyncio.Event(), asyncio.Event()

    async def slowly():
        yield bytes(40_000_000)  # more than the sockets hold, so the server has begun to read
        begun.set()
        await ended.wait()
        yield b"the rest"

    async with start_site() as site:
        await site.publish(VisitStarted("v", None, None, {}))
        (mark,) = [each["mark"] for each in await site.so_far() if each["type"] == "visitor"]
        upload = asyncio.create_task(site.ask("attachments", "POST", data=slowly()))
        await begun.wait()
        await site.publish(VisitEnded("v", "left", 0, 1), VisitStarted("next", None, None, {}))
        ended.set()
        assert (await upload)[0] == 409
        answer = await site.ask(f"commands?visitor={mark}", "POST", json={"command": "consent"})
        assert answer == (409, b"The visit ended before that arrived.")
        assert site.commands == []


async def test_malformed_commands_are_refused(start_site):
    async with start_site() as site:
        for body in (
            *(b"", b"[]", b"{", b"\xff", b"[" * 90_000, b"9" * 90_000),
            b'{"command": "dance"}',
            b'{"command": "\\ud800"}',
            b'{"command": "say"}',
            b'{"command": "say", "text": "\\ud800"}',
            b'{"command": "attach", "source": "a", "data": "text"}',
        ):
            assert (await site.ask("commands", "POST", data=body))[0] == 400, body[:50]
        assert (await site.ask("commands", "POST", data=b" " * 200_000))[0] == 413
        assert site.commands == []


async def test_an_upload_at_the_limit_arrives_whole(start_site):
    data = bytes(range(250)) * (MAX_BYTES // 250)
    async with start_site() as site:
        upload = {"params": {"name": "Zoë & #1.pdf"}, "data": io.BytesIO(data)}
        assert await site.ask("attachments", "POST", **upload) == (204, b"")
        assert site.commands == [(Attach(source="Zoë & #1.pdf", data=data), "web")]


async def test_an_upload_past_the_limit_is_refused_even_with_no_stated_length(start_site):
    async def chunks():
        for _ in range(51):
            yield bytes(1_000_000)

    async with start_site() as site:
        answer = await site.ask("attachments?name=big.pdf", "POST", data=chunks())
        assert answer == (413, b"big.pdf is over the limit of 50 MB.")
        assert site.commands == []
