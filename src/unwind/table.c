// The cache of rules. When it is full, or memory runs out, it starts again.
#include "unwind/table.h"

#include "unwind/infer/scan.h"

enum { FIRST_SITE_CAPACITY = 64, MAX_SITE_CAPACITY = 1 << 20, MAX_RULES = 1 << 16 };

struct unwind_table *unwind_table_new(struct image *image)
{
    struct unwind_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    rule_lookup_init(&table->lookup, image);
    table->sites = calloc(FIRST_SITE_CAPACITY, sizeof *table->sites);
    table->site_mask = FIRST_SITE_CAPACITY - 1;
    if (!table->sites || !vector_append(&table->rules, (struct unwind_rule){ .kind = RULE_NONE })) {
        unwind_table_free(table);
        return NULL;
    }
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    rule_lookup_fini(&table->lookup);
    free(table->sites);
    vector_fini(&table->rules);
    index_set_fini(&table->rule_index);
    map_fini(&table->frame_sizes);
    free(table);
}

bool unwind_function_range(struct unwind_table *table, uint64_t link_addr, uint64_t *start_addr,
                           uint64_t *end_addr)
{
    return rule_lookup_function_range(&table->lookup, link_addr, start_addr, end_addr);
}

struct wanted_rule {
    const struct unwind_table *table;
    const struct unwind_rule *rule;
};

static bool rule_matches(const void *context, uint32_t index)
{
    const struct wanted_rule *wanted = context;
    return memcmp(&wanted->table->rules.items[index], wanted->rule, sizeof *wanted->rule) == 0;
}

// Gives the index of RULE_NONE when memory runs out.
static uint32_t intern_rule(struct unwind_table *table, const struct unwind_rule *rule)
{
    uint64_t hash = hash_bytes(rule, sizeof *rule);
    struct wanted_rule wanted = { table, rule };
    uint32_t index = index_set_find(&table->rule_index, hash, rule_matches, &wanted);
    if (index != NO_INDEX)
        return index;
    index = (uint32_t)table->rules.count;
    if (!vector_append(&table->rules, *rule) || !index_set_add(&table->rule_index, hash, index))
        return 0;
    return index;
}

static bool is_near_slot(const struct unwind_rule *rule, unsigned column)
{
    return rule->places[column] == PLACE_SAVED && rule->values[column] < 0 &&
           rule->values[column] >= INT16_MIN;
}

static void summarize_rule(const struct unwind_rule *rule, enum arch arch, struct site *site)
{
    const unsigned harmless_flags =
        RULE_DEBUG_FRAME | RULE_INFERRED | RULE_ZERO_IS_ROOT | RULE_SAVES_EH_DATA;
    unsigned sp = arch_stack_pointer(arch);
    unsigned fp = arch_frame_pointer(arch);
    bool is_no_call = rule->kind == RULE_NOT_A_CALLER || (rule->flags & RULE_TRAMPOLINE);
    site->shape = is_no_call ? SHAPE_NO_CALL : SHAPE_GENERAL;
    if (rule->kind != RULE_STEP || (rule->flags & ~harmless_flags) ||
        (rule->cfa_register != sp && rule->cfa_register != fp) ||
        !is_near_slot(rule, RULE_RETURN) || rule->places[sp] != PLACE_SAME ||
        (rule->places[fp] != PLACE_SAME && !is_near_slot(rule, fp)))
        return;
    site->shape = rule->cfa_register == sp ? SHAPE_FROM_SP : SHAPE_FROM_FP;
    site->cfa_offset = rule->cfa_offset;
    site->return_offset = (int16_t)rule->values[RULE_RETURN];
    site->frame_offset = rule->places[fp] == PLACE_SAME ? 0 : (int16_t)rule->values[fp];
}

static struct site *insert_site(struct unwind_table *table, const struct site *site)
{
    size_t slot = site_slot(table, site->key);
    while (table->sites[slot].key)
        slot = (slot + 1) & table->site_mask;
    table->sites[slot] = *site;
    return &table->sites[slot];
}

static bool grow_sites(struct unwind_table *table)
{
    size_t old_capacity = table->site_mask + 1;
    struct site *old = table->sites;
    struct site *grown =
        old_capacity < MAX_SITE_CAPACITY ? calloc(2 * old_capacity, sizeof *grown) : NULL;
    if (!grown)
        return false;
    table->sites = grown;
    table->site_mask = 2 * old_capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].key)
            insert_site(table, &old[i]);
    }
    free(old);
    return true;
}

static void forget_all(struct unwind_table *table)
{
    memset(table->sites, 0, (table->site_mask + 1) * sizeof *table->sites);
    table->site_count = 0;
    table->rules.count = 1;
    index_set_fini(&table->rule_index);
    table->rule_index = (struct index_set){ 0 };
}

void unwind_table_set_provider(struct unwind_table *table, struct rule_provider *provider)
{
    table->lookup.provider = provider;
    if (provider)
        forget_all(table);
}

void unwind_table_set_frame_file(struct unwind_table *table, struct image *frame_file)
{
    if (!frame_file)
        return;
    table->lookup.frame_file = frame_file;
    cfi_fini(&table->lookup.debug_frame);
    cfi_init(&table->lookup.debug_frame, frame_file, true);
    map_fini(&table->frame_sizes);
    forget_all(table);
}

bool unwind_table_lacks_rules(const struct unwind_table *table)
{
    return table->lookup.lacks_rules;
}

struct site *table_add_site(struct unwind_table *table, uint64_t link_addr, unsigned mode)
{
    const struct image *image = table->lookup.image;
    struct unwind_rule rule;
    if (mode & SITE_INFERRED)
        scan_rule(image, link_addr, mode & SITE_CALL, &rule);
    else
        rule_lookup_find_rule(&table->lookup, link_addr, mode & SITE_CALL, &rule);

    if (table->rules.count == MAX_RULES ||
        (table->site_count > table->site_mask / 2 && !grow_sites(table)))
        forget_all(table);
    struct site site = { .key = site_key(link_addr, mode),
                         .rule = (uint16_t)intern_rule(table, &rule) };
    summarize_rule(&table->rules.items[site.rule], image->arch, &site);
    table->site_count++;
    return insert_site(table, &site);
}

void table_trust_site(struct unwind_table *table, uint64_t link_addr, unsigned mode)
{
    struct site *site = table_site(table, link_addr, mode);
    struct unwind_rule rule = table->rules.items[site->rule];
    rule.flags &= ~(uint32_t)RULE_UNCHECKED;
    uint32_t index = table->rules.count < MAX_RULES ? intern_rule(table, &rule) : 0;
    if (index == 0)
        return;
    site->rule = (uint16_t)index;
    summarize_rule(&rule, table->lookup.image->arch, site);
}

uint32_t table_frame_size(struct unwind_table *table, uint64_t link_addr, bool is_call)
{
    uint64_t key = site_key(link_addr, is_call ? SITE_CALL : SITE_EXACT);
    uint32_t size = map_get(&table->frame_sizes, key);
    if (size != NO_INDEX)
        return size;
    if (!rule_lookup_frame_size(&table->lookup, link_addr, is_call, &size))
        size = 0;
    map_put(&table->frame_sizes, key, size); // on failure it is worked out again
    return size;
}
