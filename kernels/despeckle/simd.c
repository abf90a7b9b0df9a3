/* The passes of despeckle before and after its pilot. */
#include "kernels/despeckle/cpu.h"

#define REACH GE_DESPECKLE_REACH
#define RUN 256 /* pixels of a row that the rough mean takes at once */

/* NaN beyond the image. */
static inline vfloat fetch(const struct ge_image *image, int x, int y)
{
    struct ge_rect rect = image->rect;
    if (y < rect.y || y >= rect.y + rect.h)
        return v_all(NAN);
    if (x >= rect.x && x + GE_LANES <= rect.x + rect.w)
        return v_load(ge_image_at(image, 0, x, y));
    float lanes[GE_LANES];
    for (int i = 0; i < GE_LANES; i++)
        lanes[i] = ge_image_get(image, 0, x + i, y);
    return v_load(lanes);
}

static inline vfloat power_of(struct ge_radar_coding coding, vfloat sample)
{
    vfloat value = sample * coding.scale + coding.offset;
    if (coding.units == GE_UNITS_DB)
        value = v_select(v_valid(value), v_exp2(v_clamp(value, -300, 301) * GE_LOG2_PER_DB), value);
    else if (coding.units == GE_UNITS_AMPLITUDE)
        value *= v_abs(value);
    return v_clamp(value, -GE_POWER_MOST, GE_POWER_MOST);
}

static inline vfloat sample_of(const struct ge_despeckle_filter *filter, vfloat power)
{
    struct ge_radar_coding coding = filter->coding;
    if (filter->view_gain != 0) {
        for (int i = 0; i < GE_LANES; i++)
            power[i] = ge_despeckle_shade(power[i], filter->floor);
        return power * filter->view_gain;
    }
    if (coding.units == GE_UNITS_DB)
        power = v_log2(power) / GE_LOG2_PER_DB;
    for (int i = 0; i < GE_LANES && coding.units == GE_UNITS_AMPLITUDE; i++)
        power[i] = copysignf(sqrtf(fabsf(power[i])), power[i]);
    return (power - coding.offset) / coding.scale;
}

static inline vfloat floored(const struct ge_despeckle_filter *filter, vfloat power)
{
    return v_select(power < 0, v_max(-power, v_all(filter->floor)), power + filter->floor);
}

#define ORDER(a, b)                                                                                \
    do {                                                                                           \
        vfloat lesser = v_min(a, b);                                                               \
        (b) = v_max(a, b);                                                                         \
        (a) = lesser;                                                                              \
    } while (0)

/* Each of `rows` points one pixel to the left. */
static inline vfloat rough_mean(float target, const float *const *rows, int x)
{
    vfloat centre = v_load(rows[1] + x + 1), near[9], sorted[9], sum = {0}, weights = {0},
           own = {0};
    vint valid[9];
    for (int i = 0; i < 9; i++) {
        near[i] = v_load(rows[i / 3] + x + i % 3);
        valid[i] = v_valid(near[i]);
        sorted[i] = near[i] = v_select(valid[i], near[i], centre);
    }
    GE_MEDIAN_OF_NINE(sorted, ORDER);
    vfloat per_target = 1 / (sorted[4] * target);
    for (int i = 0; i < 9; i++) {
        vfloat ratio = v_clamp(near[i] * per_target, 1e-3F, 1e9F), square = ratio * ratio;
        vfloat weight = v_select(valid[i] & (ratio < 1e9F), 1 / (1 + square * square), v_all(0));
        own = i == 4 ? weight : own;
        weight *= (i / 3 == 1 ? 1 : GE_DESPECKLE_SIDE) * (i % 3 == 1 ? 1 : GE_DESPECKLE_SIDE);
        sum += weight * near[i];
        weights += weight;
    }
    return (1 - own) * centre + own * sum / weights;
}

void GE_ISA(ge_despeckle_rough)(const struct ge_despeckle_filter *filter, const struct ge_image *in,
                                const struct ge_image *rough)
{
    struct ge_rect rect = rough->rect;
    float lines[3][RUN + GE_LANES];
    for (int left = rect.x; left < rect.x + rect.w; left += RUN) {
        int width = GE_MIN(RUN, rect.x + rect.w - left);
        for (int j = -2; j < rect.h; j++) {
            float *last = lines[(j + 2) % 3];
            for (int x = 0; x < width + GE_LANES; x += GE_LANES) {
                vfloat samples = fetch(in, left + x - 1, rect.y + j + 1);
                v_store(last + x, floored(filter, power_of(filter->coding, samples)));
            }
            const float *rows[] = {lines[(j + 3) % 3], lines[(j + 4) % 3], last};
            for (int x = 0; x < width && j >= 0; x += GE_LANES)
                v_store_some(ge_image_at(rough, 0, left + x, rect.y + j),
                             filter->pilot_gain * v_log2(rough_mean(filter->target, rows, x)),
                             width - x);
        }
    }
}

