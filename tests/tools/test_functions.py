import asyncio
import datetime
import json
import sys
import threading
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.errors import UsageError
from robot_controller.models.base import ToolCall
from robot_controller.tools import ToolError, tool
from robot_controller.tools.base import ToolResult
from tests.support.toolbox import toolbox


def book(day: Annotated[datetime.date, "the day"], size: int = 1, copy: Literal["a", "b"] = "a"):
    """Book a tour."""
    if size > 20:
        raise ToolError("A group has at most 20 people.")
    return {"weekday": day.strftime("%A"), "size": size}


@tool(read_only=True, max_result=100)
async def echo(text: str):
    """Repeat it."""
    return text


async def test_a_function_is_described_and_called_with_its_own_types():
    async with toolbox(book, echo) as call:
        spec = call.tools.specs()[0]
        result = await call("book", day="2027-01-08", size="3")
    assert (spec.name, spec.description, spec.parameters["required"]) == (
        "book",
        "Book a tour.",
        ["day"],
    )
    day = spec.parameters["properties"]["day"]
    assert day == {"type": "string", "format": "date", "description": "the day"}
    assert result.ok and json.loads(result.text) == {"weekday": "Friday", "size": 3}
    assert [call.tools.is_read_only(name) for name in ("book", "echo", "other")] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("", "day: Field required"),
        ('{"day": "Friday"}', "day: Input should be a valid date"),
        ('{"day": "2027-01-08", "colour": 1}', "colour"),
        ('{"day": ', "Invalid JSON"),
        ("[" * 50_000, "Invalid JSON"),
        ("[" * 200_000, "too long"),
        ('{"day": "2027-01-08", "size": 21}', "at most 20"),
    ],
    ids=range(7),
)
async def test_the_model_is_told_what_to_mend(written, words):
    async with toolbox(book) as call:
        result = await call("book", written)
    assert not result.ok and words in result.text


@given(
    st.text(st.characters()) | st.text(st.characters()).map(lambda t: json.dumps({"text": t * 9}))
)
async def test_any_arguments_get_a_short_result_that_can_be_sent(written):
    async with toolbox(echo) as call:
        result = await call("echo", written)
    assert 0 < len(result.text.encode().decode()) < 200


@pytest.mark.parametrize("error", [KeyError, TimeoutError, StopIteration, SystemExit])
async def test_a_crash_is_reported_by_its_place_and_not_its_words(error):
    def fragile(crash: bool):
        """Fail."""
        if crash:
            raise error("PRIVATE")

    async with toolbox(fragile) as call:
        result, health = await call("fragile", crash=True), call.health
        assert (await call("fragile", crash=False)).ok and call.health.ok
    assert not result.ok and "unknown whether it took effect" in result.text
    assert f"{error.__name__} in test_functions.py, line" in health.detail
    assert not health.ok and "PRIVATE" not in result.text + health.detail


async def test_a_stuck_function_holds_up_nothing_and_its_threads_are_bounded():
    release, entered = threading.Event(), threading.Semaphore(0)

    @tool(timeout=600)
    def stuck():
        """Block."""
        entered.release()
        release.wait()

    async with toolbox(stuck, echo) as call, asyncio.TaskGroup() as group:
        for _ in range(16):
            group.create_task(call("stuck"))
            await asyncio.to_thread(entered.acquire)
        assert await call("echo", text="Hi") == ToolResult(True, "Hi")
        assert "Nothing was done" in (await call("stuck")).text
        release.set()


@pytest.mark.looptime
@pytest.mark.parametrize("read_only", [False, True])
async def test_a_timeout_says_that_an_effect_is_unknown(read_only):
    @tool(read_only=read_only)
    async def slow():
        """Take an hour."""
        await asyncio.sleep(3600)

    async with toolbox(slow) as call:
        result = await call("slow")
    assert not result.ok and "within 10 s" in result.text
    assert ("unknown whether" in result.text) != read_only


async def test_a_selection_cannot_call_the_others():
    class Desk:
        @tool(read_only=True)
        def hours(self):
            """Tell the hours."""

    async with toolbox(book, echo, Desk().hours) as call:
        some = call.box.only(["hours", "echo"])
        refused = await some.call(ToolCall("1", "book", '{"day": "2027-01-08"}'))
        assert call.box.only([]).specs() == () and some.is_read_only("hours")
        with pytest.raises(UsageError, match=r"no tool bok\. There are: book, echo, hours"):
            call.box.only(["bok"])
    assert refused == ToolResult(False, "There is no such tool. There are: echo, hours.")


def undocumented(): ...


def untyped(day):
    """Do it."""


def strange(lock: threading.Event):
    """Do it."""


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        ([undocumented], "docstring"),
        ([untyped], "day should be named, and have a type"),
        ([strange], "JSON cannot express"),
        ([lambda: 1], "cannot be named"),
        ([book, book], "Two tools are named book"),
    ],
)
async def test_a_function_that_cannot_be_a_tool_is_refused_at_the_start(functions, words):
    with pytest.raises(UsageError, match=words):
        async with toolbox(*functions):
            pass


async def test_a_server_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "robot_controller.tools.mcp", None)
    with pytest.raises(UsageError, match=r"\[mcp\]"):
        async with toolbox(calendar={"command": ["calendar"]}):
            pass
