import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.footage import Thing, hold_up, with_noise
from robot_controller.vision.difference import View
from robot_controller.vision.keyframes import ByChange, ByClock
from tests.support.scenes import SKIN, room, with_person

ROOM = room()
PERSON = with_person(ROOM)
RED = Thing((30, 30, 200), 0.2, 0.4)


class Watcher:
    """Shows a selector ten frames a second."""

    def __init__(self, first=PERSON, selector=None):
        self.selector = selector or ByChange()
        self.count = 0
        self.show([first])

    def show(self, frames):
        """The reason and the index of each frame that is kept."""
        start, kept = self.count, []
        for frame in frames:
            if choice := self.selector.offer(View.of(frame, self.count / 10)):
                self.selector.keep(choice)
                kept.append((choice.reason, round(choice.view.at * 10) - start))
            self.count += 1
        return kept

    def reasons(self, frames):
        return [reason for reason, _ in self.show(frames)]

    def look(self, refresh=True):
        if choice := self.selector.look(refresh=refresh):
            self.selector.keep(choice)
            return choice.reason
        return None


def fidgeting(index):
    hand = round(25 * math.sin(index / 2)), round(160 + 35 * math.cos(index / 3))
    return with_person(ROOM, 150 + round(8 * math.sin(index / 4)), hand)


def flickering(index):
    bands = 1 + 0.06 * np.sin(np.arange(240) / 12 + 2 * index)
    return (PERSON * bands[:, None, None]).astype(np.uint8)


@pytest.mark.parametrize(
    "draw",
    [
        lambda index: with_noise(PERSON, 12),
        lambda index: cv2.convertScaleAbs(PERSON, alpha=1 + 0.3 * math.sin(index / 4)),
        flickering,
        fidgeting,
    ],
    ids=["noise", "exposure", "flicker", "fidgeting"],
)
def test_what_brings_nothing_new_costs_no_keyframe(draw):
    assert Watcher().show(map(draw, range(40))) == []


@settings(max_examples=25)
@given(
    colour=st.sampled_from([(30, 30, 200), (40, 170, 40), (15, 15, 15), (200, 60, 160)]),
    x=st.floats(0, 1),
    y=st.floats(0, 1),
    shape=st.sampled_from(["square", "disc", "bar", "label"]),
)
def test_a_small_thing_is_kept_promptly_anywhere_while_the_person_moves(colour, x, y, shape):
    watcher = Watcher(fidgeting(0))
    watcher.show(map(fidgeting, range(1, 4)))
    kept = watcher.show(hold_up(fidgeting(i), Thing(colour, x, y, shape)) for i in range(4, 8))
    assert [reason for reason, _ in kept] == ["change"]


def test_a_thing_that_differs_only_in_hue_is_kept():
    shown = hold_up(PERSON, Thing((165, 160, 197), 0.2, 0.4))
    grey = [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (PERSON, shown)]
    assert cv2.absdiff(*grey).max() <= 1
    assert Watcher().show([shown] * 5) == [("change", 1)]


def test_putting_down_is_a_return_and_showing_again_is_a_change():
    watcher = Watcher()
    watcher.show([PERSON] * 30)
    for _ in range(3):
        assert watcher.reasons([hold_up(PERSON, RED)] * 10) == ["change"]
        assert watcher.reasons([PERSON] * 8) == ["return"]


def test_a_thing_that_was_there_at_first_is_a_change_when_it_is_shown_again():
    watcher = Watcher(hold_up(PERSON, RED))
    watcher.show([hold_up(PERSON, RED)] * 5 + [PERSON] * 20)
    assert watcher.reasons([hold_up(PERSON, RED)] * 5) == ["change"]


def test_one_thing_swapped_for_another_is_a_change():
    watcher = Watcher(hold_up(PERSON, RED))
    assert watcher.reasons([hold_up(PERSON, Thing((40, 170, 40), 0.2, 0.4))] * 5) == ["change"]


def test_a_thing_is_kept_once_it_is_in_focus():
    sharp = hold_up(PERSON, Thing(RED.colour, 0.2, 0.4, "label"))
    focusing = [cv2.GaussianBlur(sharp, (0, 0), sigma) for sigma in (3, 1.5, 0.8)]
    [(_, index)] = Watcher().show(focusing + [sharp] * 5)
    assert index >= 3


