// The recorder's half on its own thread: builds the profile from the tracker's messages.
#pragma once

#include "record/batch.h"
#include "record/recorder.h"

struct builder *builder_new(const struct recorder_options *options); // NULL when memory runs out
void builder_free(struct builder *builder);

// Both give false when memory runs out.
bool builder_apply(struct builder *builder, const struct batch *batch);
bool builder_finish(struct builder *builder, struct finished_profile *finished);

// Looks at the perf maps that are due for it, and gives when to call again, or UINT64_MAX.
uint64_t builder_watch(struct builder *builder);

struct profile *builder_profile(struct builder *builder);
struct namer *builder_namer(struct builder *builder);
