import json
import os

import pytest

from robot_controller.config.loading import load_settings
from robot_controller.control.mqtt.connection import Broker
from robot_controller.control.topics import messages_for
from robot_controller.errors import UsageError
from tests.support.sample_events import VISIT


def published(transcripts):
    return [each for event in VISIT for each in messages_for(event, transcripts=transcripts)]


def test_nothing_personal_is_published_unasked():
    assert {each.topic for each in published(False)} == {
        "state",
        "visit",
        "turn",
        "notice",
        "people",
        "tool",
    }
    assert "PRIVATE" not in str(published(False))


def test_transcripts_have_a_topic_of_their_own_and_are_not_retained():
    personal = [each for each in published(True) if "PRIVATE" in each.payload]
    assert not any(each.retain for each in personal)
    assert [each.topic.removeprefix("transcript") for each in personal] == [
        *("", "/hearing", "", "/tool", "/heard", "", "")
    ]
    started, hearing, _proposed, tool, heard, turn, _failed = (
        json.loads(m.payload) for m in personal
    )
    assert (hearing["text"], tool["result"]) == ("PRIVATE partial", "PRIVATE result")
    assert heard["text"] == "PRIVATE question"
    assert started["participant"] == "PRIVATE id"
    assert (turn["heard"], turn["spoken"]) == ("PRIVATE question", "PRIVATE answer")
    assert "prompt" not in turn and "settings" not in started


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"host": "mqtt://me:hunter2@broker"}, "just a name"),
        ({"host": "broker:1883"}, "just a name"),
        ({"prefix": "robots/#"}, "robots/hall"),
        ({"prefix": "robots/"}, "empty level"),
        ({"password": "hunter2"}, "needs a username"),
        ({"username": "me", "password_file": "absent"}, "Cannot read absent"),
        ({"username": "me", "password_file": os.devnull}, "is empty"),
        ({"ca_file": "absent"}, "No such file"),
        ({"ca_file": __file__}, "PEM"),
        ({"cert_file": __file__}, "PEM"),
    ],
)
def test_bad_settings_are_named(keys, words):
    with pytest.raises(UsageError, match=words) as raised:
        Broker(load_settings(mqtt={"host": "127.0.0.1"} | keys).mqtt)
    assert "hunter2" not in str(raised.value)


def test_spaces_around_the_prefix_are_no_part_of_it():
    assert load_settings(mqtt={"prefix": " robots/main hall "}).mqtt.prefix == "robots/main hall"
