"""Delivers one turn: waits for its words, covers the wait, and chooses what stands in for them."""

import asyncio
import contextlib

from robot_controller.concurrency import now, wait_at_most
from robot_controller.config.settings import Settings
from robot_controller.dialogue.playback import Playback, Speech
from robot_controller.dialogue.reply import Reply, Script
from robot_controller.dialogue.turn import Turn
from robot_controller.dialogue.turn_taking import LINE_PATIENCE


async def deliver(
    turn: Turn, reply: Reply | None, speech: Speech, playback: Playback, settings: Settings
) -> None:
    """Cancelling it stops the speech."""
    text = turn.text
    earliest = turn.words[-1].ended + settings.turns.min_gap if turn.words else now()
    if reply and text is None:
        if turn.kind == "greeting":
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(settings.visits.greeting_wait):
                    await reply.reaches(0)
            text = None if reply.sentences else speech.language.greeting
        else:
            due = max(earliest, turn.asked_at + settings.expression.filler_after)
            await playback.fill_until(speech, reply, 0, due)
            if speech.visitor_silent:  # after a tool, their words no longer withdraw the turn
                await wait_at_most(speech.visitor_silent, LINE_PATIENCE)
            # Nobody is waiting for what the robot thought of itself, so it need not apologise.
            text = reply.apology if turn.is_chosen or not turn.optional else None
    await asyncio.sleep(earliest - now())
    script = Script.verbatim(text or "", speech.language, playback.abilities.gestures)
    await playback.play(speech, reply if reply and text is None else script)
