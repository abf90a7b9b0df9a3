/* Radix selection. Digits span only the keys' own range, so that imagery, whose samples share
 * their leading bits, still spreads over all the counters. Only counting is scalar. */
#include "kernels/simd.h"
#include "kernels/survey/select.h"

GE_ISA_DECLARE(void, ge_select_plane,
               (const struct ge_percentiles *args, const struct ge_percents *percents, int plane));

enum { WAYS = 4, GROUP = 32 };

struct keys {
    uint32_t *at;
    size_t count;
    uint32_t least, most;
};

struct histogram {
    int shift;
    uint32_t counts[GE_DIGITS][WAYS]; /* several, so that equal neighbours do not wait in turn */
};

static struct keys bounded(uint32_t *at, size_t count)
{
    uint32_t least = UINT32_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = GE_MIN(least, at[i]);
        most = GE_MAX(most, at[i]);
    }
    return (struct keys){at, count, least, most};
}

/* Returns how many were valid. Most groups are wholly so, or wholly not. */
static inline int add_valid(const float *restrict values, int count, uint32_t *restrict to)
{
    int valid = 0;
    for (int i = 0; i < count; i++) {
        to[i] = ge_key_of(values[i]);
        valid += !isnan(values[i]);
    }
    for (int i = 0, kept = 0; valid < count && kept < valid; i++) {
        to[kept] = to[i];
        kept += !isnan(values[i]);
    }
    return valid;
}

static struct keys valid_keys(const struct ge_image *image, int band, uint32_t *room)
{
    size_t count = 0;
    for (int y = 0; y < image->rect.h; y++) {
        const float *row = ge_image_at(image, band, image->rect.x, image->rect.y + y);
        for (int x = 0; x < image->rect.w; x += 4 * GROUP)
            count += (size_t)add_valid(row + x, GE_MIN(image->rect.w - x, 4 * GROUP), room + count);
    }
    return bounded(room, count);
}

static void count_digits(struct keys keys, struct histogram *histogram)
{
    int shift = GE_MAX(32 - __builtin_clz((keys.most - keys.least) | 1) - GE_DIGIT_BITS, 0);
    memset(histogram, 0, sizeof *histogram);
    histogram->shift = shift;
    size_t i = 0;
    for (; i + WAYS <= keys.count; i += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            histogram->counts[(keys.at[i + way] - keys.least) >> shift][way]++;
    for (; i < keys.count; i++)
        histogram->counts[(keys.at[i] - keys.least) >> shift][0]++;
}

static inline bool group_has(const uint32_t *keys, uint32_t first, uint32_t span)
{
    uint32_t found = 0;
#pragma GCC unroll 1
    for (int i = 0; i < GROUP; i++)
        found |= keys[i] - first < span;
    return found;
}

/* The keys that share a digit with the one of `rank`, which becomes its rank among them. */
static struct keys narrow(struct keys keys, const struct histogram *histogram, uint32_t *rank,
                          uint32_t *room)
{
    uint32_t digit = 0;
    for (;; digit++) {
        uint32_t count = 0;
        for (int way = 0; way < WAYS; way++)
            count += histogram->counts[digit][way];
        if (*rank < count)
            break;
        *rank -= count;
    }
    uint32_t first = keys.least + (digit << histogram->shift), span = 1U << histogram->shift;
    size_t kept = 0;
    for (size_t group = 0; group < keys.count; group += GROUP) {
        if (group + GROUP <= keys.count && !group_has(keys.at + group, first, span))
            continue;
        for (size_t i = group; i < GE_MIN(group + GROUP, keys.count); i++) {
            uint32_t key = keys.at[i];
            room[kept] = key;
            kept += key - first < span;
        }
    }
    return bounded(room, kept);
}

static float select_percentile(struct keys keys, const struct histogram *first, double percent,
                               uint32_t *room)
{
    uint32_t rank = ge_percentile_rank(percent, (uint32_t)keys.count);
    keys = narrow(keys, first, &rank, room);
    while (keys.least != keys.most) {
        struct histogram next;
        count_digits(keys, &next);
        keys = narrow(keys, &next, &rank, room);
    }
    return ge_key_value(keys.least);
}

void GE_ISA(ge_select_plane)(const struct ge_percentiles *args, const struct ge_percents *percents,
                             int plane)
{
    uint32_t *all = args->scratch, *room = all + ge_rect_area(args->summary.rect);
    float *out = args->out + (ptrdiff_t)plane * args->stride;
    struct keys keys = valid_keys(&args->summary, plane, all);
    if (keys.count == 0) {
        for (int i = 0; i < 2 * percents->pairs; i++)
            out[i] = NAN;
        return;
    }
    struct histogram first;
    count_digits(keys, &first);
    const double *at = percents->at;
    for (int i = 0; i < 2 * percents->pairs; i++)
        out[i] =
            i && at[i] == at[i - 1] ? out[i - 1] : select_percentile(keys, &first, at[i], room);
}
