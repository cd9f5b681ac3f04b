// What each kind of debug information supplies to the symbolizer.
#pragma once

#include "symbols/symbolizer.h"

enum definition { DEFINITION_UNKNOWN, DEFINITION_ABSENT, DEFINITION_PRESENT };

// The first member of each reader's own struct.
struct debug_info {
    // False if it knows nothing of the address. A frame's `name` is as the producer wrote it,
    // mangled where it can be, or NULL; the symbolizer demangles it and fills `full_name`. Every
    // field of each frame must be set; `function_addr` may be left at 0.
    bool (*resolve)(struct debug_info *info, uint64_t link_addr, struct resolved_address *resolved);
    void (*free)(struct debug_info *info);

    // The rest may be NULL, and are asked only about addresses that `resolve` knows.
    // The function that the source calls with the instruction at `call_addr`, or NULL.
    const char *(*find_callee)(struct debug_info *info, uint64_t call_addr);
    // Whether the source defines a function with these `length` bytes as its name, in the unit that
    // has the address or `in_any_unit`.
    enum definition (*find_definition)(struct debug_info *info, uint64_t link_addr,
                                       const char *name, size_t length, bool in_any_unit);
    // One of the names of the functions that start at the address, or NULL past the last. It lasts
    // until the next call.
    const char *(*find_shared_name)(struct debug_info *info, uint64_t start_addr, size_t index);

    // These may be NULL too. Without the first, no answer is cached.
    // Adds the files that it reads to a key of the cache. False if they cannot be identified.
    bool (*add_to_key)(struct debug_info *info, struct buffer *key);
    // True once its answers may depend on more than that key, such as on further files.
    bool (*has_left_key)(struct debug_info *info);
};

// Each keeps its own reference to the image, and gives NULL if it finds nothing that matches.

// The DWARF sections of this very file, whatever its format.
struct debug_info *dwarf_open(struct image *image, const struct symbol_search *search);

// The DWARF of a separate debug file. It borrows `program`, beside which split DWARF is sought.
struct debug_info *dwarf_open_separate(const struct image *program, struct image *debug_file,
                                       const struct symbol_search *search);

// The PDB of a PE image.
struct debug_info *pdb_open(struct image *image, const struct symbol_search *search);

// The dSYM bundle of a Mach-O image, or else the object files that its debug map names.
struct debug_info *macho_debug_open(struct image *image, const struct symbol_search *search);
