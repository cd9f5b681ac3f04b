// An interpreter's start and end always hold a few such samples, which are not worth a line.
#include "cli/advice_scripts.h"

#include "cli/advice_runtimes.h"
#include "cli/advice_sampling.h"
#include "report/units.h"

enum { NOTABLE_SCRIPT_SHARE = 5 };

static void add_title(const struct runtime_use *use, struct buffer *out)
{
    buffer_printf(out, "%s%s%s", use->runtime->title, *use->version ? " " : "", use->version);
}

static void advise_on_unread_runtime(const struct runtime_use *use, struct buffer *out)
{
    add_title(use, out);
    buffer_printf(out, " has only native frames, since %s. This hotstack reads %s.\n", use->problem,
                  use->runtime->versions);
}

static void advise_on_marks(const struct runtime_use *use, uint64_t walks, struct buffer *out)
{
    const char *language = language_name(use->runtime->language);
    if (is_notable(use->unread, walks, NOTABLE_SCRIPT_SHARE))
        buffer_printf(out,
                      "%s of stacks have [unknown %s] for all their %s frames: the process had "
                      "only just started, or its frames could not be followed.\n",
                      figure_share(use->unread, walks).text, language, use->runtime->title);
    if (is_notable(use->unnamed, walks, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks hold [unknown %s]: its code was freed, or its process ended, "
                      "before its name could be read.\n",
                      figure_share(use->unnamed, walks).text, language);
    if (is_notable(use->cut, walks, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks have a [gap] among their %s frames, which were too many or "
                      "could not all be placed.\n",
                      figure_share(use->cut, walks).text, use->runtime->title);
    if (is_notable(use->in_freed_code, walks, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks are [truncated] at %s code that may have been freed before it "
                      "could be read.\n",
                      figure_share(use->in_freed_code, walks).text, use->runtime->title);
    if (is_notable(use->in_heap, walks, NOTABLE_SHARE))
        buffer_printf(out,
                      "%s of stacks are [truncated] in a virtual thread that had been parked: its "
                      "outer frames were still in the heap, which is not read.\n",
                      figure_share(use->in_heap, walks).text);
}

static void advise_on_inlining(const struct profile *profile, const struct runtime_use *use,
                               uint64_t walks, struct buffer *out)
{
    if (is_notable(use->may_lack_inlined, walks, NOTABLE_SCRIPT_SHARE) &&
        !runtime_records_all_inlining(profile, use->runtime->language))
        buffer_printf(out,
                      "%s of stacks end in compiled code where an inlined function may count as "
                      "its caller. The callers' totals are right.\n",
                      figure_share(use->may_lack_inlined, walks).text);
}

void advise_on_scripts(const struct session_result *result, uint64_t walks, struct buffer *out)
{
    for (size_t i = 0; i < result->runtimes.count; i++) {
        const struct runtime_use *use = &result->runtimes.items[i];
        if (!is_notable(use->samples, walks, NOTABLE_SHARE))
            continue;
        if (use->problem) {
            advise_on_unread_runtime(use, out);
        } else if (is_notable(use->native_only, walks, NOTABLE_SCRIPT_SHARE)) {
            buffer_printf(out, "%s of stacks have only the native frames of ",
                          figure_share(use->native_only, walks).text);
            add_title(use, out);
            buffer_printf(out, ": the %s source cannot read a script's", result->source->name);
            if (result->facts.native_cause[0])
                buffer_printf(out, ", and %s", result->facts.native_cause);
            buffer_add_string(out, ".\n");
        }
        advise_on_marks(use, walks, out);
        advise_on_inlining(result->profile, use, walks, out);
    }
}
