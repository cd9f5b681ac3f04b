// Stacks that were copied in part, and samples that were lost or never taken.
#include "cli/advice_sampling.h"

#include <inttypes.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/limits.h"
#include "record/source_choice.h"
#include "report/units.h"

enum { NOTABLE_UNCOVERED_SHARE = 10, FEW_SAMPLES = 50, MOST_PERF_STACK_BYTES = 63 << 10 };
enum { TAXING_SAMPLES_PER_SECOND = 3000 };

static bool is_source(const struct session_result *result, const char *name)
{
    return strcmp(result->source->name, name) == 0;
}

static hst_status probe(const char *source)
{
    const struct source_type *type = source_type_named(source);
    hst_error unused;
    return type ? type->probe(&unused) : HST_UNSUPPORTED;
}

enum way_to_bpf { NO_WAY, BY_ASKING, AS_ROOT };

static enum way_to_bpf find_way_to_bpf(const struct session_result *result)
{
    hst_status status = probe("bpf");
    // If it passes its probe and yet was passed over, it has failed to start.
    if (status == HST_OK)
        return result->passed_over.status == HST_OK ? BY_ASKING : NO_WAY;
    return status == HST_DENIED && !os_user_is_root() ? AS_ROOT : NO_WAY;
}

static void advise_on_perf_depth(const struct session_options *options,
                                 const struct session_result *result, struct buffer *out)
{
    buffer_add_string(out, " from the stack pointer, or less if a page was never touched.");
    size_t asked = options->capture.stack_limit_bytes;
    if (asked && asked <= result->facts.stack_limit_bytes && asked < MOST_PERF_STACK_BYTES) {
        buffer_add_string(out, " To get more, raise --stack-size.");
        return;
    }
    enum way_to_bpf way = find_way_to_bpf(result);
    bool has_ptrace = !options->capture.event && !options->capture.all && probe("ptrace") == HST_OK;
    if (way == BY_ASKING)
        buffer_add_string(out, " To get them whole, use --source bpf.");
    else if (has_ptrace)
        buffer_printf(out,
                      " To get them whole, %s --source ptrace, which can cut a large read or write "
                      "short.",
                      way == AS_ROOT ? "run as root, or add" : "add");
    else if (way == AS_ROOT)
        buffer_add_string(out, " To get them whole, run as root.");
}

void advise_on_depth(const struct session_options *options, const struct session_result *result,
                     uint64_t walks, struct buffer *out)
{
    uint64_t cut = result->ends[UNWIND_OUT_OF_STACK];
    if (!is_notable(cut, walks, NOTABLE_SHARE))
        return;
    size_t limit = result->facts.stack_limit_bytes;
    buffer_printf(out, "%s of stacks reach beyond what %s copies: %zu KiB",
                  figure_share(cut, walks).text, result->source->name, (limit + 512) / 1024);
    if (is_source(result, "perf"))
        advise_on_perf_depth(options, result, out);
    else if (options->capture.stack_limit_bytes > limit)
        buffer_add_byte(out, '.'); // the source can give no more
    else
        buffer_add_string(out, ". To get them whole, raise --stack-size.");
    buffer_add_byte(out, '\n');
}

static void add_loss(uint64_t lost, uint64_t due, const char *cause, struct buffer *out)
{
    if (is_notable(lost, due, NOTABLE_SHARE))
        buffer_printf(out, "%s of samples were lost%s.\n", figure_share(lost, due).text, cause);
}

// Then --rate cannot add samples, and the counts are no estimates.
static bool takes_every_event(const struct profile_info *info)
{
    return info->event && info->period == 1;
}

// When samples are few, it is other work that has kept us busy, such as a storm of mappings.
static const char *explain_full_ring(const struct session_result *result)
{
    const struct profile_info *info = &result->profile->info;
    if (takes_every_event(info))
        return is_source(result, "perf")
                   ? ": the events came too fast. A smaller --stack-size loses fewer"
                   : ": the events came too fast";
    double busy_processors =
        info->duration_ns ? (double)info->cpu_ns / (double)info->duration_ns : 0;
    if (busy_processors * result->facts.rate_hz < TAXING_SAMPLES_PER_SECOND)
        return ": hotstack fell behind";
    return ": they came faster than hotstack could take them. A lower --rate loses fewer";
}

void advise_on_loss(const struct session_result *result, uint64_t walks, struct buffer *out)
{
    const char *causes[LOSS_CAUSE_COUNT] = {
        [LOSS_FULL_RING] = explain_full_ring(result),
        [LOSS_THROTTLED] = ": the kernel throttled the timer, at "
                           "kernel.perf_event_max_sample_rate",
        [LOSS_SKIPPED] = ": the kernel skipped them, though hotstack kept up. A lower --rate loses "
                         "fewer",
        [LOSS_TASK_RECORDS] = ": the kernel dropped records of mappings, forks or exits, without "
                              "which they could have had wrong names",
        [LOSS_WAIT_RECORDS] = ": the kernel dropped the records that tell when some waits ended",
        [LOSS_SLOW_NAMING] = ": naming and writing them fell behind, as with very large debug "
                             "files or a slow output",
    };
    uint64_t lost = 0;
    for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
        lost += result->losses[cause];
    size_t earlier_size = out->size;
    add_loss(result->lost_in_stalls, walks + lost,
             " while hotstack was stopped, or waiting for a processor", out);
    for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
        uint64_t stalled = cause == LOSS_FULL_RING ? result->lost_in_stalls : 0;
        add_loss(result->losses[cause] - stalled, walks + lost, causes[cause] ? causes[cause] : "",
                 out);
    }
    if (out->size == earlier_size)
        add_loss(lost, walks + lost, "", out);
}

