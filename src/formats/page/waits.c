// A page has only the wake-ups of its own samples, and no stack of a thread that it lacks.
#include "formats/page/waits.h"

#include "analyze/tally.h"
#include "analyze/wakers.h"
#include "base/time_units.h"

struct waits_writer {
    struct payload *payload;
    struct subset *subset;
    const struct thread_samples *sorted;
    size_t sample_count;
    struct wakeup_finder finder;
    uint32_t *thread_numbers; // one more than each thread's in the page, or 0
};

static void add_kinds(const struct waits_writer *writer)
{
    struct weight whole = profile_weight(writer->subset->profile);
    for (size_t i = 0; (whole.blocked || whole.ready) && i < writer->sample_count; i++)
        payload_add_value(writer->payload, writer->sorted->samples[i]->wait_kind);
    payload_end_column(writer->payload, "", "sample.waitKind");
}

static void add_wakeup(const struct waits_writer *writer, const struct profile_wakeup *wakeup)
{
    bool is_thread = wakeup->waker == WAKER_THREAD;
    uint32_t thread = is_thread ? writer->thread_numbers[wakeup->waker_thread] : 0;
    bool has_stack = thread || !is_thread;
    payload_add_value(writer->payload, wakeup->time_ns / NS_PER_US);
    payload_add_value(writer->payload, wakeup->length_ns / NS_PER_US);
    payload_add_value(writer->payload, wakeup->waker);
    payload_add_value(writer->payload, thread);
    payload_add_value(writer->payload,
                      has_stack ? subset_add_stack(writer->subset, wakeup->waker_stack) + 1 : 0);
}

// A thread's samples are in order, so those of one wake-up lie together.
static void add_wakeups(const struct waits_writer *writer)
{
    size_t count = writer->finder.sorted.count ? writer->sample_count : 0;
    struct buffer numbers = { 0 };
    uint32_t last = NO_INDEX;
    uint32_t added_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = wakeup_finder_find(&writer->finder, writer->sorted->samples[i]);
        if (index != NO_INDEX && index != last) {
            add_wakeup(writer, &writer->finder.sorted.items[index]);
            added_count++;
            last = index;
        }
        buffer_add_uleb(&numbers, index == NO_INDEX ? 0 : added_count);
    }
    payload_end_column(writer->payload, "", "wakeups");
    payload_add_column(writer->payload, "", "sample.wakeup", &numbers, count);
    buffer_fini(&numbers);
}

bool page_add_waits(struct payload *payload, struct subset *subset,
                    const struct thread_samples *sorted)
{
    size_t thread_count = subset->profile->threads.count;
    struct waits_writer writer = { payload, subset, sorted, sorted->starts[thread_count] };
    writer.thread_numbers = calloc(thread_count + 1, sizeof *writer.thread_numbers);
    bool ok = writer.thread_numbers && wakeup_finder_init(&writer.finder, subset->profile);
    for (uint32_t i = 0, number = 0; ok && i < thread_count; i++)
        writer.thread_numbers[i] = thread_samples_count(sorted, i) ? ++number : 0;
    if (ok) {
        add_kinds(&writer);
        add_wakeups(&writer);
    }
    wakeup_finder_fini(&writer.finder);
    free(writer.thread_numbers);
    return ok;
}
