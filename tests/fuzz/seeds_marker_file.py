"""Lines of each kind, and the two forms of a name."""

from pathlib import Path


def make(folder: Path) -> None:
    (folder / "lines").write_bytes(
        b"10 20 two words\n\n5 5 mark\r\n9 8 backwards\n1 2 " + b"x" * 200 + b"\n30 40 cut")
    (folder / "process").write_text("/tmp/marker-12.txt")
    (folder / "thread").write_text("marker-12-13.txt")
