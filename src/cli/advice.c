// Each shortfall of a recording, with its remedy.
#include "cli/advice.h"

#include "analyze/units.h"
#include "base/text.h"
#include "os/clock.h"
#include "record/generated_frames.h"

// In percent. Less than these is not worth the user's attention.
enum { NOTABLE_SHARE = 1, NOTABLE_UNCOVERED_SHARE = 10, NOTABLE_NAMELESS_SHARE = 5 };
enum { NOTABLE_STRIPPED_SHARE = 25 };
enum { FEW_SAMPLES = 50 };

// A runtime is known by the start of the name of its program or of its main library.
static const struct {
    const char *module;
    const char *remedy;
} runtimes[] = {
    { "node", "run node with --perf-basic-prof --interpreted-frames-native-stack" },
    { "libnode", "run node with --perf-basic-prof --interpreted-frames-native-stack" },
    { "libjvm", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                "-XX:+DumpPerfMapAtExit" },
    { "libcoreclr", "run .NET with DOTNET_PerfMapEnabled=1" },
};

static bool is_notable(uint64_t part, uint64_t whole, unsigned percent)
{
    return part && (double)part * 100 >= (double)whole * percent;
}

static bool is_source(const struct session_result *result, const char *name)
{
    return strcmp(result->source->name, name) == 0;
}

static void advise_on_depth(const struct session_result *result, uint64_t samples,
                            struct buffer *out)
{
    uint64_t cut = result->ends[UNWIND_OUT_OF_STACK];
    if (!is_notable(cut, samples, NOTABLE_SHARE))
        return;
    buffer_printf(out, "%s of stacks reach beyond what %s copies: %zu KiB",
                  figure_share(cut, samples).text, result->source->name,
                  (result->facts.stack_limit_bytes + 512) / 1024);
    buffer_add_string(out, is_source(result, "perf")
                               ? " from the stack pointer, or less if a page was never touched. "
                                 "To get them whole, run as root, or add --source ptrace, which "
                                 "can cut a large read or write short.\n"
                               : ". To get them whole, raise --stack-size.\n");
}

static bool has_module(const struct profile *profile, const char *prefix)
{
    for (size_t i = 0; i < profile->modules.count; i++)
        if (text_starts_with(profile_string(profile, profile->modules.items[i].name), prefix))
            return true;
    return false;
}

// `explained` stacks have been given another cause.
static void advise_on_tables(const struct session_result *result, uint64_t samples,
                             uint64_t explained, struct buffer *out)
{
    uint64_t cut =
        result->ends[UNWIND_NO_RULE] + result->ends[UNWIND_BAD_FRAME] + result->ends[UNWIND_GAP];
    cut -= explained < cut ? explained : cut;
    if (!is_notable(cut, samples, NOTABLE_SHARE))
        return;
    buffer_printf(out,
                  "%s of stacks stop%s in code that has neither good unwind tables nor frame "
                  "pointers.",
                  figure_share(cut, samples).text,
                  result->ends[UNWIND_GAP] ? ", or may skip callers at a [gap]," : "");
    if (has_module(result->profile, "libjvm"))
        buffer_add_string(out, " To get them whole, run java with -XX:+PreserveFramePointer.");
    buffer_add_byte(out, '\n');
}

