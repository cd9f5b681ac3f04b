// Finds tracefs, and a tracepoint in it.
#include "capture/linux/collector/tracepoint.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/limits.h"

enum { LARGEST_LIST_BYTES = 16 << 20, MOST_SUGGESTIONS = 8 };

struct tracefs {
    char folder[PATH_MAX];
    struct buffer names; // each ends with a zero
};

// Merely looking into /sys/kernel/debug/tracing would mount it there, so we go by the mount table.
static bool find_folder(struct tracefs *tracefs)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return false;
    struct mntent entry;
    char text[2 * PATH_MAX];
    while (getmntent_r(table, &entry, text, sizeof text)) {
        if (strcmp(entry.mnt_type, "tracefs") != 0)
            continue;
        snprintf(tracefs->folder, sizeof tracefs->folder, "%s", entry.mnt_dir);
        if (access(entry.mnt_dir, X_OK) == 0)
            break;
    }
    endmntent(table);
    return tracefs->folder[0];
}

static hst_status fail_to_read(const char *path, int number, hst_error *err)
{
    const char *remedy = "";
    if (number == EACCES && !os_user_is_root())
        remedy = "; run as root, or have tracefs mounted with gid= one of your groups";
    else if (number == EPERM)
        remedy = "; the kernel may be in lockdown";
    return hst_fail(err, HST_INVALID, "tracepoints need the right to read %s (%s)%s", path,
                    strerror(number), remedy);
}

static hst_status read_file(const struct tracefs *tracefs, const char *name, hst_error *err,
                            struct buffer *text)
{
    struct buffer joined = { 0 };
    buffer_printf(&joined, "%s/%s", tracefs->folder, name);
    const char *path = buffer_string(&joined);
    FILE *file = os_file_open(path, "r");
    hst_status status = file ? os_stream_read(file, path, LARGEST_LIST_BYTES, err, text)
                             : fail_to_read(path, errno, err);
    if (file)
        fclose(file);
    buffer_fini(&joined);
    return status;
}

static hst_status list_names(struct tracefs *tracefs, hst_error *err)
{
    if (!find_folder(tracefs))
        return hst_fail(err, HST_INVALID,
                        "tracepoints need tracefs, which is not mounted here; root can add it "
                        "with: mount -t tracefs tracefs /sys/kernel/tracing");
    hst_status status = read_file(tracefs, "available_events", err, &tracefs->names);
    buffer_string(&tracefs->names);
    for (size_t i = 0; i < tracefs->names.size; i++) {
        if (tracefs->names.data[i] == '\n')
            tracefs->names.data[i] = '\0';
    }
    return status;
}

// With NULL, the first. NULL after the last.
static const char *next_name(const struct tracefs *tracefs, const char *name)
{
    const char *first = (const char *)tracefs->names.data;
    size_t offset = name ? (size_t)(name - first) + strlen(name) + 1 : 0;
    return offset < tracefs->names.size ? first + offset : NULL;
}

static hst_status fail_unknown(const struct tracefs *tracefs, const char *name, hst_error *err)
{
    const char *part = strchr(name, ':') + 1;
    struct buffer similar = { 0 };
    size_t count = 0;
    for (const char *known = NULL; (known = next_name(tracefs, known));) {
        if (strstr(known, *part ? part : name) && count++ < MOST_SUGGESTIONS)
            buffer_printf(&similar, "%s%s", similar.size ? ", " : "\nsimilar names: ", known);
    }
    error_set(err, HST_INVALID, "%s: no such tracepoint; %s/available_events lists them%s%s", name,
              tracefs->folder, buffer_string(&similar), count > MOST_SUGGESTIONS ? ", ..." : "");
    buffer_fini(&similar);
    return HST_INVALID;
}

static hst_status read_id(const struct tracefs *tracefs, const char *name, hst_error *err,
                          uint64_t *id)
{
    int system_length = (int)strcspn(name, ":");
    struct buffer path = { 0 };
    struct buffer text = { 0 };
    buffer_printf(&path, "events/%.*s/%s/id", system_length, name, name + system_length + 1);
    hst_status status = read_file(tracefs, buffer_string(&path), err, &text);
    *id = strtoull(buffer_string(&text), NULL, 10);
    buffer_fini(&path);
    buffer_fini(&text);
    return status;
}

// The list leaves out ftrace's own events, which have ids too, but would trace every function.
hst_status tracepoint_find(const char *name, hst_error *err, uint64_t *id)
{
    struct tracefs tracefs = { 0 };
    hst_status status = list_names(&tracefs, err);
    const char *known = next_name(&tracefs, NULL);
    while (known && strcmp(known, name) != 0)
        known = next_name(&tracefs, known);
    if (status == HST_OK)
        status = known ? read_id(&tracefs, name, err, id) : fail_unknown(&tracefs, name, err);
    buffer_fini(&tracefs.names);
    return status;
}

hst_status tracepoint_count(hst_error *err, size_t *count)
{
    struct tracefs tracefs = { 0 };
    hst_status status = list_names(&tracefs, err);
    *count = 0;
    for (const char *name = NULL; (name = next_name(&tracefs, name));)
        ++*count;
    buffer_fini(&tracefs.names);
    return status;
}

bool tracepoint_is_meant(const char *name)
{
    return strchr(name, ':');
}

bool tracepoint_is_system_call(const char *name)
{
    return text_starts_with(name, "syscalls:");
}

// Those that have __perf_task() in the kernel's include/trace/events/sched.h.
bool tracepoint_crosses_threads(const char *name)
{
    return strcmp(name, "sched:sched_waking") == 0 ||
           text_starts_with(name, "sched:sched_wakeup") ||
           text_starts_with(name, "sched:sched_stat_");
}
