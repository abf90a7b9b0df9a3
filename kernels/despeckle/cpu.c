#include "kernels/despeckle/cpu.h"

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)which, (void)bands;
    if (phase != GE_RUN)
        return 0;
    return ge_scratch_size(sizeof(struct ge_despeckle_block)) +
           ge_despeckle_scratch(step, kind, width, height, 1);
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    (void)tile;
    struct ge_despeckle_source source = ge_despeckle_source_of(call);
    enum ge_speckle_survey survey = ge_despeckle_survey_of(call->step, which);
    int cell = call->step->reduction[which].cell;
    struct ge_rect cells = part->rect;
    for (int band = 0; band < in->bands; band++) {
        for (int j = cells.y; j < cells.y + cells.h; j++)
            for (int i = cells.x; i < cells.x + cells.w; i++)
                ge_speckle_fill_cell(&source.inputs, survey, in, call->band, band, cell, i, j,
                                     part);
        if (ge_lane_beat(call->lane, call->err))
            return (int)call->err->status;
    }
    return 0;
}

static int filter_band(const struct ge_call *call, const struct ge_despeckle_filter *filter,
                       const struct ge_image *in, const struct ge_image *out)
{
    struct ge_rect all = out->rect;
    char *next = call->scratch;
    struct ge_despeckle_block *block = ge_scratch_take(&next, sizeof *block);
    struct ge_despeckle_planes planes = ge_despeckle_carve(call->step, &next, all, 1);
    GE_ISA_PICK(ge_despeckle_rough)(filter, in, &planes.rough);
    int status = ge_despeckle_pilot(call, &planes, next);
    for (int y = all.y; y < all.y + all.h && !status; y += GE_DESPECKLE_BLOCK) {
        for (int x = all.x; x < all.x + all.w && !status; x += GE_DESPECKLE_BLOCK) {
            struct ge_rect rect =
                ge_rect_clip((struct ge_rect){x, y, GE_DESPECKLE_BLOCK, GE_DESPECKLE_BLOCK}, all);
            GE_ISA_PICK(ge_despeckle_average)(filter, in, &planes.pilot, block, rect, out);
            status = ge_lane_beat(call->lane, call->err);
        }
    }
    return status;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_despeckle_source source = ge_despeckle_source_of(call);
    int status = 0;
    for (int band = 0; band < out->bands && !status; band++) {
        struct ge_despeckle_filter filter = ge_despeckle_filter_of(&source, band);
        struct ge_image from = ge_image_view(in, in->rect, band, 1);
        struct ge_image to = ge_image_view(out, out->rect, band, 1);
        status = filter_band(call, &filter, &from, &to);
    }
    return status;
}

const struct ge_stage_ops ge_despeckle_cpu = {scratch, gather, ge_survey_finish, run};
