/* Denoise on OpenCL. */
#include "kernels/denoise/opencl.h"

#include "kernels/denoise/components.h"

extern const char ge_denoise_components_cl[], ge_denoise_mix_cl[], ge_denoise_shrink_cl[];

static const struct ge_cl_program components_program = {.source = ge_denoise_components_cl};
static const struct ge_cl_program shrink_program = {.source = ge_denoise_shrink_cl};

static struct ge_cl_program mix_program(const struct ge_denoise_mix *mix)
{
    return ge_cl_program_with(ge_denoise_mix_cl, "-DMOST=%d",
                              mix->stride > GE_DENOISE_FEW ? GE_DENOISE_COMPONENTS
                                                           : GE_DENOISE_FEW);
}

static int scale(const struct ge_call *call, const struct ge_denoise_mix *mix)
{
    const struct ge_cl_program program = mix_program(mix);
    return GE_CL_LAUNCH(
        call->lane, call->err, &program, "find_scales", ge_cl_items(mix->in.bands, 1, 1),
        GE_CL_POINTER(mix->levels.range + mix->first),
        GE_CL_POINTER(mix->levels.noise + mix->first), GE_CL_VALUE(mix->levels.strength),
        GE_CL_INT(mix->in.bands), GE_CL_POINTER(mix->scales));
}

static struct ge_cl_work mixing(const struct ge_cl_program *program, const char *kernel,
                                const struct ge_denoise_mix *mix, struct ge_rect rect)
{
    return (struct ge_cl_work){program,
                               kernel,
                               rect,
                               .bands = 1,
                               .width = GE_DENOISE_MIX_W,
                               .height = GE_DENOISE_MIX_H,
                               .cost = mix->in.bands * (60.0 + 2 * mix->stride)};
}

#define MIX_ARGS(mix)                                                                              \
    GE_CL_POINTER((mix)->weights), GE_CL_POINTER((mix)->scales), GE_CL_INT((mix)->stride),         \
        GE_CL_IMAGE(&(mix)->in)

static int project(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components)
{
    const struct ge_cl_program program = mix_program(mix);
    const struct ge_cl_work work = mixing(&program, "project", mix, components->rect);
    struct ge_cl_pacer pacer = {.call = call};
    return GE_CL_LAUNCH_PIECES(&pacer, &work, MIX_ARGS(mix), GE_CL_IMAGE(components));
}

static int restore(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components, const struct ge_image *noise,
                   const struct ge_image *out)
{
    const struct ge_cl_program program = mix_program(mix);
    const struct ge_cl_work work = mixing(&program, "restore", mix, out->rect);
    struct ge_cl_pacer pacer = {.call = call};
    return GE_CL_LAUNCH_PIECES(&pacer, &work, MIX_ARGS(mix), GE_CL_IMAGE(components),
                               GE_CL_IMAGE(noise), GE_CL_IMAGE(out));
}

/* Strips are as high as still fills the device, since each starts a block's height early. */
static int shrink(const struct ge_call *call, const struct ge_denoise_shrink *args)
{
    static const struct {
        const char *kernel;
        double cost;
    } passes[] = {[GE_DENOISE_FIRST] = {"shrink_first", 1200},
                  [GE_DENOISE_COARSE] = {"shrink_coarse", 300},
                  [GE_DENOISE_LAST] = {"shrink_last", 1600}};
    const struct ge_image *out = &args->out;
    const int step = GE_SHRINK_STEP(args->pass);
    const int width = GE_DENOISE_STRIP(args->pass) - 2 * GE_SHRINK_REACH(args->pass);
    const int64_t rows = (int64_t)GE_DIV_UP(out->rect.w, width) * out->bands * out->rect.h;
    const int64_t fills = rows / 6 / step / GE_MAX(call->lane->device->multiprocessors, 1);
    const struct ge_cl_work work = {&shrink_program, passes[args->pass].kernel,
                                    out->rect,       out->bands,
                                    width,           .height = step * (int)GE_CLAMP(fills, 16, 192),
                                    .layers = step,  .cost = passes[args->pass].cost};
    struct ge_cl_pacer pacer = {.call = call};
    return GE_CL_LAUNCH_PIECES(
        &pacer, &work, GE_CL_INT(work.height), GE_CL_IMAGE(&args->in),
        GE_CL_IMAGE(args->pass == GE_DENOISE_LAST ? &args->pilot : &args->in), GE_CL_IMAGE(out));
}

static const struct ge_denoise_kernels kernels = {
    .block_width = GE_MAX_SIDE,
    .block_height = GE_MAX_SIDE,
    .planes = GE_DENOISE_COMPONENTS,
    .scale = scale,
    .project = project,
    .shrink = shrink,
    .restore = restore,
};

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)bands;
    if (phase == GE_GATHER || (phase == GE_FINISH && ge_denoise_surveys_noise(step, which)))
        return 0;
    return phase == GE_FINISH ? ge_denoise_group_bytes(step)
                              : ge_denoise_run_scratch(&kernels, kind, step, width, height);
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_gather_opencl(call, which, in, tile, part);
    if (ge_rect_empty(part->rect))
        return 0;
    const struct ge_denoise_survey survey = ge_denoise_survey_of(call, which, part);
    return GE_CL_LAUNCH(call->lane, call->err, &components_program, "gather_points",
                        ge_cl_items(part->rect.w * part->rect.h, 1, in->bands), GE_CL_VALUE(survey),
                        GE_CL_POINTER(survey.levels.range), GE_CL_POINTER(survey.levels.noise),
                        GE_CL_IMAGE(part), GE_CL_IMAGE(in));
}

/* The kernels that lead from a group's points to its weights all take the same arguments. */
static int solve(const struct ge_call *call, const struct ge_denoise_survey *survey,
                 struct ge_denoise_group group, const float *weights)
{
    const struct ge_cl_arg args[] = {GE_CL_VALUE(*survey),
                                     GE_CL_IMAGE(&survey->points),
                                     GE_CL_INT(group.first),
                                     GE_CL_INT(group.count),
                                     GE_CL_POINTER(group.products),
                                     GE_CL_POINTER(weights),
                                     {0}};
    const struct ge_cl_program *program = &components_program;
    const int squares = GE_DIV_UP(group.count, GE_DENOISE_SQUARE);
    const struct ge_cl_grid one = ge_cl_groups(1, 1, 1), each = ge_cl_groups(1, 1, group.count);
    bool failed = ge_cl_launch(call->lane, call->err, program, "multiply_bands",
                               ge_cl_groups(1, squares, squares), args) ||
                  ge_cl_launch(call->lane, call->err, program, "start", one, args);
    for (int round = 0; round < GE_DENOISE_ROUNDS && !failed; round++)
        failed = ge_cl_launch(call->lane, call->err, program, "iterate", each, args) ||
                 ge_cl_launch(call->lane, call->err, program, "end_round", one, args);
    return failed ? (int)call->err->status : 0;
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_finish_opencl(call, which, summary, table);
    const struct ge_denoise_survey survey = ge_denoise_survey_of(call, which, summary);
    for (int index = 0; index < ge_denoise_plan_of(call->step)->groups; index++)
        if (solve(call, &survey, ge_denoise_group_of(call, index), table))
            return (int)call->err->status;
    return 0;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    return ge_denoise_run(&kernels, call, in, out);
}

const struct ge_stage_ops ge_denoise_opencl = {scratch, gather, finish, run};
