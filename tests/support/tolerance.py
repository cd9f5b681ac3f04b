"""Marks the assertions that a sound profiler can miss by chance."""

import contextlib
import os
import traceback
from pathlib import Path

import pytest

NEVER_MEASURED_AGAIN = ("test_harm", "test_trust")


class MissedTolerance(AssertionError):
    """The only failure after which a test is run again."""


@contextlib.contextmanager
def statistical():
    """For shares and counts of samples, which vary from run to run. Put it after the test's other
    assertions, so that those are checked on every run. Never use it for harm, privacy, an exit
    status, or a wrong stack or name. It covers the block's own assertions, and not those of the
    functions that the block calls, which check such things as exit statuses."""
    file = Path(os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0])
    if file.name.startswith(NEVER_MEASURED_AGAIN):
        pytest.fail(f"the tests of {file.name} must hold on every run")
    try:
        yield
    except AssertionError as miss:
        _here, _block, *called = traceback.extract_tb(miss.__traceback__)
        if called:
            raise
        raise MissedTolerance(*miss.args) from miss
