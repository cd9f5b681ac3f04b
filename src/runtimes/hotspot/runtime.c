// Recognises HotSpot, and starts on a process once that has generated its first code.
#include <stdio.h>

#include "runtimes/hotspot/hotspot.h"

enum { FIRST_VERSION = 8, LAST_VERSION = 25 };

struct hotspot_image {
    struct interpreter interpreter;
    unsigned version;
    uint64_t call_stub_link_addr; // of the variable; 0 until some process has shown it
    uint64_t sweep_count_link_addr;
};

// As in "OpenJDK 64-Bit Server VM (17.0.15+6) for linux-amd64 JRE (17.0.15+6), built on ...".
static const char *find_description(const struct image *image)
{
    static const char *const section_names[] = { ".rodata", ".rdata", ".cstring" };
    for (size_t i = 0; i < COUNT_OF(section_names); i++) {
        const struct image_section *section = image_find_section(image, section_names[i]);
        struct cursor c = cursor_over(section ? section->stored : (struct bytes){ 0 });
        while (cursor_left(&c)) {
            const char *text = c.data[c.offset] ? cursor_string(&c) : (cursor_skip(&c, 1), "");
            if (*text && strstr(text, " JRE (") && strstr(text, " VM ("))
                return text;
        }
    }
    return NULL;
}

// Gives the problem, if there is one.
static const char *find_version(const struct image *image, struct hotspot_image *hotspot)
{
    const char *description = find_description(image);
    if (!description)
        return "nothing in it tells its version";
    // Up to JDK 8 the virtual machine had numbers of its own, and the JDK's began with "1.".
    const char *old = strstr(strstr(description, " JRE ("), "(1.");
    const char *version = old ? old + strlen("(") : strstr(description, " VM (") + strlen(" VM (");
    snprintf(hotspot->interpreter.version, sizeof hotspot->interpreter.version, "%.*s",
             (int)strspn(version, "0123456789._"), version);
    unsigned long number = strtoul(old ? version + strlen("1.") : version, NULL, 10);
    if (number < FIRST_VERSION || number > LAST_VERSION)
        return "this hotstack does not know that version";
    hotspot->version = (unsigned)number;
    return strstr(description, "Zero VM") ? "it is the Zero interpreter" : NULL;
}

static struct interpreter *detect(const struct image *image)
{
    struct hotspot_image *hotspot =
        image_find_export(image, "gHotSpotVMStructs") ? calloc(1, sizeof *hotspot) : NULL;
    if (!hotspot)
        return NULL;
    hotspot->interpreter.role = ROLE_INTERPRETER;
    hotspot->interpreter.problem = find_version(image, hotspot);
    // The virtual machine's description of itself leaves this out.
    if (hotspot->version <= LAST_VERSION_WITH_SWEEPER)
        hotspot->sweep_count_link_addr =
            image_find_symbol(image, "_ZN14NMethodSweeper11_traversalsE");
    return &hotspot->interpreter;
}

// 0 until the virtual machine has made the stub through which it calls Java.
static uint64_t find_call_stub(struct hotspot_image *hotspot, struct hotspot_library library,
                               const struct target_memory *memory)
{
    struct hotspot_layout layout;
    if (!hotspot->call_stub_link_addr && hotspot_layout_read(&layout, library, memory) &&
        layout.fields[CALL_STUB_RETURN].offset)
        hotspot->call_stub_link_addr = layout.fields[CALL_STUB_RETURN].offset - library.bias;
    struct heap heap = { memory, .failed = !hotspot->call_stub_link_addr };
    return heap_pointer(&heap, hotspot->call_stub_link_addr + library.bias);
}

static void free_machine(struct virtual_machine *machine)
{
    struct hotspot *vm = (struct hotspot *)machine;
    hotspot_drop_caches(vm);
    vector_fini(&vm->codelets);
    buffer_fini(&vm->window);
    virtual_machine_fini(machine);
    free(vm);
}

static struct virtual_machine *start(const struct runtime_instance *instance,
                                     const struct target_memory *memory)
{
    struct hotspot_image *hotspot = (struct hotspot_image *)instance->interpreter;
    struct hotspot_library library = { hotspot->interpreter.loop.image, instance->bias };
    uint64_t call_stub_return_addr = find_call_stub(hotspot, library, memory);
    struct hotspot *vm = call_stub_return_addr ? calloc(1, sizeof *vm) : NULL;
    if (!vm)
        return NULL;
    vm->library = library;
    vm->version = hotspot->version;
    vm->arch = library.image->arch;
    vm->memory = memory;
    vm->call_stub_return_addr = call_stub_return_addr;
    if (hotspot->sweep_count_link_addr)
        vm->sweep_count_addr = hotspot->sweep_count_link_addr + library.bias;
    if (hotspot_layout_read(&vm->layout, library, memory)) {
        if (!hotspot_layout_is_complete(&vm->layout)) {
            hotspot->interpreter.problem = "its description of itself lacks what hotstack needs";
        } else if (hotspot_find_code_heaps(vm)) {
            hotspot_read_signs(vm);
            return &vm->machine;
        }
    }
    free_machine(&vm->machine);
    return NULL;
}

static struct cache_census take_census(const struct virtual_machine *machine, uint64_t since_ns)
{
    const struct hotspot *vm = (const struct hotspot *)machine;
    struct cache_census census = { 0 };
    for (size_t i = 0; i < vm->blobs.count; i++) {
        const struct blob *blob = &vm->blobs.items[i];
        census.used_count += blob->first_read_ns < since_ns && blob->reading.read_ns >= since_ns;
        census.unused_count += blob->reading.read_ns < since_ns;
    }
    for (size_t i = 0; i < vm->methods.count; i++) {
        const struct method *method = &vm->methods.items[i];
        census.unused_count += !method->is_compiled && method->reading.read_ns < since_ns;
    }
    return census;
}

static void drop_caches(struct virtual_machine *machine)
{
    hotspot_drop_caches((struct hotspot *)machine);
}

static void begin(struct virtual_machine *machine, const struct walk *walk)
{
    struct hotspot *vm = (struct hotspot *)machine;
    vm->memory = &walk->snapshot->memory;
    hotspot_begin_walk(vm);
}

static const struct machine_type hotspot_type = {
    .block_size = MAX_BLOCK_SIZE,
    .start = start,
    .free = free_machine,
    .take_census = take_census,
    .drop_caches = drop_caches,
    .begin = begin,
    .step = hotspot_step,
};

const struct runtime hotspot_runtime = {
    .language = LANGUAGE_JAVA,
    .title = "Java",
    .versions = "HotSpot in JDK 8 to 25",
    .detect = detect,
    .machine_type = &hotspot_type,
};
