/* Where each buffer of a task lies. Sizes are those of the largest tile with its whole halo. */
#include "kernels/pack/unpack.h"
#include "kernels/step.h"
#include "scheduler/plan/plan.h"

static size_t take(size_t *end, size_t bytes)
{
    size_t at = *end;
    *end += ge_scratch_size(bytes);
    return at;
}

static struct ge_rect largest(const struct ge_pass *pass, int halo)
{
    struct ge_rect rect = {0, 0, pass->tile_w + 2 * halo, pass->tile_h + 2 * halo};
    return ge_rect_clip(rect, pass->whole);
}

static size_t image_bytes(struct ge_rect rect, int planes)
{
    return ge_image_bytes(rect.w, rect.h, planes);
}

struct sizes {
    size_t raw, image[2], stored, masks, wide_mask, scratch, part, thumbnails[2], carry, pack,
        blocks;
};

static void size_steps(const struct ge_plan *plan, const struct ge_pass *pass, struct sizes *sizes)
{
    const struct ge_chain *chain = plan->chain;
    enum ge_kind kind = plan->budget.backend->kind;
    for (int i = pass->first; i <= pass->last; i++) {
        struct ge_rect rect = largest(pass, ge_pass_halo(chain, pass, i));
        size_t *image = &sizes->image[(i - pass->first) % 2];
        *image = GE_MAX(*image, image_bytes(rect, ge_pass_bands(plan, pass, i)));
        if (i == pass->first)
            continue;
        size_t scratch = ge_step_scratch(&chain->step[i - 1], kind, GE_RUN, 0, rect.w, rect.h,
                                         ge_pass_bands(plan, pass, i - 1));
        sizes->scratch = GE_MAX(sizes->scratch, scratch);
    }
    if (pass->reduction < 0)
        return;
    const struct ge_step *step = &chain->step[pass->last];
    const struct ge_reduction *reduction = &step->reduction[pass->reduction];
    struct ge_rect tile = largest(pass, 0);
    int bands = ge_pass_bands(plan, pass, pass->last);
    size_t scratch = ge_step_scratch(step, kind, GE_GATHER, pass->reduction, tile.w, tile.h, bands);
    sizes->scratch = GE_MAX(sizes->scratch, scratch);
    sizes->part = image_bytes(ge_step_most_cells(step, pass->reduction, tile.w, tile.h),
                              ge_step_signals(step, bands) * reduction->channels);
}

struct ge_pack ge_pass_pack(const struct ge_plan *plan, const struct ge_pass *pass,
                            struct ge_rect tile, int band, int bands)
{
    const struct ge_chain *chain = plan->chain;
    int masks = band == 0 ? ge_chain_out_masks(chain) : 0;
    struct ge_pack pack = {
        .format = chain->format,
        .deflate = plan->deflate,
        .nearest = chain->settings->output.overviews == GE_OVERVIEWS_NEAREST,
        .level = pass->level,
        .levels = pass->levels,
        .band = band,
        .samples = ge_image_over(NULL, tile, bands),
        .masks = ge_image_over(NULL, tile, masks),
        .alpha_gain = 1,
    };
    if (ge_chain_scales_alpha(chain))
        pack.alpha_gain = ge_type_max(chain->format.type) / chain->opaque;
    if (pass->carry)
        pack.carry =
            ge_image_over(NULL, ge_rect_cells(tile, 1 << pass->levels), 2 * (bands + masks));
    return pack;
}

static void size_output(const struct ge_plan *plan, const struct ge_pass *pass, struct sizes *sizes)
{
    struct ge_pack pack = ge_pass_pack(plan, pass, largest(pass, 0), 0,
                                       ge_pass_bands(plan, pass, plan->chain->count));
    if (ge_chain_scatters(plan->chain, plan->budget.backend)) {
        sizes->pack = sizeof(struct ge_counts);
        sizes->scratch = GE_MAX(sizes->scratch, sizes->pack);
        return;
    }
    size_t scratch = plan->budget.backend->pack_scratch(&pack);
    sizes->scratch = GE_MAX(sizes->scratch, scratch);
    sizes->carry = image_bytes(pack.carry.rect, pack.carry.bands);
    sizes->pack = ge_pack_out_bytes(&pack);
    sizes->blocks = (size_t)ge_pack_block_count(&pack) * sizeof(struct ge_block);
}

