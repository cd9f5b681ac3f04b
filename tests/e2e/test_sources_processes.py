"""Every Linux source follows threads, processes and libraries as they come and go."""

import json
import os
import shutil
import signal
import time

import pytest

from support import (
    AS_NOBODY, HOTSTACK, compile_text, hotstack, is_running, load, need, need_root, need_source,
    record, run, wait_until,
)
from support.running import unavailable
from support.scenes import (
    about, at_gate, attached, built, every_source, kernel_sources, open_gate, plugin, reach_gate,
    scene, thread_states, turns,
)
from support.tolerance import statistical

SHARE = 0.15  # of each worker in tasks.c


def share_of(source, seconds=SHARE):
    """The ptrace source may miss the end of a thread's work, on a busy machine."""
    return about(seconds, rel=0.3 if source == "ptrace" else 0.12)


@every_source
def test_each_sample_uses_the_mappings_of_its_moment(tmp_path, source):
    # Without PIE both programs are at the same addresses.
    command = scene("tasks", "relay", built("spin.c", "-no-pie"), "0.2", flags=("-no-pie",))
    recording = record(tmp_path, *command, source=source)
    for name in ("in_parent", "in_child", "heavy"):
        assert recording.count("main", name) == recording.count(name), name
    assert recording.count("relay", "heavy") == 0
    with statistical():
        assert recording.count("main", "in_parent") == share_of(source)
        assert recording.count("main", "in_child") == share_of(source)
        assert recording.count("main", "heavy") == share_of(source)
        assert recording.whole_share > 98


@every_source
def test_no_children_leaves_them_out(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "relay", built("spin.c"), "0.05"), source=source,
                       options=["--no-children"])
    assert recording.count("in_child") == recording.count("heavy") == 0
    assert recording.info["cpu_s"] == pytest.approx(SHARE, abs=0.03)
    with statistical():
        assert recording.count("in_parent") == share_of(source)


@every_source
def test_a_thread_execs(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "thread-exec", built("spin.c"), "0.2"),
                       source=source)
    with statistical():
        assert recording.count("in_parent") == share_of(source)
        assert recording.count("main", "heavy") == share_of(source)


@every_source
def test_a_process_counts_once_across_exec(tmp_path, source):
    script = f"i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec {built('spin.c')} 0.1"
    recording = record(tmp_path, "sh", "-c", script, source=source)
    assert 0 < recording.count("main", "heavy") < recording.total
    assert (recording.info["processes"], recording.info["threads"]) == (1, 1)


@every_source
def test_many_short_processes_keep_their_names(tmp_path, source):
    script = f"for i in $(seq 20); do {built('spin.c')} 0.05 & {built('spin.c')} 0; wait; done"
    recording = record(tmp_path, "sh", "-c", script, source=source)
    assert recording.count("heavy") == recording.count("main", "heavy")
    with statistical():
        assert recording.count("main", "heavy") == share_of(source, 20 * 0.0375)
        assert recording.whole_share > 97


@pytest.mark.slow
@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_hundreds_of_processes_at_one_address_keep_their_own_names(tmp_path, source):
    for name in ("left", "right"):
        compile_text(f'#include "work.h"\nKEPT void {name}(void) {{ spend(0.005); }}\n'
                     f"int main(void) {{ {name}(); return 0; }}", tmp_path, "-no-pie", output=name)
    script = f"for i in $(seq 150); do {tmp_path}/left; {tmp_path}/right; done"
    path = record(tmp_path, "sh", "-c", script, source=source).path
    left, right = (load(path, "--process", name) for name in ("left", "right"))
    assert left.count("right") == right.count("left") == 0
    with statistical():
        assert left.count("main", "left") > 400 and right.count("main", "right") > 400


@every_source
@pytest.mark.parametrize("as_nobody", [False, True])
def test_deleted_libraries_at_one_address_keep_their_names(tmp_path, source, as_nobody):
    if as_nobody and source == "bpf":
        pytest.skip("an ordinary user has no bpf source")
    libraries = [plugin(tmp_path, name) for name in ("first", "second")]
    recording = record(tmp_path, *scene("tasks", "plugins", str(SHARE), *libraries), source=source,
                       as_nobody=as_nobody)
    first_addr, second_addr = recording.stdout.split()
    assert first_addr == second_addr and not libraries[0].exists()
    assert turns(recording, "first", "second") == ["first", "second"]
    with statistical():
        assert recording.count("main", "first") == share_of(source)
        assert recording.count("main", "second") == share_of(source)


