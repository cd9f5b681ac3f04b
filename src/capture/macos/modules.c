// Reads dyld's list of images from a process's memory.
#include "capture/macos/modules.h"

#include <stdio.h>

#include "base/search.h"
#include "capture/macos/attach_restrictions.h"
#include "os/clock.h"
#include "unwind/rule.h"
#include "unwind/stack_memory.h"

enum { SMALLEST_PAGE_SIZE = 4096 };

// Tells images apart for the cache. The shared cache links a library at an address of its own.
struct image_key {
    uint8_t uuid[MACHO_UUID_SIZE];
    uint64_t base_link_addr;
};

static bool read_memory(void *context, uint64_t runtime_addr, void *data, size_t size)
{
    const struct module_list *list = context;
    return task_read(list->task, runtime_addr, data, size);
}

// The string may end just before a page that cannot be read.
static void read_path(struct module_list *list, uint64_t path_addr,
                      char path[RESTRICTION_PATH_SIZE])
{
    for (size_t length = 0; length < RESTRICTION_PATH_SIZE;) {
        size_t size = SMALLEST_PAGE_SIZE - (path_addr + length) % SMALLEST_PAGE_SIZE;
        if (size > RESTRICTION_PATH_SIZE - length)
            size = RESTRICTION_PATH_SIZE - length;
        if (!task_read(list->task, path_addr + length, path + length, size))
            break;
        if (path[0] && memchr(path + length, 0, size))
            return;
        length += size;
    }
    snprintf(path, RESTRICTION_PATH_SIZE, "[unknown]");
}

static void emit(const struct module_list *list, enum event_kind kind, struct module_event module)
{
    struct event event = { kind, os_now_ns(), list->pid, .module = module };
    list->options->sink.emit(list->options->sink.context, &event);
}

static bool is_in_shared_cache(const struct module *module)
{
    return module->placement.header.flags & MACHO_FLAG_IN_SHARED_CACHE;
}

// The file is taken only if its UUID shows that it is what was loaded. Gives a new reference.
static struct image *open_image(struct module_list *list, const struct module *module,
                                const char *path)
{
    const struct macho_placement *placement = &module->placement;
    struct image_key key = { .base_link_addr = module->header_addr - placement->bias };
    memcpy(key.uuid, placement->uuid.bytes, sizeof key.uuid);
    struct image_cache *cache = list->options->images;
    struct image *image = placement->uuid.size ? image_cache_find(cache, &key, sizeof key) : NULL;
    if (image && !image_was_overwritten(image))
        return image_retain(image);

    bool is_cached = image != NULL;
    image = is_in_shared_cache(module) ? NULL : macho_open_by_uuid(NULL, path, &placement->uuid);
    struct macho_memory memory = { read_memory, list };
    if (!image && macho_from_memory(&memory, module->header_addr, path, NULL, &image) != HST_OK)
        return NULL;
    if (placement->uuid.size && !is_cached)
        image_cache_add(cache, &key, sizeof key, image_retain(image));
    return image;
}

static void emit_module(struct module_list *list, struct module *module)
{
    char path[RESTRICTION_PATH_SIZE];
    read_path(list, module->path_addr, path);
    struct image *image = open_image(list, module, path);
    emit(list, EVENT_MODULE_MAP,
         (struct module_event){
             .start_addr = module->placement.start_addr,
             .end_addr = module->placement.end_addr,
             .bias = image ? module->placement.bias : module->header_addr,
             .path = path,
             .image = image,
             .build_id = module->placement.uuid,
             .memory = list->memory,
         });
    image_release(image);
    module->emitted = true;
}

// How many of the first `count` modules start at or before the address.
static size_t count_up_to(const struct module_list *list, size_t count, uint64_t runtime_addr)
{
    return COUNT_LEADING(i, count, list->modules.items[i].header_addr <= runtime_addr);
}

