"""The operator of both soaks, who runs a study and presses anything."""

import asyncio
import contextlib

import aiohttp

from robot_controller.commands import parse_command
from robot_controller.errors import CommandError

PHASES = [
    {"name": "warm-up", "say": "Welcome.", "prompt": "Chat about their journey.", "turns": 2},
    {
        "name": "interview",
        "questions": ["What brings you here?"],
        "follow_ups": 1,
        "wizard": {"mode": "approve"},
    },
    {"name": "free talk", "prompt": "Chat freely.", "tools": []},
]
_COMMANDS = (
    *({"command": name} for name in ("stop", "pause", "approve", "regenerate", "end_visit")),
    *({"command": name} for name in ("next", "back")),
    *({"command": "mode", "mode": mode} for mode in ("approve", "manual", "automatic")),
    *({"command": "microphone", "microphone": state} for state in ("open", "closed")),
    *({"command": name, "text": "{word}"} for name in ("say", "steer", "note", "hear", "marker")),
    {"command": "language", "language": "sv-SE"},
    {"command": "speak_now", "text": "{word}"},
    {"command": "note", "key": "guest", "speak": True, "text": "{word}"},
    {"command": "gesture", "name": "Nod"},
    {"command": "new_visit"},
)


class Operator:
    """`send` takes a command as plain data, and says nothing of a refusal."""

    def __init__(self, send, chance):
        self._send, self._chance = send, chance
        self.decisions = 0

    async def decide(self, word):
        """Deal with a proposed reply."""
        self.decisions += 1
        edit, accept = {"command": "approve", "text": f"Indeed, {word}."}, {"command": "approve"}
        await self._send(self._chance.choice([accept] * 4 + [edit, {"command": "regenerate"}]))

    async def meddle(self, word):
        chance = self._chance
        for command in chance.choices(_COMMANDS, k=chance.randint(1, 6)):
            await asyncio.sleep(chance.choice([0, 0.01, chance.uniform(0, 4)]))
            await self._send(command | ({"text": word} if "text" in command else {}))
        await asyncio.sleep(chance.uniform(0, 3))
        await self._send({"command": "resume"})
        await self._send({"command": "mode", "mode": "automatic"})
        await self._send({"command": "microphone", "microphone": "automatic"})

    async def admit(self, participant):
        await self._send({"command": "new_visit", "participant": participant})

    async def dismiss(self):
        """End a participant's visit, and open to the public again."""
        how = self._chance.choice(
            [{"command": "end_visit"}, {"command": "consent", "given": False}]
        )
        for command in (how, {"command": "new_visit"}, {"command": "end_visit"}):
            await self._send(command)


class WebConsole:
    """It stays open, and knows the robot's state."""

    def __init__(self, http, link):
        self._http, self._link, self.state = http, link, None

    async def send(self, command):
        await self._http.post(f"{self._link}commands", json=command)

    async def follow(self):
        while True:
            with contextlib.suppress(aiohttp.ClientConnectionError):
                async for message in await self._http.ws_connect(f"{self._link}events"):
                    for event in message.json():
                        self.state = event.get("state", self.state)
            await asyncio.sleep(0.1)


def through_library(controller):
    async def send(command):
        if "key" in command and not controller.events.status.visit:
            return  # it would rightly stand for every visit
        with contextlib.suppress(CommandError):
            await controller.send(parse_command(command))

    return send
