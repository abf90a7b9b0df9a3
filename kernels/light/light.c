#include "kernels/light/light.h"

#include "kernels/light/vector.h"

void ge_light_plan(struct ge_step *step, int *color)
{
    ge_color_plan(step, color);
    step->constants = ge_light_constants(step);
}

int ge_light_load(struct ge_step *step, float *constants, struct ge_error *err)
{
    (void)err;
    struct ge_light_unit *unit = (struct ge_light_unit *)constants;
    for (int band = 0; band < step->bands; band++) {
        double lo = step->range[band].lo, span = step->range[band].hi - lo;
        unit[band] = (struct ge_light_unit){(float)lo, (float)(1 / span), (float)(span / 255), 1};
    }
    /* The mean is light already. It may fall below 1, since only the bands are held there. */
    unit[step->bands] = (struct ge_light_unit){1, 1.0F / 255, 1, 0};
    return 0;
}

static const struct ge_light_method *method_of(const struct ge_step *step)
{
    return *(const struct ge_light_method *const *)step->state;
}

/* The CPU takes signals one by one, so that its planes stay in the cache. */
static int signals_together(enum ge_kind kind, int signals)
{
    return kind == GE_CPU ? 1 : signals;
}

static size_t mean_bytes(const struct ge_step *step, int width, int height, int halo)
{
    return ge_light_bytes(GE_MIN(width + 2 * halo, step->width),
                          GE_MIN(height + 2 * halo, step->height), 0, 0, 1);
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    int signals = signals_together(kind, ge_step_signals(step, bands));
    size_t bytes = method_of(step)->scratch(step, kind, phase, which, width, height, signals);
    if (step->joint && phase == GE_GATHER)
        bytes += mean_bytes(step, width, height, step->reduction[which].halo);
    if (step->joint && phase == GE_RUN)
        bytes += mean_bytes(step, width, height, step->halo) + mean_bytes(step, width, height, 0);
    return bytes;
}

/* The call for the signals from `at` of a part. */
static struct ge_call call_for_signal(const struct ge_call *call, struct ge_color_part part, int at)
{
    const struct ge_step *step = call->step;
    struct ge_call inner = *call;
    inner.band = part.joint ? step->bands : call->band + part.band + at;
    for (int i = 0; i < step->reductions; i++)
        if (inner.table[i])
            inner.table[i] += step->reduction[i].table * (size_t)(part.signal + at);
    return inner;
}

static struct ge_image take_plane(struct ge_call *call, struct ge_rect rect)
{
    void *data = ge_scratch_take(&call->scratch, ge_image_bytes(rect.w, rect.h, 1));
    return ge_image_over(data, rect, 1);
}

/* A part's signals within `halo` of `rect`: its own bands, or their mean in scratch memory. */
static int find_signals(struct ge_call *call, struct ge_color_part part, const struct ge_image *in,
                        struct ge_rect rect, int halo, struct ge_image *signals)
{
    rect = ge_rect_clip(ge_rect_grow(rect, halo), in->rect);
    struct ge_image bands = ge_image_view(in, rect, part.band, part.bands);
    *signals = part.joint ? take_plane(call, rect) : bands;
    if (!part.joint)
        return 0;
#ifdef GE_HAVE_CUDA
    if (ge_light_kind(call) == GE_CUDA)
        return ge_light_mix_cuda(call, &bands, signals);
#endif
    if (ge_light_kind(call) == GE_OPENCL)
        return ge_light_mix_opencl(call, &bands, signals);
    GE_ISA_PICK(ge_light_mix)(ge_light_color_of(call), &bands, signals);
    return 0;
}

static int relight(const struct ge_call *call, const struct ge_image *in,
                   const struct ge_image *enhanced, const struct ge_image *out)
{
#ifdef GE_HAVE_CUDA
    if (ge_light_kind(call) == GE_CUDA)
        return ge_light_relight_cuda(call, in, enhanced, out);
#endif
    if (ge_light_kind(call) == GE_OPENCL)
        return ge_light_relight_opencl(call, in, enhanced, out);
    GE_ISA_PICK(ge_light_relight)(ge_light_color_of(call), in, enhanced, out);
    return 0;
}

static struct ge_image some_planes(const struct ge_image *image, int first, int count, int each)
{
    return ge_image_view(image, image->rect, first * each, count * each);
}

static int gather_part(struct ge_call call, struct ge_color_part part, int which,
                       const struct ge_image *in, struct ge_rect tile, const struct ge_image *cells)
{
    const struct ge_reduction *reduction = &call.step->reduction[which];
    struct ge_image signals;
    int status = find_signals(&call, part, in, tile, reduction->halo, &signals);
    int together = signals_together(ge_light_kind(&call), part.signals);
    for (int at = 0; at < part.signals && !status; at += together) {
        struct ge_call inner = call_for_signal(&call, part, at);
        struct ge_light_image from = {some_planes(&signals, at, together, 1),
                                      ge_light_units(&inner)};
        struct ge_image to = some_planes(cells, part.signal + at, together, reduction->channels);
        status = method_of(call.step)->gather(&inner, which, &from, &to);
    }
    return status;
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *cells)
{
    struct ge_color_part parts[GE_COLOR_PARTS];
    int count = ge_color_parts(call->step, in->bands, parts), status = 0;
    for (int i = 0; i < count && !status; i++)
        status = gather_part(*call, parts[i], which, in, tile, cells);
    return status;
}

/* Summaries hold light, so it does not matter here which bands a signal came from. */
static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    const struct ge_reduction *reduction = &call->step->reduction[which];
    int signals = summary->bands / reduction->channels, status = 0;
    int together = signals_together(ge_light_kind(call), signals);
    for (int at = 0; at < signals && !status; at += together) {
        struct ge_call inner = call_for_signal(call, (struct ge_color_part){0}, at);
        struct ge_image from = some_planes(summary, at, together, reduction->channels);
        float *to = table + reduction->table * (size_t)at;
        status = method_of(call->step)->finish(&inner, which, &from, to);
    }
    return status;
}

static int run_part(struct ge_call call, struct ge_color_part part, const struct ge_image *in,
                    const struct ge_image *out)
{
    struct ge_image signals, bands = some_planes(in, part.band, part.bands, 1);
    struct ge_image results = some_planes(out, part.band, part.bands, 1);
    int status = find_signals(&call, part, in, out->rect, call.step->halo, &signals);
    struct ge_image enhanced = part.joint ? take_plane(&call, out->rect) : results;
    int together = signals_together(ge_light_kind(&call), part.signals);
    for (int at = 0; at < part.signals && !status; at += together) {
        struct ge_call inner = call_for_signal(&call, part, at);
        struct ge_light_image from = {some_planes(&signals, at, together, 1),
                                      ge_light_units(&inner)};
        struct ge_light_image to = {some_planes(&enhanced, at, together, 1), from.unit};
        status = method_of(call.step)->run(&inner, &from, &to);
    }
    return status || !part.joint ? status : relight(&call, &bands, &enhanced, &results);
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_color_part parts[GE_COLOR_PARTS];
    int count = ge_color_parts(call->step, in->bands, parts), status = 0;
    for (int i = 0; i < count && !status; i++)
        status = run_part(*call, parts[i], in, out);
    return status;
}

const struct ge_stage_ops ge_light_ops = {scratch, gather, finish, run};
