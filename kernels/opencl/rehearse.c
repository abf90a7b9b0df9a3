#include "kernels/opencl/rehearse.h"

#include <stdlib.h>

#include "kernels/opencl/memory.h"
#include "kernels/opencl/queue.h"

#define SIDE 1024 /* of the tile */

static int call_ops(struct ge_call call)
{
    const struct ge_step *step = call.step;
    const struct ge_stage_ops *ops = ge_step_ops(step, GE_OPENCL);
    const struct ge_rect scene = {0, 0, step->width, step->height};
    const struct ge_rect tile = ge_rect_clip((struct ge_rect){0, 0, SIDE, SIDE}, scene);
    const int bands = step->joint ? step->bands : 1;
    const struct ge_image in = ge_image_over(call.scratch, scene, bands);
    const struct ge_image out =
        ge_image_over(call.scratch, tile, step->joint ? step->out_bands : 1);
    call.mask = ge_image_over(call.scratch, scene, step->wrapper != NULL);
    for (int i = 0; i < step->reductions; i++) {
        const int planes = ge_step_signals(step, bands) * step->reduction[i].channels;
        struct ge_image part = ge_image_over(call.scratch, ge_step_cells(step, i, tile), planes);
        struct ge_image summary =
            ge_image_over(call.scratch, ge_step_cells(step, i, scene), planes);
        if (ops->gather(&call, i, &in, tile, &part) || ops->finish(&call, i, &summary, in.data))
            return (int)call.err->status;
        call.table[i] = in.data;
    }
    return ops->run(&call, &in, &out);
}

int ge_cl_rehearse(const struct ge_device *device, const struct ge_step *step, struct ge_error *err)
{
    if (step->stage->uses_driver) /* it would really run */
        return 0;
    struct ge_lane lane = {.device = device,
                           .backend_data = calloc(1, sizeof(struct ge_cl_queue)),
                           .heartbeat = &(struct ge_heartbeat){0}};
    if (!lane.backend_data)
        return ge_fail_memory(err);
    void *nowhere = ge_cl_nowhere();
    int status = call_ops((struct ge_call){.step = step,
                                           .lane = &lane,
                                           .constants = nowhere,
                                           .scratch = nowhere,
                                           .scratch_size = 1024 * GE_GIB,
                                           .err = err});
    lane.heartbeat = NULL;
    ge_lane_close(&lane);
    return status;
}
