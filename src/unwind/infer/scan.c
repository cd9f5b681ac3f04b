// At a return, the stack is as the caller left it. So whatever the instructions between here and a
// return do to the stack pointer and to the saved registers is the unwind rule for here.
#include "unwind/infer/scan.h"

#include "unwind/infer/code_patterns.h"
#include "unwind/infer/paths.h"
#include "unwind/infer/prologue.h"
#include "unwind/x86/opcodes.h"

enum { FUNCTION_ALIGNMENT = 16, MAX_SWITCH_SIZE = 40 };
enum { X86_PLT_HEADER_SIZE = 16, ARM64_PLT_HEADER_SIZE = 32, PLT_RESOLVER_ARGUMENTS = 2 };

struct finding {
    struct unwind_rule *rule; // the best so far
    struct cfi *cfi;          // only for code that it leaves out
    bool is_call;
    const struct scan_bounds *bounds; // may be NULL
    uint32_t return_registers;        // as scan_generated_code gives them
};

static struct value *frame_pointer(struct machine *machine)
{
    return &machine->registers[arch_frame_pointer(machine->image->arch)];
}

static int32_t word_size(const struct machine *machine)
{
    return (int32_t)arch_pointer_size(machine->image->arch);
}

static bool callees_pop_arguments(const struct image *image)
{
    return image->format == IMAGE_PE && image->arch == ARCH_X86;
}

// gcc realigns the stack before it makes the frame record, with a copy of the return address, and
// keeps the caller's stack pointer in the frame.
static bool rule_of_realigned_frame(struct machine *machine, struct unwind_rule *rule)
{
    enum arch arch = machine->image->arch;
    struct value record = *frame_pointer(machine);
    struct value caller_sp = *machine_sp(machine);
    caller_sp.kind = VALUE_LOADED;
    if (record.kind != VALUE_LOADED || record.base != caller_sp.base)
        return false;
    rule_init(rule, arch, record.base, record.offset + 2 * word_size(machine));
    rule_describe(rule, arch_frame_pointer(arch), record);
    rule_describe(rule, arch_stack_pointer(arch), caller_sp);
    return true;
}

// The rule for a machine that is about to return.
static bool rule_at_return(struct path *path, struct unwind_rule *rule)
{
    struct machine *machine = &path->machine;
    enum arch arch = machine->image->arch;
    struct value cfa = *machine_sp(machine);
    struct value return_address = machine->registers[ARM64_LR];
    if (cfa.kind == VALUE_BELOW_LOADED)
        return rule_of_realigned_frame(machine, rule);
    if (arch != ARCH_ARM64) {
        return_address = machine_load(machine, cfa);
        struct value slot = { VALUE_REGISTER, return_address.base, return_address.offset };
        if (return_address.kind != VALUE_LOADED || value_equal(slot, path->doubtful_call))
            return false;
        cfa = value_add(slot, word_size(machine));
    }
    if (cfa.kind != VALUE_REGISTER || (cfa.base == arch_stack_pointer(arch) && cfa.offset < 0))
        return false;

    rule_init(rule, arch, cfa.base, cfa.offset);
    rule_describe(rule, RULE_RETURN, return_address);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (machine_preserves(machine->image, number))
            rule_describe(rule, number, machine->registers[number]);
    }
    return rule->places[RULE_RETURN] != PLACE_LOST;
}

static void offer(struct finding *finding, enum evidence evidence, const struct unwind_rule *rule)
{
    if (evidence > finding->rule->evidence) {
        *finding->rule = *rule;
        finding->rule->evidence = (uint8_t)evidence;
    }
}

// On 32-bit Windows a callee may remove its arguments, and one that undoes a structured exception
// frame takes down its caller's frame too. Only its code tells.
static void apply_callee(struct machine *machine, uint64_t callee_addr)
{
    struct value before = *machine_sp(machine);
    *machine_sp(machine) = UNKNOWN_VALUE;
    struct paths *paths = callee_addr ? paths_new(machine->image, callee_addr) : NULL;
    while (paths && paths_advance(paths)) {
        struct flow flow = paths_execute(paths);
        if (flow.kind != FLOW_RETURN)
            continue;
        struct value after = *machine_sp(&paths->current.machine);
        if (value_equal(after, value_of_register(X86_EBP))) {
            *machine_sp(machine) = value_add(*frame_pointer(machine), word_size(machine));
            *frame_pointer(machine) = machine_load(machine, *frame_pointer(machine));
        } else if (frame_pointer(&paths->current.machine)->kind == VALUE_REGISTER &&
                   frame_pointer(&paths->current.machine)->base == X86_ESP) {
            *frame_pointer(machine) = UNKNOWN_VALUE;
        } else {
            *machine_sp(machine) = value_add(before, flow.popped_size);
        }
        break;
    }
    paths_free(paths);
}

