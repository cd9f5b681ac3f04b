// Reads one thread's files in /proc, which are kept open while descriptors are plentiful.
#include "capture/linux/ptrace/thread_files.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_FDS_PER_THREAD = 3 };

enum { MANY_THREADS = 256 }; // summing over more costs more than opening a file does

static int keep_file(struct target *target, uint32_t pid, uint32_t tid, const char *name)
{
    int fd = proc_open(pid, tid, name);
    target->spare_fds -= fd >= 0;
    return fd;
}

void target_open_files(struct target *target, struct ptrace_thread *thread)
{
    thread->schedule_fd = thread->stat_fd = thread->program_fd = -1;
    if (target->spare_fds < MAX_FDS_PER_THREAD)
        return;
    thread->stat_fd = keep_file(target, thread->tid, 0, "stat");
    thread->schedule_fd = keep_file(target, thread->process->pid, thread->tid,
                                    target->features.has_schedule ? "schedstat" : "stat");
    if (!target->features.has_addresses)
        thread->program_fd = keep_file(target, thread->tid, 0, "auxv");
}

void target_close_files(struct target *target, struct ptrace_thread *thread)
{
    const int fds[] = { thread->schedule_fd, thread->stat_fd, thread->program_fd };
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
            target->spare_fds++;
        }
    }
}

static void mark_gone(struct target *target, struct ptrace_thread *thread)
{
    thread->gone = true;
    target->has_news = true;
}

// Running out of descriptors or of memory says nothing about the thread.
static bool fail_to_read(struct target *target, struct ptrace_thread *thread)
{
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
        mark_gone(target, thread);
    return false;
}

static bool read_schedule(const struct target *target, const struct ptrace_thread *thread,
                          struct proc_schedule *schedule)
{
    if (thread->schedule_fd < 0)
        return proc_read_schedule(thread->process->pid, thread->tid, schedule);
    if (target->features.has_schedule)
        return proc_reread_schedule(thread->schedule_fd, schedule);
    struct proc_stat stat;
    if (!proc_reread_stat(thread->schedule_fd, &stat))
        return false;
    *schedule = (struct proc_schedule){ .cpu_ns = stat.cpu_ns };
    return true;
}

bool target_read_schedule(struct target *target, struct ptrace_thread *thread)
{
    struct proc_schedule schedule;
    errno = 0;
    if (!read_schedule(target, thread, &schedule))
        return fail_to_read(target, thread);
    if (schedule.cpu_ns > thread->schedule.cpu_ns)
        target->seen_cpu_ns += schedule.cpu_ns - thread->schedule.cpu_ns;
    if (schedule.cpu_ns != thread->schedule.cpu_ns || schedule.runs != thread->schedule.runs ||
        schedule.runs == 0)
        thread->is_at_rest = false;
    thread->process->arguments.has_run |= schedule.cpu_ns > thread->schedule.cpu_ns;
    thread->schedule = schedule;
    return true;
}

uint64_t target_program_key_of(const struct target *target, uint32_t tid,
                               const struct proc_stat *stat)
{
    return target->features.has_addresses ? stat->program_key : proc_program_key(tid);
}

// Summing the faults of all threads, for each of them, takes seconds when there are thousands. A
// thread that has slept since before the layout was last checked needs no newer one.
static bool read_stat_of_sleeper(const struct target *target, const struct ptrace_thread *thread,
                                 struct proc_stat *stat)
{
    struct proc_schedule schedule;
    bool is_worth_a_try = target->options->once || (thread->state == THREAD_BLOCKED &&
                                                    thread->process->thread_count >= MANY_THREADS);
    if (!is_worth_a_try || !target->features.has_schedule ||
        thread->process->layout_ns < thread->found_ns ||
        !proc_read_stat(thread->process->pid, thread->tid, stat) || stat->state != 'S' ||
        !read_schedule(target, thread, &schedule) || schedule.cpu_ns != thread->sampled_cpu_ns)
        return false;
    stat->faults = thread->process->layout.faults;
    return true;
}

static bool take_stat(struct target *target, struct ptrace_thread *thread, struct proc_stat *stat)
{
    if (proc_is_dead(stat))
        mark_gone(target, thread);
    thread->processor = stat->processor;
    stat->program_key = thread->program_fd >= 0 ? proc_reread_program_key(thread->program_fd)
                                                : target_program_key_of(target, thread->tid, stat);
    if (thread->gone || stat->exiting || stat->program_key == 0)
        return false;
    if (stat->program_key != thread->process->program_key)
        target->has_news = thread->process->has_new_program = true;
    return !thread->process->has_new_program;
}

bool target_read_stat(struct target *target, struct ptrace_thread *thread, struct proc_stat *stat)
{
    if (read_stat_of_sleeper(target, thread, stat))
        return true;
    // /proc/TID/stat, unlike the file under task/, sums the faults of all threads.
    errno = 0;
    if (thread->stat_fd >= 0 ? !proc_reread_stat(thread->stat_fd, stat)
                             : !proc_read_stat(thread->tid, 0, stat))
        return fail_to_read(target, thread);
    return take_stat(target, thread, stat);
}

bool target_read_state(struct target *target, struct ptrace_thread *thread, struct proc_stat *stat)
{
    if (thread->process->thread_count < MANY_THREADS)
        return target_read_stat(target, thread, stat);
    errno = 0;
    if (!proc_read_stat(thread->process->pid, thread->tid, stat))
        return fail_to_read(target, thread);
    return take_stat(target, thread, stat);
}
