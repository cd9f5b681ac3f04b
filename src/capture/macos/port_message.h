// The one Mach message that our processes exchange: it carries a port, and may ask for an answer.
// Every wait has a time limit. Nothing here allocates, since it also runs inside the target.
#pragma once

#include <stdbool.h>

#include "capture/macos/apple.h"

// How long a sender waits, first for room in the queue and then for its answer.
enum { MAIL_PATIENCE_MS = 2000 };

enum mail_subject {
    MAIL_TARGET = 0x68737401, // a new process's own task port, for the profiler
    MAIL_WATCHDOG,            // the watchdog's mailbox, for the profiler
    MAIL_WATCH,               // a task port, for the watchdog
    MAIL_ANSWER,
};

struct mail {
    enum mail_subject subject;
    mach_port_t port;   // a send right, which the receiver must release
    mach_port_t answer; // the sender waits until `mail_answer` is called
};

// A port that we receive on. MACH_PORT_NULL on failure.
mach_port_t mailbox_new(void);
mach_port_t mailbox_new_named(const char name[SERVICE_NAME_SIZE]); // others can look it up
void mailbox_free(mach_port_t mailbox);

// Gives up one reference to a send right. Accepts MACH_PORT_NULL and MACH_PORT_DEAD.
void port_release(mach_port_t port);

bool mail_send(mach_port_t to, enum mail_subject subject, mach_port_t port);

// Sends a port to the mailbox of this name, and waits for the answer. With MAIL_WATCHDOG, `port` is
// a mailbox; otherwise it is a send right.
bool mail_introduce(const char name[SERVICE_NAME_SIZE], enum mail_subject subject,
                    mach_port_t port);

// False if nothing came in time. Messages of any other form are thrown away.
bool mail_receive(mach_port_t mailbox, unsigned timeout_ms, struct mail *mail);
void mail_answer(struct mail *mail);
