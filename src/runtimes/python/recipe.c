// Finds the sampled thread's PyThreadState in each interpreter of the process, and follows its
// frames. No lock is looked at, so a thread without the GIL is read like any other.
#include "runtimes/chain/writer.h"
#include "runtimes/heap.h"
#include "runtimes/python/python.h"

enum {
    INTERPRETER = FIRST_FREE_REGISTER,
    THREAD,
    CALL, // a _PyCFrame
    OUTER_CALL,
    OUTER_FRAME, // the innermost of that call
    FRAME,
    OWNER,
    FILE_NAME,
    FILE_FINGERPRINT,
    START,
    SIZE,
    SCRATCH,
};

enum { CODE_TAG_MASK = 3, BYTES_PER_INSTRUCTION = 2 };

struct python_writer {
    struct recipe_writer steps;
    const struct python_layout *layout;
    bool is_windows;
};

// Of the string at START.
static void mix_string(struct python_writer *writer, uint8_t fingerprint)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t has_bytes = recipe_new_label(w);
    recipe_load(w, SIZE, START, layout->string_length);
    recipe_load_sized(w, SCRATCH, START, layout->string_state, 4);
    recipe_compute(w, START, START, RECIPE_ADD, operand_number(layout->string_ascii_data));
    recipe_compute(w, SCRATCH, SCRATCH, RECIPE_SHIFT_RIGHT,
                   operand_number(layout->string_kind_bit));
    recipe_compute(w, SCRATCH, SCRATCH, RECIPE_AND,
                   operand_number(PYTHON_IS_ASCII | PYTHON_KIND_MASK));
    recipe_branch(w, RECIPE_JUMP_UNLESS_BELOW, SCRATCH, operand_number(PYTHON_IS_ASCII), has_bytes);
    recipe_compute(w, SIZE, SIZE, RECIPE_MULTIPLY, operand_register(SCRATCH));
    recipe_compute(w, START, START, RECIPE_ADD,
                   operand_number(layout->string_wide_data - layout->string_ascii_data));
    recipe_place_label(w, has_bytes);
    recipe_mix_bytes(w, fingerprint, START, SIZE, MAX_SCRIPT_NAME_BYTES);
}

static void take_fingerprint(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t has_file = recipe_new_label(w);
    recipe_load(w, START, REGISTER_CODE, layout->code_file);
    recipe_branch(w, RECIPE_JUMP_IF_EQUAL, START, operand_register(FILE_NAME), has_file);
    recipe_set(w, FILE_NAME, operand_register(START));
    recipe_set(w, FILE_FINGERPRINT, operand_register(REGISTER_ARGUMENT + ARGUMENT_SEED));
    mix_string(writer, FILE_FINGERPRINT);
    recipe_place_label(w, has_file);

    recipe_load_sized(w, SCRATCH, REGISTER_CODE, layout->code_first_line, 4);
    recipe_compute(w, REGISTER_FINGERPRINT, FILE_FINGERPRINT, RECIPE_MIX,
                   operand_register(SCRATCH));
    recipe_load(w, START, REGISTER_CODE, layout->code_name);
    mix_string(writer, REGISTER_FINGERPRINT);

    recipe_load(w, START, REGISTER_CODE, layout->code_line_table);
    recipe_load(w, SIZE, START, layout->bytes_size);
    recipe_compute(w, START, START, RECIPE_ADD, operand_number(layout->bytes_data));
    recipe_mix_bytes(w, REGISTER_FINGERPRINT, START, SIZE, PYTHON_FINGERPRINTED_TABLE_BYTES);
}

// `f_lasti` is a signed int, which counts instructions from 3.10.
static void take_last_instruction(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t has_started = recipe_new_label(w);
    recipe_load_sized(w, REGISTER_POSITION, FRAME, layout->frame_instruction, 4);
    recipe_branch(w, RECIPE_JUMP_IF_BELOW, REGISTER_POSITION, operand_number(INT32_MAX),
                  has_started);
    recipe_set(w, REGISTER_POSITION, operand_number(-1));
    recipe_place_label(w, has_started);
    if (layout->line_table == PYTHON_LINETABLE)
        recipe_compute(w, REGISTER_POSITION, REGISTER_POSITION, RECIPE_MULTIPLY,
                       operand_number(BYTES_PER_INSTRUCTION));
}

