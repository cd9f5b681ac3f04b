// Holds one thread for one sample.
#include "capture/linux/ptrace/hold.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "capture/linux/proc.h"
#include "os/clock.h"
#include "os/linux/kernel_abi.h"

#define VERIFY_INTERVAL_NS (10 * NS_PER_MS)
#define MIN_POLL_NS (20 * NS_PER_US)
#define MAX_POLL_NS (2 * NS_PER_MS)

enum { EVENT_SHIFT = 8 }; // where a ptrace event's number is in si_code

// False unless we trace the thread. Asking twice does no harm.
static bool ask_to_stop(uint32_t tid)
{
    return ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) == 0;
}

bool hold_begin(uint32_t pid, uint32_t tid, struct hold *hold)
{
    // Unlike PTRACE_ATTACH this sends no SIGSTOP, which would outlive us.
    if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL) != 0)
        return false;
    ask_to_stop(tid); // if it fails, `hold_check` learns why
    uint64_t now_ns = os_now_ns();
    *hold = (struct hold){ .pid = pid, .tid = tid, .since_ns = now_ns, .verified_ns = now_ns };
    return true;
}

// We never collect a stop with wait(). That would make the kernel forget an intercepted signal,
// which would then be lost if we were killed before passing it on.
static bool has_stopped(struct hold *hold)
{
    siginfo_t cause;
    if (ptrace(PTRACE_GETSIGINFO, (pid_t)hold->tid, NULL, &cause) != 0 ||
        !registers_read(hold->tid, &hold->stopped))
        return false;
    bool is_event = cause.si_code == (cause.si_signo | PTRACE_EVENT_STOP << EVENT_SHIFT);
    hold->signal = is_event ? 0 : cause.si_signo;
    hold->job_stop = is_event && cause.si_signo != SIGTRAP;
    // Job control makes such calls fail without a profiler too.
    if (hold->stopped.call == CALL_FAILS && !hold->job_stop)
        registers_restart_call(hold->tid);
    return true;
}

// Finds out what wait() does not report: a main thread that is dead, or replaced by an exec.
static enum hold_state verify(struct hold *hold, uint64_t now_ns)
{
    struct proc_stat stat;
    hold->verified_ns = now_ns;
    if (!ask_to_stop(hold->tid))
        return HOLD_OVER;
    hold->is_zombie = proc_read_stat(hold->pid, hold->tid, &stat) && stat.state == 'Z';
    return HOLD_COMING;
}

bool hold_is_exit(const siginfo_t *news)
{
    // gVisor reports a stop as death by the "signal" that marks stops in a wait status.
    enum { STOP_MARK = 0x7f };
    bool is_stop = news->si_code == CLD_TRAPPED ||
                   (news->si_code == CLD_KILLED && news->si_status == STOP_MARK);
    return news->si_pid != 0 && !is_stop;
}

enum hold_state hold_check(struct hold *hold, uint64_t now_ns)
{
    for (;;) {
        if (has_stopped(hold))
            return HOLD_STOPPED;
        siginfo_t news = { 0 };
        if (waitid(P_PID, hold->tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
            if (hold_is_exit(&news))
                return HOLD_EXITED;
            bool is_slow = now_ns > hold->verified_ns + VERIFY_INTERVAL_NS;
            return is_slow ? verify(hold, now_ns) : HOLD_COMING;
        }
        // A thread that calls exec takes the main thread's id, perhaps before it was asked to stop.
        if (hold->tid == hold->pid || !ask_to_stop(hold->pid))
            return HOLD_OVER;
        hold->tid = hold->pid;
    }
}

uint32_t hold_any_stopped(void)
{
    siginfo_t news = { 0 };
    waitid(P_ALL, 0, &news, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
    return (uint32_t)news.si_pid;
}

bool hold_release(const struct hold *hold)
{
    // A process that job control has stopped goes back to that stop by itself.
    return ptrace(PTRACE_DETACH, (pid_t)hold->tid, NULL, (void *)(intptr_t)hold->signal) == 0;
}

void hold_reap(const struct hold *hold)
{
    siginfo_t news;
    waitid(P_PID, hold->tid, &news, WEXITED | WNOHANG | __WALL);
}

static sigset_t child_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

void hold_listener_begin(struct hold_listener *listener)
{
    sigset_t signals = child_signal();
    sigset_t before;
    struct sigaction action;
    listener->has_signal = sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
                           !(action.sa_flags & SA_NOCLDSTOP) &&
                           pthread_sigmask(SIG_BLOCK, &signals, &before) == 0 &&
                           !sigismember(&before, SIGCHLD);
}

void hold_listener_end(const struct hold_listener *listener)
{
    sigset_t signals = child_signal();
    if (listener->has_signal)
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

bool hold_listener_wait(const struct hold_listener *listener, uint64_t newest_ns,
                        uint64_t deadline_ns)
{
    uint64_t now_ns = os_now_ns();
    if (now_ns >= deadline_ns)
        return true;
    // Even the signal can be missed, if another of our threads takes it.
    uint64_t wait_ns = listener->has_signal ? MAX_POLL_NS : MIN_POLL_NS + (now_ns - newest_ns) / 4;
    if (wait_ns > MAX_POLL_NS)
        wait_ns = MAX_POLL_NS;
    if (wait_ns > deadline_ns - now_ns)
        wait_ns = deadline_ns - now_ns;
    struct timespec timeout = { .tv_nsec = (long)wait_ns };
    if (!listener->has_signal)
        return nanosleep(&timeout, NULL) == 0;
    sigset_t signals = child_signal();
    return sigtimedwait(&signals, NULL, &timeout) >= 0 || errno != EINTR;
}
