// The chain copier, on a list whose nodes lie far apart. Each read holds the target up.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "runtimes/chain/copier.h"
#include "runtimes/chain/writer.h"

enum { NODE_SPACING = 1 << 20, NODE = FIRST_FREE_REGISTER, TID = 7 };

// Node N, from 1, is at N * NODE_SPACING. It holds the next node's address, and a position.
struct list {
    uint64_t node_count;
    uint64_t position;
    size_t call_count;
};

static void fill(const struct list *list, uint64_t start_addr, void *bytes, size_t size)
{
    uint64_t number = start_addr / NODE_SPACING;
    uint64_t node[] = { number < list->node_count ? start_addr + NODE_SPACING : 0, list->position };
    memset(bytes, 0, size);
    memcpy(bytes, node, sizeof node);
}

static size_t read_one(union memory_handle handle, uint64_t start_addr, void *bytes, size_t size)
{
    struct list *list = handle.pointer;
    list->call_count++;
    fill(list, start_addr, bytes, size);
    return size;
}

static size_t read_pieces(union memory_handle handle, const struct memory_piece *pieces,
                          size_t count, size_t size)
{
    struct list *list = handle.pointer;
    list->call_count++;
    for (size_t i = 0; i < count; i++)
        fill(list, pieces[i].start_addr, pieces[i].bytes, size);
    return count;
}

static void write_recipe(struct recipe *recipe)
{
    struct recipe_writer writer = { recipe };
    recipe_set(&writer, NODE, operand_number(NODE_SPACING));
    uint8_t next_node = recipe_label_here(&writer);
    recipe_set(&writer, REGISTER_CODE, operand_register(NODE));
    recipe_load(&writer, REGISTER_POSITION, NODE, sizeof(uint64_t));
    recipe_keep_frame(&writer, NODE);
    recipe_load(&writer, NODE, NODE, 0);
    recipe_jump_unless_zero(&writer, NODE, next_node);
    recipe_end(&writer);
    recipe_finish(&writer);
}

// Checks that each of a few copies has the list as it then is. Gives the last one's count of calls.
static size_t copy_repeatedly(uint64_t node_count)
{
    static const struct target_memory_type type = { .read = read_one, .read_pieces = read_pieces };
    struct recipe recipe = { 0 };
    write_recipe(&recipe);
    struct chain_copier *copier = chain_copier_new();
    assert_non_null(copier);
    struct list list = { node_count };
    uint64_t memo = 0;
    for (list.position = 1; list.position <= 3; list.position++) {
        struct thread_snapshot snapshot = { .memory = { &type, { .pointer = &list } } };
        list.call_count = 0;
        chain_copy(copier, &(struct process_recipe){ .recipe = &recipe }, TID, &memo, &snapshot);
        assert_int_equal(snapshot.chain.end, CHAIN_WHOLE);
        assert_int_equal(snapshot.chain.link_count, node_count);
        for (size_t i = 0; i < node_count; i++) {
            assert_int_equal(snapshot.chain.links[i].code_addr, (i + 1) * NODE_SPACING);
            assert_int_equal(snapshot.chain.links[i].position, list.position);
        }
    }
    free(copier);
    return list.call_count;
}

static void reads_the_same_blocks_again_with_one_call(void **state)
{
    (void)state;
    assert_int_equal(copy_repeatedly(MAX_MEMORY_PIECES), 1);
}

static void copies_a_chain_of_more_blocks_than_it_keeps(void **state)
{
    (void)state;
    enum { NODE_COUNT = 3 * MAX_MEMORY_PIECES + 1 };
    assert_in_range(copy_repeatedly(NODE_COUNT), 2, NODE_COUNT + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_same_blocks_again_with_one_call),
        cmocka_unit_test(copies_a_chain_of_more_blocks_than_it_keeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
