"""The example protocols, through the real command, with a simulated robot and participants."""

import asyncio
import contextlib
import itertools
import os
import shutil
import sys
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest

from robot_controller.config.loading import load_settings
from robot_controller.simulator.furhat import Visitor
from tests.support.hall import open_hall, scene_in
from tests.support.running import until
from tests.support.visits import cli, everything_in, exported

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

EXAMPLES = Path(__file__).parents[2] / "config"
NOTED, FOLLOW_UP = "Noted.", "Why is that?"


def obedient(call):
    if call.is_summary:
        return f"A wall of shade {scene_in(call.pictures[-1])}." if call.pictures else "A chat."
    if "Last reply" in call.text:
        return NOTED
    if "[Next]" in call.text and "in full detail" in call.text.rpartition(NOTED)[2].lower():
        return f"[Next] {NOTED}"
    return FOLLOW_UP


class Lab:
    """A copy of an example, with a robot, a model and the operator's terminal."""

    def __init__(self, hall, example):
        self.hall, self.robot, self.config = hall, hall.robot, ("--config", example)
        for name in (example, "people.csv"):
            shutil.copy(EXAMPLES / name, name)
        self.settings = load_settings(example)
        hall.model.reply = obedient
        hall.robot.set_people(Visitor())
        self._process = None

    async def start(self, *arguments):
        own = {"model__base_url": self.hall.model.url, "web__enabled": "false"}
        own |= {f"robot__{name}": str(port) for name, port in self.robot.ports.items()}
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "robot_controller", "run", *self.config, *arguments),
            env=os.environ | {f"ROBOT_CONTROLLER_{key.upper()}": own[key] for key in own},
            stdin=PIPE,
            stdout=PIPE,
        )
        return self._process

    async def kill(self):
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.communicate()

    async def kill_and_restart(self):
        await self.kill()
        await self.start()

    async def begin(self, arguments, until_said):
        async with self._expecting(until_said):
            self._process.stdin.write(f"/new_visit {arguments}\n/consent\n".encode())

    async def answer(self, words, until_said):
        await until(lambda: self.robot.awaits_turn)
        async with self._expecting(until_said):
            await self.robot.speak(words)

    @contextlib.asynccontextmanager
    async def _expecting(self, last_words):
        """Waits until they are spoken and stored, since a kill may cost the last milliseconds."""
        before = len(self.robot.said)
        yield
        await until(lambda: " ".join(self.robot.said[before:]).endswith(last_words), timeout=60)
        await until(lambda: any(row["spoken"].endswith(last_words) for row in self.rows()[-1:]))

    def stored(self):
        return everything_in(next(Path().glob("records*")))

    def rows(self, kind="turns"):
        return sorted(exported(kind, *self.config), key=lambda row: row["time"])

    @property
    def prompt(self):
        return self.hall.last_request.text


@contextlib.asynccontextmanager
async def lab_for(example):
    async with open_hall("realtime", ".", speed=10) as hall:
        lab = Lab(hall, example)
        try:
            yield lab
        finally:
            await lab.kill()


async def test_the_interview_asks_its_eight_questions_in_order_through_a_kill():
    async with lab_for("interview.toml") as lab:
        asks = [question.ask for question in lab.settings.phases[1].questions]
        await lab.start()
        await lab.begin("001", "How was your journey from Northtown?")
        await lab.answer("Rather slow", FOLLOW_UP)
        await lab.answer("A tractor was ahead of us", asks[0])
        await lab.answer("By bicycle", asks[1])
        await lab.answer("Half an hour. ...1.5 Longer in snow", asks[2])
        await lab.answer("The river, in full detail", asks[3])
        await until(lambda: b'"question": 4' in lab.stored())

        await lab.kill_and_restart()
        await lab.begin("001 --resume", asks[3])
        await lab.answer("I had a puncture", FOLLOW_UP)
        assert "A tractor was ahead of us" in lab.prompt
        await lab.answer("There was glass", FOLLOW_UP)
        for words, following in zip(
            ("Somebody dropped a bottle", "I sing", "Snow would", "Gladly", "Nothing more"),
            (*asks[4:], "Thank you, Alfa."),
            strict=True,
        ):
            await lab.answer(words, following)
        await until(lambda: [row["ended"] for row in lab.rows("visits")] == ["unfinished", "limit"])

    rows = lab.rows()
    assert {(row["participant"], row["session"]) for row in rows} == {("001", "1")}
    assert [row["spoken"] for row in rows if row["spoken"] in asks] == asks[:4] + asks[3:]
    answers = [row for row in rows if row["heard"]]
    assert [(row["phase"], row["question"]) for row in answers] == [("warm-up", "")] * 2 + [
        ("interview", number) for number in "1234445678"
    ]
    assert "Longer in snow" in answers[3]["heard"]
    assert all(float(row["duration"]) > 0 and row["latency"] for row in answers)
    for row, following in itertools.pairwise(rows):
        assert not (row["spoken"] == FOLLOW_UP and following["kind"] == "line")


