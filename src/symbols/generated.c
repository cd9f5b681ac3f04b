// Follows a process's perf map and jitdump files as they grow, and picks the name for a moment.
#include "symbols/generated.h"

#include <inttypes.h>

#include "base/search.h"
#include "os/clock.h"
#include "symbols/jit/listing.h"

enum {
    MAX_JITDUMP_COUNT = 16,
    MAX_PERF_MAP_SIZE = 1 << 30,
    CHECKED_TAIL_SIZE = 256,
    KEPT_PER_NEW_PIECE = 16, // with fewer new ones, a table is not worth going through again
};

// Some runtimes report code from another thread, a moment after it has begun to run.
#define MAX_REPORT_DELAY_NS (100 * NS_PER_MS)
// File times come from a coarser clock than process times.
#define FILE_TIME_SLACK_NS ((int64_t)NS_PER_SECOND)
// A file's time lags by up to a scheduler tick, or by two seconds where it has no fraction.
#define FILE_TIME_STEP_NS (20 * NS_PER_MS)
#define COARSE_FILE_TIME_STEP_NS (2 * NS_PER_SECOND)

// Samples between two looks that straddle a reuse lose their names, but each look costs a wake-up.
// So a map is watched closely only while it is new or names are being lost, and loosely while it
// grows. One that no sample has needed for long is left unread until one does.
#define CLOSE_WATCH_INTERVAL_NS NS_PER_MS
#define CLOSE_WATCH_AT_START_NS (50 * NS_PER_MS)
#define CLOSE_WATCH_AFTER_DOUBT_NS NS_PER_SECOND
#define LOOSE_WATCH_INTERVAL_NS (10 * NS_PER_MS)
#define LOOSE_WATCH_NS (2 * NS_PER_SECOND)
#define UNNEEDED_AFTER_NS (10 * NS_PER_SECOND)

struct followed_file {
    const char *path;
    struct os_file_identity identity; // when last read
    uint64_t looked_ns;               // it had nothing more at this time
    size_t offset;
    uint64_t tail_hash; // of the bytes before `offset`
    struct jitdump_state jitdump;
};

struct generated_code {
    struct os_view *view;
    int64_t start_unix_ns;
    bool is_replay;
    uint64_t needed_ns;
    uint64_t watched_ns;
    uint64_t close_watch_end_ns;
    uint64_t loose_watch_end_ns;
    uint64_t complete_ns; // the perf map may lack code that was made after this
    struct followed_file perf_map;
    struct followed_file jitdumps[MAX_JITDUMP_COUNT];
    size_t jitdump_count;
    struct piece_table table;
    size_t sorted_count;
    size_t kept_count; // of the pieces that were old enough to replace others, when last looked at
    struct listing listing;
    struct arena arena;
};

struct generated_code *generated_code_new(struct os_view *view, uint32_t pid)
{
    struct generated_code *code = calloc(1, sizeof *code);
    if (!code)
        return NULL;
    code->view = os_view_retain(view);
    code->needed_ns = os_now_ns();
    code->close_watch_end_ns = code->needed_ns + CLOSE_WATCH_AT_START_NS;
    code->loose_watch_end_ns = code->needed_ns + LOOSE_WATCH_NS;
    code->complete_ns = UINT64_MAX;
    code->perf_map.path = arena_printf(&code->arena, "/tmp/perf-%" PRIu32 ".map", pid);
    if (!code->perf_map.path) {
        generated_code_free(code);
        return NULL;
    }
    return code;
}

void generated_code_free(struct generated_code *code)
{
    if (!code)
        return;
    for (size_t i = 0; i < code->jitdump_count; i++)
        jitdump_state_fini(&code->jitdumps[i].jitdump);
    piece_table_fini(&code->table);
    listing_fini(&code->listing);
    arena_fini(&code->arena);
    os_view_release(code->view);
    free(code);
}

void generated_code_set_start(struct generated_code *code, int64_t start_unix_ns)
{
    code->start_unix_ns = start_unix_ns;
}

void generated_code_set_replay(struct generated_code *code)
{
    code->is_replay = true;
}

void generated_code_set_view(struct generated_code *code, struct os_view *view)
{
    if (code->table.pieces.count)
        return;
    os_view_retain(view);
    os_view_release(code->view);
    code->view = view;
}

