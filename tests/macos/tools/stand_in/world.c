// The emulated processes, the script that they follow, and the clock.
//
// A script's line is a time in milliseconds, a moment or "-", and then an action. With a moment,
// the action waits from that time until the profiler's calls get there. All processes share one
// address space, and each thread has its own stack in it.
#include "stand_in/kernel.h"

#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"

#define FIRST_STACK_TOP UINT64_C(0x7ff000000000)
#define TIME_LIMIT_NS (60 * NS_PER_SECOND)
#define CPU_TIME_STEP_NS (10 * NS_PER_MS)

enum { MAX_SCRIPT_LINES = 4096, LEAST_INSTRUCTIONS = 500, SETTLE_US = 100 };

struct action {
    struct script_line line;
    uint64_t time_ns;
    enum moment moment; // MOMENT_COUNT for none
    bool done;
};

struct emulator emulator;
pthread_mutex_t emulator_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct action actions[MAX_SCRIPT_LINES];
    size_t count;
    size_t first_open;
    bool started;
    uint64_t start_ns;
    const char *command;
    char *const *environment;
    uint64_t random;
} world;

void world_load(FILE *script)
{
    static const char *const moments[MOMENT_COUNT] = { "before-suspend", "after-suspend",
                                                       "after-registers", "after-resume",
                                                       "in-list" };
    for (; script_read_line(script, &world.actions[world.count].line); world.count++) {
        struct action *action = &world.actions[world.count];
        action->time_ns = script_number(action->line.words[0]) * NS_PER_MS;
        while (action->moment < MOMENT_COUNT &&
               strcmp(moments[action->moment], action->line.words[1]) != 0)
            action->moment++;
        if (world.count + 1 == MAX_SCRIPT_LINES)
            die("the script is too long");
    }
}

struct process *process_find(uint32_t pid)
{
    for (uint32_t i = 0; i < kernel->process_count; i++) {
        if (kernel->processes[i].exists && kernel->processes[i].pid == pid)
            return &kernel->processes[i];
    }
    return NULL;
}

struct process *process_of_command(void)
{
    return &kernel->processes[0];
}

static unsigned space_of(const struct process *process)
{
    return FIRST_TARGET_SPACE + (unsigned)(process - kernel->processes);
}

static void *introduce(void *context)
{
    struct process *process = context;
    current_space = space_of(process);
    if (process->handshake.was_answered)
        handshake_introduce(&process->handshake); // in the child of a fork
    else
        handshake_begin(&process->handshake, emulator.arch, process->path,
                        process->environment.variables);
    if (space_count_rights(current_space) != 0)
        die("our library has left ports behind in process %u", process->pid);
    process->handshake_done = true;
    return NULL;
}

// Lets our library's code get as far as it can at this instant.
static void settle(struct process *process)
{
    unsigned polls = process->handshake_polls;
    while (process->introducing && !process->handshake_done && process->handshake_polls < polls + 2)
        usleep(SETTLE_US);
    if (process->introducing && process->handshake_done) {
        pthread_join(process->introducer, NULL);
        process->introducing = false;
    }
}

static void start_library(struct process *process)
{
    process->has_library = process->introducing = true;
    process->handshake_done = false;
    pthread_create(&process->introducer, NULL, introduce, process);
    settle(process);
}

static void end_task(struct process *process)
{
    if (process->introducing)
        die("process %u is still waiting for the profiler", process->pid);
    kernel->ports[process->task].alive = false;
    for (uint32_t i = 0; i < kernel->thread_count; i++) {
        if (&kernel->processes[kernel->threads[i].process] == process)
            kernel->ports[kernel->threads[i].port].alive = false;
    }
}

// Copies the variables that concern us, as exec would. launchd gives an XPC service only those of
// its client that have a prefix, without that.
static void inherit_variables(struct process *process, char *const *environment, const char *prefix)
{
    struct environment copy = { 0 };
    size_t count = 0;
    for (; environment && *environment && count < COUNT_OF(copy.text); environment++) {
        if (text_starts_with(*environment, prefix) &&
            (strstr(*environment, INSERTION_VARIABLE) || strstr(*environment, SERVICE_VARIABLE)))
            snprintf(copy.text[count++], sizeof *copy.text, "%s", *environment + strlen(prefix));
    }
    process->environment = copy;
    for (size_t i = 0; i < count; i++)
        process->environment.variables[i] = process->environment.text[i];
}

