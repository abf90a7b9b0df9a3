/* Resampling on the CPU. A strip of columns goes down the image with the last few rows of samples,
 * already enlarged along the row, so most pixels cost one sum of whole vectors. */
#include "kernels/pack/resample.h"
#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_resample_rows, (const struct ge_resample *resample));

#define STRIP 512 /* pixels, so that its taps and rows stay in the first cache */
#define VECTORS (STRIP / GE_LANES)

/* The taps of one vector of pixels. Samples count from the left edge of the input. */
struct vector_taps {
    vint sample[4], nearest;
    vfloat weight[4];
};

struct strip {
    int x, width;
    struct vector_taps taps[VECTORS];
    vfloat rows[4][VECTORS]; /* by the row's number, modulo 4 */
};

/* row[at], where `at` never falls from lane to lane. */
static inline vfloat v_pick(const float *row, int width, vint at)
{
#if GE_LANES > 4
    if (at[GE_LANES - 1] - at[0] < GE_LANES && width >= GE_LANES) {
        int first = GE_MIN(at[0], width - GE_LANES);
#if GE_LANES == 16
        return _mm512_permutexvar_ps((__m512i)(at - first), v_load(row + first));
#else
        return _mm256_permutevar8x32_ps(v_load(row + first), (__m256i)(at - first));
#endif
    }
#endif
    (void)width;
    vfloat picked = {0};
    for (int i = 0; i < GE_LANES; i++)
        picked[i] = row[at[i]];
    return picked;
}

static inline bool v_any(vint flags)
{
#if GE_LANES == 16
    return _mm512_test_epi32_mask((__m512i)flags, (__m512i)flags);
#elif GE_LANES == 8
    return _mm256_movemask_ps((__m256)flags);
#else
    return flags[0] | flags[1] | flags[2] | flags[3];
#endif
}

static void find_taps(const struct ge_resample *resample, struct strip *strip)
{
    const struct ge_axis *axis = &resample->placement.x;
    enum ge_resampling method = resample->placement.method;
    for (int i = 0; i < GE_ROUND_UP(strip->width, GE_LANES); i++) {
        int x = strip->x + GE_MIN(i, strip->width - 1), left = resample->in.rect.x;
        struct ge_taps taps = ge_taps_at(axis, x, method);
        struct vector_taps *to = &strip->taps[i / GE_LANES];
        to->nearest[i % GE_LANES] = ge_axis_clamp(axis, ge_axis_nearest(axis, x)) - left;
        for (int k = 0; k < ge_tap_count(method); k++) {
            to->sample[k][i % GE_LANES] = ge_axis_clamp(axis, taps.first + k) - left;
            to->weight[k][i % GE_LANES] = taps.weight[k];
        }
    }
}

static const float *input_row(const struct ge_resample *resample, int band, int row)
{
    return ge_image_at(&resample->in, band, resample->in.rect.x,
                       ge_axis_clamp(&resample->placement.y, row));
}

GE_SPECIALISED void enlarge_row(const struct ge_resample *resample, struct strip *strip, int band,
                                int row, int count)
{
    const float *samples = input_row(resample, band, row);
    for (int i = 0, width = resample->in.rect.w; i * GE_LANES < strip->width; i++) {
        vfloat tap[4] = {0};
#pragma GCC unroll 4
        for (int k = 0; k < count; k++)
            tap[k] = v_pick(samples, width, strip->taps[i].sample[k]);
        strip->rows[row & 3][i] = GE_TAP_SUM(count, tap, strip->taps[i].weight);
    }
}

