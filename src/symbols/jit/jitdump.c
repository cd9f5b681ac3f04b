// Reads a jitdump, as Linux's tools/perf/Documentation/jitdump-specification.txt lays it out.
#include "base/text.h"
#include "symbols/jit/pieces.h"

#define JITDUMP_MAGIC 0x4a695444U

// V8 leaves this in the header's padding. It adds the size of an ELF header to each line's address,
// to suit the files that `perf inject` makes.
#define V8_PADDING 0xdeadbeefU
enum { V8_LINE_SHIFT = 0x40 };

// The V8 of Node.js 20 frees a script's path before it writes it, so this much of it is garbage.
enum { V8_GARBLED_SIZE = 16 };

enum { HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16 };
enum { FLAG_ARCH_TIMESTAMP = 1 };
enum { RECORD_CODE_LOAD = 0, RECORD_CODE_MOVE = 1, RECORD_DEBUG_INFO = 2 };

struct reader {
    struct piece_table *table;
    struct jitdump_state *state;
    struct bytes file;
    bool is_v8;
    bool timed; // false if the file counts processor cycles, which events do not
    uint64_t absent_ns;
};

struct record {
    uint32_t kind;
    uint64_t time_ns;
    struct cursor body;
};

// CPython on macOS gives a thread's id 64 bits, which moves the later fields along by a word. The
// code's address, which it writes twice, is then also where the size should be.
static bool has_wide_thread_id(struct record record)
{
    cursor_skip(&record.body, 2 * sizeof(uint64_t));
    uint64_t addr = cursor_u64(&record.body);
    return record.kind == RECORD_CODE_LOAD && addr != 0 && cursor_u64(&record.body) == addr;
}

// V8 and CPython read CLOCK_MONOTONIC on macOS too, where others read the clock of events.
static uint64_t event_time_ns(const struct reader *reader, struct record record, uint64_t timestamp)
{
    if (!reader->timed)
        return reader->absent_ns;
    int64_t lead_ns = reader->state->monotonic_lead_ns;
    if (lead_ns == 0 || !(reader->is_v8 || has_wide_thread_id(record)))
        return timestamp;
    // The lead may have grown since the record was written.
    return lead_ns > 0 && timestamp <= (uint64_t)lead_ns ? 1 : timestamp - (uint64_t)lead_ns;
}

static bool read_record(const struct reader *reader, struct cursor *c, struct record *record)
{
    record->kind = cursor_u32(c);
    uint32_t size = cursor_u32(c);
    uint64_t timestamp = cursor_u64(c);
    if (size < RECORD_HEADER_SIZE)
        return false;
    record->body = cursor_take(c, size - RECORD_HEADER_SIZE);
    record->time_ns = event_time_ns(reader, *record, timestamp);
    return !c->failed;
}

static struct bytes read_text(struct cursor *c)
{
    const uint8_t *end = cursor_left(c) ? memchr(c->data + c->offset, 0, cursor_left(c)) : NULL;
    struct bytes text = cursor_bytes(c, end ? (size_t)(end - c->data) - c->offset : UINT64_MAX);
    cursor_skip(c, 1);
    return text;
}

// V8 names a function "KIND:NAME PATH:LINE:COLUMN". Empty if there is no such path.
static struct bytes v8_script_of(const char *name)
{
    const char *start = strchr(name, ' ');
    const char *end = name + strlen(name);
    for (size_t colons = 0; start && end > start && colons < 2;)
        colons += *--end == ':';
    if (!start || end <= start)
        return (struct bytes){ 0 };
    return (struct bytes){ (const uint8_t *)start + 1, (size_t)(end - start - 1) };
}

static bool is_plain_text(struct bytes text)
{
    for (size_t offset = 0; offset < text.size;) {
        uint32_t character;
        size_t size = text_decode((const char *)text.data + offset, text.size - offset, &character);
        if (!size || character < ' ')
            return false;
        offset += size;
    }
    return text.size > 0;
}

static struct bytes read_v8_path(struct cursor *c, struct bytes script)
{
    struct cursor ahead = *c;
    struct bytes written = cursor_bytes(&ahead, script.size);
    size_t garbled = script.size < V8_GARBLED_SIZE ? script.size : V8_GARBLED_SIZE;
    if (written.size && !cursor_u8(&ahead) && !ahead.failed &&
        memcmp(written.data + garbled, script.data + garbled, script.size - garbled) == 0) {
        *c = ahead;
        return script;
    }
    // It is another script's. If that is garbled, there is no telling where the next entry starts.
    struct bytes path = read_text(c);
    if (!is_plain_text(path))
        cursor_fail(c);
    return path;
}

static void read_lines(const struct reader *reader, struct cursor *c, struct piece *piece)
{
    struct piece_table *table = reader->table;
    cursor_u64(c); // the code's address
    uint64_t count = cursor_u64(c);
    uint32_t file = NO_INDEX;
    uint64_t last_offset = 0;
    uint64_t base_addr = piece->start_addr + (reader->is_v8 ? V8_LINE_SHIFT : 0);
    struct bytes script = v8_script_of(table->strings.strings.items[piece->name]);
    piece->first_line = (uint32_t)table->lines.count;
    for (uint64_t i = 0; i < count && table->lines.count < MAX_PIECE_LINE_COUNT; i++) {
        uint64_t offset = cursor_u64(c) - base_addr;
        uint32_t line = cursor_u32(c);
        cursor_u32(c); // the discriminator
        struct bytes name = reader->is_v8 ? read_v8_path(c, script) : read_text(c);
        // Without the later entries, the last one would seem to cover their code.
        if (c->failed) {
            piece->line_count = 0;
            return;
        }
        bool is_same_file = name.size == 1 && name.data[0] == 0xff;
        if (!is_same_file)
            file = piece_table_add_text(table, name);
        if (offset < last_offset || offset >= piece->size || offset > UINT32_MAX)
            continue;
        last_offset = offset;
        if (!vector_append(&table->lines, (struct piece_line){ (uint32_t)offset, file, line }))
            return;
        piece->line_count++;
    }
}

