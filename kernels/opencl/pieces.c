#include "kernels/opencl/pieces.h"

#include "kernels/opencl/choice.h"

/* For each compute unit. A large GPU's takes a hundredth of a second, and a core up to a tenth. */
#define GPU_INSTRUCTIONS 2e9
#define CORE_INSTRUCTIONS 1e8

#define MOST_GROUPS 32768 /* down a grid */

int ge_cl_launch_pieces(struct ge_cl_pacer *pacer, const struct ge_cl_work *work,
                        struct ge_cl_arg *args)
{
    const struct ge_call *call = pacer->call;
    const struct ge_rect all = work->rect;
    if (ge_rect_empty(all))
        return 0;
    const struct ge_device *device = call->lane->device;
    const double budget = device->multiprocessors *
                          (ge_cl_is_gpu(device->ordinal) ? GPU_INSTRUCTIONS : CORE_INSTRUCTIONS);
    const double per_row = work->cost * all.w;
    const int rows = work->height * (int)GE_CLAMP(budget / per_row / work->height, 1, MOST_GROUPS);
    const int together = (int)GE_CLAMP(budget / per_row / all.h, 1, work->bands);
    struct ge_cl_piece piece;
    args[0] = GE_CL_VALUE(piece);
    for (int band = 0; band < work->bands; band += together) {
        for (int y = 0; y < all.h; y += rows) {
            piece = (struct ge_cl_piece){{all.x, all.y + y, all.w, GE_MIN(rows, all.h - y)}, band};
            const int bands = GE_MIN(together, work->bands - band);
            const double cost = per_row * piece.rect.h * bands;
            const bool waits = pacer->queued > 0 && pacer->queued + cost > budget;
            pacer->queued = waits ? cost : pacer->queued + cost;
            const struct ge_cl_grid grid =
                ge_cl_groups(GE_DIV_UP(all.w, work->width), GE_DIV_UP(piece.rect.h, work->height),
                             bands * GE_MAX(work->layers, 1));
            if ((waits && ge_cl_pace(call->lane, call->err)) ||
                ge_cl_launch(call->lane, call->err, work->program, work->kernel, grid, args))
                return (int)call->err->status;
        }
    }
    return 0;
}
