/* Resampling on OpenCL, by the method METHOD with TAPS taps. As on CUDA, an item takes four columns
 * down a few rows, and keeps the last rows of samples, already enlarged along the row. */
#include "kernels/opencl/prelude.clh"
#include "kernels/pack/opencl.h"
#include "kernels/pack/resample.h"

#define ROWS GE_RESAMPLE_ROWS
#define EACH_TAP(k) _Pragma("unroll") for (int k = 0; k < TAPS; k++)

GE_DECLARE_STRUCT_PARAM(ge_resample)

/* What a pixel that met an invalid tap becomes. */
GE_INLINE float mended(const struct ge_resample *resample, int band, int x, int y)
{
    const struct ge_placement *placement = &resample->placement;
    const struct ge_image unmasked = ge_resample_unmasked(resample);
    const int column = ge_axis_nearest(&placement->x, x), row = ge_axis_nearest(&placement->y, y);
    if (!ge_rect_has(ge_placement_rect(placement), column, row))
        return NAN;
    float value = *ge_image_at(&unmasked, band, column, row);
    if (isnan(value))
        return NAN;
    if (!isnan(*ge_image_at(&resample->in, band, column, row)))
        value = ge_resample_rim(&resample->in, band, placement, x, y);
    return clamp(value, resample->limits.least, resample->limits.most);
}

/* `rows` has a bit for each that has such pixels. */
GE_INLINE void mend_rows(const struct ge_resample *resample, int band, int x, int y, uint rows)
{
    const int columns = min(4, resample->out.rect.x + resample->out.rect.w - x);
    for (; rows; y++, rows >>= 1) {
#pragma unroll 1
        for (int i = 0; rows & 1 && i < columns; i++) {
            global float *pixel = ge_image_at(&resample->out, band, x + i, y);
            if (isnan(*pixel))
                *pixel = mended(resample, band, x + i, y);
        }
    }
}

/* Each tap's sample and weight, for four columns. */
GE_INLINE void find_columns(const struct ge_resample *resample, int x, int4 columns[4],
                            float4 weights[4])
{
    const struct ge_axis *axis = &resample->placement.x;
    const int last = resample->out.rect.x + resample->out.rect.w - 1;
    struct ge_taps at[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        at[i] = ge_taps_at(axis, min(x + i, last), METHOD);
    EACH_TAP(k)
    {
        const int4 sample = (int4)(at[0].first, at[1].first, at[2].first, at[3].first) + k;
        columns[k] = clamp(sample, (int4)axis->first, (int4)(axis->end - 1)) - resample->in.rect.x;
        weights[k] = (float4)(at[0].weight[k], at[1].weight[k], at[2].weight[k], at[3].weight[k]);
    }
}

kernel GE_GROUP(128, 1) void resample_bands(GE_STRUCT_PARAM(ge_resample, resample),
                                            GE_POINTER_PARAM(in), GE_POINTER_PARAM(unmasked),
                                            GE_POINTER_PARAM(out))
{
    local struct ge_taps down[ROWS];
    struct ge_resample resample = GE_STRUCT(ge_resample, resample);
    resample.in.data = GE_POINTER(in), resample.out.data = GE_POINTER(out);
    resample.unmasked = GE_POINTER(unmasked);
    const struct ge_rect rect = resample.out.rect;
    const int x = rect.x + 4 * ge_column(), top = rect.y + ROWS * ge_row(), band = ge_layer();
    const int rows = min(ROWS, rect.y + rect.h - top), item = get_local_id(0);
    if (item < rows)
        down[item] = ge_taps_at(&resample.placement.y, top + item, METHOD);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x >= rect.x + rect.w)
        return;

    int4 columns[4];
    float4 across[4] = {0}, enlarged[4] = {0}, taps[4] = {0};
    find_columns(&resample, x, columns, across);
    uint broken = 0;
    for (int row = 0, next = down[0].first; row < rows; row++) {
        for (; next < down[row].first + TAPS; next++) {
            const global float *samples = ge_image_at(&resample.in, band, resample.in.rect.x,
                                                      ge_axis_clamp(&resample.placement.y, next));
            EACH_TAP(k)
            {
                taps[k] = (float4)(samples[columns[k].x], samples[columns[k].y],
                                   samples[columns[k].z], samples[columns[k].w]);
                enlarged[k] = enlarged[k + 1 < TAPS ? k + 1 : k];
            }
            enlarged[TAPS - 1] = GE_TAP_SUM(TAPS, taps, across);
        }
        const float4 sum = GE_TAP_SUM(TAPS, enlarged, down[row].weight);
        const int4 finite = fabs(sum) <= FLT_MAX;
        *ge_quad_at(&resample.out, band, x, top + row) =
            select((float4)NAN,
                   clamp(sum, (float4)resample.limits.least, (float4)resample.limits.most), finite);
        broken |= (uint)!all(finite) << row;
    }
    if (TAPS > 1)
        mend_rows(&resample, band, x, top, broken);
}

kernel GE_GROUP(64, 4) void hide_masked(GE_POINTER_PARAM(masks), int type, int planes,
                                        GE_IMAGE_PARAM(out))
{
    const struct ge_image out = GE_IMAGE(out);
    const long at = (long)ge_row() * out.pitch + ge_column();
    if (ge_column() >= out.rect.w || ge_row() >= out.rect.h)
        return;
    bool hidden = false;
    for (int plane = 0; plane < planes; plane++) {
        const float value =
            ge_sample_at(GE_POINTER(masks), (enum ge_type)type, at + plane * out.plane);
        hidden |= !(value > 0 && value <= FLT_MAX);
    }
    for (int band = 0; hidden && band < out.bands; band++)
        out.data[at + band * out.plane] = NAN;
}
