"""What an agent costs, what it sends, and how long `pull` takes over a thousand hosts.

PARTS=service, PARTS=pull or PARTS=memory runs one part. For a trial, MINUTE_SECONDS=10 shortens the
minutes of the first and the last.
"""

import json
import os
import random
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from figures import HOTSTACK, ROOT, Command, measure, show
from support.clickhouse import cluster  # type: ignore
from support.profile_file import Profile  # type: ignore
from support.receiver import receiving  # type: ignore

MINUTE_S = int(os.environ.get("MINUTE_SECONDS", "60"))
RATE_HZ = 99 * 60 // MINUTE_S  # so that a shortened minute has as many samples
MINUTES_A_DAY = 1440
MINUTES_IN_PART = 2
HOSTS = 1000
PUSH_FILE = ROOT / "build/tests/tools/push_file"

NEW_PROCESSES = "while :; do seq 20000 | sort -r | cksum >/dev/null; sleep 0.02; done"
NEW_CODE = """
let count = 0;
setInterval(() => {
  const made = new Function("n", `let sum = ${count++};
    for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
    return sum;`);
  for (let i = 0; i < 20; i++) made(100000);
}, 20);
"""


def start_agent(url: str, output: Path, command: Command) -> "subprocess.Popen[str]":
    words: Command = [HOTSTACK, "record", "-r", str(RATE_HZ), "--rotate", str(MINUTE_S), "--push",
                      url, "-o", output, "--", *command]
    return subprocess.Popen(words, cwd=output.parent, stderr=subprocess.PIPE, text=True)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def stored_bytes(shards: list[Any], database: str, table: str) -> int:
    total = 0
    for shard in shards:
        shard.query(f"OPTIMIZE TABLE {database}.{table}_local FINAL")
        total += int(shard.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND "
                                 f"database = '{database}' AND table = '{table}_local'"))
    return total


def create_tables(shards: list[Any], database: str, folder: Path) -> str:
    for shard in shards:
        url = f"{shard.url(database)}?cluster=fleet"
        measure([HOTSTACK, "record", "--push", url, "--delay", "1h", "sleep", "2"], folder)
    return url


def count_samples(profile: Path) -> int:
    return int(json.loads(measure([HOTSTACK, "info", profile, "--json"]).stdout)["samples"])


def show_daily(name: str, bytes_a_minute: float) -> None:
    show(f"a busy core, {name}", bytes_a_minute * MINUTES_A_DAY / 1e6, "MB/day")


def measure_busy_service(shards: list[Any], folder: Path) -> None:
    program = folder / "busy_service"
    measure(["gcc", "-O2", "-g", ROOT / "bench/programs/busy_service.c", "-o", program])
    agent = start_agent(create_tables(shards, "busy", folder), folder / "busy.hst",
                        [program, str(4 * MINUTE_S)])
    time.sleep(1.5 * MINUTE_S)
    before_s = cpu_seconds(agent.pid)
    time.sleep(2 * MINUTE_S)
    show("agent at 99 Hz on a busy core, CPU", (cpu_seconds(agent.pid) - before_s) / 120 * 100, "%",
         at_most=0.5)
    sent = re.search(r"pushed .* \(([\d,]+) bytes\)", agent.communicate()[1])
    assert sent
    minute = folder / "busy.0002.hst"
    show(f"samples in a minute, of {99 * 60} on a free core", count_samples(minute), "")
    show_daily("local files", minute.stat().st_size)
    show_daily("sent to ClickHouse", int(sent[1].replace(",", "")) / 4)
    show_daily("stored in ClickHouse's samples", stored_bytes(shards, "busy", "samples") / 4)
    for protocol in ("otlp", "pyroscope"):
        with receiving() as server:
            measure([PUSH_FILE, server.url(protocol), minute, folder / "spool"])
        show_daily(f"sent by {protocol}", sum(request.size for request in server.requests))


def save_busy_minute(path: Path) -> None:
    """What busy_service.c gives at 99 Hz with a core to itself, without the minute's wait."""
    chance = random.Random(1)
    profile = Profile(rate_hz=99)
    for _ in range(99 * 60):
        handlers = chance.choices(["route", "parse", "query", "render"], [11, 3, 1, 1], k=6)
        profile.sample(["_start", "main", *["route"] * 12, *handlers, "work"])
    profile.save(path)


