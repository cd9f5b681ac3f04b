// An nmethod has a PcDesc for each call and each safepoint, in order of address. That leads to a
// *scope*: a method, a place in its bytecode, and the scope that it is inlined into.
//
// Nothing describes the code between two of them. It is given the scopes that both have in common,
// so that time is never moved into an inlined method only because that holds the next safepoint.
#include "runtimes/hotspot/hotspot.h"

#include "base/search.h"

// Instructions to look through for the end of a loop: before the next PcDesc, and after it.
enum { MAX_STEPS_TO_PC_DESC = 512, MAX_STEPS_BEYOND = 24 };

struct scope_chain {
    size_t count;
    struct scope {
        uint32_t method_index; // in the nmethod's metadata, from 1
        int32_t bytecode_index;
    } items[MAX_INLINE_DEPTH]; // outermost first
};

// The PcDescs by number. The first and the last have no scope, and so 0 stands for none.
struct neighbours {
    size_t before;
    size_t after;
};

static size_t pc_desc_count(const struct hotspot *vm, const struct blob *blob)
{
    return blob->pc_descs.size / vm->layout.sizes[TYPE_PC_DESC];
}

static uint32_t pc_desc_field(const struct hotspot *vm, const struct blob *blob, size_t index,
                              enum field_name name)
{
    size_t size = vm->layout.sizes[TYPE_PC_DESC];
    return (uint32_t)layout_get(&vm->layout, bytes_slice(blob->pc_descs, index * size, size), name);
}

static uint64_t pc_desc_addr(const struct hotspot *vm, const struct blob *blob, size_t index)
{
    return blob->code_addr + (uint64_t)(int32_t)pc_desc_field(vm, blob, index, PC_DESC_OFFSET);
}

// The last at or before the address.
static size_t find_pc_desc(const struct hotspot *vm, const struct blob *blob, uint64_t pc)
{
    size_t next = COUNT_LEADING(i, pc_desc_count(vm, blob), pc_desc_addr(vm, blob, i) <= pc);
    return next ? next - 1 : 0;
}

bool hotspot_has_pc_desc(const struct hotspot *vm, const struct blob *blob, uint64_t pc)
{
    size_t index = find_pc_desc(vm, blob, pc);
    return pc_desc_addr(vm, blob, index) == pc && pc_desc_field(vm, blob, index, PC_DESC_SCOPE);
}

// The chain is empty if the PcDesc has no scope, or that is damaged.
static void read_chain(const struct hotspot *vm, const struct blob *blob, size_t index,
                       struct scope_chain *chain)
{
    struct scope *end = chain->items + MAX_INLINE_DEPTH;
    struct scope *first = end;
    chain->count = 0;
    for (uint32_t offset = pc_desc_field(vm, blob, index, PC_DESC_SCOPE); offset;) {
        struct cursor c = cursor_at(blob->scopes, offset);
        offset = hotspot_read_number(vm, &c);
        uint32_t method_index = hotspot_read_number(vm, &c);
        uint32_t bytecode_index = hotspot_read_number(vm, &c) - 1; // the method's entry is -1
        if (c.failed || first == chain->items)
            return;
        *--first = (struct scope){ method_index, (int32_t)bytecode_index };
    }
    chain->count = (size_t)(end - first);
    memmove(chain->items, first, chain->count * sizeof *first);
}

// They are the neighbours by address, unless the code jumps or returns first, or is in a loop that
// leads round from one to the other.
static struct neighbours find_neighbours(const struct hotspot *vm, const struct blob *blob,
                                         const struct image *code, uint64_t pc)
{
    size_t before = find_pc_desc(vm, blob, pc);
    struct neighbours found = { before, before + 1 };
    uint64_t after_addr = pc_desc_addr(vm, blob, found.after);
    struct machine machine;
    machine_init(&machine, code, pc);
    for (int steps = 0, beyond = 0; steps < MAX_STEPS_TO_PC_DESC && beyond < MAX_STEPS_BEYOND;
         steps++) {
        struct flow flow = machine_execute(&machine);
        bool has_passed = machine.link_addr > after_addr ||
                          (machine.link_addr == after_addr && flow.kind == FLOW_CALL);
        beyond += has_passed;
        bool is_jump = flow.kind == FLOW_JUMP || flow.kind == FLOW_BRANCH;
        bool goes_back = is_jump && flow.target_addr <= pc && flow.target_addr >= blob->code_addr;
        size_t first_at_target = is_jump ? find_pc_desc(vm, blob, flow.target_addr - 1) + 1 : 0;
        if (goes_back && has_passed) {
            if (first_at_target > before)
                found.before = find_pc_desc(vm, blob, machine.link_addr - 1);
            break;
        }
        if (goes_back && first_at_target <= before)
            return (struct neighbours){ before, first_at_target };
        if (flow.kind == FLOW_NEXT || flow.kind == FLOW_CALL || flow.kind == FLOW_BRANCH)
            continue;
        if (!has_passed)
            found.after = first_at_target;
        break;
    }
    return found;
}

// Leaves in `chain` the methods that are active in both. With no outermost one in it, it takes the
// other's.
static void keep_common_scopes(struct scope_chain *chain, const struct scope_chain *other)
{
    if (chain->count == 0) {
        chain->count = other->count != 0;
        chain->items[0] = other->count ? other->items[0] : (struct scope){ 0 };
        return;
    }
    size_t count = 1;
    while (count < chain->count && count < other->count &&
           chain->items[count - 1].bytecode_index == other->items[count - 1].bytecode_index &&
           chain->items[count].method_index == other->items[count].method_index)
        count++;
    chain->count = count;
}

static void find_chain(const struct hotspot *vm, const struct blob *blob, const struct image *code,
                       uint64_t pc, struct scope_chain *chain)
{
    chain->count = 0;
    if (!code) {
        read_chain(vm, blob, find_pc_desc(vm, blob, pc), chain);
    } else if (pc < blob->frame_complete_addr || pc >= blob->stubs_addr) {
        return;
    } else if (blob->describes_all_code) {
        read_chain(vm, blob, find_pc_desc(vm, blob, pc) + 1, chain); // each ends its stretch
    } else {
        struct neighbours neighbours = find_neighbours(vm, blob, code, pc);
        struct scope_chain before;
        read_chain(vm, blob, neighbours.before, &before);
        read_chain(vm, blob, neighbours.after, chain);
        keep_common_scopes(chain, &before);
    }
}

size_t hotspot_find_scopes(struct hotspot *vm, const struct blob *blob, const struct image *code,
                           uint64_t pc, struct script_place places[MAX_INLINE_DEPTH])
{
    struct scope_chain chain;
    find_chain(vm, blob, code, pc, &chain);
    if (chain.count == 0) {
        // A call's scopes are never left out without a mark.
        const struct method *method =
            code ? hotspot_find_method(vm, blob->method_addr, blob) : NULL;
        places[0] = hotspot_method_place(method, -1);
        return 1;
    }
    for (size_t i = 0; i < chain.count; i++) {
        struct scope scope = chain.items[chain.count - 1 - i];
        struct cursor c = cursor_at(blob->metadata, ((uint64_t)scope.method_index - 1) * JVM_WORD);
        places[i] = hotspot_method_place(hotspot_find_method(vm, cursor_u64(&c), blob),
                                         scope.bytecode_index);
    }
    return chain.count;
}
