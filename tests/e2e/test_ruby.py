"""Ruby's frames, from Debian's own stripped interpreter. tests/runtimes has the other versions."""

import pytest

from support.programs import compile_text
from support.recording import is_whole, record
from support.ruby_scripts import (DEBIAN_RUBY, RUBY, SPIN, check_churn, check_shapes,
                                  check_switches, check_through_c)
from support.running import need, run
from support.script_graph import ScriptGraph, check_attach, check_graph
from support.tolerance import statistical

each_source = pytest.mark.parametrize("source", ["bpf", "ptrace"])

QUICK_RUBY = (DEBIAN_RUBY, "--disable-gems")


@pytest.fixture(autouse=True)
def has_ruby():
    need(DEBIAN_RUBY)


def record_code(folder, code, **how):
    return record(folder, *QUICK_RUBY, "-e", SPIN + code, **how)


@each_source
def test_no_stack_of_a_known_graph_is_impossible(tmp_path, source):
    check_graph(tmp_path, RUBY, *QUICK_RUBY, source=source)


@each_source
def test_stacks_are_those_that_ruby_itself_gives(tmp_path, source):
    check_shapes(tmp_path, *QUICK_RUBY, source=source)


@each_source
def test_ruby_and_c_are_in_their_true_order_with_or_without_the_lock(tmp_path, source):
    check_through_c(tmp_path, *QUICK_RUBY, source=source)


def test_freed_code_never_lends_its_address_to_another_name(tmp_path):
    check_churn(tmp_path, *QUICK_RUBY)


def test_each_fiber_keeps_its_own_frames(tmp_path):
    check_switches(tmp_path, *QUICK_RUBY)


@each_source
def test_an_attach_has_script_frames(tmp_path, source):
    graph = ScriptGraph(RUBY, seconds=60)
    graph.lines[-1] = "puts; $stdout.flush; " + graph.lines[-1]
    check_attach(tmp_path, graph, *QUICK_RUBY, source=source)


@each_source
def test_forked_workers_have_their_frames_from_the_start(tmp_path, source):
    recording = record_code(tmp_path, """
def worker = spin(0.02)
spin(0.05)
10.times { Process.wait(fork { worker; exit! }) }
""", source=source)
    with statistical():
        assert recording.count("<main>", "Object#worker", "Object#spin") > 150


@pytest.mark.parametrize("depth, whole", [(900, True), (6000, False)])
def test_a_deep_stack_is_whole_or_marked(tmp_path, depth, whole):
    recording = record_code(tmp_path, f"""
def descend(depth) = depth > 0 ? descend(depth - 1) : spin(0.25)
spin(0.03)
descend({depth - 1})
""")
    stacks = [stack for stack in recording.stacks
              if "Object#descend" in stack and "Object#spin" in stack]
    assert stacks
    assert all(is_whole(stack) == whole == (stack.count("Object#descend") == depth)
               for stack in stacks)


@pytest.mark.parametrize("version, patchlevel, reason", [
    ("4.9.0", 0, "this hotstack does not know that version"),
    ("4.0.0", -1, "it is a preview or a development build"),
    ("4.0.0", 0, "its thread-local variable ruby_current_ec was not found")])
def test_an_unknown_build_has_native_frames_and_a_reason(tmp_path, version, patchlevel, reason):
    program = compile_text(f"""
        #include <time.h>
        const char ruby_engine[] = "ruby", ruby_version[] = "{version}";
        const int ruby_patchlevel = {patchlevel};
        void ruby_run_node(void) {{}}
        int main(void) {{ while (clock() < 100000) continue; }}""", tmp_path, "-rdynamic")
    recording = record(tmp_path, program)
    assert f"Ruby {version} has only native frames, since {reason}" in recording.stderr
    assert recording.count("main") and not recording.count("[unknown ruby]")


def test_ruby_that_another_program_opens_later(tmp_path):
    library = run(DEBIAN_RUBY, "-e", "print RbConfig::CONFIG['LIBRUBY_SONAME']").stdout
    host = compile_text("""
        #include <dlfcn.h>
        static volatile int failed;
        __attribute__((noinline)) void run_script(void *ruby, const char *text) {
            void (*evaluate)(const char *, volatile int *) = dlsym(ruby, "rb_eval_string_protect");
            evaluate(text, &failed);
            failed = failed;
        }
        int main(int argc, char **argv) {
            void *ruby = dlopen(argv[1], RTLD_NOW);
            ((void (*)(void))dlsym(ruby, "ruby_init"))();
            run_script(ruby, argv[2]);
            return failed;
        }""", tmp_path, "-ldl")
    recording = record(tmp_path, host, library, SPIN + "spin(0.15)")
    order = ["main", "run_script", "Object#spin"]
    stacks = [stack for stack in recording.stacks if "Object#spin" in stack]
    assert stacks and all([name for name in stack if name in order] == order for stack in stacks)
