"""What the reading commands make of a profile whose spans are known exactly."""

import json

import pytest
from support import hotstack, load, pprof
from support.crew import HOSTILE_NAME, HOSTILE_SHOWN
from support.profile_file import BLOCKED, BY_THREAD, READY, Profile
from support.profile_file import load as load_file
from support.spans import served, span_counts, span_report


@pytest.fixture
def path(tmp_path):
    return served().save(tmp_path / "served.hst")


def leaves(path, *filters):
    return {stack[-1]: count for stack, count in load(path, *filters).stacks.items()}


def test_the_table_has_counts_lengths_and_samples(path):
    rows, losses = span_report(path)
    figures = {name: [row[key] for key in ("count", "unfinished", "median_s", "p99_s", "max_s",
                                           "self", "total", "total_waiting")]
               for name, row in rows.items()}
    assert figures == {"request": [100, 0, 0.002, 0.002, 0.05, 228, 248, 30],
                       "query": [1, 0, 0.02, 0.02, 0.02, 20, 20, 20],
                       "shutdown": [0, 1, None, None, None, 1, 1, 0],
                       "mark: cache full": [1, 0, None, None, None, 0, 0, 0]}
    assert losses == {}
    text = hotstack("report", path, "--by", "span").stdout
    assert "paused sampling for 8.00 ms" in text and "1 span had not ended" in text


def test_filters_cut_a_wait_at_the_ends_of_a_span(path):
    assert leaves(path, "--span", "request") == {"fast": 198, "read": 30, "slow": 20}
    assert leaves(path, "--span", "req*", "--slower-than", "2ms") == {"read": 30, "slow": 20}
    assert leaves(path, "--span", "query") == {"read": 20}
    assert leaves(path, "--span", "query", "--from", "310ms") == {"read": 12}
    assert span_counts(path, "--slower-than", "40ms")[0] == {
        "request": 1, "query": 1, "mark: cache full": 1}
    assert span_counts(path, "--to", "10ms")[0] == {"request": 4}


def test_spans_keep_the_states_and_wakers_of_their_waits(tmp_path):
    profile = Profile()
    waiter, waker = profile.thread("waiter"), profile.thread("waker")
    profile.wait("main;read", 20, waiter, BLOCKED, (BY_THREAD, waker, "first"))
    profile.wait("main;read", 6, waiter, READY)
    profile.wait("main;read", 10, waiter, BLOCKED, (BY_THREAD, waker, "second"))
    profile.span("outer", 5.5, 30.5, waiter)
    profile.span("inner", 15.5, 22.5, waiter)
    path = profile.save(tmp_path / "a.hst")
    rows, _ = span_report(path)
    assert {name: [row[f"{part}_{state}"] for part in ("total", "self")
                   for state in ("blocked", "ready")]
            for name, row in rows.items()} == {"outer": [19, 6, 14, 4], "inner": [5, 2, 5, 2]}
    lines = [line.split() for line in hotstack("report", path, "--by", "span").stdout.split("\n")]
    assert ["Running", "Blocked", "Ready", "Span"] in [line[-4:] for line in lines]
    wakers = json.loads(hotstack("report", path, "--span", "outer", "--wakers", "read",
                                 "--json").stdout)
    assert {row["name"]: row["total"] for row in wakers["rows"]} == {"first": 15, "second": 4}


@pytest.mark.parametrize("words, message", [
    (["--span", "nothing"], 'no span matches "nothing"'),
    (["--slower-than", "soon"], "takes a time"),
    (["--by", "span", "--tree"], "a table of its own"),
])
def test_bad_requests_name_their_cause(path, words, message):
    result = hotstack("report", path, *words, status=None)
    assert result.returncode and message in result.stderr


def test_a_profile_without_spans_says_how_to_get_them(tmp_path):
    profile = Profile()
    profile.sample("main")
    result = hotstack("report", profile.save(tmp_path / "a.hst"), "--by", "span", status=None)
    assert result.returncode and "hotstack_marks.h" in result.stderr


