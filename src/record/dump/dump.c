// Runs a source until each thread has a sample, and has the recorder name them.
#include "record/dump/dump.h"

#include "os/clock.h"
#include "os/thread.h"
#include "record/dump/collection.h"
#include "record/late_names.h"
#include "record/recorder.h"
#include "record/source_choice.h"

enum { TICK_RATE_HZ = 1000, PERIODS_PER_POLL = 2 };

// How long a thread that cannot be read is tried again.
#define PATIENCE_NS NS_PER_SECOND

struct run {
    const struct dump_options *options;
    struct source_options capture;
    struct image_cache images;
    struct recorder *recorder;
    struct collection collection;
    struct source *source;
    hst_status status;
    hst_error *err;
};

static bool is_cancelled(const struct run *run)
{
    return run->options->is_cancelled && run->options->is_cancelled();
}

// Each system's last source runs the stop-and-copy loop. Where that is refused, a sampler that
// `record` could use may still see most threads.
static hst_status start_source(struct run *run)
{
    size_t last = 0;
    while (source_types[last + 1])
        last++;
    hst_error refusal = { 0 };
    hst_status status = source_types[last]->start(&run->capture, &refusal, &run->source);
    if (status == HST_OK)
        return HST_OK;
    hst_error passed_over;
    run->capture.once = run->collection.is_exact = false;
    if (status != HST_DENIED || last == 0 ||
        source_start_chosen(NULL, &run->capture, &passed_over, NULL, &run->source) != HST_OK)
        return hst_fail(run->err, status, "%s", refusal.message);
    collection_note(&run->collection,
                    "These are the latest samples of the %s source, with no owners of locks: %s.",
                    run->source->type->name, refusal.message);
    return HST_OK;
}

static void await_known_threads(struct collection *collection)
{
    for (size_t i = 0; i < collection->threads.count; i++)
        collection->threads.items[i].is_awaited = true;
}

static bool awaits_thread(const struct collection *collection)
{
    for (size_t i = 0; i < collection->threads.count; i++) {
        const struct seen_thread *seen = &collection->threads.items[i];
        if (seen->is_awaited && !seen->is_sampled && !seen->has_ended)
            return true;
    }
    return false;
}

// A thread is read again if its first sample has taught the recorder of its runtime. So this ends
// only after a poll that brought none of those.
static hst_status sample_each_thread(struct run *run)
{
    struct source *source = run->source;
    struct collection *collection = &run->collection;
    bool needs_matches = process_selector_is_set(&run->capture.selector);
    uint64_t deadline_ns = 0;
    for (;;) {
        size_t count_before = collection->awaited_sample_count;
        hst_status status =
            source->type->poll(source, PERIODS_PER_POLL * source->facts.period, run->err);
        source->type->emit_waits(source);
        if (status != HST_OK || source->state.finished || is_cancelled(run))
            return status;
        if (needs_matches && !source->state.matches.has_looked)
            continue;
        if (!deadline_ns) {
            await_known_threads(collection);
            deadline_ns = os_now_ns() + PATIENCE_NS;
            continue;
        }
        bool has_settled =
            !collection->is_exact || collection->awaited_sample_count == count_before;
        if ((has_settled && !awaits_thread(collection)) || os_now_ns() >= deadline_ns)
            return HST_OK;
    }
}

static bool goes_on(void *context)
{
    struct run *run = context;
    if (run->source->type->release_threads)
        run->source->type->release_threads(run->source);
    return !is_cancelled(run);
}

static void note_unread_threads(struct collection *collection)
{
    size_t count = 0;
    for (size_t i = 0; i < collection->threads.count; i++) {
        struct seen_thread *seen = &collection->threads.items[i];
        if (!seen->is_awaited || seen->is_sampled || seen->has_ended)
            continue;
        uint32_t pid = collection->processes.items[seen->thread.process].pid;
        seen->thread.activity = thread_activity_now(pid, seen->thread.tid);
        count++;
    }
    if (count && collection->is_exact)
        collection_note(collection,
                        "%zu of the stacks could not be read. Such a thread is running under "
                        "another tracer, gets no processor, or works only in the kernel.",
                        count);
}

