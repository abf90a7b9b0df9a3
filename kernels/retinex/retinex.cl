/* Retinex on OpenCL. A sweep keeps a haloed tile in registers for all of its visits: an item holds
 * four columns of several rows, and only their edges pass through local memory. W is NaN where a
 * pixel is invalid, which is all that its neighbours need to know. */
#include "kernels/opencl/prelude.clh"

#include "kernels/light/light.clh"
#include "kernels/retinex/opencl.h"
#include "kernels/retinex/retinex.h"

/* R is never negative, and with nothing valid the mean is NaN. */
GE_INLINE float mean_of_valid(float4 block)
{
    const float4 count = count_valid(block), valid = fmax(block, 0.0F);
    return ((valid.x + valid.y) + (valid.z + valid.w)) *
           ge_reciprocal(count.x + count.y + count.z + count.w);
}

/* An item for each 4 x 4 block of `blocks`. */
kernel GE_GROUP(32, 8) void retinex_halve(LIGHT_PARAM(source), struct ge_rect blocks,
                                          GE_IMAGE_PARAM(first), GE_IMAGE_PARAM(second))
{
    const struct ge_light_image source = LIGHT(source);
    const struct ge_image first = GE_IMAGE(first), second = GE_IMAGE(second);
    const int x = blocks.x + ge_column(), y = blocks.y + ge_row();
    if (!ge_rect_has(blocks, x, y))
        return;
    float4 in[4];
    GE_UNROLLED(row, 4)
        in[row] = load_quad(&source.image, ge_layer(), 4 * x, 4 * y + row);
    if (source.unit) {
        GE_UNROLLED(row, 4)
            in[row] = to_stops(in[row], source.unit[ge_layer()]);
    }
    float2 halved[2];
    GE_UNROLLED(row, 2) {
        const float4 upper = in[2 * row], lower = in[2 * row + 1];
        halved[row] = (float2)(mean_of_valid((float4)(upper.lo, lower.lo)),
                               mean_of_valid((float4)(upper.hi, lower.hi)));
        if (ge_rect_has(first.rect, 2 * x, 2 * y + row))
            *(global float2 *)ge_image_at(&first, ge_layer(), 2 * x, 2 * y + row) = halved[row];
    }
    if (ge_rect_has(second.rect, x, y))
        *ge_image_at(&second, ge_layer(), x, y) = mean_of_valid((float4)(halved[0], halved[1]));
}

/* Not on vectors, whose masks take registers: a sweep must stay within 128 for two groups to share
 * one of NVIDIA's compute units. */
GE_INLINE float visited(float white, float level, float other, bool all_valid)
{
    return all_valid || other == other ? (white + fmax(other, level)) * 0.5F : white;
}

#define CELLS GE_RETINEX_APEX_CELLS

/* One level of the apex in local memory, with an item for each cell. The next one follows it. */
struct apex_level {
    local float *cells;
    int width, height;
};

GE_INLINE struct apex_level level_above(struct apex_level level)
{
    const struct apex_level above = {level.cells + level.width * level.height,
                                     (level.width + 1) / 2, (level.height + 1) / 2};
    return above;
}

GE_INLINE float apex_get(struct apex_level level, int x, int y)
{
    const bool inside = (uint)x < (uint)level.width && (uint)y < (uint)level.height;
    return inside ? level.cells[y * level.width + x] : NAN;
}