/* Mends the lanes that are not finite. Those inside nodata are settled all at once. */
static vfloat mend(const struct ge_resample *resample, const struct strip *strip, int band, int i,
                   int y, vfloat sum)
{
    const struct vector_taps *taps = &strip->taps[i];
    int row = ge_axis_nearest(&resample->placement.y, y), x = strip->x + i * GE_LANES;
    if (!ge_axis_has(&resample->placement.y, row))
        return v_all(NAN);
    vfloat nearest = v_pick(input_row(resample, band, row), resample->in.rect.w, taps->nearest);
    vint valid = v_valid(nearest) & v_valid(taps->weight[0]);
    vint rim = valid & ~(v_abs(sum) <= FLT_MAX);
    if (v_any(rim))
        for (int k = 0; k < GE_MIN(GE_LANES, strip->width - i * GE_LANES); k++)
            if (rim[k])
                sum[k] = ge_resample_rim(&resample->in, band, &resample->placement, x + k, y);
    struct ge_image unmasked = ge_resample_unmasked(resample);
    nearest =
        v_pick(ge_image_at(&unmasked, band, unmasked.rect.x, row), unmasked.rect.w, taps->nearest);
    return v_select(valid, sum, v_select(v_valid(taps->weight[0]), nearest, v_all(NAN)));
}

GE_SPECIALISED void hide_as(float *row, int width, const void *mask, enum ge_type type)
{
    for (size_t x = 0; x < (size_t)width; x++) {
        float value = ge_sample_at(mask, type, x), sample = row[x];
        row[x] = ((value > 0) & (value <= FLT_MAX)) ? sample : NAN;
    }
}

static void hide(const struct ge_resample *resample, const struct strip *strip, int y, float *row)
{
    const struct ge_image *out = &resample->out;
    for (int plane = 0; plane < resample->masks; plane++) {
        const char *mask =
            (const char *)resample->mask_samples +
            (size_t)(ge_image_at(out, 0, strip->x, y) - out->data + plane * out->plane) *
                ge_type_size(resample->type);
        if (resample->type == GE_UINT16) /* the usual type gets vector code */
            hide_as(row, strip->width, mask, GE_UINT16);
        else
            hide_as(row, strip->width, mask, resample->type);
    }
}

GE_SPECIALISED void resample_strip(const struct ge_resample *resample, struct strip *strip,
                                   int band, int count)
{
    const struct ge_image *out = &resample->out;
    const struct ge_bounds limits = resample->limits;
    const int width = strip->width;
    for (int y = out->rect.y, next = INT32_MIN; y < out->rect.y + out->rect.h; y++) {
        struct ge_taps down = ge_taps_at(&resample->placement.y, y, resample->placement.method);
        for (next = GE_MAX(next, down.first); next < down.first + count; next++)
            enlarge_row(resample, strip, band, next, count);
        float *row = ge_image_at(out, band, strip->x, y);
        for (int i = 0; i * GE_LANES < width; i++) {
            vfloat tap[4] = {0};
#pragma GCC unroll 4
            for (int k = 0; k < count; k++)
                tap[k] = strip->rows[(down.first + k) & 3][i];
            vfloat sum = GE_TAP_SUM(count, tap, down.weight);
            if (count > 1 && v_any(~(v_abs(sum) <= FLT_MAX)))
                sum = mend(resample, strip, band, i, y, sum);
            v_store_some(row + (size_t)i * GE_LANES, v_clamp(sum, limits.least, limits.most),
                         width - i * GE_LANES);
        }
        hide(resample, strip, y, row);
    }
}

void GE_ISA(ge_resample_rows)(const struct ge_resample *resample)
{
    struct ge_rect rect = resample->out.rect;
    struct strip strip;
    for (strip.x = rect.x; strip.x < rect.x + rect.w; strip.x += STRIP) {
        strip.width = GE_MIN(STRIP, rect.x + rect.w - strip.x);
        find_taps(resample, &strip);
        for (int band = 0; band < resample->out.bands; band++) {
            if (resample->placement.method == GE_CUBIC)
                resample_strip(resample, &strip, band, 4);
            else if (resample->placement.method == GE_BILINEAR)
                resample_strip(resample, &strip, band, 2);
            else
                resample_strip(resample, &strip, band, 1);
        }
    }
}
