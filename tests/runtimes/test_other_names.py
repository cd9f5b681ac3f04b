"""Names in programs from Zig and from the newest Go."""

import os
import re
import struct

import pytest

from support import PROGRAMS, run
from support.conda import conda_prefix
from support.naming import code_symbols, name_addresses, names_at

CHAIN = ("main.clone", "main.middle", "main.innermost")
GOFUNC_WORD = 40  # in Go 1.26's moduledata


def test_zig_functions_that_are_called_like_suffixes(tmp_path):
    words = ["clone", "part", "cold", "walk"]
    methods = "".join(f"noinline fn {word}(n: *volatile u64) void {{ n.* += {i + 1}; }}\n"
                      for i, word in enumerate(words))
    calls = "".join(f"Tree.{word}(n);" for word in words)
    (tmp_path / "z.zig").write_text(
        f"const Tree = struct {{ {methods} }};\nexport fn go(n: *u64) void {{ {calls} }}")
    run(conda_prefix("zig", "zig=0.15") / "bin/zig", "build-lib", "-dynamic", "-O", "ReleaseFast",
        "-fno-compiler-rt", "-target", "x86_64-linux", "--global-cache-dir", "cache", "z.zig",
        cwd=tmp_path)
    library = tmp_path / "libz.so"
    names = {names_at(library, symbol.addr)[0] for symbol in code_symbols(library)}
    assert {f"z.Tree.{word}" for word in words} <= names


def build_go(folder, *flags, **environment):
    go = conda_prefix("go-1.26", "go-nocgo=1.26") / "bin/go"
    program = folder / "chain"
    run(go, "build", *flags, "-o", program, PROGRAMS / "names/chain.go",
        env={**os.environ, "GOFLAGS": "-buildvcs=false", "GOTOOLCHAIN": "local", **environment})
    listing = run(go, "tool", "nm", program).stdout
    return program, int(re.search(r"(\w+) T main\.clone", listing)[1], 16)


def answers_in(program, start_addr):
    return [answer.frames for answer in name_addresses(program, range(start_addr, start_addr + 48))]


def test_go_1_26(tmp_path):
    answers = answers_in(*build_go(tmp_path))
    assert CHAIN in {tuple(frame.name for frame in frames) for frames in answers}


def change_module(program, change):
    """Rewrites the words of moduledata from `gofunc` on."""
    offset = re.search(r"\.go\.module +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1]
    place = int(offset, 16) + 8 * GOFUNC_WORD
    data = bytearray(program.read_bytes())
    words = change(list(struct.unpack_from("8Q", data, place)))
    struct.pack_into(f"{len(words)}Q", data, place, *words)
    program.write_bytes(data)


def test_go_with_the_moduledata_of_1_27(tmp_path):
    program, start_addr = build_go(tmp_path)
    before = answers_in(program, start_addr)
    # Go 1.27 has itaboffset, itabsize and rodata there.
    change_module(program, lambda words: [0x2000, 0x400, start_addr, *words])
    assert answers_in(program, start_addr) == before


@pytest.mark.parametrize("shift", [-(1 << 20), 1 << 30])
def test_go_with_unknown_moduledata_gives_no_wrong_lines(tmp_path, shift):
    program, start_addr = build_go(tmp_path)
    before = answers_in(program, start_addr)
    change_module(program, lambda words: [words[0] + shift])
    for right, found in zip(before, answers_in(program, start_addr)):
        if len(right) > 1:
            assert [(frame.name, frame.line) for frame in found] == [("main.clone", 0)]
        else:
            assert found == right
