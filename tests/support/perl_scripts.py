"""Perl programs, and the checks that every version's profile of them must pass."""

import re
from dataclasses import replace

from .programs import compile_program
from .recording import is_whole, record
from .running import ROOT, run
from .script_graph import Syntax, frames_by_line
from .tolerance import statistical

DEBIAN_PERL = "/usr/bin/perl"
SCRIPTS = ROOT / "tests/programs/perl"

# It needs no module.
PLAIN_PERL = Syntax(
    file="graph.pl",
    prelude="package Sum { use overload '+' => sub { $_[0][0]->($_[1]) } }",
    begin="sub {name} {{ my $value = shift;",
    calls=["  $value += {callee}($value);", "  $value += {callee}($value);",
           "  for my $each (1) {{ $value += {callee}($value) }}",
           "  $value += sub {{ {callee}($value) }}->();",
           "  $value += sub {{ goto &{callee} }}->($value);",
           "  eval {{ sub {{ for (1) {{ die [{callee}($value)] }} }}->() }};",
           "  $value += bless([\\&{callee}], 'Sum') + $value;",
           "  my @sorted = sort {{ {callee}($value) }} 1, 2;"],
    end="  return $value * 31 % 1009;\n}",
    drive="sub drive {{ my $value = shift;\n  while ((times)[0] + (times)[1] < {seconds}) {{\n"
          "    for my $round (1 .. 20) {{\n      {call}\n    }}\n  }}\n}}\ndrive(1);",
)
PERL = replace(PLAIN_PERL, prelude=PLAIN_PERL.prelude + " use List::Util 'first';",
               calls=[*PLAIN_PERL.calls, "  first {{ eval {{ {callee}($value) }} }} 1;"])


def record_script(folder, perl, *words, **how):
    """`perl` is a command, as a list."""
    return record(folder, *perl, f"-I{SCRIPTS}", *words, **how)


def record_code(folder, code, perl=(DEBIAN_PERL,), **how):
    return record_script(folder, perl, "-MSpin", "-e", code, **how)


def assert_in_order(recording, *order):
    """Every stack with the last of these functions is whole and has them all, in this order."""
    stacks = [stack for stack in recording.stacks if order[-1] in stack]
    assert stacks
    for stack in stacks:
        assert is_whole(stack) and tuple(name for name in stack if name in order) == order, stack


def as_caller_gives(frames):
    """`caller` has no frame for a block, and one name for all anonymous subs. It takes the main
    program to be running when an END block is."""
    given = []
    for name, file, line in frames:
        if name.endswith(" block)"):
            name = given.pop()[0]
        given.append((re.sub(r"__ANON__\[shapes.pl:\d+\]", "__ANON__", name), file, str(line)))
    return tuple(given)


def check_shapes(folder, perl, **how):
    """Each stack in `spin` must be one that Perl itself gave, and each of those must be there."""
    recording = record_script(folder, perl, SCRIPTS / "shapes.pl", **how)
    expected = {tuple(tuple(frame.split("|")) for frame in line.split("\t")
                      if not re.fullmatch(r"\(main\)\|.*\|0", frame))
                for line in recording.stdout.splitlines()}
    seen, names = set(), set()
    for stack in frames_by_line(recording.path):
        frames = [frame for frame in stack if re.search(r"\.(pl|pm|html)$|^\(eval\)$", frame.file)]
        functions = [frame.function for frame in frames]
        if "Spin::spin" in functions and "main::SHEET" not in functions:
            all_names = [frame.function for frame in stack]
            assert is_whole(all_names), stack
            if "[unknown perl]" in all_names:  # freed before a busy profiler could read it
                continue
            callers = as_caller_gives(frames[:functions.index("main::here")])
            assert callers in expected, callers
            seen.add(callers)
            names.update(functions)
    with statistical():
        assert seen == expected and len(seen) == 28, expected - seen
        assert {"(sort block)", "(regex block)", "(defer block)"} <= names
        assert recording.count("(main)", "main::SHEET", "Spin::spin")


def check_through_c(folder, perl, **how):
    """An eval in a callback makes Perl call its loop once more."""
    recording = record_code(folder, """
        use List::Util 'first';
        sub compare { eval { 1 }; spin(0.05) }
        sub test { eval "1"; my @sorted = sort compare 1, 2 }
        sub outer { &first(\\&test, 1) }
        outer()""", perl, **how)
    assert_in_order(recording, "perl_run", "(main)", "main::outer", "main::test", "main::compare",
                    "Spin::spin")
    for stack in recording.stacks:
        if "Spin::spin" in stack:
            between = stack[stack.index("main::outer"):stack.index("main::test")]
            assert any(re.search(r"XS_List__Util_first|Util\.so", name) for name in between), stack
            assert any(name.startswith("Perl_sortsv") or name == "Perl_pp_sort" for name in
                       stack[stack.index("main::test"):stack.index("main::compare")]), stack


def check_c_calling_c(folder, perl, **how):
    """Perl may call its loop to run a method that is written in C, which has no frame."""
    recording = record_code(folder, """
        use Digest::MD5;
        *Digest::MD5::PRINT = \\&Digest::MD5::add;
        sub Digest::MD5::TIEHANDLE { Digest::MD5->new }
        sub outer { tie *SUM, 'Digest::MD5'; print SUM $_[0] for 1 .. 40 }
        outer('x' x 1e6)""", perl, **how)
    stacks = [stack for stack in recording.stacks if any("MD5" in name for name in stack[-2:])
              and "main::outer" in stack and "Perl_call_sv" in stack]
    assert stacks
    for stack in stacks:
        assert is_whole(stack) and stack.index("main::outer") < stack.index("Perl_call_sv")


def check_threads(folder, perl, **how):
    recording = record_code(folder, """
        use threads;
        sub one { spin(0.1) }
        sub two { spin(0.1) }
        sub neither { spin(0.1) }
        my @threads = map { threads->create($_) } \\&one, \\&two;
        neither();
        $_->join for @threads""", perl, **how)
    roots = {"main::one": False, "main::two": False, "main::neither": True}
    for stack in recording.stacks:
        if "Spin::spin" in stack:
            (root,) = roots.keys() & stack
            assert ("(main)" in stack) == ("perl_run" in stack) == roots[root] and is_whole(stack)
    with statistical():
        assert all(70 < recording.count(root, "Spin::spin") < 130 for root in roots)


def check_churn(folder, perl, seconds=0.4, rate=4000, **how):
    recording = record_script(folder, perl, SCRIPTS / "churn.pl", seconds, options=["--rate", rate],
                              **how)
    named = 0
    for stack, count in frames_by_line(recording.path).items():
        numbers = {number for frame in stack for text in frame[:2]
                   for number in re.findall(r"(?:source|made|twin|Package)_(\d+)", text)}
        assert len(numbers) <= 1, stack
        names = [re.sub(r"Package_\d+::|_\d+", "", frame.function) for frame in stack]
        if "made" in names:
            assert names[names.index("made") - 1] in ("twin", "[unknown perl]", "[gap]"), stack
            named += count
    with statistical():
        assert named > 0 and int(recording.stdout) > 1000


def check_layout(folder, headers):
    run(compile_program(SCRIPTS / "check_layout.c", folder, "-w", "-D_GNU_SOURCE",
                        "-fno-strict-aliasing", f"-I{ROOT / 'src'}", f"-I{headers}"))
