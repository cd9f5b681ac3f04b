"""Advice names the true cause, and a remedy only if it would work."""

import os
import shutil
import signal
import subprocess

import pytest

from support.growing import samples_so_far
from support.profile_file import Profile
from support.programs import compile_program, compile_text
from support.recording import load
from support.running import HOTSTACK, hotstack, need_root, need_source, run, started, wait_until

SOURCES = ["bpf", "perf", "ptrace"]
WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

DEEP = """
#include <string.h>
#include "work.h"
int main(void)
{
    char padding[256 << 10];
    memset(padding, 1, sizeof padding);
    __asm__ volatile("" : : "r"(padding) : "memory");
    spend(0.05);
}
"""


@pytest.fixture(scope="module")
def spin(tmp_path_factory):
    return compile_program("spin.c", tmp_path_factory.mktemp("spin"))


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    return compile_program("spin.c", tmp_path_factory.mktemp("stripped"), "-s")


def summary(folder, *words, prefix=(), **options):
    return run(*prefix, HOTSTACK, "record", *words, cwd=folder, **options).stderr


def test_the_next_step_fits_the_recording(tmp_path, spin):
    assert summary(tmp_path, spin, "0.05").endswith("hotstack report --tree\n")
    build = f"{spin} 0.05; {spin} 0.05; {spin} 0.05; {spin} 0.05"
    assert summary(tmp_path, "sh", "-c", build).endswith("hotstack report --by process\n")


def test_recorded_wakers_are_pointed_out(tmp_path):
    need_source("bpf")
    advice = summary(tmp_path, "--wall", "--source", "bpf", "sleep", "0.1")
    assert advice.endswith("hotstack report --wakers FUNCTION\n")


def test_an_idle_process_is_pointed_to_stacks(tmp_path):
    with started("sleep", "60") as target:
        advice = summary(tmp_path, "-p", target.pid, "-d", "0.2")
    assert f"add --wall. If it hangs, run hotstack stacks -p {target.pid}\n" in advice


def test_root_is_not_told_to_be_root(tmp_path):
    need_root("the advice is to root")
    need_source("bpf")
    deep = compile_text(DEEP, tmp_path)
    assert "To get them whole, use --source bpf" in summary(tmp_path, "--source", "perf", deep)

    # As in a container.
    advice = summary(tmp_path, deep, prefix=WITHOUT_CAPABILITIES)
    assert "CAP_PERFMON, which this root lacks" in advice
    assert "as root" not in advice.lower() and "--source bpf" not in advice


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_root_without_capabilities_is_told_which_it_lacks(tmp_path, source):
    need_root("the advice is to root")
    need_source(source)
    with started("sleep", "100", user=65534) as target:
        refusal = summary(tmp_path, "--source", source, "-p", target.pid, "-d", "0.1",
                          prefix=WITHOUT_CAPABILITIES, status=125)
    assert "CAP_" in refusal and "sudo" not in refusal and "as root" not in refusal


def test_a_stack_size_that_the_user_lowered_is_the_cause(tmp_path):
    need_source("perf")
    advice = summary(tmp_path, "--source", "perf", "--stack-size", "1k",
                     compile_text(DEEP, tmp_path))
    assert "raise --stack-size" in advice and "root" not in advice


@pytest.mark.parametrize("name, expected", [
    ("python3.11", "not the script's.\n"),
    ("perl5.36-x86_64-linux-gnu", "an interpreter"),
    ("libruby-3.1.so.3.1.2", "an interpreter"),
    ("php-fpm8.2", "an interpreter"),
    ("lua5.4", "an interpreter"),
    ("luarocks", "Get its debug file"),
    ("node_exporter", "Get its debug file"),
])
def test_a_debug_file_is_no_remedy_for_an_interpreter(tmp_path, stripped, name, expected):
    advice = summary(tmp_path, shutil.copy(stripped, tmp_path / name), "0.03")
    assert expected in advice
    assert ("an interpreter" in advice) != ("debug file" in advice)


def test_nor_for_a_program_that_has_no_build_id(tmp_path):
    program = compile_program("spin.c", tmp_path, "-s", "-Wl,--build-id=none")
    advice = summary(tmp_path, program, "0.03")
    assert "keeps its symbols" in advice and "debug file" not in advice


