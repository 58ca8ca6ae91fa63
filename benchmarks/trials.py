"""The conversations of the gap benchmark: which system, on which robot, with which lines."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import utterances
from benchmarks.booth import Booth, Turn, controller
from robot_controller.simulator.profile import SLOW_SYNTHESIS, Quirk, Timing
from tests.support.model_server import PROFILE, VARYING, Pace

SITTING = 16
"""Turns in a conversation, each of which has a fresh process."""
INTERVIEW_TURNS = 40
PIPER_VOICE = "en_US-ljspeech-medium"
FOURTH_ANSWER = (
    "My locker at the old swimming baths was number 417, and its key hung on a red cord."
)

OURS = "robot-controller"
LIVEKIT = "livekit-agents, partial transcripts"
PEERS = {
    LIVEKIT: ["livekit_agent.py", "--variant", "partials"],
    "livekit-agents, newest frame only": ["livekit_agent.py", "--variant", "newest-frame"],
    "livekit-agents, video recipe": ["livekit_agent.py", "--variant", "recipe"],
    "vision-enabled-dialogue, newest frame only": ["ved.py", "--variant", "newest-frame"],
    "vision-enabled-dialogue, default": ["ved.py", "--variant", "default"],
    "vision-enabled-dialogue, summarising": ["ved.py", "--variant", "summarising"],
}
RUNS = {
    "quick": "Quick voice",
    "slow": "Slow voice",
    "ahead": "Slow voice, synthesised ahead",
    "piper": "Slow robot, Piper's voice",
    "varying": "Varying first token",
    "swedish": "Swedish",
    "german": "German",
    "pauses": "Pauses of 2 s",
    "long": "Around turn 100",
    "interview": "40-turn interview",
}


async def converse(stand, lines, seed):
    return await stand.converse(lines, seed)


async def around_turn_100(stand, lines, seed):
    """The turns before them are sped up, but for two that let the caches settle."""
    earlier = itertools.cycle(utterances.ENGLISH[SITTING:])
    with stand.hurried():
        await stand.converse(itertools.islice(earlier, 100 - len(lines) // 2 - 2), seed)
    return (await stand.converse([next(earlier), next(earlier), *lines], seed + 1))[2:]


async def interview(stand, lines, seed):
    """Sped up, with answers that are never short. Only its last prompt is of interest."""
    answers = itertools.cycle(line for line in utterances.ENGLISH if line.length != "short")
    script = [FOURTH_ANSWER if turn == 3 else next(answers) for turn in range(INTERVIEW_TURNS)]
    with stand.hurried():
        return await stand.converse(script, seed)


@dataclass(frozen=True)
class Trial:
    """One conversation. Those with the same run and system make one row."""

    run: str
    system: str
    launcher: Callable
    lines: list[utterances.Line]
    timing: Timing = field(default_factory=Timing)
    quirks: tuple[Quirk, ...] = ()
    pace: Pace = PROFILE
    script: Callable[[Booth, list, int], Awaitable[list[Turn]]] = converse


def peer(python, name, *, piper=False):
    def command(robot, model, folder):
        script, *options = PEERS[name]
        ports = ["--realtime-port", str(robot.ports["realtime_port"]), "--model-url", model.url]
        voice = ["--voice", _piper_file()] if piper else []
        return [
            python.absolute(),
            Path(__file__).parent / "peers" / script,
            *ports,
            *options,
            *voice,
        ]

    return command


def _piper_file():
    from huggingface_hub import hf_hub_download

    path = f"en/en_US/ljspeech/medium/{PIPER_VOICE}.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{path}.json")
    return hf_hub_download("rhasspy/piper-voices", path)


def trials(python, english):
    """The longest come first. Without the peers' `python`, there are only our own."""
    first = english[:SITTING]

    def side_by_side(run, lines, ours, peers=(LIVEKIT,), **booth):
        yield Trial(run, OURS, ours, lines, **booth)
        for name in peers if python else ():
            yield Trial(run, name, peer(python, name, piper=run == "piper"), lines, **booth)

    def slow():
        return Timing(synthesis=SLOW_SYNTHESIS)

    yield Trial("long", OURS, controller(), first, script=around_turn_100)
    yield from side_by_side("pauses", utterances.PAUSED, controller())
    yield from side_by_side("slow", first, controller(), timing=slow())
    ahead = (Quirk.SYNTHESISES_AHEAD,)
    yield from side_by_side("ahead", first, controller(), timing=slow(), quirks=ahead)
    # A filler in streamed sound could not be told from the answer.
    own_voice = controller(
        voice={"engine": "piper", "name": PIPER_VOICE}, expression={"fillers": False}
    )
    yield from side_by_side("piper", first, own_voice, timing=slow())
    yield from side_by_side("quick", first, controller(), PEERS)
    if second := english[SITTING : 2 * SITTING]:
        yield from side_by_side("quick", second, controller())
    yield Trial("quick", f"{OURS}, Remote API", controller("remote"), first)
    unhurried = controller(turns={"think_ahead": False})
    yield Trial("quick", f"{OURS}, not thinking ahead", unhurried, first)
    yield from side_by_side("varying", first, controller(), pace=VARYING)
    yield Trial("swedish", OURS, controller(voice={"language": "sv-SE"}), utterances.SWEDISH)
    yield Trial("german", OURS, controller(voice={"language": "de-DE"}), utterances.GERMAN)
    yield Trial("interview", OURS, controller(participant="P1"), first, script=interview)
