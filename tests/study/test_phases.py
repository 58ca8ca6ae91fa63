import random
import subprocess
import sys

import pytest

from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.events import Position
from robot_controller.study.enrolment import Bookmark, Enrolment
from robot_controller.study.phases import SECONDS_TO_ANSWER, Enter, Finish, Line, Progress

ADA = Enrolment("P1", variables={"name": "Ada"}, session=1)
WARM_UP = {"name": "warm-up", "say": "Welcome, {name}.", "prompt": "Talk of travel.", "turns": 2}
INTERVIEW = {
    "name": "interview",
    "say": "Now some questions.",
    "questions": ["One, {Name}?", {"ask": "Two?", "follow_ups": 2}, "Three?"],
}


def progress(*phases, who=ADA, **study):
    return Progress(Settings(phases=phases, study=study), who)


def lines(steps):
    return [step.text for step in steps if isinstance(step, Line)]


def is_last(progress, at=0):
    return "Last reply" in " ".join(progress.guidance(at))


def test_a_protocol_runs_through_its_lines_and_questions_in_order():
    run = progress(WARM_UP, INTERVIEW, opening="Hello {name}.", closing="Bye, {name}.")
    assert lines(run.begin()) == ["Hello Ada.", "Welcome, Ada."]
    assert run.guidance(0) == ("Talk of travel.",)
    assert run.position(0) == Position("warm-up", 1, 2, None, 0, 2, None)
    told, said = [], []
    for _ in range(7):
        told.append(is_last(run))
        said.append(lines(steps := run.answered(0)))
    assert told == [False, True, True, False, False, True, True]
    assert said == [[], ["Now some questions.", "One, Ada?"], ["Two?"], [], [], ["Three?"], []]
    assert steps == [Finish()] and run.closing == "Bye, Ada."


def test_the_model_may_end_a_goal_or_its_follow_ups_early_but_nothing_else():
    run = progress(WARM_UP, {"name": "hobby", "say": "So.", "until": "{name} named a hobby"})
    run.begin()
    assert not run.has_goal and run.answered(0, goal_met=True) == []
    run.answered(0)
    assert "once Ada named a hobby, begin with [Next]" in run.guidance(0)[-1]
    assert run.answered(0) == [] and run.answered(0, goal_met=True) == [Finish()]

    run = progress(INTERVIEW)
    run.begin()
    assert not run.has_goal and lines(run.answered(0)) == ["Two?"]
    assert run.has_goal and lines(run.answered(0, goal_met=True)) == ["Three?"]


def test_a_phase_that_has_no_line_is_opened_by_the_model():
    run = progress({"name": "a", "turns": 1}, {"name": "b", "prompt": "Ask about pets."})
    run.begin()
    assert run.guidance(0)[-1].endswith("then begin on this: Ask about pets.")


def test_time_ends_a_phase_only_after_a_reply_that_knew_it_was_the_last():
    run = progress({"name": "a", "seconds": 30}, INTERVIEW)
    run.begin()
    assert run.position(10.5).seconds_left == 20
    assert not is_last(run, 29) and run.answered(35, guided_at=29) == []
    assert run.tick(36) == [], "the robot may just have asked something"
    assert is_last(run, 38) and lines(run.answered(44, guided_at=38))[-1] == "One, Ada?"


def test_time_ends_a_silent_visit_once_they_have_had_a_chance_to_answer():
    run = progress(max_seconds=30)
    run.begin()
    assert run.tick(29) == [] and run.answered(31) == [] and run.tick(32) == []
    assert run.tick(32 + SECONDS_TO_ANSWER) == [Finish()]
    assert run.tick(99) == [] == run.answered(99)
    run = progress({"name": "look", "say": "Look at this.", "seconds": 3})
    run.begin()
    assert run.tick(2) == [] and run.tick(3) == [Finish()]


def test_no_question_is_asked_after_its_phase_has_run_out_of_time():
    run = progress(INTERVIEW | {"seconds": 30}, WARM_UP)
    run.begin()
    assert lines(run.answered(31, guided_at=28)) == ["Welcome, Ada."]


def test_the_operator_moves_by_a_question_and_an_answer_in_flight_does_not_skip_one():
    run = progress(WARM_UP, {"name": "aside", "say": "Well.", "turns": 0}, INTERVIEW)
    run.begin()
    assert lines(run.next(5)) == ["Well.", "Now some questions.", "One, Ada?"]
    assert run.answered(6, guided_at=4) == [] and run.question == "One, Ada?"
    assert lines(run.next(7)) == ["Two?"]
    assert run.back(8) == [Line("One, Ada?")]
    assert lines(run.back(9)) == ["Welcome, Ada."] == lines(run.back(10))
    with pytest.raises(CommandError, match="no phases"):
        progress().next(0)


