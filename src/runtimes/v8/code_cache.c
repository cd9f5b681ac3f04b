// Code is taken to be what a sample ran on any of these grounds:
//
// - It was at its address both before and after the sample.
// - It is read so soon after the sample that no collection can have come between.
// - It was on the stack so shortly before, in another sample. To have been read then is not enough,
//   since freed code looks the same until its memory is used again.
// - The frame's closure, which is collected separately, leads to the same function, and other code
//   has not just had the address.
#include "runtimes/v8/code_cache.h"

#include "base/search.h"
#include "os/clock.h"

#define LONGEST_UNREAD_NS (500 * NS_PER_MS)
#define RECENT_NS (2 * NS_PER_SECOND)

// Past either limit, all is forgotten and read again.
enum { MAX_ENTRIES = 64 << 10, MAX_CACHE_BYTES = 64 << 20 };

struct v8_code_entry {
    uint64_t end_addr;
    struct v8_code *code;
};

static void code_free(struct v8_code *code)
{
    v8_positions_fini(&code->positions);
    map_fini(&code->framed_offsets);
    free(code);
}

void v8_code_cache_fini(struct v8_code_cache *cache)
{
    for (size_t i = 0; i < cache->entries.count; i++)
        code_free(cache->entries.items[i].code);
    vector_fini(&cache->entries);
    v8_scripts_fini(&cache->reader.scripts);
    cache->size = 0;
    cache->group_count = 0;
    step_cache_invalidate(&cache->reader.machine->steps);
    step_cache_fini(&cache->reader.machine->steps); // with the groups
}

// A script stays when its code has been replaced, so it counts too.
struct cache_census v8_code_cache_census(const struct v8_code_cache *cache, uint64_t since_ns)
{
    const struct v8_scripts *scripts = &cache->reader.scripts;
    struct cache_census census = { 0 };
    for (size_t i = 0; i < cache->entries.count; i++) {
        const struct v8_code *code = cache->entries.items[i].code;
        census.used_count += code->first_ns < since_ns && code->last_ns >= since_ns;
        census.unused_count += code->last_ns < since_ns;
    }
    for (size_t i = 0; i < scripts->list.count; i++)
        census.unused_count += scripts->list.items[i].checked_ns < since_ns;
    return census;
}

// The first entry that ends above the address.
static size_t find_entry(const struct v8_code_cache *cache, uint64_t addr)
{
    return COUNT_LEADING(i, cache->entries.count, cache->entries.items[i].end_addr <= addr);
}

static bool fits(const struct v8_code_header *header, const struct v8_clue *clue)
{
    if (clue->is_bytecode != (header->tier == V8_IGNITION))
        return false;
    return clue->addr - header->start_addr < (clue->is_bytecode ? 1 : header->size);
}

static struct v8_code *find_known(const struct v8_code_cache *cache, const struct v8_clue *clue)
{
    size_t index = find_entry(cache, clue->addr);
    if (index == cache->entries.count || !fits(&cache->entries.items[index].code->header, clue))
        return NULL;
    return cache->entries.items[index].code;
}

// Takes over the code, and drops what it overlaps.
static bool insert(struct v8_code_cache *cache, struct v8_code *code)
{
    uint64_t end_addr = code->header.start_addr + code->header.size;
    if (end_addr <= code->header.start_addr ||
        !vector_reserve(&cache->entries, cache->entries.count + 1)) {
        code_free(code);
        return false;
    }
    struct v8_code_entry *entries = cache->entries.items;
    size_t first = find_entry(cache, code->header.start_addr);
    size_t end = first;
    for (; end < cache->entries.count && entries[end].code->header.start_addr < end_addr; end++) {
        struct v8_code *old = entries[end].code;
        bool is_same = old->header.start_addr == code->header.start_addr &&
                       old->header.size == code->header.size &&
                       old->header.tier == code->header.tier &&
                       old->function.number == code->function.number;
        code->has_replaced |=
            (!is_same || old->has_replaced) && old->last_ns + RECENT_NS > code->first_ns;
        cache->size -= old->size;
        code_free(old);
        step_cache_invalidate(&cache->reader.machine->steps);
    }
    memmove(entries + first + 1, entries + end, (cache->entries.count - end) * sizeof *entries);
    entries[first] = (struct v8_code_entry){ end_addr, code };
    cache->entries.count = cache->entries.count + 1 - (end - first);
    code->size = sizeof *code + v8_positions_size(&code->positions);
    cache->size += code->size;
    return true;
}

