"""A Furhat as the dialogue knows it: always there, whatever happens to the connection."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from robot_controller.audio.clip import Clip
from robot_controller.audio.synthesis import OwnVoice
from robot_controller.audio.voices import OwnVoices
from robot_controller.concurrency import BackOff, Channel, now, race
from robot_controller.config.robot import RobotSettings
from robot_controller.events import EventBus, Notice
from robot_controller.robots.base import (
    Connected,
    Disconnected,
    Gaze,
    PeopleSeen,
    Robot,
    RobotEvent,
    Setup,
    Sound,
    SoundStarted,
    Transcript,
    VoiceHeard,
)
from robot_controller.robots.furhat.appearance import Appearance
from robot_controller.robots.furhat.connection import Connection, Faculty, Patience
from robot_controller.robots.furhat.reconnection import Reconnection
from robot_controller.robots.furhat.session import Session
from robot_controller.robots.furhat.streams import Streams
from robot_controller.robots.furhat.utterance import Utterance
from robot_controller.robots.furhat.watched import Watched
from robot_controller.robots.furhat.wishes import DEFAULT_SETUP, Wishes

_LONGEST_API_RETRY = 30.0
_CAMERA_DOUBT = 0.25
_TROUBLES: dict[Faculty, str] = {
    "listening": "The robot will not listen. Stop any other skill on it, and check its recogniser "
    "under Settings in its web interface. If it booted before its network, restart it.",
    "recognition": "People speak to the robot, but it recognises no words. Check its microphone "
    "and [voice] language. If it booted before its network, restart it.",
    "speech": "The robot's voice failed. Check that the robot is online, stop any other skill on "
    "it, and check its speech engine under Settings in its web interface.",
}
_NO_STREAMS = (
    "The robot does not play streamed sound, so its own voice stands in for [voice] engine. "
    "Enable its Realtime API, and keep its software up to date."
)


class Furhat(Robot):
    """It keeps the dialogue's wishes, and a `Session` for each connection makes them true."""

    def __init__(
        self,
        settings: RobotSettings,
        bus: EventBus,
        patience: Patience | None = None,
        voices: OwnVoices | None = None,
    ) -> None:
        settings.read_key()  # a bad key file is a usage error, not something to retry
        self._settings, self._bus, self._patience = settings, bus, patience or Patience()
        self._reconnection = Reconnection(settings, bus, self._patience)
        self._voices = voices
        self._wishes = Wishes()
        self._events: Channel[RobotEvent] = Channel(1000)
        self._appearance = Appearance(self._notify)
        self._session: Session | None = None
        self._between_visits = Watched(True)
        self._has_camera: Watched[bool | None] = Watched(None)
        self._streams = Streams()
        self._failing: set[Faculty] = set()
        self._notices: set[str] = set()

    def events(self) -> AsyncIterator[RobotEvent]:
        return self._events

    async def say(self, text: str) -> str:
        utterance = Utterance(text, self._setup.language, self._take)
        if (session := self._session) is None or not utterance.words:
            return ""
        voice = self._own_voice()
        with voice.saying(utterance.text) if voice else contextlib.nullcontext() as utterance.sound:
            await self._speak(utterance, session)
        return utterance.spoken

    async def play(self, clip: Clip) -> str:
        utterance = Utterance("", self._setup.language, self._take)
        utterance.sound = utterance.source = clip
        if self._session is not None:
            await self._speak(utterance, self._session)
        return utterance.spoken

    async def _speak(self, utterance: Utterance, session: Session) -> None:
        session.speech.add(utterance)
        if not session.connection.abilities.interruptible:
            self._deafen(True)
        try:
            await utterance.over.wait()
        except asyncio.CancelledError:
            session.speech.hush(utterance)
            raise
        finally:
            waiting = self._session.speech.unspoken if self._session else []
            if all(each.hushed.is_set() for each in waiting):
                self._deafen(False)

    def prepare(self, text: str) -> None:
        if (voice := self._own_voice()) and (plain := Utterance(text, self._setup.language).text):
            voice.prepare(plain)

    def hush(self) -> None:
        if self._session is not None:
            self._session.speech.hush(*self._session.speech.unspoken)

    def forget(self) -> None:
        self._between_visits.set(True)
        if self._voices is not None:
            self._voices.forget()

    def listen(self, wanted: bool) -> None:
        self._wishes.listening = wanted
        self._wishes.update()

    def look(self, gaze: Gaze) -> None:
        self._wishes.gaze = gaze
        self._wishes.update()

    def gesture(self, name: str) -> None:
        if self._session is not None and name in self._session.connection.abilities.gestures:
            self._session.gestures.put(name)

    def light(self, colour: str) -> None:
        self._wishes.colour.set(colour)

    def set_up(self, setup: Setup) -> None:
        self._wishes.setup = setup
        self._wishes.update()
        if self._voices is not None:
            for language in (setup.language, *setup.other_languages):
                self._voices.voice_for(setup.speech, language)  # so that it is ready in time

    async def has_camera(self) -> bool:
        async def see_a_frame() -> None:
            """That settles it sooner, on a robot that leaves the question unanswered."""
            await asyncio.sleep(_CAMERA_DOUBT)
            async with contextlib.aclosing(self.frames()) as frames:
                await anext(frames)
            self._has_camera.set(True)

        await race(self._has_camera.differs_from(None), see_a_frame())
        return bool(self._has_camera.value)

    def frames(self) -> AsyncGenerator[bytes, None]:
        return self._streams.frames()

    def sound(self, sample_rate: int) -> AsyncGenerator[Sound, None]:
        return self._streams.sound(sample_rate)

    async def run(self) -> None:
        voices = [self._voices.run()] if self._voices else []
        await race(self._reconnection.run(self._serve), *voices)

    async def _serve(self, connection: Connection) -> None:
        """Return when a better API is to be had, and raise when the connection is lost."""
        session = Session(
            connection, self._wishes, self._appearance, self._patience, self._report, self._streams
        )
        connection.emit, self._session = self._take, session
        self._failing.clear()
        self._report("listening", True)
        self._events.put(Connected(connection.abilities))
        try:
            await race(
                session.run(), self._find_camera(connection), self._until_better_api(session)
            )
        finally:
            self._session, connection.emit = None, self._take_words
            self._wishes.people = ()
            self._events.put(Disconnected())
            for utterance in session.speech.unspoken:
                utterance.over.set()
            self._streams.drop_frames()

    async def _until_better_api(self, session: Session) -> None:
        """Changing APIs can cost a sentence, so it happens only between visits."""
        if session.connection.api == "realtime" or self._settings.api != "auto":
            await asyncio.Event().wait()
        while True:
            await self._between_visits.differs_from(False)
            back_off = BackOff(self._patience.better_api, _LONGEST_API_RETRY)
            while self._between_visits.value:
                is_up = await self._reconnection.answers("realtime")
                if is_up and self._between_visits.value and not session.speech.unspoken:
                    return
                await race(back_off.pause(), self._between_visits.differs_from(True))

    async def _find_camera(self, connection: Connection) -> None:
        if not self._has_camera.value:
            is_real = not await connection.is_virtual()
            self._has_camera.set(is_real or bool(self._has_camera.value))
        await asyncio.Event().wait()

    def _take(self, event: RobotEvent) -> None:
        if (session := self._session) is None:
            return
        match event:
            case VoiceHeard() if self._wishes.microphone.value is None:
                return
            case VoiceHeard() | Transcript():
                session.hearing.heard(event)
                if isinstance(event, Transcript) and event.text:
                    self._between_visits.set(False)
            case PeopleSeen(reported):
                if (people := session.tracker.news(reported, now())) is None:
                    return
                self._wishes.people, event = people, PeopleSeen(people)
                self._wishes.update()
            case SoundStarted() if not self._setup.interruptions:
                self._deafen(True)
        self._events.put(event)

    def _take_words(self, event: RobotEvent) -> None:
        """Of a connection that is closing, only what it recognised still matters."""
        if isinstance(event, Transcript):
            self._events.put(event)

    @property
    def _setup(self) -> Setup:
        return self._wishes.setup or DEFAULT_SETUP

    def _deafen(self, deafened: bool) -> None:
        self._wishes.deafened = deafened
        self._wishes.update()

    def _own_voice(self) -> OwnVoice | None:
        """The voice of our own that is wished for, if the robot can play it."""
        if self._voices is None or self._session is None:
            return None
        voice = self._voices.voice_for(self._setup.speech, self._setup.language)
        if voice is not None and not self._session.connection.plays_sound:
            self._notify(_NO_STREAMS)
            return None
        return voice

    def _report(self, faculty: Faculty, works: bool) -> None:
        (self._failing.discard if works else self._failing.add)(faculty)
        if self._failing:
            self._bus.report("robot", False, _TROUBLES[min(self._failing)])
        elif self._session is not None:
            api = self._session.connection.api
            self._bus.report("robot", True, self._reconnection.describe(api))

    def _notify(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._bus.publish(Notice(text))
