import asyncio
from collections import Counter

import pytest

from robot_controller.config.settings import Settings
from robot_controller.errors import CommandError
from robot_controller.records.erasure import erase
from robot_controller.records.folder import Folder
from robot_controller.study.assignment import Roster
from tests.support.visits import everything_in


def roster(folder, conditions="abc", seed=0):
    """A new one each time, as after a restart."""
    return Roster(
        Settings(
            records={"dir": folder, "enabled": False},
            study={"seed": seed},
            conditions={name: {} for name in conditions},
        )
    )


async def deal(folder, count, **options):
    return "".join([await roster(folder, **options).assign(f"P{n}", None) for n in range(count)])


async def test_without_conditions_nothing_is_assigned_or_stored(tmp_path):
    assert await roster(tmp_path, "").assign("P1", None) is None
    assert not any(tmp_path.iterdir())


async def test_every_block_has_each_condition_in_an_order_set_by_the_seed(tmp_path):
    order = await deal(tmp_path / "1", 12)
    assert all(sorted(order[start : start + 3]) == list("abc") for start in range(0, 12, 3))
    assert order == "bacacbabcbca", "a study must keep its order across releases"
    assert await deal(tmp_path / "2", 12, conditions="cba") == order
    assert await deal(tmp_path / "3", 12, seed=1) != order


async def test_a_returning_participant_keeps_their_condition_unless_one_is_named(tmp_path):
    assert await deal(tmp_path, 4) == await deal(tmp_path, 4)
    for name in "abc":
        assert await roster(tmp_path).assign("P0", name) == name
        assert await roster(tmp_path).assign("P0", None) == name


async def test_those_assigned_by_hand_count(tmp_path):
    for participant in ("p1", "P1 "):
        await roster(tmp_path).assign(participant, "a")
    assert sorted(await deal(tmp_path, 4)) == list("bbcc")


async def test_controllers_that_share_a_folder_stay_balanced(tmp_path):
    given = await asyncio.gather(*(roster(tmp_path).assign(f"P{n}", None) for n in range(9)))
    assert Counter(given) == {"a": 3, "b": 3, "c": 3}


async def test_erasing_leaves_no_trace_and_frees_the_place(tmp_path):
    await deal(tmp_path, 2)
    before = everything_in(tmp_path)
    theirs = await roster(tmp_path).assign("Zoë", None)
    erase(Folder(tmp_path), "Zoë")
    assert everything_in(tmp_path) == before
    assert await roster(tmp_path).assign("another", None) == theirs


async def test_a_condition_that_was_removed_is_not_silently_replaced(tmp_path):
    await roster(tmp_path).assign("P1", "c")
    with pytest.raises(CommandError, match="'c', is no longer"):
        await roster(tmp_path, "ab").assign("P1", None)


async def test_a_folder_that_cannot_be_written_refuses_the_visit(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CommandError, match="Cannot store the assignment"):
        await roster(tmp_path / "file").assign("P1", None)


async def test_a_damaged_assignment_is_named(tmp_path):
    await deal(tmp_path, 1)
    next(tmp_path.rglob("assignment.json")).write_text("[")
    with pytest.raises(CommandError, match=r"assignment\.json is damaged"):
        await roster(tmp_path).assign("new", None)
