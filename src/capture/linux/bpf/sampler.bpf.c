// Runs in the kernel. On each tick of a processor's timer it drops any task that is not the
// target's, before reading memory, and otherwise copies the registers and the live user stack.
// Each program runs on the task that it reports, but for the one being switched in or woken.
#include "capture/linux/bpf/chain.bpf.h"
#include "capture/linux/bpf/identity.bpf.h"
#include "capture/linux/bpf/left_stacks.bpf.h"
#include "capture/linux/bpf/stack_extent.bpf.h"
#include "capture/linux/bpf/thread_pointer.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    SMALL_PIECE_BYTES = 12 << 10,
    LARGE_PIECE_BYTES = 32 << 10,
    PAUSE_FRACTION = 10,          // copying may take one part in this many of a thread's time
    CHEAP_STACK_BYTES = 16 << 10, // a smaller stack is copied on every tick
    CHEAP_BYTES_PER_NS = 2,       // and so is one whose copy, even at this speed, is soon done
    BULKY_STACK_BYTES = 64 << 10,
    READING_NS_PER_BYTE = 4, // the rest after a bulky one, so that the reader can keep up
    LATE_READER_FACTOR = 4,  // and how much longer that is while the ring is crowded
    MOST_NS_PER_PAGE = 8000, // beyond this the virtual processor was descheduled
    MOST_NS_PER_CHAIN_STEP = 40,
    MOST_NS_PER_CHAIN_READ = 1000,
    PACED_THREAD_COUNT = 4096,
};

// How often a thread's stack may be copied.
struct pace {
    __u32 stride; // in ticks
    __u32 skipped;
    __u64 chain_memo;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PACED_THREAD_COUNT);
    __type(key, __u32);
    __type(value, struct pace);
} paces SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, KERNEL_CHAIN_DEPTH * sizeof(__u64));
} kernel_chains SEC(".maps");

// Copying chains adds a third to the time that loading takes. So the programs that do it are loaded
// only once an interpreter or a stack plan turns up, and the plain ones then hand over to them
// through these.
struct successor_map {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
};

struct successor_map tick_successor SEC(".maps");

// What is to be sent about the current task.
struct request {
    struct record_head head;
    struct extent extent;
    const __u64 *registers; // both in the kernel's memory
    const __u64 *kernel_chain;
    __u64 kernel_depth;
    __u64 thread_pointer;
    struct chain_summary chain;
    __u64 most_chain_ns; // that its copy can have taken
    __u64 left_size;     // of the stacks that the thread has left
};

