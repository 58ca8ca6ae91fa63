"""Queues, groups, bystanders, notes, languages, manners and hours, under virtual time."""

import asyncio
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from robot_controller import load_settings
from robot_controller.concurrency import now
from robot_controller.desk import hours
from robot_controller.errors import CommandError
from robot_controller.events import PeopleChanged, ReplyProposed, VisitEnded, VisitStarted
from robot_controller.memory.entries import Heard
from tests.support.day import Day
from tests.support.rehearsal import ScriptedModel, ScriptedRobot, rehearsal, virtual_time

pytestmark = virtual_time
NO_GREETING = {"greet": False}


def saying(text="I see."):
    return ScriptedModel(lambda call: text)


def person(distance, bearing=0, **more):
    return {"distance": distance, "bearing": bearing, **more}


async def speaks(scene, text, who, **people):
    scene.robot.see_people(**people | {who: people[who] | {"speaking": True}})
    await scene.robot.hear(text)
    scene.robot.see_people(**people)
    await scene.settle()


@pytest.mark.parametrize("partials", [True, False])
@pytest.mark.parametrize("clue", ["clothes", "goodbye", "queue", "place", "time"])
async def test_people_who_step_up_in_turn_get_a_visit_each(clue, partials):
    async with rehearsal(saying(), ScriptedRobot(partials)) as scene:
        for number in range(30):
            name, following = f"id{number}", f"id{number + 1}"
            scene.sight.clothes |= {name: name} if clue == "clothes" else {}
            here = person(1.0, 20 * (-1) ** number if clue == "place" else 0)
            scene.robot.see_people(
                **{name: here}, **{following: person(2.5)} if clue == "queue" else {}
            )
            await scene.settle()
            await scene.turn(f"My code is code{number}x" + " goodbye" * (clue == "goodbye"))
            scene.robot.see_people(**{following: person(2.5)} if clue == "queue" else {})
            await asyncio.sleep(3 if clue == "time" else 1)
    answers = [turn for turn in scene.turns if turn.heard]
    assert len({turn.visit for turn in answers}) == len(answers) == 30
    assert max(call.text.lower().count("my code is") for call in scene.model.replies) == 1


@pytest.mark.parametrize(("dressed", "away"), [(True, 4), (False, 1.5)])
async def test_someone_who_turns_away_and_gets_a_new_id_keeps_their_visit(dressed, away):
    async with rehearsal(saying()) as scene:
        for number in range(4):
            scene.sight.clothes |= {f"id{number}": "red"} if dressed else {}
            scene.robot.see_people(**{f"id{number}": person(1.0 + number / 10)})
            await scene.settle()
            await scene.turn("Still me")
            scene.robot.see_people()
            await asyncio.sleep(away)
        await asyncio.sleep(6)
    assert len(scene.of(VisitStarted)) == 1
    assert [(each.came, each.went) for each in scene.of(PeopleChanged)] == [(1, 0), (0, 1)]


async def test_a_report_that_lingers_does_not_hold_the_visit_for_the_next_person():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        scene.robot.see_people(first=person(1.0), second=person(2.5))
        await scene.turn("My code is walrus")
        scene.robot.see_people(first=person(1.0), second=person(1.05))
        await asyncio.sleep(0.5)
        await scene.turn("Hello")
    assert scene.turns[-1].heard == "Hello"
    assert "walrus" not in scene.shown().text


async def test_one_who_is_lost_while_stepping_up_is_not_taken_for_the_last_visitor():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        scene.robot.see_people(first=person(1.2), second=person(1.8))
        await scene.turn("My code is walrus")
        scene.robot.see_people()
        await asyncio.sleep(1)
        scene.robot.see_people(again=person(1.2), third=person(2.5))
        await asyncio.sleep(1)
        await scene.turn("Hello")
    assert scene.turns[-1].heard == "Hello"
    assert "walrus" not in scene.shown().text


async def test_a_pair_is_labelled_across_new_ids_and_only_where_the_reports_are_clear():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        pair = {"a": person(1.0, -20), "b": person(1.1, 20)}
        await speaks(scene, "I like tea", "b", **pair)
        scene.robot.see_people()
        await asyncio.sleep(1)
        pair = {"c": pair["a"], "d": pair["b"]}
        await speaks(scene, "I like juice", "c", **pair)
        await speaks(scene, "With milk please", "d", **pair)
        await scene.turn("Who said that")
    assert [turn.speaker for turn in scene.turns] == ["Visitor 2", "Visitor 1", "Visitor 2", None]
    assert "2 people are with you" in scene.shown().text
    assert "Visitor 1" in scene.shown().text.partition("I like juice")[0]


