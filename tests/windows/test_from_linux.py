"""The Linux build profiles Windows programs that run under Wine."""

import subprocess

import pytest

from support.recording import record
from support.running import started
from support.tolerance import statistical
from windows.wine import GCC_32, GCC_64, compile_exe, loader_for

# The absolute address gives 32-bit code something to relocate.
LIBRARY = """
volatile long counter;
__declspec(dllexport) void in_library(void) { for (counter = 0; counter < 1000000; counter++); }
"""
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
void in_library(void);
__attribute__((noinline)) void in_program(int ms) { while (clock() < ms) in_library(); }
int main(int argc, char **argv) { puts("ready"); fflush(stdout); in_program(atoi(argv[1])); }
"""


def build(folder, compiler):
    """With 512-byte alignment Wine cannot map the code, and reads it into anonymous memory. Both
    files ask for one address, so the library is moved."""
    flags = ["-Wl,--file-alignment=512,--image-base=0x400000"]
    (folder / "library.c").write_text(LIBRARY)
    (folder / "program.c").write_text(PROGRAM)
    library = compile_exe(folder / "library.c", folder / "library.dll", "-shared", *flags,
                          compiler=compiler)
    return compile_exe(folder / "program.c", folder / "program.exe", library, *flags,
                       compiler=compiler)


def assert_named(recording):
    with statistical():
        assert recording.count("main", "in_program", "in_library") > 50


@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
def test_code_that_wine_reads_into_memory(tmp_path, source):
    program = build(tmp_path, GCC_64)
    assert_named(record(tmp_path, loader_for(program), program, "1000", source=source))


def test_a_relocated_32_bit_library(tmp_path):
    program = build(tmp_path, GCC_32)
    assert_named(record(tmp_path, loader_for(program), program, "1000"))


def test_an_attach(tmp_path):
    program = build(tmp_path, GCC_64)
    with started(loader_for(program), program, "100000", stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        assert_named(record(tmp_path, options=["-d", "0.7", "-p", target.pid]))
