"""hotstack_marks.h, in a program and a DLL."""

import pytest
from support import ROOT, load, run, statistical
from support.spans import span_counts

from windows.wine import GCC_32, GCC_64, await_word, program, record_exe, wine_started


def build(compiler):
    return (program("marked", compiler=compiler),
            program("marked", "-shared", "-DLIBRARY", compiler=compiler, output="marked.dll"))


def check(recording):
    assert span_counts(recording.path) == ({"request": 3, "mark: in library": 3}, {})
    assert recording.count("set_up") == 0
    inside = load(recording.path, "--span", "request")
    assert inside.count("outside") == 0
    with statistical():
        assert inside.count("inside") == recording.count("inside") > 0


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
def test_a_launched_program(tmp_path, compiler):
    check(record_exe(tmp_path, *build(compiler)))


def test_an_attached_program(tmp_path):
    with wine_started(*build(GCC_64)) as target:
        check(record_exe(tmp_path, "-p", await_word(target, "pid")))


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_agrees_with_the_systems(language):
    text = '#include <windows.h>\n#include "hotstack_marks.h"\n'
    run("clang", "--target=x86_64-w64-mingw32", "-fsyntax-only", "-Wall", "-Werror",
        f"-I{ROOT}/include", "-x", language, "-", input=text)