async def test_someone_who_joins_is_greeted_in_the_same_visit():
    async with rehearsal(saying()) as scene:
        scene.robot.see_people(a=person(1.0, -20))
        await scene.settle()
        await scene.turn("My code is walrus")
        scene.robot.see_people(a=person(1.0, -20), b=person(1.2, 20))
        await asyncio.sleep(20)
    assert [turn.kind for turn in scene.turns] == ["greeting", "answer", "remark"]
    assert "walrus" in scene.shown().text


@pytest.mark.parametrize("visitor", [{}, {"a": person(1.0)}])
async def test_a_far_strangers_words_are_neither_kept_nor_sent_unless_they_name_it(visitor):
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        await speaks(scene, "My code is walrus", "far", far=person(5.0, 30), **visitor)
        assert scene.model.replies == scene.robot.did("sound") == []
        assert "walrus" not in str(scene.events)
        await speaks(scene, "Hello Furhat", "far", far=person(5.0, 30), **visitor)
    assert [turn.heard for turn in scene.turns] == ["Hello Furhat"]


async def test_when_the_next_in_line_is_reported_to_speak_the_visitor_is_asked_again():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        await speaks(scene, "My code is walrus", "next", a=person(1.0), next=person(2.5, 20))
    assert (scene.robot.did("said"), scene.entries(Heard)) == (["Pardon?"], [])


@pytest.mark.parametrize(
    ("reply", "words", "answered"),
    [("I see.", "Shall we go", False), ("I see.", "Ask the robot", True), ("Tea?", "Yes", True)],
)
async def test_people_who_face_each_other_are_answered_only_if_they_mean_it(reply, words, answered):
    async with rehearsal(saying(reply), visits=NO_GREETING) as scene:
        await speaks(scene, "Hello", "a", a=person(1.0, -20), b=person(1.0, 20))
        await speaks(
            scene, words, "a", a=person(1.0, -20, turned=70), b=person(1.0, 20, turned=-70)
        )
    assert (scene.turns[1].heard, bool(scene.turns[1].spoken)) == (words, answered)


async def test_a_lone_visitor_who_looks_away_is_answered():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        await speaks(scene, "What is this", "a", a=person(1.0, turned=80))
    assert scene.turns[0].spoken == "I see."


async def test_only_a_robot_that_reports_people_shuts_its_microphone_in_an_empty_room():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        scene.robot.see_people()
        await asyncio.sleep(10)
        assert scene.robot.listening
        scene.robot.see_people(4.0)
        await asyncio.sleep(1)
        scene.robot.see_people()
        await asyncio.sleep(6)
        await scene.turn("The museum closes in ten minutes")
        assert (scene.robot.listening, scene.of(VisitStarted)) == (False, [])


async def test_the_model_may_stay_quiet():
    async with rehearsal(saying("[Quiet]")) as scene:
        await scene.turn("Did you lock the car")
    assert (scene.robot.did("sound"), scene.turns[0].outcome) == ([], "unanswered")


@pytest.mark.parametrize(("participant", "reasons"), [(None, ["goodbye"]), ("P01", [])])
async def test_the_model_can_end_only_an_anonymous_visit(participant, reasons):
    async with rehearsal(saying("Take care. [Goodbye]")) as scene:
        await scene.send("new_visit", participant=participant)
        await scene.turn("That is all")
        assert [ended.reason for ended in scene.of(VisitEnded)] == reasons
    assert scene.robot.did("said") == ["Take care."]


@pytest.mark.parametrize(
    ("participant", "shown", "edit", "ends"),
    [
        (None, ("goodbye",), None, True),
        (None, ("goodbye",), "Take care.", True),
        (None, ("goodbye",), "Do stay.", False),
        ("P01", (), None, False),
    ],
)
async def test_a_proposal_shows_that_it_would_end_the_visit(participant, shown, edit, ends):
    async with rehearsal(saying("Take care. [Goodbye]"), wizard={"mode": "approve"}) as scene:
        await scene.send("new_visit", participant=participant)
        await scene.turn("That is all")
        assert [proposed.actions for proposed in scene.of(ReplyProposed)] == [shown]
        await scene.send("approve", text=edit)
        await scene.settle()
        assert bool(scene.of(VisitEnded)) == ends


async def test_asking_how_to_say_goodbye_is_no_goodbye():
    async with rehearsal(saying(), visits=NO_GREETING) as scene:
        scene.robot.see_people(first=1.0)
        await scene.turn("How do you say goodbye in Swedish?")
        scene.robot.see_people(second=1.0)  # only the id has changed
        await scene.turn("And in Dutch?")
    assert len(scene.of(VisitStarted)) == 1


async def test_an_anonymous_visit_has_a_limit():
    async with rehearsal(saying(), visits={"longest": 20}) as scene:
        while not scene.of(VisitEnded):
            await scene.turn("And another thing")
    assert scene.of(VisitEnded)[0].reason == "limit"
    assert scene.robot.did("said")[-1].endswith("Goodbye!")