void generated_code_add_jitdump(struct generated_code *code, const char *path)
{
    for (size_t i = 0; i < code->jitdump_count; i++) {
        if (strcmp(code->jitdumps[i].path, path) == 0)
            return;
    }
    if (code->jitdump_count == MAX_JITDUMP_COUNT)
        return;
    const char *copy = arena_copy_string(&code->arena, path);
    if (copy)
        code->jitdumps[code->jitdump_count++].path = copy;
}

static uint64_t hash_tail(struct bytes file, size_t offset)
{
    size_t size = offset < CHECKED_TAIL_SIZE ? offset : CHECKED_TAIL_SIZE;
    struct bytes tail = bytes_slice(file, offset - size, size);
    return tail.size ? hash_bytes(tail.data, tail.size) : 0;
}

static bool is_same_version(const struct os_file_identity *a, const struct os_file_identity *b)
{
    return a->size == b->size && a->modified_ns == b->modified_ns && a->inode == b->inode;
}

// A time by which all that the file now holds had been written.
static uint64_t written_by_ns(const struct os_file_identity *identity)
{
    int64_t step_ns = identity->modified_ns % (int64_t)NS_PER_SECOND ? FILE_TIME_STEP_NS
                                                                     : COARSE_FILE_TIME_STEP_NS;
    int64_t limit_unix_ns = os_unix_time_ns() - step_ns;
    uint64_t now_ns = os_now_ns();
    if (identity->modified_ns >= limit_unix_ns)
        return now_ns;
    uint64_t age_ns = (uint64_t)limit_unix_ns - (uint64_t)identity->modified_ns;
    return age_ns < now_ns ? now_ns - age_ns : 0;
}

static struct look look_at(const struct generated_code *code, const struct followed_file *file,
                           const struct os_file_identity *identity)
{
    if (code->is_replay)
        return (struct look){ 0, UINT64_MAX };
    uint64_t listed_ns = written_by_ns(identity);
    // Otherwise the file's time is not that of its lines, as when it was renamed into place.
    return (struct look){ file->looked_ns, listed_ns >= file->looked_ns ? listed_ns : os_now_ns() };
}

static void read_news(struct generated_code *code, struct followed_file *file,
                      const struct os_mapping *mapping)
{
    struct bytes bytes = mapping->bytes;
    // Java writes its whole map anew each time that it is asked for one.
    if (mapping->identity.inode != file->identity.inode ||
        hash_tail(bytes, file->offset) != file->tail_hash) {
        file->offset = 0;
        jitdump_state_fini(&file->jitdump);
    }
    struct piece_table *table = &code->table;
    struct look look = look_at(code, file, &mapping->identity);
    size_t known_count = table->pieces.count;
    size_t untimed_count = table->extents.ranges.count;
    file->jitdump.monotonic_lead_ns = code->is_replay ? 0 : os_monotonic_lead_ns();
    if (file != &code->perf_map)
        file->offset = jitdump_read(table, &file->jitdump, bytes, file->offset, look.absent_ns);
    else if (bytes.size <= MAX_PERF_MAP_SIZE)
        file->offset = perf_map_read(table, bytes, file->offset, look.absent_ns);
    else
        piece_table_close(table, look.absent_ns);
    if (table->extents.ranges.count > untimed_count)
        listing_add_look(&code->listing, table, known_count, look);
    file->identity = mapping->identity;
    file->tail_hash = hash_tail(bytes, file->offset);
}

enum file_state { FILE_MISSING, FILE_UNCHANGED, FILE_CHANGED };

static enum file_state read_file(struct generated_code *code, struct followed_file *file)
{
    struct os_file_identity identity;
    if (!os_file_identify(code->view, file->path, &identity) ||
        identity.modified_ns < code->start_unix_ns - FILE_TIME_SLACK_NS)
        return FILE_MISSING;
    if (is_same_version(&identity, &file->identity))
        return FILE_UNCHANGED;
    struct os_mapping mapping;
    if (os_file_map(code->view, file->path, NULL, &mapping) != HST_OK)
        return FILE_MISSING;
    // Anyone can put a file in /tmp. A jitdump is one that the process itself has mapped or opened.
    bool is_trusted =
        file != &code->perf_map || mapping.owner == os_view_user(code->view) || mapping.owner == 0;
    if (is_trusted)
        read_news(code, file, &mapping);
    os_file_unmap(&mapping);
    return is_trusted ? FILE_CHANGED : FILE_MISSING;
}

