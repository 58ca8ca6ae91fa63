"""The simulator at a terminal: the visitor's lines in, the robot's words and actions out."""

import asyncio
import itertools
import math
import sys
from collections.abc import AsyncIterator

from robot_controller.concurrency import Channel, now
from robot_controller.simulator.furhat import Action, SimulatedFurhat, Visitor
from robot_controller.simulator.schedule import every
from robot_controller.stdio import show, typed_lines
from robot_controller.vision.base import Camera

HELP = """\
Type what the visitor says; it is spoken once the robot listens. "...2" is a pause of 2 s.
/now TEXT                  speak at once, even over the robot
/cough, /mumble            make a sound that is no word; speak so that none is recognised
/arrive [METRES], /leave   one more person comes; everyone leaves
/camera live|dead|frozen
/off, /on, /reboot         cut and restore the power
/unplug, /close            leave connections half-open until /on; close them cleanly
/wait SECONDS, /help, /quit"""

_SERVER_NAMES = {
    "realtime_port": "Realtime API",
    "remote_port": "Remote API",
    "feed_port": "camera feed",
    "audio_port": "audio feed",
}
_ANSWER_WAIT = 20.0
_GREETING_WAIT = 4.0
_QUIET = 0.5


async def serve(
    robot: SimulatedFurhat,
    camera: Camera | None,
    people: int,
    come_and_go: tuple[float, float] | None,
) -> None:
    async with robot, asyncio.TaskGroup() as group:
        with robot.subscribe() as actions:
            player = Player(robot, interactive=sys.stdin is not None and sys.stdin.isatty())
            tasks = [group.create_task(player.keep_company(people, come_and_go))]
            if camera is not None:
                from robot_controller.simulator.video import film  # OpenCV is slow to import

                tasks.append(group.create_task(film(robot, camera)))
            served = (f"{_SERVER_NAMES[name]} on port {port}" for name, port in robot.ports.items())
            await show(f"Simulated Furhat: {', '.join(served)}.")
            group.create_task(_narrate(actions))
            await player.play(typed_lines())
            actions.close()
            for task in tasks:
                task.cancel()


async def _narrate(actions: Channel[Action]) -> None:
    sentence = ""
    async for action in actions:
        match action.kind:
            case "sound_started":
                await show(f"Robot: {(sentence := action.text)}")
            case "sound_ended" if action.text != sentence:
                await show(f'  (cut off after "{action.text}")')
            case "gaze" | "gesture" | "led" | "voice" | "face":
                await show(f"  ({action.kind}: {action.text})")


class Player:
    """Plays the visitor. Piped lines take turns with the robot, as a person would."""

    def __init__(self, robot: SimulatedFurhat, *, interactive: bool) -> None:
        self._robot, self._interactive = robot, interactive
        self._people: list[Visitor] = []
        self._numbers = itertools.count(1)
        self._answer_due: tuple[float, float] | None = None

    async def play(self, lines: AsyncIterator[str]) -> None:
        """Return after the last line's answer. With no input at all, as in a container, never."""
        if self._interactive:
            await show(HELP)
        played = self._interactive
        async for line in lines:
            played = True
            if line.lower() in ("/quit", "/exit"):
                return
            if not line.startswith("/"):
                await self._take_turn(line)
            elif not await self._command(line):
                await show(f"Cannot do {line}\n{HELP}", problem=True)
        if not played:
            await asyncio.Event().wait()
        await self._await_answer()

    async def keep_company(self, people: int, come_and_go: tuple[float, float] | None) -> None:
        while True:
            for rank in range(people or bool(come_and_go)):
                self._arrive(1.0 + 0.3 * rank)
            if come_and_go is None:
                return
            await asyncio.sleep(come_and_go[0])
            self._leave()
            await asyncio.sleep(come_and_go[1])

    async def _take_turn(self, text: str) -> None:
        if self._interactive:
            if not self._robot.awaits_turn:
                await show("  (waiting until the robot listens)")
            await self._robot.until_listening()
        else:
            await self._await_answer()
            await self._robot.until_listening()
            await self._robot.pause_before_turn()
            await self._until_settled()
        await self._speak(text)

    async def _speak(self, text: str) -> None:
        if not self._interactive:
            await show(f"Visitor: {text}")
        spoken = await self._robot.speak(text)
        if spoken.lost:
            await show(f'  (the robot was not listening for "{" ".join(spoken.lost)}")')
        self._expect_answer(_ANSWER_WAIT)

    async def _command(self, line: str) -> bool:
        robot = self._robot
        name, *arguments = line.lower().split()
        if name not in ("/now", "/wait"):
            await self._await_answer()
        match name, arguments:
            case "/now", [_, *_]:
                await self._speak(line.split(maxsplit=1)[1])
            case "/cough", []:
                await robot.cough()
            case "/mumble", []:
                await robot.mumble()
                self._expect_answer(_GREETING_WAIT)
            case "/arrive", [] | [_] if (metres := _number(arguments[0] if arguments else "1")) > 0:
                self._arrive(metres)
            case "/leave", []:
                self._leave()
            case "/camera", [("live" | "dead" | "frozen") as state]:
                robot.set_camera(state)
            case "/off", []:
                await robot.switch_off()
            case "/on", []:
                await robot.switch_on()
            case "/reboot", []:
                await robot.reboot()
            case "/unplug", []:
                robot.unplug()
            case "/close", []:
                await robot.close_connections()
            case "/wait", [seconds] if _number(seconds) >= 0:
                await asyncio.sleep(_number(seconds))
            case "/help", []:
                await show(HELP)
            case _:
                return False
        return True

    def _arrive(self, metres: float) -> None:
        angle = 15.0 * len(self._people)
        self._people.append(Visitor(f"user-{next(self._numbers)}", metres, angle))
        self._robot.set_people(*self._people)
        self._expect_answer(_GREETING_WAIT)

    def _leave(self) -> None:
        self._people.clear()
        self._robot.set_people()

    def _expect_answer(self, seconds: float) -> None:
        if not self._interactive:
            self._answer_due = now(), now() + seconds

    async def _await_answer(self) -> None:
        if self._answer_due is None:
            return
        (since, until), self._answer_due = self._answer_due, None
        async for _ in every(0.05):
            recent = itertools.takewhile(lambda a: a.at > since, reversed(self._robot.actions))
            if now() > until or any(action.kind == "say" for action in recent):
                break
        await self._until_settled()

    async def _until_settled(self) -> None:
        """A robot that looks aside is thinking, even if it has said "hmm" and listens again."""
        busy_at = attentive_at = now()
        async for _ in every(0.02):
            robot = self._robot
            aside = "," in robot.state["gaze"] and not robot.state["gaze"].startswith("0,0,")
            if not robot.awaits_turn or aside:
                busy_at = now()
            if robot.listening or robot.speaking:
                attentive_at = now()
            if now() - busy_at > _QUIET or now() - attentive_at > _ANSWER_WAIT:
                return


def _number(text: str) -> float:
    """NaN, which fails every comparison, for anything else."""
    try:
        return number if math.isfinite(number := float(text)) else math.nan
    except ValueError:
        return math.nan