def copy_to_hosts(shards: list[Any], start: int) -> None:
    """Every host has the model's minute, sixty times, at its own offset."""
    names = [line.split()[0] for line in shards[0].query("DESCRIBE hour.samples").splitlines()]
    first = f"({start} + intDiv(number, {HOSTS}) * 60 + intDiv(number % {HOSTS} * 60, {HOSTS}))"
    changed = {"id": "intHash64(number)", "upload": "number", "service": "'fleet'",
               "host": f"toString(number % {HOSTS})", "start_ns": f"{first} * 1000000000",
               "end_ns": f"({first} + 60) * 1000000000", "first_time": f"toDateTime({first})",
               "last_time": f"toDateTime({first} + 59)"}
    columns = ", ".join(changed.get(name, name) for name in names)

    def fill(shard_number: int) -> None:
        shard = shards[shard_number]
        shard.query("SYSTEM STOP MERGES")
        for minute in range(0, 60, MINUTES_IN_PART):
            numbers = f"range({MINUTES_IN_PART * HOSTS // len(shards)})"
            shard.query(
                f"INSERT INTO hour.samples_local SELECT {columns} FROM (SELECT *, toUInt64("
                f"{minute * HOSTS + shard_number} + {len(shards)} * arrayJoin({numbers})) AS number"
                " FROM hour.model)")

    for shard in shards:
        shard.query("CREATE TABLE hour.model ENGINE = Memory AS SELECT * FROM hour.samples")
    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(len(shards))))


def measure_pull(shards: list[Any], folder: Path) -> None:
    """The servers merge no parts, which saves minutes, and leaves more work to the query."""
    start = int(time.time()) - 2 * 3600
    save_busy_minute(folder / "minute.hst")
    measure([PUSH_FILE, create_tables(shards, "hour", folder), folder / "minute.hst",
             folder / "spool"])
    copy_to_hosts(shards, start)
    stacks, samples = shards[0].query(
        "SELECT length(stacks), arraySum(weights) FROM hour.model").split()
    show("stacks in each host's minute", int(stacks), "")

    pulled = folder / "pulled.hst"
    command: Command = [HOTSTACK, "pull", shards[0].url("hour"), "--service", "fleet", "-o", pulled,
                        "--from", f"@{start + 30}", "--to", f"@{start + 3630}"]
    before_s = sum(cpu_seconds(shard.process.pid) for shard in shards)
    usage = sorted((measure(command) for _ in range(3)), key=lambda run: run.wall_s)[1]
    servers_s = (sum(cpu_seconds(shard.process.pid) for shard in shards) - before_s) / 3
    total = count_samples(pulled)
    assert 59 <= total / HOSTS / int(samples) <= 60
    show(f"pull of {HOSTS} hosts for an hour, {total / 1e6:.0f} million samples", usage.wall_s, "s",
         at_most=5)
    show("the servers' CPU time for it", servers_s, "s")
    show("hotstack's CPU time for it", usage.cpu_s, "s")
    for shard in shards:
        shard.query("DROP DATABASE hour")
        shard.query("SYSTEM START MERGES")


def measure_memory(shards: list[Any], folder: Path) -> None:
    url = create_tables(shards, "long", folder)
    limit: Command = ["timeout", str(11 * MINUTE_S)]
    measure(["gcc", "-O2", "-g", ROOT / "bench/programs/jit.c", "-o", folder / "jit"])
    commands: dict[str, Command] = {
        "ever new processes": ["sh", "-c", NEW_PROCESSES],
        "Node.js": ["node", "--perf-basic-prof", "--no-logfile-per-isolate", "-e", NEW_CODE],
        "a JIT with a perf map": [folder / "jit"],
    }
    agents = {name: start_agent(url, folder / f"long{number}.hst", [*limit, *command])
              for number, (name, command) in enumerate(commands.items())}
    # Memory rises and falls with each rotation, so a minute's figure is its highest.
    minutes = []
    for _ in range(10):
        readings = []
        for _ in range(10):
            time.sleep(MINUTE_S / 10)
            readings.append([resident_mb(agent.pid) for agent in agents.values()])
        minutes.append([max(column) for column in zip(*readings)])
    for (name, agent), early, late in zip(agents.items(), minutes[1], minutes[9]):
        agent.communicate()
        show(f"agent's memory in minute 2, {name}", early, "MB")
        show(f"its growth by minute 10, {name}", 100 * (late / early - 1), "%", at_most=5)


def main() -> None:
    measure([ROOT / "scripts/install-packages", "fleet"])
    os.environ["no_proxy"] = "*"
    parts = os.environ.get("PARTS", "service pull memory").split()
    with tempfile.TemporaryDirectory() as name, cluster(Path(name), 2) as shards:
        if "service" in parts:
            measure_busy_service(shards, Path(name))
        if "pull" in parts:
            measure_pull(shards, Path(name))
        if "memory" in parts:
            measure_memory(shards, Path(name))


if __name__ == "__main__":
    main()
