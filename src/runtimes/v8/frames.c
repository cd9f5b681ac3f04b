// Steps through one frame of V8's code, and names the functions that it stands for. Compiled code
// is known by its address. An interpreted function runs in a builtin, and is known by its frame.
#include "os/clock.h"
#include "runtimes/v8/callers.h"
#include "runtimes/v8/leaf_state.h"
#include "runtimes/v8/slow_paths.h"
#include "runtimes/v8/v8.h"
#include "unwind/stack_memory.h"
#include "unwind/x86/decode.h"

enum { MAX_CODE_SIZE = 8 << 20 };

#define FOREIGN_PAGE_NS NS_PER_SECOND

struct step {
    struct v8_process *process;
    const struct v8_layout *layout;
    const struct walk *walk;
    const struct frame *frame;
    struct frame *caller;
};

// A word of the frame that the frame pointer is at; 0 if it has not been pushed yet.
static uint64_t read_slot(const struct step *step, uint32_t offset)
{
    uint64_t slot_addr = step->frame->registers.values[arch_frame_pointer(step->walk->arch)] +
                         (uint64_t)(int64_t)(int32_t)offset;
    uint64_t word;
    bool is_read = slot_addr >= frame_sp(step->frame) &&
                   stack_read_word(step->walk->snapshot, slot_addr, &word);
    return is_read ? word : 0;
}

// 0 if it is not known. `code` is as in the layout.
static uint64_t read_register(const struct step *step, uint32_t code)
{
    const struct registers *registers = &step->frame->registers;
    unsigned number = step->walk->arch == ARCH_ARM64 ? code : x86_register(ARCH_X86_64, code % 16);
    return registers_has(registers, number) ? registers->values[number] : 0;
}

// 0 for the frame of a stub, which has its type in place of a context.
static uint64_t read_closure(const struct step *step)
{
    bool has_context = v8_is_pointer(read_slot(step, step->layout->frame_context));
    return has_context ? read_slot(step, step->layout->frame_function) : 0;
}

static bool has_frameless_callee(const struct step *step)
{
    return step->process->frameless_caller_index == step->process->machine.frame_index;
}

// Registers and callees tell nothing of such a frame.
static bool is_plain_caller(const struct step *step)
{
    return step->frame->is_call && !step->frame->is_trampoline && !has_frameless_callee(step);
}

static bool leave_if_frameless(const struct step *step, const struct v8_frame_state *state)
{
    struct v8_process *process = step->process;
    if (!v8_leave_frameless_code(&process->builtins, step->walk, step->frame, state, step->caller))
        return false;
    process->frameless_caller_index = process->machine.frame_index + 1;
    return true;
}

static enum outcome leave_frame(const struct step *step)
{
    return v8_leave_frame(&step->process->builtins, step->walk, step->frame, step->caller);
}

static void add_function(const struct step *step, uint32_t function, uint32_t line)
{
    virtual_machine_add_frame(&step->process->machine, (struct script_place){ function, line });
    step->process->has_script_callee = true;
}

// It may have had others inlined.
static void add_unknown_function(const struct step *step)
{
    if (step->process->has_script_callee)
        virtual_machine_add_gap(&step->process->machine);
    add_function(step, NO_INDEX, 0);
}

static void add_stub(const struct step *step, const char *name)
{
    struct virtual_machine *machine = &step->process->machine;
    virtual_machine_add_frame(machine,
                              (struct script_place){ virtual_machine_stub(machine, name) });
}

static void add_functions(const struct step *step, const struct v8_code *code,
                          struct v8_position position)
{
    while (position.call != NO_INDEX) {
        const struct v8_inlined_call *call = &code->positions.calls.items[position.call];
        add_function(step, call->function.number, position.line);
        position = call->caller;
    }
    add_function(step, code->function.number, position.line);
}

static bool find_return(const struct step *step, struct v8_code *code, uint32_t offset,
                        struct v8_position *position)
{
    struct v8_return found;
    if (!step->frame->is_call ||
        !v8_find_return(&step->process->code.reader, &code->header, code->function,
                        &code->positions, offset + 1, &found))
        return false;
    *position = found.position;
    // A trampoline calls the deoptimizer, whose return address is then the next trampoline.
    return !found.is_trampoline || !has_frameless_callee(step) || step->process->has_script_callee;
}

