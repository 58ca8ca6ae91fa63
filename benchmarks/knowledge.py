"""Whether the right page of a guide reaches the prompt, and what finding it costs.

python -m benchmarks.knowledge [--questions tuning] [--pages 400] [--search words]

The guide and its questions are model-written and model-labelled. A longer guide is the same one
repeated, so it is only timed. The time is that of making a whole prompt.
"""

import argparse
import asyncio
import itertools
import os
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

import psutil

from robot_controller.attachments.embedders import embedder_for
from robot_controller.attachments.excerpts import excerpt
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.attachments.loader import Loader
from robot_controller.concurrency import in_background
from robot_controller.config.settings import Settings
from robot_controller.content import estimate_tokens
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing, Persona
from tests.support.rehearsal import ScriptedModel

MUSEUM = Path(__file__).parent / "museum"
PAGES = ["## " + page for page in (MUSEUM / "guide.md").read_text("utf-8").split("## ")[1:]]
QUESTIONS = tomllib.loads((MUSEUM / "questions.toml").read_text("utf-8"))


def cpu_seconds() -> float:
    """Ours and the local model's, which unlike the clock's hold on a busy machine."""
    children = psutil.Process().children()
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


async def measure(settings: Settings, pages: int, questions: dict[str, int]) -> dict[str, float]:
    """Each question is the first of a visit, so nothing is remembered between them."""
    text = "\f".join(PAGES[number % len(PAGES)] for number in range(pages))
    guide = await Loader(settings.attachments).read("guide.md", text.encode())
    embedder = embedder_for(settings)
    knowledge = Knowledge(settings, embedder, print)
    persona = Persona(settings.persona)
    shown, first, seconds, tokens = [], [], [], []
    async with in_background(knowledge.run()):
        start = time.perf_counter()
        knowledge.learn(guide)
        while embedder and not knowledge.meanings_of(guide):
            await asyncio.sleep(0.05)
        ready, cpu = time.perf_counter() - start, cpu_seconds()
        for question, page in questions.items():
            memory = Memory(settings, persona, ScriptedModel(), knowledge=knowledge)
            memory.know([guide], at=0)
            start = time.perf_counter()
            prompt = await memory.prompt(Briefing(), question)
            seconds.append(time.perf_counter() - start)
            ((_, part),) = prompt.abridged
            tokens.append(estimate_tokens(part.parts))
            shown.append(page in part.pages)
            found = (await memory.search.find([guide], question, 0)).get(guide, ())
            best = excerpt(guide, question, tokens=100, pictures=0, found=found)
            first.append(best.pages == (page,))
        cpu = cpu_seconds() - cpu
    scores = {
        "% in the prompt": 100 * statistics.mean(shown),
        "% first": 100 * statistics.mean(first),
    }
    return (scores if pages == len(PAGES) else {}) | {
        "tokens shown": statistics.mean(tokens),
        "ms median": 1000 * statistics.median(seconds),
        "ms worst": 1000 * max(seconds),
        "ms of CPU": 1000 * cpu / len(questions),
        "s until indexed": ready,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", choices=list(QUESTIONS), default="held_out")
    parser.add_argument("--pages", type=int, nargs="+", default=[len(PAGES), 400])
    parser.add_argument("--search", nargs="+", default=["local", "words"])
    parser.add_argument("--embedding-model")
    parser.add_argument("--embedding-url")
    options = vars(parser.parse_args())
    cases = itertools.product(options.pop("search"), options.pop("pages"))
    questions = QUESTIONS[options.pop("questions")]
    with tempfile.TemporaryDirectory() as cache:
        # The model stays where it is, but no vectors must be found (on Linux).
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = cache
        for search, pages in cases:
            settings = Settings(attachments=options | {"search": search})
            figures = asyncio.run(measure(settings, pages, questions))
            described = ", ".join(f"{value:.1f} {name}" for name, value in figures.items())
            print(f"{search}, {pages} pages: {described}")


if __name__ == "__main__":
    main()
