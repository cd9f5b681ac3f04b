"""What every command does to the file that it writes, and to one that was there."""

import os
import resource
import shutil
import signal
import stat
import subprocess

import pytest

from support.programs import compile_text
from support.recording import load
from support.running import (AS_NOBODY, HOTSTACK, hotstack, need_root, preloading, run, started,
                             unavailable, wait_until)
from support.synthetic import example

NOBODY = 65534
OVERWRITING = ["view a.hst -o out", "export a.hst --format folded -o out",
               "diff a.hst a.hst -o out"]
KEEPING_OLD = ["record -o out true", "merge a.hst a.hst -o out", "symbolize a.hst -o out"]
EXPORT = OVERWRITING[1].split()


@pytest.fixture
def folder(tmp_path):
    example().save(tmp_path / "a.hst")
    return tmp_path


@pytest.fixture
def as_user(folder):
    """Runs hotstack with no privilege, in a folder that is open to all."""
    folder.chmod(0o777)
    program = shutil.copy(HOTSTACK, folder)
    return lambda *words, **options: run(*AS_NOBODY, program, *words, cwd=folder, **options)


def earlier(path, mode=0o644):
    path.write_text("earlier")
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def hidden_files(folder):
    return list(folder.rglob(".*"))


@pytest.mark.parametrize("command", OVERWRITING + KEEPING_OLD)
def test_links_mode_and_owner_are_kept(folder, command):
    (folder / "elsewhere").mkdir()
    real = earlier(folder / "elsewhere/real", 0o640)
    if os.geteuid() == 0:
        os.chown(real, NOBODY, NOBODY)
    before = real.stat()
    (folder / "elsewhere/step").symlink_to("real")
    (folder / "out").symlink_to("elsewhere/step")
    hotstack(*command.split(), cwd=folder)

    assert (folder / "out").is_symlink() and (folder / "elsewhere/step").is_symlink()
    assert real.read_bytes() != b"earlier" and mode_of(real) == 0o640
    assert (real.stat().st_uid, real.stat().st_gid) == (before.st_uid, before.st_gid)
    if command in KEEPING_OLD:
        assert (folder / "elsewhere/real.old").read_text() == "earlier"
    assert not hidden_files(folder)


def test_a_new_file_follows_the_umask_and_a_link_to_nothing(folder):
    (folder / "out").symlink_to("new")
    hotstack(*EXPORT, cwd=folder, umask=0o027)
    assert (folder / "out").is_symlink() and mode_of(folder / "new") == 0o640


def test_a_loop_of_links_is_refused(folder):
    (folder / "out").symlink_to("out")
    assert "cannot write out" in hotstack(*EXPORT, cwd=folder, status=2).stderr
    assert (folder / "out").is_symlink()


@pytest.mark.parametrize("old_size", [1, 100_000])
def test_hard_links_get_the_new_contents(folder, old_size):
    (folder / "out").write_text("x" * old_size)
    os.link(folder / "out", folder / "twin")
    hotstack(*EXPORT, cwd=folder)
    assert (folder / "twin").read_text() == hotstack(*EXPORT[:-2], cwd=folder).stdout
    assert (folder / "twin").samefile(folder / "out")


def test_extended_attributes_are_kept(folder):
    out = earlier(folder / "out", 0o660)
    try:
        os.setxattr(out, "user.note", b"kept")
    except OSError:
        unavailable("this file system has no extended attributes")
    hotstack(*EXPORT, cwd=folder)
    assert os.getxattr(out, "user.note") == b"kept" and mode_of(out) == 0o660
    assert "main" in out.read_text()


@pytest.mark.parametrize("linked", [False, True])
def test_a_failure_costs_nothing(folder, linked):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    out = earlier(folder / "out")
    if linked:
        os.link(out, folder / "twin")
    assert "cannot write" in hotstack(*EXPORT, cwd=folder, status=2, preexec_fn=limit_files).stderr
    assert out.read_text() == "earlier" and not hidden_files(folder)


def test_a_write_protected_file_is_refused(folder, as_user):
    out = earlier(folder / "out", 0o444)
    assert "Permission denied" in as_user(*EXPORT, status=2).stderr
    assert out.read_text() == "earlier"


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_writable_file_is_written_whoever_owns_it_and_its_folder(folder, as_user, folder_mode):
    out = earlier(folder / "out", 0o666)
    folder.chmod(folder_mode)
    as_user(*EXPORT)
    folder.chmod(0o755)
    assert "main" in out.read_text() and out.stat().st_uid == os.geteuid()


@pytest.mark.parametrize("command, status", [(OVERWRITING[1], 2), (KEEPING_OLD[0], 125)])
def test_another_users_link_does_not_lead_root_to_its_own_files(folder, command, status):
    need_root("to make a link that another user owns")
    precious = earlier(folder / "precious")
    (folder / "out").symlink_to(precious)
    os.lchown(folder / "out", NOBODY, NOBODY)
    assert "another user's link" in hotstack(*command.split(), cwd=folder, status=status).stderr
    assert precious.read_text() == "earlier"
    os.chown(precious, NOBODY, NOBODY)
    hotstack(*command.split(), cwd=folder)


