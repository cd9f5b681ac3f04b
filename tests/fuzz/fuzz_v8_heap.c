// V8's frames. The input is a target's memory: its heap, its stack and its code, builtins too. It
// starts with the pc, the stack pointer and the frame pointer. Its last byte chooses the build.
#include "os/clock.h"
#include "read_scripts.h"
#include "runtimes/v8/v8.h"

enum { IS_ARM64 = 1, HAS_NO_STREAMS = 2 };
enum { BUILTINS_OFFSET = 64, BUILTINS_SIZE = 192, SIZES_OFFSET = 256, SIZES_SIZE = 3 * 16 };
enum { MAX_FRAMES = 64 };

extern const struct runtime v8_runtime;

// As in Node.js 24.
static const struct v8_layout LAYOUT = {
    // clang-format off
    .map_type = 272, .function_type = 2065, .shared_type = 282, .shared_wrapper_type = 195,
    .scope_type = 280, .script_type = 167, .debug_info_type = 154, .bytecode_type = 186,
    .interpreter_data_type = 188, .code_type = 187, .stream_type = 192, .byte_array_type = 217,
    .trusted_byte_array_type = 196, .map_instance_type = 12, .function_shared = 32,
    .shared_data = 8, .shared_name = 24, .shared_script = 40, .shared_flags = 56,
    .script_source = 8, .script_name = 16, .bytecode_positions = 24, .bytecode_start = 64,
    .string_length = 12, .string_characters = 16, .string_first = 16, .string_second = 24,
    .slice_offset = 24, .external_resource = 16, .scope_local_count = 2, .scope_variable_part = 5,
    .scope_position = 3, .code_header_size = 32, .code_data = 8, .code_positions = 16,
    .code_stream = 32, .code_flags = 52, .code_size = 56, .baseline_kind = 10, .deopt_literals = 3,
    .deopt_shared = 7, .deopt_inlining = 8, .deopt_entries = 12, .safepoint_count = 4,
    .operand_counts = "643321343331003311101111111111111111101111121", .maglev_safepoints = 16,
    .frame_context = (uint32_t)-8, .frame_function = (uint32_t)-16,
    .frame_bytecode = (uint32_t)-32, .frame_bytecode_offset = (uint32_t)-40,
    .function_register = 7, .bytecode_register = 12, .bytecode_offset_register = 9,
    // clang-format on
};

static void walk_samples(const struct runtime_instance *instance,
                         const struct thread_snapshot *snapshot, struct stack_range *range)
{
    struct code_map code = { 0 };
    code_map_add(&code, (struct code_region){ FUZZED_HEAP_ADDR, UINT32_MAX });
    struct script_names names = { 0 };
    struct script_stack stack = { 0 };
    struct code_reader reader = { 0 };
    struct known_callers known = { 0 };
    // The first sample is long past, the second checks what that left in the caches, and the third
    // repeats its steps. The last two know those callers, and the very last has half the stack.
    uint64_t time_ns = 0;
    for (int run = 0; run < 5; run++) {
        time_ns = run == 1 ? os_now_ns() : time_ns;
        if (run < 3)
            known.calls.count = 0;
        if (run == 4)
            range->bytes.size /= 2;
        struct unwind_frame frames[MAX_FRAMES];
        size_t count;
        reader.stepper = virtual_machine_prepare(instance, &names, &stack, time_ns);
        instance->machine->now_ns = os_now_ns();
        struct known_join join =
            known_callers_check(&known, &code, reader.stepper, snapshot, time_ns);
        reader.join = &join;
        unwind_walk(&code, snapshot, &reader, frames, COUNT_OF(frames), &count);
        join.ends_at_root_rule = true; // no table here can say so
        known_callers_learn(&known, &join, snapshot, frames, count);
    }
    known_callers_fini(&known);
    code_reader_fini(&reader);
    script_stack_fini(&stack);
    script_names_fini(&names);
    code_map_fini(&code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < SIZES_OFFSET + SIZES_SIZE)
        return 0;
    struct bytes heap = { data, size };
    enum arch arch = data[size - 1] & IS_ARM64 ? ARCH_ARM64 : ARCH_X86_64;
    struct image_segment segment = { FUZZED_HEAP_ADDR, size, .stored = heap };
    struct image image = { .arch = arch, .segments = { &segment, 1 } };
    struct v8 v8 = {
        .interpreter = { &v8_runtime, .loop.image = &image },
        .layout = LAYOUT,
        .bytecode_sizes = { &image, true, bytes_slice(heap, SIZES_OFFSET, SIZES_SIZE) },
        .builtins_start_addr = FUZZED_HEAP_ADDR + BUILTINS_OFFSET,
        .builtins_end_addr = FUZZED_HEAP_ADDR + BUILTINS_OFFSET + BUILTINS_SIZE,
    };
    if (data[size - 1] & HAS_NO_STREAMS)
        v8.layout.stream_type = v8.layout.scope_position = 0;

    static const struct target_memory_type type = { .read = read_fuzzed_heap };
    struct stack_range range = { FUZZED_HEAP_ADDR, heap };
    struct thread_snapshot snapshot = { .registers.arch = arch,
                                        .ranges = &range,
                                        .range_count = 1,
                                        .memory = { &type, { .pointer = &heap } } };
    struct cursor c = cursor_over(heap);
    snapshot.registers.pc = cursor_u64(&c);
    registers_set(&snapshot.registers, arch_stack_pointer(arch), cursor_u64(&c));
    registers_set(&snapshot.registers, arch_frame_pointer(arch), cursor_u64(&c));

    struct runtime_instance instance = { &v8.interpreter };
    instance.machine = v8_runtime.machine_type->start(&instance, &snapshot.memory);
    ((struct v8_process *)instance.machine)->builtins.copy_count =
        1; // where they are, with no bias
    walk_samples(&instance, &snapshot, &range);
    v8_runtime.machine_type->free(instance.machine);
    return 0;
}
