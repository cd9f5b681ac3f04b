// jit: makes new code 200 times a second for ever, as a JIT with a code cache of 1 MB would. It
// lists each piece in a perf map under a new name, and runs it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_SIZE = 1 << 20, ALIGNMENT = 64, MOST_PADDING = 8, STEPS = 1000000, REST_US = 4000 };

typedef void spin_function(uint64_t steps);

__attribute__((noinline, used, section("model"))) static void spin(uint64_t steps)
{
    while (steps--)
        __asm__ volatile("");
}

// The linker makes these.
extern const char model_start[] __asm__("__start_model");
extern const char model_end[] __asm__("__stop_model");

int main(void)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char *cache = mmap(NULL, CACHE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || cache == MAP_FAILED)
        return 1;
    size_t model_size = (uintptr_t)model_end - (uintptr_t)model_start;
    size_t offset = 0;
    for (unsigned long number = 0;; number++) {
        size_t size = (model_size / ALIGNMENT + 1 + (size_t)random() % MOST_PADDING) * ALIGNMENT;
        if (offset + size > CACHE_SIZE)
            offset = 0;
        char *code = memcpy(cache + offset, model_start, model_size);
        offset += size;
        __builtin___clear_cache(code, code + model_size);
        fprintf(map, "%lx %zx function_%lu\n", (unsigned long)code, size, number);
        fflush(map);
        ((spin_function *)code)(STEPS);
        usleep(REST_US);
    }
}