// After a call that never returns come padding and another function, whose return would seem to
// show that this one has no frame at all.
static bool may_start_function(const struct machine *machine)
{
    enum arch arch = machine->image->arch;
    struct x86_instruction next;
    if (arch == ARCH_ARM64 ||
        !x86_decode(arch, image_bytes_at(machine->image, machine->link_addr), &next))
        return false;
    bool is_padding = next.opcode == X86_NOP || next.opcode == X86_LONG_NOP ||
                      (next.opcode == X86_LOAD_ADDRESS && next.reg == next.base);
    bool is_prologue = next.opcode == X86_END_BRANCH || (next.opcode & ~7) == X86_PUSH ||
                       (next.base == arch_stack_pointer(arch) && !next.is_memory);
    bool is_aligned = machine->link_addr % FUNCTION_ALIGNMENT == 0 && next.opcode != X86_RETURN;
    return is_padding || is_prologue || is_aligned;
}

static void note_call(struct path *path, uint64_t callee_addr)
{
    if (callees_pop_arguments(path->machine.image))
        apply_callee(&path->machine, callee_addr);
    if (code_pattern_is_address_thunk(path->machine.image, callee_addr))
        return;
    path->has_called = true;
    if (may_start_function(&path->machine))
        path->doubtful_call = *machine_sp(&path->machine);
}

// The first entry of a PLT jumps to the lazy resolver with two more words on the stack.
static bool is_resolver_jump(const struct image *image, uint64_t link_addr)
{
    const struct image_section *plt = image_find_section(image, ".plt");
    uint64_t size = image->arch == ARCH_ARM64 ? ARM64_PLT_HEADER_SIZE : X86_PLT_HEADER_SIZE;
    if (!plt || link_addr - plt->link_addr >= size)
        return false;
    // A static program's PLT has no such entry.
    struct machine header;
    machine_init(&header, image, plt->link_addr);
    while (header.link_addr < link_addr && machine_execute(&header).kind == FLOW_NEXT)
        continue;
    return header.link_addr == link_addr && machine_sp(&header)->offset < 0;
}

// Threaded code, such as GHC's, keeps its callers on a stack of its own. It returns by a jump
// through the frame pointer, which no tail call can do, and leaves by a jump into the middle of the
// function that started it.
static bool is_threaded_exit(const struct paths *paths, uint64_t link_addr, struct flow flow,
                             struct cfi *cfi)
{
    const struct machine *machine = &paths->current.machine;
    enum arch arch = machine->image->arch;
    if (flow.kind == FLOW_COMPUTED_JUMP)
        return flow.target.kind == VALUE_LOADED && flow.target.base == arch_frame_pointer(arch) &&
               machine->registers[arch_frame_pointer(arch)].kind == VALUE_REGISTER;
    struct cfi_entry entry;
    return flow.kind == FLOW_RETURN && machine->registers[arch_stack_pointer(arch)].offset > 0 &&
           cfi_find_entry(cfi, link_addr, &entry) && !paths_have_visited(paths, entry.start_addr);
}

static void note_exit(struct path *path, uint64_t link_addr, struct flow flow,
                      struct finding *finding)
{
    struct machine *machine = &path->machine;
    enum arch arch = machine->image->arch;
    enum flow_kind kind = flow.kind;
    if (kind != FLOW_RETURN && is_resolver_jump(machine->image, link_addr)) {
        *machine_sp(machine) =
            value_add(*machine_sp(machine), PLT_RESOLVER_ARGUMENTS * word_size(machine));
        kind = FLOW_TAIL_CALL;
    }