async def test_notes_with_a_key_replace_each_other_expire_and_can_make_it_speak():
    async with rehearsal(saying()) as scene:
        await scene.send("note", key="battery", text="90%")
        await scene.send("note", key="battery", text="80%")
        await asyncio.sleep(600)
        await scene.turn("Hello")
        await scene.send("note", key="guest", text="walrus")
        await scene.send("note", text="The tour is leaving.", seconds=5, speak=True)
        await asyncio.sleep(6)
        await scene.send("new_visit")
        await scene.settle()
        await scene.turn("Hello")
    assert [turn.kind for turn in scene.turns] == ["answer", "remark", "answer"]
    found = [
        [word in scene.shown(n).text for word in ("90%", "80%", "walrus", "is leaving")]
        for n in (1, 2)
    ]
    assert found == [[False, True, True, True], [False, True, False, False]]


async def test_voice_and_fixed_lines_follow_the_visitors_language_for_that_visit():
    visits = {"languages": ["sv-SE", "de-DE"], "phrases": ["Vasa"]}
    async with rehearsal(saying("👍"), visits=visits, languages={"sv": {"voice": "Elin"}}) as scene:
        await scene.turn("Var kan jag hitta toaletterna")
        setup = scene.robot.setup
        assert (setup.language, setup.voice, setup.phrases) == ("sv-SE", "Elin", ("Vasa",))
        assert setup.other_languages == ("en-US", "de-DE")
        await scene.send("new_visit")
        await scene.settle()
        assert scene.robot.setup.language == "en-US"
    assert "Swedish" in scene.shown().text
    assert scene.turns[0].spoken.startswith("Förlåt")


@pytest.mark.parametrize("sentence", ["That is DARN good.", "The darn's gone.", "A silly  goose!"])
async def test_a_blocked_word_stops_the_sentence_and_changes_the_subject(sentence):
    Path("blocked.txt").write_text("\ufeffSilly goose\r\n\r\n")
    manners = {"blocked": ["darn"], "blocked_file": "blocked.txt"}
    async with rehearsal(saying(f"Darning is fun. {sentence} More."), manners=manners) as scene:
        await scene.turn("Hello")
    first, instead = scene.robot.did("said")
    assert (first, scene.turns[0].fault) == ("Darning is fun.", "blocked")
    assert "something else" in instead


async def test_it_knows_the_day_and_rests_outside_its_hours(monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls):
            return datetime(2027, 1, 3, 16, 59) + timedelta(seconds=now())

    monkeypatch.setattr(hours, "datetime", Clock)
    async with rehearsal(saying(), hours={"daily": "10:00-17:00", "monday": []}) as scene:
        await scene.turn("Are you open tomorrow")
        await asyncio.sleep(70)
        assert scene.status.state == "listening"
        await asyncio.sleep(30)
        scene.robot.see_people(1.0)
        await asyncio.sleep(5)
        assert (scene.status.state, scene.robot.listening, scene.sight.watching) == (
            "resting",
            False,
            False,
        )
        with pytest.raises(CommandError, match="opening hours"):
            await scene.send("hear", text="Hello")
    assert "It is Sunday 2027-01-03, 16:59" in scene.shown().text
    assert "Sunday 10:00-17:00; Monday closed" in scene.shown().text


@pytest.mark.parametrize(
    ("moment", "is_open"),
    [("01-08 23:00", True), ("01-09 01:59", True), ("01-09 02:00", False), ("01-15 23:00", False)],
)
def test_hours_may_run_past_midnight_and_dates_may_be_closed(moment, is_open):
    settings = load_settings(
        hours={"friday": ["9.00 – 12.00", "20:00-02:00"], "closed": ["2027-01-15"]}
    )
    assert hours.Hours(settings.hours).are_open(datetime.fromisoformat(f"2027-{moment}")) == is_open


async def test_commands_hold_the_gaze_and_the_light_and_a_says_id_comes_back():
    async with rehearsal(saying()) as scene:
        await scene.send("new_visit")
        await scene.send("look", x=1, seconds=2)
        await scene.send("light", colour="#FF0000")
        await scene.send("say", text="This way.", id="tour-7")
        await asyncio.sleep(3)
        await scene.send("light")
        assert scene.robot.did("gaze")[-2:] == [(1, 0, 1), "nearest"]
        assert scene.robot.did("light")[-2:] == ["#FF0000", "#00A040"]
    assert scene.turns[0].say_id == "tour-7"


@pytest.mark.looptime(noop_cycles=2)
@pytest.mark.parametrize("parties", [12, pytest.param(300, marks=pytest.mark.slow)])
async def test_a_day_at_the_desk(parties):
    await (day := Day(seed=5)).play(parties)
    others = day.others + day.far + day.between
    assert day.mixed_prompts == []
    assert day.answered(day.meant) >= 0.98 * len(day.meant) - 1
    assert day.answered(others) <= 0.05 * len(others) + 1
