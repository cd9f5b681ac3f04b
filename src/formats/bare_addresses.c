// Frames for bare addresses, each made once.
#include "formats/bare_addresses.h"

#include <inttypes.h>

#include "base/text.h"
#include "record/resolved_frame.h"

static uint32_t add_module(struct profile *profile, struct profile_module module)
{
    if (module.name == NO_INDEX || module.path == NO_INDEX ||
        !vector_append(&profile->modules, module))
        return NO_INDEX;
    return (uint32_t)profile->modules.count - 1;
}

static uint32_t add_image_module(struct profile *profile, const struct image *image)
{
    struct buffer path = { 0 };
    if (!os_path_absolute(image->path, &path))
        buffer_add_string(&path, image->path);
    struct profile_module module = {
        .path = profile_intern(profile, buffer_string(&path)),
        .name = profile_intern(profile, text_base_name(image->path)),
        .kind = MODULE_NATIVE,
        .arch = image->arch,
        .build_id = image->build_id,
        .base_link_addr = image->base_link_addr,
        .file_size = image->mapping.identity.size,
        .modified_ns = image->mapping.identity.modified_ns,
    };
    buffer_fini(&path);
    return add_module(profile, module);
}

static hst_status open_binary(struct bare_addresses *addresses,
                              const struct import_options *options, size_t pointer_size,
                              hst_error *err)
{
    hst_status status = image_open(NULL, options->binary, ARCH_UNKNOWN, err, &addresses->image);
    if (status != HST_OK)
        return status;
    const struct image *image = addresses->image;
    if (arch_pointer_size(image->arch) != pointer_size)
        return hst_fail(err, HST_INVALID, "%s is from a %zu-bit program, but %s is %s",
                        options->name, 8 * pointer_size, options->binary, arch_name(image->arch));
    addresses->arch = image->arch;
    addresses->bias = options->base_addr ? options->base_addr - image->base_link_addr : 0;
    addresses->symbolizer = symbolizer_new(addresses->image, &options->search);
    addresses->image_module = add_image_module(addresses->profile, image);
    if (!addresses->symbolizer || addresses->image_module == NO_INDEX)
        return hst_fail_memory(err);
    return HST_OK;
}

hst_status bare_addresses_init(struct bare_addresses *addresses,
                               const struct import_options *options, const char *format,
                               size_t pointer_size, hst_error *err)
{
    struct profile *profile = profile_new();
    *addresses = (struct bare_addresses){
        .profile = profile,
        .unknown_module = NO_INDEX,
        .arch = pointer_size == sizeof(uint32_t) ? ARCH_X86 : ARCH_UNKNOWN,
    };
    if (!profile)
        return hst_fail_memory(err);
    profile->info.complete = true;
    profile->info.source = profile_intern(profile, format);
    if (profile->info.source == NO_INDEX)
        return hst_fail_memory(err);
    return options->binary ? open_binary(addresses, options, pointer_size, err) : HST_OK;
}

void bare_addresses_fini(struct bare_addresses *addresses)
{
    if (addresses->symbolizer)
        symbolizer_free(addresses->symbolizer);
    image_release(addresses->image);
    profile_free(addresses->profile);
    map_fini(&addresses->leaves);
    map_fini(&addresses->calls);
}

// NULL if the address is not in the binary's code.
static const struct image_segment *find_segment(const struct image *image, uint64_t link_addr)
{
    for (size_t i = 0; image && i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        if (segment->executable && link_addr - segment->link_addr < segment->size)
            return segment;
    }
    return NULL;
}

static uint32_t add_frame(struct bare_addresses *addresses, uint64_t runtime_addr, bool is_call)
{
    struct profile *profile = addresses->profile;
    struct profile_frame frame = { .is_call = is_call, .link_addr = runtime_addr - is_call };
    struct resolved_address resolved;
    if (find_segment(addresses->image, frame.link_addr - addresses->bias)) {
        frame.module = addresses->image_module;
        frame.link_addr -= addresses->bias;
        symbolizer_resolve(addresses->symbolizer, frame.link_addr, &resolved);
        return profile_add_resolved_frame(profile, frame, &resolved);
    }

    if (addresses->unknown_module == NO_INDEX)
        addresses->unknown_module = add_module(
            profile, (struct profile_module){ .name = profile_intern(profile, "[unknown]"),
                                              .kind = MODULE_NONE,
                                              .arch = addresses->arch });
    char name[sizeof "0xffffffffffffffff"];
    snprintf(name, sizeof name, "0x%" PRIx64, runtime_addr);
    frame.module = addresses->unknown_module;
    resolved.frames[0] = (struct source_frame){ .name = name };
    resolved.count = 1;
    resolved.function_addr = 0;
    return profile_add_resolved_frame(profile, frame, &resolved);
}

uint32_t bare_addresses_frame(struct bare_addresses *addresses, uint64_t runtime_addr,
                              bool is_return_address)
{
    struct map *known = is_return_address ? &addresses->calls : &addresses->leaves;
    uint32_t frame = map_get(known, runtime_addr);
    if (frame != NO_INDEX)
        return frame;
    frame = add_frame(addresses, runtime_addr, is_return_address);
    return frame != NO_INDEX && map_put(known, runtime_addr, frame) ? frame : NO_INDEX;
}

static bool names_anything(const struct bare_addresses *addresses)
{
    for (size_t i = 0; i < addresses->profile->frames.count; i++) {
        if (addresses->profile->frames.items[i].module == addresses->image_module)
            return true;
    }
    return false;
}

// So that an export can give the addresses back as they came.
static bool add_mappings(struct bare_addresses *addresses)
{
    const struct image *image = addresses->image;
    struct profile *profile = addresses->profile;
    for (size_t i = 0; image && profile->processes.count > 0 && i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        struct profile_mapping mapping = {
            .module = addresses->image_module,
            .start_addr = segment->link_addr + addresses->bias,
            .end_addr = segment->link_addr + segment->size + addresses->bias,
            .bias = addresses->bias,
        };
        if (segment->executable && !vector_append(&profile->mappings, mapping))
            return false;
    }
    return true;
}

hst_status bare_addresses_finish(struct bare_addresses *addresses, const char *more, hst_error *err,
                                 struct profile **profile)
{
    const char *advice = "";
    if (!addresses->image)
        advice = "the file names no program; give --binary, and --base if it was relocated";
    else if (!names_anything(addresses))
        advice = "no address lies in the binary's code; give its load address with --base";
    struct buffer text = { 0 };
    buffer_printf(&text, "%s%s%s", more, *more && *advice ? "; " : "", advice);
    string_id caveat = profile_intern(addresses->profile, buffer_string(&text));
    buffer_fini(&text);
    if (caveat == NO_INDEX || !add_mappings(addresses))
        return hst_fail_memory(err);
    addresses->profile->info.caveat = caveat;
    *profile = addresses->profile;
    addresses->profile = NULL;
    return HST_OK;
}
