// Fuzzes the readers of /proc's text, in which a target chooses the names and the paths.
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/linux/maps.h"
#include "capture/linux/proc.h"
#include "capture/linux/remote_stack.h"
#include "os/linux/rights.h"
#include "symbols/kernel.h"

static void read_as_text(char *text, size_t size)
{
    struct proc_status status;
    proc_parse_status(text, &status);
    struct rights rights = { 0 };
    rights_parse(text, &rights);
    vector_fini(&rights.groups);
    remote_parse_system_call(text, ARCH_X86_64, &(struct registers){ 0 });
    remote_parse_system_call(text, ARCH_X86, &(struct registers){ 0 });
    struct mapping mapping;
    while (maps_next(&text, &mapping))
        assert(mapping.start_addr < mapping.end_addr && strlen(mapping.path) < size);
}

static void read_as_file(int fd)
{
    struct proc_stat stat;
    if (proc_reread_stat(fd, &stat))
        assert(strlen(stat.name) < sizeof stat.name);
    struct proc_schedule schedule;
    proc_reread_schedule(fd, &schedule);

    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kernel_symbols *symbols = kernel_symbols_open(path, NULL);
    struct resolved_address resolved;
    for (uint64_t offset = 0; offset < 0x400; offset += 0x40) {
        uint64_t runtime_addr = UINT64_C(0xffffffff81000000) + offset;
        kernel_symbols_resolve(symbols, runtime_addr, &resolved);
        assert(resolved.function_addr <= runtime_addr);
    }
    kernel_symbols_free(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = { 0 };
    buffer_add(&text, data, size);
    buffer_add_byte(&text, '\0');
    if (!text.failed)
        read_as_text((char *)text.data, size);
    buffer_fini(&text);

    int fd = memfd_create("proc", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, data, size) == (ssize_t)size)
        read_as_file(fd);
    if (fd >= 0)
        close(fd);
    return 0;
}
