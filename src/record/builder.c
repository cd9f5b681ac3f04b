// A thread, and a process's mappings, enter the profile with their first sample. That keeps the
// thousands that are never sampled out of the file, and lets a new profile begin at any moment.
#include "record/builder.h"

#include "os/clock.h"
#include "profile/memory.h"
#include "profile/series.h"
#include "record/builder_state.h"

enum { ALWAYS_LISTED_MAPPINGS = 256 };

// Keeps the cost of watching many perf maps to a few percent of a processor.
#define REST_PER_WATCH_NS (250 * NS_PER_US)

// The same for reading code again that no map lists yet. All processes share these.
enum { CODE_CHECKS_PER_BATCH = 512 };

// A sample that comes after a cut may have been taken this long before it.
#define LATEST_SAMPLE_NS NS_PER_SECOND

static void copy_name(char *name, const char *text)
{
    snprintf(name, MAX_NAME_SIZE, "%s", text);
}

static void set_owner(const struct builder *builder, const struct os_view *view,
                      struct profile_process *entry)
{
    // Without a view the process could be anyone's, unless the system has no such ids.
    if (!view && (builder->options.replay || os_has_user_ids()))
        return;
    entry->owner = os_view_is_confined(view) ? OWNER_CONFINED : OWNER_USER;
    entry->uid = os_view_user(view);
    entry->gid = os_view_group(view);
}

bool builder_list_process(struct builder *builder, struct known_process *process, uint32_t parent)
{
    struct profile *profile = builder->profile;
    struct profile_process entry = {
        .pid = process->pid,
        .parent = parent,
        .run = profile->runs.count ? (uint32_t)profile->runs.count - 1 : 0,
        .name = profile_intern(profile, process->name),
        .start_ns = profile_time(builder, process->start_ns),
        .end_ns = profile_end_time(builder, process->end_ns),
    };
    set_owner(builder, process->view, &entry);
    process->index = (uint32_t)profile->processes.count;
    return entry.name != NO_INDEX && vector_append(&profile->processes, entry);
}

static bool list_mapping(struct builder *builder, const struct known_process *process,
                         const struct code_region *region, uint64_t time_ns)
{
    struct profile_mapping mapping = {
        .process = process->index,
        .module = namer_module(builder->namer, region->module),
        .start_addr = region->start_addr,
        .end_addr = region->end_addr,
        .bias = region->bias,
        .time_ns = profile_time(builder, time_ns),
    };
    return mapping.module != NO_INDEX && vector_append(&builder->profile->mappings, mapping);
}

// Past the first ones, a mapping that only repeats another's part of a file is left out: every
// child of a process that has thousands would list them all again.
static bool list_mappings(struct builder *builder, const struct known_process *process)
{
    struct map parts = { 0 };
    size_t count = 0;
    bool listed = true;
    for (const struct code_region *region = code_map_next(&process->files, 0); region && listed;
         region = code_map_next(&process->files, region->end_addr)) {
        if (++count > ALWAYS_LISTED_MAPPINGS) {
            uint64_t part =
                hash_combine(hash_u64(region->module), region->start_addr - region->bias);
            part = hash_combine(part, region->end_addr - region->bias);
            if (map_get(&parts, part) != NO_INDEX)
                continue;
            listed = map_put(&parts, part, 0);
        }
        listed = listed && list_mapping(builder, process, region, process->start_ns);
    }
    map_fini(&parts);
    return listed;
}

bool builder_list_thread(struct builder *builder, struct known_thread *thread)
{
    struct known_process *process = &builder->processes.items[thread->process_slot];
    if (process->index == NO_INDEX && !builder_list_process(builder, process, NO_INDEX))
        return false;
    if (!process->has_mappings) {
        process->has_mappings = true;
        if (!list_mappings(builder, process) || !builder_store_arguments(builder, process))
            return false;
    }

    struct profile *profile = builder->profile;
    struct profile_thread entry = {
        .process = process->index,
        .tid = thread->tid,
        .name = profile_intern(profile, thread->name),
        .start_ns = profile_time(builder, thread->start_ns),
        .end_ns = profile_end_time(builder, thread->end_ns),
    };
    thread->index = (uint32_t)profile->threads.count;
    return entry.name != NO_INDEX && vector_append(&profile->threads, entry);
}

