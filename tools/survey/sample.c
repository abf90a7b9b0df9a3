#include "tools/survey/sample.h"

#include <stdlib.h>

enum { ROW = 1024, MAX_POINTS = 1 << 20 };

/* The pixels that one point of a scene's survey stands for. */
static double weight_of(const struct ge_stratum *stratum)
{
    return stratum->width ? (double)stratum->cell * stratum->cell : 0;
}

static double area_of(const struct ge_stratum *stratum)
{
    if (!stratum->width)
        return 0;
    struct ge_rect whole = {0, 0, stratum->width, stratum->height};
    return (double)ge_rect_area(ge_rect_cells(whole, stratum->cell)) * weight_of(stratum);
}

/* Returns the number of points. */
static int apportion(struct ge_stratum *strata, int scenes, size_t most)
{
    double area = 0, weight = 1;
    for (int i = 0; i < scenes; i++) {
        area += area_of(&strata[i]);
        weight = fmax(weight, weight_of(&strata[i]));
    }
    weight = fmax(weight, area / (double)most);
    /* Rounding the running sum stays fair when scenes outnumber the points. */
    int end = 0;
    area = 0;
    for (int i = 0; i < scenes; i++) {
        area += area_of(&strata[i]);
        strata[i].first = end;
        end = (int)lround(area / weight);
        strata[i].count = end - strata[i].first;
    }
    return end;
}

static void clear(const struct ge_image *sample, int first, int64_t count)
{
    for (int signal = 0; signal < sample->bands; signal++)
        for (int64_t i = 0; i < count; i++)
            sample->data[signal * sample->plane + first + i] = NAN;
}

int ge_sample_open(struct ge_image *sample, struct ge_stratum *strata, int scenes, int signals,
                   size_t budget, struct ge_error *err)
{
    size_t most = GE_CLAMP(budget / sizeof(float) / (size_t)signals, ROW, MAX_POINTS);
    int rows = GE_DIV_UP(apportion(strata, scenes, most), ROW);
    struct ge_rect rect = {0, 0, ROW, GE_MAX(rows, 1)};
    *sample =
        ge_image_over(aligned_alloc(256, ge_image_bytes(rect.w, rect.h, signals)), rect, signals);
    if (!sample->data)
        return ge_fail_memory(err);
    clear(sample, 0, sample->plane);
    return 0;
}

/* One point from each of `count` equal runs of the lattice. A fixed place within the run could
 * fall in step with the rows, and see only a few columns. */
void ge_sample_part_take(void *context, int signal, const struct ge_image *lattice)
{
    const struct ge_sample_part *part = context;
    const struct ge_stratum *stratum = part->stratum;
    float *out = part->sample->data + signal * part->sample->plane + stratum->first;
    int64_t points = ge_rect_area(lattice->rect), width = lattice->rect.w;
    for (int64_t i = 0; i < stratum->count; i++) {
        uint64_t chance = ge_hash_mix((uint64_t)(stratum->first + i + 1)) % (uint64_t)points;
        int64_t at = (i * points + (int64_t)chance) / stratum->count;
        out[i] = lattice->data[at / width * lattice->pitch + at % width];
    }
}

void ge_sample_part_clear(const struct ge_sample_part *part)
{
    clear(part->sample, part->stratum->first, part->stratum->count);
}
