// Holds a symbolizer and a table of known frames for each module.
#include "record/namer.h"

#include "base/text.h"
#include "image/file_watch.h"
#include "os/clock.h"
#include "record/resolved_frame.h"
#include "record/script_frames.h"
#include "symbols/kernel.h"
#include "symbols/servers/downloads.h"

// Less than the time between two batches, so each batch asks again.
#define LOADED_CODE_CHECK_INTERVAL_NS (100 * NS_PER_MS)

// Among a module's frames, it says that the name depends on the caller.
#define FOLDED_FRAME (NO_INDEX - 1)

struct named_module {
    const char *path;
    struct profile_module entry; // without its strings
    struct image *image;         // may be NULL
    struct symbolizer *symbolizer;
    uint32_t download_count; // of its debug files, when the symbolizer was last renewed
    uint64_t file_key;       // tells one build at one path from every other; 0 if nothing does

    struct map callees; // by the address of a call; each is a number in `callee_names`

    // These are for the profile in use.
    uint32_t index;
    struct map frames;
    struct map variable_frames; // at addresses whose names depend on the caller or on the time
};

struct namer {
    const struct symbol_search *search;
    bool kernel_wanted; // and not yet opened
    struct kernel_symbols *kernel_symbols;
    struct profile *profile;
    VECTOR(struct named_module) modules;
    struct arena paths;
    struct map listed_files; // modules of the profile in use, by file_key
    struct string_pool callee_names;
    struct string_pool kernel_names;  // of MODULE_OF_KERNEL_NAMES
    struct map checked_kernel_frames; // those of `variable_frames` that are still trusted
    uint64_t next_kernel_check_ns;
    struct script_frames scripts;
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
        [MODULE_OF_SCRIPTS] = "",
        [MODULE_OF_KERNEL_NAMES] = "",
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
    map_fini(&namer->listed_files);
    string_pool_fini(&namer->callee_names);
    string_pool_fini(&namer->kernel_names);
    map_fini(&namer->checked_kernel_frames);
    script_frames_fini(&namer->scripts);
    free(namer);
}

void namer_use_running_kernel(struct namer *namer)
{
    namer->kernel_wanted = !namer->kernel_symbols;
}

void namer_use_profile(struct namer *namer, struct profile *profile)
{
    namer->profile = profile;
    script_frames_change_profile(&namer->scripts);
    map_fini(&namer->listed_files);
    for (size_t i = 0; i < namer->modules.count; i++) {
        namer->modules.items[i].index = NO_INDEX;
        map_fini(&namer->modules.items[i].frames);
        map_fini(&namer->modules.items[i].variable_frames);
    }
    map_fini(&namer->checked_kernel_frames);
}

static enum module_kind kind_of(size_t module)
{
    if (module == MODULE_OF_KERNEL)
        return MODULE_KERNEL;
    return module == MODULE_OF_GENERATED_CODE ? MODULE_GENERATED : MODULE_NATIVE;
}

