/* Checks what a caller says about an array, as far as that can be done without touching it.
 * `name` is for messages, such as "the input array". */
#ifndef GE_LIBRARY_LAYOUT_H
#define GE_LIBRARY_LAYOUT_H

#include "base/error.h"
#include "base/strided.h"

/* From NumPy's name of a type. */
int ge_parse_array_type(const char *type, struct ge_coding *coding, struct ge_error *err);

/* Sets `strided` to items of `size` bytes in the shape of `array`. `strides` may be NULL. */
int ge_lay_out_array(struct ge_strided *strided, const struct ge_array *array, const void *data,
                     const int64_t strides[3], size_t size, const char *name, struct ge_error *err);

/* Fails if anything that is written may share a byte with anything else. Either array, and
 * either mask, may have no data. */
int ge_check_arrays_apart(const struct ge_array *input, const struct ge_array *output,
                          struct ge_error *err);

#endif