static enum file_state follow(struct generated_code *code, struct followed_file *file)
{
    uint64_t now_ns = os_now_ns();
    enum file_state state = read_file(code, file);
    // A file that has been deleted may still be growing.
    if (state != FILE_MISSING || !file->offset)
        file->looked_ns = now_ns;
    return state;
}

static bool is_unneeded(const struct generated_code *code)
{
    return code->watched_ns >= code->needed_ns + UNNEEDED_AFTER_NS;
}

static void follow_perf_map(struct generated_code *code)
{
    struct followed_file *map = &code->perf_map;
    uint64_t before_ns = map->looked_ns;
    bool was_left_growing = is_unneeded(code) && code->watched_ns < code->loose_watch_end_ns;
    code->watched_ns = os_now_ns();
    enum file_state state = follow(code, map);
    // The lines that were never read may have replaced any piece.
    if (state == FILE_MISSING && was_left_growing)
        piece_table_close(&code->table, before_ns);
    bool ends_mid_line = map->offset < map->identity.size;
    if (state == FILE_CHANGED) {
        code->loose_watch_end_ns = code->watched_ns + LOOSE_WATCH_NS;
        code->complete_ns = ends_mid_line ? before_ns : UINT64_MAX;
    } else if (state == FILE_UNCHANGED && ends_mid_line) {
        code->listing.is_late = true; // the rest waits in a buffer
    } else if (!ends_mid_line) {
        code->complete_ns = state == FILE_MISSING && map->offset ? before_ns : UINT64_MAX;
    }
}

bool generated_code_refresh(struct generated_code *code)
{
    size_t known_count = code->table.pieces.count;
    follow_perf_map(code);
    code->needed_ns = code->watched_ns;
    for (size_t i = 0; i < code->jitdump_count; i++)
        follow(code, &code->jitdumps[i]);
    return code->table.pieces.count > known_count;
}

uint64_t generated_code_next_watch_ns(const struct generated_code *code)
{
    if (code->is_replay)
        return UINT64_MAX;
    if (!code->watched_ns)
        return 0;
    if (code->watched_ns < code->close_watch_end_ns)
        return code->watched_ns + CLOSE_WATCH_INTERVAL_NS;
    if (code->watched_ns < code->loose_watch_end_ns && !is_unneeded(code))
        return code->watched_ns + LOOSE_WATCH_INTERVAL_NS;
    return UINT64_MAX;
}

void generated_code_watch(struct generated_code *code)
{
    follow_perf_map(code);
}

// Of the pieces that have times, the last that was made by `time_ns`, or else the first after.
static uint32_t find_timed(const struct piece_table *table, uint64_t runtime_addr, uint64_t time_ns)
{
    const struct piece *before = NULL;
    const struct piece *after = NULL;
    struct range_search search = range_search_start(&table->timed_extents, runtime_addr);
    for (const struct range *extent; (extent = range_search_next(&search));) {
        const struct piece *piece = &table->pieces.items[extent->value];
        if (piece->start_ns > time_ns && piece->has_replaced)
            return PIECE_TOO_OLD;
        if (piece->start_ns > time_ns) {
            after = !after || piece->start_ns < after->start_ns ? piece : after;
            continue;
        }
        if (!before || piece->start_ns > before->start_ns ||
            (piece->start_ns == before->start_ns && piece > before))
            before = piece;
        range_search_skip_start(&search, extent);
    }
    if (search.next != NO_INDEX)
        return PIECE_TOO_OLD;
    if (!before && after && after->start_ns - time_ns <= MAX_REPORT_DELAY_NS)
        return (uint32_t)(after - table->pieces.items);
    if (!before || (before->end_ns && before->end_ns <= time_ns))
        return NO_INDEX;
    return (uint32_t)(before - table->pieces.items);
}