static inline vfloat guide_of(const struct ge_despeckle_filter *filter,
                              const struct ge_image *pilot, int x, int y, vfloat power)
{
    vfloat centre = fetch(pilot, x, y), rim = v_all(INFINITY), crest = v_all(-INFINITY);
    for (int i = 0; i < 9; i++) {
        if (i == 4)
            continue;
        vfloat near =
            fetch(pilot, x + (i % 3 - 1) * GE_DESPECKLE_RING, y + (i / 3 - 1) * GE_DESPECKLE_RING);
        rim = v_min(near, rim);
        crest = v_max(near, crest);
    }
    vfloat clutter = v_select(rim < INFINITY, v_min(crest, centre), centre);
    vfloat filled =
        centre + v_select(rim < INFINITY, v_clamp(rim - centre, 0, GE_DESPECKLE_PIT), v_all(0));
    vfloat own = filter->pilot_gain * v_log2(floored(filter, power));
    vfloat share = v_clamp(5 * (own - clutter) * filter->per_target - 5.5F, 0, 1);
    return filter->guide_gain * (filled + share * (own - filled));
}

/* Returns whether any sample is valid. */
static bool fill_block(const struct ge_despeckle_filter *filter, const struct ge_image *in,
                       const struct ge_image *pilot, struct ge_despeckle_block *block,
                       struct ge_rect rect)
{
    vint any = {0};
    for (int j = 0; j < rect.h + 2 * REACH; j++) {
        for (int i = 0; i < rect.w + 2 * REACH; i += GE_LANES) {
            int x = rect.x - REACH + i, y = rect.y - REACH + j;
            vfloat power = power_of(filter->coding, fetch(in, x, y));
            vfloat guide = guide_of(filter, pilot, x, y, power);
            vint valid = v_valid(guide);
            v_store(&block->guide[j][i], v_select(valid, guide, v_all(GE_DESPECKLE_NOWHERE)));
            v_store(&block->power[j][i], v_select(valid, power, v_all(0)));
            any |= valid;
        }
    }
    for (int i = 1; i < GE_LANES; i++)
        any[0] |= any[i];
    return any[0];
}

/* For the pixels from (i, j) of the block. A row of the disc is summed apart, which keeps the
 * chains of additions short. */
static inline vfloat weighted_mean(const struct ge_despeckle_block *block, int i, int j)
{
    vfloat centre = v_load(&block->guide[j][i]), sum = {0}, weights = {0};
#pragma GCC unroll 17
    for (int dy = -REACH; dy <= REACH; dy++) {
        vfloat row_sum = {0}, row_weights = {0};
#pragma GCC unroll 17
        for (int dx = -REACH; dx <= REACH; dx++) {
            if (dx * dx + dy * dy > GE_DESPECKLE_DISC)
                continue;
            vfloat gap = centre - v_load(&block->guide[j + dy][i + dx]);
            vfloat root = v_max(ge_despeckle_closeness(dx, dy) - gap * gap, v_all(0));
            vfloat weight = root * root;
            row_sum += weight * v_load(&block->power[j + dy][i + dx]);
            row_weights += weight;
        }
        sum += row_sum;
        weights += row_weights;
    }
    return sum / weights;
}

void GE_ISA(ge_despeckle_average)(const struct ge_despeckle_filter *filter,
                                  const struct ge_image *in, const struct ge_image *pilot,
                                  struct ge_despeckle_block *block, struct ge_rect rect,
                                  const struct ge_image *out)
{
    bool works = fill_block(filter, in, pilot, block, rect);
    for (int j = 0; j < rect.h; j++) {
        for (int i = 0; i < rect.w; i += GE_LANES) {
            vfloat sample = fetch(in, rect.x + i, rect.y + j);
            if (works) {
                vfloat own = v_load(&block->power[j + REACH][i + REACH]);
                vfloat mean = weighted_mean(block, i + REACH, j + REACH);
                vfloat result = sample_of(filter, mean + filter->grain * (own - mean));
                vint changes =
                    v_valid(sample) & (v_abs(own) < filter->limit) & (v_abs(result) <= FLT_MAX);
                sample = v_select(changes, result, sample);
            }
            v_store_some(ge_image_at(out, 0, rect.x + i, rect.y + j), sample, rect.w - i);
        }
    }
}
