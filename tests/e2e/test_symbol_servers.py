"""A symbol server adds names, and can cost neither samples nor much time."""

import contextlib
import os
import pty
import select
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.growing import piped_to, samples_so_far
from support.naming import build_id_of, split_debug_file
from support.programs import compile_text
from support.recording import load
from support.running import HOTSTACK, hotstack, need, need_source, run, started, wait_until
from support.symbol_server import deaf_server, symbol_server

# It works for 50 ms, and then until the file named by its argument exists.
SOURCE = """
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) static void secret_work(void)
{
    for (volatile int i = 0; i < 20000000; i++)
        continue;
}
int main(int argc, char **argv)
{
    do
        secret_work();
    while (clock() < CLOCKS_PER_SEC / 20 || (argc > 1 && access(argv[1], F_OK) != 0));
}
"""
NAMELESS = "program+0x"


@dataclass
class Target:
    program: Path
    request: str
    files: dict


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    program = compile_text(SOURCE, tmp_path_factory.mktemp("stripped"))
    debug_file = split_debug_file(program, False)
    request = f"/buildid/{build_id_of(program)}/debuginfo"
    files = {request: debug_file.read_bytes()}
    debug_file.unlink()
    return Target(program, request, files)


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    """With no limit on the wait, unless a test is about that."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "downloads"))
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "0")
    monkeypatch.setenv("TERM", "xterm")


def asking(*urls, **more):
    return {**os.environ, "DEBUGINFOD_URLS": " ".join(urls), **more}


def downloaded():
    return [path for path in Path("downloads").rglob("*") if path.is_file() and path.stat().st_size]


def is_complete(path):
    return '"complete": true' in hotstack("info", path, "--json", status=None).stdout


def assert_named(path="profile.hst"):
    assert load(path).info["complete"]
    assert samples_so_far(path, "main;secret_work") and not samples_so_far(path, NAMELESS)


def assert_good_but_nameless(path="profile.hst"):
    assert load(path).info["complete"] and samples_so_far(path, NAMELESS)


@pytest.mark.parametrize("piped", [False, True])
def test_samples_are_written_while_a_server_is_awaited_and_named_when_it_answers(target, piped):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(symbol_server("held", target.files))
        output, *fds = stack.enter_context(piped_to("profile.hst")) if piped else ["profile.hst"]
        recorder = stack.enter_context(started(HOTSTACK, "record", "-q", "-o", output,
                                               target.program, "go", env=asking(server.url),
                                               pass_fds=fds))
        wait_until(lambda: samples_so_far("profile.hst", NAMELESS), "samples")
        Path("go").touch()
        wait_until(lambda: is_complete("profile.hst"), "the end of the recording")
        total = load("profile.hst").total
        server.release.set()
        assert recorder.wait() == 0
    assert_named()
    assert load("profile.hst").total == total and server.requests.count(target.request) == 1


def test_names_that_come_during_a_recording_survive_a_kill(target):
    with symbol_server("held", target.files) as server, started(
            HOTSTACK, "record", "-q", target.program, "never", env=asking(server.url)):
        wait_until(lambda: samples_so_far("profile.hst", NAMELESS), "samples")
        server.release.set()
        wait_until(lambda: samples_so_far("profile.hst", "secret_work"), "names")
    assert not samples_so_far("profile.hst", NAMELESS)


def test_earlier_rotated_files_get_the_names_too(target):
    with symbol_server("held", target.files) as server, started(
            HOTSTACK, "record", "-q", "--rotate", "200ms", target.program, "go",
            env=asking(server.url)) as recorder:
        wait_until(Path("profile.0003.hst").exists, "two complete files")
        before = load("profile.0002.hst")
        Path("go").touch()
        server.release.set()
        assert recorder.wait() == 0
    assert load("profile.0002.hst").total == before.total
    hotstack("merge", *Path().glob("profile.*.hst"), "-o", "profile.hst")
    assert_named()


@pytest.mark.slow
def test_bad_servers_are_given_up_once_and_named(target, monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_TIMEOUT")
    copies = [shutil.copy(target.program, f"copy{n}") for n in range(3)]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(symbol_server(manner, target.files))
                   for manner in ("silent", "stalls", "drips")]
        urls = [server.url for server in servers] + [stack.enter_context(deaf_server())]
        script = ";".join(f"./{copy}" for copy in copies)
        messages = hotstack("record", "sh", "-c", script, env=asking(*urls)).stderr
        assert all(server.requests.count(target.request) == 1 for server in servers)
    for url in urls:
        assert messages.count(f"{url.removeprefix('http://')} may be missing: it was silent") == 1
    assert load("profile.hst").info["complete"] and samples_so_far("profile.hst", "copy0+0x")
    assert not downloaded()
    # These notes spare the next command the wait.
    assert len(list(Path("cache/hotstack/silent-servers").iterdir())) == len(urls)


def test_a_silent_server_does_not_keep_a_good_one_from_answering(target):
    hotstack("record", "-q", target.program)
    with symbol_server("silent") as silent, symbol_server("plain", target.files) as good:
        # Other modules are on neither, so that the silent one is waited for.
        hotstack("symbolize", env=asking(silent.url, good.url, DEBUGINFOD_TIMEOUT="1"))
    assert_named()


@contextlib.contextmanager
def on_terminal(*words, env):
    """Gives a function that reads the screen until some text shows, and the keyboard."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(HOTSTACK, [str(word) for word in (HOTSTACK, *words)], env)
    screen = bytearray()

    def shows(text):
        with contextlib.suppress(OSError):
            while select.select([terminal], [], [], 0)[0]:
                screen.extend(os.read(terminal, 4096))
        return text.encode() in screen

    try:
        yield lambda text: wait_until(lambda: shows(text), repr(text)), terminal
        assert os.waitpid(pid, 0)[1] == 0
    except BaseException:
        print("The screen:", bytes(screen))
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        raise
    finally:
        os.close(terminal)


