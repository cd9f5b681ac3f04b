"""For tests of a profiler that has file capabilities."""

import os
import shutil

from .running import unavailable


def setcap():
    """Debian keeps it out of an ordinary user's PATH."""
    path = shutil.which("setcap", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not path:
        unavailable("setcap is not installed")
    return path


def assert_no_privilege_leaked(output):
    """Checks what tests/programs/intrude.c has printed."""
    found = dict(line.split() for line in output.splitlines() if " " in line)
    assert found == {"capabilities": "0", "descriptors": "0", "ways_into_parent": "0"}
