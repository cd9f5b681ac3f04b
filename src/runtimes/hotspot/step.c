// Names one frame of the code cache, and steps to its caller. A caller is taken only if a call of
// that kind can return there.
#include "runtimes/hotspot/exits.h"
#include "unwind/stack_memory.h"

struct step {
    struct hotspot *vm;
    const struct walk *walk;
    const struct frame *frame;
    struct frame *caller;
};

static enum outcome read_word(const struct step *step, uint64_t slot_addr, uint64_t *word)
{
    enum { LARGEST_LIKELY_FRAME_SIZE = 1 << 20 };
    if (stack_read(step->walk->snapshot, slot_addr, JVM_WORD, word))
        return OUTCOME_DONE;
    bool is_on_stack = slot_addr - frame_sp(step->frame) < LARGEST_LIKELY_FRAME_SIZE;
    return is_on_stack ? OUTCOME_NO_MEMORY : OUTCOME_NO_RULE;
}

static enum outcome evaluate(const struct step *step, struct value value, uint64_t *result)
{
    const struct registers *registers = &step->frame->registers;
    if ((value.kind != VALUE_REGISTER && value.kind != VALUE_LOADED) ||
        value.base >= REGISTER_COUNT)
        return OUTCOME_NO_RULE;
    if (!registers_has(registers, value.base))
        return OUTCOME_NO_REGISTER;
    *result = registers->values[value.base] + (uint64_t)(int64_t)value.offset;
    return value.kind == VALUE_LOADED ? read_word(step, *result, result) : OUTCOME_DONE;
}

static enum outcome evaluate_in_rule(const struct step *step, const struct caller_rule *rule,
                                     struct value value, uint64_t *result)
{
    if (value.kind == VALUE_UNKNOWN || value.base != ANCHOR_REGISTER)
        return evaluate(step, value, result);
    enum outcome outcome = evaluate(step, rule->anchor, result);
    *result += (uint64_t)(int64_t)value.offset;
    return outcome == OUTCOME_DONE && value.kind == VALUE_LOADED ? read_word(step, *result, result)
                                                                 : outcome;
}

// A virtual thread that resumes gets back only its innermost frames. The last of them returns to a
// stub that fetches more from the heap, and which no call comes before.
static bool is_return_barrier(const struct hotspot *vm, const struct java_site *site)
{
    enum { FIRST_PREVIEW = 19, LAST_PREVIEW = 20 };
    bool is_preview = vm->version >= FIRST_PREVIEW && vm->version <= LAST_PREVIEW;
    return site->kind == SITE_WITHOUT_CALLER &&
           strstr(vm->blobs.items[site->blob].name,
                  is_preview ? "StubRoutines (3)" : "StubRoutines (continuation");
}

// The site that the caller's pc is at; NULL in native code. False if it cannot be this one's.
static bool enter_caller(const struct step *step, const struct java_site *site, uint64_t pc,
                         const struct java_site **found)
{
    struct hotspot *vm = step->vm;
    *found = NULL;
    if (!frame_enter(step->walk, pc, true, step->caller))
        return false;
    pc = step->caller->registers.pc;
    if (!hotspot_code_heap(vm, pc))
        return !site->is_java && frame_has_table(step->caller);
    uint32_t index = hotspot_find_site(vm, pc, true);
    vm->machine.stack->outcome.ends_in_freed_code |= index == NO_INDEX;
    if (index == NO_INDEX)
        return false;
    *found = &vm->sites.items[index];
    vm->machine.stack->outcome.has_frames_in_heap |= is_return_barrier(vm, *found);
    enum blob_kind kind = vm->blobs.items[site->blob].kind;
    bool is_compiled = vm->blobs.items[(*found)->blob].kind == BLOB_COMPILED;
    // Late in a deoptimization the callers are interpreted frames that have yet to be filled in.
    if (kind == BLOB_DEOPTIMIZER)
        return is_compiled && (*found)->calls_java;
    // The return is to a handler, which no call comes before.
    if (kind == BLOB_EXCEPTION && is_compiled && (*found)->kind == SITE_WITHOUT_CALLER)
        return frame_enter(step->walk, pc, false, step->caller);
    return site->is_java ? (*found)->calls_java : (*found)->kind != SITE_WITHOUT_CALLER;
}

// These find their frames by the frame pointer alone.
static bool needs_no_sp(const struct step *step, const struct java_site *caller)
{
    return caller && (caller->kind == SITE_INTERPRETED ||
                      step->caller->registers.pc == step->vm->call_stub_return_addr);
}

