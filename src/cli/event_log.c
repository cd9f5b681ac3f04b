// The wording of each event.
#include "cli/event_log.h"

#include <inttypes.h>

#include "base/text.h"
#include "os/clock.h"

static void add_name(struct buffer *out, const char *name)
{
    if (!name)
        return;
    buffer_add_string(out, ": ");
    text_add_printable(out, name);
}

static void add_exit(struct buffer *out, const struct exit_event *exit)
{
    buffer_add_string(out, "exited");
    if (exit->known)
        buffer_printf(out, " with status %" PRIu32, exit->status);
}

static void add_module(struct buffer *out, const char *verb, const struct module_event *module)
{
    buffer_printf(out, "%s 0x%" PRIx64 "-0x%" PRIx64, verb, module->start_addr, module->end_addr);
    add_name(out, module->path);
}

static void add_what_happened(struct buffer *out, const struct event *event)
{
    switch (event->kind) {
    case EVENT_PROCESS_START:
        buffer_add_string(out, "started");
        if (event->process.parent_pid)
            buffer_printf(out, " by %" PRIu32, event->process.parent_pid);
        add_name(out, event->process.name);
        break;
    case EVENT_PROCESS_EXEC:
        buffer_add_string(out, "exec");
        add_name(out, event->process.name);
        break;
    case EVENT_PROCESS_VIEW:
        buffer_add_string(out, "changed its user or its root");
        break;
    case EVENT_PROCESS_COMMAND:
    case EVENT_PROCESS_TITLE:
        buffer_add_string(out, event->kind == EVENT_PROCESS_COMMAND ? "command" : "title");
        add_name(out, event->text);
        break;
    case EVENT_THREAD_START:
    case EVENT_THREAD_NAME:
        buffer_add_string(out, event->kind == EVENT_THREAD_START ? "started" : "named");
        add_name(out, event->text);
        break;
    case EVENT_PROCESS_EXIT:
    case EVENT_THREAD_EXIT:
        add_exit(out, &event->exit);
        break;
    case EVENT_MODULE_MAP:
        add_module(out, event->module.path ? "loaded" : "generated code at", &event->module);
        break;
    case EVENT_MODULE_UNMAP:
        add_module(out, "unloaded", &event->module);
        break;
    case EVENT_JITDUMP:
    case EVENT_DEBUG_TEXT:
        buffer_add_string(out, event->kind == EVENT_JITDUMP ? "jitdump" : "debug text");
        add_name(out, event->text);
        break;
    case EVENT_EXCEPTION:
        buffer_printf(out, "%s exception 0x%08" PRIx32 " at 0x%" PRIx64,
                      event->exception.first_chance ? "first-chance" : "unhandled",
                      event->exception.code, event->exception.runtime_addr);
        break;
    case EVENT_MARKER_FILE:
        buffer_add_string(out, "marker file");
        add_name(out, event->process.name);
        break;
    case EVENT_LOST:
        buffer_printf(out, "samples lost: %" PRIu64, event->lost);
        break;
    case EVENT_SAMPLE:
    case EVENT_WAKEUP:
    case EVENT_ALLOCATION:
    case EVENT_FREE:
    case EVENT_SPAN:
    case EVENT_SPAN_LOSS:
        break;
    }
}

static bool concerns_thread(enum event_kind kind)
{
    return kind == EVENT_THREAD_START || kind == EVENT_THREAD_NAME || kind == EVENT_THREAD_EXIT ||
           kind == EVENT_DEBUG_TEXT || kind == EVENT_EXCEPTION;
}

void event_log_add(struct buffer *out, const struct event *event, uint64_t origin_ns)
{
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_WAKEUP ||
        event->kind == EVENT_ALLOCATION || event->kind == EVENT_FREE || event->kind == EVENT_SPAN ||
        event->kind == EVENT_SPAN_LOSS)
        return;
    uint64_t time_ns = event->time_ns > origin_ns ? event->time_ns - origin_ns : 0;
    buffer_printf(out, "%9.3f  ", (double)time_ns / NS_PER_SECOND);
    if (event->kind != EVENT_LOST)
        buffer_printf(out, "process %" PRIu32 " ", event->pid);
    if (concerns_thread(event->kind))
        buffer_printf(out, "thread %" PRIu32 " ", event->tid);
    add_what_happened(out, event);
    buffer_add_byte(out, '\n');
}
