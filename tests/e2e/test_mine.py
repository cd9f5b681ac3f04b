"""--mine, and the summary's tables of the user's own code."""

import json
import re

import pytest

from support.profile_file import Profile
from support.programs import PROGRAMS, compile_program, compile_text
from support.recording import record
from support.running import hotstack, need, run
from support.scripted import MODULES, application
from support.synthetic import example, folded, report, with_memory
from support.tolerance import statistical

OUTSIDE = "[outside your code]"
APP = {"path": "/home/me/app"}
GENERATED = {"path": "", "name": "[generated]", "kind": 2}
RUBY = {"path": "", "name": "ruby", "kind": 3, "language": 2, "role": 1}
PYTHON = MODULES["py"]

# Each is a module, a name and a source file. None of these paths need exist here.
LIBRARIES = [
    (MODULES["kernel"], "vfs_read", ""),
    (MODULES["libc"], "qsort", "./stdlib/msort.c"),
    (MODULES["vm"], "list_sort", "/build/Objects/listobject.c"),
    (MODULES["host"], "PyObject_Call", ""),
    ({"path": "/usr/lib/x86_64-linux-gnu/libz.so.1"}, "deflate", "/build/zlib/deflate.c"),
    ({"path": "/opt/app/libstdc++.so.6"}, "d_print", ""),
    ({"path": r"C:\WINDOWS\System32\GDI32.DLL", "name": "GDI32.DLL"}, "BitBlt", ""),
    ({"path": "/System/Library/Frameworks/AppKit.framework/AppKit"}, "-[NSView display]", ""),
    ({"path": "/home/me/.venv/lib/python3.12/site-packages/np/_core.so"}, "add_loop", ""),
    ({"path": "/home/me/.nvm/bin/node"}, "uv_run", ""),
    ({"path": "/home/me/jdk/lib/server/libjvm.so"}, "JavaCalls::call", ""),
    (APP, "std::sort<int*>", "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../include/c++/12/algo.h"),
    (APP, "Eigen::product", "/usr/include/eigen3/Eigen/Core.h"),
    (APP, "std::copy", r"C:\Program Files\Microsoft Visual Studio\VC\Tools\MSVC\14\include\xutil"),
    (APP, "<u8 as core::cmp::Ord>::cmp", "/rustc/90b35a62/library/core/src/cmp.rs"),
    (APP, "serde::de::next", "/usr/local/cargo/registry/src/index-6f17/serde-1.0.1/src/de.rs"),
    (APP, "net/http.(*conn).serve", "/opt/sdk/src/net/http/server.go"),
    (APP, "slices.Sort[example.com/x.T]", "slices/sort.go"),
    (APP, "aeshashbody", "/opt/sdk/src/runtime/asm_amd64.s"),
    (APP, "go.uber.org/zap.New", "/home/me/go/pkg/mod/go.uber.org/zap@v1.2.3/logger.go"),
    (APP, "example.com/lib.Run", "example.com/lib@v0.1.0/run.go"),
    (APP, "std::vector<int>::push_back", ""),
    (APP, "memcmp@plt", ""),
    (APP, "_start", ""),
    (APP, "core::fmt::write", ""),
    (APP, "<&mut alloc::vec::Vec<T> as core::ops::Drop>::drop", ""),
    (APP, "runtime.mallocgc", ""),
    (PYTHON, "loads", "/usr/lib/python3.11/json/__init__.py"),
    (PYTHON, "get", r"C:\work\.venv\Lib\site-packages\requests\api.py"),
    (PYTHON, "dumps", r"C:\Python312\Lib\pickle.py"),
    (PYTHON, "_find_and_load", "<frozen importlib._bootstrap>"),
    (RUBY, "File.open", ""),
    (RUBY, "Rack#call", "/home/me/.rbenv/versions/3.3.0/lib/ruby/gems/3.3.0/gems/rack/rack.rb"),
    (GENERATED, "JS:*inspect node:internal/util/inspect:302:17", ""),
    (GENERATED, "JS:~route /srv/app/node_modules/express/router.js:9:1", ""),
    (GENERATED, "Builtin:ArraySort", ""),
    (GENERATED, "int java.lang.String.length()", ""),
    (GENERATED, "Ljdk/internal/misc/Unsafe;::park", ""),
    (GENERATED, "java.lang.invoke.LambdaForm$MH.invoke", "java/lang/invoke/LambdaForm$MH"),
    (GENERATED, "io.netty.channel.nio.NioEventLoop.run", "io/netty/channel/nio/NioEventLoop.java"),
    (GENERATED, "g1_post_barrier_slow", ""),
]
OWN = [
    (APP, "parse", "/usr/src/app/parse.c"),
    (APP, "std::hash<Key>::operator()", "/home/me/key.h"),
    (APP, "malloc", "/home/me/heap.c"),
    (APP, "example.com/app/src/log.Write", "/home/me/app/src/log/write.go"),
    (APP, "go.example.org/app.Run", "/home/me/app/run.go"),
    (APP, "main.run", "/home/me/go/pkg/mod/example.com/tool@v1.0.0/main.go"),
    (APP, "hash.part.0", ""),
    (APP, "<app::Key as core::cmp::Ord>::cmp", ""),
    (APP, "<u32 as app::Encode>::encode", ""),
    ({"path": "/usr/lib/postgresql/15/bin/postgres"}, "ExecScan", ""),
    ({"path": "/home/me/build/libengine.so"}, "step", ""),
    (MODULES["host"], "redraw", ""),
    (PYTHON, "handle", "/home/me/lib/python_tools/handle.py"),
    (PYTHON, "[unknown python]", ""),
    (GENERATED, "JS:*show /srv/app/show.js:1:41", ""),
    (GENERATED, "java.lang.String com.example.Main.name(java.util.List)", ""),
    (GENERATED, "io.nettytools.Main.run", "io/nettytools/Main.java"),
    (GENERATED, "[generated]", ""),
]


