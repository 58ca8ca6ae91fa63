import asyncio
import contextlib
import io
import threading
import time

import cv2
import numpy as np
import pytest
from aiohttp import web
from PIL import Image

from robot_controller.errors import UsageError
from robot_controller.vision.capture import CameraError, Capture
from robot_controller.vision.images import BadFrame, encode_jpeg, pixels_of
from robot_controller.vision.sources import open_source
from tests.support.running import free_port, until
from tests.support.scenes import room


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


async def first_frame(camera):
    async with contextlib.aclosing(camera.frames()) as frames:
        return await anext(frames)


async def test_a_video_plays_in_real_time_and_loops(tmp_path):
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for index in range(8):
        writer.write(grey(30 * index))
    writer.release()
    path = (tmp_path / "clip.avi").rename(tmp_path / "försök 視 100%d.jpg")
    started, last = time.monotonic(), -1
    async with contextlib.aclosing(open_source(str(path)).frames()) as frames:
        async for frame in frames:
            if frame.mean() < last:
                break
            last = frame.mean()
    assert time.monotonic() - started >= 0.35


async def test_an_image_is_told_by_content_and_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(room()[..., ::-1]).transpose(Image.Transpose.ROTATE_90)
    sideways.save(tmp_path / "bild å.mp4", "JPEG", exif=exif, quality=95)
    assert cv2.absdiff(await first_frame(open_source("bild å.mp4")), room()).mean() < 3


@pytest.mark.parametrize(
    ("image", "level"),
    [(Image.new("RGBA", (64, 48)), 255), (Image.new("I;16", (64, 48), 0x8080), 128)],
    ids=["transparent", "16-bit"],
)
async def test_an_image_looks_as_it_does_in_a_viewer(image, level):
    image.save("image.png")
    assert np.array_equal(await first_frame(open_source("image.png")), grey(level))


@pytest.mark.parametrize("content", [None, b"", b"no video" * 99, encode_jpeg(room())[:900]])
def test_a_bad_file_is_named_and_nothing_is_printed(tmp_path, capfd, content):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(UsageError, match=r"clip\.mp4"):
        open_source("clip.mp4")
    assert capfd.readouterr().err == ""


def test_an_absurdly_large_frame_is_refused_by_its_header():
    jpeg = encode_jpeg(grey(0))
    size_at = jpeg.index(b"\xff\xc0") + 5
    with pytest.raises(BadFrame, match="megapixels"):
        pixels_of(jpeg[:size_at] + (9000).to_bytes(2) * 2 + jpeg[size_at + 4 :], 512)


def test_a_sideways_frame_is_not_reduced_below_the_width():
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("RGB", (1280, 720)).save(jpeg, "JPEG", exif=exif)
    assert pixels_of(jpeg.getvalue(), 512).shape == (1280, 720, 3)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@camera/live",
        "rtsp://admin:hunter2/x@y#z@camera/live",
        "rtsp://hunter2:12/x@camera/live",
        "http://camera/video?password=hunter2",
        "rtsp://camera/user=admin&password=hunter2",
    ],
)
def test_a_stream_is_named_without_its_password(url):
    assert str(open_source(url)) in ("the stream", "the stream at camera")


async def test_a_stream_that_is_down_is_reported_without_its_password(capfd):
    port = free_port()
    with pytest.raises(CameraError, match=f"127.0.0.1:{port}") as caught:
        await first_frame(open_source(f"http://admin:hunter2@127.0.0.1:{port}/video"))
    assert "hunter2" not in str(caught.value)
    assert capfd.readouterr().err == ""


async def test_a_stream_gives_its_newest_frame_and_is_released():
    level, viewers = 50, []

    async def serve(request):
        response = web.StreamResponse(
            headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
        )
        await response.prepare(request)
        viewers.append(request)
        with contextlib.suppress(ConnectionError):
            while True:
                jpeg = encode_jpeg(grey(level))
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                await response.write(head % len(jpeg) + jpeg + b"\r\n")
                await asyncio.sleep(0.02)
        viewers.remove(request)
        return response

    app, port = web.Application(), free_port()
    app.router.add_get("/", serve)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    async with contextlib.aclosing(open_source(f"http://127.0.0.1:{port}/").frames()) as frames:
        assert (await anext(frames)).mean() == pytest.approx(50, abs=3)
        await asyncio.sleep(0.2)
        level = 200
        await asyncio.sleep(1)
        assert (await anext(frames)).mean() == pytest.approx(200, abs=3)
    await until(lambda: not viewers)
    await runner.cleanup()


async def test_a_driver_that_hangs_is_given_up_and_gets_no_second_thread(monkeypatch):
    monkeypatch.setattr("robot_controller.vision.capture.OPENING_DEADLINE", 0.05)
    freed, threads = threading.Event(), []

    def hanging(stop):
        threads.append(threading.current_thread())
        freed.wait()
        yield from ()

    camera = Capture(hanging, "No picture.")
    for _ in range(3):
        with pytest.raises(CameraError):
            await first_frame(camera)
    freed.set()
    assert len(await until(lambda: threads)) == 1
