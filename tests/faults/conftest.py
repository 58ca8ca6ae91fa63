import pytest

from robot_controller.simulator.furhat import Timing
from tests.support.hall import APIS, open_hall

# A listen that times out in silence could lose a word to a stalled test machine.
FAST = Timing(speed=30, frame_interval=0.05, remote_no_speech=3000)


@pytest.fixture(params=APIS)
async def hall(request, tmp_path):
    async with open_hall(request.param, tmp_path, speed=FAST.speed, timing=FAST) as hall:
        yield hall
