// Our own process: its arguments, environment, interrupts and libraries.
#pragma once

#include "base/buffer.h"

// Called first by the program. Makes the arguments and the console UTF-8.
void os_program_start(int *argc, char ***argv);

const char *os_name(void); // "linux", "windows" or "macos"
uint32_t os_process_id(void);
bool os_executable_path(struct buffer *out);

struct bytes os_own_vdso(void); // laid out as a file; empty if there is none

// Adds the variable's value to `out`. False if it is unset or empty.
bool os_environment(const char *name, struct buffer *out);

// The folder for downloaded symbols and the like, which may not exist yet.
bool os_cache_folder(struct buffer *out);

// From now on Ctrl+C and requests to end are counted and do not end us, and a failed write is only
// an error. A process that we launch still gets the handling that we were given.
void os_interrupts_catch(void);
unsigned os_interrupt_count(void);   // Ctrl+C
bool os_termination_requested(void); // SIGTERM, SIGHUP, or a console that closes

// Opens a file in the user's browser. False where there is no desktop, as over ssh.
bool os_open_in_browser(const char *path);

// A shared library, loaded at run time. NULL if it is not installed, and always in the static
// build.
typedef void os_function(void);
struct os_library *os_library_open(const char *name);
os_function *os_library_function(struct os_library *library, const char *name);
void os_library_close(struct os_library *library);
