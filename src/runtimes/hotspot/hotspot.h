// One running HotSpot virtual machine, and what has been read of it.
//
// A *blob* is a piece of the code cache: the interpreter, some stubs, or one compiled method (an
// *nmethod*). A *site* is one address in a blob, with its Java frames and the way to its caller.
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/virtual_machine.h"
#include "unwind/infer/symbolic_machine.h"

enum { JVM_WORD = 8, MAX_CODE_HEAPS = 8, MAX_INLINE_DEPTH = 256 };
enum { LAST_VERSION_WITH_SWEEPER = 19 };

// Where the caller's registers are, in terms of a frame's own.
struct caller_rule {
    struct value pc; // VALUE_UNKNOWN if there is no rule
    struct value sp;
    struct value fp;
    struct value anchor; // what those mean by the register numbered ANCHOR_REGISTER
};

enum { ANCHOR_REGISTER = REGISTER_COUNT };

// Code is freed, and classes are unloaded, and then others take their addresses. Each has a sign
// that shows when this may have happened, and what was read before is then read again.
struct change_sign {
    uint64_t value;
    uint64_t changed_ns; // when it was last seen to differ
};

// When something was read, which is some time after a sample met it.
struct reading {
    uint64_t read_ns;
    uint64_t sampled_ns;       // so it was in use then
    uint64_t doubted_until_ns; // a sample before this may have met something else at its address
};

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, // an nmethod with no scopes: a JNI call, or a method handle's intrinsic
    BLOB_INTERPRETER,
    BLOB_ADAPTER,    // it passes a call on, by the interpreter's convention
    BLOB_TRAMPOLINE, // the same by compiled code's
    BLOB_EXCEPTION,  // it leaves for an exception's handler
    BLOB_DEOPTIMIZER,
    BLOB_UPCALL,
    BLOB_OTHER_STUB,
};

struct blob {
    struct reading reading;
    uint64_t first_read_ns;
    bool is_gone;
    enum blob_kind kind;
    uint32_t frame_size; // with the return address; 0 if it has none that is fixed
    uint64_t identity;
    uint64_t start_addr;
    uint64_t code_addr;
    uint64_t frame_complete_addr;
    uint64_t end_addr; // of its code
    const char *name;

    // The rest is for an nmethod.
    uint64_t method_addr;
    uint64_t stubs_addr;
    uint64_t handlers_addr;
    uint64_t deopt_addrs[2]; // a frame that has been deoptimized returns to one of these
    int32_t original_pc_offset;
    bool describes_all_code; // and not only its safepoints
    struct bytes pc_descs;
    struct bytes scopes;
    struct bytes metadata;
};

struct method {
    struct reading reading;
    bool is_compiled; // into a blob, which may be in use though the method is not read again
    uint64_t bytecode_addr;
    uint32_t bytecode_size;
    uint32_t function; // NO_INDEX if it could not be read
    uint32_t start_line;
    uint32_t line_count;
    const struct line_range *lines; // by bytecode index, ascending
};

enum site_kind {
    SITE_OF_RULE,
    SITE_INTERPRETED,    // the frame itself holds the method and the way to the caller
    SITE_METHOD_ENTRY,   // the same, but it may hold no bytecode pointer yet
    SITE_DEOPTIMIZED,    // the frame holds the address that it would have returned to
    SITE_WITHOUT_CALLER, // no call returns here
};

struct java_site {
    uint32_t blob;
    enum site_kind kind;
    bool calls_java; // a method may return here
    bool is_java;    // so its caller must be such a site
    bool may_have_fixed_frame;
    bool is_between_records;
    uint64_t safepoint_pc;   // its address, if it is one in compiled code, and so has a fixed frame
    struct value frame_base; // of an interpreted frame
    struct caller_rule rule;
    uint32_t place_count;
    const struct script_place *places; // innermost first
};

struct codelet {
    uint64_t code_addr;
    uint64_t end_addr;
    const char *description;
};

struct hotspot {
    struct virtual_machine machine;
    struct hotspot_library library;
    struct hotspot_layout layout;
    unsigned version; // of the JDK, such as 17
    enum arch arch;
    const struct target_memory *memory; // during a walk

    uint64_t call_stub_return_addr;
    size_t heap_count;
    struct code_heap {
        uint64_t object_addr;
        uint64_t start_addr;
        uint64_t end_addr;
        uint64_t segment_map_addr;
        unsigned segment_shift;
    } heaps[MAX_CODE_HEAPS];

