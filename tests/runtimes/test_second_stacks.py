"""Stacks whose callers are on another stack, fibers, and generated code with no frame."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import PROGRAMS, compile_program, need, record, run, statistical, tool
from support.conda import conda_prefix
from support.handover import UNPRIVILEGED, need_handover, record_by
from support.naming import code_symbols
from support.recording import is_whole
from support.running import started
from support.scenes import attached, built, every_source, only_x86
from support.script_graph import frames_by_line
from support.second_stacks import (GO_SCENES, assert_go_callers_are_true,
                                   assert_grown_callers_are_true, build_go,
                                   is_start_of_any, scenes_not_joined)

STOP_NOTE = "For callers on a second stack, ptrace paused"
following_sources = pytest.mark.parametrize("source", ["bpf", "ptrace", "handover"])


@pytest.fixture(scope="module", params=["the system's", "1.26"])
def go(request):
    need("go")
    return conda_prefix("go-1.26", "go-nocgo=1.26") / "bin/go" if request.param == "1.26" else "go"


@pytest.fixture(scope="module")
def switches(go, tmp_path_factory):
    return build_go(go, tmp_path_factory.mktemp("go") / "switches")


@following_sources
def test_go_works_under_the_goroutine_that_asked(tmp_path, switches, source):
    recording = record_by(source, tmp_path, switches, 0.12, *GO_SCENES, options=["-r", 2000])
    assert_go_callers_are_true(recording)
    with statistical():
        assert scenes_not_joined(recording, GO_SCENES) == []
        assert recording.whole_share > 90


@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_a_goroutine_is_copied_to_its_top(tmp_path, switches, source):
    # At 400 KB, it is deeper than either source copies of a stack whose end it does not know.
    recording = record(tmp_path, switches, 0.3, "deep", source=source)
    for stack in filter(is_whole, recording.stacks):
        assert "main.compute" not in stack or stack.count("main.computeBelow") == 401
    with statistical():
        assert recording.count("main.play", "main.compute") > 0.7 * recording.count("main.compute")


def test_perf_events_alone_mark_what_go_has_left(tmp_path, switches):
    recording = record(tmp_path, switches, 0.1, *GO_SCENES, source="perf")
    assert_go_callers_are_true(recording)
    assert STOP_NOTE not in recording.stderr
    with statistical():
        assert "callers on a second stack" in recording.stderr


def test_the_collectors_workers_have_the_callers_that_a_copy_shows(tmp_path, switches):
    def callers(source):
        """With their lines, but for the first, whose return address follows no call."""
        path = record(tmp_path, switches, 0.2, "mark", source=source).path
        found = Counter()
        for stack, count in frames_by_line(path).items():
            names = [frame.function for frame in stack]
            if "runtime.gcBgMarkWorker.func2" in names:
                found[names[0], *stack[1:names.index("runtime.gcBgMarkWorker.func2")]] += count
        return found

    deduced, copied = callers("perf"), callers("ptrace")
    with statistical():
        assert deduced.total() > 20
        assert list(deduced) == [copied.most_common(1)[0][0]]
        assert next(iter(deduced))[0] == "runtime.goexit"


def test_plain_go_is_not_stopped(tmp_path, switches):
    recording = record_by("handover", tmp_path, switches, 0.3, "plain")
    with statistical():
        assert STOP_NOTE not in recording.stderr
        assert recording.whole_share > 90


@pytest.mark.parametrize("linker, uses_cgo", [("internal", "0"), ("external", "1")])
def test_stripped_go(tmp_path, go, linker, uses_cgo):
    program = build_go(go, tmp_path / "switches", f"-ldflags=-s -w -linkmode={linker}",
                       CGO_ENABLED=uses_cgo)
    scenes = ["system", "grow", "clock"]
    recording = record(tmp_path, program, 0.15, *scenes, options=["-r", 2000])
    for stack in filter(is_whole, recording.stacks):
        assert "runtime.Stack.func1" not in stack or "main.printStack" in stack
    with statistical():
        assert scenes_not_joined(recording, scenes) == []
        assert recording.whole_share > 90


@every_source
def test_a_wait_in_c_after_an_attach(tmp_path, switches, source):
    with (started(switches, 100, "sleep") as target,
          attached(tmp_path, source, target, options=["--wall", "-d", 0.4]) as profiler):
        recording = profiler.finish()
    assert_go_callers_are_true(recording)
    with statistical():
        assert recording.count("main.callSleep", "c_sleep") > 0.8 * recording.count("c_sleep") > 100


def test_an_ordinary_user_attaches_to_go(tmp_path, switches):
    need_handover()
    with (started(*UNPRIVILEGED, switches, 0.5, "c") as target,
          attached(tmp_path, None, target, prefix=UNPRIVILEGED) as profiler):
        recording = profiler.finish()
    assert_go_callers_are_true(recording)
    with statistical():
        assert STOP_NOTE in recording.stderr
        assert scenes_not_joined(recording, ["c"]) == []
        assert recording.whole_share > 80


@following_sources
def test_grown_stacks(tmp_path, source):
    recording = record_by(source, tmp_path, built("stacks/grown.c", "-fno-ipa-icf"), 0.3)
    assert_grown_callers_are_true(recording)
    with statistical():
        assert recording.whole_share > 75
        assert min(recording.share(root, "first_leaf") for root in ("main", "start_thread")) > 10


OCAML_PATHS = [["entry", "plain", "burn"], ["entry", "hashes"], ["entry", "churn"],
               ["entry", "outer", "handle", "inner", "handle", "plain", "burn"],
               ["in_domain", "burn"]]


@pytest.fixture(scope="module")
def effects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ocaml")
    root = conda_prefix("ocaml", "ocaml=5.3")
    shutil.copy(PROGRAMS / "stacks/effects.ml", folder)
    run(root / "bin/ocamlopt", "-g", "-ccopt", "-no-pie", "-cc", "gcc", "effects.ml", "-o",
        "effects", cwd=folder,
        env={**os.environ, "PATH": f"{root}/bin:{os.environ['PATH']}", "CONDA_OCAML_AS": "as",
             "CONDA_OCAML_CC": "gcc", "OCAMLLIB": str(root / "lib/ocaml")})
    return folder / "effects"


@following_sources
def test_ocaml(tmp_path, effects, source):
    recording = record_by(source, tmp_path, effects)
    known = {name for path in OCAML_PATHS for name in path}
    callers = set()
    for stack in filter(is_whole, recording.stacks):
        names = [re.sub(r"camlEffects\W(\w+?)(_\d+)?$", r"\1", name) for name in stack]
        assert is_start_of_any([name for name in names if name in known], OCAML_PATHS), stack
        callers |= {(caller, work) for caller in known & set(names) for work in names}
    with statistical():
        assert {("outer", "burn"), ("hashes", "caml_hash"), ("hashes", "caml_c_call"),
                ("churn", "caml_call_gc"), ("in_domain", "start_thread")} <= callers
        assert recording.whole_share > 90


@only_x86
@every_source
def test_boost_fibers(tmp_path, source):
    program = compile_program("stacks/fibers.cc", tmp_path, "-lboost_context")
    recording = record(tmp_path, program, source=source)
    for stack in recording.stacks:
        if "in_fiber" in stack:
            assert stack[0] == "make_fcontext" and stack[stack.index("in_fiber") - 1] == "body"
        if "jump_fcontext" in stack and is_whole(stack):
            assert ("main" in stack) != ("body" in stack), stack
    with statistical():
        assert min(recording.count(name, "jump_fcontext") for name in ("main", "body")) > 5
        assert recording.whole_share > 97


def test_d_names_and_fibers(tmp_path):
    need("ldc2")
    run("ldc2", "-O", PROGRAMS / "stacks/fibers.d", cwd=tmp_path)
    recording = record(tmp_path, tmp_path / "fibers")
    work = ("fibers.job", "fibers.Grid!(int).Grid.relax")
    stacks = [stack[:stack.index(work[1]) + 1] for stack in recording.stacks if work[1] in stack]
    assert all(is_whole(stack) and stack[-2:] == work for stack in stacks)
    assert {stack[0] for stack in stacks} == {"_start", "fiber_entryPoint"}
    assert any("D main" in stack for stack in stacks)


def test_every_function_of_the_d_library():
    need("ldc2", "c++filt")
    archive = run("gcc", "-print-file-name=libphobos2-ldc.a").stdout.strip()
    names = sorted({symbol.name for symbol in code_symbols(archive)
                    if re.fullmatch(r"_D\d\w+", symbol.name)})
    assert len(names) > 3000
    text = "".join(f"{name}\n" for name in names)
    ours = [line.split("\t")[1] for line in
            run(tool("demangle_names"), input=text).stdout.splitlines()]
    assert [name for name in ours if name.startswith("_D")] == []

    def without_qualifiers(name):
        return re.sub(r" |\b(const|shared|immutable|inout|pure|nothrow|return|scope|ref)\b|@\w+"
                      r"|(?<=\d)(uL|u|L)\b", "", name)

    # c++filt gives up on some, and spells characters, control codes and copy constructors its way.
    pairs = [(without_qualifiers(mine), without_qualifiers(theirs)) for mine, theirs in
             zip(ours, run("c++filt", "-s", "dlang", input=text).stdout.splitlines())
             if not re.search(r"^_D|'|\\|this\(this\)", theirs)]
    assert len(pairs) > 0.8 * len(names)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@only_x86
@every_source
def test_luajit_traces(tmp_path, source):
    need("luajit")
    recording = record(tmp_path, "luajit", PROGRAMS / "stacks/traces.lua", source=source)
    depths = set()
    for stack in filter(is_whole, recording.stacks):
        if "[generated]" in stack:
            depths.add(stack.index("[generated]") - stack.index("lua_pcall"))
    # The chunk's own, then one with the interpreter between, and then with string.gsub too.
    assert depths <= {1, 2, 3}
    with statistical():
        assert depths == {1, 2, 3}
        assert recording.whole_share > 95


TRAMPOLINES = """
import os
def inner():
    for i in range(3000000): pass
def by_exec(): exec("inner()")
by_exec()
print(os.getpid())
"""


@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_python_trampolines(tmp_path, option):
    python = conda_prefix("python-3.13", "python=3.13") / "bin/python3"
    recording = record(tmp_path, python, "-X", option, "-c", TRAMPOLINES)
    for name in (f"perf-{int(recording.stdout)}.map", f"jit-{int(recording.stdout)}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)
    calls = {(is_whole(stack), *re.findall(r"py::([^:]+)", ";".join(stack)))
             for stack in recording.stacks if any("py::inner" in name for name in stack)}
    assert {call for call in calls if call[0]} == {
        (True, "<module>", "by_exec", "<module>", "inner")}
    with statistical():
        assert recording.whole_share > 95
