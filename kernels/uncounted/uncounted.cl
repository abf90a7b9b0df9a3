/* The kernels for uncounted pixels on OpenCL. */
#include "kernels/opencl/prelude.clh"
#include "kernels/uncounted/kernels.h"

#define EACH_ITEM(name, which)                                                                     \
    kernel GE_GROUP(64, 4) void name(                                                              \
        struct ge_rect items, GE_IMAGE_PARAM(mask), GE_IMAGE_PARAM(in), GE_IMAGE_PARAM(holed),     \
        GE_IMAGE_PARAM(out), GE_POINTER_PARAM(range), GE_IMAGE_PARAM(summary),                     \
        GE_POINTER_PARAM(table), struct ge_rect cells, struct ge_rect nodes,                       \
        GE_POINTER_PARAM(sums), GE_POINTER_PARAM(rows), GE_POINTER_PARAM(lines))                   \
    {                                                                                              \
        const struct ge_uncounted args = {GE_IMAGE(mask),                                          \
                                          GE_IMAGE(in),                                            \
                                          GE_IMAGE(holed),                                         \
                                          GE_IMAGE(out),                                           \
                                          GE_POINTER(range),                                       \
                                          GE_IMAGE(summary),                                       \
                                          GE_POINTER(table),                                       \
                                          cells,                                                   \
                                          nodes,                                                   \
                                          GE_POINTER(sums),                                        \
                                          GE_POINTER(rows),                                        \
                                          GE_POINTER(lines)};                                      \
        if (ge_column() < items.w && ge_row() < items.h)                                           \
            ge_uncounted_item(&args, which, ge_layer(), items.x + ge_column(),                     \
                              items.y + ge_row());                                                 \
    }

EACH_ITEM(hide_uncounted, GE_UNCOUNTED_HIDE)
EACH_ITEM(sum_moments, GE_UNCOUNTED_SUM)
EACH_ITEM(blur_moments, GE_UNCOUNTED_BLUR)
EACH_ITEM(fit_lines, GE_UNCOUNTED_FIT)
EACH_ITEM(fill_holes, GE_UNCOUNTED_FILL)
EACH_ITEM(pool_moments, GE_UNCOUNTED_POOL)
EACH_ITEM(fit_scene, GE_UNCOUNTED_FINISH)
