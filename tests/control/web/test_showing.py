"""How the page shows each thing that the controller can report, on each size of screen."""

import re
import time
from typing import get_args

import pytest
from playwright.async_api import expect

from robot_controller import events
from robot_controller.commands import NewVisit, NextPhase, PreviousPhase, SpeakNow
from robot_controller.events import Position, TimelineChanged, TurnFinished, VisitStarted
from robot_controller.memory.entries import Heard, ToolUse
from robot_controller.models.base import Usage
from tests.support.running import until

pytestmark = pytest.mark.slow

STARTED = VisitStarted("v", "P01", None, {}, session=2)
POSITION = Position("interview", 2, 3, question=4, questions=8, turns_left=2, seconds_left=200)
ASKING = {"visit": "v", "participant": "P01", "position": POSITION, "question": "Why robots?"}


def turn(kind, **fields):
    about = ("v", 1, kind, "spoken", "Hi", "Hello.", "Hello.", "en-US")
    return TurnFinished(*about, events.Timings(0, 0.7), Usage(), **fields)


async def test_every_state_part_turn_and_ending_has_its_words(open_page):
    async with open_page() as (site, page):
        for state in get_args(events.State):
            site.status(state)
            await expect(page.locator("body")).to_have_attribute("data-state", state)
            await expect(page.locator("#state")).not_to_be_empty()
        for part in (parts := get_args(events.Component)):
            site.bus.report(part, False, "Broken.")
        await expect(page.locator("#health .faulty")).to_have_count(len(parts))
        site.status("speaking")
        await expect(page.locator("#state")).to_have_text("No robot")

        site.bus.publish(STARTED)
        for kind in (kinds := set(get_args(events.TurnKind)) - {"answer"}):
            site.bus.publish(turn(kind))
        await expect(page.locator(".turn > span")).to_have_count(len(kinds))
        for turns, reason in enumerate(get_args(events.EndReason), 2):
            site.bus.publish(events.VisitEnded("v", reason, turns, 1))
            await expect(page.locator("#log")).to_contain_text(f"after {turns} turns: ")
            await expect(page.locator("#log")).not_to_contain_text("undefined")


async def test_speakers_tools_and_pages_are_shown(open_page):
    async with open_page() as (site, page):
        for event in (
            STARTED,
            TimelineChanged("v", Heard("Toilets?", "Visitor 2", at=1)),
            events.ToolCalled("v", "book", True, 0.25, '{"day": "Friday"}', "<b>Booked"),
            TimelineChanged("v", ToolUse("book", '{"day": "Friday"}', "<b>Booked", at=2)),
            events.ToolCalled("v", "map", False, 5, "{}", "It took too long."),
            turn("answer", speaker="Visitor 2", pages={"guide.pdf": (3, 17)}, decision="edited"),
        ):
            site.bus.publish(event)
        for _ in ("live", "replayed"):
            await expect(page.locator("#log .heard .label")).to_have_text("Visitor 2")
            await expect(page.locator(".tool")).to_contain_text(
                ['book {"day": "Friday"}0.25 s<b>Booked', "failedIt took too long."]
            )
            await expect(page.locator(".turn > span")).to_have_text(
                ["To Visitor 2", "Edited", "guide.pdf, pages 3, 17"]
            )
            await page.reload()


async def test_the_protocol_is_shown_and_driven(open_page):
    async with open_page() as (site, page):
        site.bus.publish(STARTED)
        site.status("listening", time=time.time() - 80, **ASKING)
        await expect(page.locator("#protocol")).to_contain_text(
            re.compile(r"Phase 2 of 3: interviewQuestion 4 of 82 turns or 1:\d\d left\s*Why robots")
        )
        await expect(page.locator("#visit")).to_contain_text("session 2")
        site.status("paused", time=time.time() - 80, **ASKING)
        await expect(page.locator("#left")).to_have_text("2 turns or 3:20 left")

        for name in ("Next", "Back", "Speak now"):
            await page.get_by_role("button", name=name, exact=True).click()
        await page.get_by_role("radio", name="Steer").check()
        await page.locator("#text").fill("Sum up.")
        await page.get_by_role("button", name="Speak now").click()
        await page.get_by_label("Participant").fill("P02")
        await page.get_by_label("Session").select_option("repeat")
        page.once("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="New visit").click()
        await until(lambda: len(site.commands) == 5)
        assert [command for command, _ in site.commands] == [
            *(NextPhase(), PreviousPhase(), SpeakNow(), SpeakNow(text="Sum up.")),
            NewVisit(participant="P02", session="repeat"),
        ]


async def test_a_condition_has_its_own_prepared_lines(open_page):
    sections = {
        "wizard": {"lines": {"1": "Go on."}},
        "conditions": {"warm": {"wizard": {"lines": {"1": "Do go on!"}}}},
    }
    async with open_page(sections=sections) as (site, page):
        site.status("listening", visit="v", condition="warm")
        await expect(page.locator("#prepared")).to_have_text("Do go on!")
        site.status("idle")
        await expect(page.locator("#prepared")).to_have_text("Go on.")


@pytest.mark.parametrize("font_size", [16, 32])
async def test_every_control_can_be_reached_on_each_screen(open_page, font_size):
    async with open_page({"font_size": font_size, "has_touch": True}) as (site, page):
        site.bus.publish(STARTED)
        site.bus.publish(events.ReplyProposed("v", 1, "A reply. " * 20, ("book {}",)))
        site.status("approval", **ASKING)
        await expect(page.locator("#approval")).to_be_visible()
        await expect(page.locator("body")).to_have_css("font-size", f"{font_size * 7 // 8}px")
        for width, height in ((1366, 768), (1024, 768), (768, 1024), (390, 664), (844, 390)):
            await page.set_viewport_size({"width": width, "height": height})
            assert await page.evaluate("document.documentElement.scrollWidth") == width
            for name in ("Next", "Accept", "Send", "New visit", "Withdraw consent", "Mark"):
                button = page.get_by_role("button", name=name, exact=True)
                await button.click(trial=True)
                await expect(button).to_be_in_viewport(ratio=0.9)
                await expect(page.get_by_role("button", name="Stop")).to_be_in_viewport(ratio=1)