/* Replaces the level's R by its G, given the G of the level above. */
GE_INLINE void solve_apex_level(struct apex_level level, local float *whites, int iterations)
{
    const int cell = get_local_id(0), x = cell % level.width, y = cell / level.width;
    const float own = apex_get(level, x, y);
    float white = own + apex_get(level_above(level), x / 2, y / 2);
#pragma unroll 1
    for (int visit = 0; visit < 8 * iterations; visit++) {
        const struct apex_level turn = {whites + visit % 2 * CELLS, level.width, level.height};
        turn.cells[cell] = white;
        barrier(CLK_LOCAL_MEM_FENCE);
        const float other =
            apex_get(turn, x + GE_RETINEX_DX(visit % 8), y + GE_RETINEX_DY(visit % 8));
        white = visited(white, own, other, false);
    }
    if (y < level.height)
        level.cells[cell] = white - own;
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel GE_GROUP(CELLS, 1) void retinex_apex(GE_IMAGE_PARAM(base), int iterations,
                                            GE_IMAGE_PARAM(shade))
{
    local float levels[2 * CELLS + 32], whites[2 * CELLS];
    const struct ge_image base = GE_IMAGE(base), shade = GE_IMAGE(shade);
    const struct apex_level lowest = {levels, base.rect.w, base.rect.h};
    const int cell = get_local_id(0), x = cell % lowest.width, y = cell / lowest.width;
    const int top = 32 - clz(max(lowest.width, lowest.height) - 1); /* the level of one cell */
    levels[cell] = top ? ge_image_get(&base, ge_layer(), x, y) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    struct apex_level fine = lowest;
    for (int level = 1; level <= top; level++) {
        const struct apex_level coarse = level_above(fine);
        const int i = 2 * (cell % coarse.width), j = 2 * (cell / coarse.width);
        const float4 block = {apex_get(fine, i, j), apex_get(fine, i + 1, j),
                              apex_get(fine, i, j + 1), apex_get(fine, i + 1, j + 1)};
        if (j < fine.height)
            coarse.cells[cell] = level < top ? mean_of_valid(block) : 0;
        fine = coarse;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int level = top - 1; level >= 0; level--) {
        fine = lowest;
        for (int i = 0; i < level; i++)
            fine = level_above(fine);
        solve_apex_level(fine, whites, iterations);
    }
    if (y < lowest.height)
        *ge_image_at(&shade, ge_layer(), x, y) = levels[cell];
}

#define ROWS GE_RETINEX_ROWS
#define ITEMS (GE_RETINEX_ACROSS * GE_RETINEX_DOWN)

/* Unrolled even in tests: between barriers, PoCL takes longer over many small loops. */
#define EACH_ROW(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

/* An item's pixels. */
struct patch {
    float4 level[ROWS], white[ROWS];
};

/* Where items leave a row and a column for their neighbours. Two in turn need one barrier a visit.
 */
struct edges {
    float4 row[ITEMS];
    float2 column[ROWS / 2][ITEMS];
};

/* Neighbours wrap around the tile. What comes of that stays in the halo. */
GE_INLINE uint neighbour(int dx, int dy)
{
    return ((uint)get_local_id(0) + ITEMS + dy * GE_RETINEX_ACROSS + dx) % ITEMS;
}

GE_INLINE float edge_of(float4 row, int dx)
{
    return dx > 0 ? row.x : row.w;
}

GE_INLINE void visit_neighbour(struct patch *own, local struct edges *edges, int dx, int dy,
                               bool all_valid)
{
    const int item = get_local_id(0);
    if (dy)
        edges->row[item] = dy < 0 ? own->white[ROWS - 1] : own->white[0];
    EACH_ROW(i, ROWS / 2)
        if (dx)
            edges->column[i][item] =
                (float2)(edge_of(own->white[2 * i], dx), edge_of(own->white[2 * i + 1], dx));
    barrier(CLK_LOCAL_MEM_FENCE);

    /* The rows from -1 to ROWS, and the column beside them. */
    float4 rows[ROWS + 2];
    float beside[ROWS + 2];
    rows[0] = rows[ROWS + 1] = dy ? edges->row[neighbour(0, dy)] : 0;
    beside[0] = beside[ROWS + 1] = dx && dy ? edge_of(edges->row[neighbour(dx, dy)], dx) : 0;
    EACH_ROW(i, ROWS / 2) {
        const float2 two = dx ? edges->column[i][neighbour(dx, 0)] : 0;
        beside[2 * i + 1] = two.x, beside[2 * i + 2] = two.y;
        rows[2 * i + 1] = own->white[2 * i], rows[2 * i + 2] = own->white[2 * i + 1];
    }
    EACH_ROW(i, ROWS) {
        const float4 row = rows[i + 1 + dy], white = own->white[i], level = own->level[i];
        const float end = beside[i + 1 + dy];
        const float4 other = dx > 0   ? (float4)(row.yzw, end)
                             : dx < 0 ? (float4)(end, row.xyz)
                                      : row;
#define VISITED(s) visited(white.s, level.s, other.s, all_valid)
        own->white[i] = (float4)(VISITED(x), VISITED(y), VISITED(z), VISITED(w));
    }
}

GE_INLINE void iterate(struct patch *own, local struct edges edges[2], int iterations,
                       bool all_valid)
{
#pragma unroll 1
    for (; iterations > 0; iterations--) {
        GE_UNROLLED(visit, 8)
            visit_neighbour(own, &edges[visit % 2], GE_RETINEX_DX(visit), GE_RETINEX_DY(visit),
                            all_valid);
    }
}

enum { VALID = 1, INVALID = 2 };

/* Returns the kinds of pixel that the patch has. */
GE_INLINE int load_patch(const struct ge_light_image *level, const struct ge_image *shade,
                         int shift, int x, int y, struct patch *own)
{
    EACH_ROW(i, ROWS)
        own->level[i] = load_quad(&level->image, ge_layer(), x, y + i);
    const global float *at = ge_image_at(shade, ge_layer(), x >> shift, y >> shift);
    if (shift) {
        EACH_ROW(i, ROWS / 2) {
            const bool inside = ge_rect_has(level->image.rect, x, y + 2 * i);
            const float2 two = inside ? *(const global float2 *)(at + i * shade->pitch) : 0;
            own->white[2 * i] = own->white[2 * i + 1] = two.xxyy;
        }
    } else {
        EACH_ROW(i, ROWS) {
            const bool inside = ge_rect_has(level->image.rect, x, y + i);
            own->white[i] = inside ? *(const global float4 *)(at + i * shade->pitch) : 0;
        }
    }
    if (level->unit) {
        EACH_ROW(i, ROWS)
            own->level[i] = to_stops(own->level[i], level->unit[ge_layer()]);
    }
    float4 most = NAN, sum = 0;
    EACH_ROW(i, ROWS) {
        own->white[i] += own->level[i];
        most = fmax(most, own->level[i]);
        sum += own->level[i];
    }
    return (any(most == most) ? VALID : 0) | (any(sum != sum) ? INVALID : 0);
}

GE_INLINE void store_patch(const struct ge_light_image *out, struct ge_rect kept, int x, int y,
                           const struct patch *own)
{
    const struct ge_light_unit unit = unit_of(out);
    EACH_ROW(i, ROWS) {
        if (!ge_rect_has(kept, x, y + i))
            continue;
        const float4 shade = own->white[i] - own->level[i], stops = 8 - shade;
        *ge_quad_at(&out->image, ge_layer(), x, y + i) =
            out->unit ? from_light(EACH_OF_QUAD(ge_exp2, stops), unit) : shade;
    }
}

kernel GE_GROUP(ITEMS, 1) void retinex_sweep(LIGHT_PARAM(level), GE_IMAGE_PARAM(shade), int shift,
                                             int iterations, LIGHT_PARAM(out))
{
    local struct edges edges[2];
    local int met;
    const struct ge_light_image level = LIGHT(level), out = LIGHT(out);
    const struct ge_image shade = GE_IMAGE(shade);
    const int item = get_local_id(0), reach = ge_retinex_reach(iterations);
    const int width = GE_RETINEX_TILE_WIDTH - 2 * reach,
              height = GE_RETINEX_TILE_HEIGHT - 2 * reach;
    const struct ge_rect kept = {out.image.rect.x + width * (int)get_group_id(0),
                                 out.image.rect.y + height * ge_row(), width, height};
    const int x = kept.x - reach + 4 * (item % GE_RETINEX_ACROSS);
    const int y = kept.y - reach + ROWS * (item / GE_RETINEX_ACROSS);
    if (item == 0)
        met = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    struct patch own;
    atomic_or(&met, load_patch(&level, &shade, shift, x, y, &own));
    barrier(CLK_LOCAL_MEM_FENCE);
    const int kinds = met;
    GE_UNROLLED(all_valid, 2) /* most tiles need three instructions a visit, and the others four */
        iterate(&own, edges, kinds == (all_valid ? VALID : VALID | INVALID) ? iterations : 0,
                all_valid);
    store_patch(&out, ge_rect_clip(kept, out.image.rect), x, y, &own);
}
