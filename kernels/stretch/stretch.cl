/* Stretch on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/stretch/stretch.h"

GE_INLINE float stretched(float value, struct ge_stretch_band range, struct ge_stretch_line line,
                          float power)
{
    float t = ge_saturate((value / 2 - line.start) * line.slope + line.flat);
    if (power != 1)
        t = ge_saturate(ge_exp2(ge_log2(t) * power));
    return isnan(value) ? value : t * range.span + range.lo;
}

kernel GE_GROUP(64, 4) void stretch_samples(GE_POINTER_PARAM(bands), GE_POINTER_PARAM(table),
                                            float power, GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(out))
{
    const struct ge_stretch stretch = {GE_POINTER(bands), GE_POINTER(table), power};
    const struct ge_image in = GE_IMAGE(in), out = GE_IMAGE(out);
    const struct ge_stretch_band range = stretch.bands[ge_layer()];
    const struct ge_stretch_line line = ge_stretch_line_of(&stretch, ge_layer());
    GE_POINTWISE(in, out, value, stretched(value, range, line, power));
}
