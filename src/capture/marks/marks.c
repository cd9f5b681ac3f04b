// Records from all rings wait in one queue, in order of time, until the source has told of the
// processes and libraries of their moment.
#include "capture/marks/marks.h"

#include "capture/marks/processes.h"
#include "os/clock.h"

#define TURN_NS (10 * NS_PER_MS)
#define SHORT_TURN_NS NS_PER_MS // while a new program starts, or rings fill fast
#define STARTUP_NS (50 * NS_PER_MS)
#define LOADER_STEP_NS (200 * NS_PER_US)
#define LONGEST_LOADER_WAIT_NS (2 * NS_PER_MS)
#define FILE_TURN_NS (100 * NS_PER_MS)
#define LONGEST_FILE_READING_NS (10 * NS_PER_MS)

// For a source that only looks now and then: how long it takes to see a library, and a child.
#define LOOK_NS (20 * NS_PER_MS)
#define LONGEST_WAIT_FOR_CHILD_NS (400 * NS_PER_MS)

enum { BUSY_RECORDS = HST_MARKS_RING_RECORDS / 32, MOST_WAITING_RECORDS = 1 << 20 };

struct marks {
    struct marks_output output;
    struct source_options *capture;
    struct marked_processes processes;
    struct record_queue queue;
    uint64_t period_ns; // 0 if weights are not time
    bool hears_of_mappings;
    bool is_in_long_poll;
    bool ends_poll;
    uint64_t taken_ns;
    uint64_t queued_pause_ns; // the time of the latest pause record that has been taken
    uint64_t handled_ns;
    uint64_t hurry_until_ns;
    uint64_t next_file_ns;
    size_t next_file; // counted through all the processes
    uint64_t longest_paused_ns;
};

static bool is_pause_record(const struct marks_record *record)
{
    return record->ring == HST_MARKS_PAUSE_RING;
}

static void take_segment(struct marks *marks, struct segment_reader *reader, bool is_last)
{
    struct record_queue *queue = &marks->queue;
    size_t first = queue->records.count;
    segment_reader_take(reader, marks->taken_ns, is_last, &marks->output, queue);
    if (queue->records.count - first > BUSY_RECORDS)
        marks->hurry_until_ns = marks->taken_ns + STARTUP_NS;
    for (size_t i = first; i < queue->records.count; i++) {
        const struct marks_record *record = &queue->records.items[i];
        if (is_pause_record(record) && record->time_ns > marks->queued_pause_ns)
            marks->queued_pause_ns = record->time_ns;
        if (is_pause_record(record) && record->time_ns <= marks->handled_ns)
            marks->handled_ns = record->time_ns - 1;
    }
}

static void take_records(struct marks *marks)
{
    struct marked_processes *processes = &marks->processes;
    marks->taken_ns = os_now_ns();
    for (size_t i = 0; processes->unreached_count && i < processes->list.count; i++)
        processes_reach(processes, processes->list.items[i], marks->taken_ns);
    marks->taken_ns = os_now_ns();
    for (size_t i = 0; i < processes->segments.count; i++)
        take_segment(marks, processes->segments.items[i], false);
}

// While pauses are missing it is safer to keep samples.
static void handle_gap(struct marks *marks, const struct marks_record *gap)
{
    for (size_t i = 0; i < marks->processes.list.count; i++) {
        struct marked_process *process = marks->processes.list.items[i];
        if (!process_has_segment(process, gap->segment))
            continue;
        if (!is_pause_record(gap)) {
            open_spans_handle(&process->spans, gap);
            continue;
        }
        pauses_change(&process->pauses, false, gap->time_ns);
        process_read_pause(process);
    }
}

