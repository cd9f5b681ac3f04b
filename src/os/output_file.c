// Output is written to a file with no name, in the folder of its real one. At the end that file
// takes the real one's place, or where something would be lost by that, is copied into it.
#include "os/output_file.h"

#include <errno.h>

#include "base/text.h"
#include "os/file.h"
#include "os/process.h"
#include "os/replacement.h"

enum { MAX_NAME_ATTEMPTS = 100, COPY_SIZE = 16 * 1024 };

static hst_status fail_to_write(const char *name, int number, hst_error *err)
{
    if (number == ENOENT)
        return hst_fail(err, HST_NOT_FOUND, "cannot write %s: its folder does not exist", name);
    if (number == ENXIO)
        return hst_fail(err, HST_IO, "cannot write %s: nothing reads from it; start that first",
                        name);
    if (number == EACCES || number == EROFS)
        return hst_fail(err, HST_DENIED, "cannot write %s: %s; choose another place", name,
                        strerror(number));
    hst_status status = hst_fail_errno(NULL, number, name);
    return hst_fail(err, status, "cannot write %s: %s", name, strerror(number ? number : EIO));
}

// Makes a file at `path`, or fails with errno.
typedef FILE *file_maker(struct output_file *file, const char *path);

// Tries hidden names beside the file's own until one is free.
static FILE *make_beside(struct output_file *file, file_maker *make, struct buffer *made_path)
{
    const char *path = buffer_string(&file->path);
    int folder_length = (int)(text_base_name(path) - path);
    for (unsigned attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        made_path->size = 0;
        buffer_printf(made_path, "%.*s.hotstack-%u-%u.tmp", folder_length, path,
                      (unsigned)os_process_id(), attempt);
        FILE *stream = make(file, buffer_string(made_path));
        if (stream || errno != EEXIST)
            return stream;
    }
    return NULL;
}

static FILE *make_unnamed(struct output_file *file, const char *path)
{
    (void)file;
    return os_file_create_unnamed(path);
}

static FILE *open_unnamed(struct output_file *file)
{
    struct buffer passing_path = { 0 };
    FILE *stream = make_beside(file, make_unnamed, &passing_path);
    file->folder_error = stream ? 0 : errno;
    buffer_fini(&passing_path);

    // A file may be writable where its folder is not.
    const char *path = buffer_string(&file->path);
    if ((file->folder_error == EACCES || file->folder_error == EROFS) && os_file_is_writable(path))
        stream = tmpfile();
    errno = file->folder_error;
    return stream;
}

static hst_status open_destination(struct output_file *file, hst_error *err)
{
    enum os_path_kind kind = os_path_kind(file->name);
    if (kind == OS_PATH_FOLDER)
        return hst_fail(err, HST_INVALID, "cannot write %s: it is a folder", file->name);
    if (!os_path_follow(file->name, &file->path)) {
        if (errno != EPERM)
            return fail_to_write(file->name, errno, err);
        return hst_fail(err, HST_DENIED,
                        "cannot write %s: it is another user's link to %s, which may not be "
                        "theirs; remove it, or choose another name",
                        file->name, buffer_string(&file->path));
    }
    const char *path = buffer_string(&file->path);
    if (file->path.failed)
        return hst_fail_memory(err);
    file->is_regular = kind != OS_PATH_OTHER && !os_path_is_descriptor(path);
    file->is_unnamed = file->is_regular;
    file->stream = file->is_regular ? open_unnamed(file) : os_file_open(path, "w");
    return file->stream ? HST_OK : fail_to_write(file->name, errno, err);
}

hst_status output_file_open(const char *path, hst_error *err, struct output_file *file)
{
    *file = (struct output_file){ .name = path };
    if (!path || strcmp(path, "-") == 0) {
        os_stream_set_binary(stdout);
        *file = (struct output_file){ .stream = stdout, .name = "standard output" };
        return HST_OK;
    }
    if (path[0] == 0)
        return hst_fail(err, HST_INVALID, "the output file's name is empty");
    hst_status status = open_destination(file, err);
    if (status != HST_OK)
        output_file_fini(file);
    return status;
}

hst_status output_file_check_keeping(struct output_file *file, hst_error *err)
{
    const char *path = buffer_string(&file->path);
    if (file->folder_error)
        return fail_to_write(file->name, file->folder_error, err);
    if (!file->is_unnamed || os_path_kind(path) != OS_PATH_FILE)
        return HST_OK;
    struct buffer old_path = { 0 };
    buffer_printf(&old_path, "%s.old", path);
    const char *paths[] = { path, buffer_string(&old_path) };
    hst_status status = HST_OK;
    for (size_t i = 0; i < COUNT_OF(paths) && status == HST_OK; i++) {
        if (os_path_kind(paths[i]) == OS_PATH_FOLDER)
            status = fail_to_write(paths[i], EISDIR, err);
        else if (os_file_is_pinned(paths[i]))
            status = fail_to_write(paths[i], EACCES, err);
    }
    buffer_fini(&old_path);
    return status;
}

