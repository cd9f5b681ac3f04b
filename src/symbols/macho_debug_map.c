// Apple's linker leaves DWARF in the object files, and writes a *debug map* among the symbols: each
// object's path and date, then the name, address and size of each function that came from it. An
// address is named by finding the same place in the same function of the object.
#include "symbols/macho_debug_map.h"

#include "base/search.h"
#include "base/text.h"
#include "image/macho.h"
#include "os/clock.h"
#include "symbols/macho_debug_archive.h"

// The most padding that a linker counts into a function's size.
enum { MAX_PADDING = 64 };

struct object {
    const char *name; // "path.o", or "path.a(member.o)"
    uint64_t date;    // in seconds since 1970; 0 in a reproducible build
    bool tried;
    struct os_mapping mapping;
    struct image *image;
    struct debug_info *dwarf;
};

enum placement { PLACEMENT_UNKNOWN, PLACEMENT_FOUND, PLACEMENT_MISSING };

struct function {
    const char *name;
    uint64_t link_addr;
    uint64_t size;
    uint32_t object;
    enum placement placement;
    uint64_t object_addr;
};

struct debug_map {
    struct debug_info info;
    struct image *image;
    const struct symbol_search *search;
    VECTOR(struct object) objects;
    VECTOR(struct function) functions; // ascending
};

static int compare_functions(const void *a, const void *b)
{
    const struct function *first = a, *second = b;
    if (first->link_addr != second->link_addr)
        return COMPARE(first->link_addr, second->link_addr);
    return COMPARE(first->size, second->size);
}

// A function takes two entries: its name and address, then no name and its size.
static bool add_function_entry(struct debug_map *map, struct macho_symbol entry)
{
    const char *name = macho_symbol_name(macho_details(map->image), entry);
    if (name) {
        struct function function = { .name = name, .link_addr = entry.value };
        function.object = (uint32_t)map->objects.count - 1;
        return vector_append(&map->functions, function);
    }
    if (map->functions.count > 0)
        map->functions.items[map->functions.count - 1].size = entry.value;
    return true;
}

static bool read_map(struct debug_map *map)
{
    const struct macho_details *details = macho_details(map->image);
    for (size_t i = 0; i < details->symbols.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol entry = macho_read_symbol(details->symbols, i);
        if (entry.type == MACHO_STAB_OBJECT) {
            const char *name = bytes_string(details->strings, entry.name_off);
            struct object object = { .name = name ? name : "", .date = entry.value };
            if (!vector_append(&map->objects, object))
                return false;
        } else if (entry.type == MACHO_STAB_FUNCTION && map->objects.count > 0) {
            if (!add_function_entry(map, entry))
                return false;
        }
    }
    vector_sort(&map->functions, compare_functions);
    return map->functions.count > 0;
}

static bool find_symbol(const struct image *object, const char *name, uint64_t *object_addr)
{
    const struct macho_details *details = macho_details(object);
    for (size_t i = 0; i < details->symbols.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol symbol = macho_read_symbol(details->symbols, i);
        if ((symbol.type & MACHO_SYMBOL_STAB_MASK) ||
            (symbol.type & MACHO_SYMBOL_KIND_MASK) != MACHO_SYMBOL_IN_SECTION)
            continue;
        const char *found = macho_symbol_name(details, symbol);
        if (found && strcmp(found, name) == 0) {
            *object_addr = symbol.value;
            return true;
        }
    }
    return false;
}

// Where the map has no date, only a function of another size shows that its object was rebuilt.
static bool place_function(const struct object *object, struct function *function)
{
    uint64_t start_addr, end_addr;
    if (!find_symbol(object->image, function->name, &function->object_addr) ||
        !macho_function_at(object->image, function->object_addr, &start_addr, &end_addr))
        return false;
    const struct image_section *section = macho_code_section_at(object->image, start_addr);
    uint64_t size = end_addr - function->object_addr;
    bool is_last = section && end_addr == section->link_addr + section->size;
    return object->date != 0 || size == function->size ||
           (is_last && function->size - size < MAX_PADDING);
}

static bool try_contents(struct debug_map *map, struct object *object, struct bytes contents,
                         uint64_t date, const struct function *function)
{
    if (object->date != 0 && date != object->date)
        return false;
    struct image *image =
        macho_over_bytes(map->image->view, object->name, contents, map->image->arch);
    uint64_t object_addr;
    if (image && image->arch == map->image->arch &&
        find_symbol(image, function->name, &object_addr)) {
        object->image = image;
        return true;
    }
    image_release(image);
    return false;
}

// An archive may be fat, and may hold several members of one name.
static bool try_members(struct debug_map *map, struct object *object, struct bytes wanted,
                        const struct function *function)
{
    struct bytes slices[MACHO_MAX_SLICES];
    size_t count = macho_slices(object->mapping.bytes, slices);
    uint64_t archive_date = (uint64_t)object->mapping.identity.modified_ns / NS_PER_SECOND;
    for (size_t i = 0; i < count; i++) {
        struct archive archive = archive_over(slices[i]);
        for (struct archive_member member; archive_next(&archive, &member);) {
            // Apple's linker records the member's date, and others the archive's.
            uint64_t date = member.date == object->date ? member.date : archive_date;
            if (member.name.size == wanted.size &&
                bytes_start_with(member.name, wanted.data, wanted.size) &&
                try_contents(map, object, member.contents, date, function))
                return true;
        }
    }
    return false;
}

