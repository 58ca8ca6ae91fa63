"""The robot's turns, one after another."""

import asyncio
from collections.abc import Callable

from robot_controller.dialogue.robot_turn import RobotTurn
from robot_controller.dialogue.tasks import Tasks
from robot_controller.errors import CommandError

MAX_WAITING = 20


class Floor:
    def __init__(self, tasks: Tasks, on_finished: Callable[[RobotTurn], None]) -> None:
        self._tasks = tasks
        self._on_finished = on_finished
        self._turns: dict[RobotTurn, asyncio.Task[None]] = {}

    def __bool__(self) -> bool:
        """Whether any turn is waiting, running, or still falling silent."""
        return bool(self._turns)

    @property
    def turns(self) -> list[RobotTurn]:
        """Those that have not been stopped, in order."""
        return [turn for turn, task in self._turns.items() if task not in self._tasks.cancelled]

    def check_room(self) -> None:
        if len(self._turns) >= MAX_WAITING:
            raise CommandError(f"{MAX_WAITING} lines are already waiting to be spoken.")

    def add(self, turn: RobotTurn) -> None:
        earlier = self.earlier()

        async def run() -> None:
            await wait_for(earlier)
            await turn.run()

        def finished(_: object) -> None:
            del self._turns[turn]
            self._on_finished(turn)

        self._turns[turn] = self._tasks.start(run())
        self._turns[turn].add_done_callback(finished)

    def stop(self, *turns: RobotTurn) -> None:
        for turn in turns:
            self._tasks.cancel(self._turns[turn])

    def earlier(self) -> list[asyncio.Task[None]]:
        return list(self._turns.values())


async def wait_for(turns: list[asyncio.Task[None]]) -> None:
    if turns:
        await asyncio.wait(turns)
