"""Checks of JavaScript's frames that hold for every version of Node.js."""

import json
import re
from collections import Counter
from dataclasses import replace

from .programs import PROGRAMS, compile_program
from .recording import record
from .script_graph import ScriptGraph, Syntax, frames_by_line
from .tolerance import statistical

SCRIPTS = PROGRAMS / "node"
UNKNOWN = "[unknown javascript]"

PLAIN = Syntax(
    file="graph.js",
    prelude="const shared = { salt: 1 }; let rounds = 0;",
    begin="function {name}(n) {{",
    calls=["  n += {callee}(n);"],
    end="  return (n * 31 + shared.salt) & 0xffff;\n}",
    drive="""function drive(n, stop) {{
  while (++rounds % 200 || process.cpuUsage().user < stop) {{
    {call}
    n &= 0xffff;
  }}
}}
drive(1, process.cpuUsage().user + {seconds} * 1e6);""")

# These pass through builtins, with and without frames, and through C++.
VARIED = replace(PLAIN, calls=[
    *PLAIN.calls,
    "  n += {callee}(n, 1, 2, 3);",
    "  n += {callee}.apply(null, [n]);",
    "  n += {callee}(...[n, n]);",
    "  n += {callee}.bind(null, n)();",
    "  n += [n].map({callee})[0];",
    "  n += new Proxy({callee}, {{}})(n);",
    "  new {callee}(n);",
    "  n += +{{ valueOf: {callee}.bind(null, n) }};",
    "  n += (function* () {{ yield {callee}(n); }})().next().value;",
    "  n += JSON.stringify({{ toJSON: {callee}.bind(null, n) }}).length;",
    "  try {{ throw {callee}(n); }} catch (thrown) {{ n += thrown; }}"])

# Now and then a leaf has all its callers' code discarded, and goes on for a while under them.
DEOPTIMIZED = replace(
    PLAIN,
    prelude=PLAIN.prelude + """
const discard = () => {
  for (let layer = 0; layer < 5; layer++)
    for (let index = 0; index < (layer ? 5 : 1); index++)
      %DeoptimizeFunction(eval(`step${layer}_${index}`));
  for (let i = 0; i < 3e6; i++) shared.salt ^= i & 1;
};
%NeverOptimizeFunction(discard);
let calls = 0;""",
    end="  if (++calls % 1000003 === 0) discard();\n" + PLAIN.end)


def check_graph(folder, syntax, *node, seconds=0.4, rate=4000, **how):
    graph = ScriptGraph(syntax, seconds)
    recording = record(folder, *node, graph.save(folder), options=["--rate", rate], **how)
    graph.check(recording.path, least_samples=50)
    return recording


def check_shapes(folder, *node, **how):
    """Each stack has the files and lines of V8's own, and each kind of function its name."""
    recording = record(folder, *node, SCRIPTS / "shapes.js", options=["--rate", 4000], **how)
    expected = {tuple(map(tuple, reversed(sites))): label
                for label, sites in map(json.loads, recording.stdout.splitlines())}
    found = Counter()
    for stack, count in frames_by_line(recording.path).items():
        names = [frame.function for frame in stack]
        assert not any("hunter2" in frame.function + frame.file for frame in stack), stack
        if "spin" not in names or {UNKNOWN, "[gap]", "[truncated]"} & set(names):
            continue
        callers = [frame for frame in stack[:names.index("spin")] if is_script(frame)]
        sites = tuple((frame.file, frame.line) for frame in callers)
        assert expected.get(sites) == callers[-1].function, callers
        found[sites] += count
    with statistical():
        assert set(found) == set(expected) and len(expected) == 15


def is_script(frame):
    return frame.line and (frame.file.endswith(".js") or frame.file.startswith("node:")
                           or frame.function == "evaluated")


def in_order(recording, *patterns):
    """The samples whose stacks are whole, and have such frames in this order."""
    wanted = re.compile(r"^(?!\[truncated\]|.*\[gap\]).*" + ".*;.*".join(patterns))
    return sum(count for stack, count in recording.stacks.items() if wanted.match(";".join(stack)))


def record_mixed(folder, *node):
    addon = compile_program("node/addon.cc", folder, "-shared", "-fPIC", output="addon.node")
    return record(folder, *node, SCRIPTS / "mixed.js", addon, options=["--rate", 4000])


def check_mixed(folder, *node):
    recording = record_mixed(folder, *node)
    assert not any("hunter2" in name for stack in recording.stacks for name in stack)
    assert "--perf-" not in recording.stderr
    through_addon = in_order(recording, "node::Start", "callsAddon", "addon::call_back",
                             "napi_call_function", "calledBack", "spin")
    through_wasm = in_order(recording, "node::Start", "callsWasm", r"\[generated\]", "calledBack",
                            "spin")
    matching = in_order(recording, "node::Start", "matches", r"\[regular expression\]")
    with statistical():
        assert min(through_addon, through_wasm, matching) > 10
        assert through_addon + through_wasm >= 0.95 * recording.count("spin")


def check_churn(folder, *node, calls, seconds=0.6, rate=4000, **how):
    """A function that is made in another's place has its own name and line, or none."""
    recording = record(folder, *node, SCRIPTS / "churn.js", seconds, calls,
                       options=["--rate", rate], **how)
    named = 0
    for stack, count in frames_by_line(recording.path).items():
        ours = [(match[1], int(match[2]), frame.line) for frame in stack
                if (match := re.fullmatch(r"(caller|made|inner)(\d)", frame.function))]
        assert len({kind for _, kind, _ in ours}) <= 1, stack
        for role, kind, line in ours:
            assert role == "caller" or line in (0, kind + (4 if role == "inner" else 5)), stack
        named += count * (len(ours) == 3)
    with statistical():
        assert named > 20
    return recording


def check_reloads(folder, *node):
    """The same for functions that last long enough to be trusted, and stay on the stack."""
    recording = record(folder, *node, "--expose-gc", "--no-compilation-cache",
                       "--single-threaded-gc", SCRIPTS / "reloads.js")
    named = 0
    for stack, count in recording.stacks.items():
        kinds = re.findall(r"\b(?:reloaded|lasting)(\d)", ";".join(stack))
        assert len(set(kinds)) <= 1, stack
        named += count * (len(kinds) == 2)
    with statistical():
        assert named > 0.5 * sum(recording.stacks.values())
