"""A Go runtime with two parked goroutines, a held mutex, and a held critical section."""

import struct
from pathlib import Path

from seeds_stack_plan import ARM64_CODE, BASE, FUNCTION_SIZE, TEXT, function_table

FUNCTIONS = ["runtime.allgadd", "runtime.goroutineheader", *ARM64_CODE, "main.main"]
LIST, ARRAY, REASONS, WORDS, MAIN, SECOND, STACK = 0xa00, 0xa20, 0xa40, 0xa80, 0xb00, 0xc00, 0xd00
MUTEX, SECTION, WAIT, END = 0xe00, 0xe40, 0xf00, 0x1000
WAITING, THREAD_ID = 4, 7


def x86_loads(function: int, *targets: int) -> bytes:
    start = TEXT + function * FUNCTION_SIZE
    return b"".join(b"\x48\x8b\x05" + struct.pack("<i", target - start - 7 * (index + 1))
                    for index, target in enumerate(targets))


def arm64_loads(_: int, *targets: int) -> bytes:
    return b"".join(struct.pack("<2I", 0x9000001b, 0xf9400360 | target // 8 << 10)
                    for target in targets)


def program(is_arm64: bool) -> bytes:
    data = bytearray(function_table(FUNCTIONS).ljust(END, b"\0"))

    def put(offset: int, text: bytes) -> None:
        data[offset:offset + len(text)] = text

    def words(offset: int, *values: int) -> None:
        put(offset, struct.pack(f"<{len(values)}Q", *values))

    loads = arm64_loads if is_arm64 else x86_loads
    put(TEXT, loads(0, LIST, LIST + 8))
    put(TEXT + FUNCTION_SIZE, loads(1, REASONS))
    for name, code in ARM64_CODE.items():
        put(TEXT + FUNCTIONS.index(name) * FUNCTION_SIZE, bytes.fromhex(code))
    words(LIST, BASE + ARRAY, 2, 2)
    words(ARRAY, BASE + MAIN, BASE + SECOND)
    put(WORDS, b"GC assist markingforce gc (idle)")
    words(REASONS, 0, 0, BASE + WORDS, 17, BASE + WORDS + 17, 15)
    for number, place in enumerate((MAIN, SECOND), 1):
        words(place, BASE + STACK, BASE + MUTEX, 0, 0, 0, 0, 0, BASE + STACK + 64, BASE + TEXT + 8,
              BASE + place)
        words(place + 144, WAITING, number, 0, 0, number)
    put(MUTEX, struct.pack("<7I", 128, 2, 2, 0, THREAD_ID, 1, 0))
    words(SECTION, BASE + SECTION + 64, 1, THREAD_ID + 1, 0, 0, 0, 0, 0, 0, BASE + SECTION)
    words(WAIT, BASE + SECTION + 8, THREAD_ID)
    return bytes(data)


def make(folder: Path) -> None:
    (folder / "x86-64").write_bytes(program(is_arm64=False))
    (folder / "arm64").write_bytes(program(is_arm64=True))
