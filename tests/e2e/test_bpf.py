"""What the bpf source sees that the others do not."""

import re

import pytest

from support import compile_text, need_source, record
from support.scenes import RATE, about, built, scene
from support.tolerance import statistical


def whole_depths(recording):
    return {stack.count("descend") if "[truncated]" not in stack else None
            for stack in recording.stacks if "leaf" in stack}


def test_root_gets_it_by_default(tmp_path):
    need_source("bpf")
    assert record(tmp_path, "true").info["source"] == "bpf"


def test_an_ordinary_user_is_told_what_it_takes(tmp_path):
    need_source("bpf")
    recording = record(tmp_path, built("spin.c"), "0.05", as_nobody=True)
    assert recording.info["source"] != "bpf"
    assert "CAP_BPF" in recording.stderr


@pytest.mark.parametrize("where", ["deep", "deep-thread"])
@pytest.mark.parametrize("depth, frame_bytes", [(4000, 200), (10, 100_000)])
def test_a_megabyte_of_stack_is_whole(tmp_path, where, depth, frame_bytes):
    recording = record(tmp_path, *scene("stacks", where, depth, frame_bytes), source="bpf")
    assert whole_depths(recording) == {depth}
    with statistical():
        assert recording.count("leaf") + recording.info["lost"] == about(0.2, rel=0.2)


def test_a_32_bit_thread_with_holes_in_its_stack(tmp_path):
    command = scene("stacks", "deep-thread", 10, 50_000, flags=("-m32",))
    assert whole_depths(record(tmp_path, *command, source="bpf")) == {10}


def test_more_stack_is_copied_on_request(tmp_path):
    command = scene("stacks", "deep", 3000, 1000)
    assert whole_depths(record(tmp_path, *command, source="bpf")) == {None}
    more = record(tmp_path, *command, source="bpf", options=["--stack-size", "4m"])
    assert whole_depths(more) == {3000}


def test_pauses_stay_near_a_tenth_of_the_threads_time(tmp_path):
    # Copying this stack on every tick would take half the time.
    recording = record(tmp_path, *scene("stacks", "pauses", 1_000_000), source="bpf")
    assert float(recording.stdout) < 20  # the machine's own interruptions are in this too
    with statistical():
        assert recording.count("main", "timed_leaf") == about(0.4)


def test_threads_shorter_than_a_period_get_their_share(tmp_path):
    recording = record(tmp_path, *scene("tasks", "brief", 2000, 0.0002), source="bpf")
    with statistical():
        assert recording.count("in_brief_thread") == about(float(recording.stdout), rel=0.25)


def test_a_crowd_of_threads_loses_nothing(tmp_path):
    recording = record(tmp_path, *scene("tasks", "crowd", 500, 0.002), source="bpf")
    with statistical():
        assert recording.info["lost"] < 0.01 * recording.total
        assert recording.count("in_crowd") == about(1)


def test_processes_are_covered_from_fork_to_teardown(tmp_path):
    recording = record(tmp_path, "sh", "-c", "for i in $(seq 600); do /bin/true; done",
                       source="bpf", options=["--rate", "4000"])
    with statistical():
        assert float(re.search(r"cover ([\d.]+)%", recording.stderr)[1]) > 80
        assert recording.whole_share > 95


def test_teardown_is_charged_to_the_exit(tmp_path):
    program = compile_text("""
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            size_t size = 200 << 20;
            char *memory = mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(memory, size, MADV_NOHUGEPAGE);
            memset(memory, 1, size);
            _exit(0);
        }""", tmp_path)
    recording = record(tmp_path, program, source="bpf", options=["--rate", 4 * RATE])
    assert recording.count("exit_mmap_[k]", "[truncated]") == 0
    with statistical():
        assert recording.count("exit_mmap_[k]") > 3
