// Reads the perf tool's perf.data by playing its records to the recorder, as a source would.
#include "base/text.h"
#include "formats/formats.h"
#include "formats/perf_data/binaries.h"
#include "formats/perf_data/events.h"
#include "formats/perf_data/stream.h"
#include "formats/perf_data/switches.h"
#include "record/recorder.h"

struct replay {
    struct perf_header header;
    struct perf_binaries binaries;
    const struct import_options *options;
    struct recorder *recorder;
    struct event_sink sink;
    struct map started; // pids
    struct perf_sample_storage storage;

    struct perf_events events;
    struct perf_switches switches;
    uint64_t first_ns;
    uint64_t last_ns;
    bool has_user_chains;
};

bool perf_data_matches(struct bytes bytes)
{
    return bytes_start_with(bytes, "PERFILE2", 8) || bytes_start_with(bytes, "2ELIFREP", 8);
}

static hst_status begin(void *context, uint64_t first_time_ns, hst_error *err)
{
    struct replay *replay = context;
    replay->first_ns = first_time_ns;
    replay->recorder = recorder_new(&(struct recorder_options){
        .search = &replay->options->search,
        .origin_ns = first_time_ns,
        .replay = true,
    });
    if (!replay->recorder || !perf_events_update(&replay->events))
        return hst_fail_memory(err);
    replay->sink = recorder_sink(replay->recorder);
    return HST_OK;
}

static void emit(struct replay *replay, enum event_kind kind, struct event *event)
{
    event->kind = kind;
    replay->sink.emit(replay->sink.context, event);
}

static void play_sample(struct replay *replay, uint32_t index, const struct perf_record *record,
                        struct event *event)
{
    const struct perf_layout *layout = &replay->header.events.items[index].layout;
    enum arch machine = replay->header.machine;
    perf_sample_convert(layout, machine, &record->sample, &replay->storage, &event->sample);
    event->sample.user_chain_arch = machine;
    if (!perf_events_count_sample(&replay->events, index, record->sample.period, &event->sample))
        return;
    replay->has_user_chains |= event->sample.user_depth > 1;
    emit(replay, EVENT_SAMPLE, event);
}

static void play_mapping(struct replay *replay, const struct perf_mapping *mapping,
                         struct event *event)
{
    const char *name = text_base_name(mapping->path);
    if (mapping->in_kernel) {
        if (perf_kernel_is_running(&replay->header, mapping))
            recorder_name_kernel(replay->recorder);
    } else if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump")) {
        event->text = mapping->path;
        emit(replay, EVENT_JITDUMP, event);
    } else if (mapping->executable) {
        perf_binaries_describe(&replay->binaries, mapping, &event->module);
        emit(replay, EVENT_MODULE_MAP, event);
    }
}

static bool play_name(struct replay *replay, const struct perf_record *record, struct event *event)
{
    // A process that was running already is first heard of by its name.
    bool is_first =
        record->pid == record->tid && map_get(&replay->started, record->pid) == NO_INDEX;
    if (record->comm.is_exec || is_first) {
        event->process = (struct process_event){ .name = record->comm.name };
        emit(replay, record->comm.is_exec ? EVENT_PROCESS_EXEC : EVENT_PROCESS_START, event);
        if (!map_put(&replay->started, record->pid, 0))
            return false;
    }
    event->text = record->comm.name;
    emit(replay, EVENT_THREAD_NAME, event);
    return true;
}

static bool play_fork(struct replay *replay, const struct perf_record *record, struct event *event)
{
    // The forks that perf makes up for running processes have no time, and are followed by all that
    // we need.
    if (record->time_ns == 0)
        return true;
    if (record->pid != record->parent.pid) {
        event->process = (struct process_event){ .parent_pid = record->parent.pid, .forked = true };
        emit(replay, EVENT_PROCESS_START, event);
        if (!map_put(&replay->started, record->pid, 0))
            return false;
    }
    event->text = NULL;
    emit(replay, EVENT_THREAD_START, event);
    return true;
}

