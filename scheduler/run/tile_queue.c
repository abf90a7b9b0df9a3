/* Queues a tile's copies and kernels on a lane, and reads their times. */
#include "kernels/pack/device_arrays.h"
#include "kernels/pack/scatter.h"
#include "kernels/pack/unpack.h"
#include "scheduler/run/tile.h"
#include "scheduler/store/device_array.h"

#define THUMBNAIL_BOX 8 /* pixels averaged each way; more would not show */
#define BUFFER_ALIGNMENT 256

/* The marks on the lane: one after each step follows MARK_READ. */
enum { MARK_START, MARK_READ, MARK_GATHERED = MARK_READ + GE_MAX_STEPS + 1, MARK_END };

/* What is being queued, and where. */
struct queueing {
    const struct ge_pass_io *io;
    const struct ge_tile *tile;
    struct ge_lane *lane;
    const float *tables;
    struct ge_error *err;
    const struct ge_backend *backend;
    const struct ge_task_layout *at;
};

static int mark(const struct queueing *q, int index)
{
    return q->backend->mark(q->lane, index, q->err);
}

static int download(const struct queueing *q, size_t host_at, const struct ge_image *image)
{
    if (q->backend->is_host || !image->bands || ge_rect_empty(image->rect))
        return 0;
    struct ge_image to = ge_image_over(q->tile->host + host_at, image->rect, image->bands);
    return q->backend->copy_image(q->lane, &to, image, q->err);
}

static bool reads_device_array(const struct queueing *q)
{
    return q->tile->stripe && q->io->pass->from == GE_FROM_SOURCE &&
           q->io->plan->chain->scene->array;
}

/* The tile's samples in such an array, if they are laid out there as they would be here. */
static const char *samples_in_place(const struct queueing *q, const struct ge_patch *bands)
{
    const struct ge_patch *planes = reads_device_array(q) ? &q->tile->stripe->planes : NULL;
    if (!planes || !planes->data || planes->pitch != bands->pitch ||
        (bands->planes > 1 && planes->stride != bands->stride))
        return NULL;
    return ge_patch_at(planes, q->io->from->type, bands->plane, bands->rect.x, bands->rect.y);
}

/* The same, if unpacking would only copy them. They must be just like an image in a buffer, with no
 * padding, and go to a stage, since those never write their input. */
static const void *floats_in_place(const struct queueing *q)
{
    const struct ge_pass *pass = q->io->pass;
    if (!reads_device_array(q) || q->io->from->type != GE_FLOAT32 ||
        q->io->plan->chain->settings->input.transform != GE_TRANSFORM_NONE ||
        (pass->first == pass->last && pass->reduction < 0))
        return NULL;
    struct ge_raw_tile raw = ge_tile_raw(q->tile);
    const char *samples = samples_in_place(q, &raw.bands);
    bool same = !raw.fill && raw.bands.pitch == (size_t)raw.bands.rect.w &&
                (uintptr_t)samples % BUFFER_ALIGNMENT == 0 &&
                ge_resident_is_all_valid(q->io->resident, &raw.bands);
    return same ? samples : NULL;
}

static int bring_resident(const struct queueing *q, const struct ge_raw_tile *raw)
{
    const struct ge_stripe *stripe = q->tile->stripe;
    enum ge_type type = q->io->from->type;
    if (reads_device_array(q))
        return samples_in_place(q, &raw->bands)
                   ? 0
                   : ge_device_array_gather(q->io->resident->host, &raw->bands, NULL, q->lane,
                                            q->err);
    int status = ge_stripe_copy(stripe, &raw->bands, type, false, q->lane, q->err);
    return status ? status : ge_stripe_copy(stripe, &raw->masks, type, false, q->lane, q->err);
}

/* The samples come from the host or from the GPU's stripe, and the outlines from the host. */
static int bring_raw(const struct queueing *q, struct ge_raw_tile raw, char *to)
{
    const char *host = raw.bands.data;
    size_t resident = q->tile->stripe ? raw.outlines_at : 0;
    raw.masks.data = to + ((char *)raw.masks.data - host);
    raw.bands.data = to;
    if (resident && bring_resident(q, &raw))
        return (int)q->err->status;
    return q->backend->copy(q->lane, to + resident, host + resident, raw.bytes - resident, q->err);
}

/* The mask plane with the tile's whole halo, for a scene that has uncounted pixels. */
static struct ge_image wide_mask(const struct queueing *q)
{
    return ge_image_over(q->tile->device + q->at->wide_mask,
                         ge_tile_image(q->tile, q->io->pass->first).rect,
                         q->io->plan->chain->hides_uncounted);
}

