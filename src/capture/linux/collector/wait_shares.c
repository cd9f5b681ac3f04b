// Moves time between a thread's seen waits, in proportion to their lengths.
#include "capture/linux/collector/wait_shares.h"

// What is still held at the end gets no stack, so it is kept to one part in this many.
enum { HELD_FRACTION = 64 };

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void wait_shares_add_unseen(struct wait_shares *shares, uint64_t length_ns)
{
    shares->unseen_count++;
    shares->unseen_ns += length_ns;
    shares->total_ns += length_ns;
}

void wait_shares_add_seen(struct wait_shares *shares, uint64_t length_ns, uint64_t *owed_ns)
{
    uint64_t available_ns = least(shares->unseen_ns, *owed_ns) + shares->held_ns;
    uint64_t fair_ns = least(length_ns * shares->unseen_count, available_ns);
    uint64_t held_ns = least(available_ns - fair_ns, shares->total_ns / HELD_FRACTION);
    *owed_ns = *owed_ns + shares->held_ns - held_ns;
    *shares = (struct wait_shares){ .held_ns = held_ns, .total_ns = shares->total_ns };
}

void wait_shares_release(struct wait_shares *shares, uint64_t *owed_ns)
{
    *owed_ns += shares->held_ns;
    *shares = (struct wait_shares){ 0 };
}
