"""The programs that tests/toolchains/build makes with other C libraries, headers and tools."""

import re

import pytest
from support import (
    ROOT, CallGraph, compile_program, compile_text, load, need, need_source, record, run,
    statistical,
)
from support.profile_file import load as load_file
from support.profiler_options import assert_options_are_read
from support.spans import INCLUDE

MUSL = ROOT / "build/musl/hotstack"
OLDEST = ROOT / "build/oldest/hotstack"
GRAPH = CallGraph()
# Debian's libgcc wants a newer glibc's function, to throw exceptions. And this libpthread.a is one
# object, so the function that others would leave out is hidden.
STATIC = "-static -Wl,--defsym=_dl_find_object=abort,--wrap=pthread_getcpuclockid"
SPANS_OF_TWO_THREADS = """
#include <pthread.h>
#include <unistd.h>
#include <hotstack_marks.h>
static void *serve(void *is_main)
{
    hst_span_begin(is_main ? "main" : "worker");
    usleep(300000);
    hst_span_end();
    return 0;
}
int main(void)
{
    pthread_t worker;
    pthread_create(&worker, 0, serve, 0);
    serve(&worker);
    return pthread_join(worker, 0);
}
"""

each_build_and_source = pytest.mark.parametrize(
    "program, source",
    [(MUSL, "perf"), (MUSL, "ptrace"), (OLDEST, "bpf"), (OLDEST, "perf"), (OLDEST, "ptrace")],
    ids=lambda value: value if isinstance(value, str) else value.parent.name)


def test_each_build_has_the_c_library_that_it_should():
    assert "ld-musl" in run("readelf", "--segments", MUSL).stdout
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", OLDEST).stdout)
    assert max(map(int, versions)) <= 17


@each_build_and_source
def test_stacks(tmp_path, program, source):
    need_source(source)
    graph = compile_text(GRAPH.source(), tmp_path, "-fomit-frame-pointer")
    run(program, "record", "--source", source, "-o", "profile.hst", "--", graph, 0.4, cwd=tmp_path)
    recording = load(tmp_path / "profile.hst")
    verdicts = GRAPH.tally(recording.stacks)
    assert recording.info["source"] == source
    assert verdicts["impossible"] == 0
    assert "node_" in run(program, "report", "profile.hst", cwd=tmp_path).stdout
    with statistical():
        assert verdicts["right"] > 100
        assert recording.whole_share > 97


@each_build_and_source
def test_self_test(program, source):
    need_source(source)
    run(program, "doctor", "--self-test", "--source", source)


@pytest.mark.parametrize("compiler", [
    "gcc", f"gcc {STATIC}", f"clang {STATIC}", f"g++ -x c++ {STATIC}"])
def test_spans_keep_their_threads_with_the_oldest_glibc(tmp_path, compiler):
    prefix = run(ROOT / "scripts/conda-prefix", "sysroot-2.17", "sysroot_linux-64=2.17").stdout
    sysroot = f"{prefix.strip()}/x86_64-conda-linux-gnu/sysroot"
    program = compile_text(SPANS_OF_TWO_THREADS, tmp_path, INCLUDE, f"--sysroot={sysroot}",
                           f"-B{sysroot}/usr/lib64", compiler=compiler)
    profile = load_file(record(tmp_path, program).path)
    tids = {name: profile.threads[thread]["tid"] for thread, _, name, *_ in profile.spans}
    assert tids["main"] == profile.processes[-1]["pid"] != tids["worker"]


def test_profiler_options_with_musl():
    assert_options_are_read(lambda *words, **options: run(MUSL, "profiler", *words, **options))


def test_old_headers_do_not_hold_back_a_newer_kernel(tmp_path):
    need("strace")
    need_source("perf")
    spin = compile_program("spin.c", tmp_path)
    run("strace", "-f", "-v", "-o", "calls", OLDEST, "record", "--source", "perf",
        "--no-children", "--", spin, 0.1, cwd=tmp_path)
    calls = (tmp_path / "calls").read_text()
    for feature in ("pidfd_open(", "openat2(", "RESOLVE_NO_MAGICLINKS", "build_id=1",
                    "inherit_thread=1"):
        assert feature in calls


def test_our_kernel_constants_are_those_of_new_headers(tmp_path):
    header = (ROOT / "src/os/linux/kernel_abi.h").read_text()
    # Those outside any condition have names of our own, and are newer than Debian's headers.
    conditional = "".join(re.findall(r"^#if.*?^#endif", header, re.MULTILINE | re.DOTALL))
    constants = re.findall(r"^#define (\w+) (.+)", conditional, re.MULTILINE)
    assert len(constants) > 10
    includes = re.findall(r"^#include <.+>", header, re.MULTILINE)
    checks = [f'_Static_assert({name} == ({value}), "{name}");' for name, value in constants]
    compile_text("\n".join([*includes, *checks]), tmp_path, "-D_GNU_SOURCE", "-c")


def test_a_newer_capstone_disassembles(tmp_path):
    spin = compile_program("spin.c", tmp_path)
    run(OLDEST, "record", "--", spin, 0.2, cwd=tmp_path)
    assert re.search(r"\bret\b", run(OLDEST, "annotate", "--asm", cwd=tmp_path).stdout)
