// The inside of an unwind table: one image's rules, cached by address.
#pragma once

#include "base/map.h"
#include "unwind/rule_lookup.h"

// Which rule of an address is wanted.
enum site_mode {
    SITE_EXACT = 0,    // the instruction there is about to run
    SITE_CALL = 1,     // it is a return address less one
    SITE_INFERRED = 2, // added to either: by the instructions, whatever the tables say
};

// The first two shapes are the common rules, which a site holds in itself.
enum site_shape {
    SHAPE_FROM_SP,
    SHAPE_FROM_FP,
    SHAPE_GENERAL,
    SHAPE_NO_CALL, // a trampoline, or no caller at all
};

struct site {
    uint64_t key;         // 0 in an empty slot
    uint32_t caller_slot; // where its caller's site was last time; only a guess
    int32_t cfa_offset;
    uint16_t rule;
    int16_t return_offset; // from the CFA
    int16_t frame_offset;  // the same for the frame pointer; 0 if it is unchanged
    uint8_t shape;         // enum site_shape
};

struct unwind_table {
    struct site *sites; // open addressing, at most half full
    size_t site_mask;
    size_t site_count;
    VECTOR(struct unwind_rule) rules; // distinct; the first is RULE_NONE
    struct index_set rule_index;
    struct map frame_sizes; // by site key; 0 if unknown
    struct rule_lookup lookup;
};

// Works out a rule that is not in the cache.
struct site *table_add_site(struct unwind_table *table, uint64_t link_addr, unsigned mode);

// Takes RULE_UNCHECKED off the site's rule, which lets walks take it quickly.
void table_trust_site(struct unwind_table *table, uint64_t link_addr, unsigned mode);

// The distance from the stack pointer to the CFA, or 0 if it is not a known constant.
uint32_t table_frame_size(struct unwind_table *table, uint64_t link_addr, bool is_call);

static inline uint64_t site_key(uint64_t link_addr, unsigned mode)
{
    return link_addr << 3 | 4 | mode;
}

static inline size_t site_slot(const struct unwind_table *table, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) & table->site_mask;
}

// NULL if it is not in the cache.
static inline struct site *table_find_site(struct unwind_table *table, uint64_t key)
{
    for (size_t slot = site_slot(table, key);; slot = (slot + 1) & table->site_mask) {
        struct site *site = &table->sites[slot];
        if (site->key == key)
            return site;
        if (site->key == 0)
            return NULL;
    }
}

// The site, like any pointer to a rule, lasts until the table is next asked for one.
static inline struct site *table_site(struct unwind_table *table, uint64_t link_addr, unsigned mode)
{
    struct site *site = table_find_site(table, site_key(link_addr, mode));
    return site ? site : table_add_site(table, link_addr, mode);
}

// The same for the call that led to `callee`. Most code is called from where it was last time, and
// guessing so lets the processor run ahead of the loads from the stack.
static inline struct site *table_caller_site(struct unwind_table *table, uint64_t link_addr,
                                             struct site *callee)
{
    uint64_t key = site_key(link_addr, SITE_CALL);
    struct site *site = &table->sites[callee->caller_slot & table->site_mask];
    if (site->key == key)
        return site;
    site = table_find_site(table, key);
    if (!site)
        return table_add_site(table, link_addr, SITE_CALL);
    callee->caller_slot = (uint32_t)(site - table->sites);
    return site;
}

static inline const struct unwind_rule *table_rule(struct unwind_table *table, uint64_t link_addr,
                                                   unsigned mode)
{
    uint32_t index = table_site(table, link_addr, mode)->rule;
    return &table->rules.items[index];
}
