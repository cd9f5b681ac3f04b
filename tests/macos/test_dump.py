"""A thread dump, and the choice of processes by name, against the stand-in for the kernel."""

import json

import pytest

from macos.stand_in import CHILD, MAIN, PID, SECOND, THIRD, Mac, executable, work


def test_each_thread_is_read_and_no_sleeper_is_suspended(tmp_path):
    mac = Mac(tmp_path)
    mac.start()
    mac.thread(0, SECOND, "waits")
    mac.run(f"pid={PID}", "debugger", "dump")
    threads = {each["tid"]: each for each in json.loads(mac.profile.read_text())["threads"]}
    assert {tid: each["state"] for tid, each in threads.items()} == {
        MAIN: "running", SECOND: "blocked"}
    assert [frame["name"] for frame in threads[MAIN]["frames"]][-2:] == ["main", "start"]
    assert "waits" in [frame["name"] for frame in threads[SECOND]["frames"]]
    assert (mac.counts[f"suspensions_of_{MAIN}"], mac.counts[f"suspensions_of_{SECOND}"]) == (1, 0)


@pytest.mark.parametrize("setting", ["dump", "duration_ms=100"])
def test_by_name(tmp_path, setting):
    mac = Mac(tmp_path)
    mac.start()
    mac.start("clears", CHILD, THIRD, executable(tmp_path / "chosen", work("arm64").read_bytes()))
    mac.run("name=cho*", "debugger", setting)
    assert mac.counts[f"suspensions_of_{MAIN}"] == 0 < mac.counts[f"suspensions_of_{THIRD}"]
    if setting == "dump":
        answer = json.loads(mac.profile.read_text())
        assert answer["processes"] == [{"pid": CHILD, "name": "chosen"}]
    else:
        assert mac.weight("start;clears") > 90
