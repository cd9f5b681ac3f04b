// A caller is most often the one that its callee had last time. Otherwise its return address gives
// its shape, and the words that the shape names then give the step. Anything unusual ends the loop,
// and is left to the machine.
#include "runtimes/step_cache.h"

#include "unwind/stack_memory.h"

enum { WORD = 8 };
enum { MAX_STEPS = 16 << 10 }; // then all are forgotten

struct step_key {
    uint64_t pc;
    uint64_t words[MAX_KEY_SLOTS];
};

struct cached_step {
    struct step_key key;
    struct frame_shape shape;
    uint32_t likely_caller; // the index of a step
    uint32_t group;
    uint64_t generation;
    uint64_t from_ns;
    uint64_t until_ns;
    uint32_t place_count;
    struct script_place places[MAX_CACHED_PLACES];
};

// All of a frame that the loop tracks.
struct bare_frame {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    struct cached_step *step; // until it has been found, any that has the frame's shape
};

static struct bare_frame bare_frame_of(const struct walk *walk, const struct frame *frame)
{
    return (struct bare_frame){ frame->registers.pc, frame_sp(frame),
                                frame->registers.values[arch_frame_pointer(walk->arch)] };
}

static inline uint64_t slot_addr(const struct bare_frame *frame, int32_t offset)
{
    return (frame->step->shape.is_from_sp ? frame->sp : frame->fp) + (uint64_t)(int64_t)offset;
}

// `range` holds at least one word.
static inline bool read_slot(const struct stack_range *range, const struct bare_frame *frame,
                             int32_t offset, uint64_t *word)
{
    uint64_t addr = slot_addr(frame, offset);
    if (addr < frame->sp || addr % WORD || addr - range->start_addr > range->bytes.size - WORD)
        return false;
    memcpy(word, range->bytes.data + (addr - range->start_addr), WORD);
    return true;
}

static inline bool read_key(const struct stack_range *range, const struct bare_frame *frame,
                            struct step_key *key)
{
    *key = (struct step_key){ frame->pc };
    for (uint32_t i = 0; i < frame->step->shape.key_count; i++) {
        const struct key_slot *slot = &frame->step->shape.keys[i];
        if (!read_slot(range, frame, slot->offset, &key->words[i]))
            return false;
        key->words[i] <<= slot->ignored_bits;
    }
    return true;
}

// The map mixes it further. Keys that collide only take each other's place.
static inline uint64_t hash_key(const struct step_key *key)
{
    uint64_t hash = key->pc;
    for (size_t i = 0; i < MAX_KEY_SLOTS; i++)
        hash = hash * UINT64_C(0x100000001b3) + key->words[i];
    return hash;
}

bool step_cache_extend_group(struct step_cache *cache, uint32_t group, uint64_t until_ns)
{
    while (cache->group_ends_ns.count <= group) {
        if (!vector_append(&cache->group_ends_ns, 0))
            return false;
    }
    if (until_ns > cache->group_ends_ns.items[group])
        cache->group_ends_ns.items[group] = until_ns;
    return true;
}

static void put(struct step_cache *cache, struct cached_step *step)
{
    uint64_t hash = hash_key(&step->key);
    uint32_t index = map_get(&cache->steps_by_key, hash);
    if (index != NO_INDEX) {
        step->likely_caller = cache->steps.items[index].likely_caller;
        cache->steps.items[index] = *step;
    } else {
        index = (uint32_t)cache->steps.count;
        if (!vector_append(&cache->steps, *step) || !map_put(&cache->steps_by_key, hash, index))
            return;
    }
    map_put(&cache->steps_by_pc, step->key.pc, index);
}