static int queue_wide_mask(const struct queueing *q, const struct ge_unpack *bands)
{
    size_t before = (size_t)(bands->out.bands + bands->masks - 1) * (size_t)bands->out.plane;
    struct ge_unpack unpack = {
        .samples = (const char *)bands->samples + before * ge_type_size(bands->type),
        .type = bands->type,
        .out = wide_mask(q),
    };
    return q->backend->unpack(q->lane, &unpack, q->err);
}

static int queue_input(const struct queueing *q)
{
    const struct ge_chain *chain = q->io->plan->chain;
    const struct ge_pass *pass = q->io->pass;
    struct ge_raw_tile raw = ge_tile_raw(q->tile);
    char *samples = q->tile->device + q->at->image[1];
    int status = q->backend->is_host || raw.in_parts ? 0 : bring_raw(q, raw, samples);
    if (status || pass->from == GE_FROM_CARRY)
        return status;
    bool source = pass->from == GE_FROM_SOURCE;
    const struct ge_bounds *bounds = (const struct ge_bounds *)(q->tables + chain->bounds_at);
    const char *in_place = samples_in_place(q, &raw.bands);
    struct ge_unpack unpack = {
        .samples = in_place ? in_place : samples,
        .type = q->io->from->type,
        .masks = raw.masks.planes,
        .nodata = source ? q->tables + chain->nodata_at + q->tile->band : NULL,
        .bounds = raw.fill ? bounds + q->tile->band : NULL,
        .outlines = raw.bytes > raw.outlines_at ? (int32_t *)(samples + raw.outlines_at) : NULL,
        .transform = source ? chain->settings->input.transform : GE_TRANSFORM_NONE,
        .out = ge_tile_image(q->tile, pass->first),
        .masks_out = ge_tile_masks(q->tile, q->tile->device + q->at->masks),
    };
    status = raw.in_parts ? ge_tile_queue_parts(q->tile, &raw, &unpack, q->lane, q->err)
                          : q->backend->unpack(q->lane, &unpack, q->err);
    return status || !chain->hides_uncounted ? status : queue_wide_mask(q, &unpack);
}

static int queue_thumbnail(const struct queueing *q, int which, const struct ge_image *image)
{
    int cell = q->io->plan->thumbnail_cell, status = 0;
    for (int plane = 0; plane < q->io->thumbnails->picture[which].bands && !status; plane++) {
        struct ge_image part =
            ge_tile_thumbnail(q->tile, which, plane, q->tile->device + q->at->thumbnails[which]);
        if (!part.bands)
            continue;
        int band = q->io->thumbnails->band[which][plane] - q->tile->band;
        struct ge_image in = ge_image_view(image, image->rect, band, 1);
        status = q->backend->sample(q->lane, &in, cell, GE_MIN(cell, THUMBNAIL_BOX), &part, q->err);
        size_t offset = (size_t)(plane * part.plane) * sizeof(float);
        if (!status)
            status = download(q, q->at->host_thumbnails[which] + offset, &part);
    }
    return status;
}

static struct ge_call call_of(const struct queueing *q, int index)
{
    struct ge_call call =
        ge_chain_call(q->io->plan->chain, index, q->tile->band, q->lane, q->tables, q->err);
    call.scratch = q->tile->device + q->at->scratch;
    call.scratch_size = q->at->scratch_bytes;
    call.mask = wide_mask(q);
    return call;
}

static int queue_steps(const struct queueing *q)
{
    const struct ge_pass *pass = q->io->pass;
    int status = 0;
    for (int i = pass->first; i < pass->last && !status; i++) {
        struct ge_call call = call_of(q, i);
        struct ge_image in = ge_tile_image(q->tile, i), out = ge_tile_image(q->tile, i + 1);
        if (!q->tile->empty)
            status = ge_step_ops(call.step, q->backend->kind)->run(&call, &in, &out);
        if (!status)
            status = mark(q, MARK_READ + 1 + i - pass->first);
    }
    return status;
}

static int queue_gather(const struct queueing *q)
{
    const struct ge_pass *pass = q->io->pass;
    struct ge_call call = call_of(q, pass->last);
    struct ge_image in = ge_tile_image(q->tile, q->tile->empty ? pass->first : pass->last);
    struct ge_image part = ge_tile_part(q->tile, q->tile->device + q->at->part);
    if (ge_rect_empty(part.rect))
        return 0;
    int status = ge_step_ops(call.step, q->backend->kind)
                     ->gather(&call, pass->reduction, &in, q->tile->rect, &part);
    return status ? status : download(q, q->at->host_part, &part);
}