static void release_process(struct known_process *process)
{
    buffer_fini(&process->command);
    buffer_fini(&process->title);
    os_view_release(process->view);
    held_memory_release(process->memory);
    code_map_fini(&process->files);
    generated_frames_fini(&process->generated);
    *process = (struct known_process){ .index = NO_INDEX };
}

static bool list_exec(struct builder *builder, struct known_process *process,
                      struct known_process *earlier)
{
    struct profile *profile = builder->profile;
    if ((earlier->index == NO_INDEX && !builder_list_process(builder, earlier, NO_INDEX)) ||
        !builder_list_process(builder, process, profile->processes.items[earlier->index].parent))
        return false;
    profile->processes.items[process->index].follows_exec = true;
    return true;
}

static bool add_process(struct builder *builder, const struct message *message)
{
    if (message->slot == builder->processes.count &&
        !vector_append(&builder->processes, (struct known_process){ 0 }))
        return false;
    const struct process_message *given = &message->process;
    const struct known_process nobody = { .index = NO_INDEX };
    const struct known_process *earlier =
        given->earlier_slot == NO_INDEX ? &nobody : &builder->processes.items[given->earlier_slot];

    struct known_process *process = &builder->processes.items[message->slot];
    *process = (struct known_process){
        .pid = given->pid,
        .inner_pid = given->inner_pid ? given->inner_pid : given->pid,
        .view = os_view_retain(given->view ? given->view : earlier->view),
        .is_new = given->is_new,
        .start_ns = message->time_ns,
    };
    copy_name(process->name, message->text ? message->text : earlier->name);
    if (given->execed && !given->inner_pid && !given->view)
        process->inner_pid = earlier->inner_pid;
    if (given->forked && !code_map_copy(&earlier->files, &process->files))
        return false;

    if (given->forked) {
        buffer_add(&process->command, earlier->command.data, earlier->command.size);
        buffer_add(&process->title, earlier->title.data, earlier->title.size);
    }
    if (given->execed)
        return list_exec(builder, process, &builder->processes.items[given->earlier_slot]);
    return builder_list_process(builder, process, earlier->index);
}

static void change_view(struct builder *builder, const struct message *message)
{
    struct known_process *process = &builder->processes.items[message->slot];
    os_view_release(process->view);
    process->view = os_view_retain(message->process.view);
    if (process->generated.code)
        generated_code_set_view(process->generated.code, process->view);
    if (process->index != NO_INDEX)
        set_owner(builder, process->view, &builder->profile->processes.items[process->index]);
}

static void end_process(struct builder *builder, struct known_process *process, uint64_t time_ns)
{
    process->end_ns = time_ns;
    held_memory_release(process->memory);
    process->memory = NULL;
    if (process->index != NO_INDEX)
        builder->profile->processes.items[process->index].end_ns =
            profile_end_time(builder, time_ns);
}

static bool forget_process(struct builder *builder, struct known_process *process)
{
    bool settled = generated_frames_settle(&process->generated, builder->profile) &&
                   builder_store_arguments(builder, process);
    release_process(process);
    return settled;
}

static bool add_mapping(struct builder *builder, const struct message *message)
{
    struct known_process *process = &builder->processes.items[message->slot];
    return code_map_add(&process->files, message->region) &&
           (!process->has_mappings ||
            list_mapping(builder, process, &message->region, message->time_ns));
}

bool builder_open_generated_code(struct builder *builder, struct known_process *process)
{
    if (process->generated.code)
        return true;
    process->generated.code = generated_code_new(process->view, process->inner_pid);
    if (!process->generated.code)
        return false;
    if (builder->options.replay) {
        generated_code_set_replay(process->generated.code);
    } else if (process->is_new) {
        int64_t age_ns = (int64_t)(os_now_ns() - process->start_ns);
        generated_code_set_start(process->generated.code, os_unix_time_ns() - age_ns);
    }
    return true;
}