static void advise_on_switches(const struct session_result *result, uint64_t samples,
                               struct buffer *out)
{
    uint64_t switched = result->ends[UNWIND_OTHER_STACK];
    uint64_t jumping = result->ends[UNWIND_NONLOCAL_JUMP];
    if (is_notable(switched, samples, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks have their callers on a second stack, which is not read.\n",
                      figure_share(switched, samples).text);
    if (is_notable(jumping, samples, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks were caught in the middle of a longjmp or a throw, which had "
                      "overwritten their callers.\n",
                      figure_share(jumping, samples).text);
}

static void advise_on_loss(const struct profile *profile, uint64_t samples, struct buffer *out)
{
    uint64_t lost = profile->info.lost;
    if (is_notable(lost, samples + lost, NOTABLE_SHARE))
        buffer_printf(out, "%s of samples were lost. A lower --rate loses fewer.\n",
                      figure_share(lost, samples + lost).text);
}

static void advise_on_coverage(const struct session_result *result, uint64_t running,
                               struct buffer *out)
{
    const struct profile_info *info = &result->profile->info;
    uint64_t period_ns = profile_period_ns(result->profile);
    uint64_t seen_ns = (running + info->lost) * period_ns;
    if (!period_ns || info->cpu_ns < seen_ns + FEW_SAMPLES * period_ns ||
        !is_notable(info->cpu_ns - seen_ns, info->cpu_ns, NOTABLE_UNCOVERED_SHARE))
        return;
    buffer_printf(out, "%s of CPU time was not sampled: it went to %s",
                  figure_time((double)(info->cpu_ns - seen_ns)).text,
                  result->facts.covers_kernel ? "" : "the kernel, or to ");
    buffer_add_string(out, "threads that were too brief or too many to catch");
    if (is_source(result, "perf") || is_source(result, "ptrace"))
        buffer_add_string(out, ", or that were closed to this source. As root, the bpf source sees "
                               "all of it");
    buffer_add_string(out, ".\n");
}

static bool is_at_reused_address(const struct profile *profile,
                                 const struct profile_function *function)
{
    return strcmp(profile_string(profile, function->name), REUSED_ADDRESS_NAME) == 0;
}

static bool is_unlisted(const struct profile *profile, const struct profile_function *function)
{
    return profile->modules.items[function->module].kind == MODULE_GENERATED &&
           !is_at_reused_address(profile, function);
}

static bool was_overwritten(const struct profile *profile, const struct profile_function *function)
{
    return profile->modules.items[function->module].was_overwritten;
}

// Of the stacks that have a frame with no name for such a reason.
static uint64_t nameless_weight(const struct profile *profile,
                                bool (*is_wanted)(const struct profile *,
                                                  const struct profile_function *))
{
    bool *affected = calloc(profile->stacks.count + 1, sizeof *affected);
    if (!affected)
        return 0;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        const struct profile_frame *frame = &profile->frames.items[stack->frame];
        const struct profile_function *function =
            &profile->functions.items[profile_locations(profile, frame)->function];
        affected[i] = (stack->parent != NO_INDEX && affected[stack->parent]) ||
                      (function->nameless && is_wanted(profile, function));
    }
    uint64_t weight = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (affected[profile->samples.items[i].stack])
            weight += profile->samples.items[i].weight;
    free(affected);
    return weight;
}

static const char *remedy_for_runtime(const struct profile *profile)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (has_module(profile, runtimes[i].module))
            return runtimes[i].remedy;
    return "have its runtime write a perf map or a jitdump";
}

static void advise_on_generated_code(const struct profile *profile, uint64_t samples,
                                     struct buffer *out)
{
    uint64_t nameless = nameless_weight(profile, is_unlisted);
    if (is_notable(nameless, samples, NOTABLE_NAMELESS_SHARE))
        buffer_printf(out, "%s of stacks hold generated code with no name. To name it, %s\n",
                      figure_share(nameless, samples).text, remedy_for_runtime(profile));
    uint64_t reused = nameless_weight(profile, is_at_reused_address);
    if (is_notable(reused, samples, NOTABLE_NAMELESS_SHARE))
        buffer_printf(out,
                      "%s of stacks hold generated code whose address was reused, and a perf map "
                      "does not say when. A jitdump does.\n",
                      figure_share(reused, samples).text);
}

static void advise_on_overwritten_files(const struct profile *profile, uint64_t nameless,
                                        uint64_t samples, struct buffer *out)
{
    if (!is_notable(nameless, samples, NOTABLE_SHARE))
        return;
    string_id name = NO_INDEX;
    bool has_others = false;
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        if (module->was_overwritten && name == NO_INDEX)
            name = module->name;
        has_others |= module->was_overwritten && module->name != name;
    }
    buffer_printf(out, "%s of stacks lack names or callers because ",
                  figure_share(nameless, samples).text);
    text_add_printable(out, profile_string(profile, name));
    buffer_printf(out,
                  "%s changed on disk around the time that the code ran. To keep them, give each "
                  "build a path of its own.\n",
                  has_others ? " and other files" : "");
}

