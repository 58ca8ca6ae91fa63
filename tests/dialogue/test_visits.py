import asyncio

import pytest

from robot_controller.events import VisitEnded, VisitStarted
from tests.support.rehearsal import REPLY, ScriptedModel, ScriptedRobot, rehearsal, virtual_time

pytestmark = virtual_time


def reasons(scene):
    return [ended.reason for ended in scene.of(VisitEnded)]


async def test_an_empty_room_costs_nothing_for_an_hour():
    async with rehearsal() as scene:
        scene.robot.see_people(3.9)
        for minute in range(60):
            scene.sight.show(f"light at {minute}")
            await asyncio.sleep(60)
    assert scene.model.replies == scene.model.summaries == scene.of(VisitStarted) == []


async def test_someone_who_comes_near_is_greeted_once_with_a_look():
    async with rehearsal(study={"reprompt": False}) as scene:
        scene.robot.see_people(1.2)
        await asyncio.sleep(30)
    assert [(turn.kind, turn.spoken) for turn in scene.turns] == [("greeting", REPLY)]
    assert scene.shown().pictures == ["room"]


async def test_a_late_greeting_gives_way_to_a_fixed_line():
    async with rehearsal(ScriptedModel(lambda call: asyncio.sleep(9, "Late."))) as scene:
        scene.robot.see_people(1.2)
        await asyncio.sleep(30)
    assert scene.robot.did("said") == ["Hello there! Nice to see you."]
    assert scene.robot.when("sound")[0] < 3


async def test_someone_who_speaks_first_gets_an_answer_instead():
    async with rehearsal() as scene:
        scene.robot.see_people(1.2)
        await scene.turn("Hello robot, where is the exit")
    assert [turn.kind for turn in scene.turns] == ["answer"]


async def test_a_greeting_that_was_stopped_is_not_tried_again():
    async with rehearsal() as scene:
        scene.robot.see_people(1.2)
        await asyncio.sleep(0.2)
        await scene.send("stop")
        await asyncio.sleep(20)
    assert scene.robot.did("sound") == []


async def test_a_flickering_id_is_one_visit_and_leaving_ends_it():
    async with rehearsal() as scene:
        for _ in range(5):
            scene.robot.see_people(1.2)
            await asyncio.sleep(4)
            scene.robot.see_people()
            await asyncio.sleep(3)
        assert reasons(scene) == []
        await asyncio.sleep(3)
        assert reasons(scene) == ["left"]


async def test_a_visitor_out_of_view_who_keeps_talking_has_not_left():
    async with rehearsal(visits={"greet": False}) as scene:
        scene.robot.see_people(1.2)
        await asyncio.sleep(1)
        scene.robot.see_people()
        await asyncio.sleep(1)
        for _ in range(3):
            await scene.turn("I am behind you")
        assert reasons(scene) == []


async def test_a_silent_bystander_is_not_greeted_again_but_a_newcomer_is():
    async with rehearsal(study={"reprompt": False}) as scene:
        scene.robot.see_people(1.2)
        await asyncio.sleep(600)
        assert (reasons(scene), len(scene.turns)) == (["silence"], 1)
        scene.robot.see_people(1.2, 1.4)
        await asyncio.sleep(10)
        assert len(scene.turns) == 2


async def test_a_newcomer_does_not_inherit_from_someone_who_was_only_heard():
    async with rehearsal() as scene:
        await scene.turn("My code word is walrus")
        await asyncio.sleep(40)
        scene.robot.see_people(1.0)
        await scene.settle()
    assert scene.turns[-1].kind == "greeting"
    assert "walrus" not in scene.shown().text


async def test_nothing_reaches_the_next_visit_even_with_a_summary_in_flight():
    model = ScriptedModel(summary=lambda call: asyncio.sleep(15, "A walrus was here."))
    async with rehearsal(model) as scene:
        await scene.turn("My code word is walrus")
        for number in range(4):
            scene.sight.show(f"walrus {number}")
        await scene.send("note", text="walrus")
        await scene.send("steer", text="walrus")
        await asyncio.sleep(1)
        assert model.summaries
        scene.sight.scene = "room"
        await scene.send("new_visit")
        await asyncio.sleep(20)
        await scene.turn("Who was here before")
    assert "walrus" not in scene.shown().text
    assert scene.shown().pictures == ["room"]


