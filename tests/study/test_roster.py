import asyncio
import contextlib
import itertools
import secrets
import threading
import time
from collections import Counter
from unittest import mock

import pytest

from robot_controller.commands import NewVisit
from robot_controller.config.settings import Settings
from robot_controller.content import estimate_tokens
from robot_controller.errors import CommandError
from robot_controller.events import (
    EventBus,
    Notice,
    Position,
    StatusChanged,
    TimelineChanged,
    VisitEnded,
    VisitStarted,
)
from robot_controller.memory.entries import Heard, Said, SceneNote
from robot_controller.records.erasure import erase
from robot_controller.records.folder import Folder
from robot_controller.study.design import balanced_latin_square
from robot_controller.study.enrolment import Bookmark
from robot_controller.study.roster import Roster
from tests.support.running import running, until
from tests.support.visits import everything_in

TWO_BY_TWO = {"tone": {"warm": {}, "cool": {}}, "length": {"brief": {}, "long": {}}}


class Desk:
    """A roster, and the events of its visits. Each is new, as after a restart."""

    def __init__(self, folder, conditions="abc", study=None, **sections):
        settings = Settings(
            records={"dir": folder, "enabled": bool(sections.get("phases"))},
            study=study or {},
            conditions={name: {} for name in conditions},
            **sections,
        )
        self.bus = EventBus()
        self.roster = Roster(settings, self.bus)

    @contextlib.asynccontextmanager
    async def open(self):
        async with running(self.roster.run()):
            await asyncio.sleep(0)
            yield self

    async def start(self, participant, **arguments):
        command = NewVisit(participant=participant, **arguments)
        await self.roster.check(command)
        enrolment = await self.roster.enrol(command)
        self.id = secrets.token_hex(6)
        self.bus.publish(VisitStarted(self.id, participant, enrolment.condition, {}))
        return enrolment

    def note(self, kind, text):
        self.bus.publish(TimelineChanged(self.id, kind(text, at=0)))

    def reach(self, phase, question=None):
        position = Position(phase, question=question)
        status = ("listening", "automatic", "automatic", "en-US", self.id)
        self.bus.publish(StatusChanged(*status, position=position))

    def end(self, reason="limit"):
        self.bus.publish(VisitEnded(self.id, reason, 1, 1.0))

    async def visit(self, participant, words="Hello", reason="limit", **arguments):
        enrolment = await self.start(participant, **arguments)
        self.note(Heard, words)
        self.end(reason)
        return enrolment


async def assign(folder, participant, condition=None, **options):
    return (await Desk(folder, **options).start(participant, condition=condition)).condition


async def deal(folder, count, **options):
    return "".join([await assign(folder, f"P{n}", **options) for n in range(count)])


async def test_without_a_design_or_records_nothing_is_stored(tmp_path):
    assert await assign(tmp_path, "P1", conditions="") is None
    assert not any(tmp_path.iterdir())


async def test_every_block_has_each_condition_in_an_order_set_by_the_seed(tmp_path):
    order = await deal(tmp_path / "1", 12)
    assert all(sorted(order[start : start + 3]) == list("abc") for start in range(0, 12, 3))
    assert order == "bacacbabcbca", "a study must keep its order across releases"
    assert await deal(tmp_path / "2", 12, conditions="cba") == order
    assert await deal(tmp_path / "3", 12, study={"seed": 1}) != order


async def test_a_returning_participant_keeps_their_condition_unless_one_is_named(tmp_path):
    assert await deal(tmp_path, 4) == await deal(tmp_path, 4)
    for name in "abc":
        assert await assign(tmp_path, "P0", name) == name
        assert await assign(tmp_path, "P0") == name


async def test_an_assignment_that_the_first_release_filed_under_an_untidy_id_holds(tmp_path):
    (home := Folder(tmp_path).of("P01 ")).mkdir(parents=True)
    (home / "assignment.json").write_text('{"participant": "P01 ", "condition": "c"}')
    assert await assign(tmp_path, "P01") == "c"
    assert await Desk(tmp_path).roster.group_sizes() == {"a": 0, "b": 0, "c": 1}


