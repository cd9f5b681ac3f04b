// Debug text and exceptions, which only a debugger is told. It runs on a thread of its own, so that
// neither the target nor the sampler ever waits for the other.
#pragma once

#include "capture/windows/process_table.h"

struct debugger;

// If the options hold a command, launches it in `job`, and gives its process in `command`.
hst_status debugger_new(const struct source_options *options, const struct win32_system *system,
                        HANDLE job, hst_error *err, HANDLE *command, struct debugger **debugger);

// Lets go of every process, which runs on. The rest of what it heard can still be delivered.
void debugger_stop(struct debugger *debugger);
void debugger_free(struct debugger *debugger); // accepts NULL

// False if Windows refuses, as it does for a process that has a debugger.
bool debugger_attach(struct debugger *debugger, uint32_t pid);

// Brings the process table up to date with what the debugger has heard, and emits the rest.
void debugger_deliver(struct debugger *debugger, struct process_table *table);
