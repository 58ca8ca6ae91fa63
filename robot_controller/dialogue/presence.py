"""Decides, without I/O, whose visit it is, who spoke, and whether they spoke to the robot."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakSet

from robot_controller.config.dialogue import VisitSettings
from robot_controller.desk.attention import Attention
from robot_controller.desk.tracking import Track, Tracker, apart, same_clothes
from robot_controller.dialogue.transcripts import REPORT_DELAY
from robot_controller.robots.base import Person
from robot_controller.vision.base import Outfit

_STEP_BACK = 1.0
"""Metres beyond `near` that a visitor may drift without having left."""
_BESIDE = 0.5
"""People whose distances from the robot differ by less than this stand side by side."""
_FLICKER = 2.0
_JOINING = 3.0
"""Seconds beside a visitor after which someone has joined them, rather than come to be next."""


@dataclass(frozen=True)
class Voice:
    """What is known of whoever spoke a stretch of speech."""

    meant_for: Literal["robot", "each other", "nobody here", "unclear"]
    """It is `unclear` when a stranger is reported to speak where the visitor was expected to."""
    label: str | None = None
    track: Track | None = None


@dataclass
class _Party:
    """The people of one visit. It lasts only while one of those who began it is there."""

    began: float
    members: list[Track] = field(default_factory=list)
    joined: list[Track] = field(default_factory=list)
    speakers: set[Track | None] = field(default_factory=set)
    beside_since: dict[Track, float] = field(default_factory=dict)
    seen_at: float = -math.inf
    heard_at: float | None = None
    active_at: float = -math.inf
    said_goodbye: bool = False


class Presence:
    """Knows who is in front of the robot, and which of them the present visit belongs to."""

    def __init__(self, settings: VisitSettings, outfit_of: Callable[[Person], Outfit | None]):
        self._settings, self._outfit_of = settings, outfit_of
        self._tracker = Tracker(settings.leave_grace)
        self._attention = Attention()
        self._served: WeakSet[Track] = WeakSet()
        self._party: _Party | None = None
        self._speaker: Track | None = None
        self._refusers: list[Track] = []
        self._in_touch = True
        self._reports_people = False

    @property
    def near(self) -> list[Track]:
        """With those whose id has only just gone."""
        return [t for t in self._tracker.remembered if t.person.distance <= self._settings.near]

    @property
    def is_empty(self) -> bool:
        """Whether the robot is one that reports people, and reports none."""
        return self._reports_people and not (self._tracker.remembered or self._tracker.is_unsure)

    @property
    def refuser_is_near(self) -> bool:
        """Whether anyone around could be one who withdrew consent. In doubt, they could."""
        reach = self._settings.near + _STEP_BACK
        return any(
            track is refuser
            or (track.appeared_at > refuser.moved_at and same_clothes(track, refuser) is not False)
            for track in self._tracker.remembered
            for refuser in self._refusers
            if track.person.distance <= reach
        ) or bool(self._refusers and self._tracker.is_unsure)

    @property
    def has_newcomer(self) -> bool:
        return any(not (track in self._served or track.may_be_leaving) for track in self._here)

    @property
    def addressee(self) -> Person | None:
        """In a group, the one to look at: who is speaking, or else who spoke last."""
        if len(self._tracker.present) < 2:
            return None
        talking = (track for track in self._here if track.person.speaking)
        track = next(talking, self._speaker)
        return track.person if track and track.lost_at is None else None

    def people(self, people: Sequence[Person], now: float) -> None:
        if self._party and not self._in_touch:
            self._party.seen_at = now
        self._in_touch, self._reports_people = True, self._reports_people or bool(people)
        self._tracker.report(people, now)
        self.review(now)

    def lose_touch(self, now: float) -> None:
        """While the robot is away, nobody can be seen to have left."""
        self._tracker.lose_touch(now)
        self._in_touch = False

    def review(self, now: float, *, at_once: bool = False) -> None:
        """Call it regularly, and with `at_once` before asking about words."""
        self._tracker.review(now, self._outfit_of, at_once=at_once)
        self._attention.note(
            self._tracker.present, [t for t in self._company if t in self.near] or self.near, now
        )
        if party := self._party:
            self._gather(party, now)

    def visit_started(self, now: float, speaker: Track | None = None) -> None:
        self._party = _Party(
            now, [speaker] if speaker and speaker.lost_at is None else [], active_at=now
        )
        self._gather(self._party, now)

    def visit_ended(self, *, refused: bool) -> None:
        self._refusers = self._company if refused else []
        self._party = self._speaker = None

    def voice(self, began: float, ended: float, *, named: bool, asked: bool) -> Voice:
        """`named`: it holds the robot's name. `asked`: it follows the robot's question."""
        began -= REPORT_DELAY
        track, party = self._attention.speaker(began, ended), self._party
        company = self._company
        candidates = [track] if track else self._tracker.remembered
        far = [each for each in candidates if each.person.distance > self._settings.near]
        if not named and far and far == candidates:
            reach = math.inf if asked else self._settings.near + _STEP_BACK
            if not any(each in company and each.person.distance <= reach for each in far):
                is_next = all(each.person.distance <= reach for each in far)
                is_doubted = is_next and any(each in company for each in self.near)
                spoken = self._attention.seconds_spoken(began, ended)
                is_doubted |= any(spoken.get(each, 0) > 2 * REPORT_DELAY for each in company)
                return Voice("unclear" if is_doubted else "nobody here")
        if not (named or party) and self.is_empty:
            return Voice("nobody here")
        confers = not (named or asked) and self._attention.were_conferring(began, ended)
        label = self._label(track) if track and len(company) > 1 else None
        return Voice("each other" if confers else "robot", label, track)

    def heard(self, at: float, voice: Voice | None = None, *, goodbye: bool = False) -> None:
        if party := self._party:
            party.heard_at, party.active_at = at, max(at, party.active_at)
            party.said_goodbye = goodbye
            self._speaker = voice.track if voice else None
            party.speakers.add(self._speaker)
            for member in party.members:
                member.is_leaving = goodbye

    def last_seen(self, now: float) -> float:
        """When the visit's own people could last have been speaking."""
        party = self._party
        return min(now, max(party.seen_at, party.heard_at or -math.inf)) if party else -math.inf

    def may_be_theirs(self, began: float, now: float) -> bool:
        """Whether speech that began then may be from the visit's own people."""
        if (party := self._party) is None:
            return False
        speaker = self._attention.speaker(began, now)
        return speaker in party.members if speaker else began < party.seen_at

    def is_replaced(self, now: float, voice: Voice | None = None) -> bool:
        """Whether someone else has taken the visitor's place, so that their visit is over."""
        if (party := self._party) is None or self._tracker.is_unsure:
            return False
        speaker = voice.track if voice else None
        others = [
            t for t in self._here if t not in party.members and (voice or not t.may_be_leaving)
        ]
        strangers = [track for track in others if track not in party.joined]
        if not party.members:
            return bool(strangers)
        distances = [track.person.distance for track in self._members_in_view(party)]
        if distances:
            if party.said_goodbye and speaker in strangers:
                return True
            # One who only crosses in front, or a child who steps forward, has not taken over.
            in_front = [t for t in strangers if t.person.distance < min(distances) - _BESIDE]
            if voice:
                return bool(in_front) and speaker not in party.members
            return any(now - track.moved_at >= _JOINING for track in in_front)
        if party.said_goodbye:
            return bool(others)
        # Someone who waited beside them in silence may have been next, rather than with them.
        if voice and any(
            track is speaker or (speaker is None and track.moved_at > party.seen_at)
            for track in others
            if track in party.joined and track not in party.speakers
        ):
            return True
        return any(
            track is speaker
            or now - party.seen_at >= _FLICKER
            or any(apart(track.person, member.person) <= _BESIDE for member in party.members)
            for track in strangers
        )

    def over(self, now: float, *, busy: bool, waiting: bool) -> Literal["left", "silence"] | None:
        """Call it regularly. A `busy` robot may finish, and while `waiting` there is no silence."""
        if (party := self._party) is None:
            return None
        if busy or waiting:
            party.active_at = now
        if self.is_replaced(now):
            return "left"
        if party.members and self._in_touch and not self._tracker.is_unsure:
            # Someone who talks on from out of view, with nobody else there, has not left.
            talks_on = (party.heard_at or -math.inf) > party.seen_at + 1 and not self._here
            grace = min(_FLICKER, self._settings.leave_grace)
            away = now - party.seen_at
            if away >= grace and party.said_goodbye and not busy:
                return "left"
            if away > self._settings.leave_grace and not (talks_on or busy):
                return "left"
        return "silence" if now - party.active_at >= self._settings.silence else None

    @property
    def sees_visitor(self) -> bool:
        return bool(self._party and self._party.members)

    @property
    def joiners(self) -> int:
        return len(self._party.joined) if self._party else 0

    def describe(self) -> str | None:
        """Who is there, for the model. The robot's left and right are not known for certain."""
        company = [track for track in self._company if track in self.near]
        if len(company) < 2:
            return None
        places = ", ".join(f"{self._label(track)} {_place(track.person)}" for track in company)
        return f"{len(company)} people are with you: {places}."

    @property
    def _here(self) -> list[Track]:
        return [t for t in self._tracker.present if t.person.distance <= self._settings.near]

    @property
    def _company(self) -> list[Track]:
        return [*self._party.members, *self._party.joined] if self._party else []

    def _members_in_view(self, party: _Party) -> list[Track]:
        reach = self._settings.near + _STEP_BACK
        return [t for t in party.members if t.lost_at is None and t.person.distance <= reach]

    def _label(self, track: Track) -> str | None:
        company = self._company
        return f"Visitor {company.index(track) + 1}" if track in company else None

    def _gather(self, party: _Party, now: float) -> None:
        here = self._here
        # Someone may speak as they walk up, but one who comes later is not that speaker.
        if here and not party.members and now - (party.heard_at or now) <= _FLICKER:
            party.members, party.began = here[:1], now
        members = self._members_in_view(party)
        if members:
            party.seen_at = now
        beside = [
            track
            for track in here
            if track not in self._company
            and any(abs(track.person.distance - m.person.distance) < _BESIDE for m in members)
        ]
        party.beside_since = {track: party.beside_since.get(track, now) for track in beside}
        for track, since in party.beside_since.items():
            if now - party.began <= _FLICKER / 2:
                party.members.append(track)
            elif now - since >= _JOINING and not party.said_goodbye:
                party.joined.append(track)
        self._served |= self._company


def _place(person: Person) -> str:
    aside = (
        "" if person.bearing is None else " to one side" if abs(person.bearing) > 15 else " ahead"
    )
    return f"{round(2 * person.distance) / 2:g} m{aside or ' away'}"
