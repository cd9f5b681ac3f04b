// Compares the struct python_layout on its input with the headers of one version of Python. Prints
// each field that differs.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "runtimes/python/layout.h"

static struct python_layout layout;

static void expect(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        printf("%s is %zu, not %zu\n", name, theirs, ours);
}

#define CHECK(field, type, member) expect(#field, layout.field, offsetof(type, member))

static void check_frames(void)
{
#if PY_MINOR_VERSION <= 10
    CHECK(interpreter_threads, PyInterpreterState, tstate_head);
    CHECK(thread_frame, PyThreadState, frame);
    CHECK(frame_previous, PyFrameObject, f_back);
    CHECK(frame_code, PyFrameObject, f_code);
    CHECK(frame_instruction, PyFrameObject, f_lasti);
    CHECK(frame_globals, PyFrameObject, f_globals);
#else
    CHECK(interpreter_threads, PyInterpreterState, threads.head);
    CHECK(frame_previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    CHECK(thread_frame, PyThreadState, cframe);
    CHECK(call_frame, _PyCFrame, current_frame);
    CHECK(call_previous, _PyCFrame, previous);
    CHECK(frame_code, _PyInterpreterFrame, f_code);
    CHECK(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    CHECK(thread_frame, PyThreadState, current_frame);
    CHECK(frame_code, _PyInterpreterFrame, f_executable);
    CHECK(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    CHECK(frame_owner, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    CHECK(frame_owner, _PyInterpreterFrame, owner);
    expect("shim", PYTHON_SHIM_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
}

static void check_code(void)
{
    CHECK(code_file, PyCodeObject, co_filename);
    CHECK(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION <= 9
    CHECK(code_line_table, PyCodeObject, co_lnotab);
#else
    CHECK(code_line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    CHECK(code_name, PyCodeObject, co_name);
    CHECK(code_flags, PyCodeObject, co_flags);
    CHECK(code_constants, PyCodeObject, co_consts);
    CHECK(function_code, PyFunctionObject, func_code);
    CHECK(function_name, PyFunctionObject, func_qualname);
    CHECK(function_closure, PyFunctionObject, func_closure);
    CHECK(type_flags, PyTypeObject, tp_flags);
    CHECK(type_dict, PyTypeObject, tp_dict);
    CHECK(dict_keys, PyDictObject, ma_keys);
    CHECK(tuple_items, PyTupleObject, ob_item);
#else
    CHECK(code_name, PyCodeObject, co_qualname);
    CHECK(code_bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    CHECK(code_copies, PyCodeObject, co_tlbc);
    CHECK(frame_copy_index, _PyInterpreterFrame, tlbc_index);
    expect("copies", sizeof(uint64_t), offsetof(_PyCodeArray, entries));
#else
    expect("code_copies", layout.code_copies, 0);
#endif
}

static void check_strings(void)
{
    CHECK(string_length, PyASCIIObject, length);
    CHECK(string_state, PyASCIIObject, state);
    expect("string_ascii_data", layout.string_ascii_data, sizeof(PyASCIIObject));
    expect("string_wide_data", layout.string_wide_data, sizeof(PyCompactUnicodeObject));
    static PyASCIIObject string = { .state = { .kind = 4, .compact = 1, .ascii = 1 } };
    uint32_t state;
    memcpy(&state, &string.state, sizeof state);
    expect("state", (4 | PYTHON_IS_COMPACT | PYTHON_IS_ASCII) << layout.string_kind_bit, state);
}

static void check_gil(void)
{
#if PY_MINOR_VERSION <= 11
    CHECK(runtime_gil, _PyRuntimeState, ceval.gil);
    expect("interpreter_gil", layout.interpreter_gil, 0);
#else
    CHECK(interpreter_gil, PyInterpreterState, ceval.gil);
#endif
    CHECK(gil_holder, struct _gil_runtime_state, last_holder);
    CHECK(gil_locked, struct _gil_runtime_state, locked);
}

int main(void)
{
    if (fread(&layout, sizeof layout, 1, stdin) != 1)
        return 1;
    CHECK(runtime_interpreters, _PyRuntimeState, interpreters.head);
    CHECK(interpreter_next, PyInterpreterState, next);
    CHECK(thread_next, PyThreadState, next);
    CHECK(thread_interpreter, PyThreadState, interp);
    CHECK(thread_id, PyThreadState, thread_id);
    CHECK(object_type, PyObject, ob_type);
    CHECK(type_name, PyTypeObject, tp_name);
    CHECK(bytes_size, PyVarObject, ob_size);
    CHECK(bytes_data, PyBytesObject, ob_sval);
    check_frames();
    check_gil();
    check_code();
    check_strings();
    return 0;
}
