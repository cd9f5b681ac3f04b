"""Writes a marker file, as docs/spans.md shows."""

import mmap
import os
import time

markers = open(f"marker-{os.getpid()}.txt", "w+", buffering=1)
markers.write("\n")
announcement = mmap.mmap(markers.fileno(), 1, prot=mmap.PROT_READ | mmap.PROT_EXEC)


def work(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def inside() -> None:
    work(0.05)


def outside() -> None:
    work(0.05)


for _ in range(3):
    outside()
    start = time.monotonic_ns()
    inside()
    markers.write(f"{start} {time.monotonic_ns()} two words\n")
markers.write(f"nonsense\n9 8 backwards\n1 {2**64} too late\n")