static void take_instruction_pointer(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    struct operand bytecode = { REGISTER_CODE, layout->code_bytecode };
    if (layout->code_copies) {
        // A _PyCodeArray is a count and then the addresses. The first is the code's own bytecode.
        uint8_t has_bytecode = recipe_new_label(w);
        recipe_set(w, START, bytecode);
        recipe_load_sized(w, SCRATCH, FRAME, layout->frame_copy_index, 4);
        recipe_jump_if_zero(w, SCRATCH, has_bytecode);
        recipe_compute(w, SCRATCH, SCRATCH, RECIPE_MULTIPLY, operand_number(sizeof(uint64_t)));
        recipe_load_or_zero(w, START, REGISTER_CODE, layout->code_copies);
        recipe_compute(w, START, START, RECIPE_ADD, operand_register(SCRATCH));
        recipe_load_or_zero(w, START, START, sizeof(uint64_t));
        recipe_place_label(w, has_bytecode);
        bytecode = operand_register(START);
    }
    recipe_load(w, REGISTER_POSITION, FRAME, layout->frame_instruction);
    recipe_compute(w, REGISTER_POSITION, REGISTER_POSITION, RECIPE_SUBTRACT, bytecode);
}

static void keep_frame(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t has_fingerprint = recipe_new_label(w);
    recipe_load(w, SCRATCH, FRAME, layout->frame_code);
    if (layout->frames == PYTHON_SHIMS)
        recipe_compute(w, SCRATCH, SCRATCH, RECIPE_AND, operand_number(~CODE_TAG_MASK));
    recipe_branch(w, RECIPE_JUMP_IF_EQUAL, SCRATCH, operand_register(REGISTER_CODE),
                  has_fingerprint);
    recipe_set(w, REGISTER_CODE, operand_register(SCRATCH));
    take_fingerprint(writer);
    recipe_place_label(w, has_fingerprint);
    if (layout->frames == PYTHON_FRAME_OBJECTS) {
        take_last_instruction(writer);
        recipe_load(w, REGISTER_CONTEXT, FRAME, layout->frame_globals);
    } else {
        take_instruction_pointer(writer);
    }
    recipe_keep_frame(w, FRAME);
}

// Each of these three starts with a FRAME that is not null.
static void follow_frame_objects(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    uint8_t next_frame = recipe_label_here(w);
    keep_frame(writer);
    recipe_keep_entry(w, REGISTER_ZERO);
    recipe_load(w, FRAME, FRAME, writer->layout->frame_previous);
    recipe_jump_unless_zero(w, FRAME, next_frame);
}

// A call is linked in a moment before its frame is set, and until then holds whatever was on the
// native stack. So its frames count only if they lead to the outer call's, by way of an entry.
static void follow_calls(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    bool has_shims = layout->frames == PYTHON_SHIMS_IN_CALLS;
    struct operand entry_owner = operand_number(has_shims ? PYTHON_SHIM_OWNER : 1);
    uint8_t call_ends = recipe_new_label(w);
    uint8_t frame_kept = recipe_new_label(w);
    uint8_t in_order = recipe_new_label(w);
    uint8_t done = recipe_new_label(w);

    uint8_t next_call = recipe_label_here(w);
    recipe_load(w, OUTER_CALL, CALL, layout->call_previous);
    recipe_jump_if_zero(w, OUTER_CALL, done);
    recipe_load(w, OUTER_FRAME, OUTER_CALL, layout->call_frame);
    recipe_set(w, OWNER, entry_owner);

    uint8_t next_frame = recipe_label_here(w);
    recipe_branch(w, RECIPE_JUMP_IF_EQUAL, FRAME, operand_register(OUTER_FRAME), call_ends);
    recipe_load_sized(w, OWNER, FRAME, layout->frame_owner, 1);
    if (has_shims)
        recipe_branch(w, RECIPE_JUMP_UNLESS_BELOW, OWNER, entry_owner, frame_kept);
    keep_frame(writer);
    recipe_place_label(w, frame_kept);
    recipe_load(w, FRAME, FRAME, layout->frame_previous);
    recipe_jump(w, next_frame);

    recipe_place_label(w, call_ends);
    recipe_branch(w, RECIPE_JUMP_IF_EQUAL, OWNER, entry_owner, in_order);
    recipe_give_up(w);
    recipe_place_label(w, in_order);
    recipe_keep_entry(w, CALL);
    recipe_set(w, CALL, operand_register(OUTER_CALL));
    recipe_jump(w, next_call);
    recipe_place_label(w, done);
}

static void follow_shims(struct python_writer *writer)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t is_shim = recipe_new_label(w);
    uint8_t kept = recipe_new_label(w);
    uint8_t next_frame = recipe_label_here(w);
    recipe_load_sized(w, OWNER, FRAME, layout->frame_owner, 1);
    recipe_branch(w, RECIPE_JUMP_UNLESS_BELOW, OWNER, operand_number(PYTHON_SHIM_OWNER), is_shim);
    keep_frame(writer);
    recipe_jump(w, kept);
    recipe_place_label(w, is_shim);
    recipe_keep_entry(w, FRAME);
    recipe_place_label(w, kept);
    recipe_load(w, FRAME, FRAME, layout->frame_previous);
    recipe_jump_unless_zero(w, FRAME, next_frame);
}

