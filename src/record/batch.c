// Storage for messages on their way between the recorder's two threads.
#include "record/batch.h"

static bool add_frames(struct batch *batch, struct sample_message *sample,
                       const struct raw_frame *frames)
{
    sample->first_frame = batch->frames.count;
    if (sample->frame_count == 0)
        return true;
    if (!vector_reserve(&batch->frames, batch->frames.count + sample->frame_count))
        return false;
    memcpy(&batch->frames.items[sample->first_frame], frames, sample->frame_count * sizeof *frames);
    batch->frames.count += sample->frame_count;
    return true;
}

static bool copy_code(struct batch *batch, struct code_message *code)
{
    uint8_t *copy = arena_alloc(&batch->texts, CODE_FINGERPRINT_SIZE, 1);
    if (!copy)
        return false;
    code->bytes = memcpy(copy, code->bytes, CODE_FINGERPRINT_SIZE);
    return true;
}

static bool holds_view(const struct message *message)
{
    return message->kind == MESSAGE_PROCESS || message->kind == MESSAGE_PROCESS_VIEW;
}

bool batch_add(struct batch *batch, struct message message, const struct raw_frame *frames)
{
    if (message.text) {
        message.text = arena_copy_string(&batch->texts, message.text);
        if (!message.text)
            return false;
    }
    bool has_frames = message.kind == MESSAGE_SAMPLE || message.kind == MESSAGE_WAKEUP;
    if (has_frames && !add_frames(batch, &message.sample, frames))
        return false;
    if (message.kind == MESSAGE_CODE && !copy_code(batch, &message.code))
        return false;
    if (!vector_append(&batch->messages, message))
        return false;
    if (holds_view(&message))
        os_view_retain(message.process.view);
    if (message.kind == MESSAGE_MODULE)
        image_retain(message.module.image);
    if (message.kind == MESSAGE_CODE)
        held_memory_retain(message.code.memory);
    return true;
}

size_t batch_size_bytes(const struct batch *batch)
{
    return batch->messages.count * sizeof(struct message) +
           batch->frames.count * sizeof(struct raw_frame);
}

void batch_empty(struct batch *batch)
{
    for (size_t i = 0; i < batch->messages.count; i++) {
        const struct message *message = &batch->messages.items[i];
        if (holds_view(message))
            os_view_release(message->process.view);
        if (message->kind == MESSAGE_MODULE)
            image_release(message->module.image);
        if (message->kind == MESSAGE_CODE)
            held_memory_release(message->code.memory);
    }
    batch->messages.count = 0;
    batch->frames.count = 0;
    arena_fini(&batch->texts);
}

void batch_fini(struct batch *batch)
{
    batch_empty(batch);
    vector_fini(&batch->messages);
    vector_fini(&batch->frames);
}
