// Where CPython keeps what we read, in a 64-bit build. Each offset is in bytes.
#pragma once

#include "base/cursor.h"

// How a thread leads to its frames, and how those are tied to calls of the loop.
enum python_frames {
    PYTHON_FRAME_OBJECTS,  // to 3.10: each frame has a call of its own
    PYTHON_MARKED_ENTRIES, // 3.11: each call has a _PyCFrame, and its first frame has `is_entry`
    PYTHON_SHIMS_IN_CALLS, // 3.12: the same, but a shim frame comes first
    PYTHON_SHIMS,          // from 3.13: only the shim, which lies on the native stack
};

enum python_line_table { PYTHON_LNOTAB, PYTHON_LINETABLE, PYTHON_LOCATION_TABLE };

// The least `owner` of a shim frame.
enum { PYTHON_SHIM_OWNER = 3 };

// The state of a string has these bit fields, counted from `string_kind_bit`.
enum { PYTHON_KIND_MASK = 7, PYTHON_IS_COMPACT = 1 << 3, PYTHON_IS_ASCII = 1 << 4 };

struct python_layout {
    enum python_frames frames;
    enum python_line_table line_table;

    int32_t runtime_interpreters;
    int32_t interpreter_next;
    int32_t interpreter_threads;
    int32_t thread_next;
    int32_t thread_interpreter;
    int32_t thread_id;
    int32_t thread_frame; // or its innermost _PyCFrame
    int32_t call_frame;   // these two are in a _PyCFrame
    int32_t call_previous;

    int32_t runtime_gil;     // to 3.11, the GIL itself
    int32_t interpreter_gil; // from 3.12, a pointer to it; else 0
    int32_t gil_holder;
    int32_t gil_locked;

    int32_t frame_previous;
    int32_t frame_code;
    int32_t frame_instruction; // a pointer, or in a frame object `f_lasti`
    int32_t frame_owner;       // or `is_entry`
    int32_t frame_copy_index;  // of the thread's own copy of the bytecode
    int32_t frame_globals;     // only in a frame object

    int32_t code_name; // qualified, if the version has that
    int32_t code_file;
    int32_t code_first_line;
    int32_t code_line_table;
    int32_t code_bytecode;
    int32_t code_copies; // 0 unless threads have their own bytecode

    // These lead to a qualified name, in the versions that have frame objects.
    int32_t code_flags;
    int32_t code_constants;
    int32_t function_code;
    int32_t function_name; // qualified
    int32_t function_closure;
    int32_t type_flags;
    int32_t type_dict;
    int32_t dict_keys;
    int32_t tuple_items;

    int32_t object_type;
    int32_t type_name;
    int32_t bytes_size;
    int32_t bytes_data;
    int32_t string_length;
    int32_t string_state;
    int32_t string_kind_bit;
    int32_t string_ascii_data;
    int32_t string_wide_data; // of any other compact string
};

enum { PYTHON_FIRST_MINOR = 8, PYTHON_FIRST_DESCRIBED_MINOR = 13, PYTHON_LAST_MINOR = 15 };

// For a version of Python 3 that does not describe itself.
struct python_layout python_layout_of(unsigned minor);

// PY_VERSION_HEX, from the _Py_DebugOffsets that `runtime` starts with; 0 if it does not.
uint32_t python_described_version(struct bytes runtime);

// For the later versions. False if the description makes no sense.
bool python_read_layout(struct bytes runtime, unsigned minor, struct python_layout *layout);
