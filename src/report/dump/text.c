// A thread dump as text. Threads are grouped by the text that each would get.
#include "base/text.h"

#include <inttypes.h>

#include "report/dump/print.h"
#include "report/units.h"

enum { MAX_ALIGNED_COLUMNS = 44, MAX_LISTED_GOROUTINES = 8, LINE_COLUMNS = 100 };

// Its text has the same number in `texts`.
struct group {
    uint32_t first;
    uint32_t last;
    size_t count;
};

// Of the threads from `start` up to `end`, which are one process's.
struct printer {
    const struct dump *dump;
    bool full_names;
    struct buffer *out;
    uint32_t start;
    uint32_t end;
    struct string_pool texts;
    VECTOR(struct group) groups;
    uint32_t *next_in_group; // by thread
};

static void add_label(const struct dump_thread *thread, struct buffer *out)
{
    if (thread->goroutine_id) {
        buffer_printf(out, "%" PRIu64, thread->goroutine_id);
        return;
    }
    buffer_printf(out, "%" PRIu32 " (", thread->tid);
    text_add_printable(out, thread->name);
    buffer_add_byte(out, ')');
}

static void add_lock(const struct dump *dump, const struct dump_thread *thread, struct buffer *out)
{
    const struct lock_wait *lock = &thread->wait.lock;
    buffer_printf(out, "waits for %s 0x%" PRIx64 ", ", dump_lock_name(lock->kind),
                  lock->runtime_addr);
    if (lock->may_be_shared) {
        buffer_printf(out, "in shared memory, held by a thread that knows itself as %" PRIu32,
                      lock->owner_id);
    } else if (thread->owner == NO_INDEX) {
        buffer_printf(out, "held by thread %" PRIu32 ", which was not found and may have ended",
                      lock->owner_id);
    } else if (&dump->threads.items[thread->owner] == thread) {
        buffer_add_string(out, "which it holds itself");
    } else {
        buffer_add_string(out, "held by thread ");
        add_label(&dump->threads.items[thread->owner], out);
    }
}

static void add_state(const struct dump *dump, const struct dump_thread *thread, struct buffer *out)
{
    buffer_add_string(out, dump_activity_name(thread->activity));
    if (thread->goroutine_id && thread->name[0]) {
        buffer_add_string(out, ", ");
        text_add_printable(out, thread->name);
    }
    if (thread->gil == GIL_HELD)
        buffer_add_string(out, "; has the GIL");
    if (thread->wait.lock.kind) {
        buffer_add_string(out, "; ");
        add_lock(dump, thread, out);
    }
    buffer_add_byte(out, '\n');
}

// Gives the columns that it took.
static size_t add_name(const char *name, struct buffer *out)
{
    size_t start = out->size;
    text_add_printable(out, name);
    return out->failed ? 0 : text_columns(buffer_string(out) + start);
}

static void pad(size_t columns, size_t wanted, struct buffer *out)
{
    buffer_printf(out, "%*s  ", columns < wanted ? (int)(wanted - columns) : 0, "");
}

static size_t widen(size_t columns, const char *name)
{
    size_t needed = text_columns(name);
    return needed > columns && needed <= MAX_ALIGNED_COLUMNS ? needed : columns;
}

static void add_stack(const struct printer *printer, uint32_t stack, struct buffer *out)
{
    if (stack == NO_INDEX)
        buffer_add_string(out, "    [not read]\n");
    const struct frame_walk start = { printer->dump->profile, stack, printer->full_names };
    struct dump_frame frame;
    size_t name_columns = 0;
    size_t module_columns = 0;
    for (struct frame_walk walk = start; frame_walk_next(&walk, &frame);) {
        name_columns = widen(name_columns, frame.name);
        module_columns = widen(module_columns, frame.module);
    }
    for (struct frame_walk walk = start; frame_walk_next(&walk, &frame);) {
        buffer_add_string(out, "    ");
        size_t columns = add_name(frame.name, out);
        if (frame.module[0] || frame.file[0]) {
            pad(columns, name_columns, out);
            columns = add_name(frame.module, out);
        }
        if (frame.file[0]) {
            pad(columns, module_columns, out);
            text_add_printable(out, frame.file);
        }
        if (frame.file[0] && frame.line)
            buffer_printf(out, ":%" PRIu32, frame.line);
        buffer_add_byte(out, '\n');
    }
}

static bool join_group(struct printer *printer, uint32_t thread, const char *text)
{
    uint32_t number = string_pool_add(&printer->texts, text);
    if (number == printer->groups.count)
        return vector_append(&printer->groups, (struct group){ thread, thread, 1 });
    if (number > printer->groups.count)
        return false;
    struct group *group = &printer->groups.items[number];
    printer->next_in_group[group->last] = thread;
    group->last = thread;
    group->count++;
    return true;
}

