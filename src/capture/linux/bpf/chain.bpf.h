// Runs a process's recipe on the current thread, and sends the chain ahead of its record, in
// pieces. A read of user memory costs far more than its bytes do, so it takes a block at a time.
#pragma once

#include "capture/linux/bpf/maps.bpf.h"
#include "runtimes/chain/machine.h"

enum { BLOCK_WORDS = 64, BLOCK_COUNT = 16, WHOLE_WORD_BITS = 64 };

struct block {
    __u64 addr; // with its low bit set, so that 0 is none
    __u64 words[BLOCK_WORDS];
};

// The verifier does not track what is in a map, so it need check only one step of the machine.
struct chain_run {
    struct machine machine;
    __u64 has_new_code;
    struct block blocks[BLOCK_COUNT];
    struct chain_record piece;
};

// A counter's tick can interrupt a switch, so each processor has one for either.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CHAIN_RUNS_PER_CPU);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct chain_run));
} chain_runs SEC(".maps");

static inline bool machine_read_word(struct machine *machine, uint64_t addr, uint64_t *word)
{
    struct chain_run *run = (struct chain_run *)machine;
    __u64 number = addr / sizeof run->blocks->words;
    struct block *block = &run->blocks[(number ^ number / BLOCK_COUNT) % BLOCK_COUNT];
    __u64 block_addr = number * sizeof block->words;
    if (block->addr != (block_addr | 1)) {
        machine->read_count++;
        block->addr = 0;
        if (bpf_probe_read_user(block->words, sizeof block->words, (void *)block_addr))
            return false;
        block->addr = block_addr | 1;
    }
    *word = block->words[addr / sizeof *word % BLOCK_WORDS];
    return true;
}

static __always_inline bool send_piece(struct chain_run *run, __u64 link_count)
{
    __u64 size = link_count * sizeof(struct chain_link);
    CLAMP(size, sizeof run->piece.links);
    run->piece.head.time_ns = bpf_ktime_get_ns();
    size += __builtin_offsetof(struct chain_record, links);
    run->piece.link_count = link_count;
    bool is_sent = bpf_ringbuf_output(&ring, &run->piece, size, BPF_RB_NO_WAKEUP) == 0;
    run->piece.first_link += link_count;
    return is_sent;
}

// Code may soon be freed, or its process exit, so the reader is woken for what it has not named.
static __always_inline void notice_code(struct chain_run *run, __u64 fingerprint)
{
    struct sampler_memory *shared = shared_memory();
    if (!shared)
        return;
    __u64 *word = &shared->seen_code[fingerprint / WHOLE_WORD_BITS % SEEN_CODE_WORDS];
    __u64 bit = 1ULL << fingerprint % WHOLE_WORD_BITS;
    if (*word & bit)
        return;
    *word |= bit; // a bit lost to another processor only costs one more wake
    run->has_new_code = true;
}

static inline bool machine_keep_link(struct machine *machine, const struct chain_link *link)
{
    struct chain_run *run = (struct chain_run *)machine;
    __u32 index = machine->link_count % LINKS_PER_PIECE;
    run->piece.links[index] = *link;
    notice_code(run, link->fingerprint);
    return index + 1 < LINKS_PER_PIECE || send_piece(run, LINKS_PER_PIECE);
}

struct chain_loop {
    struct chain_run *run;
    const struct recipe *recipe;
};

static long take_step(__u32 count, struct chain_loop *loop)
{
    return !machine_step(&loop->run->machine, loop->recipe);
}

// What is asked of a run, and how it went.
struct chain_request {
    struct record_head head;
    struct chain_summary summary;
    __u64 thread_pointer;
    __u64 pinned_register;
    __u64 memo;
    __u32 step_count;
    __u32 read_count;
    __u32 has_new_code;
};

// Gives 0.
GLOBAL int send_chain(struct chain_request *request)
{
    if (!settings.copies_chains || !request) // which spares an old verifier the rest
        return 0;
    __u32 run_number = request->head.kind != RECORD_TICK;
    struct chain_run *run = bpf_map_lookup_elem(&chain_runs, &run_number);
    __u32 pid = request->head.pid; // Linux 6.1 takes no key from an argument's memory
    const struct installed_recipe *installed = bpf_map_lookup_elem(&recipes, &pid);
    const struct sampler_memory *shared = shared_memory();
    if (!run || !installed || !installed->id || !shared)
        return 0;

    struct machine *machine = &run->machine;
    machine_start(machine);
    machine->registers[REGISTER_THREAD_POINTER] = request->thread_pointer;
    machine->registers[REGISTER_THREAD_ID] = request->head.tid;
    machine->registers[REGISTER_PINNED] = request->pinned_register;
    machine->registers[REGISTER_MEMO] = request->memo;
    __builtin_memcpy(&machine->registers[REGISTER_ARGUMENT], installed->arguments,
                     sizeof installed->arguments);
#pragma unroll
    for (unsigned i = 0; i < BLOCK_COUNT; i++)
        run->blocks[i].addr = 0;
    run->has_new_code = false;
    run->piece.head = (struct record_head){ .kind = RECORD_CHAIN };
    run->piece.run = bpf_get_smp_processor_id() * CHAIN_RUNS_PER_CPU + run_number;
    run->piece.first_link = 0;
    request->summary.recipe_id = installed->id;

    struct chain_loop loop = { run, &shared->recipes[installed->slot % RECIPE_SLOT_COUNT] };
    request->step_count = bpf_loop(MAX_CHAIN_STEPS, take_step, &loop, 0);

    __u32 last_count = machine->link_count % LINKS_PER_PIECE;
    request->summary.end =
        !last_count || send_piece(run, last_count) ? machine->end : CHAIN_MISSING;
    request->summary.run = run->piece.run;
    request->summary.link_count = machine->link_count;
    request->memo = machine_memo(machine);
    request->read_count = machine->read_count;
    request->has_new_code = run->has_new_code;
    return 0;
}
