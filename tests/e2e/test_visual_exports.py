"""The callgrind, SVG, speedscope and Firefox exports. tests/viewer opens the last two in their own
programs; here are the checks that need neither Node.js nor a browser."""

import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import compile_text, record
from support.crew import HOSTILE_SHOWN, record_crew, record_hostile_crew, report_rows
from support.running import hotstack, need, run

FORMATS = ["callgrind", "svg", "speedscope", "firefox"]
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def crew(tmp_path_factory):
    return record_crew(tmp_path_factory.mktemp("crew"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return record_hostile_crew(tmp_path_factory.mktemp("hostile"))


def export(path, form, *options):
    # Strictly, so that invalid UTF-8 fails.
    return hotstack("export", path, "--format", form, *options, text=False).stdout.decode()


def number(text):
    return int(text.replace(",", ""))


def bare(name):
    return name.removesuffix("_[k]")


def reported(path, column):
    counts = Counter()
    for row in report_rows(path):
        counts[bare(row["name"])] += row[column]
    return +counts


def callgrind_annotate(path, *options):
    need("callgrind_annotate")
    exported = path.with_suffix(".callgrind")
    exported.write_text(export(path, "callgrind"))
    result = run("callgrind_annotate", "--threshold=100", "--show=Samples", "--show-percs=no",
                 *options, exported, cwd="/")
    assert result.stderr == ""
    return result.stdout


def annotated(path, *options):
    """What callgrind_annotate makes of the export: samples by function, and in all."""
    text = callgrind_annotate(path, "--auto=no", *options)
    counts = Counter()
    for count, name in re.findall(r"^ *([\d,]+) +[^:\n]*:(.*?)(?: \[[/\[?].*\])?$", text, re.M):
        counts[bare(name)] += number(count)
    return +counts, number(re.search(r"([\d,]+) +PROGRAM TOTALS", text)[1])


def titled_counts(svg):
    """The name and the samples of each box of a flame graph."""
    titles = [title.text for title in ElementTree.fromstring(svg).iterfind(f"*/{SVG}title")]
    found = [re.fullmatch(r"(.*) \(([\d,]+) samples?, .*\)", title) for title in titles]
    return Counter((match[1], number(match[2])) for match in found)


def speedscope_stacks(document, profile):
    names = [frame["name"] for frame in document["shared"]["frames"]]
    stacks = Counter()
    for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
        stacks[tuple(names[frame] for frame in sample)] += weight
    return stacks


def firefox_stacks(thread):
    """With kernel frames marked as in folded stacks."""
    frames, paths = thread["frameTable"], []
    for frame, prefix in zip(thread["stackTable"]["frame"], thread["stackTable"]["prefix"]):
        name = thread["stringArray"][thread["funcTable"]["name"][frames["func"][frame]]]
        mark = "_[k]" if frames["category"][frame] == 2 else ""
        paths.append((() if prefix is None else paths[prefix]) + (name + mark,))
    stacks = Counter()
    for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"], strict=True):
        stacks[paths[stack]] += weight
    return stacks


def test_callgrind_annotate_gives_the_reports_figures(crew):
    assert annotated(crew.path) == (reported(crew.path, "self"), crew.total)
    inclusive, _ = annotated(crew.path, "--inclusive=yes")
    totals = reported(crew.path, "total")
    for name in ("descend", "digest", "scramble", "rest", "main"):
        assert inclusive[name] == totals[name] > 0, name


def test_callgrind_has_the_lines_of_inlined_code(crew):
    lines = re.findall(r"^ *([\d,]+) +(?:for \(int i = 0; i < 50000|value = value \*)",
                       callgrind_annotate(crew.path), re.M)
    assert sum(map(number, lines)) == reported(crew.path, "self")["scramble"]


def test_callgrind_shows_a_file_that_only_makes_a_call(tmp_path):
    (tmp_path / "relay.h").write_text(
        "static inline __attribute__((always_inline)) void relay(void) { toil(); }\n")
    program = compile_text('#include "work.h"\nKEPT void toil(void) { spend(0.1); }\n'
                           '#include "relay.h"\nint main(void) { relay(); }\n', tmp_path)
    path = record(tmp_path, program).path
    call = re.search(r"relay\(void\).*\n *([\d,]+) +=> .*:toil ", callgrind_annotate(path))
    assert number(call[1]) == reported(path, "total")["toil"]


def test_callgrind_shows_a_file_whose_code_has_no_line(tmp_path):
    (tmp_path / "toil.h").write_text(
        "KEPT void toil(void) {\n#line 0\n"
        + "for (volatile int i = 0; i < 100000000; i++) continue; }\n")
    program = compile_text('#include "work.h"\n#include "toil.h"\nint main(void) { toil(); }\n',
                           tmp_path, compiler="clang")
    path = record(tmp_path, program).path
    text = callgrind_annotate(path).split("toil.h\n")[1]
    unplaced = re.search(r"([\d,]+) +<counts for unidentified lines", text)
    assert number(unplaced[1]) == reported(path, "self")["toil"]


@pytest.mark.parametrize("which", ["crew", "hostile"])
def test_the_svg_has_the_boxes_that_flamegraph_pl_draws(which, request):
    def counts(boxes):
        return sorted(count for _, count in boxes.elements() if count > recording.total // 10_000)

    script = str(FLAMEGRAPH) if FLAMEGRAPH.exists() else "flamegraph.pl"
    need(script)
    recording = request.getfixturevalue(which)
    folded = export(recording.path, "folded")
    theirs = titled_counts(run(script, "--minwidth=0", input=folded).stdout)
    ours = titled_counts(export(recording.path, "svg"))
    assert ("all", recording.total) in ours and ("all", recording.total) in theirs
    assert counts(ours) == counts(theirs)


def test_the_svg_leaves_out_only_what_is_too_narrow_to_see(tmp_path):
    path = tmp_path / "uneven.txt"
    path.write_text("main;wide 99979\nmain;narrow 20\nmain;unseen;below 1\n")
    assert set(titled_counts(export(path, "svg"))) == {
        ("all", 100_000), ("main", 100_000), ("wide", 99_979), ("narrow", 20)}


def test_speedscope_has_each_threads_stacks_and_their_sums(crew):
    document = json.loads(export(crew.path, "speedscope"))
    stacks = {it["name"]: speedscope_stacks(document, it) for it in document["profiles"]}
    whole = stacks.pop("All threads")
    period_ns = whole.total() // crew.total
    assert period_ns == pytest.approx(1e9 / crew.info["rate_hz"], abs=1)
    assert whole == {stack: count * period_ns for stack, count in crew.stacks.items()}
    waiting = stacks.pop("All threads, waiting")
    assert stacks.pop("All threads, running") + waiting == whole
    if "All threads, ready" in stacks:  # some thread had to wait for a processor
        assert stacks.pop("All threads, blocked") + stacks.pop("All threads, ready") <= waiting
    by_thread = sum(stacks.values(), Counter())
    del by_thread[()]  # pauses
    assert len(stacks) == 3 and by_thread == whole


def test_firefox_has_stacks_times_lines_and_build_ids(crew):
    document = json.loads(export(crew.path, "firefox"))
    threads = {thread["name"]: thread for thread in document["threads"]}
    assert set(threads) == {"crew", "hasher", "climber"}
    assert sum(map(firefox_stacks, threads.values()), Counter()) == crew.stacks
    for thread in threads.values():
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for table in thread.values():
            if isinstance(table, dict):
                columns = [column for column in table.values() if isinstance(column, list)]
                assert {len(column) for column in columns} == {table["length"]}

    frames, functions = threads["hasher"]["frameTable"], threads["hasher"]["funcTable"]
    scramble = functions["name"].index(threads["hasher"]["stringArray"].index("scramble"))
    source = (crew.path.parent / "crew.c").read_text().split("\n")
    for function, depth, line in zip(frames["func"], frames["inlineDepth"], frames["line"]):
        if function == scramble:
            assert depth == 1 and re.search("50000|value", source[line - 1])

    notes = run("readelf", "-n", crew.path.parent / "crew").stdout
    library = next(library for library in document["libs"] if library["name"] == "crew")
    assert library["codeId"] == re.search(r"Build ID: (\w+)", notes)[1]


def test_firefox_keeps_weights_when_rows_would_be_too_many(tmp_path):
    path = tmp_path / "heavy.txt"
    path.write_text("main;wait 5000000000\nmain;work 1\n")
    thread, = json.loads(export(path, "firefox"))["threads"]
    assert firefox_stacks(thread) == {("main", "wait"): 5_000_000_000, ("main", "work"): 1}
    assert thread["samples"]["length"] == 3


def test_hostile_names_stay_text(hostile):
    for form in FORMATS:
        assert not re.search(r"[\x00-\x09\x0b-\x1f\u202e]", export(hostile.path, form)), form
    assert HOSTILE_SHOWN in annotated(hostile.path)[0]
    svg = export(hostile.path, "svg")
    assert HOSTILE_SHOWN in {name for name, _ in titled_counts(svg)}
    assert not any("onload" in node.attrib for node in ElementTree.fromstring(svg).iter())
    frames = json.loads(export(hostile.path, "speedscope"))["shared"]["frames"]
    assert HOSTILE_SHOWN in {frame["name"] for frame in frames}
    threads = json.loads(export(hostile.path, "firefox"))["threads"]
    assert any(HOSTILE_SHOWN in thread["stringArray"] for thread in threads)


@pytest.mark.parametrize("form", FORMATS)
def test_a_stack_20000_frames_deep(tmp_path, form):
    path = tmp_path / "deep.txt"
    path.write_text(";".join(f"level{depth}" for depth in range(20_000)) + " 7\n")
    assert len(set(re.findall(r"level\d+", export(path, form)))) == 20_000


def test_a_profile_without_samples(crew):
    def empty(form):
        return export(crew.path, form, "--from", "1h")

    assert "summary: 0" in empty("callgrind")
    assert titled_counts(empty("svg")) == {("all", 0): 1}
    assert [it["samples"] for it in json.loads(empty("speedscope"))["profiles"]] == [[]]
    assert json.loads(empty("firefox"))["threads"] == []
