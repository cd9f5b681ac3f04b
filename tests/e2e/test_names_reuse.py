"""Code that takes the address of other code gets its own name, or none."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import (
    HOTSTACK, compile_program, hotstack, load, need_root, record, run, started, statistical, tool,
)
from support.running import unavailable
from support.scenes import only_x86

REUSED = "[generated: address reused]"


def remove_map(pid):
    Path(f"/tmp/perf-{int(pid)}.map").unlink()


def record_reuser(folder, *arguments, **options):
    recording = record(folder, compile_program("names/reuser.c", folder), *arguments, **options)
    remove_map(recording.stdout)
    return recording


def assert_no_wrong_name(recording):
    assert recording.count("call_a") and recording.count("call_b")
    assert recording.count("call_a", "jit_b") == recording.count("call_b", "jit_a") == 0


def named_share(recording):
    return recording.share("jit_a") + recording.share("jit_b")


@only_x86
@pytest.mark.parametrize("source", ["bpf", "perf", "ptrace"])
def test_a_reused_address_has_the_name_of_its_time(tmp_path, source):
    recording = record_reuser(tmp_path, "before", 70, 16, source=source)
    assert_no_wrong_name(recording)
    with statistical():
        assert named_share(recording) > 60


@only_x86
def test_names_stay_right_as_rotation_forgets_replaced_code(tmp_path):
    program = compile_program("names/reuser.c", tmp_path)
    remove_map(hotstack("record", "-o", "part.hst", "--rotate", "200ms", program, "before", 70, 26,
                        cwd=tmp_path).stdout)
    assert_no_wrong_name(load(tmp_path))
    with statistical():
        assert named_share(load(tmp_path, "--from", "1.3")) > 60


@only_x86
@pytest.mark.slow
def test_a_map_that_was_left_unread_gives_no_old_name(tmp_path):
    program = compile_program("names/unseen_reuser.c", tmp_path)
    with started(HOTSTACK, "record", "-o", "deleted.hst", program, "delete", cwd=tmp_path) as other:
        kept = record(tmp_path, program)
        assert other.wait() == 0
    remove_map(kept.stdout)
    deleted = load(tmp_path / "deleted.hst")
    assert kept.count("jit_old") == deleted.count("jit_old") == 0
    with statistical():
        assert kept.share("jit_new") > 50 and deleted.share("[generated]") > 50


@only_x86
@pytest.mark.parametrize("when, period_ms, turns", [
    ("before", 0.5, 800), ("before", 7, 60), ("after", 150, 4), ("buffered", 25, 20),
])
def test_doubt_gives_no_name(tmp_path, when, period_ms, turns):
    recording = record_reuser(tmp_path, when, period_ms, turns)
    assert_no_wrong_name(recording)
    assert recording.count(REUSED) and "write a perf map" not in recording.stderr


@only_x86
@pytest.mark.parametrize("when, least_named", [("before", 60), ("buffered", 0)])
def test_attaching_to_a_runtime_that_reuses_an_address(tmp_path, when, least_named):
    program = compile_program("names/reuser.c", tmp_path)
    with started(program, when, 60, 10000, stdout=subprocess.PIPE) as target:
        pid = target.stdout.readline()
        while not Path(f"/tmp/perf-{int(pid)}.map").stat().st_size:
            time.sleep(0.01)
        recording = record(tmp_path, options=["--pid", int(pid), "--duration", "0.6"])
    remove_map(pid)
    assert_no_wrong_name(recording)
    with statistical():
        assert named_share(recording) >= least_named


def test_kernel_code_that_is_loaded_later(tmp_path):
    base = 0xffffffffc0000000

    def load(modules, symbols):
        (tmp_path / "modules").write_text("".join(
            f"{name} 4096 0 - Live {base + offset:#x}\n" for name, offset in modules.items()))
        (tmp_path / "kallsyms").write_text("ffffffff81000000 T startup\n" + "".join(
            f"{base + offset:x} t {name}\t[{module}]\n" for offset, name, module in symbols))
        time.sleep(0.02)  # one check of the modules serves for a moment

    def name_at(offset):
        print(f"{base + offset:x}", file=namer.stdin, flush=True)
        frames = json.loads(namer.stdout.readline())[1:]
        return frames[0][0] if frames else None

    early = [(0, "early_work", "early"), (0x8000, "bpf_prog_0123_filter", "bpf")]
    load({"early": 0}, early)
    with started(tool("name_addresses"), "--kernel", tmp_path / "kallsyms",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namer:
        assert [name_at(0x10), name_at(0x2010), name_at(0x9000)] == ["early_work", None, None]
        load({"early": 0, "late": 0x2000}, [*early, (0x2000, "late_work", "late")])
        assert name_at(0x2010) == "late_work"
        load({"other": 0}, [(0, "other_work", "other")])
        assert [name_at(0x10), name_at(0x2010)] == ["other_work", None]


@pytest.mark.slow
def test_a_bpf_program_that_takes_the_address_of_another(tmp_path):
    need_root("to load BPF programs")
    program = compile_program("names/bpf_twins.c", tmp_path)
    setting = Path("/proc/sys/net/core/bpf_jit_kallsyms")
    if run(program, "probe", status=None).returncode or not setting.exists() \
            or not int(setting.read_text()):
        unavailable("this kernel does not compile and name BPF programs")
    recording = record(tmp_path, program, source="perf")
    pairs = {(caller, name.split("_")[3]) for stack in recording.stacks for name in stack
             for caller in stack if caller.startswith("run_")
             and re.fullmatch(r"bpf_prog_\w{16}_(first|second)_\[k\]", name)}
    assert pairs == {("run_first", "first"), ("run_second", "second")}
