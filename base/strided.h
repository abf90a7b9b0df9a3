/* Arrays in the memory of a program that uses the library. */
#ifndef GE_BASE_STRIDED_H
#define GE_BASE_STRIDED_H

#include "base/common.h"
#include "base/number.h"

#define GE_ON_HOST (-1)

/* Where each sample lies. Strides are in bytes, of any sign and alignment. */
struct ge_strided {
    char *data;
    int64_t band, row, column;
};

struct ge_array {
    struct ge_strided samples;
    struct ge_strided mask;  /* bytes that are not 0 where a sample is invalid; may have no data */
    struct ge_coding coding; /* one bit stands for a bool, and 128 for a long double */
    int width, height, bands;
    int device; /* a CUDA ordinal, or GE_ON_HOST */
};

/* `array` may be NULL. */
GE_INLINE bool ge_array_on_device(const struct ge_array *array)
{
    return array && array->device != GE_ON_HOST;
}

/* The GPU that a job with these arrays must run on, or GE_ON_HOST. Either may be NULL. */
GE_INLINE int ge_arrays_device(const struct ge_array *input, const struct ge_array *output)
{
    return ge_array_on_device(input) ? input->device : output ? output->device : GE_ON_HOST;
}

GE_INLINE size_t ge_array_item_size(struct ge_coding coding)
{
    return (size_t)GE_DIV_UP(coding.bits, 8);
}

GE_INLINE char *ge_strided_at(const struct ge_strided *array, int band, int x, int y)
{
    return array->data + (band * array->band + y * array->row + x * array->column);
}

/* The same array, from another first sample. One with no data stays so. */
GE_INLINE struct ge_strided ge_strided_from(struct ge_strided array, int band, int x, int y)
{
    if (array.data)
        array.data = ge_strided_at(&array, band, x, y);
    return array;
}

/* Whether every sample lies at a multiple of `size`, which is a power of two. */
GE_INLINE bool ge_strided_is_aligned(const struct ge_strided *array, size_t size)
{
    return ((uintptr_t)array->data | (uint64_t)(array->band | array->row | array->column)) % size ==
           0;
}

/* Copies items of `size` bytes that lie a step of so many bytes apart. */
void ge_copy_strided(void *to, int64_t to_step, const void *from, int64_t from_step, int count,
                     size_t size);

/* The addresses of the lowest and the highest byte, for items of `size` in the shape of `array`. */
struct ge_extent {
    uintptr_t first, last;
};

struct ge_extent ge_strided_extent(const struct ge_strided *strided, const struct ge_array *array,
                                   size_t size);

#endif
