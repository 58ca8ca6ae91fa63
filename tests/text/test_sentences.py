import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_controller.text.sentences import LONGEST_SENTENCE, Sentence
from tests.text.speaking import sentences, speech


@pytest.mark.parametrize(
    ("reply", "spoken"),
    [
        (
            "Call Prof. Vale at 4 p.m. today. He is in.",
            "Call Prof. Vale at 4 p.m. today.|He is in.",
        ),
        ("That is 1.8 metres. Tall!", "That is 1.8 metres.|Tall!"),
        ("I was built in 2018. And you?", "I was built in 2018.|And you?"),
        ("3. That is how many.", "3. That is how many."),
        ('The sign reads "No entry." Shall we?', 'The sign reads "No entry."|Shall we?'),
        ("**Look** at that *tiny* dog!", "Look at that tiny dog!"),
        ("Hi. ***Very*** nice.", "Hi.|Very nice."),
        ("*Dune* is long. *Wow!* Really.", "Dune is long.|Wow!|Really."),
        ("I love *waves*!", "I love waves!"),
        ("*leans in* Go on.", "Go on."),
        ("Good one *laughs*", "Good one"),
        ("(sighs) It has two (maybe three) parts.", "It has two (maybe three) parts."),
        ("See [our map](https://example.org/a.b) later.", "See our map later."),
        ("## Ideas\n1. tea\n2. cake\n---\n* both", "Ideas|tea|cake|both"),
        ("Great scarf! 🧑🏽‍🚀 Is it wool? 🇸🇪", "Great scarf!|Is it wool?"),
        ("🎉", ""),
        ("<think>Be kind. Yes.</think>Welcome!", "Welcome!"),
        ("so greet them</think>Welcome!", "Welcome!"),
        ("Hi! <think>this never ends", "Hi!"),
        ('Be <prosody rate="1%">quick</prosody> now.', "Be quick now."),
        ("Is 2 * 3 < 7 & 2*4 > 7?", "Is 2 * 3 < 7 & 2*4 > 7?"),
        ("It is -4 °F and costs £2, or 10%.", "It is -4 °F and costs £2, or 10%."),
        ("red | `green` | blue\x1b", "red green blue"),
        ("all in lower case. still two sentences.", "all in lower case.|still two sentences."),
    ],
)
def test_what_is_spoken(reply, spoken):
    assert "|".join(s.text for s in sentences([reply]) if s.text) == spoken


@pytest.mark.parametrize(
    ("language", "spoken"),
    [
        ("sv-SE", ["Vi har bl.a. kaffe.", "Vill du ha?"]),
        ("de-DE", ["Seit dem 1. Juni gibt es u. a. Tee.", "Magst du den?"]),
        ("nl-NL", ["Neem bijv. deze.", "Mooi, toch?"]),
        ("fr-FR", ["Il a dit « Oui. »", "Et toi ?"]),
        ("es-ES", ["¡Hola!", "¿Qué tal?"]),
        ("ja-JP", ["ようこそ。", "元気ですか？"]),
        ("fi-FI", ["Hei vaan.", "Mitä kuuluu?"]),
    ],
)
def test_other_languages(language, spoken):
    reply = ("" if language == "ja-JP" else " ").join(spoken)
    assert [s.text for s in sentences(reply, language)] == spoken


@pytest.mark.parametrize("first", ["What a fine hat.", "It is $2.50 each.", "User guides cost $4!"])
@pytest.mark.parametrize("letter", "WUAFT")
def test_a_sentence_is_out_at_the_first_letter_of_the_next(first, letter):
    assert list(speech().feed(f"{first} {letter}")) == [Sentence(first)]


def test_gestures_go_with_their_sentence_and_unknown_ones_vanish():
    assert sentences(["[smile] Hello. [Dance] Come in. [Big Smile] Sit down! [Smile]"]) == [
        Sentence("Hello.", "Smile"),
        Sentence("Come in."),
        Sentence("Sit down!", "BigSmile"),
        Sentence("", "Smile"),
    ]


def test_a_tail_cut_by_the_token_limit_can_be_left_out():
    assert sentences(["Yes. And then I"], whole_sentences_only=True) == [Sentence("Yes.")]


def test_a_sentence_without_end_is_spoken_in_parts():
    parts = [s.text for s in sentences(["on and " * 300])]
    assert " ".join(parts) == ("on and " * 300).strip()
    assert max(map(len, parts)) < LONGEST_SENTENCE + 10


FRAGMENTS = [
    *'ab .!?*[]()<>\n"-_。😀\u200d',
    *["Dr.", " Hello", " 3", "**", "<think>", "</think>", "[Smile]", "](x)", "nods", "<b>", ". "],
    *["[THINK]", "[/THINK]", "thought", "User:", "Robot:", '{"', "}", "<tool_call>", "```"],
    *["$", "\\(", "\\)", "\\[", "\\frac", "\\sqrt", "{", "^", "\\"],
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join), st.data())
def test_the_cut_of_the_stream_does_not_matter(reply, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(reply)))))
    pieces = [reply[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    whole = sentences([reply])
    assert sentences(pieces) == whole
    assert not any("😀" in s.text or "\n" in s.text for s in whole)


@given(st.lists(st.sampled_from(["Cats", "sleep", "Dr.", "9", "well.", "Why?", "so,"]), min_size=1))
def test_plain_words_are_never_lost(words):
    reply = " ".join(["Now", *words])
    assert " ".join(s.text for s in sentences([reply])) == reply
