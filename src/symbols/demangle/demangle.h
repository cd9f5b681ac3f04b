// Turns the names in symbol tables and debug information into the ones that people wrote.
#pragma once

#include "base/buffer.h"
#include "base/string_pool.h"
#include "symbols/demangle/suffix.h"
#include "symbols/demangle/swift.h"

// A longer name is cut, and one that would grow past the second limit stays mangled.
enum { MAX_NAME_SIZE = 16 << 10, MAX_DEMANGLED_SIZE = 64 << 10 };

struct readable_name {
    const char *bare;
    const char *whole; // NULL if that is `bare`
};

// Remembers its answers. A zeroed one is ready for use.
struct demangler {
    struct string_pool stems;
    VECTOR(struct readable_name) names; // one for each stem
    struct arena arena;
    struct buffer whole;
    struct buffer bare;
    struct buffer guarded;
    struct system_demangler *system;
    struct swift_demangler swift;
};

// The strings last as long as the demangler. `bare` is NULL when memory runs out.
struct readable_name demangle(struct demangler *demangler, const char *name);
// The same for a caller that knows better where the name's suffixes begin.
struct readable_name demangle_stem(struct demangler *demangler, const char *name, size_t length);
void demangler_fini(struct demangler *demangler);

// True once a name has stayed mangled for want of a library.
bool demangler_lacks_library(const struct demangler *demangler);

bool name_is_mangled(const char *name);