static bool read_header(struct v8_heap *heap, const struct v8_clue *clue,
                        const struct v8_code *likely, struct v8_code_header *header)
{
    if (clue->is_bytecode)
        return v8_read_bytecode_header(heap, clue->addr, header) && header->size;
    uint64_t start_addr = likely ? likely->header.start_addr : 0;
    if (likely && v8_find_code_header(heap, start_addr, start_addr, header) && fits(header, clue))
        return true;
    return v8_find_code_header(heap, clue->lowest_addr, clue->addr, header) && fits(header, clue);
}

// `shared` is NULL if it is no function's.
static struct v8_code *add_code(struct v8_code_cache *cache, const struct v8_code_header *header,
                                const struct v8_object *shared)
{
    struct v8_reader *reader = &cache->reader;
    struct v8_code *code = calloc(1, sizeof *code);
    if (!code)
        return NULL;
    *code = (struct v8_code){ .header = *header, .shared = shared ? shared->addr + 1 : 0 };
    if (shared && (!v8_read_function(reader->machine, &reader->scripts, &reader->heap, shared,
                                     &code->function) ||
                   !v8_read_positions(reader, header, code->function, &code->positions))) {
        code_free(code);
        return NULL;
    }
    reader->machine->met_new_code = true;
    code->group = cache->group_count++;
    code->first_ns = code->last_ns = os_now_ns();
    return insert(cache, code) ? code : NULL;
}

// Only optimized code points to its function, and a function that has been freed still points to
// where its bytecode was. So where others like it may come and go, only the frame's closure can
// tell.
static bool needs_closure(const struct v8_code_cache *cache, const struct v8_code *code)
{
    if (!code->shared || v8_is_optimized(&code->header))
        return false;
    return code->has_replaced || !cache->reader.scripts.list.items[code->function.script].is_module;
}

// Gives `known` if the header is still its own, and otherwise reads the code that has taken over.
static struct v8_code *update(struct v8_code_cache *cache, struct v8_code *known,
                              const struct v8_code_header *header, uint64_t frame_shared)
{
    struct v8_reader *reader = &cache->reader;
    bool is_unchanged = known && memcmp(&known->header, header, sizeof *header) == 0;
    if (!v8_is_function(header))
        return is_unchanged ? known : add_code(cache, header, NULL);
    struct v8_object shared;
    if (!v8_read_owner(&reader->heap, header, frame_shared, &shared) &&
        (!known || needs_closure(cache, known) ||
         !v8_read_owner(&reader->heap, header, known->shared, &shared)))
        return NULL;
    if (is_unchanged && known->shared == shared.addr + 1 &&
        v8_scripts_find(&reader->scripts, &reader->heap, &shared) == known->function.script)
        return known;
    return add_code(cache, header, &shared);
}

struct step_lifetime v8_code_cache_lifetime(const struct v8_code_cache *cache,
                                            const struct v8_code *code)
{
    uint64_t shown_until_ns = step_cache_group_end(&cache->reader.machine->steps, code->group);
    return (struct step_lifetime){
        .until_ns = code->last_ns + LONGEST_UNREAD_NS,
        .group = code->group,
        .group_until_ns = shown_until_ns > code->last_ns ? shown_until_ns : code->last_ns,
    };
}

static bool is_trusted(const struct v8_code_cache *cache, const struct v8_code *code,
                       uint64_t time_ns)
{
    if (time_ns < code->first_ns)
        return !code->has_replaced;
    return time_ns <= step_lifetime_end(v8_code_cache_lifetime(cache, code));
}

// A function's code has then led to its script, too.
static void note_seen(struct v8_code_cache *cache, struct v8_code *code, uint64_t seen_ns)
{
    if (seen_ns > code->last_ns)
        code->last_ns = seen_ns;
    struct v8_script *script =
        code->shared ? &cache->reader.scripts.list.items[code->function.script] : NULL;
    if (script && seen_ns > script->checked_ns)
        script->checked_ns = seen_ns;
}

