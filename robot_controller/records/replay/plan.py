"""Settles which visit to replay, and with what, before any of it is sent anywhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from robot_controller.config.loading import load_settings
from robot_controller.config.settings import Condition, Settings
from robot_controller.errors import UsageError
from robot_controller.records.reading import Record, RecordError, read_start
from robot_controller.records.replay.inputs import TurnInputs, cues, view_in
from robot_controller.vision.base import Blind


@dataclass(frozen=True)
class Plan:
    script: Sequence[TurnInputs]
    settings: Settings
    """Its `summary_model`, if any, has the inherited keys filled in."""
    recorded_with: str
    replayed_with: str
    caveats: Sequence[str]

    @classmethod
    def make(
        cls,
        record: Record,
        config: Path | None,
        condition: str | None,
        flags: Mapping[str, Mapping[str, Any]],
    ) -> Self:
        """The flags beat the condition, which by default is the visit's own."""
        start = read_start(record.path)
        if start is None or not start.keeps_text:
            raise RecordError(
                f"{record.name} has no text to replay: it kept only timings and counts. "
                "Words are kept for participants, or as `[records] text` says."
            )
        script = list(cues(record))
        if not any(cue.turn.heard or cue.turn.kind == "greeting" for cue in script):
            raise RecordError(f"{record.name} has no text to replay: the visitor took no turn.")

        settings = load_settings(config)
        caveats = []
        if condition is not None and condition not in settings.conditions:
            known = ", ".join(settings.conditions) or "none"
            raise UsageError(f"--condition: there is no {condition!r}. The settings have: {known}.")
        if condition is None and record.condition in settings.conditions:
            condition = record.condition
        elif condition is None and record.condition:
            caveats.append(f"Its condition, {record.condition!r}, is not in these settings.")
        load_settings(None, **flags)  # For its message about a bad value.
        summarising = settings.summary_model and settings.model.overridden_by(
            settings.summary_model
        )
        settings = settings.for_condition(condition)
        settings = settings.model_copy(update={"conditions": {"": Condition.model_validate(flags)}})
        settings = settings.for_condition("").model_copy(update={"summary_model": summarising})

        was = start.settings.get("model", {})
        named = settings.model.model_fields_set & {"provider", "base_url"}
        if not named and was.get("base_url") != settings.model.base_url:
            raise UsageError(
                f"This visit did not use {settings.model.base_url}, where the default settings "
                "would send it. Choose a server with --config, --provider or --base-url."
            )
        if settings.memory.strategy != "none":
            caveats += _missing_frames(record, script)
        if any(cue.tools for cue in script):
            caveats.append("No tool is called. The model is shown what each returned at the time.")
        old = (record.condition, was.get("name"), start.settings.get("memory", {}).get("strategy"))
        new = (condition, settings.model.name, settings.memory.strategy)
        persona = flags.get("persona", {}).get("file")
        return cls(script, settings, _label(*old), _label(*new, persona and persona.name), caveats)


def _missing_frames(record: Record, script: Sequence[TurnInputs]) -> list[str]:
    frames = [entry for cue in script for entry in cue.before + cue.during if entry.kind == "frame"]
    missing = sum(isinstance(view_in(record, frame), Blind) for frame in frames)
    if not frames:
        return ["The record has no frames, as the robot saw none. The replay is blind too."]
    if missing == len(frames):
        return ["The record has no frames, so the replay is blind. `[records] frames` keeps them."]
    if missing:
        return [
            f"{missing} of {len(frames)} frames are missing. The replay is blind in their place."
        ]
    return []


def _label(*parts: str | None) -> str:
    return ", ".join(part for part in parts if part)
