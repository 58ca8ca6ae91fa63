"""Events in which every personal field holds the word PRIVATE."""

from dataclasses import replace

from robot_controller import events
from robot_controller.content import Message
from robot_controller.memory.entries import Heard
from robot_controller.models.base import Usage

STATUS = events.StatusChanged(
    "listening",
    "automatic",
    "automatic",
    "en-US",
    "v1",
    "PRIVATE id",
    None,
    "PRIVATE steering",
    position=events.Position("warm-up", 1, 2),
    question="PRIVATE question",
)
TURN = events.TurnFinished(
    visit="v1",
    turn=1,
    kind="answer",
    outcome="spoken",
    heard="PRIVATE question",
    generated="PRIVATE draft",
    spoken="PRIVATE answer",
    language="en-US",
    timings=events.Timings(0, 0.7, -0.2, 0.4, 0.6, 1.05),
    usage=Usage(900, 100, 20),
    prompt=(Message("user", ("PRIVATE prompt",)),),
    pages={"PRIVATE.pdf": (1,)},
)
VISIT = (
    events.VisitStarted(
        "v1", "PRIVATE id", "warm", {"persona": "PRIVATE persona"}, variables={"name": "PRIVATE"}
    ),
    events.PeopleChanged(near=2, came=2, went=0),
    STATUS,
    events.Hearing("v1", "PRIVATE partial"),
    events.ReplyProposed("v1", 1, "PRIVATE proposal", ("book(PRIVATE)",)),
    events.ToolCalled("v1", "book", True, 0.25, '{"name": "PRIVATE"}', "PRIVATE result"),
    events.Speaking("v1", "PRIVATE answer"),
    events.TimelineChanged("v1", Heard("PRIVATE question", at=0)),
    events.ModelCalled("v1", "reply", "some-model", "finished", TURN.usage, 0.8),
    TURN,
    replace(TURN, turn=2, outcome="failed", fault="unavailable"),
    events.CommandHandled("v1", "say", "mqtt", False, {"text": "PRIVATE"}, "PRIVATE error"),
    events.Notice("Only some pages fit.", "PRIVATE.pdf"),
    events.VisitEnded("v1", "left", 2, 30.0),
    replace(STATUS, cut_off="PRIVATE id"),
)
