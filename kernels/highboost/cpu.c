/* High-boost on the CPU: cuts a call into blocks, and pairs up those that have no holes. */
#include "kernels/highboost/cpu.h"

#include "kernels/highboost/strip.h"

/* The transform that covers `extent` outputs in the least work, counted in points. */
static int best_size(int extent, int radius)
{
    int best = ge_boost_size(radius);
    for (int size = best / 2; size > 2 * radius && size >= 2 * GE_MAX_LANES; size /= 2)
        if (GE_DIV_UP(extent, size - 2 * radius) * size <
            GE_DIV_UP(extent, best - 2 * radius) * best)
            best = size;
    return best;
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)kind, (void)phase, (void)which, (void)bands;
    const struct ge_boost_params *p = step->params;
    int size = ge_boost_size(p->radius), least = 2 * GE_MAX_LANES;
    size_t pair = ge_boost_pair_scratch(GE_CLAMP(2 * (width + 2 * p->radius), least, size),
                                        GE_CLAMP(2 * (height + 2 * p->radius), least, size));
    size_t strip =
        2 * sizeof(double) * GE_STRIP_LINES(size) * (size_t)ge_boost_redo_size(p->radius);
    return GE_MAX(pair, strip + ge_boost_redo_bytes(p->radius));
}

static void leave_empty(const struct ge_image *out, struct ge_boost_block block)
{
    for (int y = 0; y < block.rect.h; y++) {
        float *row = ge_image_at(out, block.band, block.rect.x, block.rect.y + y);
        for (int x = 0; x < block.rect.w; x++)
            row[x] = NAN;
    }
}

/* Filters a block, or leaves it in `waiting` until it has a partner.
 * Returns whether it sees an outlier. */
static bool add_block(struct ge_boost_pair *waiting, struct ge_boost_block block)
{
    const struct ge_image *in = waiting->in;
    struct ge_rect seen = ge_rect_clip(ge_rect_grow(block.rect, waiting->view.radius), in->rect);
    struct ge_boost_scan scan = GE_ISA_PICK(ge_boost_scan)(&waiting->view, in, block.band, seen);
    if (scan.holes == ge_rect_area(seen)) {
        leave_empty(waiting->out, block);
    } else if (scan.holes > 0) {
        struct ge_boost_pair alone = *waiting;
        alone.block[0] = block;
        alone.has_holes = true;
        GE_ISA_PICK(ge_boost_pair)(&alone);
    } else if (ge_rect_empty(waiting->block[0].rect)) {
        waiting->block[0] = block;
    } else {
        waiting->block[1] = block;
        GE_ISA_PICK(ge_boost_pair)(waiting);
        memset(waiting->block, 0, sizeof waiting->block);
    }
    return scan.outliers;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_rect all = out->rect;
    struct ge_boost_pair pair = {
        .view = ge_boost_view(call), .in = in, .out = out, .scratch = call->scratch};
    pair.width = best_size(all.w, pair.view.radius);
    pair.height = best_size(all.h, pair.view.radius);
    const int width = pair.width - 2 * pair.view.radius,
              height = pair.height - 2 * pair.view.radius;
    bool outliers = false;
    for (int band = 0; band < out->bands; band++) {
        for (int y = all.y; y < all.y + all.h; y += height) {
            for (int x = all.x; x < all.x + all.w; x += width) {
                struct ge_rect rect = ge_rect_clip((struct ge_rect){x, y, width, height}, all);
                outliers |= add_block(&pair, (struct ge_boost_block){band, rect});
                if (ge_lane_beat(call->lane, call->err))
                    return (int)call->err->status;
            }
        }
    }
    if (!ge_rect_empty(pair.block[0].rect))
        GE_ISA_PICK(ge_boost_pair)(&pair);
    return outliers ? GE_ISA_PICK(ge_boost_redo)(call, in, out) : 0;
}

const struct ge_stage_ops ge_boost_cpu = {.scratch = scratch, .run = run};
