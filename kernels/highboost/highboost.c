/* High-boost sharpening, after Satapathy and Livingston: the response is 1 + boost * (1 - L(f)).
 *
 * With l the tapered taps of the low-pass filter L, and m = 1 on valid samples and 0 elsewhere,
 *
 *   out = x + boost * (x * conv(l, m) - conv(l, x * m))
 *
 * so a missing neighbour counts as equal to the centre, and borders do not ring. All back ends
 * convolve by overlap-save. conv(l, m) is the sum of the taps inside the scene, from a table, less
 * a convolution of the holes, for the blocks that have any. Outliers take a second step: redo.h. */
#include "kernels/highboost/highboost.h"

#define AT(field) .name = #field, .offset = offsetof(struct ge_boost_params, field)

static const struct ge_param params[] = {
    {AT(filter), .type = GE_PARAM_CHOICE, .def = "butterworth",
     .words = GE_WORDS("ideal", "gaussian", "butterworth", "log"),
     .help = "the shape of the low-pass filter whose complement is boosted"},
    {AT(cutoff), .type = GE_PARAM_REAL, .def = "0.15", .min = 0.008, .max = 0.5,
     .unit = "cycles/px", .help = "detail finer than this is boosted"},
    {AT(order), .type = GE_PARAM_INT, .def = "1", .min = 1, .max = 8,
     .help = "the steepness of butterworth"},
    {AT(boost), .type = GE_PARAM_REAL, .def = "1", .max = 10,
     .help = "how much of the detail is added again"},
    {AT(radius), .type = GE_PARAM_INT, .def = "auto", .words = GE_WORDS("auto"), .min = 8,
     .max = 512, .unit = "px", .help = "where the taps end; auto is 4 / cutoff, and at least 32"},
    {0},
};

static int plan(struct ge_step *step, struct ge_error *err)
{
    (void)err;
    struct ge_boost_params *p = step->params;
    if (p->radius == GE_AUTO)
        p->radius = (int)fmax(32, ceil(4 / p->cutoff));
    double size = ge_boost_size(p->radius), overlap = size / (size - 2 * p->radius);
    step->halo = p->radius;
    step->work = 3 * overlap * overlap;
    step->constants = ge_boost_bands_at(p->radius) +
                      (size_t)step->bands * sizeof(struct ge_boost_band) / sizeof(float);
    return 0;
}

static int load(struct ge_step *step, float *constants, struct ge_error *err)
{
    const struct ge_boost_params *p = step->params;
    struct ge_boost_band *bands =
        (struct ge_boost_band *)(constants + ge_boost_bands_at(p->radius));
    for (int band = 0; band < step->bands; band++) {
        struct ge_range range = step->range[band];
        bands[band].middle = (float)GE_CLAMP(range.lo / 2 + range.hi / 2, -FLT_MAX, FLT_MAX);
        bands[band].factor = (float)GE_CLAMP(1 / (range.hi - range.lo), 1e-36, 1e36);
    }
    return ge_boost_design(p, constants) ? 0 : ge_fail_memory(err);
}

static int prepare(const struct ge_step *step, const struct ge_device *device, struct ge_error *err)
{
    int (*const load_library[GE_KINDS])(const struct ge_step *, struct ge_error *) = {
        [GE_CUDA] = GE_IF_CUDA(ge_boost_cufft_prepare)};
    enum ge_kind kind = device->backend->kind;
    return load_library[kind] ? load_library[kind](step, err) : 0;
}

const struct ge_stage ge_stage_highboost = {
    .name = "highboost",
    .summary = "sharpens by amplifying high spatial frequencies",
    .keeps_units = true,
    .params = params,
    .params_size = sizeof(struct ge_boost_params),
    .plan = plan,
    .load = load,
    .prepare = prepare,
    .ops = {[GE_CPU] = &ge_boost_cpu,
            [GE_CUDA] = GE_IF_CUDA(&ge_boost_cuda),
            [GE_OPENCL] = &ge_boost_opencl},
};
