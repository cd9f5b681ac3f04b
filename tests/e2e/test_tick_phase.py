"""The kernel's timers keep out of step with work that is paced at their rate."""

import pytest

from support import record
from support.scenes import kernel_sources, scene
from support.tolerance import statistical


@kernel_sources
def test_a_loop_paced_at_the_rate_gets_its_true_share(tmp_path, source):
    recordings = [record(tmp_path, *scene("schedules", "paced", 4000, 1200), source=source,
                         as_nobody=source == "perf", options=["--rate", "4000"])
                  for _ in range(2)]
    assert all(recording.info["rate_hz"] == 4000 for recording in recordings)
    with statistical():
        for recording in recordings:
            assert recording.share("early_part") == pytest.approx(30, abs=8)