// Copies the bytes between two offsets to the same place in the other file.
static bool copy_range(FILE *from, FILE *to, uint64_t start, uint64_t end)
{
    if (!os_stream_seek(from, start) || !os_stream_seek(to, start))
        return false;
    uint8_t part[COPY_SIZE];
    for (uint64_t offset = start; offset < end; offset += sizeof part) {
        size_t size = end - offset < sizeof part ? (size_t)(end - offset) : sizeof part;
        if (fread(part, 1, size, from) != size || fwrite(part, 1, size, to) != size)
            return false;
    }
    return fflush(to) == 0;
}

// The part past the old end goes first, so that a full disk shows while the old contents are whole.
static bool copy_over(FILE *from, FILE *to)
{
    struct os_file_identity source;
    struct os_file_identity destination;
    if (!os_stream_identify(from, &source) || !os_stream_identify(to, &destination))
        return false;
    uint64_t size = source.size;
    uint64_t old_size = destination.size;
    if (size > old_size && !copy_range(from, to, old_size, size)) {
        int number = errno;
        os_stream_truncate(to, old_size);
        errno = number;
        return false;
    }
    return copy_range(from, to, 0, size < old_size ? size : old_size) &&
           os_stream_truncate(to, size) && os_stream_seek(to, size);
}

// Takes over `copy`, which may be NULL, and makes it the file's stream.
static bool move_into(struct output_file *file, FILE *copy)
{
    if (!copy)
        return false;
    setvbuf(copy, NULL, _IONBF, 0); // so that closing it after a failure writes no more
    bool copied = copy_over(file->stream, copy);
    int number = errno;
    fclose(copied ? file->stream : copy);
    if (copied)
        file->stream = copy;
    errno = number;
    return copied;
}

static FILE *make_named(struct output_file *file, const char *path)
{
    if (os_file_give_name(file->stream, path))
        return file->stream;
    FILE *copy = os_file_create(path);
    if (!copy)
        return NULL;
    os_file_take_attributes(copy, buffer_string(&file->path));
    if (move_into(file, copy))
        return file->stream;
    int number = errno;
    os_file_remove(path);
    errno = number;
    return NULL;
}

// No system puts a file with no name in another's place, so it has a hidden one for a moment.
static hst_status take_place(struct output_file *file, bool keep_old, hst_error *err)
{
    const char *path = buffer_string(&file->path);
    if (os_file_give_name(file->stream, path))
        return HST_OK;
    struct buffer hidden_path = { 0 };
    struct buffer old_path = { 0 };
    buffer_printf(&old_path, "%s.old", path);
    hst_status status = HST_OK;
    if (!make_beside(file, make_named, &hidden_path)) {
        status = fail_to_write(file->name, errno, err);
    } else {
        if (keep_old && !os_file_rename(path, buffer_string(&old_path)))
            status = fail_to_write(buffer_string(&old_path), errno, err);
        else if (!os_file_rename(buffer_string(&hidden_path), path))
            status = fail_to_write(file->name, errno, err);
        if (status != HST_OK)
            os_file_remove(buffer_string(&hidden_path));
    }
    buffer_fini(&hidden_path);
    buffer_fini(&old_path);
    return status;
}

static hst_status overwrite(struct output_file *file, hst_error *err)
{
    const char *path = buffer_string(&file->path);
    if (!os_file_is_writable(path))
        return fail_to_write(file->name, errno, err);
    if (!file->folder_error && os_file_take_attributes(file->stream, path)) {
        hst_status status = take_place(file, false, err);
        // A file that is mounted by itself, as into a container, cannot be renamed over.
        if (status == HST_OK || errno != EBUSY)
            return status;
    }
    return move_into(file, os_file_open_existing(path)) ? HST_OK
                                                        : fail_to_write(file->name, errno, err);
}

enum manner { OVERWRITE, KEEP_OLD, REPLACE_ATOMICALLY };

static hst_status publish(struct output_file *file, enum manner manner, hst_error *err)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return fail_to_write(file->name, errno, err);
    if (!file->is_unnamed)
        return HST_OK;
    file->is_unnamed = false;
    const char *path = buffer_string(&file->path);
    if (os_path_kind(path) != OS_PATH_FILE)
        return take_place(file, false, err);
    if (manner == OVERWRITE)
        return overwrite(file, err);
    os_file_take_attributes(file->stream, path);
    return take_place(file, manner == KEEP_OLD, err);
}

hst_status output_file_publish(struct output_file *file, bool keep_old, hst_error *err)
{
    return publish(file, keep_old ? KEEP_OLD : OVERWRITE, err);
}

static hst_status finish(struct output_file *file, enum manner manner, hst_error *err)
{
    hst_status status = publish(file, manner, err);
    if (file->stream != stdout && fclose(file->stream) != 0 && status == HST_OK)
        status = fail_to_write(file->name, errno, err);
    file->stream = NULL;
    output_file_fini(file);
    return status;
}

hst_status output_file_finish(struct output_file *file, hst_error *err)
{
    return finish(file, OVERWRITE, err);
}

hst_status output_file_finish_atomically(struct output_file *file, hst_error *err)
{
    return finish(file, REPLACE_ATOMICALLY, err);
}

void output_file_fini(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    buffer_fini(&file->path);
    file->stream = NULL;
}