def test_spans_that_overlap_count_each_sample_once(tmp_path):
    profile = Profile()
    for _ in range(40):
        profile.sample("main")
    for name, start_ms, end_ms in ("a", 0, 20), ("b", 10, 30), ("a", 5, 15), ("c", 25, 35):
        profile.span(name, start_ms, end_ms)
    rows, _ = span_report(profile.save(tmp_path / "a.hst"))
    assert {name: (row["self"], row["total"]) for name, row in rows.items()} == {
        "a": (10, 20), "b": (15, 20), "c": (10, 10)}


def test_merging_keeps_spans_and_adds_losses(tmp_path):
    profile = served()
    profile.span_losses = [3, 1]
    path, merged = profile.save(tmp_path / "a.hst"), tmp_path / "merged.hst"
    hotstack("merge", path, path, "-o", merged)
    assert load_file(merged).spans[:len(profile.spans)] == profile.spans
    for words in [merged], [path, profile.save(tmp_path / "b.hst")]:
        counts, losses = span_counts(*words)
        assert (counts["request"], losses) == (200, {"dropped": 6, "unbegun": 2})
    assert leaves(merged, "--slower-than", "40ms") == {"read": 60, "slow": 40}
    assert json.loads(hotstack("info", merged, "--json").stdout)["paused_s"] == 0.016
    assert "came too fast" in hotstack("report", merged, "--span", "request").stderr


def test_diff_divides_by_the_number_of_spans(path, tmp_path):
    after = served(slow_ms=150).save(tmp_path / "slower.hst")
    hotstack("merge", after, after, "-o", tmp_path / "twice.hst")
    diff = json.loads(hotstack("diff", path, tmp_path / "twice.hst", "--per", "span", "--span",
                               "request", "--json").stdout)
    assert (diff["per"], diff["spans_before"], diff["spans_after"]) == ("span", 100, 200)
    assert (diff["whole"]["before"], diff["whole"]["after"]) == (0.00248, 0.00348)
    assert [row["name"] for row in diff["rows"] if row["self"]["significant"]] == ["slow"]


def test_pprof_selects_by_label(path, tmp_path):
    out = tmp_path / "served.pprof"
    hotstack("export", path, "--format", "pprof", "-o", out)
    for label, samples in ("span=query", 20), ("span=request", 228), ("outermost_span=req", 248):
        assert pprof.top(out, "-sample_index=samples", f"-tagfocus={label}")["main"][1] == samples


def test_firefox_gets_markers(path):
    exported = hotstack("export", path, "--format", "firefox", "-o", "-").stdout
    thread, = json.loads(exported)["threads"]
    markers = thread["markers"]
    rows = list(zip([thread["stringArray"][index] for index in markers["name"]],
                    markers["startTime"], markers["endTime"], markers["phase"]))
    assert markers["length"] == len(rows) == 103
    assert rows[99:] == [("request", 297.5, 347.5, 1), ("query", 302.5, 322.5, 1),
                         ("cache full", 330, None, 0), ("shutdown", 357, None, 2)]
    assert [(it["startTime"], it["endTime"]) for it in thread["pausedRanges"]] == [(348, 356)]


def test_a_hostile_name_stays_text(tmp_path):
    path = served(HOSTILE_NAME.decode(errors="surrogateescape")).save(tmp_path / "a.hst")
    assert HOSTILE_SHOWN in hotstack("report", path, "--by", "span").stdout
    assert "</script" not in hotstack("report", path, "--by", "span", "--json").stdout
    firefox = hotstack("export", path, "--format", "firefox", "-o", "-").stdout
    assert HOSTILE_SHOWN in json.loads(firefox)["threads"][0]["stringArray"]
    hotstack("export", path, "--format", "pprof", "-o", tmp_path / "a.pprof")
    assert HOSTILE_SHOWN in pprof.go("tool", "pprof", "-tags", "a.pprof", folder=tmp_path)
