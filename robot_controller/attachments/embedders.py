"""Chooses the model that turns text into vectors: a server's, or one of our own."""

import importlib.util

from robot_controller.attachments.knowledge import Embedder
from robot_controller.attachments.local_model import LocalEmbedder
from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError
from robot_controller.models import embeddings


def embedder_for(settings: Settings) -> Embedder | None:
    """The model that `attachments.search` asks for, not yet started. Raises `UsageError`."""
    own = settings.attachments
    if own.search == "words":
        return None
    if own.search == "server":
        server = settings.model
        if own.embedding_url:
            server = server.overridden_by(ModelSettings(base_url=own.embedding_url))
        if server.provider == "embedded":
            raise UsageError('attachments.search = "server" needs attachments.embedding_url.')
        if not own.embedding_model and not server.is_openai_itself:
            raise UsageError('attachments.search = "server" needs attachments.embedding_model.')
        return embeddings.Embedder(server, own.embedding_name)
    if all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return LocalEmbedder(own.embedding_name)
    if own.search == "local":
        raise UsageError(
            'attachments.search = "local" needs torch and transformers. In the project\'s folder, '
            'run: pip install ".[local]"'
        )
    return None
