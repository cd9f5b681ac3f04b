// What our library does inside the target: it hands over the task port, and passes itself on to
// those children that can load it.
#pragma once

#include "capture/macos/variables.h"

struct guest {
    struct insertion insertion;
    enum arch arch;
    bool welcome; // the profiler answered when this process introduced itself
};

// Called as the program starts, and `guest_introduce` again in the child of a fork.
void guest_arrive(struct guest *guest, enum arch arch, char **environment);
void guest_introduce(struct guest *guest);

// The environment with which to start the program at `path`: `environment` itself, or `room`.
char *const *guest_environment_for(const struct guest *guest, const char *path,
                                   char *const *environment, struct inserting_environment *room);
