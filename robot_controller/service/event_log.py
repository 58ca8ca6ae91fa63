"""Turns events into log lines, without anything personal."""

from logging import DEBUG, INFO, WARNING, getLogger

from robot_controller import events
from robot_controller.events import Component, Event, EventBus

_log = getLogger(__name__)


class EventLog:
    """The part that writes a line for each event, at the level that it deserves."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._failing: set[Component] = set()
        self._cut_off = False

    async def run(self) -> None:
        with self._bus.subscribe() as channel:
            try:
                async for event in channel:
                    self._write(event)
            finally:
                for event in channel.drain():
                    self._write(event)

    def _write(self, event: Event) -> None:
        level, message = self._describe(event)
        if _log.isEnabledFor(level):
            fields = event.as_json(personal=False)
            for repeated in ("time", "text", "detail", "gestures"):
                fields.pop(repeated, None)
            _log.log(level, message or fields["type"].replace("_", " "), extra={"fields": fields})

    def _describe(self, event: Event) -> tuple[int, str]:
        match event:
            case events.HealthChanged():
                return self._describe_health(event)
            case events.StatusChanged() if self._cut_off != bool(event.cut_off):
                self._cut_off = not self._cut_off
                if self._cut_off:
                    return WARNING, "A restart cut a participant's visit short."
                return DEBUG, ""
            case events.ToolCalled():
                level, outcome = (INFO, "answered") if event.ok else (WARNING, "failed")
                return level, f"The tool {event.name} {outcome} after {event.seconds:.2f} s."
            case events.Notice():
                return INFO, event.text
            case events.VisitStarted():
                return INFO, "A visit started."
            case events.VisitEnded():
                return INFO, f"The visit ended ({event.reason}). Turns: {event.turns}."
            case events.TurnFinished(outcome="failed"):
                return WARNING, f"Turn {event.turn} failed ({event.fault or 'nothing was said'})."
            case events.TurnFinished():
                gap = event.timings.first_sound
                delay = "" if gap is None else f" after {gap:.2f} s"
                return INFO, f"Turn {event.turn}: {event.kind} {event.outcome}{delay}."
            case events.CommandHandled():
                outcome = "carried out" if event.ok else "refused"
                return INFO, f"Command {event.command} from {event.origin}: {outcome}."
            case _:
                return DEBUG, ""

    def _describe_health(self, event: events.HealthChanged) -> tuple[int, str]:
        name = event.component.replace("_", " ")
        if not event.ok:
            self._failing.add(event.component)
            return WARNING, event.detail or f"The {name} is not working."
        if event.component in self._failing:
            self._failing.remove(event.component)
            return INFO, f"Working again: {name}. {event.detail}".rstrip()
        is_news = event.detail not in ("", "none") and event.component not in ("records", "web")
        return INFO if is_news else DEBUG, f"{name.capitalize()}: {event.detail}"
