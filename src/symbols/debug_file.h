// Finds the files that hold an image's debug information. A file is used only if it proves that it
// belongs to the image. Paths that the image names are opened through its view; in the folders of
// `search`, which may be NULL, only their last part is used.
#pragma once

#include "symbols/symbolizer.h"

// How much of each --symbols folder is looked through for a file of any name with the right build
// id.
enum { MAX_SEARCH_DEPTH = 4, MAX_SEARCHED_FILES = 4096 };

// Each gives a new reference, or NULL.

// By build id, by debug link, and lastly from debuginfod.
struct image *debug_file_find(const struct image *image, const struct symbol_search *search);

// The file with the .debug_frame that the image lacks, by build id or by debug link.
struct image *debug_file_find_frames(const struct image *image, const struct symbol_search *search);

// For a program that is gone: a copy with this build id, or else its debug file.
struct image *debug_file_find_program(const struct build_id *id, enum arch arch,
                                      const struct symbol_search *search);

// The file that dwz made of what several files had in common.
struct image *debug_file_find_supplement(const struct image *image,
                                         const struct symbol_search *search);

// The symbols that MiniDebugInfo packs into the image itself.
struct image *debug_file_find_embedded(const struct image *image);

// These two offer candidates until `check` accepts one, and then give true.
typedef bool debug_file_check(void *context, struct image *candidate);

// The .dwp file of a program, whose DWARF is in `debug_file`.
bool debug_file_find_package(const struct image *program, const struct image *debug_file,
                             const struct symbol_search *search, debug_file_check *check,
                             void *context);

// A file that was at `name` when the program was built in `folder`, which may be NULL.
bool debug_file_find_named(const struct image *program, const char *folder, const char *name,
                           const struct symbol_search *search, debug_file_check *check,
                           void *context);
