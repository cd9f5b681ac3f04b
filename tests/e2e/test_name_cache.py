"""The cache of names saves work, never changes an answer, and keeps to its own user and size."""

import json
import os
import re
import resource
import shutil
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import (
    AS_NOBODY, HOTSTACK, compile_text, hotstack, need_root, record, run, started, tool, wait_until,
)
from support.naming import (
    code_symbols, split_debug_file, spread_addresses, symbol_named, system_debug_file,
)
from support.privilege import setcap

SETTLING_S = 0.15  # a file that has only just been written is not cached
NOBODY = 65534
PROGRAM = """
char padding[200000] = { 1 };
#define TWIN(name) __attribute__((noinline)) static int name(volatile int *x) { return *x * 3; }
TWIN(left)
TWIN(right)
static inline int NAME_inlined(volatile int *x) { return *x + 5; }
__attribute__((noinline)) int NAME(volatile int *x) { return NAME_inlined(x); }
int main(int count, char **words)
{
    volatile int x = 1;
    for (long i = 0; i < 15000000; i++)
        x = left(&x) + right(&x) + NAME(&x);
}
"""


class Cache:
    def __init__(self, home):
        self.folder = home / "hotstack/names"
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(home),
                            "HOTSTACK_SYMBOL_CACHE_MB": "100"}

    def entries(self):
        return sorted(path for path in self.folder.glob("*") if path.name != "tally")

    def versions(self):
        return [(path.name, path.stat().st_ino, path.stat().st_size) for path in self.entries()]

    def holding(self, text):
        return [path for path in self.entries() if text.encode() in path.read_bytes()]

    def name(self, image, addresses, **options):
        return answers(image, addresses, env=self.environment, **options)

    def doctor(self, *program):
        output = run(*(program or [HOTSTACK]), "doctor", env=self.environment, status=None).stdout
        return " ".join(output.split("Cache of names")[1].split())


def answers(image, addresses, mode="--unfold", **options):
    text = "".join(f"{address:x}\n" for address in addresses)
    return run(tool("name_addresses"), mode, image, input=text, **options).stdout


def build(folder, name, *flags):
    folder.mkdir(exist_ok=True)
    program = compile_text(PROGRAM.replace("NAME", name), folder,
                           "-Wl,--build-id=0x0123456789abcdef", *flags)
    return program, [symbol_named(program, name).addr]


def flip_bytes(path, offsets):
    data = bytearray(path.read_bytes())
    for offset in offsets:
        data[offset] ^= 1
    path.write_bytes(data)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture(scope="module")
def libc():
    """With addresses in order, and the answers of the readers alone."""
    path = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    addresses = sorted(spread_addresses(code_symbols(system_debug_file(path)), 600))
    return path, addresses, answers(path, addresses)


def test_known_and_new_addresses_get_the_readers_answers(cache, libc):
    path, addresses, expected = libc
    lines = expected.splitlines()
    for part in (slice(20), slice(0, None, 3), slice(1, None, 3), slice(None)):
        assert cache.name(path, addresses[part]).splitlines() == lines[part]
    before = cache.versions()
    assert cache.name(path, addresses) == expected
    assert cache.versions() == before and len(before) >= 3
    assert {entry.stat().st_mode & 0o77 for entry in [cache.folder, *cache.entries()]} == {0}


def test_the_head_of_a_plt_expands_no_debug_information(cache, libc):
    """No unit covers it, which only reading all of them could show."""
    path = libc[0]
    head = int(re.search(r" \.plt +PROGBITS +(\w+)", run("readelf", "-SW", path).stdout)[1], 16)
    cache.name(path, [head])
    assert 0 < sum(entry.stat().st_size for entry in cache.entries()) < 100_000