// The first byte of a text keeps threads and goroutines apart, and is not printed.
static bool find_groups(struct printer *printer)
{
    struct buffer text = { 0 };
    bool succeeded = true;
    for (uint32_t i = printer->start; succeeded && i < printer->end; i++) {
        const struct dump_thread *thread = &printer->dump->threads.items[i];
        text.size = 0;
        buffer_add_byte(&text, thread->goroutine_id ? 'g' : 't');
        add_state(printer->dump, thread, &text);
        add_stack(printer, dump_stack_of(printer->dump, thread), &text);
        succeeded = join_group(printer, i, buffer_string(&text)) && !text.failed;
    }
    buffer_fini(&text);
    return succeeded;
}

// Every thread is listed, since a lock may name it as its owner.
static void add_members(const struct printer *printer, const struct group *group)
{
    struct buffer *out = printer->out;
    struct buffer label = { 0 };
    size_t columns = LINE_COLUMNS;
    uint32_t index = group->first;
    for (size_t i = 0; i < group->count; i++, index = printer->next_in_group[index]) {
        const struct dump_thread *thread = &printer->dump->threads.items[index];
        if (thread->goroutine_id && i == MAX_LISTED_GOROUTINES) {
            buffer_printf(out, " and %s more", figure_count(group->count - i).text);
            break;
        }
        label.size = 0;
        add_label(thread, &label);
        buffer_add_string(&label, i + 1 < group->count ? "," : "");
        size_t needed = 1 + text_columns(buffer_string(&label));
        bool wraps = columns + needed > LINE_COLUMNS;
        buffer_printf(out, "%s %s", !wraps ? "" : i ? "\n " : " ", buffer_string(&label));
        columns = (wraps ? 1 : columns) + needed;
    }
    buffer_add_byte(out, '\n');
    out->failed |= label.failed;
    buffer_fini(&label);
}

static void add_group(const struct printer *printer, size_t number)
{
    struct buffer *out = printer->out;
    const struct group *group = &printer->groups.items[number];
    const struct dump_thread *first = &printer->dump->threads.items[group->first];
    const char *state = printer->texts.strings.items[number] + 1;
    const char *stack = strchr(state, '\n') + 1;
    if (group->count == 1) {
        buffer_add_string(out, first->goroutine_id ? "\nGoroutine " : "\nThread ");
        add_label(first, out);
    } else {
        buffer_printf(out, "\n%s %s", figure_count(group->count).text,
                      first->goroutine_id ? "goroutines" : "threads");
    }
    buffer_printf(out, ": %.*s", (int)(stack - state), state);
    if (group->count > 1)
        add_members(printer, group);
    buffer_add_string(out, stack);
}

static void add_deadlock(const struct dump *dump, uint32_t first, struct buffer *out)
{
    buffer_printf(out, "\nDeadlock%s:\n",
                  dump_deadlock_has_timeout(dump, first) ? ", until a timeout ends a wait" : "");
    uint32_t index = first;
    do {
        const struct dump_thread *thread = &dump->threads.items[index];
        buffer_add_string(out, "    thread ");
        add_label(thread, out);
        buffer_add_byte(out, ' ');
        add_lock(dump, thread, out);
        buffer_add_byte(out, '\n');
        index = thread->owner;
    } while (index != first);
}

static void add_title(const struct printer *printer)
{
    const struct dump_thread *threads = printer->dump->threads.items;
    const struct dump_process *process =
        &printer->dump->processes.items[threads[printer->start].process];
    size_t goroutine_count = 0;
    bool is_gil_free = true;
    for (uint32_t i = printer->start; i < printer->end; i++) {
        goroutine_count += threads[i].goroutine_id != 0;
        is_gil_free &= threads[i].gil == GIL_NOT_HELD;
    }
    size_t thread_count = printer->end - printer->start - goroutine_count;
    struct buffer *out = printer->out;
    buffer_printf(out, "%sProcess %" PRIu32 " (", printer->start ? "\n" : "", process->pid);
    text_add_printable(out, process->name);
    buffer_printf(out, "): %s thread%s", figure_count(thread_count).text,
                  plural(thread_count, "s"));
    if (goroutine_count)
        buffer_printf(out, ", %s parked goroutine%s", figure_count(goroutine_count).text,
                      plural(goroutine_count, "s"));
    buffer_add_string(out, is_gil_free ? "; none had the GIL\n" : "\n");
}

static void add_process(struct printer *printer)
{
    add_title(printer);
    for (uint32_t i = printer->start; i < printer->end; i++) {
        if (printer->dump->threads.items[i].starts_deadlock)
            add_deadlock(printer->dump, i, printer->out);
    }
    printer->out->failed |= !find_groups(printer);
    for (size_t i = 0; i < printer->groups.count; i++)
        add_group(printer, i);
    string_pool_fini(&printer->texts);
    vector_fini(&printer->groups);
}

void dump_print_text(const struct dump *dump, bool full_names, struct buffer *out)
{
    uint32_t *next_in_group = calloc(dump->threads.count + 1, sizeof *next_in_group);
    out->failed |= !next_in_group;
    for (uint32_t start = 0, end = 0; next_in_group && start < dump->threads.count; start = end) {
        while (end < dump->threads.count &&
               dump->threads.items[end].process == dump->threads.items[start].process)
            end++;
        add_process(
            &(struct printer){ dump, full_names, out, start, end, .next_in_group = next_in_group });
    }
    free(next_in_group);
}
