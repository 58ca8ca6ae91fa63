"""Asks an OpenAI-compatible moderation service whether a sentence may be spoken."""

from robot_controller.config.model import ModelSettings
from robot_controller.events import EventBus
from robot_controller.models.base import ModelError
from robot_controller.models.openai import errors
from robot_controller.models.openai.client import Client


class Moderator:
    """The moderation model `name` at the address of `server`. It answers only while `run` runs."""

    def __init__(
        self,
        server: ModelSettings,
        bus: EventBus,
        name: str = "omni-moderation-latest",
        seconds: float = 2.0,
    ) -> None:
        self._settings = server.model_copy(update={"name": name})
        self._client, self._bus, self._seconds = Client(self._settings), bus, seconds

    async def run(self) -> None:
        await self._client.run()

    async def allows(self, text: str) -> bool:
        """Text that could not be checked in time is not allowed, and the operator is told why."""
        try:
            is_flagged = await self._is_flagged(text)
        except ModelError as error:
            self._bus.report("moderation", False, f"{error} Until then, no reply is spoken.")
            return False
        self._bus.report("moderation", True, self._settings.label)
        return not is_flagged

    async def _is_flagged(self, text: str) -> bool:
        match await self._client.result("moderations", text, seconds=self._seconds):
            case {"results": [{"flagged": bool(flagged)}]}:
                return flagged
        raise errors.malformed(self._settings)
