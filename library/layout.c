#include "library/layout.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SPAN (INT64_C(1) << 56) /* no machine has more addresses */

int ge_parse_array_type(const char *type, struct ge_coding *coding, struct ge_error *err)
{
    static const struct {
        const char *name;
        struct ge_coding coding;
    } types[] = {
        {"bool", {GE_UNSIGNED, 1}},    {"uint8", {GE_UNSIGNED, 8}},   {"uint16", {GE_UNSIGNED, 16}},
        {"uint32", {GE_UNSIGNED, 32}}, {"uint64", {GE_UNSIGNED, 64}}, {"int8", {GE_SIGNED, 8}},
        {"int16", {GE_SIGNED, 16}},    {"int32", {GE_SIGNED, 32}},    {"int64", {GE_SIGNED, 64}},
        {"float16", {GE_REAL, 16}},    {"float32", {GE_REAL, 32}},    {"float64", {GE_REAL, 64}},
        {"float128", {GE_REAL, 128}},
    };
    for (int i = 0; i < GE_COUNT(types); i++) {
        if (strcmp(type, types[i].name) == 0) {
            *coding = types[i].coding;
            return 0;
        }
    }
    if (strncmp(type, "complex", strlen("complex")) == 0)
        return ge_fail(err, GE_ERR_SCENE,
                       "complex samples are not supported; convert them to amplitude or power");
    return ge_fail(err, GE_ERR_USAGE,
                   "an array's type cannot be '%.60s'; allowed: bool, uint8 to uint64, int8 to "
                   "int64, or float16 to float128",
                   type);
}

static int fail_strides(const char *name, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_USAGE, "the strides of %s lead out of memory; they count bytes",
                   name);
}

int ge_lay_out_array(struct ge_strided *strided, const struct ge_array *array, const void *data,
                     const int64_t strides[3], size_t size, const char *name, struct ge_error *err)
{
    if (!data)
        return ge_fail(err, GE_ERR_USAGE, "%s is NULL", name);
    const int shape[3] = {array->bands, array->height, array->width};
    int64_t step[3], dense = (int64_t)size;
    for (int axis = 2; axis >= 0; dense *= shape[axis--]) {
        /* The stride of a single item may be anything. */
        step[axis] = strides && shape[axis] > 1 ? strides[axis] : dense;
        if (step[axis] > MOST_SPAN / shape[axis] || step[axis] < -MOST_SPAN / shape[axis])
            return fail_strides(name, err);
    }
    struct ge_strided made = {(char *)data, step[0], step[1], step[2]};
    struct ge_extent extent = ge_strided_extent(&made, array, size);
    if (extent.first > (uintptr_t)data || extent.last < (uintptr_t)data)
        return fail_strides(name, err);
    *strided = made;
    return 0;
}

struct array_part {
    const char *name;
    const struct ge_array *array;
    const struct ge_strided *strided;
    size_t size;
};

/* An axis must step over all that those with smaller strides cover. */
static bool overlaps_itself(const struct array_part *part)
{
    const int shape[3] = {part->array->bands, part->array->height, part->array->width};
    const int64_t step[3] = {llabs(part->strided->band), llabs(part->strided->row),
                             llabs(part->strided->column)};
    for (int axis = 0; axis < 3; axis++) {
        int64_t covered = (int64_t)part->size;
        for (int other = 0; other < 3; other++)
            if (other != axis && step[other] <= step[axis])
                covered += step[other] * (shape[other] - 1);
        if (shape[axis] > 1 && step[axis] < covered)
            return true;
    }
    return false;
}

static bool overlap(const struct array_part *a, const struct array_part *b)
{
    if (!b->strided->data)
        return false;
    struct ge_extent p = ge_strided_extent(a->strided, a->array, a->size),
                     q = ge_strided_extent(b->strided, b->array, b->size);
    return p.first <= q.last && q.first <= p.last;
}

int ge_check_arrays_apart(const struct ge_array *input, const struct ge_array *output,
                          struct ge_error *err)
{
    enum { WRITTEN = 2 };
    const struct array_part parts[] = {
        {"output array", output, &output->samples, ge_array_item_size(output->coding)},
        {"output mask", output, &output->mask, 1},
        {"input array", input, &input->samples, ge_array_item_size(input->coding)},
        {"input mask", input, &input->mask, 1},
    };
    for (const struct array_part *part = parts; part < parts + WRITTEN; part++) {
        if (!part->strided->data)
            continue;
        if (overlaps_itself(part))
            return ge_fail(err, GE_ERR_USAGE,
                           "the %s has samples in the same place; check its strides, which count "
                           "bytes",
                           part->name);
        for (const struct array_part *other = part + 1; other < parts + GE_COUNT(parts); other++)
            if (overlap(part, other))
                return ge_fail(err, GE_ERR_USAGE,
                               "the %s overlaps the %s; give it memory of its own", part->name,
                               other->name);
    }
    return 0;
}
