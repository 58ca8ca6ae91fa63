"""All the voices of our own that the conditions and languages ask for."""

import asyncio
from functools import partial
from typing import NoReturn

from robot_controller.audio.engine import Engine
from robot_controller.audio.piper import USUAL_VOICES, Piper
from robot_controller.audio.synthesis import OwnVoice
from robot_controller.concurrency import Channel
from robot_controller.config.settings import Settings
from robot_controller.config.voice import VoiceSettings
from robot_controller.errors import UsageError
from robot_controller.events import EventBus, Notice


def engines_for(settings: Settings) -> dict[tuple[VoiceSettings, str], Engine]:
    """The engines that the settings name. It reads files, and raises `UsageError`."""
    engines = {}
    for condition in (None, *settings.conditions):
        voice = settings.for_condition(condition).voice
        for language in (voice.language, *voice.names):
            if engine := _engine(voice, language):
                engines[voice, language] = engine
            elif voice.engine != "robot":
                raise UsageError(f"Piper has no usual voice for {language}. Set [voice] name.")
    return engines


def _engine(settings: VoiceSettings, language: str) -> Engine | None:
    name = settings.name_for(language)
    if settings.engine == "piper":
        name = name or USUAL_VOICES.get(language.partition("-")[0])
        return Piper(name) if name else None
    if settings.engine == "server":
        from robot_controller.audio.server import SpeechServer  # its client is slow to import

        if settings.base_url is None:
            raise UsageError('[voice] engine = "server" needs base_url, the server\'s address.')
        name = name or settings.name or "alloy"
        return SpeechServer(settings.base_url, settings.model, name, settings.read_key())
    return None


class OwnVoices:
    """Starts each voice once, and reports their health. It raises `UsageError` on bad settings."""

    def __init__(self, settings: Settings, bus: EventBus, patience: float = 3.0) -> None:
        self._bus, self._patience = bus, patience
        self._voices: dict[Engine, OwnVoice] = {}
        self._unstarted: Channel[OwnVoice] = Channel(1000)
        self._problems: dict[Engine, str | None] = {}
        self._chosen: dict[tuple[VoiceSettings, str], OwnVoice | None] = {
            use: self._voice_of(engine) for use, engine in engines_for(settings).items()
        }

    def voice_for(self, settings: VoiceSettings | None, language: str) -> OwnVoice | None:
        """The voice, which starts if it is new, or None if the robot is to use its own."""
        if settings is None or settings.engine == "robot":
            return None
        if (settings, language) not in self._chosen:
            try:
                engine = _engine(settings, language)
                problem = f"Piper has no usual voice for {language}. Name one under [voice.names]."
            except UsageError as error:
                engine, problem = None, str(error)
            self._chosen[settings, language] = self._voice_of(engine) if engine else None
            if engine is None:
                self._tell(f"{problem} The robot's voice is used instead.")
        return self._chosen[settings, language]

    def forget(self) -> None:
        for voice in self._voices.values():
            voice.forget()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task((await anext(self._unstarted)).run())

    def _voice_of(self, engine: Engine) -> OwnVoice:
        if engine not in self._voices:
            report = partial(self._report, engine)
            self._voices[engine] = OwnVoice(engine, report, self._tell, self._patience)
            self._unstarted.put(self._voices[engine])
        return self._voices[engine]

    def _report(self, engine: Engine, problem: str | None) -> None:
        self._problems[engine] = problem
        if first := next(filter(None, self._problems.values()), None):
            self._bus.report("voice", False, f"{first} The robot's voice stands in.")
        else:
            self._bus.report("voice", True, "; ".join(map(str, self._problems)))

    def _tell(self, text: str) -> None:
        self._bus.publish(Notice(text))
