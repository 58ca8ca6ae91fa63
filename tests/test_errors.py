import errno
import os
import socket
import ssl

import pytest

from robot_controller.errors import system_reason


class LibraryError(OSError):
    """Like aiohttp's, it has a number of its own and quotes the address."""


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        (OSError(errno.ECONNREFUSED, "Call to PRIVATE failed"), os.strerror(errno.ECONNREFUSED)),
        (socket.gaierror(-2, "Name not known"), "Name not known"),
        (ssl.SSLError(1, "wrong version number"), "wrong version number"),
        (ValueError("PRIVATE"), None),
    ],
)
def test_the_systems_reason_is_found_beneath_a_librarys_error(cause, reason):
    error = LibraryError(1, "http://PRIVATE")
    error.__cause__ = ExceptionGroup("attempts", [cause])
    assert system_reason(error) == reason