static bool add_jitdump(struct builder *builder, const struct message *message)
{
    struct known_process *process = &builder->processes.items[message->slot];
    if (!builder_open_generated_code(builder, process))
        return false;
    generated_code_add_jitdump(process->generated.code, message->text);
    process->generated.refreshed = false;
    return true;
}

static bool add_code(struct builder *builder, const struct message *message)
{
    struct known_process *process = &builder->processes.items[message->slot];
    if (!process->memory)
        process->memory = held_memory_retain(message->code.memory);
    return builder_open_generated_code(builder, process) &&
           generated_frames_add_code(&process->generated, &message->code);
}

static void release_thread(struct known_thread *thread)
{
    vector_fini(&thread->path.steps);
    vector_fini(&thread->allocation_path.steps);
}

static bool add_thread(struct builder *builder, const struct message *message)
{
    if (message->slot == builder->threads.count &&
        !vector_append(&builder->threads, (struct known_thread){ 0 }))
        return false;
    struct known_thread *thread = &builder->threads.items[message->slot];
    release_thread(thread);
    *thread = (struct known_thread){
        .tid = message->thread.tid,
        .process_slot = message->thread.process_slot,
        .start_ns = message->time_ns,
        .index = NO_INDEX,
    };
    const char *process_name = builder->processes.items[thread->process_slot].name;
    copy_name(thread->name, message->text ? message->text : process_name);
    return true;
}

static bool update_thread(struct builder *builder, const struct message *message)
{
    struct known_thread *thread = &builder->threads.items[message->slot];
    if (message->kind == MESSAGE_THREAD_NAME)
        copy_name(thread->name, message->text);
    else
        thread->end_ns = message->time_ns;
    if (thread->index == NO_INDEX)
        return true;

    string_id name = profile_intern(builder->profile, thread->name);
    if (name == NO_INDEX)
        return false;
    builder->profile->threads.items[thread->index].name = name;
    builder->profile->threads.items[thread->index].end_ns =
        profile_end_time(builder, thread->end_ns);
    return true;
}

static bool add_sample(struct builder *builder, const struct message *message,
                       const struct batch *batch)
{
    struct known_thread *thread = &builder->threads.items[message->slot];
    struct stack_path *path =
        message->sample.is_allocation ? &thread->allocation_path : &thread->path;
    if (!builder_follow_path(path, &message->sample, batch))
        return false;
    if (message->sample.weight == 0)
        return true;
    if (thread->index == NO_INDEX && !builder_list_thread(builder, thread))
        return false;

    struct profile *profile = builder->profile;
    // A 32-bit Windows process runs 64-bit code too, so the first answer stands.
    struct profile_process *process =
        &profile->processes.items[profile->threads.items[thread->index].process];
    if (process->arch == ARCH_UNKNOWN)
        process->arch = message->sample.arch;

    if (message->sample.is_allocation)
        return builder_add_allocation(builder, thread, message);
    if (thread->sampled_ns < message->time_ns)
        thread->sampled_ns = message->time_ns;
    struct profile_sample sample = {
        .time_ns = profile_time(builder, thread->sampled_ns),
        .weight = message->sample.weight,
        .stack = (message->sample.waiting ? builder_place_wait : builder_place_stack)(
            builder, thread, path, message->sample.taken_ns),
        .thread = thread->index,
        .waiting = message->sample.waiting,
        .wait_kind = message->sample.wait_kind,
    };
    uint32_t series = message->sample.series;
    if (sample.stack == NO_INDEX || !profile_add_series(profile, (size_t)series + 1))
        return false;
    sample_list *samples = profile_series_samples(profile, series);
    return vector_append(samples, sample);
}

static void end_run(struct builder *builder, uint64_t time_ns)
{
    struct profile *profile = builder->profile;
    if (profile->runs.count)
        profile->runs.items[profile->runs.count - 1].end_ns = profile_time(builder, time_ns);
}

static bool start_run(struct builder *builder, uint64_t time_ns)
{
    uint64_t start_ns = profile_time(builder, time_ns);
    return vector_append(&builder->profile->runs, (struct profile_run){ start_ns, start_ns });
}

