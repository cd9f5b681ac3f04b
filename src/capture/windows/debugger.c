// Windows ties a debuggee to the thread that launched or attached to it, so all of that is done on
// the debugger's thread, at the sampler's request.
#include "capture/windows/debugger.h"

#include "capture/windows/debug_event.h"
#include "capture/windows/launch.h"
#include "os/thread.h"

enum {
    REQUEST_LATENCY_MS = 10,
    // When this many are waiting, so does the target. Few enough to deliver between two ticks.
    MAX_WAITING_NOTICES = 256,
    MAX_PARTING_EVENTS = 1000,
};

typedef VECTOR(struct notice) notice_list;

struct debugger {
    struct os_thread *thread;

    // The debugger thread's own, once it has started.
    const struct source_options *options;
    HANDLE job;
    struct debug_reader reader;
    BOOL (*wait_for_event)(DEBUG_EVENT *event, DWORD timeout_ms);
    VECTOR(struct debuggee) debuggees;

    struct os_monitor *monitor; // guards all below
    notice_list notices;
    bool started;
    hst_error start_error;
    HANDLE command;
    uint32_t pid_to_attach; // 0 once it has been tried
    bool attached;
    bool stopping;
};

static void post_notice(void *context, struct notice *notice)
{
    struct debugger *debugger = context;
    os_monitor_lock(debugger->monitor);
    while (debugger->notices.count >= MAX_WAITING_NOTICES && !debugger->stopping &&
           !debugger->pid_to_attach)
        os_monitor_wait(debugger->monitor, NS_PER_SECOND);
    if (!vector_append(&debugger->notices, *notice))
        notice_fini(notice);
    os_monitor_unlock(debugger->monitor);
}

// Adds it if it is new. NULL when memory runs out.
static struct debuggee *find_debuggee(struct debugger *debugger, uint32_t pid)
{
    for (size_t i = 0; i < debugger->debuggees.count; i++) {
        if (debugger->debuggees.items[i].pid == pid)
            return &debugger->debuggees.items[i];
    }
    if (!vector_append(&debugger->debuggees, (struct debuggee){ .pid = pid }))
        return NULL;
    return &debugger->debuggees.items[debugger->debuggees.count - 1];
}

// False if no event came in time.
static bool handle_event(struct debugger *debugger, DWORD timeout_ms)
{
    DEBUG_EVENT event;
    if (!debugger->wait_for_event(&event, timeout_ms))
        return false;
    struct debuggee *debuggee = find_debuggee(debugger, event.dwProcessId);
    enum debug_verdict verdict =
        debuggee ? debug_event_read(&event, debuggee, &debugger->reader) : DEBUG_LEAVE;
    ContinueDebugEvent(event.dwProcessId, event.dwThreadId,
                       verdict == DEBUG_PASS_ON ? DBG_EXCEPTION_NOT_HANDLED : DBG_CONTINUE);
    if (verdict == DEBUG_LEAVE)
        DebugActiveProcessStop(event.dwProcessId);
    if (debuggee && (verdict == DEBUG_LEAVE || event.dwDebugEventCode == EXIT_PROCESS_DEBUG_EVENT))
        *debuggee = debugger->debuggees.items[--debugger->debuggees.count];
    return true;
}

// By default a debuggee dies with its debugger. The setting belongs to the thread's debug object,
// which we make ahead of the first debuggee so that there is no moment without it.
static void spare_debuggees(void)
{
    typedef NTSTATUS connect_function(void);
    connect_function *connect_to_kernel =
        (connect_function *)win32_function(L"ntdll.dll", "DbgUiConnectToDbg");
    if (connect_to_kernel)
        connect_to_kernel();
    DebugSetProcessKillOnExit(FALSE);
}

static bool start_target(struct debugger *debugger)
{
    spare_debuggees();
    hst_error error = { .status = HST_OK };
    HANDLE command = NULL;
    if (debugger->options->command &&
        launch_command(debugger->options, debugger->job, &error, &command) == HST_OK)
        DebugSetProcessKillOnExit(FALSE);

    os_monitor_lock(debugger->monitor);
    debugger->started = true;
    debugger->start_error = error;
    debugger->command = command;
    os_monitor_wake_all(debugger->monitor);
    os_monitor_unlock(debugger->monitor);
    return error.status == HST_OK;
}

// False when it is time to stop.
static bool serve_requests(struct debugger *debugger)
{
    os_monitor_lock(debugger->monitor);
    if (debugger->pid_to_attach) {
        debugger->attached = DebugActiveProcess(debugger->pid_to_attach);
        DebugSetProcessKillOnExit(FALSE);
        debugger->pid_to_attach = 0;
        os_monitor_wake_all(debugger->monitor);
    }
    bool go_on = !debugger->stopping;
    if (go_on && debugger->debuggees.count == 0 && !debugger->attached && !debugger->command)
        os_monitor_wait(debugger->monitor, REQUEST_LATENCY_MS * NS_PER_MS);
    os_monitor_unlock(debugger->monitor);
    return go_on;
}

