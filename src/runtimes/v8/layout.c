// Reads the layout from an image's symbols, over a row for its version.
#include "runtimes/v8/layout.h"

#include <stdio.h>

static const struct version {
    uint32_t major;
    uint32_t minor;
    struct v8_layout layout;
} VERSIONS[] = {
    // clang-format off
    { 10, 2, { // Node.js 18
        .bytecode_positions = 32, .scope_flags_shift = 32, .code_data = 16, .code_positions = 24,
        .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7 } },
    { 10, 7, { // 19.0 and 19.1
        .bytecode_positions = 32, .scope_flags_shift = 32, .code_data = 16, .code_positions = 24,
        .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7 } },
    { 10, 8, { // the rest of 19
        .bytecode_positions = 32, .scope_flags_shift = 32, .code_data = 16, .code_positions = 24,
        .deopt_literals = 2, .deopt_shared = 6, .deopt_inlining = 7 } },
    { 11, 3, { // 20
        .bytecode_positions = 32, .scope_flags_shift = 32, .code_data = 16, .code_positions = 24,
        .code_stream = 32, .code_flags = 48, .code_size = 56, .maglev_safepoints = 16 } },
    { 11, 8, { // 21
        .shared_data = 8, .bytecode_positions = 32, .scope_flags_shift = 32, .code_data = 8,
        .code_positions = 16, .code_stream = 24, .code_flags = 40, .code_size = 44,
        .maglev_safepoints = 16 } },
    { 12, 4, { // 22
        .shared_data = 8, .bytecode_positions = 24, .scope_flags_shift = 32, .code_data = 8,
        .code_positions = 16, .maglev_safepoints = 16, .deopt_entries = 11,
        .operand_counts = "5333213432103311111111111111111101111121" } },
    { 12, 9, { // 23
        .shared_data = 8, .bytecode_positions = 24, .scope_position = 3, .code_data = 8,
        .code_positions = 16, .maglev_safepoints = 16, .deopt_entries = 11,
        .operand_counts = "53332134332100331111111111111111111101111121" } },
    { 13, 6, { // 24
        .shared_data = 8, .bytecode_positions = 24, .scope_position = 3, .code_data = 8,
        .code_positions = 16, .safepoint_count = 4, .maglev_safepoints = 16, .deopt_entries = 12,
        .operand_counts = "643321343331003311101111111111111111101111121" } },
    // clang-format on
};

enum need { REQUIRED, OPTIONAL };

