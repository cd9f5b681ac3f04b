// Reads a program's file to see whether macOS will let us into it.
#include "capture/macos/attach_restrictions.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/macho_format.h"
#include "image/macho_signature.h"

static void set_both(struct attach_restrictions *restrictions, enum restriction restriction)
{
    restrictions->to_insertion = restrictions->to_attaching = restriction;
}

static void judge_slice(struct bytes slice, struct attach_restrictions *restrictions)
{
    struct cursor c = cursor_over(slice);
    struct macho_header header = macho_read_header(&c);
    struct macho_signature signature = macho_read_signature(slice);
    set_both(restrictions, RESTRICTION_NONE);
    if (signature.platform) {
        set_both(restrictions, RESTRICTION_SYSTEM);
    } else if (signature.hardened && !signature.allows_debuggers) {
        set_both(restrictions, RESTRICTION_HARDENED);
    } else if (signature.restricted || signature.library_validation ||
               (signature.hardened && !signature.allows_insertion)) {
        restrictions->to_insertion = RESTRICTION_HARDENED;
    } else if (header.cpu_type == MACHO_CPU_ARM64 &&
               (header.cpu_subtype & MACHO_SUBTYPE_MASK) == MACHO_SUBTYPE_ARM64E) {
        restrictions->to_insertion = RESTRICTION_ARM64E;
    }
}

// The kernel may pick any part for our processor, so all of them must be free of restrictions.
static void judge_file(struct bytes file, enum arch arch, struct attach_restrictions *restrictions)
{
    struct bytes slices[MACHO_MAX_SLICES];
    size_t count = macho_slices(file, slices);
    for (size_t i = 0; i < count; i++) {
        struct cursor c = cursor_over(slices[i]);
        enum arch found = macho_arch(macho_read_header(&c));
        if (found == arch) {
            judge_slice(slices[i], restrictions);
            if (restrictions->to_insertion != RESTRICTION_NONE)
                return;
        } else if (found != ARCH_UNKNOWN && restrictions->to_insertion == RESTRICTION_UNREADABLE) {
            set_both(restrictions, RESTRICTION_OTHER_PROCESSOR);
        }
    }
}

static void read_interpreter(struct bytes script, char interpreter[RESTRICTION_PATH_SIZE])
{
    size_t offset = strlen("#!"), length = 0;
    while (offset < script.size && (script.data[offset] == ' ' || script.data[offset] == '\t'))
        offset++;
    while (offset < script.size && script.data[offset] > ' ' && length + 1 < RESTRICTION_PATH_SIZE)
        interpreter[length++] = (char)script.data[offset++];
    interpreter[length] = 0;
}

// Gives true for a script, whose interpreter must be judged instead.
static bool judge_path(const char *path, enum arch arch, struct attach_restrictions *restrictions)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct bytes file = { NULL, (size_t)status.st_size };
    void *mapped = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (mapped == MAP_FAILED)
        return false;
    file.data = mapped;
    // macOS does not run a script whose interpreter is a script.
    bool is_script = path != restrictions->interpreter && bytes_start_with(file, "#!", 2);
    if (is_script)
        read_interpreter(file, restrictions->interpreter);
    else
        judge_file(file, arch, restrictions);
    if (restrictions->to_insertion == RESTRICTION_NONE && (status.st_mode & (S_ISUID | S_ISGID)))
        restrictions->to_insertion = RESTRICTION_SET_ID;
    munmap(mapped, file.size);
    return is_script;
}

void attach_restrictions_find(const char *path, enum arch arch,
                              struct attach_restrictions *restrictions)
{
    set_both(restrictions, RESTRICTION_UNREADABLE);
    restrictions->interpreter[0] = 0;
    if (judge_path(path, arch, restrictions))
        judge_path(restrictions->interpreter, arch, restrictions);
}

const char *restriction_explain(enum restriction restriction)
{
    switch (restriction) {
    case RESTRICTION_SYSTEM:
        return "it is part of macOS, which System Integrity Protection closes to profilers.\n"
               "Profile the program that it would start, or a build of it from Homebrew or your "
               "own";
    case RESTRICTION_SET_ID:
        return "it is set-user-ID or set-group-ID, so dyld will not load our library into it.\n"
               "Start it yourself, and attach with 'sudo hotstack record -p PID'";
    case RESTRICTION_HARDENED:
        return "it is signed with the hardened runtime or another restriction, which keeps "
               "profilers out.\nProfile a copy that is signed without: codesign --force --sign - "
               "COPY";
    case RESTRICTION_ARM64E:
        return "it is built for arm64e, and cannot load our arm64 library.\n"
               "Build it for arm64, or start it yourself and attach with -p";
    case RESTRICTION_OTHER_PROCESSOR:
        return "it is built for another processor; Rosetta runs translated code, which cannot be "
               "unwound or named.\nBuild it for this Mac's own processor";
    case RESTRICTION_UNREADABLE:
        return "it cannot be read, or is neither a Mach-O program nor a script that starts with #!";
    default:
        return "macOS refused";
    }
}
