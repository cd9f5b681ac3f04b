// The field numbers of pprof's profile.proto, and the labels under which we keep threads in it.
#pragma once

enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME_NANOS = 9,
    PPROF_DURATION_NANOS = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
};

enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 }; // locations are leaf first
enum { LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3 };

enum {
    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINES = 10,
};

// A location's lines are innermost first.
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };

enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

#define PPROF_COUNT_OF_PERIODS "samples" // a sample type
#define PPROF_KERNEL_FILE "[kernel.kallsyms]"
#define PPROF_LABEL_PROCESS "process"
#define PPROF_LABEL_PID "pid"
#define PPROF_LABEL_COMMAND "process_command"
#define PPROF_LABEL_TITLE "process_title"
#define PPROF_LABEL_THREAD "thread"
#define PPROF_LABEL_TID "tid"
#define PPROF_LABEL_RUN "hotstack_run" // from 1
#define PPROF_LABEL_SPAN "span"
#define PPROF_LABEL_OUTER_SPAN "outermost_span"
#define PPROF_LABEL_STATE "state"
#define PPROF_LABEL_WAIT "wait"
#define PPROF_BLOCKED_OR_WOKEN "blocked or woken"

// A comment that begins with this holds a profile's caveat.
#define PPROF_CAVEAT_PREFIX "hotstack: "
