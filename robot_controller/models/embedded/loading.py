"""Downloads a model if need be, and loads it onto the best device."""

import gc
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from robot_controller.models.embedded.cached import CachedEngine
from robot_controller.models.embedded.jobs import Jobs
from robot_controller.models.embedded.plain import PlainEngine

_CACHED_TYPES = ("idefics3", "smolvlm")
_SHARD_INDEX = "model.safetensors.index.json"


def load(name: str, on_download: Callable[[], None] = lambda: None) -> tuple[Any, Any]:
    """The model and its processor."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        model, processor = _load(name, local_files_only=True)
    except (OSError, ValueError, TypeError):
        if Path(name).is_dir():
            raise
        on_download()
        transformers.logging.enable_progress_bar()  # type: ignore[no-untyped-call]
        _fetch_shards(name)
        model, processor = _load(name, local_files_only=False)
    gc.freeze()  # walking these libraries' objects would pause the loop, and delay the exit
    return model, processor


def engine_for(name: str, model: Any, processor: Any, jobs: Jobs) -> PlainEngine:
    if model.config.model_type not in _CACHED_TYPES:
        return PlainEngine(name, model, processor, jobs)
    processor.image_processor.do_image_splitting = False  # or a frame is encoded as a dozen tiles
    return CachedEngine(name, model, processor, jobs)


def _load(name: str, *, local_files_only: bool) -> tuple[Any, Any]:
    device = torch.accelerator.current_accelerator(check_available=True)
    processors: Any = transformers.AutoProcessor
    models: Any = transformers.AutoModelForImageTextToText
    # A model's own code is never run, and nobody is asked whether it should be.
    options = {"local_files_only": local_files_only, "trust_remote_code": False}
    processor = processors.from_pretrained(name, **options)
    # Half precision is slower on most processors.
    model = models.from_pretrained(name, dtype="auto" if device else torch.float32, **options)
    return model.to(device or "cpu").eval(), processor


def _fetch_shards(name: str) -> None:
    """One by one: the library would use a pool of threads, which Ctrl-C has to wait for."""
    try:
        index = Path(huggingface_hub.hf_hub_download(name, _SHARD_INDEX))
    except huggingface_hub.errors.EntryNotFoundError:
        return
    for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
        huggingface_hub.hf_hub_download(name, shard)
