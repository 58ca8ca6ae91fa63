"""Decides what the model's one thread works on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from robot_controller.content import pictures_in
from robot_controller.models.base import Finished, ModelError, Request

Kind = Literal["reply", "warming", "summary"]
_URGENCY: tuple[Kind, ...] = ("reply", "warming", "summary")


class Interrupted(Exception):
    """The job has to make way. Unless it was withdrawn, it gets another turn."""


@dataclass(eq=False)
class Job:
    """One request, and how far its answer has come."""

    kind: Kind
    request: Request
    emit: Callable[[str | Finished | ModelError], None]
    max_tokens: int = 0
    temperature: float = 0.0
    tokens: list[int] = field(default_factory=list)
    """The answer so far, from which an interrupted job goes on."""
    emitted: int = 0
    """In characters."""

    def needs(self, picture_id: str) -> bool:
        return any(picture.id == picture_id for picture in pictures_in(self.request.parts()))


class Jobs:
    """Shared by the event loop, which adds and withdraws, and the thread, which works."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._jobs: list[Job] = []
        self._forgetting = False
        self.closed = False

    def add(self, job: Job) -> None:
        with self._changed:
            self._jobs.append(job)
            self._jobs.sort(key=lambda each: _URGENCY.index(each.kind))
            self._changed.notify()

    def withdraw(self, job: Job) -> None:
        with self._changed:
            self._jobs = [each for each in self._jobs if each is not job]

    def forget(self) -> None:
        with self._changed:
            self._forgetting = True
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify()

    def take(self) -> Job | Literal["forget", "stop"]:
        """Wait for the most urgent thing to do. A job stays listed until it is withdrawn."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._forgetting or self.closed)
            if self.closed:
                return "stop"
            if self._forgetting:
                self._forgetting = False
                return "forget"
            return self._jobs[0]

    def check(self, job: Job, *, encoding: str | None = None, reading: bool = False) -> None:
        """Raise `Interrupted` unless `job` should go on.

        Thinking ahead withdraws a reply only to ask for a similar one. So the picture that a job
        is `encoding`, or the stretch of dialogue that it is `reading`, is finished for its heir.
        """
        with self._changed:
            if self.closed or self._forgetting:
                raise Interrupted
            heir = self._jobs[0] if self._jobs else None
        if heir is job or (reading and job.kind != "summary"):
            return
        if encoding and (heir is None or heir.kind == "summary" or heir.needs(encoding)):
            return
        raise Interrupted
