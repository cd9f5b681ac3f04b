"""[gap], which stands where callers may be missing, in every reader; and the causes of marks."""

import json
import struct

import pytest

from support import compile_program, hotstack, record, unavailable
from support.profile_file import Profile
from support.scenes import kernel_sources, only_x86
from support.synthetic import folded, info, report, weights

STACKS = {("main", "work"): 6, ("main", "[gap]", "work"): 3, ("[truncated]", "work"): 1}


@pytest.fixture
def marked(tmp_path):
    profile = Profile()
    program = profile.module("/opt/program")
    frames = {name: profile.frame(name, module=program, link_addr=addr)
              for name, addr in (("main", 0x1100), ("work", 0x1200))}
    for stack, weight in STACKS.items():
        profile.sample([frames.get(name, name) for name in stack], weight)
    profile.save(tmp_path / "marked.hst")
    return tmp_path / "marked.hst"


def test_a_gap_counts_with_the_truncated_stacks(marked):
    for facts in (info(marked), report(marked)):
        assert (facts["truncated"], facts["gaps"]) == (4, 3)
    assert "40.0% of the stacks are truncated or have a [gap]" in hotstack("report", marked).stdout
    assert "4 (40.0%), of which 3 with a [gap]" in hotstack("info", marked).stdout


@pytest.mark.parametrize("by", ["function", "module", "file", "line"])
def test_a_gap_has_a_row_of_its_own(marked, by):
    assert weights(report(marked, "--by", by)["rows"])["[gap]"] == (0, 3)


def test_a_gap_cannot_be_hidden(marked):
    assert folded(marked, "--hide", "[gap]") == STACKS


@pytest.mark.parametrize("name", ["folded", "pprof"])
def test_a_gap_survives_an_export_and_a_merge(marked, tmp_path, name):
    hotstack("export", marked, "--format", name, "-o", tmp_path / "exported")
    hotstack("merge", tmp_path / "exported", tmp_path / "exported", "-o", tmp_path / "merged.hst")
    assert folded(tmp_path / "exported") == STACKS
    assert info(tmp_path / "merged.hst")["gaps"] == 6


@pytest.mark.parametrize("name", ["firefox", "speedscope", "callgrind", "svg"])
def test_other_exports_show_a_gap(marked, name):
    assert "[gap]" in hotstack("export", marked, "--format", name).stdout


def test_sp_has_no_marks_and_so_ends_a_stack_at_its_gap(marked):
    exported = hotstack("export", marked, "--format", "sp", text=False).stdout
    assert exported.count(struct.pack("<3Q", 0x1200, 0x1100, 0)) == 6
    assert exported.count(struct.pack("<2Q", 0x1200, 0)) == 4


@only_x86
def test_a_recorded_gap_is_in_the_summary(tmp_path):
    recording = record(tmp_path, compile_program("unwind/hidden_frame.c", tmp_path))
    stacks = [stack[stack.index("main"):][:4] for stack in recording.stacks if "work" in stack]
    assert set(stacks) == {("main", "[gap]", "[generated]", "work")}
    gaps = json.loads(hotstack("info", recording.path, "--json").stdout)["gaps"]
    assert f"{gaps:,} of them with a [gap]" in recording.stderr
    assert "may skip callers at a [gap]" in recording.stderr


@only_x86
def test_threaded_code_gets_no_false_root(tmp_path):
    recording = record(tmp_path, compile_program("unwind/threaded.c", tmp_path))
    for name in ("returns", "last"):
        assert {stack[:2] for stack in recording.stacks if name in stack} == {("[truncated]", name)}
    assert "on a second stack" in recording.stderr


@only_x86
@kernel_sources
@pytest.mark.parametrize("compiler", ["gcc", "gcc -m32", "musl-gcc -static"])
def test_the_return_from_a_signal_is_whole(tmp_path, source, compiler):
    program = compile_program("unwind/signal_storm.c", tmp_path, compiler=compiler)
    recording = record(tmp_path, program, source=source, options=["--rate", "4000"])
    returning = {stack: count for stack, count in recording.stacks.items()
                 if any("sigreturn_[k]" in name for name in stack)}
    if not returning:
        unavailable("needs the right to sample the kernel, and its names")
    # For a few instructions the kernel has put back the stack pointer, and not yet the pc.
    whole = sum(count for stack, count in returning.items() if "storm" in stack)
    assert whole > 0.8 * sum(returning.values())
