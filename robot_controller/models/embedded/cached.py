"""Runs the SmolVLM family, encoding each picture once and reading only what is new in a prompt."""

import itertools
from collections import OrderedDict
from typing import Any

import torch
from PIL import Image
from transformers import DynamicCache

from robot_controller.content import Picture, pictures_in
from robot_controller.models.base import Finished, Usage
from robot_controller.models.embedded.jobs import Job, Jobs
from robot_controller.models.embedded.plain import PlainEngine, open_picture

_PICTURES_KEPT = 64
_STRETCH = 64
"""Tokens read in one go. A reply may have to wait for one stretch of warming."""

Position = int | tuple[str, int]
"""What stands at one place of a prompt: a token, or one row of a picture's encoding."""


class _Reading:
    """A key-value cache, and the positions that it stands for."""

    def __init__(self) -> None:
        self.cache = DynamicCache()
        self.positions: list[Position] = []

    def rewind_to(self, prompt: list[Position]) -> int:
        """Keep the longest start in common with `prompt`, and return its length."""
        pairs = zip(self.positions, prompt, strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        del self.positions[shared:]
        layers: list[Any] = self.cache.layers
        for layer in layers:  # an interruption leaves them at different lengths
            layer.crop(shared - layer.get_seq_length())
        return shared


class CachedEngine(PlainEngine):
    """It keeps the pictures' encodings, and one cache each for the dialogue and for summaries."""

    def __init__(self, name: str, model: Any, processor: Any, jobs: Jobs) -> None:
        super().__init__(name, model, processor, jobs)
        self._placeholder = str(processor.image_token)
        # Unsplit, every picture takes the same tokens.
        sample = processor(
            text=self._placeholder, images=[Image.new("RGB", (64, 64))], add_special_tokens=False
        )
        self._picture_tokens: list[int] = list(sample["input_ids"][0])
        self._encodings: OrderedDict[str, torch.Tensor] = OrderedDict()
        self.forget()

    def forget(self) -> None:
        self._encodings.clear()
        self._dialogue, self._summary = _Reading(), _Reading()

    def work(self, job: Job) -> Finished:
        prompt = self._positions(job)
        self._check_length(len(prompt), job)
        reading = self._summary if job.kind == "summary" else self._dialogue
        # The last position is read again, for the scores of what follows it.
        cached = reading.rewind_to((prompt + job.tokens)[:-1])
        encodings = {each.id: self._encode(each, job) for each in pictures_in(job.request.parts())}
        scores = self._read(reading, (prompt + job.tokens)[cached:], encodings, job)
        writer = self._writer(job)
        while not writer.must_stop and (token := _choose(scores, job)) not in self._ends:
            writer.add(token)
            scores = self._read(reading, [token], encodings, job)
        writer.flush()
        usage = Usage(len(prompt), min(cached, len(prompt)), len(job.tokens))
        return Finished(self._name, usage, writer.must_stop)

    def _positions(self, job: Job) -> list[Position]:
        texts = self._prompt(job).split(self._placeholder)
        first, *rest = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        positions: list[Position] = first
        slot = self._model.config.image_token_id
        for picture, tokens in zip(pictures_in(job.request.parts()), rest, strict=True):
            rows = itertools.count()
            positions += [
                (picture.id, next(rows)) if token == slot else token
                for token in self._picture_tokens
            ]
            positions += tokens
        return positions

    def _encode(self, picture: Picture, job: Job) -> torch.Tensor:
        if picture.id not in self._encodings:
            with self._interruptible(job, encoding=picture.id):
                inputs = self._processor.image_processor(
                    [[open_picture(picture)]], return_tensors="pt"
                ).to(self._model.device)
                features = self._model.get_image_features(
                    inputs["pixel_values"], inputs["pixel_attention_mask"], return_dict=True
                )
            self._encodings[picture.id] = features.pooler_output[0]
        self._encodings.move_to_end(picture.id)
        if len(self._encodings) > _PICTURES_KEPT:
            self._encodings.popitem(last=False)
        return self._encodings[picture.id]

    def _read(
        self,
        reading: _Reading,
        positions: list[Position],
        encodings: dict[str, torch.Tensor],
        job: Job,
    ) -> torch.Tensor:
        """Extend the cache, and return the scores for the next token."""
        embeddings = self._model.get_input_embeddings().weight
        for start in range(0, len(positions), _STRETCH):
            stretch = positions[start : start + _STRETCH]
            with self._interruptible(job, reading=len(stretch) > 1):
                rows = [
                    embeddings[each] if isinstance(each, int) else encodings[each[0]][each[1]]
                    for each in stretch
                ]
                output = self._model(
                    inputs_embeds=torch.stack(rows)[None],
                    cache=reading.cache,
                    use_cache=True,
                    logits_to_keep=1,
                )
            reading.positions += stretch
        scores: torch.Tensor = output.logits[0, -1]
        return scores


def _choose(scores: torch.Tensor, job: Job) -> int:
    if not job.temperature:
        return int(scores.argmax())
    return int(torch.multinomial(torch.softmax(scores.float() / job.temperature, dim=-1), 1))
