// The programs that follow a process's fork, exec and exit. A part of sampler.bpf.c.
#pragma once

// A worker may be gone before the loader has heard of it.
static __always_inline void inherit_recipe(__u32 parent_pid, __u32 pid)
{
    const struct installed_recipe *recipe = bpf_map_lookup_elem(&recipes, &parent_pid);
    if (recipe)
        bpf_map_update_elem(&recipes, &pid, recipe, BPF_ANY);
}

SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
    __u64 parent = arguments[0];
    __u64 child = arguments[1];
    struct sampler_memory *shared = shared_memory();
    if (!shared || int_field(child, TASK_PID) != int_field(child, TASK_TGID))
        return 0;
    __u32 pid = visible_id(shared, child);
    __u64 bit = 1ULL << pid % PIDS_PER_WORD;
    __u32 parent_pid = visible_pid(shared, parent);
    if (pid && settings.follow_children && is_followed(shared, parent_pid)) {
        __sync_fetch_and_or(word_of(shared, pid), bit);
        if (shared->has_recipes)
            inherit_recipe(parent_pid, pid);
    } else if (*word_of(shared, pid) & bit) {
        __sync_fetch_and_and(word_of(shared, pid), ~bit);
    }
    return 0;
}

static __always_inline void send_arguments(const struct record_head *head, __u64 start_addr,
                                           __u64 size, const __u32 room_size)
{
    __u64 now_ns = bpf_ktime_get_ns();
    struct record_head *record = bpf_ringbuf_reserve(&ring, sizeof *record + room_size, 0);
    if (!record)
        return;
    *record = *head;
    record->time_ns = now_ns;
    CLAMP(size, room_size);
    if (bpf_probe_read_user(record + 1, size, (void *)start_addr) == 0)
        record->value = size;
    bpf_ringbuf_submit(record, wake_flag());
}

// The new program has not run yet, so its arguments are as it was given them.
SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
    struct sampler_memory *shared = shared_memory();
    struct record_head head = { .kind = RECORD_ARGUMENTS };
    if (!shared || !identify_current(shared, &head))
        return 0;
    __u64 mm = word_field(bpf_get_current_task(), TASK_MM);
    __u64 start_addr = word_field(mm, MM_ARG_START);
    __u64 size = word_field(mm, MM_ARG_END) - start_addr;
    if (size <= USUAL_ARGUMENTS_ROOM)
        send_arguments(&head, start_addr, size, USUAL_ARGUMENTS_ROOM);
    else
        send_arguments(&head, start_addr, size, LARGEST_ARGUMENTS_ROOM);
    return 0;
}

// Since Linux 6.16 an exit is announced before the memory goes, so a stack can say who called it.
// Only a small and plain one is taken: the general way would add a third to the time that loading
// takes.
static __always_inline bool send_last_stack(struct request *request)
{
    struct user_task user;
    if (!look_at_task(request, &user))
        return false;
    __u64 sp = user.registers[SAVED_SP];
    __u64 end_addr = stack_end(&user, sp);
    if (!end_addr || end_addr - sp > LARGE_PIECE_BYTES)
        return false;
    request->head.time_ns = bpf_ktime_get_ns();
    struct stack_record *record = bpf_ringbuf_reserve(&ring, sizeof *record + LARGE_PIECE_BYTES, 0);
    if (!record)
        return false;
    __u64 size = end_addr - sp;
    CLAMP(size, LARGE_PIECE_BYTES);
    record->head = request->head;
    if (bpf_probe_read_user(record->stack, size, (void *)sp) == 0)
        record->head.flags |= RECORD_HAS_USER;
    record->stack_addr = sp;
    record->stack_size = size;
    record->thread_pointer = 0;
    record->chain.recipe_id = 0;
    bpf_probe_read_kernel(record->registers, SAVED_WORDS * sizeof(__u64), user.registers);
    bpf_ringbuf_submit(record, wake_flag());
    return true;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
    __u64 task = bpf_get_current_task();
    struct sampler_memory *shared = shared_memory();
    struct request request = { .head.kind = RECORD_EXIT };
    if (!shared || !identify(shared, task, &request.head))
        return 0;
    __u64 group = word_field(task, TASK_SIGNAL);
    if (int_field(group, SIGNAL_LIVE) != 0)
        return 0;
    request.head.value = int_field(group, SIGNAL_EXIT_CODE);
    if (!send_last_stack(&request))
        send_head(&request.head);
    return 0;
}
