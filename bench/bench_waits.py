"""What --wall costs a program that only switches, beside the first release, which saw no
wake-ups."""

import os
import tempfile
from pathlib import Path

from figures import HOTSTACK, ROOT, Command, compare, first_release, measure, show

ROUNDS = 9


def main() -> None:
    if os.geteuid() != 0:
        print("The bpf source needs root.")
        return
    if not (found := first_release("bpf")):
        return
    version, release = found
    options = ["record", "--quiet", "--source", "bpf", "--wall"]
    prefixes: list[Command] = [[], [HOTSTACK, *options], [release, *options]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(["cc", "-O2", "-pthread", f"-I{ROOT}/tests/programs", "-o", "relay",
                 ROOT / "bench/programs/relay.c"], folder)
        rounds = [[float(measure([*prefix, "./relay", "cpu"], folder).stdout)
                   for prefix in prefixes]
                  for _ in range(ROUNDS)]
    # Other work on the same core can double a whole round, which is far more than the difference.
    alone_us, ours_us, release_us = (min(column) for column in zip(*rounds))
    show("CPU time of a round trip between two threads", alone_us, "us")
    compare("what --wall adds to it, with wake-ups", ours_us - alone_us, version,
            release_us - alone_us, "us", at_most=1.1)


if __name__ == "__main__":
    main()