// A segment that is older than the recording may be shared with processes that are no target.
static void count_stray(struct marks *marks, const struct marks_record *record)
{
    bool is_old = false;
    for (size_t i = 0; i < marks->processes.segments.count; i++) {
        const struct segment_reader *reader = marks->processes.segments.items[i];
        is_old |= reader->serial == record->segment && !reader->is_new;
    }
    if (marks->capture->follow_children && !is_old && record->kind != HST_MARKS_END)
        marks_output_loss(&marks->output,
                          is_pause_record(record) ? SPAN_LOSS_PAUSES : SPAN_LOSS_DROPPED, 1);
}

// False if the record is to wait for its process.
static bool handle_record(struct marks *marks, const struct marks_record *record, bool may_wait)
{
    if (record->kind == RECORD_GAP) {
        handle_gap(marks, record);
        return true;
    }
    struct marked_process *process = processes_find_writer(&marks->processes, record);
    if (!process && may_wait && record->time_ns + LONGEST_WAIT_FOR_CHILD_NS > marks->taken_ns)
        return false;
    if (!process) {
        count_stray(marks, record);
    } else if (is_pause_record(record)) {
        uint32_t tid = open_spans_note_thread(&process->spans, record->tid);
        process->pauses.tid = tid ? tid : process->pauses.tid;
        pauses_change(&process->pauses, record->kind == HST_MARKS_PAUSE, record->time_ns);
    } else {
        open_spans_handle(&process->spans, record);
    }
    return true;
}

// What waits for its process would miss a gap, and so be paired wrongly.
static size_t drop_before_gap(struct marks *marks, size_t kept, const struct marks_record *gap)
{
    struct marks_record *records = marks->queue.records.items;
    size_t left = 0;
    for (size_t i = 0; i < kept; i++) {
        if (records[i].segment == gap->segment && records[i].ring == gap->ring)
            count_stray(marks, &records[i]);
        else
            records[left++] = records[i];
    }
    return left;
}

static void handle_records(struct marks *marks, uint64_t until_ns)
{
    record_queue_sort(&marks->queue);
    struct marks_record *records = marks->queue.records.items;
    size_t count = marks->queue.records.count;
    if (count > MOST_WAITING_RECORDS)
        until_ns = UINT64_MAX;
    bool may_wait = marks->capture->follow_children && until_ns != UINT64_MAX;
    size_t kept = 0;
    size_t next = 0;
    for (; next < count && records[next].time_ns <= until_ns; next++) {
        struct marks_record record = records[next];
        if (record.kind == RECORD_GAP)
            kept = drop_before_gap(marks, kept, &record);
        if (!handle_record(marks, &record, may_wait))
            records[kept++] = record;
    }
    if (kept < next)
        memmove(&records[kept], &records[next], (count - next) * sizeof *records);
    marks->queue.records.count -= next - kept;
    marks->handled_ns = until_ns;
}

static void catch_up(struct marks *marks, uint64_t until_ns)
{
    take_records(marks);
    handle_records(marks, until_ns);
}

static void read_files(struct marks *marks, struct marked_process *process)
{
    for (size_t i = 0; i < process->files.count; i++)
        marker_file_read(&process->files.items[i], &marks->output);
}

// Sampling waits meanwhile. So when the time is up, the other files have their turn next.
static void read_some_files(struct marks *marks)
{
    uint64_t deadline_ns = os_now_ns() + LONGEST_FILE_READING_NS;
    size_t number = 0;
    for (size_t i = 0; i < marks->processes.list.count; i++) {
        struct marked_process *process = marks->processes.list.items[i];
        for (size_t file = 0; file < process->files.count; file++) {
            if (number > marks->next_file && os_now_ns() > deadline_ns) {
                marks->next_file = number;
                return;
            }
            if (number++ >= marks->next_file)
                marker_file_read(&process->files.items[file], &marks->output);
        }
    }
    marks->next_file = 0;
}

