"""hotstack_marks.h builds for macOS, and the mach source reads a segment from the stand-in."""

import re

import pytest

from macos.building import ARCHES, build, conda
from macos.stand_in import MAIN, PID, PLUGIN_ADDRESS, Mac, about
from support.running import ROOT, run
from support.spans import span_report

BEGIN, END, MARK, PAUSE, RESUME = range(1, 6)


def marked(arch):
    return build(arch, "libmarked.dylib", "marked.c", "-O2")


def anchor_offset(library):
    sections = run("llvm-objdump", "--section-headers", library).stdout
    return int(re.search(r"__hstmark +\w+ (\w+)", sections)[1], 16)


@pytest.mark.parametrize("arch", ARCHES)
def test_the_header_agrees_with_the_systems(arch):
    checks = """#include "hotstack_marks.h"
        #include <pthread.h>
        #include <sys/mman.h>
        #include <time.h>
        _Static_assert(CLOCK_UPTIME_RAW == 8 && MAP_ANON == HST_MARKS_ANONYMOUS, "");
        _Static_assert(MAP_SHARED == 1 && (MAP_PRIVATE | MAP_FIXED) == 0x12, "");"""
    headers = conda("zig", "zig=0.15") / "lib/zig/libc/include/any-macos-any"
    run("clang", f"--target={arch}-apple-macos11", "-fsyntax-only", "-Wall", "-Werror",
        "-nostdlibinc", "-isystem", headers, f"-I{ROOT}/include", "-xc", "-", input=checks)
    assert anchor_offset(marked(arch))


def test_spans_and_a_pause_outlive_the_process(tmp_path):
    mac, library = Mac(tmp_path), marked("arm64")
    mac.start()
    mac.at(0, ("image", library, PLUGIN_ADDRESS), ("load", PID, PLUGIN_ADDRESS, library))
    mac.at(20, ("marks", PLUGIN_ADDRESS + anchor_offset(library)))
    for time_ms, kind in (50, PAUSE), (150, RESUME), (200, BEGIN), (250, MARK), (500, END):
        mac.at(time_ms, ("call", PID, MAIN, kind, "request"))
    mac.at(500, ("exit", PID, 0))
    mac.run()
    rows, losses = span_report(mac.profile)
    assert (rows["request"]["count"], rows["mark: request"]["count"], losses) == (1, 1, {})
    assert rows["request"]["total"] == about(300)
    assert mac.weight("start;main") == about(400)
    assert mac.info()["cpu_s"] == pytest.approx(0.4, abs=0.01)
