"""Takes console.png: the demo, with the embedded model looking at two pictures.

python -m docs.screenshot coffee.png chelsea.png, both from scikit-image's `data` folder.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from playwright.async_api import expect

from robot_controller.config.loading import load_settings
from robot_controller.demo.choices import for_demo
from robot_controller.demo.session import demo_controller
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.browser import Console, browser_page
from tests.support.running import free_port

SETTINGS = {
    "model": {"provider": "embedded"},
    "memory": {"summarise_at": 2},
    "visits": {"greet": False},
    "wizard": {
        "lines": {"1": "Please go on.", "2": "Could you hold that closer?"},
        "gestures": {"n": "Nod", "s": "Smile"},
    },
}
TIME_TO_LOOK = 20


async def main(coffee: str, cat: str, scratch: Path) -> None:
    expect.set_options(timeout=300_000)
    settings, _ = for_demo(load_settings(web={"port": free_port()}, **SETTINGS), scratch)
    furhat = SimulatedFurhat()
    size = {"viewport": {"width": 1360, "height": 820}, "device_scale_factor": 1.25}
    async with (
        browser_page(webcam=False, **size) as page,
        demo_controller(settings, furhat, "realtime", in_browser=True) as controller,
        controller,
    ):
        console = Console(page, controller, furhat, model=None)
        await console.open()
        await page.get_by_label("Aloud").uncheck()
        for picture, questions in (
            (coffee, ["What am I drinking?"]),
            (cat, ["And what do you see now?", "What colour are its eyes?"]),
        ):
            await page.set_input_files("#footage", picture)
            await asyncio.sleep(TIME_TO_LOOK)
            for question in questions:
                await console.answer_to(question)
        await expect(page.locator(".note")).not_to_have_count(0)
        await page.locator("#text").blur()
        await asyncio.sleep(1)
        await page.screenshot(path=Path(__file__).with_name("console.png"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[1], sys.argv[2], Path(folder)))
