"""Each layout that HotSpot has had, and the hard cases on Debian's JDK."""

import json
import os
import re
import subprocess
from collections import Counter

import pytest

from support.conda import conda_prefix
from support.java_scripts import (JAVA, UNSETTLED, JavaGraph, build_programs, check_churn,
                                  check_shapes, future_java, is_named)
from support.programs import PROGRAMS
from support.recording import record
from support.running import need, run, started, unavailable
from support.script_graph import frames_by_line
from support.tolerance import statistical

# Debian has 17. JAVA_VERSIONS="9 10 20 22 23" tries the others that conda-forge has.
VERSIONS = os.environ.get("JAVA_VERSIONS", "8 11 21 24 25").split()
FAST = ["--rate", "5000"]


def java_of(version):
    if version == "debian":
        need("java")
        return "java"
    return conda_prefix(f"jdk-{version}", "--no-deps", f"openjdk={version}") / "bin/java"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return build_programs(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return JavaGraph(UNSETTLED, seconds=0.6).build(tmp_path_factory.mktemp("graph"))


@pytest.mark.parametrize("version", VERSIONS)
def test_no_stack_is_impossible_while_code_is_compiled_and_deoptimized(tmp_path, graph, version):
    graph.run(tmp_path, java_of(version), options=FAST)


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_are_those_that_java_itself_gives(tmp_path, classes, version):
    check_shapes(tmp_path, classes, java_of(version))


def test_stacks_of_kotlin_are_those_that_java_itself_gives(tmp_path):
    """Java hides the frames of lambdas' classes, which have no file. It gives -1 for no line."""
    java = java_of("debian")
    kotlin = conda_prefix("kotlin", "--no-deps", "kotlin=2.3.20") / "libexec/kotlin"
    run(kotlin / "bin/kotlinc", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-d", tmp_path,
        PROGRAMS / "kotlin/shapes.kt", timeout=300)
    recording = record(tmp_path, java, "-cp", f"{tmp_path}:{kotlin}/lib/kotlin-stdlib.jar",
                       "demo.ShapesKt")
    expected = [(name, file, max(int(line), 0))
                for name, file, line in map(str.split, recording.stdout.splitlines())]
    whole = 0
    for stack, count in frames_by_line(recording.path).items():
        own = [(frame.function, os.path.basename(frame.file), frame.line) for frame in stack
               if frame.file.endswith(".kt")]
        names = [name for name, _, _ in own]
        if "demo.ShapesKt.spin" in names and is_named(stack):
            assert own[:names.index("demo.ShapesKt.spin")] == expected
            whole += count
    with statistical():
        assert whole >= 20


@pytest.mark.parametrize("version, flag", [
    ("8", "-Xint"), ("25", "-Xint"), ("debian", "-XX:TieredStopAtLevel=1"),
    ("debian", "-XX:+UseShenandoahGC"), ("25", "-XX:+UseZGC")])
def test_each_tier_and_each_kind_of_barrier(tmp_path, graph, version, flag):
    graph.run(tmp_path, java_of(version), flag, "-Xmx64m", options=FAST)


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_an_ordinary_user_has_java_frames(tmp_path, source):
    if os.geteuid() != 0:
        unavailable("only root can become another user")
    graph = JavaGraph(JAVA, seconds=0.4).build(tmp_path)
    recording = record(tmp_path, java_of("debian"), "Graph", source=source, as_nobody=True)
    graph.check(recording.path, least_samples=50)


@pytest.mark.parametrize("version", ["8", "25"])
def test_an_unloaded_class_never_lends_its_address_to_another_name(tmp_path, classes, version):
    check_churn(tmp_path, classes, java_of(version), options=FAST)


def test_swept_code_never_lends_its_address_to_another_name(tmp_path, classes):
    flags = ["-XX:SweeperThreshold=0.00001", "-Xmn64m", "-Xcomp", "-XX:-TieredCompilation",
             *(f"-XX:CompileCommand=compileonly,Swept::{name}"
               for name in ["steady", "early", "late"])]
    recording = record(tmp_path, "sh", "-c", 'exec "$@" $PPID', "sh", java_of("debian"), *flags,
                       "-cp", classes, "Swept", options=["--rate", "200"])
    assert not recording.count("Swept.runEarly", "Swept.late")
    with statistical():
        assert recording.count("[unknown java]") >= 5 and not recording.count("Swept.steady")
        assert share_before("are [truncated] at Java code", recording) > 5
        assert share_before("stop", recording) < 5


def test_freed_code_never_takes_the_name_of_a_stub_in_its_place(tmp_path, classes):
    recording = record(tmp_path, "sh", "-c", 'exec "$@" $PPID', "sh", java_of("25"), "-Xmn64m",
                       "-XX:-TieredCompilation", "-Xbatch", "-cp", classes, "Replaced",
                       options=["--rate", "500"])
    assert not recording.count("[truncated]", "I2C/C2I adapters")
    with statistical():
        assert recording.count("[truncated]", "[unknown java]") >= 5


def test_an_attach_to_another_namespace_has_java_frames(tmp_path):
    need("unshare")
    if os.geteuid() != 0:
        unavailable("only root can make the namespaces")
    graph = JavaGraph(JAVA, seconds=60).build(tmp_path)
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    script = ('mount --rbind "$(dirname "$(dirname "$(realpath "$(command -v java)")")")" hidden'
              " && exec hidden/bin/java Graph")
    with started("unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script, cwd=tmp_path,
                 stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        inner = run("pgrep", "--parent", target.pid).stdout.strip()
        recording = record(tmp_path, options=["-p", inner, "-d", "0.5"])
    graph.check(recording.path, least_samples=20)


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
def test_a_sleeping_thread_has_java_frames(tmp_path, classes, source):
    recording = record(tmp_path, java_of("debian"), "-cp", classes, "Shapes", "sleep",
                       source=source, options=["--wall"])
    with statistical():
        assert recording.count("Shapes.main", "Shapes.spin", "java.lang.Thread.sleep") >= 250


def test_an_inlined_loop_has_its_own_frame_and_no_more_than_its_time(tmp_path, classes):
    """`cheap` holds the next safepoint after all of `costly`, which has none."""
    recording = record(tmp_path, java_of("debian"), "-cp", classes, "Inlined", options=FAST)
    with statistical():
        assert recording.count("Inlined.cheap") < 0.2 * recording.count("Inlined.biased")
        assert recording.count("Inlined.loop") > 0.8 * recording.count("Inlined.looping")


def share_before(words, recording):
    """The percentage that the summary gives for such stacks, or 0."""
    summary = " ".join(recording.stderr.split())
    found = re.search(r"([\d.]+)% of stacks " + re.escape(words), summary)
    return float(found[1]) if found else 0


@pytest.mark.parametrize("version", ["21", "25"])
def test_the_summary_says_why_a_virtual_thread_is_truncated(tmp_path, classes, version):
    recording = record(tmp_path, java_of(version), "-cp", classes, "Parked")
    truncated = recording.share("[truncated]", "Parked.descend")
    with statistical():
        assert truncated > 20
        assert abs(share_before("are [truncated] in a virtual thread", recording) - truncated) < 3
        assert share_before("stop", recording) < 5


def test_the_summary_gives_the_share_that_may_lack_inlined_methods(tmp_path, classes):
    plain = record(tmp_path, java_of("debian"), "-cp", classes, "Inlined")
    exact = record(tmp_path, java_of("debian"), "-XX:+UnlockDiagnosticVMOptions",
                   "-XX:+DebugNonSafepoints", "-cp", classes, "Inlined")
    assert not share_before("end in compiled code", exact)
    with statistical():
        assert share_before("end in compiled code", plain) > 20
        assert exact.count("Inlined.costly") > 0.5 * exact.count("Inlined.biased")


def test_the_share_of_each_method_is_that_which_jfr_finds(tmp_path):
    graph = JavaGraph(UNSETTLED, seconds=2).build(tmp_path)  # JFR takes few samples
    java = java_of("25")
    recording = graph.run(tmp_path, java, "-XX:StartFlightRecording:filename=own.jfr,settings=none,"
                          "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms",
                          "-XX:TieredStopAtLevel=1")
    printed = run(java.with_name("jfr"), "print", "--json", "--stack-depth", "64",
                  tmp_path / "own.jfr").stdout
    theirs, ours = Counter(), Counter()
    for event in json.loads(printed)["recording"]["events"]:
        frames = event["values"]["stackTrace"]["frames"]
        theirs.update({frame["method"]["name"] for frame in frames})
    for stack, count in frames_by_line(recording.path).items():
        if is_named(stack) and stack[-1].file.endswith(".java"):
            ours.update(dict.fromkeys({frame.function.split(".")[-1] for frame in stack}, count))
    with statistical():
        for name in [name for name in theirs if name.startswith("step")]:
            assert abs(theirs[name] / theirs["drive"] - ours[name] / ours["drive"]) < 0.2, name


def test_only_a_version_that_is_too_new_is_told_to_add_flags(tmp_path, classes):
    recording = record(tmp_path, *future_java(tmp_path), "-cp", classes, "Inlined")
    assert "Java 99" in recording.stderr and "does not know that version" in recording.stderr
    assert "-XX:+DumpPerfMapAtExit" in recording.stderr
    assert not recording.count("Inlined.main")
