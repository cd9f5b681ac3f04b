// The one Mach message that our processes exchange: it carries a port, and may ask for an answer.
// Every wait has a time limit. Nothing here allocates, since it also runs inside the target.
#pragma once

#include <stdbool.h>

#include "capture/macos/apple.h"

// How long a sender waits, first for room in the queue and then for its answer.
enum { PORT_MESSAGE_TIMEOUT_MS = 2000 };

enum port_message_kind {
    PORT_MESSAGE_TARGET = 0x68737401, // a new process's own task port, for the profiler
    PORT_MESSAGE_WATCHDOG,            // the watchdog's receive port, for the profiler
    PORT_MESSAGE_WATCH,               // a task port, for the watchdog
    PORT_MESSAGE_ANSWER,
};

struct port_message {
    enum port_message_kind kind;
    mach_port_t port;   // a send right, which the receiver must release
    mach_port_t answer; // the sender waits until `port_message_answer` is called
};

// A port that we receive on. MACH_PORT_NULL on failure.
mach_port_t receive_port_new(void);
mach_port_t receive_port_new_named(const char name[SERVICE_NAME_SIZE]); // others can look it up
void receive_port_free(mach_port_t receive_port);

// Gives up one reference to a send right. Accepts MACH_PORT_NULL and MACH_PORT_DEAD.
void port_release(mach_port_t port);

bool port_message_send(mach_port_t to, enum port_message_kind kind, mach_port_t port);

// Sends a port to the receive port of this name, and waits for the answer. With
// PORT_MESSAGE_WATCHDOG, `port` is a receive port; otherwise it is a send right.
bool port_message_introduce(const char name[SERVICE_NAME_SIZE], enum port_message_kind kind,
                            mach_port_t port);

// False if nothing came in time. Messages of any other form are thrown away.
bool port_message_receive(mach_port_t receive_port, unsigned timeout_ms,
                          struct port_message *message);
void port_message_answer(struct port_message *message);