def test_a_phases_overrides_last_only_as_long_as_it_does():
    own = {"wizard": {"mode": "approve"}, "tools": [], "turn_taking": {"min_gap": 2}}
    run = progress(
        {"name": "a", "attachments": ["x.png"], "reprompt": False, **own},
        {"name": "b"},
        tools=["book"],
    )
    [first], [second] = run.begin(), run.next(1)
    for step, expected in (
        (first, (("x.png",), "approve", (), 2, False)),
        (second, ((), "automatic", ("book",), 0, True)),
    ):
        own = step.settings
        got = (own.wizard.mode, own.allowed_tools, own.turns.min_gap, own.study.reprompt)
        assert (step.attachments, *got) == expected


def test_a_resumed_session_asks_its_question_again_without_the_opening():
    who = Enrolment("P1", variables={"name": "Ada"}, resume_at=Bookmark("interview", 2))
    steps = progress(WARM_UP, INTERVIEW, who=who, opening="Hello.").begin()
    assert isinstance(steps[0], Enter) and lines(steps) == ["Two?"]


def test_each_session_has_its_own_phases_and_an_anonymous_visit_has_none():
    phases = [{"name": n, "say": n, "sessions": [i]} for i, n in enumerate(["Hi", "Again"], 1)]
    assert lines(progress(*phases, who=Enrolment("P1", session=2)).begin()) == ["Again"]
    run = progress(*phases, who=Enrolment(), opening="Hi", closing="Bye", max_turns=1)
    assert (run.begin(), run.answered(0), run.position(0), run.closing) == ([], [], None, None)


def test_values_stay_text_and_braces_are_text_in_a_study_without_variables():
    who = Enrolment("P1", variables={"name": r"{age} \1", "age": "007"}, session=2)
    filled = progress(who=who).fill('{ Name }, {age}, {{age}}, {session}, {"a": {"b": 1}}')
    assert filled == r'{age} \1, 007, {age}, 2, {"a": {"b": 1}}'
    assert lines(progress(who=Enrolment("P1"), opening="A {b} {{c}}").begin()) == ["A {b} {{c}}"]


@pytest.mark.parametrize("place", ["{för namn}", "{för\xa0namn}", "{fo\u0308r_namn}"])
def test_a_place_is_filled_however_it_was_typed_or_pasted(place):
    assert progress(who=Enrolment("P1", variables={"För namn": "Åke"})).fill(place) == "Åke"


def test_it_imports_nothing_that_reaches_a_disk_or_a_network():
    code = "import sys, robot_controller.study.phases; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if ".records." in name and ".config." not in name]
    assert not {"aiohttp", "openai", "robot_controller.study.register"} & set(modules)


def some_of(chance, **options):
    return {key: value for key, value in options.items() if chance.random() < 0.5}


def random_phase(chance):
    if chance.random() < 0.15:
        return {"say": "A line.", "turns": 0}
    return {"say": "A line.", "follow_ups": chance.randint(0, 2)} | some_of(
        chance,
        turns=chance.randint(1, 4),
        seconds=chance.randint(1, 40),
        until="done",
        questions=[f"{n + 1}?" for n in range(chance.randint(1, 3))],
    )


def test_the_count_is_kept_and_the_model_is_told_the_truth():
    for seed in range(1000):
        chance = random.Random(seed)
        phases = [random_phase(chance) for _ in range(chance.randint(1, 5))]
        limits = some_of(
            chance, max_turns=chance.randint(1, 20), max_seconds=chance.randint(1, 200)
        )
        kinds = chance.choices(["turn", "goal", "tick", "next", "back"], [4, 2, 2, 1, 1], k=40)
        walk(phases, limits, [(kind, chance.randint(1, 12)) for kind in kinds])


def walk(phases, limits, moves):
    run = progress(*(each | {"name": str(n)} for n, each in enumerate(phases)), **limits)
    steps, at, turns, turns_here = run.begin(), 0, 0, 0
    for move, seconds in moves:
        if Finish() in steps:
            assert steps.index(Finish()) == len(steps) - 1
            assert run.tick(at + 999) == [] == run.answered(at + 999)
            break
        before, at = run.position(at), at + seconds
        phase = phases[before.phase_number - 1]
        if move in ("turn", "goal"):
            last, met = is_last(run, at), move == "goal" and run.has_goal
            assert last or run.has_goal == ("[Next]" in " ".join(run.guidance(at)))
            assert last or before.turns_left != 1
            steps = run.answered(at + 3, goal_met=move == "goal", guided_at=at)
            assert bool(steps) == (last or met)
            at, turns, turns_here = at + 3, turns + 1, turns_here + 1
            assert turns <= limits.get("max_turns", turns)
            assert turns_here <= phase.get("turns", turns_here)
            assert not before.question or turns_here <= 1 + phase.get("follow_ups", 0)
        else:
            steps = getattr(run, move)(at)
        turns_here *= not steps
        if steps and Finish() not in steps:
            after = run.position(at)
            assert run.question == (after.question and f"{after.question}?")
            assert run.question in (None, lines(steps)[-1])
            if move != "back" and after.phase == before.phase:
                assert after.question == before.question + 1
            elif move != "back":
                assert after.phase_number > before.phase_number and after.question in (None, 1)
                assert sum(isinstance(step, Enter) for step in steps) == (
                    after.phase_number - before.phase_number
                )
