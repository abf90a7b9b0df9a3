/* What the back ends of despeckle share. */
#ifndef GE_KERNELS_DESPECKLE_H
#define GE_KERNELS_DESPECKLE_H

#include "kernels/despeckle/speckle.h"

#ifndef __OPENCL_VERSION__

#include "kernels/nlm/pilot.h"
#include "kernels/survey/survey.h"

enum ge_despeckle_result { GE_RESULT_SAME, GE_RESULT_VIEW };

struct ge_despeckle_params {
    double strength, grain;
    enum ge_radar_units units;
    enum ge_despeckle_result result;
    struct ge_numbers looks, correlation, floor;
};

struct ge_despeckle_state {
    int reduction[GE_SPECKLE_SURVEYS]; /* of each survey, or -1 */
    struct ge_pilot pilot;
    size_t whites_at; /* among the constants, after each band's given speckle */
};

#endif

#define GE_DESPECKLE_SIDE 0.25F /* the weight of a neighbour in the rough mean */
#define GE_DESPECKLE_RING 3     /* how far off the surroundings of a pit or a target are taken */
#define GE_DESPECKLE_PIT 3.8F   /* the most that is filled: 4 deviations of the rough mean */
#define GE_DESPECKLE_REACH 8    /* of the last mean */
#define GE_DESPECKLE_DISC 80    /* its greatest squared distance */
#define GE_DESPECKLE_FALL 0.003F

/* Around the output, in whole quads. The outermost pixels come out wrong, and are not used. */
#define GE_DESPECKLE_PILOT_HALO 12
#define GE_DESPECKLE_HALO 20

/* The guide of an invalid sample: too far from every other for a weight. */
#define GE_DESPECKLE_NOWHERE 1e15F

/* All that a call needs to work out its bands' filters. Pointers are at the scene's first band. */
struct ge_despeckle_source {
    struct ge_speckle_inputs inputs;
    int band;
    float strength, grain;
    const GE_GLOBAL float *whites; /* the top of each range; NULL unless the result is a view */
};

/* The filter for one band. */
struct ge_despeckle_filter {
    struct ge_radar_coding coding;
    float floor;
    float target;     /* how many times its surroundings a point target is */
    float pilot_gain; /* from log2 of power to the pilot's units */
    float per_target; /* from those to multiples of the logarithm of `target` */
    float guide_gain; /* from those to the guide's, where samples 1 apart get no weight */
    float grain;
    float view_gain; /* from ge_despeckle_shade() to 0..1; 0 unless the result is a view */
    float limit;     /* samples of this much power, or more, stay as they are */
};

/* Between amplitude, in which a city hides all else, and decibels, which make land look flat. */
GE_INLINE float ge_despeckle_shade(float power, float floor)
{
    return sqrtf(sqrtf(fmaxf(power + floor, 0)));
}

GE_INLINE struct ge_despeckle_filter
ge_despeckle_filter_of(const struct ge_despeckle_source *source, int band)
{
    const float ln2 = 0.69314718F, side = GE_DESPECKLE_SIDE;
    struct ge_despeckle_filter filter;
    struct ge_speckle speckle = ge_speckle_of(&source->inputs, source->band + band);
    float looks = speckle.looks / (source->strength * source->strength);
    float r = speckle.correlation, r4 = r * r * r * r;

    /* Along a row: the variance that the rough mean leaves, and how many pixels a speck covers. */
    float left =
        (1 + 4 * side * r + 2 * side * side * (1 + r4)) / ((1 + 2 * side) * (1 + 2 * side));
    float speck = 1 + 2 * (r + r4 + r4 * r4 * r + r4 * r4 * r4 * r4);
    float variance = left * left * (1 + 0.3F / looks) / looks;

    filter.coding = ge_radar_coding_of(&source->inputs);
    filter.floor = fmaxf(speckle.floor, GE_POWER_LEAST);
    filter.target = 1 + 4.75F / sqrtf(looks) + 7.2F / looks;
    filter.pilot_gain = ln2 * sqrtf(0.9F / variance);
    filter.per_target = 1 / (filter.pilot_gain * log2f(filter.target));
    filter.guide_gain = ln2 * sqrtf(0.4F * (looks + 1) / powf(speck, 1.25F)) / filter.pilot_gain;
    bool speckled = speckle.looks < GE_MOST_LOOKS;
    filter.grain = speckled ? source->grain : 1;
    filter.limit = source->whites ? INFINITY : speckled ? GE_POWER_MOST : 0;
    filter.view_gain = 0;
    if (source->whites) {
        float white = ge_radar_decode(filter.coding, source->whites[source->band + band]);
        filter.view_gain = 1 / ge_despeckle_shade(fmaxf(white, 0), filter.floor);
    }
    return filter;
}

/* Before squaring, the weight of a sample whose guide equals the centre's. */
GE_INLINE float ge_despeckle_closeness(int dx, int dy)
{
    return 1 - GE_DESPECKLE_FALL * (float)(dx * dx + dy * dy);
}

/* Leaves the median of nine values in the fifth, given a macro that puts two in order. */
#define GE_MEDIAN_OF_NINE(v, ORDER)                                                                \
    do {                                                                                           \
        for (int row_ = 0; row_ < 9; row_ += 3) {                                                  \
            ORDER((v)[row_], (v)[row_ + 1]);                                                       \
            ORDER((v)[row_ + 1], (v)[row_ + 2]);                                                   \
            ORDER((v)[row_], (v)[row_ + 1]);                                                       \
        }                                                                                          \
        ORDER((v)[0], (v)[3]); /* the greatest of the least goes to 6 */                           \
        ORDER((v)[3], (v)[6]);                                                                     \
        ORDER((v)[5], (v)[8]); /* the least of the greatest to 2 */                                \
        ORDER((v)[2], (v)[5]);                                                                     \
        ORDER((v)[1], (v)[4]); /* the middle of the middle ones to 4 */                            \
        ORDER((v)[4], (v)[7]);                                                                     \
        ORDER((v)[1], (v)[4]);                                                                     \
        ORDER((v)[2], (v)[4]); /* and the middle of those three */                                 \
        ORDER((v)[4], (v)[6]);                                                                     \
        ORDER((v)[2], (v)[4]);                                                                     \
    } while (0)

#ifndef __OPENCL_VERSION__

/* `tables` start at `band`. */
struct ge_speckle_inputs ge_despeckle_inputs_of(const struct ge_step *step,
                                                const float *const *tables, int band);
struct ge_despeckle_source ge_despeckle_source_of(const struct ge_call *call);
enum ge_speckle_survey ge_despeckle_survey_of(const struct ge_step *step, int which);

/* The planes between the passes, at the start of scratch memory. */
struct ge_despeckle_planes {
    struct ge_image rough, pilot;
};

/* Their bytes and those that ge_despeckle_pilot() needs after them, for an output of this size. */
size_t ge_despeckle_scratch(const struct ge_step *step, enum ge_kind kind, int width, int height,
                            int bands);
struct ge_despeckle_planes ge_despeckle_carve(const struct ge_step *step, char **scratch,
                                              struct ge_rect out, int bands);

/* Makes the pilot from the rough mean, in the call's scratch memory from `scratch` on. */
int ge_despeckle_pilot(const struct ge_call *call, const struct ge_despeckle_planes *planes,
                       char *scratch);

extern const struct ge_stage ge_stage_despeckle;
extern const struct ge_stage_ops ge_despeckle_cpu, ge_despeckle_cuda, ge_despeckle_opencl;

#endif
#endif