void step_cache_add(struct step_cache *cache, const struct walk *walk, const struct frame *frame,
                    const struct frame_shape *shape, struct frame_meaning meaning)
{
    struct cached_step step = {
        .shape = *shape,
        .group = meaning.lifetime.group,
        .generation = cache->generation,
        .from_ns = meaning.from_ns,
        .until_ns = meaning.lifetime.until_ns,
    };
    struct bare_frame bare = bare_frame_of(walk, frame);
    bare.step = &step;
    const struct stack_range *range = stack_find(walk->snapshot, bare.sp, WORD);
    if (meaning.count > MAX_CACHED_PLACES || !range || !read_key(range, &bare, &step.key))
        return;
    for (size_t i = 0; i < meaning.count; i++) {
        if (!meaning.frames[i].replaces_caller)
            return; // as with a gap
        step.places[step.place_count++] = meaning.frames[i].place;
    }
    if (cache->steps.count == MAX_STEPS)
        step_cache_fini(cache);
    if (step_cache_extend_group(cache, step.group, meaning.lifetime.group_until_ns))
        put(cache, &step);
}

// Whether the frame's step is its own, and not only of its shape.
static inline bool has_key(const struct stack_range *range, const struct bare_frame *frame)
{
    const struct cached_step *step = frame->step;
    if (step->key.pc != frame->pc)
        return false;
    for (uint32_t i = 0; i < step->shape.key_count; i++) {
        const struct key_slot *slot = &step->shape.keys[i];
        uint64_t word;
        if (!read_slot(range, frame, slot->offset, &word) ||
            word << slot->ignored_bits != step->key.words[i])
            return false;
    }
    return true;
}

static bool look_up(const struct step_cache *cache, const struct stack_range *range,
                    struct bare_frame *frame)
{
    uint32_t index = map_get(&cache->steps_by_pc, frame->pc);
    if (index == NO_INDEX)
        return false;
    frame->step = &cache->steps.items[index];
    if (has_key(range, frame))
        return true;
    struct step_key key;
    index = read_key(range, frame, &key) ? map_get(&cache->steps_by_key, hash_key(&key)) : NO_INDEX;
    if (index == NO_INDEX)
        return false;
    frame->step = &cache->steps.items[index];
    return has_key(range, frame);
}

static inline uint64_t end_of(const struct step_cache *cache, const struct cached_step *step)
{
    return step_lifetime_end((struct step_lifetime){
        step->until_ns, .group_until_ns = cache->group_ends_ns.items[step->group] });
}

static inline bool holds_at(const struct step_cache *cache, const struct cached_step *step,
                            uint64_t time_ns)
{
    return step->generation == cache->generation && time_ns >= step->from_ns &&
           time_ns <= end_of(cache, step);
}

static inline void note_on_stack(struct step_cache *cache, const struct walk *walk,
                                 const struct cached_step *step, uint64_t time_ns)
{
    step_cache_extend_group(cache, step->group, time_ns + walk->stepper->least_reuse_ns);
}

static inline bool find_callers_step(struct step_cache *cache, const struct stack_range *range,
                                     struct cached_step *callee, struct bare_frame *caller)
{
    caller->step = &cache->steps.items[callee->likely_caller];
    if (has_key(range, caller))
        return true;
    if (!look_up(cache, range, caller))
        return false;
    callee->likely_caller = (uint32_t)(caller->step - cache->steps.items);
    return true;
}

static inline bool find_caller(const struct walk *walk, const struct stack_range *range,
                               const struct bare_frame *frame, struct bare_frame *caller)
{
    const struct frame_shape *shape = &frame->step->shape;
    caller->sp = slot_addr(frame, shape->sp_offset);
    if (!read_slot(range, frame, shape->return_offset, &caller->pc) ||
        !read_slot(range, frame, shape->fp_offset, &caller->fp) ||
        (shape->has_saved_sp && !read_slot(range, frame, shape->sp_offset, &caller->sp)))
        return false;
    caller->pc &= ~walk->snapshot->pointer_auth_mask;
    caller->fp = unmarked_frame_pointer(caller->fp);
    return caller->sp > slot_addr(frame, shape->return_offset);
}

