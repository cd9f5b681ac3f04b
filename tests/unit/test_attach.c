// The search for a target's threads, run on this process. Following a thread creates another.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "capture/linux/collector/attach.h"
#include "os/process.h"

enum { GENERATIONS = 20 };

struct family {
    int answer; // for each thread
    size_t created_count;
    pthread_t threads[GENERATIONS];
    sem_t end;
};

static void *await_end(void *context)
{
    struct family *family = context;
    sem_wait(&family->end);
    return NULL;
}

static int follow_thread(void *context, uint32_t tid)
{
    (void)tid;
    struct family *family = context;
    if (family->created_count < GENERATIONS) {
        pthread_t *thread = &family->threads[family->created_count++];
        assert_int_equal(pthread_create(thread, NULL, await_end, family), 0);
    }
    return family->answer;
}

static size_t count_generations(int answer)
{
    struct family family = { .answer = answer };
    assert_int_equal(sem_init(&family.end, 0, 0), 0);
    uint32_t pid = os_process_id();
    struct source_options options = { .pids = &pid, .pid_count = 1 };
    struct attach_steps steps = { .follow_thread = follow_thread, .context = &family };
    struct attach_result result = { 0 };
    assert_int_equal(attach_follow(&options, &steps, NULL, &result), HST_OK);

    vector_fini(&result.pids);
    for (size_t i = 0; i < family.created_count; i++)
        sem_post(&family.end);
    for (size_t i = 0; i < family.created_count; i++)
        pthread_join(family.threads[i], NULL);
    sem_destroy(&family.end);
    return family.created_count;
}

static void threads_that_have_inherited_end_the_search(void **state)
{
    (void)state;
    assert_in_range(count_generations(EALREADY), 2, GENERATIONS - 1);
}

static void the_search_goes_on_while_threads_need_following(void **state)
{
    (void)state;
    assert_int_equal(count_generations(0), GENERATIONS);
}

static void the_search_goes_on_after_threads_that_have_ended(void **state)
{
    (void)state;
    assert_int_equal(count_generations(ESRCH), GENERATIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_have_inherited_end_the_search),
        cmocka_unit_test(the_search_goes_on_while_threads_need_following),
        cmocka_unit_test(the_search_goes_on_after_threads_that_have_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
