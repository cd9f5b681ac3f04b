// Shared libraries that are loaded at run time.
#include "os/process.h"

#ifdef HOTSTACK_STATIC

// glibc's dlopen would bring in the system's libc beside ours, which crashes unless the two are of
// one version. So a static program finds no library.
struct os_library *os_library_open(const char *name)
{
    (void)name;
    return NULL;
}

os_function *os_library_function(struct os_library *library, const char *name)
{
    (void)library, (void)name;
    return NULL;
}

void os_library_close(struct os_library *library)
{
    (void)library;
}

#else

#include <dlfcn.h>

struct os_library *os_library_open(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

os_function *os_library_function(struct os_library *library, const char *name)
{
    // ISO C has no cast from an object pointer to a function pointer.
    void *symbol = dlsym(library, name);
    os_function *function = NULL;
    memcpy(&function, &symbol, sizeof function);
    return function;
}

void os_library_close(struct os_library *library)
{
    if (library)
        dlclose(library);
}

#endif