static bool start_profile(struct builder *builder)
{
    builder->profile = profile_new();
    namer_use_profile(builder->namer, builder->profile);
    memset(builder->waker_frames, 0, sizeof builder->waker_frames);
    for (size_t i = 0; i < builder->processes.count; i++) {
        builder->processes.items[i].index = NO_INDEX;
        builder->processes.items[i].has_mappings = false;
        builder->processes.items[i].stored_titles = 0;
        builder->processes.items[i].resident_bytes = 0;
    }
    for (size_t i = 0; i < builder->threads.count; i++) {
        builder->threads.items[i].index = NO_INDEX;
        builder->threads.items[i].path.placed_depth = 0;
        builder->threads.items[i].allocation_path.placed_depth = 0;
        builder->threads.items[i].allocated_ns = 0;
    }
    return builder->profile &&
           (!builder->options.has_allocations || profile_add_memory_series(builder->profile));
}

bool builder_finish(struct builder *builder, struct finished_profile *finished)
{
    struct profile *profile = builder->profile;
    for (size_t i = 0; i < builder->processes.count; i++)
        if (!generated_frames_settle(&builder->processes.items[i].generated, profile) ||
            !builder_store_arguments(builder, &builder->processes.items[i]))
            return false;
    *finished = (struct finished_profile){ profile, builder->namer };
    builder->profile = NULL;
    return true;
}

// Keeps a rotated recording's memory level. No frame is known by its piece's number at this moment.
static void trim(struct builder *builder, uint64_t time_ns)
{
    namer_trim(builder->namer);
    for (size_t i = 0; i < builder->processes.count; i++) {
        struct generated_code *code = builder->processes.items[i].generated.code;
        if (code && time_ns > LATEST_SAMPLE_NS)
            generated_code_forget_replaced(code, time_ns - LATEST_SAMPLE_NS);
    }
}

static bool cut_profile(struct builder *builder, const struct message *message)
{
    struct finished_profile finished;
    end_run(builder, message->time_ns);
    if (!builder_finish(builder, &finished))
        return false;
    uint64_t duration_ns = profile_time(builder, message->time_ns);
    finished.profile->info.duration_ns = duration_ns;
    finished.profile->info.cpu_ns = message->cpu_ns;
    builder->options.on_cut(builder->options.context, finished);
    trim(builder, message->time_ns);
    builder->options.origin_ns += duration_ns; // so that the files' times add up exactly
    builder->late_allocation_count = 0;
    block_table_move_origin(&builder->blocks, duration_ns);
    return start_profile(builder) && start_run(builder, message->time_ns) &&
           (!builder->options.has_allocations || builder_list_running_processes(builder));
}

static bool apply_message(struct builder *builder, const struct message *message,
                          const struct batch *batch)
{
    switch (message->kind) {
    case MESSAGE_RUNNING_KERNEL:
        namer_use_running_kernel(builder->namer);
        return true;
    case MESSAGE_RUN_START:
        return start_run(builder, message->time_ns);
    case MESSAGE_RUN_END:
        end_run(builder, message->time_ns);
        return true;
    case MESSAGE_CUT:
        return cut_profile(builder, message);
    case MESSAGE_MODULE:
        return namer_add_module(builder->namer, message->text, &message->module);
    case MESSAGE_MODULE_CLOSED:
        namer_close_module(builder->namer, message->slot);
        return true;
    case MESSAGE_PROCESS:
        return add_process(builder, message);
    case MESSAGE_PROCESS_VIEW:
        change_view(builder, message);
        return true;
    case MESSAGE_PROCESS_COMMAND:
    case MESSAGE_PROCESS_TITLE:
        return builder_change_arguments(builder, message);
    case MESSAGE_PROCESS_END:
        end_process(builder, &builder->processes.items[message->slot], message->time_ns);
        return true;
    case MESSAGE_PROCESS_FORGOTTEN:
        return forget_process(builder, &builder->processes.items[message->slot]);
    case MESSAGE_MAPPING:
        return add_mapping(builder, message);
    case MESSAGE_GENERATED_CODE:
        return builder_open_generated_code(builder, &builder->processes.items[message->slot]);
    case MESSAGE_CODE:
        return add_code(builder, message);
    case MESSAGE_JITDUMP:
        return add_jitdump(builder, message);
    case MESSAGE_SCRIPT_FUNCTION:
        return namer_add_script_function(builder->namer, &message->function);
    case MESSAGE_KERNEL_NAME:
        return namer_add_kernel_name(builder->namer, message->text);
    case MESSAGE_THREAD:
        return add_thread(builder, message);
    case MESSAGE_THREAD_NAME:
    case MESSAGE_THREAD_END:
        return update_thread(builder, message);
    case MESSAGE_SAMPLE:
        return add_sample(builder, message, batch);
    case MESSAGE_WAKEUP:
        return builder_add_wakeup(builder, message, batch);
    case MESSAGE_FREE:
        return builder_add_free(builder, message);
    case MESSAGE_SPAN:
        return builder_add_span(builder, message);
    case MESSAGE_SPAN_LOSS:
        builder->profile->span_losses[message->span_loss.cause] += message->span_loss.count;
        return true;
    case MESSAGE_LOST:
        builder->profile->info.lost += message->lost;
        return true;
    }
    return true;
}

