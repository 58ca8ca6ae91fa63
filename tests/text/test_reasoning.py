import pytest

from robot_controller.text.reasoning import end_of_reasoning, without_reasoning
from tests.text.speaking import spoken

MARKED = [
    "<think>They look lost. Offer help.</think>\n\n",
    "<THINKING>They look lost.</THINKING>",
    "<mm:think>They look lost.</mm:think>",
    "[THINK]They look lost. [Smile] maybe.[/THINK]",
    "◁think▷They look lost.◁/think▷",
    "<|channel>thought\nThey look lost.\nUser: lost\n<channel|>",
    "<|channel>thought\n<channel|>",
    "<|channel|>analysis<|message|>Lost. Help.<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>final<|message|>",
    "analysisThey look lost. Help.assistantfinal",
    "they look lost</think>",
    "they look lost[/THINK]",
    "they look lost</mm:think>",
]


@pytest.mark.parametrize("reasoning", [*MARKED, "thought\n", "\nthought\n", ""])
def test_only_the_answer_is_spoken_or_kept(reasoning):
    reply = reasoning + "Need a map? It is free."
    assert without_reasoning(reply) == "Need a map? It is free."
    assert spoken(reply) == "Need a map?|It is free."


@pytest.mark.parametrize("reasoning", MARKED)
def test_the_end_of_reasoning_is_found(reasoning):
    reply = reasoning + "Need a map?"
    assert reply[end_of_reasoning(reply) :].strip() == "Need a map?"


@pytest.mark.parametrize(
    "text", ["thoughts differ", "analysis shows", "A\nthought\nB", "[Think] 1 <", "th", "a [TH"]
)
def test_what_only_looks_like_a_marker_stays(text):
    assert without_reasoning(text) == text
    assert end_of_reasoning(text) is None


def test_reasoning_that_never_ends_leaves_nothing():
    assert without_reasoning("[THINK]They look lost. I should") == ""
