// Runs generated code until the file named by its argument exists, and only then writes its perf
// map.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// mov ecx, 1000000; again: dec ecx; jnz again; ret
static const unsigned char LOOP[] = { 0xb9, 0x40, 0x42, 0x0f, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3 };

int main(int argc, char **argv)
{
    void *code = mmap(NULL, sizeof LOOP, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || code == MAP_FAILED)
        return 2;
    memcpy(code, LOOP, sizeof LOOP);
    while (access(argv[1], F_OK) != 0)
        ((void (*)(void))code)();

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx named_late\n", (unsigned long)code, sizeof LOOP);
    fclose(map);
    puts(path);
    return 0;
}
