// Runs a tiny BPF program that formats an address with the kernel's own "%pS", which gives
// NAME+0xOFFSET/0xSIZE. The program is attached to nothing, and runs only when we call it.
#include "symbols/kernel_lookup.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "os/linux/kernel_abi.h"

// BPF_FUNC_snprintf, which older headers lack.
enum { HELPER_SNPRINTF = 165, TEXT_SIZE = 640 };

static const char format[8] = "%pS";

struct kernel_lookup {
    int format_map;
    int text_map;
    int program;
    char text[TEXT_SIZE];
};

// The kernel refuses a request unless all the bytes that it does not use are zero.
#define ZEROED_REQUEST(name)                                                                       \
    union bpf_attr name;                                                                           \
    memset(&(name), 0, sizeof(name))

static int call_bpf(int command, union bpf_attr *request)
{
    return (int)syscall(SYS_bpf, command, request, sizeof *request);
}

static int make_map(uint32_t value_size, uint32_t flags)
{
    ZEROED_REQUEST(request);
    request.map_type = BPF_MAP_TYPE_ARRAY;
    request.key_size = sizeof(uint32_t);
    request.value_size = value_size;
    request.max_entries = 1;
    request.map_flags = flags;
    return call_bpf(BPF_MAP_CREATE, &request);
}

static bool transfer_value(int command, int map, const void *value)
{
    uint32_t key = 0;
    ZEROED_REQUEST(request);
    request.map_fd = (uint32_t)map;
    request.key = (uintptr_t)&key;
    request.value = (uintptr_t)value;
    return call_bpf(command, &request) == 0;
}

// The verifier accepts a format only from a map that can no longer change.
static bool store_format(int map)
{
    ZEROED_REQUEST(request);
    request.map_fd = (uint32_t)map;
    return transfer_value(BPF_MAP_UPDATE_ELEM, map, format) &&
           call_bpf(BPF_MAP_FREEZE, &request) == 0;
}

static int load_program(const struct kernel_lookup *lookup)
{
    enum { LOAD_WIDE = BPF_LD | BPF_DW, MOVE = BPF_ALU64 | BPF_MOV, SLOT = -8 };
    // snprintf(text, TEXT_SIZE, format, &first_argument, 8)
    const struct bpf_insn instructions[] = {
        { BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0 },
        { BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, SLOT, 0 },
        { LOAD_WIDE, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, lookup->text_map },
        { 0 },
        { MOVE, BPF_REG_2, 0, 0, TEXT_SIZE },
        { LOAD_WIDE, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, lookup->format_map },
        { 0 },
        { MOVE | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0 },
        { BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, SLOT },
        { MOVE, BPF_REG_5, 0, 0, sizeof(uint64_t) },
        { BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_SNPRINTF },
        { BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
    };
    ZEROED_REQUEST(request);
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)instructions;
    request.insn_cnt = COUNT_OF(instructions);
    request.license = (uintptr_t) "Dual MIT/GPL";
    return call_bpf(BPF_PROG_LOAD, &request);
}

static bool format_address(struct kernel_lookup *lookup, uint64_t runtime_addr)
{
    struct bpf_test_request request = { .prog_fd = (uint32_t)lookup->program,
                                        .ctx_in = (uintptr_t)&runtime_addr,
                                        .ctx_size_in = sizeof runtime_addr };
    return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) == 0 &&
           request.retval > 0 && request.retval <= TEXT_SIZE &&
           transfer_value(BPF_MAP_LOOKUP_ELEM, lookup->text_map, lookup->text);
}

struct kernel_lookup *kernel_lookup_new(void)
{
    struct kernel_lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return NULL;
    lookup->format_map = make_map(sizeof format, BPF_F_RDONLY_PROG);
    lookup->text_map = make_map(TEXT_SIZE, 0);
    lookup->program = store_format(lookup->format_map) ? load_program(lookup) : -1;
    if (lookup->program >= 0 && format_address(lookup, 0))
        return lookup;
    kernel_lookup_free(lookup);
    return NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
    if (!lookup)
        return;
    const int descriptors[] = { lookup->program, lookup->text_map, lookup->format_map };
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    free(lookup);
}

const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t runtime_addr,
                               uint64_t *start_addr, bool *is_built_in)
{
    // An address with no symbol comes back as a bare number.
    char *plus = format_address(lookup, runtime_addr) ? strchr(lookup->text, '+') : NULL;
    if (!plus)
        return NULL;
    // A module's name follows in brackets. BPF programs and trampolines have only their prefix.
    *is_built_in = !strchr(plus, '[') && !text_starts_with(lookup->text, "bpf_");
    *plus = 0;
    *start_addr = runtime_addr - strtoull(plus + 1, NULL, 16);
    return lookup->text;
}
