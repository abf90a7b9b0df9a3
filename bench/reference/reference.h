/* Each stage as plain serial loops in double precision, written straight from its definition.
 * Tests hold the kernels against these, and benchmarks time them. */
#ifndef GE_BENCH_REFERENCE_H
#define GE_BENCH_REFERENCE_H

#include "kernels/stage.h"

/* A whole scene: dense planes one after another, NaN where invalid. */
struct ge_reference_args {
    const void *params; /* as they were bound, with no auto resolved */
    int width, height, bands;
    const struct ge_range *range;
    const double *in;
    double *out;
    const int *rgb; /* the bands that are tagged red, green and blue, or NULL */
    const struct ge_placement *placement; /* as in ge_step */
};

/* Returns false if memory ran out. */
typedef bool ge_reference(const struct ge_reference_args *args);

/* NULL for a stage that has none. */
ge_reference *ge_reference_find(const char *stage);

static inline size_t ge_reference_area(const struct ge_reference_args *args)
{
    return (size_t)args->width * (size_t)args->height;
}

/* A plane's sample, or NaN outside it. */
static inline double ge_reference_at(const double *plane, int width, int height, int x, int y)
{
    return x < 0 || y < 0 || x >= width || y >= height ? NAN : plane[(size_t)y * (size_t)width + x];
}

struct ge_reference_plane {
    const double *at;
    int width, height;
};

static inline double ge_reference_get(struct ge_reference_plane plane, int x, int y)
{
    return ge_reference_at(plane.at, plane.width, plane.height, x, y);
}

/* Whether a band is part of the colour, under a stage's `color` setting. */
static inline bool ge_reference_in_color(const struct ge_reference_args *args, int mode, int band)
{
    const int *rgb = args->rgb;
    if (mode != GE_COLOR_AUTO)
        return mode == GE_COLOR_PRESERVE;
    return args->bands == 3 || (rgb && (band == rgb[0] || band == rgb[1] || band == rgb[2]));
}

/* The colour's first band, or args->bands if there is no colour. */
static inline int ge_reference_first_of_color(const struct ge_reference_args *args, int mode)
{
    int band = 0;
    while (band < args->bands && !ge_reference_in_color(args, mode, band))
        band++;
    return band;
}

/* The least multiple of `unit` that gives a lattice of at most so many points. */
int ge_reference_cell(int width, int height, int unit, int points);

/* For qsort() of doubles. */
int ge_reference_ascending(const void *a, const void *b);

/* Two percentiles of a plane's survey, NaN if that is empty. Returns false if memory ran out. */
bool ge_reference_survey(const double *plane, int width, int height, double low, double high,
                         double percentiles[2]);

/* Each stage's reference is declared here and listed in table.c. */
ge_reference ge_reference_wallis, ge_reference_stretch, ge_reference_tone, ge_reference_retinex,
    ge_reference_msr, ge_reference_denoise, ge_reference_despeckle, ge_reference_nlm,
    ge_reference_highboost, ge_reference_pansharpen;

#endif
