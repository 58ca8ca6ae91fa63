"""A study run from the console, with the real controller."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from playwright.async_api import expect

from tests.support.browser import everything_on, open_console
from tests.support.model_server import Calls
from tests.support.running import until

pytestmark = pytest.mark.slow

PHASES = [
    {"name": "welcome", "say": "Welcome.", "turns": 3, "seconds": 600},
    {"name": "interview", "questions": ["Why robots?", "Why now?"]},
]


async def start(console, participant):
    await console.page.get_by_label("Participant").fill(participant)
    await console.click("New visit")
    await expect(console.page.locator("#visit strong")).to_have_text(participant)


async def test_the_operator_steps_through_a_protocol_and_resumes_it_after_a_restart():
    async with open_console(phases=PHASES, conditions={"a": {}, "b": {}}) as console:
        page, protocol = console.page, console.page.locator("#protocol")
        await start(console, "P01")
        await expect(protocol).to_contain_text("Phase 1 of 2: welcome3 turns or ")
        await expect(page.locator("#groups")).to_contain_text("1")
        for button, question in (("Next", "robots"), ("Next", "now"), ("Back", "robots")):
            await console.click(button)
            await expect(page.locator("#question")).to_have_text(f"Why {question}?")
        await page.get_by_role("radio", name="Approve").check()
        await expect(page.locator("#log")).to_contain_text("Replies: approve")

        await console.restart()
        await expect(page.locator("#cut-off")).to_contain_text("the visit of P01")
        await expect(page.get_by_role("radio", name="Approve")).to_be_checked()
        await console.click("Resume the session")
        await expect(protocol).to_contain_text("Phase 2 of 2: interviewQuestion 1 of 2")
        await expect(page.locator("#visit")).to_contain_text("session 1")
        await expect(page.locator("#cut-off")).to_be_hidden()


async def test_a_corrected_memory_reaches_the_next_session():
    async with open_console(study={"remember": True}) as console:
        page = console.page
        page.on("dialog", lambda dialog: dialog.accept())
        await start(console, "P01")
        await console.ask("My cat is called Mist.")
        await console.click("End visit")
        await console.state_is("Idle")

        await page.get_by_label("Participant").fill("P01")
        await console.click("Memory")
        memory = page.get_by_role("textbox", name="Memory")
        await expect(memory).to_be_visible()
        assert "Mist" in await memory.input_value()
        await memory.fill("Their cat is called Misty.")
        await console.click("Save")
        await expect(memory).to_be_hidden()
        await start(console, "P01")
        await expect(page.locator("#visit")).to_contain_text("session 2")
        assert "called Misty." in (await console.ask("Remember me?")).text


async def test_withdrawn_consent_ends_the_visit_and_clears_the_page():
    async with open_console(study={"closing": "Thank you."}) as console:
        await start(console, "Zoë")
        await console.ask("I am Zoë")
        console.page.once("dialog", lambda dialog: dialog.accept())
        await console.click("Withdraw consent")
        await expect(console.page.locator("#log")).to_contain_text("consent was withdrawn")
        await console.state_is("Idle")
        assert "Zoë" not in await everything_on(console.page)


async def test_with_the_robot_off_the_opening_waits_and_nothing_is_shown_as_done():
    wizard = {"gestures": {"n": "Nod"}}
    async with open_console(study={"opening": "Let us begin."}, wizard=wizard) as console:
        page = console.page
        await console.furhat.switch_off()
        await console.state_is("No robot")
        await start(console, "P01")
        await console.state_is("Waiting for the robot")
        await console.click("Nod")
        await expect(page.locator("#log")).to_contain_text("Refused")
        await expect(page.locator("#entries")).not_to_contain_text("Gesture: Nod")
        await expect(page.locator("#entries")).not_to_contain_text("Let us begin.")
        await console.furhat.switch_on()
        await expect(page.locator("#log .said")).to_contain_text("Let us begin.")


async def test_speak_now_fakes_no_turn_of_the_visitor():
    async with open_console() as console:
        await start(console, "P01")
        await console.page.get_by_role("radio", name="Steer").check()
        await console.page.locator("#text").fill("Mention the rain.")
        await console.click("Speak now")
        await until(lambda: console.furhat.said)
        await expect(console.page.locator(".turn")).to_have_count(1)
        await expect(console.page.locator("#log .heard")).to_have_count(0)
        assert any("Mention the rain." in call.text for call in console.model.calls)


async def test_a_tool_is_shown_before_its_approval_and_after_its_call():
    booked = []

    async def book(request):
        booked.append(await request.json())
        return web.Response(text="Seat 4")

    app = web.Application()
    app.router.add_post("/book", book)
    async with LoopbackServer(app) as site:
        tool = {
            "description": "Book",
            "post": str(site.make_url("/book")),
            "parameters": {"day": "a day"},
        }
        async with open_console(tools={"book": tool}, wizard={"mode": "approve"}) as console:
            page = console.page
            console.model.reply = lambda _: (
                "Done." if booked else Calls(("book", {"day": "Friday"}))
            )
            await console.type("Visitor", "Book Friday")
            await expect(page.locator("#calls")).to_contain_text('book {"day": "Friday"}')
            assert booked == []
            await page.get_by_role("button", name="Accept").dblclick()
            await expect(page.locator(".tool")).to_contain_text("Seat 4")
            await expect(page.get_by_label("Proposed reply")).to_have_value("Done.")
            assert (booked, console.furhat.said) == ([{"day": "Friday"}], [])
