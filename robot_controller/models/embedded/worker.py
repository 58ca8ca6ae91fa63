"""One copy of a model's weights, and the thread that runs them."""

import asyncio
import threading
from collections.abc import Callable
from typing import Protocol

from robot_controller.concurrency import in_daemon_thread
from robot_controller.errors import ControllerError
from robot_controller.models.base import Finished, ModelError
from robot_controller.models.embedded.jobs import Interrupted, Job, Jobs

_STOP_SECONDS = 0.9


class Engine(Protocol):
    """What runs the weights. Only the worker's thread calls it."""

    def work(self, job: Job) -> Finished: ...

    def forget(self) -> None: ...


Load = Callable[[str, Jobs], Engine]


class Worker:
    """It loads an engine, and gives it the jobs of all the models that share it."""

    def __init__(self, name: str) -> None:
        self.jobs = Jobs()
        self.loaded = asyncio.Event()
        self._name = name
        self._is_run = False

    async def run(self, load: Load) -> None:
        """Each model that shares it calls this, and the first does the work for all."""
        if self._is_run:
            await asyncio.Event().wait()
        self._is_run, stopped = True, threading.Event()
        try:
            engine = await in_daemon_thread(lambda: self._load_or_explain(load))
            self.loaded.set()
            await in_daemon_thread(lambda: self._serve(engine, stopped))
        finally:
            self.jobs.close()
            if self.loaded.is_set():
                # A process that exits while a thread is inside torch may abort.
                await in_daemon_thread(lambda: stopped.wait(_STOP_SECONDS))

    def _load_or_explain(self, load: Load) -> Engine:
        try:
            return load(self._name, self.jobs)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            raise ControllerError(
                f"Cannot load the model {self._name}: {reason.rstrip('.')}. Check that it "
                "names a vision model, and that the first run has a network and disk space."
            ) from None

    def _serve(self, engine: Engine, stopped: threading.Event) -> None:
        try:
            while (job := self.jobs.take()) != "stop":
                if isinstance(job, Job):
                    self._work(engine, job)
                else:
                    engine.forget()
        finally:
            stopped.set()

    def _work(self, engine: Engine, job: Job) -> None:
        output: Finished | ModelError
        try:
            output = engine.work(job)
        except Interrupted:
            return
        except ModelError as error:
            output = error
        except Exception as error:
            engine.forget()
            message = f"{self._name} failed with {type(error).__name__}."
            output = ModelError("unavailable", message)
        self.jobs.withdraw(job)
        job.emit(output)
