/* Shrinkage on OpenCL, as shrink.cu does it: each item takes a column of blocks down a strip, and
 * neighbours trade the transforms of their columns, and then their votes, in local memory. */
#include "kernels/opencl/prelude.clh"

#define GE_DCT_REAL float
#define GE_SHRINK_INVERSE(x) ge_reciprocal(x)
#include "kernels/denoise/opencl.h"
#include "kernels/denoise/shrink.h"

/* Rows of local memory. The last pass pairs each coefficient with its distance from the pilot's,
 * and the others with the next one. */
#define PAIRS(pass) (GE_SHRINK_SIDE(pass) / ((pass) == GE_DENOISE_LAST ? 1 : 2))
#define VOTES(pass) (GE_SHRINK_SIDE(pass) + 1) /* and their weight */

/* What an item carries from row to row. */
struct column {
    float samples[8], distances[8]; /* from the pilot */
    float sums[7][8], weights[7];
};

/* Moves down by a row, whose samples these are. */
GE_DEVICE_INLINE void advance(enum ge_denoise_pass pass, struct column *own, float sample,
                              float pilot)
{
    const int side = GE_SHRINK_SIDE(pass);
    GE_UNROLLED_UP_TO(j, side - 1, 7)
        own->samples[j] = own->samples[j + 1], own->distances[j] = own->distances[j + 1];
    own->samples[side - 1] = sample;
    own->distances[side - 1] = fmin(fmax(sample - pilot, -GE_SHRINK_FARTHEST), GE_SHRINK_FARTHEST);
}

GE_DEVICE_INLINE void share_column(enum ge_denoise_pass pass, const struct column *own,
                                   local float2 *pairs)
{
    float down[8], apart[8];
    GE_UNROLLED_UP_TO(j, GE_SHRINK_SIDE(pass), 8)
        down[j] = own->samples[j], apart[j] = own->distances[j];
    ge_dct(GE_SHRINK_SIDE(pass), down);
    ge_dct(GE_SHRINK_SIDE(pass), apart);
    GE_UNROLLED_UP_TO(k, PAIRS(pass), 8)
        pairs[k * GE_DENOISE_STRIP(pass)] = pass == GE_DENOISE_LAST
                                                ? (float2)(down[k], apart[k])
                                                : (float2)(down[2 * k % 8], down[(2 * k + 1) % 8]);
}

/* Shrinks the block whose first column is at `pairs`. */
GE_DEVICE_INLINE void vote(enum ge_denoise_pass pass, struct column *own, const local float2 *pairs,
                           local float *votes)
{
    const int side = GE_SHRINK_SIDE(pass), wide = GE_DENOISE_STRIP(pass);
    const bool guided = pass == GE_DENOISE_LAST;
    float removed[8][8], kept = 1, top[8];
    GE_UNROLLED_UP_TO(k, side, 8) {
        float distance[8];
        GE_UNROLLED_UP_TO(i, side, 8) {
            const float2 pair = pairs[(guided ? k : k / 2) * wide + i * GE_SHRINK_STEP(pass)];
            removed[k][i] = guided || k % 2 == 0 ? pair.x : pair.y;
            distance[i] = pair.y;
        }
        ge_shrink_row(pass, k, removed[k], distance, &kept);
    }
    float weight = ge_reciprocal(kept);
    if (isnan(kept)) {
        weight = 0;
        GE_UNROLLED(at, 64)
            removed[at / 8][at % 8] = 0;
    }
    votes[side * wide] = ge_shrink_vote(pass, removed, weight, own->sums, own->weights, top);
    GE_UNROLLED_UP_TO(i, side, 8)
        votes[i * wide] = top[i];
}

/* A group takes the rows of a strip that are a step apart, from the one that its layer names. */
GE_DEVICE_INLINE void shrink_strip(enum ge_denoise_pass pass, struct ge_cl_piece piece, int height,
                                   struct ge_image in, struct ge_image pilot, struct ge_image out,
                                   local float2 *pairs, local float *votes)
{
    const int side = GE_SHRINK_SIDE(pass), step = GE_SHRINK_STEP(pass);
    const int reach = GE_SHRINK_REACH(pass), wide = GE_DENOISE_STRIP(pass);
    const bool guided = pass == GE_DENOISE_LAST;
    const struct ge_rect strip = ge_group_rect(piece, wide - 2 * reach, height);
    const int me = get_local_id(0), x = strip.x + me - reach;
    const int band = piece.band + ge_layer() / step, first = strip.y + ge_layer() % step;

    struct column own = {{0}};
    GE_UNROLLED_UP_TO(j, side - 1, 7) {
        const int y = first - reach + j * step;
        advance(pass, &own, ge_image_get(&in, band, x, y),
                guided ? ge_image_get(&pilot, band, x, y) : 0);
    }
    /* The next row is read early, so that this one's arithmetic hides the wait. */
    float sample = ge_image_get(&in, band, x, first);
    float guide = guided ? ge_image_get(&pilot, band, x, first) : 0;
#pragma unroll 1
    for (int y = first - reach; y < strip.y + strip.h; y += step) {
        advance(pass, &own, sample, guide);
        sample = ge_image_get(&in, band, x, y + reach + step);
        guide = guided ? ge_image_get(&pilot, band, x, y + reach + step) : 0;
        share_column(pass, &own, pairs + me);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (x < strip.x + strip.w)
            vote(pass, &own, pairs + me, votes + me);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ge_rect_has(strip, x, y)) {
            float weight = GE_SHRINK_OWN_VOTE, sum = guided ? weight * own.distances[0] : 0;
            GE_UNROLLED_UP_TO(i, side, 8) {
                sum += votes[i * wide + me - i * step];
                weight += votes[side * wide + me - i * step];
            }
            const float noise = sum * ge_reciprocal(weight);
            *ge_image_at(&out, band, x, y) = guided ? noise : own.samples[0] - noise;
        }
    }
}

#define SHRINK_KERNEL(name, pass)                                                                  \
    kernel GE_GROUP(GE_DENOISE_STRIP(pass), 1) void name(                                          \
        struct ge_cl_piece piece, int height, GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(pilot),           \
        GE_IMAGE_PARAM(out))                                                                       \
    {                                                                                              \
        local float2 pairs[PAIRS(pass) * GE_DENOISE_STRIP(pass)];                                  \
        local float votes[VOTES(pass) * GE_DENOISE_STRIP(pass)];                                   \
        shrink_strip(pass, piece, height, GE_IMAGE(in), GE_IMAGE(pilot), GE_IMAGE(out), pairs,     \
                     votes);                                                                       \
    }

SHRINK_KERNEL(shrink_first, GE_DENOISE_FIRST)
SHRINK_KERNEL(shrink_coarse, GE_DENOISE_COARSE)
SHRINK_KERNEL(shrink_last, GE_DENOISE_LAST)
