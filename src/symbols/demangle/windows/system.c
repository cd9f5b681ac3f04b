// Demangles GCC's and clang's names with the C++ runtime, linked in, and MSVC's with dbghelp.
#include "symbols/demangle/system.h"

#include <stdlib.h>
#include <windows.h>

#include <dbghelp.h>

#include "os/process.h"
#include "symbols/demangle/demangle.h"

char *__cxa_demangle(const char *name, char *storage, size_t *size, int *status);

typedef DWORD WINAPI undecorate_function(const char *name, char *out, DWORD size, DWORD flags);

struct system_demangler {
    bool tried_dbghelp;
    struct os_library *dbghelp;
    undecorate_function *undecorate;
};

struct system_demangler *system_demangler_new(void)
{
    return calloc(1, sizeof(struct system_demangler));
}

void system_demangler_free(struct system_demangler *demangler)
{
    if (demangler && demangler->dbghelp)
        os_library_close(demangler->dbghelp);
    free(demangler);
}

bool system_demangler_lacks_library(const struct system_demangler *demangler)
{
    return demangler->tried_dbghelp && !demangler->undecorate;
}

static bool demangle_msvc(struct system_demangler *demangler, const char *name, struct buffer *out)
{
    if (!demangler->tried_dbghelp) {
        demangler->tried_dbghelp = true;
        demangler->dbghelp = os_library_open("dbghelp.dll");
        if (demangler->dbghelp)
            demangler->undecorate = (undecorate_function *)os_library_function(
                demangler->dbghelp, "UnDecorateSymbolName");
    }
    char *text = (char *)buffer_reserve(out, MAX_DEMANGLED_SIZE);
    DWORD flags = UNDNAME_NO_MS_KEYWORDS | UNDNAME_NO_FUNCTION_RETURNS |
                  UNDNAME_NO_ACCESS_SPECIFIERS | UNDNAME_NO_MEMBER_TYPE;
    if (!text || !demangler->undecorate ||
        !demangler->undecorate(name, text, MAX_DEMANGLED_SIZE, flags) || text[0] == '?')
        return false;
    out->size += strlen(text);
    return true;
}

bool system_demangle(struct system_demangler *demangler, const char *name, struct buffer *out)
{
    if (name[0] == '?')
        return demangle_msvc(demangler, name, out);
    int status;
    char *text = __cxa_demangle(name, NULL, NULL, &status);
    if (!text)
        return false;
    buffer_add_string(out, text);
    free(text);
    return true;
}