static __always_inline __u64 ring_backlog(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

static __always_inline bool ring_is_crowded(void)
{
    return ring_backlog() > 2 * settings.wake_bytes;
}

static __always_inline __u64 wake_flag(void)
{
    return ring_backlog() >= settings.wake_bytes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

// A stack is copied in large pieces until one fails, and from there page by page.
//
// The size so far is kept in the record, whose contents the verifier does not track. Linux 6.12
// checks a loop until its state repeats, which it never would with a growing count on the stack.
struct copy {
    struct bpf_dynptr *whole;
    struct stack_record *record;
    __u64 start_addr;
    __u64 size;
    bool end_is_known;
    bool by_pages;
    bool has_holes;
};

// The verifier must know the size of the room that a read goes to.
static __always_inline long read_into(const struct copy *copy, __u64 done_size, __u64 size,
                                      const __u32 room_size)
{
    void *room = bpf_dynptr_data(copy->whole, sizeof(struct stack_record) + done_size, room_size);
    if (!room)
        return -1;
    CLAMP(size, room_size);
    long failed = bpf_probe_read_user(room, size, (void *)(copy->start_addr + done_size));
    if (failed)
        *(__u64 *)room = HOLE_MARK;
    return failed;
}

static __always_inline __u64 room_for(__u64 size)
{
    if (size <= STACK_PAGE_SIZE)
        return STACK_PAGE_SIZE;
    return size <= SMALL_PIECE_BYTES ? SMALL_PIECE_BYTES : LARGE_PIECE_BYTES;
}

static long copy_piece(__u32 step, struct copy *copy)
{
    __u64 done_size = copy->record->stack_size;
    __u64 size = LARGE_PIECE_BYTES;
    if (copy->by_pages)
        size = STACK_PAGE_SIZE - (copy->start_addr + done_size) % STACK_PAGE_SIZE;
    if (size > copy->size - done_size)
        size = copy->size - done_size;
    long failed;
    if (size <= STACK_PAGE_SIZE)
        failed = read_into(copy, done_size, size, STACK_PAGE_SIZE);
    else if (size <= SMALL_PIECE_BYTES)
        failed = read_into(copy, done_size, size, SMALL_PIECE_BYTES);
    else
        failed = read_into(copy, done_size, size, LARGE_PIECE_BYTES);
    if (failed && !copy->by_pages) {
        copy->by_pages = true;
        return 0;
    }
    // With no known end, the first hole is taken for it, but for a red zone or a frame so new that
    // nothing has touched it.
    if (failed && !copy->end_is_known && step > 1)
        return 1;
    if (failed)
        copy->has_holes = true;
    copy->record->stack_size = done_size + size;
    return done_size + size >= copy->size;
}

static __always_inline void copy_stack(struct bpf_dynptr *whole, struct stack_record *record,
                                       const struct extent *extent)
{
    struct copy copy = {
        .whole = whole,
        .record = record,
        .start_addr = extent->start_addr,
        .size = extent->end_addr - extent->start_addr,
        .end_is_known = extent->end_is_known,
        .by_pages = !extent->end_is_known,
    };
    if (copy.size)
        bpf_loop(copy.size / STACK_PAGE_SIZE + 3, copy_piece, &copy, 0);
    record->stack_addr = copy.start_addr;
    if (copy.has_holes)
        record->head.flags |= RECORD_HAS_HOLES;
}

// Gives 0 if the ring is full.
GLOBAL int send(const struct request *request)
{
    if (!request)
        return 0;
    __u64 size = request->extent.end_addr - request->extent.start_addr;
    __u64 last_size = size % LARGE_PIECE_BYTES;
    __u64 room_size = size - last_size + room_for(last_size) + STACK_PAGE_SIZE;
    __u64 now_ns = bpf_ktime_get_ns();
    struct bpf_dynptr whole;
    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct stack_record) + room_size, 0, &whole);
    struct stack_record *record = bpf_dynptr_data(&whole, 0, sizeof *record);
    if (!record) { // the reservation failed, so there is nothing to discard but the verifier's
                   // claim
        bpf_ringbuf_discard_dynptr(&whole, BPF_RB_NO_WAKEUP);
        return 0;
    }
    record->head = request->head;
    record->head.time_ns = now_ns;
    record->stack_size = 0;
    record->kernel_depth = request->kernel_depth;
    record->thread_pointer = request->thread_pointer;
    record->chain = request->chain;
    __u64 chain_size = request->kernel_depth * sizeof(__u64);
    CLAMP(chain_size, sizeof record->kernel_chain);
    bpf_probe_read_kernel(record->kernel_chain, chain_size, request->kernel_chain);
    bpf_probe_read_kernel(record->registers, SAVED_WORDS * sizeof(__u64), request->registers);
    copy_stack(&whole, record, &request->extent);
    __u64 flag = wake_flag();
    if (request->head.flags & RECORD_HAS_NEW_CODE)
        flag = BPF_RB_FORCE_WAKEUP;
    bpf_ringbuf_submit_dynptr(&whole, flag);
    return 1;
}

static __always_inline bool send_head(struct record_head *head)
{
    head->time_ns = bpf_ktime_get_ns();
    return bpf_ringbuf_output(&ring, head, sizeof *head, wake_flag()) == 0;
}

// Notes the current task's registers. False if it has no user stack.
static __always_inline bool look_at_task(struct request *request, struct user_task *user)
{
    struct task_struct *task = bpf_get_current_task_btf();
    user->task = task;
    user->registers = (const __u64 *)bpf_task_pt_regs(task);
    user->flags = TYPED_FIELD(__u32, task, TASK_FLAGS);
    user->mm = word_field((__u64)task, TASK_MM);
    request->registers = user->registers;
    if (user->flags & PF_EXITING)
        request->head.flags |= RECORD_EXITING;
    // No memory: it is exiting. No code yet: an exec is loading it. No pc: an io_uring worker.
    return !(user->flags & PF_KTHREAD) && user->mm && word_field(user->mm, MM_END_CODE) &&
           user->registers[SAVED_PC];
}

