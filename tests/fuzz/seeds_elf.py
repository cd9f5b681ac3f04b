"""Small libraries from each linker and for each processor."""

from pathlib import Path

from support import compile_text

SOURCE = """
int outside(int);
static int plain(int x) { return outside(x) + 1; }
static void *choose(void) { return plain; }
static int chosen(int) __attribute__((ifunc("choose")));
int entry(int x) { return chosen(x) * 2; }
"""
COMPILERS = ["gcc -Wl,-z,noseparate-code", "gcc -m32 -Wl,-z,noseparate-code", "gcc -fuse-ld=mold",
             "gcc -gz=zlib-gnu -fcf-protection -Wl,-z,noseparate-code", "clang -gz -fuse-ld=lld",
             "clang --target=aarch64-linux-gnu -mbranch-protection=standard -fuse-ld=lld"]


def make(folder: Path) -> None:
    for number, compiler in enumerate(COMPILERS):
        compile_text(SOURCE, folder, "-nostdlib", "-shared", "-fPIC", "-Wl,-z,norelro",
                     compiler=compiler, output=f"{number}.so")
    (folder / "inside").write_bytes(b"a container's header" + (folder / "0.so").read_bytes())
    (folder / "program.c").unlink()
