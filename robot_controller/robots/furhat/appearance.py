"""Chooses a voice and a face among those that a robot has, and puts them on."""

import asyncio
import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Sequence

from robot_controller.robots.base import Setup
from robot_controller.robots.furhat.connection import Connection, Faces, Refused, Voice


def find_voice(wanted: str, voices: Sequence[Voice], language: str) -> Voice | None:
    """By id, by name or by words of either, whatever the case and punctuation."""
    words = _words(wanted)
    for matches in (
        [voice for voice in voices if words == _words(voice.id)],
        [voice for voice in voices if words == _words(voice.name)],
        [voice for voice in voices if words <= _words(voice.id)],
        # An id from the Realtime API, on the Remote API, which lists only names.
        [voice for voice in voices if _words(wanted.partition(" (")[0]) == _words(voice.name)],
    ):
        if words and matches:
            return min(matches, key=lambda voice: _rank(voice, language))
    return None


def voice_for(language: str, voices: Sequence[Voice], current: str | None) -> Voice | None:
    """The current voice if it speaks the language, or else the best one that does."""
    fluent = [voice for voice in voices if _speaks(voice, language)]
    return min(fluent, key=lambda v: (v.id != current, _rank(v, language)), default=None)


def find_face(wanted: str, faces: Sequence[str]) -> str | None:
    words = _words(wanted)
    matches = [face for face in faces if words and words <= _words(face)]
    return min(matches, key=lambda face: len(_words(face)), default=None)


def near_matches(wanted: str, names: Iterable[str]) -> str:
    def likeness(name: str) -> float:
        parts = (name, *re.findall(r"[^\W\d_]+", name))
        return max(difflib.SequenceMatcher(a=wanted.lower(), b=p.lower()).ratio() for p in parts)

    return ", ".join(f'"{name}"' for name in sorted(names, key=likeness, reverse=True)[:3])


class Appearance:
    """Sets the voice and face. It outlives connections, to give a rebooted robot its voice back."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._usual_voices: dict[str, str] = {}
        """By language, those that were chosen on the robot."""
        self._borrowed_voice: str | None = None
        """The one in use if it was our choice, and so says nothing of what its owners want."""
        self._usual_face: str | None = None
        self._borrowed_face: str | None = None

    async def set_voice(self, connection: Connection, setup: Setup, already_set: set[str]) -> bool:
        """Return False if a better voice may yet appear, as cloud voices do after a boot.

        `already_set` remembers what this connection last set, for an API that does not tell.
        """
        current, voices = None, list[Voice]()
        with contextlib.suppress(Refused):
            current, voices = await connection.voices()
        if not voices:
            will_do = not setup.voice and f"({_tag(setup.language)[0]}-" in (current or "")
            if not (will_do or already_set):
                await self._request_unlisted_voice(connection, setup, already_set)
            return will_do
        by_id = {voice.id: voice for voice in voices}
        if current in by_id and current != self._borrowed_voice:
            self._note_choice(by_id[current], by_id)
        usual_id = self._usual_voices.get(_tag(setup.language)[0])
        usual = by_id.get(usual_id or "")
        stand_in = usual or voice_for(setup.language, voices, None)
        found = find_voice(setup.voice, voices, setup.language) if setup.voice else usual
        if found is None and setup.voice:
            # A robot may have a thousand.
            near = await asyncio.to_thread(near_matches, setup.voice, [v.id for v in voices])
            self._notify(
                f'The robot has no voice "{setup.voice}". The nearest are {near}. Correct the '
                "setting, unless it is a cloud voice that has yet to load after a boot."
            )
        elif stand_in is None and found is None:
            self._notify(
                f"The robot has no voice for {setup.language}, so it keeps the one it has. "
                "Check that it is online, since most voices come from the cloud."
            )
        voice = found or stand_in
        if voice is None:
            return False
        self._borrowed_voice = None if voice is usual else voice.id
        if voice.id not in ({current} if current else already_set):
            await connection.set_voice(voice)
            already_set.clear()
            already_set.add(voice.id)
        return found is not None or (not (setup.voice or usual_id) and _is_neural(voice))

    def _note_choice(self, voice: Voice, available: dict[str, Voice]) -> None:
        """While the usual voice has yet to load, the one in use is the robot's own stand-in."""
        language = _tag(voice.language)[0]
        if self._usual_voices.get(language, voice.id) in available:
            self._usual_voices[language] = voice.id

    async def _request_unlisted_voice(
        self, connection: Connection, setup: Setup, already_set: set[str]
    ) -> None:
        try:
            await connection.request_voice(setup)
            already_set.add(setup.voice or setup.language)
        except Refused:
            self._notify(
                "The robot lists no voices, so it may keep the one it has. Check that it is "
                "online, and write [voice] name as its web interface does."
            )

    async def set_face(self, connection: Connection, setup: Setup) -> None:
        """With none asked for, it only takes off one that it put on earlier."""
        if setup.face is None:
            if self._usual_face is not None:
                await connection.set_face(self._usual_face)
            elif self._borrowed_face is not None:
                self._notify(
                    f'The robot keeps the face "{self._borrowed_face}", since it did not tell '
                    "which it had before. Set [voice] face, to have one to go back to."
                )
            self._usual_face = self._borrowed_face = None
            return
        faces = Faces()
        with contextlib.suppress(Refused):
            faces = await connection.faces()
        face = find_face(setup.face, faces.available) if faces.available else setup.face
        if face is None:
            near = near_matches(setup.face, faces.available)
            self._notify(f'The robot has no face "{setup.face}". The nearest are {near}.')
            return
        self._usual_face = self._usual_face or faces.current
        before, self._borrowed_face = self._borrowed_face, face
        try:
            await connection.set_face(face)
        except Refused:
            self._borrowed_face = before
            self._notify(
                f'The robot has no face "{face}". Write it as its web interface does, with the '
                'same capitals, such as "adult - Alex".'
            )


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def _tag(language: str) -> list[str]:
    return re.split("[-_]", language.lower())


def _speaks(voice: Voice, language: str) -> bool:
    return _tag(voice.language)[0] == _tag(language)[0]


def _rank(voice: Voice, language: str) -> tuple[bool, ...]:
    same_region = _tag(voice.language) == _tag(language)
    return not _speaks(voice, language), not same_region, not _is_neural(voice)


def _is_neural(voice: Voice) -> bool:
    return "neural" in voice.id.lower()
