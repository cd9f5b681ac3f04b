// In a program that gains capabilities, the C library drops variables such as LD_LIBRARY_PATH from
// the environment. They must stay out of ours, but the command has no privilege and needs them.
#include "capture/linux/command.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/linux/proc.h"

typedef VECTOR(char *) variable_list;

// The list is that of ld.so(8), under "Secure-execution mode".
static bool may_be_dropped(const char *variable)
{
    static const char *const prefixes[] = {
        "GCONV_PATH=",  "GETCONF_DIR=",      "GLIBC_TUNABLES=", "HOSTALIASES=", "LD_",
        "LOCALDOMAIN=", "LOCPATH=",          "MALLOC_",         "NIS_PATH=",    "NLSPATH=",
        "RES_OPTIONS=", "RESOLV_HOST_CONF=", "TMPDIR=",         "TZDIR=",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(variable, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_set(const char *variable)
{
    size_t name_length = strcspn(variable, "=");
    for (char **other = environ; *other; other++) {
        if (strncmp(*other, variable, name_length + 1) == 0)
            return true;
    }
    return false;
}

// The dropped ones are still where the kernel put them.
static bool list_variables(variable_list *variables)
{
    bool done = true;
    for (char **variable = environ; done && *variable; variable++)
        done = vector_append(variables, *variable);
    struct proc_stat stat = { 0 };
    proc_read_stat((uint32_t)getpid(), 0, &stat);
    char *end = (char *)(uintptr_t)stat.environment_end_addr;
    for (char *next = (char *)(uintptr_t)stat.environment_start_addr; done && next < end;
         next += strlen(next) + 1) {
        if (may_be_dropped(next) && !is_set(next))
            done = vector_append(variables, next);
    }
    return done && vector_append(variables, NULL);
}

// Under a setuid or setgid program, the command would keep the privilege.
static bool has_only_gained_capabilities(void)
{
    return getauxval(AT_SECURE) && getuid() == geteuid() && getgid() == getegid();
}

hst_status command_hold(const struct source_options *options, hst_error *err, struct launch *launch)
{
    if (!has_only_gained_capabilities() || !environ)
        return launch_hold(options, NULL, err, launch);
    variable_list variables = { 0 };
    hst_status status = list_variables(&variables)
                            ? launch_hold(options, variables.items, err, launch)
                            : hst_fail_memory(err);
    vector_fini(&variables);
    return status;
}