/* Resampled bands follow the other raw samples, and are unpacked into the scratch memory. */
static void size_resampled(const struct ge_plan *plan, int bands, struct ge_rect in,
                           struct sizes *sizes)
{
    const struct ge_scene *scene = plan->chain->scene;
    size_t all = 0, most = 0;
    for (const struct ge_part *part = scene->part; part < scene->part + scene->parts; part++) {
        const struct ge_placement *placement = &scene->placement[part->plane];
        if (!placement->resampled)
            continue;
        struct ge_rect rect = ge_placement_most(placement, in.w, in.h);
        size_t each =
            ge_scratch_size(image_bytes(rect, 1) / sizeof(float) * ge_type_size(scene->type)) +
            ge_scratch_size(sizeof(int32_t) * ge_outline_length(rect));
        /* A mask adds a plane to the samples, and they are unpacked with and without it. */
        size_t twice = 1 + (size_t)scene->mask;
        all += each * (size_t)(part->planes + scene->mask);
        most = GE_MAX(most, each * (size_t)bands * twice);
        sizes->scratch =
            GE_MAX(sizes->scratch, twice * image_bytes(rect, GE_MIN(part->planes, bands)));
    }
    sizes->raw = ge_scratch_size(sizes->raw) + GE_MIN(all, most);
}

static struct sizes size_buffers(const struct ge_plan *plan, const struct ge_pass *pass)
{
    const struct ge_chain *chain = plan->chain;
    struct ge_rect tile = largest(pass, 0);
    struct ge_rect in = largest(pass, ge_pass_halo(chain, pass, pass->first));
    struct sizes sizes = {0};
    sizes.raw = image_bytes(in, ge_pass_bands(plan, pass, pass->first) + chain->masks);
    if (pass->from == GE_FROM_CARRY) {
        sizes.raw *= 2;
    } else {
        if (pass->from == GE_FROM_SOURCE)
            sizes.raw = sizes.raw / sizeof(float) * ge_type_size(chain->scene->type);
        if (pass->from == GE_FROM_SOURCE && chain->seeks_fill)
            sizes.raw +=
                sizeof(int32_t) * ge_outline_length(in) * (size_t)ge_pass_bands(plan, pass, 0);
        if (pass->from == GE_FROM_SOURCE && chain->scene->resampled)
            size_resampled(plan, ge_pass_bands(plan, pass, 0), in, &sizes);
        sizes.masks = image_bytes(tile, chain->masks);
        sizes.wide_mask = image_bytes(in, chain->scene->has_uncounted);
        size_steps(plan, pass, &sizes);
    }
    sizes.image[1] = GE_MAX(sizes.image[1], sizes.raw);
    if (pass->store || (pass->output && ge_chain_masks_on_host(chain)))
        sizes.stored = image_bytes(tile, ge_pass_bands(plan, pass, pass->last));
    if (pass->output)
        size_output(plan, pass, &sizes);
    size_t thumbnails =
        pass->before || pass->after ? image_bytes(ge_rect_cells(tile, plan->thumbnail_cell), 3) : 0;
    sizes.thumbnails[GE_BEFORE] = pass->before ? thumbnails : 0;
    sizes.thumbnails[GE_AFTER] = pass->after ? thumbnails : 0;
    return sizes;
}

void ge_pass_lay_out(const struct ge_plan *plan, struct ge_pass *pass)
{
    struct sizes sizes = size_buffers(plan, pass);
    struct ge_task_layout *at = &pass->layout;
    size_t end = 0;
    *at = (struct ge_task_layout){.scratch_bytes = sizes.scratch};
    for (int i = 0; i < 2; i++) {
        at->image[i] = take(&end, sizes.image[i]);
        at->thumbnails[i] = at->host_thumbnails[i] = take(&end, sizes.thumbnails[i]);
    }
    at->masks = at->host_masks = take(&end, sizes.masks);
    at->wide_mask = take(&end, sizes.wide_mask);
    at->scratch = take(&end, sizes.scratch);
    at->part = at->host_part = take(&end, sizes.part);
    at->carry = at->host_carry = take(&end, sizes.carry);
    at->host_raw = at->image[1];
    at->host_image = at->image[(pass->last - pass->first) % 2];

    if (!plan->budget.backend->is_host) {
        /* Results overwrite the raw samples, which have left by then. That halves the pinning. */
        at->device_bytes = end;
        at->host_raw = end = 0;
        at->host_image = take(&end, sizes.stored);
        at->host_masks = take(&end, pass->store ? sizes.masks : 0);
        at->host_part = take(&end, sizes.part);
        at->host_carry = take(&end, sizes.carry);
        for (int i = 0; i < 2; i++)
            at->host_thumbnails[i] = take(&end, sizes.thumbnails[i]);
    }
    at->host_pack = take(&end, sizes.pack);
    at->host_blocks = take(&end, sizes.blocks);
    at->host_bytes = GE_MAX(end, at->host_raw + sizes.raw);
}
