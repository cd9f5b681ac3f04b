// Recognises an image's code in memory that its file does not back. Helpers that move code to huge
// pages leave it so, and so does Wine when a PE's sections are not aligned to pages in the file.
#pragma once

#include "capture/event.h"
#include "capture/linux/maps.h"

// Each outranks those before it.
enum likeness { LIKENESS_NO_CODE_THERE, LIKENESS_DIFFERS, LIKENESS_MATCHES };

// Compares a thread's memory with the image of `map`, an EVENT_MODULE_MAP, and emits that event for
// each run of pages that match.
enum likeness copied_code_emit(uint32_t tid, const struct event *map, struct event_sink sink);

// The same for an image of which `other` is a mapping, which gives it its bias.
enum likeness copied_code_emit_beside(uint32_t tid, const struct event *map,
                                      const struct mapping *other, struct event_sink sink);

static inline enum likeness likeness_best(enum likeness a, enum likeness b)
{
    return a > b ? a : b;
}

// The address at which the process's program was entered; 0 if unknown.
uint64_t copied_code_entry_addr(uint32_t tid, enum arch arch);
