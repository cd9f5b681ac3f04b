// Judges a profile of the built-in workload.
//
// Frames are recognised by their addresses, never by their names. So the names are a separate
// check, and the rest still works in a stripped program.
#include "cli/doctor/self_test.h"

#include <math.h>

#include "cli/doctor/workload.h"
#include "cli/doctor_platform.h"
#include "os/process.h"
#include "record/session.h"
#include "report/units.h"

enum {
    SMALLEST_PAGE_SIZE = 4096,
    MIN_SAMPLES = 30,
    WANTED_SAMPLES = 100,
    RECORDINGS_TO_PASS = 5, // at most
    RECORDINGS_TO_FAIL = 20,
    SAMPLES_TO_FAIL = 3000, // if these come sooner
    WHOLE_DEPTH = WORKLOAD_DEPTH + 3,
    FOREIGN = WORKLOAD_ROLE_COUNT, // the role of any other function
};

#define MAX_WRONG_SHARE 0.01

// A share may be off by this many points, and by this many standard errors on top.
#define SHARE_SLACK_POINTS 2.0
#define SHARE_SLACK_ERRORS 3.0

struct judge {
    const struct profile *profile; // the latest recording
    uint32_t module;               // our program's
    uint64_t bias; // between the addresses of this very process and the program's link addresses

    // Of all the recordings so far.
    uint64_t all_samples;
    uint64_t samples; // inside the workload
    uint64_t weight;
    uint64_t squared_weight;
    uint64_t wrong_weight;
    uint64_t part_weights[WORKLOAD_ROLE_COUNT];
};

static uint64_t own_addr(int role)
{
    return (uint64_t)(uintptr_t)workload_functions[role].code;
}

static int role_of(const struct judge *judge, const struct profile_frame *frame)
{
    for (int role = 0; role < WORKLOAD_ROLE_COUNT; role++) {
        if (frame->module == judge->module && frame->function_addr + judge->bias == own_addr(role))
            return role;
    }
    return FOREIGN;
}

static const struct profile_frame *frame_of(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

// Any leaf that can be workload_spin tells where our program lies, since programs move by whole
// pages. A majority vote among them keeps out a chance match.
static void locate_program(struct judge *judge)
{
    const struct profile *profile = judge->profile;
    uint64_t lead = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_frame *leaf = frame_of(profile, profile->samples.items[i].stack);
        uint64_t bias = own_addr(WORKLOAD_SPIN) - leaf->function_addr;
        if (leaf->function_addr == 0 || bias % SMALLEST_PAGE_SIZE != 0)
            continue;
        if (lead == 0) {
            judge->module = leaf->module;
            judge->bias = bias;
        }
        lead += leaf->module == judge->module && bias == judge->bias ? 1 : UINT64_MAX;
    }
}

static bool fits_at(int role, size_t depth)
{
    if (depth == 0)
        return role == WORKLOAD_RUN;
    if (depth <= WORKLOAD_DEPTH)
        return role == WORKLOAD_DESCEND;
    if (depth == WORKLOAD_DEPTH + 1)
        return workload_functions[role].percent > 0;
    return role == WORKLOAD_SPIN;
}

static void judge_sample(struct judge *judge, const struct profile_sample *sample)
{
    const struct profile *profile = judge->profile;
    int roles[WHOLE_DEPTH]; // leaf first
    size_t count = 0;
    size_t outer_count = 0; // of other frames since the latest of the workload's
    bool is_right = true;
    for (uint32_t stack = sample->stack; stack != NO_INDEX;
         stack = profile->stacks.items[stack].parent) {
        int role = role_of(judge, frame_of(profile, stack));
        uint32_t frame = profile->stacks.items[stack].frame;
        if (frame == PROFILE_TRUNCATED_FRAME || profile_frame_is_gap(profile, frame))
            is_right = false;
        if (role == FOREIGN)
            outer_count += count > 0;
        else if (count == WHOLE_DEPTH || outer_count > 0)
            is_right = false;
        else
            roles[count++] = role;
    }
    if (count == 0)
        return;
    for (size_t depth = 0; depth < count; depth++)
        is_right = is_right && fits_at(roles[count - 1 - depth], depth);
    for (size_t i = 0; i < count; i++)
        judge->part_weights[roles[i]] += sample->weight;
    judge->samples++;
    judge->weight += sample->weight;
    judge->squared_weight += sample->weight * sample->weight;
    if (!is_right || outer_count == 0) // main must be above it
        judge->wrong_weight += sample->weight;
}

static const char *verdict(bool is_right)
{
    return is_right ? "right" : "WRONG";
}

static bool has_right_stacks(const struct judge *judge)
{
    return (double)judge->wrong_weight <= MAX_WRONG_SHARE * (double)judge->weight;
}

static bool report_stacks(const struct judge *judge)
{
    bool is_right = has_right_stacks(judge);
    doctor_line("stacks", "%s: %s of %s samples have every caller, up to the root",
                verdict(is_right),
                figure_share(judge->weight - judge->wrong_weight, judge->weight).text,
                figure_count(judge->samples).text);
    return is_right;
}

static bool note_workload_symbol(void *context, const struct image_symbol *symbol)
{
    bool *found = context;
    *found = strcmp(symbol->name, workload_functions[WORKLOAD_SPIN].name) == 0;
    return !*found;
}

