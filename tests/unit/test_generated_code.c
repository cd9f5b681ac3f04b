// Perf maps and jitdumps, written by the test as a runtime would write them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/process.h"
#include "symbols/generated.h"

struct fixture {
    struct generated_code *code;
    char map_path[64];
    char dump_path[64];
    struct resolved_address resolved;
};

static int set_up(void **state)
{
    struct fixture *f = *state = calloc(1, sizeof *f);
    snprintf(f->map_path, sizeof f->map_path, "/tmp/perf-%u.map", os_process_id());
    snprintf(f->dump_path, sizeof f->dump_path, "/tmp/jit-%u.dump", os_process_id());
    remove(f->map_path);
    remove(f->dump_path);
    f->code = generated_code_new(NULL, os_process_id());
    generated_code_add_jitdump(f->code, f->dump_path);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    remove(f->map_path);
    remove(f->dump_path);
    generated_code_free(f->code);
    free(f);
    return 0;
}

static void append(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "ab");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    fclose(file);
}

static bool grow_map(struct fixture *f, const char *text)
{
    append(f->map_path, text, strlen(text));
    return generated_code_refresh(f->code);
}

static const char *name_at(struct fixture *f, uint64_t addr, uint64_t time_ns)
{
    generated_code_resolve(f->code, generated_code_find(f->code, addr, time_ns), addr,
                           &f->resolved);
    return f->resolved.count ? f->resolved.frames[0].name : "";
}

static void test_map_lines(void **state)
{
    struct fixture *f = *state;
    assert_false(generated_code_refresh(f->code));
    assert_true(grow_map(f, "1000 10 plain\n"
                            "0x0000000000002000 0x20 with spaces (and more)\r\n"
                            "no numbers\n3000 10\n4000 0 empty\n\n"
                            "ffffffffffffffff 10 wraps\n"
                            "5A00\t10\tlast\n"));
    assert_string_equal(name_at(f, 0x100f, 0), "plain");
    assert_string_equal(name_at(f, 0x1010, 0), "");
    assert_string_equal(name_at(f, 0x2010, 0), "with spaces (and more)");
    assert_int_equal(f->resolved.function_addr, 0x2000);
    assert_string_equal(name_at(f, 0x3000, 0), "");
    assert_string_equal(name_at(f, 0x4000, 0), "");
    assert_string_equal(name_at(f, 4, 0), "");
    assert_string_equal(name_at(f, 0x5a01, 0), "last");
}

static void test_map_that_grows_late(void **state)
{
    struct fixture *f = *state;
    assert_false(grow_map(f, "1000 10 ha"));
    assert_string_equal(name_at(f, 0x1000, 0), "");
    assert_true(grow_map(f, "lf\n"));
    assert_string_equal(name_at(f, 0x1000, 0), "half");
    assert_false(generated_code_refresh(f->code));
}

// A moment that is well apart from the looks before and after it.
static uint64_t later_moment(void)
{
    os_sleep_ns(3 * NS_PER_MS);
    uint64_t time_ns = os_now_ns();
    os_sleep_ns(3 * NS_PER_MS);
    return time_ns;
}

static void test_map_that_reuses_an_address(void **state)
{
    struct fixture *f = *state;
    grow_map(f, "1000 100 old\n");
    uint64_t before_ns = later_moment();
    generated_code_watch(f->code);
    uint64_t between_ns = later_moment();
    grow_map(f, "1000 10 new\n");
    assert_string_equal(name_at(f, 0x1008, before_ns), "old");
    assert_int_equal(generated_code_find(f->code, 0x1008, between_ns), PIECE_IN_DOUBT);
    assert_string_equal(name_at(f, 0x1008, os_now_ns()), "new");
}

static void test_map_that_reuses_an_address_very_often(void **state)
{
    struct fixture *f = *state;
    struct buffer lines = { 0 };
    for (size_t i = 0; i < 2 * MAX_RANGE_OVERLAP; i++)
        buffer_printf(&lines, "1004 10 old %zu\n", i);
    buffer_add_string(&lines, "1000 10 new\n");
    grow_map(f, buffer_string(&lines));
    assert_string_equal(name_at(f, 0x1008, os_now_ns()), "new");
    buffer_fini(&lines);
}

