/* What the back ends of tone share. */
#ifndef GE_KERNELS_TONE_H
#define GE_KERNELS_TONE_H

#include "kernels/stage.h"
#include "kernels/survey/survey.h"

#ifndef __OPENCL_VERSION__
enum ge_tone_fringe { GE_TONE_KEEP, GE_TONE_TRIM };

struct ge_tone_params {
    double brightness, contrast, saturation, haze;
    struct ge_levels percentiles;
    int fringe, color;
};
#endif

/* A band's statistics: its percentiles 0.2, 10, 50, 90, 99.8 and 99.99. */
enum {
    GE_TONE_DARK,
    GE_TONE_LOW,
    GE_TONE_MID,
    GE_TONE_HIGH,
    GE_TONE_BRIGHT,
    GE_TONE_TOP,
    GE_TONE_PERCENTILES
};

/* A band's constants. A surveyed band's table has the same size, and starts with `stats` too. */
struct ge_tone_band {
    float stats[GE_TONE_PERCENTILES]; /* as the key gives them */
    float lo, span;
};

#define GE_TONE_TABLE 8

/* This share of the lifting curve is straight, which leaves cloud some slope at any lift. */
#define GE_TONE_STRAIGHT 0.2F

/* How one band is mapped. All but the first line is the same for the bands of a colour. */
struct __attribute__((aligned(16))) ge_tone_curve {
    float black, scale, lo, span;
    float lift;
    float contrast, pivot, bend_below, bend_above;
    float saturation, vibrance;
    float fewest; /* valid bands that a pixel needs to stay valid */
};

/* One part of a call, with pointers from its first band on, in the lane's memory. */
struct ge_tone {
    const GE_GLOBAL struct ge_tone_band *bands;
    const GE_GLOBAL float *stats;           /* GE_TONE_TABLE floats from band to band */
    GE_GLOBAL struct ge_tone_curve *curves; /* one for each band, in scratch memory */
    int groups;            /* groups of bands that share a curve: the colour, or each band */
    struct ge_color color; /* a group's bands */
    int rgb[3];            /* if those are three, which is which */
    bool toned;            /* the range, and not the units, says what is black and white */
    bool trim;
    float brightness, contrast, saturation, haze;
};

#ifndef __OPENCL_VERSION__
/* Fits and applies the curves of each part of the call's bands. */
typedef int ge_tone_mapper(const struct ge_call *call, const struct ge_tone *tone,
                           const struct ge_image *in, const struct ge_image *out);
int ge_tone_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out,
                ge_tone_mapper *map);

size_t ge_tone_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                       int which, int width, int height, int bands);

extern const struct ge_stage ge_stage_tone;
extern const struct ge_stage_ops ge_tone_cuda, ge_tone_opencl;
#endif

#endif
