"""Names, lines and inlined calls, against llvm-symbolizer and against what the source says."""

import json
import os
import re
from pathlib import Path

import pytest

from support import PROGRAMS, compile_program, compile_text, need, run, tool
from support.naming import (
    Comparison, build_inlined, code_symbols, every_address, inline_chains, name_addresses,
    names_at, symbol_named, system_debug_file,
)
from support.running import unavailable
from support.scenes import only_x86

CHAIN = ("hidden_work", "middle", "innermost")


def library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


@pytest.mark.slow
def test_libc_agrees_with_llvm():
    libc = library("libc.so.6")
    debug_file = system_debug_file(libc)
    comparison = Comparison(libc, code_symbols(debug_file), 10_000, reference=debug_file)
    assert comparison.agreement >= 99.9, comparison
    assert comparison.inlined_share > 5


@pytest.mark.slow
def test_a_large_cxx_library_agrees_with_llvm():
    runtime = library("libasan.so")
    if not runtime.exists() or ".debug_info" not in run("readelf", "-SW", runtime).stdout:
        unavailable("GCC's libasan has no DWARF here")
    comparison = Comparison(runtime, code_symbols(runtime), 10_000)
    assert comparison.agreement >= 99.9, comparison
    assert comparison.inlined_share > 20


@pytest.mark.slow
def test_rust_agrees_with_llvm(tmp_path):
    need("rustc")
    run("rustc", "-O", "-g", PROGRAMS / "names/words.rs", "-o", tmp_path / "words")
    comparison = Comparison(tmp_path / "words", code_symbols(tmp_path / "words"), 10_000)
    assert comparison.agreement >= 99.9, comparison
    assert comparison.inlined_share > 50


def hidden_work_symbols(program):
    return [symbol for symbol in code_symbols(program) if "hidden_work" in symbol.name]


def frames_of_hidden_work(program):
    addresses = every_address(hidden_work_symbols(program))
    return [answer.frames for answer in name_addresses(program, addresses)]


GC = "-DWITH_UNUSED_CODE -ffunction-sections -Wl,--gc-sections"


@pytest.mark.parametrize("compiler", [
    "gcc -gdwarf-2", "gcc -gdwarf-3", "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gdwarf64",
    "gcc -O0", "gcc -m32", "gcc -m32 -gdwarf-4", "gcc -flto", "gcc -gz=zlib", "gcc -no-pie",
    f"gcc {GC}", f"gcc -gdwarf-4 {GC}", "clang -gdwarf-2", "clang -gdwarf-4", "clang -gdwarf-5",
    "clang -gline-tables-only", "clang -flto -fuse-ld=lld", f"clang -fuse-ld=lld {GC}",
    f"clang -gdwarf-4 -fuse-ld=lld {GC}",
])
def test_every_kind_of_dwarf(tmp_path, compiler):
    program = build_inlined(tmp_path, compiler)
    chains = inline_chains(program)
    assert CHAIN in chains
    # llvm-symbolizer takes the lines of discarded code, at address 0, for those of live code.
    if GC in compiler:
        kept = build_inlined(tmp_path, compiler.removesuffix(" -Wl,--gc-sections"), output="kept")
        assert any("discarded" in chain for chain in inline_chains(kept))
        assert frames_of_hidden_work(program) == frames_of_hidden_work(kept)
    else:
        comparison = Comparison(program, hidden_work_symbols(program), 300)
        assert comparison.agreement == 100, comparison


def test_units_with_and_without_aranges(tmp_path):
    other = compile_program("names/other_unit.c", tmp_path, "-c", compiler="clang")
    program = compile_program("names/inlined.c", tmp_path, other)
    assert {CHAIN, ("other_unit", "innermost")} <= inline_chains(program)


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, method):
    program = build_inlined(tmp_path)
    addresses = every_address(code_symbols(program))
    packed = tmp_path / "packed"
    if run("objcopy", f"--compress-debug-sections={method}", program, packed,
           status=None).returncode:
        unavailable(f"objcopy cannot write {method}")
    assert name_addresses(packed, addresses) == name_addresses(program, addresses)


@pytest.mark.parametrize("compiler", ["x86_64-w64-mingw32-gcc", "i686-w64-mingw32-gcc"])
def test_dwarf_in_pe(tmp_path, compiler):
    if run("which", compiler, status=None).returncode:
        pytest.skip(f"{compiler} is not installed")
    program = tmp_path / "inlined.exe"
    sources = [PROGRAMS / "names/inlined.c", PROGRAMS / "names/other_unit.c"]
    run(compiler, "-O2", "-g", *sources, "-o", program)
    start = next(symbol.addr for symbol in code_symbols(program)
                 if "hidden_work" in symbol.name and "cold" not in symbol.name)
    answers = name_addresses(program, range(start, start + 60))
    assert CHAIN in {tuple(frame.name for frame in answer.frames) for answer in answers}


