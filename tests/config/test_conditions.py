import pytest

from robot_controller.config.loading import load_settings
from robot_controller.errors import UsageError

PHASES = """
study.closing = "Bye."
[[phases]]
name = "task"
say = "Begin."
turns = 2
expression.gaze = false
[[phases]]
name = "extra"
skip = true
"""


def load(tmp_path, text):
    (tmp_path / "s.toml").write_text(text)
    return load_settings(tmp_path / "s.toml")


def test_a_condition_overrides_the_protocol_key_by_key(tmp_path):
    own = """
    [conditions.b]
    study = { opening = "Hi.", tools = ["book"] }
    wizard.mode = "manual"
    attachments.files = ["map.png"]
    phases = [
        { name = "extra", skip = false, attachments = ["card.png"] },
        { name = "task", turns = 5, expression.led = false },
    ]
    """
    settings = load(tmp_path, PHASES + own)
    assert settings.allowed_tools is None and len(settings.phases_in(1)) == 1
    b = settings.for_condition("b")
    task, extra = b.phases_in(1)
    assert (b.study.opening, b.study.closing, b.wizard.mode) == ("Hi.", "Bye.", "manual")
    assert b.allowed_tools == ("book",)
    assert (task.say, task.turns) == ("Begin.", 5)
    assert not (b.for_phase(task).expression.gaze or b.for_phase(task).expression.led)
    assert (
        b.attachments.files + extra.attachments
        == settings.all_files
        == (
            str(tmp_path / "map.png"),
            str(tmp_path / "card.png"),
        )
    )


def test_factors_cross_and_their_prompts_add_up(tmp_path):
    settings = load(
        tmp_path,
        """
        [factors.tone]
        warm = { study.prompt = "Be warm.", expression.gestures = false }
        cool = {}
        [factors.length]
        brief = { study.prompt = "Be brief.", expression.gaze = false }
        long = {}
        """,
    )
    assert list(settings.conditions) == ["warm+brief", "warm+long", "cool+brief", "cool+long"]
    both = settings.for_condition("warm+brief")
    assert both.study.prompt == "Be warm.\nBe brief."
    assert not (both.expression.gestures or both.expression.gaze)
    assert settings.levels_of("cool+brief") == {"tone": "cool", "length": "brief"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[phases]\nname = "a"', "double brackets, [[phases]]"),
        ('[[phases]]\nsay = "Hi"', "phases[#1].name: is missing"),
        (PHASES + "turn = 1", "phases[#2].turn. Did you mean phases[#2].turns?"),
        (PHASES + 'mode = "manual"', "Did you mean phases[#2].wizard.mode?"),
        (PHASES + 'questions = ["A?", " "]', "phases[#2].questions[#2].ask: should be some words"),
        (PHASES + '[[phases]]\nname = "task"', "two that are named 'task'"),
        (PHASES + '[[conditions.a.phases]]\nname = "tusk"', "a overrides a phase 'tusk'"),
        ('conditions.a.opening = "Hi"', "Did you mean conditions.a.study.opening?"),
        ("conditions.a.study.seed = 1", "`seed` is the same in every condition"),
        ("study.within = true", "remove study.within"),
        ('study.within = "tone"', "a list of factors"),
        ('study.within = ["x"]\nfactors.f = { a = {}, b = {} }', "names 'x'"),
        ("[factors.tone.warm]", "tone needs two levels"),
        ("factors.f = { a = {}, b = {} }\n[conditions.c]", "one or the other"),
        (
            'factors.f = { a.persona.text = "A", b = {} }\n'
            'factors.g = { c.persona.text = "C", d = {} }',
            "both set persona. Give each its own `study.prompt`",
        ),
    ],
)
def test_a_mistake_in_the_protocol_is_named(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)
