"""`hotstack stacks` on other versions of Python and Go."""

import pytest

from support.conda import conda_prefix
from support.dumps import check_gil, check_goroutines


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14"])
def test_who_has_the_gil(version):
    check_gil(conda_prefix(f"python-{version}", f"python={version}") / "bin/python")


def test_goroutines_of_a_stripped_program(tmp_path):
    go = conda_prefix("go-1.26", "go-nocgo=1.26") / "bin/go"
    check_goroutines(go, tmp_path, "-ldflags=-s -w")
