"""The console under an operator who clicks twice and types on, and a visitor who coughs."""

import pytest
from playwright.async_api import expect

from robot_controller.commands import Approve, Consent, NewVisit, Pause, Say, Stop
from robot_controller.errors import CommandError
from robot_controller.events import (
    CommandHandled,
    Hearing,
    Notice,
    Position,
    ReplyProposed,
    VisitEnded,
    VisitStarted,
)
from tests.support.browser import PHONE, everything_on, open_console
from tests.support.console import jpeg
from tests.support.running import until

pytestmark = pytest.mark.slow

APPROVING = {"visit": "v", "mode": "approve"}


async def sent(site, page):
    """Every command so far. They arrive in order, so none is still on its way after a stop."""
    await page.evaluate("import('./static/api.js').then(({ send }) => send('stop'))")
    *commands, last = [command for command, _ in site.commands]
    assert last == Stop()
    site.commands.clear()
    return commands


async def edit_a_proposal(site, page):
    site.bus.publish(VisitStarted("v", None, None, {}))
    site.bus.publish(ReplyProposed("v", 1, "Rude."))
    site.status("approval", **APPROVING)
    field = page.get_by_label("Proposed reply")
    await field.fill("Kind")
    return field


async def test_an_edit_and_its_focus_outlast_a_cough():
    async with open_console(wizard={"mode": "approve"}) as console:
        page, furhat = console.page, console.furhat
        await console.type("Visitor", "Hello")
        field = page.get_by_label("Proposed reply")
        await field.fill("Wh")
        await furhat.until_listening()
        await furhat.cough()
        await page.keyboard.type("at a d")
        await furhat.speak("and one more thing")
        await expect(page.locator("#log .heard")).to_have_count(2)
        await console.state_is("Waiting for approval")
        await page.keyboard.type("ay.")
        await expect(field).to_have_value("What a day.")
        assert furhat.said == []
        await page.keyboard.press("Enter")
        await until(lambda: furhat.said == ["What a day."])
        await expect(field).to_be_hidden()


async def test_an_edit_of_a_withdrawn_proposal_can_still_be_said(open_page):
    async with open_page() as (site, page):
        field = await edit_a_proposal(site, page)
        site.status("listening", **APPROVING)
        await expect(page.locator("#withdrawn")).to_be_visible()
        await page.keyboard.type(" and warm.")
        await page.keyboard.press("Enter")
        await expect(field).to_be_hidden()
        assert await sent(site, page) == [Say(text="Kind and warm.")]


async def test_a_newer_proposal_waits_beside_the_edit_with_its_tool_calls(open_page):
    async with open_page() as (site, page):
        field = await edit_a_proposal(site, page)
        site.bus.publish(ReplyProposed("v", 2, "Booked.", ('book {"day": "<b>Friday"}',)))
        await expect(page.locator("#newer")).to_contain_text("Booked.")
        await expect(page.locator("#calls")).to_contain_text('not run:book {"day": "<b>Friday"}')
        await expect(field).to_be_focused()

        site.refusal = CommandError("Not now.")
        await page.keyboard.press("Enter")
        await expect(page.locator(".toast.bad")).to_have_text("Not now.")
        await expect(field).to_have_value("Kind")
        site.refusal = None

        await page.get_by_role("button", name="Use that instead").click()
        await expect(field).to_have_value("Booked.")
        await expect(page.locator("#calls")).to_contain_text("also runs")
        await page.keyboard.press("a")
        assert await sent(site, page) == [Approve(proposal=2)]


async def test_a_proposal_says_what_accepting_it_ends(open_page):
    midway, last_question = Position("ask", 2, 2, 1, 3, 2), Position("ask", 2, 2, 3, 3, 2)
    cases = [
        (None, ("goodbye",), "Accepting it also ends the visit.", "does not end the visit"),
        (midway, ("next",), "Accepting it also moves the study on.", "unless it asks a question"),
        (last_question, ("next",), "Accepting it also ends the visit.", "ends the visit, unless"),
        (Position("chat", 1, 2, turns_left=1), (), "also moves the study on.", "the study on."),
        (Position(turns_left=1), (), "this turn also ends the visit.", "also ends the visit."),
    ]
    async with open_page() as (site, page):
        site.bus.publish(VisitStarted("v", None, None, {}))
        field, ending = page.get_by_label("Proposed reply"), page.locator("#ending")
        for number, (position, actions, as_proposed, once_edited) in enumerate(cases):
            site.status("approval", position=position, **APPROVING)
            site.bus.publish(ReplyProposed("v", number, f"Reply {number}.", actions=actions))
            await expect(field).to_have_value(f"Reply {number}.")
            await expect(ending).to_be_visible()
            await expect(ending).to_contain_text(as_proposed)
            await field.fill("Thank you.")
            await expect(ending).to_contain_text(once_edited)
            await page.get_by_role("button", name="Regenerate").click()

        site.status("approval", position=midway, **APPROVING)
        await expect(ending).to_be_hidden()


