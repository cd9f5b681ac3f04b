// Weighs one thread's samples. CPU time is owed until the thread is caught at work, and is held
// back from its waits meanwhile, so the stack where it sleeps is never charged with its work.
#include "capture/stop_loop/account.h"

#include "os/clock.h"

// Half of the second within which a wait must reach the file, so that a late tick still makes it.
#define MAX_OPEN_WAIT_NS (NS_PER_SECOND / 2)

enum { MAX_READY_PERIODS_LEFT = 4 };

struct stop_account stop_account_open(uint32_t pid, uint32_t tid, uint64_t cpu_ns, uint64_t born_ns)
{
    return (struct stop_account){
        .pid = pid,
        .tid = tid,
        .cpu_ns = cpu_ns,
        .charged_cpu_ns = cpu_ns,
        .charged_life_ns = born_ns,
        .emitted_ns = born_ns,
        .stayed_ns = born_ns,
        .stayed_cpu_ns = cpu_ns,
    };
}

void stop_account_read_clock(struct stop_account *account, uint64_t cpu_ns)
{
    // A clock goes back when another thread takes over this one's id, as in Linux's exec.
    if (cpu_ns < account->cpu_ns)
        account->charged_cpu_ns = account->stayed_cpu_ns = cpu_ns;
    account->cpu_ns = cpu_ns;
}

// A clock that jumps when the thread gets a processor shows that it was ready while it stayed.
void stop_account_read_ready_clock(struct stop_account *account, uint64_t ready_ns, uint64_t now_ns)
{
    uint64_t since_stay_ns = now_ns - account->stayed_ns;
    if (now_ns >= account->stayed_ns && ready_ns > account->stayed_ready_ns + since_stay_ns)
        account->stayed_ready_ns = ready_ns - since_stay_ns;
    account->ready_ns = ready_ns;
}

void stop_account_take_over(struct stop_account *account, uint64_t uncounted_ns)
{
    if (uncounted_ns > account->charged_cpu_ns)
        uncounted_ns = account->charged_cpu_ns;
    account->charged_cpu_ns -= uncounted_ns;
    account->taken_over_ns = account->charged_life_ns - uncounted_ns;
}

void stop_account_discount_lag(struct stop_account *account, uint64_t now_ns)
{
    if (!account->taken_over_ns || account->place != PLACE_UNKNOWN)
        return;
    uint64_t passed_ns = now_ns - account->taken_over_ns;
    if (account->cpu_ns > account->charged_cpu_ns + passed_ns)
        account->charged_cpu_ns = account->cpu_ns - passed_ns;
}

// To the nearest period.
static uint64_t periods_between(const struct stop_ledger *ledger, uint64_t from_ns, uint64_t to_ns)
{
    to_ns += ledger->period_ns / 2;
    return to_ns > from_ns ? (to_ns - from_ns) / ledger->period_ns : 0;
}

static uint64_t waiting_periods(const struct stop_ledger *ledger,
                                const struct stop_account *account, uint64_t until_ns,
                                uint64_t cpu_ns)
{
    uint64_t life = periods_between(ledger, account->charged_life_ns, until_ns);
    uint64_t owed = periods_between(ledger, account->charged_cpu_ns, cpu_ns);
    return life > owed ? life - owed : 0;
}

static uint64_t working_periods(const struct stop_ledger *ledger,
                                const struct stop_account *account, uint64_t now_ns)
{
    // Rounded up, which makes good what a thread uses after its last sample. A thread that lives
    // for a tenth of a period is caught one time in ten, and must then count for a whole one.
    uint64_t owed = 0;
    if (account->cpu_ns > account->charged_cpu_ns)
        owed = (account->cpu_ns - account->charged_cpu_ns - 1) / ledger->period_ns + 1;
    bool has_credit =
        account->charged_cpu_ns + ledger->period_ns <= account->cpu_ns + ledger->cpu_step_ns;
    if (owed == 0 && has_credit)
        owed = 1;
    uint64_t life = periods_between(ledger, account->charged_life_ns, now_ns);
    return ledger->wall && life < owed ? life : owed;
}

uint64_t stop_account_due(const struct stop_ledger *ledger, const struct stop_account *account,
                          enum stop_place place, uint64_t now_ns)
{
    uint64_t working = place == PLACE_WORKING ? working_periods(ledger, account, now_ns) : 0;
    if (working > 0 || !ledger->wall)
        return working;
    return waiting_periods(ledger, account, now_ns, account->cpu_ns);
}

// With no snapshot, it repeats the previous stack if there is one.
static struct sample_event sample_at(const struct stop_account *account,
                                     const struct thread_snapshot *snapshot, uint64_t weight)
{
    if (!snapshot)
        return (struct sample_event){ .same_stack = account->place != PLACE_UNKNOWN,
                                      .weight = weight };
    return (struct sample_event){ .snapshot = *snapshot,
                                  .copied_ns = account->copied_ns,
                                  .weight = weight };
}