static enum outcome step_by_caller_rule(const struct step *step, const struct java_site *site,
                                        struct caller_rule rule)
{
    enum arch arch = step->walk->arch;
    struct registers *registers = &step->caller->registers;
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0;
    enum outcome outcome = evaluate_in_rule(step, &rule, rule.pc, &pc);
    if (outcome != OUTCOME_DONE)
        return outcome;
    registers->known = 0;
    if (evaluate_in_rule(step, &rule, rule.fp, &fp) == OUTCOME_DONE)
        registers_set(registers, arch_frame_pointer(arch), fp);
    const struct java_site *caller_site;
    if (!enter_caller(step, site, pc, &caller_site))
        return OUTCOME_INVALID;

    outcome = evaluate_in_rule(step, &rule, rule.sp, &sp);
    uint64_t own_sp = frame_sp(step->frame);
    if (outcome == OUTCOME_DONE && (sp < own_sp || (sp == own_sp && step->frame->is_call)))
        outcome = OUTCOME_INVALID;
    if (needs_no_sp(step, caller_site) && (outcome != OUTCOME_DONE || sp > fp)) {
        sp = own_sp;
        outcome = OUTCOME_DONE;
    }
    registers_set(registers, arch_stack_pointer(arch), sp);
    return outcome;
}

// See frame_x86.hpp and frame_aarch64.hpp. JDK 9 added the class's mirror to the frame.
static int bytecode_pointer_slot(const struct hotspot *vm)
{
    enum { OLD_SLOT = -7, X86_64_SLOT = -8, ARM64_SLOT = -9, FIRST_VERSION_WITH_MIRROR = 9 };
    if (vm->version < FIRST_VERSION_WITH_MIRROR)
        return OLD_SLOT;
    return vm->arch == ARCH_ARM64 ? ARM64_SLOT : X86_64_SLOT;
}

// False if the frame's bytecode pointer lies outside the method. While a method runs that is in a
// register, and the frame has it as it was at the last call.
static bool find_bytecode_index(const struct step *step, const struct method *method,
                                uint64_t base_addr, uint64_t *index)
{
    enum { ARM64_BYTECODE_POINTER = 22 };
    const struct registers *registers = &step->frame->registers;
    unsigned number = step->vm->arch == ARCH_ARM64 ? ARM64_BYTECODE_POINTER : X64_R13;
    *index = registers->values[number] - method->bytecode_addr;
    if (!step->frame->is_call && registers_has(registers, number) && *index < method->bytecode_size)
        return true;
    uint64_t pointer = 0;
    read_word(step, base_addr + (uint64_t)(bytecode_pointer_slot(step->vm) * JVM_WORD), &pointer);
    // JDK 8 keeps the index there during a collection, and an nmethod as it moves the frame to
    // that.
    *index = 0;
    if (hotspot_code_heap(step->vm, pointer))
        return true;
    *index = pointer < method->bytecode_size ? pointer : pointer - method->bytecode_addr;
    return *index < method->bytecode_size || method->bytecode_size == 0;
}

// `method` is NULL for compiled code.
static void cache_step(const struct step *step, const struct java_site *site,
                       const struct method *method, const struct frame_shape *shape)
{
    struct hotspot *vm = step->vm;
    uint64_t until_ns = hotspot_current_until(&vm->code_sign, vm->blobs.items[site->blob].reading);
    if (method && hotspot_current_until(&vm->class_sign, method->reading) < until_ns)
        until_ns = hotspot_current_until(&vm->class_sign, method->reading);
    struct step_lifetime lifetime = { until_ns, .group_until_ns = UINT64_MAX };
    virtual_machine_cache_step(&vm->machine, step->walk, step->frame, shape, lifetime);
}

static void cache_interpreted_step(const struct step *step, const struct java_site *site,
                                   const struct method *method)
{
    struct frame_shape shape = {
        .has_saved_sp = true,
        .return_offset = SLOT_RETURN * JVM_WORD,
        .fp_offset = SLOT_CALLER_FP * JVM_WORD,
        .sp_offset = SLOT_CALLER_SP * JVM_WORD,
        .key_count = 2,
        .keys = { { SLOT_METHOD * JVM_WORD },
                  { (int16_t)(bytecode_pointer_slot(step->vm) * JVM_WORD) } },
    };
    cache_step(step, site, method, &shape);
}

static void cache_compiled_step(const struct step *step, const struct java_site *site)
{
    struct frame_shape shape = {
        .is_from_sp = true,
        .return_offset = site->rule.pc.offset,
        .fp_offset = site->rule.fp.offset,
        .sp_offset = site->rule.sp.offset,
    };
    cache_step(step, site, NULL, &shape);
}

