// Debug files from the debuginfod servers that DEBUGINFOD_URLS lists.
#pragma once

#include "symbols/symbolizer.h"

// Adds the path of the file with this id to `path`, if it is in debuginfod's cache or can be
// fetched now. `client` is the image that needs it, or NULL. Without the variable it gives false at
// once.
bool debuginfod_find(const struct build_id *id, const struct image *client,
                     const struct symbol_search *search, struct buffer *path);
