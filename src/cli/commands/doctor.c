// hotstack doctor: says how programs can be sampled here, and what stands in the way.
#include <stdarg.h>

#include "analyze/disassembly.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor/self_test.h"
#include "cli/doctor/workload.h"
#include "cli/doctor_platform.h"
#include "cli/output.h"
#include "formats/page/assets.h"
#include "os/terminal.h"
#include "record/source_choice.h"
#include "report/units.h"
#include "runtimes/runtime.h"
#include "symbols/cache/cache.h"

enum { INDENT = 2, LABEL_COLUMNS = 14, NARROWEST_COLUMNS = 40 };

struct arguments {
    bool self_test;
    const char *source;
    bool sign;
    bool workload;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    { 0, "self-test", NULL, OPTION_FLAG, FIELD(self_test),
      "profile a built-in workload with each source that works, and check the result" },
    { 0, "source", "bpf|perf|ptrace|win32|mach", OPTION_CHOICE, FIELD(source),
      "test only this source" },
    { 0, "sign", NULL, OPTION_FLAG, FIELD(sign), "macOS: sign hotstack so that it may attach" },
    { 0, WORKLOAD_OPTION, NULL, OPTION_FLAG, FIELD(workload), NULL },
    { 0 },
};

// Prints printable text that begins after the label, in lines of at most `columns` if it can.
static void print_wrapped(char *text, size_t columns)
{
    size_t used = 0;
    for (char *word = text; word;) {
        char *space = strchr(word, ' ');
        if (space)
            *space = '\0';
        size_t width = text_columns(word);
        if (used > 0 && used + 1 + width > columns) {
            printf("\n%*s", INDENT + LABEL_COLUMNS, "");
            used = 0;
        }
        printf("%s%s", used ? " " : "", word);
        used += width + (used > 0);
        word = space ? space + 1 : NULL;
    }
    putchar('\n');
}

void doctor_line(const char *label, const char *format, ...)
{
    struct buffer raw = { 0 };
    struct buffer text = { 0 };
    va_list values;
    va_start(values, format);
    buffer_vprintf(&raw, format, values);
    va_end(values);
    for (size_t i = 0; i < raw.size; i++)
        raw.data[i] = raw.data[i] == '\n' ? ' ' : raw.data[i];
    text_add_printable(&text, buffer_string(&raw));
    buffer_add_byte(&text, '\0');

    unsigned columns;
    unsigned rows;
    bool wraps = os_terminal_size(stdout, &columns, &rows) && columns >= NARROWEST_COLUMNS;
    printf("%*s%-*s ", INDENT, "", LABEL_COLUMNS - 1, label);
    if (!text.failed)
        print_wrapped((char *)text.data, wraps ? columns - INDENT - LABEL_COLUMNS - 1 : SIZE_MAX);
    buffer_fini(&raw);
    buffer_fini(&text);
}

static void print_heading(const char *title, const char *subject)
{
    struct palette palette = output_palette(stdout);
    printf("\n%s%s%s%s\n", palette.bold, title, subject, palette.reset);
    fflush(stdout);
}

// False if none works.
static bool report_sources(void)
{
    bool has_choice = false;
    print_heading("Sources, best first", "");
    for (const struct source_type *const *type = source_types; *type; type++) {
        hst_error refusal;
        if ((*type)->probe(&refusal) == HST_OK) {
            doctor_line((*type)->name, "works%s", has_choice ? "" : "; --source auto picks it");
            has_choice = true;
            continue;
        }
        doctor_line((*type)->name, "unavailable: %s", refusal.message);
        if (!has_choice && type[1])
            doctor_line("", "Where it works, it %s.", (*type)->benefit);
    }
    return has_choice;
}

static void report_runtimes(void)
{
    print_heading("Script frames", "");
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        doctor_line((*runtime)->title, "%s%s", (*runtime)->versions,
                    (*runtime)->is_linux_only ? ", on Linux" : "");
}

