"""The limits on one attachment, all set above real use."""

from robot_controller.attachments.base import Unreadable

MEGABYTE = 1_000_000
MAX_BYTES = 50 * MEGABYTE
MAX_PIXELS = 120_000_000
MAX_PAGES = 500
MAX_CHARACTERS = 5_000_000
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_PICTURE_BYTES = 150 * MEGABYTE
MAX_WORKER_BYTES = 3000 * MEGABYTE
MAX_REDIRECTS = 5
DOWNLOAD_SECONDS = 30.0
SILENCE_SECONDS = 10.0
READ_SECONDS = 90.0


class TooLarge(Unreadable):
    def __init__(self, limit: str) -> None:
        super().__init__(f"it is past the limit of {limit}. Attach a smaller file.")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLarge(f"{MAX_BYTES // MEGABYTE} MB")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(f"{MAX_PIXELS // 1_000_000} megapixels")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise TooLarge(f"{MAX_PAGES} pages")
