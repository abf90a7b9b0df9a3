#include "base/strided.h"

#include <string.h>

/* Inlined for each size, so that the copies become plain moves. */
static inline void copy_items(char *to, int64_t to_step, const char *from, int64_t from_step,
                              int count, size_t size)
{
    for (int i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

void ge_copy_strided(void *to, int64_t to_step, const void *from, int64_t from_step, int count,
                     size_t size)
{
    if (to_step == (int64_t)size && from_step == to_step)
        memcpy(to, from, (size_t)count * size);
    else if (size == 1)
        copy_items(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        copy_items(to, to_step, from, from_step, count, 2);
    else if (size == 4)
        copy_items(to, to_step, from, from_step, count, 4);
    else
        copy_items(to, to_step, from, from_step, count, size);
}

struct ge_extent ge_strided_extent(const struct ge_strided *strided, const struct ge_array *array,
                                   size_t size)
{
    const int64_t reach[] = {strided->band * (array->bands - 1), strided->row * (array->height - 1),
                             strided->column * (array->width - 1)};
    struct ge_extent extent = {(uintptr_t)strided->data, (uintptr_t)strided->data + size - 1};
    for (int axis = 0; axis < 3; axis++)
        *(reach[axis] < 0 ? &extent.first : &extent.last) += (uintptr_t)reach[axis];
    return extent;
}
