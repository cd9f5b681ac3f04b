"""Names 10,000 addresses in a program with over 100 MB of DWARF, beside llvm-symbolizer.

Compiling that much C++ would take many minutes, so the program is linked from copies of two
optimised units, one by GCC and one by clang, each with its symbols made local and a namespace
renamed, so that the names differ too.
"""

import random
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from figures import PROGRAMS, TOOLS, Usage, compare, measure, show, with_cache

NAMER = TOOLS / "print_frames"
WANTED_DWARF_BYTES = 130_000_000  # before the linker merges equal strings
ADDRESS_COUNT = 10_000
ROUNDS = 3
SETTLING_S = 0.2  # a file that has only just been written is not cached


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def dwarf_bytes(image: Path) -> int:
    rows = re.findall(r"^\.debug_\w+ +(\d+)", output_of("size", "-A", image), re.M)
    return sum(int(size) for size in rows)


def build_program(folder: Path) -> Path:
    units = [folder / "g++.o", folder / "clang++.o"]
    for unit in units:
        flags = ["-fno-gnu-unique"] if unit.stem == "g++" else []
        output_of(unit.stem, "-std=c++17", "-O2", "-g", "-fno-pic", *flags, "-c",
                  PROGRAMS / "names/library_user.cc", "-o", unit)
        output_of("objcopy", "--remove-section=.group", "--keep-global-symbol=none", unit)
    copies = []
    for number in range(-(-WANTED_DWARF_BYTES // sum(map(dwarf_bytes, units)))):
        for unit in units:
            copies.append(unit.with_suffix(f".{number}.o"))
            copies[-1].write_bytes(unit.read_bytes().replace(b"__cxx11", b"__c%04d" % number))
    # The program is never run, so the renamed library functions need not exist.
    program = folder / "program"
    output_of("ld.lld", "--entry=0", "--unresolved-symbols=ignore-all", *copies, "-o", program)
    for copy in copies:
        copy.unlink()
    return program


def write_addresses(program: Path, path: Path, seed: int) -> None:
    rows = re.findall(r"^(\w+) (\w+) [tT] ", output_of("nm", "-S", program), re.M)
    functions = [(int(start, 16), int(size, 16)) for start, size in rows]
    choose = random.Random(seed)
    chosen = choose.choices(functions, [size for _, size in functions], k=ADDRESS_COUNT)
    path.write_text("".join(f"{start + choose.randrange(size):#x}\n" for start, size in chosen))


def one_round(program: Path, addresses: Path, others: Path) -> dict[str, Usage]:
    cache = program.with_name("cache")
    cached = [*with_cache(cache), NAMER, program]
    usages = {
        "peer": measure(["llvm-symbolizer", f"--obj={program}"], stdin=addresses),
        "no cache": measure([*with_cache(None), NAMER, program], stdin=addresses),
        "cold cache": measure(cached, stdin=addresses),
        "warm cache": measure(cached, stdin=addresses),
        "warm cache, other addresses": measure(cached, stdin=others),
    }
    shutil.rmtree(cache)
    if not usages["no cache"].stdout == usages["cold cache"].stdout == usages["warm cache"].stdout:
        raise RuntimeError("the cache has changed an answer")
    return usages


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        program = build_program(Path(name))
        addresses, others = Path(name) / "addresses", Path(name) / "others"
        write_addresses(program, addresses, 1)
        write_addresses(program, others, 2)
        show("DWARF in the program", dwarf_bytes(program) / 1e6, "MB", at_least=100)
        time.sleep(SETTLING_S)
        rounds = [one_round(program, addresses, others) for _ in range(ROUNDS)]
    best = {case: min((usages[case] for usages in rounds), key=lambda usage: usage.cpu_s)
            for case in rounds[0]}
    peer = best.pop("peer")
    compare("lines printed, which should be the same", best["no cache"].stdout.count("\n"),
            "llvm-symbolizer", peer.stdout.count("\n"), "")
    for case, ours in best.items():
        compare(f"10,000 addresses, CPU: {case}", ours.cpu_s, "llvm-symbolizer", peer.cpu_s, "s",
                at_most=1 / 20 if case == "warm cache" else 1 / 3)
    for case, ours in best.items():
        compare(f"10,000 addresses, peak memory: {case}", ours.peak_mb, "llvm-symbolizer",
                peer.peak_mb, "MB")


if __name__ == "__main__":
    main()
