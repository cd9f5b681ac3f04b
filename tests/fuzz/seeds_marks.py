"""Nested spans, a mark and a pause; and the same with drops between them."""

import struct
from pathlib import Path

WRITE_COUNTS, WRITE_RECORD, TAKE = range(3)
BEGIN, END, MARK, PAUSE, RESUME = range(1, 6)
TID = THREAD_RING = 1
PAUSE_RING = 8


def ring(number: int, kinds: list[int], drops: int) -> bytes:
    records = (struct.pack("<3B2IQ2IB103s", WRITE_RECORD, number, position, position + 1,
                           drops * (position > 1), 10**6 * (position + 1), 1, TID, kind,
                           b"name" * 10 * position) for position, kind in enumerate(kinds))
    return b"".join(records) + struct.pack("<2B4I", WRITE_COUNTS, number, len(kinds), 0, drops, 0)


def make(folder: Path) -> None:
    for drops in 0, 3:
        (folder / f"drops-{drops}").write_bytes(
            ring(THREAD_RING, [BEGIN, BEGIN, MARK, END, END, END, BEGIN], drops)
            + ring(PAUSE_RING, [PAUSE, RESUME, PAUSE], drops) + bytes([TAKE, 2, TAKE, TID]))
