// Turns context switches into waiting samples, for wall-clock mode. Switches give each wait's exact
// length. Its stack comes with the switch, or is read once while the thread is blocked.
//
// Every function but `waits_new` accepts NULL, and ignores threads that were not added.
#pragma once

#include "capture/linux/collector/outside_reader.h"

enum wait_state {
    WAIT_NONE,      // on a processor
    WAIT_UNKNOWN,   // either that or preempted
    WAIT_UNSTARTED, // created, and yet to run
    WAIT_PREEMPTED,
    WAIT_BLOCKED,
    WAIT_WOKEN, // from being blocked, and yet to get a processor
};

// NULL when memory runs out.
struct waits *waits_new(struct event_sink sink, const struct announcer *announcer,
                        uint64_t period_ns, size_t stack_limit_bytes);
void waits_free(struct waits *waits);

// From now on, a stack that is read from outside has script frames too, by the sink's recipes.
void waits_read_scripts(struct waits *waits, struct script_policy policy);

void waits_add_thread(struct waits *waits, uint64_t time_ns, uint32_t pid, uint32_t tid,
                      enum wait_state state);

// Emits what is owed to it.
void waits_end_thread(struct waits *waits, uint64_t time_ns, uint32_t tid);

// `snapshot` may be NULL.
void waits_switch_out(struct waits *waits, uint64_t time_ns, uint32_t tid, bool preempted,
                      const struct thread_snapshot *snapshot);
void waits_switch_in(struct waits *waits, uint64_t time_ns, uint32_t tid);

// Adds the kernel's frames, leaf first, to the snapshot that the thread has just switched out with.
void waits_add_kernel_chain(struct waits *waits, uint32_t tid, const uint64_t *chain, size_t depth);

// The source promises to report each wake-up: as it happens if the wait's switch brought a stack or
// the wait has lasted a period, and otherwise just before the thread's switch in.
void waits_expect_wakeups(struct waits *waits);

// Ends the blocked part of a wait. True if that has had a sample; it then fills `ended`, but for
// its waker.
bool waits_wake(struct waits *waits, uint64_t time_ns, uint32_t tid, struct ended_wait *ended);

// Says that a running sample of the thread has just been emitted.
void waits_note_sample(struct waits *waits, uint64_t time_ns, uint32_t tid);

// Says that the thread is off its processor only because we have stopped it. That wait counts as
// a preemption.
void waits_note_stop(struct waits *waits, uint32_t tid);

// Says that a running sample from that stop has been emitted, for all its CPU time since the last.
void waits_note_stopped_sample(struct waits *waits, uint64_t time_ns, uint32_t tid);

// Keeps it for the stacks that are read from outside. 0 is ignored.
void waits_note_thread_pointer(struct waits *waits, uint32_t tid, uint64_t thread_pointer);

enum lost_records { LOST_EXITS, LOST_SWITCHES };

// Says that records between those times may be missing, before any from after `from_ns` is
// reported. A wait then counts beyond `from_ns` only if it is shown to have lasted.
void waits_note_loss(struct waits *waits, enum lost_records kind, uint64_t from_ns,
                     uint64_t until_ns);

// Reads the stacks of threads that have newly blocked, for up to `budget_ns`, and emits the waits
// that are due. Every switch up to `time_ns` must have been reported.
void waits_look(struct waits *waits, uint64_t time_ns, uint64_t budget_ns);

// Emits the waits that go on, if their stacks are known.
void waits_emit_open(struct waits *waits, uint64_t time_ns);

// Has the next look read every stack that is still wanted, since there will be no other.
void waits_prepare_finish(struct waits *waits);

// Ends every thread.
void waits_finish(struct waits *waits, uint64_t time_ns);

// How much of the waiting was emitted with no stack; 0 if that is only a few periods.
unsigned waits_stackless_percent(const struct waits *waits);

enum stackless_cause { STACKLESS_BRIEF, STACKLESS_READY, STACKLESS_AFTER_LOSS, STACKLESS_COUNT };

// The cause of most of that. `waits` is not NULL.
enum stackless_cause waits_stackless_cause(const struct waits *waits);
