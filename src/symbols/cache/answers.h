// What a symbolizer has answered about one image, in earlier runs and in this one.
#pragma once

#include "symbols/cache/entry.h"
#include "symbols/symbolizer.h"

enum question_kind { QUESTION_RESOLVE, QUESTION_UNFOLD, QUESTION_CALLEE };

struct question {
    enum question_kind kind;
    uint64_t link_addr;
    const char *callee; // as for symbolizer_unfold
};

struct answers *answers_open(struct symbol_cache *cache, const struct buffer *key); // or NULL
void answers_free(struct answers *answers);                                         // accepts NULL

bool answers_are_from_earlier_run(const struct answers *answers); // any of them

// False if no earlier run has answered. The strings last as long as `answers`.
bool answers_find(struct answers *answers, struct question question,
                  struct resolved_address *answer);

// `cost_ns` is the time that it took to work out.
void answers_add(struct answers *answers, struct question question,
                 const struct resolved_address *answer, uint64_t cost_ns);

// Stores the added answers with the earlier ones. It may be called once.
void answers_save(struct answers *answers);
