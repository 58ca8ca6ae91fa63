"""The process that runs an embedding model: its name and texts in, vectors or a cause out."""

import json
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from robot_controller.attachments.worker import private_pipes

_MOST_TOKENS = 256


def main() -> None:
    requests, answers = private_pipes()
    while requests.peek(1):
        name, texts = pickle.load(requests)
        answer: list[list[float]] | str
        try:
            embed = _model(name)
        except Exception as error:
            answer = str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
        else:
            answer = embed(texts)
        pickle.dump(answer, answers)
        answers.flush()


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
