from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.attachments.paths import read_file
from robot_controller.attachments.references import find_references

FILES = ["cat.jpg", "my cat.jpg", "pics/Ann's cat (1).png", "pics/scan", "README", "keys.toml"]


@pytest.fixture(autouse=True)
def files(isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("pics").mkdir()
    for name in FILES:
        Path(name).write_text(name)


def written_in(text, local_files=True):
    return [found.written for found in find_references(text, local_files=local_files)]


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("cat.jpg", "cat.jpg"),
        ("~/cat.jpg", "cat.jpg"),
        ("./pics/scan", "pics/scan"),
        (r".\pics\scan", "pics/scan"),
        ("my cat.jpg", "my cat.jpg"),
        ("{folder}/my cat.jpg", "my cat.jpg"),
        ('"my cat.jpg"', "my cat.jpg"),
        ("“~/my cat.jpg”", "my cat.jpg"),
        (r"{folder}/my\ cat.jpg", "my cat.jpg"),
        ("{url}/my%20cat.jpg", "my cat.jpg"),
        ("pics/Ann's cat (1).png", FILES[2]),
        ("'pics/Ann's cat (1).png'", FILES[2]),
        (r"'{folder}/pics/Ann'\''s cat (1).png'", FILES[2]),
        (r"{folder}/pics/Ann\'s\ cat\ \(1\).png", FILES[2]),
    ],
)
@pytest.mark.parametrize("message", ["{}", "What's in {}? It's Ann's.", "See ({}), please"])
def test_a_path_is_found_and_opens(tmp_path, message, written, file):
    written = written.format(folder=tmp_path.as_posix(), url=tmp_path.as_uri())
    (found,) = find_references(message.format(written), local_files=True)
    assert found.written == written
    assert read_file(found.source) == read_file(written) == (Path(file).name, file.encode())


@pytest.mark.parametrize(
    "written",
    [
        *("dog.jpg", "pics/dog.pdf", "~/gone/data.xlsx", "/gone/my dog.png", '"/gone/a b.pdf"'),
        *(r"C:\Users\Ann\my dog.png", "file:///gone/dog", r"./my\ dog.png"),
    ],
)
def test_a_missing_file_is_still_found(written):
    assert written_in(f"Look at {written}, please.") == [written]


@pytest.mark.parametrize(
    "text",
    [
        "tea and/or coffee, e.g. 3.5 cups at 50 km/h, 24/7, on 1/2/2026",
        "it's Ann's, isn't it? She said \"hello there\" ...",
        "the README in pics or ./pics/ or keys.toml",
        "I like Node.js/Vue.js, .pdf files and *.png; ~5 of them / or so /s",
        "write to ann@example.md or visit example.com, http:// and so on",
    ],
)
def test_prose_is_not_a_reference(text):
    assert written_in(text) == []


@pytest.mark.parametrize(
    "url",
    ["https://example.com/a.png?x=1&y=2", "HTTP://[::1]:80/a", "https://example.com/Cat_(pet)"],
)
@pytest.mark.parametrize("message", ["See {}.", "({})", "<{}>", "'{}'?", "[cat]({})", "看{}。好"])
def test_a_url_is_found_without_its_punctuation(message, url):
    assert written_in(message.format(url)) == [url]


def test_references_come_in_order_and_local_ones_only_if_allowed():
    text = "Compare cat.jpg, https://example.com/dog.jpg and file:///gone.png"
    assert written_in(text) == ["cat.jpg", "https://example.com/dog.jpg", "file:///gone.png"]
    assert written_in(text, local_files=False) == ["https://example.com/dog.jpg"]


PIECES = [*"'\" \\/~.()[\0\n", "cat.jpg", "http://", "file://", "my", "C:"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_exact_substrings(text):
    assert all(written and written in text for written in written_in(text))
