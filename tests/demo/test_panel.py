"""The demo in a real browser. Stand-ins take the place of its voice and its recognition."""

import asyncio
import contextlib
import webbrowser

import cv2
import numpy as np
import pytest
from playwright.async_api import expect

from robot_controller.commands import Gesture
from robot_controller.demo import session
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.browser import QUICK, REPLY, Console, browser_page, fixed_reply, settings_for
from tests.support.console import is_about, jpeg
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import running, until

pytestmark = pytest.mark.slow

STAND_INS = """
window.spoken = [];
window.voices = [];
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
async def open_demo(api="realtime", webcam=True):
    furhat = SimulatedFurhat(timing=QUICK)
    async with (
        ModelServer(INSTANT, reply=fixed_reply) as model,
        browser_page(webcam=webcam) as page,
        session.staged(settings_for(model), furhat, api, in_browser=True) as controller,
        controller,
    ):
        await page.add_init_script(STAND_INS)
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