static bool find_position(const struct step *step, struct v8_code *code, uint32_t offset,
                          struct v8_position *position)
{
    const struct v8_positions *positions = &code->positions;
    // Maglev may have no positions, and has none for its slow paths.
    if (code->header.tier == V8_MAGLEV && find_return(step, code, offset, position))
        return true;
    if (v8_find_position(&code->header, positions, offset, position))
        return true;
    if (positions->ranges.count && offset < positions->ranges.items[0].start_offset) {
        *position = (struct v8_position){ code->function.start_line, NO_INDEX };
        return true;
    }
    return code->header.tier == V8_TURBOFAN &&
           (find_return(step, code, offset, position) ||
            v8_find_late_position(step->walk, step->frame, &code->header, positions, position));
}

// After the functions have been added for a position that the frame's own words gave.
static void cache_step(const struct step *step, const struct v8_code *code)
{
    enum { BITS_ABOVE_TAG = 61 };
    const struct v8_layout *layout = step->layout;
    if (!is_plain_caller(step) || !code->closure || code->closure != read_closure(step))
        return;
    struct frame_shape shape = {
        .return_offset = V8_WORD,
        .sp_offset = 2 * V8_WORD,
        .key_count = code->header.tier == V8_IGNITION ? 4 : 2,
        .keys = { { (int16_t)layout->frame_context, BITS_ABOVE_TAG },
                  { (int16_t)layout->frame_function },
                  { (int16_t)layout->frame_bytecode },
                  { (int16_t)layout->frame_bytecode_offset } },
    };
    struct virtual_machine *machine = &step->process->machine;
    struct step_lifetime lifetime = v8_code_cache_lifetime(&step->process->code, code);
    virtual_machine_cache_step(machine, step->walk, step->frame, &shape, lifetime);
    machine->stepper.step_until_ns = step_lifetime_end(lifetime);
}

// False if there is no position, so that only the code's own function is known.
static bool add_functions_at(const struct step *step, struct v8_code *code, uint32_t offset)
{
    struct virtual_machine *machine = &step->process->machine;
    struct v8_position position;
    if (find_position(step, code, offset, &position)) {
        add_functions(step, code, position);
        return true;
    }
    bool is_maglev_leaf = code->header.tier == V8_MAGLEV && !step->process->has_script_callee;
    if (code->positions.calls.count && is_maglev_leaf)
        machine->stack->outcome.may_lack_inlined = true;
    else if (code->positions.calls.count)
        virtual_machine_add_gap(machine);
    add_function(step, code->function.number, 0);
    return false;
}

// A handler keeps its offset in a register, and stores it in the frame only before a call.
static uint32_t find_bytecode_offset(const struct step *step, const struct v8_code *code)
{
    const struct v8_layout *layout = step->layout;
    uint64_t first = layout->bytecode_start - 1; // both count from the tagged pointer
    uint64_t in_register = read_register(step, layout->bytecode_offset_register) - first;
    if (has_frameless_callee(step) && in_register < code->header.size &&
        read_register(step, layout->bytecode_register) == code->header.start_addr)
        return (uint32_t)in_register;
    uint64_t word = read_slot(step, layout->frame_bytecode_offset);
    if (!word || v8_is_pointer(word))
        return NO_INDEX; // a baseline frame uses the slot for something else
    int64_t saved = v8_small_integer(word) - (int64_t)first;
    return saved > 0 ? (uint32_t)saved : 0;
}

// Builtins that scripts can call have closures too. Their frames may hold anything where an
// interpreted one has its bytecode.
static enum v8_site_role find_role(const struct step *step, struct v8_site *site, uint64_t closure)
{
    struct v8_heap *heap = &step->process->code.reader.heap;
    struct v8_object shared;
    if (site->role == V8_SITE_RUNS_BYTECODE || closure == site->closure ||
        !v8_read(heap, v8_shared_of(heap, closure), heap->layout->shared_type, &shared))
        return site->role;
    if (v8_bytecode_of(heap, &shared))
        return V8_SITE_RUNS_BYTECODE;
    site->role = V8_SITE_OWN_FRAME;
    site->closure = closure;
    return site->role;
}

