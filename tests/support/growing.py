"""Looks at a profile while it is being recorded, into a file or into a pipe."""

import contextlib
import os
import subprocess

from .recording import parse_folded
from .running import hotstack


def samples_so_far(path, name):
    """The samples in the file, which may be missing or cut, with this text in their stacks."""
    folded = hotstack("export", path, "--format", "folded", status=None).stdout
    return sum(n for stack, n in parse_folded(folded).items() if name in ";".join(stack))


@contextlib.contextmanager
def piped_to(path):
    """Gives the name and the descriptor of a pipe whose contents go to the file."""
    reader, writer = os.pipe()
    with open(path, "wb") as file, subprocess.Popen(["cat"], stdin=reader, stdout=file):
        os.close(reader)
        try:
            yield f"/dev/fd/{writer}", writer
        finally:
            os.close(writer)
