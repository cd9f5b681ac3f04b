// flood COUNT SECONDS
// Makes COUNT executable mappings each of its own file, of a file that is no program and of no
// file. Then it works, with a page fault now and then.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

KEPT void after_flood(double seconds)
{
    for (double spent = 0; spent < seconds; spent += 0.0005) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = 1;
        munmap(page, 1);
        spend(0.0005);
    }
}

int main(int argc, char **argv)
{
    int program = open("/proc/self/exe", O_RDONLY);
    int data = open("data", O_RDWR | O_CREAT, 0644);
    if (ftruncate(data, 1 << 20) != 0)
        return 1;
    for (int i = 0; i < argument(argc, argv, 1, 0); i++) {
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0);
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, data, i % 16 * 65536);
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    after_flood(argument(argc, argv, 2, 0));
    return 0;
}
