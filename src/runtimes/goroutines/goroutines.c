// The facts are from Go's src/runtime/runtime2.go and proc.go. Nothing is stopped, so a goroutine
// counts only if two readings of it agree.
#include "runtimes/goroutines/goroutines.h"

#include "runtimes/goroutines/references.h"
#include "runtimes/heap.h"
#include "runtimes/stacks/detect.h"

enum { MAX_GOROUTINES = 16 << 20, MAX_COPIED_BYTES = 8 << 20, MAX_ATTEMPTS = 3 };
enum { WORD_SIZE = 8, STRING_SIZE = 2 * WORD_SIZE };

// In a g. Its status is at one of two places, by version, and the rest follow that.
enum { G_STACK_START = 0, G_STACK_END = 8, G_SAVED_SP = 56, G_SAVED_PC = 64, G_SELF = 72 };
enum { G_NEAR_STATUS = 144, G_FAR_STATUS = 152, ID_AFTER_STATUS = 8, REASON_AFTER_STATUS = 32 };
enum { G_READ_SIZE = G_FAR_STATUS + REASON_AFTER_STATUS + 1 };

enum { STATUS_RUNNABLE = 1, STATUS_WAITING = 4, STATUS_PREEMPTED = 9, STATUS_LEAKED = 10 };
enum { STATUS_BEING_SCANNED = 0x1000 };

enum { MAIN_GOROUTINE_ID = 1, EARLY_GOROUTINES = 8, REASON_COUNT = 64 };

struct reader {
    struct go_program program;
    uint64_t list_addr; // of allgs, a slice
    uint32_t status_offset;
    uint32_t link_register_offset; // 0 on x86-64
    uint64_t reasons_addr;         // of waitReasonStrings; 0 if unknown
    struct buffer stacks[2];
    struct stack_range range;
};

// It is compared as bytes, so it has no padding.
struct saved_state {
    uint64_t id;
    uint64_t stack_start_addr;
    uint64_t stack_end_addr;
    uint64_t sp;
    uint64_t pc;
    uint64_t link_register;
    uint32_t status;
    uint32_t reason;
};

static uint64_t field_at(struct bytes bytes, size_t offset, size_t size)
{
    struct cursor c = cursor_at(bytes, offset);
    return cursor_uint(&c, size);
}

// Zeroed if it cannot be read.
static struct saved_state read_state(const struct reader *reader, uint64_t g_addr)
{
    uint8_t data[G_READ_SIZE];
    struct bytes g = { data, sizeof data };
    if (target_memory_read(reader->program.memory, g_addr, data, sizeof data) != sizeof data)
        return (struct saved_state){ 0 };
    size_t status = reader->status_offset;
    return (struct saved_state){
        .id = field_at(g, status + ID_AFTER_STATUS, WORD_SIZE),
        .stack_start_addr = field_at(g, G_STACK_START, WORD_SIZE),
        .stack_end_addr = field_at(g, G_STACK_END, WORD_SIZE),
        .sp = field_at(g, G_SAVED_SP, WORD_SIZE),
        .pc = field_at(g, G_SAVED_PC, WORD_SIZE),
        .link_register = field_at(g, reader->link_register_offset, WORD_SIZE),
        .status = (uint32_t)field_at(g, status, sizeof(uint32_t)) & ~(uint32_t)STATUS_BEING_SCANNED,
        .reason = (uint32_t)field_at(g, status + REASON_AFTER_STATUS, 1),
    };
}

// The list begins with the main goroutine, whose id then shows where the fields are. The far place
// is tried first: in the other layout a pointer lies there, which is never 1.
static bool is_list(struct reader *reader, uint64_t list_addr)
{
    static const uint32_t status_offsets[] = { G_FAR_STATUS, G_NEAR_STATUS };
    struct heap heap = { reader->program.memory };
    uint64_t g_addr = heap_pointer(&heap, heap_pointer(&heap, list_addr));
    uint64_t count = heap_pointer(&heap, list_addr + WORD_SIZE);
    if (heap_pointer(&heap, g_addr + G_SELF) != g_addr || heap.failed || count == 0 ||
        count > MAX_GOROUTINES)
        return false;
    for (size_t i = 0; i < COUNT_OF(status_offsets); i++) {
        reader->status_offset = status_offsets[i];
        if (read_state(reader, g_addr).id == MAIN_GOROUTINE_ID)
            return true;
    }
    return false;
}

