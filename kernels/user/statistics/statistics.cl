/* A survey's moments and a band's totals on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/user/statistics/moments.h"
#include "kernels/user/statistics/totals.h"

#define ITEMS 256

/* One group a plane, merging in a fixed order so that the result repeats. */
kernel GE_GROUP(ITEMS, 1) void survey_moments(GE_IMAGE_PARAM(summary), GE_POINTER_PARAM(table))
{
    local struct ge_moments all[ITEMS];
    const struct ge_image summary = GE_IMAGE(summary);
    const int item = get_local_id(0), plane = get_group_id(0), width = summary.rect.w;
    global float *table = GE_POINTER(table);
    struct ge_moments own = ge_no_moments();
    for (int at = item; at < width * summary.rect.h; at += ITEMS)
        own = ge_moments_with(own, *ge_image_at(&summary, plane, summary.rect.x + at % width,
                                                summary.rect.y + at / width));
    all[item] = own;
    for (int apart = ITEMS / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < apart)
            all[item] = ge_moments_merge(all[item], all[item + apart]);
    }
    if (item == 0)
        ge_moments_store(all[0], table + plane * GE_SURVEY_FLOATS);
}

/* Into the first. Returns whether this item is the one that has it. */
GE_INLINE bool merge_tallies(local struct ge_tally *tally)
{
    const int item = get_local_id(0);
    for (int apart = GE_TALLY_THREADS / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < apart)
            ge_tally_merge(tally + item, tally + item + apart);
    }
    return item == 0;
}

/* One group a cell. */
kernel GE_GROUP(GE_TALLY_THREADS, 1) void tally_cells(GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(part))
{
    local struct ge_tally tally[GE_TALLY_THREADS];
    const struct ge_image in = GE_IMAGE(in), part = GE_IMAGE(part);
    const int item = get_local_id(0), i = part.rect.x + get_group_id(0), j = part.rect.y + ge_row();
    ge_tally_samples(tally + item, &in, ge_layer(), i, j, item, GE_TALLY_THREADS);
    if (merge_tallies(tally))
        ge_tally_store_cell(tally, &part, ge_layer(), i, j);
}

/* One group a band. */
kernel GE_GROUP(GE_TALLY_THREADS, 1) void total_cells(GE_IMAGE_PARAM(summary),
                                                      GE_POINTER_PARAM(table))
{
    local struct ge_tally tally[GE_TALLY_THREADS];
    const struct ge_image summary = GE_IMAGE(summary);
    const int item = get_local_id(0), band = get_group_id(0);
    global float *table = GE_POINTER(table);
    ge_tally_cells(tally + item, &summary, band, item, GE_TALLY_THREADS);
    if (merge_tallies(tally))
        ge_tally_store_table(tally, table + band * GE_TOTAL_FLOATS);
}
