/* Launches that may be long, cut up so that a job can be cancelled and no display's watchdog
 * barks. Pieces are whole rows of groups, so the cuts cannot show in a result. */
#ifndef GE_KERNELS_OPENCL_PIECES_H
#define GE_KERNELS_OPENCL_PIECES_H

#include "base/rect.h"

/* The first parameter of such a kernel. */
struct ge_cl_piece {
    struct ge_rect rect;
    int band; /* the first */
};

#ifndef __OPENCL_VERSION__

#include "kernels/opencl/opencl.h"

/* Serves a run of launches, which wait for the device only once they add up to a piece. */
struct ge_cl_pacer {
    const struct ge_call *call;
    double queued; /* instructions since it last waited */
};

struct ge_cl_work {
    const struct ge_cl_program *program;
    const char *kernel;
    struct ge_rect rect;
    int bands;
    int width, height; /* of the pixels that a group takes */
    int layers;        /* groups that share those pixels, along the third axis; 0 means 1 */
    double cost;       /* rough instructions for each sample */
};

/* The first of `args` is left for the piece. */
int ge_cl_launch_pieces(struct ge_cl_pacer *pacer, const struct ge_cl_work *work,
                        struct ge_cl_arg *args);

#define GE_CL_LAUNCH_PIECES(pacer, work, ...)                                                      \
    ge_cl_launch_pieces(pacer, work, (struct ge_cl_arg[]){{0}, __VA_ARGS__, {0}})

#else

/* The pixels of this item's group. */
GE_INLINE struct ge_rect ge_group_rect(struct ge_cl_piece piece, int width, int height)
{
    const struct ge_rect rect = {piece.rect.x + (int)get_group_id(0) * width,
                                 piece.rect.y + (int)get_group_id(1) * height, width, height};
    return ge_rect_clip(rect, piece.rect);
}

#endif
#endif