async def test_a_proposal_without_words_can_be_accepted(open_page):
    async with open_page() as (site, page):
        site.bus.publish(VisitStarted("v", None, None, {}))
        site.bus.publish(ReplyProposed("v", 1, "", actions=("goodbye",)))
        site.status("approval", **APPROVING)
        await page.get_by_role("button", name="Accept").click()
        assert await sent(site, page) == [Approve(proposal=1)]


async def test_hotkeys_work_as_the_page_opens_and_function_keys_in_a_field_too(open_page):
    wizard = {"lines": {"1": "Go on.", "F2": "Really?"}}
    async with open_page(sections={"wizard": wizard}) as (site, page):
        for key in ("1", "/", "1", "F2"):
            await page.keyboard.press(key)
        assert await sent(site, page) == [Say(text="Go on."), Say(text="Really?")]
        await expect(page.locator("#text")).to_have_value("1")


async def test_typing_is_never_a_hotkey(open_page):
    async with open_page(sections={"wizard": {"lines": {"1": "Go on."}}}) as (site, page):
        await page.keyboard.type("/me at 1")
        await expect(page.locator("#text")).to_have_value("me at 1")

        await page.locator("#text").clear()
        await page.get_by_role("button", name="Switch between").click()
        await page.keyboard.type("and me at 1")
        await expect(page.locator("#text")).to_have_value("and me at 1")

        field = await edit_a_proposal(site, page)
        site.bus.publish(VisitEnded("v", "left", 0, 1))
        site.status("idle", mode="approve")
        await expect(field).to_have_value("")
        await page.keyboard.type("me at 1")
        assert await sent(site, page) == []


async def test_a_double_click_on_new_visit_starts_one_visit_for_the_trimmed_id():
    async with open_console() as console:
        page = console.page
        with console.controller.events.subscribe() as events:
            await page.get_by_label("Participant").fill("P01 ")
            await page.get_by_role("button", name="New visit").hover()
            await page.mouse.down()
            await page.mouse.up()
            await expect(page.get_by_label("Participant")).to_have_value("")
            page.on("dialog", lambda dialog: dialog.accept())
            await page.mouse.down(click_count=2)
            await page.mouse.up(click_count=2)
            await console.type("Say", "Welcome.")
            await until(lambda: console.furhat.said)
            started = [each for each in events.drain() if isinstance(each, VisitStarted)]
        assert [each.participant for each in started] == ["P01"]


async def test_every_button_works_once_on_a_double_click(open_page):
    async with open_page(sections={"wizard": {"lines": {"1": "Go on."}}}) as (site, page):
        page.on("dialog", lambda dialog: dialog.accept())
        site.status("listening", visit="v", gestures=("Nod",))
        names = {
            "Pause": "pause", "Go on.": "say", "Gesture": "gesture", "Mark": "marker",
            "Speak now": "speak_now", "End visit": "end_visit", "New visit": "new_visit",
            "Withdraw consent": "consent",
        }  # fmt: skip
        for name in names:
            await page.get_by_role("button", name=name, exact=True).dblclick()
        assert [each.command for each in await sent(site, page)] == list(names.values())

        await page.get_by_label("Participant").fill("P01")
        await page.evaluate("for (const _ of [1, 2]) document.forms['new-visit'].requestSubmit()")
        assert await sent(site, page) == [NewVisit(participant="P01")]


async def test_a_double_tap_works_once(open_page):
    async with open_page({"has_touch": True, "viewport": PHONE}) as (site, page):
        box = await page.get_by_role("button", name="Pause").bounding_box()
        browser = await page.context.new_cdp_session(page)
        place = {"x": box["x"] + 9, "y": box["y"] + 9}
        now = await page.evaluate("Date.now() / 1000")
        for at, points in enumerate(([place], [], [place], [])):
            touch = {"type": "touchStart" if points else "touchEnd", "touchPoints": points}
            await browser.send("Input.dispatchTouchEvent", touch | {"timestamp": now + at * 0.08})
        await until(lambda: site.commands)
        assert await sent(site, page) == [Pause()]


