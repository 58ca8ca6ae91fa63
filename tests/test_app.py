from pathlib import Path

import pytest

from robot_controller import Controller, load_settings
from robot_controller.commands import Attach, Hear
from robot_controller.errors import CommandError, UsageError
from robot_controller.events import Notice
from tests.support.rehearsal import ScriptedModel

QUIET = {"robot": {"api": "console"}, "camera": {"source": "none"}, "web": {"enabled": False}}


async def test_every_visit_knows_the_settings_files_in_their_order():
    Path("first.txt").write_text("Otters hold hands. " * 200)
    Path("second.txt").write_text("Wombats dig.")
    settings = load_settings(**QUIET, attachments={"files": ["first.txt", "gone", "second.txt"]})
    controller = Controller(settings, model=(model := ScriptedModel()))
    with controller.events.subscribe() as events:
        async with controller:
            await controller.send(Hear(text="Hello"))
            await controller.settled()
        notices = [event.text for event in events.drain() if isinstance(event, Notice)]
    assert model.replies[0].text.index("Otters") < model.replies[0].text.index("Wombats")
    assert [text.partition(":")[0] for text in notices] == ["Cannot read gone"]


@pytest.mark.parametrize("origin", ["web", "mqtt"])
async def test_only_a_trusted_origin_names_a_local_file(origin):
    Path("private.txt").write_text("Private.")
    async with Controller(load_settings(**QUIET), model=ScriptedModel()) as controller:
        with pytest.raises(CommandError, match="only the terminal and the settings"):
            await controller.send(Attach(source="private.txt"), origin)


def test_a_persona_that_fills_the_prompt_is_refused():
    settings = load_settings(**QUIET, persona={"text": "Be nice. " * 6000})
    with pytest.raises(UsageError, match="prompt_budget"):
        Controller(settings, model=ScriptedModel())
