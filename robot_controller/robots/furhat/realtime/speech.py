"""Sends text to the robot's voice over the Realtime API, and follows what becomes of it."""

import asyncio

from robot_controller.robots.furhat.connection import Refused
from robot_controller.robots.furhat.realtime.link import Json, RealtimeLink, new_request_id
from robot_controller.robots.furhat.utterance import Utterance


class TextSpeech:
    """The utterances that the robot has been sent and has not finished, oldest first."""

    def __init__(self, link: RealtimeLink) -> None:
        self._link = link
        self._sent: dict[str, Utterance] = {}
        self._reported = asyncio.Event()
        self.reports_start = False
        """Whether this robot has been seen to send `speak.start`. Until then, none is awaited."""

    async def send(self, utterance: Utterance, *, queued: bool) -> None:
        if utterance.over.is_set():
            return
        self._sent = {id: each for id, each in self._sent.items() if not each.over.is_set()}
        self._sent[request_id := new_request_id()] = utterance
        utterance.sent = True
        await self._link.send(
            "speak.text",
            request_id=request_id,
            text=utterance.text,
            abort=not queued,
            monitor_words=True,
        )

    async def follow(self, utterance: Utterance) -> None:
        while utterance in self._sent.values():
            self._reported.clear()
            await self._reported.wait()
        if utterance.failed:
            raise Refused("The robot could not speak.")

    def receive(self, name: str, message: Json) -> None:
        self.reports_start |= name == "speak.start"
        live = [id for id, each in self._sent.items() if not each.over.is_set()]
        request_id = None if name == "listen.end" else message.get("request_id")
        if not live or request_id not in (*live, None):
            return
        utterance = self._sent[request_id or live[0]]
        failed = name == "error" or bool(message.get("failed"))
        if self._shows_sound(name, message) and not failed:
            for earlier in live[: live.index(request_id or live[0])]:
                self._end(earlier, {})
            utterance.begin()
        if name == "speak.word":
            utterance.reach(utterance.progress + 1)
        elif name in ("speak.end", "error") and request_id is not None:
            self._end(request_id, message | {"failed": failed})

    def _shows_sound(self, name: str, message: Json) -> bool:
        """A robot that does not say when its sound starts shows it in other ways."""
        if name == "listen.end":
            return not self.reports_start and message.get("cause") == "robot_speak"
        return name in ("speak.start", "speak.word", "speak.end") and not message.get("aborted")

    def _end(self, request_id: str, report: Json) -> None:
        utterance = self._sent.pop(request_id)
        if report.get("failed"):
            utterance.progress, utterance.failed = utterance.streamed, True
        elif not report.get("aborted"):
            utterance.reach(len(utterance.words))
        elif isinstance(text := report.get("text"), str):
            utterance.progress = utterance.streamed + len(text.split()) if utterance.started else 0
        self._reported.set()