static hst_status play(void *context, uint32_t index, const struct perf_record *record,
                       hst_error *err)
{
    struct replay *replay = context;
    struct event event = { .time_ns = record->time_ns, .pid = record->pid, .tid = record->tid };
    // A piped file can describe an event at any point.
    if (!perf_events_update(&replay->events))
        return hst_fail_memory(err);
    if (record->time_ns > replay->last_ns)
        replay->last_ns = record->time_ns;

    switch (record->kind) {
    case PERF_KIND_SAMPLE:
        play_sample(replay, index, record, &event);
        break;
    case PERF_KIND_MMAP:
    case PERF_KIND_MMAP2:
        play_mapping(replay, &record->mapping, &event);
        break;
    case PERF_KIND_COMM:
        return play_name(replay, record, &event) ? HST_OK : hst_fail_memory(err);
    case PERF_KIND_FORK:
        return play_fork(replay, record, &event) ? HST_OK : hst_fail_memory(err);
    case PERF_KIND_EXIT:
        emit(replay, EVENT_THREAD_EXIT, &event);
        break;
    case PERF_KIND_LOST:
        replay->events.lost_by_ring += record->lost;
        break;
    case PERF_KIND_LOST_SAMPLES:
        perf_events_count_lost(&replay->events, index, record->lost);
        break;
    default:
        break;
    }
    bool ok = perf_switches_play(&replay->switches, &replay->events, index, record, replay->sink);
    return ok ? HST_OK : hst_fail_memory(err);
}

// The first module that was sampled but could not be found, or NULL.
static const char *find_missing_binary(const struct replay *replay, const struct profile *profile)
{
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_module *module =
            &profile->modules.items[profile->frames.items[i].module];
        const char *path = profile_string(profile, module->path);
        if (module->arch == ARCH_UNKNOWN &&
            string_pool_find(&replay->binaries.missing, path) != NO_INDEX)
            return path;
    }
    return NULL;
}

static string_id intern_caveat(const struct replay *replay, const char *unsampled_events,
                               struct profile *profile)
{
    struct buffer text = { 0 };
    if (*unsampled_events)
        buffer_printf(&text, "; left out, since perf took no samples on them: %s",
                      unsampled_events);
    if (replay->has_user_chains)
        buffer_add_string(&text, "; perf followed frame pointers, so callers may be missing");
    const char *missing = find_missing_binary(replay, profile);
    if (missing)
        buffer_printf(&text, "; %s has gone or changed, so its code has no names (see --symbols)",
                      missing);
    string_id caveat =
        profile_intern(profile, text.size ? buffer_string(&text) + strlen("; ") : "");
    buffer_fini(&text);
    return caveat;
}

static hst_status describe(struct replay *replay, struct profile *profile, hst_error *err)
{
    struct buffer unsampled = { 0 };
    hst_status status =
        perf_events_describe(&replay->events, profile, replay->options->name, &unsampled, err);
    struct profile_info *info = &profile->info;
    info->caveat = intern_caveat(replay, buffer_string(&unsampled), profile);
    buffer_fini(&unsampled);
    info->command = profile_intern(profile, buffer_string(&replay->header.command));
    info->source = profile_intern(profile, "perf.data");
    info->system = profile_intern(profile, "linux");
    info->timed = replay->last_ns > 0;
    info->duration_ns = replay->last_ns - replay->first_ns;
    bool failed = info->command == NO_INDEX || info->source == NO_INDEX ||
                  info->system == NO_INDEX || info->caveat == NO_INDEX;
    return failed ? hst_fail_memory(err) : status;
}

hst_status import_perf_data(struct bytes bytes, const struct import_options *options,
                            hst_error *err, struct profile **profile)
{
    *profile = NULL;
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay)
        return hst_fail_memory(err);
    replay->options = options;
    replay->events.header = &replay->header;
    replay->binaries = (struct perf_binaries){ &replay->header, &options->search };

    struct perf_stream_visitor visitor = { begin, play, replay };
    struct finished_profile finished = { 0 };
    bool complete = false;
    hst_status status = perf_header_read(bytes, options->name, err, &replay->header);
    if (status == HST_OK)
        status = perf_stream_read(&replay->header, &visitor, options->name, err, &complete);
    if (status == HST_OK)
        status = recorder_finish(replay->recorder, err, &finished);
    if (status == HST_OK)
        status = describe(replay, finished.profile, err);
    if (status == HST_OK) {
        finished.profile->info.complete = complete;
        *profile = finished.profile;
    } else {
        profile_free(finished.profile);
    }

    recorder_free(replay->recorder);
    perf_binaries_fini(&replay->binaries);
    perf_header_fini(&replay->header);
    map_fini(&replay->started);
    perf_events_fini(&replay->events);
    perf_switches_fini(&replay->switches);
    free(replay);
    return status;
}