@pytest.mark.parametrize("area", [0.015, 0.08])
def test_a_thing_that_is_waved_for_a_second_is_kept(area):
    waved = [hold_up(ROOM, Thing(RED.colour, 0.2 + i % 3 / 8, 0.4, area=area)) for i in range(10)]
    reason, index = Watcher(ROOM).show(waved + [ROOM] * 5)[0]
    assert reason == "change" and index < 10


def test_walking_in_ends_with_a_keyframe_at_rest_and_walking_out_with_one_of_the_room():
    watcher = Watcher(ROOM)
    walk = [with_person(ROOM, x) for x in range(-30, 150, 15)]
    for frames, end in ((walk, PERSON), (walk[::-1], ROOM)):
        kept = watcher.show(frames + [end] * 10)
        assert len(kept) <= 2 and kept[-1][1] >= len(walk)


def test_each_thing_that_crosses_the_view_is_kept_even_after_one_of_its_colour():
    def belt(index):
        frame = ROOM
        for x in (1 - index / 25, 1.6 - index / 25):
            frame = hold_up(frame, Thing((40, 170, 40), x, 0.6, area=0.02)) if 0 < x < 1 else frame
        return frame

    kept = Watcher(ROOM).show(map(belt, range(50)))
    assert [reason for reason, _ in kept] == ["change", "change", "return"]
    assert kept[0][1] < 15 < kept[1][1] < 25


@pytest.mark.parametrize("skin", [(150, 175, 225), (120, 150, 200), (50, 70, 110), (35, 45, 70)])
def test_a_hand_that_rises_into_view_is_no_thing(skin):
    face = cv2.circle(with_person(ROOM, hand=(0, 400)), (150, 75), 24, skin, -1)
    waving = cv2.circle(face.copy(), (60, 150), 20, skin, -1)
    assert Watcher(face).show(([waving] * 10 + [face] * 10) * 2) == []


def test_a_hand_that_never_rests_gives_a_look_nothing():
    watcher = Watcher()
    waving = [cv2.circle(PERSON.copy(), (60, 40 + 15 * i), 20, SKIN, -1) for i in range(9)]
    assert watcher.show([*waving, PERSON]) == []
    assert watcher.look() is None


@pytest.mark.parametrize("frame", [ROOM // 12, room(640, 360)], ids=["lights off", "new shape"])
def test_a_wholly_different_picture_is_a_change(frame):
    assert Watcher().reasons([frame] * 6) == ["change"]


def test_a_look_takes_what_is_still_settling_once():
    watcher = Watcher()
    assert watcher.show([hold_up(PERSON, RED)]) == []
    assert [watcher.look(refresh=False), watcher.look()] == ["change", None]
    assert watcher.show([hold_up(PERSON, RED)] * 5) == []


def test_a_thing_that_a_look_caught_on_its_way_up_is_kept_again_at_rest():
    watcher = Watcher()
    watcher.show([hold_up(PERSON, Thing(RED.colour, 0.2, 0.7))])
    assert watcher.look() == "change"
    rising = [hold_up(PERSON, Thing(RED.colour, 0.2, y)) for y in [0.62] + [0.5] * 8]
    assert watcher.show(rising) == [("change", 2)]


def test_a_look_refreshes_only_an_old_keyframe_that_looks_different():
    watcher = Watcher()
    moved = with_person(ROOM, hand=(20, 130))
    watcher.show([moved] * 5)
    assert watcher.look() is None
    watcher.show(with_noise(PERSON, 4) for _ in range(15))
    assert watcher.look() is None
    watcher.show([moved])
    assert [watcher.look(refresh=False), watcher.look(), watcher.look()] == [None, "refresh", None]


def test_a_thing_that_a_refresh_happened_to_catch_is_still_noticed():
    watcher = Watcher()
    watcher.show([PERSON] * 20)
    speck = hold_up(PERSON, Thing(RED.colour, 0.2, 0.4, area=0.006))
    watcher.show([speck])
    assert watcher.look() == "refresh"
    assert watcher.reasons([hold_up(PERSON, Thing(RED.colour, 0.2, 0.4, area=0.011))] * 5) == [
        "change"
    ]


def test_the_clock_takes_frames_whatever_they_show():
    watcher = Watcher(selector=ByClock(2))
    assert watcher.show([ROOM] * 45) == [("clock", 19), ("clock", 39)]
    assert watcher.look() is None
