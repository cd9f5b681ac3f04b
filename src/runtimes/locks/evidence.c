// The functions that take each kind of lock.
#include "base/text.h"
#include "runtimes/locks/lock.h"

// Debug information gives glibc's internal names, such as __GI___pthread_mutex_lock.
static const char *without_prefixes(const char *function)
{
    static const char internal[] = "__GI_";
    if (text_starts_with(function, internal))
        function += strlen(internal);
    return function + strspn(function, "_");
}

static bool locks_mutex(const char *function)
{
    return text_starts_with(function, "pthread_mutex_") && strstr(function, "lock") &&
           !strstr(function, "unlock");
}

static bool is_evidence(const struct lock_wait *lock, const char *module, const char *function)
{
    switch (lock->kind) {
    case LOCK_GLIBC_MUTEX:
        // A condition's wait ends by taking its mutex again, in a function that is not exported.
        return locks_mutex(function) ||
               (!lock->has_timeout && text_fits_pattern(function, "pthread_cond_*wait*"));
    case LOCK_GLIBC_ROBUST_MUTEX:
        // Nor is the one that takes these. Nothing else in glibc waits on a word like theirs.
        return locks_mutex(function) || text_starts_with(module, "libc.so.6");
    case LOCK_MUSL_MUTEX:
        return locks_mutex(function);
    case LOCK_CRITICAL_SECTION:
        return strcmp(function, "RtlEnterCriticalSection") == 0;
    default:
        return false;
    }
}

enum lock_evidence lock_weigh_frame(const struct lock_wait *lock, const char *module,
                                    const char *function)
{
    if (lock->kind == LOCK_INHERITING_MUTEX)
        return EVIDENCE_FOR;
    function = without_prefixes(function);
    if (strcmp(function, "syscall") == 0)
        return EVIDENCE_AGAINST; // the program has a lock of its own making
    return is_evidence(lock, module, function) ? EVIDENCE_FOR : EVIDENCE_NONE;
}
