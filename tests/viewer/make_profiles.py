"""make_profiles.py FOLDER: records and writes the profiles that the browser tests open."""

import sys
import time
from pathlib import Path

from support import compile_program, pprof
from support.crew import HOSTILE_NAME, HOSTILE_SHOWN, record_crew, record_hostile_crew
from support.memory import record_memory
from support.profile_file import Profile
from support.spans import served
from support.scripted import SOURCE, application
from support.vectors import read_vectors, vector_profile
from support.woken import with_wakers

DEPTH = 20_000
FOLDED = {
    "small.txt": ["main;parse;expr;term;expr;leaf 30", "main;parse;leaf 10", "main;emit;leaf 20",
                  "main;emit 25", "main 5", "[truncated];stray 10"],
    "marked.txt": ["main;work 6", "main;[gap];work 3", "[truncated];work 1"],
    "trunk.txt": ["outer;" * 50 + "branch;" + "inner;" * 50 + "leaf 3", "outer;" * 50 + "twig 1"],
    "wide.txt": [f"main;branch{index}{';call' * 39} 1" for index in range(500)],
    # 100,000 samples. Boxes down to 0.01% would be too many, so the twigs get none at first.
    "bush.txt": ["main;trunk 20000", *(f"main;branch{index // 50};twig{index};leaf;tip "
                                       f"{16 + index % 2 * 8}" for index in range(4000))],
    # 100,000 samples, of which 10,200 hold "needle": 3,300 in boxes, and the rest in narrow calls.
    "haystack.txt": ["main;bale 60000", "main;needle;needle_eye 3300",
                     *(f"main;straw{index};stalk 4" for index in range(7450)),
                     *(f"main;chaff{index};needle{index % 87};needle 3" for index in range(2300))],
    "other.txt": ["start;serve 900"],
    "unnamed.txt": [f"{'long' * 100}.so+0x1a2b 1", f"{'long' * 100}name 1"],
    "before.txt": ["main;grows 1000", "main;steady 2000", "main;shrinks 900", "main;removed 300"],
    "after.txt": ["main;grows 3000", "main;steady 2010", "main;shrinks 300", "main;added 500"],
}


def save_rotated(folder):
    """Two files of five minutes, from 23:55 local time."""
    folder.mkdir()
    origin_ns = int(time.mktime((2026, 3, 2, 23, 55, 0, 0, 0, -1))) * 10**9
    for number in range(2):
        profile = Profile(rate_hz=1, origin_unix_ns=origin_ns,
                          start_unix_ns=origin_ns + number * 300 * 10**9)
        for _ in range(300):
            profile.sample("main;serve")
        profile.save(folder / f"web.{number}.hst")


def timed_profile():
    """One second, at a sample a millisecond."""
    profile = Profile(cpu_ns=10**9, lost=50)
    for stack in ["main;load"] * 200 + ["main;solve"] * 300:
        profile.sample(stack)
    profile.sample("main;sleep", 400, waiting=True)
    profile.sample("main;solve", 100)
    profile.sample("serve", 1000, thread=profile.thread("helper", tid=2), waiting=True)
    return profile


def deep_profile():
    profile = Profile()
    profile.sample([f"level{depth}" for depth in range(DEPTH)], 6)
    profile.sample("main" + ";again" * DEPTH, 4)
    return profile


def crowded_profile():
    profile = Profile()
    for index in range(500):
        profile.sample("work", index + 1, thread=profile.thread(f"worker{index}", tid=index + 1))
    return profile


def build_profile():
    """80 processes, one after another. The last ran two programs."""
    profile = Profile(command="make")
    for index in range(80):
        pid, start_ns = 100 + index, index * 10**8
        if index == 79:
            shell = profile.thread("sh", pid, pid, "sh", command="sh -c cc")
            profile.sample("shell", 1, shell, time_ns=start_ns + 10**6)
        compiler = profile.thread("cc1", pid, pid, "cc1", command=f"cc1 -O2 src/unit{index}.c",
                                  title="cc1: optimizing" if index == 7 else "")
        weight = 90 if index == 40 else 10 + index // 2
        profile.sample(f"main;compile{index}", weight, compiler,
                       time_ns=start_ns + (weight + 1) * 10**6)
    return profile


def listing_profile(folder):
    """Code of every origin. `hot` is in a long file, and `step0` to `step199` fill a table."""
    lines = [f"int line{number};" for number in range(1, 401)]
    lines[200] = ""
    lines[201] = f"long_line({'argument, ' * 150}last_argument);"
    source = folder / "long.c"
    source.write_text("\n".join(lines))
    profile = Profile()
    program, libc = profile.module("/home/me/program"), profile.module("/usr/lib/libc.so.6")

    def own(name, line, *inlined, file=source):
        return profile.frame((name, str(file), line), *inlined, module=program)

    main, copy = own("main", 1), profile.frame("memcpy", module=libc)
    kernel = profile.frame("do_syscall", module=profile.module("", name="[kernel]", kind=1))
    profile.sample([main, own("early", 2)], 100)
    profile.sample([main, own("hot", 200)], 300)
    profile.sample([main, own("hot", 203, ("std::sort", "/usr/include/c++/12/algorithm", 9))], 40)
    profile.sample([main, own("hot", 204), copy], 50)
    profile.sample([main, own("hot", 204), copy, kernel], 30)
    profile.sample([main, own("lost", 5, file=folder / "gone.c")], 20)
    profile.sample([main, profile.frame("bare", module=program)], 20)
    profile.sample([copy, kernel], 9)
    profile.sample(["[truncated]", copy], 7)
    profile.sample([main, "[gap]", copy], 5)
    for index in range(200):
        profile.sample([main, own(f"step{index}", 3), own("inner", 4)], 1)
        profile.sample([main, own(f"step{index}", 3)], 1)
    return profile


def record_phases(folder):
    return record_memory(folder, compile_program("memory/phases.c", folder), 100_000)


def main(folder):
    for name, record in (("crew", record_crew), ("hostile", record_hostile_crew),
                         ("phases", record_phases)):
        (folder / name).mkdir()
        record(folder / name).path.rename(folder / f"{name}.hst")
    save_rotated(folder / "rotated")
    (folder / "hostile-name.txt").write_text(HOSTILE_SHOWN)
    for name, lines in FOLDED.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    (folder / "heap.pprof").write_bytes(pprof.with_values(
        ["alloc_objects/count", "alloc_space/bytes"], {"load": (2, 3000), "index": (6, 1000)}))
    timed_profile().save(folder / "timed.hst")
    with_wakers().save(folder / "wakers.hst")
    (folder / "app.py").write_text(SOURCE)
    application(folder).save(folder / "script.hst")
    build_profile().save(folder / "build.hst")
    listing_profile(folder).save(folder / "listing.hst")
    served().save(folder / "spans.hst")
    served(HOSTILE_NAME.decode(errors="surrogateescape")).save(folder / "hostile-spans.hst")
    deep_profile().save(folder / "deep.hst")
    crowded_profile().save(folder / "crowd.hst")
    for name, vector in read_vectors("profiles").items():
        vector_profile(vector).save(folder / f"vector-{name}.hst")


main(Path(sys.argv[1]))
