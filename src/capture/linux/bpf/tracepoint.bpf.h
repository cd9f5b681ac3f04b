// The programs for `--event SYSTEM:NAME`, which run in place of those for ticks. Every hit is a
// sample, with no thinning, so that the counts are exact. sampler.bpf.c includes this at its end.
#pragma once

// Any other answer would hide the hit from every other perf event on the machine.
enum { PASS_HIT_ON = 1 };

static __always_inline int take_hit(void *context, const bool with_chain)
{
    struct sampler_memory *shared = shared_memory();
    struct request request = { .head = { .kind = RECORD_TICK, .value = 1 } };
    if (!shared || !shared->takes_hits || !identify_current(shared, &request.head))
        return PASS_HIT_ON;
    if (!with_chain && has_recipe(shared, request.head.pid))
        bpf_tail_call(context, &tick_successor, 0);
    struct extent signal = { 0 };
    find_stacks(&request, &signal);
    if (with_chain)
        add_runtime_data(&request, pace_of(request.head.tid));
    if (settings.trigger == TRIGGER_TRACEPOINT)
        walk_kernel_stack(context, &request);
    if (!send_stacks(&request, &signal))
        __sync_fetch_and_add(&shared->lost_samples, 1);
    return PASS_HIT_ON;
}

SEC("tracepoint")
int on_hit(void *context)
{
    return take_hit(context, false);
}

SEC("tracepoint")
int on_script_hit(void *context)
{
    return take_hit(context, true);
}
