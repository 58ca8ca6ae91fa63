"""Where people are, and which reports of them are news."""

import contextlib
import io
from dataclasses import replace

import pytest
from PIL import Image
from pytest import approx

from robot_controller.robots.base import PeopleSeen, Person
from robot_controller.robots.furhat.people import Tracker, read_box, read_person
from robot_controller.simulator.furhat import Quirk, Visitor
from tests.support.furhat import FAST, connected
from tests.support.running import until

STILL = Person("user-1", 1.0, bearing=0, turned=0, box=(0.4, 0.2, 0.1, 0.1))


def in_view(rig):
    return rig.of(PeopleSeen)[-1].people if rig.of(PeopleSeen) else ()


@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_bearing_turn_and_face_are_reported(api):
    picture = io.BytesIO()
    Image.new("RGB", (320, 240)).save(picture, "JPEG")
    async with connected(api) as rig, contextlib.aclosing(rig.robot.frames()) as frames:
        rig.simulated.show(picture.getvalue())
        await anext(frames)
        rig.simulated.set_people(Visitor("b", 2, angle=-20), Visitor("a", 1, angle=25, turned=-70))
        await until(lambda: in_view(rig) and all(person.box for person in in_view(rig)))
        near, far = in_view(rig)
    assert (near.bearing, near.turned, far.bearing, far.turned) == approx((25, -70, -20, 0))
    assert near.box == approx((0.7, 64 / 240, 0.1, 32 / 240))
    assert far.box[0] == approx(0.275)


def test_what_is_not_reported_is_not_guessed():
    assert read_person({"id": "a", "distance": 2}) == Person("a", 2)
    user = {"id": "a", "location": {"x": 0, "z": 1}, "rotation": {"x": 0, "y": 0, "z": 0}}
    assert read_person(user) == Person("a", 1, bearing=0)
    assert read_person({"id": "a", "distance": float("nan")}) is None


def test_a_box_stays_inside_the_frame():
    assert read_box({"x": -64, "y": 240, "w": 128, "h": 480}, b"") == (0, 0.5, 0.1, 0.5)
    assert read_box({"x": 700, "y": 0, "w": 50, "h": 50}, b"") is None


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ({"bearing": 2}, {"bearing": 6}),
        ({"turned": -5}, {"turned": -30}),
        ({"box": (0.41, 0.2, 0.1, 0.1)}, {"box": (0.5, 0.2, 0.1, 0.1)}),
        ({}, {"box": None}),
    ],
)
def test_only_a_material_change_is_news(small, large):
    tracker = Tracker()
    news = [tracker.news((replace(STILL, **change),), 0) for change in ({}, small, large)]
    assert news == [(STILL,), None, (replace(STILL, **large),)]


@pytest.mark.parametrize(
    ("id", "jitter", "changes"),
    [("user-1", 0.003, {2.9: 0, 6.9: 1}), ("user-1", 0, {}), ("virtual-user-1", 0.003, {})],
)
def test_a_frozen_person_is_gone_only_on_a_robot_whose_reports_jitter(id, jitter, changes):
    tracker, seen = Tracker(), {}
    for tenth in range(100):
        person = Person(id, 1 + jitter * (min(tenth, 19) % 2))
        if (news := tracker.news((person,), tenth / 10 + tenth * 1e-9)) is not None:
            seen[tenth / 10] = len(news)
    assert seen == {0: 1} | changes


@pytest.mark.slow
@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_someone_who_left_is_dropped_while_the_robot_still_reports_them(api):
    timing, quirks = replace(FAST, linger=1e6), [Quirk.JITTERING_USERS, Quirk.LINGERING_USERS]
    async with connected(api, timing=timing, quirks=quirks) as rig:
        rig.simulated.set_people(Visitor())
        await rig.simulated.speak("A while.", word_seconds=90)
        assert in_view(rig)
        rig.simulated.set_people()
        await until(lambda: not in_view(rig))
