// Records wait in a list until the recorder knows the mappings of their moment. For a source that
// hears of each change from the kernel, that is a matter of time order. The ptrace source only
// looks now and then, so there a record waits for the next look at its process.
#include "capture/memory/allocations.h"

#include <math.h>
#include <unistd.h>

#include "capture/memory/linux/library_file.h"
#include "capture/memory/linux/live_blocks.h"
#include "capture/memory/linux/programs.h"
#include "os/clock.h"
#include "os/posix/system.h"

// The first keeps the pages in use few. The second is for interpreters: a new one needs its recipe,
// and the names of its frames must be read before it exits.
#define TURN_NS (10 * NS_PER_MS)
#define SHORT_TURN_NS (2 * NS_PER_MS)
#define STARTUP_NS (50 * NS_PER_MS)

#define LONGEST_WAIT_FOR_LOOK_NS (400 * NS_PER_MS) // sleeping processes get four looks a second
#define MAX_TOTAL_BYTES (UINT64_C(1) << 61)

enum { ANY_PROCESS = 0, VARIABLE_COUNT = 3 };

struct allocations {
    struct allocation_options options;
    struct source_options *capture;
    struct event_sink sink;
    struct buffer preload;
    struct buffer setting;
    const char *variables[VARIABLE_COUNT + 1];
    struct heap_segment *segment;
    bool is_in_time_order; // the source's events are

    record_list waiting; // oldest first
    struct programs programs;
    struct live_blocks live;
    struct snapshot_storage storage;
    uint64_t created_ns;
    uint64_t hurry_until_ns;
    uint64_t seen_lost_count;
    uint64_t total_bytes;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct taken_record *)a)->header.time_ns,
                   ((const struct taken_record *)b)->header.time_ns);
}

static void take_records(struct allocations *allocations)
{
    size_t count_before = allocations->waiting.count;
    allocations->options.facts->lost_count +=
        segment_take_records(allocations->segment, allocations->created_ns, &allocations->waiting);
    if (allocations->waiting.count > count_before)
        vector_sort(&allocations->waiting, compare_times);
}

static void publish_recipe(struct allocations *allocations, const struct program *program)
{
    const struct process_recipe *recipe =
        recipe_table_find(allocations->sink.recipes, program->pid);
    if (!recipe || !program->number)
        return;
    segment_publish_recipe(allocations->segment, program->number, recipe);
    allocations->hurry_until_ns = os_now_ns() + STARTUP_NS;
}

// A block of `size` bytes is sampled with probability 1 - exp(-size / interval), and stands for the
// inverse of that many blocks. The count is rounded at random, so that its sums stay unbiased.
static struct sample_event weigh(const struct allocations *allocations,
                                 const struct heap_record *header)
{
    double interval = (double)(allocations->options.interval_bytes << header->interval_shift);
    double count = -1 / expm1(-(double)header->size / interval);
    double chance = ldexp((uint32_t)hash_combine(header->time_ns, header->ticket), -32);
    return (struct sample_event){
        .weight = (uint64_t)round(count * (double)header->size),
        .object_count = (uint64_t)(count + chance),
        .block = header->ticket % TICKET_COUNT,
    };
}

// False if it is lost.
static bool emit_allocation(struct allocations *allocations, const struct taken_record *record,
                            struct program *program)
{
    const struct heap_record *header = &record->header;
    if (header->size == 0)
        return false;
    struct event event = {
        .kind = EVENT_ALLOCATION, .time_ns = header->time_ns, .pid = header->pid, .tid = header->tid
    };
    event.sample = weigh(allocations, header);
    if (event.sample.weight > MAX_TOTAL_BYTES - allocations->total_bytes ||
        !live_blocks_add(&allocations->live, header, event.sample.weight))
        return false;
    // Otherwise the mappings that the recorder has are another program's.
    bool has_stack = program_has_library_at(program, header->pc);
    if (has_stack)
        event.sample.snapshot =
            segment_snapshot(allocations->segment, record, &allocations->storage);
    allocations->sink.emit(allocations->sink.context, &event);
    live_blocks_update(&allocations->live, event.sample.block);

    program->has_blocks = true;
    allocations->total_bytes += event.sample.weight;
    struct allocation_facts *facts = allocations->options.facts;
    facts->sample_count++;
    facts->sparse_count += header->interval_shift > 0;
    facts->stackless_count += !has_stack || header->stack_size == 0;
    return true;
}

