#include "kernels/uncounted/uncounted.h"

#include "kernels/uncounted/kernels.h"

/* Each band's range follows the stage's own constants. */
static size_t range_at(const struct ge_step *step)
{
    return step->constants - 2 * (size_t)step->bands;
}

/* Whether this is the reduction that finds the scene's line. It follows the stage's own. */
static bool is_added(const struct ge_step *step, int which)
{
    return step->stage->measures_locally && which == step->reductions - 1;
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

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    const struct ge_stage_ops *ops = step->stage->ops[kind];
    if (phase == GE_RUN ? !step->stage->measures_locally : !is_added(step, which)) {
        size_t own =
            ops->scratch ? ops->scratch(step, kind, phase, which, width, height, bands) : 0;
        struct ge_rect holed = largest(step, width, height, step->reduction[which].halo);
        return own + (phase == GE_GATHER ? image_bytes(holed, bands) : 0);
    }
    if (phase == GE_FINISH)
        return 0;
    struct ge_rect wide = largest(step, width, height, GE_UNCOUNTED_REACH);
    size_t own = ops->scratch ? ops->scratch(step, kind, GE_RUN, 0, wide.w, wide.h, bands) : 0;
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
    bool of_summary = kernel == GE_UNCOUNTED_POOL || kernel == GE_UNCOUNTED_FINISH;
    int bands = of_summary ? args.summary.bands / GE_UNCOUNTED_POOLED : args.in.bands;
#ifdef GE_HAVE_CUDA
    if (call->lane->device->backend->kind == GE_CUDA)
        return ge_uncounted_cuda(call, &args, kernel, items, bands);
#endif
    if (call->lane->device->backend->kind == GE_OPENCL)
        return ge_uncounted_opencl(call, &args, kernel, items, bands);
    for (int band = 0; band < bands; band++)
        for (int y = items.y; y < items.y + items.h; y++)
            for (int x = items.x; x < items.x + items.w; x++)
                ge_uncounted_item(&args, kernel, band, x, y);
    return ge_lane_beat(call->lane, call->err);
}

static const struct ge_stage_ops *own_ops(const struct ge_call *call)
{
    return call->step->stage->ops[call->lane->device->backend->kind];
}

/* Copies `rect` of the input to scratch memory, less its uncounted pixels. */
static int hide(struct ge_call *call, struct ge_uncounted *args, struct ge_rect rect)
{
    args->mask = call->mask;
    args->holed = take_image(call, rect, args->in.bands);
    return launch(call, *args, GE_UNCOUNTED_HIDE, rect);
}

/* Runs the stage over `rect` on the counted pixels alone, and sums what it did. */
static int run_with_holes(struct ge_call *call, struct ge_uncounted *args, struct ge_rect rect)
{
    const struct ge_step *step = call->step;
    struct ge_image result = take_image(call, rect, args->in.bands);
    if (hide(call, args, grown(step, rect, step->halo - GE_UNCOUNTED_REACH)) ||
        own_ops(call)->run(call, &args->holed, &result))
        return (int)call->err->status;
    args->holed = result;
    args->range = (const struct ge_bounds *)(call->constants + range_at(step)) + call->band;
    args->cells = ge_rect_cover(rect, GE_UNCOUNTED_CELL, GE_UNCOUNTED_CELL);
    args->sums = ge_scratch_take(&call->scratch, cells_bytes(rect, args->in.bands));
    return launch(call, *args, GE_UNCOUNTED_SUM, args->cells);
}

static int gather(const struct ge_call *given, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    struct ge_call call = *given;
    struct ge_uncounted args = {.in = *in, .summary = *part};
    if (is_added(call.step, which)) {
        int status = run_with_holes(&call, &args, tile);
        return status ? status : launch(&call, args, GE_UNCOUNTED_POOL, part->rect);
    }
    int status = hide(&call, &args, grown(call.step, tile, call.step->reduction[which].halo));
    return status ? status : own_ops(&call)->gather(&call, which, &args.holed, tile, part);
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    if (!is_added(call->step, which))
        return own_ops(call)->finish(call, which, summary, table);
    return launch(call, (struct ge_uncounted){.summary = *summary, .table = table},
                  GE_UNCOUNTED_FINISH, (struct ge_rect){0, 0, 1, 1});
}

static int run(const struct ge_call *given, const struct ge_image *in, const struct ge_image *out)
{
    const struct ge_step *step = given->step;
    if (!step->stage->measures_locally)
        return own_ops(given)->run(given, in, out);
    struct ge_call call = *given;
    struct ge_uncounted args = {
        .in = *in, .out = *out, .table = (float *)call.table[step->reductions - 1]};
    if (run_with_holes(&call, &args, grown(step, out->rect, GE_UNCOUNTED_REACH)))
        return (int)call.err->status;
    args.nodes = ge_rect_cover(out->rect, GE_UNCOUNTED_CELL, GE_UNCOUNTED_CELL);
    args.nodes.w++, args.nodes.h++;
    args.rows = ge_scratch_take(&call.scratch, cells_bytes(args.holed.rect, in->bands));
    args.lines = (struct ge_fit_line *)call.scratch;
    bool failed = launch(&call, args, GE_UNCOUNTED_BLUR, ge_uncounted_rows(&args)) ||
                  launch(&call, args, GE_UNCOUNTED_FIT, args.nodes) ||
                  launch(&call, args, GE_UNCOUNTED_FILL, out->rect);
    return failed ? (int)call.err->status : 0;
}

void ge_uncounted_plan(struct ge_step *step)
{
    static const struct ge_stage_ops ops = {scratch, gather, finish, run};
    step->wrapper = &ops;
    if (!step->stage->measures_locally)
        return;
    int bands = GE_DIV_UP(step->bands, ge_step_signals(step, step->bands)); /* of a signal */
    step->reduction[step->reductions++] = (struct ge_reduction){
        .cell = GE_MAX_CELL,
        .channels = GE_UNCOUNTED_POOLED * bands,
        .halo = step->halo,
        .table = GE_UNCOUNTED_TABLE * (size_t)bands,
    };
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