static int queue_store(const struct queueing *q)
{
    struct ge_image samples = ge_tile_result(q->tile);
    struct ge_image masks = ge_tile_masks(q->tile, q->tile->device + q->at->masks);
    const struct ge_stripe *stripe = q->io->to_stripe;
    if (stripe) {
        struct ge_patch bands = ge_patch_of(&samples, q->tile->band);
        struct ge_patch rest = ge_patch_of(&masks, q->io->to->planes - masks.bands);
        int status = ge_stripe_copy(stripe, &bands, GE_FLOAT32, true, q->lane, q->err);
        return status ? status : ge_stripe_copy(stripe, &rest, GE_FLOAT32, true, q->lane, q->err);
    }
    int status = download(q, q->at->host_image, &samples);
    return status ? status : download(q, q->at->host_masks, &masks);
}

/* Points two images at the alternating means and weights of a carry, and returns what follows. */
static float *split_carry(float *data, struct ge_image *resources, struct ge_image *weights)
{
    int64_t plane = resources->plane;
    resources->data = data;
    resources->plane = 2 * plane;
    *weights = *resources;
    weights->data = data + plane;
    return data + resources->plane * resources->bands;
}

static int queue_output(const struct queueing *q)
{
    const struct ge_chain *chain = q->io->plan->chain;
    char *device = q->tile->device;
    struct ge_pack pack = ge_tile_pack(q->tile);
    if (q->io->pass->from == GE_FROM_CARRY) {
        float *raw = (float *)(device + q->at->image[1]);
        split_carry(split_carry(raw, &pack.samples, &pack.sample_weights), &pack.masks,
                    &pack.mask_weights);
    } else {
        pack.samples = ge_tile_result(q->tile);
        pack.masks.data = (float *)(device + q->at->masks);
        pack.scaling =
            chain->rescale ? q->tables + chain->scaling_at + 2 * (size_t)pack.band : NULL;
        pack.ends = q->tables + chain->ends_at + 2 * (size_t)pack.band;
    }
    pack.carry.data = (float *)(device + q->at->carry);
    pack.scratch = device + q->at->scratch;
    pack.out = q->tile->host + q->at->host_pack;

    if (ge_array_on_device(chain->viewing.array))
        return ge_device_arrays()->scatter(q->lane, &pack, chain->viewing.array, q->err);
    if (ge_chain_scatters(chain, q->backend)) {
        ge_scatter_cpu(&pack, chain->viewing.array);
        return 0;
    }
    int status = q->backend->pack(q->lane, &pack, q->err);
    if (!status && ge_chain_masks_on_host(chain))
        status = download(q, q->at->host_image, &pack.samples);
    return status ? status : download(q, q->at->host_carry, &pack.carry);
}

int ge_tile_queue(const struct ge_tile *tile, struct ge_lane *lane, const float *tables,
                  struct ge_error *err)
{
    const struct ge_pass *pass = tile->io->pass;
    struct queueing q = {tile->io, tile, lane, tables, err, lane->device->backend, &pass->layout};
    struct ge_tile own = *tile;
    own.unpacked = floats_in_place(&q);
    q.tile = &own;
    struct ge_image input = ge_tile_image(&own, pass->first), result = ge_tile_result(&own);
    bool failed = mark(&q, MARK_START) || (!own.unpacked && queue_input(&q)) ||
                  (pass->before && queue_thumbnail(&q, GE_BEFORE, &input)) || mark(&q, MARK_READ) ||
                  queue_steps(&q) || (pass->reduction >= 0 && queue_gather(&q)) ||
                  mark(&q, MARK_GATHERED) || (pass->store && queue_store(&q)) ||
                  (pass->after && queue_thumbnail(&q, GE_AFTER, &result)) ||
                  (pass->output && queue_output(&q)) || mark(&q, MARK_END);
    return failed ? (int)err->status : 0;
}

void ge_tile_time(const struct ge_pass *pass, struct ge_lane *lane, double share,
                  struct ge_device_times *times)
{
    double (*elapsed)(struct ge_lane *, int, int) = lane->device->backend->elapsed;
    double *input = pass->from == GE_FROM_CARRY ? &times->write : &times->read;
    *input += share * elapsed(lane, MARK_START, MARK_READ);
    int at = MARK_READ;
    for (int i = pass->first; i < pass->last; i++, at++)
        times->step[i] += share * elapsed(lane, at, at + 1);
    if (pass->reduction >= 0)
        times->step[pass->last] += share * elapsed(lane, at, MARK_GATHERED);
    times->write += share * elapsed(lane, MARK_GATHERED, MARK_END);
}
