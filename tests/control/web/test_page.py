"""The console in a real browser, with the real controller, the simulator and a model server."""

import asyncio
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer
from playwright.async_api import expect

from robot_controller.events import Notice
from robot_controller.simulator.furhat import Visitor
from tests.support.browser import REPLY, open_console
from tests.support.console import is_about, jpeg
from tests.support.running import until

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><b>bold</b> &amp;"


async def loaded(image):
    await expect(image).not_to_have_js_property("naturalWidth", 0)


async def test_a_spoken_conversation_with_timings_and_the_prompt():
    async with open_console() as console:
        page, furhat = console.page, console.furhat
        furhat.show(jpeg("red"))
        await expect(page.get_by_role("img", name="Live view")).to_be_visible()
        furhat.set_people(Visitor())
        await expect(page.locator(".turn")).to_have_count(1)
        await furhat.until_listening()
        await furhat.speak("What colour is this?")
        await expect(page.locator(".turn")).to_have_count(2)

        await expect(page.locator("#log .bubble")).to_have_text(
            [REPLY, "What colour is this?", REPLY]
        )
        await expect(page.locator(".turn").last).to_contain_text("tokens")
        await expect(page.locator(".turn .bar").last).to_be_visible()
        await loaded(page.locator(".frame img").first)

        await page.get_by_role("button", name="What the model saw").last.click()
        call = console.model.calls[-1]
        await expect(page.locator(".prompt > li")).to_have_count(len(call.messages))
        assert "\n".join(await page.locator(".prompt p").all_text_contents()).split() == (
            call.text.split()
        )
        shown = [
            await (await page.request.get(await image.evaluate("image => image.src"))).body()
            for image in await page.locator(".prompt img").all()
        ]
        assert shown == call.pictures != []


async def test_words_show_while_they_are_heard_and_spoken():
    async with open_console(turns={"end_silence": 10}) as console:
        await console.furhat.until_listening()
        await console.furhat.speak("so far so")
        await expect(console.page.locator("#hearing")).to_have_text("so far so")
        await expect(console.page.locator(".turn")).to_have_count(1)
        await expect(console.page.locator("#hearing")).to_be_hidden()
        await console.type("Say", "word " * 500)
        await expect(console.page.locator("#speaking")).to_contain_text("word word")
        await console.click("Stop")
        await expect(console.page.locator("#speaking")).to_be_hidden()
        await console.state_is("Listening")
        assert len(console.furhat.said[-1].split()) < 500


async def test_frames_fold_into_a_note_and_recapped_dialogue_stays():
    memory = {"summarise_at": 2, "text_budget": 200}
    async with open_console(memory=memory, camera={"keyframes": "clock", "interval": 1}) as console:
        page = console.page
        console.furhat.show(jpeg("red"))
        await expect(page.locator("#view")).to_be_visible()
        await console.ask("My name is Zoë. " + "I like long walks. " * 40)
        console.furhat.show(jpeg("blue"))
        await loaded(page.locator(".note .folded img").first)
        for _ in range(5):
            await console.ask("And another thing. " * 20)
        await expect(page.get_by_text("Recap, which")).to_have_count(1)
        await expect(page.locator(".heard.retired").first).to_contain_text("My name is Zoë.")


async def test_files_are_chosen_dropped_pasted_and_linked():
    async def leaflet(_request):
        return web.Response(text="The gallery closes at nine.")

    app = web.Application()
    app.router.add_get("/leaflet.txt", leaflet)
    async with (
        open_console(attachments={"allow_private_urls": True}) as console,
        LoopbackServer(app) as site,
    ):
        page = console.page
        async with page.expect_file_chooser() as choosing:
            await console.click("Attach a picture or document")
        photo = {"name": "Zoë & me #1.jpg", "mimeType": "image/jpeg", "buffer": jpeg("blue")}
        await (await choosing.value).set_files(photo)
        call = await console.ask("What is in this picture?")
        assert is_about(call.pictures[-1], "blue")
        await loaded(page.locator(".attachment img"))

        await console.drop("body", "dropped.txt", b"Tickets cost five euros.")
        await page.evaluate(
            """() => {
                const clipboardData = new DataTransfer();
                clipboardData.items.add(new File(["Dogs are welcome."], "pasted.txt"));
                dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
            }"""
        )
        await console.type("Link", str(site.make_url("/leaflet.txt")))
        assert "closes at nine" in (await console.ask("When does it close?")).text
        for name in ("Zoë & me #1.jpg", "dropped.txt", "pasted.txt", "leaflet.txt"):
            await expect(page.locator("#log")).to_contain_text(name)

        await console.drop("body", "broken.jpg", jpeg("blue")[:200])
        await expect(page.locator(".toast.bad")).to_contain_text("broken.jpg")


