"""Settings for every suite that pytest runs."""

import os
import shutil
import signal
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from support.tolerance import NEVER_MEASURED_AGAIN, MissedTolerance

MOST_TRIES = 3

# The tests use no network, and no setting of the user's.
for variable in ("DEBUGINFOD_URLS", "_NT_SYMBOL_PATH", "NO_COLOR", "DISPLAY", "WAYLAND_DISPLAY"):
    os.environ.pop(variable, None)
for variable in [name for name in os.environ if name.startswith(("OTEL_", "HOTSTACK_PUSH_"))]:
    del os.environ[variable]

# The readers of symbols are tested without the cache. Its own tests give it a folder.
os.environ["HOTSTACK_SYMBOL_CACHE_MB"] = "0"

# Under nohup, or as a background job, every program that we start would inherit ignored signals.
for number in signal.Signals:
    is_ending = number.name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM")
    if is_ending and signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--one-source", action="store_true",
                     help="run each test on one of its sources, unless it tests harm or trust")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--one-source"):
        return
    twins = defaultdict(list)
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "source" in parameters and not item.path.name.startswith(NEVER_MEASURED_AGAIN):
            others = [repr(value) for name, value in parameters.items() if name != "source"]
            twins[(item.path, item.originalname, *others)].append(item)
    dropped = set()
    for (_, name, *_), group in twins.items():
        dropped |= set(group) - {group[zlib.crc32(name.encode()) % len(group)]}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def tmp_path():
    """Replaces pytest's own, which other users cannot enter: some tests run as one."""
    folder = Path(tempfile.mkdtemp(prefix="hotstack-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    report.missed_tolerance = bool(call.excinfo and call.excinfo.errisinstance(MissedTolerance))


def missed_tolerance(reports):
    """The report of a figure outside its tolerance, if that is the only failure."""
    failed = [report for report in reports if report.failed]
    is_only_failure = len(failed) == 1 and failed[0].when == "call"
    return failed[0] if is_only_failure and failed[0].missed_tolerance else None


def pytest_runtest_protocol(item, nextitem):
    """Samples are random, and a virtual machine now and then loses its processor for tens of
    milliseconds. So a test that fails inside `with statistical()` is run again, and the summary
    lists it. No other failure is."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries in range(1, MOST_TRIES + 1):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        miss = missed_tolerance(reports)
        if not miss or tries == MOST_TRIES:
            break
        miss.outcome = "remeasured"
        item.ihook.pytest_runtest_logreport(report=miss)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_report_teststatus(report):
    return ("remeasured", "R", "REMEASURED") if report.outcome == "remeasured" else None


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("remeasured", []):
        figure = report.longrepr.reprcrash.message.splitlines()[0]
        terminalreporter.write_line(f"REMEASURED {report.nodeid}: {figure}")
