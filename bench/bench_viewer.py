"""The viewer on a million samples and 100,000 distinct stacks, beside speedscope on the same.

PARTS=svg or PARTS=page runs half.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from figures import HOTSTACK, ROOT, TOOLS, compare, measure, show

SUITE = ROOT / "tests/viewer"
OPENING_AIM_MS = 2000
SVG_OPENING_AIM_MS = 500
STEP_AIM_MS = 100


def time_in_browser(path: Path) -> dict[str, float]:
    """Milliseconds by action: ours for a page or an SVG, and speedscope's for any other file."""
    packages = SUITE / "node_modules"
    printed = subprocess.check_output(["node", packages / ".cache/benchmark.js", path],
                                      env={**os.environ, "PACKAGES": str(packages)})
    times: dict[str, float] = json.loads(printed)
    return times


def measure_svg(profile: Path) -> None:
    svg = profile.with_suffix(".svg")
    show("svg: write it", measure([HOTSTACK, "export", profile, "-o", svg]).wall_s, "s")
    show("svg: size", svg.stat().st_size / 1e6, "MB")
    for action, ours in time_in_browser(svg).items():
        show(f"svg: {action}", ours, "ms", at_most=SVG_OPENING_AIM_MS if action == "open" else None)


def measure_page(profile: Path) -> None:
    folder, page = profile.parent, profile.with_suffix(".html")
    show("view: write the page", measure([HOTSTACK, "view", profile, "--no-open"]).wall_s, "s")
    show("view: size of the page", page.stat().st_size / 1e6, "MB")
    times = time_in_browser(page)
    for action, ours in times.items():
        is_step = "zoom" in action or "range" in action
        aim = OPENING_AIM_MS if action == "open" else STEP_AIM_MS if is_step else None
        show(f"view: {action}", ours, "ms", at_most=aim)

    # Folded stacks have no times or threads, so they are speedscope's easiest case.
    for form, name in (("folded", "large.txt"), ("speedscope", "large.speedscope.json")):
        measure([HOTSTACK, "export", profile, "--format", form, "-o", folder / name])
        peer_times = time_in_browser(folder / name)
        if not peer_times:
            print(f"view: speedscope crashed or took over 2 minutes on the {form} export")
        for action, theirs in peer_times.items():
            compare(f"view: {action}", times[action], f"speedscope ({form} export)", theirs, "ms")


def main(folder: Path) -> None:
    subprocess.run([SUITE / "prepare"], check=True)
    profile = folder / "large.hst"
    measure([TOOLS / "large_profile", profile, "1000000", "100000"])
    for part in os.environ.get("PARTS", "svg page").split():
        {"svg": measure_svg, "page": measure_page}[part](profile)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
