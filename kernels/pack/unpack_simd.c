/* Unpacking on the CPU, a row at a time. */
#include <float.h>

#include "kernels/pack/unpack.h"
#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_unpack_rows, (const struct ge_unpack *unpack));

/* These loops are left to the compiler, which widens and masks at each instruction set's width. */
static inline float keep(float value, float nodata, struct ge_bounds bounds)
{
    return ((value != nodata) & (value >= bounds.least) & (value <= bounds.most)) ? value : NAN;
}

static inline void widen(float *row, const struct ge_unpack *unpack, enum ge_type type,
                         size_t first, float nodata, struct ge_bounds bounds)
{
    const void *samples = unpack->samples;
    for (size_t x = 0, width = (size_t)unpack->out.rect.w; x < width; x++)
        row[x] = keep(ge_sample_at(samples, type, first + x), nodata, bounds);
}

static inline void mask(float *row, const struct ge_unpack *unpack, enum ge_type type, size_t first)
{
    const void *samples = unpack->samples;
    for (size_t x = 0, width = (size_t)unpack->out.rect.w; x < width; x++) {
        float value = ge_sample_at(samples, type, first + x), sample = row[x];
        row[x] = ((value > 0) & (value <= FLT_MAX)) ? sample : NAN;
    }
}

static void cut(float *row, struct ge_outline outline, struct ge_rect rect, int y)
{
    int first = outline.first_x[y - rect.y] - rect.x, end = outline.end_x[y - rect.y] - rect.x;
    for (int x = 0; x < rect.w; x++) {
        float sample = row[x];
        bool inside = (x >= first) & (x < end) & (y >= outline.first_y[x]) & (y < outline.end_y[x]);
        row[x] = inside ? sample : NAN;
    }
}

static void decibels(float *row, int width)
{
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat power = v_load_some(row + x, width - x, 1);
        vint tiny = power < FLT_MIN; /* the logarithm takes only normal numbers */
        vfloat bits = v_log2(v_select(tiny, power * 0x1p24F, power));
        bits -= v_select(tiny, v_all(24), v_all(0));
        v_store_some(row + x, v_select(power > 0, bits * 3.01029996F, v_all(NAN)), width - x);
    }
}

static void roots(float *row, int width)
{
    for (int x = 0; x < width; x++)
        row[x] = sqrtf(row[x]);
}

GE_SPECIALISED void unpack_as(const struct ge_unpack *unpack, enum ge_type type)
{
    const struct ge_image *out = &unpack->out;
    for (int band = 0; band < out->bands; band++) {
        float nodata = unpack->nodata ? unpack->nodata[band] : NAN;
        struct ge_bounds bounds = ge_unpack_bounds(unpack, band);
        for (int x = out->rect.x, y = out->rect.y; y < out->rect.y + out->rect.h; y++) {
            float *row = ge_image_at(out, band, x, y);
            widen(row, unpack, type, ge_unpack_index(unpack, band, x, y), nodata, bounds);
            if (unpack->outlines)
                cut(row, ge_unpack_outline(unpack, band), out->rect, y);
            for (int i = 0; i < unpack->masks; i++)
                mask(row, unpack, type, ge_unpack_index(unpack, out->bands + i, x, y));
            if (unpack->transform == GE_TRANSFORM_DB)
                decibels(row, out->rect.w);
            else if (unpack->transform == GE_TRANSFORM_SQRT)
                roots(row, out->rect.w);
        }
    }
}

void GE_ISA(ge_unpack_rows)(const struct ge_unpack *unpack)
{
    switch (unpack->type) {
    case GE_UINT8:
        unpack_as(unpack, GE_UINT8);
        break;
    case GE_UINT16:
        unpack_as(unpack, GE_UINT16);
        break;
    case GE_INT16:
        unpack_as(unpack, GE_INT16);
        break;
    default:
        unpack_as(unpack, GE_FLOAT32);
    }
}
