/* What a radar scene holds: its units, its noise floor and its speckle. Two surveys of small blocks
 * find them. The first sees samples as they are; the second needs its outcome to see power. */
#ifndef GE_KERNELS_DESPECKLE_SPECKLE_H
#define GE_KERNELS_DESPECKLE_SPECKLE_H

#include "kernels/stage.h"

enum ge_radar_units { GE_UNITS_AUTO, GE_UNITS_POWER, GE_UNITS_AMPLITUDE, GE_UNITS_DB };

#define GE_POWER_LEAST 1e-30F
#define GE_POWER_MOST 1e30F /* sums stay finite */
#define GE_LOG2_PER_DB 0.33219281F
#define GE_LEAST_LOOKS 0.1F
#define GE_MOST_LOOKS 1e5F
#define GE_MOST_CORRELATION 0.85F

#define GE_SPECKLE_BLOCK 12 /* pixels a side */
#define GE_SPECKLE_GRID 4   /* blocks start at multiples of this, which keeps a census cheap */

enum ge_speckle_survey { GE_SURVEY_UNITS, GE_SURVEY_LOOKS, GE_SPECKLE_SURVEYS };

/* The channels of each survey. */
enum {
    GE_BLOCK_MEAN,
    GE_BLOCK_DEVIATION,
    GE_BLOCK_VARIATION, /* the deviation over the mean */
    GE_BLOCK_SHAPE,     /* skewness over variation: 2 for speckle in power, and 1 in amplitude */
    GE_BLOCK_CLIPPING,  /* negative where zeros are scattered: minus the floor that they suggest */
    GE_UNITS_CHANNELS
};
enum { GE_BLOCK_NEAR, GE_BLOCK_FAR, GE_LOOKS_CHANNELS };

/* A table has one of these for each channel. NaN if no block could be measured. */
struct ge_block_percentiles {
    float tenth, median, unused[2];
};

struct ge_speckle {
    float looks, correlation, floor;
};

/* What is given and what is measured. Pointers are at the scene's first band. */
struct ge_speckle_inputs {
    int bands;
    enum ge_radar_units units;
    bool integers;
    float scale, offset;
    const GE_GLOBAL struct ge_speckle *given; /* NaN where it is to be measured */
    const GE_GLOBAL struct ge_block_percentiles *table[GE_SPECKLE_SURVEYS];
};

struct ge_radar_coding {
    enum ge_radar_units units;
    float scale, offset; /* from a sample to a value in those units */
};

/* One choice for the scene, from the first band that varies. */
GE_INLINE enum ge_radar_units ge_radar_units_of(const struct ge_speckle_inputs *inputs)
{
    if (inputs->units != GE_UNITS_AUTO)
        return inputs->units;
    const GE_GLOBAL struct ge_block_percentiles *blocks = inputs->table[GE_SURVEY_UNITS];
    for (int band = 1; band < inputs->bands && isnan(blocks->median); band++)
        blocks += GE_UNITS_CHANNELS;
    struct ge_block_percentiles mean = blocks[GE_BLOCK_MEAN];
    float deviation = blocks[GE_BLOCK_DEVIATION].median, shape = blocks[GE_BLOCK_SHAPE].median;

    /* Speckle in decibels deviates by 5.6 at most, and has its tail on the dark side. Power falls
     * below zero only where its noise was subtracted, and is then far smaller or far larger. */
    bool negative = mean.median < -3 || (mean.tenth < 0 && deviation > 0.2F);
    bool dark_tail = shape < 0 && !inputs->integers && mean.median < 120 && deviation > 0.2F;
    if ((negative && deviation < 20) || (dark_tail && deviation < 9))
        return GE_UNITS_DB;
    /* In amplitude it varies by 0.52 at most. Products in whole numbers hold amplitude. */
    if (blocks[GE_BLOCK_VARIATION].median < 0.62F && (inputs->integers || shape < 1.7F))
        return GE_UNITS_AMPLITUDE;
    return GE_UNITS_POWER;
}

GE_INLINE struct ge_radar_coding ge_radar_coding_of(const struct ge_speckle_inputs *inputs)
{
    struct ge_radar_coding coding = {ge_radar_units_of(inputs), inputs->scale, inputs->offset};
    return coding;
}

GE_INLINE float ge_radar_limited(float value)
{
    return fabsf(value) > GE_POWER_MOST ? copysignf(GE_POWER_MOST, value) : value;
}