def link_of_nobody(link, destination):
    link.symlink_to(destination)
    os.lchown(link, NOBODY, NOBODY)


@pytest.mark.parametrize("detour", ["/proc/..", "/dev/fd/../../.."])
def test_another_users_link_is_checked_on_a_path_through_proc(folder, detour):
    need_root("to make a link that another user owns")
    precious = earlier(folder / "precious")
    link_of_nobody(folder / "step", precious)
    link_of_nobody(folder / "out", f"{detour}{folder}/step")
    for name in ["out", f"{detour}{folder}/step"]:
        assert "another user's link" in hotstack(*EXPORT[:-1], name, cwd=folder, status=2).stderr
    assert precious.read_text() == "earlier"


def test_another_users_link_does_not_lead_to_a_file_that_they_only_read(folder):
    need_root("to make a link that another user owns")
    precious = earlier(folder / "precious")
    with precious.open() as file, started(*AS_NOBODY, "sleep", "100", stdin=file) as reader:
        descriptor = f"/proc/{reader.pid}/fd/0"
        wait_until(lambda: os.lstat(descriptor).st_uid == NOBODY, "the change of user")
        link_of_nobody(folder / "out", descriptor)
        assert "another user's link" in hotstack(*EXPORT, cwd=folder, status=2).stderr
    assert precious.read_text() == "earlier"


def test_another_users_link_does_not_lead_through_a_folder_that_they_can_swap(folder):
    need_root("to make a link that another user owns")
    (folder / "home/inner").mkdir(parents=True)
    for path in ["home", "home/inner"]:
        os.chown(folder / path, NOBODY, NOBODY)
    link_of_nobody(folder / "out", "home/inner/new")
    assert "another user's link" in hotstack(*EXPORT, cwd=folder, status=2).stderr
    link_of_nobody(folder / "home/inner/out", "new")
    hotstack(*EXPORT[:-1], "home/inner/out", cwd=folder)
    assert "main" in (folder / "home/inner/new").read_text()


def test_a_file_planted_in_a_shared_folder_does_not_get_the_output(folder):
    need_root("to make a file that another user owns")
    folder.chmod(0o1777)
    os.chown(earlier(folder / "out", 0o666), NOBODY, NOBODY)
    hotstack(*EXPORT, cwd=folder, umask=0o077)
    assert (folder / "out").stat().st_uid == 0 and mode_of(folder / "out") == 0o600


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/dev/stderr", "link"])
def test_a_profile_does_not_share_a_stream_with_the_command(folder, name):
    (folder / "link").symlink_to("/proc/self/fd/1")
    result = hotstack("record", "-o", name, "touch", "ran", cwd=folder, status=125)
    assert "goes there too" in result.stderr and not result.stdout
    assert not (folder / "ran").exists() and (folder / "link").is_symlink()


def test_the_profile_of_a_running_process_may_go_to_standard_output(folder):
    with started("sleep", "100") as target:
        result = hotstack("record", "-o", "/dev/stdout", "-p", target.pid, "-d", "0.05",
                          text=False, status=None)
    if result.returncode and b"goes there too" not in result.stderr:
        unavailable(result.stderr.decode())
    (folder / "out").write_bytes(result.stdout)
    assert load(folder / "out").info["complete"]


# Stops the program at its first write to a file, and may hide that files can be made with no name.
INTERPOSER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int open(const char *path, int flags, ...)
{
    if ((flags & O_TMPFILE) == O_TMPFILE && getenv("NO_TMPFILE")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, 0666);
}

int fflush(FILE *stream)
{
    if (stream != stdout && getenv("STOP_AT_FLUSH"))
        raise(SIGSTOP);
    return ((int (*)(FILE *))dlsym(RTLD_NEXT, "fflush"))(stream);
}
"""


@pytest.fixture(scope="module", params=[{}, {"NO_TMPFILE": "1"}], ids=["tmpfile", "no-tmpfile"])
def interposed(request, tmp_path_factory):
    library = compile_text(INTERPOSER, tmp_path_factory.mktemp("preload"), "-shared", "-fPIC")
    return preloading(library, **request.param)


@pytest.mark.parametrize("command", [OVERWRITING[0], KEEPING_OLD[0]])
def test_a_kill_leaves_no_litter(folder, interposed, command):
    out = earlier(folder / "out")
    with started(HOTSTACK, *command.split(), cwd=folder, stderr=subprocess.DEVNULL,
                 env={**interposed, "STOP_AT_FLUSH": "1"}) as process:
        wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG), "the stop")
    assert out.read_text() == "earlier" and not hidden_files(folder)


def test_a_recording_goes_on_in_the_file_once_that_has_its_name(folder, interposed):
    out = earlier(folder / "out", 0o600)
    hotstack("record", "-o", out, "sh", "-c", "until test -e out.old; do sleep 0.01; done",
             cwd=folder, env=interposed)
    assert load(out).info["complete"] and mode_of(out) == 0o600 and not hidden_files(folder)
