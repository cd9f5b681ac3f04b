"""Small libraries with each kind of DWARF, and little else."""

import lzma
from pathlib import Path

from support import compile_program, compile_text, run

BARE = ["-nostdlib", "-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-fno-exceptions",
        "-fuse-ld=lld", "-Wl,-z,norelro,--build-id=none"]
COMPILERS = ["g++ -gdwarf-2", "g++ -gdwarf-4 -ffunction-sections", "g++ -gdwarf-5", "g++ -O0",
             "g++ -gdwarf64", "g++ -m32", "g++ -gz", "clang++ -gdwarf-4",
             "clang++ -gdwarf-5 -ffunction-sections"]
TWINS = """
__attribute__((noinline)) static int first(volatile int *x) { return *x * 3; }
__attribute__((noinline)) static int second(volatile int *x) { return *x * 3; }
int both(int *x) { return first(x) + second(x); }
"""


def make(folder: Path) -> None:
    for number, compiler in enumerate(COMPILERS):
        compile_program("names/scopes.cc", folder, *BARE, compiler=compiler, output=f"{number}.so")

    compile_text(TWINS, folder, *BARE, output="folded.so")
    (folder / "program.c").unlink()

    plain, section = folder / "2.so", folder / "section"
    run("objcopy", "--compress-debug-sections=zstd", plain, folder / "zstd.so")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={plain}", plain, folder / "link.so")
    section.write_bytes(b"../common.debug\0" + bytes(range(20)))
    run("objcopy", f"--add-section=.gnu_debugaltlink={section}", plain, folder / "altlink.so")
    section.write_bytes(lzma.compress((folder / "link.so").read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={section}", plain,
        folder / "mini.so")
    section.unlink()
