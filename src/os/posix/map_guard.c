// The handler cannot lock, so ranges live in a list that only grows, and whose entries are reused.
#include "os/posix/map_guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct guarded_range {
    atomic_uintptr_t start; // 0 while the entry is free
    atomic_size_t size;
    struct guarded_range *next;
    struct guarded_range *next_free;
};

static struct guarded_range *_Atomic ranges;
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
static struct guarded_range *free_ranges;
static struct sigaction earlier_action;
static uintptr_t page_size;

static bool is_guarded(uintptr_t address, size_t size)
{
    for (struct guarded_range *range = ranges; range; range = range->next) {
        uintptr_t start = range->start;
        size_t range_size = range->size;
        if (start && address - start < range_size && size <= range_size - (address - start))
            return true;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    uintptr_t address = (uintptr_t)info->si_addr;
    if (is_guarded(address, 1)) {
        int saved_errno = errno;
        void *page = (void *)(address & ~(page_size - 1));
        void *zeros = mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0);
        errno = saved_errno;
        if (zeros != MAP_FAILED)
            return;
    }
    if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, info, context);
    } else {
        sigaction(SIGBUS, &earlier_action, NULL);
        raise(SIGBUS);
    }
}

static void install_handler(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
    sigaction(SIGBUS, &action, &earlier_action);
}

static struct guarded_range *take_free_range(void)
{
    struct guarded_range *range = free_ranges;
    if (range) {
        free_ranges = range->next_free;
        return range;
    }
    range = calloc(1, sizeof *range);
    if (range) {
        range->next = ranges;
        ranges = range;
    }
    return range;
}

struct guarded_range *map_guard_add(struct bytes mapped)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    pthread_mutex_lock(&change_lock);
    struct guarded_range *range = take_free_range();
    pthread_mutex_unlock(&change_lock);
    if (range) {
        range->start = (uintptr_t)mapped.data;
        range->size = mapped.size;
    }
    return range;
}

void map_guard_remove(struct guarded_range *range)
{
    range->size = 0;
    range->start = 0;
    pthread_mutex_lock(&change_lock);
    range->next_free = free_ranges;
    free_ranges = range;
    pthread_mutex_unlock(&change_lock);
}

bool map_guard_covers(struct bytes bytes)
{
    return is_guarded((uintptr_t)bytes.data, bytes.size);
}
