/* Pansharpen on OpenCL. */
#include "kernels/opencl/opencl.h"
#include "kernels/pansharpen/gpu.h"
#include "kernels/pansharpen/optics.h"

extern const char ge_pansharpen_passes_cl[], ge_pansharpen_optics_cl[];
static const struct ge_cl_program program = {.source = ge_pansharpen_passes_cl};
static const struct ge_cl_program survey = {.source = ge_pansharpen_optics_cl};

#define FOOTPRINTS(of)                                                                             \
    GE_CL_POINTER((of).first), GE_CL_POINTER((of).count), GE_CL_POINTER((of).weight),              \
        GE_CL_INT((of).cells)
#define REDUCE_ARGS(args)                                                                          \
    GE_CL_IMAGE(&(args)->in), GE_CL_IMAGE(&(args)->out), FOOTPRINTS((args)->across),               \
        FOOTPRINTS((args)->down)

static int footprints(const struct ge_call *call, const struct ge_reduce_args *args)
{
    const int cells = GE_MAX(args->out.rect.w, args->out.rect.h);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "fill_footprints",
                        ge_cl_items(cells, 2, 1), REDUCE_ARGS(args), GE_CL_POINTER(args->optics),
                        GE_CL_VALUE(args->grid->x), GE_CL_VALUE(args->grid->y));
}

static int reduce(const struct ge_call *call, const struct ge_reduce_args *args)
{
    const struct ge_rect cells = args->out.rect;
    const int most = ge_strip_cells(args);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "reduce_cells",
                        ge_cl_groups(cells.h, GE_DIV_UP(cells.w, most), args->out.bands),
                        REDUCE_ARGS(args), GE_CL_POINTER(args->bands), GE_CL_INT(most));
}

static int each_cell(const struct ge_call *call, const struct ge_gain_args *args,
                     const char *kernel, struct ge_rect cells, int bands)
{
    return GE_CL_LAUNCH(call->lane, call->err, &program, kernel,
                        ge_cl_items(cells.w, cells.h, bands), GE_CL_IMAGE(&args->means),
                        GE_CL_IMAGE(&args->contrast), GE_CL_IMAGE(&args->gains),
                        GE_CL_POINTER(args->bands), GE_CL_POINTER(args->pan),
                        GE_CL_INT((int)args->method), GE_CL_POINTER(args->optics));
}

static int gains(const struct ge_call *call, const struct ge_gain_args *args)
{
    const int planes = args->contrast.bands;
    const int status = each_cell(call, args, "find_contrast", args->contrast.rect, planes);
    return status ? status : each_cell(call, args, "find_gains", args->gains.rect, planes - 1);
}

static int inject(const struct ge_call *call, const struct ge_inject_args *args)
{
    const struct ge_pansharpen_state *state = call->step->state;
    const struct ge_image base = state->regrids ? args->base : (struct ge_image){0};
    const struct ge_rect rect = args->out.rect;
    const int strips = GE_DIV_UP(rect.h, GE_INJECT_ROWS);
    return GE_CL_LAUNCH(call->lane, call->err, &program, "inject_detail",
                        ge_cl_items(GE_DIV_UP(rect.w, 4), strips * args->out.bands, 1),
                        GE_CL_IMAGE(&args->in), GE_CL_IMAGE(&args->out), GE_CL_IMAGE(&base),
                        GE_CL_IMAGE(&args->pan), GE_CL_IMAGE(&args->smooth_pan),
                        GE_CL_IMAGE(&args->gains), GE_CL_VALUE(args->grid.x),
                        GE_CL_VALUE(args->grid.y), GE_CL_POINTER(args->bands));
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    (void)which, (void)tile;
    return GE_CL_LAUNCH(call->lane, call->err, &survey, "score_trials",
                        ge_cl_groups(part->rect.w, part->rect.h, GE_OPTICS_TRIALS),
                        GE_CL_VALUE(*ge_optics_survey_of(call)),
                        GE_CL_POINTER(ge_pansharpen_bands(call)), GE_CL_IMAGE(in),
                        GE_CL_IMAGE(part));
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    (void)which;
    return GE_CL_LAUNCH(call->lane, call->err, &survey, "fit_optics", ge_cl_groups(1, 1, 1),
                        GE_CL_IMAGE(summary), GE_CL_VALUE(ge_optics_survey_of(call)->given),
                        GE_CL_POINTER(table));
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    static const struct ge_pansharpen_passes passes = {footprints, reduce, gains, inject};
    return ge_pansharpen_run(call, in, out, &passes);
}

const struct ge_stage_ops ge_pansharpen_opencl = {ge_pansharpen_scratch, gather, finish, run};
