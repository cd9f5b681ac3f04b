// Each process's command line and title.
#include "record/builder_state.h"

// Strings are never freed, and a title may be a counter. Past so many, only the last is stored.
enum { MOST_STORED_TITLES = 64 };

// Like mappings, these enter the profile only with the process's first sample.
bool builder_store_arguments(struct builder *builder, struct known_process *process)
{
    if (!process->has_mappings)
        return true;
    struct profile *profile = builder->profile;
    string_id command = profile_intern(profile, buffer_string(&process->command));
    string_id title = profile_intern(profile, buffer_string(&process->title));
    if (command == NO_INDEX || title == NO_INDEX)
        return false;
    profile->processes.items[process->index].command = command;
    profile->processes.items[process->index].title = title;
    return true;
}

bool builder_change_arguments(struct builder *builder, const struct message *message)
{
    struct known_process *process = &builder->processes.items[message->slot];
    bool is_title = message->kind == MESSAGE_PROCESS_TITLE;
    struct buffer *text = is_title ? &process->title : &process->command;
    text->size = 0;
    buffer_add_string(text, message->text);
    return (is_title && ++process->stored_titles > MOST_STORED_TITLES) ||
           builder_store_arguments(builder, process);
}