static void report_libraries(void)
{
    static const struct {
        const char *name;
        const char *loss;
    } missing[] = {
#ifndef HAVE_ZSTD
        { "libzstd", "debug sections and perf.data files compressed with zstd cannot be read" },
#endif
#ifndef HAVE_LZMA
        { "liblzma", "MiniDebugInfo, the names in Fedora's stripped programs, cannot be read" },
#endif
#if !defined HAVE_MSPACK && !defined _WIN32
        { "libmspack", "compressed PDBs (.pd_) from symbol stores cannot be read" },
#endif
#ifndef HAVE_JANSSON
        { "libjansson", "profiles in JSON, such as samply's and V8's, cannot be read" },
#endif
#ifndef HAVE_ISAL
        { "libisal", "compressed debug sections and large pprof exports take longer" },
#endif
        { NULL, NULL },
    };
    print_heading("Optional libraries", "");
    if (!missing[0].name && disassembly_available())
        doctor_line("all present", "libzstd, liblzma, libisal, libmspack, libjansson, capstone");
    for (size_t i = 0; missing[i].name; i++)
        doctor_line(missing[i].name, "not built in, so %s", missing[i].loss);
    hst_error reason;
    if (!disassembly_available() && disassembly_fail_missing(&reason) != HST_OK)
        doctor_line("capstone", "%s", reason.message);
    if (page_script.size == 0)
        doctor_line("the viewer", "not built in for want of esbuild, so no page can be written");
}

static void report_cache(void)
{
    struct symbol_cache *cache;
    struct symbol_cache_usage usage;
    hst_error reason;
    print_heading("Cache of names", "");
    if (symbol_cache_new(&reason, &cache) == HST_OK &&
        symbol_cache_measure(cache, &reason, &usage) == HST_OK) {
        doctor_line("folder", "%s", usage.path);
        doctor_line("size", "%s of %s%s", figure_bytes(usage.size).text,
                    figure_bytes(usage.size_limit).text,
                    usage.is_disk_full ? "; the disk is nearly full, so nothing is added" : "");
    } else {
        doctor_line("off", "%s", reason.message);
    }
    symbol_cache_free(cache);
}

static int run_self_tests(const struct source_type *only)
{
    unsigned failures = 0;
    for (const struct source_type *const *type = source_types; *type; type++) {
        if (only ? *type != only : (*type)->probe(NULL) != HST_OK)
            continue;
        print_heading("Self-test of ", (*type)->name);
        failures += !self_test_run((*type)->name);
    }
    fflush(stdout);
    if (failures > 0)
        return cli_error("the self-test failed; please report it, with the text above");
    puts("\nThe self-test passed.");
    return 0;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(&command_doctor, argc, argv, &arguments, &operands, &status))
        return status;
    if (operands.count > 0)
        return cli_error("doctor takes only options, not '%s'", operands.words[0]);
    if (arguments.source && !arguments.self_test)
        return cli_error("--source goes with --self-test");
    const struct source_type *only = arguments.source ? source_type_named(arguments.source) : NULL;
    if (arguments.source && !only)
        return cli_error("this system has no %s source", arguments.source);
    if (arguments.workload)
        return workload_main();
    if (arguments.sign)
        return doctor_platform_sign();

    printf("hotstack %s\n", HST_VERSION);
    print_heading("System", "");
    doctor_platform_report();
    bool can_record = report_sources();
    report_runtimes();
    report_libraries();
    report_cache();
    fflush(stdout);
    if (!can_record)
        return cli_error("no source works here, so nothing can be recorded; the reasons are above");
    status = arguments.self_test ? run_self_tests(only) : 0;
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_error("cannot write to standard output");
    return status;
}

const struct command command_doctor = {
    .name = "doctor",
    .usage = "[--self-test [--source NAME]]",
    .summary = "Say which ways of sampling work here, and why",
    .description = "Exits with 2 if no source works, or if the self-test fails.",
    .options = options,
    .run = run,
};
