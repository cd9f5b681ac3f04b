"""The suite's own rule: only a failure inside `with statistical()` gets another run."""

import os
import re
import shutil
import sys
from collections import Counter

import pytest

from support import ROOT, run

PRELUDE = """
import os
import pytest
from support import run, statistical

def count_run():
    name = os.environ["PYTEST_CURRENT_TEST"].split()[0].replace(".py::", ".")
    with open("runs", "a+") as runs:
        print(name, file=runs)
        runs.seek(0)
        return runs.read().split().count(name)
"""

ORDINARY = """
def test_plain():
    assert count_run() > 1

def test_plain_tolerance():
    assert count_run() == pytest.approx(2, abs=0.5)

def test_missed_once():
    runs = count_run()
    with statistical():
        assert runs > 1

def test_always_missed():
    count_run()
    with statistical():
        assert 1 > 2

def test_wrong_after_a_miss():
    assert count_run() != 2
    with statistical():
        assert 1 > 2

def test_status_in_the_block():
    count_run()
    with statistical():
        run("false")

@pytest.fixture
def leaky():
    yield
    assert 1 > 2

def test_miss_and_failed_teardown(leaky):
    count_run()
    with statistical():
        assert 1 > 2
"""

OPTING_IN = """
def test_opts_in():
    count_run()
    with statistical():
        assert 2 > 1
"""


@pytest.fixture(scope="module")
def inner_suite(tmp_path_factory):
    """How often each test ran, and what pytest printed."""
    folder = tmp_path_factory.mktemp("suite")
    shutil.copy(ROOT / "tests/conftest.py", folder)
    for name, text in (("plain", ORDINARY), ("harm", OPTING_IN), ("trust", OPTING_IN)):
        (folder / f"test_{name}.py").write_text(PRELUDE + text)
    settings = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = run(sys.executable, "-m", "pytest", "--tb=line", "-rfp", f"--basetemp={folder}/tmp",
                 cwd=folder, env={**os.environ, **settings}, status=1)
    return Counter((folder / "runs").read_text().split()), result.stdout


def test_only_a_missed_tolerance_is_run_again_and_at_most_twice(inner_suite):
    runs, _ = inner_suite
    assert runs == {
        "test_plain.test_plain": 1,
        "test_plain.test_plain_tolerance": 1,
        "test_plain.test_missed_once": 2,
        "test_plain.test_always_missed": 3,
        "test_plain.test_wrong_after_a_miss": 2,
        "test_plain.test_status_in_the_block": 1,
        "test_plain.test_miss_and_failed_teardown": 1,
        "test_harm.test_opts_in": 1,
        "test_trust.test_opts_in": 1,
    }


def test_the_last_run_decides_and_each_miss_is_listed(inner_suite):
    _, printed = inner_suite
    assert re.findall(r"^PASSED \S+::(\w+)", printed, re.M) == ["test_missed_once"]
    assert Counter(re.findall(r"^REMEASURED \S+::(\w+): .*assert", printed, re.M)) == {
        "test_missed_once": 1, "test_always_missed": 2, "test_wrong_after_a_miss": 1}


def test_the_tests_of_harm_and_trust_cannot_opt_in(inner_suite):
    _, printed = inner_suite
    for name in ("test_harm.py", "test_trust.py"):
        assert f"the tests of {name} must hold on every run" in printed
