/* Non-local means on OpenCL, for one PATCH radius and one kind of SWEEP. A group takes a tile
 * through one chunk of the search window, so the search radius only says how many launches there
 * are. Chunks are summed apart, so that a large window rounds little worse than a small one. */
#include "kernels/opencl/prelude.clh"

#include "kernels/nlm/visit.clh"

#define ITEMS (GE_NLM_ITEMS_X * GE_NLM_ITEMS_Y)
#define TILE_H GE_NLM_TILE_H(PATCH)
#define AT_ONCE 4 /* quads whose loads are in flight together */

enum { OWN_VALID = 1, FAR_VALID = 2, HOLES = 4 }; /* what a group met as it loaded */

GE_DEVICE_INLINE struct ge_nlm_scale scale_of(const global struct ge_nlm_band *bands,
                                              const global struct ge_noise *noise, int band)
{
    const struct ge_nlm_scales scales = {bands, noise, SIDE, SWEEP != GE_NLM_FILTER};
    return ge_nlm_scale_of(&scales, band);
}

/* Fills `rows` rows with scaled samples, from the corner of `needed`. Those beyond it are 0, and
 * only reach sums that are dropped. Returns what this item met, of HOLES and `valid`. */
GE_DEVICE_INLINE int load(local float4 *to, int pitch, int rows, const struct ge_image *in,
                          int band, struct ge_rect needed, struct ge_nlm_scale scale, int valid)
{
    const struct ge_rect held = in->rect;
    int met = 0;
#pragma unroll 1
    for (int first = get_local_id(1) * GE_NLM_ITEMS_X + get_local_id(0); first < pitch * rows;
         first += AT_ONCE * ITEMS) {
        float raw[AT_ONCE][4];
        GE_UNROLLED(k, AT_ONCE) {
            const int at = first + k * ITEMS, left = needed.x + 4 * (at % pitch) - held.x;
            const global float *row = ge_image_at(
                in, band, held.x, clamp(needed.y + at / pitch, held.y, held.y + held.h - 1));
            GE_UNROLLED(i, 4)
                raw[k][i] = row[clamp(left + i, 0, held.w - 1)];
        }
        GE_UNROLLED(k, AT_ONCE) {
            const int at = first + k * ITEMS;
            const int left = needed.x + 4 * (at % pitch), y = needed.y + at / pitch;
            float *four = raw[k];
            GE_UNROLLED(i, 4) {
                const bool is_valid = ge_rect_has(held, left + i, y) & !isnan(four[i]);
                const bool is_needed = ge_rect_has(needed, left + i, y);
                const float scaled = ge_nlm_scaled(scale, four[i]);
                four[i] = !is_needed ? 0 : is_valid ? scaled : NAN;
                met |= !is_needed ? 0 : is_valid ? valid : HOLES;
            }
            if (at < pitch * rows)
                to[at] = (float4)(four[0], four[1], four[2], four[3]);
        }
    }
    return met;
}

/* The output for the sample x. `total` is the weighted sum, or the least distance. */
GE_DEVICE_INLINE float result_of(struct ge_nlm_scale scale, float x, float total, float weight)
{
    return SWEEP == GE_NLM_NEAREST
               ? ge_nlm_gain(scale, total)
               : ge_nlm_shifted(scale, x, total * ge_reciprocal(weight) - ge_nlm_scaled(scale, x));
}

/* For GE_NLM_NEAREST `in` holds the residuals, which are scaled already. `out` holds the gains from
 * one sweep to the next, and `sums` two planes for each band from one chunk to the next. */
