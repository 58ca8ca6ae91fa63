from pathlib import Path

import pytest

from robot_controller.config.base import without_credentials
from robot_controller.config.loading import load_settings
from robot_controller.errors import UsageError

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.toml"))


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "lab" / "settings.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


def test_flags_beat_the_environment_which_beats_the_file(write, monkeypatch):
    file = write('[robot]\nhost = "file"\nfeed_port = 1\nremote_port = 2')
    monkeypatch.setenv("ROBOT_CONTROLLER_ROBOT__HOST", "environment")
    monkeypatch.setenv("ROBOT_CONTROLLER_ROBOT__FEED_PORT", "3")
    robot = load_settings(file, robot={"host": "flag"}).robot
    assert (robot.host, robot.feed_port, robot.remote_port) == ("flag", 3, 2)


def test_paths_start_at_the_files_folder(write):
    file = write(
        '[camera]\nsource = "a.mp4"\n[records]\ndir = "out"\n[conditions.x.persona]\nfile = "p"\n'
        '[attachments]\nfiles = ["b.pdf", "https://example.org/c"]'
    )
    settings, folder = load_settings(file), file.parent
    assert Path(settings.camera.source) == folder / "a.mp4"
    assert settings.records.dir == folder / "out"
    assert settings.for_condition("x").persona.file == folder / "p"
    assert settings.attachments.files == (str(folder / "b.pdf"), "https://example.org/c")


def test_a_file_from_notepad(write):
    file = write('[camera]\r\nsource = 0\r\n[persona]\r\ntext = """Zoë\r\nB"""\r\n', "utf-8-sig")
    settings = load_settings(file)
    assert (settings.camera.source, settings.persona.text) == ("0", "Zoë\nB")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[robot]\nhots = "x"', "unknown setting robot.hots. Did you mean robot.host?"),
        ('[robot]\nlanguage = "sv"', "Did you mean voice.language?"),
        ('[modle]\nname = "x"', "Did you mean model?"),
        ('[conditions.a.memory]\nstratgy = "none"', "Did you mean conditions.a.memory.strategy?"),
        ('[web]\nport = "high"', "web.port: should be a valid integer"),
        ("[web]\nport = true", "web.port: should not be true or false"),
        ('[attachments]\nfiles = "a.pdf"', "should be a list"),
        ('[voice]\nlanguage = "Swedish"', "such as sv-SE"),
        ('[records]\ndir = "C:\\Users\\lab"', "single quotes: 'C:\\Users\\lab'"),
        ('[records]\ndir = "C:\\temp\\new"', "single quotes: 'C:\\temp\\new'"),
        ('[records]\ndir = "data\\run1"', "single quotes: 'data\\run1'"),
        ('[persona]\nfile = "texts\\bob.txt"', "single quotes: 'texts\\bob.txt'"),
        ("[robot]\nhost = “furhat”", "straight quotes"),
        ("```toml\n[robot]\n```", "Each line is a [section]"),
        ("robot:\n  host: furhat", "Each line is a [section]"),
        ("[robot]\nhost = furhat", "needs quotes"),
        ("[robot]\nhost = 192.168.1.20", "needs quotes"),
        ("[robot]\nkey = 007", "needs quotes, even if it is digits"),
        ("[robot]\nkey = 1234", "robot.key: should be text, in quotes"),
        ("[turns]\nend_silence = 0,7", "with a point"),
        ("[web]\nport =\u00a08081", "unusual space"),
        ('[model]\napi_key_file = "C:\\keys\\a"', "single quotes: 'C:\\keys\\a'"),
        ('[model]\nname = "C:\\new\\tiny"', "single quotes: 'C:\\new\\tiny'"),
        ('[records]\ndir = "C:\\Zoë’s"', "single quotes"),
        pytest.param("a = " + "9" * 5000, "huge number", id="long"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2_000_000, "1 MB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_fix(write, text, message):
    with pytest.raises(UsageError) as raised:
        load_settings(write(text))
    assert message in str(raised.value)
    assert "settings.toml" in str(raised.value)


def test_escapes_and_well_written_windows_paths_pass(write):
    file = write('[persona]\ntext = "Hi\\nthere.now"\n[records]\ndir = "C:\\\\lab"')
    assert load_settings(file).persona.text == "Hi\nthere.now"


def test_a_mistaken_variable_is_named(monkeypatch):
    monkeypatch.setenv("ROBOT_CONTROLLER_MODLE__NAME", "x")
    with pytest.raises(UsageError, match=r"ROBOT_CONTROLLER_MODLE.*Did you mean model"):
        load_settings()


@pytest.mark.parametrize(
    "line", ['mqtt.password = "hu\\sh"', 'camera.source = "rtsp://me:hu\\sh@camera"']
)
def test_the_fix_for_a_backslash_quotes_no_secret(write, line):
    with pytest.raises(UsageError, match="single quotes") as raised:
        load_settings(write(line))
    assert "hu\\sh" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("MODEL_BASE_URL", "x", "two underscores: ROBOT_CONTROLLER_MODEL__BASE_URL"),
        ("ATTACHMENTS__FILES", "a.pdf", "ROBOT_CONTROLLER_ATTACHMENTS.*list as JSON"),
        ("RECORDS__DIR", "out\r", "control character"),
    ],
)
def test_a_variable_that_would_go_astray_is_refused(monkeypatch, name, value, message):
    monkeypatch.setenv(f"ROBOT_CONTROLLER_{name}", value)
    with pytest.raises(UsageError, match=message):
        load_settings()


