/* The table of references, and what they share. */
#include "bench/reference/reference.h"

#include <stdlib.h>
#include <string.h>

#define SURVEY_POINTS (1 << 18)

static const struct entry {
    const char *stage;
    ge_reference *compute;
} references[] = {
    {"wallis", ge_reference_wallis},
    {"stretch", ge_reference_stretch},
    {"tone", ge_reference_tone},
    {"retinex", ge_reference_retinex},
    {"msr", ge_reference_msr},
    {"denoise", ge_reference_denoise},
    {"nlm", ge_reference_nlm},
    {"despeckle", ge_reference_despeckle},
    {"highboost", ge_reference_highboost},
    {NULL, NULL},
};

ge_reference *ge_reference_find(const char *stage)
{
    const struct entry *entry = references;
    while (entry->stage && strcmp(entry->stage, stage) != 0)
        entry++;
    return entry->compute;
}

static int ascending(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return *x < *y ? -1 : *x > *y;
}

static double percentile(const double *sorted, size_t count, double percent)
{
    return count ? sorted[(size_t)floor(percent / 100 * (double)(count - 1) + 0.5)] : NAN;
}

bool ge_reference_survey(const double *plane, int width, int height, double low, double high,
                         double percentiles[2])
{
    int step = 1;
    while ((int64_t)GE_DIV_UP(width, step) * GE_DIV_UP(height, step) > SURVEY_POINTS)
        step++;
    double *values = malloc(SURVEY_POINTS * sizeof *values);
    if (!values)
        return false;
    size_t count = 0;
    for (int y = 0; y < height; y += step) {
        for (int x = 0; x < width; x += step) {
            double value = ge_reference_at(plane, width, height, x, y);
            if (!isnan(value))
                values[count++] = value;
        }
    }
    qsort(values, count, sizeof *values, ascending);
    percentiles[0] = percentile(values, count, low);
    percentiles[1] = percentile(values, count, high);
    free(values);
    return true;
}