// allgadd appends to the slice, so it uses the address of its array and that of its length.
static void find_list(struct reader *reader)
{
    const struct go_program *program = &reader->program;
    struct go_references used = { 0 };
    go_references_add(&used, program->image, program->table, "runtime.allgadd");
    for (size_t i = 0; i < used.count && !reader->list_addr; i++) {
        uint64_t link_addr = used.link_addrs[i];
        if (go_references_have(&used, link_addr + WORD_SIZE) &&
            is_list(reader, link_addr + program->bias))
            reader->list_addr = link_addr + program->bias;
    }
}

// The array may be replaced by a larger one at any time, so its address is read for each item.
static uint64_t goroutine_at(const struct reader *reader, uint64_t index)
{
    struct heap heap = { reader->program.memory };
    return heap_pointer(&heap, heap_pointer(&heap, reader->list_addr) + index * WORD_SIZE);
}

static void read_reason(const struct reader *reader, uint32_t reason,
                        char text[MAX_WAIT_REASON_SIZE])
{
    text[0] = '\0';
    if (!reader->reasons_addr || reason >= REASON_COUNT)
        return;
    struct heap heap = { reader->program.memory };
    uint64_t string_addr = reader->reasons_addr + (uint64_t)reason * STRING_SIZE;
    uint64_t text_addr = heap_pointer(&heap, string_addr);
    uint64_t length = heap_pointer(&heap, string_addr + WORD_SIZE);
    if (length > 0 && length < MAX_WAIT_REASON_SIZE)
        text[target_memory_read(heap.memory, text_addr, text, (size_t)length)] = '\0';
}

// Each program starts a goroutine that idles for this reason, which proves both table and field.
static bool has_true_reasons(const struct reader *reader)
{
    char text[MAX_WAIT_REASON_SIZE];
    read_reason(reader, 1, text);
    if (strcmp(text, "GC assist marking") != 0)
        return false;
    for (uint64_t index = 0; index < EARLY_GOROUTINES; index++) {
        read_reason(reader, read_state(reader, goroutine_at(reader, index)).reason, text);
        if (strcmp(text, "force gc (idle)") == 0)
            return true;
    }
    return false;
}

static void find_reasons(struct reader *reader)
{
    const struct go_program *program = &reader->program;
    struct go_references used = { 0 };
    go_references_add(&used, program->image, program->table, "runtime.waitReason.String");
    go_references_add(&used, program->image, program->table, "runtime.goroutineheader");
    for (size_t i = 0; i < used.count; i++) {
        reader->reasons_addr = used.link_addrs[i] + program->bias;
        if (has_true_reasons(reader))
            return;
    }
    reader->reasons_addr = 0;
}

static bool is_ready(struct saved_state state)
{
    return state.status == STATUS_RUNNABLE || state.status == STATUS_PREEMPTED;
}

static bool is_parked(struct saved_state state)
{
    return is_ready(state) || state.status == STATUS_WAITING || state.status == STATUS_LEAKED;
}

static bool copy_stack(const struct reader *reader, struct saved_state state, struct buffer *copy)
{
    if (state.sp < state.stack_start_addr || state.sp >= state.stack_end_addr)
        return false;
    uint64_t whole_size = state.stack_end_addr - state.sp;
    size_t size = whole_size < MAX_COPIED_BYTES ? (size_t)whole_size : MAX_COPIED_BYTES;
    copy->size = 0;
    uint8_t *room = buffer_reserve(copy, size);
    copy->size = room ? target_memory_read(reader->program.memory, state.sp, room, size) : 0;
    return copy->size == size;
}

