/* The search of non-local means, a few rows and one offset at a time. Patch sums are separable
 * and only ever add, so that a bright target cannot spoil them by cancellation. */
#include "kernels/nlm/cpu.h"

#define ROWS GE_NLM_ROWS
#define BEAT 16 /* rows of offsets between beats */
#define LINE GE_ROUND_UP(GE_NLM_BLOCK_WIDTH + GE_NLM_CPU_PAIRED + 3 * GE_MAX_LANES, GE_MAX_LANES)

/* ROWS rows of pixels p, each paired with q = p + offset. */
struct band_of_rows {
    const struct ge_nlm_block *block;
    ptrdiff_t p, offset; /* in the block's planes */
    int width;
    bool paired;
    _Alignas(64) float squares[ROWS][LINE], counts[ROWS][LINE]; /* sums down each patch column */

    /* One row of offsets is summed apart, so that a large window rounds no worse than a small. */
    _Alignas(64) float shift[ROWS][LINE], weight[ROWS][LINE];
};

/* Sums of 2 * patch + 1 terms, starting from each of the first four. */
GE_SPECIALISED void store_windows(float (*to)[LINE], int x, const vfloat *term, int patch)
{
    int last = 2 * patch;
    vfloat upper = term[1] + term[2], lower = term[last + 1] + term[last + 2];
    if (patch > 1) {
        vfloat core = term[3];
        for (int i = 4; i <= last; i++)
            core += term[i];
        upper += core;
        lower += core;
    }
    v_store(to[0] + x, upper + term[0]);
    v_store(to[1] + x, upper + term[last + 1]);
    v_store(to[2] + x, lower + term[2]);
    v_store(to[3] + x, lower + term[last + 3]);
}

GE_SPECIALISED void sum_columns(struct band_of_rows *rows, int patch, bool masked)
{
    const ptrdiff_t pitch = rows->block->pitch, offset = rows->offset;
    const float *corner = rows->block->samples + rows->p - patch * (pitch + 1);
    const int width = rows->width + 2 * patch;
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat square[ROWS + 2 * GE_NLM_MAX_PATCH] = {0}, count[ROWS + 2 * GE_NLM_MAX_PATCH] = {0};
#pragma GCC unroll 18
        for (int i = 0; i < ROWS + 2 * patch; i++) {
            const float *at = corner + i * pitch + x;
            vfloat difference = v_load(at + offset) - v_load(at);
            if (masked) {
                count[i] = v_select(v_valid(difference), v_all(1), v_all(0));
                difference = v_select(v_valid(difference), difference, v_all(0));
            }
            square[i] = difference * difference;
        }
        store_windows(rows->squares, x, square, patch);
        if (masked)
            store_windows(rows->counts, x, count, patch);
    }
}

GE_SPECIALISED vfloat sum_across(const float *from, int patch)
{
    vfloat even = v_load(from), odd = v_load(from + 1) + v_load(from + 2);
#pragma GCC unroll 6
    for (int i = 3; i < 2 * patch; i += 2) {
        even += v_load(from + i);
        odd += v_load(from + i + 1);
    }
    return even + odd;
}

/* Tiny weights become 0 before they can make denormals, which are slow. So does NaN. */
static inline vfloat weight_of(vfloat distance)
{
    return v_select(distance < 80, v_exp2(v_max(-distance, v_all(-80))), v_all(0));
}

static inline void add_to(float *sum, vfloat term)
{
    v_store(sum, v_load(sum) + term);
}

static inline void lower_to(float *least, vfloat term)
{
    v_store(least, v_min(term, v_load(least)));
}

/* Turns a row of column sums into distances, in place. NaN marks an invalid pixel. */
GE_SPECIALISED void measure_row(struct band_of_rows *rows, int row, int patch, bool masked)
{
    const float *p = rows->block->samples + rows->p + row * rows->block->pitch,
                *q = p + rows->offset;
    const float area = (float)((2 * patch + 1) * (2 * patch + 1));
    const int width = rows->width;
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat distance = sum_across(rows->squares[row] + x, patch);
        if (masked)
            distance = distance * area / sum_across(rows->counts[row] + x, patch) +
                       0 * (v_load(p + x) - v_load(q + x));
        v_store(rows->squares[row] + x, distance);
    }
}

/* `gain` may be NULL. */
GE_SPECIALISED void weigh(const float *distance, const float *gain, float *weight, int width)
{
    for (int x = 0; x < width; x += GE_LANES)
        v_store(weight + x,
                weight_of(gain ? v_load(distance + x) * v_load(gain + x) : v_load(distance + x)));
}