static void advise_on_stripped_code(const struct profile *profile, uint64_t samples,
                                    struct buffer *out)
{
    uint64_t *weights = calloc(profile->modules.count, sizeof *weights);
    if (!weights)
        return;
    uint32_t worst = PROFILE_NO_MODULE;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        const struct profile_frame *leaf =
            &profile->frames.items[profile->stacks.items[sample->stack].frame];
        if (profile->modules.items[leaf->module].kind != MODULE_NATIVE ||
            profile->modules.items[leaf->module].was_overwritten ||
            !profile->functions.items[profile_locations(profile, leaf)->function].nameless)
            continue;
        weights[leaf->module] += sample->weight;
        worst = weights[leaf->module] > weights[worst] ? leaf->module : worst;
    }
    if (is_notable(weights[worst], samples, NOTABLE_STRIPPED_SHARE)) {
        buffer_printf(out, "%s of samples are in code that ",
                      figure_share(weights[worst], samples).text);
        text_add_printable(out, profile_string(profile, profile->modules.items[worst].name));
        buffer_add_string(out, " has no names for. Get its debug file or package, and then "
                               "hotstack symbolize adds them.\n");
    }
    free(weights);
}

static void advise_on_few_samples(const struct session_options *options,
                                  const struct session_result *result, uint64_t samples,
                                  struct buffer *out)
{
    const struct profile_info *info = &result->profile->info;
    if (samples >= FEW_SAMPLES || options->rotate_ns)
        return;
    uint64_t period_ns = profile_period_ns(result->profile);
    if (period_ns && info->cpu_ns >= (samples + FEW_SAMPLES) * period_ns)
        return; // there was work enough, and the advice on coverage or loss says where it went
    bool mostly_waited =
        info->duration_ns > 100 * NS_PER_MS && info->cpu_ns < info->duration_ns / 2;
    if (options->delay_ns && info->duration_ns == 0)
        buffer_add_string(out, "The target ended before --delay had passed.\n");
    else if (result->command_exited && result->exit_status != 0)
        buffer_printf(out, "The command exited with %d, perhaps before it did its work.\n",
                      result->exit_status);
    else if (mostly_waited && !info->wall && !info->event)
        buffer_add_string(out, "The target mostly waited. To see where, add --wall.\n");
    else if (options->capture.command)
        buffer_add_string(out,
                          "That is too few samples to trust. Raise --rate, or add --repeat.\n");
    else
        buffer_add_string(out,
                          "That is too few samples to trust. Raise --rate, or record longer.\n");
}

void advice_add(const struct session_options *options, const struct session_result *result,
                const struct profile_totals *totals, struct buffer *out)
{
    uint32_t asked_hz = options->capture.rate_hz ? options->capture.rate_hz : DEFAULT_RATE_HZ;
    if (result->facts.rate_hz && result->facts.rate_hz < asked_hz)
        buffer_printf(out, "The rate was lowered from %s Hz, which this system cannot give.\n",
                      figure_count(asked_hz).text);
    if (result->facts.note[0]) {
        text_add_printable(out, result->facts.note);
        buffer_add_string(out, text_ends_with(result->facts.note, ".") ? "\n" : ".\n");
    }

    // The reasons why walks ended are counted over the whole session, and so over all its files.
    uint64_t walks = 0;
    for (size_t i = 0; i < UNWIND_END_COUNT; i++)
        walks += result->ends[i];
    advise_on_depth(result, walks, out);
    uint64_t overwritten = nameless_weight(result->profile, was_overwritten);
    advise_on_tables(result, walks, overwritten, out);
    advise_on_switches(result, walks, out);

    uint64_t samples = weight_sum(totals->weight);
    advise_on_loss(result->profile, samples, out);
    advise_on_coverage(result, totals->weight.running, out);
    advise_on_generated_code(result->profile, samples, out);
    advise_on_overwritten_files(result->profile, overwritten, samples, out);
    advise_on_stripped_code(result->profile, samples, out);
    advise_on_few_samples(options, result, samples, out);
}
