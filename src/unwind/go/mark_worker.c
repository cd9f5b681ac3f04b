// In Go's src/runtime/mgc.go, gcBgMarkWorker is only ever started by a go statement, and passes a
// function literal to systemstack. Once it took an argument, that statement gained a wrapper.
#include "unwind/go/mark_worker.h"

#include "base/text.h"
#include "unwind/infer/code_patterns.h"
#include "unwind/table.h"

enum { MAX_FUNCTION_SIZE = 8 << 10, MAX_WRAPPERS = 64 };

#define WORKER_NAME "runtime.gcBgMarkWorker"

struct functions {
    struct go_function worker;
    struct go_function exit; // every goroutine returns to its second instruction
    struct go_function wrappers[MAX_WRAPPERS];
    size_t wrapper_count;
};

static bool may_be_wrapper(const char *name)
{
    return text_starts_with(name, "runtime.gcBgMarkStartWorkers.") ||
           (text_starts_with(name, "runtime.") && strstr(name, ".gowrap"));
}

static bool find_functions(const struct go_table *table, struct functions *found)
{
    struct go_function function;
    for (uint32_t index = 0; index < table->function_count; index++) {
        if (!go_table_function_at(table, index, &function))
            return false;
        if (strcmp(function.name, WORKER_NAME) == 0) {
            found->worker = function;
        } else if (strcmp(function.name, "runtime.goexit") == 0 &&
                   (function.flags & GO_FLAG_TOP_FRAME) && !found->exit.name) {
            found->exit = function;
        } else if (may_be_wrapper(function.name)) {
            if (found->wrapper_count == MAX_WRAPPERS)
                return false;
            found->wrappers[found->wrapper_count++] = function;
        }
    }
    return found->worker.name && found->exit.name;
}

// The return address of the function's first direct call to `callee_addr`, or 0. Unless `line` is
// GO_NO_VALUE, the call must be on that.
static uint64_t find_call(const struct rule_lookup *lookup, const struct go_function *caller,
                          uint64_t callee_addr, uint32_t line)
{
    size_t step = lookup->image->arch == ARCH_ARM64 ? sizeof(uint32_t) : 1;
    for (size_t offset = step; offset < MAX_FUNCTION_SIZE; offset += step) {
        uint32_t own_line = go_table_value(&lookup->go, caller->line_table, offset - 1);
        uint64_t target_addr = 0;
        if (own_line == GO_NO_VALUE)
            return 0;
        if ((line == GO_NO_VALUE || own_line == line) &&
            code_pattern_follows_call(lookup->image, caller->start_addr + offset, &target_addr) &&
            target_addr == callee_addr)
            return caller->start_addr + offset;
    }
    return 0;
}

static void find_callers(const struct rule_lookup *lookup, const struct go_function *closure,
                         uint64_t systemstack_addr, struct go_mark_worker *worker)
{
    struct functions found = { 0 };
    uint32_t line = go_table_value(&lookup->go, closure->line_table, 0);
    if (line == GO_NO_VALUE || !find_functions(&lookup->go, &found))
        return;
    uint64_t return_addr = find_call(lookup, &found.worker, systemstack_addr, line);
    if (!return_addr)
        return;
    worker->return_addrs[worker->caller_count++] = return_addr;
    return_addr = 0;
    for (size_t i = 0; i < found.wrapper_count && !return_addr; i++)
        return_addr = find_call(lookup, &found.wrappers[i], found.worker.start_addr, GO_NO_VALUE);
    if (return_addr)
        worker->return_addrs[worker->caller_count++] = return_addr;
    worker->return_addrs[worker->caller_count++] =
        found.exit.start_addr + lookup->go.instruction_size;
}

static bool find_function(const struct unwind_frame *frame, struct go_function *function)
{
    return frame->region && frame->region->table &&
           go_table_function(&frame->region->table->lookup.go,
                             frame->runtime_addr - frame->region->bias, function);
}

bool go_add_worker_callers(struct unwind_frame *frames, size_t *count, size_t capacity)
{
    if (*count < 2 || capacity - *count < MAX_WORKER_CALLERS)
        return false;
    struct unwind_frame last = frames[*count - 1];
    const struct unwind_frame *callee = &frames[*count - 2];
    struct go_function systemstack;
    struct go_function closure;
    if (!find_function(&last, &systemstack) ||
        strcmp(systemstack.name, "runtime.systemstack") != 0 || callee->region != last.region ||
        !find_function(callee, &closure) || !text_starts_with(closure.name, WORKER_NAME ".func"))
        return false;

    struct rule_lookup *lookup = &last.region->table->lookup;
    struct go_mark_worker *worker = &lookup->go_worker;
    if (!worker->closure_addr) {
        worker->closure_addr = closure.start_addr;
        find_callers(lookup, &closure, systemstack.start_addr, worker);
    }
    if (worker->closure_addr != closure.start_addr)
        return false;
    for (size_t i = 0; i < worker->caller_count; i++)
        frames[(*count)++] = (struct unwind_frame){
            .runtime_addr = worker->return_addrs[i] + last.region->bias - 1,
            .region = last.region,
            .is_call = true,
            .sp_is_bound = true,
            .stack_pointer = last.stack_pointer,
        };
    return worker->caller_count > 0;
}
