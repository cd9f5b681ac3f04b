"""A signal that the profiler can catch never ends it between stopping a thread and mending its
wait."""

import signal
import subprocess

from support import need_root, started
from support.scenes import attached, built, only_x86


@only_x86
def test_ending_a_recording_interrupts_no_wait(tmp_path):
    need_root("to trace a process that the profiler did not start")
    with started(built("waits_often.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] * 5:
            with attached(tmp_path, "ptrace", target, options=["-r", "10000"]) as profiler:
                profiler.process.send_signal(number)
                assert profiler.process.wait(60) == 0
            profiler.path.unlink()
        assert target.communicate(timeout=60)[0] == "0\n"
