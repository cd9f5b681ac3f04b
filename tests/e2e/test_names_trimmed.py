"""A rotation frees what was read of debug files, and loses no name if they have been deleted."""

import time

import pytest

from support import compile_program, need, run, tool
from support.naming import split_debug_file, symbol_named

SETTLING_S = 0.15  # a file that has only just been written cannot be told from its next version


def reset_without(program, address, deleted):
    """Says whether the reader was reset."""
    time.sleep(SETTLING_S)
    before, outcome, after = run(tool("reset_reader"), program, f"{address:x}",
                                 deleted).stdout.splitlines()
    assert before == after and before.strip()
    return outcome == "reset"


@pytest.mark.parametrize("level", ["-g", "-g0"])
def test_a_debug_file_is_kept(tmp_path, level):
    program = compile_program("spin.c", tmp_path, level)
    address = symbol_named(program, "heavy").addr
    assert reset_without(program, address, split_debug_file(program, link=True))


def test_a_reader_whose_supplement_has_gone_is_not_reset(tmp_path):
    need("dwz")
    program, sibling = (compile_program("spin.c", tmp_path, output=name) for name in "ab")
    run("dwz", "-m", tmp_path / "common", program, sibling)
    address = symbol_named(program, "heavy").addr
    assert reset_without(program, address, sibling)
    assert not reset_without(program, address, tmp_path / "common")