static bool is_stripped(const char *program)
{
    struct image *image;
    bool has_symbol = false;
    if (image_open(NULL, program, ARCH_UNKNOWN, NULL, &image) != HST_OK)
        return false;
    image_visit_symbols(image, note_workload_symbol, &has_symbol);
    image_release(image);
    return !has_symbol;
}

static bool report_names(const struct judge *judge, const char *program)
{
    const struct profile *profile = judge->profile;
    bool may_be_nameless = is_stripped(program);
    bool has_nameless = false;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        int role = role_of(judge, frame);
        if (role == FOREIGN)
            continue;
        const struct profile_function *function =
            &profile->functions.items[profile_locations(profile, frame)->function];
        const char *name = profile_string(profile, function->name);
        if (function->nameless && may_be_nameless) {
            has_nameless = true;
        } else if (strcmp(name, workload_functions[role].name) != 0) {
            doctor_line("names", "%s: %s is called %s", verdict(false),
                        workload_functions[role].name, name);
            return false;
        }
    }
    if (has_nameless)
        doctor_line("names", "not checked: this program has been stripped of its names");
    else
        doctor_line("names", "%s: each function of the workload has its own", verdict(true));
    return true;
}

// Where ticks are missed, a few heavy samples stand for much of the time. This is the number of
// equal samples that would be as exact (Kish's effective sample size).
static double effective_samples(const struct judge *judge)
{
    double weight = (double)judge->weight;
    return judge->weight ? weight * weight / (double)judge->squared_weight : 0;
}

static double points_of(const struct judge *judge, int part)
{
    return 100 * (double)judge->part_weights[part] / (double)judge->weight;
}

static bool has_right_shares(const struct judge *judge)
{
    for (int part = WORKLOAD_SIXTY; part <= WORKLOAD_TEN; part++) {
        double wanted = workload_functions[part].percent;
        double error = sqrt(wanted * (100 - wanted) / effective_samples(judge));
        if (fabs(points_of(judge, part) - wanted) > SHARE_SLACK_POINTS + SHARE_SLACK_ERRORS * error)
            return false;
    }
    return true;
}

static bool report_shares(const struct judge *judge)
{
    bool is_right = has_right_shares(judge);
    doctor_line("shares", "%s: %.1f%%, %.1f%% and %.1f%% for a true 60%%, 30%% and 10%%",
                verdict(is_right), points_of(judge, WORKLOAD_SIXTY),
                points_of(judge, WORKLOAD_THIRTY), points_of(judge, WORKLOAD_TEN));
    return is_right;
}

static bool report(const struct judge *judge, const char *program)
{
    if (judge->samples < MIN_SAMPLES) {
        doctor_line("samples", "%s: only %s of %s are in the workload", verdict(false),
                    figure_count(judge->samples).text, figure_count(judge->all_samples).text);
        return false;
    }
    bool stacks = report_stacks(judge);
    bool names = report_names(judge, program);
    return report_shares(judge) && stacks && names;
}

static void judge_profile(struct judge *judge, const struct profile *profile)
{
    judge->profile = profile;
    judge->module = NO_INDEX;
    judge->all_samples += profile->samples.count;
    locate_program(judge);
    for (size_t i = 0; i < profile->samples.count; i++)
        judge_sample(judge, &profile->samples.items[i]);
}

// More samples narrow the tolerance, so they clear a miss by chance and confirm a real bias. A
// starved profiler gets only about ten from a recording.
static bool needs_more_samples(const struct judge *judge, int recordings)
{
    if (judge->samples >= MIN_SAMPLES && has_right_stacks(judge) && has_right_shares(judge))
        return recordings < RECORDINGS_TO_PASS && effective_samples(judge) < WANTED_SAMPLES;
    return recordings < RECORDINGS_TO_FAIL && judge->all_samples < SAMPLES_TO_FAIL;
}

static bool record_workload(const char *program, const char *source_name,
                            struct session_result *result)
{
    const char *command[] = { program, "doctor", "--" WORKLOAD_OPTION, NULL };
    struct session_options options = { .capture.command = command, .source = source_name };
    hst_error failure;
    if (session_run(&options, &failure, result) != HST_OK) {
        doctor_line("recording", "FAILED: %s", failure.message);
        return false;
    }
    if (result->exit_status != 0)
        doctor_line("recording", "FAILED: the workload exited with %d", result->exit_status);
    return result->exit_status == 0;
}

static bool test_program(const char *program, const char *source_name)
{
    struct judge judge = { 0 };
    bool passed = false;
    bool done = false;
    for (int recordings = 1; !done; recordings++) {
        struct session_result result;
        done = !record_workload(program, source_name, &result);
        if (!done) {
            judge_profile(&judge, result.profile);
            done = !needs_more_samples(&judge, recordings);
            passed = done && report(&judge, program);
        }
        session_result_fini(&result);
    }
    return passed;
}

bool self_test_run(const char *source_name)
{
    struct buffer program = { 0 };
    bool is_found = os_executable_path(&program);
    if (!is_found)
        doctor_line("recording", "FAILED: cannot find our own program");
    bool passed = is_found && test_program(buffer_string(&program), source_name);
    buffer_fini(&program);
    return passed;
}
