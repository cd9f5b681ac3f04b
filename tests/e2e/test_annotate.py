"""Listings of source and instructions, and the rights with which their files are read."""

import os
import re
import shutil

import pytest

from support.profile_file import MAPPINGS, Profile, record as row
from support.programs import compile_text
from support.recording import record
from support.running import hotstack, need, need_root, run, unavailable

# Three divisions: where the divider is fast, one leaves a third of the samples on the loop's line.
PROGRAM = """\
#include <time.h>
static inline unsigned mix(unsigned x)
{
\treturn x * 0x5bd1e995 % (x >> 3 | 3) * 77 % (x >> 5 | 3) * 99 % (x >> 7 | 3) + x;
}

__attribute__((noinline)) unsigned work(unsigned sum)
{
    for (int i = 0; i < 1000000; i++)
        sum = mix(sum);
    return sum;
}

int main(void)
{
    volatile unsigned sum = 1;
    while (clock() < CLOCKS_PER_SEC / 4)
        sum += work(sum);
}
"""

LOOP = """\
extern int step(int);
int loop(int n) { int sum = 0; while (n--) { if (n == 77) return 3; sum += step(n); } return sum; }
__attribute__((noinline)) int step(int n) { return *(volatile int *)&n; }
"""

NOBODY = 65534


def annotate(*words):
    result = hotstack("annotate", *words, status=None)
    if "without it" in result.stderr:
        unavailable("built without capstone")
    assert result.returncode == 0, result.stderr
    return result


def shares(listing, text):
    """Self and total of the first line that holds the text."""
    line = next(line for line in listing.splitlines() if text in line and line[:14].strip())
    return tuple(float(part.strip(" <%") or 0) for part in (line[:6], line[8:14]))


def with_source(folder, source, *lines, **process):
    """A profile with ten samples on each of those lines."""
    profile = Profile(start_unix_ns=2**62)
    module, thread = profile.module("/no/such/program"), profile.thread(**process)
    for line in lines:
        profile.sample([profile.frame(("f", str(source), line), module=module)], 10, thread)
    return profile.save(folder / "a.hst")


def test_a_real_program_and_its_changes(tmp_path):
    program = compile_text(PROGRAM, tmp_path)
    path = record(tmp_path, program, options=["--rate", "2000"]).path
    result = annotate(path, "--hide", "[kernel]")
    assert result.stdout.startswith("mix\n") and "inlined into work" in result.stdout
    assert shares(result.stdout, "4      return x * 0x5bd1e995")[0] > 70
    assert "has changed" not in result.stderr
    listing = annotate(path, "--function", "work").stdout
    assert shares(listing, "sum = mix(sum)")[1] > 70 and "mix inlined" in listing
    assert shares(annotate(path, "--function", "main").stdout, "sum += work(sum)")[1] > 80

    listing = annotate(path, "--asm", "--function", "mix").stdout
    assert listing.startswith("work\n") and re.search(r"\bdiv ", listing)
    assert "program.c:10 > mix (inlined) program.c:4   return x * 0x5bd1e995" in listing
    own, total = shares(annotate(path, "--asm", "--function", "main").stdout, "<work>")
    assert own < 5 and total > 80

    (tmp_path / "old").mkdir()
    shutil.copy(program, tmp_path / "old")
    compile_text(PROGRAM.replace("1000000", "2000000"), tmp_path)
    warnings = annotate(path).stderr
    assert "program.c has changed since the program was built" in warnings
    assert "program has changed since it was recorded" in warnings
    stale = annotate(path, "--asm", "--function", "work")
    assert "div " not in stale.stdout and "has changed since it was recorded" in stale.stderr
    assert "div " in annotate(path, "--asm", "--symbols", tmp_path / "old").stdout


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("target, arch", [("x86_64", 1), ("i386", 2), ("aarch64", 3)])
def test_instructions_agree_with_objdump(tmp_path, target, arch, strip):
    need("llvm-objdump", "llvm-strip", "ld.lld")
    program = compile_text(LOOP, tmp_path, "-O1", "-nostdlib", "-static", "-fuse-ld=lld",
                           "-Wl,-e,loop,--build-id=0x0102",
                           compiler=f"clang --target={target}-linux-gnu")
    dump = run("llvm-objdump", "--disassemble-symbols=loop", "--no-show-raw-insn", program).stdout
    expected = re.findall(r"^ *([0-9a-f]+):\s+(\w+)", dump, re.M)
    while expected[-1][1] == "int3" or expected[-1][1].startswith("nop"):
        expected.pop()
    addresses = [int(address, 16) for address, _ in expected]
    call = next(i for i, (_, name) in enumerate(expected) if re.fullmatch("call.?|bl", name))
    if strip:
        run("llvm-strip", program)

    profile = Profile()
    module = profile.module(str(program), build_id=b"\x01\x02", arch=arch)
    place = {"module": module, "function_addr": addresses[0]}
    profile.sample([profile.frame("loop", link_addr=addresses[1], **place)], 25)
    profile.sample([profile.frame("loop", link_addr=addresses[call + 1] - 1, is_call=1, **place),
                    "step"], 75)
    listing = annotate(profile.save(tmp_path / "a.hst"), "--asm", "--function", "loop").stdout
    listed = re.findall(r"^.{16} *([0-9a-f]+)  \w", listing, re.M)
    assert [int(address, 16) for address in listed] == addresses
    assert shares(listing, f"{addresses[1]:x}  ") == (25, 25)
    assert shares(listing, f"{addresses[call]:x}  ") == (0, 75)


