// V8 works out a script's lines only when it needs them itself, so they are counted in its source.
// Nothing else is kept of that.
#include "runtimes/v8/scripts.h"

#include <ctype.h>

#include "base/search.h"
#include "base/text.h"
#include "runtimes/heap.h"
#include "runtimes/v8/strings.h"

enum { MAX_SOURCE_UNITS = 64 << 20, MAX_LINES = 4 << 20, CHUNK_UNITS = 16 << 10 };
enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };

static bool add_lines(struct v8_script *script, const uint16_t *units, uint32_t first,
                      uint32_t count, uint16_t unit_before)
{
    for (uint32_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if (unit > '\r' && unit < LINE_SEPARATOR)
            continue;
        if (unit == '\n' && (i ? units[i - 1] : unit_before) == '\r')
            script->line_starts.count--;
        bool ends_line =
            unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR;
        if (ends_line && !vector_append(&script->line_starts, first + i + 1))
            return false;
    }
    return script->line_starts.count <= MAX_LINES;
}

static bool find_lines(struct v8_script *script, struct v8_heap *heap, uint64_t source_pointer)
{
    struct v8_object source;
    if (!v8_read_any(heap, source_pointer, &source) || !v8_is_string(&source))
        return false;
    uint32_t length = v8_string_length(heap, &source);
    if (length > MAX_SOURCE_UNITS || !vector_append(&script->line_starts, 0))
        return false;
    uint16_t units[CHUNK_UNITS];
    uint16_t unit_before = 0;
    for (uint32_t first = 0; first < length; first += CHUNK_UNITS) {
        uint32_t count = length - first < CHUNK_UNITS ? length - first : CHUNK_UNITS;
        if (!v8_read_units(heap, &source, first, count, units) ||
            !add_lines(script, units, first, count, unit_before))
            return false;
        unit_before = units[count - 1];
    }
    return heap_pointer(&(struct heap){ heap->memory },
                        script->addr + heap->layout->script_source) == source_pointer;
}

// A URL's user, password, query and fragment may be secrets.
static void add_url(const char *url, const char *host, struct buffer *file)
{
    buffer_add(file, url, (size_t)(host - url));
    for (const char *at = host; *at && !strchr("/?#", *at); at++)
        host = *at == '@' ? at + 1 : host;
    buffer_add(file, host, strcspn(host, "?#"));
}

// A module is named by its URL. A data URL holds the module's whole text, which is left out.
static void add_file(const char *name, struct buffer *file)
{
    if (text_starts_with_any_case(name, "data:")) {
        buffer_add_string(file, "data:");
        return;
    }
    if (!text_starts_with(name, "file:///")) {
        const char *scheme_end = strstr(name, "://");
        if (scheme_end)
            add_url(name, scheme_end + strlen("://"), file);
        else
            buffer_add_string(file, name);
        return;
    }
    for (name += strlen("file://"); *name && *name != '?' && *name != '#'; name++) {
        bool is_escape =
            *name == '%' && isxdigit((unsigned char)name[1]) && isxdigit((unsigned char)name[2]);
        uint8_t byte = is_escape ? (uint8_t)strtoul((char[]){ name[1], name[2], 0 }, NULL, 16) : 0;
        buffer_add_byte(file, byte ? byte : (uint8_t)*name);
        name += byte ? 2 : 0;
    }
}

static void script_fini(struct v8_script *script)
{
    buffer_fini(&script->file);
    vector_fini(&script->line_starts);
}

static bool is_in_place(const struct v8_script *script, struct v8_heap *heap)
{
    struct v8_object object;
    return v8_read(heap, script->addr + 1, heap->layout->script_type, &object) &&
           v8_field(&object, V8_SCRIPT_ID) == script->id;
}

static bool read_script(struct v8_heap *heap, const struct v8_object *object,
                        struct v8_script *script)
{
    *script = (struct v8_script){
        .addr = object->addr,
        .id = v8_field(object, V8_SCRIPT_ID),
        .line_offset = v8_small_integer(v8_field(object, V8_SCRIPT_LINE_OFFSET)),
    };
    struct buffer name = { 0 };
    bool has_name = v8_read_name(heap, object, heap->layout->script_name, &name);
    add_file(buffer_string(&name), &script->file);
    script->is_module = strpbrk(buffer_string(&name), "/:") != NULL;
    buffer_fini(&name);
    if (has_name && !find_lines(script, heap, v8_field(object, heap->layout->script_source)))
        vector_fini(&script->line_starts);
    return has_name && is_in_place(script, heap);
}

static bool read_script_object(struct v8_heap *heap, const struct v8_object *shared,
                               struct v8_object *object)
{
    const struct v8_layout *layout = heap->layout;
    return v8_read_any(heap, v8_field(shared, layout->shared_script), object) &&
           (object->type != layout->debug_info_type ||
            v8_read_any(heap, v8_field(object, V8_DEBUG_INFO_SCRIPT), object)) &&
           object->type == layout->script_type;
}

// Each worker numbers its scripts from the start.
static uint64_t identify(const struct v8_heap *heap, const struct v8_object *object)
{
    return hash_combine(hash_combine(object->addr, v8_field(object, V8_SCRIPT_ID)),
                        v8_field(object, heap->layout->script_source));
}

uint32_t v8_scripts_find_known(const struct v8_scripts *scripts, struct v8_heap *heap,
                               const struct v8_object *shared)
{
    struct v8_object object;
    if (!read_script_object(heap, shared, &object))
        return NO_INDEX;
    return map_get(&scripts->by_identity, identify(heap, &object));
}

uint32_t v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap,
                         const struct v8_object *shared)
{
    struct v8_object object;
    if (!read_script_object(heap, shared, &object))
        return NO_INDEX;
    uint64_t identity = identify(heap, &object);
    uint32_t index = map_get(&scripts->by_identity, identity);
    if (index != NO_INDEX)
        return index;
    struct v8_script script;
    if (!read_script(heap, &object, &script) || !vector_append(&scripts->list, script)) {
        script_fini(&script);
        return NO_INDEX;
    }
    scripts->size +=
        sizeof script + script.file.capacity + script.line_starts.capacity * sizeof(uint32_t);
    index = (uint32_t)scripts->list.count - 1;
    return map_put(&scripts->by_identity, identity, index) ? index : NO_INDEX;
}

uint32_t v8_script_line(const struct v8_script *script, uint32_t position)
{
    size_t next =
        COUNT_LEADING(i, script->line_starts.count, script->line_starts.items[i] <= position);
    int64_t line = (int64_t)next + script->line_offset;
    return next && line > 0 ? (uint32_t)line : 0;
}

void v8_scripts_fini(struct v8_scripts *scripts)
{
    for (size_t i = 0; i < scripts->list.count; i++)
        script_fini(&scripts->list.items[i]);
    vector_fini(&scripts->list);
    map_fini(&scripts->by_identity);
    scripts->size = 0;
}
