"""Identical functions that share their code, and the true aliases that look the same."""

import pytest

from support import compile_text, hotstack, load, need, record, run, statistical, tool
from support.naming import code_symbols

BODY = """{ for (volatile long i = 0; i < turns; i++) if (i == -7) SLOW_PATH; }"""
PRELUDE = """
    #include <stdio.h>
    #define KEEP __attribute__((noinline))
    #ifndef SLOW_PATH
    #define SLOW_PATH ;
    #endif
    enum { TURNS = 30000000 };
"""
TWINS = f"""{PRELUDE}
    MARKS void never_called(long turns) {BODY}
    MARKS void really_called(long turns) {BODY}
    int main(int argc, char **argv) {{
        if (argc > 5) never_called(argc);
        really_called(TURNS + argc);
        return 0;
    }}"""
BOTH = "never_called | really_called"


def folding_flags(linker):
    need(f"ld.{linker}")
    return [f"-fuse-ld={linker}", "-ffunction-sections", "-Wl,--icf=all"]


def callees_of_main(recording):
    stacks = [stack[stack.index("main") + 1:] for stack in recording.stacks if "main" in stack]
    return {stack[0] for stack in stacks if stack and not stack[0].endswith("_[k]")}


def assert_twins(folder, program, debug):
    recording = record(folder, program)
    assert callees_of_main(recording) == {BOTH if debug == "-g0" else "really_called"}
    return recording


@pytest.mark.parametrize("linker, compiler, debug", [
    ("lld", "gcc", "-g0"), ("gold", "gcc", "-g0"), ("mold", "gcc", "-g0"), ("lld", "gcc", "-g"),
    ("gold", "gcc", "-gdwarf-4"), ("mold", "gcc", "-g"), ("lld", "clang", "-g"),
])
def test_folded_by_the_linker(tmp_path, linker, compiler, debug):
    flags = ["-fno-ipa-icf"] if compiler == "gcc" else []
    assert_twins(tmp_path, compile_text(TWINS, tmp_path, "-DMARKS=KEEP", debug, *flags,
                                        *folding_flags(linker), compiler=compiler), debug)


@pytest.mark.parametrize("debug", ["-g0", "-g", "-flto"])
def test_folded_by_gcc(tmp_path, debug):
    assert_twins(tmp_path, compile_text(TWINS, tmp_path, "-DMARKS=static KEEP", debug), debug)


def test_folded_by_gcc_into_a_jump(tmp_path):
    prints = "".join(f'printf("{i} %ld", turns);' for i in range(30))
    program = compile_text(TWINS, tmp_path, "-DMARKS=", f"-DSLOW_PATH={{{prints}}}",
                           "-foptimize-sibling-calls", "-fno-partial-inlining")
    assert callees_of_main(record(tmp_path, program)) == {BOTH}


def test_each_caller_gets_the_function_that_it_calls(tmp_path):
    source = TWINS.replace("if (argc > 5) never_called(argc)", "never_called(TURNS + argc)")
    recording = record(tmp_path, compile_text(source, tmp_path, "-DMARKS=static KEEP"))
    assert callees_of_main(recording) == {"never_called", "really_called"}
    with statistical():
        assert 25 < recording.share("really_called") < 75


def test_filters_match_any_of_the_names(tmp_path):
    names = [f"twin_{i}" for i in range(6)]
    source = PRELUDE + "".join(f"KEEP void {name}(long turns) {BODY}\n" for name in names)
    source += f"""void (*volatile twins[])(long) = {{ {", ".join(names)} }};
                  int main() {{ twins[5](TURNS); return 0; }}"""
    recording = record(tmp_path, compile_text(source, tmp_path, "-fno-ipa-icf",
                                              *folding_flags("lld"), name="program.cc"))
    shown = "twin_0 | twin_1 | twin_2 | twin_3 | 2 more"
    assert callees_of_main(recording) == {shown}
    for pattern in ("twin_1", "twin_5", "tw*_5"):
        assert load(recording.path, "--focus", pattern).total == recording.count(shown)
    assert not load(recording.path, "--hide", "twin_4").count(shown)
    # Naming the profile again must not bring back the name of one copy.
    hotstack("symbolize", recording.path)
    assert load(recording.path).stacks == recording.stacks


@pytest.mark.parametrize("flags", [["-g0"], ["-g"], ["-g", "-fuse-ld=lld"]])
def test_true_aliases_keep_one_name(tmp_path, flags):
    source = f"""{PRELUDE}
        KEEP void work(long turns) {BODY}
        void other_name(long) __attribute__((alias("work")));
        void weak_name(long) __attribute__((weak, alias("work")));
        static void __inner(long) __attribute__((used, alias("work")));
        int main(int argc, char **argv) {{ other_name(TURNS + argc); return 0; }}"""
    assert callees_of_main(record(tmp_path, compile_text(source, tmp_path, *flags))) == {"work"}


def test_constructors_and_a_static_c_library_keep_one_name(tmp_path):
    source = f"""{PRELUDE}
        struct Thing {{ KEEP Thing(long turns); }};
        Thing::Thing(long turns) {BODY}
        int main(int argc, char **argv) {{ Thing thing(TURNS + argc); return 0; }}"""
    recording = record(tmp_path, compile_text(source, tmp_path, "-g0", "-static",
                                              *folding_flags("gold"), name="program.cc"))
    assert callees_of_main(recording) == {"Thing::Thing"}
    assert recording.count("__libc_start_main", "main") == recording.count("main")


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_a_c_library_and_assembly_have_aliases_but_nothing_folded(tmp_path, debug):
    (tmp_path / "fill.s").write_text("""
        .globl fill; .type fill, %function; .type fill_too, %function
        fill: fill_too: ret
        .size fill, . - fill; .size fill_too, . - fill_too
        .section .note.GNU-stack, "", %progbits\n""")
    assembly = [tmp_path / "fill.s"] if debug == "-g" else []
    program = compile_text("int main(void) { return 0; }", tmp_path, debug, "-static", *assembly)
    addresses = "".join(f"{symbol.addr:x}\n" for symbol in code_symbols(program))
    names = run(tool("name_addresses"), "--unfold", program, input=addresses).stdout
    assert '"malloc"' in names and " | " not in names
