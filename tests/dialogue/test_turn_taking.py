import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_controller.config.dialogue import TurnSettings
from robot_controller.config.settings import Settings
from robot_controller.dialogue import drafting
from robot_controller.dialogue.turn import (
    Drop,
    Halt,
    Report,
    Rules,
    Speak,
    Think,
    Turn,
    UseTools,
    Words,
)
from robot_controller.dialogue.turn_taking import TurnTaking
from robot_controller.errors import CommandError
from robot_controller.text.language import Language

ENGLISH = Language.load("en-US", Settings())


def actions(taking, now):
    return list(iter(lambda: taking.next_action(now), None))


@pytest.mark.parametrize(
    ("language", "words", "leads_on"),
    [
        *[("en-US", words, True) for words in ("I like the", "it is my", "because", "so, um")],
        *[("en-US", words, True) for words in ("I came with", "my name is", "and then I")],
        *[("en-US", words, False) for words in ("what is it for", "yes it is", "who am I", "no")],
        *[("en-US", words, False) for words in ("where are you from", "go on", "I think so", "")],
        ("sv-SE", "vad tycker du om min", True),
        ("sv-SE", "vad är det", False),
        ("de-DE", "ich bin hier, weil", True),
        ("de-DE", "was ist das", False),
        ("ja-JP", "これは何ですか", False),
    ],
)
def test_a_draft_starts_on_any_words_that_could_end_a_turn(language, words, leads_on):
    taking = TurnTaking(Rules(TurnSettings(), Language.load(language, Settings())))
    taking.partial(words)
    assert bool(actions(taking, 1)) == (bool(words) and not leads_on)


@pytest.mark.parametrize(
    ("final", "same"),
    [("It's 25 metres, okay?", True), ("It's 35 metres, OK?", False), ("It's 25 metres", False)],
)
def test_a_final_keeps_its_draft_only_if_it_respells_it(final, same):
    taking = TurnTaking(Rules(TurnSettings(), ENGLISH))
    taking.partial("it is twenty five metres ok")
    [draft] = actions(taking, 0)
    taking.final(Words(final, 0, 1), 1.5)
    assert (Think(draft.thought, draft=False) in actions(taking, 1.5)) == same


def test_a_recogniser_that_keeps_changing_its_mind_is_held_to_a_rate():
    taking, drafts = TurnTaking(Rules(TurnSettings(), ENGLISH)), []
    for step in range(200):
        taking.partial(f"word{step}")
        drafts += [each for each in actions(taking, step / 20) if isinstance(each, Think)]
    assert len(drafts) <= drafting.DRAFTS_AT_ONCE + 10 * drafting.DRAFTS_A_SECOND
    drafts += actions(taking, taking.deadline or 10)
    assert drafts[-1].thought.about == "word199"


PHRASES = st.lists(st.sampled_from(["the", "hat", "is", "red", "mm"]), min_size=1, max_size=4)
EVENTS = """partial partial final final late typed aside voice cough halt tools sounded finished
finished say line offer approve edit regenerate stop context automatic approval manual pause"""


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(EVENTS.split()), PHRASES), max_size=50), st.booleans())
def test_no_order_of_events_loses_words_or_speaks_a_stale_or_unapproved_reply(steps, interruptible):
    rules = {"mode": "automatic", "paused": False, "interruptible": interruptible}
    taking = TurnTaking(Rules(TurnSettings(), ENGLISH, **rules))
    given_words, reported, thinking, playing = [], [], set(), []
    ending = [("automatic", []), ("cough", []), *[("finished", [])] * 60]
    for now, (event, phrase) in enumerate([*steps, *ending]):
        words = Words(" ".join(phrase), now - 1, now, now, wants_answer=event != "aside")
        given_words += [now] * (event in ("final", "late", "typed", "aside"))
        with contextlib.suppress(CommandError):
            match event:
                case "partial":
                    taking.partial(words.text)
                case "final" | "aside" | "cough":
                    taking.final(None if event == "cough" else words, now)
                case "late":
                    taking.late_words(words, now)
                case "typed":
                    taking.typed(words)
                case "voice":
                    taking.voice(now)
                case "halt" | "tools":
                    for thought in thinking:
                        taking.halted(thought, Halt("Yes?", ("book",) * (event == "tools")))
                case "sounded" if playing:
                    taking.sounded(now)
                case "finished" if playing:
                    taking.finished("Yes?" if playing.pop().sounded else "", now)
                case "say" | "line":
                    taking.queue(Turn("operator" if event == "say" else "line", now, "Hi."))
                case "offer":
                    taking.offer(Turn("greeting", now, cue="greet"))
                case "approve" | "edit":
                    taking.approve("Edited." if event == "edit" else None, None, now)
                case "regenerate":
                    taking.regenerate()
                case "stop":
                    taking.stop(now)
                case "context":
                    taking.context_changed()
                case "automatic" | "approval" | "manual":
                    rules |= {"mode": event.replace("approval", "approve"), "paused": False}
                case "pause":
                    rules["paused"] = True
        taking.follow(Rules(TurnSettings(), ENGLISH, **rules), now)
        for action in actions(taking, now):
            match action:
                case Think(thought):
                    assert not rules["paused"] and rules["mode"] != "manual"
                    thinking.add(thought)
                case Drop(thought):
                    thinking.remove(thought)
                case UseTools():
                    assert taking.current.committed_at is not None
                    assert rules["mode"] == "automatic" or event == "approve"
                case Speak(turn):
                    assert not playing
                    assert turn.is_chosen or (rules["mode"], rules["paused"]) == (
                        "automatic",
                        False,
                    )
                    if turn.kind == "answer" and turn.committed_at is None:
                        assert turn.thought.about == turn.heard
                    playing.append(turn)
                case Report(turn):
                    reported += [each.entry for each in turn.words]
    assert reported == given_words
    assert not (thinking or taking.busy)
