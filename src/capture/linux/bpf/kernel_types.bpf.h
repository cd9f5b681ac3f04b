// The little that the BPF program knows of the kernel. It needs no kernel or system header: the
// loader tells it where each field is.
#pragma once

#include <stdbool.h>

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef __u8 uint8_t;
typedef __u32 uint32_t;
typedef __u64 uint64_t;
typedef __s32 int32_t;
typedef __s64 int64_t;

// From <linux/bpf.h>.
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27
};
enum { BPF_F_MMAPABLE = 1 << 10, BPF_ANY = 0 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2, BPF_RB_AVAIL_DATA = 0 };

struct bpf_dynptr {
    __u64 opaque[2];
};

// From the kernel's <linux/sched.h>.
enum { PF_EXITING = 0x4, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000, TASK_RUNNING = 0 };
enum { TASK_DEAD = 0x80 };

struct upid {
    int nr;
    __u64 ns;
};

#include <bpf/bpf_helpers.h>

#include "capture/linux/bpf/protocol.h"

const volatile struct sampler_settings settings SEC(".rodata.settings") = { 0 };

// A compiler may rewrite a comparison so that the verifier learns nothing from it. Not this one.
#define CLAMP(value, limit)                                                                        \
    __asm__ volatile("if %0 <= %1 goto +1\n %0 = %1" : "+r"(value) : "i"(limit))

// Each gives 0 if the address is bad, as it is behind a null pointer.
static __always_inline __u64 read_word(__u64 addr)
{
    __u64 value;
    bpf_probe_read_kernel(&value, sizeof value, (const void *)addr);
    return value;
}

static __always_inline __u64 word_field(__u64 object, enum kernel_field field)
{
    return read_word(object + settings.offsets[field]);
}

static __always_inline __u32 int_field(__u64 object, enum kernel_field field)
{
    __u32 value;
    bpf_probe_read_kernel(&value, sizeof value, (const void *)(object + settings.offsets[field]));
    return value;
}

// For a pointer whose type the verifier knows, a plain load does the same with no call. Not for a
// field that is a pointer: the verifier then searches all the kernel's types, which takes 1.5 ms.
#define TYPED_FIELD(type, object, field)                                                           \
    (*(type *)((const char *)(object) + settings.offsets[field]))
