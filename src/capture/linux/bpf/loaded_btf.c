// The kernel lists its own BTF among those that programs have loaded, nearly always as the first.
#include "capture/linux/bpf/loaded_btf.h"

#include <unistd.h>

#include "os/linux/kernel_abi.h"

enum { MAX_OBJECTS_VISITED = 4096, MAX_NAME_SIZE = 64 };

// The kernel lists it only once the verifier has run, which may not have happened since boot.
static void run_verifier(void)
{
    const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
                                            { .code = BPF_JMP | BPF_EXIT } };
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)return_zero;
    request.insn_cnt = COUNT_OF(return_zero);
    request.license = (uintptr_t) "Dual MIT/GPL";
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
    if (fd >= 0)
        close(fd);
}

static bool describe(int fd, struct bpf_btf_description *description)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.info.bpf_fd = (uint32_t)fd;
    request.info.info_len = sizeof *description;
    request.info.info = (uintptr_t)description;
    return syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof request) == 0;
}

// 0 for the BTF of a module or of a program.
static uint32_t size_if_vmlinux(int fd)
{
    char name[MAX_NAME_SIZE] = "";
    struct bpf_btf_description description = { .name = (uintptr_t)name, .name_len = sizeof name };
    bool is_vmlinux =
        describe(fd, &description) && description.kernel_btf && strcmp(name, "vmlinux") == 0;
    return is_vmlinux ? description.btf_size : 0;
}

static bool copy_types(int fd, uint32_t size, struct buffer *out)
{
    struct bpf_btf_description description = { .btf = (uintptr_t)buffer_reserve(out, size),
                                               .btf_size = size };
    if (!description.btf || !describe(fd, &description))
        return false;
    out->size += size;
    return true;
}

static bool advance_to_next(uint32_t *id)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.start_id = *id;
    if (syscall(SYS_bpf, BPF_BTF_GET_NEXT_ID, &request, sizeof request) != 0)
        return false;
    *id = request.next_id;
    return true;
}

bool loaded_btf_read(struct buffer *out)
{
    run_verifier();
    uint32_t id = 0;
    for (unsigned visited = 0; visited < MAX_OBJECTS_VISITED && advance_to_next(&id); visited++) {
        // This request is nothing but the id.
        int fd = (int)syscall(SYS_bpf, BPF_BTF_GET_FD_BY_ID, &id, sizeof id);
        if (fd < 0)
            continue;
        uint32_t size = size_if_vmlinux(fd);
        bool is_read = size > 0 && (!out || copy_types(fd, size, out));
        close(fd);
        if (size > 0)
            return is_read;
    }
    return false;
}
