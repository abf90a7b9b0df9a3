/* msr on OpenCL. See msr.h for what the kernels compute. A float2 holds the two sums. */
#include "kernels/opencl/prelude.clh"

#include "kernels/light/light.clh"
#include "kernels/msr/msr.h"
#include "kernels/msr/opencl.h"

#define FIELD_PARAM(name) GE_IMAGE_PARAM(name), int name##_shift
#define FIELD(name)                                                                                \
    {                                                                                              \
        GE_IMAGE(name), name##_shift                                                               \
    }

GE_INLINE float2 sums_of(float sample, struct ge_light_unit unit)
{
    const float count = sample == sample ? 1 : 0;
    return (float2)(ge_saturate((sample - unit.lo) * unit.gain) * 255 + count, count);
}

/* `at` is in a signal's first plane, and is followed only if it is inside. */
GE_INLINE float2 load_sums(const struct ge_light_image *source, struct ge_light_unit unit,
                           bool samples, const global float *at, bool inside)
{
    if (samples)
        return sums_of(inside ? *at : NAN, unit);
    return (float2)(inside ? at[0] : 0, inside ? at[source->image.plane] : 0);
}

GE_INLINE void store_sums(const struct ge_image *sums, int x, int y, float2 both)
{
    if (!ge_rect_has(sums->rect, x, y))
        return;
    global float *at = ge_image_at(sums, 2 * ge_layer(), x, y);
    at[0] = both.x;
    at[sums->plane] = both.y;
}

GE_INLINE float2 spline_at(const struct ge_light_image *source, bool samples, int cell, int x,
                           int y)
{
    const struct ge_image *image = &source->image;
    const struct ge_light_unit unit = unit_of(source);
    const int left = (x - 1) * cell + 1, top = (y - 1) * cell + 1, taps = 3 * cell - 2;
    const global float *at = ge_image_at(image, (samples ? 1 : 2) * ge_layer(), left, top);
    float2 node = 0;
#pragma unroll 1
    for (int j = 0; j < taps; j++, at += image->pitch) {
        float2 row = 0;
        GE_UNROLLED_UP_TO(i, taps, 10)
            row += ge_msr_spline(cell, i) * load_sums(source, unit, samples, at + i,
                                                      ge_rect_has(image->rect, left + i, top + j));
        node += ge_msr_spline(cell, j) * row;
    }
    return node;
}

/* An item for each node. Samples come here only on their way to level 1. */
kernel GE_GROUP(32, 8) void msr_shrink(LIGHT_PARAM(source), int shift, GE_IMAGE_PARAM(sums))
{
    const struct ge_light_image source = LIGHT(source);
    const struct ge_image sums = GE_IMAGE(sums);
    const int x = sums.rect.x + ge_column(), y = sums.rect.y + ge_row();
    if (!ge_rect_has(sums.rect, x, y))
        return;
    store_sums(&sums, x, y,
               source.unit  ? spline_at(&source, true, 2, x, y)
               : shift == 1 ? spline_at(&source, false, 2, x, y)
                            : spline_at(&source, false, 4, x, y));
}

/* What four columns give to the node that is `apart` to the right of theirs. */
GE_INLINE float2 spline_across(const float2 column[4], int apart)
{
    float2 node = 0;
    GE_UNROLLED(i, 4)
        node += ge_msr_spline(4, i + 3 - 4 * apart) * column[i];
    return node;
}

#define NODES GE_MSR_SHRINK_NODES

