// Finds each module's file by its identity, never by its name alone, and rebuilds the frames.
#include "analyze/add_names.h"

#include "analyze/code.h"
#include "record/resolved_frame.h"
#include "symbols/debug_file.h"

struct namer {
    struct profile *profile;
    const struct symbol_search *search;
    struct module_naming *namings;
    struct code_files *files;
    struct module_source {
        bool sought;
        struct symbolizer *symbolizer;
    } * sources;
};

static struct image *find_image(const struct namer *namer, uint32_t index)
{
    const struct profile_module *module = &namer->profile->modules.items[index];
    const struct image *image;
    // Only the count of references changes.
    if (code_open_image(namer->files, index, &image) == CODE_MATCHES)
        return image_retain((struct image *)image);
    if (!module->build_id.size)
        return NULL;
    return debug_file_find_program(&module->build_id, module->arch, namer->search);
}

static struct symbolizer *symbolizer_of(struct namer *namer, uint32_t index)
{
    struct module_source *source = &namer->sources[index];
    const struct profile_module *module = &namer->profile->modules.items[index];
    if (source->sought || module->kind != MODULE_NATIVE)
        return source->symbolizer;
    source->sought = true;
    struct image *image = find_image(namer, index);
    if (image)
        source->symbolizer = symbolizer_new(image, namer->search);
    image_release(image);
    namer->namings[index].found_file = source->symbolizer != NULL;
    return source->symbolizer;
}

static bool has_more_detail(const struct resolved_address *resolved,
                            const struct profile_location *locations, size_t count)
{
    if (resolved->count != count)
        return resolved->count > count;
    return count > 0 && resolved->frames[count - 1].line && !locations[count - 1].line;
}

static uint32_t add_frame_again(struct namer *namer, struct profile_frame frame,
                                const struct profile_location *locations)
{
    struct profile *profile = namer->profile;
    struct module_naming *naming = &namer->namings[frame.module];
    bool is_nameless = profile->functions.items[locations[0].function].nameless;
    struct symbolizer *symbolizer = frame.link_addr ? symbolizer_of(namer, frame.module) : NULL;
    struct resolved_address resolved;
    resolved.count = 0;
    if (symbolizer) {
        symbolizer_resolve(symbolizer, frame.link_addr, &resolved);
        const char *known = profile_function_name(profile, locations[0].function, true);
        symbolizer_unfold(symbolizer, is_nameless ? NULL : known, &resolved);
    }
    if (is_nameless && resolved.count) {
        naming->named++;
    } else if (has_more_detail(&resolved, locations, frame.location_count)) {
        naming->detailed++;
    } else {
        naming->nameless += is_nameless;
        return profile_add_frame(profile, frame, locations, frame.location_count);
    }
    return profile_add_resolved_frame(profile, frame, &resolved);
}

// Each frame keeps its index, so the stacks stay as they are.
static bool rebuild_frames(struct namer *namer)
{
    struct profile *profile = namer->profile;
    struct profile old = { 0 };
    old.frames = profile->frames;
    old.locations = profile->locations;
    memset(&profile->frames, 0, sizeof profile->frames);
    memset(&profile->locations, 0, sizeof profile->locations);
    bool succeeded = true;
    for (size_t i = 0; i < old.frames.count && succeeded; i++) {
        struct profile_frame frame = old.frames.items[i];
        succeeded = add_frame_again(namer, frame, &old.locations.items[frame.first_location]) == i;
    }
    vector_fini(&old.frames);
    vector_fini(&old.locations);
    return succeeded;
}

bool add_names(struct profile *profile, const struct symbol_search *search,
               struct module_naming *namings)
{
    struct namer namer = { profile, search, namings, NULL, NULL };
    namer.files = code_files_new(profile, &(struct code_search){ .binaries = *search });
    namer.sources = calloc(profile->modules.count, sizeof *namer.sources);
    bool succeeded = namer.files && namer.sources && rebuild_frames(&namer);
    for (size_t i = 0; namer.sources && i < profile->modules.count; i++)
        symbolizer_free(namer.sources[i].symbolizer);
    free(namer.sources);
    code_files_free(namer.files);
    return succeeded;
}