async def newcomer_is_greeted_afresh(scene, **others):
    scene.robot.see_people(newcomer=1.0, **others)
    await asyncio.sleep(3 * bool(others))  # in front of someone else, they may only be crossing
    await scene.settle()
    return scene.turns[-1].kind == "greeting" and "walrus" not in scene.shown().text


@pytest.mark.parametrize("bystander", [1.9, 2.7])
async def test_a_bystander_does_not_hand_a_visit_on_to_a_newcomer(bystander):
    async with rehearsal() as scene:
        scene.robot.see_people(1.0, bystander=bystander)
        await scene.turn("My code word is walrus")
        scene.robot.see_people(bystander=bystander)
        await asyncio.sleep(21)
        assert await newcomer_is_greeted_afresh(scene, bystander=bystander)


async def test_a_goodbye_from_out_of_view_does_not_hand_the_visit_on():
    async with rehearsal() as scene:
        scene.robot.see_people(1.0)
        await scene.turn("My code word is walrus")
        scene.robot.see_people()
        await scene.turn("Goodbye then, little robot")
        await asyncio.sleep(5)
        assert await newcomer_is_greeted_afresh(scene)


async def test_a_visitor_who_steps_back_or_is_joined_keeps_the_visit():
    async with rehearsal() as scene:
        for distances in ([1.0], [2.5], [1.0], [1.0, 1.2], [1.2]):
            scene.robot.see_people(*distances)
            await asyncio.sleep(15)
            await scene.turn("Still here")
        assert reasons(scene) == []


async def test_a_long_quiet_visitor_whose_id_flickers_keeps_the_visit():
    async with rehearsal() as scene:
        for _ in range(10):
            scene.robot.see_people(1.0)
            await asyncio.sleep(6)
            scene.robot.see_people()
            await asyncio.sleep(1)
        assert reasons(scene) == []


async def test_someone_who_is_there_after_a_long_outage_is_greeted():
    async with rehearsal() as scene:
        scene.robot.see_people(1.0)
        await scene.turn("My code word is walrus")
        scene.robot.disconnect()
        await asyncio.sleep(3600)
        scene.robot.connect()
        assert await newcomer_is_greeted_afresh(scene)


async def test_words_that_began_in_one_participants_visit_do_not_reach_the_next():
    async with rehearsal() as scene:
        speaking = asyncio.create_task(scene.turn("My code word is walrus"))
        await asyncio.sleep(1)
        await scene.send("new_visit")
        await speaking
        await scene.turn("Who was here before")
    assert [turn.heard for turn in scene.turns] == ["my code", "Who was here before"]
    assert scene.turns[0].visit != scene.turns[1].visit
    assert "walrus" not in scene.shown().text


async def test_a_new_visit_command_that_is_cancelled_leaves_the_robot_open_to_visitors():
    async with rehearsal() as scene:
        await scene.send("hear", text="Hello")
        sending = asyncio.create_task(scene.send("new_visit"))
        await asyncio.sleep(0)
        sending.cancel()
        await asyncio.sleep(5)
        assert await scene.turn("Is anyone there")


async def test_a_visit_outlasts_an_outage_that_began_as_its_visitor_flickered():
    async with rehearsal() as scene:
        scene.sight.clothes["user-0"] = "red"
        scene.robot.see_people(1.0)
        await scene.turn("Hello")
        scene.robot.see_people()
        scene.robot.disconnect()
        await asyncio.sleep(30)
        scene.robot.connect()
        await asyncio.sleep(0.3)
        scene.robot.see_people(1.0)
        await asyncio.sleep(10)
        assert reasons(scene) == []


async def test_a_visit_gets_what_was_shown_during_its_first_words_and_nothing_older():
    async with rehearsal(robot=ScriptedRobot(partials=False)) as scene:
        scene.sight.show("a passer-by")
        await asyncio.sleep(2)
        speaking = asyncio.create_task(scene.turn("Do you know what this little fruit is"))
        await asyncio.sleep(1)
        scene.sight.show("mango")
        await asyncio.sleep(1)
        scene.sight.show("room", "return")
        await speaking
    assert scene.shown().pictures == ["mango", "room"]
