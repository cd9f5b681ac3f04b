"""The search for unwind tables in a separate debug file, which sampling does not wait for."""

import pytest

from support import compile_program, preloading, record, statistical
from support.naming import split_debug_file
from support.scenes import only_x86

pytestmark = only_x86


@pytest.fixture
def program(tmp_path):
    """With no build id, only a checksum proves its debug file."""
    built = compile_program("unwind/needs_debug_frame.c", tmp_path, "-Wl,--build-id=none",
                            "-fno-asynchronous-unwind-tables")
    split_debug_file(built, link=True)
    return built


def test_its_rules_are_used_once_they_are_found(program, tmp_path):
    recording = record(tmp_path, program)
    with statistical():
        assert recording.count("main", "hidden_frame", "work") > recording.count("work") / 2


def test_sampling_goes_on_meanwhile(program, tmp_path):
    """The ptrace source has no ring, so it would take no more samples."""
    library = compile_program("unwind/slow_checksum.c", tmp_path, "-shared", "-fPIC")
    recording = record(tmp_path, program, source="ptrace", env=preloading(library))
    assert recording.count("main", "work") == 0 < recording.count("[truncated]", "work")
    assert recording.info["records"] > 20