@every_source
def test_the_main_thread_exits_first(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "main-exits"), source=source)
    assert recording.count("in_thread", "[truncated]") == 0
    with statistical():
        assert recording.count("in_thread") == share_of(source)


@every_source
def test_a_child_outlives_its_parent(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "orphan"), source=source)
    with statistical():
        assert recording.count("main", "in_child") == share_of(source)


@every_source
def test_the_cpu_time_of_an_early_orphan_counts(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "detached", "0.8"), source=source)
    # Nobody of ours waits for it, so it counts only as far as it was last seen.
    assert recording.info["cpu_s"] == pytest.approx(0.7, abs=0.25)


@every_source
def test_threads_have_their_names(tmp_path, source):
    recording = record(tmp_path, *scene("tasks", "names"), source=source)
    renamed = load(recording.path, "--thread", "renamed")
    assert renamed.count("in_thread") == recording.count("in_thread") > 0
    assert renamed.count("in_late_thread") == recording.count("in_late_thread") > 0  # inherited
    assert renamed.count("in_parent") == 0


@every_source
def test_attach_sees_old_and_new_threads_of_several_processes(tmp_path, source):
    with (at_gate(*scene("tasks", "gated")) as first, at_gate(*scene("tasks", "gated")) as second,
          attached(tmp_path, source, first, second) as profiler):
        open_gate(first)
        open_gate(second)
        recording = profiler.finish()
        assert first.wait() == second.wait() == 0
    with statistical():
        for name in ("in_thread", "in_late_thread", "in_child"):
            assert recording.count(name) == share_of(source, 2 * SHARE), name
        assert recording.whole_share > 98


@every_source
def test_attach_while_threads_come_and_go(tmp_path, source):
    with (at_gate(*scene("tasks", "gated-chains")) as target,
          attached(tmp_path, source, target) as profiler):
        open_gate(target)
        recording = profiler.finish()
    with statistical():
        assert recording.count("in_thread") == share_of(source, 4 * 0.1)


@every_source
def test_attach_after_the_main_thread_has_exited(tmp_path, source):
    with at_gate(*scene("tasks", "gated-without-main")) as target:
        wait_until(lambda: "Z" in thread_states(target.pid), "the main thread's exit")
        with attached(tmp_path, source, target) as profiler:
            open_gate(target)
            recording = profiler.finish()
    with statistical():
        assert recording.count("work_after_gate", "in_thread") == share_of(source)


@every_source
def test_a_deleted_program_whose_main_thread_has_exited(tmp_path, source):
    original, *words = scene("tasks", "gated-without-main")
    program = shutil.copy(original, tmp_path)
    with at_gate(program, *words) as target:
        os.unlink(program)
        wait_until(lambda: "Z" in thread_states(target.pid), "the main thread's exit")
        with attached(tmp_path, source, target) as profiler:
            open_gate(target)
            recording = profiler.finish()
    with statistical():
        assert recording.count("work_after_gate", "in_thread") == share_of(source)


@every_source
def test_an_interrupt_ends_an_attach_and_the_target_runs_on(tmp_path, source):
    with (at_gate(*scene("tasks", "gated-work", str(SHARE))) as target,
          attached(tmp_path, source, target) as profiler):
        open_gate(target)
        reach_gate(target)
        profiler.process.send_signal(signal.SIGINT)
        recording = profiler.finish()
        assert is_running(target.pid)
    assert recording.info["complete"]
    with statistical():
        assert recording.count("main", "in_parent") == share_of(source)


@every_source
def test_only_the_target_is_sampled(tmp_path, source):
    with at_gate(*scene("tasks", "gated-work", "30")) as bystander:
        open_gate(bystander)
        recording = record(tmp_path, built("spin.c"), "0.1", source=source)
    rows = json.loads(hotstack("report", recording.path, "--by", "process", "--json").stdout)
    assert [row["name"].split()[0] for row in rows["rows"]] == ["spin"]


@every_source
def test_another_users_process_is_refused(tmp_path, source):
    need_root("to have two users")
    need_source(source)
    tmp_path.chmod(0o777)
    with at_gate(*scene("tasks", "gated")) as target:
        result = run(*AS_NOBODY, shutil.copy(HOTSTACK, tmp_path), "record", "--source", source,
                     "-p", target.pid, cwd=tmp_path, status=125)
    assert "root" in result.stderr or "sudo" in result.stderr
    assert not (tmp_path / "profile.hst").exists()


def need_namespaces(*flags):
    need("unshare")
    need_root("to make namespaces")
    if (result := run("unshare", *flags, "true", status=None)).returncode:
        unavailable(result.stderr)