static void handle_allocation(struct allocations *allocations, const struct taken_record *record,
                              struct program *program)
{
    struct allocation_facts *facts = allocations->options.facts;
    bool is_wanted = record->header.time_ns >= allocations->options.start_ns;
    if (is_wanted && program && emit_allocation(allocations, record, program))
        return;
    live_blocks_refuse(&allocations->live, record->header.ticket);
    facts->lost_count += is_wanted && program;
    facts->unplaced_count += is_wanted && !program && allocations->capture->follow_children;
}

static void handle_record(struct allocations *allocations, const struct taken_record *record)
{
    const struct heap_record *header = &record->header;
    struct program *program = programs_find(&allocations->programs, header->pid);
    if (header->kind == RECORD_ALLOCATION)
        handle_allocation(allocations, record, program);
    if (program && header->kind == RECORD_CONFINED)
        programs_note_gap(&allocations->programs, program, GAP_SECCOMP);
    if (program && header->kind == RECORD_BYPASSED)
        program->gap = GAP_BYPASSED;
    if (program)
        program->has_started = true;
    if (program && program_has_library_at(program, header->pc)) {
        program->number = header->program;
        publish_recipe(allocations, program);
    }
    segment_release_record(allocations->segment, record);
}

// Which of the waiting records to handle.
struct choice {
    uint64_t until_ns;
    uint32_t pid;
    const struct program *program; // if not NULL, only those that its library took
};

static void handle_records(struct allocations *allocations, struct choice choice)
{
    take_records(allocations);
    record_list *waiting = &allocations->waiting;
    size_t kept = 0;
    size_t next = 0;
    for (; next < waiting->count && waiting->items[next].header.time_ns <= choice.until_ns;
         next++) {
        const struct taken_record *record = &waiting->items[next];
        if ((choice.pid == ANY_PROCESS || record->header.pid == choice.pid) &&
            (!choice.program || program_has_library_at(choice.program, record->header.pc)))
            handle_record(allocations, record);
        else
            waiting->items[kept++] = *record;
    }
    if (kept < next)
        memmove(&waiting->items[kept], &waiting->items[next],
                (waiting->count - next) * sizeof *waiting->items);
    waiting->count -= next - kept;
}

static bool ends_program(const struct event *event)
{
    return event->kind == EVENT_PROCESS_START || event->kind == EVENT_PROCESS_EXEC ||
           event->kind == EVENT_PROCESS_EXIT;
}

// A sample comes with a fresh look. Code that has gone since the last one may or may not have been
// there for a record, so the record is handled while neither that code nor its successor is known.
static void handle_before_look(struct allocations *allocations, const struct event *event,
                               struct program *program)
{
    struct choice choice = { event->time_ns, event->pid, program };
    if (event->kind == EVENT_PROCESS_EXIT)
        choice.program = NULL;
    if (event->kind == EVENT_SAMPLE && event->sample.copied_ns)
        choice.until_ns = event->sample.copied_ns;
    if (ends_program(event) || (event->kind == EVENT_SAMPLE && !event->sample.same_stack) ||
        (event->kind == EVENT_MODULE_MAP && program->has_lost_code))
        handle_records(allocations, choice);
    program->has_lost_code = event->kind == EVENT_MODULE_UNMAP;

    // The look may have come before the library was loaded.
    for (size_t i = 0; event->kind == EVENT_PROCESS_EXEC && i < allocations->waiting.count; i++)
        program->has_started |=
            allocations->waiting.items[i].header.pid == event->pid && !program->library_start_addr;
}

static void pass_on(void *context, const struct event *event)
{
    struct allocations *allocations = context;
    struct program *program = programs_find(&allocations->programs, event->pid);
    if (program && !allocations->is_in_time_order)
        handle_before_look(allocations, event, program);
    else if (program && event->kind != EVENT_SAMPLE)
        handle_records(allocations, (struct choice){ .until_ns = event->time_ns });

    // An exec frees everything. What a process holds as it exits, it has never freed.
    if (program && program->has_blocks && ends_program(event))
        live_blocks_end_process(&allocations->live, event->pid,
                                event->kind == EVENT_PROCESS_EXEC ? event->time_ns : 0);
    if (event->kind == EVENT_PROCESS_EXEC)
        allocations->hurry_until_ns = event->time_ns + STARTUP_NS;
    programs_handle(&allocations->programs, event);
    allocations->sink.emit(allocations->sink.context, event);
    if (program && event->kind == EVENT_MODULE_MAP)
        publish_recipe(allocations, program);
}

static void catch_up(struct allocations *allocations, uint64_t until_ns)
{
    handle_records(allocations, (struct choice){ .until_ns = until_ns });
    live_blocks_update_all(&allocations->live);
    uint64_t lost_count = allocations->segment->lost_count;
    if (lost_count - allocations->seen_lost_count <= UINT32_MAX)
        allocations->options.facts->lost_count += lost_count - allocations->seen_lost_count;
    allocations->seen_lost_count = lost_count;
}

