// Finds the processors on which the target may run.
#pragma once

#include "capture/linux/proc.h"
#include "capture/source.h"

// Adds their numbers, in order. False when memory runs out.
bool processors_list(const struct source_options *options, id_list *cpus);
