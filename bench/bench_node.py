"""What JavaScript's frames cost, beside --cpu-prof and beside a native stack as deep; and how the
two profilers agree on the TypeScript compiler."""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from figures import ROOT, Command, conda_prefix, measure, show
from virtual_machines import (RATE_HZ, RECORD, OwnProfiler, Stacks, compare_cpu, compare_slowdowns,
                              recorded_stacks)

CPU_PROF = ["--cpu-prof", f"--cpu-prof-interval={1_000_000 // RATE_HZ}", "--cpu-prof-name=v8.json"]
PAUSES = ROOT / "bench/programs/pauses.js"
TYPESCRIPT = "typescript@5.9"
TOP_LEVEL = "(top level)"


def real_rate_hz(folder: Path) -> float:
    profile = json.loads((folder / "v8.json").read_text())
    ticks = sum(node["hitCount"] for node in profile["nodes"])
    return float(1e6 * ticks / (profile["endTime"] - profile["startTime"]))


def totals_of_v8(path: Path) -> Counter[str]:
    """Microseconds by the functions of the compiler that they pass through. A count would not do:
    V8 adds a sample at each deoptimization, and skips ticks while its thread is busy."""
    profile = json.loads(path.read_text())
    functions = {profile["nodes"][0]["id"]: frozenset[str]()}
    nodes = {node["id"]: node for node in profile["nodes"]}
    pending = list(functions)
    while pending:
        parent = pending.pop()
        for child in nodes[parent].get("children", []):
            frame = nodes[child]["callFrame"]
            is_ours = frame["url"].endswith("_tsc.js")
            name = frame["functionName"] or ("(anonymous)" if frame["lineNumber"] else TOP_LEVEL)
            functions[child] = functions[parent] | {name} if is_ours else functions[parent]
            pending.append(child)
    totals: Counter[str] = Counter()
    for sample, interval_us in zip(profile["samples"], profile["timeDeltas"]):
        totals.update(dict.fromkeys(functions[sample], interval_us))
    return totals


def stacks_of_hotstack(folder: Path) -> Stacks:
    """Those with a script's frame. V8 gives the collector no callers, and has stopped sampling
    when it writes its profile, at the exit."""
    return Counter({stack: count for stack, count in recorded_stacks(folder).items()
                    if any(name.startswith("Builtins_") for name in stack)
                    and not any("Heap::CollectGarbage" in name for name in stack)
                    and "node::ReallyExit" not in stack})


def compare_on_typescript(node: Path, folder: Path) -> None:
    measure([node, node.parent / "npm", "install", "--silent", "--prefix", folder, TYPESCRIPT])
    library = folder / "node_modules/typescript/lib"
    compiler: Command = [library / "_tsc.js", "--noEmit", "--target", "esnext",
                         library / "typescript.d.ts"]

    with subprocess.Popen([node, *compiler]) as target:
        usage = measure([*RECORD, "-p", str(target.pid)], folder)
    show("tsc: profiler CPU for a sample, with all that is paid once",
         1e6 * usage.cpu_s / recorded_stacks(folder).total(), "us")
    stacks = stacks_of_hotstack(folder)
    whole = sum(count for stack, count in stacks.items() if stack[0] != "[truncated]")
    show("tsc: stacks in JavaScript that reach the start", 100 * whole / stacks.total(), "%",
         at_least=97)

    # V8 samples by the clock.
    measure([*RECORD, "--wall", "--", node, *CPU_PROF, *compiler], folder)
    theirs = totals_of_v8(folder / "v8.json")
    ours: Counter[str] = Counter()
    for stack, count in stacks_of_hotstack(folder).items():
        ours.update(dict.fromkeys(stack, count))
    main = "executeCommandLine"
    gap = max(abs(time_us / theirs[main] - ours[name] / ours[main])
              for name, time_us in theirs.most_common(30) if name not in (TOP_LEVEL, "(anonymous)"))
    show("tsc: widest gap from --cpu-prof in the top 30 totals", 100 * gap, "points", at_most=3)


def main() -> None:
    node = conda_prefix("node-24", "nodejs=24") / "bin/node"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare_slowdowns([node], [PAUSES], OwnProfiler("--cpu-prof", CPU_PROF, real_rate_hz),
                          folder)
        compare_cpu([node, PAUSES], folder)
        compare_on_typescript(node, folder)


if __name__ == "__main__":
    main()
