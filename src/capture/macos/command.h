// Launches a command with our library inserted, which needs neither root nor a signed profiler.
#pragma once

#include "capture/macos/apple.h"
#include "capture/posix/launch.h"

// The built library, which the build embeds.
extern const unsigned char inserted_library[];
extern const size_t inserted_library_size;

// The program will send its task port to the receive port of this name. Gives HST_DENIED, before
// running anything, for a program that macOS would keep us out of.
hst_status launch_with_library(const struct source_options *options, enum arch arch,
                               const char receive_port[SERVICE_NAME_SIZE], hst_error *err,
                               struct launch *launch);