hst_status allocations_poll(struct allocations *allocations, struct source *source,
                            uint64_t duration_ns, hst_error *err)
{
    allocations->is_in_time_order = source->facts.hears_of_mappings;
    struct source_state before = source->state;
    uint64_t now_ns = os_now_ns();
    for (uint64_t deadline_ns = now_ns + duration_ns;;) {
        uint64_t turn_ns = now_ns < allocations->hurry_until_ns ? SHORT_TURN_NS : TURN_NS;
        uint64_t due_ns = now_ns + turn_ns < deadline_ns ? now_ns + turn_ns : deadline_ns;
        hst_status status = source->type->poll(source, due_ns - now_ns, err);
        now_ns = os_now_ns();
        catch_up(allocations, allocations->is_in_time_order ? source->state.reached_ns
                                                            : now_ns - LONGEST_WAIT_FOR_LOOK_NS);
        now_ns = os_now_ns();
        if (status != HST_OK || now_ns >= deadline_ns || source->state.finished ||
            source->state.command_exited != before.command_exited ||
            sink_ends_poll(&allocations->sink))
            return status;
    }
}

void allocations_stop(struct allocations *allocations)
{
    allocations->segment->is_closed = true;
    catch_up(allocations, UINT64_MAX);
    programs_finish(&allocations->programs, os_now_ns());
}

// The loader would write a complaint to the command's standard error.
static hst_status check_arch(const char *command, hst_error *err)
{
    struct buffer path = { 0 };
    struct image *image = NULL;
    bool is_32_bit = os_find_program(command, X_OK, &path) &&
                     image_open(NULL, buffer_string(&path), ARCH_UNKNOWN, NULL, &image) == HST_OK &&
                     image->arch == ARCH_X86;
    image_release(image);
    buffer_fini(&path);
    if (is_32_bit)
        return hst_fail(err, HST_UNSUPPORTED,
                        "--memory cannot see into %s, a 32-bit program; build it for 64 bits",
                        command);
    return HST_OK;
}

hst_status allocations_check(const struct source_options *capture, hst_error *err)
{
    if (!capture->command)
        return hst_fail(err, HST_UNSUPPORTED,
                        "--memory cannot attach, since its library is loaded as a program starts; "
                        "run the program under `hotstack record --memory -- COMMAND`");
    return check_arch(capture->command[0], err);
}

hst_status allocations_new(struct allocation_options options, struct source_options *capture,
                           hst_error *err, struct allocations **allocations)
{
    struct allocations *made = calloc(1, sizeof *made);
    *allocations = made;
    if (!made)
        return hst_fail_memory(err);
    made->options = options;
    made->capture = capture;
    made->sink = capture->sink;
    made->created_ns = os_now_ns();
    made->hurry_until_ns = made->created_ns + STARTUP_NS;
    struct buffer path = { 0 };
    hst_status status = library_file_prepare(err, &path);
    buffer_printf(&made->preload, "LD_PRELOAD=%s", buffer_string(&path));
    buffer_fini(&path);
    buffer_add_string(&made->setting, HEAP_VARIABLE "=");
    if (status == HST_OK)
        status = segment_new(options.interval_bytes, capture->stack_limit_bytes, err,
                             &made->setting, &made->segment);
    if (status != HST_OK)
        return status;

    made->programs.facts = options.facts;
    made->live = (struct live_blocks){ .segment = made->segment, .sink = made->sink };
    made->variables[0] = buffer_string(&made->preload);
    made->variables[1] = buffer_string(&made->setting);
    // The library says the same, but a program may have default options of its own.
    made->variables[2] = "ASAN_OPTIONS=verify_asan_link_order=0";
    capture->prepended_variables = made->variables;
    capture->sink = (struct event_sink){ pass_on, made, made->sink.recipes, made->sink.ends_poll };
    return made->preload.failed || made->setting.failed ? hst_fail_memory(err) : HST_OK;
}

void allocations_free(struct allocations *allocations)
{
    if (!allocations)
        return;
    allocations->capture->sink = allocations->sink;
    allocations->capture->prepended_variables = NULL;
    segment_free(allocations->segment);
    buffer_fini(&allocations->preload);
    buffer_fini(&allocations->setting);
    vector_fini(&allocations->waiting);
    programs_fini(&allocations->programs);
    live_blocks_fini(&allocations->live);
    free(allocations);
}