/* Short loops, one after another: a single one would be held up by its chain of latencies. */
GE_SPECIALISED void accumulate_row(struct band_of_rows *rows, int row, bool masked,
                                   enum ge_nlm_sweep sweep)
{
    const struct ge_nlm_block block = *rows->block;
    const ptrdiff_t p = rows->p + row * block.pitch, q = p + rows->offset;
    const int width = rows->width;
    const bool paired = rows->paired;
    float *distance = rows->squares[row], *for_p = rows->counts[row], *for_q = for_p;
    if (sweep == GE_NLM_NEAREST) {
        for (int x = 0; x < width; x += GE_LANES)
            lower_to(block.shift + p + x, v_load(distance + x));
        for (int x = 0; x < width && paired; x += GE_LANES)
            lower_to(block.shift + q + x, v_load(distance + x));
        return;
    }
    weigh(distance, sweep == GE_NLM_FILTER ? NULL : block.gain + p, for_p, width);
    if (sweep == GE_NLM_FILTER_BY_GAIN && paired)
        weigh(distance, block.gain + q, for_q = distance, width);
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat step = v_load(block.samples + q + x) - v_load(block.samples + p + x);
        const vfloat own = v_load(for_p + x), other = v_load(for_q + x);
        if (masked)
            step = v_select(v_valid(step), step, v_all(0));
        add_to(rows->shift[row] + x, own * step);
        add_to(rows->weight[row] + x, own);
        if (paired) {
            add_to(block.shift + q + x, -other * step);
            add_to(block.weight + q + x, other);
        }
    }
}

GE_SPECIALISED void measure_as(struct band_of_rows *rows, int patch, bool masked)
{
    sum_columns(rows, patch, masked);
    for (int row = 0; row < ROWS; row++)
        measure_row(rows, row, patch, masked);
}

GE_SPECIALISED void visit(struct band_of_rows *rows, bool masked, enum ge_nlm_sweep sweep)
{
    const int patch = rows->block->patch;
    if (patch == 1)
        measure_as(rows, 1, masked);
    else if (patch == 2)
        measure_as(rows, 2, masked);
    else if (patch == 3)
        measure_as(rows, 3, masked);
    else
        measure_as(rows, GE_CLAMP(patch, 4, GE_NLM_MAX_PATCH), masked);
    for (int row = 0; row < ROWS; row++)
        accumulate_row(rows, row, masked, sweep);
}

static bool any_holes(const struct ge_nlm_block *block, int y)
{
    bool has_holes = false;
    for (int row = y - block->patch; row < y + ROWS + block->patch; row++)
        has_holes |= block->has_holes[row];
    return has_holes;
}

static void flush(struct band_of_rows *rows)
{
    const struct ge_nlm_block *block = rows->block;
    for (int row = 0; row < ROWS; row++) {
        for (int x = 0; x < rows->width; x += GE_LANES) {
            ptrdiff_t at = rows->p + row * block->pitch + x;
            add_to(block->shift + at, v_load(rows->shift[row] + x));
            add_to(block->weight + at, v_load(rows->weight[row] + x));
            v_store(rows->shift[row] + x, v_all(0));
            v_store(rows->weight[row] + x, v_all(0));
        }
    }
}

static bool in_block(const struct ge_nlm_block *block, int y)
{
    return y > -ROWS && y < block->height;
}

/* The offsets that lead from a pixel of the rows to one of the scene. */
static struct ge_rect useful_offsets(const struct ge_nlm_block *block, struct ge_rect rows)
{
    const struct ge_rect held = block->held, own = ge_rect_clip(rows, held);
    const struct ge_rect window = {-block->search_x, -block->search_y, 2 * block->search_x + 1,
                                   2 * block->search_y + 1};
    const struct ge_rect reach = {held.x - own.x - own.w + 1, held.y - own.y - own.h + 1,
                                  held.w + own.w - 1, held.h + own.h - 1};
    return ge_rect_empty(own) ? (struct ge_rect){0} : ge_rect_clip(reach, window);
}

/* Paired, only offsets to the right or straight down are visited, and p starts outside the block
 * so that every q inside is reached. */
int GE_ISA(ge_nlm_sweep)(const struct ge_nlm_block *block, enum ge_nlm_sweep sweep)
{
    struct band_of_rows rows = {
        .block = block, .paired = GE_MAX(block->search_x, block->search_y) <= GE_NLM_CPU_PAIRED};
    const int left = rows.paired ? GE_ROUND_UP(block->search_x, ROWS) : 0;
    const int above = rows.paired ? GE_ROUND_UP(block->search_y, ROWS) : 0;
    rows.width = block->width + left;
    for (int y = -above; y < block->height + above; y += ROWS) {
        const struct ge_rect offsets =
            useful_offsets(block, (struct ge_rect){-left, y, rows.width, ROWS});
        rows.p = y * block->pitch - left;
        for (int dy = offsets.y; dy < offsets.y + offsets.h; dy++) {
            if (!in_block(block, y) && !in_block(block, y + dy))
                continue;
            if (dy % BEAT == 0 && ge_lane_beat(block->call->lane, block->call->err))
                return (int)block->call->err->status;
            bool masked = any_holes(block, y) || any_holes(block, y + dy);
            for (int dx = rows.paired ? dy <= 0 : offsets.x; dx < offsets.x + offsets.w; dx++) {
                rows.offset = dy * block->pitch + dx;
                if (rows.offset != 0 && masked)
                    visit(&rows, true, sweep);
                else if (rows.offset != 0)
                    visit(&rows, false, sweep);
            }
            if (sweep != GE_NLM_NEAREST)
                flush(&rows);
        }
    }
    return 0;
}