async def test_a_refused_command_says_why_and_keeps_the_text(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("Not for the web.")
    async with open_console() as console:
        await console.type("Link", str(secret))
        await expect(console.page.locator(".toast.bad")).to_be_visible()
        await expect(console.page.locator("#text")).to_have_value(str(secret))
        assert "Not for the web" not in (await console.ask("Hello")).text


async def test_say_steer_note_pause_language_and_new_visit():
    async with open_console() as console:
        page, furhat = console.page, console.furhat
        furhat.show(jpeg("red"))
        await console.type("Say", "Welcome in.")
        await until(lambda: furhat.said == ["Welcome in."])

        await console.type("Note", "It is raining.")
        await console.type("Steer", "Mention umbrellas.")
        await expect(page.locator("#steering")).to_contain_text("Mention umbrellas.")
        first = await console.ask("How is the weather?")
        assert "It is raining." in first.text and "Mention umbrellas." in first.text
        await expect(page.locator("#steering")).to_be_hidden()

        await page.get_by_role("radio", name="Steer").check()
        await page.get_by_label("Until cleared").check()
        await console.type("Steer", "Rhyme.")
        await expect(page.locator("#steering")).to_contain_text("Rhyme.")
        await console.ask("One")
        assert "Rhyme." in (await console.ask("Two")).text
        await console.click("Clear")
        await expect(page.locator("#steering")).to_be_hidden()

        await console.click("Pause")
        await expect(page.locator("#no-view")).to_have_text("Camera and microphone are off")
        await until(lambda: not furhat.listening)
        await console.click("Resume")
        await expect(page.locator("#view")).to_be_visible()
        await furhat.until_listening()

        await page.get_by_label("Language").select_option("sv-SE")
        await until(lambda: furhat.language == "sv-SE")

        await console.click("New visit")
        await expect(page.locator("#log")).not_to_contain_text("weather")
        assert "weather" not in (await console.ask("Hej")).text


async def test_a_participant_is_started_asked_for_consent_and_ended():
    study = {"require_consent": True, "opening": "Let us begin.", "closing": "Thank you."}
    async with open_console(study=study, conditions={"a": {}, "b <i>": {}}) as console:
        page = console.page
        await page.get_by_label("Participant").fill("P 00")
        await console.click("New visit")
        await console.click("Declined")
        await console.state_is("Idle")

        await page.get_by_label("Participant").fill("../007 Zoë")
        await page.get_by_label("Condition").select_option("b <i>")
        await console.click("New visit")
        await expect(page.locator("#consent")).to_contain_text("Has ../007 Zoë given consent?")
        assert console.furhat.said == []
        await console.click("Consent given")
        await expect(page.locator("#log .said")).to_contain_text("Let us begin.")
        await expect(page.locator("#visit > *")).to_have_text(["../007 Zoë", "b <i>, session 1"])

        page.once("dialog", lambda dialog: dialog.dismiss())
        await console.click("End visit")
        await console.ask("Still here?")
        page.once("dialog", lambda dialog: dialog.accept())
        await console.click("End visit")
        await expect(page.locator("#log > *")).to_contain_text(["Visit ended"])
        await expect(page.locator("body")).not_to_contain_text("Zoë")
        assert console.furhat.said[-1] == "Thank you."


async def test_replies_are_accepted_regenerated_edited_and_discarded():
    async with open_console() as console:
        page, furhat = console.page, console.furhat
        replies = iter(["First.", "Second.", "Third.", "Fourth."])
        console.model.reply = lambda call: next(replies)
        proposal = page.get_by_label("Proposed reply")
        await page.get_by_role("radio", name="Approve").check()
        await expect(page.locator("body")).to_have_attribute("data-mode", "approve")
        await expect(page.locator("#log")).to_contain_text("Replies: approve")

        async def propose(question, reply):
            await console.type("Visitor", question)
            await expect(proposal).to_have_value(reply)
            await expect(proposal).to_be_visible()

        await propose("Hello", "First.")
        await page.keyboard.press("r")
        await expect(proposal).to_have_value("Second.")
        assert furhat.said == []
        await page.keyboard.press("a")
        await expect(page.locator(".turn")).to_have_count(1)

        await propose("More", "Third.")
        await page.keyboard.press("e")
        await page.keyboard.type(" And mine.")
        await page.keyboard.press("Enter")
        await expect(page.locator(".turn")).to_have_count(2)

        await propose("Yet more", "Fourth.")
        await console.click("Discard")
        await expect(page.locator(".turn").last).to_contain_text("unanswered")
        assert furhat.said == ["Second.", "Third. And mine."]


async def test_manual_mode_with_hotkeys_and_markers():
    wizard = {"lines": {"1": "Please go on.", "r": "Really?"}, "gestures": {"n": "Nod", "r": "Oh"}}
    async with open_console(wizard=wizard) as console:
        page, furhat = console.page, console.furhat
        await page.get_by_role("radio", name="Manual").check()
        await expect(page.locator("#log")).to_contain_text("Replies: manual")
        await page.locator("#text").press_sequentially("1 rn")
        await page.keyboard.press("Enter")
        await expect(page.locator("#log .heard")).to_contain_text("1 rn")

        await page.keyboard.press("Escape")
        for key in "1nrm":
            await page.keyboard.press(key)
        await page.get_by_label("Gesture to make").select_option("Wink")
        await console.click("Gesture")
        await page.get_by_label("Marker label").fill("laughed")
        await console.click("Mark")

        await expect(page.locator(".aside")).to_contain_text(["Marker", "Marker: laughed"])
        await until(lambda: furhat.said == ["Please go on.", "Really?"])
        await until(lambda: {"Nod", "Oh", "Wink"} <= set(furhat.did("gesture")))
        assert console.model.calls == []


async def test_hotkeys_work_after_a_marker_s_label_and_pick_nothing_in_a_list():
    async with open_console(wizard={"lines": {"1": "Please go on."}}) as console:
        page = console.page
        await console.click("New visit")
        await page.get_by_label("Marker label").fill("laughed")
        for key in ("Enter", "m", "1"):
            await page.keyboard.press(key)
        await until(lambda: console.furhat.said == ["Please go on."])
        await expect(page.locator(".aside", has_text="Marker")).to_have_text(
            [re.compile("Marker: laughed$"), re.compile("Marker$")]
        )

        await page.get_by_label("Language").select_option("sv-SE")
        await expect(page.locator("#log")).to_contain_text("Language: sv-SE")
        await page.get_by_label("Language").press("e")
        assert await page.get_by_label("Language").input_value() == "sv-SE"


async def test_it_says_when_the_robot_takes_no_visitors_or_cannot_hear():
    async with open_console() as console:
        page, hint = console.page, console.page.locator("#next-visit")
        page.on("dialog", lambda dialog: dialog.accept())
        await expect(hint).to_contain_text("someone comes near")
        await page.get_by_label("Participant").fill("P01")
        await console.click("New visit")
        await console.state_is("Listening")
        await page.get_by_role("radio", name="Push to talk").check()
        await console.state_is("Microphone closed")
        await console.click("End visit")
        await console.state_is("Idle")
        await expect(hint).to_contain_text("waits for you")
        await page.reload()
        await expect(hint).to_contain_text("waits for you")
        await console.furhat.switch_off()
        await console.state_is("No robot")


async def test_push_to_talk_closes_however_the_press_ends():
    async with open_console() as console:
        page, furhat, bus = console.page, console.furhat, console.controller.events
        await page.get_by_role("radio", name="Push to talk").check()
        await until(lambda: not furhat.listening)

        async def pressed(press, release):
            await press
            await until(lambda: bus.status.microphone == "open" and furhat.listening)
            await release
            await until(lambda: bus.status.microphone == "closed")

        await page.locator("#talk").hover()
        await pressed(page.mouse.down(), page.mouse.up())
        await pressed(page.keyboard.down("t"), page.keyboard.up("t"))
        await pressed(page.keyboard.down("t"), page.goto("about:blank"))


async def test_markup_stays_text():
    async with open_console(wizard={"lines": {"1": MARKUP}}) as console:
        page = console.page
        await console.ask(MARKUP)
        await console.type("Note", MARKUP)
        await console.drop("body", "<b>.txt", MARKUP.encode())
        console.controller.events.report("broker", False, MARKUP)
        console.controller.events.publish(Notice(MARKUP))
        await page.get_by_role("button", name="What the model saw").click()
        for place in ("#log .heard", ".note", "#health", "#prepared", ".prompt"):
            await expect(page.locator(place)).to_contain_text(MARKUP)
        await expect(page.locator(".attachment")).to_contain_text("<b>.txt")
        await expect(page.locator("b, img[src=x]")).to_have_count(0)


async def test_a_console_catches_up_after_its_connection_was_cut():
    async with open_console() as console:
        page, link = console.page, console.controller.web.link
        port, connections, cut = console.controller.settings.web.port, [], False

        async def pipe(reader, writer):
            try:
                while data := await reader.read(65536):
                    writer.write(data)
            except ConnectionError:
                pass
            writer.close()

        async def relay(reader, writer):
            if cut:
                return writer.close()
            upstream = await asyncio.open_connection("127.0.0.1", port)
            connections.append(writer)
            await asyncio.gather(pipe(reader, upstream[1]), pipe(upstream[0], writer))
            return None

        proxy = await asyncio.start_server(relay, "127.0.0.1", 0)
        await page.goto(link.replace(f":{port}/", f":{proxy.sockets[0].getsockname()[1]}/"))
        await console.ask("Before the cut")
        cut = True
        for connection in connections:
            connection.close()
        await expect(page.locator("#offline")).to_contain_text("Trying again")

        await console.furhat.until_listening()
        await console.furhat.speak("During the cut")
        await until(lambda: len(console.furhat.said) == 4)
        cut = False
        await expect(page.locator("#offline")).to_be_hidden()
        await expect(page.locator("#log .bubble")).to_have_text(
            ["Before the cut", REPLY, "During the cut", REPLY]
        )
        await expect(page.locator(".turn")).to_have_count(2)
        await page.goto("about:blank")
        proxy.close()


async def test_a_missing_token_and_a_foreign_origin_get_nothing():
    async def other_site(_request):
        return web.Response(text="<title>Elsewhere</title>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/", other_site)
    async with open_console() as console, LoopbackServer(app) as site:
        page, link = console.page, console.controller.web.link
        assert (await page.goto(link.partition("/console/")[0])).status == 401
        await expect(page.locator("body")).to_contain_text("needs its full link")

        await page.goto(str(site.make_url("/")))
        outcome = await page.evaluate(
            """async (link) => {
                const order = { method: "POST", mode: "no-cors", body: '{"command": "pause"}' };
                await fetch(`${link}commands`, order).catch(() => {});
                const socket = new WebSocket(`${link.replace("http", "ws")}events`);
                return new Promise((resolve) => {
                    socket.onopen = socket.onerror = ({ type }) => resolve(type);
                });
            }""",
            link,
        )
        assert outcome == "error"
        assert console.controller.events.status.state == "idle"


async def test_it_fits_each_screen_and_remembers_the_theme():
    async with open_console() as console:
        page = console.page
        await console.ask("x" * 300)
        for width, height in ((1366, 768), (1024, 768), (768, 1024), (390, 844)):
            await page.set_viewport_size({"width": width, "height": height})
            assert await page.evaluate("document.documentElement.scrollWidth") == width
            await expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
            await expect(page.locator(".turn")).to_be_in_viewport()
        await console.click("Switch between light and dark")
        await page.reload()
        await expect(page.locator("html")).to_have_attribute("data-theme", "dark")