// Goes on, with FRAME set, only if THREAD is the sampled one and is running code. A thread that has
// yet to start bears its parent's id, but has no frame.
static void check_thread(struct python_writer *writer, uint8_t otherwise)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    if (writer->is_windows) {
        recipe_load_or_zero(w, SCRATCH, THREAD, layout->thread_id);
        recipe_compute(w, SCRATCH, SCRATCH, RECIPE_SUBTRACT, operand_register(REGISTER_THREAD_ID));
        recipe_compute(w, SCRATCH, SCRATCH, RECIPE_AND, operand_number(INT32_MAX));
        recipe_jump_unless_zero(w, SCRATCH, otherwise);
    } else {
        recipe_load_or_zero(w, SCRATCH, THREAD, layout->thread_id);
        recipe_jump_if_zero(w, SCRATCH, otherwise);
        recipe_compute(w, SCRATCH, REGISTER_THREAD_POINTER, RECIPE_SUBTRACT,
                       operand_register(SCRATCH));
        recipe_branch(w, RECIPE_JUMP_UNLESS_BELOW, SCRATCH, operand_number(MOST_DESCRIPTOR_BYTES),
                      otherwise);
    }
    recipe_load_or_zero(w, FRAME, THREAD, layout->thread_frame);
    if (layout->frames == PYTHON_MARKED_ENTRIES || layout->frames == PYTHON_SHIMS_IN_CALLS) {
        recipe_set(w, CALL, operand_register(FRAME));
        recipe_load_or_zero(w, FRAME, CALL, layout->call_frame);
    }
    recipe_jump_if_zero(w, FRAME, otherwise);
}

// The memo is the state that was found last time, which saves a search through every thread.
static void find_thread(struct python_writer *writer, uint8_t not_found)
{
    struct recipe_writer *w = &writer->steps;
    const struct python_layout *layout = writer->layout;
    uint8_t search = recipe_new_label(w);
    uint8_t is_another = recipe_new_label(w);
    uint8_t check = recipe_new_label(w);
    uint8_t found = recipe_new_label(w);
    recipe_set(w, THREAD, operand_register(REGISTER_MEMO));
    recipe_jump_if_zero(w, THREAD, search);
    recipe_load_or_zero(w, SCRATCH, THREAD, layout->thread_interpreter);
    recipe_branch(w, RECIPE_JUMP_UNLESS_EQUAL, SCRATCH, operand_register(INTERPRETER), search);
    check_thread(writer, search);
    recipe_jump(w, found);

    recipe_place_label(w, search);
    recipe_load(w, THREAD, INTERPRETER, layout->interpreter_threads);
    recipe_jump(w, check);
    recipe_place_label(w, is_another);
    recipe_load(w, THREAD, THREAD, layout->thread_next);
    recipe_place_label(w, check);
    recipe_jump_if_zero(w, THREAD, not_found);
    check_thread(writer, is_another);

    recipe_place_label(w, found);
    recipe_set(w, REGISTER_MEMO, operand_register(THREAD));
}

// Interpreters are listed newest first, which is also the order in which one thread's are nested.
void python_write_recipe(struct python *python)
{
    const struct python_layout *layout = &python->layout;
    struct python_writer writer = { { &python->interpreter.recipe }, layout, python->is_windows };
    struct recipe_writer *w = &writer.steps;
    uint8_t interpreter_done = recipe_new_label(w);
    uint8_t done = recipe_new_label(w);
    uint8_t runtime = REGISTER_ARGUMENT + PYTHON_ARGUMENT_RUNTIME;
    if (python->slot_link_addr)
        recipe_load(w, runtime, runtime, 0);
    recipe_load(w, INTERPRETER, runtime, layout->runtime_interpreters);
    uint8_t next_interpreter = recipe_label_here(w);
    recipe_jump_if_zero(w, INTERPRETER, done);
    find_thread(&writer, interpreter_done);
    if (layout->frames == PYTHON_FRAME_OBJECTS)
        follow_frame_objects(&writer);
    else if (layout->frames == PYTHON_SHIMS)
        follow_shims(&writer);
    else
        follow_calls(&writer);
    recipe_place_label(w, interpreter_done);
    recipe_load(w, INTERPRETER, INTERPRETER, layout->interpreter_next);
    recipe_jump(w, next_interpreter);
    recipe_place_label(w, done);
    recipe_end(w);
    recipe_finish(w);
}
