/* Tells hotstack what a program is doing. For C and C++, with no library to link.
 *
 *     hst_span_begin("request");    spans nest, and end on the thread that began them
 *     hst_span_end();
 *     hst_mark("cache full");       a moment
 *     hst_sampling_pause();         for the whole process; these two do not nest
 *     hst_sampling_resume();
 *
 * Any thread may call them, in a signal handler too. They never wait, and names are copied.
 * Define HST_MARKS_DISABLE to compile them out. docs/spans.md has the rest.
 */
#ifndef HOTSTACK_MARKS_H
#define HOTSTACK_MARKS_H

#include <stddef.h>
#include <stdint.h>

/* Only the five functions at the end are for programs to use.
 *
 * Each program or library has an anchor, in a section that hotstack looks for. It leads to a
 * segment of shared memory, which hotstack maps too, and so can still read once the process has
 * gone. Forked children share their parent's. Both have one layout for 32 and 64 bits. */

#define HST_MARKS_MAGIC UINT64_C(0x31736b72616d7468) /* its last byte is the version */
#define HST_MARKS_FILE_NAME "hotstack-marks"

enum {
    HST_MARKS_NAME_SIZE = 103,
    HST_MARKS_THREAD_RINGS = 8, /* a thread's id picks one */
    HST_MARKS_PAUSE_RING = HST_MARKS_THREAD_RINGS,
    HST_MARKS_RINGS = HST_MARKS_THREAD_RINGS + 1,
    HST_MARKS_RING_RECORDS = 8192,
    /* A profiler needs a moment to find a new program, so its first calls are kept, and some more
     * are counted. If no profiler has come by then, the calls turn themselves off. */
    HST_MARKS_FIRST_RECORDS = 2048,
    HST_MARKS_COUNTED_DROPS = 16384
};

enum { HST_MARKS_BEGIN = 1, HST_MARKS_END, HST_MARKS_MARK, HST_MARKS_PAUSE, HST_MARKS_RESUME };

struct hst_marks_record {
    uint32_t sequence; /* its position plus 1, once the rest is written */
    uint32_t drops;    /* the ring's two counts of them, added */
    uint64_t time_ns;
    uint32_t pid;
    uint32_t tid;
    uint8_t kind;
    char name[HST_MARKS_NAME_SIZE]; /* with no terminator if it was cut */
};

struct hst_marks_ring {
    uint32_t head;
    uint32_t tail;          /* the profiler's */
    uint32_t dropped_names; /* beginnings and marks */
    uint32_t dropped_others;
    uint32_t padding[28];
};

struct hst_marks_segment {
    uint64_t magic;
    uint64_t created_ns;
    uint64_t reader; /* the profiler's name for it; 0 if there has been none */
    uint32_t is_off;
    uint32_t lease_end;    /* in the units of hst_marks_lease_time; the profiler keeps it ahead */
    uint32_t unload_count; /* a library may come back, at the same address, with another segment */
    uint32_t padding[23];
    struct hst_marks_ring rings[HST_MARKS_RINGS];
    struct hst_marks_record records[HST_MARKS_RINGS][HST_MARKS_RING_RECORDS];
};

struct hst_marks_anchor {
    uint64_t magic; /* once the next two are set */
    uint64_t segment_addr;
    uint64_t handle;     /* the segment's descriptor on Linux, or its handle on Windows */
    uint64_t last_pause; /* twice the time of the latest pause or resume, plus 1 for a pause */
    union {
        const uint32_t *is_off;
        uint64_t padding;
    } gate;
    uint32_t pid;
    uint32_t is_closed; /* there is no segment, or no longer */
    uint32_t padding[4];
};

/* About a quarter of a second. */
static inline uint32_t hst_marks_lease_time(uint64_t time_ns)
{
    return (time_ns >> 28) & UINT32_MAX;
}

