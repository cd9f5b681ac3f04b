// Passes ports between processes, in Mach messages.
#include "capture/macos/port_message.h"

// Any process of the user can write to a named mailbox, and must not be able to keep us busy.
enum { MAX_STRAY_MESSAGES = 64 };

struct message {
    mach_msg_header_t header;
    mach_msg_body_t body;
    mach_msg_port_descriptor_t port;
};

struct received_message {
    struct message message;
    mach_msg_max_trailer_t trailer; // the kernel adds one
};

mach_port_t mailbox_new(void)
{
    mach_port_t mailbox = MACH_PORT_NULL;
    kern_return_t result = mach_port_allocate(mach_task_self(), MACH_PORT_RIGHT_RECEIVE, &mailbox);
    return result == KERN_SUCCESS ? mailbox : MACH_PORT_NULL;
}

mach_port_t mailbox_new_named(const char name[SERVICE_NAME_SIZE])
{
    mach_port_t mailbox = MACH_PORT_NULL;
    kern_return_t result = bootstrap_check_in(bootstrap_port, name, &mailbox);
    return result == KERN_SUCCESS ? mailbox : MACH_PORT_NULL;
}

void mailbox_free(mach_port_t mailbox)
{
    if (MACH_PORT_VALID(mailbox))
        mach_port_mod_refs(mach_task_self(), mailbox, MACH_PORT_RIGHT_RECEIVE, -1);
}

void port_release(mach_port_t port)
{
    if (MACH_PORT_VALID(port))
        mach_port_deallocate(mach_task_self(), port);
}

static bool send_message(mach_msg_header_t *header, unsigned timeout_ms)
{
    mach_msg_return_t result =
        mach_msg(header, MACH_SEND_MSG | MACH_SEND_TIMEOUT, header->msgh_size, 0, MACH_PORT_NULL,
                 timeout_ms, MACH_PORT_NULL);
    // After a timeout the kernel hands the message back as if we had received it, rights and all.
    // mach_msg_destroy passes over the port for the answer.
    if (result == MACH_SEND_TIMED_OUT) {
        port_release(header->msgh_local_port);
        mach_msg_destroy(header);
    }
    return result == MACH_MSG_SUCCESS;
}

static bool send_port(mach_port_t to, enum mail_subject subject, mach_port_t port,
                      mach_port_t answer_box)
{
    mach_msg_bits_t answer_right = answer_box ? MACH_MSG_TYPE_MAKE_SEND_ONCE : 0;
    struct message message = {
        .header.msgh_bits =
            MACH_MSGH_BITS(MACH_MSG_TYPE_COPY_SEND, answer_right) | MACH_MSGH_BITS_COMPLEX,
        .header.msgh_size = sizeof message,
        .header.msgh_remote_port = to,
        .header.msgh_local_port = answer_box,
        .header.msgh_id = (mach_msg_id_t)subject,
        .body.msgh_descriptor_count = 1,
        .port.name = port,
        .port.disposition =
            subject == MAIL_WATCHDOG ? MACH_MSG_TYPE_MAKE_SEND : MACH_MSG_TYPE_COPY_SEND,
        .port.type = MACH_MSG_PORT_DESCRIPTOR,
    };
    return send_message(&message.header, MAIL_PATIENCE_MS);
}

bool mail_send(mach_port_t to, enum mail_subject subject, mach_port_t port)
{
    return send_port(to, subject, port, MACH_PORT_NULL);
}

static mach_msg_return_t receive_message(mach_port_t mailbox, unsigned timeout_ms,
                                         struct received_message *received)
{
    *received = (struct received_message){ 0 };
    return mach_msg(&received->message.header, MACH_RCV_MSG | MACH_RCV_TIMEOUT, 0, sizeof *received,
                    mailbox, timeout_ms, MACH_PORT_NULL);
}

bool mail_introduce(const char name[SERVICE_NAME_SIZE], enum mail_subject subject, mach_port_t port)
{
    mach_port_t profiler = MACH_PORT_NULL;
    if (bootstrap_look_up(bootstrap_port, name, &profiler) != KERN_SUCCESS)
        return false;
    mach_port_t answer_box = mailbox_new();
    struct received_message received;
    // If the profiler dies, the kernel answers in its place, with another subject.
    bool answered = answer_box && send_port(profiler, subject, port, answer_box) &&
                    receive_message(answer_box, MAIL_PATIENCE_MS, &received) == MACH_MSG_SUCCESS &&
                    received.message.header.msgh_id == MAIL_ANSWER;
    mailbox_free(answer_box);
    port_release(profiler);
    return answered;
}

static bool is_ours(const struct message *message)
{
    const mach_msg_header_t *header = &message->header;
    bool can_be_answered = !MACH_PORT_VALID(header->msgh_remote_port) ||
                           MACH_MSGH_BITS_REMOTE(header->msgh_bits) == MACH_MSG_TYPE_PORT_SEND_ONCE;
    return (header->msgh_bits & MACH_MSGH_BITS_COMPLEX) && header->msgh_size == sizeof *message &&
           header->msgh_id >= MAIL_TARGET && header->msgh_id < MAIL_ANSWER && can_be_answered &&
           message->body.msgh_descriptor_count == 1 &&
           message->port.type == MACH_MSG_PORT_DESCRIPTOR &&
           message->port.disposition == MACH_MSG_TYPE_PORT_SEND;
}

bool mail_receive(mach_port_t mailbox, unsigned timeout_ms, struct mail *mail)
{
    for (int stray = 0; stray < MAX_STRAY_MESSAGES; stray++) {
        struct received_message received;
        struct message *message = &received.message;
        mach_msg_return_t result = receive_message(mailbox, timeout_ms, &received);
        if (result == MACH_RCV_TOO_LARGE)
            continue; // the kernel has destroyed it
        if (result != MACH_MSG_SUCCESS)
            return false;
        if (is_ours(message)) {
            *mail = (struct mail){ (enum mail_subject)message->header.msgh_id, message->port.name,
                                   message->header.msgh_remote_port };
            return true;
        }
        mach_msg_destroy(&message->header);
    }
    return false;
}

void mail_answer(struct mail *mail)
{
    mach_msg_header_t header = {
        .msgh_bits = MACH_MSGH_BITS(MACH_MSG_TYPE_MOVE_SEND_ONCE, 0),
        .msgh_size = sizeof header,
        .msgh_remote_port = mail->answer,
        .msgh_id = MAIL_ANSWER,
    };
    // A send-once right never waits for room. It fails only if its sender has gone, and is then
    // still ours, as a dead name.
    if (MACH_PORT_VALID(mail->answer) && !send_message(&header, 0))
        port_release(mail->answer);
    mail->answer = MACH_PORT_NULL;
}
