/* Pansharpen's passes on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/pansharpen/gpu.h"

#define FOOTPRINTS_PARAM(name)                                                                     \
    GE_POINTER_PARAM(name##_first), GE_POINTER_PARAM(name##_count),                                \
        GE_POINTER_PARAM(name##_weight), int name##_cells
#define FOOTPRINTS(name)                                                                           \
    {                                                                                              \
        GE_POINTER(name##_first), GE_POINTER(name##_count), GE_POINTER(name##_weight),             \
            name##_cells                                                                           \
    }

#define REDUCE_PARAMS                                                                              \
    GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(out), FOOTPRINTS_PARAM(across), FOOTPRINTS_PARAM(down)
#define REDUCE_VALUES GE_IMAGE(in), GE_IMAGE(out), FOOTPRINTS(across), FOOTPRINTS(down)

kernel GE_GROUP(64, 1) void fill_footprints(REDUCE_PARAMS, GE_POINTER_PARAM(optics),
                                            struct ge_axis x, struct ge_axis y)
{
    const struct ge_reduce_args args = {REDUCE_VALUES, .optics = GE_POINTER(optics)};
    const struct ge_placement grid = {x, y};
    ge_fill_footprints(&args, &grid, ge_row(), ge_column());
}

struct column_sums {
    float4 sum, cover;
};

/* Four columns, down the footprint of row `j` of the cells. */
GE_INLINE struct column_sums sum_down(const struct ge_reduce_args *args, int x, int j, float origin)
{
    const struct ge_footprints down = args->down;
    const int rows = x < args->in.rect.x + args->in.rect.w ? down.count[j] : 0;
    const global float4 *from = ge_quad_at(&args->in, ge_layer(), x, down.first[j]);
    const int pitch = args->in.pitch / 4;
    struct column_sums sums = {(float4)0, (float4)0};
#pragma unroll 1
    for (int k = 0; k < rows; k += 4) {
        float4 quads[4];
        float weights[4];
        GE_UNROLLED(row, 4) { /* all loads first, so that they are in flight at once */
            quads[row] = NAN, weights[row] = 0;
            if (k + row < rows)
                quads[row] = from[(k + row) * pitch],
                weights[row] = down.weight[(k + row) * down.cells + j];
        }
        GE_UNROLLED(row, 4) {
            const int4 invalid = isnan(quads[row]);
            sums.sum = invalid ? sums.sum : sums.sum + (quads[row] - origin) * weights[row];
            sums.cover = invalid ? sums.cover : sums.cover + weights[row];
        }
    }
    return sums;
}

/* A group makes `most` cells of one row. The rows come first in the grid, as they share pixels. */
kernel GE_GROUP(GE_REDUCERS, 1) void reduce_cells(REDUCE_PARAMS, GE_POINTER_PARAM(bands), int most)
{
    local float sums[GE_STRIP_PLACES], covers[GE_STRIP_PLACES];
    const struct ge_reduce_args args = {REDUCE_VALUES, .bands = GE_POINTER(bands)};
    const struct ge_footprints across = args.across;
    const struct ge_rect cells = args.out.rect;
    const int j = get_group_id(0), from = ge_row() * most, left = across.first[from] & ~3;
    const float origin = args.bands[ge_layer()].lo;
    const struct column_sums own = sum_down(&args, left + 4 * GE_MEMBER, j, origin);
    vstore4(own.sum, 0, sums + ge_strip_place(4 * GE_MEMBER));
    vstore4(own.cover, 0, covers + ge_strip_place(4 * GE_MEMBER));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = from + GE_MEMBER; i < min(from + most, cells.w); i += GE_REDUCERS) {
        const int first = across.first[i] - left, count = across.count[i];
        float2 total = 0;
#pragma unroll 4
        for (int k = 0; k < count; k++) {
            const int place = ge_strip_place(first + k);
            total += across.weight[k * across.cells + i] * (float2)(sums[place], covers[place]);
        }
        *ge_image_at(&args.out, ge_layer(), cells.x + i, cells.y + j) =
            ge_cell_mean(total.s0, total.s1, origin);
    }
}

#define GAIN_PARAMS                                                                                \
    GE_IMAGE_PARAM(means), GE_IMAGE_PARAM(contrast), GE_IMAGE_PARAM(gains),                        \
        GE_POINTER_PARAM(bands), GE_POINTER_PARAM(pan), int method, GE_POINTER_PARAM(optics)
#define GAIN_VALUES                                                                                \
    GE_IMAGE(means), GE_IMAGE(contrast), GE_IMAGE(gains), GE_POINTER(bands), GE_POINTER(pan),      \
        method, GE_POINTER(optics)

kernel GE_GROUP(32, 8) void find_contrast(GAIN_PARAMS)
{
    const struct ge_gain_args args = {GAIN_VALUES};
    const struct ge_rect rect = args.contrast.rect;
    const int band = ge_layer();
    const float scale = (band + 1 < args.means.bands ? args.bands + band : args.pan)->scale;
    if (ge_column() < rect.w && ge_row() < rect.h)
        ge_store_contrast(&args, band, rect.x + ge_column(), rect.y + ge_row(), scale);
}

