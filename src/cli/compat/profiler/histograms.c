// Counts samples by address, and names the files PREFIX.PID.MODULE.
#include "cli/compat/profiler/histograms.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/units.h"

struct module_histogram {
    struct gmon_histogram histogram;
    uint32_t pid;
    struct buffer path;
    bool changed;
};

void histograms_fini(struct histograms *histograms)
{
    for (size_t i = 0; i < histograms->modules.count; i++) {
        gmon_histogram_fini(&histograms->modules.items[i].histogram);
        buffer_fini(&histograms->modules.items[i].path);
    }
    vector_fini(&histograms->modules);
    map_fini(&histograms->by_process_and_module);
}

// The target chose the name, which must not lead out of the folder.
static void add_file_name(struct buffer *path, const char *name)
{
    for (; *name; name++) {
        bool is_plain = (uint8_t)*name >= ' ' && !strchr("/\\:*?\"<>|", *name);
        buffer_add_byte(path, is_plain ? (uint8_t)*name : '_');
    }
}

// Two files of one name, from different folders or builds, are told apart as NAME and NAME~2.
static struct buffer path_for(const struct histograms *histograms, const struct profile *profile,
                              uint32_t pid, uint32_t module)
{
    string_id name = profile->modules.items[module].name;
    size_t namesakes = 0;
    for (size_t i = 0; i < histograms->modules.count; i++) {
        const struct module_histogram *other = &histograms->modules.items[i];
        namesakes +=
            other->pid == pid && profile->modules.items[other->histogram.module].name == name;
    }
    struct buffer path = { 0 };
    buffer_printf(&path, "%s.%" PRIu32 ".", histograms->prefix, pid);
    add_file_name(&path, profile_string(profile, name));
    if (namesakes > 0)
        buffer_printf(&path, "~%zu", namesakes + 1);
    return path;
}

// NULL when memory runs out.
static struct module_histogram *find(struct histograms *histograms, const struct profile *profile,
                                     uint32_t pid, uint32_t module)
{
    uint64_t key = (uint64_t)pid << 32 | module;
    uint32_t index = map_get(&histograms->by_process_and_module, key);
    if (index != NO_INDEX)
        return &histograms->modules.items[index];
    struct module_histogram added = { .histogram.module = module,
                                      .pid = pid,
                                      .path = path_for(histograms, profile, pid, module) };
    if (added.path.failed || !vector_append(&histograms->modules, added)) {
        buffer_fini(&added.path);
        return NULL;
    }
    index = (uint32_t)histograms->modules.count - 1;
    return map_put(&histograms->by_process_and_module, key, index)
               ? &histograms->modules.items[index]
               : NULL;
}

void histograms_take(struct histograms *histograms, struct profile *profile)
{
    for (size_t i = 0; i < profile->samples.count && !histograms->out_of_memory; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        const struct profile_frame *frame = gmon_charged_frame(profile, sample->stack);
        histograms->samples += sample->weight;
        if (!frame) {
            histograms->samples_without_address += sample->weight;
            continue;
        }
        uint32_t pid = profile->processes.items[profile->threads.items[sample->thread].process].pid;
        struct module_histogram *entry = find(histograms, profile, pid, frame->module);
        if (entry && gmon_histogram_add(&entry->histogram, frame->link_addr, sample->weight))
            entry->changed = true;
        else
            histograms->out_of_memory = true;
    }
    profile->samples.count = 0;
}

static void report_file(void *context, const char *path, uint64_t samples, size_t buckets)
{
    struct buffer *report = context;
    buffer_printf(report, "%" PRIu64 " sample%s across %zu bucket%s written to ", samples,
                  plural(samples, "s"), buckets, plural(buckets, "s"));
    text_add_printable(report, path);
    buffer_add_byte(report, '\n');
}

hst_status histograms_save(struct histograms *histograms, const struct profile *profile,
                           struct buffer *report, hst_error *err)
{
    hst_status status = histograms->out_of_memory ? hst_fail_memory(err) : HST_OK;
    for (size_t i = 0; i < histograms->modules.count; i++) {
        struct module_histogram *entry = &histograms->modules.items[i];
        struct gmon_destination destination = {
            .path = buffer_string(&entry->path),
            .rate_hz = profile->info.rate_hz,
            .on_file = report ? report_file : NULL,
            .context = report,
        };
        if (!entry->changed && !report)
            continue;
        entry->changed = false;
        // One file's failure does not cost the others.
        hst_status written = gmon_histogram_write(&entry->histogram, profile, &destination,
                                                  status == HST_OK ? err : NULL);
        status = status == HST_OK ? written : status;
    }
    return status;
}
