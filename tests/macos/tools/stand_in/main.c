// mach_stand_in ARCH OUTPUT [SETTING[=VALUE]...] <SCRIPT
//
// Records with the mach source's own code and the real recorder, against the stand-in. The
// recording runs in a child, so that it can be killed; this process then prints the kernel's
// counts.
#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/macos/command.h"
#include "os/clock.h"
#include "record/session.h"
#include "report/dump/print.h"
#include "stand_in/kernel.h"

enum { MAX_PIDS = 8 };

static struct os_mapping library_file;

struct bytes inserted_library(void)
{
    static const uint8_t text[] = "stands for the library";
    return library_file.bytes.size ? library_file.bytes : (struct bytes){ text, sizeof text };
}

hst_status launch_hold(const struct source_options *options, char *const *environment,
                       hst_error *err, struct launch *launch)
{
    (void)err;
    kernel->commands_run++;
    world_start(options->command[0], environment);
    *launch = (struct launch){ .pid = (pid_t)process_of_command()->pid };
    return HST_OK;
}

hst_status launch_release(struct launch *launch, hst_error *err)
{
    (void)err;
    launch->released = true;
    return HST_OK;
}

void launch_wait(struct launch *launch, uint64_t duration_ns, struct source_state *state)
{
    const struct process *command = process_of_command();
    if (command->exists && duration_ns > 0)
        os_sleep_ns(duration_ns);
    if (command->exists)
        return;
    *launch = (struct launch){ .cpu_ns = command->cpu_ns };
    state->command_exited = true;
    state->exit_status = command->exit_status;
}

void launch_fini(struct launch *launch)
{
    *launch = (struct launch){ 0 };
}

// The profiler forks only its watchdog.
static void become_watchdog(void)
{
    current_space = SPACE_WATCHDOG;
    kernel->watchdog_pid = getpid();
}

void signal_watchdog(int number)
{
    siginfo_t info;
    kernel_lock(); // so that the watchdog does not stop while it holds that
    kill(kernel->watchdog_pid, number);
    if (number == SIGKILL || number == SIGSTOP)
        waitid(P_PID, (id_t)kernel->watchdog_pid, &info, WEXITED | WSTOPPED | WNOWAIT);
    kernel->watchdog_is_stopped = number == SIGSTOP;
    if (number == SIGKILL)
        space_destroy(SPACE_WATCHDOG);
    kernel_unlock();
}

static const char *value_of(const char *word, const char *name)
{
    return strncmp(word, name, strlen(name)) == 0 ? word + strlen(name) : NULL;
}

static void read_setting(const char *word, struct session_options *options, uint32_t *pids,
                         const char **command)
{
    struct source_options *capture = &options->capture;
    if (value_of(word, "command=")) {
        command[0] = value_of(word, "command=");
        capture->command = command;
    } else if (value_of(word, "pid=") && capture->pid_count < MAX_PIDS) {
        pids[capture->pid_count++] = (uint32_t)script_number(value_of(word, "pid="));
        capture->pids = pids;
    } else if (value_of(word, "name=")) {
        command[0] = value_of(word, "name=");
        capture->selector = (struct process_selector){ command, 1 };
    } else if (value_of(word, "duration_ms=")) {
        options->duration_ns = script_number(value_of(word, "duration_ms=")) * NS_PER_MS;
    } else if (value_of(word, "library=")) {
        os_file_map(NULL, value_of(word, "library="), NULL, &library_file);
    } else if (value_of(word, "stack_limit=")) {
        capture->stack_limit_bytes = script_number(value_of(word, "stack_limit="));
    }
    capture->wall |= strcmp(word, "wall") == 0;
    capture->once |= strcmp(word, "dump") == 0;
    capture->no_arguments |= strcmp(word, "no_arguments") == 0;
    capture->all |= strcmp(word, "all") == 0;
    capture->follow_children &= strcmp(word, "no_children") != 0;
    kernel->is_root |= strcmp(word, "root") == 0;
    kernel->is_debugger |= strcmp(word, "debugger") == 0;
    kernel->is_translated |= strcmp(word, "translated") == 0;
    kernel->has_no_bootstrap |= strcmp(word, "sandboxed") == 0;
}

