/* What pansharpen's passes share on CUDA and OpenCL. */
#ifndef GE_KERNELS_PANSHARPEN_GPU_H
#define GE_KERNELS_PANSHARPEN_GPU_H

#include "kernels/pansharpen/gain.h"

#define GE_REDUCERS 128            /* members of a workgroup that makes cells */
#define GE_STRIP (4 * GE_REDUCERS) /* pixels that they sum down */
#define GE_STRIP_PLACES (GE_STRIP + GE_STRIP / 32)

/* Spreads columns that are 2, 4 or 8 apart over all the banks. */
GE_INLINE int ge_strip_place(int column)
{
    return column + (column >> 5);
}

#ifndef __OPENCL_VERSION__
/* How many cells a strip has room for. It starts at a whole quad. */
static inline int ge_strip_cells(const struct ge_reduce_args *args)
{
    const double ratio = ge_axis_ratio(&args->grid->x);
    const int taps = args->optics ? GE_FOOTPRINT_TAPS(ratio) : (int)ratio + 3;
    return (int)((GE_STRIP - 4 - taps) / ratio) + 1;
}
#endif

/* Those of column `i` for axis 0, and of row `i` for axis 1. */
GE_DEVICE_INLINE void ge_fill_footprints(const struct ge_reduce_args *args,
                                         const struct ge_placement *grid, int axis, int i)
{
    const struct ge_optics squares = {0, {0, 0}, 0}, seen = args->optics ? *args->optics : squares;
    const struct ge_rect in = args->in.rect, cells = args->out.rect;
    if (axis == 0 && i < cells.w)
        ge_footprint_fill(&args->across, i, &grid->x, cells.x + i, seen.blur, seen.shift[0], in.x,
                          in.x + in.w);
    if (axis == 1 && i < cells.h)
        ge_footprint_fill(&args->down, i, &grid->y, cells.y + i, seen.blur, seen.shift[1], in.y,
                          in.y + in.h);
}

GE_DEVICE_INLINE void ge_store_contrast(const struct ge_gain_args *args, int band, int x, int y,
                                        float scale)
{
    *ge_image_at(&args->contrast, band, x, y) =
        ge_cell_contrast(ge_image_at(&args->means, band, x, y), args->means.pitch, scale);
}

/* The cell before a pixel's centre, and the share of the next: bilinear taps with none missing. */
struct ge_between_cells {
    int before;
    float share;
};

GE_INLINE struct ge_between_cells ge_between_cells_at(const struct ge_axis *axis, int pixel)
{
    const int64_t at = axis->start + pixel * axis->step - GE_AXIS_ONE / 2;
    const struct ge_between_cells between = {
        (int)(at >> GE_AXIS_BITS),
        (float)(int)((at & (GE_AXIS_ONE - 1)) >> (GE_AXIS_BITS - 24)) / (1 << 24)};
    return between;
}

#endif