static void test_map_whose_replaced_pieces_are_forgotten(void **state)
{
    struct fixture *f = *state;
    grow_map(f, "1000 20 replaced\n2000 20 half replaced\n3000 10 lasting\n4000 10 recent\n");
    uint64_t before_ns = later_moment();
    generated_code_watch(f->code);
    grow_map(f, "1000 10 left\n1010 18 right\n2010 10 upper half\n");
    uint64_t cut_ns = later_moment();
    generated_code_watch(f->code);
    grow_map(f, "4000 10 after the cut\n");
    assert_string_equal(name_at(f, 0x1010, before_ns), "replaced");

    generated_code_forget_replaced(f->code, cut_ns);
    assert_int_equal(generated_code_find(f->code, 0x1000, before_ns), PIECE_TOO_OLD);
    assert_int_equal(generated_code_find(f->code, 0x1010, before_ns), PIECE_TOO_OLD);
    assert_string_equal(name_at(f, 0x1000, cut_ns), "left");
    assert_string_equal(name_at(f, 0x1010, cut_ns), "right");
    assert_string_equal(name_at(f, 0x2000, cut_ns), "half replaced");
    assert_string_equal(name_at(f, 0x2010, before_ns), "half replaced");
    assert_string_equal(name_at(f, 0x2010, cut_ns), "upper half");
    assert_string_equal(name_at(f, 0x3000, before_ns), "lasting");
    assert_string_equal(name_at(f, 0x4000, cut_ns), "recent");
    assert_string_equal(name_at(f, 0x4000, os_now_ns()), "after the cut");
}

// Pieces are numbered from 0, so the newest one's number tells how many are kept.
static void test_map_that_reuses_addresses_for_ever(void **state)
{
    struct fixture *f = *state;
    enum { ADDRESS_COUNT = 100 };
    for (size_t round = 0; round < 50; round++) {
        struct buffer lines = { 0 };
        for (size_t i = 0; i < ADDRESS_COUNT; i++)
            buffer_printf(&lines, "%zx 10 round %zu\n", 0x1000 + 0x10 * i + round % 2, round);
        grow_map(f, buffer_string(&lines));
        generated_code_forget_replaced(f->code, os_now_ns());
        buffer_fini(&lines);
    }
    uint64_t last_addr = 0x1000 + 0x10 * ADDRESS_COUNT;
    assert_string_equal(name_at(f, last_addr, os_now_ns()), "round 49");
    assert_string_equal(name_at(f, 0x1000, os_now_ns()), "round 48");
    assert_int_equal(generated_code_find(f->code, last_addr, os_now_ns()), ADDRESS_COUNT);
}

// Going through them all would take minutes, so most are kept.
static void test_map_whose_pieces_are_piled_up(void **state)
{
    struct fixture *f = *state;
    struct buffer lines = { 0 };
    for (size_t size = MAX_RANGE_OVERLAP - 2; size > 0; size--)
        buffer_printf(&lines, "10000 %zx shrinking\n", size);
    buffer_add_string(&lines, "20000 10 replaced\n20000 10 last\n");
    grow_map(f, buffer_string(&lines));
    generated_code_forget_replaced(f->code, os_now_ns());
    assert_int_equal(generated_code_find(f->code, 0x20000, os_now_ns()), MAX_RANGE_OVERLAP - 1);
    assert_string_equal(name_at(f, 0x20000, os_now_ns()), "last");
    buffer_fini(&lines);
}

static void test_map_of_old_samples(void **state)
{
    struct fixture *f = *state;
    generated_code_set_replay(f->code);
    grow_map(f, "1000 10 old\n2000 10 alone\n1000 10 new\n2000 10 alone\n");
    assert_string_equal(name_at(f, 0x1000, os_now_ns()), "");
    assert_string_equal(name_at(f, 0x2000, os_now_ns()), "alone");
}

