// An entry holds strings and answers as they came, then an index that is sorted by question, and
// last the number of its rows. An answer refers to each string by its offset and size.
#include "symbols/cache/answers.h"

#include "base/map.h"

enum {
    ROW_SIZE = 20,
    COUNT_SIZE = 4,
    // New answers wait in memory until there are this many bytes of them.
    MAX_HELD_SIZE = 64 << 10,
    // A few cheap answers are not worth copying a large entry for.
    COPYING_NS_PER_BYTE = 2,
};

struct row {
    uint64_t link_addr;
    uint32_t question; // the kind, or a hash if there is a callee
    uint32_t offset;
    uint32_t size;
};

struct answers {
    struct symbol_cache *cache;
    struct buffer key;
    struct cache_entry *old; // NULL if there is none
    size_t old_index_offset;
    size_t old_count;

    struct cache_entry *new; // NULL until it is needed
    bool is_closed;          // to new answers
    struct buffer held;
    size_t next_offset;
    VECTOR(struct row) rows;
    struct map asked;
    struct map string_offsets; // by hash
    struct buffer record;
    uint64_t cost_ns;
};

// Strings that were handed out stay, so the entry is kept open.
static void give_up_old(struct answers *answers)
{
    cache_entry_remove(answers->old);
    answers->old_count = answers->old_index_offset = 0;
    // Added answers lie at offsets that follow the old ones.
    answers->is_closed |= answers->rows.count > 0;
    answers->next_offset = 0;
}

static void find_old_index(struct answers *answers)
{
    uint64_t end_offset = (uint64_t)cache_entry_size(answers->old) - COUNT_SIZE;
    struct cursor c = cache_entry_cursor(answers->old, end_offset, COUNT_SIZE);
    answers->old_count = cursor_u32(&c);
    answers->old_index_offset = (size_t)end_offset - answers->old_count * ROW_SIZE;
    answers->next_offset = answers->old_index_offset;
    if (c.failed || answers->old_count > end_offset / ROW_SIZE)
        give_up_old(answers);
}

struct answers *answers_open(struct symbol_cache *cache, const struct buffer *key)
{
    struct answers *answers =
        !key->failed && symbol_cache_folder(cache) ? calloc(1, sizeof *answers) : NULL;
    if (!answers)
        return NULL;
    answers->cache = cache;
    buffer_add(&answers->key, key->data, key->size);
    answers->old = cache_entry_open(cache, key);
    if (answers->old)
        find_old_index(answers);
    return answers;
}

void answers_free(struct answers *answers)
{
    if (!answers)
        return;
    cache_entry_free(answers->old);
    cache_entry_free(answers->new);
    buffer_fini(&answers->key);
    buffer_fini(&answers->held);
    buffer_fini(&answers->record);
    vector_fini(&answers->rows);
    map_fini(&answers->asked);
    map_fini(&answers->string_offsets);
    free(answers);
}

bool answers_are_from_earlier_run(const struct answers *answers)
{
    return answers->old != NULL;
}

static struct row row_of(struct question question)
{
    struct row row = { question.link_addr, question.kind };
    if (question.callee)
        row.question = (uint32_t)hash_bytes(question.callee, strlen(question.callee)) | 1U << 31;
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(a->link_addr, b->link_addr);
    return order ? order : COMPARE(a->question, b->question);
}

static bool read_old_row(struct answers *answers, size_t index, struct row *row)
{
    struct cursor c =
        cache_entry_cursor(answers->old, answers->old_index_offset + index * ROW_SIZE, ROW_SIZE);
    row->link_addr = cursor_u64(&c);
    row->question = cursor_u32(&c);
    row->offset = cursor_u32(&c);
    row->size = cursor_u32(&c);
    if (c.failed)
        give_up_old(answers);
    return !c.failed;
}

