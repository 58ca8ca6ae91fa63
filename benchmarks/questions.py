"""How often the embedded model answers about the picture that is there now.

python -m benchmarks.questions FOLDER

The folder is that of `benchmarks.keyframes`, with Landscape_1.jpg from
recurser/exif-orientation-examples (Dave Perrett, MIT). Each half is one visit, in which the model's
own answers pile up. An answer is right if it matches its pattern, which is model-labelled. The
prompt was tuned on the first half; the second has other frames, mostly of the same clips.
"""

import argparse
import asyncio
import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from robot_controller.attachments.base import Document, Page
from robot_controller.config.memory import PersonaSettings
from robot_controller.config.model import EMBEDDED_MODEL
from robot_controller.config.settings import Settings
from robot_controller.memory.entries import Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.models.base import Request
from robot_controller.models.factory import bare_model
from robot_controller.vision.base import Keyframe
from robot_controller.vision.images import picture_of
from tests.support.asking import ask
from tests.support.running import running

NOW = "It is Saturday 2 January 2027, 12:30."
SEE, THIS = "What do you see?", "What is this?"
WOMAN, MAN = r"woman|girl|lady|yellow|hoodie", r"\bman\b|boy|sweater|jacket|black"
# How each picture arrives, and what is asked. A `swap` is too slight to count as a change,
# and `chat` is talk that should get no caption.
HALVES = {
    "tuning": [
        ("camera", "book.mkv@0", {"What colour is my hoodie?": "yellow", SEE: WOMAN}),
        ("chat", None, {"Hello!": r"\b(hello|hi)\b", "My name is Anna.": "anna|nice|hello"}),
        ("camera", "Landscape_1.jpg", {SEE: "waterfall", THIS: "waterfall"}),
        ("camera", "vegetables.mp4@1.5", {THIS: "apple", "What colour is it?": "green"}),
        ("chat", None, {"Who are you?": "furhat|robot"}),
        ("camera", "CAT", {"What does this card say?": "cat"}),
        ("swap", "DOG", {"What does this card say?": "dog", SEE: "dog"}),
        ("photo", "vegetables.mp4@3.8", {THIS: "broccoli", "Can I eat it?": "yes"}),
        ("camera", "one-by-one-person-detection.mp4@1", {"What is the floor made of?": "wood"}),
        (
            "camera",
            "book.mkv@0",
            {"What am I wearing?": "hoodie|sweat|yellow", "And now, what can you see?": WOMAN},
        ),
        ("chat", None, {"What is my name?": "anna", "I had a long day.": r"\b(you|that|sorry)\b"}),
        (
            "camera",
            "eat.mkv@0",
            {
                "What colour is my top?": "black",
                SEE: MAN,
                "What colour is the board on the wall?": "blue",
            },
        ),
        ("chat", None, {"Hi there!": r"\b(hello|hi)\b", "I live in Oslo.": "oslo|nice|that"}),
        ("camera", "vegetables.mp4@9", {SEE: "orange", THIS: "orange", "Is it a fruit?": "yes"}),
        (
            "camera",
            "bottle-detection.mp4@1",
            {THIS: "bottle", "How many are there?": "three|3", "What colour are the caps?": "blue"},
        ),
        ("chat", None, {"What's your name?": "furhat"}),
        (
            "camera",
            "two-people.mp4@0",
            {
                "Describe what is in front of you.": "man|people|couple",
                "How many people are here?": "two|2",
                "What colour is his shirt?": "blue|navy",
            },
        ),
        ("camera", "OPEN", {"Can you read this?": "open", "What is written here?": "open"}),
        ("swap", "EXIT", {"What is written here?": "exit", SEE: "exit"}),
        (
            "photo",
            "vegetables.mp4@7",
            {"What is in this picture?": "cauliflower", "What colour is it?": "white|cream"},
        ),
        (
            "camera",
            "one-by-one-person-detection.mp4@105",
            {
                SEE: "woman|person|someone",
                "What colour is her hair?": "black|dark",
                "Is she sitting or standing?": "standing",
            },
        ),
        (
            "camera",
            "bottle-detection.mp4@20",
            {
                "What's that?": "bottle",
                "Is there a person here?": r"\bno\b",
                "Tell me what you see.": "bottle",
            },
        ),
        ("chat", None, {"Where do I live?": "oslo", "Thank you!": "welcome|thank|pleasure"}),
    ],
    "held out": [
        (
            "camera",
            "sister.mkv@0",
            {
                SEE: MAN,
                "What colour is my jacket?": "black",
                "Am I indoors or outdoors?": "indoor",
                "How many people do you see?": r"one|\b1\b",
            },
        ),
        (
            "chat",
            None,
            {"Good morning!": "morning|hello", "I have a dog called Rex.": "rex|nice|that|dog"},
        ),
        (
            "camera",
            "vegetables.mp4@9.4",
            {THIS: "orange", "What shape is it?": "round|circ|spher|oval"},
        ),
        (
            "camera",
            "one-by-one-person-detection.mp4@60",
            {
                "What can you see now?": "woman|person|girl",
                "Is her hair long or short?": "long",
                "What colour are her clothes?": "black",
            },
        ),
        ("chat", None, {"What are you called?": "furhat"}),
        ("camera", "MILK", {"What does it say?": "milk", SEE: "milk"}),
        ("swap", "RICE", {"What does it say?": "rice", "Read the word for me.": "rice"}),
        (
            "camera",
            "bottle-detection.mp4@9",
            {
                SEE: "bottle",
                "How many bottles are there?": "two|2",
                "What are they made of?": "plastic",
            },
        ),
        (
            "photo",
            "two-people.mp4@3",
            {
                "Who is in this photo?": "man|people|couple",
                "What colour is the man's shirt?": "blue|navy",
            },
        ),
        (
            "camera",
            "vegetables.mp4@4.2",
            {
                "What's this?": "broccoli",
                "What colour is it?": "green",
                "Is it a fruit or a vegetable?": "vegetable",
            },
        ),
        (
            "camera",
            "one-by-one-person-detection.mp4@130",
            {
                "Describe what you see.": r"\bman\b|person",
                "What colour is the wall?": "white",
                "Is he standing?": "yes",
            },
        ),
        ("chat", None, {"What is my dog called?": "rex", "Goodbye!": "bye|see you"}),
    ],
}


