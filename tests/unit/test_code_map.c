// The code map with thousands of regions, against a plain array of each address's owner.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/map.h"
#include "unwind/code_map.h"

enum { SPACE_SIZE = 20000, CHANGE_COUNT = 30000, CHANGES_PER_CHECK = 1000, LONG_SIZE = 3000 };

struct visit {
    const struct code_map *map;
    uint64_t end_addr;
};

static bool check_order(void *context, const struct code_region *region)
{
    struct visit *visit = context;
    assert_ptr_equal(code_map_next(visit->map, visit->end_addr), region);
    assert_true(visit->end_addr <= region->start_addr && region->start_addr < region->end_addr);
    visit->end_addr = region->end_addr;
    return true;
}

static void assert_owners(const struct code_map *map, const uint32_t *owners)
{
    for (uint64_t addr = 0; addr < SPACE_SIZE; addr++) {
        const struct code_region *region = code_map_find(map, addr);
        assert_int_equal(region ? region->module : 0, owners[addr]);
    }
    struct visit visit = { map, 0 };
    assert_true(code_map_visit(map, check_order, &visit));
    assert_null(code_map_next(map, visit.end_addr));
}

static void test_thousands_of_regions_match_a_plain_array(void **state)
{
    (void)state;
    static uint32_t owners[SPACE_SIZE + LONG_SIZE];
    struct code_map map = { 0 };
    struct code_map copy = { 0 };
    for (uint32_t change = 1; change <= CHANGE_COUNT; change++) {
        uint64_t start_addr = hash_u64(change) % SPACE_SIZE;
        struct code_region region = {
            .start_addr = start_addr,
            .end_addr = start_addr + (change % 997 ? change % 5 : LONG_SIZE),
            .module = change % 3 ? change : 0,
        };
        assert_true(region.module ? code_map_add(&map, region)
                                  : code_map_remove(&map, start_addr, region.end_addr));
        for (uint64_t addr = start_addr; addr < region.end_addr; addr++)
            owners[addr] = region.module;
        if (change % CHANGES_PER_CHECK == 0) {
            assert_owners(&map, owners);
            assert_true(code_map_copy(&map, &copy));
            assert_owners(&copy, owners);
        }
    }
    assert_true(code_map_remove(&map, 0, UINT64_MAX));
    assert_null(code_map_next(&map, 0));
    assert_owners(&copy, owners);
    code_map_fini(&map);
    code_map_fini(&copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_thousands_of_regions_match_a_plain_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
