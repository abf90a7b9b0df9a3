/* Arrays that grow an element at a time, with no capacity to keep. */
#ifndef GE_BASE_ARRAY_H
#define GE_BASE_ARRAY_H

#include <stdlib.h>

#include "base/common.h"

/* Makes room for one more element after the first `count`, and returns the array. Without memory
 * it returns NULL and the array stays as it was. */
static inline void *ge_grow(void *array, int count, size_t element_size)
{
    bool full = (count & (count - 1)) == 0;
    return full ? reallocarray(array, count ? 2 * (size_t)count : 1, element_size) : array;
}

#endif
