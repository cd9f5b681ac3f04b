// Recognises V8, in Node.js's program or in its library.
#include "runtimes/v8/v8.h"

// They take well over a megabyte in every version.
enum { LEAST_BUILTINS_SIZE = 512 << 10 };

// A stripped image has no symbol for the builtins. They are the only large block of .text with no
// CFI. After that section, Node's own builds have up to 2 MiB of padding, for large pages.
static bool find_builtins(const struct image *image, struct v8 *v8)
{
    const struct image_section *text = image_find_section(image, ".text");
    struct cfi cfi;
    cfi_init(&cfi, image, false);
    cfi_find_widest_gap(&cfi, text ? text->link_addr + text->size : UINT64_MAX,
                        &v8->builtins_start_addr, &v8->builtins_end_addr);
    cfi_fini(&cfi);
    return v8->builtins_end_addr - v8->builtins_start_addr >= LEAST_BUILTINS_SIZE;
}

static struct interpreter *detect(const struct image *image)
{
    struct v8 *v8 = v8_is_in_image(image) ? calloc(1, sizeof *v8) : NULL;
    if (!v8)
        return NULL;
    struct interpreter *interpreter = &v8->interpreter;
    interpreter->role = ROLE_HOST;
    interpreter->problem = v8_read_layout(image, interpreter->version, &v8->layout);
    if (!interpreter->problem && !find_builtins(image, v8))
        interpreter->problem = "its builtins cannot be found";
    v8->bytecode_sizes.image = image;
    return interpreter;
}

static struct virtual_machine *start(const struct runtime_instance *instance,
                                     const struct target_memory *memory)
{
    (void)memory;
    struct v8 *v8 = (struct v8 *)instance->interpreter;
    struct v8_process *process = calloc(1, sizeof *process);
    if (!process)
        return NULL;
    process->machine.stepper = (struct stepper){
        .table = v8->interpreter.loop.unwind,
        .start_addr = v8->builtins_start_addr,
        .end_addr = v8->builtins_end_addr,
        .least_reuse_ns = V8_LEAST_REUSE_NS,
    };
    process->builtins.image = v8->interpreter.loop.image;
    process->builtins.start_addr = v8->builtins_start_addr;
    process->builtins.end_addr = v8->builtins_end_addr;
    process->builtins.have_names = image_find_section(process->builtins.image, ".symtab") != NULL;
    process->code.reader.machine = &process->machine;
    process->code.reader.heap.layout = &v8->layout;
    process->code.reader.bytecode_sizes = &v8->bytecode_sizes;
    return &process->machine;
}

static void free_process(struct virtual_machine *machine)
{
    struct v8_process *process = (struct v8_process *)machine;
    v8_code_cache_fini(&process->code);
    v8_builtins_fini(&process->builtins);
    virtual_machine_fini(machine);
    free(process);
}

static struct cache_census take_census(const struct virtual_machine *machine, uint64_t since_ns)
{
    return v8_code_cache_census(&((const struct v8_process *)machine)->code, since_ns);
}

static void drop_caches(struct virtual_machine *machine)
{
    v8_code_cache_fini(&((struct v8_process *)machine)->code);
}

static const struct machine_type V8_MACHINE = {
    .block_size = 512, // a function's objects are small, and lie in several spaces
    .start = start,
    .free = free_process,
    .take_census = take_census,
    .drop_caches = drop_caches,
    .begin = v8_begin,
    .step = v8_step,
};

const struct runtime v8_runtime = {
    .language = LANGUAGE_JAVASCRIPT,
    .title = "V8",
    .versions = "Node.js 18 to 24",
    .is_linux_only = true,
    .detect = detect,
    .machine_type = &V8_MACHINE,
};
