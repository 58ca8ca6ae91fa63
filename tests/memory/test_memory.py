import asyncio
import re
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.attachments.base import Document, Page
from robot_controller.config.memory import PersonaSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Picture, estimate_tokens, pictures_in
from robot_controller.memory.entries import Frame, Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.memory.topics import FileWords
from robot_controller.models.base import ModelError
from tests.support.rehearsal import REPLY, ScriptedModel, keyframe, rehearsal, virtual_time

PERSONA = Persona(PersonaSettings())
TINY = Persona(PersonaSettings(), tiny=True)
FILE_WORDS = FileWords(frozenset({"picture"}), frozenset({"file"}))
PHOTO = Document("holiday.jpg", "image", (Page(1, (Picture("photo", 800, 600, b""),)),))


def remembered(story, model=None, persona=PERSONA, **memory):
    """`F` is a frame, `r` a refreshed one, `H` is heard, `S` said and `A` an attachment."""
    result = Memory(Settings.model_validate({"memory": memory}), persona, model or ScriptedModel())
    for at, letter in enumerate(story):
        if letter in "Fr":
            result.see(keyframe(f"f{at}", "change" if letter == "F" else "refresh", at))
        elif letter == "A":
            result.topics.attach(PHOTO, at)
        else:
            result.timeline.add((Heard if letter == "H" else Said)(f"{letter}{at} " * 20, at=at))
    return result


def kinds(memory):
    return " ".join(type(entry).__name__ for entry in memory.timeline)


def pictures(memory):
    messages = memory.prompts.build(Briefing(), "well").messages
    return [p.id for message in messages for p in pictures_in(message.parts)]


@virtual_time
@pytest.mark.parametrize(
    ("story", "after", "summarised"),
    [
        ("FFF", "Frame Frame Frame", []),
        ("HFFFFS", "Heard SceneNote Frame Said", [["f1", "f2", "f3"]]),
        ("HFFFF", "Heard SceneNote Frame Frame", [["f1", "f2"]]),
        ("FFHFF", "SceneNote Heard Frame Frame", [["f0", "f1"]]),
        ("FHFFFFS", "SceneNote Heard SceneNote Frame Said", [["f0"], ["f2", "f3", "f4"]]),
        ("FrrrF", "Frame Frame", []),
    ],
)
async def test_the_oldest_run_becomes_a_note_in_its_place(story, after, summarised):
    model = ScriptedModel()
    memory = remembered(story, model, summarise_at=4, summarise_together=False)
    await memory.summariser.catch_up()
    assert kinds(memory) == after
    assert [call.pictures for call in model.summaries] == [
        [f"{name}-small" for name in run] for run in summarised
    ]


@virtual_time
async def test_the_summariser_gets_what_came_before_but_not_after():
    model = ScriptedModel()
    await remembered("HFFHFF", model, summarise_at=3).summariser.catch_up()
    assert "H0" in model.summaries[0].text
    assert "H3" not in model.summaries[0].text


@virtual_time
async def test_frames_of_the_open_turn_stay_pictures():
    memory = remembered("FFFFF")
    memory.timeline.turn_started = 1
    await memory.summariser.catch_up()
    assert kinds(memory) == "SceneNote Frame Frame Frame Frame"


@pytest.mark.parametrize(
    ("strategy", "shown"),
    [("summarise", ["f0-small", "f3"]), ("latest", ["f3"]), ("none", [])],
)
def test_strategies(strategy, shown):
    assert pictures(remembered("FHSF", strategy=strategy)) == shown


def test_the_same_picture_twice_is_one_frame():
    memory = remembered("F")
    memory.see(keyframe("f0", at=1))
    assert pictures(memory) == ["f0"]


@given(st.text("FFrHSA", max_size=120), st.integers(2, 6), st.sampled_from([PERSONA, TINY]))
def test_any_timeline_gives_a_portable_prompt_within_its_limits(story, cap, persona):
    memory = remembered(story, persona=persona, max_pictures=cap, prompt_budget=1200)
    messages = memory.prompts.build(Briefing(), "well").messages
    assert re.fullmatch("su(au)*", "".join(message.role[0] for message in messages))
    assert len(pictures(memory)) <= cap
    if "A" not in story:
        assert estimate_tokens(part for message in messages for part in message.parts) <= 1200
    if (frames := memory.timeline.all(Frame)) and not (persona.tiny and "A" in story):
        assert frames[-1].keyframe.full.id in pictures(memory)


