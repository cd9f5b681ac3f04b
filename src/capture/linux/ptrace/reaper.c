// Reaps held threads that have died, from a thread of its own.
#include "capture/linux/ptrace/reaper.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/map.h"
#include "capture/linux/ptrace/hold.h"
#include "os/clock.h"
#include "os/thread.h"

#define ROUND_NS (100 * NS_PER_MS)

struct reaper {
    struct os_thread *thread;
    struct os_monitor *monitor; // guards what follows
    struct map watched;
    bool must_end;
};

// Any thread of a tracer's process may do this. A stop is only looked at, never collected.
static void reap_if_dead(uint32_t tid)
{
    siginfo_t news = { 0 };
    if (waitid(P_PID, tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && hold_is_exit(&news))
        waitid(P_PID, tid, &news, WEXITED | WNOHANG | __WALL);
}

static void run(void *context)
{
    struct reaper *reaper = context;
    os_monitor_lock(reaper->monitor);
    while (!reaper->must_end) {
        for (size_t i = 0; i < reaper->watched.capacity; i++) {
            if (reaper->watched.slots[i].used)
                reap_if_dead((uint32_t)reaper->watched.slots[i].key);
        }
        os_monitor_wait(reaper->monitor, ROUND_NS);
    }
    os_monitor_unlock(reaper->monitor);
}

struct reaper *reaper_new(void)
{
    struct reaper *reaper = calloc(1, sizeof *reaper);
    if (!reaper)
        return NULL;
    reaper->monitor = os_monitor_new();
    reaper->thread = reaper->monitor ? os_thread_start(run, reaper) : NULL;
    if (reaper->thread)
        return reaper;
    reaper_free(reaper);
    return NULL;
}

void reaper_free(struct reaper *reaper)
{
    if (!reaper)
        return;
    if (reaper->thread) {
        os_monitor_lock(reaper->monitor);
        reaper->must_end = true;
        os_monitor_wake_all(reaper->monitor);
        os_monitor_unlock(reaper->monitor);
        os_thread_join(reaper->thread);
    }
    if (reaper->monitor)
        os_monitor_free(reaper->monitor);
    map_fini(&reaper->watched);
    free(reaper);
}

bool reaper_watch(struct reaper *reaper, uint32_t tid)
{
    os_monitor_lock(reaper->monitor);
    bool done = map_put(&reaper->watched, tid, 0);
    os_monitor_unlock(reaper->monitor);
    return done;
}

void reaper_forget(struct reaper *reaper, uint32_t tid)
{
    os_monitor_lock(reaper->monitor);
    map_remove(&reaper->watched, tid);
    os_monitor_unlock(reaper->monitor);
}
