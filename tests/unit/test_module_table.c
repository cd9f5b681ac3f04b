// The closing of idle modules whose unwind rules have been sought.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "os/clock.h"
#include "record/module_table.h"

enum { MODULE_COUNT = 140, CODE_SIZE = 0x1000 };

static void count_closing(void *count, uint32_t module)
{
    (void)module;
    ++*(unsigned *)count;
}

// The sanitizers report a search that is left behind, with its thread or its image.
static void test_closing_a_module_ends_its_search(void **state)
{
    const char *own_path = *state;
    struct symbol_search search = { 0 };
    struct module_table table = { .search = &search };
    struct image *images[MODULE_COUNT];
    for (size_t i = 0; i < MODULE_COUNT; i++) {
        assert_int_equal(image_open(NULL, own_path, ARCH_UNKNOWN, NULL, &images[i]), HST_OK);
        struct module_event event = { .end_addr = CODE_SIZE, .image = images[i] };
        struct code_region region;
        bool is_new;
        assert_true(module_table_place(&table, &event, i, &region, &is_new));
    }
    struct known_module *oldest = &table.modules.items[0];
    rule_search_advance(&oldest->rule_search, oldest->image, &search, oldest->unwind);

    unsigned closed = 0;
    while (module_table_image(&table, FIRST_FILE_MODULE))
        assert_true(module_table_close_idle(&table, 3600 * NS_PER_SECOND, count_closing, &closed));
    assert_in_range(closed, 1, MODULE_COUNT - 1);
    module_table_fini(&table);
    for (size_t i = 0; i < MODULE_COUNT; i++)
        image_release(images[i]);
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_closing_a_module_ends_its_search, argv[0]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
