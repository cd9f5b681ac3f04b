// Emits the events about a Linux process's code, with the image that each mapping holds.
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "capture/linux/announcer.h"
#include "capture/linux/copied_code.h"
#include "capture/linux/proc.h"
#include "capture/linux/vdso_image.h"
#include "capture/marks/marker_file.h"
#include "image/embedded.h"
#include "image/file_watch.h"

// For so long after a file was written over, another such change is expected.
#define REWRITES_EXPECTED_NS (1 * NS_PER_SECOND)

enum {
    // How far from a copy of an image's code the rest of the image is sought. Segments may be
    // aligned to huge pages.
    MAX_NEIGHBOUR_STEPS = 6,
    MAX_NEIGHBOUR_GAP = 4 << 20,
    MAX_PROGRAM_SIZE = 1 << 30,
    MISMATCH_BUCKET_SIZE = 256, // mappings
    LISTING_BUCKET_SIZE = 16 << 20,
    PROC_PATH_SIZE = 32,
};

// One mapping of a process.
struct subject {
    struct announcer *announcer;
    struct known_process *process;
    uint32_t tid;
    uint64_t time_ns;
    struct event_sink sink;
    bool is_asked; // the recorder is in the middle of an event, and takes only findings
    struct mapping_list neighbours; // they include it; none if the kernel told of it alone
    const struct mapping *mapping;
};

// Memory that no file backs, under each of the names that the kernel has for it.
static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", "/SYSV",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(path, prefixes[i]))
            return true;
    }
    return path[0] == '\0';
}

// A runtime maps its jit-PID.dump as code only so that profilers hear of the file.
static bool is_jitdump(const char *path)
{
    return text_starts_with(text_base_name(path), "jit-") && text_ends_with(path, ".dump");
}

static bool is_file(const char *path)
{
    return path[0] == '/' && !is_anonymous(path);
}

// `path` is storage for the file's name.
static struct mapped_file file_of(const struct subject *subject, const struct mapping *mapping,
                                  struct buffer *path)
{
    buffer_add_string(path, mapping->path);
    if (!path->failed && mapping_is_deleted(mapping))
        path->size -= strlen(MAPPING_DELETED_SUFFIX);
    return (struct mapped_file){
        .mapping = mapping,
        .path = buffer_string(path),
        .tid = subject->tid,
        .view = subject->process->view,
        .time_ns = subject->time_ns,
    };
}

static struct event map_event_of(const struct subject *subject)
{
    struct event event = { .kind = EVENT_MODULE_MAP, .time_ns = subject->time_ns };
    event.pid = event.tid = subject->process->pid;
    event.module = (struct module_event){
        .start_addr = subject->mapping->start_addr,
        .end_addr = subject->mapping->end_addr,
        .examiner = &subject->announcer->examiner,
    };
    return event;
}

// A server may give up root without an exec, and what it maps after that is an ordinary user's
// choice.
static void check_for_new_user(const struct subject *subject)
{
    struct known_process *process = subject->process;
    if (!process->view ||
        (os_view_user(process->view) == 0 && process->viewed_ns < subject->time_ns))
        announcer_renew_view(subject->announcer, process, subject->tid, subject->time_ns);
}

static struct found_image open_file(const struct subject *subject, struct mapped_file *file)
{
    struct announcer *announcer = subject->announcer;
    struct known_process *process = subject->process;
    struct found_image found = image_finder_open(&announcer->finder, file);
    if (found.outcome >= FILE_NO_IMAGE || subject->is_asked || process->retried_ns > file->time_ns)
        return found;

    // It may have lost its main thread, or changed its root since its exec.
    process->retried_ns = os_now_ns();
    file->tid = process->live_tid = announcer_live_thread(process->pid);
    if (!announcer_renew_view(announcer, process, file->tid, file->time_ns) &&
        file->tid == subject->tid)
        return found;
    file->view = process->view;
    return image_finder_open(&announcer->finder, file);
}

// A copy of a program's first segment begins as the program does.
static bool is_partial_copy(const struct mapping *mapping, const struct image *image)
{
    return mapping_is_deleted(mapping) && image->sections.count <= 1;
}

