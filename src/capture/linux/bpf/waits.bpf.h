// The programs for --wall: they report context switches and wake-ups. It is a part of
// sampler.bpf.c. The loader leaves out these programs and their maps unless waiting counts.
#pragma once

enum {
    WATCHED_THREAD_COUNT = 16384,
    SWITCH_COPY_BURST = 8,          // in periods
    WAKER_COPY_BURST_NS = 20000000, // of rest, so a tenth of that in copying
};

struct wait_state {
    __u64 blocked_ns;  // 0 unless it has blocked, and has not been woken
    __u64 woken_ns;    // 0 unless it has been woken, and has not had a processor since
    __u64 copy_due_ns; // when its copies so far will have been paid for
    __u32 tid;
    bool has_stack; // its switch out brought one
};

// By the address of a target's task, which a wake-up gives with no read.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, WATCHED_THREAD_COUNT);
    __type(key, __u64);
    __type(value, struct wait_state);
} wait_states SEC(".maps");

// When each processor's copies of wakers will have been paid for.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64));
} waker_paces SEC(".maps");

struct successor_map switch_successor SEC(".maps");
struct successor_map waking_successor SEC(".maps");

static __always_inline struct wait_state *add_wait_state(__u64 task, struct wait_state first)
{
    bpf_map_update_elem(&wait_states, &task, &first, BPF_ANY);
    return bpf_map_lookup_elem(&wait_states, &task);
}

// At its last switch, since any process may get its address next.
static __always_inline void forget_task(__u64 task)
{
    bpf_map_delete_elem(&wait_states, &task);
}

static __always_inline void pay_for_copy(__u64 *due_ns, __u64 now_ns, __u64 rest_ns)
{
    *due_ns = (*due_ns > now_ns ? *due_ns : now_ns) + rest_ns;
}

// A plain limit would pick the first switch after some moment, and so favour the waits that follow
// long ones. Instead the chance of a copy halves with each period that is owed beyond a burst.
static __always_inline bool is_chosen_for_copy(__u64 due_ns, __u64 now_ns)
{
    __u64 free_until_ns = now_ns + SWITCH_COPY_BURST * settings.period_ns;
    if (due_ns <= free_until_ns)
        return true;
    __u64 halvings = (due_ns - free_until_ns) / settings.period_ns + 1;
    return halvings < 32 && bpf_get_prandom_u32() >> (32 - halvings) == 0;
}

// A thread's memory can be read only as it leaves, before we know how long it will wait. So each
// thread may have about one copy a period, and the reader fetches the long waits that get none.
static __always_inline bool send_switch_with_stack(void *context, struct request *request,
                                                   struct wait_state *state, __u64 now_ns,
                                                   const bool with_chain)
{
    if (!is_chosen_for_copy(state->copy_due_ns, now_ns) || ring_is_crowded())
        return false;
    struct extent signal = { 0 };
    find_stacks(request, &signal);
    if (!(request->head.flags & RECORD_HAS_USER))
        return false;
    if (with_chain)
        add_runtime_data(request, pace_of(request->head.tid));
    if (!(request->head.flags & RECORD_PREEMPTED))
        walk_kernel_stack(context, request);
    if (!send_stacks(request, &signal))
        return false;
    __u64 rest_ns = rest_after_copy(request, now_ns);
    pay_for_copy(&state->copy_due_ns, now_ns,
                 rest_ns > settings.period_ns ? rest_ns : settings.period_ns);
    return true;
}

// False if the switch out has yet to be sent, as a bare head.
static __always_inline bool take_leaving(const __u64 *arguments, struct request *request,
                                         const bool with_chain)
{
    __u64 task = arguments[1];
    __u32 task_state = int_field(task, TASK_STATE);
    bool is_preempted = arguments[0] || task_state == TASK_RUNNING;
    request->head.flags = is_preempted ? RECORD_PREEMPTED : 0;
    if (task_state == TASK_DEAD) {
        forget_task(task);
        return false;
    }
    struct wait_state *state = bpf_map_lookup_elem(&wait_states, &task);
    if (!state)
        state = add_wait_state(task, (struct wait_state){ 0 });
    if (!state)
        return false;
    __u64 now_ns = request->head.time_ns;
    state->tid = request->head.tid;
    state->blocked_ns = is_preempted ? 0 : now_ns;
    state->has_stack = true; // another processor may wake it during the copy
    state->has_stack =
        send_switch_with_stack((void *)arguments, request, state, now_ns, with_chain);
    return state->has_stack;
}

static __always_inline void add_ready_time(struct wait_state *state, struct record_head *head)
{
    if (state->woken_ns) {
        __u64 units = head->time_ns > state->woken_ns
                          ? (head->time_ns - state->woken_ns) / READY_TIME_UNIT_NS
                          : 0;
        head->flags = RECORD_WOKEN;
        head->value = units > ~0U ? ~0U : units;
    }
    state->blocked_ns = state->woken_ns = 0;
}

static __always_inline void send_switch_heads(struct sampler_memory *shared,
                                              struct record_head *heads, const __u32 count)
{
    if (bpf_ringbuf_output(&ring, heads, count * sizeof *heads, wake_flag()) != 0 &&
        !shared->lost_switch_ns)
        shared->lost_switch_ns = heads->time_ns;
}

