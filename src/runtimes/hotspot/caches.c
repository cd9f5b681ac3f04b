// Decides how long what has been read may be believed, and how much of it is kept.
#include "base/time_units.h"
#include "runtimes/hotspot/hotspot.h"

// A sign can miss a change: code may be freed and replaced by as much, and a class may be
// redefined.
#define LONGEST_TRUST_NS (250 * NS_PER_MS)

// No collection and the loading or compiling after it are done so soon.
#define QUICKEST_REPLACEMENT_NS NS_PER_MS

enum { MAX_KEPT_BYTES = 48 << 20, MAX_ENTRIES = 256 << 10 };

static void update_sign(struct hotspot *vm, struct change_sign *sign, uint64_t value)
{
    if (sign->value == value)
        return;
    *sign = (struct change_sign){ value, vm->machine.now_ns };
    step_cache_invalidate(&vm->machine.steps);
}

// A class is unloaded only by a collection that starts after it last ran. False once the process
// has ended.
static bool read_class_sign(struct hotspot *vm)
{
    struct heap heap = { vm->memory };
    uint64_t collector_addr = layout_fetch(&vm->layout, &heap, 0, COLLECTED_HEAP);
    uint64_t collections =
        collector_addr ? layout_fetch(&vm->layout, &heap, collector_addr, COLLECTION_COUNT) : 0;
    if (!heap.failed)
        update_sign(vm, &vm->class_sign, collections);
    return !heap.failed;
}

// The sweeper frees code only in a pass that starts after that last ran. Its count is a long, of
// which the low half will do.
static void read_sweep_sign(struct hotspot *vm)
{
    struct heap heap = { vm->memory, .failed = !vm->sweep_count_addr };
    uint64_t passes = heap_uint(&heap, vm->sweep_count_addr, sizeof(uint32_t));
    if (!heap.failed)
        update_sign(vm, &vm->sweep_sign, passes);
}

// A code heap's own counts and lists change whenever a blob is made or freed.
void hotspot_read_signs(struct hotspot *vm)
{
    vm->signs_read_ns = vm->machine.now_ns;
    if (!read_class_sign(vm))
        return;
    read_sweep_sign(vm);
    uint64_t code_state = hash_combine(vm->class_sign.value, vm->sweep_sign.value);
    for (size_t i = 0; i < vm->heap_count; i++) {
        uint8_t object[MAX_TYPE_SIZE];
        size_t size = target_memory_read(vm->memory, vm->heaps[i].object_addr, object,
                                         vm->layout.sizes[TYPE_CODE_HEAP]);
        code_state = hash_combine(code_state, hash_bytes(object, size));
    }
    update_sign(vm, &vm->code_sign, code_state);
}

void hotspot_begin_walk(struct hotspot *vm)
{
    if (vm->machine.time_ns >= vm->signs_read_ns)
        hotspot_read_signs(vm);
    vm->latest_key = 0;
    vm->latest_site = NO_INDEX;
    if (vm->kept_bytes > MAX_KEPT_BYTES ||
        vm->sites.count + vm->blobs.count + vm->methods.count > MAX_ENTRIES)
        hotspot_drop_caches(vm);
}

bool hotspot_is_alive(const struct hotspot *vm, const struct change_sign *sign,
                      struct reading reading)
{
    return reading.sampled_ns >= sign->changed_ns &&
           vm->machine.time_ns < reading.read_ns + LONGEST_TRUST_NS;
}

bool hotspot_is_current(const struct hotspot *vm, const struct change_sign *sign,
                        struct reading reading)
{
    return hotspot_is_alive(vm, sign, reading) || vm->machine.time_ns < reading.read_ns;
}

uint64_t hotspot_current_until(const struct change_sign *sign, struct reading reading)
{
    return reading.read_ns + (reading.sampled_ns >= sign->changed_ns ? LONGEST_TRUST_NS : 0) - 1;
}

void hotspot_note_reading(struct hotspot *vm, struct reading *reading, bool is_new)
{
    reading->read_ns = vm->machine.now_ns;
    reading->sampled_ns = vm->machine.time_ns;
    if (is_new && read_class_sign(vm))
        hotspot_doubt(vm, reading, vm->class_sign.changed_ns);
}

void hotspot_doubt(struct hotspot *vm, struct reading *reading, uint64_t until_ns)
{
    step_cache_invalidate(&vm->machine.steps);
    uint64_t now_ns = vm->machine.now_ns;
    uint64_t latest_ns = now_ns > QUICKEST_REPLACEMENT_NS ? now_ns - QUICKEST_REPLACEMENT_NS : 0;
    reading->doubted_until_ns = until_ns < latest_ns ? until_ns : latest_ns;
}

// Without the sweeper's count, any change to the code cache may have been its work.
void hotspot_doubt_if_swept(struct hotspot *vm, struct reading *reading)
{
    if (vm->version > LAST_VERSION_WITH_SWEEPER)
        return;
    if (vm->sweep_count_addr)
        read_sweep_sign(vm);
    else
        hotspot_read_signs(vm);
    const struct change_sign *sign = vm->sweep_count_addr ? &vm->sweep_sign : &vm->code_sign;
    if (sign->changed_ns > reading->doubted_until_ns)
        hotspot_doubt(vm, reading, sign->changed_ns);
}

void *hotspot_keep(struct hotspot *vm, size_t size)
{
    vm->kept_bytes += size;
    return vm->kept_bytes > 2 * MAX_KEPT_BYTES ? NULL : arena_alloc(&vm->arena, size, 1);
}

void hotspot_drop_caches(struct hotspot *vm)
{
    vector_fini(&vm->blobs);
    vector_fini(&vm->methods);
    vector_fini(&vm->sites);
    map_fini(&vm->blobs_by_addr);
    map_fini(&vm->methods_by_addr);
    map_fini(&vm->sites_by_key);
    arena_fini(&vm->arena);
    vm->kept_bytes = 0;
    step_cache_invalidate(&vm->machine.steps);
}

bool hotspot_has_ended(const struct hotspot *vm)
{
    struct heap heap = { vm->memory };
    layout_fetch(&vm->layout, &heap, 0, CALL_STUB_RETURN);
    return heap.failed;
}
