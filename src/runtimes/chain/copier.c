// Each read is a system call, which costs as much as copying a few kilobytes. So memory is read in
// blocks, which are kept for the length of one run. A thread's next run needs much the same blocks,
// so those are read again together.
#include "runtimes/chain/copier.h"

#include <string.h>

#include "runtimes/chain/machine.h"

enum { BLOCK_SIZE = 2048, BLOCK_COUNT = MAX_MEMORY_PIECES }; // a block lies in one page
enum { HINT_COUNT = 256 };

#define NO_BLOCK UINT64_MAX

struct chain_copier {
    struct machine machine;
    const struct target_memory *memory;
    uint32_t tid;              // of the latest run
    size_t next_index;         // for a new block, which takes the place of the oldest
    uint8_t hints[HINT_COUNT]; // by the low bits of a block's number, its likely index
    bool was_used[BLOCK_COUNT];
    uint64_t block_addrs[BLOCK_COUNT];
    uint64_t blocks[BLOCK_COUNT][BLOCK_SIZE / sizeof(uint64_t)];
    struct chain_link links[MAX_CHAIN_LINKS];
};

// Gives its index, or BLOCK_COUNT if it cannot be read.
static size_t find_block(struct chain_copier *copier, uint64_t block_addr)
{
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        if (copier->block_addrs[i] == block_addr)
            return i;
    }
    size_t index = copier->next_index++ % BLOCK_COUNT;
    copier->machine.read_count++;
    size_t size = target_memory_read(copier->memory, block_addr, copier->blocks[index], BLOCK_SIZE);
    copier->block_addrs[index] = size == BLOCK_SIZE ? block_addr : NO_BLOCK;
    return size == BLOCK_SIZE ? index : BLOCK_COUNT;
}

static inline bool machine_read_word(struct machine *machine, uint64_t addr, uint64_t *word)
{
    struct chain_copier *copier = (struct chain_copier *)machine;
    uint64_t block_addr = addr - addr % BLOCK_SIZE;
    uint8_t *hint = &copier->hints[addr / BLOCK_SIZE % HINT_COUNT];
    if (copier->block_addrs[*hint] != block_addr) {
        size_t index = find_block(copier, block_addr);
        if (index == BLOCK_COUNT)
            return false;
        *hint = (uint8_t)index;
    }
    copier->was_used[*hint] = true;
    *word = copier->blocks[*hint][addr % BLOCK_SIZE / sizeof *word];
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

// Keeps them in order of address, since neighbours are cheaper to read together.
static void insert_piece(struct memory_piece *pieces, size_t count, uint64_t block_addr)
{
    for (; count && pieces[count - 1].start_addr > block_addr; count--)
        pieces[count] = pieces[count - 1];
    pieces[count].start_addr = block_addr;
}

// Leaves no block of an earlier run.
static void renew_blocks(struct chain_copier *copier, bool is_same_thread)
{
    struct memory_piece pieces[BLOCK_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        if (is_same_thread && copier->was_used[i] && copier->block_addrs[i] != NO_BLOCK)
            insert_piece(pieces, count++, copier->block_addrs[i]);
        copier->was_used[i] = false;
        copier->block_addrs[i] = NO_BLOCK;
    }
    copier->next_index = 0;
    const struct target_memory *memory = copier->memory;
    if (!count || !memory->type || !memory->type->read_pieces)
        return;
    for (size_t i = 0; i < count; i++)
        pieces[i].bytes = copier->blocks[i];
    copier->next_index = memory->type->read_pieces(memory->handle, pieces, count, BLOCK_SIZE);
    for (size_t i = 0; i < copier->next_index; i++)
        copier->block_addrs[i] = pieces[i].start_addr;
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
