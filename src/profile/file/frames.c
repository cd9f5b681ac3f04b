// The frame table's columns. A frame is stored as its functions, and how it differs from what is
// already known of them.
#include "profile/file/tables.h"

enum {
    // One number for each frame.
    COLUMN_SHAPE,
    COLUMN_MODULE,
    COLUMN_FUNCTION_ADDR,
    COLUMN_OFFSET,
    // One for each location.
    COLUMN_FUNCTION,
    COLUMN_FILE,
    COLUMN_LINE,
    // One for each renamed frame.
    COLUMN_NUMBER,
};

// Where the function started the last time. A nameless one says so in its name.
static uint64_t expected_addr(const struct prediction *prediction, const struct profile *profile,
                              uint32_t index)
{
    const struct profile_function *function = &profile->functions.items[index];
    uint64_t last_addr = prediction->function_addrs.items[index];
    if (last_addr || !function->nameless)
        return last_addr;
    const char *plus = strrchr(profile_string(profile, function->name), '+');
    if (!plus || strncmp(plus, "+0x", 3) != 0)
        return 0;
    size_t digits = strspn(plus + 3, "0123456789abcdef");
    if (digits == 0 || digits > 16 || plus[3 + digits])
        return 0;
    return profile->modules.items[function->module].base_link_addr + strtoull(plus + 3, NULL, 16);
}

void frame_encode(struct prediction *prediction, const struct profile *profile, size_t index,
                  struct buffer *columns)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    const struct profile_location *locations = profile_locations(profile, frame);
    buffer_add_uleb(&columns[COLUMN_SHAPE], (frame->location_count - 1) * 2 + frame->is_call);
    for (size_t i = 0; i < frame->location_count; i++) {
        struct profile_location location = locations[i];
        const struct profile_function *function = &profile->functions.items[location.function];
        buffer_add_uleb(&columns[COLUMN_FUNCTION],
                        reference_encode(&prediction->next_function, location.function));
        buffer_add_uleb(&columns[COLUMN_FILE], location.file ^ function->file);
        buffer_add_uleb(&columns[COLUMN_LINE],
                        fold_sign((uint64_t)location.line - function->start_line));
    }

    uint32_t real = locations[0].function;
    buffer_add_uleb(&columns[COLUMN_MODULE], frame->module ^ profile->functions.items[real].module);
    buffer_add_uleb(&columns[COLUMN_FUNCTION_ADDR],
                    fold_sign(frame->function_addr - expected_addr(prediction, profile, real)));
    buffer_add_uleb(&columns[COLUMN_OFFSET], frame->link_addr - frame->function_addr);
    prediction->function_addrs.items[real] = frame->function_addr;
}

static bool decode_location(struct prediction *prediction, struct cursor *columns,
                            const struct profile *profile, struct profile_location *location)
{
    uint32_t index =
        reference_decode(&prediction->next_function, column_number(&columns[COLUMN_FUNCTION]),
                         profile->functions.count);
    if (index == NO_INDEX)
        return false;
    const struct profile_function *function = &profile->functions.items[index];
    uint64_t file = column_number(&columns[COLUMN_FILE]) ^ function->file;
    uint64_t line = unfold_sign(column_number(&columns[COLUMN_LINE])) + function->start_line;
    *location = (struct profile_location){ index, (string_id)file, (uint32_t)line };
    return file < profile->strings.strings.count && line <= UINT32_MAX;
}

hst_status frames_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                         size_t *locations_left, struct profile *profile)
{
    struct profile_location locations[MAX_FRAME_LOCATIONS];
    for (size_t row = 0; row < rows; row++) {
        uint64_t shape = column_number(&columns[COLUMN_SHAPE]);
        if (shape / 2 >= MAX_FRAME_LOCATIONS || shape / 2 >= *locations_left)
            return HST_LIMIT;
        size_t last = (size_t)(shape / 2);
        *locations_left -= last + 1;
        for (size_t i = 0; i <= last; i++) {
            if (!decode_location(prediction, columns, profile, &locations[i]))
                return HST_CORRUPT;
        }

        uint32_t real = locations[0].function;
        uint64_t module =
            column_number(&columns[COLUMN_MODULE]) ^ profile->functions.items[real].module;
        if (module >= profile->modules.count)
            return HST_CORRUPT;
        struct profile_frame frame = { .module = (uint32_t)module, .is_call = shape & 1 };
        frame.function_addr = expected_addr(prediction, profile, real) +
                              unfold_sign(column_number(&columns[COLUMN_FUNCTION_ADDR]));
        frame.link_addr = frame.function_addr + column_number(&columns[COLUMN_OFFSET]);
        prediction->function_addrs.items[real] = frame.function_addr;
        if (profile_add_frame(profile, frame, locations, last + 1) == NO_INDEX)
            return HST_NO_MEMORY;
    }
    return HST_OK;
}

void renamed_frame_encode(struct prediction *prediction, const struct profile *profile,
                          size_t index, struct buffer *columns)
{
    frame_encode(prediction, profile, index, columns);
    buffer_add_uleb(&columns[COLUMN_NUMBER], index);
}

hst_status renamed_frames_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                                 size_t *locations_left, struct profile *profile)
{
    for (size_t row = 0; row < rows; row++) {
        uint64_t index = column_number(&columns[COLUMN_NUMBER]);
        if (index == PROFILE_TRUNCATED_FRAME || index >= profile->frames.count)
            return HST_CORRUPT;
        hst_status status = frames_decode(prediction, columns, 1, locations_left, profile);
        if (status != HST_OK)
            return status;
        profile->frames.items[index] = profile->frames.items[--profile->frames.count];
    }
    return HST_OK;
}
