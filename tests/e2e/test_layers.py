"""The source's folders are layers, each of which includes only from those before it."""

import re

from support import ROOT

LAYERS = ["base", "os", "image", "unwind", "symbols", "profile", "capture", "record", "analyze",
          "report", "formats", "library", "cli"]


def test_no_file_includes_from_a_later_layer():
    assert sorted(path.name for path in (ROOT / "src").iterdir()) == sorted(LAYERS)
    upward = []
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / "src" / layer).rglob("*.[ch]"):
            included = re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
            upward += [(str(path), name) for name in included if name in LAYERS[rank + 1:]]
    assert upward == []


def test_a_profile_needs_no_binaries_or_symbols():
    included = {name for path in (ROOT / "src/profile").rglob("*.[ch]")
                for name in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)}
    assert included == {"base", "os", "profile"}