static enum outcome step_interpreted(const struct step *step, const struct java_site *site)
{
    struct hotspot *vm = step->vm;
    uint64_t base_addr = 0;
    uint64_t method_addr = 0;
    enum outcome outcome = evaluate(step, site->frame_base, &base_addr);
    if (outcome == OUTCOME_DONE)
        outcome = read_word(step, base_addr + (uint64_t)(SLOT_METHOD * JVM_WORD), &method_addr);
    if (outcome == OUTCOME_DONE && base_addr <= frame_sp(step->frame))
        outcome = OUTCOME_INVALID;
    const struct method *method =
        outcome == OUTCOME_DONE ? hotspot_find_method(vm, method_addr, NULL) : NULL;
    uint64_t index = 0;
    if (method && site->kind == SITE_INTERPRETED &&
        !find_bytecode_index(step, method, base_addr, &index))
        method = NULL;
    virtual_machine_add_frame(&vm->machine, hotspot_method_place(method, (int64_t)index));
    if (outcome != OUTCOME_DONE)
        return outcome;
    if (method && site->calls_java)
        cache_interpreted_step(step, site, method);

    uint64_t distance = base_addr - frame_sp(step->frame);
    struct value base =
        value_add(value_of_register(arch_stack_pointer(vm->arch)), (int64_t)distance);
    if (base.kind == VALUE_UNKNOWN)
        return OUTCOME_INVALID;
    struct caller_rule rule = {
        { VALUE_LOADED, base.base, base.offset + SLOT_RETURN * JVM_WORD },
        { VALUE_LOADED, base.base, base.offset + SLOT_CALLER_SP * JVM_WORD },
        { VALUE_LOADED, base.base, base.offset + SLOT_CALLER_FP * JVM_WORD },
    };
    return step_by_caller_rule(step, site, rule);
}

static enum outcome step_compiled(const struct step *step, const struct java_site *site)
{
    struct hotspot *vm = step->vm;
    for (uint32_t i = 0; i < site->place_count; i++)
        virtual_machine_add_frame(&vm->machine, site->places[i]);
    vm->machine.stack->outcome.may_lack_inlined |= site->is_between_records;
    if (step->frame->sp_is_bound && vm->arch == ARCH_ARM64)
        return OUTCOME_NO_RULE;
    if (site->safepoint_pc == step->frame->registers.pc)
        cache_compiled_step(step, site);
    enum outcome outcome = step_by_caller_rule(step, site, site->rule);
    if (outcome == OUTCOME_DONE || !site->may_have_fixed_frame)
        return outcome;
    struct caller_rule fixed = hotspot_fixed_rule(vm->arch, vm->blobs.items[site->blob].frame_size);
    return step_by_caller_rule(step, site, fixed) == OUTCOME_DONE ? OUTCOME_DONE : outcome;
}

static uint32_t find_original_site(const struct step *step, const struct java_site *site)
{
    struct hotspot *vm = step->vm;
    uint32_t blob = site->blob;
    uint64_t slot_addr =
        frame_sp(step->frame) + (uint64_t)(int64_t)vm->blobs.items[blob].original_pc_offset;
    uint64_t pc;
    if (read_word(step, slot_addr, &pc) != OUTCOME_DONE)
        return NO_INDEX;
    uint32_t index = hotspot_find_site(vm, pc & ~step->walk->snapshot->pointer_auth_mask, true);
    return index != NO_INDEX && vm->sites.items[index].blob == blob ? index : NO_INDEX;
}

bool hotspot_step(struct virtual_machine *machine, const struct walk *walk,
                  const struct frame *frame, struct frame *caller, enum outcome *outcome)
{
    struct hotspot *vm = (struct hotspot *)machine;
    if (walk->arch != vm->arch || !hotspot_code_heap(vm, frame_code_addr(frame)))
        return false;
    struct step step = { vm, walk, frame, caller };
    uint32_t index = hotspot_find_site(vm, frame->registers.pc, frame->is_call);
    if (index != NO_INDEX && vm->sites.items[index].kind == SITE_DEOPTIMIZED)
        index = find_original_site(&step, &vm->sites.items[index]);
    // A copy, since finding the caller's may move them all.
    struct java_site site = index == NO_INDEX ? (struct java_site){ .kind = SITE_WITHOUT_CALLER }
                                              : vm->sites.items[index];
    if (site.kind == SITE_OF_RULE) {
        *outcome = step_compiled(&step, &site);
    } else if (site.kind == SITE_INTERPRETED || site.kind == SITE_METHOD_ENTRY) {
        *outcome = step_interpreted(&step, &site);
    } else {
        virtual_machine_add_frame(machine, (struct script_place){ .function = NO_INDEX });
        *outcome = OUTCOME_NO_RULE;
    }
    // A cause holds only if no other rule has found the caller.
    struct script_outcome *causes = &machine->stack->outcome;
    bool has_stopped = *outcome == OUTCOME_INVALID || *outcome == OUTCOME_NO_RULE;
    causes->has_frames_in_heap &= has_stopped;
    causes->ends_in_freed_code = has_stopped && !causes->has_frames_in_heap &&
                                 (causes->ends_in_freed_code || index == NO_INDEX);
    return true;
}
