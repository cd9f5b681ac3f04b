// The process that resumes a thread which a killed profiler has left suspended.
#include "capture/macos/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/vector.h"
#include "capture/macos/port_message.h"
#include "capture/macos/task.h"
#include "os/posix/system.h"

enum { MAX_DESCRIPTORS_CLOSED = 10240, START_TIMEOUT_MS = 10000 };

typedef VECTOR(mach_port_t) port_list;

static void forget_dead_tasks(port_list *tasks)
{
    size_t kept = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        if (task_is_alive(tasks->items[i]))
            tasks->items[kept++] = tasks->items[i];
        else
            port_release(tasks->items[i]);
    }
    tasks->count = kept;
}

static bool collect_tasks(mach_port_t receive_port, port_list *tasks)
{
    for (struct port_message message; port_message_receive(receive_port, 0, &message);) {
        if (!MACH_PORT_VALID(message.port))
            continue; // the task died while the message was queued
        if (tasks->count == tasks->capacity)
            forget_dead_tasks(tasks);
        if (!vector_append(tasks, message.port))
            return false;
    }
    return true;
}

// The profiler may have died just before it suspended the thread, or just after it resumed it. The
// kernel refuses to resume a thread that is not suspended, so that does no harm.
static void resume_thread(const port_list *tasks, uint64_t id)
{
    for (size_t i = 0; i < tasks->count; i++) {
        struct thread_list threads;
        thread_list_init(&threads, tasks->items[i]);
        bool found = false;
        for (mach_msg_type_number_t j = 0; j < threads.count && !found; j++) {
            found = thread_read_id(threads.ports[j]) == id;
            if (found)
                thread_resume(threads.ports[j]);
        }
        thread_list_fini(&threads);
        if (found)
            return;
    }
}

// It must outlive whatever ends the profiler's process group, and keep none of its files open.
static void stand_apart(int lifeline_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = 0; fd < MAX_DESCRIPTORS_CLOSED && (limit < 0 || fd < limit); fd++) {
        if (fd != lifeline_fd)
            close(fd);
    }
}

static _Noreturn void keep_watch(const char name[SERVICE_NAME_SIZE], int lifeline_fd,
                                 _Atomic uint64_t *suspended_id)
{
    stand_apart(lifeline_fd);
    mach_port_t receive_port = receive_port_new();
    if (!receive_port || !port_message_introduce(name, PORT_MESSAGE_WATCHDOG, receive_port))
        _exit(EXIT_FAILURE);
    port_list tasks = { 0 };
    for (ssize_t size = 1; size > 0 || (size < 0 && errno == EINTR);) {
        if (!collect_tasks(receive_port, &tasks))
            _exit(EXIT_FAILURE);
        char knock;
        size = read(lifeline_fd, &knock, 1);
    }
    collect_tasks(receive_port, &tasks);
    if (*suspended_id != 0)
        resume_thread(&tasks, *suspended_id);
    _exit(EXIT_SUCCESS);
}

hst_status watchdog_start(struct watchdog *watchdog, const char name[SERVICE_NAME_SIZE],
                          mach_port_t own_receive_port, hst_error *err)
{
    const char *kind = "cannot start the watchdog process";
    void *shared = mmap(NULL, sizeof *watchdog->suspended_id, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANON, -1, 0);
    if (shared == MAP_FAILED)
        return hst_fail_errno(err, errno, kind);
    watchdog->suspended_id = shared;
    watchdog->lifeline_fd = -1;
    int fds[2];
    if (!os_socket_pair(fds))
        return hst_fail_errno(err, errno, kind);
    watchdog->lifeline_fd = fds[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(fds[0]);
        keep_watch(name, fds[1], watchdog->suspended_id);
    }
    int number = errno;
    close(fds[1]);
    if (pid < 0)
        return hst_fail_errno(err, number, kind);
    watchdog->pid = pid;

    struct port_message message;
    if (!port_message_receive(own_receive_port, START_TIMEOUT_MS, &message))
        return hst_fail(err, HST_IO, "%s: it did not answer", kind);
    watchdog->receive_port = message.port;
    port_message_answer(&message);
    return message.kind == PORT_MESSAGE_WATCHDOG
               ? HST_OK
               : hst_fail(err, HST_IO, "%s: another process answered", kind);
}

void watchdog_fini(struct watchdog *watchdog)
{
    if (!watchdog->suspended_id)
        return;
    // No thread is suspended now. Closing the lifeline would not end a watchdog that is stopped.
    if (watchdog_is_alive(watchdog) && kill(watchdog->pid, SIGKILL) == 0) {
        while (waitpid(watchdog->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (watchdog->lifeline_fd >= 0)
        close(watchdog->lifeline_fd);
    port_release(watchdog->receive_port);
    munmap((void *)watchdog->suspended_id, sizeof *watchdog->suspended_id);
    *watchdog = (struct watchdog){ 0 };
}

bool watchdog_is_alive(struct watchdog *watchdog)
{
    if (watchdog->pid != 0 && waitpid(watchdog->pid, NULL, WNOHANG) != 0)
        watchdog->pid = 0;
    return watchdog->pid != 0;
}

bool watchdog_watch(struct watchdog *watchdog, mach_port_t task)
{
    if (!port_message_send(watchdog->receive_port, PORT_MESSAGE_WATCH, task))
        return false;
    // The message is safe in its queue, so a knock that is lost only delays it.
    send(watchdog->lifeline_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
}

// Ctrl+Z must not stop us while a thread waits for us. Our other threads take no such signal.
static void hold_stop_signal(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    pthread_sigmask(how, &signals, NULL);
}

bool watchdog_suspend(struct watchdog *watchdog, mach_port_t thread, uint64_t id)
{
    hold_stop_signal(SIG_BLOCK);
    *watchdog->suspended_id = id;
    if (thread_suspend(thread) == KERN_SUCCESS)
        return true;
    *watchdog->suspended_id = 0;
    hold_stop_signal(SIG_UNBLOCK);
    return false;
}

void watchdog_resume(struct watchdog *watchdog, mach_port_t thread)
{
    thread_resume(thread);
    *watchdog->suspended_id = 0;
    hold_stop_signal(SIG_UNBLOCK);
}
