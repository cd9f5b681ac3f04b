"""Files from npm's packages."""

from pathlib import Path

from .running import ROOT, need, run


def npm_package(name, version):
    """The folder that holds the package, which is unpacked on first use."""
    need("npm")
    return Path(run(ROOT / "scripts/npm-package", name, version, timeout=600).stdout.strip())
