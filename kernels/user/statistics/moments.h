/* A survey's extremes, mean and deviation, merged as Chan, Golub and LeVeque do: sums of squares
 * would lose the deviation of bright, flat ground. */
#ifndef GE_KERNELS_USER_STATISTICS_MOMENTS_H
#define GE_KERNELS_USER_STATISTICS_MOMENTS_H

#include <math.h>

#include "base/common.h"
#include "kernels/user/abi.h"

struct ge_moments {
    double count, mean, squares;
    float least, most;
};

GE_INLINE struct ge_moments ge_no_moments(void)
{
    struct ge_moments none = {0, 0, 0, NAN, NAN};
    return none;
}

GE_INLINE struct ge_moments ge_moments_merge(struct ge_moments a, struct ge_moments b)
{
    if (b.count == 0)
        return a;
    double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
    struct ge_moments both = {count, a.mean + gap * share,
                              a.squares + b.squares + gap * gap * a.count * share,
                              fminf(a.least, b.least), fmaxf(a.most, b.most)};
    return both;
}

GE_INLINE struct ge_moments ge_moments_with(struct ge_moments a, float sample)
{
    struct ge_moments one = {1, sample, 0, sample, sample};
    return isnan(sample) ? a : ge_moments_merge(a, one);
}

/* All NaN for no samples. */
GE_INLINE void ge_moments_store(struct ge_moments moments, GE_GLOBAL float *table)
{
    for (int i = 0; i < GE_SURVEY_FLOATS; i++)
        table[i] = NAN;
    if (moments.count == 0)
        return;
    table[GE_SURVEY_MIN] = moments.least;
    table[GE_SURVEY_MAX] = moments.most;
    table[GE_SURVEY_MEAN] = (float)moments.mean;
    table[GE_SURVEY_STDDEV] = (float)sqrt(moments.squares / moments.count);
}

#endif