    struct unwind_rule rule;
    if (rule_at_return(path, &rule)) {
        rule.flags |= flow.popped_size && arch == ARCH_X86_64 ? RULE_POPS_ARGUMENTS : 0;
        offer(finding, kind == FLOW_COMPUTED_JUMP ? EVIDENCE_COMPUTED_JUMP : EVIDENCE_RETURN,
              &rule);
    } else if (kind == FLOW_RETURN && machine_sp(machine)->kind == VALUE_UNKNOWN &&
               value_equal(*frame_pointer(machine), value_of_register(arch_frame_pointer(arch)))) {
        rule_init_kind(&rule, RULE_NONE);
        offer(finding, EVIDENCE_NO_RECORD, &rule);
    }
}

// Looks at an x86 frame pointer that has just changed, for code whose return is out of sight.
static void note_frame_pointer(struct path *path, struct finding *finding)
{
    struct machine *machine = &path->machine;
    enum arch arch = machine->image->arch;
    struct value pointer = *frame_pointer(machine);
    struct unwind_rule rule;
    if (value_equal(pointer, (struct value){ VALUE_LOADED, arch_frame_pointer(arch), 0 })) {
        rule_init_frame_pointer(&rule, arch);
        offer(finding, EVIDENCE_FRAME_RECORD, &rule);
    } else if (!path->has_called && value_equal(pointer, *machine_sp(machine))) {
        struct path returning = *path;
        *frame_pointer(&returning.machine) = machine_load(machine, pointer);
        *machine_sp(&returning.machine) = value_add(pointer, word_size(machine));
        if (rule_at_return(&returning, &rule))
            offer(finding, EVIDENCE_FRAME_RECORD, &rule);
    }
}

// An interpreter's return is out of sight, but it goes back to its frame as soon as a call returns.
// Code that has made no call may be using its caller's frame, as V8's bytecode handlers do.
static void note_frame_use(struct machine *machine, struct finding *finding)
{
    enum arch arch = machine->image->arch;
    if (!finding->is_call || finding->rule->evidence >= EVIDENCE_FRAME_USE)
        return;
    for (unsigned number = 0; number < arch_register_count(arch); number++) {
        struct value value = machine->registers[number];
        if (value.kind != VALUE_LOADED || value.base != arch_frame_pointer(arch) ||
            value.offset >= 0)
            continue;
        struct unwind_rule rule;
        rule_init_kind(&rule, RULE_FRAME_POINTER);
        offer(finding, EVIDENCE_FRAME_USE, &rule);
    }
}

// Whether the code runs straight from one address to another, and leaves the stack alone.
static bool is_plain_run(const struct image *image, uint64_t start_addr, uint64_t end_addr)
{
    struct machine machine;
    machine_init(&machine, image, start_addr);
    while (machine.link_addr < end_addr) {
        if (machine_execute(&machine).kind != FLOW_NEXT)
            return false;
    }
    return machine.link_addr == end_addr && machine.store_count == 0 &&
           value_equal(*machine_sp(&machine), value_of_register(arch_stack_pointer(image->arch)));
}

// The cases of an x86 switch are out of sight, but the check of its bounds leads to the default
// one.
static void take_default_case(struct paths *paths, uint64_t jump_addr)
{
    const struct image *image = paths->current.machine.image;
    for (uint64_t distance = 2; image->arch != ARCH_ARM64 && distance < MAX_SWITCH_SIZE;
         distance++) {
        struct x86_instruction in;
        uint64_t link_addr = jump_addr - distance;
        if (x86_decode(image->arch, image_bytes_at(image, link_addr), &in) &&
            (in.opcode == X86_BRANCH_8 + X86_IF_ABOVE || in.opcode == X86_BRANCH + X86_IF_ABOVE) &&
            is_plain_run(image, link_addr + in.length, jump_addr)) {
            paths->current.machine.link_addr = link_addr + in.length + (uint64_t)in.immediate;
            paths->has_ended = false;
            return;
        }
    }
}

static void note_return_register(struct value value, struct finding *finding)
{
    if (value.kind == VALUE_REGISTER && value.offset == 0)
        finding->return_registers |= UINT32_C(1) << value.base;
}

static void note_end(struct paths *paths, uint64_t link_addr, struct flow flow,
                     struct finding *finding)
{
    struct unwind_rule rule;
    if (finding->cfi && is_threaded_exit(paths, link_addr, flow, finding->cfi)) {
        rule_init_kind(&rule, RULE_NONE);
        rule.flags = RULE_OTHER_STACK;
        offer(finding, EVIDENCE_OTHER_STACK, &rule);
        return;
    }
    note_return_register(flow.target, finding);
    note_exit(&paths->current, link_addr, flow, finding);
}

