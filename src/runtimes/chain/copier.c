// Each read is a system call, which costs as much as copying a few kilobytes. So memory is read in
// blocks, which are kept for the length of one run. A thread's next run needs much the same blocks,
// so those are read again together.
#include "runtimes/chain/copier.h"

#include <string.h>

#include "runtimes/chain/machine.h"

enum { BLOCK_SIZE = 2048, BLOCK_COUNT = MAX_MEMORY_PIECES }; // a block lies in one page

#define NO_BLOCK UINT64_MAX

struct chain_copier {
    struct machine machine;
    const struct target_memory *memory;
    uint32_t tid; // of the latest run
    bool was_used[BLOCK_COUNT];
    uint64_t block_addrs[BLOCK_COUNT];
    uint64_t blocks[BLOCK_COUNT][BLOCK_SIZE / sizeof(uint64_t)];
    struct chain_link links[MAX_CHAIN_LINKS];
};

static size_t block_index(uint64_t block_addr)
{
    return hash_u64(block_addr) % BLOCK_COUNT;
}

static inline bool machine_read_word(struct machine *machine, uint64_t addr, uint64_t *word)
{
    struct chain_copier *copier = (struct chain_copier *)machine;
    uint64_t block_addr = addr - addr % BLOCK_SIZE;
    size_t index = block_index(block_addr);
    if (copier->block_addrs[index] != block_addr) {
        machine->read_count++;
        size_t size =
            target_memory_read(copier->memory, block_addr, copier->blocks[index], BLOCK_SIZE);
        copier->block_addrs[index] = size == BLOCK_SIZE ? block_addr : NO_BLOCK;
        if (size != BLOCK_SIZE)
            return false;
    }
    copier->was_used[index] = true;
    *word = copier->blocks[index][addr % BLOCK_SIZE / sizeof *word];
    return true;
}

static inline bool machine_keep_link(struct machine *machine, const struct chain_link *link)
{
    ((struct chain_copier *)machine)->links[machine->link_count] = *link;
    return true;
}

struct chain_copier *chain_copier_new(void)
{
    return calloc(1, sizeof(struct chain_copier));
}

size_t chain_copier_size(void)
{
    return sizeof(struct chain_copier);
}

static uint64_t pinned_register(const struct registers *registers)
{
    unsigned number = registers->arch == ARCH_ARM64 ? ARM64_X28 : X64_R15;
    return registers_has(registers, number) ? registers->values[number] : 0;
}

// Leaves no block of an earlier run.
static void renew_blocks(struct chain_copier *copier, bool is_same_thread)
{
    struct memory_piece pieces[BLOCK_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        if (is_same_thread && copier->was_used[i] && copier->block_addrs[i] != NO_BLOCK)
            pieces[count++] = (struct memory_piece){ copier->block_addrs[i], copier->blocks[i] };
        copier->was_used[i] = false;
        copier->block_addrs[i] = NO_BLOCK;
    }
    const struct target_memory *memory = copier->memory;
    if (!count || !memory->type || !memory->type->read_pieces)
        return;
    count = memory->type->read_pieces(memory->handle, pieces, count, BLOCK_SIZE);
    for (size_t i = 0; i < count; i++)
        copier->block_addrs[block_index(pieces[i].start_addr)] = pieces[i].start_addr;
}

void chain_copy(struct chain_copier *copier, const struct process_recipe *recipe, uint32_t tid,
                uint64_t *memo, struct thread_snapshot *snapshot)
{
    snapshot->chain = (struct script_chain){ .end = CHAIN_MISSING };
    if (!recipe)
        return;
    copier->memory = &snapshot->memory;
    renew_blocks(copier, tid == copier->tid);
    copier->tid = tid;

    struct machine *machine = &copier->machine;
    machine_start(machine);
    machine->registers[REGISTER_THREAD_POINTER] = snapshot->thread_pointer;
    machine->registers[REGISTER_THREAD_ID] = tid;
    machine->registers[REGISTER_PINNED] = pinned_register(&snapshot->registers);
    machine->registers[REGISTER_MEMO] = *memo;
    memcpy(&machine->registers[REGISTER_ARGUMENT], recipe->arguments, sizeof recipe->arguments);
    for (size_t steps = 1; machine_step(machine, recipe->recipe) && steps < MAX_CHAIN_STEPS;)
        steps++;

    *memo = machine_memo(machine);
    snapshot->chain = (struct script_chain){
        .links = copier->links,
        .link_count = machine->link_count,
        .recipe_id = recipe->id,
        .end = (enum chain_end)machine->end,
    };
}
