// Works out, once for each address that is sampled, what frames it stands for and where its caller
// is.
#include "runtimes/hotspot/exits.h"

// The way out is nearly always found within so many bytes of a site.
enum { WINDOW_BEHIND = 1 << 10, WINDOW_AHEAD = 3 << 10 };

static void keep_places(struct hotspot *vm, const struct script_place *places, size_t count,
                        struct java_site *site)
{
    struct script_place *kept = hotspot_keep(vm, count * sizeof *places);
    if (!kept) {
        site->kind = SITE_WITHOUT_CALLER;
        return;
    }
    memcpy(kept, places, count * sizeof *places);
    site->places = kept;
    site->place_count = (uint32_t)count;
}

static void name_stub(struct hotspot *vm, const char *name, struct java_site *site)
{
    struct script_place place = { virtual_machine_stub(&vm->machine, *name ? name : "stub") };
    keep_places(vm, &place, 1, site);
}

static void name_methods(struct hotspot *vm, const struct blob *blob, const struct image *code,
                         uint64_t pc, struct java_site *site)
{
    struct script_place places[MAX_INLINE_DEPTH];
    keep_places(vm, places, hotspot_find_scopes(vm, blob, code, pc, places), site);
}

static const struct image *read_window(struct hotspot *vm, const struct blob *blob, uint64_t pc)
{
    return hotspot_read_code(
        vm, pc - blob->code_addr > WINDOW_BEHIND ? pc - WINDOW_BEHIND : blob->code_addr,
        blob->end_addr - pc > WINDOW_AHEAD ? pc + WINDOW_AHEAD : blob->end_addr);
}

static struct caller_rule find_exit(struct hotspot *vm, const struct blob *blob,
                                    const struct image *window, uint64_t pc)
{
    struct exit_search search = { vm, blob, blob->kind, window, blob->code_addr, blob->end_addr };
    struct caller_rule rule = hotspot_find_exit(&search, pc);
    if (rule.pc.kind != VALUE_UNKNOWN)
        return rule;
    search.code = hotspot_read_code(vm, blob->code_addr, blob->end_addr);
    return hotspot_find_exit(&search, pc);
}

static bool follows_call(const struct image *code, uint64_t pc)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };
    for (uint64_t size = SHORTEST_CALL; size <= LONGEST_CALL; size++) {
        struct machine machine;
        machine_init(&machine, code, pc - size);
        if (machine_execute(&machine).kind == FLOW_CALL && machine.link_addr == pc)
            return true;
    }
    return false;
}

// After its own code an nmethod has stubs that pass its calls on, and then its handlers for
// exceptions and for deoptimization.
static void describe_compiled(struct hotspot *vm, const struct blob *blob, uint64_t pc,
                              bool is_call, struct java_site *site)
{
    site->is_java = true;
    if (is_call && (pc == blob->deopt_addrs[0] || pc == blob->deopt_addrs[1])) {
        site->kind = SITE_DEOPTIMIZED;
        site->calls_java = true;
        return;
    }
    if (is_call && hotspot_has_pc_desc(vm, blob, pc)) {
        site->calls_java = true;
        site->safepoint_pc = pc;
        site->rule = hotspot_fixed_rule(vm->arch, blob->frame_size);
        name_methods(vm, blob, NULL, pc, site);
        return;
    }
    const struct image *code = read_window(vm, blob, pc);
    if (is_call && !follows_call(code, pc)) {
        site->kind = SITE_WITHOUT_CALLER;
        return;
    }
    if (!is_call && pc >= blob->stubs_addr && pc < blob->handlers_addr) {
        name_stub(vm, "call trampoline", site);
        site->rule = find_exit(vm, blob, code, pc);
        return;
    }
    name_methods(vm, blob, code, pc - is_call, site);
    site->is_between_records =
        !blob->describes_all_code && pc >= blob->frame_complete_addr && pc < blob->stubs_addr;
    if (pc < blob->stubs_addr || pc < blob->handlers_addr)
        site->rule = find_exit(vm, blob, code, pc);
    // With no way out, it is an endless loop, or a switch, or a handler.
    bool is_deoptimizing = pc > blob->deopt_addrs[0] && blob->deopt_addrs[0] > blob->handlers_addr;
    site->may_have_fixed_frame =
        site->rule.pc.kind == VALUE_UNKNOWN && pc >= blob->frame_complete_addr && !is_deoptimizing;
}

