// Recognises a name's scheme, hands it to the right demangler, and remembers the answer.
#include "symbols/demangle/demangle.h"

#include "base/text.h"
#include "symbols/demangle/bare_name.h"
#include "symbols/demangle/cxx_guard.h"
#include "symbols/demangle/d.h"
#include "symbols/demangle/rust.h"
#include "symbols/demangle/system.h"

bool name_is_mangled(const char *name)
{
    return name[0] == '?' || (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')) ||
           swift_is_mangled(name) || d_is_mangled(name);
}

static bool demangle_cxx(struct demangler *demangler, const char *stem)
{
    if (stem[0] != '?')
        stem = cxx_guard_name(stem, &demangler->guarded);
    if (!stem)
        return false;
    if (!demangler->system)
        demangler->system = system_demangler_new();
    if (!demangler->system || !system_demangle(demangler->system, stem, &demangler->whole))
        return false;
    bare_name_add(&demangler->bare, buffer_string(&demangler->whole));
    return true;
}

static bool demangle_any(struct demangler *demangler, const char *stem)
{
    if (swift_is_mangled(stem))
        return swift_demangle_name(&demangler->swift, stem, &demangler->bare, &demangler->whole);
    if (d_is_mangled(stem))
        return d_demangle(stem, false, &demangler->bare) &&
               d_demangle(stem, true, &demangler->whole);
    if (text_starts_with(stem, "_R")) {
        bool demangled = rust_demangle_v0(stem, &demangler->whole);
        buffer_add_string(&demangler->bare, buffer_string(&demangler->whole));
        return demangled;
    }
    if (rust_demangle_legacy(stem, &demangler->bare, &demangler->whole))
        return true;
    demangler->bare.size = 0;
    return demangle_cxx(demangler, stem);
}

static struct readable_name make_readable(struct demangler *demangler, const char *stem)
{
    struct buffer *whole = &demangler->whole;
    struct buffer *bare = &demangler->bare;
    whole->size = bare->size = 0;
    bool demangled = name_is_mangled(stem) && demangle_any(demangler, stem);
    if (!demangled || whole->failed || bare->failed || !bare->size ||
        whole->size > MAX_DEMANGLED_SIZE)
        return (struct readable_name){ stem, NULL };
    struct readable_name name = { arena_copy_string(&demangler->arena, buffer_string(bare)), NULL };
    if (whole->size != bare->size)
        name.whole = arena_copy_string(&demangler->arena, buffer_string(whole));
    return name;
}

struct readable_name demangle(struct demangler *demangler, const char *name)
{
    return demangle_stem(demangler, name, name_stem_length(name));
}

struct readable_name demangle_stem(struct demangler *demangler, const char *name, size_t length)
{
    if (!vector_reserve(&demangler->names, demangler->names.count + 1))
        return (struct readable_name){ 0 };
    uint32_t index = string_pool_add_text(&demangler->stems, name, length);
    if (index == NO_INDEX)
        return (struct readable_name){ 0 };
    if (index == demangler->names.count)
        demangler->names.items[demangler->names.count++] =
            make_readable(demangler, demangler->stems.strings.items[index]);
    return demangler->names.items[index];
}

bool demangler_lacks_library(const struct demangler *demangler)
{
    return (demangler->system && system_demangler_lacks_library(demangler->system)) ||
           (demangler->swift.has_tried && !demangler->swift.library);
}

void demangler_fini(struct demangler *demangler)
{
    string_pool_fini(&demangler->stems);
    vector_fini(&demangler->names);
    arena_fini(&demangler->arena);
    buffer_fini(&demangler->whole);
    buffer_fini(&demangler->bare);
    buffer_fini(&demangler->guarded);
    system_demangler_free(demangler->system);
    swift_demangler_fini(&demangler->swift);
}
