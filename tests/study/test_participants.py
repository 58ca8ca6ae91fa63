import pytest

from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError
from robot_controller.study.participants import Participant, read_participants

SETTINGS = Settings(factors={"tone": {"warm": {}, "cool": {}}, "length": {"brief": {}, "long": {}}})
EXPECTED = {
    "007": Participant({"first_name": "Zoë, Jr"}, ("warm+brief",)),
    "P2": Participant({"first_name": "1,50"}),
}


def read(tmp_path, text):
    path = tmp_path / "people.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_participants(path, SETTINGS)


@pytest.mark.parametrize(
    "text",
    [
        'participant,first_name,condition\n007,"Zoë, Jr",warm+brief\nP2,"1,50",\n',
        "\ufeffPARTICIPANT;First name;Condition\r\n007;Zoë, Jr;Warm + Brief\r\n;;\r\nP2;1,50\r\n",
        "Participant\n\n;participant;first-name;condition;\n;007;Zoë, Jr;warm+brief;\n;P2;1,50;;",
        "```csv\nparticipant|first_name|condition\n007|Zoë, Jr|warm+brief\nP2|1,50\nTotal|2\n```",
        "sep=\t\rfirst_name\tparticipant\ttone\tlength\rZoe\u0308, Jr\t007\twarm\tbrief\r1,50\tP2",
        'participant , first_name, condition\n="007" , "Zoë,\nJr", warm+brief\nP2\xa0,"1,50"',
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_a_level_of_one_factor_leaves_the_other_to_be_assigned(tmp_path):
    assert read(tmp_path, "participant,Tone\nA,COOL")["A"].conditions == ("cool+brief", "cool+long")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\nA,Ada", "no `participant` column"),
        ("participant,name\n\n", "has no participants"),
        ("participant,name\nA,Ada\n\nA,Bo", "line 4: this participant is listed twice"),
        ("participant,name\n,Ada", "line 2: it needs a participant's id"),
        ("participant,name,Name\nA,Ada,Bo", "line 1: two columns have the same name"),
        ("participant,name\nA,Lovelace, Ada", "line 2: it has more cells"),
        ("participant,name,\nA,Lovelace, Ada", "line 2: it has more cells"),
        ('participant,name\nA,"Ada\nB,Bo', "line 2: a quotation mark"),
        ("participant,condition\nA,hot", "line 2: 'hot' is no condition"),
        ("participant,condition,tone\nA,warm+long,cool", "contradict"),
        ("participant,name\nA,Zoë".encode("cp1252"), "Save it again as UTF-8"),
    ],
)
def test_a_file_that_is_unclear_gets_a_message_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)