@pytest.mark.parametrize("value", ["007", "1.10", "1e5", "true", "null"])
def test_variables_that_look_like_numbers_stay_text(monkeypatch, value):
    for name in ("MQTT__USERNAME", "MQTT__PASSWORD", "FALLBACK_MODEL__NAME"):
        monkeypatch.setenv(f"ROBOT_CONTROLLER_{name}", value)
    settings = load_settings()
    assert settings.mqtt.username == settings.mqtt.password.get_secret_value() == value
    assert settings.fallback_model.name == value


def test_variables_beat_the_file_however_it_gives_the_same_thing(write, monkeypatch):
    file = write(
        'model.api_key = "old"\nmqtt = {username = "me", password_file = "old"}\n'
        'conditions.Blind.persona.text = "Old."'
    )
    monkeypatch.setenv("ROBOT_CONTROLLER_MODEL__API_KEY_FILE", "~/key")
    monkeypatch.setenv("ROBOT_CONTROLLER_MQTT__PASSWORD", "new")
    monkeypatch.setenv("ROBOT_CONTROLLER_CONDITIONS__BLIND__PERSONA__FILE", "new")
    settings = load_settings(file)
    assert (settings.model.api_key, settings.model.api_key_file) == (None, Path.home() / "key")
    assert settings.mqtt.password_file is None
    assert list(settings.conditions) == ["Blind"]
    assert settings.for_condition("Blind").persona.file == Path("new")


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("https://me:hush@host:8/a.png?key=hush#hush", "https://host:8/a.png"),
        ('"https://me:hush@host/a.png?key=hush"', "https://host/a.png"),
        ("https://host/logo@2x.png?to=me@host&key=hush", "https://host/logo@2x.png"),
        ("rtsp://me:123#hush@host/live", "rtsp://host/live"),
        ("rtsp://me:hu/s@h@host/live", "rtsp://host/live"),
        ("http://[::1]:8/a", "http://[::1]:8/a"),
        ("Is https://host/ up? Ask me@host.", "Is https://host/ up? Ask me@host."),
    ],
)
def test_urls_lose_their_credentials(text, safe):
    assert without_credentials(text) == safe


def test_a_conditions_persona_file_replaces_the_common_text(write):
    file = write('[persona]\ntext = "Common."\n[conditions.a.persona]\nfile = "a.txt"')
    assert load_settings(file).for_condition("a").persona.text is None


def test_recorded_settings_hold_no_secrets():
    settings = load_settings(
        robot={"key": "hush"},
        model={"api_key": "hush", "base_url": "https://me:hush@example.org/v1"},
        summary_model={"name": "small"},
        camera={"source": "rtsp://me:hush@example.org/a?token=hush"},
    )
    assert "hush" not in str(settings.without_secrets())


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_the_examples_are_valid(file):
    assert load_settings(file).model_fields_set


@pytest.mark.parametrize("text", ["", "[records]\nframes = true"])
def test_the_records_are_beside_the_file_wherever_it_is_run_from(tmp_path, monkeypatch, text):
    folder = tmp_path / "study"
    folder.mkdir()
    (folder / "s.toml").write_text(text)
    assert load_settings("study/s.toml").records.dir == folder / "records"
    monkeypatch.chdir(folder)
    settings = load_settings("s.toml")
    assert settings.records.dir == folder / "records"
    assert settings.model_fields_set == ({"records"} if text else set())
    assert str(load_settings().records.dir) == "records"