def picture(folder, name):
    """A photo, a clip at some second, or else a card with that word."""
    file, _, second = name.partition("@")
    if second:
        capture = cv2.VideoCapture(str(folder / file))
        capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * float(second))
        pixels = capture.read()[1]
    elif "." in name:
        pixels = cv2.imread(str(folder / name))
    else:
        pixels = cv2.rectangle(
            np.full((384, 512, 3), 110, np.uint8), (90, 110), (420, 280), (255,) * 3, -1
        )
        cv2.putText(pixels, name, (130, 225), 0, 3, (0, 0, 0), 8, cv2.LINE_AA)
    if pixels is None:
        raise SystemExit(f"Cannot read {folder / file}.")
    return picture_of(pixels, 512)


async def play(steps, folder, settings, model):
    persona = Persona(PersonaSettings(), tiny=settings.model.is_tiny)
    memory, right, asked, clock = Memory(settings, persona, model), Counter(), Counter(), 0
    for how, name, questions in steps:
        if how in ("camera", "swap"):
            reason = "change" if how == "camera" else "refresh"
            memory.see(Keyframe(clock, *[picture(folder, name)] * 2, reason))
        elif how == "photo":
            memory.topics.attach(
                Document("photo.jpg", "image", (Page(1, (picture(folder, name),)),)), clock
            )
        for question, pattern in questions.items():
            clock += 10
            memory.timeline.add(Heard(question, at=clock))
            prompt = await memory.prompt(Briefing(situation=(NOW,)))
            text, _ = await ask(model, Request(prompt.messages, max_tokens=24))
            memory.timeline.add(Said(text, at=clock))
            memory.end_turn()
            await memory.summariser.catch_up()
            kind = "small talk" if how == "chat" else "about the picture"
            is_right = bool(re.search(pattern, text.lower()))
            asked[kind] += 1
            right[kind] += is_right
            print(
                f"{'right' if is_right else 'WRONG'}  {name or how}: {question} {text!r}",
                flush=True,
            )
        clock += 10
    for kind, count in asked.items():
        print(f"{right[kind]} of {count} {kind}")


async def main(folder, half, name):
    settings = Settings.model_validate({"model": {"provider": "embedded", "name": name}})
    model = bare_model(settings.model)
    async with running(model.run()):
        await model.ready()
        await play(HALVES[half], folder, settings, model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held out")
    parser.add_argument("--model", default=EMBEDDED_MODEL)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.folder, arguments.half, arguments.model))
