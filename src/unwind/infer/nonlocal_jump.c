#include "unwind/infer/nonlocal_jump.h"

#include "unwind/infer/code_patterns.h"
#include "unwind/infer/paths.h"
#include "unwind/infer/scan.h"

// The registers are described as lying in a jump buffer. A realigned frame's CFA is in an unusual
// register too, but its return address is in the usual place.
static bool describes_jump_buffer(enum arch arch, const struct unwind_rule *rule)
{
    if ((rule->flags & RULE_CFA_EXPRESSION) || rule->cfa_register == arch_stack_pointer(arch) ||
        rule->cfa_register == arch_frame_pointer(arch))
        return false;
    bool is_saved = rule->places[RULE_RETURN] == PLACE_SAVED;
    if (arch == ARCH_ARM64)
        return is_saved && rule->values[RULE_RETURN] >= 0;
    return !is_saved || rule->values[RULE_RETURN] != -(int32_t)arch_pointer_size(arch);
}

// On x86 the return address stays on the stack until the stack pointer is loaded from the buffer.
static bool find_rule_before_switch(const struct image *image, const struct cfi_entry *entry,
                                    uint64_t link_addr, struct unwind_rule *rule)
{
    enum arch arch = image->arch;
    uint32_t depth;
    if (arch == ARCH_ARM64 ||
        !scan_frame_size(image, entry->start_addr, entry->end_addr, link_addr, &depth))
        return false;
    rule_init(rule, arch, arch_stack_pointer(arch), (int32_t)(depth + arch_pointer_size(arch)));
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (machine_preserves(image, number))
            rule_set(rule, number, PLACE_LOST, 0);
    }
    return true;
}

// libgcc ends a throw with two calls. The first overwrites the function's saved registers and its
// return address with those of the handler's frame. The second is to an empty function, on which
// debuggers break.
struct landing {
    uint64_t install_end_addr;
    uint64_t hook_end_addr;
};

static bool find_landing(const struct image *image, const struct cfi_entry *entry,
                         struct landing *landing)
{
    struct machine machine;
    machine_init(&machine, image, entry->start_addr);
    uint64_t last_call_end_addr = 0;
    for (int i = 0; i < MAX_PATH_STEPS && machine.link_addr < entry->end_addr; i++) {
        struct flow flow = machine_execute(&machine);
        if (flow.kind != FLOW_CALL)
            continue;
        if (last_call_end_addr && flow.target_addr &&
            code_pattern_is_empty_function(image, flow.target_addr)) {
            *landing = (struct landing){ last_call_end_addr, machine.link_addr };
            return true;
        }
        last_call_end_addr = machine.link_addr;
    }
    return false;
}

static bool is_landing(const struct image *image, const struct cfi_entry *entry, uint64_t link_addr)
{
    struct landing landing;
    if (!find_landing(image, entry, &landing))
        return false;
    if (link_addr >= landing.install_end_addr - 1 && link_addr < landing.hook_end_addr)
        return true;

    struct paths *paths = paths_new(image, landing.hook_end_addr);
    if (!paths)
        return true;
    paths->start_addr = entry->start_addr;
    paths->end_addr = entry->end_addr;
    while (paths_advance(paths))
        paths_execute(paths);
    bool follows_hook = paths_have_visited(paths, link_addr);
    paths_free(paths);
    return follows_hook;
}

void nonlocal_jump_correct_rule(const struct image *image, const struct cfi_entry *entry,
                                uint64_t link_addr, bool is_call, struct unwind_rule *rule)
{
    bool is_lost = describes_jump_buffer(image->arch, rule)
                       ? !find_rule_before_switch(image, entry, link_addr + is_call, rule)
                       : (rule->flags & RULE_SAVES_EH_DATA) && is_landing(image, entry, link_addr);
    if (is_lost) {
        rule_init_kind(rule, RULE_NONE);
        rule->flags = RULE_NONLOCAL_JUMP;
    }
}
