import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from robot_controller.attachments import limits, loader
from robot_controller.attachments.loader import Loader
from robot_controller.config.attachments import AttachmentSettings
from robot_controller.errors import AttachmentError, UsageError
from tests.support.files import RED, outline, swatch
from tests.support.running import running, until

PLUGIN = """
import os, pathlib, time
from robot_controller.attachments.base import Reader

def read(data):
    print("noise", flush=True)
    if data == b"TOY crash":
        os._exit(3)
    if data == b"TOY hang":
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)
    yield ["a toy"]

READER = Reader(lambda data: data.startswith(b"TOY"), read)
"""
SCRIPT = """
import asyncio, sys
from robot_controller.attachments.loader import Loader
from robot_controller.config.attachments import AttachmentSettings

document = asyncio.run(Loader(AttachmentSettings()).read("file", sys.argv[1].encode()))
print(document.kind, {"PIL", "pypdfium2", "docx", "pptx", "aiohttp", "numpy"} & set(sys.modules))
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """An installed package that adds a reader."""
    Path("toy_reader.py").write_text(PLUGIN)
    Path("toy-1.dist-info").mkdir()
    Path("toy-1.dist-info/METADATA").write_text("Name: toy\nVersion: 1\n")
    Path("toy-1.dist-info/entry_points.txt").write_text(
        "[robot_controller.readers]\ntoy = toy_reader:READER\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def new_loader(**settings):
    return Loader(AttachmentSettings(**settings))


def hanging_workers():
    return [int(file.stem) for file in Path().glob("*.pid")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_local_file_arrives_with_its_index():
    Path("my cat.txt").write_bytes(swatch())
    document = await new_loader().load("'my cat.txt'", trusted=True)
    assert (document.name, document.kind, outline(document)) == ("my cat.txt", "image", [[RED]])
    assert "index" in vars(document)


async def test_an_untrusted_source_cannot_tell_whether_a_file_exists(tmp_path):
    async def refusals():
        for source in ("a.txt", str(tmp_path / "a.txt"), (tmp_path / "a.txt").as_uri()):
            with pytest.raises(AttachmentError, match="only the terminal") as failure:
                await new_loader(allow_private_urls=True).load(source, trusted=False)
            yield str(failure.value)

    missing = [message async for message in refusals()]
    Path("a.txt").write_text("private")
    assert [message async for message in refusals()] == missing


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("gone.png", "gone.png: there is no such file"),
        ("nul\0l.png", "nul l.png: there is no such file"),
        (".", "a folder, a device or a pipe"),
        (os.devnull, "a folder, a device or a pipe"),
        ("empty.txt", "empty.txt: it is empty"),
        ("big.pdf", "big.pdf: it is past the limit of 50 MB"),
        ("ftp://me:secret@127.0.0.1/a.png", "ftp://127.0.0.1/a.png: only http"),
    ],
)
async def test_a_refusal_names_the_file_and_the_cause(source, cause):
    Path("empty.txt").touch()
    with open("big.pdf", "wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(AttachmentError, match=cause):
        await new_loader().load(source, trusted=True)


async def test_a_reader_can_be_switched_off(plugin):
    with pytest.raises(AttachmentError, match=r"a\.toy: toy files are switched off"):
        await new_loader(disabled_readers=("toy", "pdf")).read("a.toy", b"TOY")
    with pytest.raises(UsageError, match=r"no reader named 'pfd'.*pdf.*toy"):
        new_loader(disabled_readers=("pfd",))


async def test_a_crash_spoils_only_its_own_file(plugin):
    files = new_loader()
    crashed, fine = await asyncio.gather(
        files.read("bad", b"TOY crash"), files.read("good", b"TOY"), return_exceptions=True
    )
    assert isinstance(crashed, AttachmentError)
    assert "bad: its reader crashed" in str(crashed)
    assert (fine.kind, outline(fine)) == ("toy", [["a toy"]])


async def test_a_hang_runs_out_of_time(plugin, monkeypatch):
    monkeypatch.setattr(limits, "READ_SECONDS", 0.3)
    with pytest.raises(AttachmentError, match="took too long"):
        await new_loader().read("slow", b"TOY hang")


async def test_loads_are_bounded_and_cancelling_ends_them(plugin, monkeypatch, no_leaked_tasks):
    monkeypatch.setattr(loader, "MAX_WAITING", 3)
    files = new_loader()
    async with running(files.run(), *(files.read("slow", b"TOY hang") for _ in range(3))):
        await until(lambda: len(hanging_workers()) >= loader.MAX_READING)
        with pytest.raises(AttachmentError, match="too many files"):
            await files.read("one more", b"text")
        assert len(hanging_workers()) == loader.MAX_READING
    await until(lambda: all(map(has_ended, hanging_workers())))


async def test_the_settings_may_name_more_files_than_may_wait(monkeypatch):
    monkeypatch.setattr(loader, "MAX_WAITING", 1)
    Path("a.txt").write_text("Hello")
    files = new_loader()
    documents = await asyncio.gather(*(files.load("a.txt", trusted=True) for _ in range(2)))
    assert [document.name for document in documents] == ["a.txt"] * 2


def test_an_unguarded_script_works_and_imports_nothing_heavy():
    Path("script.py").write_text(SCRIPT)
    result = subprocess.run([sys.executable, "script.py", "hello"], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("text set()\n", "")


async def test_the_worker_ends_when_the_service_is_killed(plugin):
    Path("script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py", "TOY hang"]) as service:
        try:
            (worker,) = await until(hanging_workers)
        finally:
            service.kill()
    await until(lambda: has_ended(worker))
