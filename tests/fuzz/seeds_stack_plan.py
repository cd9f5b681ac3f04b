"""A Go runtime's switching functions, with a thread that is on its system stack."""

import struct
from pathlib import Path

BASE = 0x10000
TEXT, GENERATED, THREAD_POINTER, STACK, GOROUTINE_STACK, END = (
    0x800, 0xa00, 0xb08, 0xc00, 0xe00, 0x1000)
SYSTEM, GOROUTINE, THREAD = 0xb10, 0xb60, 0x600
HEADER_SIZE, FUNCTION_SIZE, RECORD_SIZE = 72, 64, 44
ASSEMBLY, WRITES_SP = 4, 2

X86_CODE = {"runtime.systemstack": "483b83b8000000", "runtime.morestack": "64488b3c25f8ffffff",
            "runtime.nanotime1": "488b9300010000", "runtime.asmcgocall": "4883ec404883e4f0"}
ARM64_CODE = {"runtime.systemstack": "865c40f9", "runtime.morestack": "832f00f9",
              "runtime.nanotime1": "a38240f9", "runtime.load_g": "40d03bd51b0280d2"}
NAMES = [*X86_CODE, "runtime.cgocallback", "runtime.load_g", "crosscall2", "main.main"]


def function_table(functions: list[str]) -> bytes:
    names = b"".join(name.encode() + b"\0" for name in functions)
    first_record = 8 * len(functions) + 8
    entries = records = b""
    for index, name in enumerate(functions):
        entries += struct.pack("<2I", index * FUNCTION_SIZE, first_record + index * RECORD_SIZE)
        flags = 0 if name == "main.main" else ASSEMBLY | WRITES_SP
        records += struct.pack("<10I4B", index * FUNCTION_SIZE, names.index(name.encode()), 0, 0,
                               1, 0, 0, 0, 0, 0, 0, flags, 0, 0)
    entries += struct.pack("<2I", len(functions) * FUNCTION_SIZE, 0)
    frame_of_8_bytes = bytes([0, 18, FUNCTION_SIZE, 0])
    parts = [names, bytes(4), b"main.go\0", frame_of_8_bytes, entries + records]
    offsets = [HEADER_SIZE + sum(map(len, parts[:i])) for i in range(len(parts))]
    header = struct.pack("<IH2B8Q", 0xfffffff1, 0, 1, 8, len(functions), 1, BASE + TEXT, *offsets)
    return header + b"".join(parts)


def program(code: dict[str, str]) -> bytes:
    data = bytearray(function_table(NAMES).ljust(END, b"\0"))

    def put(offset: int, text: bytes) -> None:
        data[offset:offset + len(text)] = text

    def point(offset: int, *targets: int) -> None:
        put(offset, struct.pack(f"<{len(targets)}Q", *(BASE + target for target in targets)))

    for name, instructions in code.items():
        put(TEXT + NAMES.index(name) * FUNCTION_SIZE, bytes.fromhex(instructions))
    put(GENERATED, bytes.fromhex("41c786f8f0ffff01000000ebfe"))  # a trace of LuaJIT's
    point(THREAD_POINTER - 8, SYSTEM)
    point(SYSTEM, STACK, GOROUTINE_STACK, SYSTEM, 0, GOROUTINE, 0, THREAD, STACK + 64)
    point(GOROUTINE, GOROUTINE_STACK, END, 0, 0, 0, 0, THREAD, GOROUTINE_STACK + 64, TEXT + 460)
    point(THREAD, SYSTEM)
    point(THREAD + 184, GOROUTINE)
    point(STACK, *(TEXT + 8 + word * 3 % len(NAMES) * FUNCTION_SIZE
                   for word in range((END - STACK) // 8)))
    return bytes(data)


def make(folder: Path) -> None:
    (folder / "x86-64").write_bytes(program(X86_CODE))
    (folder / "arm64").write_bytes(program(ARM64_CODE))