/* A value below zero, as subtracting noise leaves them, keeps its sign. NaN stays NaN. */
GE_INLINE float ge_radar_power(enum ge_radar_units units, float value)
{
    if (units == GE_UNITS_DB)
        return ge_radar_limited(exp2f((value < -300 ? -300 : value) * GE_LOG2_PER_DB));
    return ge_radar_limited(units == GE_UNITS_AMPLITUDE ? value * fabsf(value) : value);
}

GE_INLINE float ge_radar_decode(struct ge_radar_coding coding, float sample)
{
    return ge_radar_power(coding.units, sample * coding.scale + coding.offset);
}

/* What is compared in place of power. A sample far below zero is an outlier like any other, so it
 * counts by its size. NaN stays NaN. */
GE_INLINE float ge_radar_floored(float power, float floor)
{
    return power < 0 ? fmaxf(-power, floor) : power + floor;
}

/* Added to power before logarithms are compared, so that a zero is dark and not infinitely so. */
GE_INLINE float ge_speckle_floor(const struct ge_speckle_inputs *inputs, int band)
{
    const GE_GLOBAL struct ge_block_percentiles *blocks =
        inputs->table[GE_SURVEY_UNITS] + (ptrdiff_t)band * GE_UNITS_CHANNELS;
    enum ge_radar_units units = ge_radar_units_of(inputs);
    float least = 1e-3F * ge_radar_power(units, blocks[GE_BLOCK_MEAN].tenth);
    float clipped =
        units == GE_UNITS_DB ? 0 : ge_radar_power(units, -blocks[GE_BLOCK_CLIPPING].tenth);
    return fmaxf(fmaxf(least, clipped), 0);
}

/* From the quietest blocks, since ground only adds to what speckle gives. The constants are fitted
 * to speckle with a Gaussian correlation: the second difference over three pixels has 1 - r^9 of
 * the deviation, and the tenth percentile of its square is 0.742 (1 - 0.23 r) of the mean. */
GE_INLINE struct ge_speckle ge_speckle_measured(const GE_GLOBAL struct ge_block_percentiles *blocks)
{
    float near = blocks[GE_BLOCK_NEAR].tenth, far = blocks[GE_BLOCK_FAR].tenth;
    struct ge_speckle speckle = {GE_MOST_LOOKS, 0, 0};
    if (!(far > 0))
        return speckle;
    float r = fminf(fmaxf(1.09F * (0.99F - sqrtf(near / far)), 0), GE_MOST_CORRELATION);
    float r3 = r * r * r, kept = 1 - r3 * r3 * r3;
    float variance = far / (kept * kept * 0.742F * (1 - 0.23F * r));
    speckle.looks = fminf(fmaxf(0.25F / variance + 0.085F, GE_LEAST_LOOKS), GE_MOST_LOOKS);
    speckle.correlation = r;
    return speckle;
}

GE_INLINE float ge_speckle_floor_in_force(const struct ge_speckle_inputs *inputs, int band)
{
    float given = inputs->given[band].floor;
    return isnan(given) ? ge_speckle_floor(inputs, band) : given;
}

GE_INLINE struct ge_speckle ge_speckle_of(const struct ge_speckle_inputs *inputs, int band)
{
    struct ge_speckle speckle = inputs->given[band];
    speckle.floor = ge_speckle_floor_in_force(inputs, band);
    if (inputs->table[GE_SURVEY_LOOKS]) {
        struct ge_speckle measured = ge_speckle_measured(inputs->table[GE_SURVEY_LOOKS] +
                                                         (ptrdiff_t)band * GE_LOOKS_CHANNELS);
        speckle.looks = isnan(speckle.looks) ? measured.looks : speckle.looks;
        speckle.correlation =
            isnan(speckle.correlation) ? measured.correlation : speckle.correlation;
    }
    return speckle;
}

GE_INLINE bool ge_crosses_zero(float a, float b)
{
    return (a <= 0 && b > 0) || (a > 0 && b <= 0);
}

