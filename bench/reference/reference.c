/* The survey, as the references take it. */
#include "bench/reference/reference.h"

#include <stdlib.h>

#define SURVEY_POINTS (1 << 18)

int ge_reference_ascending(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return *x < *y ? -1 : *x > *y;
}

int ge_reference_cell(int width, int height, int unit, int points)
{
    int cell = unit;
    while ((int64_t)GE_DIV_UP(width, cell) * GE_DIV_UP(height, cell) > points)
        cell += unit;
    return cell;
}

static double percentile(const double *sorted, size_t count, double percent)
{
    return count ? sorted[(size_t)floor(percent / 100 * (double)(count - 1) + 0.5)] : NAN;
}

bool ge_reference_survey(const double *plane, int width, int height, double low, double high,
                         double percentiles[2])
{
    int step = ge_reference_cell(width, height, 1, SURVEY_POINTS);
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
    qsort(values, count, sizeof *values, ge_reference_ascending);
    percentiles[0] = percentile(values, count, low);
    percentiles[1] = percentile(values, count, high);
    free(values);
    return true;
}