static void test_map_with_too_many_pieces(void **state)
{
    struct fixture *f = *state;
    grow_map(f, "1000 10 old\n");
    uint64_t before_ns = later_moment();
    generated_code_watch(f->code);
    struct buffer lines = { 0 };
    for (size_t i = 0; i < MAX_PIECE_COUNT; i++)
        buffer_add_string(&lines, "2000 1 x\n");
    buffer_add_string(&lines, "1000 10 new\n");
    grow_map(f, buffer_string(&lines));
    assert_string_equal(name_at(f, 0x1000, before_ns), "old");
    assert_string_equal(name_at(f, 0x1000, os_now_ns()), "");
    buffer_fini(&lines);
}

static void test_map_that_grows_too_large(void **state)
{
    struct fixture *f = *state;
    grow_map(f, "1000 10 old\n");
    assert_int_equal(truncate(f->map_path, (1 << 30) + 1), 0);
    generated_code_refresh(f->code);
    assert_string_equal(name_at(f, 0x1000, os_now_ns()), "");
}

static void test_map_that_is_written_anew(void **state)
{
    struct fixture *f = *state;
    grow_map(f, "1000 10 first\n");
    assert_int_equal(truncate(f->map_path, 0), 0);
    grow_map(f, "2000 10 a much longer second\n");
    assert_string_equal(name_at(f, 0x2000, os_now_ns()), "a much longer second");
}

static void test_map_of_an_earlier_process(void **state)
{
    struct fixture *f = *state;
    generated_code_set_start(f->code, os_unix_time_ns() + 60 * (int64_t)NS_PER_SECOND);
    assert_false(grow_map(f, "1000 10 stale\n"));
}

static void test_map_of_another_user(void **state)
{
    struct fixture *f = *state;
    append(f->map_path, "1000 10 planted\n", strlen("1000 10 planted\n"));
    if (chown(f->map_path, 65533, 65533) != 0) {
        print_message("only root can give a file away\n");
        skip();
    }
    assert_false(generated_code_refresh(f->code));
}

static void test_pipes_do_not_block(void **state)
{
    struct fixture *f = *state;
    assert_int_equal(mkfifo(f->map_path, 0600), 0);
    assert_int_equal(mkfifo(f->dump_path, 0600), 0);
    assert_false(generated_code_refresh(f->code));
}

static void add_words(struct buffer *out, size_t size, size_t count, const uint64_t *words)
{
    for (size_t i = 0; i < count; i++)
        buffer_add_uint(out, words[i], size);
}

#define ADD(out, size, ...)                                                                        \
    add_words(out, size, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })), (uint64_t[]){ __VA_ARGS__ })

static void add_header(struct buffer *out)
{
    ADD(out, 4, 0x4a695444, 1, 40, 62, 0, 1);
    ADD(out, 8, 0, 0);
}

static void add_load(struct buffer *out, uint64_t seconds, uint64_t addr, uint64_t index,
                     const char *name)
{
    enum { CODE_SIZE = 16 };
    ADD(out, 4, 0, 56 + strlen(name) + 1 + CODE_SIZE);
    ADD(out, 8, seconds * NS_PER_SECOND, 0, addr, addr, CODE_SIZE, index);
    buffer_add(out, name, strlen(name) + 1);
    ADD(out, 8, 0, 0);
}

static void test_dump_reuse_and_moves(void **state)
{
    struct fixture *f = *state;
    struct buffer dump = { 0 };
    add_header(&dump);
    add_load(&dump, 10, 0x1000, 1, "first");
    add_load(&dump, 20, 0x1000, 2, "second");
    ADD(&dump, 4, 1, 64);
    ADD(&dump, 8, 30 * NS_PER_SECOND, 0, 0x2000, 0x1000, 0x2000, 16, 2);
    // However the file is cut while it grows, the result is the same.
    for (size_t i = 0; i < dump.size; i++) {
        append(f->dump_path, dump.data + i, 1);
        generated_code_refresh(f->code);
    }
    assert_string_equal(name_at(f, 0x1004, 5 * NS_PER_SECOND), "");
    assert_string_equal(name_at(f, 0x1004, 15 * NS_PER_SECOND), "first");
    assert_string_equal(name_at(f, 0x1004, 25 * NS_PER_SECOND), "second");
    assert_string_equal(name_at(f, 0x2004, 25 * NS_PER_SECOND), "");
    assert_string_equal(name_at(f, 0x1004, 35 * NS_PER_SECOND), "");
    assert_string_equal(name_at(f, 0x2004, 35 * NS_PER_SECOND), "second");
    buffer_fini(&dump);
}

