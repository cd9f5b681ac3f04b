// A source tells of a library before its constructor has made the segment, so anchors are read
// again until it has: at once at first, and then ever more rarely.
#include "capture/marks/processes.h"

#include "os/clock.h"
#include "os/process.h"

#define EAGER_NS (200 * NS_PER_MS)
#define LONGEST_REST_NS (100 * NS_PER_MS)

// Each translation unit leaves an anchor in the section, and the linker picks the first.
enum { MOST_ANCHORS = 64 };

enum { MOST_SECTIONS = 256, MOST_SEGMENTS = 256, MOST_FILES = 4096 }; // of one process

#define TOO_MANY_CAUSE "it has too many libraries with marks, or marker files"
#define ENDED_CAUSE "it ended before hotstack reached it, or its memory may not be read"

struct marked_process *processes_find(const struct marked_processes *processes, uint32_t pid)
{
    uint32_t index = map_get(&processes->by_pid, pid);
    return index == NO_INDEX ? NULL : processes->list.items[index];
}

static uint64_t writer_key(uint32_t serial, uint32_t inner_pid)
{
    return (uint64_t)serial << 32 | inner_pid;
}

struct marked_process *processes_find_writer(const struct marked_processes *processes,
                                             const struct marks_record *record)
{
    uint32_t pid = map_get(&processes->writers, writer_key(record->segment, record->pid));
    return pid == NO_INDEX ? NULL : processes_find(processes, pid);
}

// With an `inner_pid` of 0, it asks the system.
static struct marked_process *find_or_add(struct marked_processes *processes, uint32_t pid,
                                          uint32_t inner_pid)
{
    struct marked_process *process = processes_find(processes, pid);
    if (process)
        return process;
    process = malloc(sizeof *process);
    size_t index = processes->list.count;
    if (!process || !vector_reserve(&processes->list, index + 1) ||
        !map_put(&processes->by_pid, pid, (uint32_t)index)) {
        free(process);
        return NULL;
    }
    *process = (struct marked_process){
        .target.pid = pid,
        .spans = { processes->output, pid, inner_pid ? inner_pid : marks_system_inner_pid(pid) },
        .pauses = { processes->output, pid },
    };
    processes->list.items[processes->list.count++] = process;
    return process;
}

bool process_has_segment(const struct marked_process *process, uint32_t serial)
{
    for (size_t i = 0; i < process->segments.count; i++) {
        if (process->segments.items[i]->serial == serial)
            return true;
    }
    return false;
}

static void release_segment(struct marked_processes *processes, struct segment_reader *reader,
                            bool turns_off)
{
    if (--reader->user_count > 0)
        return;
    size_t index = 0;
    while (processes->segments.items[index] != reader)
        index++;
    processes->segments.items[index] = processes->segments.items[--processes->segments.count];
    segment_reader_stop(reader, turns_off);
    marks_system_unmap(reader->shared);
    free(reader);
}

static bool share_segment(struct marked_processes *processes, struct marked_process *process,
                          struct segment_reader *reader)
{
    if (process_has_segment(process, reader->serial))
        return true;
    reader->user_count++;
    if (process->segments.count < MOST_SEGMENTS && vector_append(&process->segments, reader))
        return map_put(&processes->writers, writer_key(reader->serial, process->spans.inner_pid),
                       process->target.pid);
    release_segment(processes, reader, false);
    return false;
}

// Takes over the mapping. NULL if another recording has the segment.
static struct segment_reader *find_or_add_reader(struct marked_processes *processes,
                                                 struct hst_marks_segment *shared, uint64_t now_ns)
{
    for (size_t i = 0; i < processes->segments.count; i++) {
        if (processes->segments.items[i]->token == shared->reader) {
            marks_system_unmap(shared);
            return processes->segments.items[i];
        }
    }
    struct segment_reader *reader =
        marks_segment_is_leased(shared, now_ns) ? NULL : malloc(sizeof *reader);
    if (!reader || !vector_append(&processes->segments, reader)) {
        marks_system_unmap(shared);
        free(reader);
        return NULL;
    }
    uint32_t serial = processes->next_serial++;
    *reader = (struct segment_reader){
        .shared = shared,
        .token = hash_combine(hash_combine(now_ns, os_process_id()), serial) | 1,
        .serial = serial,
        .is_new = shared->created_ns >= processes->created_ns,
    };
    segment_reader_start(reader, now_ns);
    return reader;
}

static void take_pause(struct marked_process *process, const struct hst_marks_anchor *anchor)
{
    if (anchor->magic == HST_MARKS_MAGIC && anchor->last_pause &&
        anchor->last_pause / 2 <= os_now_ns())
        pauses_change(&process->pauses, anchor->last_pause % 2, anchor->last_pause / 2);
}

