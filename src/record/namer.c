// Holds a symbolizer and a table of known frames for each module.
#include "record/namer.h"

#include "base/text.h"
#include "symbols/kernel.h"

struct named_module {
    const char *path;
    struct profile_module entry; // without its strings
    struct image *image;         // may be NULL
    struct symbolizer *symbolizer;

    // These two are for the profile in use.
    uint32_t index;
    struct map frames;
};

struct namer {
    const struct symbol_search *search;
    bool kernel_wanted; // and not yet opened
    struct kernel_symbols *kernel_symbols;
    struct profile *profile;
    VECTOR(struct named_module) modules;
    struct arena paths;
    struct resolved_address resolved;
};

struct namer *namer_new(const struct symbol_search *search)
{
    static const char *const names[FIRST_FILE_MODULE] = {
        [MODULE_OF_TRUNCATION] = "",
        [MODULE_OF_GAP] = PROFILE_GAP_NAME,
        [MODULE_OF_UNKNOWN_CODE] = "[unknown]",
        [MODULE_OF_KERNEL] = "[kernel]",
        [MODULE_OF_GENERATED_CODE] = "[generated]",
    };
    struct namer *namer = calloc(1, sizeof *namer);
    if (!namer)
        return NULL;
    namer->search = search;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!namer_add_module(namer, names[i], &(struct module_message){ 0 })) {
            namer_free(namer);
            return NULL;
        }
    }
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    for (uint32_t i = 0; i < namer->modules.count; i++)
        namer_close_module(namer, i);
    vector_fini(&namer->modules);
    kernel_symbols_free(namer->kernel_symbols);
    arena_fini(&namer->paths);
    free(namer);
}

void namer_use_running_kernel(struct namer *namer)
{
    namer->kernel_wanted = !namer->kernel_symbols;
}

void namer_use_profile(struct namer *namer, struct profile *profile)
{
    namer->profile = profile;
    for (size_t i = 0; i < namer->modules.count; i++) {
        namer->modules.items[i].index = NO_INDEX;
        map_fini(&namer->modules.items[i].frames);
    }
}

static enum module_kind kind_of(size_t module)
{
    if (module == MODULE_OF_KERNEL)
        return MODULE_KERNEL;
    return module == MODULE_OF_GENERATED_CODE ? MODULE_GENERATED : MODULE_NATIVE;
}

bool namer_add_module(struct namer *namer, const char *path, const struct module_message *module)
{
    struct image *image = module->image;
    struct named_module named = {
        .path = arena_copy_string(&namer->paths, path),
        .entry = { .kind = kind_of(namer->modules.count), .build_id = module->build_id },
        .image = image,
        .index = NO_INDEX,
    };
    if (image) {
        named.entry.build_id = image->build_id;
        named.entry.arch = image->arch;
        named.entry.base_link_addr = image->base_link_addr;
        named.entry.file_size = image->mapping.identity.size;
        named.entry.modified_ns = image->mapping.identity.modified_ns;
    }
    if (!named.path || !vector_append(&namer->modules, named))
        return false;
    image_retain(image);
    return true;
}

void namer_close_module(struct namer *namer, uint32_t module)
{
    struct named_module *named = &namer->modules.items[module];
    symbolizer_free(named->symbolizer);
    image_release(named->image);
    map_fini(&named->frames);
    named->symbolizer = NULL;
    named->image = NULL;
}

// A file that was closed may be mapped again, and its functions must not be listed twice.
static uint32_t find_listed(const struct profile *profile, const struct profile_module *wanted)
{
    for (uint32_t i = 0; wanted->modified_ns && i < profile->modules.count; i++) {
        const struct profile_module *listed = &profile->modules.items[i];
        if (listed->path == wanted->path && listed->modified_ns == wanted->modified_ns &&
            listed->file_size == wanted->file_size && listed->arch == wanted->arch &&
            build_id_equal(&listed->build_id, &wanted->build_id))
            return i;
    }
    return NO_INDEX;
}

uint32_t namer_module(struct namer *namer, uint32_t module)
{
    struct profile *profile = namer->profile;
    struct named_module *named = &namer->modules.items[module];
    if (named->index != NO_INDEX)
        return named->index;

    struct profile_module entry = named->entry;
    entry.path = profile_intern(profile, named->path);
    entry.name = profile_intern(profile, text_base_name(named->path));
    if (entry.path == NO_INDEX || entry.name == NO_INDEX)
        return NO_INDEX;
    named->index = find_listed(profile, &entry);
    if (named->index == NO_INDEX && vector_append(&profile->modules, entry))
        named->index = (uint32_t)profile->modules.count - 1;
    return named->index;
}

static void resolve_in_kernel(struct namer *namer, uint64_t runtime_addr)
{
    if (namer->kernel_wanted)
        namer->kernel_symbols = kernel_symbols_open("/proc/kallsyms");
    namer->kernel_wanted = false;
    kernel_symbols_resolve(namer->kernel_symbols, runtime_addr, &namer->resolved);
}

static void resolve_in_file(struct namer *namer, struct named_module *module, uint64_t link_addr)
{
    if (module->image && !module->symbolizer)
        module->symbolizer = symbolizer_new(module->image, namer->search);

    if (module->symbolizer) {
        symbolizer_resolve(module->symbolizer, link_addr, &namer->resolved);
    } else {
        namer->resolved.count = 0;
        namer->resolved.function_addr = link_addr;
    }
}

static uint32_t add_frame(struct namer *namer, struct raw_frame raw)
{
    struct named_module *module = &namer->modules.items[raw.module];
    if (raw.module == MODULE_OF_GAP || raw.module == MODULE_OF_UNKNOWN_CODE)
        return profile_add_named_frame(namer->profile, PROFILE_NO_MODULE, module->path);

    struct profile_frame frame = {
        .module = namer_module(namer, raw.module),
        .link_addr = raw.link_addr,
        .is_call = raw.is_call,
    };
    if (frame.module == NO_INDEX)
        return NO_INDEX;
    if (raw.module == MODULE_OF_KERNEL)
        resolve_in_kernel(namer, raw.link_addr);
    else
        resolve_in_file(namer, module, raw.link_addr);
    return profile_add_resolved_frame(namer->profile, frame, &namer->resolved);
}

uint32_t namer_frame(struct namer *namer, struct raw_frame frame)
{
    if (frame.module == MODULE_OF_TRUNCATION)
        return PROFILE_TRUNCATED_FRAME;
    // No two addresses of one module differ in the top bit alone.
    uint64_t key = frame.link_addr << 1 | frame.is_call;
    struct map *frames = &namer->modules.items[frame.module].frames;
    uint32_t index = map_get(frames, key);
    if (index != NO_INDEX)
        return index;
    index = add_frame(namer, frame);
    return index != NO_INDEX && map_put(frames, key, index) ? index : NO_INDEX;
}
