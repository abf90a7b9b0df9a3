/* What the back ends of pansharpen share. A cell is one pixel of a band's own, coarser grid. */
#ifndef GE_KERNELS_PANSHARPEN_H
#define GE_KERNELS_PANSHARPEN_H

#include "kernels/pansharpen/footprint.h"
#include "kernels/stage.h"

#ifndef __OPENCL_VERSION__
struct ge_pansharpen_params {
    double ratio, blur;
    struct ge_numbers shift;
};
#endif

/* The constants are a ge_optics, and then one of these for each band and the pan. */
struct ge_pansharpen_band {
    float lo, span, scale; /* of the range; scale is 1 / span */
    int32_t positive;      /* the range is not below zero */
};

/* Neighbouring bands that share a grid. */
struct ge_band_run {
    int first, count;
    bool coarse; /* if not, they are as fine as the pan, and are copied */
    struct ge_placement grid;
};

/* What the survey needs besides the samples; see optics.h. */
struct ge_optics_survey {
    struct ge_band_run run;
    int cell;               /* pixels between the points of its lattice */
    float smoothing[2][3];  /* along x and y, the taps of enlarging and reducing, from the centre */
    struct ge_optics given; /* NaN where it is to be measured */
};

struct ge_pansharpen_state {
    bool has_coarse; /* some band's file has larger pixels than the pan's */
    bool regrids;    /* the bands were enlarged elsewhere, so they are reduced and enlarged anew */
    double least_ratio, most_ratio;
    struct ge_optics_survey survey;
};

#ifndef __OPENCL_VERSION__
/* Whether the band's file has larger pixels than the scene. */
bool ge_band_is_coarse(const struct ge_step *step, int band);

/* The run that starts with this band. */
struct ge_band_run ge_pansharpen_run_at(const struct ge_step *step, int band);
#endif

/* The passes' arguments. Bands are counted from the first of the images. */
struct ge_reduce_args {
    struct ge_image in, out;
    struct ge_footprints across, down; /* of out.rect */
    const GE_GLOBAL struct ge_pansharpen_band *bands;
    const struct ge_placement *grid;          /* on the host */
    const GE_GLOBAL struct ge_optics *optics; /* in the lane's memory; NULL for plain squares */
};

struct ge_gain_args {
    struct ge_image means;    /* the bands and then the pan, on the grid; two cells beyond gains */
    struct ge_image contrast; /* the same planes, one cell beyond */
    struct ge_image gains;    /* for each band its gain, and then its correction */
    const GE_GLOBAL struct ge_pansharpen_band *bands, *pan;
    enum ge_resampling method;
    const GE_GLOBAL struct ge_optics *optics;
};

struct ge_inject_args {
    struct ge_image in, out;
    struct ge_image base; /* what the detail is added to: `in`, unless that was regridded */
    struct ge_image pan, smooth_pan, gains;
    struct ge_placement grid; /* of the gains: bilinear, and with no tap missing */
    const GE_GLOBAL struct ge_pansharpen_band *bands;
    float *strip; /* for the CPU: GE_INJECT_ROWS rows of `out` for each plane of gains */
};

#define GE_INJECT_ROWS 16

#ifndef __OPENCL_VERSION__
struct ge_pansharpen_passes {
    int (*footprints)(const struct ge_call *call, const struct ge_reduce_args *args);
    int (*reduce)(const struct ge_call *call, const struct ge_reduce_args *args);
    int (*gains)(const struct ge_call *call, const struct ge_gain_args *args);
    int (*inject)(const struct ge_call *call, const struct ge_inject_args *args);
};

int ge_pansharpen_run(const struct ge_call *call, const struct ge_image *in,
                      const struct ge_image *out, const struct ge_pansharpen_passes *passes);

size_t ge_pansharpen_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                             int which, int width, int height, int bands);

static inline const struct ge_optics_survey *ge_optics_survey_of(const struct ge_call *call)
{
    return &((const struct ge_pansharpen_state *)call->step->state)->survey;
}

static inline const struct ge_pansharpen_band *ge_pansharpen_bands(const struct ge_call *call)
{
    return (const struct ge_pansharpen_band *)((const struct ge_optics *)call->constants + 1);
}

extern const struct ge_stage ge_stage_pansharpen;
extern const struct ge_stage_ops ge_pansharpen_cpu, ge_pansharpen_cuda, ge_pansharpen_opencl;
#endif

#endif
