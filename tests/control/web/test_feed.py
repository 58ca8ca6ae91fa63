import asyncio
import json

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.content import Message, Picture
from robot_controller.control.web import history, sockets
from robot_controller.control.web.history import History, Item
from robot_controller.events import (
    CommandHandled,
    Hearing,
    Notice,
    StatusChanged,
    TimelineChanged,
    Timings,
    TurnFinished,
    VisitEnded,
    VisitStarted,
)
from robot_controller.memory.entries import Frame, Heard
from robot_controller.models.base import Usage
from robot_controller.vision.base import Keyframe

STARTED = VisitStarted("v", "Zoë", None, {})
ENDED = VisitEnded("v", "operator", 1, 1.0)


def picture(data):
    return Picture.of(data, 640, 480)


def frame(data):
    return Frame(Keyframe(0, picture(data), picture(b"small " + data), "refresh"), at=0)


def turn(*parts):
    prompt = (Message("user", parts),)
    about = ("v", 1, "answer", "spoken", "Hi", "Hello.", "Hello.", "en-US")
    return TurnFinished(*about, Timings(0, 0.7), Usage(), prompt=prompt)


async def test_a_late_console_sees_the_visit_so_far(start_site):
    async with start_site() as site:
        await site.publish(
            StatusChanged("idle", "automatic", "automatic", "en-US"),
            STARTED,
            StatusChanged("listening", "automatic", "automatic", "en-US", "v"),
            Hearing("v", "h"),
            Hearing("v", "hi"),
            TimelineChanged("v", Heard("Hi", at=1)),
            turn("Look:", picture(b"seen")),
        )
        events = {event["type"]: event for event in await site.so_far()}
        assert len(events) == len(await site.so_far())
        assert events["status_changed"]["state"] == "listening"
        assert events["hearing"]["text"] == "hi"
        assert events["timeline_changed"]["entry"]["text"] == "Hi"
        assert events["turn_finished"]["prompt"] == []

        ((text, shown),) = [m["parts"] for m in json.loads((await site.ask("prompts/v/1"))[1])]
        assert text == "Look:"
        assert await site.ask(f"pictures/{shown['picture']}") == (200, b"seen")


async def test_nothing_of_a_visit_is_kept_once_it_ends(start_site):
    late = CommandHandled("v", "attach", "web", False, {"source": "Zoë.jpg"})
    async with start_site() as site:
        await site.publish(
            STARTED,
            TimelineChanged("v", Heard("I am Zoë", at=1)),
            TimelineChanged("v", frame(b"face")),
            turn("I am Zoë", picture(b"face")),
            ENDED,
            late,
            Notice("Too long.", subject="Zoë.pdf"),
        )
        assert "Zoë" not in str(await site.so_far())
        await site.publish(VisitStarted("next", None, None, {}), late)
        assert "Zoë" not in str(await site.so_far())
        assert (await site.ask("prompts/v/1"))[0] == 404
        assert (await site.ask(f"pictures/{picture(b'face').id}"))[0] == 404


async def test_open_consoles_are_not_told_of_another_visitor(start_site):
    async with start_site() as site:
        await site.publish(STARTED, ENDED, VisitStarted("next", None, None, {}))
        async with site.connect() as socket:
            await socket.receive_json()
            site.bus.publish(Hearing("v", "I am Zoë"))
            site.bus.publish(CommandHandled("next", "new_visit", "web", False, {}, "No Zoë."))
            while not (batch := await socket.receive_json()):
                pass
        assert [(each["type"], each["error"]) for each in batch] == [("command_handled", None)]


async def test_open_consoles_hear_of_the_visit_that_a_shutdown_ends(start_site):
    async with start_site() as site:
        socket = await site.connect()
        site.bus.publish(ENDED)
    assert "visit_ended" in [event["type"] async for batch in socket for event in batch.json()]


async def test_a_replaced_frame_is_kept_only_for_a_reply_that_saw_it(start_site):
    seen, unseen, newest = frame(b"seen"), frame(b"unseen"), frame(b"newest")
    async with start_site() as site:
        await site.publish(
            STARTED,
            TimelineChanged("v", seen),
            turn(seen.keyframe.full),
            TimelineChanged("v", unseen, (seen.id,)),
            TimelineChanged("v", newest, (unseen.id,)),
        )
        assert [e["entry"]["id"] for e in await site.so_far() if "entry" in e] == [newest.id]
        paths = [f"pictures/{each.keyframe.full.id}" for each in (seen, unseen, newest)]
        assert [(await site.ask(path))[0] for path in paths] == [200, 404, 200]


async def test_a_stalled_browser_is_cut_off_and_the_others_miss_nothing(start_site, monkeypatch):
    monkeypatch.setattr(sockets, "MAX_BACKLOG", 20)
    async with start_site() as site, site.connect() as stalled, site.connect() as quick:
        await quick.receive_json()
        for number in range(150):
            site.bus.publish(Notice(str(number), subject="x" * 200_000))
            while not (batch := await quick.receive_json()):
                pass
            assert [event["text"] for event in batch] == [str(number)]
        async with asyncio.timeout(30):
            assert len([message async for message in stalled]) < 150


async def test_the_number_of_consoles_is_bounded(start_site, monkeypatch):
    monkeypatch.setattr(sockets, "MAX_BROWSERS", 1)
    async with start_site() as site, site.connect():
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            await site.connect()


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.lists(st.integers(1, 12)))))
def test_history_stays_within_bounds_and_holds_just_the_pictures_in_use(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "MAX_ITEMS", 5)
        patch.setattr(history, "MAX_BYTES", 40)
        kept = History()
        for adding, key, sizes in steps:
            if adding:
                kept.add(key, Item(b"{}", tuple(picture(bytes(size)) for size in sizes)))
            else:
                kept.drop([key])
            items = kept.items.values()
            assert kept.pictures == {p.id: p.jpeg for item in items for p in item.pictures}
            assert len(items) <= 5
            assert 2 * len(items) + sum(map(len, kept.pictures.values())) <= 40
