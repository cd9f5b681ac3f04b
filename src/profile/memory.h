// A profile's allocations, and the series that follow from them.
//
// A recording stores each sampled allocation in `alloc_space` and `alloc_objects`, and each free in
// a table. `inuse_space` and `peak_space` depend on which times and processes are looked at, so
// they are worked out whenever the profile is opened.
#pragma once

#include "profile/profile.h"

// Their numbers in a recording.
enum memory_series {
    SERIES_ALLOC_SPACE = 1,
    SERIES_ALLOC_OBJECTS,
    SERIES_INUSE_SPACE,
    SERIES_PEAK_SPACE,
    MEMORY_SERIES_END,
};

// Each of these gives false when memory runs out.

// Gives a new recording those series.
bool profile_add_memory_series(struct profile *profile);

// Fills `inuse_space` and `peak_space` with every allocation. They can then be filtered, or chosen,
// like any series, but mean nothing until they are settled.
bool profile_unsettle_memory(struct profile *profile);

// Keeps of each what was live: at the end, and when the most was. A process that has exited counts
// at the end with what it never freed, unless `ends_early` says that the end is a moment inside the
// recording. Each run has an end and a peak of its own. It does nothing to a settled profile.
bool profile_settle_memory(struct profile *profile, bool ends_early);

// Whether the chosen series is one of them.
bool profile_shows_allocations(const struct profile *profile);

// Live memory is a level, which does not add up over time. That goes for Go's series too.
bool series_name_is_level(const char *name);
bool profile_has_levels(const struct profile *profile); // with any samples

// Whether its levels are worked out from its allocations and frees, as an import's are not.
bool profile_follows_blocks(const struct profile *profile);

// NO_INDEX if the profile lacks it.
uint32_t profile_memory_series(const struct profile *profile, enum memory_series kind);

// The bytes that a process gains or loses at one moment.
struct memory_change {
    uint64_t time_ns;
    int64_t bytes;
    uint32_t process;
};

typedef VECTOR(struct memory_change) memory_changes;

// Adds, in time order, the changes that `allocations` and their frees make, and their processes'
// exits.
bool profile_list_memory_changes(const struct profile *profile, const sample_list *allocations,
                                 memory_changes *changes);

// The same for resident memory.
bool profile_list_resident_changes(const struct profile *profile, memory_changes *changes);
