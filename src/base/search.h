// Binary search, over anything that can be indexed.
#pragma once

#include <stddef.h>

// How many of `count` items satisfy `condition`, if all those that do come first. The condition is
// an expression in `index`, which the macro declares.
//
//     size_t next = COUNT_LEADING(i, lines.count, lines.items[i].offset <= offset);
#define COUNT_LEADING(index, count, condition)                                                     \
    __extension__({                                                                                \
        size_t leading_count = 0;                                                                  \
        for (size_t search_end = (count); leading_count < search_end;) {                           \
            size_t index = leading_count + (search_end - leading_count) / 2;                       \
            if (condition)                                                                         \
                leading_count = (index) + 1;                                                       \
            else                                                                                   \
                search_end = (index);                                                              \
        }                                                                                          \
        leading_count;                                                                             \
    })
