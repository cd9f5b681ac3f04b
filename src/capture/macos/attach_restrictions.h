// Why macOS would keep us out of a program. It is asked beforehand, because dyld kills a program
// that cannot load an inserted library. Nothing here allocates, so it may run between fork and
// exec.
#pragma once

#include "base/arch.h"

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNREADABLE, // missing, or no program
    OBSTACLE_SYSTEM,
    OBSTACLE_SET_ID,
    OBSTACLE_HARDENED,
    OBSTACLE_ARM64E,
    OBSTACLE_OTHER_PROCESSOR,
};

enum { OBSTACLE_PATH_SIZE = 1024 }; // PATH_MAX on macOS

struct program_obstacles {
    enum obstacle to_insertion;
    enum obstacle to_attaching;
    char interpreter[OBSTACLE_PATH_SIZE]; // for a script, the program that they are about; else ""
};

// `arch` is our own, and so that of our library.
void obstacles_find(const char *path, enum arch arch, struct program_obstacles *obstacles);

// The cause and the remedy, to follow the program's name and a colon.
const char *obstacle_explain(enum obstacle obstacle);
