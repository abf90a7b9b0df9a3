/* Retinex on the CPU. A sweep streams the rows of a narrow strip through all of its visits, each
 * of which holds back one row at most, so that the whole of its work stays in the first cache. */
#include <stdalign.h>

#include "kernels/retinex/cpu.h"

enum {
    STRIP = 256,                 /* columns, with the halo */
    PAD = GE_MAX_LANES,          /* invalid columns on either side */
    HELD = 6 * GE_RETINEX_SWEEP, /* rows that the visits up and down hold back */
    RING = 4 * GE_RETINEX_SWEEP, /* rows of R, more than the output lags behind */
    SPAN = 1024,                 /* columns that are halved at a time */
};

/* R for `count` columns from x, and NaN from there on to a whole vector. */
static void load_level(const struct ge_light_image *source, int x, int y, int count, float *line)
{
    struct ge_rect rect = source->image.rect;
    int first = 0, last = 0;
    if (y >= rect.y && y < rect.y + rect.h) {
        first = GE_CLAMP(rect.x - x, 0, count);
        last = GE_CLAMP(rect.x + rect.w - x, first, count);
    }
    for (int i = 0; i < first; i++)
        line[i] = NAN;
    int i = first;
    bool samples = source->unit != NULL;
    struct ge_light_unit unit = samples ? *source->unit : (struct ge_light_unit){0};
    const float *from = first < last ? ge_image_at(&source->image, 0, x + first, y) : NULL;
    ptrdiff_t ahead = y + 2 < rect.y + rect.h ? 2 * (ptrdiff_t)source->image.pitch : 0;
    for (; i < last; i += GE_LANES) {
        __builtin_prefetch(from + (i - first) + ahead, 0, 2); /* rows are too short to do without */
        vfloat v = v_load_some(from + (i - first), last - i, NAN);
        v_store(line + i, samples ? v_log2(v_to_light(v, unit)) : v);
    }
    for (; i < count; i += GE_LANES)
        v_store(line + i, v_all(NAN));
}

static void halve_span(const struct ge_light_image *source, int x, int y, int count, float *out)
{
    alignas(64) float sum[SPAN + PAD], valid[SPAN + PAD];
    load_level(source, 2 * x, 2 * y, GE_ROUND_UP(2 * count, GE_LANES), sum);
    load_level(source, 2 * x, 2 * y + 1, GE_ROUND_UP(2 * count, GE_LANES), valid);
    for (int i = 0; i < 2 * count; i += GE_LANES) {
        vfloat upper = v_load(sum + i), lower = v_load(valid + i);
        v_store(sum + i, v_or_zero(upper) + v_or_zero(lower));
        v_store(valid + i, v_count_valid(upper) + v_count_valid(lower));
    }
    for (ptrdiff_t i = 0; i < count; i++)
        out[i] = (sum[2 * i] + sum[2 * i + 1]) / (valid[2 * i] + valid[2 * i + 1]);
}

static void halve_once(const struct ge_light_image *source, const struct ge_image *next)
{
    struct ge_rect rect = next->rect;
    for (int y = rect.y; y < rect.y + rect.h; y++)
        for (int x = rect.x, left = rect.w; left > 0; x += SPAN / 2, left -= SPAN / 2)
            halve_span(source, x, y, GE_MIN(left, SPAN / 2), ge_image_at(next, 0, x, y));
}

static int halve(const struct ge_call *call, const struct ge_light_image *source,
                 const struct ge_image next[2], bool only_second)
{
    (void)call, (void)only_second;
    halve_once(source, &next[0]);
    if (next[1].data)
        halve_once(&(struct ge_light_image){next[0], NULL}, &next[1]);
    return 0;
}

static int apex(const struct ge_call *call, const struct ge_image *level, int iterations,
                const struct ge_image *shade)
{
    (void)call, (void)level, (void)iterations;
    *shade->data = 0;
    return 0;
}

struct retinex_strip {
    alignas(64) float white[(HELD + 2) * (PAD + STRIP) + PAD]; /* rows of W, handed around */
    alignas(64) float level[RING][STRIP + PAD];
    float *held[HELD];
    float *current, *spare;
    int x, width;
};

static float *level_row(struct retinex_strip *strip, int y)
{
    return strip->level[(unsigned)y % RING];
}

static void begin_strip(struct retinex_strip *strip, int x, int width)
{
    strip->x = x;
    strip->width = width;
    for (int i = 0; i < GE_COUNT(strip->white); i += GE_LANES)
        v_store(strip->white + i, v_all(NAN));
    memcpy(strip->level, strip->white, sizeof strip->level);
    for (ptrdiff_t i = 0; i < HELD; i++)
        strip->held[i] = strip->white + PAD + i * (PAD + STRIP);
    strip->current = strip->held[HELD - 1] + PAD + STRIP;
    strip->spare = strip->current + PAD + STRIP;
}