// Finds the user stack, if there is one. On an alternate signal stack, that is put in `signal`,
// and the request gets the stack that the signal interrupted. Gives 0.
GLOBAL int find_stacks(struct request *request, struct extent *signal)
{
    struct user_task user;
    if (!request || !signal || !look_at_task(request, &user))
        return 0;
    request->head.flags |= RECORD_HAS_USER;
    request->thread_pointer = find_thread_pointer(&user);
    __u64 sp = user.registers[SAVED_SP];
    struct context_search search = { .base_addr =
                                         TYPED_FIELD(__u64, user.task, TASK_SIGNAL_STACK_BASE),
                                     .size =
                                         TYPED_FIELD(__u64, user.task, TASK_SIGNAL_STACK_SIZE) };
    if (sp - search.base_addr < search.size) {
        __u64 end_addr = search.base_addr + search.size;
        search.is_32_bit = IS_32_BIT_MODE(saved_register(&user, SAVED_MODE));
        __u64 other_sp = interrupted_sp(&search);
        if (!other_sp || end_addr - sp > SIDE_STACK_BYTES - 2 * RED_ZONE_SIZE) {
            set_extent(&request->extent, sp, end_addr, settings.stack_limit_bytes);
            return 0;
        }
        set_extent(signal, sp, end_addr, SIDE_STACK_BYTES);
        request->head.flags |= RECORD_HAS_SIGNAL_STACK;
        sp = other_sp;
    }
    __u64 end_addr = stack_end(&user, sp);
    set_extent(&request->extent, sp, end_addr,
               end_addr ? settings.stack_limit_bytes : settings.unknown_stack_bytes);
    return 0;
}

static __always_inline bool send_stacks(const struct request *request, const struct extent *signal)
{
    if (request->head.flags & RECORD_HAS_SIGNAL_STACK) {
        struct request first = { request->head, *signal, request->registers };
        first.head.kind = RECORD_SIGNAL_STACK;
        if (!send(&first))
            return false;
    }
    return send(request);
}

static __always_inline struct pace *pace_of(__u32 tid)
{
    struct pace *pace = bpf_map_lookup_elem(&paces, &tid);
    if (pace)
        return pace;
    struct pace first = { 0 };
    bpf_map_update_elem(&paces, &tid, &first, BPF_ANY);
    return bpf_map_lookup_elem(&paces, &tid);
}

static __always_inline bool has_recipe(const struct sampler_memory *shared, __u32 pid)
{
    return shared->has_recipes && bpf_map_lookup_elem(&recipes, &pid);
}

// Gives 0.
GLOBAL int add_chain(struct request *request, struct pace *pace)
{
    if (!request || !pace || !(request->head.flags & RECORD_HAS_USER))
        return 0;
    struct chain_request chain = { request->head, .thread_pointer = request->thread_pointer,
                                   .memo = pace->chain_memo };
    bpf_probe_read_kernel(&chain.pinned_register, sizeof chain.pinned_register,
                          request->registers + SAVED_PINNED);
    send_chain(&chain);
    pace->chain_memo = chain.memo;
    request->chain = chain.summary;
    request->most_chain_ns =
        chain.step_count * MOST_NS_PER_CHAIN_STEP + chain.read_count * MOST_NS_PER_CHAIN_READ;
    if (chain.has_new_code)
        request->head.flags |= RECORD_HAS_NEW_CODE;
    return 0;
}

// Sends one of the stacks that the thread has left, and gives 0. It borrows the request, since a
// second one would pass the kernel's limit on a program's stack.
GLOBAL int send_left_stack(struct request *request, __u32 index)
{
    struct search_run *run = request ? search_run_for(&request->head) : NULL;
    struct user_task user;
    if (!run || !look_at_task(request, &user))
        return 0;
    struct left_stack stack = run->search.found.items[index % MAX_LEFT_STACKS];
    __u64 end_addr = stack.end_addr ? stack.end_addr : stack_end(&user, stack.start_addr);
    run->own_extent = request->extent;
    __u16 own_kind = request->head.kind;
    set_extent(&request->extent, stack.start_addr, end_addr,
               end_addr ? settings.stack_limit_bytes : settings.unknown_stack_bytes);
    request->head.kind = RECORD_LEFT_STACK;
    request->left_size += request->extent.end_addr - request->extent.start_addr;
    send(request);
    request->head.kind = own_kind;
    request->extent = run->own_extent;
    return 0;
}

struct left_loop {
    struct request *request;
};

static long take_left_stack(__u32 index, struct left_loop *loop)
{
    send_left_stack(loop->request, index);
    return 0;
}

// Follows the process's stack plan, if it has one. That may tell where the request's own stack
// ends. Gives the number of stacks that the thread has left.
GLOBAL int find_left_stacks(struct request *request)
{
    struct search_run *run = request ? search_run_for(&request->head) : NULL;
    if (!run || !(request->head.flags & RECORD_HAS_USER))
        return 0;
    struct stack_search *search = &run->search;
    search->sp = request->extent.start_addr + RED_ZONE_SIZE;
    search->thread_pointer = request->thread_pointer;
    search->state_register = read_word((__u64)(request->registers + SAVED_PINNED));
    search->tid = request->head.tid;
    if (!follow_plan(search, request->head.pid))
        return 0;
    if (search->found.current_end_addr)
        set_extent(&request->extent, search->sp, search->found.current_end_addr,
                   settings.stack_limit_bytes);
    run->record =
        (struct left_stacks_record){ request->head, search->found.plan_id, search->found.go };
    run->record.head.kind = RECORD_LEFT_STACKS;
    run->record.head.time_ns = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&ring, &run->record, sizeof run->record, BPF_RB_NO_WAKEUP) != 0)
        return 0;
    request->head.flags |= RECORD_HAS_LEFT_STACKS;
    return search->found.count;
}

