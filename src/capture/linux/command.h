// Launches a command as it would have started without us, even if we have file capabilities.
#pragma once

#include "capture/posix/launch.h"

// As `launch_hold`. If we have file capabilities, the held child may not be traced or read until
// its exec, which also takes them away.
hst_status command_hold(const struct source_options *options, hst_error *err,
                        struct launch *launch);
