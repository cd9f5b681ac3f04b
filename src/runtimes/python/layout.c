// tests/runtimes checks each number here against that version's headers.
#include "runtimes/python/layout.h"

#define DEBUG_COOKIE "xdebugpy"

static struct python_layout layout_of_3_8(void)
{
    return (struct python_layout){
        .frames = PYTHON_FRAME_OBJECTS,
        .line_table = PYTHON_LNOTAB,
        .runtime_interpreters = 32,
        .interpreter_next = 0,
        .interpreter_threads = 8,
        .thread_next = 8,
        .thread_interpreter = 16,
        .thread_id = 176,
        .thread_frame = 24,
        .runtime_gil = 1152,
        .gil_holder = 8,
        .gil_locked = 16,
        .frame_previous = 24,
        .frame_code = 32,
        .frame_instruction = 104,
        .frame_globals = 48,
        .code_name = 112,
        .code_file = 104,
        .code_first_line = 40,
        .code_line_table = 120,
        .code_flags = 36,
        .code_constants = 56,
        .function_code = 16,
        .function_name = 104,
        .function_closure = 48,
        .type_flags = 168,
        .type_dict = 264,
        .dict_keys = 32,
        .tuple_items = 24,
        .object_type = 8,
        .type_name = 24,
        .bytes_size = 16,
        .bytes_data = 32,
        .string_length = 16,
        .string_state = 32,
        .string_kind_bit = 2,
        .string_ascii_data = 48,
        .string_wide_data = 72,
    };
}

static void apply_changes_of_3_10(struct python_layout *layout)
{
    layout->line_table = PYTHON_LINETABLE;
    layout->frame_instruction = 96;
    layout->function_code = 48;
    layout->function_name = 40;
    layout->function_closure = 72;
}

static void apply_changes_of_3_11(struct python_layout *layout)
{
    layout->frames = PYTHON_MARKED_ENTRIES;
    layout->line_table = PYTHON_LOCATION_TABLE;
    layout->runtime_interpreters = 40;
    layout->runtime_gil = 360;
    layout->interpreter_threads = 16;
    layout->thread_id = 152;
    layout->thread_frame = 56;
    layout->call_frame = 8;
    layout->call_previous = 16;
    layout->frame_previous = 48;
    layout->frame_instruction = 56;
    layout->frame_owner = 68;
    layout->code_name = 128;
    layout->code_file = 112;
    layout->code_first_line = 72;
    layout->code_line_table = 136;
    layout->code_bytecode = 184;
}

static void apply_changes_of_3_12(struct python_layout *layout)
{
    layout->frames = PYTHON_SHIMS_IN_CALLS;
    layout->interpreter_threads = 72;
    layout->interpreter_gil = 384;
    layout->thread_id = 136;
    layout->call_frame = 0;
    layout->call_previous = 8;
    layout->frame_previous = 8;
    layout->frame_code = 0;
    layout->frame_owner = 70;
    layout->code_first_line = 68;
    layout->code_bytecode = 192;
    layout->string_ascii_data = 40;
    layout->string_wide_data = 56;
}

struct python_layout python_layout_of(unsigned minor)
{
    struct python_layout layout = layout_of_3_8();
    if (minor >= 9)
        layout.runtime_gil = 352;
    if (minor >= 10)
        apply_changes_of_3_10(&layout);
    if (minor >= 11)
        apply_changes_of_3_11(&layout);
    if (minor >= 12)
        apply_changes_of_3_12(&layout);
    return layout;
}

// _Py_DebugOffsets is an array of words, in sections. A section starts with its struct's size, and
// later versions have put more words between and at the end. These are the places of those sizes.
static const struct sections {
    uint8_t thread;
    uint8_t thread_id; // the field itself
    uint8_t frame;
    uint8_t code;
    uint8_t object;
    uint8_t type;
    uint8_t bytes;
    uint8_t string;
} sections_by_version[PYTHON_LAST_MINOR - PYTHON_FIRST_DESCRIBED_MINOR + 1] = {
    { 19, 24, 28, 34, 44, 46, 64, 67 },
    { 22, 27, 31, 39, 50, 52, 74, 77 },
    { 22, 30, 39, 47, 58, 60, 86, 89 },
};

enum { WORD_VERSION = 1, WORD_FREE_THREADED = 2, SECTION_RUNTIME = 3, SECTION_INTERPRETER = 6 };

// Places within the sections.
enum { RUNTIME_INTERPRETERS = 2 };
enum { INTERPRETER_NEXT = 2, INTERPRETER_THREADS = 3 };
enum { GIL_POINTER = 0, GIL_ITSELF, GIL_LOCKED = 3, GIL_HOLDER }; // from the first of these
enum { THREAD_NEXT = 2, THREAD_INTERPRETER = 3, THREAD_FRAME = 4 };
enum { FRAME_PREVIOUS = 1, FRAME_CODE, FRAME_INSTRUCTION, FRAME_OWNER = 5, FRAME_COPY_INDEX = 7 };
enum { CODE_FILE = 1, CODE_NAME = 3, CODE_LINE_TABLE, CODE_FIRST_LINE, CODE_BYTECODE = 9 };
enum { CODE_COPIES = 10, OBJECT_TYPE = 1, TYPE_NAME = 1, BYTES_SIZE = 1, BYTES_DATA = 2 };
enum { STRING_STATE = 1, STRING_LENGTH, STRING_ASCII_DATA };