// False if the frame is no script's.
static bool add_interpreted_function(const struct step *step, struct v8_site *site)
{
    struct v8_clue clue = {
        .addr = read_slot(step, step->layout->frame_bytecode),
        .is_bytecode = true,
        .closure = read_closure(step),
    };
    if (!clue.closure || !clue.addr)
        return false;
    enum v8_site_role role = find_role(step, site, clue.closure);
    if (role == V8_SITE_OWN_FRAME)
        return false;
    // The function stands for the interpreter's entry, so that all tiers give the same stack.
    step->process->machine.is_in_image = false;
    struct v8_code *code;
    if (role == V8_SITE_UNSEEN ||
        v8_code_cache_find(&step->process->code, &clue, &code) != V8_FOUND) {
        add_unknown_function(step);
        return true;
    }
    if (code->closure == clue.closure)
        site->role = V8_SITE_RUNS_BYTECODE;
    uint32_t offset = find_bytecode_offset(step, code);
    if (offset == NO_INDEX)
        add_function(step, code->function.number, 0);
    else if (add_functions_at(step, code, offset) && site->state.has_frame)
        cache_step(step, code);
    return true;
}

static enum outcome step_from_builtin(const struct step *step, struct v8_site *site)
{
    bool is_frameless = !step->frame->is_trampoline && leave_if_frameless(step, &site->state);
    bool is_named = !is_frameless && add_interpreted_function(step, site);
    if (!is_named && !(frame_has_table(step->frame) && step->process->builtins.have_names)) {
        step->process->machine.is_in_image = false;
        add_stub(step, "[builtin]");
    }
    return is_frameless ? OUTCOME_DONE : leave_frame(step);
}

static enum outcome step_from_unknown_code(const struct step *step)
{
    add_unknown_function(step);
    enum outcome outcome = leave_frame(step);
    step->caller->follows_gap = !step->frame->is_call; // the frame may be its caller's
    return outcome;
}

static enum outcome step_from_code(const struct step *step, struct v8_code *code)
{
    struct v8_frame_state state = { .has_frame = true };
    uint32_t offset = (uint32_t)(frame_code_addr(step->frame) - code->header.start_addr);
    // Code that has called has a frame.
    bool is_sure = step->frame->is_call ||
                   v8_find_leaf_state(step->walk, code, step->frame->registers.pc, &state);
    if (!is_sure && code->header.tier == V8_BUILTIN)
        return step_from_unknown_code(step);
    if (code->header.tier == V8_BUILTIN)
        return step_from_builtin(step, &(struct v8_site){ state, V8_SITE_RUNS_BYTECODE });
    if (code->header.tier == V8_REGEXP)
        add_stub(step, "[regular expression]");
    else if (add_functions_at(step, code, offset))
        cache_step(step, code);
    if (leave_if_frameless(step, &state))
        return OUTCOME_DONE;
    enum outcome outcome = leave_frame(step);
    step->caller->follows_gap = !is_sure; // the frame may be its caller's
    return outcome;
}

static struct foreign_page *page_slot(const struct step *step)
{
    uint64_t number = frame_code_addr(step->frame) / V8_PAGE_SIZE;
    return &step->process->foreign_pages[number % V8_FOREIGN_PAGES];
}

static uint64_t page_addr(const struct step *step)
{
    return frame_code_addr(step->frame) / V8_PAGE_SIZE * V8_PAGE_SIZE;
}

// A leaf may have no frame, so that the closure is its caller's.
static bool is_foreign(const struct step *step, uint64_t closure)
{
    const struct foreign_page *page = page_slot(step);
    return (!closure || !step->frame->is_call) && page->start_addr == page_addr(step) &&
           step->process->machine.time_ns < page->seen_ns + FOREIGN_PAGE_NS;
}

