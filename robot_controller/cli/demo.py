"""The `demo` command."""

from typing import Annotated, Literal

import typer

from robot_controller.cli.options import ConfigOption, VideoOption


def demo(
    config: ConfigOption = None,
    video: VideoOption = None,
    api: Annotated[
        Literal["realtime", "remote"], typer.Option(help="The Furhat API to go through.")
    ] = "realtime",
    browser: Annotated[
        bool | None,
        typer.Option(
            "--browser/--terminal",
            help="By default the browser, unless there is no display or the input is piped.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Talk with a simulated Furhat, in the browser or the terminal."""
    from robot_controller.cli.stopping import run_until_stopped
    from robot_controller.config.loading import load_settings

    settings = load_settings(config, camera={"source": str(video.absolute())} if video else {})

    from robot_controller.demo.choices import wants_browser
    from robot_controller.demo.session import run_demo
    from robot_controller.service.logs import configure_logs

    configure_logs(verbose=False)
    in_browser = settings.web.enabled and wants_browser() if browser is None else browser
    run_until_stopped(run_demo(settings, api, in_browser=in_browser))
