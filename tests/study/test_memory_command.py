from pathlib import Path

from robot_controller.config.settings import Settings
from robot_controller.study.register import Register
from tests.support.visits import cli

WHOSE = ("--config", "s.toml", "--participant", "007")


def test_a_memory_is_printed_as_it_was_corrected_and_a_wrong_id_or_file_is_named():
    Path("s.toml").write_text("study.remember = true")
    Path("new.txt").write_text("They keep bees.\n\nTheir dog is Åke.\n", "utf-8")
    assert "Nothing is remembered" in str(cli("memory", *WHOSE).exception)
    assert "has had no session" in str(cli("memory", *WHOSE, "--replace", "new.txt").exception)

    Register(Settings()).open_history("007")
    assert cli("memory", *WHOSE, "--replace", "new.txt").exit_code == 0
    assert cli("memory", *WHOSE).output == Path("new.txt").read_text("utf-8")
    assert "remember nobody" in str(cli("memory", "--participant", "007").exception)
