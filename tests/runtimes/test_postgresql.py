"""Under pgbench, the waker of PostgreSQL's lock wait is the commit that releases the lock."""

import os
import socket
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from support import AS_NOBODY, need_root, need_source, run, started, statistical, wait_until
from support.conda import conda_prefix
from support.scenes import attached
from support.synthetic import report


@pytest.fixture
def folder():
    """The server refuses to run as root, and another user may not be able to enter ours."""
    need_root("to run the server as another user")
    need_source("bpf")
    with tempfile.TemporaryDirectory(prefix="hotstack-test-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_a_lock_wait_is_ended_by_a_commit(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOTSTACK_TOOLS", str(folder))  # the programs know where they are installed
    programs, data = conda_prefix("postgresql", "postgresql=17") / "bin", folder / "data"
    address = ["-h", "127.0.0.1", "-p", str(free_port())]
    client = [*address, "-U", "tester", "postgres"]
    run(*AS_NOBODY, programs / "initdb", "--no-sync", "--no-locale", "-U", "tester", data,
        cwd=folder)
    with started(*AS_NOBODY, programs / "postgres", "-D", data, *address, "-k", "", "-F",
                 cwd=folder) as server:
        wait_until(lambda: run(programs / "pg_isready", *address, status=None).returncode == 0,
                   "the server")
        run(programs / "pgbench", "--initialize", *client)
        # With a scale of 1, every transaction updates the same row of pgbench_branches.
        with attached(tmp_path, "bpf", server, options=["--wall"]) as profiler:
            run(programs / "pgbench", "--client", "4", "--transactions", "500", *client)
            server.terminate()
            path = profiler.finish().path
    answer = report(path, "--wakers", "XactLockTableWait")
    totals = Counter({row["name"]: row["total"] for row in answer["rows"]})
    with statistical():
        assert answer["samples"] > 50
        for name in ("CommitTransaction", "LockReleaseAll", "ProcLockWakeup"):
            assert totals[name] > 0.85 * answer["samples"], name
