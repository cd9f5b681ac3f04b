"""The bpf and perf sources on kernels and in containers that limit them."""

from support import HOTSTACK, need, need_source, record, run

HIDDEN_VERSION = ["setarch", "--uname-2.6"]


def test_bpf_does_not_run_on_a_kernel_that_it_might_freeze(tmp_path):
    need("setarch")
    need_source("bpf")
    recording = record(tmp_path, "true", prefix=HIDDEN_VERSION)
    assert recording.info["source"] == "perf"
    assert "freeze the machine" in recording.stderr
    assert "freeze the machine" in run(*HIDDEN_VERSION, HOTSTACK, "doctor").stdout

    refusal = run(*HIDDEN_VERSION, HOTSTACK, "record", "--source", "bpf", "--", "touch", "ran",
                  cwd=tmp_path, status=125)
    assert "freeze the machine" in refusal.stderr
    assert not (tmp_path / "ran").exists()
