// Time.
#pragma once

#include <stdint.h>

#include "base/time_units.h"

// The clock of every event. On Linux it is CLOCK_MONOTONIC.
uint64_t os_now_ns(void);

int64_t os_unix_time_ns(void);

// May return early when a signal arrives.
void os_sleep_ns(uint64_t duration_ns);
