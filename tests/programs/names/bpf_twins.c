// Runs two BPF programs in turn, which the kernel is likely to put at the same address. They are
// attached to nothing. Exits with 77 if they cannot be loaded.
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LENGTH = 200, UNAVAILABLE = 77, SETTLE_US = 600000 };

static int load(const char *name)
{
    static struct bpf_insn code[LENGTH] = { { .code = BPF_ALU64 | BPF_MOV } };
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL, .imm = 7 };
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insns = (uintptr_t)code;
    request.insn_cnt = LENGTH;
    request.license = (uintptr_t) "MIT";
    strcpy(request.prog_name, name);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

static inline __attribute__((always_inline)) void run(const char *name)
{
    static char packet[64];
    int program = load(name);
    if (program < 0)
        _exit(UNAVAILABLE);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.test.prog_fd = (uint32_t)program;
    request.test.data_in = (uintptr_t)packet;
    request.test.data_size_in = sizeof packet;
    request.test.repeat = 10000;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
        syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request);
    usleep(SETTLE_US);
    close(program);
}

__attribute__((noinline)) void run_first(void)
{
    run("first");
}

__attribute__((noinline)) void run_second(void)
{
    run("second");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return load("probe") < 0 ? UNAVAILABLE : 0;
    run_first();
    usleep(SETTLE_US / 3);
    run_second();
    return 0;
}
