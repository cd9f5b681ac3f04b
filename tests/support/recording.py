"""Records a command, and answers questions about its stacks."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .running import AS_NOBODY, HOTSTACK, hotstack, need_source, run


def parse_folded(text):
    """Counts by stack; a stack is a tuple of names, root first."""
    stacks = Counter()
    for line in text.split("\n")[:-1]:
        names, count = line.rsplit(" ", 1)
        stacks[tuple(names.split(";"))] += int(count)
    return stacks


def is_whole(stack):
    """It has no mark of missing frames."""
    return stack[0] != "[truncated]" and "[gap]" not in stack


@dataclass
class Recording:
    path: Path
    stacks: Counter
    info: dict
    stdout: str = ""  # the target's
    stderr: str = ""  # the summary

    @property
    def total(self):
        return self.stacks.total()

    def count(self, *names):
        """The samples whose stacks have all these functions."""
        return sum(n for stack, n in self.stacks.items() if set(names) <= set(stack))

    def share(self, *names):
        """The same in percent."""
        return 100 * self.count(*names) / self.total

    @property
    def whole_share(self):
        return 100 * sum(n for stack, n in self.stacks.items() if is_whole(stack)) / self.total


def load(path, *filters):
    folded = hotstack("export", path, "--format", "folded", *filters).stdout
    info = json.loads(hotstack("info", path, "--json").stdout)
    return Recording(Path(path), parse_folded(folded), info)


def record(folder, *command, options=(), source=None, as_nobody=False, prefix=(), **how):
    """Runs `hotstack record` in `folder`. `prefix` is a command to run the profiler under."""
    folder = Path(folder)
    program = HOTSTACK
    if source:
        need_source(source)
        options = ["--source", source, *options]
    if as_nobody:
        # That user may not be able to enter the checkout.
        program = shutil.copy(HOTSTACK, folder)
        prefix = [*AS_NOBODY, *prefix]
        folder.chmod(0o777)
    path = folder / "profile.hst"
    target = ["--", *command] if command else []
    result = run(*prefix, program, "record", "-o", path, *options, *target, cwd=folder, **how)
    recording = load(path)
    recording.stdout, recording.stderr = result.stdout, result.stderr
    return recording
