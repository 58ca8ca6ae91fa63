"""Several says at once: their order, their words, and stopping them."""

import asyncio
import random
from dataclasses import replace

import pytest

from robot_controller.robots.base import Connected, SoundStarted, WordReached
from robot_controller.simulator.furhat import Quirk
from tests.support.furhat import FAST, connected
from tests.support.running import until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")
both_apis = pytest.mark.parametrize("api", ["realtime", "remote"])
ENDLESS = replace(FAST, robot_word=1e6)


def say_all(rig, *texts):
    return asyncio.gather(*(asyncio.create_task(rig.robot.say(text)) for text in texts))


@both_apis
@pytest.mark.parametrize("quirks", [[], [Quirk.SYNTHESISES_AHEAD]])
async def test_says_are_spoken_in_order_each_with_its_words(api, quirks):
    async with connected(api, quirks=quirks) as rig:
        texts = ["Try R&D now.", "Or not.", "Bye."]
        assert await say_all(rig, *texts) == texts
        await until(lambda: len(rig.of(WordReached)) == 6)
        events = [getattr(e, "index", "sound") for e in rig.of(SoundStarted | WordReached)]
        assert events == ["sound", 0, 1, 2, "sound", 0, 1, "sound", 0]
        assert rig.simulated.said == ["Try R and D now.", "Or not.", "Bye."]
        assert rig.of(Connected)[0].abilities.queues


@both_apis
@pytest.mark.parametrize("quirks", [[], [Quirk.SILENT_DISCARD, Quirk.ABORTED_SAY_HANGS]])
async def test_later_text_is_sent_while_the_first_sounds_and_hush_ends_all(api, quirks):
    async with connected(api, timing=ENDLESS, quirks=quirks) as rig:
        first = "Once upon a time." + " And on." * 100
        saying = say_all(rig, first, "The end.")
        await until(lambda: rig.simulated.speaking and len(rig.simulated.did("say")) == 2)
        await until(lambda: rig.of(WordReached))
        rig.robot.hush()
        following = asyncio.create_task(rig.robot.say("Yes?"))
        begun, unspoken = await saying
        assert first.startswith(begun) and begun != first and unspoken == ""
        assert begun == "Once" or api == "remote"
        await until(lambda: rig.simulated.did("sound_started") == [first, "Yes?"])
        await until(lambda: len(rig.of(SoundStarted)) == 2)
        assert not following.done() and rig.faults == []
        following.cancel()


@both_apis
async def test_the_microphone_stays_closed_between_the_says(api):
    async with connected(api) as rig:
        rig.robot.listen(True)
        await rig.simulated.until_listening()
        await say_all(rig, "One two three.", "Four five.")
        await until(lambda: rig.simulated.did("listening") == ["on", "off", "on"])
        kinds = [action.kind for action in rig.simulated.actions]
        assert [kind for kind in kinds if kind in ("listening", "sound_ended")][-3:] == [
            *("sound_ended", "sound_ended", "listening")
        ]


async def test_a_say_that_fails_does_not_take_the_next_with_it():
    async with connected("realtime", quirks=[Quirk.MUTE]) as rig:
        assert await say_all(rig, "One.", "Two.") == ["", ""]
        assert rig.simulated.did("say") == ["One.", "Two."]
        assert rig.of(SoundStarted) == []


@both_apis
async def test_a_lost_connection_ends_every_say(api):
    async with connected(api, timing=replace(FAST, synthesis=1e6)) as rig:
        saying = say_all(rig, "One.", "Two.", "Three.")
        await until(lambda: rig.simulated.did("say"))
        await rig.simulated.switch_off()
        assert (await saying)[1:] == ["", ""]


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_the_order_of_says_and_stops_nothing_unspoken_is_claimed(seed):
    chance, says = random.Random(seed), []
    quirks = [Quirk.SILENT_DISCARD, Quirk.SYNTHESISES_AHEAD][: seed % 3]
    async with connected("realtime", timing=replace(FAST, speed=100), quirks=quirks) as rig:
        rig.robot.listen(True)
        for number in range(40):
            says.append(asyncio.create_task(rig.robot.say(f"n{number} and more")))
            await asyncio.sleep(chance.choice([0, 0, 0.001, 0.01]))
            chance.choice([rig.robot.hush, chance.choice(says).cancel, int, int, int])()
        results = await asyncio.gather(*says, return_exceptions=True)
        assert await rig.robot.say("The end.") == "The end."
        await rig.simulated.until_listening()
        claimed = [text for text in results if text and isinstance(text, str)]
        heard = iter(rig.simulated.said)
        assert all(any(said.startswith(text) for said in heard) for text in claimed)
        assert rig.faults == []