/* Ids on Windows are multiples of 4. */
static inline uint32_t hst_marks_ring_of(uint32_t tid)
{
    return (tid ^ tid >> 3) % HST_MARKS_THREAD_RINGS;
}

#if !defined(HST_MARKS_DISABLE) &&                                                                 \
    (defined(_WIN32) || defined(__APPLE__) ||                                                      \
     (defined(__linux__) && (defined(__i386__) || (defined(__LP64__) && (defined(__x86_64__) ||    \
                                                                         defined(__aarch64__))))))

#include <errno.h>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define HST_MARKS_OUT_OF_LINE static __declspec(noinline)
#define HST_MARKS_LOAD(place) (*(const volatile uint32_t *)(place))
#define HST_MARKS_STORE(place, value) _InterlockedExchange((volatile long *)(place), (long)(value))
#define HST_MARKS_PREFETCH(place) ((void)0)
#define HST_MARKS_COUNT(place) _InterlockedIncrement((volatile long *)(place))
#define HST_MARKS_CLAIM(place, old)                                                                \
    (_InterlockedCompareExchange((volatile long *)(place), (long)((old) + 1), (long)(old)) ==      \
     (long)(old))
#define HST_MARKS_PUBLISH(place, value)                                                            \
    (_InterlockedOr((volatile long *)&hst_marks_anchor_1.pid, 0), *(place) = (value))
#else
#pragma GCC system_header
/* ThreadSanitizer cannot see that the profiler orders two uses of a record. */
#define HST_MARKS_OUT_OF_LINE static __attribute__((noinline, unused, no_sanitize_thread))
#define HST_MARKS_LOAD(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define HST_MARKS_STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define HST_MARKS_PREFETCH(place) __builtin_prefetch(place, 1)
#define HST_MARKS_COUNT(place) __atomic_fetch_add(place, 1, __ATOMIC_RELAXED)
#define HST_MARKS_CLAIM(place, old) __sync_bool_compare_and_swap(place, old, (old) + 1)
#define HST_MARKS_PUBLISH(place, value) (__sync_synchronize(), *(place) = (value))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The system's functions are declared here, so that the header brings no names of theirs with it,
 * and works whatever feature macros are set. */
#if defined(_WIN32)

#ifdef _MSC_VER
#pragma section(".hstmark", read, write)
__declspec(allocate(".hstmark")) __declspec(selectany)
#else
__attribute__((section(".hstmark"), selectany))
#endif
    struct hst_marks_anchor hst_marks_anchor_1 = { 0 };

#ifdef _WIN64
typedef unsigned long long hst_marks_size;
#else
typedef unsigned long hst_marks_size;
#endif
union _LARGE_INTEGER;
struct _SECURITY_ATTRIBUTES;
__declspec(dllimport) int __stdcall QueryPerformanceCounter(union _LARGE_INTEGER *);
__declspec(dllimport) int __stdcall QueryPerformanceFrequency(union _LARGE_INTEGER *);
__declspec(dllimport) unsigned long __stdcall GetCurrentProcessId(void);
__declspec(dllimport) unsigned long __stdcall GetCurrentThreadId(void);
__declspec(dllimport) unsigned long __stdcall GetLastError(void);
__declspec(dllimport) void __stdcall SetLastError(unsigned long);
__declspec(dllimport) void *__stdcall CreateFileMappingA(void *, struct _SECURITY_ATTRIBUTES *,
                                                         unsigned long, unsigned long,
                                                         unsigned long, const char *);
__declspec(dllimport) void *__stdcall MapViewOfFile(void *, unsigned long, unsigned long,
                                                    unsigned long, hst_marks_size);

static inline uint64_t hst_marks_now_ns(void)
{
    int64_t count;
    int64_t rate_hz;
    QueryPerformanceCounter((union _LARGE_INTEGER *)&count);
    QueryPerformanceFrequency((union _LARGE_INTEGER *)&rate_hz);
    /* Dividing integers would make a 32-bit DLL depend on the compiler's own. */
    return (uint64_t)(int64_t)((double)count * (1e9 / (double)rate_hz));
}

