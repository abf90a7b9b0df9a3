/* msr on OpenCL. */
#include "kernels/msr/opencl.h"

#include "kernels/msr/msr.h"
#include "kernels/opencl/opencl.h"

extern const char ge_msr_msr_cl[];
static const struct ge_cl_program program = {.source = ge_msr_msr_cl};

static int shrink(const struct ge_call *call, const struct ge_light_image *source, int shift,
                  const struct ge_image *sums)
{
    const struct ge_rect nodes = sums->rect;
    const int signals = sums->bands / 2;
    if (!source->unit || shift == 1)
        return GE_CL_LAUNCH(call->lane, call->err, &program, "msr_shrink",
                            ge_cl_items(nodes.w, nodes.h, signals), GE_CL_IMAGE(&source->image),
                            GE_CL_POINTER(source->unit), GE_CL_INT(shift), GE_CL_IMAGE(sums));
    const struct ge_cl_grid grid =
        ge_cl_groups(GE_DIV_UP(nodes.w, GE_MSR_SHRINK_ACROSS - 2),
                     GE_DIV_UP(nodes.h, GE_MSR_SHRINK_DOWN * GE_MSR_SHRINK_NODES), signals);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "msr_shrink_quads", grid,
                        GE_CL_IMAGE(&source->image), GE_CL_POINTER(source->unit),
                        GE_CL_IMAGE(sums));
}

static int surround(const struct ge_call *call, const struct ge_msr_surround *args)
{
    const struct ge_image *out = &args->out;
    const struct ge_cl_grid grid =
        ge_cl_groups(GE_DIV_UP(out->rect.w, GE_MSR_TILE_WIDTH),
                     GE_DIV_UP(out->rect.h, GE_MSR_TILE_HEIGHT), out->bands);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "msr_surround", grid,
                        GE_CL_IMAGE(&args->source.image), GE_CL_POINTER(args->source.unit),
                        GE_CL_POINTER(args->taps), GE_CL_INT(args->radius),
                        GE_CL_FLOAT(args->weight), GE_CL_IMAGE(&args->wider.image),
                        GE_CL_INT(args->wider.shift), GE_CL_IMAGE(out));
}

static int survey(const struct ge_call *call, const struct ge_light_image *in,
                  const struct ge_msr_field *field, int cell, const struct ge_image *part)
{
    return GE_CL_LAUNCH(call->lane, call->err, &program, "msr_survey",
                        ge_cl_items(part->rect.w, part->rect.h, part->bands),
                        GE_CL_IMAGE(&in->image), GE_CL_POINTER(in->unit),
                        GE_CL_IMAGE(&field->image), GE_CL_INT(field->shift), GE_CL_INT(cell),
                        GE_CL_IMAGE(part));
}

static int apply(const struct ge_call *call, const struct ge_light_image *in,
                 const struct ge_msr_field *field, const float *limits, const struct ge_image *out)
{
    const struct ge_rect blocks = ge_light_cells(out->rect, 2);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "msr_apply",
                        ge_cl_items(blocks.w, blocks.h, out->bands), GE_CL_IMAGE(&in->image),
                        GE_CL_POINTER(in->unit), GE_CL_IMAGE(&field->image),
                        GE_CL_INT(field->shift), GE_CL_POINTER(limits), GE_CL_IMAGE(out));
}

const struct ge_msr_kernels ge_msr_opencl = {shrink, surround, survey, apply};
