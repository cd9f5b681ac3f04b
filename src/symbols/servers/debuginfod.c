// Speaks the protocol of debuginfod(8), and shares the cache of debuginfod-find(1), gdb and the
// like.
#include "symbols/servers/debuginfod.h"

#include <stdlib.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/process.h"
#include "symbols/servers/downloads.h"

#define FILE_SCHEME "file://"
#define DEFAULT_SIZE_LIMIT (UINT64_C(32) << 30)

// An empty file in the cache says that no server had the file. It is believed for this long.
#define ABSENCE_NS (600 * (int64_t)NS_PER_SECOND)

enum { MAX_HEADERS_SIZE = 64 * 1024 };

struct lookup {
    struct arena arena;
    const char *hex;        // the id
    const char *cache_path; // of the file
    const char *local_path; // of the file, if a file:// URL has it
    struct download_request request;
};

// NULL if it is unset.
static char *setting(struct lookup *lookup, const char *name)
{
    struct buffer value = { 0 };
    char *text = os_environment(name, &value)
                     ? arena_copy_string(&lookup->arena, buffer_string(&value))
                     : NULL;
    buffer_fini(&value);
    return text;
}

static const char *find_cache(struct lookup *lookup)
{
    struct arena *arena = &lookup->arena;
    const char *chosen = setting(lookup, "DEBUGINFOD_CACHE_PATH");
    if (chosen)
        return chosen;
    const char *home = setting(lookup, "HOME");
    const char *older = home ? arena_printf(arena, "%s/.debuginfod_client_cache", home) : NULL;
    if (older && os_path_kind(older) == OS_PATH_FOLDER)
        return older;
    const char *caches = setting(lookup, "XDG_CACHE_HOME");
    if (caches)
        return arena_printf(arena, "%s/debuginfod_client", caches);
    return arena_printf(arena, "%s/.cache/debuginfod_client", home ? home : "");
}

static bool add_server(struct lookup *lookup, const char *server)
{
    const char *url = arena_printf(&lookup->arena, "%s%sbuildid/%s/debuginfo", server,
                                   text_ends_with(server, "/") ? "" : "/", lookup->hex);
    if (!url)
        return false;
    if (!text_starts_with(url, FILE_SCHEME))
        return vector_append(&lookup->request.sources,
                             (struct download_source){ server, url, lookup->cache_path });
    if (!lookup->local_path && os_path_kind(url + strlen(FILE_SCHEME)) == OS_PATH_FILE)
        lookup->local_path = url + strlen(FILE_SCHEME);
    return true;
}

// We check no signatures, so the servers for which the list demands them are left out.
static bool add_servers(struct lookup *lookup, const char *list)
{
    bool needs_signatures = false;
    while (*(list += strspn(list, " \t\n"))) {
        size_t length = strcspn(list, " \t\n");
        const char *word = arena_copy_text(&lookup->arena, list, length);
        list += length;
        if (word && text_starts_with(word, "ima:"))
            needs_signatures = strcmp(word, "ima:enforcing") == 0;
        else if (!word || (!needs_signatures && !add_server(lookup, word)))
            return false;
    }
    return true;
}

static const char *read_headers(struct lookup *lookup)
{
    const char *path = setting(lookup, "DEBUGINFOD_HEADERS_FILE");
    struct buffer contents = { 0 };
    struct buffer headers = { 0 };
    if (path)
        os_file_read(path, MAX_HEADERS_SIZE, NULL, &contents);
    for (const char *line = buffer_string(&contents); *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        if (memchr(line, ':', length))
            buffer_printf(&headers, "%.*s\n", (int)length, line);
        line += length;
    }
    const char *copy = arena_copy_string(&lookup->arena, buffer_string(&headers));
    buffer_fini(&contents);
    buffer_fini(&headers);
    return copy;
}

// DWARF 5's common file goes by a checksum, which the one who wants it checks.
static bool is_right(const char *path, const struct build_id *id)
{
    struct image *image = NULL;
    bool is_right = image_open(NULL, path, ARCH_UNKNOWN, NULL, &image) == HST_OK &&
                    (build_id_equal(&image->build_id, id) ||
                     (!image->build_id.size && image_find_section(image, ".debug_sup")));
    image_release(image);
    return is_right;
}

static bool fetch(struct lookup *lookup, const struct symbol_search *search)
{
    const char *limit = setting(lookup, "DEBUGINFOD_MAXSIZE");
    uint64_t size_limit = limit ? strtoull(limit, NULL, 10) : 0;
    struct download_request *request = &lookup->request;
    request->is_right = is_right;
    request->user_agent = "hotstack/" HST_VERSION;
    request->headers = read_headers(lookup);
    request->size_limit = size_limit ? size_limit : DEFAULT_SIZE_LIMIT;
    request->marks_absence = true;
    return downloads_fetch(search->downloads, request, !search->never_waits);
}

static const char *look_up(struct lookup *lookup, const struct symbol_search *search)
{
    if (lookup->local_path)
        return lookup->local_path;
    struct os_file_identity cached;
    bool is_cached = os_file_identify(NULL, lookup->cache_path, &cached);
    if (is_cached && cached.size)
        return lookup->cache_path;
    if (!search || !search->downloads)
        return NULL;
    if (is_cached && !downloads_are_afresh(search->downloads) &&
        os_unix_time_ns() - cached.modified_ns < ABSENCE_NS)
        return NULL;
    if (is_cached)
        os_file_remove(lookup->cache_path);
    return fetch(lookup, search) ? lookup->cache_path : NULL;
}

bool debuginfod_find(const struct build_id *id, const struct image *client,
                     const struct symbol_search *search, struct buffer *path)
{
    struct lookup lookup = { .request = { .id = *id, .client = client ? client->build_id : *id } };
    const char *servers = setting(&lookup, "DEBUGINFOD_URLS");
    const char *cache = servers ? find_cache(&lookup) : NULL;
    struct buffer hex = { 0 };
    if (cache) {
        text_add_hex(&hex, (struct bytes){ id->bytes, id->size });
        lookup.hex = buffer_string(&hex);
        lookup.cache_path = arena_printf(&lookup.arena, "%s/%s/debuginfo", cache, lookup.hex);
        lookup.request.name = client ? text_base_name(client->path) : lookup.hex;
    }
    const char *found = servers && lookup.cache_path && !hex.failed && add_servers(&lookup, servers)
                            ? look_up(&lookup, search)
                            : NULL;
    if (found)
        buffer_add_string(path, found);
    buffer_fini(&hex);
    vector_fini(&lookup.request.sources);
    arena_fini(&lookup.arena);
    return found != NULL;
}