async def test_those_assigned_by_hand_count(tmp_path):
    for participant in ("p1", "Q1"):
        await assign(tmp_path, participant, "a")
    assert sorted(await deal(tmp_path, 4)) == list("bbcc")
    assert await Desk(tmp_path).roster.group_sizes() == {"a": 2, "b": 2, "c": 2}


async def test_controllers_that_share_a_folder_stay_balanced(tmp_path):
    given = await asyncio.gather(*(assign(tmp_path, f"P{n}") for n in range(9)))
    assert Counter(given) == {"a": 3, "b": 3, "c": 3}


async def test_erasing_leaves_no_trace_even_in_mid_visit_and_frees_the_place(tmp_path):
    await deal(tmp_path, 2)
    before = everything_in(tmp_path)
    async with Desk(tmp_path, study={"remember": True}).open() as desk:
        theirs = await desk.start("Zoë")
        desk.note(Heard, "My secret")
        assert "My secret" in await desk.roster.memory_of("Zoë")
        erase(Folder(tmp_path), "Zoë")
        desk.note(Heard, "And another")
        desk.end()
    assert everything_in(tmp_path) == before
    assert await assign(tmp_path, "another") == theirs.condition


async def test_a_condition_that_was_removed_is_not_silently_replaced(tmp_path):
    await assign(tmp_path, "P1", "c")
    with pytest.raises(CommandError, match="'c', is no longer"):
        await assign(tmp_path, "P1", conditions="ab")
    with pytest.raises(CommandError, match="The settings have: a, b, c"):
        await assign(tmp_path, "P1", "d")


async def test_a_folder_that_cannot_be_written_refuses_the_visit(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CommandError, match="Cannot store the assignment"):
        await assign(tmp_path / "file", "P1")


@pytest.mark.parametrize(("name", "who"), [("assignment.json", "new"), ("sessions.json", "P0")])
async def test_a_damaged_file_is_named(tmp_path, name, who):
    await deal(tmp_path, 1)
    next(tmp_path.rglob(name)).write_text("[")
    with pytest.raises(CommandError, match=f"{name} is damaged"):
        await assign(tmp_path, who)


@pytest.mark.parametrize("count", range(2, 8))
def test_each_condition_is_equally_often_in_each_place_and_after_each_other(count):
    orders = balanced_latin_square("abcdefg"[:count])
    times = 1 + count % 2
    assert Counter(pair for order in orders for pair in enumerate(order)) == dict.fromkeys(
        itertools.product(range(count), "abcdefg"[:count]), times
    )
    assert Counter(pair for order in orders for pair in itertools.pairwise(order)) == dict.fromkeys(
        itertools.permutations("abcdefg"[:count], 2), times
    )


async def test_within_subjects_each_gets_every_cell_in_an_order_of_their_own(tmp_path):
    async with Desk(tmp_path, "", {"within": True}, factors=TWO_BY_TWO).open() as desk:
        for participant in "ABCD":
            visits = [await desk.visit(participant) for _ in range(4)]
            assert [visit.session for visit in visits] == [1, 2, 3, 4]
            assert tuple(visit.condition for visit in visits) == visits[0].order
            assert "{tone}+{length}".format(**visits[0].factors) == visits[0].condition
        assert list((await desk.roster.group_sizes()).values()) == [1, 1, 1, 1]
        with pytest.raises(CommandError, match="had all 4 conditions"):
            await desk.start("D")
        assert (await desk.visit("D", session="repeat")).condition == visits[3].condition
        assert (await desk.visit("D", condition="cool+long")).order == visits[0].order


