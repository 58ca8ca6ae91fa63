from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from robot_controller.config.base import Section, shaped

Topic = Annotated[
    str,
    Field(max_length=200),
    shaped(
        r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*",
        "a ROS name such as /robots/hall, of letters, digits and underscores",
    ),
    AfterValidator(lambda name: "/" + name.removeprefix("/")),
]


class RosSettings(Section):
    """A camera, speech, status and commands through ROS 2 topics. It needs the `ros` extra."""

    enabled: bool = False
    """Whether to join a ROS 2 network."""
    domain: Annotated[int, Field(ge=0, le=232)] | None = None
    """The network's number. By default `ROS_DOMAIN_ID`, or else 0."""
    localhost_only: bool | None = None
    """Talk only to nodes on this computer. By default, as ROS's own variables say."""
    namespace: Topic = "/robot_controller"
    """The start of the controller's own topics. Give each robot its own."""
    camera: Topic | None = None
    """An image topic to see through. One that ends in `/compressed` holds `CompressedImage`."""
    speech: Topic | None = None
    """A `hri_msgs/LiveSpeech` topic, whose final texts are taken as the visitor's words."""
    transcripts: bool = False
    """Also publish what is said, and participants' ids."""
    commands: bool = False
    """Carry out commands from any node on the network."""

    @model_validator(mode="after")
    def _check_enabled(self) -> Self:
        wanted = self.camera or self.speech or self.transcripts or self.commands
        if wanted and "enabled" not in self.model_fields_set:
            raise ValueError("add enabled = true, or these keys do nothing")
        return self
