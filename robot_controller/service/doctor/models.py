"""Checks that each model answers, really sees, is quick, and is not about to retire."""

import asyncio
import contextlib
import datetime
from collections.abc import Iterator

from robot_controller.concurrency import in_background, now
from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Message
from robot_controller.models.base import Model, ModelError, Rejection, Request
from robot_controller.models.factory import bare_model
from robot_controller.models.openai.model import SHUTDOWN_WARNING, ServerModel
from robot_controller.models.sight import circle
from robot_controller.service.doctor.findings import Check, Outcome, Outcomes

# Two pictures, since a blind model could guess one.
_COLOURS = {"green": "#00aa00", "yellow": "#ffe100"}
_SLOW_SECONDS, _SLOW_SECONDS_SEEING_AHEAD = 2.0, 6.0
_DOWNLOAD_SECONDS = 1800
_MOST_QUOTED = 400


def model_checks(settings: Settings) -> Iterator[Check]:
    """One for each model that differs from those before it."""
    variants = [settings, *map(settings.for_condition, settings.conditions)]
    needs_sight = any(each.memory.strategy != "none" for each in variants)
    subjects = {variant.model: "Model" for variant in variants}
    subjects.setdefault(settings.model.overridden_by(settings.summary_model), "Summaries")
    subjects.setdefault(settings.model.overridden_by(settings.fallback_model), "Fallback")
    for model, subject in subjects.items():
        loading = _DOWNLOAD_SECONDS if model.is_embedded else 0
        seconds = loading + 30 + len(_COLOURS) * model.first_token_seconds
        late = (
            f"{model.label} did not answer in time. Check its server or, if it is just slow, "
            "raise first_token_timeout."
        )
        yield Check(subject, _model(model, needs_sight), seconds, late)


async def _model(settings: ModelSettings, needs_sight: bool) -> Outcomes:
    model, name = bare_model(settings), settings.label
    answers, wait = [], 0.0
    try:
        async with in_background(model.run()):
            await model.ready()
            found = await model.survey() if isinstance(model, ServerModel) else None
            for colour in _COLOURS if needs_sight else [None]:
                answer, wait = await _ask(model, colour, settings.first_token_seconds)
                answers.append(answer)
    except Rejection as error:
        # These prompts hold nothing of any visitor, so here the server may be quoted.
        said = " ".join(error.said.split())[:_MOST_QUOTED]
        raise ModelError(
            error.fault, f"{error} It said: {said!r}" if said else str(error)
        ) from None
    named = [[colour for colour in _COLOURS if colour in answer.lower()] for answer in answers]
    if not any(answers):
        yield "failed", f"{name} gave no text. Raise max_tokens, or turn its reasoning off."
        return
    if not needs_sight:
        yield "ok", f"{name} answers."
    elif named == [[colour] for colour in _COLOURS]:
        yield "ok", f"{name} sees the test pictures."
    else:
        yield (
            "failed",
            f"{name} does not see: shown {' and '.join(_COLOURS)}, it said "
            f"{' and '.join(repr(answer[:40]) for answer in answers)}. Name a vision model, and "
            "check that its server has loaded the vision part (llama-server: --mmproj).",
        )
    yield _speed(wait, settings)
    if found and found.context:
        yield "found", f"Its context holds {found.context:,} tokens."
    if found:
        yield _retirement(found.shutdown_date)


async def _ask(model: Model, colour: str | None, patience: float) -> tuple[str, float]:
    """The answer, and the seconds until its first text."""
    question = "What colour is the circle?"
    parts = (circle(_COLOURS[colour]), question) if colour else ("Say hello.",)
    request = Request((Message("system", ("Answer in one English word.",)), Message("user", parts)))
    answer, asked, wait = "", now(), 0.0
    async with contextlib.aclosing(model.stream(request)) as pieces:
        async with asyncio.timeout(patience) as deadline:
            async for piece in pieces:
                if isinstance(piece, str):
                    wait = wait if answer.strip() else now() - asked
                    answer += piece
                    deadline.reschedule(now() + patience)
    return answer.strip(), wait


def _speed(wait: float, settings: ModelSettings) -> Outcome:
    measured = f"Its first token took {wait:.2f} s."
    if wait <= _SLOW_SECONDS:
        return "ok", measured
    if settings.sees_ahead and wait <= _SLOW_SECONDS_SEEING_AHEAD:
        return "ok", f"{measured} In a conversation it is given pictures ahead, and is quicker."
    local_remedy = "a GPU" if settings.sees_ahead else "warm = true, a GPU"
    remedy = "a lower reasoning_effort" if settings.is_hosted else local_remedy
    return "warning", f"{measured} Visitors will wait. Try {remedy} or a smaller model."


def _retirement(date: datetime.date | None) -> Outcome:
    if date is None:
        return "ok", "Its server names no shutdown date."
    left = date - datetime.date.today()
    if left > SHUTDOWN_WARNING:
        return "ok", f"It shuts down on {date}."
    return (
        "warning" if left.days > 0 else "failed",
        f"Its shutdown date is {date}. Name another model.",
    )
