"""For tests of `hotstack stacks`: targets that hang, and checks that several suites share."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

from .programs import PROGRAMS
from .running import hotstack, run, started, wait_until

HUNG = PROGRAMS / "hung"


def dump(pid, *options):
    return json.loads(hotstack("stacks", "-p", pid, "--json", *options).stdout)


def by_name(answer):
    return {thread["name"]: thread for thread in answer["threads"]}


def names(thread):
    return [frame["name"] for frame in thread["frames"]]


def thread_statuses(pid):
    """The fields of /proc's status, for each thread."""
    field = re.compile(r"^(\w+):\s*(.*)$", re.M)
    return {int(task.name): dict(field.findall((task / "status").read_text()))
            for task in Path(f"/proc/{pid}/task").iterdir()}


def switches(pid):
    return {tid: (status["State"][0], status["voluntary_ctxt_switches"],
                  status["nonvoluntary_ctxt_switches"])
            for tid, status in thread_statuses(pid).items()}


def await_rest(pid, busy=0):
    """Until two looks agree that all but so many threads are off the processors."""
    def is_at_rest():
        first, second = switches(pid), switches(pid)
        return sum(now[0] == "R" or now != first.get(tid) for tid, now in second.items()) <= busy

    wait_until(is_at_rest, "the threads to block")


@contextlib.contextmanager
def ready(*command):
    """Runs a command until it prints "ready". The process's `said` is what came before."""
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.said = ""
        while (line := process.stdout.readline()) != "ready\n":
            assert line, "the target ended"
            process.said += line
        yield process


def check_gil(python):
    def once_blocked_in(pid, function, count):
        answer = dump(pid)
        found = [thread for thread in answer["threads"]
                 if function in names(thread) and thread["state"] == "blocked"]
        return len(found) == count and (answer, found)

    with ready(python, HUNG / "gil.py") as target:
        await_rest(target.pid)
        answer, _ = wait_until(lambda: once_blocked_in(target.pid, "naps", 2))
        assert [thread["has_gil"] for thread in answer["threads"]] == [False] * 3
        assert "none had the GIL" in hotstack("stacks", "-p", target.pid).stdout
    with ready(python, HUNG / "gil.py", "keep") as target:
        _, (keeper,) = wait_until(lambda: once_blocked_in(target.pid, "pause", 1))
        holders = [thread["tid"] for thread in dump(target.pid)["threads"] if thread["has_gil"]]
        assert "keeps_gil" in names(keeper) and holders == [keeper["tid"]]
        assert f"{keeper['tid']} ({keeper['name']}): blocked; has the GIL" in hotstack(
            "stacks", "-p", target.pid).stdout


def check_goroutines(go, folder, *flags):
    """Compares with what the runtime prints itself, which leaves out the runtime's own frames."""
    def is_own(file, function):
        return "/src/runtime/" not in file and not re.search(r"func\d|gowrap", function)

    run(go, "build", "-o", folder / "parked", *flags, HUNG / "parked.go")
    with ready(folder / "parked") as target:
        answer = dump(target.pid)
        text = hotstack("stacks", "-p", target.pid).stdout
    ours = {each["id"]: (each["wait_reason"], [(frame["name"], frame["line"])
                                               for frame in each["frames"]
                                               if is_own(frame["file"], frame["name"])])
            for each in answer["goroutines"]}
    theirs = {}
    for number, reason, body in re.findall(r"^goroutine (\d+) \[(.*)\]:\n((?:.+\n)+)", target.said,
                                           re.M):
        frames = re.findall(r"^(\S+)\(.*\)\n\t(\S+):(\d+)", body, re.M)
        theirs[int(number)] = (reason, [(name, int(line)) for name, file, line in frames
                                        if is_own(file, name)])
    del theirs[1]  # which went on to read its input
    assert len(theirs) == 53 and {number: ours.get(number) for number in theirs} == theirs
    assert {names(each)[-1] for each in answer["goroutines"]} == {"runtime.goexit"}
    assert "\n50 goroutines: blocked, chan receive\n" in text