// Its records have been handled.
static void end_process(struct marks *marks, struct marked_process *process, uint64_t time_ns,
                        bool turns_off)
{
    read_files(marks, process);
    for (size_t i = 0; i < process->files.count; i++)
        marker_file_finish(&process->files.items[i], &marks->output);
    open_spans_emit(&process->spans, time_ns);
    pauses_change(&process->pauses, false, time_ns);
    if (process->pauses.total_ns > marks->longest_paused_ns) {
        marks->output.options.facts->paused_ns +=
            process->pauses.total_ns - marks->longest_paused_ns;
        marks->longest_paused_ns = process->pauses.total_ns;
    }
    processes_remove(&marks->processes, process, turns_off);
}

static void end_program(struct marks *marks, struct marked_process *process, uint64_t time_ns)
{
    for (size_t i = 0; i < process->sections.count; i++)
        process->sections.items[i].next_try_ns = 0;
    take_records(marks);
    for (size_t i = 0; i < process->segments.count; i++) {
        if (process->segments.items[i]->user_count == 1)
            take_segment(marks, process->segments.items[i], true);
    }
    handle_records(marks, time_ns);
    end_process(marks, process, time_ns, false);
}

static bool may_have_new_pauses(const struct marks *marks, const struct marked_process *process)
{
    for (size_t i = 0; i < process->segments.count; i++) {
        if (segment_reader_has_pauses(process->segments.items[i]))
            return true;
    }
    return marks->queued_pause_ns > marks->handled_ns;
}

static void pass_sample(struct marks *marks, struct marked_process *process, struct event event)
{
    // A span may be shorter than the time from a thread's stop to its event.
    if (event.sample.copied_ns && !event.sample.waiting)
        event.time_ns = event.sample.copied_ns;
    if (marks->processes.unreached_count)
        processes_reach(&marks->processes, process, os_now_ns());
    // A wait is told of late, so its time is no measure of how far the source has come.
    if (may_have_new_pauses(marks, process))
        catch_up(marks, event.time_ns > marks->handled_ns ? event.time_ns : marks->handled_ns);
    if (event.kind == EVENT_SAMPLE)
        pauses_pass_sample(&process->pauses, event, marks->period_ns);
    else if (!pauses_include(&process->pauses, event.time_ns)) // a paused waker stays unknown
        marks->output.sink.emit(marks->output.sink.context, &event);
}

static void follow_tasks(struct marks *marks, const struct event *event)
{
    struct marked_process *process = processes_find(&marks->processes, event->pid);
    if (process && event->kind == EVENT_THREAD_EXIT) {
        catch_up(marks, event->time_ns);
        read_files(marks, process);
        open_spans_end_thread(&process->spans, event->tid, event->time_ns);
    } else if (process) {
        end_program(marks, process, event->time_ns);
    }
    if (event->kind == EVENT_PROCESS_START && event->process.forked &&
        processes_find(&marks->processes, event->process.parent_pid)) {
        // The child inherits a pause.
        catch_up(marks, event->time_ns);
        processes_note_fork(&marks->processes, event);
    }
}

// Such a source tells of a program before the loader has run it. A program that then sleeps causes
// no further event, and may have gone by the end of the poll.
static void await_loader(struct marks *marks, uint32_t pid)
{
    struct marked_process *process = processes_find(&marks->processes, pid);
    if (!process || !marks->hears_of_mappings || !marks->is_in_long_poll)
        return;
    uint64_t deadline_ns = os_now_ns() + LONGEST_LOADER_WAIT_NS;
    while (process->sections.count && !process->segments.count && os_now_ns() < deadline_ns) {
        os_sleep_ns(LOADER_STEP_NS);
        processes_reach(&marks->processes, process, os_now_ns());
    }
}

