// Adds the functions, files and lines that a symbolizer found to a profile.
#include "record/resolved_frame.h"

#include <inttypes.h>

static string_id intern_address_name(struct profile *profile, const struct profile_frame *frame)
{
    const struct profile_module *module = &profile->modules.items[frame->module];
    uint64_t start_addr = frame->function_addr ? frame->function_addr : frame->link_addr;
    struct buffer text = { 0 };
    buffer_printf(&text, "%s+0x%" PRIx64,
                  module->name ? profile_string(profile, module->name) : "[unknown]",
                  start_addr - module->base_link_addr);
    const char *name = buffer_string(&text);
    string_id id = text.failed ? NO_INDEX : profile_intern(profile, name);
    buffer_fini(&text);
    return id;
}

static struct profile_location locate(struct profile *profile, const struct profile_frame *frame,
                                      const struct source_frame *source, bool is_real)
{
    struct profile_function function = { .module = frame->module,
                                         .start_line = source->start_line };
    function.nameless = !source->name || !*source->name;
    function.name = function.nameless ? intern_address_name(profile, frame)
                                      : profile_intern(profile, source->name);
    function.full_name = profile_intern(profile, source->full_name);
    string_id file = profile_intern(profile, source->file);
    function.file = source->start_file ? profile_intern(profile, source->start_file) : file;
    uint32_t index = is_real && file && !source->start_file && frame->function_addr
                         ? profile_intern_function_at(profile, function, frame->function_addr)
                         : profile_intern_function(profile, function);
    return (struct profile_location){ index, file, source->line };
}

uint32_t profile_add_resolved_frame(struct profile *profile, struct profile_frame frame,
                                    const struct resolved_address *resolved)
{
    if (frame.module == NO_INDEX)
        return NO_INDEX;
    if (resolved->function_addr)
        frame.function_addr = resolved->function_addr;

    struct profile_location locations[MAX_INLINE_DEPTH];
    if (resolved->count == 0) {
        locations[0] = locate(profile, &frame, &(struct source_frame){ 0 }, true);
        return profile_add_frame(profile, frame, locations, 1);
    }
    for (size_t i = 0; i < resolved->count; i++)
        locations[i] = locate(profile, &frame, &resolved->frames[i], i == 0);
    return profile_add_frame(profile, frame, locations, resolved->count);
}
