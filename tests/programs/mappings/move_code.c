// move_code HOW SECONDS
// Moves the pages of its own functions to other memory at the same address, and works there. HOW
// is:
//   protect   anonymous memory that is made executable once it is filled
//   writable  anonymous memory that is executable from the start, and is filled a while later
//   memfd     a file in memory, as with hugetlbfs
//   patched   as protect, but with other code in place of `replaced`, which it then calls
//   whole     as protect, for every segment, so that no mapping names the file
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define PAGE 65536 // no smaller than the system's
#define MOVED __attribute__((section("moved"), aligned(PAGE)))

extern char __start_moved[], __stop_moved[], __ehdr_start[], _end[];

MOVED KEPT void inner(double seconds)
{
    spend(seconds);
}

MOVED KEPT void outer(double seconds)
{
    inner(seconds);
}

MOVED KEPT void replaced(volatile long *count)
{
    *count = 0;
}

MOVED KEPT void replacement(volatile long *count)
{
    while (*count > 0)
        --*count;
}

MOVED KEPT void last(void)
{
}

static char *anonymous(char *at, size_t size, int protection)
{
    return mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

static void move_every_segment(void)
{
    struct {
        uintptr_t start, end;
        char rights[5];
    } parts[32];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (count < 32 && fscanf(maps, "%lx-%lx %4s%*[^\n]", &parts[count].start, &parts[count].end,
                                parts[count].rights) == 3)
        count += parts[count].start >= (uintptr_t)__ehdr_start &&
                 parts[count].start < (uintptr_t)_end && parts[count].rights[0] == 'r';
    for (int i = 0; i < count; i++) {
        size_t size = parts[i].end - parts[i].start;
        int protection = PROT_READ | PROT_WRITE | (parts[i].rights[2] == 'x' ? PROT_EXEC : 0);
        char *copy = memcpy(anonymous(NULL, size, protection), (char *)parts[i].start, size);
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, parts[i].start);
        if (protection & PROT_EXEC)
            mprotect((char *)parts[i].start, size, PROT_READ | PROT_EXEC);
    }
}

static void move(const char *how)
{
    char *start = __start_moved;
    size_t size = (char *)last - start;
    char *saved = memcpy(malloc(size), start, size);
    if (strcmp(how, "patched") == 0)
        memcpy(saved + ((char *)replaced - start), (char *)replacement, 128);
    if (strcmp(how, "memfd") == 0) {
        int fd = memfd_create("text", 0);
        if (write(fd, saved, size) == (ssize_t)size)
            mmap(start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
        close(fd);
    } else if (strcmp(how, "writable") == 0) {
        anonymous(start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
        spend(0.02);
        memcpy(start, saved, size);
    } else {
        memcpy(anonymous(start, size, PROT_READ | PROT_WRITE), saved, size);
        mprotect(start, size, PROT_READ | PROT_EXEC);
    }
    __builtin___clear_cache(start, start + size);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "whole") == 0)
        move_every_segment();
    else
        move(argv[1]);
    printf("%d\n", getpid());
    fflush(stdout);
    volatile long count = 30000000;
    void (*volatile call)(volatile long *) = replaced;
    call(&count);
    outer(argument(argc, argv, 2, 0));
    return 0;
}