// A symbol's name ends with its field's type, which changes between versions. The first that is
// there counts.
static const struct field {
    size_t offset;
    const char *names[3];
    enum need need;
} FIELDS[] = {
#define AT(member) offsetof(struct v8_layout, member)
    { AT(map_type), { "type_Map__MAP_TYPE" } },
    { AT(function_type), { "type_JSFunction__JS_FUNCTION_TYPE" } },
    { AT(shared_type), { "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" } },
    { AT(shared_wrapper_type),
      { "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE" },
      OPTIONAL },
    { AT(scope_type), { "type_ScopeInfo__SCOPE_INFO_TYPE" } },
    { AT(script_type), { "type_Script__SCRIPT_TYPE" } },
    { AT(debug_info_type), { "type_DebugInfo__DEBUG_INFO_TYPE" } },
    { AT(bytecode_type), { "type_BytecodeArray__BYTECODE_ARRAY_TYPE" } },
    { AT(interpreter_data_type), { "type_InterpreterData__INTERPRETER_DATA_TYPE" } },
    { AT(code_type), { "type_Code__CODE_TYPE" } },
    { AT(stream_type), { "type_InstructionStream__INSTRUCTION_STREAM_TYPE" }, OPTIONAL },
    { AT(byte_array_type), { "type_ByteArray__BYTE_ARRAY_TYPE" } },
    { AT(trusted_byte_array_type), { "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE" }, OPTIONAL },
    { AT(map_instance_type), { "class_Map__instance_type__uint16_t" } },
    { AT(function_shared), { "class_JSFunction__shared__SharedFunctionInfo" } },
    { AT(shared_data), { "class_SharedFunctionInfo__function_data__Object" } },
    { AT(shared_name),
      { "class_SharedFunctionInfo__name_or_scope_info__Object",
        "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
        "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_" } },
    { AT(shared_script),
      { "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
        "class_SharedFunctionInfo__script__Tagged_HeapObject_" } },
    { AT(shared_flags), { "class_SharedFunctionInfo__flags__int" } },
    { AT(script_source), { "class_Script__source__Object" } },
    { AT(script_name), { "class_Script__name__Object" } },
    { AT(bytecode_start), { "class_BytecodeArray__data__uintptr_t" } },
    { AT(string_length), { "class_String__length__int32_t" } },
    { AT(string_characters), { "class_SeqOneByteString__chars__char" } },
    { AT(string_first), { "class_ConsString__first__String" } },
    { AT(string_second), { "class_ConsString__second__String" } },
    { AT(slice_offset), { "class_SlicedString__offset__SMI" } },
    { AT(external_resource), { "class_ExternalString__resource__Object" } },
    { AT(scope_local_count), { "scopeinfo_idx_ncontextlocals" } },
    { AT(scope_variable_part), { "scopeinfo_idx_first_vars" } },
    { AT(code_header_size),
      { "class_InstructionStream__instruction_start__uintptr_t",
        "class_Code__instruction_start__uintptr_t" } },
    { AT(code_stream), { "class_Code__instruction_stream__Tagged_InstructionStream_" }, OPTIONAL },
    { AT(code_flags), { "class_Code__flags__uint32_t" } },
    { AT(code_size), { "class_Code__instruction_size__int" } },
    { AT(baseline_kind), { "CodeKindBaseline" } },
    { AT(deopt_literals), { "DeoptimizationDataLiteralArrayIndex" } },
    { AT(deopt_shared),
      { "DeoptimizationDataSharedFunctionInfoIndex",
        "DeoptimizationDataSharedFunctionInfoWrapperIndex",
        "DeoptimizationDataWrappedSharedFunctionInfoIndex" } },
    { AT(deopt_inlining), { "DeoptimizationDataInliningPositionsIndex" } },
    { AT(frame_context), { "off_fp_context" } },
    { AT(frame_function), { "off_fp_function" } },
    { AT(frame_bytecode), { "off_fp_bytecode_array" } },
    { AT(frame_bytecode_offset), { "off_fp_bytecode_offset" } },
    { AT(function_register), { "JSFunctionRegister" }, OPTIONAL },
    { AT(bytecode_register), { "InterpreterBytecodeArrayRegister" }, OPTIONAL },
    { AT(bytecode_offset_register), { "InterpreterBytecodeOffsetRegister" }, OPTIONAL },
#undef AT
};

// A variable that is zero may be in no file, and then reads as that.
static bool read_variable(const struct image *image, const char *name, uint32_t *value)
{
    uint64_t link_addr = image_find_export(image, name);
    struct cursor c = cursor_over(image_bytes_at(image, link_addr));
    if (link_addr)
        *value = cursor_u32(&c);
    return link_addr != 0;
}

static bool read_constant(const struct image *image, const char *name, uint32_t *value)
{
    char symbol[128];
    snprintf(symbol, sizeof symbol, "v8dbg_%s", name);
    return read_variable(image, symbol, value);
}

bool v8_is_in_image(const struct image *image)
{
    return image_find_export(image, "v8dbg_SmiTag") != 0;
}

static bool read_field(const struct image *image, const struct field *field,
                       struct v8_layout *layout)
{
    uint32_t *value = (uint32_t *)((uint8_t *)layout + field->offset);
    for (size_t i = 0; i < COUNT_OF(field->names) && field->names[i]; i++) {
        if (read_constant(image, field->names[i], value))
            return true;
    }
    return *value || field->need == OPTIONAL;
}

static const struct version *find_version(const struct image *image,
                                          char text[RUNTIME_VERSION_SIZE])
{
    uint32_t major;
    uint32_t minor;
    if (!read_variable(image, "_ZN2v88internal7Version6major_E", &major) ||
        !read_variable(image, "_ZN2v88internal7Version6minor_E", &minor))
        return NULL;
    snprintf(text, RUNTIME_VERSION_SIZE, "%u.%u", major, minor);
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++) {
        if (VERSIONS[i].major == major && VERSIONS[i].minor == minor)
            return &VERSIONS[i];
    }
    return NULL;
}

const char *v8_read_layout(const struct image *image, char version[RUNTIME_VERSION_SIZE],
                           struct v8_layout *layout)
{
    const struct version *known = find_version(image, version);
    if (!known)
        return "its version is unknown";
    uint32_t tagged_size = 0;
    if (!read_constant(image, "TaggedSize", &tagged_size) || tagged_size != V8_WORD)
        return "it is built with compressed pointers";
    *layout = known->layout;
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (!read_field(image, &FIELDS[i], layout))
            return "it lacks some of its v8dbg symbols";
    }
    return NULL;
}
