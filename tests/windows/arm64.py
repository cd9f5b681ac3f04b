"""Builds ARM64 Windows images, steps through them under Unicorn, and lists their tables."""

import functools
import re
from collections import namedtuple

from support.conda import conda_prefix
from support.npm import npm_package
from support.programs import PROGRAMS
from support.running import need, run, tool

START = PROGRAMS / "unwind/start_pe_arm64.s"
SHAPES = PROGRAMS / "unwind/shapes_pe.c"
HANDLERS = ["on_context", "on_machine_frame"]

Steps = namedtuple("Steps", "ran truncated wrong")
Entry = namedtuple("Entry", "start end text")


def clang(*words):
    need("clang")
    run("clang", "--target=aarch64-pc-windows-msvc", *words)


def zig(*words):
    """Its LLVM is newer than Debian's, and knows pac_sign_lr and save_any_reg."""
    run(conda_prefix("zig", "zig=0.15") / "bin/zig", "cc", "--target=aarch64-windows-gnu",
        "-fno-sanitize=undefined", "-fno-stack-protector", *words)


def build(folder, source, *flags, compiler=zig, link=("/debug:symtab",)):
    """The source, which has a function `entry`, and the frames that call it."""
    need("lld-link")
    zig("-c", START, "-o", folder / "start.obj")
    compiler(*flags, "-c", source, "-o", folder / "program.obj")
    run("lld-link", "/entry:start", "/subsystem:console", "/base:0x10000000", *link, "program.obj",
        "start.obj", cwd=folder)
    return folder / "program.exe"


def _steps(*words, **options):
    rows = [line.split() for line in run(tool("step_arm64"), *words, **options).stdout.splitlines()]
    return Steps(*({int(address, 16) for verdict, address in rows if verdict == wanted}
                   for wanted in Steps._fields))


def step(image, handlers=HANDLERS):
    return _steps("run", image, *handlers)


def symbols(image):
    rows = re.findall(r"^(\w+) [tT] (\w+)$", run("llvm-nm", image).stdout, re.M)
    return {name: int(address, 16) for address, name in rows}


def entries(image):
    """By llvm-readobj."""
    need("llvm-readobj")
    found = []
    for text in run("llvm-readobj", "--unwind", image).stdout.split("RuntimeFunction {")[1:]:
        start = int(re.search(r"Function: .*?0x(\w+)", text)[1], 16)
        found.append(Entry(start, start + int(re.search(r"FunctionLength: (\d+)", text)[1]), text))
    return found


def _functions(image, listed):
    """Where they start: at a call's target, or at an entry that is not chained to any other."""
    listing = run("llvm-objdump", "-d", "--no-show-raw-insn", image).stdout
    called = {int(address, 16) for address in re.findall(r"\tbl\t0x(\w+)", listing)}
    # Tables among the code can read as calls, to anywhere.
    inside = {address for entry in listed for address in range(entry.start + 4, entry.end, 4)}
    return ({address for address in called - inside if listed[0].start <= address < listed[-1].end}
            | {entry.start for entry in listed if not re.search("end_c|Fragment: Yes", entry.text)})


def explore(driver, image):
    """Takes every path through every function of an image that cannot run here."""
    listed = entries(image)
    ends = {entry.end for entry in listed} - {entry.start for entry in listed}
    roles = dict.fromkeys(ends, "end") | dict.fromkeys(_functions(image, listed), "function")
    # __security_push_cookie and __security_pop_cookie move their caller's stack pointer.
    for push, pop in zip(listed, listed[1:]):
        if "clear unwound to call" in pop.text:
            roles |= {push.start: "helper", pop.start: "helper"}
    return _steps("explore", driver, image, timeout=600,
                  input="".join(f"{role}\t{address}\n" for address, role in roles.items()))


@functools.cache
def msvc_images():
    """The ARM64 folder of Microsoft's node-pty, from npm: C++ with a static runtime and PDBs, and
    the console host, which is a profile-guided build."""
    return npm_package("node-pty", "1.1.0") / "prebuilds/win32-arm64"
