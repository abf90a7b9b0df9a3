/* Despeckle on OpenCL: the means before and after the pilot. */
#include "kernels/opencl/prelude.clh"

#include "kernels/despeckle/means.h"
#include "kernels/despeckle/opencl.h"

#define REACH GE_DESPECKLE_REACH
#define ROUGH_ROWS GE_DESPECKLE_ROUGH_ROWS
#define ITEMS_X (GE_DESPECKLE_TILE_W / 4)
#define ITEMS_Y GE_DESPECKLE_ITEMS_Y
#define PITCH (ITEMS_X + REACH / 2) /* of local memory, in quads */

GE_DEVICE_INLINE void spread(float4 four, float *to)
{
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
}

GE_DEVICE_INLINE float4 joined(const float *from)
{
    return (float4)(from[0], from[1], from[2], from[3]);
}

/* `x` is a multiple of four. NaN beyond the image. The load has no condition, so that several can
 * be in flight. */
GE_DEVICE_INLINE void fetch(const struct ge_image *image, int band, int x, int y, float *to)
{
    const struct ge_rect rect = image->rect;
    const bool inside = ge_rect_has(rect, x, y);
    const int rest = inside ? rect.x + rect.w - x : 0;
    spread(*ge_quad_at(image, band, inside ? x : rect.x, inside ? y : rect.y), to);
    GE_UNROLLED(i, 4)
        to[i] = i < rest ? to[i] : NAN;
}

/* The twelve samples from x - 4. */
GE_DEVICE_INLINE void fetch_around(const struct ge_image *image, int band, int x, int y, float *to)
{
    GE_UNROLLED(k, 3)
        fetch(image, band, x + 4 * (k - 1), y, to + 4 * k);
}

kernel GE_GROUP(GE_DESPECKLE_ROUGH_W / 4, GE_DESPECKLE_ROUGH_H / ROUGH_ROWS) void rough_means(
    struct ge_cl_piece piece, GE_POINTER_PARAM(filters), GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(rough))
{
    const struct ge_image in = GE_IMAGE(in), rough = GE_IMAGE(rough);
    const int x = piece.rect.x + 4 * ge_column(), y = piece.rect.y + ROUGH_ROWS * ge_row();
    const int band = piece.band + ge_layer();
    if (!ge_rect_has(piece.rect, x, y))
        return;
    const global struct ge_despeckle_filter *filters = GE_POINTER(filters);
    const struct ge_despeckle_filter filter = filters[band];
    float samples[ROUGH_ROWS + 2][12], rows[ROUGH_ROWS + 2][6];
    GE_UNROLLED(j, ROUGH_ROWS + 2)
        fetch_around(&in, band, x, y - 1 + j, samples[j]);
    GE_UNROLLED(j, ROUGH_ROWS + 2)
        GE_UNROLLED(i, 6)
            rows[j][i] =
                ge_radar_floored(ge_radar_decode(filter.coding, samples[j][3 + i]), filter.floor);
    GE_UNROLLED(j, ROUGH_ROWS) {
        float means[4];
        GE_UNROLLED(i, 4)
            means[i] = ge_log2(ge_despeckle_rough_mean(filter.target, rows + j, i));
        if (ge_rect_has(piece.rect, x, y + j))
            *ge_quad_at(&rough, band, x, y + j) = filter.pilot_gain * joined(means);
    }
}

/* The pointers are REACH to the left of the four pixels, in row `dy` or its mirror image. */
GE_DEVICE_INLINE void add_row(struct ge_despeckle_sums *sums, const float *centre,
                              const local float4 *guides, const local float4 *powers, int dy,
                              int like)
{
    GE_UNROLLED(k, 1 + REACH / 2) {
        float guide[4], power[4];
        spread(guides[k], guide);
        spread(powers[k], power);
        ge_despeckle_add_quad(sums, centre, guide, power, k, dy, like);
    }
}

/* The pointers are REACH to the left of the four pixels. Rows of one width share their code. */
GE_DEVICE_INLINE void average_quad(const struct ge_despeckle_filter *filter,
                                   const local float4 *guides, const local float4 *powers,
                                   float *samples)
{
    struct ge_despeckle_sums sums = {{0}};
    float centre[4], own[4];
    spread(guides[REACH / 4], centre);
#pragma unroll 1
    for (int dy = -GE_DESPECKLE_WIDE_ROWS; dy <= GE_DESPECKLE_WIDE_ROWS; dy++)
        add_row(&sums, centre, guides + dy * PITCH, powers + dy * PITCH, dy,
                GE_DESPECKLE_WIDE_ROWS);
    GE_UNROLLED(k, REACH - GE_DESPECKLE_WIDE_ROWS) {
        const int far = GE_DESPECKLE_WIDE_ROWS + 1 + k;
#pragma unroll 1
        for (int dy = -far; dy <= far; dy += 2 * far)
            add_row(&sums, centre, guides + dy * PITCH, powers + dy * PITCH, far, far);
    }
    spread(powers[REACH / 4], own);
    ge_despeckle_settle(filter, &sums, own, samples);
}

kernel GE_GROUP(ITEMS_X, ITEMS_Y) void average(struct ge_cl_piece piece, GE_POINTER_PARAM(filters),
                                               GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(pilot),
                                               GE_IMAGE_PARAM(out))
{
    local float4 guides[(GE_DESPECKLE_TILE_H + 2 * REACH) * PITCH];
    local float4 powers[(GE_DESPECKLE_TILE_H + 2 * REACH) * PITCH];
    const struct ge_image in = GE_IMAGE(in), pilot = GE_IMAGE(pilot), out = GE_IMAGE(out);
    const struct ge_rect tile = ge_group_rect(piece, GE_DESPECKLE_TILE_W, GE_DESPECKLE_TILE_H);
    const int band = piece.band + ge_layer(), column = get_local_id(0), row = get_local_id(1);
    const global struct ge_despeckle_filter *filters = GE_POINTER(filters);
    const struct ge_despeckle_filter filter = filters[band];
#pragma unroll 1
    for (int at = row * ITEMS_X + column; at < (tile.h + 2 * REACH) * PITCH;
         at += ITEMS_X * ITEMS_Y) {
        const int x = tile.x - REACH + 4 * (at % PITCH), y = tile.y - REACH + at / PITCH;
        float around[3][12], guide[4], power[4];
        GE_UNROLLED(j, 3)
            fetch_around(&pilot, band, x, y + (j - 1) * GE_DESPECKLE_RING, around[j]);
        fetch(&in, band, x, y, power);
        ge_despeckle_guide(&filter, around, power, guide);
        guides[at] = joined(guide);
        powers[at] = joined(power);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 1
    for (int j = row; j < tile.h && 4 * column < tile.w; j += ITEMS_Y) {
        const int x = tile.x + 4 * column, at = (j + REACH) * PITCH + column;
        float samples[4];
        const float4 given = *ge_quad_at(&in, band, x, tile.y + j);
        spread(given, samples);
        if (!all(isnan(given)))
            average_quad(&filter, guides + at, powers + at, samples);
        *ge_quad_at(&out, band, x, tile.y + j) = joined(samples);
    }
}