@virtual_time
async def test_an_attachment_is_labelled_becomes_a_note_and_returns_when_mentioned():
    memory = remembered("FA")
    text = str(memory.prompts.build(Briefing(), "well").messages)
    assert "Attached file holiday.jpg; not your view" in text
    for _ in range(6):
        assert "photo" in pictures(memory)
        memory.end_turn()
        await memory.summariser.catch_up()
    assert kinds(memory) == "Frame AttachmentNote"
    assert not memory.topics.mention("what time is it", FILE_WORDS, 50)
    assert memory.topics.mention("back to that picture", FILE_WORDS, 50)
    assert "photo" in pictures(memory)


def test_the_attachment_that_is_talked_about_gets_the_room():
    memory = remembered("FA", max_pictures=2)
    scan = Document("scan.pdf", "pdf", (Page(1, (Picture("scan", 800, 600, b""),)),))
    memory.topics.attach(scan, 5)
    assert pictures(memory) == ["scan", "f0"]
    memory.topics.mention("back to the picture", FILE_WORDS, 6)
    assert pictures(memory) == ["f0", "photo"]


def faithful(call):
    names = sorted(set(re.findall("Zanzibar", call.text)))
    return " ".join(["They talked of many things, among them", *names, "and the weather."] * 3)


@virtual_time
async def test_a_thousand_turns_stay_level_and_keep_what_was_said_first():
    model = ScriptedModel(summary=faithful)
    memory, sizes = remembered("", model, text_budget=400), []
    memory.timeline.add(Heard("I come from Zanzibar", at=0))
    for number in range(1, 1000):
        memory.see(keyframe(f"scene {number}", at=number))
        memory.timeline.add(Heard(f"Here is question number {number}", at=number))
        parts = [part for each in (await memory.prompt(Briefing())).messages for part in each.parts]
        sizes.append(estimate_tokens(parts))
        memory.timeline.add(Said(REPLY, at=number))
        await memory.summariser.catch_up()
    assert statistics.mean(sizes[-40:]) == pytest.approx(statistics.mean(sizes[20:60]), rel=0.1)
    assert "Zanzibar" in str(parts)
    recaps = [call for call in model.summaries if "this conversation" in call.text]
    assert recaps
    assert not any(call.pictures or "You saw" in call.text for call in recaps)


async def talk(summary, turns=12):
    async with rehearsal(ScriptedModel(summary=summary), memory={"text_budget": 200}) as scene:
        gaps = []
        for number in range(turns):
            scene.sight.show(f"scene {number}")
            gaps.append(await scene.turn(f"Here is question number {number}"))
    return scene, gaps


@virtual_time
async def test_summaries_of_ten_seconds_do_not_change_the_gap():
    _, usual = await talk(lambda call: "A summary.")
    _, slow = await talk(lambda call: asyncio.sleep(10, "A summary."))
    assert slow == pytest.approx(usual, abs=0.03)


@virtual_time
@pytest.mark.parametrize(
    "script",
    [
        "",
        "<think>Hm.</think>",
        [ModelError("refused", "no")],
        ["Half a", ModelError("unavailable", "cut")],
    ],
)
async def test_failed_summaries_lose_no_dialogue_and_break_no_cap(script):
    scene, gaps = await talk(lambda call: script)
    assert max(gaps) < 1.4
    assert all(f"number {number}" in scene.shown().text for number in range(12))
    assert max(len(call.pictures) for call in scene.model.replies) <= 6


@virtual_time
@pytest.mark.parametrize(
    ("fault", "too_much"),
    [
        ("too_many_pictures", lambda call: len(call.pictures) > 1),
        ("overflow", lambda call: call.tokens > 600),
    ],
)
async def test_a_request_that_is_too_large_is_compacted(fault, too_much):
    model = ScriptedModel(lambda call: [ModelError(fault, "no")] if too_much(call) else REPLY)
    async with rehearsal(model) as scene:
        for number in range(10):
            scene.sight.show(f"scene {number}")
            await scene.turn(f"Here is question number {number}")
    assert [turn.spoken for turn in scene.turns] == [REPLY] * 10
    assert scene.shown().pictures == ["scene 9"]