// The first `old_count` modules are from the reading before. Another library may have been loaded
// just where one of them was, though never within the shared cache.
static bool note_entry(struct module_list *list, size_t old_count, struct dyld_entry entry)
{
    size_t next = count_up_to(list, old_count, entry.header_addr);
    struct module *old = next > 0 ? &list->modules.items[next - 1] : NULL;
    if (old && old->header_addr != entry.header_addr)
        old = NULL;
    struct module found = { entry.header_addr, entry.path_addr, .listed = true };
    struct macho_memory memory = { read_memory, list };
    if (old && is_in_shared_cache(old))
        found.placement = old->placement;
    else if (!macho_locate(&memory, entry.header_addr, &found.placement))
        return true;

    bool is_same =
        old && old->placement.end_addr == found.placement.end_addr &&
        old->placement.uuid.size == found.placement.uuid.size &&
        (found.placement.uuid.size ? build_id_equal(&old->placement.uuid, &found.placement.uuid)
                                   : old->path_addr == entry.path_addr);
    if (!is_same)
        return vector_append(&list->modules, found);
    old->listed = true;
    old->path_addr = entry.path_addr;
    return true;
}

static int compare_modules(const void *a, const void *b)
{
    return COMPARE(((const struct module *)a)->header_addr,
                   ((const struct module *)b)->header_addr);
}

static void emit_changes(struct module_list *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->modules.count; i++) {
        struct module module = list->modules.items[i];
        if (module.listed)
            list->modules.items[kept++] = module;
        else if (module.emitted)
            emit(list, EVENT_MODULE_UNMAP,
                 (struct module_event){ module.placement.start_addr, module.placement.end_addr });
    }
    list->modules.count = kept;
    list->waiting_count = 0;
    for (size_t i = 0; i < list->modules.count; i++) {
        struct module *module = &list->modules.items[i];
        if (!module->emitted && !is_in_shared_cache(module))
            emit_module(list, module);
        list->waiting_count += !module->emitted;
    }
    vector_sort(&list->modules, compare_modules);
    memset(list->generated, 0, sizeof list->generated);
}

static bool read_head(struct module_list *list, struct dyld_list *head)
{
    if (list->list_addr == 0)
        list->list_addr = task_image_list_addr(list->task);
    if (list->list_addr != 0 && task_read(list->task, list->list_addr, head, sizeof *head) &&
        head->version >= DYLD_LIST_VERSION && head->array_addr != 0 && head->count <= MAX_MODULES)
        return true;
    list->list_addr = 0; // the list moves when dyld switches to its own copy in the shared cache
    return false;
}

static bool is_same_list(const struct dyld_list *a, const struct dyld_list *b)
{
    return a->timestamp == b->timestamp && a->count == b->count && a->array_addr == b->array_addr &&
           a->loader_addr == b->loader_addr;
}

// The process runs on meanwhile, so the reading counts only if nothing has changed by its end.
static bool read_entries(struct module_list *list, const struct dyld_list *head)
{
    size_t old_count = list->modules.count;
    for (size_t i = 0; i < old_count; i++)
        list->modules.items[i].listed = false;
    struct dyld_entry *entries = calloc(head->count + 1, sizeof *entries);
    bool ok = entries && (head->count == 0 || task_read(list->task, head->array_addr, entries,
                                                        head->count * sizeof *entries));
    bool has_loader = false;
    for (uint32_t i = 0; ok && i < head->count; i++) {
        has_loader |= entries[i].header_addr == head->loader_addr;
        ok = note_entry(list, old_count, entries[i]);
    }
    free(entries);
    if (ok && !has_loader)
        ok = note_entry(list, old_count,
                        (struct dyld_entry){ head->loader_addr, head->loader_path_addr });
    struct dyld_list after;
    ok = ok && read_head(list, &after) && is_same_list(head, &after);
    if (!ok)
        list->modules.count = old_count;
    return ok;
}

bool modules_refresh(struct module_list *list)
{
    struct dyld_list head;
    if (!read_head(list, &head))
        return false;
    if (is_same_list(&head, &list->seen))
        return true;
    if (!read_entries(list, &head))
        return false;
    list->seen = head;
    emit_changes(list);
    return true;
}