def test_a_pipe_or_a_device_is_not_offered_for_viewing(tmp_path):
    assert "hotstack view" not in summary(tmp_path, "-o", os.devnull, "true")


@pytest.mark.parametrize("kind, remedy", [(0, "(-g)"), (1, "the kernel"), (2, "jitdump")])
def test_only_a_binary_gets_lines_by_being_built_with_them(tmp_path, kind, remedy):
    profile = Profile()
    module = profile.module("/missing")
    profile.modules[module]["kind"] = kind
    profile.sample([profile.frame("work", module=module)], 10)
    listing = hotstack("annotate", profile.save(tmp_path / "a.hst")).stdout
    assert remedy in listing and ("(-g)" in listing) == (kind == 0)


MAPPER = """
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "work.h"
int main(int argc, char **argv)
{
    while (access("stopped", F_OK) != 0)
        spend(0.01);
    for (int i = 0; i < atoi(argv[1]); i++)
        munmap(mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    spend(0.4);
    fclose(fopen("worked", "w"));
    while (access("resumed", F_OK) != 0)
        spend(0.01);
    spend(0.05);
}
"""


@pytest.mark.parametrize("mappings", [0, 100_000])
def test_a_lower_rate_is_no_remedy_for_a_stopped_profiler(tmp_path, mappings):
    need_source("perf")
    program = compile_text(MAPPER, tmp_path)
    with started(HOTSTACK, "record", "--source", "perf", program, mappings, cwd=tmp_path,
                 stderr=subprocess.PIPE) as recorder:
        wait_until(lambda: samples_so_far(tmp_path / "profile.hst", "main"), "samples")
        recorder.send_signal(signal.SIGSTOP)
        (tmp_path / "stopped").touch()
        wait_until((tmp_path / "worked").exists, "the work")
        recorder.send_signal(signal.SIGCONT)
        (tmp_path / "resumed").touch()
        advice = recorder.communicate()[1]
    assert "lost while hotstack was stopped" in advice
    assert "lower --rate" not in advice


def test_ticks_that_the_kernel_skips_are_not_blamed_on_the_ring(tmp_path, spin):
    """All these samples fit in a ring, so any loss is the kernel's own."""
    need_source("perf")
    need_root("to lock a ring of that size while other tests hold theirs")
    advice = hotstack("record", "--source", "perf", "--rate", 50000, "--stack-size", "1k", spin,
                      0.02, cwd=tmp_path).stderr
    losses = [line for line in advice.splitlines() if "samples were lost" in line]
    assert all("the kernel" in line for line in losses)


def test_a_ring_that_ends_full_is_not_blamed_on_the_kernel(tmp_path):
    need_source("perf")
    program = compile_text(MAPPER, tmp_path)
    with started(HOTSTACK, "record", "--source", "perf", "sh", "-c", f"{program} 0; mkdir ended",
                 cwd=tmp_path, stderr=subprocess.PIPE) as recorder:
        wait_until(lambda: samples_so_far(tmp_path / "profile.hst", "main"), "samples")
        recorder.send_signal(signal.SIGSTOP)
        for name in ("stopped", "resumed"):
            (tmp_path / name).touch()
        wait_until((tmp_path / "ended").exists, "the end of the work")
        recorder.send_signal(signal.SIGCONT)
        advice = recorder.communicate()[1]
    assert "lost while hotstack was stopped" in advice


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_with_few_descriptors_it_works_or_says_why_not(tmp_path, spin, source):
    need_source(source)
    successes = 0
    for limit in [*range(6, 40), *(2**power for power in range(6, 13))]:
        result = run("prlimit", f"--nofile={limit}", HOTSTACK, "record", "--source", source,
                     "sh", "-c", f"{spin} 0.03; true", cwd=tmp_path, status=None)
        if result.returncode:
            assert result.returncode == 125
            assert "ulimit -n" in result.stderr or "Too many open files" in result.stderr
            continue
        assert load(tmp_path / "profile.hst").count("_start", "main")
        successes += 1
        if successes == 3:
            break
    assert successes


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_a_low_soft_limit_stays_raised_until_the_file_is_complete(tmp_path, spin, source):
    need_source(source)
    summary(tmp_path, "--source", source, spin, "0.03", prefix=["prlimit", "--nofile=9:"])
    assert load(tmp_path / "profile.hst").count("_start", "main")
