"""Marks the assertions that a sound profiler can miss by chance."""

import contextlib


class MissedTolerance(AssertionError):
    """The only failure after which a test is run again."""


@contextlib.contextmanager
def statistical():
    """For shares and counts of samples, which vary from run to run. Put it after the test's other
    assertions, so that those are checked on every run. Never use it for harm, privacy, an exit
    status, or a wrong stack or name."""
    try:
        yield
    except AssertionError as miss:
        raise MissedTolerance(*miss.args) from miss
