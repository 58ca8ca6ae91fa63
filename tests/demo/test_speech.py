"""The demo with a speech model, in a real browser with Chromium's fake microphone."""

import base64

import numpy as np
import pytest
from playwright.async_api import expect

from robot_controller.config.loading import load_settings
from robot_controller.demo import session
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.browser import browser_page
from tests.support.realtime_server import RATE, RealtimeServer
from tests.support.rehearsal import ScriptedModel
from tests.support.running import free_port, until

pytestmark = pytest.mark.slow

STAND_INS = """
window.SpeechRecognition = class {
    start() {}
    stop() {
        const result = Object.assign([{ transcript: "What can you see" }], { isFinal: true });
        this.onresult({ results: [result] });
        this.onend();
    }
};
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => (window.mic = await getUserMedia(wish));
"""


async def test_the_real_microphone_reaches_the_model_and_is_then_turned_off():
    furhat, others = SimulatedFurhat(), {"camera": {"source": "none"}, "web": {"port": free_port()}}
    async with (
        RealtimeServer(ScriptedModel(lambda call: "Hello.")) as server,
        browser_page() as page,
    ):
        settings = load_settings(model=server.settings, expression={"fillers": False}, **others)
        async with (
            session.demo_controller(settings, furhat, "realtime", in_browser=True) as demo,
            demo,
        ):
            await page.add_init_script(STAND_INS)
            await demo.web.listening.wait()
            await page.goto(demo.web.link)
            await expect(page.locator(".turn")).to_have_count(1)
            await expect(page.locator("#dictate-note")).to_contain_text("to the model")
            await until(lambda: furhat.awaits_turn)
            await page.click("#dictate")
            await page.wait_for_function("() => window.mic?.active")
            await page.wait_for_timeout(2500)  # the fake microphone beeps twice a second
            await page.click("#dictate")
            await expect(page.locator(".turn")).to_have_count(2)
            await expect(page.locator("body")).to_contain_text("What can you see")
            assert not await page.evaluate("mic.active")
    items = [event["item"] for event in server.sessions[0].received if "item" in event]
    *_, sound = (item["content"][0]["audio"] for item in items if "audio" in item["content"][0])
    samples = np.frombuffer(base64.b64decode(sound), "<i2")
    assert len(samples) > RATE / 4 and samples.max() > 100
