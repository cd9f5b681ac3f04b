// The file of a recording.
#include "record/profile_store.h"

#include "os/process.h"
#include "os/replacement.h"
#include "profile/file.h"
#include "profile/series.h"

hst_status profile_store_open(struct profile_store *store, const char *path, hst_error *err)
{
    buffer_add_string(&store->path, path);
    if (store->path.failed)
        return hst_fail_memory(err);
    hst_status status = output_file_open(buffer_string(&store->path), err, &store->file);
    if (status == HST_OK)
        status = output_file_check_keeping(&store->file, err);
    if (status != HST_OK)
        return status;
    store->writer = profile_writer_new(store->file.stream, store->file.name);
    return store->writer ? HST_OK : hst_fail_memory(err);
}

static bool add_to_totals(struct profile_store *store, const struct profile_sample *sample)
{
    uint64_t key =
        ((uint64_t)sample->stack << 1 | sample->waiting) * WAIT_KIND_COUNT + sample->wait_kind;
    uint32_t index = map_get(&store->total_index, key);
    if (index != NO_INDEX) {
        store->totals.items[index].weight += sample->weight;
        return true;
    }
    return vector_append(&store->totals, *sample) &&
           map_put(&store->total_index, key, (uint32_t)store->totals.count - 1);
}

static hst_status publish(struct profile_store *store, hst_error *err)
{
    hst_status status = output_file_publish(&store->file, true, err);
    profile_writer_set_stream(store->writer, store->file.stream);
    return status;
}

hst_status profile_store_flush(struct profile_store *store, struct profile *profile, hst_error *err)
{
    hst_status status = profile_writer_flush(store->writer, profile, err);
    if (status == HST_OK && store->file.is_unnamed)
        status = publish(store, err);
    for (size_t i = 0; status == HST_OK && i < profile->samples.count; i++)
        if (!add_to_totals(store, &profile->samples.items[i]))
            status = hst_fail_memory(err);
    profile_empty_every_series(profile);
    return status;
}

hst_status profile_store_rewrite(const struct profile *profile, FILE *from, const char *path,
                                 hst_error *err)
{
    struct output_file file;
    hst_status status = output_file_open(path, err, &file);
    if (status == HST_OK)
        status = profile_file_rewrite(profile, from, file.stream, path, err);
    if (status == HST_OK)
        status = output_file_finish_atomically(&file, err);
    output_file_fini(&file);
    return status;
}

// The target may have deleted the file, as `make clean` does, or a later recording may have its
// name.
static hst_status settle(struct profile_store *store, const struct profile *profile, hst_error *err)
{
    struct os_file_identity ours;
    struct os_file_identity found;
    bool exists = os_file_identify(NULL, buffer_string(&store->path), &found);
    // Not by device too, which Wine forgets for an open file that is renamed.
    bool is_ours =
        exists && os_stream_identify(store->file.stream, &ours) && found.inode == ours.inode;
    if (exists && !is_ours)
        buffer_printf(&store->path, ".%u", (unsigned)os_process_id());
    if (!is_ours)
        return profile_store_rewrite(profile, store->file.stream, buffer_string(&store->path), err);

    // The file has its late names already. This is for readers that know no renamed frames.
    if (profile->renamed_frames.count)
        profile_store_rewrite(profile, store->file.stream, buffer_string(&store->path), NULL);
    return HST_OK;
}

hst_status profile_store_finish(struct profile_store *store, struct profile *profile,
                                hst_error *err, struct buffer *saved_path)
{
    hst_status status = profile_store_flush(store, profile, err);
    if (status == HST_OK && store->file.is_regular)
        status = settle(store, profile, err);
    if (status == HST_OK)
        status = output_file_finish(&store->file, err);
    saved_path->size = 0;
    buffer_add_string(saved_path, buffer_string(&store->path));

    vector_fini(&profile->samples);
    profile->samples.items = store->totals.items;
    profile->samples.count = store->totals.count;
    profile->samples.capacity = store->totals.capacity;
    store->totals.items = NULL;
    profile_store_fini(store);
    return status;
}

void profile_store_fini(struct profile_store *store)
{
    if (store->writer)
        profile_writer_free(store->writer);
    output_file_fini(&store->file);
    buffer_fini(&store->path);
    vector_fini(&store->totals);
    map_fini(&store->total_index);
    *store = (struct profile_store){ 0 };
}