static void test_dump_lines(void **state)
{
    struct fixture *f = *state;
    struct buffer dump = { 0 };
    add_header(&dump);
    ADD(&dump, 4, 2, 32 + 16 + sizeof "a.js" + 16 + sizeof "\xff");
    ADD(&dump, 8, 0, 0x1000, 2, 0x1002, 7);
    buffer_add(&dump, "a.js", sizeof "a.js");
    ADD(&dump, 8, 0x1008, 9);
    buffer_add(&dump, "\xff", sizeof "\xff");
    add_load(&dump, 0, 0x1000, 1, "work");
    append(f->dump_path, dump.data, dump.size);
    assert_true(generated_code_refresh(f->code));
    static const uint32_t lines[] = { 0, 0, 7, 7, 7, 7, 7, 7, 9, 9 };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_string_equal(name_at(f, 0x1000 + i, 1), "work");
        assert_int_equal(f->resolved.frames[0].line, lines[i]);
        assert_string_equal(f->resolved.frames[0].file, "a.js");
    }
    buffer_fini(&dump);
}

static void test_dump_whose_replaced_pieces_are_forgotten(void **state)
{
    struct fixture *f = *state;
    struct buffer dump = { 0 };
    add_header(&dump);
    add_load(&dump, 10, 0x1000, 1, "first");
    ADD(&dump, 4, 2, 32 + 16 + sizeof "a.js");
    ADD(&dump, 8, 0, 0x1000, 1, 0x1000, 7);
    buffer_add(&dump, "a.js", sizeof "a.js");
    add_load(&dump, 20, 0x1000, 2, "second");
    append(f->dump_path, dump.data, dump.size);
    generated_code_refresh(f->code);
    generated_code_forget_replaced(f->code, 22 * NS_PER_SECOND);

    dump.size = 0;
    ADD(&dump, 4, 1, 64);
    ADD(&dump, 8, 30 * NS_PER_SECOND, 0, 0x2000, 0x1000, 0x2000, 16, 2);
    append(f->dump_path, dump.data, dump.size);
    generated_code_refresh(f->code);
    assert_int_equal(generated_code_find(f->code, 0x1004, 15 * NS_PER_SECOND), PIECE_TOO_OLD);
    assert_string_equal(name_at(f, 0x1004, 25 * NS_PER_SECOND), "second");
    assert_string_equal(name_at(f, 0x1004, 35 * NS_PER_SECOND), "");
    assert_string_equal(name_at(f, 0x2004, 35 * NS_PER_SECOND), "second");
    assert_string_equal(f->resolved.frames[0].file, "a.js");
    assert_int_equal(f->resolved.frames[0].line, 7);
    buffer_fini(&dump);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_map_lines),
        TEST(test_map_that_grows_late),
        TEST(test_map_that_reuses_an_address),
        TEST(test_map_that_reuses_an_address_very_often),
        TEST(test_map_whose_replaced_pieces_are_forgotten),
        TEST(test_map_that_reuses_addresses_for_ever),
        TEST(test_map_whose_pieces_are_piled_up),
        TEST(test_map_of_old_samples),
        TEST(test_map_with_too_many_pieces),
        TEST(test_map_that_grows_too_large),
        TEST(test_map_that_is_written_anew),
        TEST(test_map_of_an_earlier_process),
        TEST(test_map_of_another_user),
        TEST(test_pipes_do_not_block),
        TEST(test_dump_reuse_and_moves),
        TEST(test_dump_lines),
        TEST(test_dump_whose_replaced_pieces_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
