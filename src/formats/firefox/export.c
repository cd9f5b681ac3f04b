// Writes the Firefox Profiler's processed format, version 55, with every name already resolved.
// Later versions of that program upgrade it as they load it.
#include "analyze/tally.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/firefox/breakpad_id.h"
#include "formats/firefox/thread.h"
#include "formats/formats.h"

enum { PROCESSED_VERSION = 55, GECKO_VERSION = 31 };

static void add_categories(struct buffer *out, const struct profile *profile)
{
    static const char *const subcategories[WAIT_KIND_COUNT] = {
        [WAITING_UNTOLD] = "Other",
        [WAITING_BLOCKED] = "Blocked",
        [WAITING_READY] = "Ready",
        [WAITING_BLOCKED_OR_WOKEN] = "Blocked or woken",
    };
    static const struct {
        const char *name;
        const char *colour;
    } categories[] = {
        [FIREFOX_OTHER] = { "Other", "grey" },     [FIREFOX_USER] = { "User", "yellow" },
        [FIREFOX_KERNEL] = { "Kernel", "orange" }, [FIREFOX_GENERATED] = { "JIT", "green" },
        [FIREFOX_SCRIPT] = { "Script", "blue" },
    };
    struct weight whole = profile_weight(profile);
    size_t subcategory_count = whole.blocked || whole.ready ? WAIT_KIND_COUNT : 1;
    json_begin_array(out, "categories");
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        json_begin_object(out, NULL);
        json_add_name(out, "name", categories[i].name);
        json_add_name(out, "color", categories[i].colour);
        json_begin_array(out, "subcategories");
        for (size_t j = 0; j < subcategory_count; j++)
            json_add_name(out, NULL, subcategories[j]);
        json_end_array(out);
        json_end_object(out);
    }
    json_end_array(out);
}

static void add_meta(struct buffer *out, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    json_begin_object(out, "meta");
    json_add_count(out, "version", GECKO_VERSION);
    json_add_count(out, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_add_name(out, "product",
                  info->command ? profile_string(profile, info->command) : "profile");
    json_add_name(out, "importedFrom", "hotstack " HST_VERSION);
    if (info->system)
        json_add_name(out, "oscpu", profile_string(profile, info->system));
    json_add_real(out, "interval", firefox_ms(firefox_interval_ns(profile)));
    json_add_real(out, "startTime", firefox_ms((uint64_t)info->start_unix_ns));
    json_add_count(out, "processType", 0);
    json_add_count(out, "stackwalk", 1);
    json_add_bool(out, "symbolicated", true);
    json_add_bool(out, "usesOnlyOneStackType", !profile_has_scripts(profile));
    json_add_bool(out, "sourceCodeIsNotOnSearchfox", true);
    json_add_empty_array(out, "markerSchema");
    if (firefox_has_cpu_use(profile)) {
        json_begin_object(out, "sampleUnits");
        json_add_text(out, "time", "ms");
        json_add_text(out, "eventDelay", "ms");
        json_add_text(out, "threadCPUDelta", "ns");
        json_end_object(out);
    }
    add_categories(out, profile);
    json_end_object(out);
}

static void add_library(struct buffer *out, const struct profile *profile, uint32_t index)
{
    const struct profile_module *module = &profile->modules.items[index];
    const struct build_id *build_id = &module->build_id;
    const char *system = profile_string(profile, profile->info.system);
    json_begin_object(out, NULL);
    json_add_name(out, "name", profile_string(profile, module->name));
    json_add_name(out, "path", profile_string(profile, module->path));
    json_add_name(out, "debugName", profile_string(profile, module->name));
    json_add_name(out, "debugPath", profile_string(profile, module->path));
    json_add_name(out, "arch", module->arch == ARCH_X86_64 ? "x86_64" : arch_name(module->arch));

    struct buffer id = { 0 };
    breakpad_id_add(&id, build_id, system);
    json_add_name(out, "breakpadId", buffer_string(&id));
    id.size = 0;
    text_add_hex(&id, (struct bytes){ build_id->bytes, build_id->size });
    // A PE file's code id is its time stamp and size, which the profile does not have.
    if (build_id->size && strcmp(system, "windows") != 0)
        json_add_name(out, "codeId", buffer_string(&id));
    else
        json_add_null(out, "codeId");
    json_end_object(out);
    out->failed |= id.failed;
    buffer_fini(&id);
}

hst_status export_firefox(const struct profile *profile, const struct export_options *options,
                          FILE *out, hst_error *err)
{
    struct buffer text = { 0 };
    struct subset whole;
    bool ok = subset_init(&whole, profile);
    if (ok) {
        subset_add_sampled(&whole);
        json_begin_object(&text, NULL);
        add_meta(&text, profile);
        json_begin_array(&text, "libs");
        for (uint32_t i = 0; i < whole.modules.count; i++)
            add_library(&text, profile, whole.modules.members[i]);
        json_end_array(&text);
        ok = firefox_add_threads(&text, out, profile, &whole.modules, options->full_names);
        json_end_object(&text);
    }
    ok = json_finish(&text, out) && ok;
    subset_fini(&whole);
    return ok ? HST_OK : hst_fail_memory(err);
}
