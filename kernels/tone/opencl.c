/* Tone on OpenCL. */
#include "kernels/opencl/opencl.h"
#include "kernels/tone/tone.h"

extern const char ge_tone_tone_cl[];
static const struct ge_cl_program program = {.source = ge_tone_tone_cl};

static int map(const struct ge_call *call, const struct ge_tone *tone, const struct ge_image *in,
               const struct ge_image *out)
{
    if (GE_CL_LAUNCH(call->lane, call->err, &program, "fit_curves", ge_cl_items(tone->groups, 1, 1),
                     GE_CL_VALUE(*tone), GE_CL_POINTER(tone->curves), GE_CL_POINTER(tone->bands),
                     GE_CL_POINTER(tone->stats)))
        return (int)call->err->status;
    if (tone->color.count == 3)
        return GE_CL_LAUNCH(call->lane, call->err, &program, "map_color",
                            ge_cl_items(GE_DIV_UP(out->rect.w, 4), out->rect.h, 1),
                            GE_CL_VALUE(tone->color), GE_CL_POINTER(tone->curves), GE_CL_IMAGE(in),
                            GE_CL_IMAGE(out));
    return GE_CL_LAUNCH(call->lane, call->err, &program, "map_bands", ge_cl_pointwise(out),
                        GE_CL_POINTER(tone->curves), GE_CL_IMAGE(in), GE_CL_IMAGE(out));
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    return ge_tone_run(call, in, out, map);
}

const struct ge_stage_ops ge_tone_opencl = {ge_tone_scratch, ge_survey_gather, ge_survey_finish,
                                            run};
