"""Programs from conda-forge."""

from pathlib import Path

from .running import ROOT, need, run


def conda_prefix(name, *packages):
    """The folder that holds the packages, which are installed on first use."""
    need("micromamba")
    return Path(run(ROOT / "scripts/conda-prefix", name, *packages, timeout=600).stdout.strip())
