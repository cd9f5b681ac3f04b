// Turns registers and copied stack bytes into a call stack. It never calls the operating system
// itself.
#pragma once

#include "base/target_memory.h"
#include "image/image.h"
#include "unwind/chain_end.h"
#include "unwind/code_map.h"
#include "unwind/go/thread.h"

// One image's unwind rules, built lazily and cached. Processes share it; threads of ours may not.
// It holds a reference to the image. NULL when memory runs out.
struct unwind_table *unwind_table_new(struct image *image);
void unwind_table_free(struct unwind_table *table);

// Rules from outside the image, such as a PDB's frame data, for code that the image's tables omit.
struct unwind_rule;
struct rule_provider {
    bool (*find)(struct rule_provider *provider, uint64_t link_addr, struct unwind_rule *rule);
    void (*free)(struct rule_provider *provider);
};

// Each takes over its argument, which may be NULL, and is called at most once, between walks.
// `frame_file` has the .debug_frame that was stripped from the image.
void unwind_table_set_provider(struct unwind_table *table, struct rule_provider *provider);
void unwind_table_set_frame_file(struct unwind_table *table, struct image *frame_file);

// Whether it has been asked about code that the image's own tables omit.
bool unwind_table_lacks_rules(const struct unwind_table *table);

// The extent of the function around `link_addr`, as the unwind tables give it.
bool unwind_function_range(struct unwind_table *table, uint64_t link_addr, uint64_t *start_addr,
                           uint64_t *end_addr);

// Bytes copied from the target.
struct stack_range {
    uint64_t start_addr;
    struct bytes bytes;
};

// The frames of an interpreter, as a recipe copied them. See runtimes/chain/recipe.h.
struct script_chain {
    const struct chain_link *links;
    uint32_t link_count;
    uint32_t recipe_id;
    enum chain_end end;
};

// A thread at one moment. Only the pc and the stack pointer must be known.
struct thread_snapshot {
    struct registers registers;
    const struct stack_range *ranges; // the one at the stack pointer comes first
    size_t range_count;
    uint64_t pointer_auth_mask; // bits to clear from a return address

    // Where its thread-local data is; 0 if unknown. On Linux it is the base of fs, of gs for 32-bit
    // code, or TPIDR_EL0; on Windows the TEB; on macOS the base of the thread-specific data.
    uint64_t thread_pointer;
    struct script_chain chain;
    uint64_t plan_id; // of the stack plan that it was copied by; 0 for none
    struct go_thread go;

    // Where in the kernel a blocked thread is, if that is known only by name: functions, root
    // first, each ended by a zero byte.
    struct bytes kernel_names;

    // Zeroed in a replay. The walk reads generated code from it, which is in no image.
    struct target_memory memory;
    enum image_format system_format;     // that code has the calling conventions of such images
    struct registered_rules *registered; // the process's own rules for that code; may be NULL
};

struct unwind_frame {
    // Inside the instruction that is executing: the pc of a leaf or of interrupted code, otherwise
    // the byte before the return address.
    uint64_t runtime_addr;
    const struct code_region *region; // NULL only for a leaf outside all known code
    bool is_call;                     // `runtime_addr` is a return address less one
    bool has_gap;                     // callers may be missing between this and the next frame
    bool sp_is_bound;                 // the true stack pointer may lie above `stack_pointer`
    uint32_t return_slot; // the low bits of where the stack had the return address, or 0
    // In a caller, as it was just before the call. So a frame's data lies between its own and its
    // caller's, unless the two are on different stacks.
    uint64_t stack_pointer;
    // The step that led to this frame, if a later walk can tell that it would take the same.
    // Otherwise it is zeroed.
    struct known_step {
        bool is_common; // it was by a common rule
        bool used_fp;
        int16_t frame_offset; // from `stack_pointer`, where that read the frame pointer; or 0
        uint64_t frame_pointer;
        uint64_t until_ns; // or else it was a stepper's, and this is its `step_until_ns`
    } step;
};

enum unwind_end {
    UNWIND_ROOT,          // the stack is whole
    UNWIND_GAP,           // it reaches the root, but some frame has a gap
    UNWIND_OUT_OF_STACK,  // the next frame lies outside the copied bytes
    UNWIND_NO_RULE,       // no table covers the code, and frame pointers do not check out
    UNWIND_BAD_FRAME,     // a rule led to something that cannot be a caller
    UNWIND_OTHER_STACK,   // the callers are on a stack that the runtime has switched away from
    UNWIND_NONLOCAL_JUMP, // a longjmp or a throw has overwritten the way to the callers
    UNWIND_TOO_DEEP,      // `capacity` frames were filled
    UNWIND_NO_SNAPSHOT,   // for callers: the source caught no registers to walk from
    UNWIND_SCRIPT_GAP,    // for callers: the native stack is whole, but not its script frames
    UNWIND_END_COUNT,
};

// Why a thread had left a stack that holds some of its callers, from the least telling reason up.
enum second_stack_use { SECOND_STACK_UNUSED, SECOND_STACK_FOR_RUNTIME, SECOND_STACK_FOR_PROGRAM };

struct second_stack_report {
    enum second_stack_use use; // whether or not that stack had been copied
    uint64_t missing_addr;     // where unwind tables led, if it had not; or 0
};

// So many bytes from a pc on tell one piece of generated code from another.
enum { CODE_FINGERPRINT_SIZE = 64 };

// Reads generated code from a snapshot's memory, and keeps its rules. Zeroed, it is empty.
struct code_reader {
    uint32_t pid; // the caller sets these three before each walk
    uint64_t time_ns;
    struct stepper *stepper; // may be NULL
    struct known_join *join; // may be NULL; for one walk
    struct generated_sites *sites;
    struct second_stack_report second_stack; // each walk sets it

    // Optional. Is given those bytes whenever they are new to the reader.
    void (*on_new_code)(void *context, const struct thread_snapshot *snapshot, uint64_t pc,
                        const uint8_t *bytes);
    void *context;
};

void code_reader_fini(struct code_reader *reader);

// Fills `frames`, leaf first. Without a `reader` it reads no generated code. With cached rules it
// does not allocate.
enum unwind_end unwind_walk(const struct code_map *code, const struct thread_snapshot *snapshot,
                            struct code_reader *reader, struct unwind_frame *frames,
                            size_t capacity, size_t *count);
