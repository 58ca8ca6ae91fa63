from typing import Annotated

from robot_controller.config.base import FromFolder, Section


class AttachmentSettings(Section):
    """Pictures and documents that the robot is shown."""

    files: tuple[Annotated[str, FromFolder(lambda value, folder: "://" not in value)], ...] = ()
    """Paths or URLs of files that every visit knows, such as an exhibit's leaflet."""
    disabled_readers: tuple[str, ...] = ()
    """Kinds of file to refuse: image, pdf, word, powerpoint, text, or one that a package adds."""
    allow_private_urls: bool = False
    """Let URLs from the web console and MQTT lead to private addresses."""
