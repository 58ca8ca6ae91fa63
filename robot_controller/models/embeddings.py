"""Turns texts into vectors, on an OpenAI-compatible server."""

from collections.abc import Sequence

from robot_controller.config.model import ModelSettings
from robot_controller.models.openai import errors
from robot_controller.models.openai.client import Client

_BATCH_SECONDS = 60.0


class Embedder:
    """The embedding model `name` at the address of `server`. It answers only while `run` runs."""

    def __init__(self, server: ModelSettings, name: str) -> None:
        self._settings = server.model_copy(update={"name": name})
        self._client = Client(self._settings)

    async def run(self) -> None:
        await self._client.run()

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A vector for each text, in order. Raises `ModelError`."""
        given = [text or " " for text in texts]  # OpenAI refuses an empty text
        answer = await self._client.result("embeddings", given, seconds=_BATCH_SECONDS)
        try:
            entries = sorted(answer["data"], key=lambda entry: entry.get("index", 0))
            vectors = [list(map(float, entry["embedding"])) for entry in entries]
        except (LookupError, TypeError, ValueError, AttributeError):
            vectors = []
        if len(vectors) != len(texts):
            raise errors.malformed(self._settings)
        return vectors
