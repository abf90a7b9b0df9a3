/* The order of denoise's kernels and the memory between them, for either back end. */
#include "kernels/denoise/denoise.h"
#include "kernels/step.h"

/* How far around the output each result is needed: by what the later passes reach, in fours. */
enum { COARSE_MARGIN = 8, MEANS_MARGIN = 20, FIRST_MARGIN = 24 };

struct denoise_buffers {
    struct ge_denoise_scale *scales;
    float *components, *noise, *pilot;
    size_t bytes; /* what follows is the kernels' own */
};

static struct denoise_buffers carve(const struct ge_denoise_kernels *kernels,
                                    const struct ge_step *step, int width, int height,
                                    char *scratch)
{
    int components = ge_denoise_plan_of(step)->components;
    size_t plane = ge_scratch_size(ge_image_bytes(
        GE_MIN(GE_MIN(width, kernels->block_width) + 2 * GE_DENOISE_HALO, step->width),
        GE_MIN(GE_MIN(height, kernels->block_height) + 2 * GE_DENOISE_HALO, step->height), 1));
    size_t scales = ge_scratch_size(GE_DENOISE_GROUP * sizeof(struct ge_denoise_scale));
    size_t all = plane * (size_t)components;
    size_t some = plane * (size_t)GE_MIN(components, kernels->planes);
    struct denoise_buffers buffers = {.bytes = scales + 2 * all + some};
    if (scratch) {
        buffers.scales = ge_scratch_take(&scratch, scales);
        buffers.components = ge_scratch_take(&scratch, all);
        buffers.noise = ge_scratch_take(&scratch, all);
        buffers.pilot = ge_scratch_take(&scratch, some);
    }
    return buffers;
}

size_t ge_denoise_run_scratch(const struct ge_denoise_kernels *kernels, enum ge_kind kind,
                              const struct ge_step *step, int width, int height)
{
    const struct ge_denoise_plan *own = step->state;
    int wide = GE_MIN(width, kernels->block_width) + 2 * GE_DENOISE_HALO;
    int high = GE_MIN(height, kernels->block_height) + 2 * GE_DENOISE_HALO;
    size_t means = ge_step_scratch(&own->pilot.step, kind, GE_RUN, 0, wide, high, own->components);
    size_t work = kernels->work_bytes ? kernels->work_bytes(wide) : 0;
    return carve(kernels, step, width, height, NULL).bytes + GE_MAX(means, work);
}

struct ge_denoise_levels ge_denoise_levels_of(const struct ge_call *call)
{
    const struct ge_denoise_plan *own = call->step->state;
    const float *noise =
        own->noise_survey < 0 ? call->constants + own->noise_at : call->table[own->noise_survey];
    return (struct ge_denoise_levels){
        (const struct ge_noise_range *)call->constants, (const struct ge_noise *)noise,
        ((const struct ge_denoise_params *)call->step->params)->strength};
}

static struct ge_rect around(struct ge_rect rect, int margin, const struct ge_image *within)
{
    return ge_rect_clip(ge_rect_grow(rect, margin), within->rect);
}

/* Fills `noise` over `rect`. Until then it holds the means. */
static int find_noise(const struct ge_denoise_kernels *kernels, const struct ge_call *call,
                      struct ge_rect rect, struct ge_image noisy, struct ge_image noise,
                      float *memory)
{
    const struct ge_denoise_plan *own = call->step->state;
    int planes = noisy.bands;
    struct ge_image first = ge_image_over(memory, around(rect, FIRST_MARGIN, &noisy), planes);
    struct ge_image pilot = ge_image_over(memory, around(rect, COARSE_MARGIN, &noisy), planes);
    struct ge_image found = ge_image_view(&noise, rect, 0, planes);
    const struct ge_denoise_shrink passes[] = {
        {.pass = GE_DENOISE_FIRST, .in = noisy, .out = first},
        {.pass = GE_DENOISE_COARSE, .in = noise, .out = pilot},
        {.pass = GE_DENOISE_LAST, .in = noisy, .pilot = pilot, .out = found},
    };
    bool failed = kernels->shrink(call, &passes[0]) ||
                  ge_pilot_run(&own->pilot, call, &first, &noise) ||
                  kernels->shrink(call, &passes[1]) || kernels->shrink(call, &passes[2]);
    return failed ? (int)call->err->status : 0;
}

static int filter_block(const struct ge_denoise_kernels *kernels, const struct ge_call *call,
                        const struct denoise_buffers *buffers, const struct ge_denoise_mix *mix,
                        const struct ge_image *out)
{
    int count = ge_denoise_plan_of(call->step)->components;
    struct ge_image components =
        ge_image_over(buffers->components, around(out->rect, GE_DENOISE_HALO, &mix->in), count);
    struct ge_image noise =
        ge_image_over(buffers->noise, around(out->rect, MEANS_MARGIN, &mix->in), count);
    int status = kernels->project(call, mix, &components);
    for (int k = 0; k < count && !status; k += kernels->planes) {
        int planes = GE_MIN(kernels->planes, count - k);
        status = find_noise(kernels, call, out->rect,
                            ge_image_view(&components, components.rect, k, planes),
                            ge_image_view(&noise, noise.rect, k, planes), buffers->pilot);
    }
    return status ? status : kernels->restore(call, mix, &components, &noise, out);
}

int ge_denoise_run(const struct ge_denoise_kernels *kernels, const struct ge_call *call,
                   const struct ge_image *in, const struct ge_image *out)
{
    const struct ge_denoise_plan *own = call->step->state;
    const struct ge_rect all = out->rect;
    const struct denoise_buffers buffers = carve(kernels, call->step, all.w, all.h, call->scratch);
    const float *weights = own->component_survey < 0 ? call->constants + own->weights_at
                                                     : call->table[own->component_survey];
    struct ge_call inner = *call;
    inner.scratch += buffers.bytes;
    inner.scratch_size -= buffers.bytes;
    int status = 0;
    for (int group = 0; group < own->groups && !status; group++) {
        int first = ge_denoise_group_start(in->bands, own->groups, group);
        int count = ge_denoise_group_start(in->bands, own->groups, group + 1) - first;
        const struct ge_denoise_mix mix = {
            .levels = ge_denoise_levels_of(call),
            .weights = weights + (ptrdiff_t)first * own->stride,
            .scales = buffers.scales,
            .first = first,
            .stride = own->stride,
            .in = ge_image_view(in, in->rect, first, count),
        };
        status = kernels->scale(&inner, &mix);
        for (int y = all.y; y < all.y + all.h && !status; y += kernels->block_height) {
            for (int x = all.x; x < all.x + all.w && !status; x += kernels->block_width) {
                struct ge_rect block = {x, y, kernels->block_width, kernels->block_height};
                struct ge_image part = ge_image_view(out, ge_rect_clip(block, all), first, count);
                status = filter_block(kernels, &inner, &buffers, &mix, &part);
            }
        }
    }
    return status;
}