// NULL unless the code there is still the machine's.
static inline const struct code_region *
find_region(const struct walk *walk, const struct code_region *likely, uint64_t runtime_addr)
{
    bool is_likely = runtime_addr >= likely->start_addr && runtime_addr < likely->end_addr;
    const struct code_region *region = is_likely ? likely : code_map_find(walk->code, runtime_addr);
    if (region && region->table && !stepper_holds(walk->stepper, region, runtime_addr))
        return NULL;
    return region;
}

static inline bool add_places(struct script_stack *stack, const struct cached_step *step,
                              size_t index)
{
    if (!vector_reserve(&stack->frames, stack->frames.count + MAX_CACHED_PLACES))
        return false;
    for (uint32_t i = 0; i < step->place_count; i++)
        stack->frames.items[stack->frames.count++] =
            (struct script_frame){ step->places[i], (uint32_t)index, .replaces_caller = true };
    return true;
}

// The range of the stack that has the frame; NULL unless the frame has a step that holds.
static const struct stack_range *find_step(const struct step_cache *cache, const struct walk *walk,
                                           uint64_t time_ns, const struct frame *frame,
                                           struct bare_frame *bare)
{
    *bare = bare_frame_of(walk, frame);
    const struct stack_range *range = stack_find(walk->snapshot, bare->sp, WORD);
    bool is_found = range && frame->region && frame->is_call &&
                    registers_has(&frame->registers, arch_frame_pointer(walk->arch)) &&
                    find_region(walk, frame->region, frame_code_addr(frame)) &&
                    look_up(cache, range, bare) && holds_at(cache, bare->step, time_ns);
    return is_found ? range : NULL;
}

void step_cache_repeat(struct step_cache *cache, const struct walk *walk, uint64_t time_ns,
                       struct script_stack *stack, struct frame *frame, struct frame_list *list)
{
    struct bare_frame bare;
    const struct stack_range *range = find_step(cache, walk, time_ns, frame, &bare);
    if (!range)
        return;

    size_t count = list->count;
    struct bare_frame caller;
    while (count < list->capacity && find_caller(walk, range, &bare, &caller) &&
           find_callers_step(cache, range, bare.step, &caller) &&
           holds_at(cache, caller.step, time_ns)) {
        const struct code_region *region = find_region(walk, frame->region, caller.pc - 1);
        if (!region || !add_places(stack, bare.step, count - 1))
            break;
        note_on_stack(cache, walk, bare.step, time_ns);
        list->frames[count++] = (struct unwind_frame){
            .runtime_addr = caller.pc - 1,
            .region = region,
            .is_call = true,
            .sp_is_bound = frame->sp_is_bound,
            .return_slot = (uint32_t)slot_addr(&bare, bare.step->shape.return_offset),
            .stack_pointer = caller.sp,
            .step = { .used_fp = true,
                      .frame_pointer = caller.fp,
                      .until_ns = end_of(cache, bare.step) },
        };
        frame->region = region;
        bare = caller;
        if (known_join_meets(&list->join, bare.pc, bare.sp, true, bare.fp))
            break;
    }
    list->count = count;
    frame->registers.pc = bare.pc;
    registers_set(&frame->registers, arch_stack_pointer(walk->arch), bare.sp);
    registers_set(&frame->registers, arch_frame_pointer(walk->arch), bare.fp);
}

uint64_t step_cache_recall(struct step_cache *cache, const struct walk *walk, uint64_t time_ns,
                           struct script_stack *stack, const struct frame *frame, size_t index)
{
    struct bare_frame bare;
    if (!find_step(cache, walk, time_ns, frame, &bare) || !add_places(stack, bare.step, index))
        return 0;
    note_on_stack(cache, walk, bare.step, time_ns);
    return end_of(cache, bare.step);
}

void step_cache_fini(struct step_cache *cache)
{
    vector_fini(&cache->group_ends_ns);
    vector_fini(&cache->steps);
    map_fini(&cache->steps_by_pc);
    map_fini(&cache->steps_by_key);
}