    uint64_t signs_read_ns;
    struct change_sign code_sign;
    struct change_sign class_sign;
    struct change_sign sweep_sign;
    uint64_t sweep_count_addr; // 0 if there is no sweeper, or no symbol for its count

    VECTOR(struct codelet) codelets;

    // All of these are dropped together when they grow too large.
    VECTOR(struct blob) blobs;
    VECTOR(struct method) methods;
    VECTOR(struct java_site) sites;
    struct map blobs_by_addr;
    struct map methods_by_addr;
    struct map sites_by_key;
    struct arena arena;
    size_t kept_bytes;

    // The site that this walk found last: each is found as a caller, and again for its own step.
    uint64_t latest_key;
    uint32_t latest_site;

    struct buffer window; // the code around a site
    struct image_segment window_segment;
    struct image window_image;
};

// caches.c

void hotspot_begin_walk(struct hotspot *vm);
void hotspot_read_signs(struct hotspot *vm);
// Whether it has been in use since the sign last changed, and so cannot have been freed.
bool hotspot_is_alive(const struct hotspot *vm, const struct change_sign *sign,
                      struct reading reading);
// Whether reading it again could tell no more about the sample in hand.
bool hotspot_is_current(const struct hotspot *vm, const struct change_sign *sign,
                        struct reading reading);
// The latest sample for which that holds, unless the sign changes.
uint64_t hotspot_current_until(const struct change_sign *sign, struct reading reading);
// After a reading. `is_new` says that it found something that no earlier one had.
void hotspot_note_reading(struct hotspot *vm, struct reading *reading, bool is_new);
// What was read may have taken the place of something else, at some time before `until_ns`.
void hotspot_doubt(struct hotspot *vm, struct reading *reading, uint64_t until_ns);
// After `hotspot_note_reading` of a new blob, which may be where a swept nmethod was.
void hotspot_doubt_if_swept(struct hotspot *vm, struct reading *reading);
void *hotspot_keep(struct hotspot *vm, size_t size); // NULL when memory runs out
void hotspot_drop_caches(struct hotspot *vm);
bool hotspot_has_ended(const struct hotspot *vm); // so that what was read last must do

// code_cache.c

bool hotspot_find_code_heaps(struct hotspot *vm);
const struct code_heap *hotspot_code_heap(const struct hotspot *vm, uint64_t runtime_addr);
uint32_t hotspot_find_blob(struct hotspot *vm, uint64_t runtime_addr); // NO_INDEX if there is none
// Each gives false if it has gone. The second always looks.
bool hotspot_check_blob(struct hotspot *vm, struct blob *blob);
bool hotspot_reread_blob(struct hotspot *vm, struct blob *blob);
// An image of that code, which lasts until the next is asked for.
const struct image *hotspot_read_code(struct hotspot *vm, uint64_t start_addr, uint64_t end_addr);

// methods.c

// Lasts until the next is asked for. NULL if it cannot be read, or may not be the one that ran.
// `user` is the nmethod that refers to it, or NULL for an interpreted frame.
const struct method *hotspot_find_method(struct hotspot *vm, uint64_t method_addr,
                                         const struct blob *user);
struct script_place hotspot_method_place(const struct method *method, int64_t bytecode_index);
uint32_t hotspot_read_number(const struct hotspot *vm, struct cursor *c);

// scopes.c

bool hotspot_has_pc_desc(const struct hotspot *vm, const struct blob *blob, uint64_t pc);
// Fills `places`, innermost first, and gives their count. `code` is needed unless `pc` is a return
// address that has a PcDesc.
size_t hotspot_find_scopes(struct hotspot *vm, const struct blob *blob, const struct image *code,
                           uint64_t pc, struct script_place places[MAX_INLINE_DEPTH]);

// interpreter.c

// Sets all but the site's blob and places.
void hotspot_describe_interpreter(struct hotspot *vm, uint64_t pc, bool is_call,
                                  struct java_site *site);

// sites.c

// NO_INDEX if the code cannot be read, or may not be what ran.
uint32_t hotspot_find_site(struct hotspot *vm, uint64_t pc, bool is_call);

// step.c

bool hotspot_step(struct virtual_machine *machine, const struct walk *walk,
                  const struct frame *frame, struct frame *caller, enum outcome *outcome);
