import shutil
from pathlib import Path

from robot_controller.records.folder import Folder
from tests.support.visits import cli, everything_in, record, record_files, whole_visit

RECORDS = Path("records")


async def test_it_removes_one_person_and_says_what():
    await record(RECORDS, whole_visit("zoë") + whole_visit(None), frames=True)
    others = everything_in(RECORDS)
    await record(RECORDS, whole_visit("Zoë") + whole_visit("Zoë"), frames=True)
    said = cli("erase", "--participant", "Zoë").stdout
    assert everything_in(RECORDS) == others
    assert "2 visits, 4 pictures" in said and said.count("removed") == 2
    assert "much the same: 'zoë'" in said and "cannot reach exports" in said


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
