// The containers, the cursor, text and compression.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "base/compress.h"
#include "base/json.h"
#include "base/protobuf.h"
#include "base/string_pool.h"
#include "base/text.h"

static void a_cursor_stays_failed_after_an_overrun(void **state)
{
    (void)state;
    struct cursor c = cursor_over((struct bytes){ (const uint8_t *)"\1\2\3", 3 });
    assert_int_equal(cursor_u16(&c), 0x201);
    assert_int_equal(cursor_u16(&c), 0);
    cursor_seek(&c, 0);
    assert_int_equal(cursor_u8(&c), 0);
    assert_true(c.failed);
    assert_null(bytes_slice((struct bytes){ c.data, 3 }, 2, UINT64_MAX).data);
}

static void add_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_add_byte(buffer, (uint8_t)(value | 0x80));
    buffer_add_byte(buffer, (uint8_t)(value & 0x7f));
}

static void leb128_round_trips_at_every_width(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t edge = UINT64_C(1) << bit;
        const uint64_t values[] = { edge - 1, edge, 0 - edge, 0 - edge - 1 };
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            struct buffer out = { 0 };
            buffer_add_uleb(&out, values[i]);
            add_sleb(&out, (int64_t)values[i]);
            struct cursor c = cursor_over(buffer_bytes(&out));
            assert_int_equal(cursor_uleb(&c), values[i]);
            assert_int_equal(cursor_sleb(&c), values[i]);
            assert_false(c.failed || cursor_left(&c));
            buffer_fini(&out);
        }
    }
}

static void a_map_agrees_with_an_array_through_puts_and_removals(void **state)
{
    (void)state;
    enum { KEYS = 300, STEPS = 20000 };
    uint32_t expected[KEYS];
    memset(expected, 0xff, sizeof expected);
    struct map map = { 0 };
    for (uint32_t step = 0; step < STEPS; step++) {
        uint64_t key = hash_u64(step) % KEYS;
        expected[key] = step % 3 ? step : NO_INDEX;
        if (step % 3)
            assert_true(map_put(&map, key, step));
        else
            map_remove(&map, key);
        for (uint64_t other = step % 10; other < KEYS; other += 10)
            assert_int_equal(map_get(&map, other), expected[other]);
    }
    map_fini(&map);
}

static void a_pool_gives_equal_strings_one_number(void **state)
{
    (void)state;
    struct string_pool pool = { 0 };
    for (uint32_t i = 0; i < 2000; i++) {
        char text[16];
        snprintf(text, sizeof text, "%u", (unsigned)(i % 1000));
        assert_int_equal(string_pool_add(&pool, text), i % 1000);
    }
    assert_int_equal(string_pool_add_text(&pool, "123", 2), 12);
    assert_int_equal(string_pool_add_text(&pool, "7\0x", 3), 7);
    assert_int_equal(string_pool_find(&pool, "1000"), NO_INDEX);
    string_pool_fini(&pool);
}

static void a_request_too_large_to_meet_fails_cleanly(void **state)
{
    (void)state;
    VECTOR(uint64_t) numbers = { 0 };
    assert_true(vector_append(&numbers, 5));
    assert_false(vector_reserve(&numbers, SIZE_MAX / 4));
    assert_int_equal(numbers.count, 1);
    vector_fini(&numbers);

    struct arena arena = { 0 };
    assert_null(arena_alloc(&arena, SIZE_MAX / 4, 8));
    struct buffer buffer = { 0 };
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_add_string(&buffer, "ignored");
    assert_string_equal(buffer_string(&buffer), "");
}

static void expect(void (*add)(struct buffer *, const char *), const char *text, const char *wanted)
{
    struct buffer out = { 0 };
    add(&out, text);
    assert_string_equal(buffer_string(&out), wanted);
    buffer_fini(&out);
}

static void add_fitted_to_8(struct buffer *out, const char *text)
{
    text_add_fitted(out, text, 8);
}

static void add_json_item(struct buffer *out, const char *text)
{
    json_add_text(out, NULL, text);
}

