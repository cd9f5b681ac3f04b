"""The cache of names in hotstack.exe."""

import os
import time
from pathlib import Path

from windows.wine import clang_with_pdb, compile_exe, exe, record_exe

SETTLING_S = 0.15  # a file that has only just been written is not cached
ENTRIES = "drive_c/users/*/AppData/Local/hotstack/names/*"
PROGRAM = """
__attribute__((noinline)) void cached_work(void)
{
    for (volatile long i = 0; i < 200000000; i++)
        continue;
}
int main(void) { cached_work(); }
"""


def test_names_are_kept_for_as_long_as_their_pdb(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTSTACK_SYMBOL_CACHE_MB", "100")
    (tmp_path / "work.c").write_text(PROGRAM)
    program = compile_exe(tmp_path / "work.c", tmp_path / "work.exe", compiler=clang_with_pdb())
    time.sleep(SETTLING_S)
    prefix = Path(os.environ["WINEPREFIX"])
    for old in prefix.glob(ENTRIES):
        old.unlink()

    for _ in range(2):
        assert record_exe(tmp_path, program).count("main", "cached_work")
        assert sum(b"cached_work" in path.read_bytes() for path in prefix.glob(ENTRIES)) == 1
    assert "\\hotstack\\names" in exe("doctor").stdout
    (tmp_path / "work.pdb").unlink()
    assert not record_exe(tmp_path, program).count("cached_work")
