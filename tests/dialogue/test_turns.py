import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_controller.config.dialogue import TurnSettings
from robot_controller.config.settings import Settings
from robot_controller.dialogue import turns
from robot_controller.dialogue.echo import EchoGuard
from robot_controller.dialogue.turns import Answer, Discard, Draft, Remember, TurnTaking
from robot_controller.text.language import Language
from robot_controller.text.words import words_of


def machine(language="en-US"):
    return TurnTaking(TurnSettings(), Language.load(language, Settings()))


@pytest.mark.parametrize(
    ("language", "words", "at_once"),
    [
        ("en-US", "do you like my hat", True),
        ("en-US", "hello", True),
        ("en-US", "what is this", False),
        ("en-US", "how are you", False),
        ("en-US", "what do you think of the", False),
        ("sv-SE", "vad tycker du om min", False),
        ("sv-SE", "vad tycker du om min hatt", True),
        ("fi-FI", "mitä mieltä olet minun hatustani", True),
        ("ja-JP", "これは何ですか", False),
    ],
)
def test_a_draft_starts_at_once_or_after_a_pause(language, words, at_once):
    taking = machine(language)
    assert taking.partial(words, 1.0) == ([Draft(words)] if at_once else [])
    assert taking.tick(1.0 + turns.PAUSE) == ([] if at_once else [Draft(words)])


@pytest.mark.parametrize(
    ("final", "same"),
    [("It's 3.5 metres, Sam!", True), ("It's 35 metres Sam", False), ("It's 3.5 metres", False)],
)
def test_only_case_and_punctuation_may_differ(final, same):
    taking = machine()
    taking.partial("it’s 3.5 metres sam", 0)
    assert (Discard() not in taking.final(final, 1)) == same


def test_a_final_that_never_comes_is_not_waited_for():
    taking = machine()
    taking.partial("do you like my hat", 0)
    assert taking.tick(taking.deadline)[-1] == Answer("do you like my hat", 0)


PHRASES = st.lists(st.sampled_from(["the", "hat", "is", "red", "mm"]), max_size=6).map(" ".join)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["partial", "partial", "final", "typed"]), PHRASES),
    st.tuples(st.sampled_from(["voice", "tick", "context_changed"])),
    st.tuples(st.sampled_from(["robot_started", "robot_finished"])),
)


@settings(max_examples=300)
@given(st.lists(STEPS, max_size=40), st.booleans())
def test_no_order_of_events_gets_a_stale_draft_spoken(steps, interruptible):
    taking = machine()
    taking.interruptible = interruptible
    now, remembered, draft, drafts = 0.0, [], None, 0
    for name, *text in steps:
        now += 0.5
        if name == "context_changed" and taking.phase == "listening" and draft is not None:
            draft = "stale"
        timed = name in ("partial", "final", "typed", "voice", "tick")
        for action in getattr(taking, name)(*text, *[now] * timed):
            match action:
                case Remember(words):
                    remembered += words_of(words)
                case Draft(pending):
                    draft, drafts = [*remembered, *words_of(pending)], drafts + 1
                case Discard():
                    draft = None
                case Answer():
                    assert draft in (None, remembered)
                    draft = list(remembered)
        assert drafts <= turns.MAX_DRAFTS
        drafts *= taking.mid_turn
        if taking.mid_turn and taking.phase == "listening":
            assert taking.deadline is not None, "a visitor could be left waiting for ever"


@pytest.mark.parametrize(
    ("heard", "onset", "left"),
    [
        ("you have a red hat", 9.0, ""),
        ("red hat", 10.15, ""),
        ("I see", 10.15, "I see"),
        ("you have a bread hat on", 9.0, ""),
        ("I see that you have a red hat", 11.5, ""),
        ("a red hat?", 10.6, "a red hat?"),
        ("you have a red wait, stop that", 9.0, "wait stop that"),
        ("I see wait that where you is the exit", 9.0, "wait where is the exit"),
        ("I see stop that you", 9.0, "stop"),
        ("you are a fine robot", 9.0, "you are a fine robot"),
        ("what time is it", 9.0, "what time is it"),
        ("I see that you have a red hat", 20.0, "I see that you have a red hat"),
    ],
)
def test_echo_is_told_from_repetition(heard, onset, left):
    guard = EchoGuard()
    guard.started("I see that you have a red hat.")
    guard.ended(10.0)
    assert guard.without_echo(heard, onset) == left


def test_an_echoed_filler_is_taken_off_the_visitors_words():
    guard = EchoGuard()
    guard.started("Hmm.")
    guard.ended(10.0)
    assert guard.without_echo("hmm are you there", 9.8) == "are you there"