async def test_the_companion_recalls_the_first_session_as_the_operator_corrected_it():
    async with lab_for("companion.toml") as lab:
        lab.hall.scene = 7
        await lab.start()
        await lab.begin("001", "in your free time?")
        await lab.answer("I keep peas, in full detail", "looking forward to this week?")
        await lab.answer("My exam on Friday", FOLLOW_UP)
        await until(lambda: b"shade 7" in lab.stored())
        await lab.kill_and_restart()
        await lab.begin("001 --resume", "looking forward to this week?")
        await lab.answer("And a concert", FOLLOW_UP)
        await lab.answer("My cousin is playing", "Goodbye for now.")

        await lab.begin("002", "in your free time?")
        await lab.answer("Chess", FOLLOW_UP)
        assert "companion to Bravo" in lab.prompt and "exam" not in lab.prompt

        whose = (*lab.config, "--participant", "001")
        Path("memory.txt").write_text(
            (await asyncio.to_thread(cli, "memory", *whose)).output.replace("peas", "bees")
        )
        assert (
            await asyncio.to_thread(cli, "memory", *whose, "--replace", "memory.txt")
        ).exit_code == 0

        lab.hall.scene = 21
        await lab.kill_and_restart()
        await lab.begin("001", "Welcome back, Alfa. How have you been?")
        await lab.answer("Busy", FOLLOW_UP)
        for told in ("I keep bees", "exam on Friday", "cousin", "shade 7", "Session 1 was"):
            assert told in lab.prompt
        assert "peas" not in lab.prompt and "Chess" not in lab.prompt
        await lab.answer("It went well", FOLLOW_UP)
        await lab.answer("I had revised", "Goodbye for now.")

    assert [
        (r["session"], r["phase"]) for r in lab.rows() if r["heard"] and r["participant"] == "001"
    ] == [
        ("1", "getting acquainted"),
        *[("1", "plans")] * 3,
        *[("2", "catching up")] * 3,
    ]
    assert cli("erase", *whose).exit_code == 0
    assert not any(trace in lab.stored() for trace in (b"bees", b"exam", b"Alfa"))


async def test_the_two_by_two_is_counterbalanced_through_a_kill():
    opening, rating = "that you have to make.", "how helpful was that?"
    prompts = {}
    async with lab_for("two-by-two.toml") as lab:
        await lab.start()
        for session, participant in itertools.product("1234", "ABCD"):
            await lab.begin(participant, opening)
            await lab.answer("Tea or coffee", FOLLOW_UP)
            if (session, participant) == ("2", "B"):
                await lab.kill_and_restart()
                await lab.begin("B --repeat", opening)
                await lab.answer("Tea or cocoa", FOLLOW_UP)
            prompts[participant, session] = lab.prompt
            await lab.answer("Both are hot", rating)
            await lab.answer("Five", "page of the questionnaire.")

    ratings = [row for row in lab.rows() if row["phase"] == "rating" and row["heard"]]
    assert sorted((row["participant"], row["session"]) for row in ratings) == sorted(prompts)
    for row in ratings:
        assert row["order"].split(" | ")[int(row["session"]) - 1] == row["condition"]
        assert row["condition"] == f"{row['factor_tone']}+{row['factor_face']}"
        prompt = prompts[row["participant"], row["session"]]
        assert f"Be {row['factor_tone']} and" in prompt
        assert ("[Smile]" in prompt) == (row["factor_face"] == "lively")
    assert set(Counter((row["session"], row["condition"]) for row in ratings).values()) == {1}
    orders = {row["order"] for row in ratings}
    assert len({pair for each in orders for pair in itertools.pairwise(each.split(" | "))}) == 12
    assert len(lab.rows("visits")) == 17


async def test_a_script_walks_through_a_protocol():
    async with lab_for("interview.toml") as lab:
        asks = [question.ask for question in lab.settings.phases[1].questions]
        script = ["/consent", "It was late.", "/next", "By bus.", "/back", *["Whatever."] * 11]
        Path("walk.txt").write_text("\n".join(script))
        process = await lab.start("--participant", "002", "--script", "walk.txt")
        shown = (await process.communicate())[0].decode()
    assert process.returncode == 0
    lines = [line.removeprefix("Robot: ") for line in shown.splitlines()]
    assert [line for line in lines if line in asks] == asks[:2] + asks
    assert lines[-1].endswith("Thank you, Bravo.")
