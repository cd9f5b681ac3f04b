"""Debian's 6.12 kernel with 16 processors. The file large.sh makes the recordings."""

import re

import pytest

from guest.machine import boot, taken

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = boot(tmp_path_factory.mktemp("guest"), "6.12", "large", processors=16)
    assert (results / "processors").read_text() == "16\n"
    return results


def test_bpf_samples_on_the_last_processor(results):
    recording = taken(results, "auto")
    assert recording.info["source"] == "bpf", recording.stderr
    assert recording.count("main", "heavy") == recording.count("heavy") > 10


def test_an_ordinary_user_keeps_up_within_the_default_locked_memory(results):
    recording = taken(results, "user")
    assert recording.info["source"] == "perf"
    assert recording.count("main", "heavy") == recording.count("heavy") > 50
    assert recording.info["lost"] < 0.05 * recording.total, recording.stderr


def test_lockdown_is_named_as_the_cause(results):
    refusal = (results / "locked-down-bpf.err").read_text()
    assert re.search("lockdown|locked down", refusal)
    assert "5.19" not in refusal


def test_lockdown_leaves_the_perf_source(results):
    recording = taken(results, "locked-down")
    assert recording.info["source"] == "perf", recording.stderr
    assert recording.count("main", "heavy") == recording.count("heavy") > 10
