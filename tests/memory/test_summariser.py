import asyncio

import pytest

from robot_controller.config.settings import Settings
from robot_controller.memory.entries import AttachmentNote, Frame, Heard, Recap, Said, SceneNote
from robot_controller.memory.memory import Memory
from robot_controller.models.base import Capacity, ModelError
from tests.memory.test_memory import PERSONA, remembered
from tests.support.rehearsal import ScriptedModel, keyframe, virtual_time
from tests.support.running import running


@virtual_time
@pytest.mark.parametrize("fault", ["refused", "empty", "overflow"])
async def test_words_that_are_refused_for_good_stay_and_the_rest_is_summarised(fault):
    model = ScriptedModel(
        summary=lambda call: [ModelError(fault, "no")] if "H0 " in call.text else "A recap."
    )
    memory = remembered("HS" * 10, model, text_budget=200)
    async with running(memory.summariser.run()):
        for at in range(100, 140, 2):
            memory.timeline.add(Heard("And then some more happened. " * 3, at=at))
            memory.timeline.add(Said("Is that so? " * 5, at=at + 1))
            await asyncio.sleep(30)
        asked = len(model.summaries)
        await asyncio.sleep(600)
    assert len(model.summaries) == asked
    assert memory.timeline.all(Recap)
    assert memory.timeline.all(Heard)[0].text.startswith("H0 ")
    assert len(memory.timeline.all(Heard)) < 10


@virtual_time
async def test_a_server_that_is_slow_to_see_gets_one_picture_at_a_time():
    model = ScriptedModel()
    model.capacity = lambda: Capacity(slow_to_see=True)
    await remembered("FFFS", model, summarise_at=3).summariser.catch_up()
    assert [call.pictures for call in model.summaries] == [["f0-small"], ["f1-small"]]


@virtual_time
async def test_a_refused_attachment_leaves_its_name():
    memory = remembered("A", ScriptedModel(summary=lambda call: [ModelError("refused", "no")]))
    for _ in range(6):
        memory.end_turn()
    await memory.summariser.catch_up()
    assert [note.name for note in memory.timeline.all(AttachmentNote)] == ["holiday.jpg"]


@virtual_time
async def test_a_pause_cancels_the_summary_in_flight_and_sends_no_other():
    model = ScriptedModel()
    memory = remembered("FFFS", model, summarise_at=3)
    async with running(memory.summariser.run()):
        await asyncio.sleep(0.1)
        memory.pause()
        memory.resume()
        memory.pause()
        memory.end_turn()
        await memory.summariser.catch_up()
        await asyncio.sleep(100)
        assert (len(model.summaries), memory.timeline.all(SceneNote)) == (1, [])
        memory.resume()
        await asyncio.sleep(5)
    assert memory.timeline.all(SceneNote)


@virtual_time
async def test_a_turn_that_came_to_nothing_frees_its_frames():
    memory = remembered("FFFS", summarise_at=3)
    memory.open_turn(0)
    async with running(memory.summariser.run()):
        await asyncio.sleep(5)
        assert len(memory.timeline.all(Frame)) == 3
        memory.cancel_turn()
        await asyncio.sleep(5)
    assert len(memory.timeline.all(Frame)) == 1


@virtual_time
async def test_a_study_that_remembers_is_told_of_each_new_sight_once():
    model, told = ScriptedModel(), []
    settings = Settings.model_validate({"study": {"remember": True}})
    memory = Memory(settings, PERSONA, model, on_change=lambda entry, _: told.append(entry))
    for name, reason in (("room", "change"), ("pose", "refresh"), ("mug", "change")):
        memory.see(keyframe(name, reason))
        await memory.summariser.catch_up()
    assert [call.pictures for call in model.summaries] == [["room-small"], ["mug-small"]]
    assert sum(isinstance(entry, SceneNote) for entry in told) == 2
    assert memory.timeline.all(SceneNote) == []