def own_samples(path, *options):
    return {row["name"]: row["self"] for row in report(path, "--mine", *options)["rows"]
            if row["self"]}


def test_the_profile_alone_decides_whose_a_function_is(tmp_path):
    profile = Profile()
    profile.module(**{**MODULES["vm"], "path": r"C:\Python312\python312.dll"})
    for module, name, file in LIBRARIES + OWN:
        frame = profile.frame((name, file, 1 if file else 0), module=profile.module(**module))
        profile.sample(["caller", frame])
    assert own_samples(profile.save(tmp_path / "a.hst")) == {
        "caller": len(LIBRARIES), **{name: 1 for _, name, _ in OWN}}


def test_a_cxx_namespace_is_no_rust_crate(tmp_path):
    profile = Profile()
    step = profile.function("core::step", full_name="core::step(int)")
    profile.sample(["main", profile.frame((step, "", 0))])
    assert own_samples(profile.save(tmp_path / "a.hst")) == {"core::step": 1}


def test_beside_a_main_with_source_code_without_is_a_static_library(tmp_path):
    profile = Profile()
    app = profile.module(**APP)
    profile.sample([profile.frame(("main", "/src/main.c", 3), module=app),
                    profile.frame("deflate", module=app)])
    assert own_samples(profile.save(tmp_path / "a.hst")) == {"main": 1}


def test_no_sample_and_no_mark_is_lost(tmp_path):
    profile = Profile()
    inlined = profile.frame(("work", "/src/a.cc", 5), ("std::sort", "/usr/include/algo.h", 9),
                            ("compare", "/src/a.cc", 2), ("std::less", "/usr/include/less.h", 1))
    for weight, stack in enumerate([["_start", "main", inlined, "memcmp"], "_start;main;malloc",
                                    "_start;_dl_init", "[truncated];memcpy", "main;[gap];free",
                                    "clone3;[gap];free"], 1):
        profile.sample(stack, weight)
    path = profile.save(tmp_path / "a.hst")
    assert folded(path, "--mine") == {
        ("main", "work", "compare"): 1, ("main",): 2, (OUTSIDE,): 3, ("[truncated]", OUTSIDE): 4,
        ("main", "[gap]"): 5, ("[gap]", OUTSIDE): 6}
    assert report(path, "--mine")["truncated"] == report(path)["truncated"] == 15
    assert own_samples(path, "--by", "line")["/src/a.cc:2"] == 1
    assert own_samples(path, "--by", "module")[OUTSIDE] == 13


