import itertools
from pathlib import Path

from robot_controller.config.loading import load_settings
from robot_controller.service.doctor.study import study_checks

EXAMPLES = Path(__file__).parents[2] / "config"


async def findings(file, **overrides):
    found = []
    for check in study_checks(load_settings(file, records={"dir": "records"}, **overrides)):
        await check.run(found.append)
    return [(finding.verdict, finding.text.strip()) for finding in found]


async def test_a_protocol_is_printed_with_the_first_participants_values():
    found = await findings(EXAMPLES / "companion.toml")
    assert {verdict for verdict, _ in found} == {"ok", "found"}
    texts = [text for _, text in found]
    assert texts[texts.index("Session 2:") :] == [
        "Session 2:",
        "The model is told of their earlier sessions.",
        "1. catching up",
        "Say: “Welcome back, Alfa. How have you been?”",
        "Tell the model: Ask how the plans that they told you of last time went.",
        "Move on after 3 turns or after 240 s.",
        "Say: “It was good to talk, Alfa. Goodbye for now.”",
    ]
    assert not Path("records").exists()


async def test_conditions_that_run_alike_are_printed_once_after_the_groups():
    texts = [text for _, text in await findings(EXAMPLES / "two-by-two.toml")]
    assert sum(text.startswith("Group ") for text in texts) == 4
    assert [text for text in texts if text.endswith(":")] == [
        "Conditions warm+lively, warm+still:",
        "Conditions formal+lively, formal+still:",
    ]


async def test_missing_values_and_unknown_tools_are_named():
    Path("people.csv").write_text("participant;name;town\nA;Alfa;Here\nB;Bravo;\n")
    study = {"participants": "people.csv", "tools": ["bok"]}
    assert (await findings(EXAMPLES / "interview.toml", study=study))[-2:] == [
        ("failed", "{town} has no value for B. Fill in its column."),
        ("warning", "The tool 'bok' is not in [tools]. Correct it, unless it is code."),
    ]


async def test_braces_in_a_study_without_variables_get_a_warning_and_no_study_gets_no_check():
    verdict, text = (await findings(None, study={"opening": "Hello, {name}."}))[-1]
    assert verdict == "warning" and text.startswith("{name} is taken as it stands")
    assert await findings(None) == []


def test_no_example_study_keeps_its_records_within_anothers():
    """`export` and `erase` search at any depth."""
    names = ("study", "companion", "interview", "two-by-two")
    folders = [load_settings(EXAMPLES / f"{name}.toml").records.dir for name in names]
    assert not any(a.is_relative_to(b) for a, b in itertools.permutations(folders, 2))
