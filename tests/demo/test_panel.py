"""The demo in a real browser. Stand-ins take the place of its voice and its recognition."""

import asyncio
import contextlib
import webbrowser

import cv2
import numpy as np
import pytest
from playwright.async_api import expect

from robot_controller.commands import Gesture, NewVisit, Say
from robot_controller.demo import panel, session
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.browser import (
    PHONE,
    QUICK,
    REPLY,
    Console,
    browser_page,
    drop,
    everything_on,
    fixed_reply,
    settings_for,
)
from tests.support.console import is_about, jpeg
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import running, until
from tests.support.speech_server import speech_server, tone

pytestmark = pytest.mark.slow

STAND_INS = """
window.spoken = [];
window.voices = [];
window.webcam = null;
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
speechSynthesis.getVoices = () => voices;
speechSynthesis.speak = ({ text }) => spoken.push(text);
window.SpeechRecognition = class {
    start() {
        const result = Object.assign([{ transcript: "What can you see" }], { isFinal: true });
        this.onresult({ results: [result] });
        this.onend();
    }
};
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => (window.webcam = await getUserMedia(wish));
"""


@contextlib.asynccontextmanager
async def open_demo(api="realtime", webcam=True, script="", **sections):
    furhat = SimulatedFurhat(timing=QUICK)
    async with (
        ModelServer(INSTANT, reply=fixed_reply) as model,
        browser_page(webcam=webcam) as page,
        session.demo_controller(
            settings_for(model, **sections), furhat, api, in_browser=True
        ) as controller,
        controller,
    ):
        await page.add_init_script(STAND_INS + script)
        console = Console(page, controller, furhat, model)
        await console.open()
        await expect(page.locator(".turn")).to_have_count(1)
        yield console


async def sees(console, colour):
    async def view():
        return await (await console.page.request.get(console.controller.web.link + "camera")).body()

    async with asyncio.timeout(30):
        while not ((frame := await view()) and is_about(frame, colour)):
            await asyncio.sleep(0.1)
    return is_about((await console.ask("What is this?")).pictures[-1], colour)


@pytest.mark.parametrize("api", ["realtime", "remote"])
async def test_the_webcam_a_picture_and_a_video_reach_the_model(api, tmp_path):
    video = cv2.VideoWriter("clip.webm", cv2.VideoWriter.fourcc(*"VP80"), 10, (320, 240))
    for _ in range(10):
        video.write(np.full((240, 320, 3), (255, 0, 0), np.uint8))
    video.release()

    async with open_demo(api) as console:
        page = console.page
        await expect(page.locator("#view")).to_be_visible()
        assert (await console.ask("Can you see me?")).pictures
        await console.click("Pause")
        await until_true(page, "webcam.active === false")
        await console.click("Resume")
        await until_true(page, "webcam.active")

        await console.drop("#camera", "red.jpg", jpeg("red"))
        assert await sees(console, "red")
        assert not await page.evaluate("webcam.active")
        await page.set_input_files("#footage", tmp_path / "clip.webm")
        assert await sees(console, "blue")
        await expect(page.locator(".attachment")).to_have_count(0)

        await console.drop("#camera", "notes.txt", b"Not a picture.")
        await expect(page.locator(".toast.bad")).to_contain_text("cannot show notes.txt")


async def until_true(page, expression):
    async with asyncio.timeout(30):
        while not await page.evaluate(expression):
            await asyncio.sleep(0.05)


async def test_without_a_webcam_it_still_speaks_listens_and_moves():
    async with open_demo(webcam=False) as console:
        page = console.page
        await expect(page.locator("#text")).to_be_focused()
        await expect(page.locator("#camera")).to_contain_text("No webcam")
        await expect(page.locator("#health")).to_contain_text("Nothing to see yet")
        await until_true(page, "spoken.length > 0")

        await page.evaluate("spoken.length = 0")
        await expect(page.locator("#dictate-note")).to_contain_text("may send your voice")
        await console.click("Speak as the visitor")
        await expect(page.locator(".turn")).to_have_count(2)
        await expect(page.locator("#log .heard")).to_contain_text("What can you see")
        assert " ".join(await page.evaluate("spoken")) == REPLY

        await expect(page.locator("#led")).to_have_css("stroke", "rgb(0, 160, 64)")
        await console.controller.send(Gesture(name="BigSmile"))
        await expect(page.locator("#doing")).to_have_text("BigSmile")

        await page.evaluate("voices = [{ lang: 'en-US', localService: false }]; spoken.length = 0")
        await console.ask("And with an online voice?")
        assert await page.evaluate("spoken") == []
        await expect(page.locator("#voice-note")).to_contain_text("online")


async def test_the_browser_is_opened_without_the_token_on_its_command_line(monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda link: opened.append(link) or True)
    async with (
        ModelServer(INSTANT, reply=fixed_reply) as model,
        browser_page() as page,
        running(session.run_demo(settings_for(model), "realtime", in_browser=True)),
    ):
        (link,) = await until(lambda: opened)
        await page.goto(link)
        await expect(page.locator("#face")).to_be_visible()
        await expect(page.locator("#log .said")).to_have_count(1)
        assert page.url.split("/")[-2] not in link


async def second_tab(console):
    page = await console.page.context.new_page()
    await page.add_init_script(STAND_INS)
    tab = Console(page, console.controller, console.furhat, console.model)
    await tab.open()
    return tab


