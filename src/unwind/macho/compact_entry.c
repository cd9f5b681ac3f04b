// Searches __unwind_info: an index of pages, each a sorted list of offsets into the image.
#include "unwind/macho/compact_entry.h"

#include "base/search.h"

enum { TABLE_VERSION = 1, INDEX_ENTRY_SIZE = 12, ENCODING_SIZE = 4 };
enum { PAGE_REGULAR = 2, PAGE_COMPRESSED = 3 };
enum { REGULAR_ENTRY_SIZE = 8, COMPRESSED_ENTRY_SIZE = 4 };
enum { COMPRESSED_OFFSET_MASK = 0xffffff, COMPRESSED_ENCODING_SHIFT = 24 };

// Entries whose first word, masked and added to `base`, is an offset into the image.
struct sorted_list {
    struct bytes entries;
    size_t entry_size;
    uint32_t mask;
    uint64_t base;
};

static uint32_t word_at(struct bytes bytes, uint64_t offset)
{
    struct cursor c = cursor_at(bytes, offset);
    return cursor_u32(&c);
}

static size_t list_count(const struct sorted_list *list)
{
    return list->entries.size / list->entry_size;
}

static uint64_t list_offset(const struct sorted_list *list, size_t index)
{
    return list->base + (word_at(list->entries, index * list->entry_size) & list->mask);
}

// How many entries start at or before `offset`.
static size_t list_count_up_to(const struct sorted_list *list, uint64_t offset)
{
    return COUNT_LEADING(i, list_count(list), list_offset(list, i) <= offset);
}

// `entry` comes in with the page's extent. Here its addresses are offsets into the image.
static bool search_page(struct bytes table, uint64_t page_off, struct bytes common_encodings,
                        uint64_t offset, struct compact_entry *entry)
{
    struct cursor c = cursor_at(table, page_off);
    uint32_t kind = cursor_u32(&c);
    if (kind != PAGE_REGULAR && kind != PAGE_COMPRESSED)
        return false;
    struct sorted_list list = { .entry_size = REGULAR_ENTRY_SIZE, .mask = UINT32_MAX };
    if (kind == PAGE_COMPRESSED)
        list = (struct sorted_list){ .entry_size = COMPRESSED_ENTRY_SIZE,
                                     .mask = COMPRESSED_OFFSET_MASK,
                                     .base = entry->start_addr };
    uint64_t entries_off = page_off + cursor_u16(&c);
    list.entries = bytes_slice(table, entries_off, cursor_u16(&c) * list.entry_size);

    size_t next = list_count_up_to(&list, offset);
    if (next == 0)
        return false;
    entry->start_addr = list_offset(&list, next - 1);
    if (next < list_count(&list))
        entry->end_addr = list_offset(&list, next);
    size_t entry_off = (next - 1) * list.entry_size;
    if (kind == PAGE_REGULAR) {
        entry->encoding = word_at(list.entries, entry_off + sizeof(uint32_t));
        return true;
    }

    // The page's own encodings are numbered on from the common ones.
    uint64_t encodings_off = page_off + cursor_u16(&c);
    struct bytes own = bytes_slice(table, encodings_off, (uint64_t)cursor_u16(&c) * ENCODING_SIZE);
    size_t at =
        (size_t)(word_at(list.entries, entry_off) >> COMPRESSED_ENCODING_SHIFT) * ENCODING_SIZE;
    entry->encoding = at < common_encodings.size ? word_at(common_encodings, at)
                                                 : word_at(own, at - common_encodings.size);
    return true;
}

static struct bytes read_array(struct bytes table, struct cursor *header, size_t item_size)
{
    uint32_t offset = cursor_u32(header);
    return bytes_slice(table, offset, (uint64_t)cursor_u32(header) * item_size);
}

bool compact_find_entry(const struct image *image, uint64_t link_addr, struct compact_entry *entry)
{
    const struct image_section *section = image_find_section(image, ".unwind_info");
    if (!section || link_addr < image->base_link_addr)
        return false;
    struct bytes table = section->stored;
    struct cursor header = cursor_over(table);
    if (cursor_u32(&header) != TABLE_VERSION)
        return false;
    struct bytes common_encodings = read_array(table, &header, ENCODING_SIZE);
    cursor_skip(&header, 2 * sizeof(uint32_t)); // personality routines
    struct sorted_list index = { .entry_size = INDEX_ENTRY_SIZE, .mask = UINT32_MAX };
    index.entries = read_array(table, &header, INDEX_ENTRY_SIZE);

    // The last entry of the index only marks where the code ends.
    uint64_t offset = link_addr - image->base_link_addr;
    size_t next = list_count_up_to(&index, offset);
    if (next == 0 || next == list_count(&index))
        return false;
    entry->start_addr = list_offset(&index, next - 1);
    entry->end_addr = list_offset(&index, next);
    uint32_t page_off = word_at(index.entries, (next - 1) * INDEX_ENTRY_SIZE + sizeof(uint32_t));
    if (!search_page(table, page_off, common_encodings, offset, entry))
        return false;
    entry->start_addr += image->base_link_addr;
    entry->end_addr += image->base_link_addr;
    return entry->start_addr <= link_addr && link_addr < entry->end_addr;
}