static void count_event(void *context, const struct event *event)
{
    (void)context;
    kernel->modules_mapped += event->kind == EVENT_MODULE_MAP;
    kernel->modules_unmapped += event->kind == EVENT_MODULE_UNMAP;
    bool has_snapshot = event->kind == EVENT_SAMPLE && !event->sample.same_stack;
    for (uint32_t i = 0; has_snapshot && i < kernel->thread_count; i++) {
        if (kernel->threads[i].id == event->tid)
            kernel->threads[i].sampled_thread_pointer = event->sample.snapshot.thread_pointer;
    }
}

// The output is then JSON, as `stacks` prints it.
static hst_status write_dump(const struct session_options *options, hst_error *err)
{
    struct dump dump;
    struct buffer text = { 0 };
    hst_status status = dump_take(&(struct dump_options){ options->capture }, err, &dump);
    if (status == HST_OK)
        dump_print_json(&dump, false, &text);
    FILE *file = fopen(options->output, "w");
    if (!file || fputs(buffer_string(&text), file) < 0 || fclose(file) != 0)
        die("cannot write %s", options->output);
    buffer_fini(&text);
    dump_fini(&dump);
    return status;
}

static void record(int argc, char **argv)
{
    uint32_t pids[MAX_PIDS];
    const char *command[2] = { NULL };
    struct session_options options = { .capture = { .rate_hz = 1000, .follow_children = true },
                                       .output = argv[2],
                                       .on_event = count_event };
    for (int i = 3; i < argc; i++)
        read_setting(argv[i], &options, pids, command);
    emulator_init(&emulator, argv[1]);
    vm_page_size = emulator.arch == ARCH_ARM64 ? 16384 : 4096;
    world_load(stdin);
    if (!options.capture.command) {
        world_start(NULL, NULL);
        os_sleep_ns(100 * NS_PER_MS); // time that is none of the recording's
    }
    pthread_atfork(NULL, NULL, become_watchdog);

    hst_error err = { 0 };
    struct session_result result = { 0 };
    hst_status status =
        options.capture.once ? write_dump(&options, &err) : session_run(&options, &err, &result);
    if (status != HST_OK)
        fprintf(stderr, "%s\n", err.message);
    else if (result.facts.note[0])
        fprintf(stderr, "%s\n", result.facts.note);
    printf("failed %d\nexit_status %d\n", err.status != HST_OK, result.exit_status);
    session_result_fini(&result);
    world_fini();
}

static void print_counts(bool killed)
{
    uint32_t left_suspended = 0;
    for (uint32_t i = 0; i < kernel->thread_count; i++) {
        const struct thread *thread = &kernel->threads[i];
        left_suspended += kernel->ports[thread->port].alive && thread->suspend_count > 0;
        printf("suspensions_of_%" PRIu64 " %u\n", thread->id, thread->suspensions);
        printf("thread_pointer_of_%" PRIu64 " %" PRIu64 "\n", thread->id,
               thread->sampled_thread_pointer);
    }
    printf("killed %d\nleft_suspended %u\n", killed, left_suspended);
    printf("rights_held %u\narrays_held %u\n", space_count_rights(SPACE_PROFILER),
           kernel->arrays_out);
    printf("tasks_asked_for %u\ncommands_run %u\n", kernel->tasks_asked_for, kernel->commands_run);
    printf("watchdog_resumes %u\nother_insertions %u\n", kernel->watchdog_resumes,
           kernel->other_insertions);
    printf("modules_mapped %u\nmodules_unmapped %u\n", kernel->modules_mapped,
           kernel->modules_unmapped);
    printf("copy_on_write_reads %u\nreads_past_stacks %u\nfile_listings %u\n",
           kernel->copy_on_write_reads, kernel->reads_past_stacks, kernel->file_listings);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die("usage: mach_stand_in ARCH OUTPUT [SETTING[=VALUE]...] <SCRIPT");
    kernel_init();
    prctl(PR_SET_CHILD_SUBREAPER, 1); // an orphaned watchdog becomes ours to wait for
    pid_t profiler = fork();
    if (profiler == 0) {
        record(argc, argv);
        return 0;
    }
    int status = 0;
    waitpid(profiler, &status, 0);
    bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!killed && status != 0)
        die("the profiler failed, with status %#x", status);
    if (!killed && waitpid(-1, NULL, WNOHANG) >= 0)
        die("the watchdog has outlived a profiler that ended in good order");
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    print_counts(killed);
    return 0;
}
