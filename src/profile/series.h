// A profile's series. One of them is chosen, and is all that an analysis sees.
#pragma once

#include "profile/profile.h"

// Adds empty series until there are `count`. False when memory runs out.
bool profile_add_series(struct profile *profile, size_t count);

void profile_choose_series(struct profile *profile, uint32_t series);
void profile_remove_series(struct profile *profile, uint32_t series); // not the chosen one
void profile_keep_only_series(struct profile *profile, uint32_t series);
void profile_empty_every_series(struct profile *profile); // and the tables that go with samples

// The profile with that series chosen. It borrows every table, and is only for reading: its
// `samples` are the only ones that it gives.
struct profile profile_series_view(const struct profile *profile, uint32_t series);

static inline sample_list *profile_series_samples(struct profile *profile, uint32_t series)
{
    return series == profile->chosen_series ? &profile->samples
                                            : &profile->series.items[series].samples;
}

// Of the chosen series, in pprof's words: "cpu" and "nanoseconds", or "inuse_space" and "bytes".
const char *profile_series_name(const struct profile *profile);
const char *profile_series_unit(const struct profile *profile);

// Whether it is CPU time or wall time, and not another duration, such as the delay at locks.
bool profile_measures_execution_time(const struct profile *profile);
bool series_name_is_execution_time(const char *name);

// Whether a weight is the amount itself, such as of bytes or objects, and not a count of samples.
bool profile_weights_are_amounts(const struct profile *profile);
bool profile_weights_are_bytes(const struct profile *profile);

// Whether it has only a sum for each stack, as a Go heap profile does, and so does not say how many
// samples were taken.
bool profile_holds_only_sums(const struct profile *profile);

// What it measures, as a reader is told: "CPU time", "delay" or "inuse_space (bytes)". It is "" for
// samples of unknown length.
const char *profile_measure(const struct profile *profile);

// Adds the names of all series, with commas between them.
void profile_list_series(const struct profile *profile, struct buffer *out);

// Fails, listing the series, if none has that name. `file_name` is for the message.
hst_status profile_find_series(const struct profile *profile, const char *name,
                               const char *file_name, hst_error *err, uint32_t *series);
