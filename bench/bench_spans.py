"""What a span costs its program, with no profiler and with one that records every span."""

import json
import tempfile
from pathlib import Path

from figures import HOTSTACK, ROOT, measure, show


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(["gcc", "-O2", f"-I{ROOT}/include", ROOT / "bench/programs/spans.c", "-o", "spans"],
                folder)
        alone_ns = measure(["./spans"], folder).stdout.split()[0]
        recorded_ns, made = measure([HOTSTACK, "record", "-q", "./spans"], folder).stdout.split()
        kept = json.loads(measure([HOTSTACK, "info", "--json"], folder).stdout)["spans"]
        size = (folder / "profile.hst").stat().st_size
    show("a span, with no profiler", float(alone_ns), "ns", at_most=5)
    show("a span, while recording", float(recorded_ns), "ns", at_most=200)
    show("spans that were recorded", 100 * kept / int(made), "%", at_least=100)
    show("a span in the file", size / kept, "bytes")


if __name__ == "__main__":
    main()