// The name tells it from the file's own image, for whoever opens the path later.
static bool describe_embedded(const struct subject *subject, const struct mapped_file *file,
                              const struct found_image *container, struct buffer *name,
                              struct module_event *module)
{
    const struct mapping *mapping = file->mapping;
    uint64_t image_off = 0;
    struct found_image found =
        image_finder_open_inside(&subject->announcer->finder, file, container, &image_off);
    if (!found.image || !embedded_image_bias(found.image, image_off, mapping->start_addr,
                                             mapping->end_addr - mapping->start_addr,
                                             mapping->file_off, &module->bias))
        return false;
    buffer_printf(name, "%s@0x%" PRIx64, file->path, image_off);
    module->path = buffer_string(name);
    module->image = found.image;
    module->known_from_ns = found.known_from_ns;
    return true;
}

static void describe_without_image(const struct mapped_file *file, enum file_outcome outcome,
                                   struct module_event *module)
{
    const struct mapping *mapping = file->mapping;
    module->was_overwritten = outcome == FILE_CHANGED;
    module->needs_examining = outcome == FILE_CHANGED;
    module->may_be_copy =
        outcome == FILE_NO_IMAGE ||
        (outcome == FILE_UNREADABLE && mapping_is_deleted(mapping) && mapping->file_off == 0);
    if (text_starts_with(file->path, "/memfd:") && !module->was_overwritten)
        return; // where runtimes put generated code
    module->path = file->path;
    module->bias = mapping->start_addr - mapping->file_off;
    module->build_id = mapping->build_id;
}

static void describe_file(const struct subject *subject, struct mapped_file *file,
                          struct buffer *name, struct module_event *module)
{
    const struct mapping *mapping = file->mapping;
    struct found_image found = open_file(subject, file);
    uint64_t size = mapping->end_addr - mapping->start_addr;
    uint64_t bias = 0;
    bool fits = found.image && image_mapping_bias(found.image, mapping->start_addr, size,
                                                  mapping->file_off, &bias);
    bool is_code = fits && (found.image->format != IMAGE_ELF ||
                            image_has_code_in(found.image, mapping->start_addr - bias, size));
    if (!is_code && describe_embedded(subject, file, &found, name, module))
        return;
    if (!fits) {
        describe_without_image(file, found.outcome, module);
        module->may_be_copy |= found.image && is_partial_copy(mapping, found.image);
        return;
    }
    module->path = file->path;
    module->image = found.image;
    module->bias = bias;
    module->known_from_ns = found.known_from_ns;
    module->may_be_copy = is_partial_copy(mapping, found.image);
}

// Some kernels report the vDSO's address as its offset.
static void describe_kernel_page(const struct subject *subject, struct module_event *module)
{
    const struct mapping *mapping = subject->mapping;
    module->path = mapping->path;
    module->bias = mapping->start_addr;
    struct image *image =
        strcmp(mapping->path, "[vdso]") == 0
            ? vdso_image_find(subject->announcer->finder.images, subject->tid, mapping)
            : NULL;
    if (image && image_mapping_bias(image, mapping->start_addr,
                                    mapping->end_addr - mapping->start_addr, 0, &module->bias))
        module->image = image;
}

// Compares the subject with the image of another mapping, or with no `other`, of its program.
static enum likeness compare_with(const struct subject *subject, const struct mapping *file_mapping,
                                  const struct mapping *other)
{
    struct buffer path = { 0 };
    struct mapped_file file = file_of(subject, file_mapping, &path);
    struct image *image = image_finder_open(&subject->announcer->finder, &file).image;
    enum likeness likeness = LIKENESS_NO_CODE_THERE;
    if (image && !is_partial_copy(file_mapping, image)) {
        struct event event = map_event_of(subject);
        event.module.path = file.path;
        event.module.image = image;
        event.module.bias = subject->process->program.entry_addr - image->entry_link_addr;
        likeness = other ? copied_code_emit_beside(subject->tid, &event, other, subject->sink)
                         : copied_code_emit(subject->tid, &event, subject->sink);
        subject->process->program.loads_pe |= image->format == IMAGE_PE;
    }
    buffer_fini(&path);
    return likeness;
}

