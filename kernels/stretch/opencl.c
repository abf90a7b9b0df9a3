/* Stretch on OpenCL. */
#include "kernels/opencl/opencl.h"
#include "kernels/stretch/stretch.h"

extern const char ge_stretch_stretch_cl[];

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    static const struct ge_cl_program program = {.source = ge_stretch_stretch_cl};
    const struct ge_stretch stretch = ge_stretch_of(call);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "stretch_samples", ge_cl_pointwise(out),
                        GE_CL_POINTER(stretch.bands), GE_CL_POINTER(stretch.table),
                        GE_CL_FLOAT(stretch.power), GE_CL_IMAGE(in), GE_CL_IMAGE(out));
}

const struct ge_stage_ops ge_stretch_opencl = {NULL, ge_survey_gather, ge_survey_finish, run};