static bool has_unlisted_code(const struct known_process *process)
{
    return process->memory && process->generated.history.watched.count;
}

static bool check_unlisted_code(struct builder *builder)
{
    size_t sharers = 0;
    for (size_t i = 0; i < builder->processes.count; i++)
        sharers += has_unlisted_code(&builder->processes.items[i]);
    for (size_t i = 0; sharers && i < builder->processes.count; i++) {
        struct known_process *process = &builder->processes.items[i];
        size_t share = (CODE_CHECKS_PER_BATCH + sharers - 1) / sharers;
        if (has_unlisted_code(process) &&
            !generated_frames_check_code(&process->generated, &process->memory->memory, share))
            return false;
    }
    return true;
}

bool builder_apply(struct builder *builder, const struct batch *batch)
{
    for (size_t i = 0; i < builder->processes.count; i++)
        builder->processes.items[i].generated.refreshed = false;
    for (size_t i = 0; i < batch->messages.count; i++)
        if (!apply_message(builder, &batch->messages.items[i], batch))
            return false;
    return check_unlisted_code(builder) && builder_measure_resident(builder);
}

uint64_t builder_watch(struct builder *builder)
{
    uint64_t now_ns = os_now_ns();
    uint64_t rested_ns = now_ns;
    uint64_t next_ns = UINT64_MAX;
    for (size_t i = 0; i < builder->processes.count; i++) {
        struct generated_code *code = builder->processes.items[i].generated.code;
        if (!code || builder->processes.items[i].end_ns)
            continue;
        if (generated_code_next_watch_ns(code) <= now_ns) {
            generated_code_watch(code);
            rested_ns += REST_PER_WATCH_NS;
        }
        uint64_t due_ns = generated_code_next_watch_ns(code);
        next_ns = due_ns < next_ns ? due_ns : next_ns;
    }
    return next_ns > rested_ns ? next_ns : rested_ns;
}

struct profile *builder_profile(struct builder *builder)
{
    return builder->profile;
}

struct namer *builder_namer(struct builder *builder)
{
    return builder->namer;
}

struct builder *builder_new(const struct recorder_options *options)
{
    struct builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    builder->options = *options;
    builder->search = *options->search;
    builder->search.never_waits = !options->replay;
    builder->search.spotlight_spent_ns = &builder->spotlight_spent_ns;
    builder->namer = namer_new(&builder->search);
    if (builder->namer && start_profile(builder))
        return builder;
    builder_free(builder);
    return NULL;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < builder->processes.count; i++)
        release_process(&builder->processes.items[i]);
    for (size_t i = 0; i < builder->threads.count; i++)
        release_thread(&builder->threads.items[i]);
    vector_fini(&builder->waker_path.steps);
    block_table_fini(&builder->blocks);
    vector_fini(&builder->processes);
    vector_fini(&builder->threads);
    namer_free(builder->namer);
    profile_free(builder->profile);
    free(builder);
}
