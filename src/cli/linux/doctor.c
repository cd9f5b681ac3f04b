// What `hotstack doctor` says about Linux: the settings that decide which sources work.
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/linux/collector/tracepoint.h"
#include "capture/linux/proc.h"
#include "cli/command.h"
#include "cli/doctor_platform.h"
#include "os/download.h"
#include "os/process.h"

// `meanings` has one entry for each value from `lowest` on; the last stands for all higher ones.
static void report_setting(const char *label, const char *name, long lowest,
                           const char *const *meanings, size_t count)
{
    char path[96];
    long value;
    snprintf(path, sizeof path, "/proc/sys/%s", name);
    for (char *dot = strchr(path, '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    if (!proc_read_setting(path, &value))
        return;
    size_t index = value > lowest ? (size_t)(value - lowest) : 0;
    doctor_line(label, "%s is %ld: %s", name, value, meanings[index < count ? index : count - 1]);
}

static void report_settings(void)
{
    static const char *const perf_events[] = {
        "any user may sample every process and the kernel",
        "a user may sample their own processes, in the kernel too",
        "a user may sample their own processes, but not in the kernel",
        "on Debian and Ubuntu, only root may use perf events",
    };
    static const char *const ptrace[] = {
        "a user may trace their own processes",
        "a user may trace only the commands that they launch",
        "only root may trace",
        "nobody may trace",
    };
    static const char *const addresses[] = {
        "kernel functions are named for those who may sample the kernel",
        "kernel functions are named only for root",
        "kernel functions cannot be named",
    };
    report_setting("perf events", "kernel.perf_event_paranoid", 0, perf_events,
                   COUNT_OF(perf_events));
    report_setting("tracing", "kernel.yama.ptrace_scope", 0, ptrace, COUNT_OF(ptrace));
    report_setting("kernel names", "kernel.kptr_restrict", 0, addresses, COUNT_OF(addresses));
    long rate_hz;
    if (proc_read_setting("/proc/sys/kernel/perf_event_max_sample_rate", &rate_hz))
        doctor_line("highest rate", "kernel.perf_event_max_sample_rate is %ld Hz", rate_hz);
}

static void report_tracepoints(void)
{
    hst_error reason;
    size_t count;
    if (tracepoint_count(&reason, &count) == HST_OK)
        doctor_line("tracepoints", "tracefs lists %zu for --event", count);
    else
        doctor_line("tracepoints", "unavailable: %s", reason.message);
}

static void report_debuginfod(void)
{
    const char *client = os_download_client();
    struct buffer servers = { 0 };
    if (!client)
        doctor_line("debuginfod", "curl is missing, so there are no downloads and no --push");
    else if (os_environment("DEBUGINFOD_URLS", &servers))
        doctor_line("debuginfod", "on, with %s, since DEBUGINFOD_URLS is set", client);
    else
        doctor_line("debuginfod", "off; set DEBUGINFOD_URLS to download debug files");
    buffer_fini(&servers);
}

void doctor_platform_report(void)
{
    struct utsname system;
    if (uname(&system) == 0)
        doctor_line("system", "Linux %s on %s", system.release, system.machine);
    doctor_line("user", "%s (uid %u)", geteuid() == 0 ? "root" : "ordinary", (unsigned)geteuid());
    if (prctl(PR_GET_SECCOMP) > 0)
        doctor_line("seccomp", "a filter is in force, as in a container; it may refuse a source");
    report_settings();
    report_tracepoints();
    struct rlimit limit;
    if (geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        doctor_line("buffers",
                    "ulimit -l is %llu KB; with more, perf loses fewer samples in a burst",
                    (unsigned long long)limit.rlim_cur / 1024);
    report_debuginfod();
}

int doctor_platform_sign(void)
{
    return cli_error("--sign is for macOS; Linux needs no signature");
}