static bool find_old_row(struct answers *answers, struct row wanted, struct row *row)
{
    for (size_t low = 0, high = answers->old_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (!read_old_row(answers, middle, row))
            return false;
        int order = compare_rows(row, &wanted);
        if (!order)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static const char *read_string(struct answers *answers, struct cursor *record)
{
    uint64_t size = cursor_uleb(record); // with the terminator
    if (!size)
        return NULL;
    struct cursor text = cache_entry_cursor(answers->old, cursor_uleb(record), size);
    if (!text.failed && !text.data[size - 1])
        return (const char *)text.data;
    cursor_fail(record);
    return NULL;
}

static void read_frames(struct answers *answers, struct cursor *c, struct resolved_address *answer)
{
    answer->function_addr = cursor_uleb(c);
    uint64_t count = cursor_uleb(c);
    if (count > MAX_INLINE_DEPTH)
        cursor_fail(c);
    for (answer->count = 0; answer->count < count && !c->failed; answer->count++) {
        struct source_frame *frame = &answer->frames[answer->count];
        frame->name = read_string(answers, c);
        frame->full_name = read_string(answers, c);
        frame->file = read_string(answers, c);
        frame->start_file = read_string(answers, c);
        frame->line = (uint32_t)cursor_uleb(c);
        frame->start_line = (uint32_t)cursor_uleb(c);
        if (!frame->name)
            cursor_fail(c);
    }
}

bool answers_find(struct answers *answers, struct question question,
                  struct resolved_address *answer)
{
    struct row row;
    if (!find_old_row(answers, row_of(question), &row))
        return false;
    struct cursor c = cache_entry_cursor(answers->old, row.offset, row.size);
    const char *callee = read_string(answers, &c);
    if (!c.failed && question.callee && (!callee || strcmp(callee, question.callee) != 0))
        return false;
    read_frames(answers, &c, answer);
    if (c.failed)
        give_up_old(answers);
    return !c.failed;
}

static void hold(struct answers *answers, const void *data, size_t size)
{
    buffer_add(&answers->held, data, size);
    answers->next_offset += size;
}

static void add_string(struct answers *answers, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    buffer_add_uleb(&answers->record, size);
    if (!text)
        return;
    uint64_t hash = hash_bytes(text, size);
    uint32_t offset = map_get(&answers->string_offsets, hash);
    if (offset == NO_INDEX) {
        offset = (uint32_t)answers->next_offset;
        map_put(&answers->string_offsets, hash, offset);
        hold(answers, text, size);
    }
    buffer_add_uleb(&answers->record, offset);
}

static void make_record(struct answers *answers, const char *callee,
                        const struct resolved_address *answer)
{
    struct buffer *record = &answers->record;
    record->size = 0;
    add_string(answers, callee);
    buffer_add_uleb(record, answer->function_addr);
    buffer_add_uleb(record, answer->count);
    for (size_t i = 0; i < answer->count; i++) {
        const struct source_frame *frame = &answer->frames[i];
        add_string(answers, frame->name);
        add_string(answers, frame->full_name);
        add_string(answers, frame->file);
        add_string(answers, frame->start_file);
        buffer_add_uleb(record, frame->line);
        buffer_add_uleb(record, frame->start_line);
    }
}

static void write_held(struct answers *answers)
{
    if (!answers->new) {
        answers->new = cache_entry_create(answers->cache, &answers->key);
        if (answers->new)
            cache_entry_add_start_of(answers->new, answers->old, answers->old_index_offset);
    }
    answers->is_closed |= !answers->new || answers->held.failed;
    if (!answers->is_closed)
        cache_entry_add(answers->new, buffer_bytes(&answers->held));
    answers->held.size = 0;
}

// A full entry keeps the answers that it has.
static bool has_room(const struct answers *answers)
{
    size_t size = answers->next_offset + (answers->old_count + answers->rows.count) * ROW_SIZE;
    return size < symbol_cache_entry_limit(answers->cache) / 2;
}

void answers_add(struct answers *answers, struct question question,
                 const struct resolved_address *answer, uint64_t cost_ns)
{
    struct row row = row_of(question);
    uint64_t hash = hash_combine(hash_u64(row.link_addr), row.question);
    if (answers->is_closed || !has_room(answers) || map_get(&answers->asked, hash) != NO_INDEX)
        return;
    make_record(answers, question.callee, answer);
    row.offset = (uint32_t)answers->next_offset;
    row.size = (uint32_t)answers->record.size;
    hold(answers, answers->record.data, answers->record.size);
    answers->cost_ns += cost_ns;
    answers->is_closed = answers->record.failed || !map_put(&answers->asked, hash, 0) ||
                         !vector_append(&answers->rows, row);
    if (!answers->is_closed && answers->held.size >= MAX_HELD_SIZE)
        write_held(answers);
}

static void write_row(struct answers *answers, struct row row)
{
    struct buffer *record = &answers->record;
    record->size = 0;
    buffer_add_uint(record, row.link_addr, sizeof row.link_addr);
    buffer_add_uint(record, row.question, sizeof row.question);
    buffer_add_uint(record, row.offset, sizeof row.offset);
    buffer_add_uint(record, row.size, sizeof row.size);
    cache_entry_add(answers->new, buffer_bytes(record));
}

static void write_index(struct answers *answers)
{
    vector_sort(&answers->rows, compare_rows);
    const struct row *rows = answers->rows.items;
    size_t next = 0;
    struct row old;
    for (size_t i = 0; i < answers->old_count && read_old_row(answers, i, &old); i++) {
        while (next < answers->rows.count && compare_rows(&rows[next], &old) < 0)
            write_row(answers, rows[next++]);
        write_row(answers, old);
    }
    while (next < answers->rows.count)
        write_row(answers, rows[next++]);
    answers->record.size = 0;
    buffer_add_uint(&answers->record, answers->old_count + answers->rows.count, COUNT_SIZE);
    cache_entry_add(answers->new, buffer_bytes(&answers->record));
}

void answers_save(struct answers *answers)
{
    bool is_worthwhile =
        answers->new || answers->cost_ns >= answers->old_index_offset *COPYING_NS_PER_BYTE;
    if (answers->is_closed || !answers->rows.count || !is_worthwhile)
        return;
    write_held(answers);
    if (!answers->is_closed)
        write_index(answers);
    // Windows may keep a removed file's name for as long as the file is open.
    cache_entry_free(answers->old);
    answers->old = NULL;
    answers->old_count = 0;
    if (!answers->is_closed && !answers->record.failed)
        cache_entry_commit(answers->new);
    answers->is_closed = true;
}