@pytest.mark.parametrize("damage", ["header", "blocks", "end", "cut"])
def test_damaged_entries_are_rebuilt(cache, libc, damage):
    path, addresses, expected = libc
    cache.name(path, addresses[::3])
    cache.name(path, addresses[1::3])
    damaged = set()
    for entry in cache.entries():
        size = entry.stat().st_size
        offsets = {"header": [20], "blocks": range(size // 3, size, 2000), "end": [-1], "cut": []}
        flip_bytes(entry, offsets[damage])
        os.truncate(entry, size - 4100 * (damage == "cut"))
        damaged.add(entry.read_bytes())
    assert cache.name(path, addresses) == expected
    assert cache.name(path, addresses) == expected
    assert any(entry.read_bytes() not in damaged for entry in cache.holding("/malloc/malloc.c"))


def test_a_forged_build_id_and_a_file_written_over_get_their_own_names(cache, tmp_path):
    victim, addresses = build(tmp_path / "a", "honest")
    forgery, _ = build(tmp_path / "b", "forged")
    status = victim.stat()
    assert status.st_size == forgery.stat().st_size
    os.utime(forgery, ns=(status.st_atime_ns, status.st_mtime_ns))
    time.sleep(SETTLING_S)
    assert "forged" in cache.name(forgery, addresses)
    assert cache.name(victim, addresses) == answers(victim, addresses)
    assert cache.name(forgery, addresses) == answers(forgery, addresses)
    assert cache.holding("honest") and cache.holding("forged")

    victim.write_bytes(forgery.read_bytes())
    os.utime(victim, ns=(status.st_atime_ns, status.st_mtime_ns))
    time.sleep(SETTLING_S)
    assert "honest" not in cache.name(victim, addresses)


@pytest.mark.parametrize("kind", ["debug file", "split DWARF"])
def test_files_that_come_and_go_are_noticed(cache, tmp_path, kind):
    flags = ["-gsplit-dwarf"] if kind == "split DWARF" else []
    program, addresses = build(tmp_path / "a", "honest", *flags)
    if kind == "debug file":
        split_debug_file(program, link=True)
    folder = program.parent
    [other] = [*folder.glob("*.dbg"), *folder.glob("*.dwo")]
    away = other.rename(tmp_path / "away")
    time.sleep(SETTLING_S)
    without = cache.name(program, addresses)
    away.rename(other)
    time.sleep(SETTLING_S)
    assert "honest_inlined" in cache.name(program, addresses)
    other.unlink()
    assert cache.name(program, addresses) == without and "honest_inlined" not in without


def test_a_recording_tells_folded_functions_apart_from_the_cache(cache, tmp_path):
    program, _ = build(tmp_path / "a", "honest", "-ffunction-sections", "-fno-ipa-icf",
                       "-fuse-ld=lld", "-Wl,--icf=all")
    time.sleep(SETTLING_S)
    for _ in range(2):
        recording = record(tmp_path, program, options=["--rate", "5000"], env=cache.environment)
        assert recording.count("left") and recording.count("right")
        assert cache.holding("left | right")


def test_the_least_recently_used_go_first(cache, tmp_path):
    program, addresses = build(tmp_path / "a", "honest")
    other = shutil.copy(program, tmp_path)
    time.sleep(SETTLING_S)
    cache.name(program, addresses)
    [used] = cache.entries()
    os.utime(used, (1, 1))
    unused = [cache.folder / f"{number:016x}" for number in range(10)]
    for number, path in enumerate([*unused, cache.folder / "notes"]):
        path.write_bytes(bytes(300_000))
        os.utime(path, (100 + number, 100 + number))
    (cache.folder / "tally").write_bytes(bytes(50))
    cache.environment["HOTSTACK_SYMBOL_CACHE_MB"] = "2"
    cache.name(program, addresses)
    cache.name(other, addresses)
    assert [path.exists() for path in unused] == [False] * 6 + [True] * 4
    assert used.exists() and (cache.folder / "notes").exists()
    assert f"folder {cache.folder} size 1.22 MB of 2.00 MB" in cache.doctor()


def test_runs_at_once_keep_to_the_limit(cache, libc):
    path, addresses, expected = libc
    cache.environment["HOTSTACK_SYMBOL_CACHE_MB"] = "7"
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: cache.name(path, addresses), range(5))) == {expected}
    assert 0 < sum(entry.stat().st_size for entry in cache.entries()) <= 7e6


def test_a_kill_leaves_nothing_that_is_read(cache, libc):
    path, addresses, expected = libc
    with started(tool("name_addresses"), path, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 env=cache.environment) as process:
        print(f"{addresses[300]:x}", file=process.stdin, flush=True)
        wait_until(cache.entries)
        process.kill()
    assert all("." in entry.name for entry in cache.entries())
    assert cache.name(path, addresses) == expected