static void search(struct paths *paths, struct finding *finding)
{
    struct path *path = &paths->current;
    while (finding->rule->evidence < EVIDENCE_OTHER_STACK && paths_advance(paths)) {
        size_t old_store_count = path->machine.store_count;
        uint64_t link_addr = path->machine.link_addr;
        struct value old_frame_pointer = *frame_pointer(&path->machine);
        struct flow flow = paths_execute(paths);
        if (flow.kind == FLOW_CALL)
            note_call(path, flow.target_addr);
        else if (flow.kind == FLOW_STOP)
            take_default_case(paths, link_addr);
        else if (paths->has_ended)
            note_end(paths, link_addr, flow, finding);
        note_frame_use(&path->machine, finding);
        if (path->machine.store_count > old_store_count)
            note_return_register(path->machine.stores[old_store_count].content, finding);
        if (path->machine.image->arch != ARCH_ARM64 &&
            !value_equal(old_frame_pointer, *frame_pointer(&path->machine)))
            note_frame_pointer(path, finding);
    }
}

static void scan(const struct image *image, uint64_t link_addr, bool is_call,
                 struct finding *finding)
{
    struct unwind_rule *rule = finding->rule;
    finding->is_call = is_call;
    struct paths *paths = paths_new(image, link_addr + is_call);
    rule_init_kind(rule, paths ? RULE_FRAME_POINTER : RULE_NONE);
    if (!paths)
        return;
    if (is_call) {
        uint64_t callee_addr = 0;
        code_pattern_follows_call(image, link_addr + 1, &callee_addr);
        machine_forget_scratch_registers(&paths->current.machine);
        note_call(&paths->current, callee_addr);
    }
    if (finding->bounds) {
        paths->start_addr = finding->bounds->start_addr;
        paths->end_addr = finding->bounds->end_addr;
        paths->steps_left = finding->bounds->step_count;
    }
    search(paths, finding);
    paths_free(paths);
    if (!finding->bounds && rule->evidence <= EVIDENCE_COMPUTED_JUMP &&
        prologue_has_made_record(image, link_addr, is_call)) {
        rule_init_kind(rule, RULE_FRAME_POINTER);
        rule->evidence = EVIDENCE_FRAME_RECORD;
    }
    rule->flags |= RULE_INFERRED;
}

void scan_rule(const struct image *image, uint64_t link_addr, bool is_call,
               struct unwind_rule *rule)
{
    scan(image, link_addr, is_call, &(struct finding){ .rule = rule });
}

void scan_rule_within(const struct image *image, const struct scan_bounds *bounds,
                      uint64_t link_addr, bool is_call, struct unwind_rule *rule)
{
    scan(image, link_addr, is_call, &(struct finding){ .rule = rule, .bounds = bounds });
}

void scan_rule_outside_table(struct cfi *cfi, uint64_t link_addr, bool is_call,
                             struct unwind_rule *rule)
{
    scan(cfi->image, link_addr, is_call, &(struct finding){ .rule = rule, .cfi = cfi });
}

uint32_t scan_generated_code(const struct image *image, uint64_t link_addr, bool is_call,
                             struct unwind_rule *rule)
{
    struct finding finding = { .rule = rule };
    scan(image, link_addr, is_call, &finding);
    return finding.return_registers;
}

bool scan_frame_size(const struct image *image, uint64_t function_addr, uint64_t end_addr,
                     uint64_t link_addr, uint32_t *size)
{
    struct paths *paths = paths_new(image, function_addr);
    if (!paths)
        return false;
    paths->start_addr = function_addr;
    paths->end_addr = end_addr;

    // The cases of a switch are out of sight, and have the frame that it has.
    struct machine *machine = &paths->current.machine;
    struct value depth = UNKNOWN_VALUE;
    while (paths_advance(paths)) {
        if (machine->link_addr == link_addr) {
            depth = *machine_sp(machine);
            break;
        }
        enum flow_kind kind = paths_execute(paths).kind;
        if ((kind == FLOW_STOP || kind == FLOW_COMPUTED_JUMP) && machine_sp(machine)->offset < 0)
            depth = *machine_sp(machine);
    }
    paths_free(paths);
    *size = (uint32_t)-depth.offset;
    return depth.kind == VALUE_REGISTER && depth.base == arch_stack_pointer(image->arch) &&
           depth.offset <= 0;
}