static bool try_file(struct debug_map *map, struct object *object, struct os_view *view,
                     const char *path, struct bytes member, const struct function *function)
{
    if (os_file_map(view, path, NULL, &object->mapping) != HST_OK)
        return false;
    uint64_t date = (uint64_t)object->mapping.identity.modified_ns / NS_PER_SECOND;
    bool found = member.data ? try_members(map, object, member, function)
                             : try_contents(map, object, object->mapping.bytes, date, function);
    if (!found) {
        os_file_unmap(&object->mapping);
        object->mapping = (struct os_mapping){ 0 };
    }
    return found;
}

// Looks where the map says, then beside the image, then in the user's folders.
static bool find_object(struct debug_map *map, struct object *object, const char *path,
                        struct bytes member, const struct function *function)
{
    const struct image *image = map->image;
    if (try_file(map, object, image->view, path, member, function))
        return true;
    struct buffer moved = { 0 };
    buffer_printf(&moved, "%.*s%s", (int)(text_base_name(image->path) - image->path), image->path,
                  path[0] == '/' ? text_base_name(path) : path);
    bool found = try_file(map, object, image->view, buffer_string(&moved), member, function);
    for (size_t i = 0; map->search && i < map->search->folder_count && !found; i++) {
        moved.size = 0;
        buffer_printf(&moved, "%s/%s", map->search->folders[i], text_base_name(path));
        found = try_file(map, object, NULL, buffer_string(&moved), member, function);
    }
    buffer_fini(&moved);
    return found;
}

// Adds an object's file to `path`, and gives its name within that if it is an archive.
static struct bytes split_object_name(const char *name, struct buffer *path)
{
    const char *bracket = strrchr(name, '(');
    if (!bracket || !text_ends_with(bracket, ")")) {
        buffer_add_string(path, name);
        return (struct bytes){ 0 };
    }
    buffer_add(path, name, (size_t)(bracket - name));
    return (struct bytes){ (const uint8_t *)bracket + 1, strlen(bracket) - 2 };
}

bool macho_debug_map_is_intact(const struct image *image)
{
    const struct macho_details *details = macho_details(image);
    struct buffer path = { 0 };
    bool is_intact = false;
    for (size_t i = 0; i < details->symbols.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol entry = macho_read_symbol(details->symbols, i);
        const char *name =
            entry.type == MACHO_STAB_OBJECT ? bytes_string(details->strings, entry.name_off) : NULL;
        if (!name)
            continue;
        path.size = 0;
        bool is_dated = !split_object_name(name, &path).data && entry.value != 0;
        struct os_file_identity file;
        is_intact = os_file_identify(image->view, buffer_string(&path), &file) &&
                    (!is_dated || (uint64_t)file.modified_ns / NS_PER_SECOND == entry.value);
        if (!is_intact)
            break;
    }
    buffer_fini(&path);
    return is_intact;
}

static void open_object(struct debug_map *map, struct object *object,
                        const struct function *function)
{
    object->tried = true;
    struct buffer path = { 0 };
    struct bytes member = split_object_name(object->name, &path);
    if (find_object(map, object, buffer_string(&path), member, function))
        object->dwarf = dwarf_open(object->image, map->search);
    buffer_fini(&path);
}

static struct function *find_function(const struct debug_map *map, uint64_t link_addr)
{
    size_t next =
        COUNT_LEADING(i, map->functions.count, map->functions.items[i].link_addr <= link_addr);
    struct function *function = next > 0 ? &map->functions.items[next - 1] : NULL;
    return function && link_addr - function->link_addr < function->size ? function : NULL;
}

static bool resolve(struct debug_info *info, uint64_t link_addr, struct resolved_address *resolved)
{
    struct debug_map *map = (struct debug_map *)info;
    struct function *function = find_function(map, link_addr);
    if (!function)
        return false;
    struct object *object = &map->objects.items[function->object];
    if (!object->tried)
        open_object(map, object, function);
    if (!object->dwarf)
        return false;
    if (function->placement == PLACEMENT_UNKNOWN)
        function->placement =
            place_function(object, function) ? PLACEMENT_FOUND : PLACEMENT_MISSING;
    uint64_t object_addr = function->object_addr + (link_addr - function->link_addr);
    if (function->placement == PLACEMENT_MISSING ||
        !object->dwarf->resolve(object->dwarf, object_addr, resolved))
        return false;
    resolved->function_addr = function->link_addr;
    return true;
}

static void free_map(struct debug_info *info)
{
    struct debug_map *map = (struct debug_map *)info;
    for (size_t i = 0; i < map->objects.count; i++) {
        struct object *object = &map->objects.items[i];
        if (object->dwarf)
            object->dwarf->free(object->dwarf);
        image_release(object->image);
        os_file_unmap(&object->mapping);
    }
    vector_fini(&map->objects);
    vector_fini(&map->functions);
    image_release(map->image);
    free(map);
}

struct debug_info *macho_debug_map_open(struct image *image, const struct symbol_search *search)
{
    struct debug_map *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    map->info = (struct debug_info){ .resolve = resolve, .free = free_map };
    map->image = image_retain(image);
    map->search = search;
    if (read_map(map))
        return &map->info;
    free_map(&map->info);
    return NULL;
}