static inline uint32_t hst_marks_pid(void)
{
    return GetCurrentProcessId();
}

static inline uint32_t hst_marks_tid(void)
{
    return GetCurrentThreadId();
}

/* The name lets all of a process's libraries share one. */
static inline void *hst_marks_map(void)
{
    enum { READ_WRITE_PAGES = 4, WRITE_ACCESS = 2, PID_DIGITS = 8 };
    char name[] = "........-" HST_MARKS_FILE_NAME "-1";
    unsigned long error = GetLastError();
    void *view = NULL;
    for (int i = 0; i < PID_DIGITS; i++)
        name[i] = "0123456789abcdef"[(hst_marks_pid() >> (4 * i)) & 15];
    void *handle = CreateFileMappingA((void *)(intptr_t)-1, NULL, READ_WRITE_PAGES, 0,
                                      sizeof(struct hst_marks_segment), name);
    if (handle)
        view = MapViewOfFile(handle, WRITE_ACCESS, 0, 0, sizeof(struct hst_marks_segment));
    hst_marks_anchor_1.handle = (uintptr_t)handle;
    SetLastError(error);
    return view;
}

#elif defined(__APPLE__)

__attribute__((weak, visibility("hidden"),
               section("__DATA,__hstmark"))) struct hst_marks_anchor hst_marks_anchor_1 = { 0 };

uint64_t hst_libc_clock_ns(int) __asm__("_clock_gettime_nsec_np");
int hst_libc_getpid(void) __asm__("_getpid");
int hst_libc_thread_id(void *, uint64_t *) __asm__("_pthread_threadid_np");
void *hst_libc_mmap(void *, size_t, int, int, int, long long) __asm__("_mmap");

enum { HST_MARKS_ANONYMOUS = 0x1000 };

static inline uint64_t hst_marks_now_ns(void)
{
    enum { UPTIME_RAW_CLOCK = 8 };
    return hst_libc_clock_ns(UPTIME_RAW_CLOCK);
}

static inline uint32_t hst_marks_pid(void)
{
    return (uint32_t)hst_libc_getpid();
}

static inline uint32_t hst_marks_tid(void)
{
    uint64_t id = 0;
    hst_libc_thread_id(NULL, &id);
    return (uint32_t)id;
}

static inline void *hst_marks_map(void)
{
    enum { READ_WRITE = 3, SHARED = 1 };
    void *mapped = hst_libc_mmap(NULL, sizeof(struct hst_marks_segment), READ_WRITE,
                                 SHARED | HST_MARKS_ANONYMOUS, -1, 0);
    return mapped == (void *)-1 ? NULL : mapped;
}

static inline void hst_marks_close(void)
{
}

#else

__attribute__((weak, visibility("hidden"),
               section(".hstmark"))) struct hst_marks_anchor hst_marks_anchor_1 = { 0 };

int hst_libc_clock_gettime(int, long *) __asm__("clock_gettime");
int hst_libc_close(int) __asm__("close");
int hst_libc_fcntl(int, int, ...) __asm__("fcntl");
int hst_libc_getpid(void) __asm__("getpid");
long hst_libc_syscall(long, ...) __asm__("syscall");
unsigned long hst_libc_pthread_self(void) __asm__("pthread_self");
#ifdef __GLIBC__
int hst_libc_ftruncate(int, int64_t) __asm__("ftruncate64");
int64_t hst_libc_lseek(int, int64_t, int) __asm__("lseek64");
int hst_libc_getrlimit(int, uint64_t *) __asm__("getrlimit64");
void *hst_libc_mmap(void *, size_t, int, int, int, int64_t) __asm__("mmap64");
int hst_libc_at_fork(void (*)(void), void (*)(void), void (*)(void),
                     void *) __asm__("__register_atfork");
