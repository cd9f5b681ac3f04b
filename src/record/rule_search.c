#include "record/rule_search.h"

#include <stdatomic.h>

#include "os/thread.h"
#include "symbols/debug_file.h"
#include "symbols/pdb/pdb.h"
#include "unwind/rule.h"

struct rule_search_job {
    struct image *image;
    const struct symbol_search *places;
    struct os_thread *thread;
    atomic_bool has_ended;
    struct image *frame_file;
    struct rule_provider *provider;
};

static void find_rules(void *context)
{
    struct rule_search_job *job = context;
    job->frame_file = debug_file_find_frames(job->image, job->places);
    job->provider = pdb_rule_provider(job->image, job->places);
    // A provider looks for its file, and indexes it, when it is first asked.
    struct unwind_rule rule;
    if (job->provider)
        job->provider->find(job->provider, job->image->base_link_addr, &rule);
    job->has_ended = true;
}

static void hand_over(struct rule_search_job *job, struct unwind_table *table)
{
    unwind_table_set_frame_file(table, job->frame_file);
    unwind_table_set_provider(table, job->provider);
    job->frame_file = NULL;
    job->provider = NULL;
}

static void start(struct rule_search *search, struct image *image,
                  const struct symbol_search *places)
{
    search->has_started = true;
    struct rule_search_job *job = calloc(1, sizeof *job);
    if (!job)
        return;
    job->image = image;
    job->places = places;
    job->thread = os_thread_start(find_rules, job);
    if (job->thread)
        search->job = job;
    else
        free(job);
}

void rule_search_advance(struct rule_search *search, struct image *image,
                         const struct symbol_search *places, struct unwind_table *table)
{
    if (!search->has_started) {
        start(search, image, places);
    } else if (search->job && search->job->has_ended) {
        hand_over(search->job, table);
        rule_search_fini(search);
    }
}

void rule_search_run(struct rule_search *search, struct image *image,
                     const struct symbol_search *places, struct unwind_table *table)
{
    struct rule_search_job job = { .image = image, .places = places };
    search->has_started = true;
    find_rules(&job);
    hand_over(&job, table);
}

bool rule_search_is_running(const struct rule_search *search)
{
    return search->job && !search->job->has_ended;
}

void rule_search_fini(struct rule_search *search)
{
    struct rule_search_job *job = search->job;
    if (!job)
        return;
    os_thread_join(job->thread);
    image_release(job->frame_file);
    if (job->provider)
        job->provider->free(job->provider);
    free(job);
    search->job = NULL;
}
