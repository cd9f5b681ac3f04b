"""Writes scripts for the stand-in for the kernel, and the programs that they start."""

import json
import os
import struct

import pytest

from macos.building import (HEADER_SIZE, LC_CODE_SIGNATURE, LC_DYSYMTAB, LC_FUNCTION_STARTS,
                            LC_SEGMENT_64, LC_SYMTAB, TOOLS, Layout, build, clang, lld,
                            load_commands, script_text, system_libraries)
from support.running import hotstack, run

PID, CHILD, GRANDCHILD = 4000001, 4000002, 4000003
MAIN, SECOND, THIRD = 101, 102, 103
THREAD = "thread_start;_pthread_start"
PLUGIN_ADDRESS = 0x200000000
SYSTEM_FOLDER = "/no/such/folder/system"

HARDENED, LIBRARY_VALIDATION = 0x10000, 0x2000
DEBUGGABLE = "com.apple.security.get-task-allow"
OPEN_TO_US = [DEBUGGABLE, "com.apple.security.cs.allow-dyld-environment-variables",
              "com.apple.security.cs.disable-library-validation"]


def work(arch):
    return build(arch, "work", "work.c", "-O2", "-fomit-frame-pointer", compiler=clang, linker=lld)


def plugin(arch, name):
    return build(arch, f"lib{name}.dylib", "plugin.c", "-O1", f"-DNAME={name}", compiler=clang,
                 linker=lld)


def as_in_shared_cache(path, header):
    """Flags a loaded library, and makes its file offsets count from the start of a large cache."""
    fields = {LC_SYMTAB: [8, 16], LC_DYSYMTAB: [56], LC_FUNCTION_STARTS: [8], LC_SEGMENT_64: [40]}
    lines = [("add", header + 24, 0x80000000)]
    for kind, offset in load_commands(path.read_bytes()):
        lines += [("add", header + offset + field, 0x3000000) for field in fields.get(kind, [])]
    return lines


def signed(program, path, flags=0, platform=0, entitlements=(), more="", der=b""):
    """A copy whose signature makes these claims, as in xnu's cs_blobs.h. `more` is XML."""
    data = bytearray(program.read_bytes())
    directory = struct.pack(">9I4BI", 0xfade0c02, 44, 0x20001, flags, 0, 0, 0, 0, 0, 32, 2,
                            platform, 12, 0)
    keys = "".join(f"\t<key>{key}</key>\n\t<true/>\n" for key in entitlements)
    text = f"<plist><dict><key>{DEBUGGABLE}.not</key><true/>{keys}{more}</dict></plist>".encode()
    blobs = directory + struct.pack(">II", 0xfade7171, 8 + len(text)) + text
    index = struct.pack(">6I", 0, 36, 5, 80, 7, 36 + len(blobs))
    blobs += struct.pack(">II", 0xfade7172, 8 + len(der)) + der
    signature = struct.pack(">3I", 0xfade0cc0, 36 + len(blobs), 3) + index + blobs
    offset = next((at for kind, at in load_commands(data) if kind == LC_CODE_SIGNATURE), None)
    if offset is None:
        count, size = struct.unpack_from("<II", data, 16)
        offset = HEADER_SIZE + size
        struct.pack_into("<II", data, 16, count + 1, size + 16)
    struct.pack_into("<4I", data, offset, LC_CODE_SIGNATURE, 16, len(data), len(signature))
    return executable(path, data + signature)


def executable(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(0o755)
    return path


def as_arm64e(path, abi_version=0):
    data = bytearray(work("arm64").read_bytes())
    struct.pack_into("<I", data, 8, 0x80000002 | abi_version << 24)
    return executable(path, data)


class Mac:
    """A script for the stand-in, and then what came of it."""

    def __init__(self, folder, arch="arm64"):
        self.folder, self.arch, self.program = folder, arch, work(arch)
        self.profile = folder / "profile.hst"
        self.layout = Layout([self.program, *system_libraries(arch)])
        self.script = []
        self.at(0, *self.layout.script())
        for library in system_libraries(arch):
            self.at(0, *as_in_shared_cache(library, self.layout.headers[library]))

    def at(self, time_ms, *actions, moment="-"):
        self.script += [(time_ms, moment, *action) for action in actions]

    def begin(self, time_ms, pid, tid, function="main", path=None):
        """What dyld does in a new program. System libraries have no file."""
        loader, *libraries = system_libraries(self.arch)
        headers = self.layout.headers
        self.at(time_ms, ("load", pid, headers[self.program], path or self.program),
                ("loader", pid, headers[loader], f"{SYSTEM_FOLDER}/dyld"),
                *(("load", pid, headers[each], f"{SYSTEM_FOLDER}/{each.name}")
                  for each in libraries),
                ("thread", pid, tid, "start", function), ("initialize", pid))

    def start(self, function="main", pid=PID, tid=MAIN, path=None, nature="plain"):
        self.at(0, ("process", pid, path or self.program, nature))
        self.begin(0, pid, tid, function, path)

    def thread(self, time_ms, tid, function, pid=PID):
        self.at(time_ms, ("thread", pid, tid, "thread_start", function))

    def load_plugin(self, time_ms, name, moment="-"):
        path = plugin(self.arch, name)
        self.at(time_ms, ("image", path, PLUGIN_ADDRESS), ("load", PID, PLUGIN_ADDRESS, path),
                moment=moment)

    def run(self, *settings, killed=False, failed=False, **environment):
        """Records, and asserts what must hold after any recording."""
        if not any(each.startswith(("command=", "pid=", "name=", "all")) for each in settings):
            settings += (f"command={self.program}",)
        result = run(TOOLS / "mach_stand_in", self.arch, self.profile, *settings,
                     input=script_text(self.script),
                     env={**os.environ, "XDG_CACHE_HOME": str(self.folder), **environment})
        self.message = result.stderr
        self.counts = {name: int(value)
                       for name, value in map(str.split, result.stdout.splitlines())}
        assert (self.counts["killed"], self.counts["left_suspended"]) == (killed, 0)
        assert self.counts["copy_on_write_reads"] == 0
        if not killed:
            assert self.counts["failed"] == failed, self.message
            assert (self.counts["rights_held"], self.counts["arrays_held"]) == (0, 0)

    def stacks(self, *filters):
        lines = hotstack("export", self.profile, "--format", "folded", *filters).stdout.splitlines()
        return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}

    def weight(self, prefix, *filters):
        return sum(count for stack, count in self.stacks(*filters).items()
                   if f"{stack};".startswith(f"{prefix};"))

    def rows(self, by):
        report = json.loads(hotstack("report", self.profile, "--by", by, "--json").stdout)
        return {row["name"]: row["self"] for row in report["rows"]}

    def info(self):
        return json.loads(hotstack("info", self.profile, "--json").stdout)


def about(milliseconds):
    """A thread's first and last tick may be missed."""
    return pytest.approx(milliseconds, abs=4)