// Sends the switch in, if `coming` is the target's, in one record with `out`, which may be NULL.
// Gives 0. It has a frame of its own, since Linux 6.1 counts a caller's whole frame towards the
// limit on a program's stack, which the copy of a chain only just meets.
GLOBAL int send_bare_switch(const struct record_head *out, __u64 coming)
{
    struct sampler_memory *shared = shared_memory();
    if (!shared)
        return 0;
    struct record_head heads[2] = { [1].kind = RECORD_SWITCH_IN };
    struct record_head *in = &heads[1];
    if (out) {
        heads[0] = *out;
        heads[0].flags &= RECORD_PREEMPTED;
    }
    struct wait_state *state = bpf_map_lookup_elem(&wait_states, &coming);
    if (!state && !identify(shared, coming, in)) {
        if (out)
            send_switch_heads(shared, heads, 1);
        return 0;
    }
    in->time_ns = out ? out->time_ns : bpf_ktime_get_ns();
    if (state) {
        in->tid = state->tid;
        add_ready_time(state, in);
    }
    heads[0].flags |= RECORD_HAS_SWITCH_IN;
    if (out)
        send_switch_heads(shared, heads, 2);
    else
        send_switch_heads(shared, in, 1);
    return 0;
}

static __always_inline int take_switch(const __u64 *arguments, const bool with_chain)
{
    struct sampler_memory *shared = shared_memory();
    struct request out = { .head.kind = RECORD_SWITCH_OUT };
    if (shared && identify_current(shared, &out.head)) {
        if (!with_chain && has_recipe(shared, out.head.pid))
            bpf_tail_call((void *)arguments, &switch_successor, 0);
        out.head.time_ns = bpf_ktime_get_ns();
        if (!take_leaving(arguments, &out, with_chain)) {
            send_bare_switch(&out.head, arguments[2]);
            return 0;
        }
    } else if (settings.in_pid_namespace && int_field(arguments[1], TASK_STATE) == TASK_DEAD) {
        forget_task(arguments[1]); // it may have lost its ids already
    }
    send_bare_switch(NULL, arguments[2]);
    return 0;
}

SEC("raw_tp/sched_switch")
int on_switch(const __u64 *arguments)
{
    return take_switch(arguments, false);
}

SEC("raw_tp/sched_switch")
int on_script_switch(const __u64 *arguments)
{
    return take_switch(arguments, true);
}

// Of a task that is not the target's, only the return addresses on the kernel's stack are sent.
// The reader needs those to tell whether an interrupt was at work.
static __always_inline bool send_waker(void *context, struct request *request, __u64 now_ns,
                                       const bool with_chain)
{
    __u32 first = 0;
    __u64 *due_ns = bpf_map_lookup_elem(&waker_paces, &first);
    if (!due_ns || *due_ns > now_ns + WAKER_COPY_BURST_NS || ring_is_crowded())
        return false;
    struct extent signal = { 0 };
    request->head.flags = RECORD_HAS_WAKER;
    if (request->head.pid) {
        find_stacks(request, &signal);
        if (with_chain)
            add_runtime_data(request, pace_of(request->head.tid));
    } else if (int_field(bpf_get_current_task(), TASK_FLAGS) & PF_KTHREAD) {
        request->head.flags |= RECORD_BY_KERNEL_THREAD;
    }
    walk_kernel_stack(context, request);
    if (!send_stacks(request, &signal))
        return false;
    pay_for_copy(due_ns, now_ns, rest_after_copy(request, now_ns));
    return true;
}

// NULL if the task is not the target's. One that has no state has been blocked since before we
// came.
static __always_inline struct wait_state *find_woken(struct sampler_memory *shared, __u64 task)
{
    struct wait_state *state = bpf_map_lookup_elem(&wait_states, &task);
    struct record_head head;
    if (state || !identify(shared, task, &head))
        return state;
    return add_wait_state(task, (struct wait_state){ .blocked_ns = 1, .tid = head.tid });
}

// It runs on the waker. A wait that can have no sample gets no record: its switch in tells the
// time.
static __always_inline int take_waking(const __u64 *arguments, const bool with_chain)
{
    struct sampler_memory *shared = shared_memory();
    struct wait_state *state = shared ? find_woken(shared, arguments[0]) : NULL;
    if (!state)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    state->woken_ns = now_ns;
    if (!state->blocked_ns ||
        (!state->has_stack && now_ns < state->blocked_ns + settings.period_ns))
        return 0;
    struct request request = { .head = { .kind = RECORD_WAKEUP, .value = state->tid } };
    if (!identify_current(shared, &request.head))
        request.head.pid = request.head.tid = 0;
    else if (!with_chain && has_recipe(shared, request.head.pid))
        bpf_tail_call((void *)arguments, &waking_successor, 0);
    state->blocked_ns = 0;
    if (!send_waker((void *)arguments, &request, now_ns, with_chain)) {
        request.head.flags = 0;
        send_head(&request.head);
    }
    return 0;
}

SEC("raw_tp/sched_waking")
int on_waking(const __u64 *arguments)
{
    return take_waking(arguments, false);
}

SEC("raw_tp/sched_waking")
int on_script_waking(const __u64 *arguments)
{
    return take_waking(arguments, true);
}
