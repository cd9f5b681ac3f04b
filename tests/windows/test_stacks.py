"""The win32 source gives whole, true stacks in the right proportions."""

import http.server
import os
import re
import shutil
import threading

import pytest
from support import CallGraph, load, statistical
from support.msvc_python import msvc_environment, msvc_python

from windows.wine import (
    GCC_32, GCC_64, NEWER_EXE, SOURCES, all_said, clang_with_pdb, compile_exe, plugin, program,
    record_exe, record_until_sampled, said, windows_path, wine,
)

BUILDS = {
    "gcc-64": lambda: GCC_64,
    "gcc-32": lambda: GCC_32,
    "clang-pdb-64": clang_with_pdb,
    "clang-pdb-32": lambda: clang_with_pdb("i686"),
}


@pytest.mark.parametrize("build", BUILDS)
def test_known_call_graph(tmp_path, build):
    graph = CallGraph(seed=4)
    source = tmp_path / "graph.c"
    source.write_text(graph.source())
    target = compile_exe(source, tmp_path / "graph.exe", "-include", SOURCES / "counted_clock.h",
                         compiler=BUILDS[build]())
    stacks = record_exe(tmp_path, target, "4").stacks
    verdicts = graph.tally(stacks)
    print(build, verdicts, len(stacks), "distinct stacks")
    assert verdicts["impossible"] == 0
    assert verdicts["right"] >= 0.99 * (verdicts["right"] + verdicts["short"])
    with statistical():
        assert verdicts["right"] >= 0.85 * stacks.total() and len(stacks) >= 300


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
def test_known_split(tmp_path, compiler):
    recording = record_exe(tmp_path, program("split", compiler=compiler), "1500")
    heavy, light = recording.count("main", "heavy"), recording.count("main", "light")
    print(f"heavy {100 * heavy / (heavy + light):.1f}%")
    assert (recording.info["source"], recording.info["system"]) == ("win32", "windows")
    with statistical():
        assert 100 * heavy / (heavy + light) == pytest.approx(75, abs=5)
        assert recording.total / recording.info["rate_hz"] == pytest.approx(
            recording.info["cpu_s"], rel=0.1)


def test_generated_code_sections_fibers_and_depth(tmp_path):
    recording = record_exe(tmp_path, program("places"))
    for stack in recording.stacks:
        if "at_bottom" in stack:
            assert stack.count("descend") == 2000 and "main" in stack
    generated = [stack for stack in recording.stacks if "generated" in stack[-1]]
    assert recording.count("main", "in_other_section") == recording.count("in_other_section")
    with statistical():
        assert any(stack[-3:-1] == ("main", "run_generated") for stack in generated)
        for name in ("in_other_section", "on_fiber", "at_bottom", "run_generated"):
            assert recording.share(name) > 5, name


def test_dll_loaded_where_another_was(tmp_path):
    words = [word for name in ("first", "other") for word in (plugin(name), "500")]
    recording = record_exe(tmp_path, program("host"), "unload", *words)
    assert len(set(all_said(recording.stdout, "base"))) == 1
    first, other = (recording.count("main", "run", name) for name in ("first", "other"))
    with statistical():
        assert 100 * first / (first + other) == pytest.approx(50, abs=7)
        assert first + other > 0.85 * (recording.total - recording.count("warm_up"))


def test_cpu_time_leaves_out_a_sleeping_thread(tmp_path):
    recording = record_exe(tmp_path, program("threads"))
    worker = load(recording.path, "--thread", "wörker 世")
    assert worker.count("worker") == recording.count("worker")
    assert recording.count("first_wait") == recording.count("second_wait") == 0
    with statistical():
        assert recording.share("worker") > 80
        assert worker.share("worker") > 95


def about_ms(output, wait):
    """A move is seen only at the next stop, which a busy machine delays."""
    return pytest.approx(said(output, f"{wait}_ms"), rel=0.15, abs=100)


