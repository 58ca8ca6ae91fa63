"""A visitor who goes on while a tool runs."""

import pytest

from tests.support.running import until
from tests.support.together import Bookings, over_sockets, together


@over_sockets
@pytest.mark.parametrize("seconds", [1, 6])
async def test_nothing_is_said_over_someone_who_speaks_during_a_call(seconds):
    bookings = Bookings(seconds)

    def reply(call):
        answer = bookings.reply(call)
        return answer[1:] if isinstance(answer, list) else answer

    async with together(reply, tools=[bookings.book], expression={}) as room:
        await room.begin()
        await room.speak("Please book the tour")
        await until(lambda: bookings.made)
        await room.furhat.speak("Oh and we are four people with one small child")
        assert not room.furhat.did("sound_started")
        await until(lambda: room.furhat.said)
