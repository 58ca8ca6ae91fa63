"""Runs any vision model that `transformers` knows, reading each prompt from its start."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from PIL import Image

from robot_controller.content import Picture, pictures_in
from robot_controller.models.base import Finished, ModelError, Usage
from robot_controller.models.embedded.jobs import Job, Jobs
from robot_controller.models.embedded.text import Conversation, Writer


class PlainEngine:
    """It answers through the library's own `generate`, and keeps nothing between jobs."""

    def __init__(self, name: str, model: Any, processor: Any, jobs: Jobs) -> None:
        self._name, self._model, self._processor, self._jobs = name, model, processor, jobs
        self._tokenizer = processor.tokenizer
        added = self._tokenizer.added_tokens_decoder.values()
        self._conversation = Conversation(token.content for token in added if token.special)
        ends = model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._check: Callable[[], None] = lambda: None
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_pre_hook(lambda *_: self._check())

    def work(self, job: Job) -> Finished:
        if job.kind == "warming":
            return Finished(self._name, Usage())
        job.tokens.clear()
        images = [open_picture(picture) for picture in pictures_in(job.request.parts())]
        prompt, start = self._prompt(job), self._tokenizer.bos_token
        inputs = self._processor(
            text=prompt,
            images=[images] if images else None,
            add_special_tokens=not (start and prompt.startswith(start)),
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)
        length = inputs["input_ids"].shape[1]
        self._check_length(length, job)
        writer = self._writer(job)

        def take_token(sequences: torch.Tensor, *_: object, **__: object) -> bool:
            if (token := int(sequences[0, -1])) not in self._ends:
                writer.add(token)
            return token in self._ends or writer.must_stop

        sampling = {"temperature": job.temperature} if job.temperature else {}
        with self._interruptible(job):
            self._model.generate(
                **inputs,
                **sampling,
                do_sample=bool(sampling),
                num_beams=1,
                max_new_tokens=job.max_tokens,
                stopping_criteria=[take_token],
            )
        writer.flush()
        return Finished(self._name, Usage(length, 0, len(job.tokens)), writer.must_stop)

    def forget(self) -> None:
        """Nothing is kept."""

    def _prompt(self, job: Job) -> str:
        prompt: str = self._processor.apply_chat_template(
            self._conversation.of(job.request.messages),
            add_generation_prompt=job.kind != "warming",
            tokenize=False,
            enable_thinking=False,
        )
        return prompt

    def _writer(self, job: Job) -> Writer:
        return Writer(job, lambda tokens: self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _check_length(self, tokens: int, job: Job) -> None:
        longest = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if longest and tokens + job.max_tokens > longest:
            raise ModelError("overflow", f"The prompt is too long for {self._name}.")

    @contextmanager
    def _interruptible(self, job: Job, **doing: Any) -> Iterator[None]:
        """Before each of the model's matrix products, see whether the job has to make way."""
        self._jobs.check(job)
        self._check = lambda: self._jobs.check(job, **doing)
        try:
            with torch.inference_mode():
                yield
        finally:
            self._check = lambda: None


def open_picture(picture: Picture) -> Image.Image:
    return Image.open(io.BytesIO(picture.jpeg)).convert("RGB")
