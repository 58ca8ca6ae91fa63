"""Text on its way to the robot and back, and the choice of a voice."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.robots.furhat.appearance import find_face, find_voice, voice_for
from robot_controller.robots.furhat.connection import Voice, without_status_words
from robot_controller.robots.furhat.realtime.stretches import Stretches
from robot_controller.robots.furhat.utterance import Utterance

awkward_text = st.text(st.characters() | st.sampled_from("&<> ;\x00\ud800]"), max_size=30)


@given(awkward_text, st.sampled_from(["en-US", "sv", "ja-JP"]))
def test_text_is_the_same_whether_or_not_it_is_read_as_markup(text, language):
    sent = Utterance(text, language).text
    assert "".join(ElementTree.fromstring(f"<speak>{sent}</speak>").itertext()) == sent


def test_progress_is_told_in_the_original_words():
    utterance = Utterance("Try R&D now.")
    spoken = []
    for progress in range(len(utterance.words) + 1):
        utterance.progress = progress
        spoken.append(utterance.spoken)
    assert utterance.text == "Try R and D now."
    assert spoken == ["", "Try", "Try", "Try", "Try R&D", "Try R&D now."]


@pytest.mark.parametrize(
    ("message", "text"),
    [("SILENCE", ""), ("NOMATCH hello", "hello"), ("Silence", "Silence"), ("I FAILED", "I FAILED")],
)
def test_status_words(message, text):
    assert without_status_words(message) == text


word_lists = st.lists(st.sampled_from(["yes", "no", "it's", "hat"]), min_size=1, max_size=3)


@given(st.lists(st.tuples(word_lists, st.booleans()), max_size=6), st.booleans(), st.booleans())
def test_stretches_come_out_apart_whether_or_not_the_robot_joins_them(turns, joins, resets):
    stretches, earlier = Stretches(), []
    for words, robot_answers in turns:
        for count in range(1, len(words) + 1):
            partial = " ".join(earlier + words[:count])
            assert stretches.newest(partial, final=False) == " ".join(words[:count])
        final = " ".join(earlier + words).upper() + "."
        assert stretches.newest(final, final=True) == " ".join(words).upper() + "."
        earlier = earlier + words if joins else []
        if robot_answers:
            stretches.robot_spoke()
            earlier = [] if resets else earlier


def test_repeated_words_are_kept_once_the_robot_has_kept_stretches_apart():
    stretches = Stretches()
    finals = ["Hello.", "Yes.", "Yes, please."]
    assert [stretches.newest(text, final=True) for text in finals] == finals


VOICES = [
    Voice("Will22k_HQ (en-US) - Acapela", "Will22k_HQ", "en-US"),
    Voice("Amy (en-GB) - Amazon Polly", "Amy", "en-GB"),
    Voice("Amy-Neural (en-GB) - Amazon Polly", "Amy-Neural", "en-GB"),
    Voice("Elin-Neural", "Elin-Neural", "sv-SE"),
]


@pytest.mark.parametrize(
    ("wanted", "index"),
    [
        ("will", 0),
        ("Amy", 1),
        ("amy neural", 2),
        ("Amy-Neural (en-GB) - Amazon Polly", 2),
        ("Elin-Neural (sv-SE) - Amazon Polly", 3),
        ("Am", None),
        ("-", None),
    ],
)
def test_a_voice_is_found_by_id_or_name(wanted, index):
    assert find_voice(wanted, VOICES, "en-US") == (None if index is None else VOICES[index])


def test_a_voice_that_speaks_the_language_is_kept():
    assert voice_for("en-US", VOICES, current=VOICES[1].id) == VOICES[1]
    assert voice_for("en-GB", VOICES, current=VOICES[3].id) == VOICES[2]
    assert voice_for("sv", VOICES, current=None) == VOICES[3]
    assert voice_for("fi-FI", VOICES, current=None) is None


def test_a_face_is_found_whatever_its_case():
    assert find_face("ALEX", ["adult - Alexandra", "adult - Alex"]) == "adult - Alex"