static void add_blind_spots(const struct session_result *result, struct buffer *out)
{
    buffer_printf(out, ": it went to %sthreads that were too brief or too many to catch",
                  result->facts.covers_kernel ? "" : "the kernel, or to ");
    if (!is_source(result, "perf") && !is_source(result, "ptrace"))
        return;
    buffer_add_string(out, ", or that were closed to this source");
    enum way_to_bpf way = find_way_to_bpf(result);
    if (way != NO_WAY)
        buffer_printf(out, ". %s sees all of it",
                      way == AS_ROOT ? "As root, the bpf source" : "With --source bpf, hotstack");
}

void advise_on_coverage(const struct session_result *result, uint64_t running, struct buffer *out)
{
    const struct profile_info *info = &result->profile->info;
    uint64_t period_ns = profile_period_ns(result->profile);
    uint64_t seen_ns = (running + info->lost) * period_ns;
    if (!period_ns || info->cpu_ns < seen_ns + FEW_SAMPLES * period_ns ||
        !is_notable(info->cpu_ns - seen_ns, info->cpu_ns, NOTABLE_UNCOVERED_SHARE))
        return;
    uint64_t missed_ns = info->cpu_ns - seen_ns;
    buffer_printf(out, "%s of CPU time was not sampled", figure_time((double)missed_ns).text);
    // Under the other two the kernel goes on sampling, and counts what it drops, unless we stop
    // an interpreter ourselves.
    bool can_stall =
        result->facts.stop_note[0] || (!is_source(result, "bpf") && !is_source(result, "perf"));
    if (can_stall && result->stalled_ns >= missed_ns / 2)
        buffer_printf(out, "; hotstack was stopped or held up for %s",
                      figure_time((double)result->stalled_ns).text);
    else if (!is_source(result, "bpf")) // which has no blind spot that we know of
        add_blind_spots(result, out);
    buffer_add_string(out, ".\n");
}

static void advise_on_more_samples(const struct session_options *options,
                                   const struct session_result *result, struct buffer *out)
{
    uint32_t asked_hz = options->capture.rate_hz ? options->capture.rate_hz : DEFAULT_RATE_HZ;
    const char *longer = "record longer";
    if (options->capture.command && !options->duration_ns)
        longer = options->repeat > 1 ? "raise --repeat" : "add --repeat";
    if (result->facts.rate_hz && result->facts.rate_hz < asked_hz)
        buffer_printf(out, "That is too few samples to trust; %s.\n", longer);
    else
        buffer_printf(out, "That is too few samples to trust. Raise --rate, or %s.\n", longer);
}

static void advise_on_idle_target(const struct source_options *capture, struct buffer *out)
{
    buffer_add_string(out, "The target mostly waited. To see where, add --wall.");
    if (capture->pid_count == 1)
        buffer_printf(out, " If it hangs, run hotstack stacks -p %" PRIu32, capture->pids[0]);
    buffer_add_byte(out, '\n');
}

void advise_on_few_samples(const struct session_options *options,
                           const struct session_result *result, uint64_t samples,
                           struct buffer *out)
{
    const struct profile_info *info = &result->profile->info;
    if (samples + info->lost + result->marks.paused_weight >= FEW_SAMPLES || options->rotate_ns)
        return;
    const char *event = profile_string(result->profile, info->event);
    if (samples + info->lost == 0 && text_starts_with(event, "syscalls:"))
        buffer_add_string(out, "The call was not seen. The C library may make another in its "
                               "place, and a 32-bit program's are seen only by raw_syscalls.\n");
    uint64_t period_ns = profile_period_ns(result->profile);
    if (period_ns && info->cpu_ns >= (samples + FEW_SAMPLES) * period_ns)
        return; // there was work enough, and the advice on coverage says where it went
    bool mostly_waited =
        info->duration_ns > 100 * NS_PER_MS && info->cpu_ns < info->duration_ns / 2;
    if (options->delay_ns && info->duration_ns == 0)
        buffer_add_string(out, "The target ended before --delay had passed.\n");
    else if (result->command_exited && result->exit_status != 0)
        buffer_printf(out, "The command exited with %d, perhaps before it did its work.\n",
                      result->exit_status);
    else if (mostly_waited && !info->wall && !info->event)
        advise_on_idle_target(&options->capture, out);
    else if (!takes_every_event(info))
        advise_on_more_samples(options, result, out);
}
