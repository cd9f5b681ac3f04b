// A profile's stacks merged into a tree of functions, with inlined ones as nodes of their own.
// Nothing here recurses, so stacks may be of any depth.
#pragma once

#include "analyze/tally.h"

// Node 0 is the root, which stands for the whole profile. A parent comes before its children.
struct call_node {
    uint32_t key; // a function, unless the options say otherwise; NO_INDEX at the root
    uint32_t parent;
    uint32_t first_child; // NO_INDEX if there is none
    uint32_t next_sibling;
    uint64_t self; // running and waiting together
    uint64_t total;
};

struct call_waits {
    struct wait_weight self;
    struct wait_weight total;
};

// Zeroed, it is empty. Children are linked heaviest first.
struct call_tree {
    VECTOR(struct call_node) nodes;
    VECTOR(struct call_waits) waits; // by node, up to the last that has any
};

struct call_tree_options {
    // What stands for each of the profile's locations; those with equal keys merge. NULL gives
    // their functions.
    const uint32_t *location_keys;
    // If not NULL, each stack gets two more levels at its root: these keys, of its process and of
    // its thread.
    const uint32_t *process_keys;
    const uint32_t *thread_keys;
    bool collapse; // a location with the same key as its caller adds no node
};

// `options` may be NULL. False when memory runs out; the caller finishes the tree either way.
bool call_tree_build(const struct profile *profile, const struct call_tree_options *options,
                     struct call_tree *tree);
void call_tree_fini(struct call_tree *tree);

// A node's weights, by state.
struct weight call_tree_self(const struct call_tree *tree, uint32_t node);
struct weight call_tree_total(const struct call_tree *tree, uint32_t node);

// For those who make a tree of their own. Gives the new node, or NO_INDEX when memory runs out.
uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, uint32_t key);
// Each is false when memory runs out.
bool call_tree_add_self(struct call_tree *tree, uint32_t node, struct weight weight);
bool call_tree_add_total(struct call_tree *tree, uint32_t node, struct weight weight);
bool call_tree_link(struct call_tree *tree); // sets the links to children, once totals are known

// Visits each node but the root twice, depth first: entering it, and leaving it.
//
//     for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);)
struct call_walk {
    uint32_t node;
    uint32_t depth; // 1 for the root's children
    bool leaving;   // set it on entering a node to skip what is below; the node is then not left
};

bool call_tree_step(const struct call_tree *tree, struct call_walk *walk);