static void describe_stub(struct hotspot *vm, const struct blob *blob, uint64_t pc, bool is_call,
                          struct java_site *site)
{
    const struct image *code = read_window(vm, blob, pc);
    if (is_call && !follows_call(code, pc)) {
        site->kind = SITE_WITHOUT_CALLER;
        return;
    }
    bool is_call_stub = pc == vm->call_stub_return_addr;
    site->is_java = blob->kind == BLOB_NATIVE_WRAPPER;
    site->calls_java = is_call && (is_call_stub || site->is_java || blob->kind == BLOB_UPCALL);
    site->may_have_fixed_frame = is_call && blob->frame_size;
    if (site->is_java) {
        struct script_place place =
            hotspot_method_place(hotspot_find_method(vm, blob->method_addr, blob), -1);
        keep_places(vm, &place, 1, site);
    } else {
        name_stub(vm, is_call_stub ? "call_stub" : blob->name, site);
    }
    // That one replaces its caller's frame with others.
    if (blob->kind != BLOB_DEOPTIMIZER)
        site->rule = find_exit(vm, blob, code, pc);
}

static void describe(struct hotspot *vm, uint64_t pc, bool is_call, struct java_site *site)
{
    const struct blob *blob = &vm->blobs.items[site->blob];
    if (blob->kind == BLOB_COMPILED) {
        describe_compiled(vm, blob, pc, is_call, site);
    } else if (blob->kind == BLOB_INTERPRETER) {
        hotspot_describe_interpreter(vm, pc, is_call, site);
        if (site->kind == SITE_OF_RULE)
            name_stub(vm, blob->name, site);
    } else {
        describe_stub(vm, blob, pc, is_call, site);
    }
}

static bool is_doubted(const struct hotspot *vm, const struct blob *blob)
{
    return vm->machine.time_ns < blob->reading.doubted_until_ns;
}

static uint32_t add_site(struct hotspot *vm, uint64_t key, bool replaces_site)
{
    uint64_t pc = key >> 1;
    bool is_call = key & 1;
    size_t blob_count = vm->blobs.count;
    struct java_site site = { .blob = hotspot_find_blob(vm, pc - is_call) };
    // New sites never stop turning up in old blobs, and are no sign that code is being replaced.
    vm->machine.met_new_code |= site.blob >= blob_count;
    if (site.blob == NO_INDEX)
        return NO_INDEX;
    struct blob *blob = &vm->blobs.items[site.blob];
    if (replaces_site && site.blob >= blob_count)
        hotspot_doubt(vm, &blob->reading, vm->machine.now_ns);
    if (is_doubted(vm, blob))
        return NO_INDEX;
    describe(vm, pc, is_call, &site);
    if (!hotspot_reread_blob(vm, blob))
        return NO_INDEX;
    uint32_t index = (uint32_t)vm->sites.count;
    return vector_append(&vm->sites, site) && map_put(&vm->sites_by_key, key, index) ? index
                                                                                     : NO_INDEX;
}

uint32_t hotspot_find_site(struct hotspot *vm, uint64_t pc, bool is_call)
{
    uint64_t key = pc << 1 | is_call;
    if (key == vm->latest_key)
        return vm->latest_site;
    uint32_t index = map_get(&vm->sites_by_key, key);
    if (index == NO_INDEX || !hotspot_check_blob(vm, &vm->blobs.items[vm->sites.items[index].blob]))
        index = add_site(vm, key, index != NO_INDEX);
    if (index == NO_INDEX || is_doubted(vm, &vm->blobs.items[vm->sites.items[index].blob]))
        return NO_INDEX;
    vm->latest_key = key;
    vm->latest_site = index;
    return index;
}