@pytest.mark.parametrize("command", ["record", "symbolize"])
def test_a_download_shows_progress_and_can_be_skipped(target, command):
    if command == "symbolize":
        hotstack("record", "-q", target.program)
    words = ["record", target.program] if command == "record" else ["symbolize"]
    with symbol_server("trickles", target.files) as server:
        with on_terminal(*words, env=asking(server.url)) as (wait_for, keyboard):
            wait_for("of 33.6 MB for program")
            os.write(keyboard, b"\x03")
            wait_for("downloads were skipped")
    assert_good_but_nameless()
    assert not downloaded()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_a_download_leaves_the_profile_and_no_part_of_the_file(target, number):
    with symbol_server("trickles", target.files) as server, started(
            HOTSTACK, "record", target.program, env=asking(server.url),
            stderr=subprocess.PIPE) as recorder:
        assert "downloading debug files" in recorder.stderr.readline()
        recorder.send_signal(number)
        recorder.wait()
    assert_good_but_nameless()
    assert not downloaded()


def test_top_shows_names_as_they_come_and_quits_without_waiting(target):
    with symbol_server("held", target.files) as server, symbol_server("silent") as silent:
        both = asking(server.url, silent.url)
        with on_terminal("top", target.program, "go", env=both) as (wait_for, keyboard):
            wait_for(NAMELESS)
            server.release.set()
            wait_for("secret_work")
            os.write(keyboard, b"q")
            wait_for("Hottest in")
            Path("go").touch()


def test_an_import_waits_for_its_files(target):
    need("perf")
    need_source("perf")
    run("perf", "record", "-q", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock:u",
        "-o", "perf.data", target.program)
    with symbol_server("plain", target.files) as server:
        assert "secret_work" in hotstack("report", "perf.data", env=asking(server.url)).stdout


def test_the_file_that_a_downloaded_one_needs_is_fetched_too(tmp_path):
    need("dwz")
    programs = [compile_text(SOURCE, tmp_path, output=name) for name in ("program", "sibling")]
    run("dwz", "-m", "common", *programs)
    parts = {build_id_of("common"): Path("common")}
    parts[build_id_of(programs[0])] = split_debug_file(programs[0], False)
    files = {f"/buildid/{key}/debuginfo": part.read_bytes() for key, part in parts.items()}
    for part in parts.values():
        part.unlink()
    with symbol_server("plain", files) as server:
        hotstack("record", programs[0], env=asking(server.url))
    assert set(files) <= set(server.requests)
    assert "program.c" in hotstack("report", "--by", "line").stdout


@pytest.fixture(params=["libcurl", "the curl program"])
def client(request, tmp_path, monkeypatch):
    """Files that are no libraries hide libcurl from hotstack, but not from the program."""
    if request.param != "libcurl":
        need("curl")
        for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
            Path(name).touch()
        Path("curl").write_text(f'#!/bin/sh\nLD_LIBRARY_PATH= exec {shutil.which("curl")} "$@"\n')
        Path("curl").chmod(0o755)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert f"on, with {request.param}" in hotstack("doctor", env=asking("http://127.0.0.1")).stdout


def test_redirects_headers_and_the_cache(target, client):
    Path("headers").write_text('X-Token: a "b" \\c\n')
    with symbol_server("moved", target.files) as server:
        for _ in range(2):
            result = hotstack("record", target.program,
                              env=asking(server.url + "/", DEBUGINFOD_HEADERS_FILE="headers"))
            assert_named()
            assert "may be missing" not in result.stderr
    assert len(server.requests) == len(set(server.requests))
    assert server.headers[0]["X-Token"] == 'a "b" \\c'
    assert [path.read_bytes() for path in downloaded()] == [target.files[target.request]]


def test_the_cache_is_that_of_debuginfods_own_client(target):
    need("debuginfod-find")
    with symbol_server("plain", target.files) as server:
        hotstack("record", "-q", target.program, env=asking(server.url))
        found = run("debuginfod-find", "debuginfo", target.program, env=asking(server.url)).stdout
    assert server.requests.count(target.request) == 1
    assert Path(found.strip()).read_bytes() == target.files[target.request]


def test_what_goes_wrong_is_said_without_the_password(target, client):
    hotstack("record", "-q", target.program)
    with symbol_server("plain", {target.request: b"<html>Log in</html>"}) as server:
        url = server.url.replace("//", "//user:secret@")
        assert "something other than" in hotstack("symbolize", env=asking(url)).stderr
        limited = asking(url, DEBUGINFOD_MAXSIZE="5")
        assert "larger than the limit" in hotstack("symbolize", env=limited).stderr
    messages = hotstack("symbolize", env=asking(url)).stderr
    assert "connection failed" in messages and "secret" not in messages
    assert not downloaded()


def test_a_folder_can_be_a_server_and_one_that_needs_signatures_is_not_asked(target, tmp_path):
    hotstack("record", "-q", target.program)
    served = tmp_path / ("served" + target.request)
    served.parent.mkdir(parents=True)
    served.write_bytes(target.files[target.request])
    with symbol_server("plain", target.files) as server:
        hotstack("symbolize", env=asking("ima:enforcing", server.url))
        assert not server.requests
    hotstack("symbolize", env=asking(f"file://{tmp_path}/served"))
    assert_named()
