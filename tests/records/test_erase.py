import shutil
import time
from pathlib import Path

import pytest

from robot_controller.records.folder import Folder
from tests.support.running import until
from tests.support.visits import (
    cli,
    everything_in,
    exported,
    record,
    record_files,
    recording,
    whole_visit,
)

RECORDS = Path("records")


async def test_it_removes_one_person_and_says_what():
    await record(RECORDS, whole_visit("zoë") + whole_visit(None), frames=True)
    others = everything_in(RECORDS)
    await record(RECORDS, whole_visit("Zoë") + whole_visit("Zoë"), frames=True)
    said = cli("erase", "--participant", "Zoë").stdout
    assert everything_in(RECORDS) == others
    assert "2 visits, 4 pictures" in said and said.count("removed") == 2
    assert "much the same: 'zoë'" in said and "cannot reach exports" in said


async def test_its_note_holds_no_id_and_goes_after_a_month(monkeypatch):
    await record(RECORDS, whole_visit("Ann") + whole_visit("Bo"))
    long_ago = time.time_ns() - 31 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: long_ago)
        cli("erase", "--participant", "Ann")
    [old] = Folder(RECORDS).erasures.iterdir()
    assert "Ann" not in old.name and old.read_bytes() == b""
    cli("erase", "--participant", "Bo")
    async with recording(RECORDS):
        await until(lambda: not old.exists())
    assert len(list(old.parent.iterdir())) == 1


async def test_it_finds_copies_and_what_a_kill_left():
    await record(RECORDS, whole_visit("Ann"), frames=True)
    [path] = record_files(RECORDS)
    shutil.copytree(path.parent, RECORDS / "other PC" / path.parent.name)
    (RECORDS / "copy.jsonl").write_bytes(path.read_bytes().replace(b'"version":1', b'"version":2'))
    path.write_bytes(path.read_bytes()[:200])
    (path.parent / ".assignment.json.x1").write_text('{"participant": "Ann"')
    shutil.copytree(path.with_suffix(".frames"), path.parent / "20200101T000000Z-ab.frames")
    assert cli("erase", "--participant", "Ann").exit_code == 0
    assert b"Ann" not in everything_in(RECORDS) and not list(RECORDS.rglob("*.jpg"))


@pytest.mark.parametrize("name", ["{} - Copy", "{} (2)", "pilot"])
async def test_it_finds_the_study_s_files_in_a_folder_that_was_renamed(name):
    await record(RECORDS, whole_visit("Ann"), frames=True)
    home = Folder(RECORDS).of("Ann")
    (home / "assignment.json").write_text('{"participant": "Ann", "condition": "a"}')
    (home / "sessions.json").write_text('{"participant": "Ann", "attempts": []}')
    shutil.copytree(home, home.with_name(name.format(home.name)))
    assert "2 visits, 4 pictures and 4 study files" in cli("erase", "--participant", "Ann").stdout
    assert b"Ann" not in everything_in(RECORDS)


async def test_a_folder_that_links_lead_to_again_is_searched_once():
    await record(RECORDS, whole_visit("Ann") + whole_visit("Bo"))
    (RECORDS / "latest").symlink_to(Folder(RECORDS).of("Ann").absolute())
    for name in ("circle", "another"):
        (RECORDS / name).symlink_to(RECORDS.absolute())
    result = cli("export", "--out", "t.csv")
    assert "2 visits" in result.stdout and not result.stderr
    assert "1 visit," in cli("erase", "--participant", "Ann").stdout
    assert [row["participant"] for row in exported()] == ["Bo"]


async def test_it_leaves_and_names_what_is_not_its_to_remove():
    await record(RECORDS, whole_visit("Ann") + whole_visit("Bo"))
    home = Folder(RECORDS).of("Ann")
    (home / "consent form.pdf").touch()
    misfiled = shutil.move(record_files(Folder(RECORDS).of("Bo"))[0], home)
    said = cli("erase", "--participant", "Ann").stdout
    assert "consent form.pdf, which the controller did not write" in said
    assert set(home.iterdir()) == {home / "consent form.pdf", Path(misfiled)}


async def test_an_unknown_id_fails_and_removes_nothing():
    await record(RECORDS, whole_visit("007"))
    before = everything_in(RECORDS)
    for participant in ("..", "", "*", "7"):
        error = cli("erase", "--participant", participant).exception
        assert error.exit_code == 1
    assert "Did you mean '007'?" in str(error)
    assert everything_in(RECORDS) == before


@pytest.mark.parametrize("typed", ["Zo\u00eb", "Zoe\u0308", " Zo\u00eb "])
async def test_an_id_that_was_stored_untidily_is_the_same_person(typed):
    await record(RECORDS, whole_visit("Bo"))
    others = everything_in(RECORDS)
    await record(RECORDS, whole_visit("Zo\u00eb ") + whole_visit("Zoe\u0308"))
    only_assigned = Folder(RECORDS).of("\u00a0Zo\u00eb")
    only_assigned.mkdir()
    (only_assigned / "assignment.json").write_text('{"participant": "\\u00a0Zo\\u00eb"}')
    (only_assigned / "sessions.json").write_text("{}")
    rows = exported("turns", "--participant", typed)
    assert [row["participant"] for row in rows] == ["Zo\u00eb"] * 2
    assert "2 visits, 0 pictures and 2 study files" in cli("erase", "--participant", typed).stdout
    assert everything_in(RECORDS) == others


async def test_records_left_where_the_first_release_put_them_are_pointed_out():
    await record(RECORDS, whole_visit("Ann"))
    await record(Path("study/records"), whole_visit("Ann"))
    Path("study/s.toml").touch()
    result = cli("erase", "--participant", "Ann", "--config", "study/s.toml")
    assert "also holds records" in result.stderr and not record_files(Path("study"))
