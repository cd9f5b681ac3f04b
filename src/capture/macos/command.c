// Launches a command with our library inserted.
#include "capture/macos/command.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/map.h"
#include "capture/macos/variables.h"
#include "os/output_file.h"
#include "os/posix/system.h"
#include "os/process.h"

extern char **environ; // macOS's headers lack it

static hst_status check_program(const char *name, enum arch arch, hst_error *err)
{
    struct buffer path = { 0 };
    struct attach_restrictions restrictions = { RESTRICTION_NONE };
    if (os_find_program(name, X_OK, &path)) // if not, the launch will say why
        attach_restrictions_find(buffer_string(&path), arch, &restrictions);
    const char *cause = restriction_explain(restrictions.to_insertion);
    hst_status status = path.failed ? hst_fail_memory(err) : HST_OK;
    if (restrictions.to_insertion != RESTRICTION_NONE && restrictions.interpreter[0])
        status = hst_fail(err, HST_DENIED, "cannot profile %s, the interpreter of %s: %s",
                          restrictions.interpreter, name, cause);
    else if (restrictions.to_insertion != RESTRICTION_NONE)
        status = hst_fail(err, HST_DENIED, "cannot profile %s: %s", buffer_string(&path), cause);
    buffer_fini(&path);
    return status;
}

static bool holds_library(const char *path)
{
    struct os_mapping mapping = { 0 };
    bool same = os_file_map(NULL, path, NULL, &mapping) == HST_OK &&
                mapping.bytes.size == inserted_library_size &&
                bytes_start_with(mapping.bytes, inserted_library, inserted_library_size);
    os_file_unmap(&mapping);
    return same;
}

// The file is never removed, since a child that is just starting would die without it. It is
// replaced whole, since macOS remembers the signature of a file that it has once loaded.
static hst_status write_library(const char *folder, hst_error *err, struct insertion *insertion)
{
    struct buffer absolute = { 0 };
    if (!os_folder_make(folder) || !os_path_absolute(folder, &absolute)) {
        buffer_fini(&absolute);
        return hst_fail_errno(err, errno, folder);
    }
    int length =
        snprintf(insertion->library, sizeof insertion->library, "%s/inserted-%016" PRIx64 ".dylib",
                 buffer_string(&absolute), hash_bytes(inserted_library, inserted_library_size));
    buffer_fini(&absolute);
    if (length < 0 || (size_t)length >= sizeof insertion->library ||
        strchr(insertion->library, ':'))
        return hst_fail(err, HST_INVALID, "%s: dyld takes no path this long, or with a colon",
                        folder);
    if (holds_library(insertion->library))
        return HST_OK;

    struct output_file file = { 0 };
    hst_status status = output_file_open(insertion->library, err, &file);
    if (status == HST_OK) {
        fwrite(inserted_library, 1, inserted_library_size, file.stream);
        status = output_file_finish(&file, err);
    }
    output_file_fini(&file);
    return status;
}

// In the user's cache, or failing that among the user's own temporary files.
static hst_status install_library(hst_error *err, struct insertion *insertion)
{
    struct buffer folder = { 0 };
    hst_status status = hst_fail(err, HST_IO, "no folder for our library: set HOME or TMPDIR");
    if (os_cache_folder(&folder))
        status = write_library(buffer_string(&folder), err, insertion);
    folder.size = 0;
    if (status != HST_OK && os_environment("TMPDIR", &folder)) {
        buffer_add_string(&folder, "/hotstack");
        status = write_library(buffer_string(&folder), err, insertion);
    }
    buffer_fini(&folder);
    return status;
}

hst_status launch_with_library(const struct source_options *options, enum arch arch,
                               const char receive_port[SERVICE_NAME_SIZE], hst_error *err,
                               struct launch *launch)
{
    struct insertion insertion;
    snprintf(insertion.receive_port, sizeof insertion.receive_port, "%s", receive_port);
    hst_status status = check_program(options->command[0], arch, err);
    if (status == HST_OK)
        status = install_library(err, &insertion);
    if (status != HST_OK)
        return status;

    struct inserting_environment environment;
    if (!variables_add(&insertion, environ, &environment))
        return hst_fail(err, HST_LIMIT, "the environment is too large to add our library to");
    status = launch_hold(options, environment.variables, err, launch);
    return status == HST_OK ? launch_release(launch, err) : status;
}