kernel GE_GROUP(GE_NLM_ITEMS_X,
                GE_NLM_ITEMS_Y) void sweep_chunk(struct ge_cl_piece piece,
                                                 struct ge_nlm_chunk chunk, GE_POINTER_PARAM(bands),
                                                 GE_POINTER_PARAM(noise), GE_IMAGE_PARAM(in),
                                                 GE_IMAGE_PARAM(sums), GE_IMAGE_PARAM(out))
{
    local float4 own[OWN_PITCH * (TILE_H + 2 * PATCH)];
    local float4 far[FAR_PITCH * (TILE_H + 2 * PATCH + GE_NLM_CHUNK - 1)];
    local int met;
    const int column = get_local_id(0), row = get_local_id(1) * ROWS;
    if (column + row == 0)
        met = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    const struct ge_image in = GE_IMAGE(in), sums = GE_IMAGE(sums), out = GE_IMAGE(out);
    const int band = piece.band + ge_layer();
    struct ge_nlm_scale scale = scale_of(GE_POINTER(bands), GE_POINTER(noise), band);
    if (SWEEP == GE_NLM_NEAREST)
        scale.lo = 0, scale.factor = 1;
    const struct ge_rect tile = ge_group_rect(piece, GE_NLM_TILE_W, TILE_H);
    const struct ge_rect patches = ge_rect_grow(tile, PATCH), offsets = chunk.offsets;
    const struct ge_rect reached = {patches.x + offsets.x, patches.y + offsets.y,
                                    patches.w + offsets.w - 1, patches.h + offsets.h - 1};
    const int rows = GE_ROUND_UP(tile.h, ROWS) + 2 * PATCH;
    atomic_or(&met,
              load(own, OWN_PITCH, rows, &in, band, patches, scale, OWN_VALID) |
                  load(far, FAR_PITCH, rows + offsets.h - 1, &in, band, reached, scale, FAR_VALID));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (4 * column >= tile.w || row >= tile.h)
        return;

    const int x = tile.x + 4 * column, top = tile.y + row, last = tile.y + tile.h - 1;
    struct pixels pixels;
    GE_UNROLLED(j, ROWS) {
        pixels.total[j] = SWEEP == GE_NLM_NEAREST ? INFINITY : 0;
        pixels.weight[j] = 0;
        if (SWEEP == GE_NLM_FILTER_BY_GAIN)
            pixels.gain[j] = *ge_quad_at(&out, band, x, min(top + j, last));
    }
    const local float *p = (const local float *)(own + row * OWN_PITCH + column);
    const local float *q = (const local float *)(far + row * FAR_PITCH + column);
    if (!(met & HOLES))
        visit_chunk(&pixels, p, q, offsets, false);
    else if (met & OWN_VALID && met & FAR_VALID)
        visit_chunk(&pixels, p, q, offsets, true);

    float4 given[ROWS];
    GE_UNROLLED(j, ROWS)
        given[j] = *ge_quad_at(&in, band, x, min(top + j, last));
    if (!chunk.is_first) {
        GE_UNROLLED(j, ROWS) {
            const float4 total = *ge_quad_at(&sums, 2 * band, x, min(top + j, last));
            pixels.total[j] =
                SWEEP == GE_NLM_NEAREST ? fmin(pixels.total[j], total) : pixels.total[j] + total;
            pixels.weight[j] += *ge_quad_at(&sums, 2 * band + 1, x, min(top + j, last));
        }
    }
    GE_UNROLLED(j, ROWS) {
        const float4 total = pixels.total[j], weight = pixels.weight[j];
        if (top + j > last)
            continue;
        if (chunk.is_last) {
            *ge_quad_at(&out, band, x, top + j) =
                (float4)(result_of(scale, given[j].x, total.x, weight.x),
                         result_of(scale, given[j].y, total.y, weight.y),
                         result_of(scale, given[j].z, total.z, weight.z),
                         result_of(scale, given[j].w, total.w, weight.w));
        } else {
            *ge_quad_at(&sums, 2 * band, x, top + j) = total;
            *ge_quad_at(&sums, 2 * band + 1, x, top + j) = weight;
        }
    }
}

#if SWEEP == 1 /* GE_NLM_NEAREST */

/* Each scaled sample less the mean of its valid patch. */
kernel GE_GROUP(GE_NLM_TILE_W, GE_NLM_ITEMS_Y) void subtract_means(struct ge_cl_piece piece,
                                                                   GE_POINTER_PARAM(bands),
                                                                   GE_IMAGE_PARAM(in),
                                                                   GE_IMAGE_PARAM(out))
{
    const struct ge_image in = GE_IMAGE(in), out = GE_IMAGE(out);
    const int x = piece.rect.x + ge_column(), y = piece.rect.y + ge_row();
    const int band = piece.band + ge_layer();
    if (!ge_rect_has(piece.rect, x, y))
        return;
    const struct ge_nlm_scale scale = scale_of(GE_POINTER(bands), NULL, band);
    const float centre = ge_nlm_scaled(scale, *ge_image_at(&in, band, x, y));
    float sum = 0, count = 0;
    for (int j = -PATCH; j <= PATCH; j++) {
        GE_UNROLLED(i, SIDE) {
            const float step =
                centre - ge_nlm_scaled(scale, ge_image_get(&in, band, x + i - PATCH, y + j));
            sum += isnan(step) ? 0 : step;
            count += isnan(step) ? 0 : 1;
        }
    }
    *ge_image_at(&out, band, x, y) = count > 0 ? sum / count : NAN;
}

#endif
