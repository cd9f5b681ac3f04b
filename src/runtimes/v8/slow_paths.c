// The last position's own instructions run up to a jump, a return, or a call that throws. A slow
// path is entered by a branch, and goes back to the instruction after that.
#include "runtimes/v8/slow_paths.h"

#include "runtimes/v8/code_window.h"
#include "unwind/infer/symbolic_machine.h"

struct search {
    const struct walk *walk;
    const struct v8_code_header *header;
    struct v8_window window;
    struct machine machine;
    bool has_passed_call;
};

static void start_at(struct search *search, uint64_t runtime_addr)
{
    v8_read_window(&search->walk->snapshot->memory, search->walk->arch, search->header,
                   runtime_addr, &search->window);
    machine_init(&search->machine, &search->window.image, runtime_addr);
}

static bool goes_on(struct flow flow)
{
    return flow.kind == FLOW_NEXT || flow.kind == FLOW_BRANCH || flow.kind == FLOW_CALL;
}

static bool runs_straight_to(struct search *search, uint64_t start_addr, uint64_t pc)
{
    start_at(search, start_addr);
    while (search->machine.link_addr < pc) {
        struct flow flow = machine_execute(&search->machine);
        if (!goes_on(flow))
            return false;
        search->has_passed_call |= flow.kind == FLOW_CALL;
    }
    return search->machine.link_addr == pc;
}

// Where the code next jumps to, whatever its branches do; 0 if it ends in another way.
static uint64_t find_way_back(struct search *search, uint64_t pc)
{
    start_at(search, pc);
    struct flow flow = machine_execute(&search->machine);
    while (goes_on(flow))
        flow = machine_execute(&search->machine);
    return flow.kind == FLOW_JUMP ? flow.target_addr : 0;
}

// Where the branch that ends at the address leads; 0 if there is none.
static uint64_t find_branch_before(struct search *search, uint64_t end_addr)
{
    enum { X86_NEAR_BRANCH_SIZE = 6, ARM64_BRANCH_SIZE = 4 };
    uint64_t size = search->walk->arch == ARCH_ARM64 ? ARM64_BRANCH_SIZE : X86_NEAR_BRANCH_SIZE;
    uint64_t offset = end_addr - search->header->start_addr;
    if (offset < size || offset >= search->header->size)
        return 0;
    start_at(search, end_addr - size);
    struct flow flow = machine_execute(&search->machine);
    return flow.kind == FLOW_BRANCH && search->machine.link_addr == end_addr ? flow.target_addr : 0;
}

bool v8_find_late_position(const struct walk *walk, const struct frame *frame,
                           const struct v8_code_header *header,
                           const struct v8_positions *positions, struct v8_position *position)
{
    if (!positions->ranges.count)
        return false;
    struct search search = { .walk = walk, .header = header };
    const struct v8_position_range *last = &positions->ranges.items[positions->ranges.count - 1];
    uint64_t last_addr = header->start_addr + last->start_offset;
    uint64_t pc = frame->registers.pc;
    *position = last->position;
    bool follows_last = runs_straight_to(&search, last_addr, pc);
    if (follows_last && !search.has_passed_call)
        return true;

    uint64_t back_addr = find_way_back(&search, pc);
    uint64_t entry_addr = find_branch_before(&search, back_addr);
    if (entry_addr <= last_addr || entry_addr > frame_code_addr(frame) ||
        !runs_straight_to(&search, entry_addr, pc))
        return follows_last;
    uint32_t branch_offset = (uint32_t)(back_addr - header->start_addr) - 1;
    return branch_offset >= last->start_offset ||
           v8_find_position(header, positions, branch_offset, position);
}
