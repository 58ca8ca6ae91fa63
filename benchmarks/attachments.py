"""How soon an attachment is ready, and what reading it costs the event loop.

python -m benchmarks.attachments [FILE ...]
"""

import argparse
import asyncio
import functools
import io
import itertools
import random
import statistics
import string
import time
import timeit
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter

from robot_controller.attachments.excerpts import excerpt
from robot_controller.attachments.loader import Loader
from robot_controller.config.attachments import AttachmentSettings
from robot_controller.content import pictures_in
from tests.support.files import pdf, pdf_text, saved

dice = random.Random(0)
WORDS = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def line() -> str:
    return " ".join(dice.choices(WORDS, cum_weights=ZIPF, k=12))


def photo() -> bytes:
    """Grain makes it as large as a phone's."""
    bands = [Image.effect_noise((4000, 3000), 30).filter(ImageFilter.BoxBlur(1)) for _ in "RGB"]
    return saved(Image.merge("RGB", bands), "JPEG", quality=92)


def text_pdf(pages: int) -> bytes:
    rows = range(740, 60, -15)
    return pdf(*("".join(pdf_text(line(), y=y) for y in rows) for _ in range(pages)))


def scanned_pdf(mode: str) -> bytes:
    """Fifty full A4 pages at 300 dpi: JPEG in colour or grey, CCITT in black and white."""
    import pypdfium2

    image = Image.new(mode, (2480, 3508), "white")
    for y in range(250, 3250, 62):
        ImageDraw.Draw(image).text((250, y), line(), fill="black", font_size=44)
    quality = {} if mode == "1" else {"quality": 50}
    page, book = saved(image, "PDF", resolution=300, **quality), pypdfium2.PdfDocument.new()
    for _ in range(50):
        book.import_pages(pypdfium2.PdfDocument(io.BytesIO(page)))
    return saved(book)


async def measure(name: str, data: bytes, runs: int) -> None:
    seconds, stalls = [], []
    for _ in range(runs):
        start = time.perf_counter()
        # A new loader each time: every figure is that of a first attachment.
        reading = asyncio.create_task(Loader(AttachmentSettings()).read(name, data))
        while not reading.done():
            before = time.perf_counter()
            await asyncio.wait([reading], timeout=0.005)
            stalls.append(time.perf_counter() - before - 0.005)
        seconds.append(time.perf_counter() - start)
    document = reading.result()
    choose = functools.partial(excerpt, document, f"{line()} {line()}", tokens=4000, pictures=4)
    kept = sum(len(picture.jpeg) for page in document.pages for picture in pictures_in(page.parts))
    print(
        f"{name:30} {len(data) / 1e6:5.1f} MB  ready in {statistics.median(seconds):.2f} s "
        f"(worst {max(seconds):.2f})  worst loop stall {max(stalls) * 1000:4.1f} ms  "
        f"excerpt {timeit.timeit(choose, number=100) * 10:.2f} ms  pictures {kept / 1e6:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="instead of generated ones")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    cases = {file.name: file.read_bytes for file in arguments.files} or {
        "12-megapixel photo": photo,
        "50 pages of text": lambda: text_pdf(50),
        "500 pages of text": lambda: text_pdf(500),
        "50 colour scans": lambda: scanned_pdf("RGB"),
        "50 grey scans": lambda: scanned_pdf("L"),
        "50 black-and-white scans": lambda: scanned_pdf("1"),
    }
    for name, make in cases.items():
        asyncio.run(measure(name, make(), arguments.runs))


if __name__ == "__main__":
    main()