def test_a_pe_with_both_dwarf_and_a_pdb(tmp_path):
    if run("which", "x86_64-w64-mingw32-gcc", status=None).returncode:
        pytest.skip("x86_64-w64-mingw32-gcc is not installed")
    need("clang", "ld.lld")
    objects = [tmp_path / "inlined.o", tmp_path / "other_unit.o"]
    for path, flags in zip(objects, (["-gcodeview"], [])):
        run("clang", "--target=x86_64-w64-mingw32", "-O2", "-g", *flags, "-c",
            PROGRAMS / f"names/{path.stem}.c", "-o", path)
    program = tmp_path / "both.exe"
    libgcc = Path(run("x86_64-w64-mingw32-gcc", "-print-libgcc-file-name").stdout.strip())
    run("clang", "--target=x86_64-w64-mingw32", "-fuse-ld=lld", f"-L{libgcc.parent}", *objects,
        f"-Wl,--pdb={tmp_path}/both.pdb", "-o", program)
    text = re.search(r"\.text +(\w+) +(\w+)", run("objdump", "-h", program).stdout)
    size, start = int(text[1], 16), int(text[2], 16)
    chains = {tuple(frame.name for frame in answer.frames)
              for answer in name_addresses(program, range(start, start + size, 2))}
    assert {CHAIN, ("other_unit", "innermost")} <= chains


def test_clones_go_under_their_function(tmp_path):
    program = build_inlined(tmp_path, "gcc -g0 -O3")
    clones = [symbol for symbol in code_symbols(program) if symbol.name.startswith("hidden_work.")]
    assert any(symbol.name.endswith(".cold") for symbol in clones) and len(clones) > 1
    for symbol in clones:
        assert names_at(program, symbol.addr) == ["hidden_work"]