// Checks that dyld could load what is to be inserted. True if our library is among that.
static bool load_insertions(const struct process *process)
{
    char list[MAX_INSERTION_SIZE], *rest = NULL;
    for (char *const *variable = process->environment.variables; *variable; variable++) {
        if (text_starts_with(*variable, INSERTION_VARIABLE))
            rest = (char *)memcpy(list, *variable, sizeof list) + strlen(INSERTION_VARIABLE);
    }
    bool has_ours = false;
    for (const char *path; (path = strsep(&rest, ":"));) {
        if (access(path, R_OK) != 0)
            die("dyld kills process %u: it cannot read '%s'", process->pid, path);
        bool is_ours = strstr(path, "/inserted-") != NULL;
        kernel->other_insertions += !is_ours;
        has_ours |= is_ours;
    }
    return has_ours;
}

// `starter` is the process that calls exec or posix_spawn, or NULL for the profiler. It calls that
// on `checked_path`.
static void pass_environment(struct process *process, const struct process *starter,
                             const char *checked_path)
{
    struct inserting_environment room;
    char *const *environment = starter ? starter->environment.variables : world.environment;
    if (starter && starter->has_library)
        environment =
            handshake_environment_for(&starter->handshake, checked_path, environment, &room);
    inherit_variables(process, environment, "");
}

// `nature` is "foreign" if the program dies of our library, "enhanced" if it dies of sending its
// task port, "sandboxed" if it may not look up our service, and "deaf" if dyld leaves the library
// out.
static void start_program(struct process *process, const char *path, const char *nature)
{
    bool inserted = load_insertions(process);
    if (inserted && strcmp(nature, "foreign") == 0)
        die("dyld kills process %u: it cannot load our library", process->pid);
    process->has_immovable_port = strcmp(nature, "enhanced") == 0;
    process->is_sandboxed = strcmp(nature, "sandboxed") == 0;
    process->open_file_count = 0;
    snprintf(process->path, sizeof process->path, "%s", path);
    snprintf(process->arguments, sizeof process->arguments, "%s|HOME=/|", path);
    process->argument_count = 1;
    process->handshake = (struct handshake){ 0 };
    process->has_library = false;
    process->task = port_new(PORT_TASK, (uint32_t)(process - kernel->processes));
    dyld_start(process);
    process->has_library = inserted && strcmp(nature, "deaf") != 0;
}

static struct process *add_process(uint32_t pid, uint32_t parent_pid)
{
    if (kernel->process_count == MAX_PROCESSES)
        die("too many processes");
    struct process *process = &kernel->processes[kernel->process_count++];
    *process = (struct process){ pid, parent_pid, geteuid(), .exists = true };
    process->started_ns = kernel->now_ns;
    return process;
}

static void fork_process(struct process *parent, uint32_t pid)
{
    struct process *child = add_process(pid, parent->pid);
    memcpy(child->path, parent->path, sizeof child->path);
    memcpy(child->arguments, parent->arguments, sizeof child->arguments);
    child->argument_count = parent->argument_count;
    child->handshake = parent->handshake;
    child->has_immovable_port = parent->has_immovable_port;
    child->has_library = parent->has_library && parent->handshake.was_answered;
    child->task = port_new(PORT_TASK, (uint32_t)(child - kernel->processes));
    dyld_start(child);
}

static struct thread *thread_find(uint64_t id)
{
    for (uint32_t i = 0; i < kernel->thread_count; i++) {
        if (kernel->threads[i].id == id)
            return &kernel->threads[i];
    }
    die("no such thread");
}

// `function` is a name, or an address.
static void restart_thread(struct thread *thread, const char *first, const char *function)
{
    uint64_t function_addr = script_number(function);
    emulator_enter(&emulator, emulator_symbol(&emulator, first), thread->stack_top - 16,
                   function_addr ? function_addr : emulator_symbol(&emulator, function), 0);
    thread->waiting = strncmp(function, "waits", strlen("waits")) == 0;
    emulator_run(&emulator, 0, LEAST_INSTRUCTIONS);
    uc_context_save(emulator.engine, thread->context);
    thread->cpu_ns += NS_PER_US;
}

