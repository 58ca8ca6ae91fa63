"""The event loop's side of the embedded model."""

import asyncio
import contextlib
import importlib.util
import os
import platform
from collections.abc import AsyncGenerator, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from robot_controller.concurrency import now
from robot_controller.config.model import ModelSettings
from robot_controller.errors import UsageError
from robot_controller.events import EventBus, ModelCalled
from robot_controller.models.base import Finished, ModelError, Request, Usage
from robot_controller.models.built_in import BuiltInModel
from robot_controller.models.embedded.jobs import Job, Jobs
from robot_controller.models.embedded.worker import Engine, Load, Worker
from robot_controller.models.openai.features import rounds_as_text

T = TypeVar("T")
Output = str | Finished | ModelError

_workers: WeakValueDictionary[tuple[EventBus, str], Worker] = WeakValueDictionary()
"""Within a controller, sections that name the same model share it, whatever else they set."""


def _load_engine(name: str, jobs: Jobs, on_download: Callable[[], None]) -> Engine:
    # By default torch's threads spin while they wait, which is ruinous beside a busy browser.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from robot_controller.models.embedded.loading import engine_for, load

    return engine_for(name, *load(name, on_download), jobs)


class EmbeddedModel(BuiltInModel):
    """A model that runs on a thread of this process. It calls no tools."""

    def __init__(self, settings: ModelSettings, bus: EventBus, load: Load | None = None) -> None:
        if load is None:
            _check_installed()
        name = settings.name
        if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
            raise UsageError(f"There is no model folder at {name}. Check name under [model].")
        super().__init__(settings, bus)
        self._load = load
        worker = _workers.get((bus, name))
        if worker is None or worker.jobs.closed:
            worker = _workers[bus, name] = Worker(name)
        self._worker, self._jobs = worker, worker.jobs
        self._warming: tuple[Job, float] | None = None

    async def run(self) -> None:
        """Raises `ControllerError` if the model cannot be loaded."""
        notice = f"Downloading {self.settings.name}, which is needed only once."
        announce = partial(_on_loop(self.tell), notice)
        await self._worker.run(self._load or partial(_load_engine, on_download=announce))

    async def ready(self) -> None:
        await self._worker.loaded.wait()

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        if request.tools:  # as the fallback, since [model] is refused with tools at start-up
            self.tell(f"{self.settings.label} cannot call tools, so it answers without them.")
        outputs: asyncio.Queue[Output] = asyncio.Queue()  # bounded by the token limit
        job = Job(
            request.purpose,
            rounds_as_text(request),
            _on_loop(outputs.put_nowait),
            request.max_tokens or self.settings.max_tokens,
            self.settings.temperature or 0.0,
        )
        self._jobs.add(job)
        if request.purpose == "reply":
            self._end_warming("cancelled")
        try:
            while isinstance(output := await outputs.get(), str):
                yield output
        finally:
            self._jobs.withdraw(job)
        if isinstance(output, ModelError):
            raise output
        yield output

    def warm(self, request: Request) -> None:
        def ended(output: Output) -> None:
            if self._warming and self._warming[0] is job:
                if isinstance(output, Finished):
                    self._end_warming("finished", output.usage)
                elif isinstance(output, ModelError):
                    self._end_warming(output.fault)

        job = Job("warming", request, _on_loop(ended))
        self._jobs.add(job)
        self._end_warming("cancelled")
        self._warming = job, now()

    def forget(self) -> None:
        self._end_warming("cancelled")
        self._jobs.forget()

    def _end_warming(self, outcome: str, usage: Usage | None = None) -> None:
        if self._warming:
            (job, started), self._warming = self._warming, None
            self._jobs.withdraw(job)
            name, seconds = self.settings.name, now() - started
            self.bus.publish(
                ModelCalled(job.request.visit, "warming", name, outcome, usage or Usage(), seconds)
            )


def _on_loop(receive: Callable[[T], None]) -> Callable[[T], None]:
    loop = asyncio.get_running_loop()

    def emit(output: T) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(receive, output)

    return emit


def _check_installed() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
            raise UsageError(
                "PyTorch has no build for Intel Macs, so the embedded model cannot run. "
                "Set OPENAI_API_KEY, or use a model server."
            )
        raise UsageError(
            "The embedded model needs torch and transformers. In the project's folder, run: "
            'pip install ".[local]". Or set OPENAI_API_KEY, or the base_url of a server under '
            "[model]."
        )
