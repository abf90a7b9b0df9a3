/* Whole-scene statistics, from the valid samples on a lattice of at most 2^18 points. */
#ifndef GE_KERNELS_SURVEY_H
#define GE_KERNELS_SURVEY_H

#include "kernels/stage.h"

/* The place of a percentile among `count` sorted values. */
GE_INLINE uint32_t ge_percentile_rank(double percent, uint32_t count)
{
    /* A fused multiply-add could round a tie the other way. */
#if defined(__CUDA_ARCH__)
    return (uint32_t)(__dmul_rn(percent / 100, count - 1) + 0.5);
#elif defined(__OPENCL_VERSION__)
    return (uint32_t)(ge_unfused_double(percent / 100, count - 1) + 0.5);
#else
    return (uint32_t)(percent / 100 * (count - 1) + 0.5);
#endif
}

GE_INLINE float ge_box_mean(const struct ge_image *in, int band, struct ge_rect box)
{
    double sum = 0;
    int64_t count = 0;
    for (int y = 0; y < box.h; y++) {
        const GE_GLOBAL float *row = ge_image_at(in, band, box.x, box.y + y);
        for (int x = 0; x < box.w; x++) {
            sum += isnan(row[x]) ? 0 : row[x];
            count += !isnan(row[x]);
        }
    }
    return count ? (float)(sum / (double)count) : NAN;
}

#ifndef __OPENCL_VERSION__
/* The smallest multiple of `unit` that gives a lattice of at most so many points. */
int ge_lattice_step(int width, int height, int unit, int points);

/* The survey's step in pixels. */
int ge_survey_step(int width, int height);

/* Fills `part`: cell (i, j) is the mean of the valid samples in the square of side `box` from
 * (cell * i, cell * j). A box of 1 gathers a survey; a larger one, a thumbnail. */
int ge_sample_cpu(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                  const struct ge_image *part, struct ge_error *err);
int ge_sample_cuda(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                   const struct ge_image *part, struct ge_error *err);
int ge_sample_opencl(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                     const struct ge_image *part, struct ge_error *err);

/* The gather of a stage that surveys its input as it is, on any back end. */
int ge_survey_gather(const struct ge_call *call, int which, const struct ge_image *in,
                     struct ge_rect tile, const struct ge_image *part);

/* Its finish: each channel's share of the table starts with the reduction's `percents`. */
int ge_survey_finish(const struct ge_call *call, int which, const struct ge_image *summary,
                     float *table);

/* Selects percentiles of each plane's valid samples, exactly, or NaN where there is none.
 * They follow each other from out[plane * stride]. `summary` may be overwritten. */
struct ge_percentiles {
    struct ge_image summary;
    float *out;
    int stride;
    void *scratch; /* ge_percentiles_scratch() bytes */
};

/* A plane counts once for each pair of percentiles. */
size_t ge_percentiles_scratch(enum ge_kind kind, int width, int height, int planes);
void ge_percentiles_cpu(const struct ge_percentiles *args, const struct ge_percents *percents);
int ge_percentiles_cuda(struct ge_lane *lane, const struct ge_percentiles *args,
                        const struct ge_percents *percents, struct ge_error *err);
int ge_percentiles_opencl(struct ge_lane *lane, const struct ge_percentiles *args,
                          const struct ge_percents *percents, struct ge_error *err);
#endif

#endif
