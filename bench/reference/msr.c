/* Multi-scale retinex, with each Gaussian at full resolution. */
#include "kernels/msr/msr.h"

#include <stdlib.h>

#include "bench/reference/light.h"

#define MAX_RADIUS 3000

struct light_sums {
    double light, count;
};

/* Blurs each row, and writes it as a column. */
static void blur_and_turn(const struct light_sums *in, int width, int height, const double *taps,
                          int radius, struct light_sums *out)
{
    for (int y = 0; y < height; y++, in += width) {
        for (int x = 0; x < width; x++) {
            struct light_sums sum = {0, 0};
            for (int i = GE_MAX(x - radius, 0); i <= GE_MIN(x + radius, width - 1); i++) {
                sum.light += taps[i - x] * in[i].light;
                sum.count += taps[i - x] * in[i].count;
            }
            out[(size_t)x * (size_t)height + (size_t)y] = sum;
        }
    }
}

/* Leaves the weighted sums around each pixel in the first half of `work`. */
static void surround(const struct ge_reference_args *args, const double *light, double c,
                     struct light_sums *work)
{
    size_t area = ge_reference_area(args);
    int radius = (int)ceil(3 * c);
    double taps[2 * MAX_RADIUS + 1];
    for (int i = -MAX_RADIUS; i <= MAX_RADIUS; i++)
        taps[MAX_RADIUS + i] = exp(-i * i / (c * c));
    for (size_t i = 0; i < area; i++)
        work[i] = isnan(light[i]) ? (struct light_sums){0, 0} : (struct light_sums){light[i], 1};
    blur_and_turn(work, args->width, args->height, taps + MAX_RADIUS, radius, work + area);
    blur_and_turn(work + area, args->height, args->width, taps + MAX_RADIUS, radius, work);
}

static void find_reflectance(const struct ge_reference_args *args, const double *light,
                             struct light_sums *work, double *s)
{
    const struct ge_msr_params *params = args->params;
    const struct ge_numbers *weights = &params->weights;
    size_t area = ge_reference_area(args);
    double total = 0;
    for (int k = 0; k < params->scales.count; k++) {
        double weight = weights->count ? weights->at[k] : 1;
        surround(args, light, params->scales.at[k], work);
        for (size_t i = 0; i < area; i++)
            s[i] += weight * log(work[i].light / work[i].count);
        total += weight;
    }
    for (size_t i = 0; i < area; i++)
        s[i] = log(light[i]) - s[i] / total;
}

static bool find_limits(const struct ge_reference_args *args, int band, const double *s,
                        double limits[2])
{
    const struct ge_msr_params *params = args->params;
    if (!params->limits.count)
        return ge_reference_survey(s, args->width, args->height, params->clip, 100 - params->clip,
                                   limits);
    for (int i = 0; i < 2; i++)
        limits[i] = params->limits.at[2 * ge_levels_index(&params->limits, band) + i].value;
    return true;
}

static bool enhance(const struct ge_reference_args *args, int band, double *light)
{
    size_t area = ge_reference_area(args);
    struct light_sums *work = calloc(2 * area, sizeof *work);
    double *s = calloc(area, sizeof *s), limits[2];
    bool done = work && s;
    if (done) {
        find_reflectance(args, light, work, s);
        done = find_limits(args, band, s, limits);
    }
    for (size_t i = 0; done && i < area; i++) {
        double span = limits[1] - limits[0], t = span > 1e-4 ? (s[i] - limits[0]) / span : 0.5;
        light[i] = 1 + 255 * GE_CLAMP(t, 0, 1);
    }
    free(work);
    free(s);
    return done;
}

bool ge_reference_msr(const struct ge_reference_args *args)
{
    return ge_reference_light(args, ((const struct ge_msr_params *)args->params)->color, enhance);
}