// A compact string that is not ASCII also has the length and the address of its UTF-8 form.
enum { WIDE_STRING_EXTRA_SIZE = 16, MAX_STRUCT_SIZE = 16 << 20 };

static uint64_t read_word(struct cursor *c, size_t place)
{
    cursor_seek(c, place * sizeof(uint64_t));
    return cursor_u64(c);
}

static int32_t read_offset(struct cursor *c, size_t section, size_t place)
{
    uint64_t size = read_word(c, section);
    uint64_t offset = read_word(c, section + place);
    if (offset >= size || size > MAX_STRUCT_SIZE)
        cursor_fail(c);
    return c->failed ? 0 : (int32_t)offset;
}

uint32_t python_described_version(struct bytes runtime)
{
    struct cursor c = cursor_over(runtime);
    bool has_cookie = bytes_start_with(runtime, DEBUG_COOKIE, strlen(DEBUG_COOKIE));
    return has_cookie ? (uint32_t)read_word(&c, WORD_VERSION) : 0;
}

// The GIL's fields are given from the start of the interpreter that owns it.
static void read_gil_layout(struct cursor *c, unsigned minor, struct python_layout *layout)
{
    size_t first = minor >= 14 ? 9 : 8;
    int32_t gil = read_offset(c, SECTION_INTERPRETER, first + GIL_ITSELF);
    layout->interpreter_gil = read_offset(c, SECTION_INTERPRETER, first + GIL_POINTER);
    layout->gil_locked = read_offset(c, SECTION_INTERPRETER, first + GIL_LOCKED) - gil;
    layout->gil_holder = read_offset(c, SECTION_INTERPRETER, first + GIL_HOLDER) - gil;
}

bool python_read_layout(struct bytes runtime, unsigned minor, struct python_layout *layout)
{
    const struct sections *at = &sections_by_version[minor - PYTHON_FIRST_DESCRIBED_MINOR];
    struct cursor c = cursor_over(runtime);
    *layout = (struct python_layout){ .frames = PYTHON_SHIMS, .line_table = PYTHON_LOCATION_TABLE };
    layout->runtime_interpreters = read_offset(&c, SECTION_RUNTIME, RUNTIME_INTERPRETERS);
    layout->interpreter_next = read_offset(&c, SECTION_INTERPRETER, INTERPRETER_NEXT);
    layout->interpreter_threads = read_offset(&c, SECTION_INTERPRETER, INTERPRETER_THREADS);
    read_gil_layout(&c, minor, layout);
    layout->thread_next = read_offset(&c, at->thread, THREAD_NEXT);
    layout->thread_interpreter = read_offset(&c, at->thread, THREAD_INTERPRETER);
    layout->thread_id = read_offset(&c, at->thread, at->thread_id - at->thread);
    layout->thread_frame = read_offset(&c, at->thread, THREAD_FRAME);
    layout->frame_previous = read_offset(&c, at->frame, FRAME_PREVIOUS);
    layout->frame_code = read_offset(&c, at->frame, FRAME_CODE);
    layout->frame_instruction = read_offset(&c, at->frame, FRAME_INSTRUCTION);
    layout->frame_owner = read_offset(&c, at->frame, FRAME_OWNER);
    layout->code_name = read_offset(&c, at->code, CODE_NAME);
    layout->code_file = read_offset(&c, at->code, CODE_FILE);
    layout->code_first_line = read_offset(&c, at->code, CODE_FIRST_LINE);
    layout->code_line_table = read_offset(&c, at->code, CODE_LINE_TABLE);
    layout->code_bytecode = read_offset(&c, at->code, CODE_BYTECODE);
    layout->object_type = read_offset(&c, at->object, OBJECT_TYPE);
    layout->type_name = read_offset(&c, at->type, TYPE_NAME);
    layout->bytes_size = read_offset(&c, at->bytes, BYTES_SIZE);
    layout->bytes_data = read_offset(&c, at->bytes, BYTES_DATA);
    layout->string_length = read_offset(&c, at->string, STRING_LENGTH);
    layout->string_state = read_offset(&c, at->string, STRING_STATE);
    layout->string_ascii_data = read_offset(&c, at->string, STRING_ASCII_DATA);
    layout->string_wide_data = layout->string_ascii_data + WIDE_STRING_EXTRA_SIZE;
    layout->string_kind_bit = 2;
    if (minor >= 14 && read_word(&c, WORD_FREE_THREADED)) {
        layout->string_kind_bit = 8; // `interned` has a byte to itself
        layout->frame_copy_index = read_offset(&c, at->frame, FRAME_COPY_INDEX);
        layout->code_copies = read_offset(&c, at->code, CODE_COPIES);
    }
    // If the sections have moved, these hardly still hold.
    int32_t word_size = sizeof(uint64_t);
    return !c.failed && layout->bytes_size == layout->object_type + word_size &&
           layout->string_length == layout->bytes_size &&
           layout->type_name == layout->bytes_size + word_size;
}