@pytest.mark.parametrize("limit, value", [(resource.RLIMIT_FSIZE, 500_000),
                                          (resource.RLIMIT_NOFILE, 16)])
def test_a_write_that_fails_costs_no_names(cache, libc, limit, value):
    path, addresses, expected = libc
    assert expected == cache.name(path, addresses,
                                  preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
    assert not any("." in entry.name for entry in cache.entries())


@pytest.mark.parametrize("obstacle, reason", [
    ("off", "HOTSTACK_SYMBOL_CACHE_MB is 0"), ("nonsense", "is not a number"),
    ("no home", "no home folder"), ("open to others", "not this user's alone"), ("link", "names"),
    ("another's home", "not this user's")])
def test_where_it_stays_off(tmp_path, libc, obstacle, reason):
    cache = Cache(tmp_path)
    if obstacle in ("off", "nonsense"):
        cache.environment["HOTSTACK_SYMBOL_CACHE_MB"] = "0" if obstacle == "off" else "1G"
    elif obstacle == "no home":
        cache.environment.update(HOME="", XDG_CACHE_HOME="")
    elif obstacle == "open to others":
        cache.folder.mkdir(parents=True)
        cache.folder.chmod(0o777)
    elif obstacle == "link":
        cache.folder.parent.mkdir()
        (tmp_path / "elsewhere").mkdir(0o700)
        cache.folder.symlink_to(tmp_path / "elsewhere")
    else:
        need_root("to give a folder to another user")
        os.chown(tmp_path, NOBODY, NOBODY)
    before = sorted(tmp_path.rglob("*"))
    path, addresses, expected = libc
    assert cache.name(path, addresses[:5]).splitlines() == expected.splitlines()[:5]
    said = cache.doctor()
    assert said.startswith("off ") and reason in said
    assert sorted(tmp_path.rglob("*")) == before


def test_a_setting_that_makes_no_sense_is_named(cache, tmp_path):
    cache.environment["HOTSTACK_SYMBOL_CACHE_MB"] = "1G"
    result = hotstack("record", "true", cwd=tmp_path, env=cache.environment)
    assert "HOTSTACK_SYMBOL_CACHE_MB is not a number of megabytes" in result.stderr


def test_only_the_capabilities_for_sampling_leave_it_on(tmp_path):
    need_root("to give a program capabilities")
    cache = Cache(tmp_path / "home")
    (tmp_path / "home").mkdir()
    os.chown(tmp_path / "home", NOBODY, NOBODY)
    program = shutil.copy(HOTSTACK, tmp_path)
    run(setcap(), "cap_bpf,cap_perfmon,cap_dac_read_search=ep", program)
    assert "may read files that its user may not" in cache.doctor(*AS_NOBODY, program)
    run(setcap(), "cap_bpf,cap_perfmon,cap_syslog=ep", program)
    assert f"folder {cache.folder}" in cache.doctor(*AS_NOBODY, program)


def test_the_kernels_functions_are_kept_without_their_addresses(cache, tmp_path):
    def write_list(base, name):
        rows = [(0, "T _stext"), (0, "T startup"), (0x100, f"t {name}.isra.0"), (0x200, "T _etext")]
        (tmp_path / "list").write_text(
            "".join(f"{base and base + offset:016x} {rest}\n" for offset, rest in rows)
            + f"{base and 0xffffffffc0001000:016x} t {name}_loaded\t[module]\n")

    def names():
        addresses = [base - 1, base + 5, base + 0x105, base + 0x205, 0xffffffffc0001001]
        rows = map(json.loads, cache.name(tmp_path / "list", addresses, mode="--kernel").split())
        return [row[1][0] if row[1:] else None for row in rows]

    base = 0xffffffff9a400000
    boot_id = tmp_path / "sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True)
    boot_id.write_text("one boot\n")
    write_list(base, "first")
    assert names() == [None, "startup", "first", None, "first_loaded"]
    [table] = cache.entries()
    assert struct.pack("<I", base & 0xffffffff)[1:] not in table.read_bytes()
    # Built-in functions never change within a boot, so this shows where the answer came from.
    write_list(base, "other")
    assert names() == [None, "startup", "first", None, "other_loaded"]
    write_list(0, "other")
    assert names() == [None] * 5
    write_list(base, "other")
    boot_id.write_text("the next boot\n")
    assert names() == [None, "startup", "other", None, "other_loaded"]
