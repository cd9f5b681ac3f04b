// What `launch` and `attach` share: the .sp sampler's single-dash flags, and a wall-clock
// recording.
#pragma once

#include "cli/command.h"

#define SP_FLAGS_HELP                                                                              \
    "  -period MS     time between samples\n"                                                      \
    "  -freq HZ       or samples a second (default 997)\n"                                         \
    "  -duration MS   stop sampling after this long\n"                                             \
    "  -out FILE      default sample.sp; a name that does not end in .sp gets hotstack's format\n" \
    "Waiting counts too. Ctrl+C stops and saves."

// Launches if the command takes one, and otherwise attaches. Reorders `argv`; gives the exit
// status.
int sp_command_run(const struct command *command, char **argv);
