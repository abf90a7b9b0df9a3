/* Pansharpen on the CPU. */
#include "kernels/pansharpen/cpu.h"

#include "kernels/pansharpen/optics.h"

static int footprints(const struct ge_call *call, const struct ge_reduce_args *args)
{
    (void)call;
    const struct ge_optics seen = args->optics ? *args->optics : (struct ge_optics){0};
    const struct ge_placement *grid = args->grid;
    const struct ge_rect in = args->in.rect, cells = args->out.rect;
    for (int i = 0; i < cells.w; i++)
        ge_footprint_fill(&args->across, i, &grid->x, cells.x + i, seen.blur, seen.shift[0], in.x,
                          in.x + in.w);
    for (int j = 0; j < cells.h; j++)
        ge_footprint_fill(&args->down, j, &grid->y, cells.y + j, seen.blur, seen.shift[1], in.y,
                          in.y + in.h);
    return 0;
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    (void)which, (void)tile;
    GE_ISA_PICK(ge_pansharpen_score)(call, in, part);
    return 0;
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    (void)which;
    ge_optics_fit(summary, ge_optics_survey_of(call)->given, (struct ge_optics *)table);
    return 0;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    const struct ge_pansharpen_passes passes = {footprints, GE_ISA_PICK(ge_pansharpen_reduce),
                                                GE_ISA_PICK(ge_pansharpen_gains),
                                                GE_ISA_PICK(ge_pansharpen_inject)};
    return ge_pansharpen_run(call, in, out, &passes);
}

const struct ge_stage_ops ge_pansharpen_cpu = {ge_pansharpen_scratch, gather, finish, run};
