/* Shrinkage on the CPU. Each lane has a column of blocks. */
#include "kernels/denoise/cpu.h"

#define GE_DCT_REAL vfloat
#define GE_SHRINK_INVERSE(x) (1 / (x))
#include "kernels/denoise/shrink.h"

/* Rows of scratch memory. Each starts at the first block's left column. */
enum { COLUMNS = 0, DISTANCES = 8, VOTES = 16, WEIGHT = 24, COLUMN_SUMS = 25 };

/* What a column of blocks has for the rows that are not yet complete. */
struct vote_sums {
    vfloat votes[7][8], weights[8];
};

struct shrink_sweep {
    const struct ge_denoise_shrink *args;
    float *work;
    ptrdiff_t pitch;
    int left, blocks; /* the first block's column, and how many make a row */
};

static const float lane_numbers[GE_MAX_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                 8, 9, 10, 11, 12, 13, 14, 15};

static vfloat distance_of(vfloat sample, vfloat pilot)
{
    return v_min(v_max(sample - pilot, v_all(-GE_SHRINK_FARTHEST)), v_all(GE_SHRINK_FARTHEST));
}

/* The transforms down the columns, for the blocks whose top row is y. Beyond the input they stay
 * NaN. */
GE_DEVICE_INLINE void transform_columns(enum ge_denoise_pass pass, const struct shrink_sweep *sweep,
                                        int y)
{
    const int side = GE_SHRINK_SIDE(pass), step = GE_SHRINK_STEP(pass);
    const struct ge_image *in = &sweep->args->in, *pilot = &sweep->args->pilot;
    const int left = GE_MAX(sweep->left, in->rect.x);
    const int right =
        GE_MIN(sweep->left + sweep->blocks + GE_SHRINK_REACH(pass), in->rect.x + in->rect.w);
    for (int x = left; x < right; x += GE_LANES) {
        vfloat column[8], distance[8];
        /* Other scratch memory follows these images, so a vector may overhang them. */
        vint inside = v_load(lane_numbers) < (float)(right - x);
        const float *samples = ge_image_at(in, 0, x, y);
        GE_UNROLLED(j, side)
            column[j] = v_load(samples + (ptrdiff_t)j * step * in->pitch);
        float *to = sweep->work + (x - sweep->left);
        if (pass == GE_DENOISE_LAST) {
            const float *guide = ge_image_at(pilot, 0, x, y);
            GE_UNROLLED(j, side)
                distance[j] = distance_of(column[j], v_load(guide + (ptrdiff_t)j * pilot->pitch));
            ge_dct(side, distance);
            GE_UNROLLED(k, side)
                v_store(to + (DISTANCES + k) * sweep->pitch, distance[k]);
        }
        ge_dct(side, column);
        GE_UNROLLED(k, side)
            v_store(to + (COLUMNS + k) * sweep->pitch, v_select(inside, column[k], v_all(NAN)));
    }
}

GE_DEVICE_INLINE void shrink_blocks(enum ge_denoise_pass pass, const struct shrink_sweep *sweep,
                                    bool is_inside)
{
    const int side = GE_SHRINK_SIDE(pass), step = GE_SHRINK_STEP(pass);
    const ptrdiff_t pitch = sweep->pitch;
    struct vote_sums *sums = (struct vote_sums *)(sweep->work + COLUMN_SUMS * pitch);
    for (int x = 0; x < sweep->blocks; x += GE_LANES, sums++) {
        float *at = sweep->work + x;
        vfloat removed[8][8], kept = v_all(1), top[8], sum = v_all(is_inside ? 0 : NAN);
        GE_UNROLLED(i, side)
            sum += v_load(at + COLUMNS * pitch + (ptrdiff_t)i * step);
        const vint valid = v_valid(sum);
        GE_UNROLLED(k, side) {
            vfloat distance[8];
            GE_UNROLLED(i, side) {
                removed[k][i] = v_load(at + (COLUMNS + k) * pitch + (ptrdiff_t)i * step);
                distance[i] = v_load(at + (DISTANCES + k) * pitch + i);
            }
            ge_shrink_row(pass, k, removed[k], distance, &kept);
            GE_UNROLLED(l, side)
                removed[k][l] = (vfloat)((vint)removed[k][l] & valid);
        }
        vfloat weight = (vfloat)((vint)(1 / kept) & valid);
        v_store(at + WEIGHT * pitch,
                ge_shrink_vote(pass, removed, weight, sums->votes, sums->weights, top));
        GE_UNROLLED(i, side)
            v_store(at + (VOTES + i) * pitch, top[i]);
    }
}

GE_DEVICE_INLINE void count_votes(enum ge_denoise_pass pass, const struct shrink_sweep *sweep,
                                  int y)
{
    const struct ge_denoise_shrink *args = sweep->args;
    const struct ge_rect out = args->out.rect;
    for (int x = 0; x < out.w; x += GE_LANES) {
        const float *at = sweep->work + GE_SHRINK_REACH(pass) + x;
        vfloat sample = v_load(ge_image_at(&args->in, 0, out.x + x, y));
        vfloat votes = v_all(0), weight = v_all(GE_SHRINK_OWN_VOTE);
        if (pass == GE_DENOISE_LAST)
            votes =
                weight * distance_of(sample, v_load(ge_image_at(&args->pilot, 0, out.x + x, y)));
        GE_UNROLLED(i, GE_SHRINK_SIDE(pass)) {
            votes += v_load(at + (VOTES + i) * sweep->pitch - (ptrdiff_t)i * GE_SHRINK_STEP(pass));
            weight += v_load(at + WEIGHT * sweep->pitch - (ptrdiff_t)i * GE_SHRINK_STEP(pass));
        }
        v_store_some(ge_image_at(&args->out, 0, out.x + x, y),
                     pass == GE_DENOISE_LAST ? votes / weight : sample - votes / weight, out.w - x);
    }
}

GE_DEVICE_INLINE void shrink_plane(enum ge_denoise_pass pass, const struct ge_denoise_shrink *args,
                                   float *work)
{
    const int step = GE_SHRINK_STEP(pass), reach = GE_SHRINK_REACH(pass);
    const struct ge_rect in = args->in.rect, out = args->out.rect;
    const struct shrink_sweep sweep = {args, work, ge_denoise_row(out.w), out.x - reach,
                                       out.w + reach};
    for (ptrdiff_t i = 0; i < COLUMN_SUMS * sweep.pitch; i++)
        work[i] = NAN;
    /* Blocks that skip rows make as many sweeps, each of its own rows. */
    for (int first = out.y; first < out.y + step; first++) {
        memset(work + COLUMN_SUMS * sweep.pitch, 0,
               sizeof(struct vote_sums) * (size_t)GE_DIV_UP(sweep.blocks, GE_LANES));
        for (int y = first - reach; y < out.y + out.h; y += step) {
            bool is_inside = y >= in.y && y + reach < in.y + in.h;
            if (is_inside)
                transform_columns(pass, &sweep, y);
            shrink_blocks(pass, &sweep, is_inside);
            if (y >= first)
                count_votes(pass, &sweep, y);
        }
    }
}

void GE_ISA(ge_denoise_shrink)(const struct ge_denoise_shrink *args, float *work)
{
    if (args->pass == GE_DENOISE_FIRST)
        shrink_plane(GE_DENOISE_FIRST, args, work);
    else if (args->pass == GE_DENOISE_COARSE)
        shrink_plane(GE_DENOISE_COARSE, args, work);
    else
        shrink_plane(GE_DENOISE_LAST, args, work);
}
