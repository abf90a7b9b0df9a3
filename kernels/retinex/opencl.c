/* Retinex on OpenCL. */
#include "kernels/retinex/opencl.h"

#include <string.h>

#include "kernels/opencl/devices.h"
#include "kernels/opencl/opencl.h"
#include "kernels/retinex/retinex.h"

extern const char ge_retinex_retinex_cl[];

/* With more registers a sweep's group would run alone. This is only a request: NVIDIA's assembler
 * may ignore it beside GE_GROUP(), so the kernel is written to need no more. */
static const struct ge_cl_program *program_for(const struct ge_call *call)
{
    static const struct ge_cl_program plain = {.source = ge_retinex_retinex_cl};
    static const struct ge_cl_program capped = {.source = ge_retinex_retinex_cl,
                                                .options = "-cl-nv-maxrregcount=128"};
    return strstr(ge_cl_device_of(call->lane->device)->options, "-DGE_NVIDIA") ? &capped : &plain;
}

static int halve(const struct ge_call *call, const struct ge_light_image *source,
                 const struct ge_image next[2], bool only_second)
{
    const struct ge_rect blocks = next[1].data ? next[1].rect : ge_light_cells(next[0].rect, 1);
    const struct ge_image first = only_second ? (struct ge_image){0} : next[0];
    return GE_CL_LAUNCH(call->lane, call->err, program_for(call), "retinex_halve",
                        ge_cl_items(blocks.w, blocks.h, source->image.bands),
                        GE_CL_IMAGE(&source->image), GE_CL_POINTER(source->unit),
                        GE_CL_VALUE(blocks), GE_CL_IMAGE(&first), GE_CL_IMAGE(&next[1]));
}

static int apex(const struct ge_call *call, const struct ge_image *level, int iterations,
                const struct ge_image *shade)
{
    return GE_CL_LAUNCH(call->lane, call->err, program_for(call), "retinex_apex",
                        ge_cl_groups(1, 1, level->bands), GE_CL_IMAGE(level), GE_CL_INT(iterations),
                        GE_CL_IMAGE(shade));
}

static int sweep_level(const struct ge_call *call, const struct ge_retinex_sweep *sweep)
{
    const struct ge_image *out = &sweep->out.image;
    const int halos = 2 * ge_retinex_reach(sweep->iterations);
    const struct ge_cl_grid grid =
        ge_cl_groups(GE_DIV_UP(out->rect.w, GE_RETINEX_TILE_WIDTH - halos),
                     GE_DIV_UP(out->rect.h, GE_RETINEX_TILE_HEIGHT - halos), out->bands);
    return GE_CL_LAUNCH(call->lane, call->err, program_for(call), "retinex_sweep", grid,
                        GE_CL_IMAGE(&sweep->level.image), GE_CL_POINTER(sweep->level.unit),
                        GE_CL_IMAGE(&sweep->shade), GE_CL_INT(sweep->shift),
                        GE_CL_INT(sweep->iterations), GE_CL_IMAGE(out),
                        GE_CL_POINTER(sweep->out.unit));
}

const struct ge_retinex_kernels ge_retinex_opencl = {halve, apex, GE_RETINEX_APEX_CELLS,
                                                     sweep_level};