void process_read_pause(struct marked_process *process)
{
    for (size_t i = 0; i < process->sections.count; i++) {
        uint64_t anchor_addr = process->sections.items[i].anchor_addr;
        struct hst_marks_anchor anchor;
        if (anchor_addr && marks_system_read(process->target, anchor_addr, &anchor, sizeof anchor))
            take_pause(process, &anchor);
    }
}

// NULL, with a cause, on failure.
static const struct segment_reader *reach_segment(struct marked_processes *processes,
                                                  struct marked_process *process,
                                                  const struct hst_marks_anchor *anchor,
                                                  const char **cause)
{
    *cause = "it could not make shared memory for them";
    struct hst_marks_segment *shared =
        anchor->segment_addr ? marks_system_map(process->target, anchor, cause) : NULL;
    if (!shared)
        return NULL;
    *cause = "another recording is reading them";
    struct segment_reader *reader = find_or_add_reader(processes, shared, os_now_ns());
    if (!reader)
        return NULL;
    *cause = TOO_MANY_CAUSE;
    return share_segment(processes, process, reader) ? reader : NULL;
}

// Where the records do not go back far enough, or cannot be had, the anchor tells of a pause.
static void reach_section(struct marked_processes *processes, struct marked_process *process,
                          struct anchor_section *section)
{
    struct hst_marks_anchor anchors[MOST_ANCHORS];
    size_t count = section->size / sizeof *anchors;
    count = count < MOST_ANCHORS ? count : MOST_ANCHORS;
    if (!marks_system_read(process->target, section->start_addr, anchors,
                           count * sizeof *anchors)) {
        if (!section->cause && !section->was_reached)
            section->cause = ENDED_CAUSE;
        return;
    }
    size_t index = 0;
    while (index < count && anchors[index].magic != HST_MARKS_MAGIC)
        index++;
    if (index == count) {
        section->cause = NULL;
        return;
    }
    if (anchors[index].is_closed && anchors[index].segment_addr) {
        section->cause = section->was_reached ? NULL : ENDED_CAUSE;
        return;
    }
    const struct segment_reader *reader =
        reach_segment(processes, process, &anchors[index], &section->cause);
    if (!reader) {
        take_pause(process, &anchors[index]);
        return;
    }
    section->anchor_addr = section->start_addr + index * sizeof *anchors;
    section->serial = reader->serial;
    section->was_reached = true;
    section->cause = NULL;
    processes->unreached_count--;
    if (!reader->is_whole || reader->user_count > 1)
        process_read_pause(process);
}

void processes_reach(struct marked_processes *processes, struct marked_process *process,
                     uint64_t now_ns)
{
    for (size_t i = 0; processes->unreached_count && i < process->sections.count; i++) {
        struct anchor_section *section = &process->sections.items[i];
        if (section->anchor_addr || now_ns < section->next_try_ns)
            continue;
        reach_section(processes, process, section);
        if (now_ns > section->seen_ns + EAGER_NS)
            section->next_try_ns = now_ns + LONGEST_REST_NS;
    }
}

static void reopen_sections(struct marked_processes *processes, uint32_t serial, uint64_t now_ns)
{
    for (size_t i = 0; i < processes->list.count; i++) {
        struct marked_process *process = processes->list.items[i];
        for (size_t k = 0; k < process->sections.count; k++) {
            struct anchor_section *section = &process->sections.items[k];
            if (!section->anchor_addr || section->serial != serial)
                continue;
            section->anchor_addr = 0;
            section->seen_ns = section->next_try_ns = now_ns;
            processes->unreached_count++;
        }
    }
}

void processes_check_unloads(struct marked_processes *processes, uint64_t now_ns)
{
    for (size_t i = 0; i < processes->segments.count; i++) {
        struct segment_reader *reader = processes->segments.items[i];
        uint32_t count = __atomic_load_n(&reader->shared->unload_count, __ATOMIC_ACQUIRE);
        if (count != reader->unload_count)
            reopen_sections(processes, reader->serial, now_ns);
        reader->unload_count = count;
    }
}

static void remove_section(struct marked_processes *processes, struct marked_process *process,
                           size_t index)
{
    const struct anchor_section *section = &process->sections.items[index];
    if (!section->anchor_addr) {
        processes->unreached_count--;
        if (section->cause)
            marks_output_unreadable(processes->output, section->cause);
    }
    process->sections.items[index] = process->sections.items[--process->sections.count];
}

