"""An ordinary user runs a profiler that has file capabilities."""

import os
import shutil
import subprocess

import pytest

from support import AS_NOBODY, HOTSTACK, SANITIZED, load, need_root, need_source, run, started
from support.privilege import assert_no_privilege_leaked, setcap
from support.running import perf_event_paranoid, unavailable
from support.scenes import built, every_source

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers read their own /proc files")


@pytest.fixture
def record(tmp_path, source):
    need_root("to set file capabilities")
    need_source(source)
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        unavailable("the temporary folder ignores file capabilities")
    program = shutil.copy(HOTSTACK, tmp_path)
    wanted = "cap_bpf,cap_perfmon" if perf_event_paranoid() <= 2 else "cap_sys_admin"
    run(setcap(), f"{wanted}=ep", program)
    tmp_path.chmod(0o777)

    def record(*words, **how):
        # setpriv has capabilities until its exec, so only after another one is there a gain.
        result = run(*AS_NOBODY, "env", program, "record", "--source", source, *words, cwd=tmp_path,
                     **how)
        return load(tmp_path / "profile.hst"), result.stdout

    return record


@every_source
def test_a_command_is_sampled_and_gains_nothing(record):
    recording, output = record(built("intrude.c"), built("spin.c"), "0.1")
    assert_no_privilege_leaked(output)
    assert recording.count("main", "heavy") == recording.count("heavy") > 0


@every_source
def test_a_command_keeps_the_variables_that_the_loader_takes_from_the_profiler(record):
    wanted = {"LD_LIBRARY_PATH": "/opt/lib", "TMPDIR": "/var/tmp", "PATH": os.defpath, "A": "b"}
    _, output = record("env", env=wanted)
    assert sorted(output.splitlines()) == sorted(f"{name}={text}" for name, text in wanted.items())


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_an_attach(record):
    with started(*AS_NOBODY, built("spin.c"), "60", stdout=subprocess.PIPE) as target:
        recording, _ = record("-d", "0.2", "-p", target.stdout.readline().strip())
    assert recording.count("main") > 0
    assert recording.count("[truncated]", "heavy") == 0
