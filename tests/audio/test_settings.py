import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_controller.audio.piper import pieces_of
from robot_controller.audio.voices import OwnVoices, engines_for
from robot_controller.config.loading import load_settings
from robot_controller.errors import UsageError
from robot_controller.events import EventBus

SERVER = {"engine": "server", "base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("voice", "message"),
    [
        ({"engine": "server"}, "needs base_url"),
        (SERVER | {"base_url": "127.0.0.1:8880"}, "should be a URL"),
        (SERVER | {"base_url": "http://127.0.0.1:99999"}, "should be a URL"),
        (SERVER | {"base_url": "http://127.0.0.1:1/v1/audio/speech"}, "should end before"),
        (SERVER | {"api_key": "“key”"}, "api_key should hold the key alone"),
        ({"engine": "piper", "name": "Amy"}, "no Piper voice"),
        ({"engine": "piper", "names": {"sv": "mine.onnx"}}, "needs the file"),
        ({"engine": "piper", "language": "tlh"}, "no usual voice for tlh"),
    ],
)
def test_a_voice_that_cannot_work_is_refused_at_the_start(voice, message):
    with pytest.raises(UsageError, match=message):
        OwnVoices(load_settings(voice=voice), EventBus())


def test_a_condition_inherits_no_voice_of_another_engine_and_no_key_of_another_server():
    settings = load_settings(
        voice=SERVER | {"name": "nova", "api_key": "secret"},
        conditions={
            "piper": {"voice": {"engine": "piper"}},
            "other": {"voice": {"base_url": "http://127.0.0.1:2/v1"}},
            "robot": {"voice": {"engine": "robot"}},
        },
    )
    base, piper, other = engines_for(settings).values()
    assert (base.key, other.key, other.voice) == ("secret", None, "nova")
    assert piper.voice == "en_US-ljspeech-medium"
    assert settings.for_condition("robot").voice.name is None
    assert "secret" not in f"{base!r} {base} {settings.without_secrets()}"


@given(st.lists(st.sampled_from(["harbour ", "boat, ", "home. ", "3.5 ", "船" * 70]), max_size=99))
def test_piper_gets_all_of_a_long_text_in_short_pieces(words):
    pieces = pieces_of(text := "".join(words))
    assert "".join(pieces) == text and all(len(piece) <= 152 for piece in pieces)
    assert "船" in text or all(piece.endswith(" ") for piece in pieces)


def test_a_voices_file_is_found_beside_the_settings(tmp_path):
    (folder := tmp_path / "lab").mkdir()
    for name in ("mine.onnx", "mine.onnx.json"):
        (folder / name).touch()
    (folder / "s.toml").write_text('[voice]\nengine = "piper"\nnames = { sv = "mine.onnx" }')
    _, swedish = engines_for(load_settings(folder / "s.toml")).values()
    assert swedish.voice == str(folder / "mine.onnx")