def test_context_and_gaps(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("".join(f"line {n}\r\n" for n in range(1, 31)))
    path = with_source(tmp_path, source, 1, 5, 20, 30)
    listing = annotate(path, "--context", "1").stdout
    assert [line.split()[-1] for line in listing.splitlines()[4:]] == (
        "1 2 3 4 5 6 ... 19 20 21 ... 29 30".split())
    assert shares(listing, "line 20") == (25, 25)
    assert "has changed" in annotate(with_source(tmp_path, source, 31)).stderr


def test_source_from_another_machine(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.c").write_text("found\n")
    path = with_source(tmp_path, "C:\\build\\src\\a.c", 1)
    result = annotate(path)
    assert "--source-dir" in result.stderr and "100.0%      1\n" in result.stdout
    assert "found" in annotate(path, "--source-dir", tmp_path).stdout


def test_a_pipe_as_source_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "a.c")
    assert "a.c was not found" in annotate(with_source(tmp_path, tmp_path / "a.c", 1)).stderr


@pytest.mark.parametrize("process, sees_public, sees_private", [
    ({"uid": 0}, True, True),
    ({"uid": NOBODY, "gid": NOBODY}, True, False),
    ({"owner": 0}, True, False),
    ({"owner": 2}, False, False),
])
def test_root_lists_only_what_the_target_could_read(tmp_path, process, sees_public, sees_private):
    need_root("only root can read more than its target")
    for name, mode in (("public", 0o644), ("private", 0o640)):
        (tmp_path / name).write_text("contents\n")
        (tmp_path / name).chmod(mode)
    (tmp_path / "link").symlink_to(tmp_path / "private")
    for name, seen in (("public", sees_public), ("private", sees_private), ("link", sees_private)):
        result = annotate(with_source(tmp_path, tmp_path / name, 1, **process))
        assert ("contents" in result.stdout, "is left out" in result.stderr) == (seen, not seen)


def test_a_module_that_root_also_ran_keeps_the_lesser_rights(tmp_path):
    need_root("only root can read more than its target")
    (tmp_path / "private").write_text("contents\n")
    (tmp_path / "private").chmod(0o600)
    profile = Profile()
    module = profile.module("/no/such/program")
    for pid, uid in enumerate((0, NOBODY, 0)):
        thread = profile.thread(pid=pid, uid=uid, gid=uid)
        profile.mappings.append(row(MAPPINGS, process=pid, module=module))
        frame = profile.frame(("f", str(tmp_path / "private"), 1), module=module)
        profile.sample([frame], 1, thread)
    path = profile.save(tmp_path / "a.hst")
    assert "contents" not in annotate(path, "--source-dir", tmp_path).stdout


def test_a_recording_knows_the_user_of_its_target(tmp_path):
    need_root("only root can read more than its target")
    program = compile_text(PROGRAM, tmp_path)
    (tmp_path / "program.c").chmod(0o600)
    path = record(tmp_path, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                  program).path
    result = annotate(path, "--function", "mix")
    assert "0x5bd1e995" not in result.stdout and "program.c is left out" in result.stderr