static void add_thread(struct process *process, const char *const *words)
{
    uint32_t index = kernel->thread_count;
    if (index == MAX_THREADS)
        die("too many threads");
    struct thread *thread = &kernel->threads[index];
    *thread = (struct thread){ (uint32_t)(process - kernel->processes), script_number(words[2]),
                               port_new(PORT_THREAD, index) };
    thread->stack_top = FIRST_STACK_TOP - (uint64_t)index * 2 * STACK_SIZE;
    emulator_map(&emulator, thread->stack_top - STACK_SIZE, STACK_SIZE, false);
    uc_context_alloc(emulator.engine, &thread->context);
    restart_thread(thread, words[3], words[4]);
    kernel->thread_count++;
}

static bool obey_process(struct process *process, const char *const *words)
{
    if (strcmp(words[0], "spawn") == 0) {
        // A fifth word is what the path led to just before, as when the file is being replaced.
        struct process *child = add_process((uint32_t)script_number(words[2]), process->pid);
        pass_environment(child, process, words[5][0] ? words[5] : words[3]);
        start_program(child, words[3], words[4]);
    } else if (strcmp(words[0], "service") == 0) {
        struct process *service = add_process((uint32_t)script_number(words[2]), 1);
        inherit_variables(service, process->environment.variables, "__XPC_");
        start_program(service, words[3], words[4]);
    } else if (strcmp(words[0], "open") == 0 && process->open_file_count < MAX_OPEN_FILES) {
        snprintf(process->open_files[process->open_file_count++], RESTRICTION_PATH_SIZE, "%s",
                 words[2]);
    } else if (strcmp(words[0], "arguments") == 0) {
        process->argument_count = (uint32_t)script_number(words[2]);
        snprintf(process->arguments, sizeof process->arguments, "%s", words[3]);
    } else if (strcmp(words[0], "fork") == 0) {
        fork_process(process, (uint32_t)script_number(words[2]));
    } else if (strcmp(words[0], "exec") == 0) {
        end_task(process);
        pass_environment(process, process, words[2]);
        start_program(process, words[2], words[3]);
    } else if (strcmp(words[0], "initialize") == 0) {
        if (process->has_library)
            start_library(process);
    } else if (strcmp(words[0], "exit") == 0) {
        end_task(process);
        process->exists = false;
        process->exit_status = (int)script_number(words[2]);
    } else if (strcmp(words[0], "thread") == 0) {
        add_thread(process, words);
    } else if (strcmp(words[0], "mark") == 0) {
        process->translated |= strcmp(words[2], "translated") == 0;
        process->refuses_debuggers |= strcmp(words[2], "refusing") == 0;
        process->user_id += strcmp(words[2], "another-user") == 0;
    } else {
        return dyld_obey(process, words);
    }
    return true;
}

static bool obey_thread(const char *const *words)
{
    uint64_t id = script_number(words[1]);
    if (strcmp(words[0], "name") == 0)
        snprintf(thread_find(id)->name, MAXTHREADNAMESIZE, "%s", words[2]);
    else if (strcmp(words[0], "set-thread-pointer") == 0)
        thread_find(id)->thread_pointer = script_number(words[2]);
    else if (strcmp(words[0], "end-thread") == 0)
        kernel->ports[thread_find(id)->port].alive = false;
    else if (strcmp(words[0], "split-stack") == 0)
        memory_split(thread_find(id)->stack_top - script_number(words[2]));
    else if (strcmp(words[0], "map-above-stack") == 0)
        emulator_map(&emulator, thread_find(id)->stack_top, STACK_SIZE, false);
    else if (strcmp(words[0], "go-on-in") == 0)
        restart_thread(thread_find(id), "thread_start", words[2]);
    else
        return false;
    return true;
}

