"""Word lists and scripts, as editors save them."""

from pathlib import Path

import pytest

from robot_controller.config.desk import MannerSettings
from robot_controller.control.script import read_script
from robot_controller.desk.manners import Manners
from robot_controller.errors import UsageError

LIST = Path("list.txt")


async def test_a_blocked_word_is_found_however_its_accents_are_encoded():
    LIST.write_text("ja\u0308vla\ncaf\u00e9\n", "utf-8")
    allow = Manners(MannerSettings(blocked_file=LIST)).allow
    said = ["En j\u00e4vla katt.", "A cafe\u0301.", "En katt."]
    assert [await allow(sentence) for sentence in said] == [False, False, True]


@pytest.mark.parametrize(
    "read", [read_script, lambda path: Manners(MannerSettings(blocked_file=path))]
)
def test_rich_text_is_refused(read):
    LIST.write_text("{\\rtf1\\ansi\n\\f0\\fs24 \\cf0 darn\\\nheck}")
    with pytest.raises(UsageError, match="Save it as plain text"):
        read(LIST)
