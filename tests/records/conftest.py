import shutil

import pytest

from tests.support.visits import SAMPLE


@pytest.fixture
def sample():
    """The version 1 sample, in the default records folder."""
    shutil.copytree(SAMPLE, "records")