static bool obey_system(const char *const *words)
{
    if (strcmp(words[0], "process") == 0) {
        struct process *process = add_process((uint32_t)script_number(words[1]), 1);
        pass_environment(process, NULL, NULL);
        start_program(process, world.command ? world.command : words[2], words[3]);
    } else if (strcmp(words[0], "map-code") == 0) {
        emulator_map(&emulator, script_number(words[1]), STACK_SIZE, true);
    } else if (strcmp(words[0], "has-slept") == 0) {
        kernel->slept_ns += script_number(words[1]);
    } else if (strcmp(words[0], "stray") == 0) {
        port_send_stray(script_number(words[1]), script_number(words[2]));
    } else if (strcmp(words[0], "kill-profiler") == 0) {
        raise(SIGKILL);
    } else if (strcmp(words[0], "signal-watchdog") == 0 && kernel->watchdog_pid > 0) {
        signal_watchdog((int)script_number(words[1]));
    } else {
        return false;
    }
    return true;
}

static void obey_due_actions(enum moment moment)
{
    while (world.first_open < world.count && world.actions[world.first_open].done)
        world.first_open++;
    for (size_t i = world.first_open; world.started && i < world.count; i++) {
        struct action *action = &world.actions[i];
        if (action->done || action->moment != moment ||
            world.start_ns + action->time_ns > kernel->now_ns)
            continue;
        action->done = true;
        const char *const *words = action->line.words + 2;
        struct process *process = process_find((uint32_t)script_number(words[1]));
        pthread_mutex_lock(&emulator_lock);
        if (!emulator_obey(&emulator, words) && !obey_system(words) && !obey_thread(words) &&
            !marks_obey(words) && !(process && obey_process(process, words)))
            die("cannot obey '%s %s'", words[0], words[1]);
        pthread_mutex_unlock(&emulator_lock);
    }
}

void world_start(const char *command, char *const *environment)
{
    world.started = true;
    world.start_ns = kernel->now_ns;
    world.command = command;
    world.environment = environment;
    obey_due_actions(MOMENT_COUNT);
}

void world_reach(enum moment moment)
{
    if (current_space == SPACE_PROFILER)
        obey_due_actions(moment);
}

// A varying count of instructions keeps the samples from falling in step with a loop.
static void run_thread(struct thread *thread, uint64_t duration_ns)
{
    struct process *process = &kernel->processes[thread->process];
    if (!kernel->ports[thread->port].alive || thread->waiting || process->introducing)
        return;
    if (thread->suspend_count > 0)
        die("the profiler sleeps while a thread is suspended");
    uc_context_restore(emulator.engine, thread->context);
    emulator_run(&emulator, 0, LEAST_INSTRUCTIONS + hash_u64(++world.random) % 4096);
    uc_context_save(emulator.engine, thread->context);
    thread->cpu_ns += duration_ns;
    process->cpu_ns += duration_ns;
    if (thread->cpu_ns - thread->shown_cpu_ns >= CPU_TIME_STEP_NS)
        thread->shown_cpu_ns = thread->cpu_ns;
}

uint64_t os_now_ns(void)
{
    return kernel->now_ns;
}

int64_t os_monotonic_lead_ns(void)
{
    return (int64_t)kernel->slept_ns;
}

int64_t os_unix_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)NS_PER_SECOND + now.tv_nsec;
}

void os_sleep_ns(uint64_t duration_ns)
{
    for (uint32_t i = 0; i < kernel->process_count; i++)
        settle(&kernel->processes[i]);
    pthread_mutex_lock(&emulator_lock);
    for (uint32_t i = 0; i < kernel->thread_count; i++)
        run_thread(&kernel->threads[i], duration_ns);
    pthread_mutex_unlock(&emulator_lock);
    kernel->now_ns += duration_ns;
    if (kernel->now_ns > TIME_LIMIT_NS)
        die("the profiler hangs");
    obey_due_actions(MOMENT_COUNT);
}

void world_fini(void)
{
    for (uint32_t i = 0; i < kernel->process_count; i++) {
        settle(&kernel->processes[i]);
        if (kernel->processes[i].introducing)
            die("process %u is left waiting for the profiler", kernel->processes[i].pid);
    }
    for (uint32_t i = 0; i < kernel->thread_count; i++)
        uc_context_free(kernel->threads[i].context);
    emulator_fini(&emulator);
}
