// Demangles with the C++ runtime, loaded on demand so that profiling C never pays for it. The
// static build has it linked in.
#include "symbols/demangle/system.h"

#include <stdlib.h>

#include "os/process.h"

typedef char *cxa_demangle_function(const char *name, char *storage, size_t *size, int *status);

struct system_demangler {
    struct os_library *library;
    cxa_demangle_function *demangle;
};

#ifdef HOTSTACK_STATIC

cxa_demangle_function __cxa_demangle;

static void find_runtime(struct system_demangler *demangler)
{
    demangler->demangle = __cxa_demangle;
}

#else

static void find_runtime(struct system_demangler *demangler)
{
    // The path comes first, since macOS would look for a bare name in the current folder.
    static const char *const runtimes[] = { "/usr/lib/libc++abi.dylib", "libstdc++.so.6",
                                            "libc++abi.so.1" };
    for (size_t i = 0; i < COUNT_OF(runtimes) && !demangler->library; i++)
        demangler->library = os_library_open(runtimes[i]);
    if (demangler->library)
        demangler->demangle =
            (cxa_demangle_function *)os_library_function(demangler->library, "__cxa_demangle");
}

#endif

struct system_demangler *system_demangler_new(void)
{
    struct system_demangler *demangler = calloc(1, sizeof *demangler);
    if (demangler)
        find_runtime(demangler);
    return demangler;
}

void system_demangler_free(struct system_demangler *demangler)
{
    if (demangler && demangler->library)
        os_library_close(demangler->library);
    free(demangler);
}

bool system_demangler_lacks_library(const struct system_demangler *demangler)
{
    return !demangler->demangle;
}

bool system_demangle(struct system_demangler *demangler, const char *name, struct buffer *out)
{
    int status;
    char *text = demangler->demangle ? demangler->demangle(name, NULL, NULL, &status) : NULL;
    if (!text)
        return false;
    buffer_add_string(out, text);
    free(text);
    return true;
}