// Whether the code, its function and its script still belong together as they did.
static bool is_in_place(struct v8_code_cache *cache, const struct v8_code *code)
{
    struct v8_heap *heap = &cache->reader.heap;
    uint64_t start_addr = code->header.start_addr;
    struct v8_code_header header;
    struct v8_object shared;
    return (code->header.tier == V8_IGNITION
                ? v8_read_bytecode_header(heap, start_addr, &header)
                : v8_find_code_header(heap, start_addr, start_addr, &header)) &&
           memcmp(&code->header, &header, sizeof header) == 0 &&
           v8_read_owner(heap, &header, code->shared, &shared) && code->shared == shared.addr + 1 &&
           v8_scripts_find_known(&cache->reader.scripts, heap, &shared) == code->function.script;
}

// The frames of one stack tend to need it at once, so they share their reads. New code is never
// read that way, since it must not be pieced together from two moments. `closure` is 0 if that has
// just been checked.
static bool renew_trust(struct v8_code_cache *cache, struct v8_code *code, uint64_t closure)
{
    struct virtual_machine *machine = cache->reader.machine;
    struct v8_heap *heap = &cache->reader.heap;
    if (!code->shared || machine->time_ns <= code->last_ns)
        return false;
    const struct target_memory *memory = heap->memory;
    heap->memory = &machine->blocks.memory;
    block_cache_follow(&machine->blocks, &code->trail);
    bool is_same =
        (!closure || v8_shared_of(heap, closure) == code->shared) && is_in_place(cache, code);
    block_cache_follow(&machine->blocks, NULL);
    heap->memory = memory;
    if (is_same)
        note_seen(cache, code, machine->now_ns);
    return is_same;
}

static enum v8_finding find_code(struct v8_code_cache *cache, const struct v8_clue *clue,
                                 struct v8_code **code)
{
    struct v8_heap *heap = &cache->reader.heap;
    uint64_t time_ns = cache->reader.machine->time_ns;
    struct v8_code *known = *code = find_known(cache, clue);
    bool spans_sample = known && known->first_ns <= time_ns && time_ns <= known->last_ns &&
                        !needs_closure(cache, known);
    if (spans_sample && !clue->is_bytecode)
        return V8_FOUND;
    bool has_same_closure = known && clue->closure && clue->closure == known->closure;
    if (known && (has_same_closure || !known->shared) && is_trusted(cache, known, time_ns))
        return V8_FOUND;
    if (has_same_closure && renew_trust(cache, known, clue->closure))
        return V8_FOUND;
    uint64_t frame_shared = v8_shared_of(heap, clue->closure);
    bool has_same_function = known && frame_shared && frame_shared == known->shared;
    if (spans_sample && !frame_shared)
        return V8_FOUND;
    if (has_same_function && (is_trusted(cache, known, time_ns) || renew_trust(cache, known, 0))) {
        known->closure = clue->closure;
        return V8_FOUND;
    }

    uint64_t now_ns = os_now_ns();
    struct v8_code_header header;
    // With nothing there now, the code has been moved or freed, or the process has ended.
    if (!read_header(heap, clue, has_same_function ? known : NULL, &header))
        return has_same_closure && !known->has_replaced && time_ns <= known->last_ns + RECENT_NS
                   ? V8_FOUND
                   : V8_ABSENT;
    *code = update(cache, known, &header, frame_shared);
    if (!*code)
        return V8_IN_DOUBT;
    struct v8_code *found = *code;
    note_seen(cache, found, now_ns);
    bool agrees = !found->shared || found->shared == frame_shared;
    if (agrees)
        found->closure = clue->closure;
    // A frame that is being deoptimized may have another function's bytecode left in it.
    if (clue->is_bytecode && frame_shared && !agrees)
        return V8_IN_DOUBT;
    bool is_sure =
        found->first_ns <= time_ns + V8_LEAST_REUSE_NS || (agrees && !found->has_replaced);
    return is_sure ? V8_FOUND : V8_IN_DOUBT;
}

enum v8_finding v8_code_cache_find(struct v8_code_cache *cache, const struct v8_clue *clue,
                                   struct v8_code **code)
{
    if (cache->group_count >= MAX_ENTRIES ||
        cache->size + cache->reader.scripts.size > MAX_CACHE_BYTES)
        v8_code_cache_fini(cache);

    struct virtual_machine *machine = cache->reader.machine;
    enum v8_finding finding = find_code(cache, clue, code);
    if (finding == V8_FOUND && machine->time_ns >= (*code)->first_ns)
        step_cache_extend_group(&machine->steps, (*code)->group,
                                machine->time_ns + V8_LEAST_REUSE_NS);
    return finding;
}
