import os
import signal
from pathlib import Path

import pytest

from pipeline import environment

environment.keep_local()
# A shell starts background jobs with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def missing():
    """Call with what a test lacks: it skips for users, and fails in CI."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def real_data(missing):
    folder = os.environ.get("LOWLIGHT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        missing("set LOWLIGHT_TEST_DATA to the folder with the real ExDark and DARK FACE test data")
    return Path(folder).resolve()