static void pass_on(void *context, const struct event *event)
{
    struct marks *marks = context;
    struct marked_process *process = NULL;
    size_t marked_count = marks->processes.list.count;
    switch (event->kind) {
    case EVENT_SAMPLE:
    case EVENT_WAKEUP:
        process = marked_count ? processes_find(&marks->processes, event->pid) : NULL;
        break;
    case EVENT_PROCESS_START:
    case EVENT_PROCESS_EXEC:
    case EVENT_PROCESS_EXIT:
    case EVENT_THREAD_EXIT:
        follow_tasks(marks, event);
        break;
    case EVENT_MODULE_MAP:
    case EVENT_MODULE_UNMAP:
        processes_note_mapping(&marks->processes, event);
        if (marks->processes.list.count > marked_count)
            await_loader(marks, event->pid);
        break;
    case EVENT_MARKER_FILE:
        processes_note_marker_file(&marks->processes, event);
        break;
    default:
        break;
    }
    if (process)
        pass_sample(marks, process, *event);
    else
        marks->output.sink.emit(marks->output.sink.context, event);
    if (!marks->processes.list.count)
        return;

    // The rings would fill before a long poll was over, or even a burst of events.
    marks->ends_poll = marks->is_in_long_poll;
    uint64_t now_ns = os_now_ns();
    if (marks->processes.list.count > marked_count)
        marks->hurry_until_ns = now_ns + STARTUP_NS;
    if (now_ns - marks->taken_ns > (now_ns < marks->hurry_until_ns ? SHORT_TURN_NS : TURN_NS))
        take_records(marks);
}

uint64_t marks_update(struct marks *marks, const struct source *source)
{
    marks->period_ns = marks->capture->event ? 0 : source->facts.period;
    marks->hears_of_mappings = source->facts.hears_of_mappings;
    marks->ends_poll = false;
    marks->is_in_long_poll = !marks->processes.list.count && !marks->queue.records.count;
    if (marks->is_in_long_poll)
        return UINT64_MAX;
    uint64_t now_ns = os_now_ns();
    if (!source->facts.hears_of_mappings)
        processes_check_unloads(&marks->processes, now_ns);
    uint64_t looked_ns = now_ns > LOOK_NS ? now_ns - LOOK_NS : 0;
    catch_up(marks, source->facts.hears_of_mappings ? source->state.reached_ns : looked_ns);
    if (now_ns >= marks->next_file_ns) {
        read_some_files(marks);
        marks->next_file_ns = os_now_ns() + FILE_TURN_NS;
    }
    return now_ns < marks->hurry_until_ns ? SHORT_TURN_NS : TURN_NS;
}

void marks_emit_open(struct marks *marks, uint64_t time_ns)
{
    catch_up(marks, time_ns);
    for (size_t i = 0; i < marks->processes.list.count; i++) {
        struct marked_process *process = marks->processes.list.items[i];
        read_files(marks, process);
        open_spans_emit(&process->spans, time_ns);
        pauses_emit_open(&process->pauses, time_ns);
    }
}

void marks_stop(struct marks *marks, uint64_t time_ns)
{
    catch_up(marks, time_ns);
    for (size_t i = 0; i < marks->queue.records.count; i++) {
        const struct marks_record *record = &marks->queue.records.items[i];
        if (record->time_ns <= time_ns)
            count_stray(marks, record);
    }
    marks->queue.records.count = 0;
    while (marks->processes.list.count)
        end_process(marks, marks->processes.list.items[0], time_ns, true);
}

struct marks *marks_new(struct marks_options options, struct source_options *capture)
{
    struct marks *marks = calloc(1, sizeof *marks);
    if (!marks)
        return NULL;
    marks->output = (struct marks_output){ options, capture->sink };
    marks->capture = capture;
    marks->processes = (struct marked_processes){ &marks->output, os_now_ns() };
    capture->sink = (struct event_sink){ pass_on, marks, capture->sink.recipes, &marks->ends_poll };
    return marks;
}

void marks_free(struct marks *marks)
{
    if (!marks)
        return;
    marks->capture->sink = marks->output.sink;
    processes_fini(&marks->processes);
    vector_fini(&marks->queue.records);
    string_pool_fini(&marks->output.names);
    free(marks);
}