async def test_a_mixed_design_varies_only_the_factors_that_are_named(tmp_path):
    desk = Desk(tmp_path, "", {"within": ["length"]}, factors=TWO_BY_TWO)
    assert list(await desk.roster.group_sizes()) == [
        "cool+brief → cool+long",
        "cool+long → cool+brief",
        "warm+brief → warm+long",
        "warm+long → warm+brief",
    ]


async def test_a_visit_started_by_mistake_uses_up_no_session(tmp_path):
    async with Desk(tmp_path, study={"within": True}).open() as desk:
        for _ in range(2):
            assert (await desk.start("P1")).session == 1
            desk.note(Said, "Welcome.")
            desk.end("operator")


async def test_the_file_gives_values_and_conditions_and_nothing_is_stored_by_a_check(tmp_path):
    people, records = tmp_path / "people.csv", tmp_path / "records"
    people.write_text("participant,name,condition\n007,Ada,B\nP2,,\n")
    desk = Desk(records, study={"participants": people, "closing": "Bye, {name}."})
    await desk.roster.check(NewVisit(participant="007"))
    for participant, message in (("7", "Did you mean '007'"), ("P2", r"no value for \{name\}")):
        with pytest.raises(CommandError, match=message):
            await desk.roster.check(NewVisit(participant=participant))
    assert not records.exists()
    ada = await desk.start("007")
    assert (ada.condition, ada.variables) == ("b", {"name": "Ada"})
    assert (await desk.start("P2", variables={"Name": "Bo"})).variables == {"name": "Bo"}

    people.write_text("participant,name,condition\n007,Ada,c\nP3,Cy,\n")
    assert (await desk.start("P3")).variables == {"name": "Cy"}
    with pytest.raises(CommandError, match="given 'b', but the participants file"):
        await desk.start("007")


async def test_a_place_in_the_persona_or_in_any_possible_condition_needs_a_value(tmp_path):
    (tmp_path / "persona.txt").write_text("You talk with {name}, aged {age}.")
    conditions = {"a": {}, "b": {"persona": {"file": tmp_path / "persona.txt"}}}
    roster = Roster(Settings(records={"dir": tmp_path}, conditions=conditions), EventBus())
    await roster.check(NewVisit(participant="P1"))
    with pytest.raises(CommandError, match=r"no value for \{age\}"):
        await roster.check(NewVisit(participant="P1", variables={"name": "Ada"}))


async def test_a_later_session_knows_what_was_said_and_seen_and_when(tmp_path):
    async with Desk(tmp_path, "", {"remember": True}).open() as desk:
        assert (await desk.start("P1")).background == ""
        desk.note(Heard, "My dog is\nRex")
        desk.note(SceneNote, "A red mug.")
        desk.end()
        await desk.visit("P2", "I keep bees")
        await desk.visit(None, "Nobody's words")
        await desk.visit("P1", "Forget this", reason="withdrawn")
    assert b"Nobody" not in everything_in(tmp_path) and b"Forget" not in everything_in(tmp_path)
    with mock.patch("time.time", return_value=time.time() + 3 * 86_400):
        later = await Desk(tmp_path, "", {"remember": True}).start("P1")
    assert "This is session 2. Session 1 was 3 days ago." in later.background
    assert later.background.endswith("They said: My dog is Rex\nYou saw: A red mug.")


async def test_a_correction_replaces_the_past_and_later_words_are_added(tmp_path):
    async with Desk(tmp_path, "", {"remember": True}).open() as desk:
        await desk.start("P1")
        desk.note(Heard, "My dog is wrecks")
        wrong = await desk.roster.memory_of("P1 ")
        await desk.roster.correct_memory("P1", wrong.replace("wrecks", "Rex"))
        desk.note(Heard, "He is four")
        desk.end()
        background = (await desk.start("P1")).background
        with pytest.raises(CommandError, match="has had no session"):
            await desk.roster.correct_memory("P2", "Anything")
    assert "Rex" in background and "four" in background
    assert b"wrecks" not in everything_in(tmp_path)


