/* Pansharpen's survey on OpenCL. It is a program of its own, as its footprints are local. */
#include "kernels/opencl/prelude.clh"

#define GE_FOOTPRINT_MEMORY local
#include "kernels/pansharpen/optics.h"

GE_DECLARE_STRUCT_PARAM(ge_optics_survey)

kernel GE_GROUP(128, 1) void score_trials(GE_STRUCT_PARAM(ge_optics_survey, survey),
                                          GE_POINTER_PARAM(ranges), GE_IMAGE_PARAM(in),
                                          GE_IMAGE_PARAM(part))
{
    local struct ge_optics_patch patch;
    const struct ge_optics_survey survey = GE_STRUCT(ge_optics_survey, survey);
    const struct ge_image in = GE_IMAGE(in), part = GE_IMAGE(part);
    ge_optics_gather(&patch, &survey, GE_POINTER(ranges), &in, &part,
                     part.rect.x + (int)get_group_id(0), part.rect.y + ge_row(), ge_layer(), 1);
}

kernel GE_GROUP(128, 1) void fit_optics(GE_IMAGE_PARAM(summary), struct ge_optics given,
                                        GE_POINTER_PARAM(optics))
{
    GE_SUMS_MEMORY;
    const struct ge_image summary = GE_IMAGE(summary);
    ge_optics_fit(&summary, given, GE_POINTER(optics) GE_SUMS_ARG);
}