def in_container(folder, *command):
    """Runs a program from a path at which we see another, in namespaces of its own."""
    need_namespaces("--mount", "--pid", "--fork")
    (folder / "root").mkdir()
    shutil.copy(built("spin.c"), folder / "root/program")
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/program" && shift && exec "$0/program" "$@"'
    return ["unshare", "--mount", "--pid", "--fork", "sh", "-c", script, folder / "root", *command]


@every_source
def test_a_launched_container(tmp_path, source):
    command = in_container(tmp_path, *scene("tasks", "orphan"))
    recording = record(tmp_path, *command, source=source)
    assert recording.count("heavy") == recording.count("light") == 0
    with statistical():
        assert recording.count("main", "in_parent") == share_of(source)


@every_source
def test_attach_to_a_container(tmp_path, source):
    with (at_gate(*in_container(tmp_path, *scene("tasks", "gated"))) as target,
          attached(tmp_path, source, target) as profiler):
        open_gate(target)
        recording = profiler.finish()
    with statistical():
        for name in ("in_thread", "in_late_thread", "in_child"):
            assert recording.count(name) == share_of(source), name


@every_source
@pytest.mark.parametrize("flags", [
    "--pid --fork --mount-proc", "--time --fork --monotonic=1000", "--time --fork --monotonic=-9"])
def test_the_profiler_itself_is_in_a_namespace(tmp_path, source, flags):
    need_namespaces(*flags.split())
    recording = record(tmp_path, *scene("tasks", "relay", built("spin.c"), "0"), source=source,
                       prefix=["unshare", *flags.split()])
    with statistical():
        assert recording.count("main", "in_parent") == share_of(source)
        assert recording.count("main", "in_child") == share_of(source)


@every_source
def test_two_profilers_at_once(tmp_path, source):
    (tmp_path / "other").mkdir()
    with (at_gate(*scene("tasks", "gated-work", str(SHARE))) as target,
          attached(tmp_path, source, target) as first,
          attached(tmp_path / "other", None, target) as second):
        open_gate(target)
        target.stdin.close()
        recordings = [first.finish(), second.finish()]
    with statistical():
        for recording in recordings:
            assert recording.count("main", "in_parent") == share_of(source)


@kernel_sources
def test_the_command_gets_none_of_the_profilers_settings(tmp_path, source):
    script = "ulimit -n; nice; ls /proc/self/fd"
    prefix = ["prlimit", "--nofile=500:"]
    recording = record(tmp_path, "sh", "-c", script, source=source, prefix=prefix,
                       options=["--repeat", "2"])
    assert recording.stdout == 2 * run(*prefix, "sh", "-c", script).stdout


@kernel_sources
def test_losses_are_counted_exactly(tmp_path, source):
    with (at_gate(*scene("tasks", "gated-work", "0.5")) as target,
          attached(tmp_path, source, target, options=["--rate", "5000"]) as profiler):
        with profiler.frozen():
            open_gate(target)
            reach_gate(target)
            open_gate(target)
            assert target.wait() == 0
        recording = profiler.finish()
    assert recording.info["lost"] > 500
    with statistical():
        assert recording.total + recording.info["lost"] == pytest.approx(2500, rel=0.08)


@kernel_sources
def test_mappings_are_read_again_after_their_records_were_lost(tmp_path, source):
    with (at_gate(*scene("tasks", "flood", plugin(tmp_path, "late"))) as target,
          attached(tmp_path, source, target, options=["--events"]) as profiler):
        with profiler.frozen():
            open_gate(target)
            reach_gate(target)
        wait_until(lambda: "late.so" in profiler.log.read_text(), "the library to be found")
        # Other processes' records may have filled a second ring, whose loss is told of later.
        time.sleep(0.4)
        open_gate(target)
        recording = profiler.finish()
    with statistical():
        assert recording.count("main", "late") == about(SHARE)


@kernel_sources
def test_a_setuid_program_runs_as_it_would(tmp_path, source):
    need_root("to make a setuid program")
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        unavailable("the temporary folder is mounted nosuid")
    program = shutil.copy(built("spin.c"), tmp_path)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    recording = record(tmp_path, "sh", "-c", f"{program} 0.2 7; echo $?", source=source)
    assert recording.stdout.split()[-1] == "7"
    # The kernel takes a thread's perf events away when it changes its user by exec.
    if source == "perf":
        assert recording.count("main", "heavy") == 0
    else:
        with statistical():
            assert recording.count("main", "heavy") == about(SHARE)
