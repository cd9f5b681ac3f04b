"""A compiler's suffixes are dropped, and the same words in a dotted name are kept."""

import pytest

from support import compile_text
from support.naming import names_at, symbol_named

DOTTED = ["z.Tree.clone", "z.Tree.part", "z.Tree.cold", "z.Tree.walk", "z.Tree.clone.1",
          "z.Tree.eh", "z.Tree.llvm", "z.Tree.specialized", "main.main", "main.cold", "main.isra",
          "camlTree.part", "Alone.cold", "z.Tree.@twice"]
SUFFIXED = {
    "parse": "parse", "parse.cold": "parse", "parse.cold.1": "parse", "parse.part.0": "parse",
    "parse._omp_fn.0": "parse._omp_fn.0", "parse._omp_fn.0.cold": "parse._omp_fn.0",
    "gone.part.3": "gone", "gone.part.3.cold": "gone", "lost.isra.0.cold": "lost",
    "z.Tree.walk.cold": "z.Tree.walk", "z.Tree.cold.llvm.1234": "z.Tree.cold",
    "z.Tree.cold.cold": "z.Tree.cold", "_Z4workv.cold": "work",
}


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_only_a_compilers_suffixes_are_dropped(tmp_path, debug):
    wanted = {name: name for name in DOTTED} | SUFFIXED
    functions = "".join(f'int f{i}(void) __asm__("{name}"); int f{i}(void) {{ return {i}; }}\n'
                        for i, name in enumerate(wanted))
    program = compile_text(functions + "int main(void) { return 0; }", tmp_path, debug,
                           compiler="clang")
    found = {name: names_at(program, symbol_named(program, name).addr)[0] for name in wanted}
    assert found == wanted
