"""The whole service, between the simulated robot and a server that we did not write."""

import asyncio

import cv2
import numpy as np
import pytest

from robot_controller import events
from robot_controller.app import Controller
from robot_controller.commands import parse_command
from robot_controller.config.settings import Settings
from robot_controller.content import Message, pictures_in
from robot_controller.models.base import Request
from robot_controller.models.budget import Budget
from robot_controller.models.factory import open_model
from robot_controller.simulator.furhat import SimulatedFurhat
from tests.support.running import running, until
from tests.support.s2s import recognise, speech_to_speech, synthesise
from tests.support.scenes import SKIN, DrawnCamera

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def in_a_yellow_hoodie():
    pixels, yellow, seam = np.full((240, 320, 3), 245, np.uint8), (0, 225, 255), (0, 130, 160)
    body = [
        (125, 65),
        (90, 80),
        (55, 205),
        (82, 213),
        (108, 130),
        (108, 232),
        (212, 232),
        (212, 130),
        (238, 213),
        (265, 205),
        (230, 80),
        (195, 65),
    ]
    pocket = [(135, 175), (122, 215), (198, 215), (185, 175)]
    for shape in map(np.array, (body, pocket)):
        cv2.fillPoly(pixels, [shape], yellow)
        cv2.polylines(pixels, [shape], True, seam, 2, cv2.LINE_AA)
    for axes, colour, line in (((42, 42), yellow, -1), ((42, 42), seam, 2), ((24, 29), SKIN, -1)):
        cv2.ellipse(pixels, (160, 48), axes, 0, 0, 360, colour, line, cv2.LINE_AA)
    for x in (150, 170):
        cv2.circle(pixels, (x, 44), 3, (30, 30, 30), -1)
        cv2.line(pixels, (x, 88), (x, 135), (255, 255, 255), 2)
    cv2.ellipse(pixels, (160, 57), (10, 6), 0, 0, 180, (30, 30, 30), 1, cv2.LINE_AA)
    return pixels


async def test_a_spoken_question_about_a_hoodie_is_answered_aloud():
    question = await synthesise("What colour is my hoodie?")
    async with speech_to_speech() as (url, backends), SimulatedFurhat() as robot:
        settings = Settings.model_validate(
            {
                "robot": {"api": "realtime", **robot.ports},
                "model": {"base_url": url, "speech": True, "name": "SmolVLM"},
                "visits": {"greet": False},
                "expression": {"fillers": False},
                "web": {"enabled": False},
                "records": {"enabled": False},
            }
        )
        controller = Controller(settings, camera=DrawnCamera(in_a_yellow_hoodie()))
        async with controller:
            await until(lambda: controller.events.health.get("model"), 60)
            for participant in ("P1", "P2"):
                with controller.events.subscribe() as news, robot.subscribe() as actions:
                    visit = {"command": "new_visit", "participant": participant}
                    await controller.send(parse_command(visit))
                    await until(lambda: robot.awaits_turn)
                    await asyncio.sleep(2)  # the microphone's stream starts with the visit
                    # The robot's recogniser gets it wrong, so only the sound can tell the model.
                    await robot.play(question, 24000, f"Mumble mumble {participant}.")
                    turn = await anext(e async for e in news if isinstance(e, events.TurnFinished))
                    answer = b"".join(action.pcm for action in actions.drain())
                heard = await asyncio.to_thread(recognise, answer)
                print(backends.recognised[-1], turn.spoken, heard, turn.timings, sep="\n")
                parts = list(backends.requests[-1].parts())
                assert "yellow" in heard.lower() and "yellow" in turn.spoken.lower()
                assert "hoodie" in parts[-1].lower() and "Mumble" not in str(parts)
                assert pictures_in(parts) and turn.outcome == "spoken"

        # A summary brings its own items, and is answered in text.
        model = open_model(settings.model, None, Budget(settings.budget), events.EventBus())
        async with running(model.run()):
            request = Request((Message("user", ("What is the capital of France?",)),), "summary")
            *words, _ = [piece async for piece in model.stream(request)]
        assert "Paris" in "".join(words)
