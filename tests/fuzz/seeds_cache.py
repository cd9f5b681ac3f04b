"""The contents of each kind of entry in the cache of names."""

import struct
from pathlib import Path

NO_INDEX = 0xffffffff
IS_FUNCTION = 4


def make(folder: Path) -> None:
    strings = b"work\0work.c\0"
    frame = bytes([5, 0, 0, 7, 5, 7, 5, 12, 10])
    answer = bytes([0, 0x80, 0x20, 2]) + frame * 2
    rows = [struct.pack("<QIII", addr, 0, len(strings), len(answer)) for addr in (0x1000, 0x1010)]
    (folder / "answers").write_bytes(strings + answer + b"".join(rows) + struct.pack("<I", 2))

    functions = struct.pack("<8I", 0x1000, 0x1010, 0, 5, 0x1010, 0x1020, 5, 7)
    (folder / "kernel").write_bytes(functions + strings + struct.pack("<I", 2))

    extents = [(0x1000, 0x1020, NO_INDEX, 1), (0x1000, 0x1020, 0, 16), (0x1010, 0x1010, 1, 6),
               (0x1020, 0x1030, NO_INDEX, 23), (0x1020, 0x1030, 3, 32)]
    (folder / "symbols").write_bytes(
        b"\1" + b"".join(struct.pack("<QQIIB", *extent, IS_FUNCTION) for extent in extents))
