/* Denoise on the CPU, in blocks that stay in the cache. */
#include "kernels/denoise/cpu.h"

#include "kernels/denoise/components.h"

static size_t work_bytes(int width)
{
    return sizeof(float) * GE_DENOISE_WORK_ROWS * (size_t)ge_denoise_row(width);
}

static int scale(const struct ge_call *call, const struct ge_denoise_mix *mix)
{
    (void)call;
    for (int band = 0; band < mix->in.bands; band++)
        mix->scales[band] = ge_denoise_scale_of(&mix->levels, mix->first + band);
    return 0;
}

static int project(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components)
{
    int status = 0;
    for (int y = components->rect.y; y < components->rect.y + components->rect.h && !status; y++) {
        GE_ISA_PICK(ge_denoise_project)(mix, components, y, (float *)call->scratch);
        status = y % 32 ? 0 : ge_lane_beat(call->lane, call->err);
    }
    return status;
}

static int shrink(const struct ge_call *call, const struct ge_denoise_shrink *args)
{
    GE_ISA_PICK(ge_denoise_shrink)(args, (float *)call->scratch);
    return ge_lane_beat(call->lane, call->err);
}

static int restore(const struct ge_call *call, const struct ge_denoise_mix *mix,
                   const struct ge_image *components, const struct ge_image *noise,
                   const struct ge_image *out)
{
    int status = 0;
    for (int y = out->rect.y; y < out->rect.y + out->rect.h && !status; y++) {
        GE_ISA_PICK(ge_denoise_restore)(mix, components, noise, out, y, (float *)call->scratch);
        status = y % 32 ? 0 : ge_lane_beat(call->lane, call->err);
    }
    return status;
}

static const struct ge_denoise_kernels kernels = {
    .block_width = 512,
    .block_height = 512,
    .planes = 1,
    .work_bytes = work_bytes,
    .scale = scale,
    .project = project,
    .shrink = shrink,
    .restore = restore,
};

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    if (phase == GE_RUN)
        return ge_denoise_run_scratch(&kernels, kind, step, width, height);
    if (phase == GE_GATHER || ge_denoise_surveys_noise(step, which))
        return 0;
    return ge_denoise_group_bytes(step) +
           ge_image_bytes(width * height, 1, GE_MIN(bands, GE_DENOISE_GROUP));
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_gather_cpu(call, which, in, tile, part);
    const struct ge_denoise_survey survey = ge_denoise_survey_of(call, which, part);
    const struct ge_rect cells = part->rect;
    for (int band = 0; band < in->bands; band++) {
        struct ge_denoise_scale own = ge_denoise_scale_of(&survey.levels, band);
        for (int j = cells.y; j < cells.y + cells.h; j++)
            for (int i = cells.x; i < cells.x + cells.w; i++)
                *ge_image_at(part, band, i, j) = ge_denoise_point(&survey, own, in, band, i, j);
    }
    return 0;
}

/* A group's points as one row for each band, with 0 for those that are missing. */
static struct ge_image line_up(const struct ge_image *summary, const struct ge_denoise_group *group,
                               void *memory)
{
    struct ge_rect row = {0, 0, (int)ge_rect_area(summary->rect), 1};
    struct ge_image points = ge_image_over(memory, row, group->count);
    for (int band = 0; band < group->count; band++) {
        float *to = ge_image_at(&points, band, 0, 0);
        const float *from = summary->data + (group->first + band) * summary->plane;
        for (int y = 0; y < summary->rect.h; y++, from += summary->pitch)
            for (int x = 0; x < summary->rect.w; x++)
                *to++ = isnan(from[x]) ? 0 : from[x];
    }
    return points;
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_finish_cpu(call, which, summary, table);
    const struct ge_denoise_survey survey = ge_denoise_survey_of(call, which, summary);
    for (int index = 0; index < ge_denoise_plan_of(call->step)->groups; index++) {
        const struct ge_denoise_group group = ge_denoise_group_of(call, index);
        const struct ge_image points =
            line_up(summary, &group, call->scratch + ge_denoise_group_bytes(call->step));
        for (int band = 0; band < group.count; band++) {
            GE_ISA_PICK(ge_denoise_multiply)(&points, &group, band);
            if (ge_lane_beat(call->lane, call->err))
                return (int)call->err->status;
        }
        GE_ISA_PICK(ge_denoise_solve)(&survey, &group, table);
    }
    return 0;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    return ge_denoise_run(&kernels, call, in, out);
}

const struct ge_stage_ops ge_denoise_cpu = {scratch, gather, finish, run};
