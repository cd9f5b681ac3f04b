// Passes downloaded debug files on to the namer, and its new names on to rotated files.
#include "record/late_names.h"

#include "profile/file.h"
#include "record/profile_store.h"
#include "symbols/servers/downloads.h"

void late_names_fini(struct late_names *late)
{
    for (size_t i = 0; i < late->files.count; i++)
        free(late->files.items[i].path);
    vector_fini(&late->files);
}

bool late_names_are_due(struct late_names *late)
{
    return late->downloads &&
           (downloads_are_pending(late->downloads) ||
            downloads_arrival_count(late->downloads, NULL) != late->arrival_count);
}

bool late_names_take(struct late_names *late, struct namer *namer)
{
    uint32_t count = late->downloads ? downloads_arrival_count(late->downloads, NULL) : 0;
    if (count == late->arrival_count)
        return true;
    late->arrival_count = count;
    return namer_take_downloads(namer);
}

// The target must not wait with us.
static void release_threads(void *context)
{
    struct source *source = context;
    if (source && source->type->release_threads)
        source->type->release_threads(source);
}

bool late_names_await(struct late_names *late, struct namer *namer, struct source *source)
{
    // A debug file may ask for another, which holds what it has in common with others.
    while (late_names_are_due(late)) {
        downloads_wait(late->downloads, release_threads, source);
        if (!late_names_take(late, namer))
            return false;
    }
    return true;
}

void late_names_note_file(struct late_names *late, const char *path)
{
    struct earlier_file file = { 0 };
    if (!late_names_are_due(late) || !os_file_identify(NULL, path, &file.identity))
        return;
    file.path = strdup(path);
    if (file.path && !vector_append(&late->files, file))
        free(file.path);
}

// The file is good as it is, so a failure only costs it the names.
static void update_file(struct namer *namer, const struct earlier_file *file)
{
    struct os_file_identity found;
    if (!os_file_identify(NULL, file->path, &found) ||
        memcmp(&found, &file->identity, sizeof found) != 0)
        return;
    FILE *stream = os_file_open(file->path, "r");
    if (!stream)
        return;
    struct profile *profile = NULL;
    if (profile_file_read_tables(stream, file->path, NULL, &profile) == HST_OK &&
        namer_rename_frames(namer, profile) && profile->renamed_frames.count)
        profile_store_rewrite(profile, stream, file->path, NULL);
    profile_free(profile);
    fclose(stream);
}

bool late_names_update_file(struct late_names *late, struct namer *namer)
{
    if (late->files.count == 0 || late_names_are_due(late))
        return false;
    struct earlier_file *files = late->files.items;
    if (late->arrival_count)
        update_file(namer, &files[0]);
    free(files[0].path);
    memmove(files, files + 1, --late->files.count * sizeof *files);
    return true;
}
