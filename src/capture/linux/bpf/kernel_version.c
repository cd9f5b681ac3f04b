// From Linux 5.19, hardened usercopy looks up a destination in vmapped memory, such as a BPF ring,
// under vmap_area_lock. A timer that interrupts the lock's holder and reads user memory then spins
// for ever, and so does each processor that wants the lock. The kernel's commit d319f344561d ended
// that in 6.4, 6.3.10 and 6.1.36.
#include "capture/linux/bpf/kernel_version.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "os/file.h"

enum {
    MOST_SIGNATURE_BYTES = 1024,
    FIRST_TRUE_MAJOR = 3, // under `setarch --uname-2.6`, any kernel calls itself 2.6
    FIXED_6_1_PATCH = 36,
    FIXED_6_3_PATCH = 10,
    RHEL_9_4_BUILD = 427,
};

struct version {
    unsigned long major;
    unsigned long minor;
    unsigned long patch;
    unsigned long build; // the distribution's number after the dash
};

static const char *read_number_after(const char *text, char separator, unsigned long *number)
{
    if (text[0] != separator || !isdigit((unsigned char)text[1]))
        return text;
    char *end;
    *number = strtoul(text + 1, &end, 10);
    return end;
}

// A part that is absent is 0.
static struct version parse_version(const char *text)
{
    char *end;
    struct version version = { .major = strtoul(text, &end, 10) };
    text = read_number_after(end, '.', &version.minor);
    text = read_number_after(text, '.', &version.patch);
    read_number_after(text, '-', &version.build);
    return version;
}

static bool is_series(struct version version, unsigned long major, unsigned long minor)
{
    return version.major == major && version.minor == minor;
}

static bool is_before(struct version version, unsigned long major, unsigned long minor)
{
    return version.major < major || (version.major == major && version.minor < minor);
}

// As in "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-4 (2023-08-08)". An epoch such as "1:" may come
// first.
static const char *debian_upstream(const char *build)
{
    static const char label[] = " Debian ";
    const char *found = strstr(build, label);
    if (!found)
        return "";
    const char *package = found + strlen(label);
    const char *after_digits = package + strspn(package, "0123456789");
    return *after_digits == ':' ? after_digits + 1 : package;
}

// As in "Ubuntu 6.2.0-39.40-generic 6.2.16".
static const char *ubuntu_upstream(const char *signature)
{
    const char *last_space = strrchr(signature, ' ');
    return last_space ? last_space + 1 : "";
}

// Debian and Ubuntu keep the release's patch level at 0, and give the true one elsewhere.
static struct version upstream_version(struct kernel_names names)
{
    struct version version = parse_version(names.release);
    const char *const others[] = { debian_upstream(names.build), ubuntu_upstream(names.signature) };
    for (size_t i = 0; version.patch == 0 && i < COUNT_OF(others); i++) {
        struct version other = parse_version(others[i]);
        if (is_series(other, version.major, version.minor))
            version.patch = other.patch;
    }
    return version;
}

static bool is_affected(struct version version)
{
    if (is_series(version, 6, 1))
        return version.patch < FIXED_6_1_PATCH;
    if (is_series(version, 6, 3))
        return version.patch < FIXED_6_3_PATCH;
    return !is_before(version, 5, 19) && is_before(version, 6, 4);
}

// RHEL 9 stays at 5.14 and takes code from later kernels: until 9.4, from the affected ones.
static bool is_in_doubt(struct version version, const char *release)
{
    if (is_series(version, 5, 14) && strstr(release, ".el9"))
        return version.build < RHEL_9_4_BUILD;
    return version.major < FIRST_TRUE_MAJOR;
}

hst_status kernel_version_check(struct kernel_names names, hst_error *err)
{
    struct version version = upstream_version(names);
    if (is_affected(version))
        return hst_fail(err, HST_UNSUPPORTED,
                        "a bug in Linux %lu.%lu.%lu can freeze the machine when BPF reads a stack; "
                        "it is fixed in 6.1.36, 6.3.10 and 6.4",
                        version.major, version.minor, version.patch);
    if (is_in_doubt(version, names.release))
        return hst_fail(err, HST_UNSUPPORTED,
                        "Linux %s may have the bug of 5.19 to 6.3 that can freeze the machine when "
                        "BPF reads a stack",
                        names.release);
    return HST_OK;
}

hst_status kernel_version_check_running(hst_error *err)
{
    struct utsname system = { 0 };
    uname(&system);
    struct buffer signature = { 0 };
    (void)os_file_read("/proc/version_signature", MOST_SIGNATURE_BYTES, NULL, &signature);
    struct kernel_names names = { system.release, system.version, buffer_string(&signature) };
    hst_status status = kernel_version_check(names, err);
    buffer_fini(&signature);
    return status;
}

bool kernel_version_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system;
    return uname(&system) == 0 && !is_before(parse_version(system.release), major, minor);
}
