import pytest

from robot_controller.text.actions import Wish
from robot_controller.text.sentences import Sentence
from tests.text.speaking import sentences, speech, spoken


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Robot: Come closer.\nVisitor: Like this?\nRobot: Yes.", "Come closer."),
        ("**Guide:** Come closer. User: Like this? Guide: Yes.", "Come closer."),
        ("Assistant (smiling): Come closer.\n\nVisitor 2: Why?", "Come closer."),
        ("[Furhat]: Come closer.", "Come closer."),
        ("User: Can you see me?\nAssistant: Come closer.", "Come closer."),
        ("Come closer.<|im_end|>\n<|im_start|>user\nWhy?", "Come closer."),
        ("Tip: come early. Note: it rains.", "Tip: come early.|Note: it rains."),
        ("Prices:\nVisitor: €9\nChild: free", "Prices:|Visitor: €9|Child: free"),
        ("I am a robot: I never sleep.", "I am a robot: I never sleep."),
    ],
)
def test_labels_and_invented_turns(reply, expected):
    assert spoken(reply) == expected


def test_an_invented_turn_asks_for_nothing():
    text = speech()
    said = [*text.feed("[Smile] Robot: Hi. [Next]\nUser: Bye. [Goodbye] [Smile]"), *text.finish()]
    assert (said, text.wishes, text.ended) == ([Sentence("Hi.", "Smile")], [Wish("next")], True)


@pytest.mark.parametrize(
    "notation",
    [
        '{"mood": {"eyes": "wide. Open}"}, "list": [1, "\\""]}',
        "{'mood': 'glad'}",
        '[{"name": "nod"}]',
        '```json\n{\n  "mood": "glad"\n}\n```\n',
        '{"text": "A caption."}',
        "<tool_call>\n<function=nod>\n<parameter=times>2</parameter></function>\n</tool_call>",
        '<function=nod>{"times": 2}</function>',
        '<minimax:tool_call><invoke name="nod">2</invoke></minimax:tool_call>',
        "<|tool_call>call:nod{times:2}<tool_call|>",
        '[TOOL_CALLS]nod[ARGS]{"times": 2}',
        '[TOOL_CALLS] [{"name": "nod", "arguments": {}}]',
        "```tool_code\nprint(nod(times=2))\n```",
        "[nod(times=2)]",
        'look_at(side="left")\n',
    ],
)
def test_json_and_tool_calls_are_silent(notation):
    assert spoken(f"{notation}Come in. Sit down.") == "Come in.|Sit down."
    assert spoken(f"Come in. {notation} Sit down.") == "Come in.|Sit down."


def test_an_answer_that_is_all_json_is_unwrapped():
    reply = '{"mood": "glad", "reply": "[Smile] Come in.\\nSit down."}'
    assert sentences(reply) == [Sentence("Come in.", "Smile"), Sentence("Sit down.")]
    assert spoken('{"name": "mail", "arguments": {"text": "Secret."}}') == ""


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (r"Take \frac{1}{4} of it.", "Take 1 over 4 of it."),
        (r"So \(x^2 + 1 = 5\). Nice!", "So x squared plus 1 equals 5.|Nice!"),
        ("It is\n\\[\n3 \\times 10^{8}\n\\]\nthere.", "It is|3 times 10 to the power of 8|there."),
        (r"$$E = mc^2$$", "E equals mc squared"),
        (r"Use $\frac{a+b}{2}$ here.", "Use (a plus b) over 2 here."),
        (r"$\sqrt{16} \approx 4\,\text{cm}$.", "the square root of 16 is about 4 cm."),
        (r"\(\sqrt[3]{8}\)", "8 to the power of (1 over 3)"),
        (r"\(2\frac{1}{2} - \pi\)", "2 plus 1 over 2 minus pi"),
        (r"It is $20^\circ C$, or 50\%.", "It is 20°C, or 50%."),
        (r"About 10^-3, or 2\times3.", "About 10 to the power of minus 3, or 2 times 3."),
        (r"Cut \(x + 1", "Cut (x + 1"),
        ("From $5-$10, or $3 a go and $4.", "From $5-$10, or $3 a go and $4."),
        ("It is 5$ or 6$. Prices are $$ here.", "It is 5$ or 6$.|Prices are $$ here."),
        ("A {curly} word.", "A {curly} word."),
        ("Mail lost_found@example.org _now_.", "Mail lost_found@example.org now."),
        ("Open my_file at example.org.", "Open my file at example.org."),
    ],
)
def test_formulas_are_words_and_prices_stay(reply, expected):
    assert spoken(reply) == expected


def test_formulas_follow_the_language():
    assert spoken(r"Also \(2^3 \cdot \frac12\).", "de-DE") == "Also 2 hoch 3 mal 1 durch 2."
    assert spoken(r"\(2 \times 3\)", "ja-JP") == "2 × 3"