/* From samples to level 2, which is most of the shrinking. */
kernel GE_GROUP(GE_MSR_SHRINK_ACROSS,
                GE_MSR_SHRINK_DOWN) void msr_shrink_quads(LIGHT_PARAM(source), GE_IMAGE_PARAM(sums))
{
    local float2 lent[GE_MSR_SHRINK_DOWN][NODES][2][GE_MSR_SHRINK_ACROSS];
    const struct ge_light_image source = LIGHT(source);
    const struct ge_image sums = GE_IMAGE(sums), *image = &source.image;
    const struct ge_light_unit unit = source.unit[ge_layer()];
    const int across = get_local_id(0), down = get_local_id(1);
    const int x = sums.rect.x + (GE_MSR_SHRINK_ACROSS - 2) * (int)get_group_id(0) + across - 1;
    const int top = sums.rect.y + NODES * ge_row();

    float4 quads[4 * NODES + 6];
    const global float4 *at = ge_quad_at(image, ge_layer(), 4 * x, 4 * top - 3);
    GE_UNROLLED(row, 4 * NODES + 6) {
        quads[row] = ge_rect_has(image->rect, 4 * x, 4 * top - 3 + row) ? *at : NAN;
        at += image->pitch >> 2;
    }
    float2 own[NODES];
    GE_UNROLLED(n, NODES) {
        float2 column[4] = {0};
        GE_UNROLLED(k, 10) {
            const float4 quad = quads[4 * n + k];
            const float samples[4] = {quad.x, quad.y, quad.z, quad.w};
            GE_UNROLLED(i, 4)
                column[i] += ge_msr_spline(4, k) * sums_of(samples[i], unit);
        }
        GE_UNROLLED(i, 4)
            column[i] = 4 * x + i < image->rect.x + image->rect.w ? column[i] : 0;
        own[n] = spline_across(column, 0);
        lent[down][n][0][across] = spline_across(column, -1);
        lent[down][n][1][across] = spline_across(column, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (across == 0 || across == GE_MSR_SHRINK_ACROSS - 1)
        return;
    GE_UNROLLED(n, NODES)
        store_sums(&sums, x, top + n,
                   own[n] + lent[down][n][0][across + 1] + lent[down][n][1][across - 1]);
}

/* The field in the block of 4 x 4 positions from (x, y), which are multiples of four. */
GE_INLINE void interpolate(const struct ge_msr_field *field, int x, int y, float4 out[4])
{
    const struct ge_image *image = &field->image;
    if (field->shift == 0) {
        const int last = image->rect.y + image->rect.h - 1;
        GE_UNROLLED(j, 4)
            out[j] = *ge_quad_at(image, ge_layer(), x, min(y + j, last));
        return;
    }
    const global float *nodes = ge_image_at(image, ge_layer(), ge_msr_centre(x, field->shift) - 2,
                                            ge_msr_centre(y, field->shift) - 2);
    float across[4][5], down[4][5];
    GE_UNROLLED(i, 4) {
        ge_msr_weights(x + i, field->shift, across[i]);
        ge_msr_weights(y + i, field->shift, down[i]);
        out[i] = 0;
    }
    GE_UNROLLED(j, 5) {
        float4 row = 0;
        GE_UNROLLED(i, 5)
            row += (float4)(across[0][i], across[1][i], across[2][i], across[3][i]) * nodes[i];
        GE_UNROLLED(i, 4)
            out[i] += down[i][j] * row;
        nodes += image->pitch;
    }
}

/* A group blurs a tile down its columns into local memory, and then along the rows. Each item
 * makes a run of results, so that a value once loaded serves RUN taps. */
#define RUN 8
#define WIDTH GE_MSR_TILE_WIDTH
#define HEIGHT GE_MSR_TILE_HEIGHT
#define ITEMS (WIDTH / RUN * HEIGHT)
#define RUN_LENGTH(radius) GE_ROUND_UP(2 * (radius) + RUN, RUN)
#define MOST_TAPS (RUN + RUN_LENGTH(GE_MSR_MAX_RADIUS))

/* Odd, so that the rows start in different banks. */
#define PITCH (WIDTH - RUN + RUN_LENGTH(GE_MSR_MAX_RADIUS) + 1)

/* Adds RUN more values to a run. The taps start with RUN zeros, and end with enough of them. */
GE_INLINE void blur_some(const local float4 *taps, const float2 in[RUN], float2 out[RUN])
{
    float near[2 * RUN];
    GE_UNROLLED(i, RUN / 2) {
        const float4 quad = taps[i];
        near[4 * i] = quad.x, near[4 * i + 1] = quad.y;
        near[4 * i + 2] = quad.z, near[4 * i + 3] = quad.w;
    }
    GE_UNROLLED(i, RUN)
        GE_UNROLLED(j, RUN)
            out[j] += in[i] * near[RUN + i - j];
}

GE_INLINE void blur_down(const struct ge_light_image *source, bool samples,
                         const local float4 *taps, int radius, int x, int y, float2 out[RUN])
{
    const struct ge_image *image = &source->image;
    if (x < image->rect.x || x >= image->rect.x + image->rect.w)
        return;
    const struct ge_light_unit unit = unit_of(source);
    const global float *at = ge_image_at(image, (samples ? 1 : 2) * ge_layer(), x, y);
#pragma unroll 1
    for (int first = 0; first < RUN_LENGTH(radius); first += RUN) {
        float2 in[RUN];
        GE_UNROLLED(i, RUN) {
            const bool inside = (uint)(y + first + i - image->rect.y) < (uint)image->rect.h;
            in[i] = load_sums(source, unit, samples, at, inside);
            at += image->pitch;
        }
        blur_some(taps + first / 4, in, out);
    }
}

GE_INLINE void blur_across(const local float2 *row, const local float4 *taps, int radius,
                           float2 out[RUN])
{
#pragma unroll 1
    for (int first = 0; first < RUN_LENGTH(radius); first += RUN) {
        float2 in[RUN];
        GE_UNROLLED(i, RUN)
            in[i] = row[first + i];
        blur_some(taps + first / 4, in, out);
    }
}

/* The mean is at least 1, or NaN where nothing is valid. */
GE_INLINE float stops_of_mean(float2 sums)
{
    return fmax(ge_log2(sums.x * ge_reciprocal(sums.y)), 0.0F);
}

kernel GE_GROUP(ITEMS, 1) void msr_surround(LIGHT_PARAM(source), GE_POINTER_PARAM(given),
                                            int radius, float weight, FIELD_PARAM(wider),
                                            GE_IMAGE_PARAM(out))
{
    local float4 taps[MOST_TAPS / 4];
    local float2 tile[HEIGHT][PITCH];
    const struct ge_light_image source = LIGHT(source);
    const struct ge_msr_field wider = FIELD(wider);
    const struct ge_image out = GE_IMAGE(out);
    const global float *given = GE_POINTER(given);
    const int item = get_local_id(0), columns = WIDTH - RUN + RUN_LENGTH(radius);
    const int left = out.rect.x + WIDTH * (int)get_group_id(0),
              top = out.rect.y + HEIGHT * ge_row();
    if (item < MOST_TAPS)
        ((local float *)taps)[item] =
            item >= RUN && item - RUN <= 2 * radius ? given[item - RUN] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int work = item; work < columns * (HEIGHT / RUN); work += ITEMS) {
        const int column = work % columns, row = work / columns * RUN;
        float2 run[RUN] = {0};
        if (source.unit)
            blur_down(&source, true, taps, radius, left + column - radius, top + row - radius, run);
        else
            blur_down(&source, false, taps, radius, left + column - radius, top + row - radius,
                      run);
        GE_UNROLLED(j, RUN)
            tile[row + j][column] = run[j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float2 run[RUN] = {0};
    blur_across(&tile[item % HEIGHT][item / HEIGHT * RUN], taps, radius, run);
    barrier(CLK_LOCAL_MEM_FENCE);
    GE_UNROLLED(j, RUN / 2) /* the tile now holds two results in each place */
        tile[item % HEIGHT][item / HEIGHT * RUN / 2 + j] =
            weight * (float2)(stops_of_mean(run[2 * j]), stops_of_mean(run[2 * j + 1]));
    barrier(CLK_LOCAL_MEM_FENCE);

    const int column = item % (WIDTH / 4) * 4, row = item / (WIDTH / 4) * 4;
    if (row >= HEIGHT || !ge_rect_has(out.rect, left + column, top + row))
        return;
    float4 field[4] = {0};
    if (wider.image.bands)
        interpolate(&wider, left + column, top + row, field);
    GE_UNROLLED(j, 4) {
        const local float2 *own = &tile[row + j][column / 2];
        if (top + row + j < out.rect.y + out.rect.h)
            *ge_quad_at(&out, ge_layer(), left + column, top + row + j) =
                field[j] + (float4)(own[0], own[1]);
    }
}

kernel GE_GROUP(32, 8) void msr_survey(LIGHT_PARAM(in), FIELD_PARAM(field), int cell,
                                       GE_IMAGE_PARAM(part))
{
    const struct ge_light_image in = LIGHT(in);
    const struct ge_msr_field field = FIELD(field);
    const struct ge_image part = GE_IMAGE(part);
    const int i = part.rect.x + ge_column(), j = part.rect.y + ge_row(), x = i * cell, y = j * cell;
    if (!ge_rect_has(part.rect, i, j))
        return;
    const float own = to_stops(*ge_image_at(&in.image, ge_layer(), x, y), in.unit[ge_layer()]).x;
    float4 block[4];
    interpolate(&field, x & ~3, y & ~3, block);
    const float4 row = y & 2 ? (y & 1 ? block[3] : block[2]) : (y & 1 ? block[1] : block[0]);
    const float around = x & 2 ? (x & 1 ? row.w : row.z) : (x & 1 ? row.y : row.x);
    *ge_image_at(&part, ge_layer(), i, j) = (own - around) * GE_MSR_LN2;
}

/* An item for each block of 4 x 4 pixels. */
kernel GE_GROUP(32, 4) void msr_apply(LIGHT_PARAM(in), FIELD_PARAM(field), GE_POINTER_PARAM(limits),
                                      GE_IMAGE_PARAM(out))
{
    const struct ge_light_image in = LIGHT(in);
    const struct ge_msr_field field = FIELD(field);
    const struct ge_image out = GE_IMAGE(out);
    const global float *limits = GE_POINTER(limits);
    const int x = out.rect.x + 4 * ge_column(), y = out.rect.y + 4 * ge_row();
    if (!ge_rect_has(out.rect, x, y))
        return;
    const int rows = out.rect.y + out.rect.h - y;
    float4 quads[4], around[4];
    GE_UNROLLED(j, 4)
        quads[j] = *ge_quad_at(&in.image, ge_layer(), x, y + min(j, rows - 1));
    interpolate(&field, x, y, around);
    const struct ge_light_unit unit = in.unit[ge_layer()];
    const struct ge_msr_stretch stretch = ge_msr_stretch_of(limits + GE_MSR_LIMITS * ge_layer());
    GE_UNROLLED(j, 4) {
        const float4 s = to_stops(quads[j], unit) - around[j];
        const float4 t = s * stretch.gain + stretch.offset;
        quads[j] = EACH_OF_QUAD(ge_saturate, t) * (255 * unit.step) +
                   (s * 0 + unit.lo); /* NaN again if s is */
    }
    GE_UNROLLED(j, 4)
        if (j < rows)
            *ge_quad_at(&out, ge_layer(), x, y + j) = quads[j];
}
