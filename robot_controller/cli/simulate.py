from typing import Annotated, Literal

import typer

from robot_controller.cli.options import VideoOption
from robot_controller.errors import UsageError
from robot_controller.simulator.profile import SLOW_SYNTHESIS, Quirk

Port = Annotated[int, typer.Option(metavar="PORT", min=0, max=65535, help="0 takes a free one.")]


def simulate(
    video: VideoOption = None,
    api: Annotated[
        Literal["both", "realtime", "remote"], typer.Option(help="The APIs to serve.")
    ] = "both",
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="The address to serve on; 0.0.0.0 in a container."),
    ] = "127.0.0.1",
    realtime_port: Port = 9000,
    remote_port: Port = 54321,
    feed_port: Port = 3000,
    feed: Annotated[bool, typer.Option(help="Serve the Remote API's camera feed.")] = True,
    audio_port: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Serve the audio feed, as on 3001."),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Ask Realtime clients for this key.")
    ] = None,
    virtual: Annotated[
        bool, typer.Option("--virtual", help="Be the SDK's robot, which has no camera.")
    ] = False,
    people: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=10, help="How many stand before the robot at the start."
        ),
    ] = 0,
    come_and_go: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="STAY AWAY", help="Seconds that they stay, and stay away, for ever."),
    ] = None,
    quirk: Annotated[
        list[Quirk] | None,
        typer.Option(metavar="NAME", help=f"Switch on a behaviour: {', '.join(Quirk)}."),
    ] = None,
    slow_voice: Annotated[
        bool, typer.Option("--slow-voice", help="Take as long to synthesise as one real robot did.")
    ] = False,
    speed: Annotated[float, typer.Option(help="Speak and listen this much faster.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Sets the visitor's pace.")] = 0,
) -> None:
    """Be a Furhat: type what a visitor says, and read what the robot says and does."""
    if not 0.01 <= speed <= 1000:
        raise UsageError("--speed must be between 0.01 and 1000.")
    if come_and_go and not all(seconds >= 0.1 for seconds in come_and_go):
        raise UsageError("--come-and-go takes two times of at least 0.1 seconds.")
    if video and virtual:
        raise UsageError("The virtual Furhat has no camera. Give --video to `run` instead.")

    from robot_controller.cli.stopping import run_until_stopped
    from robot_controller.simulator.furhat import SimulatedFurhat, Timing
    from robot_controller.simulator.terminal import serve

    camera = None
    if video:
        from robot_controller.vision.sources import open_source

        camera = open_source(str(video.absolute()))
    robot = SimulatedFurhat(
        host=host,
        realtime_port=None if api == "remote" else realtime_port,
        remote_port=None if api == "realtime" else remote_port,
        feed_port=feed_port if feed and api != "realtime" else None,
        audio_port=audio_port,
        key=key,
        virtual=virtual,
        timing=Timing(speed=speed, synthesis=SLOW_SYNTHESIS if slow_voice else Timing.synthesis),
        quirks=quirk or (),
        seed=seed,
    )
    run_until_stopped(serve(robot, camera, people, come_and_go))
