"""Linkage-table entries and unusual layouts get the right names."""

import re

import pytest
from support import compile_text, need, record, run, tool
from support.scenes import turns
from support.tolerance import statistical

SOURCE = """
int alpha(int), beta(int), gamma_(int);
void *taken(void) { return beta; }
int entry(int x) { return alpha(x) + beta(x) + gamma_(x); }
"""


@pytest.mark.parametrize("compiler", [
    "gcc", "gcc -m32", "gcc -Wl,-z,now", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -fuse-ld=mold",
    "gcc -m32 -fuse-ld=mold", "clang -fuse-ld=lld", "clang -m32 -fuse-ld=lld",
    "clang --target=aarch64-linux-gnu -fuse-ld=lld",
    "clang --target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard -Wl,-z,pac-plt",
])
def test_each_call_goes_to_the_stub_of_its_callee(tmp_path, compiler):
    need("llvm-objdump", "mold", "ld.lld")
    library = compile_text(SOURCE, tmp_path, "-nostdlib", "-shared", "-fPIC", "-O0",
                           compiler=compiler)
    listing = run("llvm-objdump", "--disassemble-symbols=entry", library).stdout
    targets = re.findall(r"\t(?:call[lq]?|bl)\t(0x\w+)", listing)[-3:]
    run("strip" if "aarch64" not in compiler else "llvm-strip", library)
    named = run(tool("name_addresses"), library, input="\n".join(targets) + "\n").stdout
    assert re.findall(r"\w+@plt", named)[::2] == ["alpha@plt", "beta@plt", "gamma_@plt"], named


# The second segment lies far off in memory. lld packs both into one page of the file.
@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_each_of_two_code_segments_has_its_own_names(tmp_path, linker, position):
    program = compile_text("""
        #include "work.h"
        KEPT __attribute__((section("distant"))) void far_off(void) { spend(0.1); }
        KEPT void near_by(void) { spend(0.1); }
        int main(void) { near_by(); far_off(); }""", tmp_path, position, f"-fuse-ld={linker}",
                           "-Wl,--section-start=distant=0x5000000")
    assert len(re.findall(r"LOAD.* R E ", run("readelf", "-lW", program).stdout)) >= 2
    recording = record(tmp_path, program)
    assert turns(recording, "near_by", "far_off") == ["near_by", "far_off"]
    with statistical():
        assert recording.share("main", "far_off") == pytest.approx(50, abs=8)
        assert recording.share("main", "near_by") == pytest.approx(50, abs=8)
