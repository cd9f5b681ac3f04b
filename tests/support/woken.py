"""A profile with every kind of wait and waker."""

from .profile_file import BLOCKED, BY_OTHER_PROCESS, BY_THREAD, BY_TIMER, READY, Profile


def with_wakers(**info):
    """Under take_lock: 30 ended by commit, 10 by abort, 5 by an outsider and 7 that go on."""
    profile = Profile(**{"source": "bpf", "command": "server", **info})
    waiter = profile.thread("waiter", tid=1, pid=1, process="front")
    holder = profile.thread("holder", tid=2, pid=2, process="back")
    kernel = profile.module("[kernel]", kind=1)
    wake = profile.frame("futex_wake", module=kernel)
    profile.sample("main;commit;write_log", 34, holder)
    profile.sample("main;abort", 50, holder)
    lock = ["main", "take_lock", profile.frame("futex_wait", module=kernel)]
    profile.wait(lock, 30, waiter, BLOCKED, (BY_THREAD, holder, ["main", "commit", "unlock", wake]))
    profile.wait(lock, 4, waiter, READY)
    profile.sample("main;work", 6, waiter)
    profile.wait(lock, 10, waiter, BLOCKED, (BY_THREAD, holder, ["main", "abort", "unlock", wake]))
    profile.wait("main;nap", 20, waiter, BLOCKED, (BY_TIMER, 0, "[timer]"))
    profile.wait(lock, 5, waiter, BLOCKED, (BY_OTHER_PROCESS, 0, "[another process]"))
    profile.wait(lock, 7, waiter, BLOCKED)
    return profile
