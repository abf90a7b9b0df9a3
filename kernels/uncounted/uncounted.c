#include "kernels/uncounted/uncounted.h"

#include "kernels/step.h"
#include "kernels/uncounted/kernels.h"

/* Each band's range follows the stage's own constants. */
static size_t range_at(const struct ge_step *step)
{
    return step->constants - 2 * (size_t)step->bands;
}

void ge_uncounted_plan(struct ge_step *step)
{
    if (!step->stage->measures_locally)
        return;
    step->halo += GE_UNCOUNTED_REACH;
    step->work += 5;
    step->constants += 2 * (size_t)step->bands;
}

void ge_uncounted_load(const struct ge_step *step, float *constants)
{
    for (size_t band = 0; step->stage->measures_locally && band < (size_t)step->bands; band++) {
        constants[range_at(step) + 2 * band] = ge_finite(step->range[band].lo);
        constants[range_at(step) + 2 * band + 1] = ge_finite(step->range[band].hi);
    }
}

static struct ge_rect grown(const struct ge_step *step, struct ge_rect rect, int by)
{
    return ge_rect_clip(ge_rect_grow(rect, by), (struct ge_rect){0, 0, step->width, step->height});
}

/* The most that grown() makes of a rectangle of this size. */
static struct ge_rect largest(const struct ge_step *step, int width, int height, int by)
{
    return grown(step, (struct ge_rect){by, by, width, height}, by);
}

static size_t image_bytes(struct ge_rect rect, int bands)
{
    return ge_scratch_size(ge_image_bytes(rect.w, rect.h, bands));
}

/* For the sums, the rows or the lines of a rectangle of pixels, wherever it starts. */
static size_t cells_bytes(struct ge_rect rect, int bands)
{
    return ge_scratch_size(sizeof(struct ge_fit_moments) * (size_t)bands *
                           (size_t)(rect.w / GE_UNCOUNTED_CELL + 3) *
                           (size_t)(rect.h / GE_UNCOUNTED_CELL + 3));
}

size_t ge_uncounted_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                            int which, int width, int height, int bands)
{
    size_t own = ge_step_scratch(step, kind, phase, which, width, height, bands);
    if (phase == GE_GATHER)
        return own + image_bytes(largest(step, width, height, step->reduction[which].halo), bands);
    if (!step->stage->measures_locally)
        return own;
    struct ge_rect wide = largest(step, width, height, GE_UNCOUNTED_REACH);
    own = ge_step_scratch(step, kind, phase, which, wide.w, wide.h, bands);
    return image_bytes(largest(step, width, height, step->halo), bands) + image_bytes(wide, bands) +
           GE_MAX(own, 3 * cells_bytes(wide, bands));
}

static struct ge_image take_image(struct ge_call *call, struct ge_rect rect, int bands)
{
    call->scratch_size -= image_bytes(rect, bands);
    return ge_image_over(ge_scratch_take(&call->scratch, image_bytes(rect, bands)), rect, bands);
}

/* Inlined for each kernel, so that the loop holds only that one. */
static inline __attribute__((always_inline)) int launch(const struct ge_call *call,
                                                        struct ge_uncounted args,
                                                        enum ge_uncounted_kernel kernel,
                                                        struct ge_rect items)
{
#ifdef GE_HAVE_CUDA
    if (call->lane->device->backend->kind == GE_CUDA)
        return ge_uncounted_cuda(call, &args, kernel, items);
#endif
    for (int band = 0; band < args.in.bands; band++)
        for (int y = items.y; y < items.y + items.h; y++)
            for (int x = items.x; x < items.x + items.w; x++)
                ge_uncounted_item(&args, kernel, band, x, y);
    return ge_lane_beat(call->lane, call->err);
}

/* Copies `rect` of the input to scratch memory, less its uncounted pixels. */
static int hide(struct ge_call *call, struct ge_uncounted *args, struct ge_rect rect)
{
    args->holed = take_image(call, rect, args->in.bands);
    return launch(call, *args, GE_UNCOUNTED_HIDE, rect);
}

static const struct ge_stage_ops *ops_of(const struct ge_call *call)
{
    return call->step->stage->ops[call->lane->device->backend->kind];
}

int ge_uncounted_gather(struct ge_call call, int which, const struct ge_image *mask,
                        const struct ge_image *in, struct ge_rect tile, const struct ge_image *part)
{
    struct ge_uncounted args = {.mask = *mask, .in = *in};
    int status = hide(&call, &args, grown(call.step, tile, call.step->reduction[which].halo));
    return status ? status : ops_of(&call)->gather(&call, which, &args.holed, tile, part);
}

static int fill_holes(const struct ge_call *call, struct ge_uncounted args)
{
    const int side = GE_UNCOUNTED_CELL;
    char *scratch = call->scratch;
    size_t bytes = cells_bytes(args.holed.rect, args.in.bands);
    args.range = (const struct ge_bounds *)(call->constants + range_at(call->step)) + call->band;
    args.cells = ge_rect_cover(args.holed.rect, side, side);
    args.nodes = ge_rect_cover(args.out.rect, side, side);
    args.nodes.w++, args.nodes.h++;
    args.sums = ge_scratch_take(&scratch, bytes);
    args.rows = ge_scratch_take(&scratch, bytes);
    args.lines = ge_scratch_take(&scratch, bytes);
    bool failed = launch(call, args, GE_UNCOUNTED_SUM, args.cells) ||
                  launch(call, args, GE_UNCOUNTED_BLUR, ge_uncounted_rows(&args)) ||
                  launch(call, args, GE_UNCOUNTED_FIT, args.nodes) ||
                  launch(call, args, GE_UNCOUNTED_FILL, args.out.rect);
    return failed ? (int)call->err->status : 0;
}

int ge_uncounted_run(struct ge_call call, const struct ge_image *mask, const struct ge_image *in,
                     const struct ge_image *out)
{
    const struct ge_step *step = call.step;
    if (!step->stage->measures_locally)
        return ops_of(&call)->run(&call, in, out);
    struct ge_uncounted args = {.mask = *mask, .in = *in, .out = *out};
    struct ge_image result =
        take_image(&call, grown(step, out->rect, GE_UNCOUNTED_REACH), out->bands);
    if (hide(&call, &args, grown(step, out->rect, step->halo)) ||
        ops_of(&call)->run(&call, &args.holed, &result))
        return (int)call.err->status;
    args.holed = result;
    return fill_holes(&call, args);
}
