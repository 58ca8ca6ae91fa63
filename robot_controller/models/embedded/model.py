"""The event loop's side of the embedded model."""

import asyncio
import contextlib
import importlib.util
import threading
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Protocol

from robot_controller.concurrency import in_daemon_thread, now
from robot_controller.config.model import ModelSettings
from robot_controller.errors import ControllerError, UsageError
from robot_controller.events import EventBus, ModelCalled
from robot_controller.models.base import Finished, Model, ModelError, Request, Usage
from robot_controller.models.embedded.jobs import Interrupted, Job, Jobs

_STOP_SECONDS = 0.9
Output = str | Finished | ModelError


class Engine(Protocol):
    def work(self, job: Job) -> Finished: ...

    def forget(self) -> None: ...


def load_engine(name: str, jobs: Jobs) -> Engine:
    from robot_controller.models.embedded.loading import load

    return load(name, jobs)


class EmbeddedModel(Model):
    def __init__(
        self,
        settings: ModelSettings,
        bus: EventBus,
        load: Callable[[str, Jobs], Engine] = load_engine,
    ) -> None:
        if load is load_engine:
            _check_installed()
        name = settings.name
        if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
            raise UsageError(f"There is no model folder at {name}. Check name under [model].")
        self._settings, self._bus, self._load = settings, bus, load
        self._jobs = Jobs()
        self._loaded = asyncio.Event()
        self._warming: tuple[Job, float] | None = None

    async def run(self) -> None:
        """Raises `ControllerError` if the model cannot be loaded."""
        stopped = threading.Event()
        try:
            engine = await in_daemon_thread(self._load_or_explain)
            self._loaded.set()
            await in_daemon_thread(lambda: self._serve(engine, stopped))
        finally:
            self._jobs.close()
            if self._loaded.is_set():
                # A process that exits while a thread is inside torch may abort.
                await in_daemon_thread(lambda: stopped.wait(_STOP_SECONDS))

    async def ready(self) -> None:
        await self._loaded.wait()

    async def stream(self, request: Request) -> AsyncGenerator[str | Finished, None]:
        outputs: asyncio.Queue[Output] = asyncio.Queue()  # bounded by the token limit
        job = Job(
            request.purpose,
            request,
            _on_loop(outputs.put_nowait),
            request.max_tokens or self._settings.max_tokens,
            self._settings.temperature or 0.0,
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
            name, seconds = self._settings.name, now() - started
            self._bus.publish(
                ModelCalled(job.request.visit, "warming", name, outcome, usage or Usage(), seconds)
            )

    def _load_or_explain(self) -> Engine:
        try:
            return self._load(self._settings.name, self._jobs)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            raise ControllerError(
                f"Cannot load the model {self._settings.name}: {reason.rstrip('.')}. Check that it "
                "names a vision model, and that the first run has a network and disk space."
            ) from None

    def _serve(self, engine: Engine, stopped: threading.Event) -> None:
        try:
            while (job := self._jobs.take()) != "stop":
                if isinstance(job, Job):
                    self._work(engine, job)
                else:
                    engine.forget()
        finally:
            stopped.set()

    def _work(self, engine: Engine, job: Job) -> None:
        output: Output
        try:
            output = engine.work(job)
        except Interrupted:
            return
        except ModelError as error:
            output = error
        except Exception as error:
            engine.forget()
            message = f"{self._settings.name} failed with {type(error).__name__}."
            output = ModelError("unavailable", message)
        self._jobs.withdraw(job)
        job.emit(output)


def _on_loop(receive: Callable[[Output], None]) -> Callable[[Output], None]:
    loop = asyncio.get_running_loop()

    def emit(output: Output) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(receive, output)

    return emit


def _check_installed() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise UsageError(
            "The embedded model needs torch and transformers. In the project's folder, run: "
            'pip install ".[local]"'
        )