@pytest.mark.parametrize("compiler", [GCC_64, GCC_32], ids=["64", "32"])
def test_wall_time_follows_a_thread_between_waits(tmp_path, compiler):
    recording = record_exe(tmp_path, "--wall", program("threads", compiler=compiler))
    sleeper = load(recording.path, "--thread", "sleeper")
    waiting = load(recording.path, "--thread", "sleeper", "--state", "waiting")
    with statistical():
        for wait in ("first_wait", "second_wait"):
            assert sleeper.count(wait) == about_ms(recording.stdout, wait), wait
        assert waiting.total > 0.95 * sleeper.total


def test_with_the_calls_of_newer_windows(tmp_path):
    """Thread states spare a sleeper all but a few stops, and no watchdog is needed."""
    output = wine(NEWER_EXE, "record", program("threads"), cwd=tmp_path).stdout
    assert said(output, "stops") > 10 and said(output, "stops_of_sleepers") == 0
    at_work = load(tmp_path / "profile.hst")

    output = wine(NEWER_EXE, "record", "--wall", program("threads"), cwd=tmp_path).stdout
    sleeper = load(tmp_path / "profile.hst", "--thread", "sleeper")
    assert 0 < said(output, "stops_of_sleepers") < 0.2 * sleeper.total
    with statistical():
        assert at_work.share("worker") > 80
        for wait in ("first_wait", "second_wait"):
            assert sleeper.count(wait) == about_ms(output, wait), wait


def test_pdb_comes_from_a_symbol_server(tmp_path):
    target = compile_exe(SOURCES / "split.c", tmp_path / "app.exe", compiler=clang_with_pdb())
    pdb = (tmp_path / "app.pdb").read_bytes()
    (tmp_path / "app.pdb").unlink()

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            found = re.fullmatch(r"/symbols/app.pdb/[0-9A-F]{33}/app.pdb", self.path)
            self.send_response(200 if found else 404)
            self.send_header("Content-Length", str(len(pdb) if found else 0))
            self.end_headers()
            self.wfile.write(pdb if found else b"")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items()
                       if not name.lower().endswith("_proxy")}
        environment["_NT_SYMBOL_PATH"] = (f"srv*{windows_path(tmp_path / 'cache')}"
                                          f"*http://127.0.0.1:{server.server_port}/symbols")
        recording = record_until_sampled(tmp_path, target, env=environment)
        server.shutdown()
    assert [file.read_bytes() for file in tmp_path.glob("cache/app.pdb/*/app.pdb")] == [pdb]
    assert recording.count("main", "heavy") > 0
    with statistical():
        assert recording.share("main", "heavy") > 40


def test_python_built_by_msvc(tmp_path):
    script = ("from time import process_time\n"
              "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
              "while process_time() < 1.5: fib(26); sorted(str(i * i) for i in range(100000))\n"
              "print('total', fib(20))")
    python = msvc_python() / "python.exe"
    recording = record_exe(tmp_path, python, "-I", "-S", "-B", "-c", script, input="",
                           env=msvc_environment())
    assert said(recording.stdout, "total") == 6765
    nameless = sum(count for stack, count in recording.stacks.items()
                   if any("+0x" in name for name in stack))
    print(f"whole {recording.whole_share:.2f}%, {nameless} of {recording.total} not fully named")
    assert recording.whole_share >= 99
    assert nameless <= 0.01 * recording.total
    inlined = ("Py_DECREF", "Py_INCREF", "Py_XDECREF", "pymalloc_alloc", "pymalloc_free")
    assert any(recording.count("_PyEval_EvalFrameDefault", name) for name in inlined)
    with statistical():
        assert recording.share("Py_Main", "_PyEval_EvalFrameDefault") > 80


def test_file_replaced_after_its_run(tmp_path):
    """A build relinks what it has run, which a file that we kept mapped would prevent."""
    shutil.copy(program("split"), tmp_path / "app.exe")
    shutil.copy(program("threads"), tmp_path / "next.exe")
    (tmp_path / "build.bat").write_text(
        "@echo off\napp.exe 400\ncopy /y next.exe app.exe\napp.exe\n")
    recording = record_exe(tmp_path, "build.bat")
    with statistical():
        assert recording.share("main", "heavy") > 10
        assert recording.share("worker") > 30
