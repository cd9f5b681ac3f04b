"""The suite's own rule: a test is skipped for what the machine lacks, never for a fault of ours."""

import re

import pytest

from support import HOTSTACK, SANITIZED, compile_program, need, need_root, need_source, run

OUTCOMES = (pytest.skip.Exception, pytest.fail.Exception)
BPF_ELF_HEADER = re.compile(rb"\x7fELF\x02\x01.{10}\x01\x00\xf7\x00", re.DOTALL)
BPF_EXIT = bytes([0x95, 0, 0, 0, 0, 0, 0, 0])


def outcome(source, program):
    with pytest.raises(OUTCOMES) as raised:
        need_source(source, program)
    return raised.type, raised.value.msg


def executable(path, data):
    path.write_bytes(data)
    path.chmod(0o755)
    return path


def with_invalid_bpf(folder):
    """A copy of hotstack whose BPF programs return before they have a result."""
    need("readelf")
    data = bytearray(HOTSTACK.read_bytes())
    start = BPF_ELF_HEADER.search(data).start()
    (folder / "sampler.o").write_bytes(data[start:])
    sections = run("readelf", "-SW", folder / "sampler.o").stdout
    for offset in re.findall(r"PROGBITS +\w+ (\w+) \w+ \w+ +AX", sections):
        first = start + int(offset, 16)
        if data[first] != 0x18:  # which takes two slots, and may have a relocation
            data[first:first + len(BPF_EXIT)] = BPF_EXIT
    return executable(folder / "hotstack", data)


def test_a_rejected_bpf_program_fails_outside_ci_too(tmp_path, monkeypatch):
    need_source("bpf")
    monkeypatch.delenv("CI", raising=False)
    kind, message = outcome("bpf", with_invalid_bpf(tmp_path))
    assert kind is pytest.fail.Exception
    assert "END PROG LOAD LOG" in message


def test_a_refusal_of_an_unknown_kind_fails(tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    program = executable(tmp_path / "hotstack",
                         b"#!/bin/sh\necho hotstack: out of memory >&2; exit 125")
    assert outcome("perf", program)[0] is pytest.fail.Exception


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own leak check needs ptrace")
@pytest.mark.parametrize("in_ci", [False, True])
def test_a_lack_of_rights_is_skipped_except_by_root_in_ci(tmp_path, monkeypatch, in_ci):
    if in_ci:
        need_root("CI's rule is for root")
    refuse = compile_program("refuse_calls.c", tmp_path)
    script = f'#!/bin/sh\nexec "{refuse}" perf_event_open,bpf,ptrace "{HOTSTACK}" "$@"'
    program = executable(tmp_path / "hotstack", script.encode())
    monkeypatch.setenv("CI", "true" if in_ci else "")
    for source in ("bpf", "perf", "ptrace"):
        kind, message = outcome(source, program)
        assert kind is (pytest.fail if in_ci else pytest.skip).Exception, message
