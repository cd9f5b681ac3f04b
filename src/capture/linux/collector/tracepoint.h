// The kernel's tracepoints, as tracefs lists them. Nothing here mounts it.
#pragma once

#include "base/buffer.h"

// Whether an event's name has the form SYSTEM:NAME.
bool tracepoint_is_meant(const char *name);

// Gives the number by which perf events know it.
hst_status tracepoint_find(const char *name, hst_error *err, uint64_t *id);

// How many there are. Fails with the reason if this user cannot list them.
hst_status tracepoint_count(hst_error *err, size_t *count);

// Whether its samples have the registers of user code, so that any user may take them.
bool tracepoint_is_system_call(const char *name);

// Whether the kernel also samples the running thread, of whichever process, for the perf events of
// the thread that it acts on.
bool tracepoint_crosses_threads(const char *name);
