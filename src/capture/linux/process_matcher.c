// Reads a process's name, program and cgroups from /proc.
#include "capture/linux/process_matcher.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/process.h"

enum { KERNEL_NAME_LENGTH = 15, CGROUPS_TEXT_SIZE = 16 << 10, MOUNT_FIELD_SIZE = 1024 };
enum { STATM_SIZE = 0, STATM_CODE = 3, STATM_TEXT_SIZE = 256 };

// "" for another user's process.
static void read_program(uint32_t pid, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    char link[32];
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/exe", pid);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    if (text_ends_with(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
}

// Gives what follows `folder` in `path`, or NULL if the path is not in it.
static const char *below(const char *path, const char *folder)
{
    if (!text_starts_with(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return *rest == '\0' || *rest == '/' ? rest : NULL;
}

// A line of mountinfo reads "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS".
static void use_mount_if_above(struct process_matcher *matcher, const char *line, const char *path)
{
    char root[MOUNT_FIELD_SIZE];
    char folder[MOUNT_FIELD_SIZE];
    char type[MOUNT_FIELD_SIZE];
    char options[MOUNT_FIELD_SIZE];
    const char *tail = strstr(line, " - cgroup");
    if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, folder) != 2 ||
        sscanf(tail, " - %1023s %*s %1023s", type, options) != 2 || !below(path, folder))
        return;
    matcher->cgroup.size = matcher->hierarchy.size = 0;
    buffer_printf(&matcher->cgroup, "%s%s", strcmp(root, "/") == 0 ? "" : root,
                  below(path, folder));
    if (strcmp(type, "cgroup2") == 0)
        buffer_add_string(&matcher->hierarchy, ",");
    else
        buffer_printf(&matcher->hierarchy, ",%s,", options);
    matcher->is_cgroup_rooted = true;
}

// The folder need not exist: systemd removes a unit's at each restart.
static void resolve_cgroup(struct process_matcher *matcher, const char *given)
{
    matcher->is_cgroup_rooted = given[0] == '/';
    buffer_printf(&matcher->cgroup, "%s%s", matcher->is_cgroup_rooted ? "" : "/", given);

    struct buffer absolute = { 0 };
    const char *path = os_path_absolute(given, &absolute) ? buffer_string(&absolute) : given;
    FILE *mounts = os_file_open("/proc/self/mountinfo", "r");
    char *line = NULL;
    size_t capacity = 0;
    while (mounts && getline(&line, &capacity, mounts) > 0)
        use_mount_if_above(matcher, line, path);
    free(line);
    if (mounts)
        fclose(mounts);
    buffer_fini(&absolute);
    while (text_ends_with(buffer_string(&matcher->cgroup), "/"))
        matcher->cgroup.size--;
}

// By its count of pages, a process in an exec has memory but no code yet.
static bool lacks_code(uint32_t pid)
{
    char text[STATM_TEXT_SIZE];
    if (!proc_read_text(pid, 0, "statm", text, sizeof text))
        return false;
    uint64_t counts[STATM_CODE + 1];
    char *rest = text;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        counts[i] = strtoull(rest, &rest, 10);
    return counts[STATM_SIZE] && !counts[STATM_CODE];
}

bool process_matcher_init(struct process_matcher *matcher, const struct process_selector *selector)
{
    *matcher = (struct process_matcher){ .selector = selector };
    matcher->sees_execs = !lacks_code(os_process_id()); // gVisor counts no code at all
    char program[PATH_MAX];
    read_program(os_process_id(), program);
    buffer_add_string(&matcher->own_program, program);
    if (selector->cgroup)
        resolve_cgroup(matcher, selector->cgroup);
    return !matcher->own_program.failed && !matcher->cgroup.failed && !matcher->hierarchy.failed;
}

void process_matcher_fini(struct process_matcher *matcher)
{
    buffer_fini(&matcher->cgroup);
    buffer_fini(&matcher->hierarchy);
    buffer_fini(&matcher->own_program);
}

