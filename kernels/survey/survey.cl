/* Sampling a lattice and selecting percentiles on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/survey/select.h"

kernel GE_GROUP(32, 8) void sample_cells(GE_IMAGE_PARAM(in), int cell, int box,
                                         GE_IMAGE_PARAM(part))
{
    const struct ge_image in = GE_IMAGE(in), part = GE_IMAGE(part);
    const int i = part.rect.x + ge_column(), j = part.rect.y + ge_row(), band = ge_layer();
    if (!ge_rect_has(part.rect, i, j))
        return;
    const struct ge_rect square = {i * cell, j * cell, box, box};
    *ge_image_at(&part, band, i, j) = box == 1
                                          ? ge_image_get(&in, band, square.x, square.y)
                                          : ge_box_mean(&in, band, ge_rect_clip(square, in.rect));
}

/* Radix selection. Groups cannot wait for each other, so each launch starts with every group
 * picking the digit that the launch before counted. The last only picks. */
#define ITEMS 256
#define DIGITS_EACH (GE_DIGITS / ITEMS)

GE_INLINE int bits_below(int place)
{
    return max(32 - GE_DIGIT_BITS * (place + 1), 0);
}

/* The counts of the items before this one, and of all, for the low and the high percentile. */
GE_INLINE uint2 sum_before(uint2 mine, local uint2 *sums, uint2 *total)
{
    const int item = get_local_id(0);
    sums[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 16) {
        uint2 row = 0;
        for (int i = 0; i < 16; i++)
            row += sums[16 * item + i];
        sums[ITEMS + item] = row;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint2 before = 0;
    *total = 0;
    for (int i = 0; i < 16; i++) {
        *total += sums[ITEMS + i];
        before += i < item / 16 ? sums[ITEMS + i] : (uint2)0;
        before += i < item % 16 ? sums[item / 16 * 16 + i] : (uint2)0;
    }
    return before;
}

/* Adds the digit at `place` to a prefix. One item finds it, unless there is no valid sample. */
GE_INLINE void pick_digit(const global struct ge_staged_selection *selection, int place, int side,
                          uint before, uint rank, local struct ge_selection_state *state)
{
    const int first = get_local_id(0) * DIGITS_EACH;
    const global uint *counts = selection->counts[place][place ? side : 0] + first;
    for (int i = 0; i < DIGITS_EACH; before += counts[i++]) {
        if (rank - before < counts[i]) {
            state->prefix[side] = selection->state[place].prefix[side] | (uint)(first + i)
                                                                             << bits_below(place);
            state->rank[side] = rank - before;
        }
    }
}

GE_INLINE void count_value(float value, int place, uint2 prefix, local uint *counts)
{
    if (isnan(value))
        return;
    const uint key = ge_key_of(value);
    const uint2 rest = (uint2)key ^ prefix;
    if (!place || rest.x >> bits_below(place - 1) == 0)
        atomic_inc(&counts[rest.x >> bits_below(place)]);
    if (place && rest.y >> bits_below(place - 1) == 0)
        atomic_inc(&counts[GE_DIGITS + (rest.y >> bits_below(place))]);
}

GE_INLINE void count_share(const struct ge_image *summary, int plane, int place, uint2 prefix,
                           local uint *counts)
{
    const struct ge_rect rect = summary->rect;
    const int row_quads = GE_DIV_UP(rect.w, 4), quads = row_quads * rect.h;
    for (int index = ge_column(); index < quads; index += (int)get_global_size(0)) {
        const int x = index % row_quads * 4;
        const float4 quad = *ge_quad_at(summary, plane, rect.x + x, rect.y + index / row_quads);
        count_value(quad.x, place, prefix, counts);
        count_value(x + 1 < rect.w ? quad.y : NAN, place, prefix, counts);
        count_value(x + 2 < rect.w ? quad.z : NAN, place, prefix, counts);
        count_value(x + 3 < rect.w ? quad.w : NAN, place, prefix, counts);
    }
}

kernel GE_GROUP(ITEMS, 1) void select_digit(GE_IMAGE_PARAM(summary), struct ge_percents percents,
                                            GE_POINTER_PARAM(selections), int first, int place,
                                            GE_POINTER_PARAM(out), int stride)
{
    local uint counts[2 * GE_DIGITS];
    local uint2 sums[ITEMS + 16];
    local struct ge_selection_state state;
    const struct ge_image summary = GE_IMAGE(summary);
    global struct ge_staged_selection *selection = GE_POINTER(selections);
    selection += ge_row();
    const int item = get_local_id(0), picked = max(place - 1, 0);
    const int plane = (first + ge_row()) / percents.pairs,
              pair = (first + ge_row()) % percents.pairs;

    for (int i = item; i < 2 * GE_DIGITS; i += ITEMS)
        counts[i] = 0;
    if (item < 2)
        state.prefix[item] = state.rank[item] = 0;
    uint2 mine = 0, total;
    for (int i = item * DIGITS_EACH; place && i < (item + 1) * DIGITS_EACH; i++)
        mine += (uint2)(selection->counts[picked][0][i], selection->counts[picked][picked > 0][i]);
    const uint2 before = sum_before(mine, sums, &total);
    for (int side = 0; side < 2 && total.x; side++) {
        const double percent = pair == 0   ? (side ? percents.at[1] : percents.at[0])
                               : pair == 1 ? (side ? percents.at[3] : percents.at[2])
                                           : (side ? percents.at[5] : percents.at[4]);
        pick_digit(selection, picked, side, side ? before.y : before.x,
                   picked ? selection->state[picked].rank[side]
                          : ge_percentile_rank(percent, total.x),
                   &state);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (place == GE_KEY_DIGITS && item < 2)
        ((global float *)GE_POINTER(out))[(long)plane * stride + 2 * pair + item] =
            total.x ? ge_key_value(state.prefix[item]) : NAN;
    if (place < GE_KEY_DIGITS && ge_column() == 0)
        selection->state[place] = state;
    if (place < GE_KEY_DIGITS)
        count_share(&summary, plane, place, (uint2)(state.prefix[0], state.prefix[1]), counts);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < 2 * GE_DIGITS; i += ITEMS)
        if (counts[i])
            atomic_add(&selection->counts[place][i / GE_DIGITS][i % GE_DIGITS], counts[i]);
}
