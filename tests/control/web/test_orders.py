import io

from robot_controller.attachments.limits import MAX_BYTES
from robot_controller.commands import Attach, Steer
from robot_controller.errors import CommandError


async def test_a_command_is_carried_out_or_refused_with_its_reason(start_site):
    async with start_site() as site:
        order = {"command": "steer", "text": "Kort, tack.", "keep": True}
        assert await site.ask("commands", "POST", json=order) == (204, b"")
        assert site.commands == [(Steer(text="Kort, tack.", keep=True), "web")]
        site.refusal = CommandError("Not now.")
        assert await site.ask("commands", "POST", json=order) == (400, b"Not now.")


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
