"""What Java's frames cost: the target beside JFR at the same rate, and hotstack beside a native
stack as deep. Then javac's profile beside JFR's."""

import json
import tempfile
import zipfile
from collections import Counter
from datetime import datetime
from pathlib import Path

from figures import ROOT, conda_prefix, measure, show
from virtual_machines import (RECORD, OwnProfiler, Stacks, compare_cpu, compare_slowdowns,
                              recorded_stacks)

JAVAC_MAIN = "com.sun.tools.javac.Main.main"
JFR = ["-Xlog:jfr+startup=off", "-XX:FlightRecorderOptions:stackdepth=2048",
       "-XX:StartFlightRecording:filename=own.jfr,settings=none,"
       "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms"]


def real_rate_hz(jdk: Path, folder: Path) -> float:
    printed = measure([jdk / "bin/jfr", "print", "--json", "--stack-depth", "1", "--events",
                       "jdk.ExecutionSample", "own.jfr"], folder).stdout
    times = [datetime.fromisoformat(event["values"]["startTime"])
             for event in json.loads(printed)["recording"]["events"]]
    return len(times) / (max(times) - min(times)).total_seconds()


def compare_costs(jdk: Path, folder: Path) -> None:
    measure([jdk / "bin/javac", "-d", folder, ROOT / "bench/programs/Pauses.java"])
    java = jdk / "bin/java"
    jfr = OwnProfiler("JFR", JFR, lambda folder: real_rate_hz(jdk, folder))
    compare_slowdowns([java], ["Pauses"], jfr, folder)
    compare_cpu([java, "Pauses"], folder)


def jfr_stacks(jdk: Path, folder: Path) -> Stacks:
    printed = measure([jdk / "bin/jfr", "print", "--stack-depth", "2048", "own.jfr"], folder).stdout
    stacks: Stacks = Counter()
    for event in printed.split("stackTrace = [")[1:]:
        lines = event.split("\n  ]")[0].splitlines()
        stacks[tuple(line.split("(")[0].strip() for line in lines if "(" in line)] += 1
    return stacks


def total_shares(stacks: Stacks) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for stack, count in stacks.items():
        if JAVAC_MAIN in stack:
            totals.update(dict.fromkeys(stack, count))
    return {name: 100 * count / totals[JAVAC_MAIN] for name, count in totals.most_common()}


def compare_javac(jdk: Path, folder: Path) -> None:
    """javac compiles a part of the JDK, under both profilers at once."""
    with zipfile.ZipFile(next(jdk.rglob("src.zip"))) as archive:
        sources = [archive.extract(name, folder) for name in archive.namelist()
                   if name.startswith("java.net.http/jdk/") and name.endswith(".java")]
    measure([*RECORD, "--", jdk / "bin/javac", *(f"-J{flag}" for flag in JFR), "-nowarn",
             "-d", "out", "--patch-module", "java.net.http=java.net.http", *sources], folder)
    stacks = recorded_stacks(folder)
    in_javac = Counter({stack: count for stack, count in stacks.items()
                        if any("javac" in name or name == "[unknown java]" for name in stack)})
    whole = sum(count for stack, count in in_javac.items()
                if JAVAC_MAIN in stack and "[gap]" not in stack)
    show("javac's samples that reach its main", 100 * whole / in_javac.total(), "%", at_least=97)
    # JFR samples a thread only while it runs Java code.
    ours = total_shares(Counter({stack: count for stack, count in stacks.items()
                                 if "." in stack[-1] or stack[-1].endswith(" chunks")}))
    theirs = total_shares(jfr_stacks(jdk, folder))
    for count in [10, 100]:
        show(f"largest difference from JFR in its top {count} by total",
             max(abs(theirs[name] - ours.get(name, 0)) for name in list(theirs)[:count]), "points")


def main() -> None:
    jdk = conda_prefix("jdk-25", "--no-deps", "openjdk=25")
    with tempfile.TemporaryDirectory() as name:
        compare_costs(jdk, Path(name))
        compare_javac(jdk, Path(name))


if __name__ == "__main__":
    main()
