/* The light of a colour on OpenCL. */
#include "kernels/opencl/opencl.h"

#include "kernels/light/light.h"

extern const char ge_light_light_cl[];
static const struct ge_cl_program program = {.source = ge_light_light_cl};

static struct ge_cl_grid quads_of(const struct ge_image *image)
{
    return ge_cl_items(GE_DIV_UP(image->rect.w, 4), image->rect.h, 1);
}

int ge_light_mix_opencl(const struct ge_call *call, const struct ge_image *in,
                        const struct ge_image *mean)
{
    const struct ge_light_color color = ge_light_color_of(call);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "light_mix", quads_of(mean),
                        GE_CL_VALUE(color.bands), GE_CL_IMAGE(in), GE_CL_POINTER(color.unit),
                        GE_CL_IMAGE(mean));
}

int ge_light_relight_opencl(const struct ge_call *call, const struct ge_image *in,
                            const struct ge_image *enhanced, const struct ge_image *out)
{
    const struct ge_light_color color = ge_light_color_of(call);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "light_relight", quads_of(out),
                        GE_CL_VALUE(color.bands), GE_CL_IMAGE(in), GE_CL_POINTER(color.unit),
                        GE_CL_IMAGE(enhanced), GE_CL_IMAGE(out));
}
