"""JavaScript's frames, from the system's own Node.js. tests/runtimes has each version and tier."""

import pytest

from support.node_scripts import PLAIN, UNKNOWN, VARIED, check_graph, check_mixed
from support.programs import compile_text
from support.recording import record
from support.running import need, run, unavailable
from support.script_graph import ScriptGraph, check_attach, frames_by_line

# Every way has the same frames for `near` and `nearer`, at the same addresses. Interpreted frames
# also have one return address, so the ways differ only in a closure, or in a place in the bytecode.
THREE_WAYS = """let leaf, sum = 0;
function underLine7() { for (let i = 0; i < 2e4; i++) sum ^= i; }
function underLine8() { for (let i = 0; i < 2e4; i++) sum ^= i; }
function underLine11() { for (let i = 0; i < 2e4; i++) sum ^= i; }
function nearest() { leaf(); } function nearer() { nearest(); } function near() { nearer(); }
function twice() {
  leaf = underLine7; near();
  leaf = underLine8; near();
}
function once() {
  leaf = underLine11; near();
}
for (let turn = 0; process.cpuUsage().user < 7e5; turn++) [twice, once][turn % 2]();
"""


@pytest.fixture(name="node")
def system_node():
    need("node")
    if not run("node", "--version").stdout.startswith(tuple(f"v{n}." for n in range(18, 25))):
        unavailable("the system's Node.js is not a version that hotstack reads")
    return "node"


def test_no_stack_of_a_known_graph_is_impossible(tmp_path, node):
    check_graph(tmp_path, VARIED, node, seconds=0.3)


@pytest.mark.parametrize("tier_flag", ["--no-sparkplug", "--always-sparkplug"])
def test_a_frame_like_the_last_samples_is_given_its_own_callers(tmp_path, node, tier_flag):
    (tmp_path / "ways.js").write_text(THREE_WAYS)
    recording = record(tmp_path, node, "--no-opt", tier_flag, "ways.js", options=["--rate", 4000])
    ways = set()
    for stack in frames_by_line(recording.path):
        names = [frame.function for frame in stack]
        leaves = [name for name in names if name.startswith("underLine")]
        if leaves and not {UNKNOWN, "[gap]", "[truncated]"} & set(names):
            way = stack[names.index("near") - 1]
            ways.add((way.function, way.line, *leaves))
    assert ways == {("twice", 7, "underLine7"), ("twice", 8, "underLine8"),
                    ("once", 11, "underLine11")}


def test_frames_pass_through_addons_webassembly_and_regular_expressions(tmp_path, node):
    check_mixed(tmp_path, node)


def test_an_attach_has_script_frames(tmp_path, node):
    graph = ScriptGraph(PLAIN, seconds=60)
    graph.lines[0] += " console.log();"
    check_attach(tmp_path, graph, node, source="ptrace")


def test_a_scripts_url_loses_its_secrets(tmp_path, node):
    recording = record(tmp_path, node, "-e", """require("vm").runInThisContext(
        "function spin() { while (process.cpuUsage().user < 2e5); } spin()",
        "https://me:hunter2@example.test/app.js?token=hunter2#hunter2")""")
    files = {frame.file for stack in frames_by_line(recording.path) for frame in stack
             if frame.function == "spin"}
    assert files == {"https://example.test/app.js"}


def test_an_unknown_version_says_so(tmp_path):
    program = compile_text("""
        int v8dbg_SmiTag = 0;
        int _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        int main(void) { for (volatile int i = 0; i < 100000000; i++); }""", tmp_path, "-rdynamic")
    summary = " ".join(record(tmp_path, program).stderr.split())
    assert "V8 99.1 has only native frames, since its version is unknown" in summary