static void json_is_indented_around_strings_and_not_within(void **state)
{
    (void)state;
    struct buffer out = { 0 };
    json_begin_object(&out, NULL);
    json_add_empty_array(&out, "none");
    json_begin_array(&out, "rows");
    json_begin_object(&out, NULL);
    json_add_text(&out, "name", "\"],:{\\");
    json_add_seconds(&out, "time", 5);
    json_end_object(&out);
    json_end_array(&out);
    json_end_object(&out);
    json_indent(&out);
    assert_string_equal(buffer_string(&out),
                        "{\n"
                        "  \"none\": [\n"
                        "  ],\n"
                        "  \"rows\": [\n"
                        "    {\"name\": \"\\\"],:{\\\\\", \"time\": 0.000000005}\n"
                        "  ]\n"
                        "}\n");
    buffer_fini(&out);
}

static void hostile_text_is_escaped(void **state)
{
    (void)state;
    expect(text_add_printable, "é\x1b[2J\n\xff", "é\\x1b[2J\\x0a\\xff");
    expect(text_add_printable, "\xc0\xaf\xed\xa0\x80\xc2\x9b", "\\xc0\\xaf\\xed\\xa0\\x80\\u009b");
    expect(add_json_item, "</script>\"\\\n\xff", "\"\\u003c/script>\\\"\\\\\\u000a\\\\xff\"");
    expect(text_add_xml, "<a b='&'>\1", "&lt;a b=&#39;&amp;&#39;&gt;\\x01");
    expect(add_fitted_to_8, "abc", "abc     ");
    expect(add_fitted_to_8, "abcdefgh", "abcdefgh");
    expect(add_fitted_to_8, "日本語の名前", "日本... ");
    assert_int_equal(text_columns("日a\n"), 7);
}

static void expansion_is_bounded_and_checked(void **state)
{
    (void)state;
    enum { SIZE = 1 << 20 };
    uint8_t *zeros = calloc(1, SIZE);
    struct buffer packed = { 0 };
    struct buffer out = { 0 };
    for (int member = 0; member < 2; member++)
        compress_bytes(COMPRESSION_GZIP, 6, (struct bytes){ zeros, SIZE }, &packed);
    struct bytes whole = buffer_bytes(&packed);
    struct bytes cut = bytes_slice(whole, 0, whole.size - 1);

    assert_int_equal(decompress(COMPRESSION_GZIP, whole, 2 * SIZE, "x", NULL, &out), HST_OK);
    assert_int_equal(out.size, 2 * SIZE);
    assert_int_equal(decompress(COMPRESSION_GZIP, whole, 2 * SIZE - 1, "x", NULL, &out), HST_LIMIT);
    assert_int_equal(decompress(COMPRESSION_GZIP, cut, 2 * SIZE, "x", NULL, &out), HST_CORRUPT);
    buffer_fini(&out);
    buffer_fini(&packed);
    free(zeros);
}

static void a_field_written_in_place_equals_one_that_is_copied(void **state)
{
    (void)state;
    static const size_t sizes[] = { 0, 1, 127, 128, 16383, 16384, 1 << 21 };
    struct buffer in_place = { 0 };
    struct buffer copied = { 0 };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t start = protobuf_begin_field(&in_place, 2);
        for (size_t offset = 0; offset < sizes[i]; offset++)
            buffer_add_byte(&in_place, (uint8_t)offset);
        protobuf_add_bytes(&copied, 2, in_place.data + start, sizes[i]);
        protobuf_end_field(&in_place, start);
    }
    assert_int_equal(in_place.size, copied.size);
    assert_memory_equal(in_place.data, copied.data, copied.size);
    buffer_fini(&in_place);
    buffer_fini(&copied);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_stays_failed_after_an_overrun),
        cmocka_unit_test(leb128_round_trips_at_every_width),
        cmocka_unit_test(a_map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(a_pool_gives_equal_strings_one_number),
        cmocka_unit_test(a_request_too_large_to_meet_fails_cleanly),
        cmocka_unit_test(hostile_text_is_escaped),
        cmocka_unit_test(json_is_indented_around_strings_and_not_within),
        cmocka_unit_test(expansion_is_bounded_and_checked),
        cmocka_unit_test(a_field_written_in_place_equals_one_that_is_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
