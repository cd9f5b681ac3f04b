"""Finding debug files, and using only those that belong to the program."""

import itertools
import lzma
import os
import shutil
import struct
import subprocess
import zlib

import pytest

from support import (
    AS_NOBODY, compile_program, need, need_root, preloading, profile_file, record, run, started,
    tool, unavailable,
)
from support.naming import (
    build_id_of, build_inlined, code_symbols, every_address, inline_chains, name_addresses,
    serving, split_debug_file,
)

CHAIN = ("hidden_work", "middle", "innermost")
NO_ID = "gcc -Wl,--build-id=none"


class Stripped:
    """A program without its debug file, and the answers that it gave while it had its DWARF."""

    def __init__(self, folder, compiler="gcc", link=False):
        self.program = build_inlined(folder, compiler)
        self.addresses = every_address(
            symbol for symbol in code_symbols(self.program) if "hidden_work" in symbol.name)
        self.whole = name_addresses(self.program, self.addresses)
        self.debug_file = split_debug_file(self.program, link)

    def move_debug_file(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.debug_file = self.debug_file.rename(path)

    def answers(self, *folders, **options):
        return name_addresses(self.program, self.addresses, *folders, **options)

    def is_nameless(self, *folders, **options):
        return not any(answer.frames for answer in self.answers(*folders, **options))


@pytest.mark.parametrize("compiler", ["gcc", NO_ID])
def test_debug_links(tmp_path, compiler):
    stripped = Stripped(tmp_path, compiler, link=True)
    assert stripped.answers() == stripped.whole
    stripped.move_debug_file(tmp_path / ".debug" / stripped.debug_file.name)
    assert stripped.answers() == stripped.whole
    stripped.move_debug_file(tmp_path / "elsewhere" / stripped.debug_file.name)
    assert stripped.is_nameless()
    assert stripped.answers(tmp_path / "elsewhere") == stripped.whole


def test_build_ids(tmp_path):
    stripped = Stripped(tmp_path)
    build_id = build_id_of(stripped.program)
    for place in (f".build-id/{build_id[:2]}/{build_id[2:]}.debug", f"{build_id}/debuginfo",
                  "inlined", "some/folder/any-name"):
        stripped.move_debug_file(tmp_path / "symbols" / place)
        assert stripped.answers(tmp_path / "symbols") == stripped.whole
    assert stripped.is_nameless()


@pytest.mark.parametrize("compiler", ["gcc", NO_ID])
def test_the_debug_file_of_another_build_is_refused(tmp_path, compiler):
    stripped = Stripped(tmp_path, compiler, link=True)
    (tmp_path / "other").mkdir()
    other = Stripped(tmp_path / "other", f"{compiler} -O1")
    other.move_debug_file(stripped.debug_file)
    assert stripped.is_nameless(tmp_path)


@pytest.mark.parametrize("compiler", ["gcc", NO_ID])
def test_a_debug_file_unwinds_a_loop_that_never_returns(tmp_path, compiler):
    def build(folder, *flags):
        program = compile_program("unwind/event_loop.c", folder, "-fno-asynchronous-unwind-tables",
                                  "-fno-unwind-tables", "-fomit-frame-pointer", *flags,
                                  compiler=compiler)
        return program, split_debug_file(program, link=True)

    program, debug_file = build(tmp_path)
    profile = profile_file.load(record(tmp_path, program, 30000).path)
    stacks = [profile.names(stack) for _, _, stack, _, _ in profile.samples]
    in_loop = [stack for stack in stacks if "handle" in stack and "exit" not in stack]
    # Sampling does not wait for the search, so the first stacks are marked. All later are whole.
    later = list(itertools.dropwhile(lambda stack: stack[0] == "[truncated]", in_loop))
    assert len(later) > len(in_loop) / 2
    assert all({"_start", "main", "serve"} <= set(stack) for stack in later)

    # Without the table there is no way past the loop, and that of another build must not stand in.
    (tmp_path / "other").mkdir()
    build(tmp_path / "other", "-g3")[1].rename(debug_file)
    assert record(tmp_path, program, 10000).whole_share < 50


def test_a_link_to_a_pipe_or_to_itself_does_not_hang(tmp_path):
    stripped = Stripped(tmp_path, link=True)
    stripped.debug_file.unlink()
    os.mkfifo(stripped.debug_file)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert stripped.is_nameless(tmp_path, timeout=30)
    for target in (stripped.debug_file, stripped.program, "/dev/zero"):
        stripped.debug_file.unlink()
        stripped.debug_file.symlink_to(target)
        assert stripped.is_nameless(timeout=30)


def test_mini_debug_info(tmp_path):
    stripped = Stripped(tmp_path)
    run("strip", "--strip-debug", stripped.debug_file)
    (tmp_path / "mini.xz").write_bytes(lzma.compress(stripped.debug_file.read_bytes()))
    stripped.debug_file.unlink()
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", stripped.program)
    assert {answer.frames[0].name for answer in stripped.answers()} == {"hidden_work"}


@pytest.mark.parametrize("compiler, packer", [
    ("gcc -gdwarf-4", "dwp"), ("gcc -gdwarf-5", None),
    ("clang -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-5", "llvm-dwp"),
])
def test_split_dwarf(tmp_path, compiler, packer):
    whole = build_inlined(tmp_path, compiler, output="whole")
    addresses = every_address(code_symbols(whole))
    expected = name_addresses(whole, addresses)
    objects = [compile_program(f"names/{name}.c", tmp_path, "-c", "-gsplit-dwarf",
                               compiler=compiler, output=f"{name}.o")
               for name in ("inlined", "other_unit")]
    program = tmp_path / "split"
    run(compiler.split()[0], *objects, "-o", program)
    assert name_addresses(program, addresses) == expected

    (tmp_path / "moved").mkdir()
    parts = [part.rename(tmp_path / "moved" / part.name) for part in tmp_path.glob("*.dwo")]
    assert CHAIN not in inline_chains(program)
    assert name_addresses(program, addresses, tmp_path / "moved") == expected

    # The other unit's file has another id.
    shutil.copy(tmp_path / "moved/other_unit.dwo", tmp_path / "inlined.dwo")
    assert all(chain[1:] == () for chain in inline_chains(program))
    if packer:
        need(packer)
        run(packer, *parts, "-o", f"{program}.dwp")
        assert name_addresses(program, addresses) == expected


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz(tmp_path, flags):
    need("dwz")
    programs = [build_inlined(tmp_path, f"gcc {level}", output=f"program{level}")
                for level in ("-O2", "-O1")]
    addresses = every_address(code_symbols(programs[0]))
    expected = name_addresses(programs[0], addresses)
    run("dwz", *flags, "-m", tmp_path / "common", *programs)
    assert name_addresses(programs[0], addresses) == expected
    (tmp_path / "moved").mkdir()
    (tmp_path / "common").rename(tmp_path / "moved/common")
    assert CHAIN not in inline_chains(programs[0])
    assert name_addresses(programs[0], addresses, tmp_path / "moved") == expected


def test_debuginfod(tmp_path):
    need("debuginfod-find")
    stripped = Stripped(tmp_path)
    served = tmp_path / "served/buildid" / build_id_of(stripped.program) / "debuginfo"
    stripped.move_debug_file(served)
    with serving(tmp_path / "served") as (url, requests):
        quiet = {**os.environ, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "*"}
        asking = {**quiet, "DEBUGINFOD_URLS": url}
        assert stripped.is_nameless(env=quiet) and not requests
        assert stripped.answers(env=asking) == stripped.whole
        assert stripped.answers(env=asking) == stripped.whole and len(requests) == 1

        shutil.rmtree(tmp_path / "cache")
        build_inlined(tmp_path, "gcc -O1", output="other").rename(served)
        assert stripped.is_nameless(env=asking) and len(requests) == 2


def test_exit_does_not_free_openssl_under_a_download(tmp_path):
    probe = compile_program("names/openssl_at_exit.c", tmp_path, "-shared", "-fPIC")
    stripped = Stripped(tmp_path)
    with serving(tmp_path) as (url, requests):
        environment = preloading(probe, DEBUGINFOD_URLS=url, no_proxy="*",
                                 DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"))
        result = run(tool("name_addresses"), stripped.program, env=environment,
                     input=f"{stripped.addresses[0]:#x}\n")
    assert requests
    if "OpenSSL" not in result.stderr:
        unavailable("libcurl with OpenSSL is not installed")
    assert "OpenSSL works" in result.stderr


def zlib_bomb():
    packer = zlib.compressobj()
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return b"ZLIB" + struct.pack(">Q", 1 << 30) + block + more * 1023


def xz_bomb():
    return lzma.compress(bytes(200 << 20), preset=0)


@pytest.mark.parametrize("section, bomb", [
    (".zdebug_info", zlib_bomb), (".zdebug_frame", zlib_bomb), (".gnu_debugdata", xz_bomb)])
def test_a_compression_bomb_is_not_expanded(tmp_path, section, bomb):
    need("time")
    program = build_inlined(tmp_path, "gcc -g0 -fno-asynchronous-unwind-tables")
    (tmp_path / "bomb").write_bytes(bomb())
    address = next(symbol.addr for symbol in code_symbols(program) if symbol.name == "main")
    # With no symbol, the function's start is sought in the unwind tables.
    run("objcopy", "--strip-all", f"--add-section={section}={tmp_path}/bomb", program)
    result = run("time", "--format=%M", tool("name_addresses"), program, input=f"{address:x}\n")
    assert result.stdout and int(result.stderr) < 150_000


def test_a_program_that_is_written_over_gives_no_names(tmp_path):
    program = build_inlined(tmp_path)
    other = build_inlined(tmp_path, "gcc -O1", output="other")
    address = next(symbol.addr for symbol in code_symbols(program) if symbol.name == "main")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started(tool("name_addresses"), program, **pipes) as process:
        print(f"{address:x}", file=process.stdin, flush=True)
        assert '"main"' in process.stdout.readline()
        run("cp", other, program)
        assert process.communicate(f"{address:x}\n")[0] == f"[{address}]\n"


def test_root_does_not_read_a_debug_file_that_the_target_cannot(tmp_path):
    need_root("to profile another user")
    stripped = Stripped(tmp_path, link=True)
    command = [*AS_NOBODY, stripped.program, "0.3"]
    assert record(tmp_path, *command).share("hidden_work") > 50
    stripped.debug_file.chmod(0o600)
    assert record(tmp_path, *command).count("hidden_work") == 0