async def test_a_webcam_and_a_voice_that_were_turned_off_stay_off():
    async with open_demo() as console:
        other = await second_tab(console)
        await until_true(other.page, "window.webcam?.active")
        await console.click("Webcam")
        await console.page.get_by_label("Aloud").uncheck()
        await until_true(other.page, "!webcam.active")
        await expect(other.page.get_by_label("Aloud")).not_to_be_checked()

        await console.open()
        for tab in (console, await second_tab(console)):
            await tab.answer_to("Can you see me?")
            assert await tab.page.evaluate("[window.webcam, spoken]") == [None, []]
            await expect(tab.page.get_by_label("Aloud")).not_to_be_checked()


async def test_the_visitor_leaves_when_the_last_page_closes(monkeypatch):
    monkeypatch.setattr(panel, "RELOAD_SECONDS", 0.1)
    async with open_demo(webcam=False) as console:
        await console.page.close()
        await until(lambda: console.controller.events.status.visit is None)


async def test_a_reload_keeps_the_visit_and_a_dropped_picture(monkeypatch):
    monkeypatch.setattr(panel, "RELOAD_SECONDS", 60)
    async with open_demo() as console:
        visit = console.controller.events.status.visit
        await console.drop("#camera", "red.jpg", jpeg("red"))
        assert await sees(console, "red")
        await console.open()
        assert await sees(console, "red")
        assert await console.page.evaluate("window.webcam") is None
        assert console.controller.events.status.visit == visit


async def test_only_the_tab_in_use_speaks():
    async with open_demo(webcam=False) as first:
        second = await second_tab(first)

        async def speaks(tab, text):
            await expect(tab.page.locator("#voice-note")).to_be_empty()
            await first.controller.send(Say(text=text))
            await until_true(tab.page, f"spoken.includes({text!r})")
            await first.controller.settled()

        await expect(second.page.locator("#voice-note")).to_contain_text("Another tab")
        await speaks(first, "One.")
        await second.page.locator("#face").click()
        await speaks(second, "Two.")
        assert await second.page.evaluate("spoken") == ["Two."]
        await second.page.close()
        await speaks(first, "Three.")
        assert "Two." not in await first.page.evaluate("spoken")


async def test_an_open_permission_prompt_holds_nothing_up():
    unanswered = "navigator.mediaDevices.getUserMedia = () => new Promise(() => {});"
    async with open_demo(script=unanswered) as console:
        await expect(console.page.locator("#camera")).to_contain_text(
            "Allow it if the browser asks"
        )
        await console.drop("#camera", "red.jpg", jpeg("red"))
        assert await sees(console, "red")


async def test_waiting_words_do_not_come_back_in_the_next_visit():
    async with open_demo(webcam=False) as console:
        page = console.page
        uploads = []
        await page.route("**/attachments?*", lambda route: uploads.append(route))
        await console.drop("body", "Zoë.txt", b"A slow upload.")
        await console.type("Visitor", "My name is Zoë")
        await expect(page.locator("#toasts")).to_contain_text("Waiting to be heard: My name is Zoë")
        await console.controller.send(NewVisit())
        await uploads[0].continue_()
        await expect(page.locator(".toast.bad")).to_contain_text("The visit ended")
        await console.type("Visitor", "I am new")
        await expect(page.locator("#log .heard")).to_contain_text(["I am new"])
        assert "Zoë" not in await everything_on(page)
        assert not any("Zoë" in call.text for call in console.model.calls)


async def test_five_broken_files_are_all_named_and_leave_stop_free_on_a_phone():
    async with open_demo(webcam=False) as console:
        page, names = console.page, [f"broken-{number}.jpg" for number in range(5)]
        await page.set_viewport_size(PHONE)
        await drop(page, "body", dict.fromkeys(names, jpeg("blue")[:200]))
        await expect(page.locator(".aside", has_text="Refused")).to_contain_text(names)
        await expect(page.locator(".toast.bad")).to_contain_text(names)
        for scroll in ("scrollTo(0, 0)", "scrollTo(0, 9999)"):
            await page.evaluate(scroll)
            stop = page.get_by_role("button", name="Stop")
            await expect(stop).to_be_in_viewport(ratio=1)
            button, toasts = await stop.bounding_box(), await page.locator("#toasts").bounding_box()
            assert button["y"] + button["height"] <= toasts["y"]


LISTENER = """
window.samples = [];
window.mouths = new Set();
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
    samples.push(...this.buffer.getChannelData(0).map((sample) => sample * 32768));
    this.addEventListener("ended", () => (window.played = true));
    start.call(this, when);
};
setInterval(() => mouths.add(document.querySelector("#mouth")?.getAttribute("d")), 20);
"""


async def test_a_voice_of_our_own_is_played_whole_and_moves_the_lips():
    async with speech_server() as server:
        voice = {"engine": "server", "base_url": server.url}
        async with open_demo(webcam=False, script=LISTENER, voice=voice) as console:
            page, line = console.page, "Welcome to the hall, and do come closer."
            await page.locator("#face").click()
            await page.evaluate("samples.length = spoken.length = 0; mouths.clear()")
            await console.controller.send(Say(text=line))
            await expect(page.locator(".turn")).to_have_count(2)
            sound = np.frombuffer(tone(line), "<i2").tolist()
            await until_true(page, f"window.played && samples.length >= {len(sound)}")
            assert (await page.evaluate("samples.join()")).endswith(",".join(map(str, sound)))
            assert await page.evaluate("spoken") == []
            await until_true(page, "mouths.size > 2")

            await page.get_by_label("Aloud").uncheck()
            await page.evaluate("samples.length = 0")
            await console.answer_to("And now?")
            assert await page.evaluate("samples") == []
