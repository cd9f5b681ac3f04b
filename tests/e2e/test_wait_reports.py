"""Blocked and ready time, and wakers, in what reads a profile."""

import json
from collections import Counter

import pytest
from support import hotstack
from support.profile_file import BLOCKED, BLOCKED_OR_WOKEN, BY_THREAD, Profile, load
from support.synthetic import example, folded, info, report
from support.woken import with_wakers


@pytest.fixture
def path(tmp_path):
    return with_wakers().save(tmp_path / "a.hst")


def wakers(path, *options, of="take_lock"):
    return {row["name"]: row["total"] for row in report(path, "--wakers", of, *options)["rows"]}


def states(path):
    return [folded(path, "--state", state).total()
            for state in ("running", "waiting", "blocked", "ready")]


def test_states_in_filters_totals_and_tables(path):
    assert states(path) == [90, 76, 72, 4]
    assert [info(path)[key] for key in ("blocked", "ready", "wakeups")] == [72, 4, 4]
    [row] = (row for row in report(path)["rows"] if row["name"] == "take_lock")
    assert (row["total_waiting"], row["total_blocked"], row["total_ready"]) == (56, 52, 4)
    lines = [line.split() for line in hotstack("report", path, "--by", "thread").stdout.split("\n")]
    assert ["Share", "Running", "Blocked", "Ready"] in [line[:4] for line in lines]
    assert ["6.00", "ms", "72.0", "ms", "4.00", "ms"] in [line[1:7] for line in lines]


def test_states_in_exports(path, tmp_path):
    hotstack("export", path, "-o", tmp_path / "a.pprof")
    assert states(tmp_path / "a.pprof") == states(path)
    assert "Blocked Ready\nsummary: 166 90 76 72 4\n" in hotstack(
        "export", path, "--format", "callgrind").stdout
    sums = json.loads(hotstack("export", path, "--format", "speedscope").stdout)["profiles"]
    sums = {part["name"]: sum(part["weights"]) for part in sums}
    assert sums["All threads, blocked"] == pytest.approx(18 * sums["All threads, ready"])


def test_states_in_the_firefox_export(path, tmp_path):
    exported = tmp_path / "a.firefox"
    hotstack("export", path, "--format", "firefox", "-o", exported)
    document = json.loads(exported.read_text())
    thread, = (thread for thread in document["threads"] if thread["name"] == "waiter")
    frames, found = thread["frameTable"], Counter()
    for stack in thread["samples"]["stack"]:
        leaf = thread["stackTable"]["frame"][stack]
        category = document["meta"]["categories"][frames["category"][leaf]]
        found[category["subcategories"][frames["subcategory"][leaf]]] += 1
    assert found == {"Other": 6, "Blocked": 72, "Ready": 4}
    assert states(exported) == states(path)
    assert folded(exported) == folded(path)


def test_what_a_source_cannot_tell_is_said(path, tmp_path):
    old = Profile()
    old.sample("main;nap", 76, waiting=True)
    old = old.save(tmp_path / "old.hst")
    for state in ("blocked", "ready"):
        assert "does not tell blocked from ready" in hotstack(
            "report", old, "--state", state, status=None).stderr
    assert "50.0% of the waiting is not known" in hotstack(
        "report", path, old, "--state", "ready").stderr
    for other in (old, example().save(tmp_path / "cpu.hst")):
        result = hotstack("report", other, "--wakers", "main", status=None)
        assert result.returncode and "record with --wall --source bpf" in result.stderr
    rough = Profile()
    rough.wait("main;nap", 5, rough.thread(), BLOCKED_OR_WOKEN)
    rough = rough.save(tmp_path / "rough.hst")
    assert "does not see wake-ups" in hotstack("report", rough, "--state", "ready").stderr
    assert "after a wake-up" in hotstack("report", rough).stdout


def test_wakers_are_weighted_by_the_waits_that_they_ended(path):
    assert wakers(path) == {"main": 40, "unlock": 40, "futex_wake": 40, "commit": 30, "abort": 10,
                            "[another process]": 5, "[unknown waker]": 7}
    assert wakers(path, of="nap") == wakers(path, "--mine", of="nap") == {"[timer]": 20}
    assert wakers(path, of="work") == {}
    assert wakers(path, "--by", "process-name") == {
        "back": 40, "[another process]": 5, "[unknown waker]": 7}
    text = hotstack("report", path, "--wakers", "take_lock").stdout
    assert "What ended 52.0 ms of blocked waits under take_lock" in text
    assert "commit" in text and "futex_wake" not in text and "Self" not in text
    assert "no function matches" in hotstack("report", path, "--wakers", "zz", status=None).stderr


def test_filters_choose_the_waits_and_the_wakers_frames(path):
    assert wakers(path, "--thread", "waiter") == wakers(path)
    assert wakers(path, "--thread", "holder") == {}
    assert wakers(path, "--from", "10ms", "--to", "25ms")["commit"] == 15
    assert "unlock" not in wakers(path, "--hide", "unlock")
    assert wakers(path, "--drop", "abort")["[hidden]"] == 10


def test_wakers_survive_merging(path, tmp_path):
    merged = tmp_path / "merged.hst"
    hotstack("merge", path, path, "--hide", "unlock", "-o", merged)
    assert wakers(merged) == {name: 2 * n for name, n in wakers(path, "--hide", "unlock").items()}
    assert len(load(merged).wakeups) == 8


def test_a_wait_gets_its_waker_from_a_later_rotated_file(tmp_path):
    start_ns = 10**18
    first, second = (Profile(source="bpf", origin_unix_ns=start_ns, start_unix_ns=start_ns + offset)
                     for offset in (0, 20 * 10**6))
    first.wait("main;take_lock", 20, first.thread(), BLOCKED)
    holder = second.thread("holder", tid=2)
    second.wait("main;take_lock", 5, second.thread(), BLOCKED, (BY_THREAD, holder, "commit"))
    second.wakeups[0]["length_ns"] = 25 * 10**6
    first.save(tmp_path / "1.hst")
    second.save(tmp_path / "2.hst")
    assert wakers(tmp_path) == {"commit": 25}
    assert wakers(tmp_path, "--by", "thread-name") == {"holder": 25}
    assert wakers(tmp_path / "1.hst") == {"[unknown waker]": 20}


@pytest.mark.parametrize("field", ["thread", "waker_thread", "waker_stack"])
def test_a_wakeup_that_refers_to_nothing_is_damage(tmp_path, field):
    profile = with_wakers()
    profile.wakeups[0][field] = 1000
    assert "damaged" in hotstack("info", profile.save(tmp_path / "a.hst"), status=None).stderr