extern void *hst_libc_module __asm__("__dso_handle") __attribute__((visibility("hidden")));
#define HST_MARKS_AT_FORK(child) hst_libc_at_fork(NULL, NULL, child, hst_libc_module)
#else
int hst_libc_ftruncate(int, int64_t) __asm__("ftruncate");
int64_t hst_libc_lseek(int, int64_t, int) __asm__("lseek");
int hst_libc_getrlimit(int, uint64_t *) __asm__("getrlimit");
void *hst_libc_mmap(void *, size_t, int, int, int, int64_t) __asm__("mmap");
int hst_libc_at_fork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
#define HST_MARKS_AT_FORK(child) hst_libc_at_fork(NULL, NULL, child)
#endif

enum {
#if defined(__x86_64__)
    HST_MARKS_MEMFD_CREATE = 319,
    HST_MARKS_GETTID = 186,
#elif defined(__i386__)
    HST_MARKS_MEMFD_CREATE = 356,
    HST_MARKS_GETTID = 224,
#else
    HST_MARKS_MEMFD_CREATE = 279,
    HST_MARKS_GETTID = 178,
#endif
    HST_MARKS_ANONYMOUS = 0x20 | 0x4000, /* and not reserved */
    HST_MARKS_SIZE_SEALS = 7
};

static inline uint64_t hst_marks_now_ns(void)
{
    enum { MONOTONIC_CLOCK = 1 };
    long time[2] = { 0, 0 };
    hst_libc_clock_gettime(MONOTONIC_CLOCK, time);
    return (uint64_t)time[0] * 1000000000 + (uint64_t)time[1];
}

static inline uint32_t hst_marks_pid(void)
{
    return hst_marks_anchor_1.pid;
}

/* Before glibc 2.34 these are in libpthread. A lone thread may lack that, and a static program has
 * only the parts that it uses. Unlike a weak symbol, a weakref leaves the program's own calls be.
 */
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define HST_MARKS_MAY_LACK_THREADS
static int hst_libc_thread_clock(unsigned long, int *)
    __attribute__((weakref("pthread_getcpuclockid")));
static void hst_libc_thread_start(void) __attribute__((weakref("pthread_create")));
#else
int hst_libc_thread_clock(unsigned long, int *) __asm__("pthread_getcpuclockid");
#endif

/* A thread's clock is made from its id. Unlike gettid that takes no system call, which a sandbox
 * might forbid. */