static void emit(const struct stop_ledger *ledger, struct stop_account *account,
                 struct sample_event sample, uint64_t time_ns)
{
    if (sample.weight == 0)
        return;
    struct event event = { .kind = EVENT_SAMPLE,
                           .time_ns = time_ns,
                           .pid = account->pid,
                           .tid = account->tid,
                           .sample = sample };
    account->charged_life_ns += sample.weight * ledger->period_ns;
    if (!sample.waiting)
        account->charged_cpu_ns += sample.weight * ledger->period_ns;
    account->emitted_ns = time_ns;
    ledger->sink.emit(ledger->sink.context, &event);
}

// How many of a wait's periods it was ready for. What the wait cannot hold is not left for a later
// one, but for the part that is due to rounding.
static uint64_t take_ready_periods(const struct stop_ledger *ledger, struct stop_account *account,
                                   uint64_t weight)
{
    uint64_t owed = periods_between(ledger, account->charged_ready_ns, account->stayed_ready_ns);
    uint64_t taken = owed < weight ? owed : weight;
    uint64_t left = owed - taken < MAX_READY_PERIODS_LEFT ? owed - taken : MAX_READY_PERIODS_LEFT;
    account->charged_ready_ns += (owed - left) * ledger->period_ns;
    return taken;
}

// Emits a wait that ends at `stayed_ns`, with its ready part last. The rest is known to be blocked
// only where the thread was seen asleep: elsewhere it may be our own stops.
static void emit_wait(const struct stop_ledger *ledger, struct stop_account *account,
                      enum stop_place place, struct sample_event sample)
{
    if (sample.weight == 0)
        return;
    uint64_t ready = take_ready_periods(ledger, account, sample.weight);
    sample.waiting = true;
    sample.weight -= ready;
    if (place == PLACE_ASLEEP)
        sample.wait_kind = ledger->knows_ready_time ? WAITING_BLOCKED : WAITING_BLOCKED_OR_WOKEN;
    emit(ledger, account, sample, account->stayed_ns - ready * ledger->period_ns);
    sample.same_stack |= sample.weight > 0;
    sample.wait_kind = WAITING_READY;
    sample.weight = ready;
    emit(ledger, account, sample, account->stayed_ns);
}

static void note_stay(struct stop_account *account, uint64_t now_ns)
{
    account->stayed_ns = now_ns;
    account->stayed_cpu_ns = account->cpu_ns;
    account->stayed_ready_ns = account->ready_ns;
}

void stop_account_emit_stay(const struct stop_ledger *ledger, struct stop_account *account)
{
    if (!ledger->wall || account->place == PLACE_UNKNOWN)
        return;
    uint64_t weight = waiting_periods(ledger, account, account->stayed_ns, account->stayed_cpu_ns);
    emit_wait(ledger, account, account->place, sample_at(account, NULL, weight));
}

void stop_account_leave(const struct stop_ledger *ledger, struct stop_account *account,
                        enum stop_place place, uint64_t now_ns)
{
    if (!ledger->wall || account->place == PLACE_UNKNOWN)
        return;
    // However late this tick is, a thread that has woken slept for all the time that it did not
    // work.
    if (account->place == PLACE_ASLEEP && place == PLACE_WORKING &&
        working_periods(ledger, account, now_ns) > 0)
        note_stay(account, now_ns);
    stop_account_emit_stay(ledger, account);
}

void stop_account_charge(const struct stop_ledger *ledger, struct stop_account *account,
                         enum stop_place place, const struct thread_snapshot *snapshot,
                         uint64_t now_ns)
{
    bool waiting = place != PLACE_WORKING || working_periods(ledger, account, now_ns) == 0;
    uint64_t weight = stop_account_due(ledger, account, place, now_ns);
    note_stay(account, now_ns);
    if (waiting)
        emit_wait(ledger, account, place, sample_at(account, snapshot, weight));
    else
        emit(ledger, account, sample_at(account, snapshot, weight), now_ns);
    account->place = place;
}

void stop_account_pass_time(const struct stop_ledger *ledger, struct stop_account *account,
                            bool stayed, uint64_t now_ns)
{
    if (!ledger->wall)
        return;
    if (stayed)
        note_stay(account, now_ns);
    if (now_ns - account->emitted_ns < MAX_OPEN_WAIT_NS)
        return;
    stop_account_emit_stay(ledger, account);
    if (now_ns - account->stayed_ns >= MAX_OPEN_WAIT_NS) {
        // It has moved and cannot be sampled. That time counts too, with no stack.
        account->place = PLACE_UNKNOWN;
        stop_account_settle(ledger, account, now_ns);
    }
}

void stop_account_settle(const struct stop_ledger *ledger, struct stop_account *account,
                         uint64_t now_ns)
{
    if (!ledger->wall)
        return;
    if (account->place != PLACE_ASLEEP && account->cpu_ns > account->charged_cpu_ns)
        emit(ledger, account, sample_at(account, NULL, working_periods(ledger, account, now_ns)),
             now_ns);
    note_stay(account, now_ns);
    uint64_t weight = periods_between(ledger, account->charged_life_ns, now_ns);
    emit_wait(ledger, account, account->place, sample_at(account, NULL, weight));
}
