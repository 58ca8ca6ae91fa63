"""Servers' errors, in the words that they are reported to use."""

import email.utils
import json
import time

import pytest

from robot_controller.config.model import ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.models.openai.errors import HttpError, explain
from robot_controller.service.doctor.models import model_checks


def gemini_quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "34s"}]
    return json.dumps([{"error": {"message": "You exceeded your quota.", "details": details}}])


@pytest.mark.parametrize(
    ("status", "said", "fault", "advice"),
    [
        (400, "exceed_context_size_error", "overflow", "too long"),
        (400, "'max_tokens' is too large. The maximum context length is 9", "overflow", "too long"),
        (400, "API key not valid.", "misconfigured", "API key"),
        (400, "Incorrect API key provided: xa***", "misconfigured", "API key"),
        (401, "IP not authorized", "misconfigured", "IP address"),
        (403, "Country, region, or territory not supported", "misconfigured", "region"),
        (400, "User location is not supported for the API use.", "misconfigured", "region"),
        (500, "this model only supports one image", "too_many_pictures", "fewer pictures"),
        (500, "image input is not supported - hint: mmproj", "misconfigured", "cannot see"),
        (400, "model does not support multimodal requests", "misconfigured", "cannot see"),
        (400, "x is not a multimodal model", "misconfigured", "cannot see"),
        (400, "At most 0 image(s) may be provided", "misconfigured", "cannot see"),
        (429, "project_spend_limit_exceeded", "misconfigured", "no credit"),
        (429, gemini_quota("GenerateRequestsPerDayPerModel"), "misconfigured", "daily quota"),
        (429, gemini_quota("GenerateRequestsPerMinutePerModel"), "unavailable", "rate-limited"),
        (502, "<html>Bad gateway</html>", "unavailable", "error of its own"),
        (400, "Cannot parse: my name is Anna", "misconfigured", "rejected"),
    ],
)
def test_errors_are_told_apart_and_never_quoted(status, said, fault, advice):
    settings = ModelSettings(base_url="http://user:hunter2@example.org/v1?key=hunter2")
    error = explain(settings, HttpError(status, said))
    assert (error.fault, advice in str(error)) == (fault, True)
    assert "Anna" not in repr(error) and "hunter2" not in repr(error)


def test_the_delay_that_a_server_demands_in_each_form():
    def wait(header=None, said=""):
        return explain(ModelSettings(), HttpError(429, said, header)).wait

    assert [wait(each) for each in ("3", "0.5", "nan", None, "99999")] == [3, 0.5, 0, 0, 300]
    assert 100 < wait(email.utils.formatdate(time.time() + 200, usegmt=True)) <= 200
    assert wait(said="Please try again in 1m2.5s. Visit") == 62.5
    assert [wait(said=gemini_quota(name)) for name in ("PerMinute", "PerDay")] == [34, 300]


async def test_the_doctor_shows_the_servers_own_words_without_the_key(server):
    server.objection = lambda call: (400, {"error": "The moon is wrong for sesame."})
    model = {"base_url": server.url, "api_key": "sesame"}
    (check,) = model_checks(Settings.model_validate({"model": model}))
    await check.run((findings := []).append)
    assert "The moon is wrong for [the key]." in findings[0].text
