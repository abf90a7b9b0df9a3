/* Samples are compared as unsigned keys of their own width, which keeps the vectors full. */
#include "scheduler/fill/scan.h"

#include <math.h>

#include "kernels/survey/select.h"

#define GROUP 128 /* samples that are tested together for the end of a run */
#define ALWAYS static inline __attribute__((always_inline))

ALWAYS uint32_t key_at(const char *row, enum ge_type type, int x)
{
    if (type == GE_FLOAT32) /* the sum turns -0 into 0 */
        return ge_key_of(((const float *)row)[x] + 0.0F);
    if (type == GE_UINT8)
        return ((const uint8_t *)row)[x];
    return ((const uint16_t *)row)[x] ^ (type == GE_INT16 ? 0x8000U : 0);
}

/* Integers are rounded towards `side` and clamped. */
static uint32_t key_of(float value, enum ge_type type, float (*side)(float))
{
    if (type == GE_FLOAT32)
        return ge_key_of(value + 0.0F);
    float least = ge_type_min(type);
    return (uint32_t)(GE_CLAMP(side(value), least, ge_type_max(type)) - least);
}

static float value_of(uint32_t key, enum ge_type type)
{
    return type == GE_FLOAT32 ? ge_key_value(key) : (float)key + ge_type_min(type);
}

ALWAYS const char *row_of(const struct ge_plane *plane, enum ge_type type, int y)
{
    return plane->data + (size_t)y * plane->pitch * ge_type_size(type);
}

struct filter {
    uint32_t least, most, skipped[2];
    bool skips;
};

/* `left_out` has every bit set for a sample that must not count. */
#define DEFINE_EXTREMES(name, key_type, type)                                                      \
    static struct ge_bounds name(const struct ge_plane *plane, struct filter filter)               \
    {                                                                                              \
        const key_type first = (key_type)filter.least, last = (key_type)filter.most;               \
        const key_type one = (key_type)filter.skipped[0], other = (key_type)filter.skipped[1];     \
        const key_type skips = filter.skips ? (key_type)-1 : 0;                                    \
        key_type least = (key_type)-1, most = 0;                                                   \
        for (int y = 0; y < plane->rect.h; y++) {                                                  \
            const char *row = row_of(plane, type, y);                                              \
            for (int x = 0; x < plane->rect.w; x++) {                                              \
                key_type key = (key_type)key_at(row, type, x);                                     \
                key_type left_out = (((key == one) | (key == other)) ? skips : 0) |                \
                                    (((key < first) | (key > last)) ? (key_type)-1 : 0);           \
                key_type low = key | left_out, high = key & (key_type)~left_out;                   \
                least = low < least ? low : least;                                                 \
                most = high > most ? high : most;                                                  \
            }                                                                                      \
        }                                                                                          \
        return least > most ? ge_no_bounds()                                                       \
                            : (struct ge_bounds){value_of(least, type), value_of(most, type)};     \
    }

DEFINE_EXTREMES(extremes_uint8, uint8_t, GE_UINT8)
DEFINE_EXTREMES(extremes_uint16, uint16_t, GE_UINT16)
DEFINE_EXTREMES(extremes_int16, uint16_t, GE_INT16)
DEFINE_EXTREMES(extremes_float32, uint32_t, GE_FLOAT32)

struct ge_bounds GE_ISA(ge_scan_extremes)(const struct ge_plane *plane, struct ge_bounds bounds,
                                          const float skipped[2])
{
    static struct ge_bounds (*const by_type[])(const struct ge_plane *, struct filter) = {
        extremes_uint8, extremes_uint16, extremes_int16, extremes_float32};
    enum ge_type type = plane->type;
    if (type != GE_FLOAT32 && (bounds.least > ge_type_max(type) || bounds.most < ge_type_min(type)))
        return ge_no_bounds();
    struct filter filter = {.least = key_of(bounds.least, type, ceilf),
                            .most = key_of(bounds.most, type, floorf),
                            .skips = !isnan(skipped[0]) || !isnan(skipped[1])};
    for (int i = 0; i < 2 && filter.skips; i++)
        filter.skipped[i] = key_of(skipped[isnan(skipped[i]) ? !i : i], type, floorf);
    return by_type[type](plane, filter);
}

ALWAYS bool is_run(const char *row, enum ge_type type, int first, uint32_t key)
{
    uint32_t differences = 0;
#pragma GCC unroll 1
    for (int x = 0; x < GROUP; x++)
        differences |= key_at(row + (size_t)first * ge_type_size(type), type, x) ^ key;
    return !differences;
}

ALWAYS void scan_row(const char *row, enum ge_type type, int width, uint32_t key, int32_t *left,
                     int32_t *right)
{
    int first = 0, end = width;
    while (first + GROUP <= width && is_run(row, type, first, key))
        first += GROUP;
    while (first < width && key_at(row, type, first) == key)
        first++;
    while (end - GROUP > first && is_run(row, type, end - GROUP, key))
        end -= GROUP;
    while (end > first && key_at(row, type, end - 1) == key)
        end--;
    *left = first < width ? first : GE_ALL_THE_WAY;
    *right = first < width ? width - end : GE_ALL_THE_WAY;
}

/* Goes down or up the rows only while some column's run lasts. */
ALWAYS void scan_columns(const struct ge_plane *plane, enum ge_type type, uint32_t key,
                         enum ge_side side, struct ge_runs *runs)
{
    const int width = plane->rect.w, height = plane->rect.h;
    int32_t *restrict length = runs->length[side];
    for (int x = 0; x < width; x++)
        length[x] = GE_ALL_THE_WAY;
    for (int32_t step = 0, longest = GE_ALL_THE_WAY; step < height && longest >= step; step++) {
        int y = side == GE_TOP ? step : height - 1 - step;
        if (runs->length[GE_LEFT][y] == GE_ALL_THE_WAY)
            continue;
        const char *row = row_of(plane, type, y);
        longest = 0;
        for (int x = 0; x < width; x++) {
            int32_t ends = key_at(row, type, x) == key ? GE_ALL_THE_WAY : step;
            length[x] = GE_MIN(length[x], ends);
            longest = GE_MAX(longest, length[x]);
        }
    }
}

ALWAYS void scan_runs_as(const struct ge_plane *plane, enum ge_type type, float value,
                         struct ge_runs *runs)
{
    uint32_t key = key_of(value, type, floorf);
    for (int y = 0; y < plane->rect.h; y++)
        scan_row(row_of(plane, type, y), type, plane->rect.w, key, &runs->length[GE_LEFT][y],
                 &runs->length[GE_RIGHT][y]);
    scan_columns(plane, type, key, GE_TOP, runs);
    scan_columns(plane, type, key, GE_BOTTOM, runs);
}

void GE_ISA(ge_scan_runs)(const struct ge_plane *plane, float value, struct ge_runs *runs)
{
    switch (plane->type) {
    case GE_UINT8:
        scan_runs_as(plane, GE_UINT8, value, runs);
        break;
    case GE_UINT16:
        scan_runs_as(plane, GE_UINT16, value, runs);
        break;
    case GE_INT16:
        scan_runs_as(plane, GE_INT16, value, runs);
        break;
    default:
        scan_runs_as(plane, GE_FLOAT32, value, runs);
    }
}

void GE_ISA(ge_shorten_runs)(int32_t *depth, const int32_t *length, int count, int gap)
{
    for (int i = 0; i < count; i++)
        depth[i] = GE_MIN(depth[i], gap + length[i]);
}