// This has a thread of its own. When that ends, Linux withdraws each request to stop that a thread
// of the target has yet to obey, so none is held while we name frames or wait for our reader.
static void capture(void *context)
{
    struct run *run = context;
    run->status = start_source(run);
    if (run->status != HST_OK)
        return;
    run->status = sample_each_thread(run);
    run->source->type->stop(run->source);
    collection_check_waits(&run->collection);
    note_unread_threads(&run->collection);
    collection_add_goroutines(&run->collection, goes_on, run);
    run->collection.dump->matches = run->source->state.matches;
    recorder_end_run(run->recorder, os_now_ns());
    run->source->type->free(run->source);
}

static void note_unread_runtimes(struct run *run)
{
    const struct runtime_uses *uses = &recorder_counts(run->recorder)->runtimes;
    for (size_t i = 0; i < uses->count; i++) {
        const struct runtime_use *use = &uses->items[i];
        if (use->problem)
            collection_note(&run->collection, "%s%s%s has only native frames, since %s.",
                            use->runtime->title, *use->version ? " " : "", use->version,
                            use->problem);
    }
}

static hst_status name_frames(struct run *run, struct dump *dump)
{
    struct finished_profile finished;
    hst_status status = recorder_finish(run->recorder, run->err, &finished);
    dump->profile = finished.profile;
    struct late_names late = { .downloads = run->options->search.downloads };
    if (status == HST_OK && !late_names_await(&late, finished.namer, NULL))
        status = hst_fail_memory(run->err);
    late_names_fini(&late);
    return status;
}

static hst_status capture_and_name(struct run *run, struct dump *dump)
{
    run->collection = (struct collection){ dump, recorder_sink(run->recorder), .is_exact = true };
    run->capture.sink = collection_sink(&run->collection);
    recorder_name_kernel(run->recorder);
    recorder_start_run(run->recorder, os_now_ns());
    struct os_thread *thread = os_thread_start(capture, run);
    if (!thread)
        return hst_fail(run->err, HST_NO_MEMORY, "cannot start a thread");
    os_thread_join(thread);
    if (run->status == HST_OK && is_cancelled(run))
        return hst_fail(run->err, HST_IO, "interrupted");
    note_unread_runtimes(run);
    return run->status == HST_OK ? name_frames(run, dump) : run->status;
}

hst_status dump_take(const struct dump_options *options, hst_error *err, struct dump *dump)
{
    *dump = (struct dump){ 0 };
    struct run run = { .options = options, .err = err };
    run.capture = (struct source_options){
        .pids = options->capture.pids,
        .pid_count = options->capture.pid_count,
        .selector = options->capture.selector,
        .stack_limit_bytes = options->capture.stack_limit_bytes,
        .rate_hz = TICK_RATE_HZ,
        .wall = true,
        .once = true,
        .no_arguments = true,
        .exits_after = true,
        .images = &run.images,
    };
    run.recorder = recorder_new(
        &(struct recorder_options){ .search = &options->search, .origin_ns = os_now_ns() });
    hst_status status = run.recorder ? capture_and_name(&run, dump) : hst_fail_memory(err);
    if (status == HST_OK &&
        (!collection_fill_dump(&run.collection) || !dump_find_owners(dump, &run.collection)))
        status = hst_fail_memory(err);
    collection_fini(&run.collection);
    recorder_free(run.recorder);
    image_cache_fini(&run.images);
    return status;
}

void dump_fini(struct dump *dump)
{
    profile_free(dump->profile);
    vector_fini(&dump->processes);
    vector_fini(&dump->threads);
    vector_fini(&dump->notes);
    arena_fini(&dump->arena);
}