kernel GE_GROUP(32, 8) void find_gains(GAIN_PARAMS)
{
    const struct ge_gain_args args = {GAIN_VALUES};
    const int x = args.gains.rect.x + ge_column(), y = args.gains.rect.y + ge_row();
    const int band = ge_layer(), to_pan = args.means.bands - 1 - band;
    if (!ge_rect_has(args.gains.rect, x, y))
        return;
    const global float *contrast = ge_image_at(&args.contrast, band, x, y);
    const global float *mean = ge_image_at(&args.means, band, x, y);
    const struct ge_cell_gain cell = ge_cell_gain_of(
        contrast, contrast + to_pan * args.contrast.plane, args.contrast.pitch, *mean,
        mean[to_pan * args.means.plane], args.bands[band], args.pan->scale, ge_gain_rule_of(&args));
    global float *to = ge_image_at(&args.gains, 2 * band, x, y);
    to[0] = cell.gain, to[args.gains.plane] = cell.correction;
}

/* NVIDIA ignores the built-in one. */
GE_INLINE void prefetch_quad(const global float4 *quad)
{
#ifdef GE_NVIDIA
    __asm__ volatile("prefetch.global.L2 [%0];" : : "l"((ulong)quad));
#else
    prefetch(quad, 1);
#endif
}

/* A row of cells, enlarged to four columns. */
GE_INLINE float4 enlarged(const global float *row, int4 before, float4 share)
{
#define PAIR(s) vload2(0, row + before.s)
    const float8 pairs = (float8)(PAIR(s0), PAIR(s1), PAIR(s2), PAIR(s3));
    return pairs.even + (pairs.odd - pairs.even) * share;
}

/* An item takes four columns of one band down a few rows. It keeps the two rows of cells around
 * them in registers, already enlarged along the row. The grid's second axis counts the bands of
 * each strip in turn, so that they share the pan in the cache. `base` has no bands if it is `in`.
 */
kernel GE_GROUP(32, 4) void inject_detail(GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(out),
                                          GE_IMAGE_PARAM(base), GE_IMAGE_PARAM(pan),
                                          GE_IMAGE_PARAM(smooth), GE_IMAGE_PARAM(gains),
                                          struct ge_axis along, struct ge_axis down,
                                          GE_POINTER_PARAM(bands))
{
    const struct ge_image in = GE_IMAGE(in), out = GE_IMAGE(out), base = GE_IMAGE(base);
    const struct ge_image pan = GE_IMAGE(pan), smooth = GE_IMAGE(smooth), gains = GE_IMAGE(gains);
    const int band = ge_row() % out.bands, x = out.rect.x + 4 * ge_column();
    const int top = out.rect.y + ge_row() / out.bands * GE_INJECT_ROWS;
    const int bottom = min(top + GE_INJECT_ROWS, out.rect.y + out.rect.h);
    if (!ge_rect_has(out.rect, x, top))
        return;
    const bool positive =
        ((const global struct ge_pansharpen_band *)GE_POINTER(bands))[band].positive;
    struct ge_between_cells at[4];
    GE_UNROLLED(i, 4)
        at[i] = ge_between_cells_at(&along, min(x + i, out.rect.x + out.rect.w - 1));
    const int4 before =
        (int4)(at[0].before, at[1].before, at[2].before, at[3].before) - gains.rect.x;
    const float4 share = (float4)(at[0].share, at[1].share, at[2].share, at[3].share);

    float8 above = 0, below = 0; /* gains, and corrections */
#pragma unroll 1
    for (int y = top, next = ge_between_cells_at(&down, top).before; y < bottom; y++) {
        const float4 own = *ge_quad_at(&in, band, x, y);
        const float4 sharp = *ge_quad_at(&pan, 0, x, y), soft = *ge_quad_at(&smooth, 0, x, y);
        const float4 under = base.bands ? *ge_quad_at(&base, band, x, y) : own;
        if (y + 2 < bottom) {
            prefetch_quad(ge_quad_at(&in, band, x, y + 2));
            prefetch_quad(ge_quad_at(&pan, 0, x, y + 2));
            prefetch_quad(ge_quad_at(&smooth, 0, x, y + 2));
        }
        const struct ge_between_cells row = ge_between_cells_at(&down, y);
#pragma unroll 1
        for (; next < row.before + 2; next++) {
            const global float *cells = ge_image_at(&gains, 2 * band, gains.rect.x, next);
            above = below;
            below = (float8)(enlarged(cells, before, share),
                             enlarged(cells + gains.plane, before, share));
        }
        const float8 here = above + (below - above) * row.share;
#define SHARPENED(s) ge_sharpened(own.s, under.s, sharp.s, soft.s, here.lo.s, here.hi.s, positive)
        *ge_quad_at(&out, band, x, y) =
            (float4)(SHARPENED(s0), SHARPENED(s1), SHARPENED(s2), SHARPENED(s3));
    }
}