// The lines of a piece come in a record before it.
static void attach_lines(const struct reader *reader, struct piece *piece)
{
    struct jitdump_state *state = reader->state;
    uint32_t index = map_get(&state->line_records_by_addr, piece->start_addr);
    if (index == NO_INDEX)
        return;
    map_remove(&state->line_records_by_addr, piece->start_addr);
    struct cursor c = cursor_at(reader->file, state->line_record_offsets.items[index]);
    struct record record;
    if (read_record(reader, &c, &record))
        read_lines(reader, &record.body, piece);
}

static void note_lines(const struct reader *reader, struct record *record, size_t offset)
{
    struct jitdump_state *state = reader->state;
    uint32_t index = (uint32_t)state->line_record_offsets.count;
    if (index < MAX_PIECE_COUNT && vector_append(&state->line_record_offsets, offset))
        map_put(&state->line_records_by_addr, cursor_u64(&record->body), index);
}

static void add_piece(const struct reader *reader, struct piece piece, uint64_t code_index)
{
    uint32_t index = piece_table_add(reader->table, piece);
    if (index != NO_INDEX)
        map_put(&reader->state->pieces_by_code_index, code_index, index);
}

static void load_code(const struct reader *reader, struct record *record)
{
    struct cursor *c = &record->body;
    struct piece piece = { .start_ns = record->time_ns, .timed = reader->timed };
    if (has_wide_thread_id(*record))
        cursor_skip(c, sizeof(uint64_t));
    cursor_skip(c, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid and vma
    piece.start_addr = cursor_u64(c);
    piece.size = cursor_u64(c);
    uint64_t code_index = cursor_u64(c);
    piece.name = piece_table_add_text(reader->table, read_text(c));
    if (c->failed)
        return;
    if (piece.name != NO_INDEX)
        attach_lines(reader, &piece);
    add_piece(reader, piece, code_index);
}

static void move_code(const struct reader *reader, struct record *record)
{
    struct cursor *c = &record->body;
    cursor_skip(c, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid and vma
    uint64_t old_addr = cursor_u64(c);
    uint64_t new_addr = cursor_u64(c);
    cursor_u64(c); // the size, which a move does not change
    uint64_t code_index = cursor_u64(c);
    uint32_t index = map_get(&reader->state->pieces_by_code_index, code_index);
    if (c->failed || index == NO_INDEX || reader->table->pieces.items[index].start_addr != old_addr)
        return;
    struct piece moved = reader->table->pieces.items[index];
    moved.start_addr = new_addr;
    moved.start_ns = record->time_ns;
    moved.has_replaced = false;
    if (reader->timed)
        reader->table->pieces.items[index].end_ns = record->time_ns;
    add_piece(reader, moved, code_index);
}

// Gives the header's size, or 0 if there is no whole header.
static size_t read_header(struct reader *reader)
{
    struct cursor c = cursor_over(reader->file);
    uint32_t magic = cursor_u32(&c);
    cursor_u32(&c); // the version
    uint32_t size = cursor_u32(&c);
    cursor_u32(&c); // the machine
    reader->is_v8 = cursor_u32(&c) == V8_PADDING;
    cursor_skip(&c, sizeof(uint32_t) + sizeof(uint64_t)); // pid and time
    reader->timed = !(cursor_u64(&c) & FLAG_ARCH_TIMESTAMP);
    bool is_valid = !c.failed && magic == JITDUMP_MAGIC && size >= HEADER_SIZE && size <= c.size;
    return is_valid ? size : 0;
}

size_t jitdump_read(struct piece_table *table, struct jitdump_state *state, struct bytes file,
                    size_t offset, uint64_t absent_ns)
{
    struct reader reader = { .table = table, .state = state, .file = file, .absent_ns = absent_ns };
    size_t header_size = read_header(&reader);
    if (!header_size)
        return offset;
    if (offset < header_size)
        offset = header_size;
    struct cursor c = cursor_at(file, offset);
    for (struct record record; read_record(&reader, &c, &record); offset = c.offset) {
        if (record.kind == RECORD_CODE_LOAD)
            load_code(&reader, &record);
        else if (record.kind == RECORD_CODE_MOVE)
            move_code(&reader, &record);
        else if (record.kind == RECORD_DEBUG_INFO)
            note_lines(&reader, &record, offset);
    }
    return offset;
}

void jitdump_state_renumber(struct jitdump_state *state, const uint32_t *new_indexes)
{
    struct map old = state->pieces_by_code_index;
    state->pieces_by_code_index = (struct map){ 0 };
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_slot *slot = &old.slots[i];
        if (slot->used && new_indexes[slot->value] != NO_INDEX)
            map_put(&state->pieces_by_code_index, slot->key, new_indexes[slot->value]);
    }
    map_fini(&old);
    if (!state->line_records_by_addr.count)
        vector_fini(&state->line_record_offsets);
}

void jitdump_state_fini(struct jitdump_state *state)
{
    map_fini(&state->pieces_by_code_index);
    map_fini(&state->line_records_by_addr);
    vector_fini(&state->line_record_offsets);
    *state = (struct jitdump_state){ 0 };
}