/* The units' channels, for the block at (x, y). */
GE_INLINE void ge_speckle_units_channels(const struct ge_speckle_inputs *inputs,
                                         const struct ge_image *in, int band, int x, int y,
                                         float *channel)
{
    enum { SIDE = GE_SPECKLE_BLOCK, APART = 2, FEWEST = 24 };
    float value[SIDE * SIDE], count = 0, sum = 0, least = INFINITY, most = -INFINITY;
    for (int i = 0; i < SIDE * SIDE; i++) {
        float sample = ge_image_get(in, band, x + i % SIDE, y + i / SIDE);
        value[i] = ge_radar_limited(sample * inputs->scale + inputs->offset);
        if (!isnan(sample)) {
            count++, sum += value[i];
            least = GE_MIN(least, value[i]), most = GE_MAX(most, value[i]);
        }
    }
    if (count < FEWEST || !(most - least > GE_POWER_LEAST))
        return;
    float mean = sum / count, span = most - least, squares = 0, cubes = 0, changes = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        float gap = isnan(value[i]) ? 0 : (value[i] - mean) / span;
        squares += gap * gap, cubes += gap * gap * gap;
        if (i % SIDE < SIDE - APART)
            changes += (float)ge_crosses_zero(value[i], value[i + APART]);
        if (i / SIDE < SIDE - APART)
            changes += (float)ge_crosses_zero(value[i], value[i + APART * SIDE]);
    }
    float spread = sqrtf(squares / (count - 1)), deviation = spread * span;
    channel[GE_BLOCK_MEAN] = mean;
    channel[GE_BLOCK_DEVIATION] = deviation;
    channel[GE_BLOCK_VARIATION] = ge_radar_limited(deviation / fabsf(mean));
    /* The median block shows too little skewness, the more so the fewer samples it has. */
    float skewness = cubes / count / (spread * spread * spread) * (1 + 13 / count);
    channel[GE_BLOCK_SHAPE] = skewness * (mean / deviation);
    /* The edge of a fill changes between zero and data in under a fifth of the pairs. */
    channel[GE_BLOCK_CLIPPING] = 8 * (0.2F - changes / (2 * SIDE * (SIDE - APART))) * deviation;
}

/* The looks' channels: the relative variance of amplitude, as second differences over one pixel and
 * over three show it. They do not see slopes, nor edges along rows or columns. */
GE_INLINE void ge_speckle_looks_channels(struct ge_radar_coding coding, float floor,
                                         const struct ge_image *in, int band, int x, int y,
                                         float *channel)
{
    enum { SIDE = GE_SPECKLE_BLOCK, FAR = 3, FEWEST = 12 };
    float amplitude[SIDE][SIDE], count = 0, sum = 0;
    for (int j = 0; j < SIDE; j++) {
        for (int i = 0; i < SIDE; i++) {
            float power = ge_radar_decode(coding, ge_image_get(in, band, x + i, y + j));
            amplitude[j][i] = sqrtf(ge_radar_floored(power, floor));
            if (!isnan(power))
                count++, sum += amplitude[j][i];
        }
    }
    float near = 0, far = 0, pairs = 0, per_mean = count / sum;
    for (int j = 0; j < SIDE - FAR; j++) {
        for (int i = 0; i < SIDE - FAR; i++) {
            const float *top = amplitude[j] + i, *next = amplitude[j + 1] + i;
            const float *last = amplitude[j + FAR] + i;
            float a = ((top[0] - top[1]) - (next[0] - next[1])) * per_mean;
            float b = ((top[0] - top[FAR]) - (last[0] - last[FAR])) * per_mean;
            if (!isnan(a + b))
                pairs++, near += a * a, far += b * b;
        }
    }
    if (pairs >= FEWEST && far > 0) {
        channel[GE_BLOCK_NEAR] = near / (4 * pairs);
        channel[GE_BLOCK_FAR] = far / (4 * pairs);
    }
}

/* Fills cell (i, j) of the planes of `part` that belong to `band` of `in`, which is band
 * `first + band` of the scene. */
GE_INLINE void ge_speckle_fill_cell(const struct ge_speckle_inputs *inputs,
                                    enum ge_speckle_survey survey, const struct ge_image *in,
                                    int first, int band, int cell, int i, int j,
                                    const struct ge_image *part)
{
    int x = i * cell, y = j * cell;
    int channels = survey == GE_SURVEY_UNITS ? (int)GE_UNITS_CHANNELS : (int)GE_LOOKS_CHANNELS;
    bool starts_block = x % GE_SPECKLE_GRID == 0 && y % GE_SPECKLE_GRID == 0;
    float channel[GE_UNITS_CHANNELS] = {NAN, NAN, NAN, NAN, NAN};
    if (starts_block && survey == GE_SURVEY_UNITS)
        ge_speckle_units_channels(inputs, in, band, x, y, channel);
    else if (starts_block)
        ge_speckle_looks_channels(
            ge_radar_coding_of(inputs),
            fmaxf(ge_speckle_floor_in_force(inputs, first + band), GE_POWER_LEAST), in, band, x, y,
            channel);
    for (int k = 0; k < channels; k++)
        *ge_image_at(part, band * channels + k, i, j) = channel[k];
}

#endif
