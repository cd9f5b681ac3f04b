"""Functions that /OPT:ICF has folded into one."""

import pytest

from support import run, tool
from windows.pe_building import build_with_clang

SOURCE = """
    volatile int sink;
    __declspec(noinline) void first(int x) { sink = x * 77; }
    __declspec(noinline) void second(int x) { sink = x * 77; }
    int entry(void) { first(sink); second(sink); return 0; }"""


@pytest.mark.parametrize("bits", [32, 64])
def test_folded_functions_are_listed(tmp_path, bits):
    source = tmp_path / "twins.c"
    source.write_text(SOURCE)
    image = build_with_clang(tmp_path, bits, "-O2 -ffunction-sections", "/opt:icf", source=source)
    text_addr = 0x401000 if bits == 32 else 0x140001000
    addresses = "".join(f"{text_addr + offset:x}\n" for offset in range(64))
    names = run(tool("name_addresses"), "--unfold", image, input=addresses).stdout
    assert '"first | second"' in names and '"entry"' in names and '"first"' not in names