static void debug(void *context)
{
    struct debugger *debugger = context;
    if (!start_target(debugger))
        return;
    while (serve_requests(debugger))
        handle_event(debugger, REQUEST_LATENCY_MS);
    // An event that is left waiting, such as the greeting, would reach the target as its own.
    for (int i = 0; i < MAX_PARTING_EVENTS && handle_event(debugger, 0); i++)
        continue;
    for (size_t i = 0; i < debugger->debuggees.count; i++)
        DebugActiveProcessStop(debugger->debuggees.items[i].pid);
}

static hst_status start_thread(struct debugger *debugger, hst_error *err)
{
    // Only the newer call gets OutputDebugStringW's text as Unicode.
    os_function *wait_with_unicode = win32_function(L"kernel32.dll", "WaitForDebugEventEx");
    debugger->wait_for_event =
        wait_with_unicode ? (BOOL(*)(DEBUG_EVENT *, DWORD))wait_with_unicode : WaitForDebugEvent;
    debugger->monitor = os_monitor_new();
    debugger->thread = debugger->monitor ? os_thread_start(debug, debugger) : NULL;
    if (!debugger->thread)
        return hst_fail_memory(err);

    os_monitor_lock(debugger->monitor);
    while (!debugger->started)
        os_monitor_wait(debugger->monitor, NS_PER_SECOND);
    os_monitor_unlock(debugger->monitor);
    if (debugger->start_error.status != HST_OK)
        return hst_fail(err, debugger->start_error.status, "%s", debugger->start_error.message);
    return HST_OK;
}

hst_status debugger_new(const struct source_options *options, const struct win32_system *system,
                        HANDLE job, hst_error *err, HANDLE *command, struct debugger **debugger)
{
    struct debugger *made = calloc(1, sizeof *made);
    if (!made)
        return hst_fail_memory(err);
    made->options = options;
    made->job = job;
    made->reader = (struct debug_reader){ win32_thread_access(system), post_notice, made };
    hst_status status = start_thread(made, err);
    if (status != HST_OK) {
        debugger_free(made);
        return status;
    }
    *command = made->command;
    *debugger = made;
    return HST_OK;
}

void debugger_stop(struct debugger *debugger)
{
    if (!debugger->thread)
        return;
    os_monitor_lock(debugger->monitor);
    debugger->stopping = true;
    os_monitor_wake_all(debugger->monitor);
    os_monitor_unlock(debugger->monitor);
    os_thread_join(debugger->thread);
    debugger->thread = NULL;
}

void debugger_free(struct debugger *debugger)
{
    if (!debugger)
        return;
    debugger_stop(debugger);
    for (size_t i = 0; i < debugger->notices.count; i++)
        notice_fini(&debugger->notices.items[i]);
    vector_fini(&debugger->notices);
    vector_fini(&debugger->debuggees);
    os_monitor_free(debugger->monitor);
    free(debugger);
}

bool debugger_attach(struct debugger *debugger, uint32_t pid)
{
    os_monitor_lock(debugger->monitor);
    debugger->pid_to_attach = pid;
    os_monitor_wake_all(debugger->monitor);
    while (debugger->pid_to_attach)
        os_monitor_wait(debugger->monitor, NS_PER_SECOND);
    bool attached = debugger->attached;
    os_monitor_unlock(debugger->monitor);
    return attached;
}

static void deliver_to_process(struct notice *notice, struct process_table *table,
                               struct tracked_process *process)
{
    struct event event = { .pid = notice->pid, .tid = notice->tid };
    const struct stop_thread *thread = stop_loop_find(table->loop, notice->tid);
    switch (notice->kind) {
    case NOTICE_PROCESS:
        break;
    case NOTICE_THREAD:
        process_table_add_thread(table, process, notice->handle);
        notice->handle = NULL;
        break;
    case NOTICE_LOAD:
        address_space_add(&process->space, &notice->module);
        notice->module = (struct loaded_module){ 0 };
        break;
    case NOTICE_UNLOAD:
        address_space_remove(&process->space, notice->module.base_addr);
        break;
    case NOTICE_TEXT:
    case NOTICE_NAME:
        event.kind = notice->kind == NOTICE_TEXT ? EVENT_DEBUG_TEXT : EVENT_THREAD_NAME;
        event.text = buffer_string(&notice->text);
        // The target chose the id in a name, which may be nobody's.
        if (notice->kind == NOTICE_TEXT || (thread && thread->pid == notice->pid))
            process_table_emit(table, event);
        break;
    case NOTICE_EXCEPTION:
        event.kind = EVENT_EXCEPTION;
        event.exception = notice->exception;
        process_table_emit(table, event);
        break;
    }
}

void debugger_deliver(struct debugger *debugger, struct process_table *table)
{
    os_monitor_lock(debugger->monitor);
    notice_list notices = debugger->notices;
    debugger->notices = (notice_list){ 0 };
    os_monitor_wake_all(debugger->monitor);
    os_monitor_unlock(debugger->monitor);

    for (size_t i = 0; i < notices.count; i++) {
        struct notice *notice = &notices.items[i];
        struct tracked_process *process = process_table_find(table, notice->pid);
        if (process) {
            deliver_to_process(notice, table, process);
        } else if (notice->kind == NOTICE_PROCESS) {
            process_table_add_process(table, notice->handle);
            notice->handle = NULL;
        }
        notice_fini(notice);
    }
    vector_fini(&notices);
}