static enum v8_finding find_code(const struct step *step, uint64_t closure, struct v8_code **code)
{
    struct v8_code_cache *cache = &step->process->code;
    uint64_t addr = frame_code_addr(step->frame);
    struct v8_clue clue = { addr, .closure = closure, .lowest_addr = page_addr(step) };
    if (closure && addr > MAX_CODE_SIZE)
        clue.lowest_addr = addr - MAX_CODE_SIZE;
    enum v8_finding finding = v8_code_cache_find(cache, &clue, code);
    // Until a function has made its frame, its closure is in a register.
    clue.closure = read_register(step, step->layout->function_register);
    if (finding == V8_IN_DOUBT && v8_is_pointer(clue.closure) && clue.closure != closure)
        return v8_code_cache_find(cache, &clue, code);
    return finding;
}

static bool is_from_stack(const struct step *step, struct value value)
{
    return value.base == arch_stack_pointer(step->walk->arch) ||
           value.base == arch_frame_pointer(step->walk->arch);
}

// After a step from a builtin. V8's entry pops its way back to C++, and so counts as frameless.
static bool step_holds_for_good(const struct step *step, const struct v8_site *site)
{
    uint64_t closure = read_closure(step);
    if (closure && (site->role != V8_SITE_OWN_FRAME || closure != site->closure))
        return false;
    const struct frame *caller = step->caller;
    return site->state.has_frame ||
           (is_from_stack(step, site->state.return_address) &&
            is_from_stack(step, site->state.frame_pointer) && frame_has_table(caller) &&
            !stepper_holds(step->walk->stepper, caller->region, frame_code_addr(caller)));
}

static bool try_builtin(const struct step *step, enum outcome *outcome)
{
    struct v8_builtins *builtins = &step->process->builtins;
    uint64_t link_addr =
        v8_builtins_locate(builtins, step->frame->region, step->frame->registers.pc);
    struct v8_site *site = link_addr ? v8_builtins_site(builtins, link_addr) : NULL;
    if (!site)
        return false;
    *outcome = step_from_builtin(step, site);
    if (is_plain_caller(step) && *outcome == OUTCOME_DONE && step_holds_for_good(step, site))
        step->process->machine.stepper.step_until_ns = UINT64_MAX;
    return true;
}

// WebAssembly and its wrappers are left to the usual rules, and to a perf map.
static bool try_generated_code(const struct step *step, enum outcome *outcome)
{
    struct v8_process *process = step->process;
    uint64_t closure = read_closure(step);
    if (is_foreign(step, closure))
        return false;
    struct v8_code *code;
    enum v8_finding finding = find_code(step, closure, &code);
    if (finding == V8_FOUND && code->header.tier == V8_OTHER_CODE)
        return false;
    if (finding == V8_ABSENT &&
        v8_builtins_find_copy(&process->builtins, &step->walk->snapshot->memory,
                              frame_code_addr(step->frame)))
        return try_builtin(step, outcome);
    if (finding == V8_ABSENT && !closure) {
        *page_slot(step) = (struct foreign_page){ page_addr(step), process->machine.time_ns };
        return false;
    }
    *outcome = finding == V8_FOUND ? step_from_code(step, code) : step_from_unknown_code(step);
    return true;
}

bool v8_step(struct virtual_machine *machine, const struct walk *walk, const struct frame *frame,
             struct frame *caller, enum outcome *outcome)
{
    struct v8_process *process = (struct v8_process *)machine;
    struct step step = { process, process->code.reader.heap.layout, walk, frame, caller };
    if (!frame->region)
        return false;
    if (!registers_has(&frame->registers, arch_frame_pointer(walk->arch))) {
        *outcome = OUTCOME_NO_REGISTER;
        return true;
    }
    if (is_plain_caller(&step) && virtual_machine_recall_step(machine, walk, frame)) {
        process->has_script_callee = true;
        *outcome = leave_frame(&step);
        return true;
    }
    if (try_builtin(&step, outcome))
        return true;
    return !frame_has_table(frame) && try_generated_code(&step, outcome);
}

void v8_begin(struct virtual_machine *machine, const struct walk *walk)
{
    struct v8_process *process = (struct v8_process *)machine;
    process->code.reader.heap.memory = &walk->snapshot->memory;
    process->frameless_caller_index = SIZE_MAX;
    process->has_script_callee = false;
}
