import json

import pytest
from playwright.async_api import expect

from robot_controller.errors import CommandError
from robot_controller.events import VisitStarted
from tests.support.browser import everything_on


class Roster:
    remembers = True

    def __init__(self):
        self.sizes, self.memories = {"warm": 3, "2": 0}, {"Zoë": "She has a <b>cat."}

    async def participants(self):
        return ["007", "Zoë"]

    async def group_sizes(self):
        return self.sizes

    async def memory_of(self, participant):
        if participant not in self.memories:
            raise CommandError("There is no such participant.")
        return self.memories[participant]

    async def correct_memory(self, participant, text):
        self.memories[participant] = text


async def test_a_memory_is_read_and_corrected_unless_it_has_changed(start_site):
    async with start_site(roster=(roster := Roster())) as site:
        was = json.loads((await site.ask("memory", params={"participant": "Zoë "}))[1])["text"]
        correction = {"participant": "Zoë", "was": was, "text": "🐕" * 100_000}
        assert await site.ask("memory", "POST", json=correction) == (204, b"")
        assert (await site.ask("memory", "POST", json=correction | {"text": ""}))[0] == 409
        assert roster.memories == {"Zoë": "🐕" * 100_000}


async def test_bad_requests_about_a_memory_get_their_reason(start_site):
    async with start_site(roster=Roster()) as site:
        assert await site.ask("memory?participant=P9") == (400, b"There is no such participant.")
        assert await site.ask("memory") == (400, b"participant: Field required")
        for body in (b"", b"[]", b"\xff", b'{"participant": "P9", "text": 1, "was": ""}'):
            assert (await site.ask("memory", "POST", data=body))[0] == 400


@pytest.mark.slow
async def test_the_page_shows_the_groups_and_corrects_a_memory(open_page):
    async with open_page(roster=(roster := Roster())) as (site, page):
        await expect(page.locator("#groups > *")).to_have_text(["warm", "3", "2", "0"])
        await expect(page.locator("#participants option")).to_have_text(["007", "Zoë"])
        roster.sizes["2"] = 1
        site.bus.publish(VisitStarted("v", "007", "2", {}))
        await expect(page.locator("#groups dd")).to_have_text(["3", "1"])

        await page.get_by_label("Participant").fill("Zoë")
        await page.get_by_role("button", name="Memory").click()
        memory = page.get_by_role("textbox", name="Memory")
        await expect(memory).to_have_value("She has a <b>cat.")
        await memory.fill("She has a dog.")
        roster.memories["Zoë"], was = "Newer.", roster.memories["Zoë"]
        await page.get_by_role("button", name="Save").click()
        await expect(page.locator("#memory-problem")).to_contain_text("nothing was saved")
        roster.memories["Zoë"] = was
        await page.get_by_role("button", name="Save").click()
        await expect(page.locator("#memory-title")).to_be_empty()
        assert roster.memories["Zoë"] == "She has a dog."
        assert "She has" not in await everything_on(page)