static void sort_new_pieces(struct generated_code *code)
{
    if (code->sorted_count == code->table.pieces.count)
        return;
    code->sorted_count = code->table.pieces.count;
    if (!range_table_sort(&code->table.extents) || !range_table_sort(&code->table.timed_extents))
        piece_table_close(&code->table, 0);
}

void generated_code_forget_replaced(struct generated_code *code, uint64_t time_ns)
{
    if (code->table.pieces.count <= code->kept_count + code->kept_count / KEPT_PER_NEW_PIECE)
        return;
    sort_new_pieces(code);
    uint32_t *new_indexes = piece_table_forget_replaced(&code->table, time_ns);
    for (size_t i = 0; new_indexes && i < code->jitdump_count; i++)
        jitdump_state_renumber(&code->jitdumps[i].jitdump, new_indexes);
    free(new_indexes);
    code->sorted_count = 0;
    code->kept_count = 0;
    for (size_t i = 0; i < code->table.pieces.count; i++)
        code->kept_count += piece_known_ns(&code->table.pieces.items[i]) <= time_ns;
}

uint32_t generated_code_find_during(struct generated_code *code, uint64_t runtime_addr,
                                    uint64_t first_ns, uint64_t last_ns)
{
    const struct piece_table *table = &code->table;
    sort_new_pieces(code);
    if (table->is_closed && last_ns >= table->closed_ns)
        return NO_INDEX;
    uint32_t piece = find_timed(table, runtime_addr, first_ns);
    if (last_ns != first_ns && find_timed(table, runtime_addr, last_ns) != piece)
        return NO_INDEX;
    if (piece != NO_INDEX)
        return piece;

    struct piece_query query = { runtime_addr, first_ns, last_ns, code->perf_map.looked_ns,
                                 code->complete_ns };
    piece = listing_find(&code->listing, table, &query);
    if (piece == PIECE_IN_DOUBT && !code->listing.is_late)
        code->close_watch_end_ns = code->watched_ns + CLOSE_WATCH_AFTER_DOUBT_NS;
    return piece;
}

uint32_t generated_code_find(struct generated_code *code, uint64_t runtime_addr, uint64_t time_ns)
{
    return generated_code_find_during(code, runtime_addr, time_ns, time_ns);
}

bool generated_code_was_listed(struct generated_code *code, uint64_t runtime_addr, uint64_t time_ns)
{
    uint32_t index = generated_code_find(code, runtime_addr, time_ns);
    if (index >= code->table.pieces.count)
        return index != NO_INDEX;
    const struct piece *piece = &code->table.pieces.items[index];
    return piece->timed || piece->listed_ns <= time_ns;
}

uint64_t generated_code_size_from(const struct generated_code *code, uint32_t piece,
                                  uint64_t runtime_addr)
{
    if (piece >= code->table.pieces.count)
        return 0;
    const struct piece *found = &code->table.pieces.items[piece];
    return found->size - (runtime_addr - found->start_addr);
}

static const struct piece_line *find_line(const struct piece_table *table,
                                          const struct piece *piece, uint64_t offset)
{
    const struct piece_line *lines = &table->lines.items[piece->first_line];
    size_t next = COUNT_LEADING(i, piece->line_count, lines[i].offset <= offset);
    return next ? &lines[next - 1] : NULL;
}

void generated_code_resolve(struct generated_code *code, uint32_t piece, uint64_t runtime_addr,
                            struct resolved_address *resolved)
{
    const struct piece_table *table = &code->table;
    resolved->count = 0;
    resolved->function_addr = runtime_addr;
    if (piece >= table->pieces.count)
        return;
    const struct piece *found = &table->pieces.items[piece];
    const char *const *strings = table->strings.strings.items;
    struct source_frame *frame = &resolved->frames[resolved->count++];
    *frame = (struct source_frame){ .name = strings[found->name] };
    resolved->function_addr = found->start_addr;
    if (!found->line_count)
        return;
    const struct piece_line *first = &table->lines.items[found->first_line];
    const struct piece_line *line = find_line(table, found, runtime_addr - found->start_addr);
    if (first->file != NO_INDEX)
        frame->file = frame->start_file = strings[first->file];
    if (line && line->file != NO_INDEX) {
        frame->file = strings[line->file];
        frame->line = line->line;
    }
}