// A file that was closed may be mapped again, and its functions must not be listed twice.
static uint64_t file_key_of(const char *path, const struct image *image)
{
    const struct os_file_identity *file = &image->mapping.identity;
    if (!file->modified_ns)
        return 0;
    const uint64_t parts[] = {
        hash_bytes(path, strlen(path)),
        image->arch,
        file->size,
        (uint64_t)file->modified_ns,
        image->build_id.size ? hash_bytes(image->build_id.bytes, image->build_id.size)
                             : (uint64_t)file->changed_ns,
    };
    return hash_bytes(parts, sizeof parts);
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
    named.entry.was_overwritten = module->was_overwritten;
    named.entry.language = module->language;
    named.entry.role = module->role;
    if (image) {
        named.file_key = file_key_of(path, image);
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

bool namer_add_script_function(struct namer *namer, const struct script_function *function)
{
    return vector_append(&namer->scripts.functions, *function);
}

bool namer_add_kernel_name(struct namer *namer, const char *name)
{
    return string_pool_add(&namer->kernel_names, name) != NO_INDEX;
}

void namer_trim(struct namer *namer)
{
    for (size_t i = 0; i < namer->modules.count; i++) {
        if (namer->modules.items[i].symbolizer)
            symbolizer_trim(namer->modules.items[i].symbolizer);
    }
}

void namer_close_module(struct namer *namer, uint32_t module)
{
    struct named_module *named = &namer->modules.items[module];
    symbolizer_free(named->symbolizer);
    image_release(named->image);
    map_fini(&named->frames);
    map_fini(&named->variable_frames);
    map_fini(&named->callees);
    named->symbolizer = NULL;
    named->image = NULL;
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
    named->index = named->file_key ? map_get(&namer->listed_files, named->file_key) : NO_INDEX;
    uint32_t next = (uint32_t)profile->modules.count;
    if (named->index == NO_INDEX && vector_append(&profile->modules, entry) &&
        map_put(&namer->listed_files, named->file_key, next))
        named->index = next;
    return named->index;
}

static struct symbolizer *symbolizer_of(struct namer *namer, uint32_t module)
{
    struct named_module *named = &namer->modules.items[module];
    if (named->image && !named->symbolizer)
        named->symbolizer = symbolizer_new(named->image, namer->search);
    return named->symbolizer;
}

// No two addresses of one module differ in the top bit alone.
static uint64_t key_of(struct raw_frame raw)
{
    return raw.link_addr << 1 | raw.is_call;
}

static uint32_t remember(struct map *frames, uint64_t key, uint32_t index)
{
    return index != NO_INDEX && map_put(frames, key, index) ? index : NO_INDEX;
}

// Its further frames go in a module that only a build id, if any, can match with a file.
static void give_up_file(struct named_module *named)
{
    named->entry.was_overwritten = true;
    named->entry.file_size = 0;
    named->entry.modified_ns = 0;
    named->file_key = 0;
    named->index = NO_INDEX;
}

static uint32_t add_frame_as_resolved(struct namer *namer, struct raw_frame raw)
{
    struct profile_frame frame = {
        .module = namer_module(namer, raw.module),
        .link_addr = raw.link_addr,
        .is_call = raw.is_call,
    };
    return profile_add_resolved_frame(namer->profile, frame, &namer->resolved);
}

// Names point into the file, so it is checked once they have been copied.
static uint32_t add_resolved_frame(struct namer *namer, struct raw_frame raw)
{
    struct named_module *named = &namer->modules.items[raw.module];
    if (!named->entry.was_overwritten) {
        uint32_t index = add_frame_as_resolved(namer, raw);
        if (!named->image || file_watch_check_reads(named->image))
            return index;
        give_up_file(named);
    }
    namer->resolved.count = 0;
    namer->resolved.function_addr = raw.link_addr;
    return add_frame_as_resolved(namer, raw);
}

static uint32_t add_lasting_frame(struct namer *namer, struct raw_frame raw)
{
    return remember(&namer->modules.items[raw.module].frames, key_of(raw),
                    add_resolved_frame(namer, raw));
}

// One address gets a frame for each name that it resolves to.
static uint32_t find_variable_frame(struct namer *namer, struct raw_frame raw)
{
    const struct source_frame *function = &namer->resolved.frames[0];
    const char *name = "";
    if (namer->resolved.count && function->name)
        name = function->full_name ? function->full_name : function->name;
    uint64_t key = hash_combine(hash_bytes(name, strlen(name)), key_of(raw));
    struct map *frames = &namer->modules.items[raw.module].variable_frames;
    uint32_t index = map_get(frames, key);
    return index != NO_INDEX ? index : remember(frames, key, add_resolved_frame(namer, raw));
}

// True if the answer holds for ever.
static bool resolve_in_kernel(struct namer *namer, struct raw_frame raw)
{
    if (namer->kernel_wanted)
        namer->kernel_symbols = kernel_symbols_open_running(namer->search->cache);
    namer->kernel_wanted = false;
    return kernel_symbols_resolve(namer->kernel_symbols, raw.link_addr, &namer->resolved);
}

const char *namer_kernel_function(struct namer *namer, struct raw_frame frame)
{
    resolve_in_kernel(namer, frame);
    return namer->resolved.count ? namer->resolved.frames[0].name : "";
}

static uint32_t find_kernel_frame(struct namer *namer, struct raw_frame raw)
{
    uint64_t now_ns = os_now_ns();
    if (now_ns >= namer->next_kernel_check_ns) {
        namer->next_kernel_check_ns = now_ns + LOADED_CODE_CHECK_INTERVAL_NS;
        map_fini(&namer->checked_kernel_frames);
    }
    uint32_t index = map_get(&namer->checked_kernel_frames, key_of(raw));
    if (index != NO_INDEX)
        return index;

    if (resolve_in_kernel(namer, raw))
        return add_lasting_frame(namer, raw);
    return remember(&namer->checked_kernel_frames, key_of(raw), find_variable_frame(namer, raw));
}

// The number in `callee_names` of the function that the caller's source calls, which is "" if that
// is not known. NO_INDEX when memory runs out.
static uint32_t find_callee(struct namer *namer, const struct raw_frame *caller)
{
    struct symbolizer *symbolizer =
        caller && caller->is_call ? symbolizer_of(namer, caller->module) : NULL;
    if (!symbolizer)
        return string_pool_add(&namer->callee_names, "");
    struct map *callees = &namer->modules.items[caller->module].callees;
    uint32_t callee = map_get(callees, caller->link_addr);
    if (callee != NO_INDEX)
        return callee;
    const char *name = symbolizer_callee(symbolizer, caller->link_addr);
    return remember(callees, caller->link_addr,
                    string_pool_add(&namer->callee_names, name ? name : ""));
}

static uint32_t find_folded_frame(struct namer *namer, struct raw_frame raw,
                                  const struct raw_frame *caller)
{
    struct named_module *module = &namer->modules.items[raw.module];
    uint32_t callee = find_callee(namer, caller);
    if (callee == NO_INDEX)
        return NO_INDEX;
    uint64_t key = hash_combine(hash_u64(key_of(raw)), callee);
    uint32_t index = map_get(&module->variable_frames, key);
    if (index != NO_INDEX)
        return index;
    symbolizer_resolve(module->symbolizer, raw.link_addr, &namer->resolved);
    symbolizer_unfold(module->symbolizer, namer->callee_names.strings.items[callee],
                      &namer->resolved);
    return remember(&module->variable_frames, key, find_variable_frame(namer, raw));
}

// Gives FOLDED_FRAME for code that several functions share.
static uint32_t add_file_frame(struct namer *namer, struct raw_frame raw)
{
    struct symbolizer *symbolizer = symbolizer_of(namer, raw.module);
    namer->resolved.count = 0;
    namer->resolved.function_addr = raw.link_addr;
    if (symbolizer)
        symbolizer_resolve(symbolizer, raw.link_addr, &namer->resolved);
    if (symbolizer && symbolizer_unfold(symbolizer, NULL, &namer->resolved))
        return remember(&namer->modules.items[raw.module].frames, key_of(raw), FOLDED_FRAME);
    return add_lasting_frame(namer, raw);
}

static uint32_t add_frame(struct namer *namer, struct raw_frame raw)
{
    struct named_module *module = &namer->modules.items[raw.module];
    if (raw.module == MODULE_OF_GAP || raw.module == MODULE_OF_UNKNOWN_CODE)
        return remember(&module->frames, key_of(raw),
                        profile_add_named_frame(namer->profile, PROFILE_NO_MODULE, module->path));
    if (raw.module == MODULE_OF_KERNEL_NAMES)
        return remember(&module->frames, key_of(raw),
                        profile_add_named_frame(namer->profile,
                                                namer_module(namer, MODULE_OF_KERNEL),
                                                namer->kernel_names.strings.items[raw.link_addr]));
    if (raw.module == MODULE_OF_SCRIPTS)
        return remember(
            &module->frames, key_of(raw),
            script_frames_add(&namer->scripts, namer->profile, raw_frame_script_place(raw)));
    return raw.module == MODULE_OF_KERNEL ? find_kernel_frame(namer, raw)
                                          : add_file_frame(namer, raw);
}

uint32_t namer_frame(struct namer *namer, struct raw_frame frame, const struct raw_frame *caller)
{
    if (frame.module == MODULE_OF_TRUNCATION)
        return PROFILE_TRUNCATED_FRAME;
    uint32_t index = map_get(&namer->modules.items[frame.module].frames, key_of(frame));
    if (index == NO_INDEX)
        index = add_frame(namer, frame);
    return index == FOLDED_FRAME ? find_folded_frame(namer, frame, caller) : index;
}

static bool rename_module(struct namer *namer, uint32_t module, struct profile *profile)
{
    struct symbolizer *symbolizer = symbolizer_of(namer, module);
    const struct build_id *id = &namer->modules.items[module].entry.build_id;
    for (uint32_t i = 0; symbolizer && i < profile->frames.count; i++) {
        struct profile_frame frame = profile->frames.items[i];
        if (!build_id_equal(&profile->modules.items[frame.module].build_id, id))
            continue;
        symbolizer_resolve(symbolizer, frame.link_addr, &namer->resolved);
        // The frame may have several callers by now, so none of them tells folded functions apart.
        symbolizer_unfold(symbolizer, NULL, &namer->resolved);
        if (namer->resolved.count &&
            (profile_add_resolved_frame(profile, frame, &namer->resolved) == NO_INDEX ||
             !profile_rename_frame(profile, i)))
            return false;
    }
    return true;
}

bool namer_take_downloads(struct namer *namer)
{
    for (uint32_t i = 0; i < namer->modules.count; i++) {
        struct named_module *named = &namer->modules.items[i];
        uint32_t count = downloads_arrival_count(namer->search->downloads, &named->entry.build_id);
        if (!named->symbolizer || !named->entry.build_id.size || count == named->download_count)
            continue;
        named->download_count = count;
        symbolizer_free(named->symbolizer);
        named->symbolizer = NULL;
        map_fini(&named->callees);
        if (!rename_module(namer, i, namer->profile))
            return false;
    }
    return true;
}

bool namer_rename_frames(struct namer *namer, struct profile *profile)
{
    for (uint32_t i = 0; i < namer->modules.count; i++)
        if (namer->modules.items[i].download_count && !rename_module(namer, i, profile))
            return false;
    return true;
}
