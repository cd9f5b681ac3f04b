// Emits the events about Linux processes and their code, for all three sources. It keeps each
// process's view of the file system, so that files can still be opened just after it has exited.
// Nothing here fails: what cannot be read is left out, or is emitted without an image.
#pragma once

#include "capture/linux/maps.h"
#include "capture/source.h"

struct announcer *announcer_new(struct event_sink sink, struct image_cache *images); // or NULL
void announcer_free(struct announcer *announcer);

// The start of a process that exists already. `name` may be NULL, to read it. False, with nothing
// emitted, if it has gone.
bool announce_process(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                      const char *name);

// Every executable mapping that it has now.
void announce_mappings(struct announcer *announcer, uint64_t time_ns, uint32_t pid);

// A new process that has its parent's mappings.
void announce_fork(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                   uint32_t parent_pid);

// Looks at its view again, which a container's runtime changes before the exec. `name` may be NULL.
void announce_exec(struct announcer *announcer, uint64_t time_ns, uint32_t pid, const char *name);

void announce_exit(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                   struct exit_event exit);

// One executable mapping: a module with the very file that was mapped or else no image, the vDSO,
// generated code, or the marker of a jitdump file.
void announce_mapping(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                      const struct mapping *mapping);

// All of a process's mappings, in order.
struct mapping_list {
    const struct mapping *items;
    size_t count;
};

// The same for one of `all`, whose neighbours may show it to be a copy of an image's code.
void announce_listed_mapping(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                             const struct mapping *mapping, struct mapping_list all);

// True if a mapped file has lately been written over. A sample keeps its names only if it is
// emitted before that happens again.
bool announcer_expects_rewrites(const struct announcer *announcer, uint64_t now_ns);

// That of the first image announced since its exec, or its parent's; else ARCH_UNKNOWN.
enum arch announced_arch(const struct announcer *announcer, uint32_t pid);