static void load_row(struct retinex_strip *strip, const struct ge_retinex_sweep *sweep, int y)
{
    float *restrict level = level_row(strip, y), *restrict white = strip->current;
    struct ge_rect rect = sweep->level.image.rect;
    load_level(&sweep->level, strip->x, y, strip->width, level);
    if (y < rect.y + rect.h) {
        const float *shade =
            ge_image_at(&sweep->shade, 0, strip->x >> sweep->shift, y >> sweep->shift);
        if (sweep->shift) {
            for (ptrdiff_t i = 0; i < (strip->width + 1) / 2; i++)
                white[2 * i] = white[2 * i + 1] = shade[i];
        } else {
            memcpy(white, shade, sizeof(float) * (size_t)strip->width);
        }
    }
    for (int i = 0; i < strip->width; i += GE_LANES)
        v_store(white + i, v_load(white + i) + v_load(level + i));
}

/* Where the neighbour is invalid, a pixel moves towards itself. */
static inline vfloat toward(vfloat white, vfloat other, vfloat level)
{
#if GE_LANES == 16
    return _mm512_mask_max_ps(white, _mm512_cmp_ps_mask(other, other, _CMP_ORD_Q), other, level);
#else
    return v_select(v_valid(other), v_max(other, level), white);
#endif
}

static inline void visit_row(const float *own, const float *neighbour, const float *level,
                             int width, float *out)
{
#pragma GCC unroll 4
    for (int i = 0; i < width; i += GE_LANES) {
        vfloat white = v_load(own + i), other = v_load(neighbour + i);
        v_store(out + i, (white + toward(white, other, v_load(level + i))) * 0.5F);
    }
}

/* Takes row y through all visits. What comes out is row y - 3 * iterations. */
static void advance(struct retinex_strip *strip, int y, int iterations)
{
    float **held = strip->held, *current = strip->current, *spare = strip->spare;
    for (int i = 0; i < 8 * iterations; i++) {
        int dx = GE_RETINEX_DX(i % 8), dy = GE_RETINEX_DY(i % 8);
        const float *own = dy > 0 ? *held : current, *other = dy < 0 ? *held : current;
        y -= dy > 0;
        float *out = spare;
        visit_row(own, other + dx, level_row(strip, y), strip->width, out);
        spare = dy ? *held : current;
        if (dy)
            *held++ = current;
        current = out;
    }
    strip->current = current;
    strip->spare = spare;
}

static void store_row(struct retinex_strip *strip, const struct ge_light_image *out, int x, int y,
                      int count)
{
    const float *white = strip->current + (x - strip->x);
    const float *level = level_row(strip, y) + (x - strip->x);
    float *to = ge_image_at(&out->image, 0, x, y);
    ptrdiff_t ahead = y + 1 < out->image.rect.y + out->image.rect.h ? out->image.pitch : 0;
    for (int i = 0; i < count; i += GE_LANES) {
        vfloat v = v_load(white + i) - v_load(level + i);
        __builtin_prefetch(to + i + ahead, 1, 2);
        if (out->unit)
            v = v_select(v_valid(v), v_from_light(v_exp2(8.0F - v), *out->unit), v);
        v_store_some(to + i, v, count - i);
    }
}

static int sweep_level(const struct ge_call *call, const struct ge_retinex_sweep *sweep)
{
    struct ge_rect out = sweep->out.image.rect;
    int reach = ge_retinex_reach(sweep->iterations), lag = 3 * sweep->iterations;
    int stride = STRIP - 2 * reach;
    struct retinex_strip strip;
    for (int x = out.x; x < out.x + out.w; x += stride) {
        if (ge_lane_beat(call->lane, call->err))
            return (int)call->err->status;
        struct ge_rect part = ge_rect_clip((struct ge_rect){x, out.y, stride, out.h}, out);
        struct ge_rect seen = ge_rect_clip(ge_rect_grow(part, reach), sweep->level.image.rect);
        begin_strip(&strip, seen.x, seen.w);
        for (int y = seen.y; y < out.y + out.h + lag; y++) {
            load_row(&strip, sweep, y);
            advance(&strip, y, sweep->iterations);
            if (y - lag >= out.y)
                store_row(&strip, &sweep->out, x, y - lag, part.w);
        }
    }
    return 0;
}

const struct ge_retinex_kernels *GE_ISA(ge_retinex_cpu)(void)
{
    static const struct ge_retinex_kernels kernels = {halve, apex, 1, sweep_level};
    return &kernels;
}
