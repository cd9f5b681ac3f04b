// A thread dump as JSON, with nothing grouped.
#include "base/json.h"

#include <inttypes.h>

#include "report/dump/print.h"

static void add_frames(const struct dump *dump, const struct dump_thread *thread, bool full_names,
                       struct buffer *out)
{
    json_begin_array(out, "frames");
    struct frame_walk walk = { dump->profile, dump_stack_of(dump, thread), full_names };
    for (struct dump_frame frame; frame_walk_next(&walk, &frame);) {
        json_begin_object(out, NULL);
        json_add_name(out, "name", frame.name);
        json_add_name(out, "module", frame.module);
        json_add_name(out, "file", frame.file);
        json_add_count(out, "line", frame.line);
        json_add_bool(out, "inlined", frame.is_inlined);
        json_end_object(out);
    }
    json_end_array(out);
}

static void add_lock(const struct lock_wait *lock, struct buffer *out)
{
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, lock->runtime_addr);
    json_begin_object(out, "lock");
    json_add_text(out, "kind", dump_lock_name(lock->kind));
    json_add_text(out, "address", address);
    json_add_count(out, "recorded_owner", lock->owner_id);
    json_add_bool(out, "shared", lock->may_be_shared);
    json_add_bool(out, "has_timeout", lock->has_timeout);
    json_end_object(out);
}

static void add_thread(const struct dump *dump, const struct dump_thread *thread, bool full_names,
                       struct buffer *out)
{
    json_begin_object(out, NULL);
    json_add_count(out, "pid", dump->processes.items[thread->process].pid);
    if (thread->goroutine_id)
        json_add_count(out, "id", thread->goroutine_id);
    else
        json_add_count(out, "tid", thread->tid);
    json_add_name(out, thread->goroutine_id ? "wait_reason" : "name", thread->name);
    json_add_text(out, "state", dump_activity_name(thread->activity));
    if (thread->gil != GIL_UNKNOWN)
        json_add_bool(out, "has_gil", thread->gil == GIL_HELD);
    if (thread->owner != NO_INDEX)
        json_add_count(out, "waits_for", dump->threads.items[thread->owner].tid);
    if (thread->wait.lock.kind)
        add_lock(&thread->wait.lock, out);
    add_frames(dump, thread, full_names, out);
    json_end_object(out);
}

static void add_threads(const struct dump *dump, bool goroutines, bool full_names,
                        struct buffer *out)
{
    json_begin_array(out, goroutines ? "goroutines" : "threads");
    for (size_t i = 0; i < dump->threads.count; i++) {
        if ((dump->threads.items[i].goroutine_id != 0) == goroutines)
            add_thread(dump, &dump->threads.items[i], full_names, out);
    }
    json_end_array(out);
}

static void add_deadlock(const struct dump *dump, uint32_t first, struct buffer *out)
{
    json_begin_object(out, NULL);
    json_add_count(out, "pid", dump->processes.items[dump->threads.items[first].process].pid);
    json_begin_array(out, "tids");
    uint32_t index = first;
    do {
        json_add_count(out, NULL, dump->threads.items[index].tid);
        index = dump->threads.items[index].owner;
    } while (index != first);
    json_end_array(out);
    json_add_bool(out, "has_timeout", dump_deadlock_has_timeout(dump, first));
    json_end_object(out);
}

void dump_print_json(const struct dump *dump, bool full_names, struct buffer *out)
{
    json_begin_object(out, NULL);
    json_begin_array(out, "processes");
    for (size_t i = 0; i < dump->processes.count; i++) {
        json_begin_object(out, NULL);
        json_add_count(out, "pid", dump->processes.items[i].pid);
        json_add_name(out, "name", dump->processes.items[i].name);
        json_end_object(out);
    }
    json_end_array(out);
    json_begin_array(out, "deadlocks");
    for (uint32_t i = 0; i < dump->threads.count; i++) {
        if (dump->threads.items[i].starts_deadlock)
            add_deadlock(dump, i, out);
    }
    json_end_array(out);
    add_threads(dump, false, full_names, out);
    add_threads(dump, true, full_names, out);
    json_begin_array(out, "notes");
    for (size_t i = 0; i < dump->notes.count; i++)
        json_add_text(out, NULL, dump->notes.items[i]);
    json_end_array(out);
    json_end_object(out);
    json_indent(out);
}
