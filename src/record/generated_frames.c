// One address can hold several pieces of code in turn, so a frame is known by both.
#include "record/generated_frames.h"

struct generated_frame {
    uint32_t frame;
    uint32_t piece; // NO_INDEX if it has no name
    uint64_t time_ns;
};

// With no map, nothing tells where one function ends, so all such code counts as one.
static uint32_t add_nameless_frame(struct profile *profile, struct profile_frame frame)
{
    struct profile_function function = {
        .name = profile->modules.items[frame.module].name,
        .module = frame.module,
        .nameless = true,
    };
    struct profile_location location = { .function = profile_intern_function(profile, function) };
    return profile_add_frame(profile, frame, &location, 1);
}

static uint32_t add_frame(struct generated_frames *generated, struct profile *profile,
                          struct profile_frame frame, uint32_t piece)
{
    if (piece == NO_INDEX)
        return add_nameless_frame(profile, frame);
    struct resolved_address resolved;
    generated_code_resolve(generated->code, piece, frame.link_addr, &resolved);
    return profile_add_resolved_frame(profile, frame, &resolved);
}

static uint32_t find_piece(struct generated_frames *generated, uint64_t runtime_addr,
                           uint64_t time_ns)
{
    if (!generated->code)
        return NO_INDEX;
    if (!generated->refreshed)
        generated_code_refresh(generated->code);
    generated->refreshed = true;
    return generated_code_find(generated->code, runtime_addr, time_ns);
}

uint32_t generated_frames_find(struct generated_frames *generated, struct profile *profile,
                               uint32_t module, struct raw_frame raw, uint64_t time_ns)
{
    uint32_t piece = find_piece(generated, raw.link_addr, time_ns);
    uint64_t key = raw.link_addr << 1 | raw.is_call;
    uint32_t index = map_get(&generated->latest, key);
    if (index != NO_INDEX && generated->frames.items[index].piece == piece)
        return generated->frames.items[index].frame;

    struct profile_frame frame = {
        .module = module,
        .link_addr = raw.link_addr,
        .is_call = raw.is_call,
    };
    struct generated_frame known = { add_frame(generated, profile, frame, piece), piece, time_ns };
    index = (uint32_t)generated->frames.count;
    if (known.frame == NO_INDEX || !vector_append(&generated->frames, known) ||
        !map_put(&generated->latest, key, index))
        return NO_INDEX;
    return known.frame;
}

bool generated_frames_settle(struct generated_frames *generated, struct profile *profile)
{
    generated->refreshed = false;
    for (size_t i = 0; i < generated->frames.count; i++) {
        const struct generated_frame *known = &generated->frames.items[i];
        if (known->piece != NO_INDEX)
            continue;
        struct profile_frame frame = profile->frames.items[known->frame];
        uint32_t piece = find_piece(generated, frame.link_addr, known->time_ns);
        if (piece == NO_INDEX)
            continue;
        if (add_frame(generated, profile, frame, piece) == NO_INDEX ||
            !profile_rename_frame(profile, known->frame))
            return false;
    }
    vector_fini(&generated->frames);
    map_fini(&generated->latest);
    return true;
}

void generated_frames_fini(struct generated_frames *generated)
{
    if (generated->code)
        generated_code_free(generated->code);
    vector_fini(&generated->frames);
    map_fini(&generated->latest);
    *generated = (struct generated_frames){ 0 };
}