def test_libc_aliases_give_the_known_name():
    libc = library("libc.so.6")
    symbols = {symbol.name.split("@")[0]: symbol
               for symbol in code_symbols(system_debug_file(libc))}
    wanted = ["malloc", "free", "calloc", "read", "write", "printf", "fopen", "raise", "qsort",
              "pthread_mutex_lock", "clock_gettime", "nanosleep", "mmap", "fwrite"]
    answers = name_addresses(libc, [symbols[name].addr for name in wanted])
    assert [answer.frames[0].name for answer in answers] == wanted
    middles = [symbol.addr + symbol.size // 2 for symbol in symbols.values()]
    everything = name_addresses(libc, middles)
    assert not [frame for answer in everything for frame in answer.frames if "__GI_" in frame.name]


def test_folded_functions_get_one_of_their_names(tmp_path):
    source = """
        volatile int sink;
        __attribute__((noinline)) void first(int x) { sink = x * 77; }
        __attribute__((noinline)) void second(int x) { sink = x * 77; }
        int main(int argc, char **argv) { first(argc); second(argc); return 0; }"""
    program = compile_text(source, tmp_path, "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                           compiler="clang")
    address = symbol_named(program, "first").addr
    assert address == symbol_named(program, "second").addr
    [frame] = name_addresses(program, [address])[0].frames
    assert (frame.name, frame.line) in [("first", 3), ("second", 4)]


def test_stripped_code_does_not_borrow_a_name(tmp_path):
    source = """
        volatile int sink;
        __attribute__((noinline)) static void private_part(int x);
        void exported(int x) { private_part(x); sink = 1; }
        static void private_part(int x) { while (x--) sink = x; }"""
    whole = compile_text(source, tmp_path, "-shared", "-fPIC", "-fno-toplevel-reorder")
    exported, private = symbol_named(whole, "exported"), symbol_named(whole, "private_part")
    assert private.addr > exported.addr
    run("strip", whole, "-o", tmp_path / "stripped")
    assert names_at(tmp_path / "stripped", exported.addr + exported.size - 1) == ["exported"]
    answers = name_addresses(tmp_path / "stripped", every_address([private]))
    assert all(answer == (private.addr, []) for answer in answers)


@pytest.mark.parametrize("compiler", ["x86_64-w64-mingw32-gcc", "i686-w64-mingw32-gcc"])
@pytest.mark.parametrize("flag", ["-fasynchronous-unwind-tables",
                                  "-fno-asynchronous-unwind-tables"])
def test_a_pe_export_does_not_name_the_code_after_it(tmp_path, compiler, flag):
    if run("which", compiler, status=None).returncode:
        pytest.skip(f"{compiler} is not installed")
    (tmp_path / "part.c").write_text("""
        volatile int sink;
        __attribute__((noinline)) static void private_part(int x);
        __declspec(dllexport) void exported(int x) { private_part(x); sink = 1; }
        static void private_part(int x) { while (x--) sink = x; }""")
    whole, stripped = tmp_path / "whole.dll", tmp_path / "stripped.dll"
    run(compiler, "-O2", "-shared", "-fno-toplevel-reorder", flag, tmp_path / "part.c", "-o", whole)
    run(compiler.replace("gcc", "strip"), whole, "-o", stripped)
    starts = {symbol.name.lstrip("_"): symbol.addr for symbol in code_symbols(whole)}
    assert names_at(whole, starts["private_part"] + 4) == ["private_part"]
    assert names_at(stripped, starts["exported"] + 4) == ["exported"]
    answers = name_addresses(stripped, range(starts["private_part"], starts["private_part"] + 16))
    assert not any(answer.frames for answer in answers)


def test_assembly_without_a_size_ends_at_the_next_function(tmp_path):
    source = r"""
        __asm__(".text\n.globl bare_label\nbare_label: nop\nnop\nret\n");
        __attribute__((noinline)) static int after(int x) { return x * 9; }
        int main(int argc, char **argv) { return after(argc); }"""
    whole = compile_text(source, tmp_path, "-g0", "-rdynamic", "-fno-toplevel-reorder")
    run("strip", whole, "-o", tmp_path / "stripped")
    for program in (whole, tmp_path / "stripped"):
        assert names_at(program, symbol_named(whole, "bare_label").addr + 1) == ["bare_label"]
    assert names_at(tmp_path / "stripped", symbol_named(whole, "after").addr) == []


@only_x86
def test_assembly_without_a_size_or_padding_names_only_what_it_leads_to(tmp_path):
    source = r"""
        __asm__(".text\n.p2align 4\n.globl bare_label\n"
                "bare_label: test %edi, %edi\njne second_way\nret\nsecond_way: inc %eax\nret\n"
                "neighbour: xor %eax, %eax\nret\n");
        int main(void) { return 0; }"""
    whole = compile_text(source, tmp_path, "-g0", "-rdynamic")
    run("strip", whole, "-o", tmp_path / "stripped")
    start_addr = symbol_named(whole, "bare_label").addr
    assert names_at(tmp_path / "stripped", start_addr + 5) == ["bare_label"]
    assert names_at(tmp_path / "stripped", start_addr + 8) == []


def test_stubs(tmp_path):
    program = build_inlined(tmp_path)
    listing = run("objdump", "-d", program).stdout
    address = int(re.search(r"^(\w+) <clock@plt>:", listing, re.M)[1], 16)
    assert names_at(program, address + 2) == ["clock@plt"]


@pytest.mark.parametrize("compiler", ["g++", "clang++", "g++ -O0", "g++ -flto"])
def test_cxx_scopes(tmp_path, compiler):
    program = compile_program("names/scopes.cc", tmp_path, compiler=compiler)
    assert ("outer::twice<int>", "outer::helper",
            "outer::(anonymous namespace)::Widget::poke") in inline_chains(program)
    inner = next(symbol for symbol in code_symbols(program) if symbol.name.startswith("_ZZ4main"))
    [frame] = name_addresses(program, [inner.addr])[0].frames
    assert re.fullmatch(r"main::.*::operator\(\)", frame.name)
    source = Path(frame.file).read_text().splitlines()
    assert "auto lambda" in "".join(source[frame.line - 3:frame.line])


def kernel_names(path, addresses):
    text = "".join(f"{address:x}\n" for address in addresses)
    lines = run(tool("name_addresses"), "--kernel", path, input=text).stdout.splitlines()
    return [(row[0], row[1][0] if row[1:] else None) for row in map(json.loads, lines)]


def test_a_list_of_kernel_symbols(tmp_path):
    (tmp_path / "list").write_text(
        "0000000000000000 A fixed_percpu_data\n"
        "ffffffff81000000 T _stext\nffffffff81000000 T startup\n"
        "ffffffff81000100 t work.isra.0\nffffffff81000200 T _etext\n"
        "ffffffffc0002000 t later\t[module]\nffffffffc0001000 t earlier\t[module]\n")
    base = 0xffffffff81000000
    answers = kernel_names(tmp_path / "list", [base - 1, base + 5, base + 0x105, base + 0x205,
                                               0xffffffffc0001001, 0xffffffffd0000000])
    assert [name for _, name in answers] == [None, "startup", "work", None, "earlier", None]
    assert answers[2][0] == base + 0x100
    (tmp_path / "hidden").write_text("0000000000000000 T secret\n" * 100)
    assert kernel_names(tmp_path / "hidden", [base]) == [(base, None)]


def test_the_running_kernel():
    rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    wanted = {row[2]: int(row[0], 16) for row in rows if row[2] in ("schedule", "vfs_read")}
    if not all(wanted.values()) or not wanted:
        unavailable(f"the kernel hides its addresses from user {os.geteuid()}")
    # By any other path, the file is read as a list.
    for path in ("/proc/kallsyms", "/proc/./kallsyms"):
        answers = kernel_names(path, [address + 8 for address in wanted.values()] + [0x1000])
        assert answers == [(address, name) for name, address in wanted.items()] + [(0x1000, None)]