async def test_long_sessions_are_cut_to_the_budget_and_keep_their_start_and_end(tmp_path):
    async with Desk(tmp_path, "", {"remember": True, "remember_tokens": 600}).open() as desk:
        for session in range(3):
            await desk.start("P1")
            for turn in range(100):
                desk.note(Heard, f"Fact {session}.{turn}.")
                desk.note(Said, "How lovely that is. And then?")
            desk.end()
        memory = await desk.roster.memory_of("P1")
    assert 500 < estimate_tokens([memory]) <= 600 and "lovely" not in memory
    assert all(f"Fact {session}.{turn}." in memory for session in range(3) for turn in (0, 99))


async def test_of_many_sessions_the_first_and_the_latest_nine_are_remembered(tmp_path):
    async with Desk(tmp_path, "", {"remember": True}).open() as desk:
        for session in range(1, 13):
            await desk.visit("P1", f"Day {session}.")
        memory = await desk.roster.memory_of("P1")
    assert [n for n in range(1, 13) if f"Day {n}." not in memory] == [2, 3]


async def test_a_session_that_was_cut_off_is_resumed_or_repeated(tmp_path):
    def restarted():
        return Desk(tmp_path, study={"within": True}, phases=[{"name": "talk"}]).open()

    async with restarted() as desk:
        first = await desk.start("P1", variables={"name": "Ada"})
        desk.note(Heard, "I sail")
        desk.reach("talk", 3)
        await until(lambda: b'"question": 3' in everything_in(tmp_path))
    async with restarted() as desk:
        with desk.bus.subscribe() as events:
            assert (await desk.start("P1")).session == 2
        assert "session 1 was cut off" in next(e for e in events.drain() if type(e) is Notice).text
        desk.end("operator")
        resumed = await desk.start("P1", session="resume")
        assert (resumed.session, resumed.condition) == (1, first.condition)
        assert (resumed.resume_at, resumed.variables) == (Bookmark("talk", 3), {"name": "Ada"})
        assert "I sail" in resumed.background and "cut off" in resumed.background
        assert "met this person" not in resumed.background and "friend" not in resumed.background
        desk.end("operator")
        repeated = await desk.visit("P1", session="repeat")
        assert (repeated.session, repeated.resume_at, repeated.background) == (1, None, "")
        with pytest.raises(CommandError, match="ran to its end"):
            await desk.start("P1", session="resume")
    assert b"I sail" not in everything_in(tmp_path), "it was kept only for resuming"


async def test_notes_wait_for_a_disk_that_has_gone(tmp_path):
    records, away = tmp_path / "records", tmp_path / "away"
    async with Desk(records, "", {"remember": True}).open() as desk:
        await desk.start("P1")
        await desk.roster.memory_of("P1")
        records.rename(away)
        desk.note(Heard, "Still here")
        with pytest.raises(CommandError, match="Cannot store"):
            await desk.roster.memory_of("P1")
        away.rename(records)
        assert (await desk.roster.memory_of("P1")).count("Still here") == 1


@pytest.mark.parametrize(("reason", "session"), [("operator", 2), ("withdrawn", 1)])
async def test_a_save_that_was_left_behind_does_not_undo_the_last(tmp_path, reason, session):
    locked, go_on, slow = Folder.locked, threading.Event(), []

    def locked_late_once(folder):
        if not slow:
            slow.append(threading.current_thread())
            go_on.wait()
        return locked(folder)

    with contextlib.ExitStack() as patches:
        async with Desk(tmp_path, "", {"remember": True}).open() as desk:
            await desk.start("P1")
            patches.enter_context(mock.patch.object(Folder, "locked", locked_late_once))
            desk.note(Said, "Welcome.")
            await until(lambda: slow)
            desk.note(Heard, "I sail")
            desk.end(reason)
    stored = everything_in(tmp_path)
    go_on.set()
    await asyncio.to_thread(slow[0].join)
    assert everything_in(tmp_path) == stored
    assert (await Desk(tmp_path, "", {"remember": True}).start("P1")).session == session
