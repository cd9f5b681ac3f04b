"""The unwinder at every instruction of real programs, against a shadow call stack."""

import pytest

from support.naming import split_debug_file
from support.programs import compile_program
from support.running import need
from support.scenes import only_x86
from support.stepping import Fault, step

pytestmark = only_x86

NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


def build(source, folder, compiler):
    if "-fuse-ld=" in compiler:
        need("ld." + compiler.split("-fuse-ld=")[1].split()[0])
    return compile_program(f"unwind/{source}", folder, "-foptimize-sibling-calls",
                           compiler=compiler)


def while_running(faults):
    """Leaves out a blocked thread's truncations, which are due where a frame has no fixed size."""
    return {fault for fault in faults if fault[:2] != ("blocked", "truncated")}


@pytest.mark.parametrize("compiler", [
    "gcc -O0",
    "gcc -O2",
    "gcc -O2 -fno-omit-frame-pointer -fcf-protection -fstack-clash-protection",
    "gcc -Os -no-pie -fno-pie",
    "gcc -O2 -static",
    "gcc -O2 -fuse-ld=mold",
    "gcc -O2 -fuse-ld=gold -Wl,--no-eh-frame-hdr",
    f"gcc -O2 {NO_TABLES}",
    f"gcc -O2 {NO_TABLES} -gz",
    "clang -O0",
    "clang -O2",
    "clang -O2 -fuse-ld=lld",
    f"clang -O2 {NO_TABLES} -fuse-ld=lld",
    "gcc -O0 -m32",
    "gcc -O2 -m32",
    "gcc -O2 -m32 -static",
    "clang -O2 -m32 -fuse-ld=lld",
])
def test_every_instruction(compiler, tmp_path):
    assert step(build("shapes.c", tmp_path, compiler), "thread") == set()


@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -O2 -gz -m32", "clang -O2 -fuse-ld=lld"])
def test_tables_in_a_separate_debug_file(compiler, tmp_path):
    program = build("shapes.c", tmp_path, f"{compiler} {NO_TABLES}")
    split_debug_file(program, link=True)
    assert step(program, "thread") == set()


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O2", "gcc -O2 -m32"])
def test_a_program_with_no_tables_at_all(compiler, tmp_path):
    program = build("shapes.c", tmp_path, f"{compiler} {NO_TABLES} -g0")
    # The way to a return is hidden just before the stack pointer is rounded.
    assert {(fault.kind, fault.function) for fault in while_running(step(program, "return"))} <= {
        ("truncated", "realigned_variable_array")}


@pytest.mark.parametrize("compiler", ["musl-gcc -O2", "musl-gcc -O2 -static"])
def test_musl_is_never_wrong(compiler, tmp_path):
    """It has no tables, so walks end early in the functions that exit."""
    faults = while_running(step(build("shapes.c", tmp_path, compiler), "thread"))
    assert {fault.kind for fault in faults} <= {"truncated"}


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -O2 -static"])
def test_from_the_first_instruction(compiler, tmp_path):
    assert while_running(step("--from-start", build("shapes.c", tmp_path, compiler))) == set()


@pytest.mark.parametrize("compiler, stack", [
    ("gcc -O2", "same"),
    ("clang -O0", "alternate"),
    ("gcc -O2 -m32", "same"),
    ("gcc -O2 -m32 -static", "alternate"),
])
def test_signals_that_strike_anywhere(compiler, stack, tmp_path):
    program = build("shapes.c", tmp_path, compiler)
    assert while_running(step("--signal-every", 7, program, stack)) == set()


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++ -O0", "clang++ -O2"])
def test_cxx(compiler, tmp_path):
    assert step(build("objects.cc", tmp_path, compiler)) == set()


@pytest.mark.slow
def test_an_exception(tmp_path):
    """Just before it lands, libgcc overwrites its own return address with the handler's."""
    program = build("objects.cc", tmp_path, "g++ -O2 -static-libgcc -static-libstdc++")
    faults = step(program, "throw")
    assert {fault.kind for fault in faults} == {"truncated"}
    assert {fault.function for fault in faults if not fault.function.startswith("__mem")} <= {
        "uw_install_context_1", "_Unwind_DebugHook", "_Unwind_RaiseException", "_Unwind_Resume"}


@pytest.mark.parametrize("compiler", [
    "gcc -O2", "gcc -O2 -fno-omit-frame-pointer -D_FORTIFY_SOURCE=2", "gcc -O2 -m32"])
def test_longjmp(compiler, tmp_path):
    """Its callers are gone once it has loaded the stack pointer."""
    faults = step(build("jumps.c", tmp_path, compiler), at_least=50)
    assert {fault.kind for fault in faults} == {"truncated"}
    assert all("longjmp" in fault.function or fault.function == "[unnamed]" for fault in faults)


@pytest.fixture(scope="module")
def handwritten(tmp_path_factory):
    return build("handwritten.c", tmp_path_factory.mktemp("handwritten"),
                 "gcc -O2 -fno-omit-frame-pointer")


@pytest.mark.parametrize("case", ["bare_frameless", "bare_framed", "bare_realigned", "wrong_cfi",
                                  "wrong_cfi_zero", "cfi_skips_caller", "cfi_finds_leftover",
                                  "bare_endless", "cfa_on_rbx", "generated_framed"])
def test_handwritten_code(case, handwritten):
    assert step(handwritten, case, at_least=20) == set()


@pytest.mark.parametrize("case", ["generated_frameless", "generated_chain", "generated_leftover"])
def test_generated_code_is_whole_while_it_can_be_read(case, handwritten):
    faults = step(handwritten, case, at_least=20)
    assert {fault[:2] for fault in faults} == {("no-red-zone", "truncated")}


def test_a_cfa_in_the_red_zone_needs_the_red_zone(handwritten):
    assert step(handwritten, "cfa_in_red_zone", at_least=10) == {
        Fault("no-red-zone", "truncated", "cfa_in_red_zone")}


@pytest.mark.parametrize("case", ["bare_hidden_frame", "generated_hidden_frame"])
def test_a_frame_that_cannot_be_seen_is_not_skipped(case, handwritten):
    assert {fault.kind for fault in step(handwritten, case, at_least=20)} == {"truncated"}