static bool is_text(const struct buffer *buffer, const char *text, size_t length)
{
    return buffer->size == length && (!length || memcmp(buffer->data, text, length) == 0);
}

// Version 2 lists no controllers.
static bool is_in_hierarchy(const struct process_matcher *matcher, const char *controllers)
{
    const struct buffer *hierarchy = &matcher->hierarchy;
    char first[MOUNT_FIELD_SIZE];
    snprintf(first, sizeof first, ",%.*s,", (int)strcspn(controllers, ",:"), controllers);
    if (!hierarchy->size)
        return true;
    if (controllers[0] == ':')
        return is_text(hierarchy, ",", 1);
    return memmem(hierarchy->data, hierarchy->size, first, strlen(first));
}

static bool is_in_subtree(const struct process_matcher *matcher, const char *path)
{
    size_t length = matcher->cgroup.size;
    for (const char *part = path; part; part = strchr(part + 1, '/')) {
        if (is_text(&matcher->cgroup, part, strnlen(part, length)) &&
            (part[length] == '\0' || part[length] == '/'))
            return true;
        if (matcher->is_cgroup_rooted || !*part)
            break;
    }
    return false;
}

// Each line reads "NUMBER:CONTROLLERS:PATH".
static bool has_cgroup(const struct process_matcher *matcher, uint32_t pid)
{
    char text[CGROUPS_TEXT_SIZE];
    if (!proc_read_text(pid, 0, "cgroup", text, sizeof text))
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *controllers = strchr(line, ':');
        const char *path = controllers ? strchr(controllers + 1, ':') : NULL;
        if (path && is_in_hierarchy(matcher, controllers + 1) && is_in_subtree(matcher, path + 1))
            return true;
    }
    return false;
}

// The kernel cuts a name short. The program's file has the rest, unless it ran as a script or
// through a link; then the part that was kept has to do.
static bool has_name(const struct process_selector *selector, const char *name, const char *file)
{
    bool is_rest_unknown = strlen(name) == KERNEL_NAME_LENGTH && !text_starts_with(file, name);
    for (size_t i = 0; i < selector->name_count; i++) {
        const char *pattern = selector->names[i];
        if (text_fits_pattern(name, pattern) || (file[0] && text_fits_pattern(file, pattern)) ||
            (is_rest_unknown && text_starts_with(pattern, name)))
            return true;
    }
    return false;
}

static bool seems_to_match(const struct process_matcher *matcher, uint32_t pid)
{
    const struct process_selector *selector = matcher->selector;
    char name[KERNEL_NAME_LENGTH + sizeof "\n"];
    if (!proc_read_text(pid, 0, "comm", name, sizeof name))
        return false;
    name[strcspn(name, "\n")] = '\0';
    return (!selector->name_count || has_name(selector, name, "")) &&
           (!selector->cgroup || has_cgroup(matcher, pid));
}

enum process_match process_matcher_test(const struct process_matcher *matcher, uint32_t pid)
{
    const struct process_selector *selector = matcher->selector;
    // "stat" and "exe" wait for an exec's lock. A stranger that is starved can hold it for seconds,
    // and we would sample nothing meanwhile.
    if (matcher->sees_execs && lacks_code(pid) && !seems_to_match(matcher, pid))
        return PROCESS_IN_EXEC;
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || (stat.exiting && stat.thread_count <= 1))
        return PROCESS_GONE;
    if (stat.kernel_thread || pid == os_process_id() ||
        (selector->cgroup && !has_cgroup(matcher, pid)))
        return PROCESS_DIFFERS;
    char program[PATH_MAX];
    read_program(pid, program);
    if (program[0] && is_text(&matcher->own_program, program, strlen(program)))
        return PROCESS_DIFFERS;
    bool matches = !selector->name_count || has_name(selector, stat.name, text_base_name(program));
    return matches ? PROCESS_MATCHES : PROCESS_DIFFERS;
}
