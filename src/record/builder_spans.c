// Spans, marks and pauses.
#include "record/builder_state.h"

bool builder_add_span(struct builder *builder, const struct message *message)
{
    struct known_thread *thread = &builder->threads.items[message->slot];
    if (thread->index == NO_INDEX && !builder_list_thread(builder, thread))
        return false;
    struct profile_span span = {
        .start_ns = (int64_t)message->span.start_ns,
        .end_ns = (int64_t)message->time_ns,
        .thread = thread->index,
        .name = profile_intern(builder->profile, message->text),
        .kind = message->span.kind,
    };
    span_shift(&span, -builder->options.origin_ns);
    return span.name != NO_INDEX && vector_append(&builder->profile->spans, span);
}
