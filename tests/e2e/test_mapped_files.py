"""On Linux, a mapping is named by the very file that was mapped, or not at all."""

import subprocess

import pytest

from support.programs import PROGRAMS, compile_program, compile_text
from support.recording import record
from support.running import AS_NOBODY, need, need_root, run, started, unavailable
from support.tolerance import statistical

SOURCES = ["bpf", "perf", "ptrace"]
NO_BUILD_ID = "-Wl,--build-id=none"


def attach(folder, target, source, **how):
    options = ["-d", "0.3", "-p", target.stdout.readline().strip()]
    return record(folder, source=source, options=options, **how)


def build_impostor(folder, output, *flags):
    text = (PROGRAMS / "spin.c").read_text().replace("heavy", "wrong").replace("light", "false_")
    return compile_text(text, folder, NO_BUILD_ID, *flags, output=output)


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_a_replaced_program_keeps_its_names(tmp_path, source):
    program = compile_program("spin.c", tmp_path, NO_BUILD_ID)
    impostor = build_impostor(tmp_path, "impostor")
    with started(*AS_NOBODY, program, "100", stdout=subprocess.PIPE) as target:
        target.stdout.buffer.peek()
        impostor.replace(program)
        recording = attach(tmp_path, target, source, as_nobody=True)
    assert recording.count("wrong") == 0
    with statistical():
        assert recording.share("main", "heavy") > 30


@pytest.mark.parametrize("source", ["perf", "ptrace"])
def test_a_replaced_library_is_never_named_by_its_successor(tmp_path, source):
    flags = ["-shared", "-fPIC", "-Dmain=begin"]
    library = compile_program("spin.c", tmp_path, NO_BUILD_ID, *flags, output="libspin.so")
    impostor = build_impostor(tmp_path, "impostor.so", *flags)
    program = compile_text("int begin(int, char **); int main(int c, char **v) { begin(c, v); }",
                           tmp_path, library)
    with started(*AS_NOBODY, program, "100", stdout=subprocess.PIPE) as target:
        target.stdout.buffer.peek()
        impostor.replace(library)
        recording = attach(tmp_path, target, source, as_nobody=True)
    assert any(stack[-1].startswith("libspin.so+0x") for stack in recording.stacks)
    assert recording.count("wrong") == recording.count("false_") == 0


@pytest.mark.parametrize("xino", ["on", "off"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_program_on_overlayfs(tmp_path, source, xino):
    need_root("to mount")
    need("unshare")
    for name in ("lower", "layer", "merged"):
        (tmp_path / name).mkdir()
    compile_program("spin.c", tmp_path / "lower", NO_BUILD_ID)
    # With layers on two file systems, stat reports other numbers than the layers' own.
    mount = ("mount -t tmpfs none layer && mkdir layer/upper layer/work && mount -t overlay none"
             f" -o lowerdir=lower,upperdir=layer/upper,workdir=layer/work,xino={xino} merged")
    inside = ["unshare", "--mount", "sh", "-c"]
    if (result := run(*inside, mount, cwd=tmp_path, status=None)).returncode:
        unavailable(result.stderr)
    recording = record(tmp_path, "merged/spin", "0.2", source=source,
                       prefix=[*inside, mount + ' && exec "$@"', "sh"])
    assert recording.count("main", "heavy") > 0
    with statistical():
        assert recording.share("main", "heavy") > 50


@pytest.mark.parametrize("source", SOURCES)
def test_a_path_with_spaces_and_a_line_end(tmp_path, source):
    library = compile_program("spin.c", tmp_path, "-shared", "-fPIC", "-Dmain=begin",
                              output="a b\n) c.so")
    program = compile_text("int begin(int, char **); int main(int c, char **v) { begin(c, v); }",
                           tmp_path, library, output=") R 1 (")
    recording = record(tmp_path, program, "0.2", source=source, as_nobody=source != "bpf")
    assert recording.count("main", "heavy") > 0
    with statistical():
        assert recording.share("main", "heavy") > 50
