"""Perl's frames, from Debian's own interpreter. tests/runtimes has the other versions."""

import pytest

from support.perl_scripts import (DEBIAN_PERL, PERL, SCRIPTS, assert_in_order, check_c_calling_c,
                                  check_churn, check_shapes, check_threads, check_through_c,
                                  record_code, record_script)
from support.programs import compile_program, compile_text
from support.recording import is_whole, record
from support.running import hotstack, run
from support.script_graph import ScriptGraph, check_attach, check_graph, frames_by_line
from support.tolerance import statistical

each_source = pytest.mark.parametrize("source", ["bpf", "ptrace"])


@each_source
def test_no_stack_of_a_known_graph_is_impossible(tmp_path, source):
    check_graph(tmp_path, PERL, DEBIAN_PERL, source=source, options=["--rate", "4000"])


def test_stacks_are_those_that_perl_itself_gives(tmp_path):
    check_shapes(tmp_path, [DEBIAN_PERL], source="ptrace")


@each_source
def test_perl_and_c_are_in_their_true_order(tmp_path, source):
    check_through_c(tmp_path, [DEBIAN_PERL], source=source)


def test_a_call_from_c_to_c_has_no_frame(tmp_path):
    check_c_calling_c(tmp_path, [DEBIAN_PERL], source="ptrace")


@each_source
def test_each_thread_has_its_own_frames(tmp_path, source):
    check_threads(tmp_path, [DEBIAN_PERL], source=source)


@each_source
def test_freed_code_never_lends_its_address_to_another_name(tmp_path, source):
    check_churn(tmp_path, [DEBIAN_PERL], source=source)


@each_source
def test_an_attach_has_script_frames(tmp_path, source):
    graph = ScriptGraph(PERL, seconds=60)
    graph.lines[0] += ' syswrite STDOUT, "\\n";'
    check_attach(tmp_path, graph, DEBIAN_PERL, source=source)


@each_source
def test_forked_workers_have_their_frames_from_the_start(tmp_path, source):
    recording = record_code(tmp_path, """
        sub worker { spin(0.02) }
        for (1 .. 5) { fork or worker(), exit; wait }""", source=source)
    with statistical():
        assert recording.count("(main)", "main::worker", "Spin::spin") > 70


def test_a_callback_is_not_shown_between_its_calls(tmp_path):
    recording = record_code(tmp_path, """
        my @numbers = map { rand } 1 .. 20000;
        sub compare { $b <=> $a }
        sub outer { my @sorted = sort compare @numbers }
        outer() until (times)[0] > 0.15""", source="ptrace", options=["--rate", "4000"])
    for stack in recording.stacks:
        if "main::outer" in stack and is_whole(stack):
            assert stack.count("Perl_runops_standard") >= 1 + ("main::compare" in stack)
            assert stack[:stack.index("(main)")].count("Perl_runops_standard") == 1
    with statistical():
        assert 50 < recording.count("main::compare") < recording.count("main::outer") - 50
        assert recording.whole_share > 98


def test_a_frame_keeps_to_its_own_file_while_die_unwinds(tmp_path):
    recording = record_code(tmp_path, """
#line 100 "other.pl"
        sub fail { die [] }
#line 2 "-e"
        sub middle { for my $each (1) { my @large = map { [] } 1 .. 50; fail() } }
        until ((times)[0] > 0.2) { eval { for my $each (1) { local @large = 1 .. 50; middle() } } }
        """, source="ptrace", options=["--rate", "4000"])
    places = {frame for stack in frames_by_line(recording.path) for frame in stack
              if frame.function in ("(main)", "main::middle")}
    assert {frame.file for frame in places} == {"-e"}
    assert {frame.line for frame in places if frame.function == "main::middle"} <= {0, 2}


@each_source
@pytest.mark.parametrize("depth, whole", [(900, True), (6000, False)])
def test_a_deep_stack_is_whole_or_marked(tmp_path, source, depth, whole):
    recording = record_code(tmp_path, f"""
        sub descend {{ $_[0] ? descend($_[0] - 1) : spin(0.25) }}
        descend({depth - 1})""", source=source)
    stacks = [stack for stack in recording.stacks if "Spin::spin" in stack]
    assert stacks
    assert all(is_whole(stack) == whole == (stack.count("main::descend") == depth)
               for stack in stacks)


@pytest.mark.parametrize("damage", ["wild_glob", "no_glob", "huge_length"])
def test_a_damaged_heap_is_marked_and_discloses_nothing(tmp_path, damage):
    recording = record_script(tmp_path, [DEBIAN_PERL], SCRIPTS / "damaged.pl", damage,
                              source="ptrace")
    assert recording.stdout == "unharmed\n"
    assert not any("secret" in str(stack) for stack in frames_by_line(recording.path))
    assert not recording.count("main::victim", "Spin::spin")
    with statistical():
        assert recording.count("[unknown perl]") > 25


@pytest.mark.parametrize("version, reason", [(98, "this hotstack does not know that version"),
                                             (41, "it is a development release")])
def test_an_unknown_version_has_native_frames_and_a_reason(tmp_path, version, reason):
    program = compile_text(f"""
        #include <time.h>
        const char PL_revision = 5, PL_version = {version}, PL_subversion = 2;
        void Perl_runops_standard(void) {{ while (clock() < 50000) continue; }}
        int main(void) {{ Perl_runops_standard(); }}""", tmp_path, "-rdynamic")
    recording = record(tmp_path, program)
    assert f"Perl 5.{version}.2 has only native frames, since {reason}" in recording.stderr
    assert recording.count("main") and not recording.count("[unknown perl]")


@each_source
def test_perl_embedded_in_another_program(tmp_path, source):
    flags = run(DEBIAN_PERL, "-MExtUtils::Embed", "-e", "ccopts; ldopts").stdout.split()
    host = compile_program(SCRIPTS / "host.c", tmp_path, *flags)
    recording = record(tmp_path, host, """
        sub outer { my @sorted = sort { through_c() } 1, 2 }
        sub inner { my $sum; $sum += $_ for 1 .. 3e6; work() }
        sub work { my $sum; $sum += $_ for 1 .. 3e6 }""", source=source)
    assert_in_order(recording, "main", "run_script", "main::outer", "(sort block)", "through_c",
                    "main::inner", "main::work")


def test_doctor_lists_perl():
    assert "Perl 5.36 to 5.44" in hotstack("doctor").stdout
