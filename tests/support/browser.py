"""The system's Chromium with a fake camera, and a whole controller for it to look at."""

import contextlib
import shutil
from dataclasses import dataclass

from playwright.async_api import Page, async_playwright, expect

from robot_controller.app import Controller
from robot_controller.config.loading import load_settings
from robot_controller.simulator.furhat import SimulatedFurhat, Timing
from tests.support.model_server import INSTANT, ModelServer
from tests.support.running import free_port

FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
)
REPLY = "That is a fine question. Let me think about it."
QUICK = Timing(speed=5)
PHONE = {"width": 390, "height": 664}

expect.set_options(timeout=30_000)


@contextlib.asynccontextmanager
async def browser_page(*, webcam=True, font_size=16, **options):
    """A page whose script errors and breaches of the content policy fail the test."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    assert path, "These tests need Chromium on the PATH."
    permission = "--use-fake-ui-for-media-stream" if webcam else "--deny-permission-prompts"
    large_text = f"--blink-settings=defaultFontSize={font_size}"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=path, args=[*FLAGS, permission, large_text]
        )
        tabs = await browser.new_context(**{"viewport": {"width": 1366, "height": 800}} | options)
        errors = []
        tabs.on("weberror", lambda error: errors.append(error.error))
        tabs.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
        yield await tabs.new_page()
        await browser.close()
        assert errors == []


async def everything_on(page):
    """All its text, hidden or not, and what its fields hold."""
    values = "[...document.querySelectorAll('input, textarea')].map((field) => field.value)"
    return f"{await page.content()} {await page.evaluate(values)}"


async def drop(page, selector, files):
    """`files` holds each one's bytes by its name."""
    transfer = await page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) {
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            }
            return transfer;
        }""",
        [[name, list(data)] for name, data in files.items()],
    )
    await page.dispatch_event(selector, "drop", {"dataTransfer": transfer})


def settings_for(model, **sections):
    defaults = {
        "model": {"base_url": model.url},
        "web": {"port": free_port()},
        "expression": {"fillers": False},
    }
    return load_settings(**defaults | sections)


def fixed_reply(call):
    return "Something was in view." if call.is_summary else REPLY


@dataclass
class Console:
    page: Page
    controller: Controller
    furhat: SimulatedFurhat
    model: ModelServer
    running: contextlib.AsyncExitStack | None = None

    async def restart(self):
        """Stop the controller, and start another with its settings. The page stays open."""
        await self.running.aclose()
        await self.state_is("Offline")
        self.controller = Controller(self.controller.settings)
        await self.running.enter_async_context(self.controller)

    async def open(self):
        await self.controller.web.listening.wait()
        await self.page.goto(self.controller.web.link)
        await expect(self.page.locator("#health")).to_contain_text("API at")

    async def type(self, kind, text):
        await self.page.get_by_role("radio", name=kind, exact=True).check()
        await self.page.get_by_label("Text", exact=True).fill(text)
        await self.page.keyboard.press("Enter")

    async def answer_to(self, text):
        """Type as the visitor, and wait until the turn is shown."""
        before = await self.page.locator(".turn").count()
        await self.type("Visitor", text)
        await expect(self.page.locator(".turn")).to_have_count(before + 1)

    async def ask(self, text):
        """The model's call that answered it."""
        await self.answer_to(text)
        return [call for call in self.model.calls if not call.is_summary][-1]

    async def click(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def state_is(self, text):
        await expect(self.page.locator("#state")).to_have_text(text)

    async def drop(self, selector, name, data):
        await drop(self.page, selector, {name: data})


@contextlib.asynccontextmanager
async def open_console(**sections):
    async with (
        ModelServer(INSTANT, reply=fixed_reply) as model,
        SimulatedFurhat(timing=QUICK) as furhat,
        browser_page() as page,
    ):
        settings = settings_for(model, **sections).model_copy(update={"robot": furhat.settings()})
        async with contextlib.AsyncExitStack() as running:
            controller = await running.enter_async_context(Controller(settings))
            console = Console(page, controller, furhat, model, running)
            await console.open()
            yield console
