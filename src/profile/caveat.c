// Joins a caveat's clauses.
#include "profile/caveat.h"

#include "base/buffer.h"

bool profile_add_caveat(struct profile *profile, const char *clause)
{
    const char *earlier = profile_string(profile, profile->info.caveat);
    if (strstr(earlier, clause))
        return true;
    struct buffer text = { 0 };
    buffer_printf(&text, "%s%s%s", earlier, *earlier ? "; " : "", clause);
    string_id caveat = text.failed ? NO_INDEX : profile_intern(profile, buffer_string(&text));
    buffer_fini(&text);
    if (caveat != NO_INDEX)
        profile->info.caveat = caveat;
    return caveat != NO_INDEX;
}
