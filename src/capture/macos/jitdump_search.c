// Looks for a jitdump often at first, and then once a second: a look costs a call for each file.
#include "capture/macos/jitdump_search.h"

#include <stdlib.h>

#include "base/text.h"
#include "capture/macos/darwin.h"
#include "capture/marks/marker_file.h"
#include "os/clock.h"

#define FIRST_INTERVAL_NS (10 * NS_PER_MS)
#define LONGEST_INTERVAL_NS NS_PER_SECOND

struct look {
    struct jitdump_search *search;
    uint32_t pid;
    uint32_t tid;
    struct event_sink sink;
};

// A process may also hold its parent's. Some runtimes put a thread's id in the name too.
static bool is_own_jitdump(const char *name, uint32_t pid)
{
    if (!text_starts_with(name, "jit-") || !text_ends_with(name, ".dump"))
        return false;
    for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
        if (strtoull(dash + 1, NULL, 10) == pid)
            return true;
    }
    return false;
}

static void consider_file(void *context, const char *path)
{
    struct look *look = context;
    uint64_t hash = hash_bytes(path, strlen(path));
    uint32_t named_pid;
    uint32_t named_tid;
    bool has_markers = marker_file_parse_name(path, &named_pid, &named_tid);
    if ((!has_markers && !is_own_jitdump(text_base_name(path), look->pid)) ||
        map_get(&look->search->found, hash) != NO_INDEX || !map_put(&look->search->found, hash, 0))
        return;
    struct event event = { EVENT_JITDUMP, os_now_ns(), look->pid, .text = path };
    if (has_markers)
        event = (struct event){ EVENT_MARKER_FILE, event.time_ns, look->pid, look->tid,
                                .process.name = path };
    look->sink.emit(look->sink.context, &event);
}

void jitdump_search_run(struct jitdump_search *search, uint32_t pid, uint32_t tid,
                        struct event_sink sink)
{
    uint64_t now_ns = os_now_ns();
    if (now_ns < search->next_ns)
        return;
    search->interval_ns = search->interval_ns ? 2 * search->interval_ns : FIRST_INTERVAL_NS;
    if (search->interval_ns > LONGEST_INTERVAL_NS)
        search->interval_ns = LONGEST_INTERVAL_NS;
    search->next_ns = now_ns + search->interval_ns;
    darwin_visit_open_files(pid, consider_file, &(struct look){ search, pid, tid, sink });
}

void jitdump_search_fini(struct jitdump_search *search)
{
    map_fini(&search->found);
    *search = (struct jitdump_search){ 0 };
}
