// What compilers and linkers add to the end of a function's name.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The length without a symbol version (@@GLIBC_2.2.5) or what could be a compiler's suffixes
// (.isra.0.cold).
size_t name_stem_length(const char *name);

// The same, where the first `own_length` bytes are known to be the function's own name.
size_t name_stem_length_from(const char *name, size_t own_length);

// Whether the suffix after the stem could as well be a word of the name: Zig, Go and OCaml put dots
// between scopes, so Tree.cold may be a function called cold.
bool name_suffix_is_in_doubt(const char *name, size_t stem_length);

// Whether `text` begins with a dot and a digit.
bool name_number_follows(const char *text);