def test_every_reading_command_takes_it(tmp_path):
    path = with_memory().save(tmp_path / "a.hst")
    hotstack("merge", path, "--mine", "-o", tmp_path / "mine.hst")
    assert folded(tmp_path / "mine.hst") == folded(path, "--mine") != folded(path)
    assert folded(tmp_path / "mine.hst", "--mine") == folded(path, "--mine")
    space = ["--sample-type", "alloc_space"]
    assert folded(tmp_path / "mine.hst", *space) == folded(path, *space)
    rows = json.loads(hotstack("diff", path, path, "--mine", "--json").stdout)["rows"]
    assert {row["name"] for row in rows} == {"main", "Parser::parse", "peek", OUTSIDE,
                                             "[truncated]"}
    assert "read" not in re.findall(r"^\w+$", hotstack("annotate", path, "--mine").stdout, re.M)


def test_it_goes_with_other_options(tmp_path):
    path = example().save(tmp_path / "a.hst")
    assert own_samples(path, "--focus", "read") == {"main": 210}
    callers = report(path, "--mine", "--callers", "vfs_read")["rows"]
    assert [(row["name"], row["total"]) for row in callers] == [("main", 10)]
    assert "only libraries" in hotstack("report", path, "--mine", "--process", "gzip").stderr
    assert hotstack("report", path, "--mine").stderr == ""
    script = application("/srv").save(tmp_path / "b.hst")
    assert own_samples(script)["parse"] == 72 == own_samples(script, "--frames", "mixed")["parse"]


def assert_count_words_leads(folder, program, argument, source):
    recording = record(folder, program, argument)
    program.unlink()
    rows = report(recording.path, "--mine")["rows"]
    assert sum(row["self"] for row in rows) == recording.total
    for row in rows:
        assert row.get("module") in (program.name, None)
        assert not re.match(r"<?(std|core|alloc|__gnu_cxx)::", row["name"])
    table = recording.stderr.partition("Your own code")[2].splitlines()
    lines = (PROGRAMS / source).read_text().splitlines()
    hottest = next(number for number, line in enumerate(lines, 1) if "// hottest" in line)
    with statistical():
        assert rows[0]["name"].endswith("count_words")
        assert rows[0]["self"] > 0.5 * recording.total
        assert "count_words" in table[2] and f"{source[5:]}:{hottest} " in table[2]


def test_cxx(tmp_path):
    program = compile_program("mine/words.cc", tmp_path)
    assert_count_words_leads(tmp_path, program, "0.3", "mine/words.cc")


def test_rust(tmp_path):
    need("rustc")
    run("rustc", "-O", "-g", PROGRAMS / "mine/words.rs", "-o", tmp_path / "words")
    assert_count_words_leads(tmp_path, tmp_path / "words", "400", "mine/words.rs")


IDLE_POOL = """
#include <pthread.h>
#include <time.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); return unused; }
__attribute__((noinline)) static void work(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++) continue;
}
int main(void) {
    pthread_t thread;
    for (int i = 0; i < 8; i++) pthread_create(&thread, 0, idle, 0);
    work();
}
"""


@pytest.mark.parametrize("wall", [False, True])
def test_the_summary_keeps_work_and_waiting_apart(tmp_path, wall):
    summary = record(tmp_path, compile_text(IDLE_POOL, tmp_path), options=["--wall"] * wall).stderr
    running, _, waiting = summary.partition("\nWaiting, ")
    assert bool(waiting) == wall == ("\nRunning, " in running)
    with statistical():
        assert re.search(r"Function\n.* work\n", running)
        assert "Your own code" not in running
        assert not wall or re.search(r"Function\n.* program\.c:5 .* idle\n", waiting)
