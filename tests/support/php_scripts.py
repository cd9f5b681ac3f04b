"""PHP programs, and the checks that every version's profile of them must pass."""

import json
import re
from collections import Counter
from dataclasses import replace

from .recording import is_whole, record
from .running import ROOT
from .script_graph import OURS, ScriptGraph, Syntax, frames_by_line
from .tolerance import statistical

SCRIPTS = ROOT / "tests/programs/php"
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]

PHP = Syntax(
    file="graph.php",
    prelude="<?php function now() { $u = getrusage();"
            " return $u['ru_utime.tv_sec'] + $u['ru_utime.tv_usec'] / 1e6; }\n"
            "class Relay { function __call($name, $values) { return $name($values[0]); } }\n"
            "function produce($name, $value) { yield $name($value); }\n"
            "function delegate($name, $value) { yield from produce($name, $value); }",
    begin="function {name}($value) {{",
    calls=["    $value += {callee}($value);", "    $value += {callee}($value);",
           "    $value += array_map('{callee}', [$value])[0];",
           "    $value += (fn () => {callee}($value))();",
           "    $value += (new Relay)->{callee}($value);",
           "    foreach (delegate('{callee}', $value) as $each) $value += $each;"],
    end="    for ($i = 0; $i < 8; $i++) $value = $value * 31 % 1009;\n    return $value;\n}",
    drive="function drive($value) {{\n    for ($end = now() + {seconds}; now() < $end;)\n"
          "        for ($i = 0; $i < 20; $i++)\n            {call}\n}}\ndrive(1);",
)

# Generators and fibers are resumed by one caller after another.
RESUMED = replace(
    PHP,
    prelude=f"{PHP.prelude}\n"
            "function serve($name) { for ($value = 0;;) $value = yield $name($value); }\n"
            "function ask($name, $value) { static $all; return ($all[$name] ??= serve($name))"
            "->send($value); }\n"
            "function in_fiber($name, $value) { static $all;"
            " if (!class_exists('Fiber', false)) return $name($value);"
            " if (!isset($all[$name])) ($all[$name] = new Fiber(function () use ($name) {"
            " for ($value = 0;;) $value = $name(Fiber::suspend($value)); }))->start();"
            " return $all[$name]->resume($value); }",
    calls=[PHP.calls[0], "    $value += ask('{callee}', $value);",
           "    $value += in_fiber('{callee}', $value);"],
)


def jit(mode):
    return [*OPCACHE, "-dopcache.jit_buffer_size=16M", f"-dopcache.jit={mode}"]


def without_native_marks(stack):
    """The unwinder may not get past a fiber's start, or be sure of generated code's caller."""
    callees = [frame.function for frame in stack[1:]] + [None]
    return [frame for frame, callee in zip(stack, callees) if frame.function != "[truncated]"
            and (frame.function, callee) != ("[gap]", "[generated]")]


def check_marked_graph(folder, syntax, *php, seconds=0.4, **how):
    """Native frames may be missing, but PHP's must be right. They are marked during a switch of
    generator or fiber, which takes 3% of RESUMED."""
    graph = ScriptGraph(syntax, seconds)
    recording = record(folder, *php, graph.save(folder), **how)
    verdicts = Counter()
    for stack, count in frames_by_line(recording.path).items():
        verdict = graph.judge(without_native_marks(stack))
        assert verdict != "wrong", "\n".join(map(str, stack))
        verdicts[verdict] += count * any(OURS.search(frame.function) for frame in stack)
    with statistical():
        assert verdicts["right"] >= max(seconds * 500, 0.9 * verdicts.total()), verdicts
    return recording


def name_of(call):
    """What we call a function that is in PHP's own backtrace, with each closure as {closure}."""
    if "{closure" in call["function"]:
        return "{closure}"
    if "class" in call:
        return call["class"].split("\0")[0] + "::" + call["function"]
    top_levels = {"eval": "{eval}", "require": "{include:part.php}"}
    return top_levels.get(call["function"], call["function"])


def check_shapes(folder, *php, **how):
    """Each stack in `spin` must be one that PHP itself gave, and each of those must be there."""
    recording = record(folder, *php, SCRIPTS / "shapes.php", **how)
    expected = set()
    for calls in map(json.loads, recording.stdout.splitlines()):
        names = ["{main}", *map(name_of, calls)]
        expected.add(tuple((name, call.get("file", ""), call.get("line", 0))
                           for name, call in zip(names, calls)))
    ours = re.compile(r"\{|Shop\\|class@|Fiber::|array_map$|\[unknown|\[gap")
    seen = set()
    for stack in frames_by_line(recording.path):
        assert "secret" not in str(stack)
        frames = [(re.sub(r"^\{closure:.*:\d+\}$", "{closure}", frame.function), *frame[1:])
                  for frame in stack if ours.match(frame.function)]
        names = [frame[0] for frame in frames]
        if "Shop\\spin" in names and not any(name.startswith("[") for name in names):
            seen.add(tuple(frames[:names.index("Shop\\spin")]))
    assert seen <= expected, seen - expected
    with statistical():
        assert seen == expected and len(seen) >= 15

    order = ["Shop\\Cart::each", "array_map", "zend_call_function", "Shop\\spin"]
    for stack in filter(is_whole, recording.stacks):
        if order[0] in stack and order[-1] in stack:
            assert [name for name in stack if name in order] == order


def check_lines(folder, *php, **how):
    recording = record(folder, *php, SCRIPTS / "lines.php", options=["--rate", "4000"], **how)
    lines = Counter()
    for stack, count in frames_by_line(recording.path).items():
        lines.update({frame.line: count for frame in stack if frame.function == "work"})
    with statistical():
        assert min(lines[6], lines[7]) > 0.25 * lines.total() > 10, lines


def check_churn(folder, *php, seconds=0.4, rate=4000, **how):
    recording = record(folder, *php, SCRIPTS / "churn.php", seconds, options=["--rate", rate],
                       **how)
    named = 0
    for stack, samples in frames_by_line(recording.path).items():
        closures = [frame for frame in stack if frame.function.startswith("{closure")]
        lines = [frame.line for frame in stack if "eval()" in frame.file and frame.line]
        assert all(frame.line in (0, int(re.search(r"(\d+)\}$", frame.function)[1]))
                   for frame in closures), stack
        if len(closures) == 2 and len(lines) == 3:
            assert lines == [lines[0], lines[0] - 1, lines[0] - 2], stack
            named += samples
    with statistical():
        assert named > 50