async def test_consent_is_withdrawn_in_mid_visit_only_after_a_question(open_page):
    async with open_page() as (site, page):
        site.status("listening", visit="v", participant="P01")
        for answer, commands in (("dismiss", []), ("accept", [Consent(given=False)])):
            page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
            await page.get_by_role("button", name="Withdraw consent").click()
            assert await sent(site, page) == commands


async def test_it_offers_to_resume_or_repeat_a_visit_that_a_restart_cut(open_page):
    async with open_page() as (site, page):
        site.status("idle", cut_off="P07", by_appointment=True)
        await expect(page.locator("#cut-off")).to_contain_text("cut short the visit of P07")
        for name, session in (("Resume the session", "resume"), ("Repeat it", "repeat")):
            await page.get_by_role("button", name=name).click()
            assert await sent(site, page) == [NewVisit(participant="P07", session=session)]
        site.status("listening", visit="v", participant="P08")
        await expect(page.locator("#cut-off")).to_be_hidden()
        assert "P07" not in await everything_on(page)


async def test_a_refused_command_is_not_shown_as_done(open_page):
    async with open_page() as (site, page):
        site.refusal = CommandError("Not now.")
        await page.get_by_role("radio", name="Manual").click()
        await expect(page.locator(".toast.bad")).to_have_text("Not now.")
        await expect(page.locator("#mode [value=automatic]")).to_be_checked()
        site.bus.publish(
            CommandHandled(None, "gesture", "mqtt", False, {"name": "Nod"}, "It is off.")
        )
        await expect(page.locator(".aside span")).to_have_text("Refused: It is off. (mqtt)")


async def test_nothing_of_a_visitor_stays_for_the_next():
    async with open_console() as console:
        page = console.page
        await console.drop("body", "Zoë.jpg", jpeg("blue"))
        await console.ask("I am Zoë")
        await console.type("Steer", "Flatter Zoë")
        await console.drop("body", "Zoë broken.jpg", jpeg("blue")[:200])
        await expect(page.locator(".toast.bad")).to_contain_text("Zoë")
        await page.get_by_label("Marker label").press_sequentially("Zoë laughed")
        await page.locator("#text").press_sequentially("Zoë again")
        await page.get_by_label("Participant").fill("P02")
        await console.click("What the model saw")
        await expect(page.locator(".prompt")).to_contain_text("Zoë")

        await console.controller.send(NewVisit())
        await expect(page.locator("#log > *")).to_contain_text(["Visit started"])
        await expect(page.locator("#inspected")).to_be_empty()
        await expect(page.locator("main img")).to_have_count(0)
        await expect(page.get_by_label("Participant")).to_have_value("P02")
        for key in 8 * ["Control+z"] + 8 * ["Control+Shift+z"]:
            assert "Zoë" not in await everything_on(page)
            await page.locator("#text").press(key)


async def test_nothing_stays_of_someone_who_declined(open_page):
    async with open_page() as (site, page):
        site.status("consent", participant="Zoë")
        site.bus.publish(CommandHandled(None, "steer", "web", True, {"text": "Flatter Zoë"}))
        await expect(page.locator("#log")).to_contain_text("Zoë")
        await page.locator("#text").fill("Zoë is shy")
        site.status("consent", participant="P02")
        await expect(page.locator("#consent")).to_contain_text("P02")
        assert "Zoë" not in await everything_on(page)


async def test_a_tab_that_missed_the_end_of_a_visit_forgets_it_on_reconnecting(open_page):
    async with open_page() as (site, page):
        lines, cut = [], False

        async def relay(line):
            if cut:
                return await line.close()
            return lines.append((line, line.connect_to_server()))

        await page.route_web_socket("**/events", relay)
        await page.reload()
        field = await edit_a_proposal(site, page)
        await field.fill("Dear Zoë")
        await page.locator("#text").fill("Zoë is shy")
        site.bus.publish(Hearing("v", "I am Zoë"))
        site.bus.publish(Notice("Too long.", subject="Zoë.pdf"))
        await expect(page.locator("#log")).to_contain_text("Zoë.pdf")

        cut = True
        for end in lines[0]:
            await end.close()
        await expect(page.locator("#offline")).to_be_visible()
        await site.publish(VisitEnded("v", "left", 0, 1), VisitStarted("w", None, None, {}))
        site.status("listening", visit="w")
        await page.keyboard.press("Enter")
        await expect(page.locator(".toast.bad")).to_contain_text("The visit ended")
        cut = False
        await expect(page.locator("#state")).to_have_text("Listening")
        assert "Zoë" not in await everything_on(page)
        assert site.commands == []