// `step` is 1 to look above the subject, and -1 to look below.
static enum likeness compare_with_neighbour(const struct subject *subject, int step)
{
    const struct mapping_list *list = &subject->neighbours;
    size_t index = (size_t)(subject->mapping - list->items);
    for (int i = 0; i < MAX_NEIGHBOUR_STEPS && index + (size_t)step < list->count; i++) {
        const struct mapping *near = &list->items[index];
        index += (size_t)step;
        const struct mapping *far = &list->items[index];
        uint64_t gap =
            step > 0 ? far->start_addr - near->end_addr : near->start_addr - far->end_addr;
        if (gap > MAX_NEIGHBOUR_GAP)
            break;
        if (is_file(far->path) && far->inode != subject->mapping->inode)
            return compare_with(subject, far, far);
    }
    return LIKENESS_NO_CODE_THERE;
}

// If all of a program's segments were moved, no mapping names its file.
static enum likeness compare_with_program(const struct subject *subject)
{
    struct known_program *program = &subject->process->program;
    if (!program->sought_entry)
        program->entry_addr = copied_code_entry_addr(subject->tid, proc_arch(subject->tid));
    program->sought_entry = true;
    if (program->entry_addr + MAX_PROGRAM_SIZE < subject->mapping->start_addr ||
        program->entry_addr >= subject->mapping->end_addr + MAX_PROGRAM_SIZE)
        return LIKENESS_NO_CODE_THERE;

    char link[PROC_PATH_SIZE];
    char path[PATH_MAX] = { 0 };
    struct os_file_identity identity;
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/exe", subject->tid);
    if (readlink(link, path, sizeof path - 1) <= 0 || !os_file_identify(NULL, link, &identity))
        return LIKENESS_NO_CODE_THERE;
    struct mapping mapping = { .device = identity.device, .inode = identity.inode, .path = path };
    return compare_with(subject, &mapping, NULL);
}

static enum likeness announce_copies(const struct subject *subject)
{
    struct token_bucket *mismatches = &subject->announcer->mismatches;
    if (!token_bucket_has_tokens(mismatches))
        return LIKENESS_NO_CODE_THERE;
    enum likeness likeness = compare_with_neighbour(subject, -1);
    if (likeness != LIKENESS_MATCHES)
        likeness = likeness_best(likeness, compare_with_neighbour(subject, 1));
    if (likeness != LIKENESS_MATCHES)
        likeness = likeness_best(likeness, compare_with_program(subject));
    if (likeness == LIKENESS_DIFFERS)
        token_bucket_spend(mismatches, 1, MISMATCH_BUCKET_SIZE);
    return likeness;
}

static void emit_mapping(const struct subject *subject, struct event *event)
{
    struct module_event *module = &event->module;
    struct known_program *program = &subject->process->program;
    if (module->image && program->arch == ARCH_UNKNOWN)
        program->arch = module->image->arch;
    program->loads_pe |= module->image && module->image->format == IMAGE_PE;
    bool is_listed = subject->neighbours.count > 0;
    module->needs_examining |= module->may_be_copy && program->loads_pe && !is_listed;
    subject->sink.emit(subject->sink.context, event);

    // The code may be yet to be copied in.
    if (module->may_be_copy && is_listed && announce_copies(subject) == LIKENESS_DIFFERS &&
        !module->image) {
        module->may_be_copy = false;
        module->needs_examining = true;
        subject->sink.emit(subject->sink.context, event);
    }
}

static void announce_subject(const struct subject *subject)
{
    if (!subject->is_asked)
        check_for_new_user(subject);
    struct buffer path = { 0 };
    struct buffer name = { 0 };
    struct mapped_file file = file_of(subject, subject->mapping, &path);
    struct event event = map_event_of(subject);
    uint32_t named_pid;
    uint32_t named_tid;
    if (marker_file_parse_name(file.path, &named_pid, &named_tid)) {
        event.kind = EVENT_MARKER_FILE;
        event.process = (struct process_event){ .name = file.path,
                                                .view = subject->process->view,
                                                .inner_pid = subject->process->inner_pid };
        subject->sink.emit(subject->sink.context, &event);
    } else if (is_jitdump(file.path)) {
        event.kind = EVENT_JITDUMP;
        event.text = file.path;
        subject->sink.emit(subject->sink.context, &event);
    } else {
        if (is_anonymous(file.path))
            event.module.may_be_copy = true;
        else if (is_file(file.path))
            describe_file(subject, &file, &name, &event.module);
        else
            describe_kernel_page(subject, &event.module);
        emit_mapping(subject, &event);
    }
    buffer_fini(&name);
    buffer_fini(&path);
}

