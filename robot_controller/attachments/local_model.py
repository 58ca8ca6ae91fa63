"""An embedding model from Hugging Face, in a process of its own."""

import asyncio
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from robot_controller.attachments.worker import Worker
from robot_controller.models.base import ModelError

_BATCH = 4
"""Small, since a question waits for the batch that is under way."""
_BATCH_SECONDS = 60.0
_DOWNLOAD_SECONDS = 3600.0
_MOST_TOKENS = 256


class LocalEmbedder:
    """The model, in a process that starts at the first call, and again if it dies."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._worker: Worker | None = None
        self._stopped = False

    async def run(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self._stopped = True
            if self._worker:
                await self._worker.aclose()

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _BATCH):
            answer = await self._ask(texts[start : start + _BATCH])
            if isinstance(answer, str):
                raise ModelError("unavailable", f"Cannot use the model {self._name}: {answer}.")
            vectors += answer
        return vectors

    async def _ask(self, texts: Sequence[str]) -> list[list[float]] | str:
        worker = None
        answer: list[list[float]] | str = "its process has ended"
        if self._stopped:
            return answer
        try:
            worker = self._worker = self._worker or Worker(f"{__name__}:vectors_or_cause")
            seconds = _BATCH_SECONDS if worker.has_answered else _DOWNLOAD_SECONDS
            async with asyncio.timeout(seconds):
                answer = await worker.call(self._name, list(texts))
        except TimeoutError:
            answer = "it does not answer"
        except (OSError, EOFError):
            pass
        if isinstance(answer, str) and worker and worker is self._worker:
            self._worker = None
            await worker.aclose()
        return answer


def vectors_or_cause(name: str, texts: list[str]) -> list[list[float]] | str:
    """Runs in the worker."""
    try:
        embed = _model(name)
    except Exception as error:
        return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
    return embed(texts)


@cache
def _model(name: str) -> Callable[[list[str]], list[list[float]]]:
    import torch

    # More threads gain little on a question, and wait for each other on a busy machine.
    torch.set_num_threads(1)
    try:
        tokenizer, model, pools_first = _load(name, local_files_only=True)
    except (OSError, ValueError, TypeError):
        tokenizer, model, pools_first = _load(name, local_files_only=False)

    @torch.inference_mode()
    def embed(texts: list[str]) -> list[list[float]]:
        batch = tokenizer(
            texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        states = model(**batch).last_hidden_state
        # A sum points the same way as the mean, and only the direction counts.
        pooled = states[:, 0] if pools_first else (states * batch.attention_mask[..., None]).sum(1)
        return list(pooled.tolist())

    return embed


def _load(name: str, *, local_files_only: bool) -> tuple[Any, Any, bool]:
    """A model in the layout of Sentence Transformers, and whether its first token is the vector."""
    import transformers

    pooling = transformers.utils.hub.cached_file(
        name, "1_Pooling/config.json", local_files_only=local_files_only
    )
    pools_first = json.loads(Path(str(pooling)).read_bytes()).get("pooling_mode_cls_token", False)
    options: dict[str, Any] = {"local_files_only": local_files_only, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    model = transformers.AutoModel.from_pretrained(name, dtype="float32", **options)
    return tokenizer, model.eval(), pools_first
