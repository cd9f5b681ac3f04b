"""Python programs, and the checks that every version's profile of them must pass."""

import json
import re

from .programs import compile_program
from .recording import is_whole, record
from .running import ROOT
from .script_graph import Syntax, frames_by_line
from .tolerance import statistical

DEBIAN_PYTHON = "/usr/bin/python3"
SCRIPTS = ROOT / "tests/programs/python"

PYTHON = Syntax(
    file="graph.py",
    prelude="import time; from _functools import partial",
    begin="def {name}(value):",
    calls=["    value += {callee}(value)", "    value += {callee}(value)",
           "    value += next(map({callee}, [value]))",
           "    value += partial({callee}, value)()",
           "    value += sum({callee}(each) for each in [value])"],
    end="    return value * 31 % 1009",
    drive="def drive(value):\n    end = time.process_time() + {seconds}\n"
          "    while time.process_time() < end:\n        for _ in range(20):\n"
          "            {call}\ndrive(1)",
)

SPIN = """\
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(500))
"""


def script_frames(stack):
    return [frame for frame in stack if frame.file.endswith(".py") or frame.file.startswith("<")]


def check_shapes(path, printed):
    """Each stack in `spin` must be one that Python itself gave, and each of those must be there."""
    expected = {tuple(map(tuple, stack)): name
                for name, stack in map(json.loads, printed.splitlines())}
    seen = set()
    for stack in frames_by_line(path):
        frames = script_frames(stack)
        names = [frame.function for frame in frames]
        all_names = [frame.function for frame in stack]
        if "spin" not in names or not is_whole(all_names) or "[unknown python]" in all_names:
            continue
        callers = frames[:names.index("spin")]
        bare = tuple((frame.function.rpartition(".")[2], *frame[1:]) for frame in callers)
        assert expected.get(bare) == callers[-1].function, callers
        seen.add(bare)
    with statistical():
        assert len(seen) == len(expected) == 15


def check_through_c(folder, *python, **how):
    library = compile_program(SCRIPTS / "extension.c", folder, "-shared", "-fPIC")
    recording = record(folder, *python, SCRIPTS / "through_c.py", library, **how)
    orders = {"called_back": ["<module>", "calls_c", "call_back", "called_back"],
              "work": ["Thread.run", "without_lock", "work"]}
    for stack in filter(is_whole, recording.stacks):
        for leaf, order in orders.items():
            if leaf in stack:
                assert [name for name in stack if name in order] == order
    with statistical():
        assert all(100 < recording.count(*order) < 200 for order in orders.values())


def check_churn(folder, *python, **how):
    recording = record(folder, *python, SCRIPTS / "churn.py", "0.5", options=["--rate", "4000"],
                       **how)
    twins = named = 0
    for stack, count in frames_by_line(recording.path).items():
        numbers = [match[1] for frame in stack for text in frame[:2]
                   if (match := re.match(r"(?:source|made|twin)_(\d+)", text))]
        assert len(set(numbers)) <= 1, stack
        names = [frame.function for frame in stack]
        if any(name.startswith("twin_") for name in names):
            twins += count
            named += count * any(name.startswith("made_") for name in names)
            assert "[unknown python]" in names or len(numbers) == 4 or not is_whole(names), stack
    with statistical():
        assert twins > 200 and named > 0 and int(recording.stdout) > 1000