static struct subject subject_in(struct announcer *announcer, uint64_t time_ns, uint32_t pid)
{
    struct known_process *process = announcer_find_or_add_process(announcer, pid);
    return (struct subject){
        .announcer = announcer,
        .process = process,
        .tid = process && process->live_tid ? process->live_tid : pid,
        .time_ns = time_ns,
        .sink = announcer->sink,
    };
}

void announce_listed_mapping(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                             const struct mapping *mapping, struct mapping_list all)
{
    struct subject subject = subject_in(announcer, time_ns, pid);
    subject.neighbours = all;
    subject.mapping = mapping;
    if (subject.process)
        announce_subject(&subject);
}

void announce_mapping(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                      const struct mapping *mapping)
{
    announce_listed_mapping(announcer, time_ns, pid, mapping, (struct mapping_list){ 0 });
}

// Announces each executable mapping that the process now has in a range. Gives the listing's size.
static size_t announce_range(struct subject subject, uint64_t start_addr, uint64_t end_addr)
{
    struct buffer text = { 0 };
    VECTOR(struct mapping) all = { 0 };
    subject.tid = announcer_live_thread(subject.process->pid);
    bool is_listed = maps_read(subject.tid, &text);
    struct mapping mapping;
    for (char *next = (char *)text.data; is_listed && maps_next(&next, &mapping);)
        is_listed = vector_append(&all, mapping);

    subject.neighbours = (struct mapping_list){ all.items, all.count };
    for (size_t i = 0; i < all.count; i++) {
        subject.mapping = &all.items[i];
        if (subject.mapping->executable && subject.mapping->start_addr < end_addr &&
            start_addr < subject.mapping->end_addr)
            announce_subject(&subject);
    }
    size_t size = text.size;
    vector_fini(&all);
    buffer_fini(&text);
    return size;
}

void announce_mappings(struct announcer *announcer, uint64_t time_ns, uint32_t pid)
{
    struct subject subject = subject_in(announcer, time_ns, pid);
    if (subject.process)
        announce_range(subject, 0, UINT64_MAX);
}

// What a listing shows now says nothing of the time of the recorder's event.
static void pass_on_finding(void *context, const struct event *event)
{
    const struct event_sink *found = context;
    if (event->kind != EVENT_MODULE_MAP || !event->module.image)
        return;
    struct event finding = *event;
    finding.module.known_from_ns = os_now_ns();
    found->emit(found->context, &finding);
}

void announcer_examine(struct code_examiner *examiner, const struct event *question,
                       struct event_sink found)
{
    struct announcer *announcer = (struct announcer *)examiner;
    const struct module_event *module = &question->module;
    if (!announcer_find_process(announcer, question->pid))
        return;
    // Wine may have put another DLL in this one's place, with no event to tell of the file.
    if (module->image && module->image->format == IMAGE_ELF) {
        if (file_watch_check_reads(module->image))
            copied_code_emit(announcer_live_thread(question->pid), question, found);
    } else if (token_bucket_has_tokens(&announcer->listings)) {
        struct subject subject = subject_in(announcer, os_now_ns(), question->pid);
        subject.sink = (struct event_sink){ pass_on_finding, &found };
        subject.is_asked = true;
        size_t size = announce_range(subject, module->start_addr, module->end_addr);
        token_bucket_spend(&announcer->listings, size, LISTING_BUCKET_SIZE);
    }
}

bool announcer_expects_rewrites(const struct announcer *announcer, uint64_t now_ns)
{
    uint64_t rewritten_ns = announcer->finder.rewritten_ns;
    return rewritten_ns && now_ns < rewritten_ns + REWRITES_EXPECTED_NS;
}
