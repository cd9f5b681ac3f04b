// The parts of the kernel's interface that we use and that older headers lack. A build against
// such headers still uses them wherever the running kernel has them. The oldest that we build with
// are RHEL 7's; `make test-toolchains` tries them.
#pragma once

// These come first, so that a name below can stand in for an enumerator of theirs.
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

// From number 424 on, a call has the same number on every processor that we sample.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
struct open_how {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};
#define RESOLVE_NO_MAGICLINKS 0x02
#define RESOLVE_NO_SYMLINKS 0x04
#define RESOLVE_IN_ROOT 0x10
#endif

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif
#ifndef CAP_BPF
#define CAP_BPF 39
#endif

#ifndef PTRACE_EVENT_STOP
#define PTRACE_EVENT_STOP 128
#endif

#ifndef BPF_BTF_GET_FD_BY_ID
#define BPF_BTF_GET_FD_BY_ID 19
#endif
#ifndef BPF_BTF_GET_NEXT_ID
#define BPF_BTF_GET_NEXT_ID 23
#endif
#ifndef BPF_MAP_FREEZE
#define BPF_MAP_FREEZE 22
#endif
#ifndef BPF_MAP_TYPE_RINGBUF
#define BPF_MAP_TYPE_RINGBUF 27
#endif
#ifndef BPF_PROG_TYPE_RAW_TRACEPOINT
#define BPF_PROG_TYPE_RAW_TRACEPOINT 17
#endif
#ifndef BPF_FUNC_probe_read_kernel
#define BPF_FUNC_probe_read_kernel 113
#endif
#ifndef BPF_TRACE_ITER
#define BPF_TRACE_ITER 28
#endif
#ifndef BPF_PSEUDO_MAP_VALUE
#define BPF_PSEUDO_MAP_VALUE 2
#endif
#ifndef BPF_F_RDONLY_PROG
#define BPF_F_RDONLY_PROG (1U << 7)
#endif
#ifndef BPF_RINGBUF_BUSY_BIT
#define BPF_RINGBUF_BUSY_BIT (1U << 31)
#endif
#ifndef BPF_RINGBUF_HDR_SZ
#define BPF_RINGBUF_HDR_SZ 8
#endif

// The member `test` of union bpf_attr, as far as the context that Linux 5.2 added.
struct bpf_test_request {
    uint32_t prog_fd;
    uint32_t retval;
    uint32_t data_size_in;
    uint32_t data_size_out;
    uint64_t data_in;
    uint64_t data_out;
    uint32_t repeat;
    uint32_t duration;
    uint32_t ctx_size_in;
    uint32_t ctx_size_out;
    uint64_t ctx_in;
    uint64_t ctx_out;
};

// struct bpf_btf_info, with the name that Linux 5.11 added.
struct bpf_btf_description {
    uint64_t btf;
    uint32_t btf_size;
    uint32_t id;
    uint64_t name;
    uint32_t name_len;
    uint32_t kernel_btf;
};

// struct bpf_prog_info, up to the count that Linux 5.12 added. The kernel wants the rest zeroed.
struct bpf_program_description {
    uint64_t earlier_fields[26];
    uint64_t recursion_misses;
};

// Bit fields of struct perf_event_attr, by their place in the word that follows `read_format`.
enum perf_attr_bit {
    PERF_ATTR_BIT_BUILD_ID = 34,       // Linux 5.12
    PERF_ATTR_BIT_INHERIT_THREAD = 35, // Linux 5.13
};

enum { PERF_ATTR_BITS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t) };

static inline bool perf_attr_has(const struct perf_event_attr *attr, enum perf_attr_bit bit)
{
    const uint8_t *bits = (const uint8_t *)attr + PERF_ATTR_BITS_OFFSET;
    return bits[bit / 8] >> bit % 8 & 1;
}

static inline void perf_attr_set(struct perf_event_attr *attr, enum perf_attr_bit bit, bool is_on)
{
    uint8_t *bits = (uint8_t *)attr + PERF_ATTR_BITS_OFFSET;
    uint8_t mask = (uint8_t)(1U << bit % 8);
    bits[bit / 8] = is_on ? bits[bit / 8] | mask : bits[bit / 8] & (uint8_t)~mask;
}

// struct procmap_query and PROCMAP_QUERY of Linux 6.11: one mapping, from /proc/PID/maps.
struct mapping_query {
    uint64_t size;
    uint64_t query_flags;
    uint64_t query_addr;
    uint64_t vma_start;
    uint64_t vma_end;
    uint64_t vma_flags;
    uint64_t vma_page_size;
    uint64_t vma_offset;
    uint64_t inode;
    uint32_t dev_major;
    uint32_t dev_minor;
    uint32_t vma_name_size;
    uint32_t build_id_size;
    uint64_t vma_name_addr;
    uint64_t build_id_addr;
};

#define MAPPING_QUERY _IOWR('f', 17, struct mapping_query)
enum { MAPPING_QUERY_EXECUTABLE = 0x04 };
