"""`stacks`, and `--name` for it and for `record`."""

import json

import pytest
from support import wait_until

from windows.wine import GCC_32, GCC_64, await_word, exe, program, record_exe, wine_started


def deadlock(name, compiler=GCC_64):
    return program("deadlock", "-lsynchronization", compiler=compiler, output=f"{name}.exe")


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["x64", "x86"])
def test_a_deadlock_of_critical_sections(compiler):
    def once_deadlocked():
        answer = json.loads(exe("stacks", "-p", pid, "--json").stdout)
        return answer["deadlocks"] and answer

    with wine_started(deadlock("deadlock", compiler)) as target:
        first, second, _, pid = (await_word(target, word)
                                 for word in ("first", "second", "watcher", "pid"))
        answer = wait_until(once_deadlocked, timeout=20)
        print(file=target.stdin, flush=True)
        assert await_word(target, "alive")
    threads = {thread["tid"]: thread for thread in answer["threads"]}
    assert {tid: thread["waits_for"] for tid, thread in threads.items() if "lock" in thread} == {
        first: second, second: first}
    assert len(threads) == 4 and sorted(answer["deadlocks"][0]["tids"]) == sorted([first, second])
    frames = threads[first]["frames"]
    assert ("enters_both", 15) in [(frame["name"], frame["line"]) for frame in frames]


def test_by_name(tmp_path):
    assert "no process matched" in exe("stacks", "--name", "chosen-by-name", status=2).stderr
    with wine_started(deadlock("Chosen-By-Name")) as target:
        pid = await_word(target, "pid")
        answer = json.loads(exe("stacks", "--name", "chosen-by-name", "--json").stdout)
        recording = record_exe(tmp_path, "--name", "chosen-by-*.exe", "--wall", "-d", "0.5")
    assert answer["processes"] == [{"pid": pid, "name": "Chosen-By-Name.exe"}]
    assert recording.count("enters_both") and recording.info["processes"] == 1
