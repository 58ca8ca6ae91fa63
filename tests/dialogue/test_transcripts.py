import pytest

from robot_controller.dialogue.echo import EchoGuard
from robot_controller.dialogue.transcripts import Transcripts
from robot_controller.robots.base import Transcript


@pytest.mark.parametrize(
    ("heard", "onset", "left"),
    [
        ("you have a red hat", 9.0, ""),
        ("red hat", 10.15, ""),
        ("I see", 10.15, "I see"),
        ("you have a bread hat", 9.0, ""),
        ("you have a red cat", 9.0, ""),
        ("a red hat yes", 9.0, "yes"),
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
    guard.started("I see that you have a red hat.", 7.0)
    guard.ended(10.0)
    assert guard.without_echo(heard, onset) == left


def test_an_echoed_filler_is_taken_off_the_visitors_words():
    guard = EchoGuard()
    guard.started("Hmm.", 9.5)
    guard.ended(10.0)
    assert guard.without_echo("hmm are you there", 9.8) == "are you there"


def after_the_robot_said(text, *, offers_choice=False):
    guard = EchoGuard()
    guard.started(text, 7.0, offers_choice=offers_choice)
    guard.ended(10.0)
    return Transcripts(guard)


def heard(transcripts, text, began, ended):
    transcripts.voice(began)
    return transcripts.take(Transcript(text, silence=0.5), ended + 0.5).text


def test_the_last_of_two_choices_is_an_answer_unless_the_robot_is_known_to_hear_itself():
    transcripts = after_the_robot_said("Do you want shops or cafes?", offers_choice=True)
    assert heard(transcripts, "Cafes", 10.15, 10.5) == "Cafes"
    assert heard(transcripts, "want shops or cafes", 9.0, 10.2) == ""
    assert heard(transcripts, "Cafes", 10.15, 10.5) == ""


def test_a_sentence_said_back_is_heard_unless_it_comes_too_fast_to_be_speech():
    sentence = "the quick brown fox jumps over the lazy dog"
    assert heard(after_the_robot_said(f"Say: {sentence}"), sentence, 10.6, 13.3) == sentence
    assert heard(after_the_robot_said(f"Say: {sentence}"), sentence, 11.0, 11.2) == ""


def test_a_late_final_gives_only_the_words_that_were_missing():
    transcripts = Transcripts(EchoGuard())
    transcripts.take(Transcript("i have a", final=False), 1)
    assert transcripts.close().text == "i have a"
    rest = transcripts.take(Transcript("I have a dog."), 5)
    assert (rest.text, rest.late) == ("dog.", True)


def test_a_new_stretch_that_starts_like_one_whose_final_was_lost_is_whole():
    transcripts = Transcripts(EchoGuard())
    transcripts.take(Transcript("i have a dog", final=False), 1)
    transcripts.close()
    assert heard(transcripts, "I have a cat", 8, 9) == "I have a cat"


def test_the_same_words_in_a_new_listen_or_after_a_reconnection_are_a_new_stretch():
    transcripts = Transcripts(EchoGuard())
    assert heard(transcripts, "Hello", 1, 2) == "Hello"
    assert transcripts.take(Transcript("Hello", listening_since=3), 6).text == "Hello"
    transcripts.take(Transcript("hello", final=False), 7)
    transcripts.close()
    transcripts.reconnected()
    assert transcripts.take(Transcript("Hello again"), 12).text == "Hello again"


def test_other_words_after_a_lost_final_are_not_taken_for_its_rest():
    transcripts = Transcripts(EchoGuard())
    transcripts.take(Transcript("i have a dog", final=False), 1)
    transcripts.close()
    assert transcripts.take(Transcript("I like your hat very much"), 9).text.startswith("I like")
