"""The embedded model's first token: with the frames seen ahead, and for the same prompt cold.

python -m benchmarks.embedded VIDEO
"""

import argparse
import asyncio
import statistics
from contextlib import aclosing

import cv2

from robot_controller.concurrency import now
from robot_controller.config.memory import PersonaSettings
from robot_controller.config.model import EMBEDDED_MODEL, ModelSettings
from robot_controller.content import Message, Picture
from robot_controller.events import EventBus
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.models.base import Request
from robot_controller.models.factory import bare_model
from tests.support.running import running

QUESTIONS = ("What colour are my clothes?", "What is behind me?", "What am I doing now?")


def pictures_from(video, count):
    capture = cv2.VideoCapture(video)
    for index in range(count):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index * capture.get(cv2.CAP_PROP_FRAME_COUNT) // count)
        found, frame = capture.read()
        if not found:
            raise SystemExit(f"Cannot read {video}.")
        size = (512, round(512 * frame.shape[0] / frame.shape[1]))
        yield Picture.of(cv2.imencode(".jpg", cv2.resize(frame, size))[1].tobytes(), *size)


async def answer(model, messages, purpose="reply"):
    """Seconds to the first token, and the text."""
    started, first, text = now(), None, ""
    async with aclosing(model.stream(Request(messages, purpose, max_tokens=20))) as pieces:
        async for piece in pieces:
            first = first or now() - started
            text += piece if isinstance(piece, str) else ""
    return first, text


async def measure(video, name):
    settings, bus = ModelSettings(provider="embedded", name=name), EventBus()
    model = bare_model(settings, bus)
    persona = Persona(PersonaSettings(), tiny=settings.is_tiny)
    history = tuple(persona.opening_messages(Briefing(), sighted=True))
    *pictures, spare = pictures_from(video, len(QUESTIONS) + 1)
    async with running(model.run()):
        await model.ready()
        turns = []
        for picture, question in zip(pictures, QUESTIONS, strict=True):
            with bus.subscribe() as events:
                model.warm(Request((*history, Message("user", (picture,)))))
                seeing = (await anext(events)).seconds
            prompt = (*history, Message("user", (picture, question)))
            warm, text = await answer(model, prompt)
            turns.append((prompt, seeing, warm, text))
            history = (*prompt, Message("assistant", (text,)))

        summary = (Message("user", (spare, "Describe this.")),)
        async with running(answer(model, summary, "summary")):
            await asyncio.sleep(0.5)
            busy, _ = await answer(model, (*history, Message("user", ("How are you today?",))))

        print("frames  seeing ahead  first token    cold  sooner  same answer")
        ratios = []
        for frames, (prompt, seeing, warm, text) in enumerate(turns, 1):
            model.forget()
            cold, cold_text = await answer(model, prompt)
            ratios.append(cold / warm)
            print(
                f"{frames:6}  {seeing:10.2f} s  {warm:9.2f} s  {cold:4.2f} s  "
                f"{cold / warm:5.1f}×  {text == cold_text}"
            )
        print(f"Median: {statistics.median(ratios):.1f}× sooner")
        print(f"First token while a summary's picture was being encoded: {busy:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--model", default=EMBEDDED_MODEL)
    arguments = parser.parse_args()
    asyncio.run(measure(arguments.video, arguments.model))
