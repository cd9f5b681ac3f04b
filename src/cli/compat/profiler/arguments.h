// The command line of Cygwin's profiler, whose flags toggle and whose long names may be shortened.
#pragma once

#include "cli/command.h"

struct profiler_arguments {
    bool debug;
    bool events;
    bool fork_profile;
    bool verbose;
    bool new_window;
    bool help;
    bool version;
    const char *output;
    const char *pid;
    const char *sample_rate;
    char **command; // ends with NULL; NULL if there is none
};

extern const struct option profiler_options[];

// False after printing what is wrong.
bool profiler_arguments_parse(char **argv, struct profiler_arguments *arguments);