static inline uint32_t hst_marks_tid(void)
{
    int clock = 0;
#ifdef HST_MARKS_MAY_LACK_THREADS
    if (!hst_libc_thread_clock && hst_libc_thread_start)
        return (uint32_t)hst_libc_syscall(HST_MARKS_GETTID);
    if (!hst_libc_thread_clock)
        return hst_marks_pid();
#endif
    hst_libc_thread_clock(hst_libc_pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

static inline void hst_marks_note_pid(void)
{
    hst_marks_anchor_1.pid = (uint32_t)hst_libc_getpid();
}

/* The file's offset, by which it is told from another that has taken its descriptor. */
static inline long hst_marks_cookie(const void *segment)
{
    return (long)((uintptr_t)segment >> 12 & 0x3fffffff);
}

static inline void *hst_marks_map(void)
{
    enum { FILE_SIZE_LIMIT = 1, SEALABLE_CLOEXEC = 3, DUPLICATE_CLOEXEC = 1030, ADD_SEALS = 1033 };
    enum { READ_WRITE = 3, SHARED = 1, FIRST_DESCRIPTOR = 50 };
    const long size = sizeof(struct hst_marks_segment);
    uint64_t limits[2] = { 0, 0 };
    void *mapped = (void *)-1;
    /* Growing a file past the limit raises a signal. */
    if (hst_libc_getrlimit(FILE_SIZE_LIMIT, limits) != 0 || limits[0] < (uint64_t)size)
        return NULL;
    int low = (int)hst_libc_syscall(HST_MARKS_MEMFD_CREATE, HST_MARKS_FILE_NAME, SEALABLE_CLOEXEC);
    if (low < 0)
        return NULL;
    /* Programs count on getting the lowest numbers themselves. */
    int file = hst_libc_fcntl(low, DUPLICATE_CLOEXEC, FIRST_DESCRIPTOR);
    hst_libc_close(low);
    if (file < 0)
        return NULL;
    if (hst_libc_ftruncate(file, size) == 0 &&
        hst_libc_fcntl(file, ADD_SEALS, HST_MARKS_SIZE_SEALS) == 0)
        mapped = hst_libc_mmap(NULL, (size_t)size, READ_WRITE, SHARED, file, 0);
    if (mapped == (void *)-1) {
        hst_libc_close(file);
        return NULL;
    }
    hst_libc_lseek(file, hst_marks_cookie(mapped), 0);
    hst_marks_anchor_1.handle = (uint64_t)file;
    hst_marks_note_pid();
    HST_MARKS_AT_FORK(hst_marks_note_pid);
    return mapped;
}

static inline void hst_marks_close(void)
{
    enum { GET_SEALS = 1034, FROM_HERE = 1 };
    int file = (int)hst_marks_anchor_1.handle;
    int seals = hst_libc_fcntl(file, GET_SEALS);
    if (seals >= 0 && (seals & HST_MARKS_SIZE_SEALS) == HST_MARKS_SIZE_SEALS &&
        hst_libc_lseek(file, 0, FROM_HERE) ==
            hst_marks_cookie((void *)(uintptr_t)hst_marks_anchor_1.segment_addr))
        hst_libc_close(file);
}

#endif

HST_MARKS_OUT_OF_LINE void hst_marks_start(void)
{
    struct hst_marks_anchor *anchor = &hst_marks_anchor_1;
    if (anchor->gate.is_off)
        return;
    int error = errno;
    struct hst_marks_segment *segment = (struct hst_marks_segment *)hst_marks_map();
    if (segment && !segment->magic) {
        segment->created_ns = hst_marks_now_ns();
        segment->magic = HST_MARKS_MAGIC;
    }
    anchor->segment_addr = (uintptr_t)segment;
    anchor->is_closed = !segment;
    HST_MARKS_PUBLISH(&anchor->magic, HST_MARKS_MAGIC);
    HST_MARKS_PUBLISH(&anchor->gate.is_off, segment ? &segment->is_off : &anchor->is_closed);
    errno = error;
}

#if defined(__GNUC__) || defined(__clang__)
/* Before the program has threads, or a sandbox. */
static __attribute__((constructor)) void hst_marks_load(void)
{
    hst_marks_start();
}
#endif

#if !defined(_WIN32) && defined(__PIC__) && !defined(__PIE__)
/* For a library that is unloaded. This also runs at exit, when other threads may be in a call, so
 * the segment gives way to memory that takes no room. */
static __attribute__((destructor(101), no_sanitize_thread)) void hst_marks_unload(void)
{
    enum { READ_WRITE = 3, PRIVATE_FIXED = 0x12 };
    struct hst_marks_anchor *anchor = &hst_marks_anchor_1;
    struct hst_marks_segment *segment = (struct hst_marks_segment *)(uintptr_t)anchor->segment_addr;
    if (!segment || anchor->is_closed)
        return;
    int error = errno;
    anchor->is_closed = 1;
    HST_MARKS_PUBLISH(&anchor->gate.is_off, &anchor->is_closed);
    HST_MARKS_COUNT(&segment->unload_count);
    hst_marks_close();
    hst_libc_mmap(segment, sizeof *segment, READ_WRITE, PRIVATE_FIXED | HST_MARKS_ANONYMOUS, -1, 0);
    errno = error;
}
#endif

static inline void hst_marks_drop(struct hst_marks_segment *segment, struct hst_marks_ring *ring,
                                  int has_name, uint64_t time_ns)
{
    uint32_t *count = has_name ? &ring->dropped_names : &ring->dropped_others;
    HST_MARKS_COUNT(count);
    if (HST_MARKS_LOAD(count) >= HST_MARKS_COUNTED_DROPS &&
        hst_marks_lease_time(time_ns) > HST_MARKS_LOAD(&segment->lease_end))
        HST_MARKS_STORE(&segment->is_off, 1);
}

HST_MARKS_OUT_OF_LINE void hst_marks_write(int kind, const char *name)
{
    struct hst_marks_anchor *anchor = &hst_marks_anchor_1;
    if (!anchor->gate.is_off)
        hst_marks_start();
    uint64_t time_ns = hst_marks_now_ns();
    if (kind >= HST_MARKS_PAUSE)
        HST_MARKS_PUBLISH(&anchor->last_pause, 2 * time_ns + (kind == HST_MARKS_PAUSE));
    if (HST_MARKS_LOAD(anchor->gate.is_off))
        return;

    struct hst_marks_segment *segment = (struct hst_marks_segment *)(uintptr_t)anchor->segment_addr;
    uint32_t tid = hst_marks_tid();
    uint32_t number =
        kind >= HST_MARKS_PAUSE ? (uint32_t)HST_MARKS_PAUSE_RING : hst_marks_ring_of(tid);
    struct hst_marks_ring *ring = &segment->rings[number];
    int32_t room =
        HST_MARKS_LOAD(&segment->lease_end) ? HST_MARKS_RING_RECORDS : HST_MARKS_FIRST_RECORDS;
    uint32_t drops = HST_MARKS_LOAD(&ring->dropped_names) + HST_MARKS_LOAD(&ring->dropped_others);
    uint32_t position;
    do {
        position = HST_MARKS_LOAD(&ring->head);
        if ((int32_t)(position - HST_MARKS_LOAD(&ring->tail)) >= room) {
            hst_marks_drop(segment, ring, name != NULL, time_ns);
            return;
        }
    } while (!HST_MARKS_CLAIM(&ring->head, position));

    struct hst_marks_record *record = &segment->records[number][position % HST_MARKS_RING_RECORDS];
    /* The next claim would otherwise wait for this record to reach the cache. */
    HST_MARKS_PREFETCH(&segment->records[number][(position + 8) % HST_MARKS_RING_RECORDS]);
    record->drops = drops;
    record->time_ns = time_ns;
    record->pid = hst_marks_pid();
    record->tid = tid;
    record->kind = (uint8_t)kind;
    for (size_t i = 0; name && i < sizeof record->name; i++) {
        record->name[i] = name[i];
        if (!name[i])
            break;
    }
    HST_MARKS_STORE(&record->sequence, position + 1);
}

static inline void hst_marks_call(int kind, const char *name)
{
    const uint32_t *is_off = hst_marks_anchor_1.gate.is_off;
    if (kind >= HST_MARKS_PAUSE || !is_off || !HST_MARKS_LOAD(is_off))
        hst_marks_write(kind, name);
}

#ifdef __cplusplus
}
#endif

#else

static inline void hst_marks_call(int kind, const char *name)
{
    (void)kind;
    (void)name;
}

#endif

static inline void hst_span_begin(const char *name)
{
    hst_marks_call(HST_MARKS_BEGIN, name ? name : "");
}

/* Ends the thread's innermost span. */
static inline void hst_span_end(void)
{
    hst_marks_call(HST_MARKS_END, NULL);
}

static inline void hst_mark(const char *name)
{
    hst_marks_call(HST_MARKS_MARK, name ? name : "");
}

static inline void hst_sampling_pause(void)
{
    hst_marks_call(HST_MARKS_PAUSE, NULL);
}

static inline void hst_sampling_resume(void)
{
    hst_marks_call(HST_MARKS_RESUME, NULL);
}

#endif