// It may have run and come back to the same place between two looks at its state.
static bool copy_still_stack(struct reader *reader, uint64_t g_addr, struct saved_state state)
{
    struct buffer *stacks = reader->stacks;
    if (!copy_stack(reader, state, &stacks[0]))
        return false;
    struct saved_state again = read_state(reader, g_addr);
    return memcmp(&state, &again, sizeof state) == 0 && copy_stack(reader, state, &stacks[1]) &&
           memcmp(stacks[0].data, stacks[1].data, stacks[0].size) == 0;
}

// The saved pc follows a call, unless the goroutine has yet to start.
static uint64_t leaf_pc(const struct go_program *program, uint64_t saved_pc)
{
    struct go_function function;
    uint64_t link_addr = saved_pc - program->bias;
    bool is_new =
        go_table_function(program->table, link_addr, &function) && function.start_addr == link_addr;
    return is_new ? saved_pc : saved_pc - program->table->instruction_size;
}

static void describe(struct reader *reader, struct saved_state state, struct goroutine *goroutine)
{
    enum arch arch = reader->program.image->arch;
    reader->range = (struct stack_range){ state.sp, buffer_bytes(&reader->stacks[0]) };
    *goroutine = (struct goroutine){
        .id = state.id,
        .is_ready = is_ready(state),
        .snapshot = { .ranges = &reader->range, .range_count = 1 },
    };
    if (!goroutine->is_ready)
        read_reason(reader, state.reason, goroutine->wait_reason);
    struct registers *registers = &goroutine->snapshot.registers;
    *registers = (struct registers){ .arch = arch, .pc = leaf_pc(&reader->program, state.pc) };
    registers_set(registers, arch_stack_pointer(arch), state.sp);
    if (arch == ARCH_ARM64 && state.link_register)
        registers_set(registers, ARM64_LR, state.link_register);
}

enum reading { READ_PARKED, READ_NOT_PARKED, READ_CHANGING };

static enum reading read_goroutine(struct reader *reader, uint64_t g_addr,
                                   struct goroutine *goroutine)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct saved_state state = read_state(reader, g_addr);
        if (!is_parked(state))
            return READ_NOT_PARKED;
        if (copy_still_stack(reader, g_addr, state)) {
            describe(reader, state, goroutine);
            return READ_PARKED;
        }
    }
    return READ_CHANGING;
}

// Gives the problem, if there is one.
static const char *find_layout(struct reader *reader)
{
    const struct image *image = reader->program.image;
    if (image->arch != ARCH_X86_64 && image->arch != ARCH_ARM64)
        return "it is a 32-bit program";
    struct stack_plan plan;
    if (image->arch == ARCH_ARM64 && go_make_plan(image, &plan))
        reader->link_register_offset = plan.go.link_register;
    find_list(reader);
    if (!reader->list_addr || (image->arch == ARCH_ARM64 && !reader->link_register_offset))
        return "its runtime has not started, or is not laid out as in Go 1.18 to 1.26";
    find_reasons(reader);
    return NULL;
}

struct goroutine_outcome goroutines_visit(struct go_program program, goroutine_visitor *visit,
                                          void *context)
{
    struct reader reader = { .program = program };
    struct goroutine_outcome outcome = { .problem = find_layout(&reader) };
    struct heap heap = { program.memory };
    uint64_t count = outcome.problem ? 0 : heap_pointer(&heap, reader.list_addr + WORD_SIZE);
    for (uint64_t index = 0; index < count && index < MAX_GOROUTINES; index++) {
        uint64_t g_addr = goroutine_at(&reader, index);
        if (!g_addr) {
            outcome.problem = "it ended, or changed its list, while that was read";
            break;
        }
        struct goroutine goroutine;
        enum reading reading = read_goroutine(&reader, g_addr, &goroutine);
        outcome.changed_count += reading == READ_CHANGING;
        if (reading == READ_PARKED && !visit(context, &goroutine))
            break;
    }
    for (size_t i = 0; i < COUNT_OF(reader.stacks); i++) {
        outcome.out_of_memory |= reader.stacks[i].failed;
        buffer_fini(&reader.stacks[i]);
    }
    return outcome;
}