static void add_section(struct marked_processes *processes, struct marked_process *process,
                        struct anchor_section section)
{
    if (process->sections.count < MOST_SECTIONS && vector_append(&process->sections, section))
        processes->unreached_count += !section.anchor_addr;
    else
        marks_output_unreadable(processes->output, TOO_MANY_CAUSE);
}

void processes_note_mapping(struct marked_processes *processes, const struct event *event)
{
    const struct module_event *module = &event->module;
    const struct image_section *found = event->kind == EVENT_MODULE_MAP && module->image
                                            ? image_find_section(module->image, MARKS_SECTION_NAME)
                                            : NULL;
    uint64_t start_addr = found ? found->link_addr + module->bias : 0;
    struct marked_process *process =
        found ? find_or_add(processes, event->pid, 0) : processes_find(processes, event->pid);
    if (!process)
        return;
    // A library that is loaded again has a new segment.
    for (size_t i = process->sections.count; i-- > 0;) {
        struct anchor_section *old = &process->sections.items[i];
        if (old->start_addr == start_addr)
            old->cause = NULL;
        if (old->start_addr == start_addr ||
            (old->code_addr >= module->start_addr && old->code_addr < module->end_addr))
            remove_section(processes, process, i);
    }
    if (!found)
        return;
    if (!process->target.memory)
        process->target.memory = target_memory_hold(&module->memory);
    uint64_t now_ns = os_now_ns();
    add_section(
        processes, process,
        (struct anchor_section){ start_addr, found->size, module->start_addr, .seen_ns = now_ns });
    processes_reach(processes, process, now_ns);
}

void processes_note_marker_file(struct marked_processes *processes, const struct event *event)
{
    const char *path = event->process.name;
    uint32_t inner_pid = event->process.inner_pid ? event->process.inner_pid : event->pid;
    uint32_t named_pid;
    uint32_t named_tid;
    // A child has its parent's mapped too.
    if (!marker_file_parse_name(path, &named_pid, &named_tid) || named_pid != inner_pid)
        return;
    struct marked_process *process = find_or_add(processes, event->pid, inner_pid);
    for (size_t i = 0; process && i < process->files.count; i++) {
        if (strcmp(process->files.items[i].path, path) == 0)
            return;
    }
    struct marker_file file = { strdup(path), os_view_retain(event->process.view), event->pid };
    if (process)
        file.tid = named_tid ? open_spans_outer_tid(&process->spans, named_tid) : event->tid;
    if (process && file.path && file.tid && process->files.count < MOST_FILES &&
        vector_append(&process->files, file))
        return;
    marker_file_fini(&file);
    marks_output_unreadable(processes->output, "a marker file's thread is unknown, or one of many");
}

void processes_note_fork(struct marked_processes *processes, const struct event *event)
{
    const struct marked_process *parent = processes_find(processes, event->process.parent_pid);
    if (!parent || !parent->sections.count)
        return;
    struct marked_process *child = find_or_add(
        processes, event->pid, event->process.inner_pid ? event->process.inner_pid : event->pid);
    for (size_t i = 0; child && i < parent->sections.count; i++)
        add_section(processes, child, parent->sections.items[i]);
    for (size_t i = 0; child && i < parent->segments.count; i++)
        share_segment(processes, child, parent->segments.items[i]);
    if (child && pauses_are_open(&parent->pauses))
        pauses_change(&child->pauses, true, event->time_ns);
}

void processes_remove(struct marked_processes *processes, struct marked_process *process,
                      bool turns_off)
{
    while (process->sections.count)
        remove_section(processes, process, 0);
    for (size_t i = 0; i < process->segments.count; i++) {
        struct segment_reader *reader = process->segments.items[i];
        map_remove(&processes->writers, writer_key(reader->serial, process->spans.inner_pid));
        release_segment(processes, reader, turns_off);
    }
    for (size_t i = 0; i < process->files.count; i++)
        marker_file_fini(&process->files.items[i]);

    uint32_t index = map_get(&processes->by_pid, process->target.pid);
    processes->list.items[index] = processes->list.items[--processes->list.count];
    map_put(&processes->by_pid, processes->list.items[index]->target.pid, index);
    map_remove(&processes->by_pid, process->target.pid);

    held_memory_release(process->target.memory);
    vector_fini(&process->sections);
    vector_fini(&process->segments);
    vector_fini(&process->files);
    open_spans_fini(&process->spans);
    vector_fini(&process->pauses.history);
    free(process);
}

void processes_fini(struct marked_processes *processes)
{
    while (processes->list.count)
        processes_remove(processes, processes->list.items[0], true);
    vector_fini(&processes->list);
    vector_fini(&processes->segments);
    map_fini(&processes->by_pid);
    map_fini(&processes->writers);
}