// False if the address is in no module.
static bool need_address(struct module_list *list, uint64_t runtime_addr)
{
    size_t next = count_up_to(list, list->modules.count, runtime_addr);
    struct module *module = next > 0 ? &list->modules.items[next - 1] : NULL;
    if (!module || runtime_addr >= module->placement.end_addr)
        return false;
    if (!module->emitted) {
        emit_module(list, module);
        list->waiting_count--;
    }
    return true;
}

// Any word that points into a library may be a return address.
static void need_stack(struct module_list *list, const struct thread_snapshot *snapshot)
{
    if (list->waiting_count == 0)
        return;
    uint64_t low_addr = list->modules.items[0].header_addr;
    uint64_t span = list->modules.items[list->modules.count - 1].placement.end_addr - low_addr;
    for (size_t i = 0; i < snapshot->range_count; i++) {
        struct cursor c = cursor_over(snapshot->ranges[i].bytes);
        cursor_skip(&c, -snapshot->ranges[i].start_addr % sizeof(uint64_t));
        while (cursor_left(&c) >= sizeof(uint64_t)) {
            uint64_t word = cursor_u64(&c) & ~snapshot->pointer_auth_mask;
            if (word - low_addr < span)
                need_address(list, word);
        }
    }
}

// The kernel sees the whole shared cache as one mapping, so it is cut off at the nearest modules.
// False if the address is not in code.
static bool need_generated_code(struct module_list *list, uint64_t pc)
{
    for (size_t i = 0; i < RECENT_GENERATED_COUNT; i++) {
        if (pc >= list->generated[i].start_addr && pc < list->generated[i].end_addr)
            return true;
    }
    struct task_region region;
    if (pc == 0 || !task_find_region(list->task, pc, &region) || !region.executable)
        return false;
    size_t next = count_up_to(list, list->modules.count, pc);
    if (next > 0 && list->modules.items[next - 1].placement.end_addr > region.start_addr)
        region.start_addr = list->modules.items[next - 1].placement.end_addr;
    if (next < list->modules.count && list->modules.items[next].header_addr < region.end_addr)
        region.end_addr = list->modules.items[next].header_addr;
    list->generated[list->generated_count++ % RECENT_GENERATED_COUNT] = region;
    emit(list, EVENT_MODULE_MAP, (struct module_event){ region.start_addr, region.end_addr });
    return true;
}

// Generated code may never be a sample's leaf, as with Python's trampolines. Asking about every
// word of the stack would cost too much, so this takes the return addresses of its frame records.
static void need_generated_callers(struct module_list *list, const struct thread_snapshot *snapshot)
{
    const struct registers *registers = &snapshot->registers;
    uint64_t record_addr =
        unmarked_frame_pointer(registers->values[arch_frame_pointer(registers->arch)]);
    uint64_t next_addr, return_addr;
    while (stack_read_word(snapshot, record_addr, &next_addr) &&
           stack_read_word(snapshot, record_addr + sizeof(uint64_t), &return_addr)) {
        return_addr &= ~snapshot->pointer_auth_mask;
        next_addr = unmarked_frame_pointer(next_addr);
        if ((!need_address(list, return_addr) && !need_generated_code(list, return_addr)) ||
            next_addr <= record_addr)
            return;
        record_addr = next_addr;
    }
}

void modules_prepare(struct module_list *list, const struct thread_snapshot *snapshot)
{
    const struct registers *registers = &snapshot->registers;
    bool is_current = modules_refresh(list);
    if (!need_address(list, registers->pc) && is_current)
        need_generated_code(list, registers->pc);
    if (registers->arch == ARCH_ARM64 && !need_address(list, registers->values[ARM64_LR]) &&
        is_current)
        need_generated_code(list, registers->values[ARM64_LR]);
    if (is_current)
        need_generated_callers(list, snapshot);
    need_stack(list, snapshot);
}

void modules_fini(struct module_list *list)
{
    vector_fini(&list->modules);
}