// What the programs that are loaded later add to a request.
static __always_inline void add_runtime_data(struct request *request, struct pace *pace)
{
    if (settings.copies_chains)
        add_chain(request, pace);
    struct left_loop loop = { request };
    if (settings.follows_plans)
        bpf_loop(find_left_stacks(request), take_left_stack, &loop, 0);
}

// The time that must pass before a copy like the one begun at `began_ns` is made again.
static __always_inline __u64 rest_after_copy(const struct request *request, __u64 began_ns)
{
    const struct extent *extent = &request->extent;
    __u64 size = extent->end_addr - extent->start_addr;
    __u64 page_count = (size + request->left_size) / STACK_PAGE_SIZE + 1;
    __u64 cost_ns = bpf_ktime_get_ns() - began_ns;
    __u64 most_ns = page_count * MOST_NS_PER_PAGE + request->most_chain_ns;
    if (cost_ns > most_ns)
        cost_ns = most_ns;
    __u64 rest_ns = cost_ns * PAUSE_FRACTION;
    __u64 reading_ns =
        extent->end_is_known && size > BULKY_STACK_BYTES ? size * READING_NS_PER_BYTE : 0;
    if (reading_ns && ring_is_crowded())
        reading_ns *= LATE_READER_FACTOR;
    return rest_ns > reading_ns ? rest_ns : reading_ns;
}

static __always_inline void walk_kernel_stack(void *context, struct request *request)
{
    __u32 first = 0;
    __u64 *chain = bpf_map_lookup_elem(&kernel_chains, &first);
    long size = chain ? bpf_get_stack(context, chain, KERNEL_CHAIN_DEPTH * sizeof *chain, 0) : 0;
    request->kernel_chain = chain;
    request->kernel_depth = size > 0 ? size / sizeof *chain : 0;
}

static __always_inline bool needs_pacing(const struct extent *extent)
{
    __u64 size = extent->end_addr - extent->start_addr;
    return size > BULKY_STACK_BYTES ||
           (size > CHEAP_STACK_BYTES &&
            size > settings.period_ns / PAUSE_FRACTION * CHEAP_BYTES_PER_NS);
}

// An even stride could keep step with a loop, and find it in one place every time. So it varies
// by up to a half either way.
static __always_inline __u32 stride_for(__u64 rest_ns)
{
    __u32 mean = rest_ns / settings.period_ns + 1;
    __u32 spread = mean / 2;
    return mean - spread + bpf_get_prandom_u32() % (2 * spread + 1);
}

// Ticks that find a large stack or a long chain are thinned out, and the ones taken stand for those
// skipped.
static __always_inline int take_tick(const __u64 *interrupted, const bool with_chain)
{
    struct sampler_memory *shared = shared_memory();
    struct request request = { .head = { .kind = RECORD_TICK, .value = 1 } };
    if (!shared || !identify_current(shared, &request.head))
        return 0;
    if (!with_chain && has_recipe(shared, request.head.pid))
        bpf_tail_call((void *)interrupted, &tick_successor, 0);
    struct extent signal = { 0 };
    find_stacks(&request, &signal);
    struct pace *pace =
        with_chain || needs_pacing(&request.extent) ? pace_of(request.head.tid) : NULL;
    __u64 began_ns = 0;
    if (pace) {
        if (++pace->skipped < pace->stride)
            return 0;
        request.head.value = pace->skipped;
        pace->skipped = 0;
        began_ns = bpf_ktime_get_ns();
        if (with_chain)
            add_runtime_data(&request, pace);
    }
    if ((__s64)interrupted[SAVED_PC] < 0)
        walk_kernel_stack((void *)interrupted, &request);
    if (!send_stacks(&request, &signal))
        __sync_fetch_and_add(&shared->lost_samples, request.head.value);
    else if (pace)
        pace->stride = stride_for(rest_after_copy(&request, began_ns));
    return 0;
}

SEC("perf_event")
int on_tick(const __u64 *interrupted)
{
    return take_tick(interrupted, false);
}

SEC("perf_event")
int on_script_tick(const __u64 *interrupted)
{
    return take_tick(interrupted, true);
}

// These build on all of the above.
// clang-format off
#include "capture/linux/bpf/waits.bpf.h"
#include "capture/linux/bpf/processes.bpf.h"
#include "capture/linux/bpf/tracepoint.bpf.h"
// clang-format on
