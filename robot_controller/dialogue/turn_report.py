"""Writes up a finished turn."""

import time
from typing import Literal

from robot_controller.concurrency import now
from robot_controller.dialogue.answering import Taken
from robot_controller.dialogue.playback import Speech
from robot_controller.dialogue.reply import Reply
from robot_controller.dialogue.turn import Turn
from robot_controller.events import Position, Timings, TurnFinished
from robot_controller.memory.persona import Briefing
from robot_controller.models.base import Usage


def report(
    turn: Turn, taken: Taken, visit: str, number: int, position: Position | None
) -> TurnFinished:
    """`position` stands in for that of a turn which has none of its own."""
    reply, speech, requests, _ = taken
    finished, prompt = reply and reply.finished, reply and reply.prompt
    briefing = reply.briefing if reply else Briefing()
    speakers = {words.speaker for words in turn.words}
    return TurnFinished(
        visit=visit,
        turn=number,
        kind=turn.kind,
        outcome=_outcome(turn, reply, speech),
        heard=turn.heard,
        generated=reply.generated if reply else "",
        spoken=" ".join(speech.spoken),
        language=speech.language.tag,
        timings=_timings(turn, reply, speech),
        usage=finished.usage if finished else Usage(),
        requests=requests,
        model=finished.model if finished else None,
        fallback=finished.fallback if finished else False,
        fault="blocked" if speech.blocked else reply.error.fault if reply and reply.error else None,
        filler=speech.filled,
        saw=prompt.saw if prompt else (),
        prompt=prompt.messages if prompt else (),
        heard_entries=tuple(words.entry for words in turn.words),
        speaker=speakers.pop() if len(speakers) == 1 else None,
        decision=turn.decision,
        position=turn.position or (turn.words[0].position if turn.words else position),
        say_id=turn.say_id,
        pages={document.name: shown.pages for document, shown in prompt.abridged} if prompt else {},
        situation=briefing.situation,
        background=briefing.background,
        actions=tuple(briefing.actions),
    )


def _outcome(
    turn: Turn, reply: Reply | None, speech: Speech
) -> Literal["spoken", "interrupted", "failed", "unanswered"]:
    if not speech.completed:
        return "interrupted" if speech.spoken else "unanswered"
    if reply and turn.text is None and turn.kind != "greeting" and not reply.sentences:
        return "failed" if reply.error else "unanswered"
    if not speech.spoken:
        return "failed"
    return "interrupted" if speech.cut_off or speech.gave_up else "spoken"


def _timings(turn: Turn, reply: Reply | None, speech: Speech) -> Timings:
    origin = turn.words[-1].ended if turn.words else turn.asked_at

    def since(moment: float | None) -> float | None:
        return None if moment is None else round(moment - origin, 4)

    return Timings(
        speech_ended_at=time.time() - (now() - origin),
        turn_end=round(max(0, turn.asked_at - origin), 4),
        request=since(reply.requested_at if reply else None),
        first_token=since(reply.first_token_at if reply else None),
        first_sentence=since(reply.first_sentence_at if reply else None),
        first_sound=since(speech.first_sound),
        last_sound=since(speech.last_sound),
        speech_began=since(turn.words[0].began if turn.words else None),
    )
