#include "scheduler/run/tile.h"

#include <limits.h>
#include <string.h>

#include "kernels/pack/unpack.h"
#include "scheduler/fill/fill.h"

#define THUMB_BOX 8 /* pixels averaged each way; more would not show */

/* The marks on the lane: one after each step follows MARK_READ. */
enum { MARK_START, MARK_READ, MARK_GATHERED = MARK_READ + GE_MAX_STEPS + 1, MARK_END };

static int bands_at(const struct ge_route *route, const struct ge_tile *tile, int index)
{
    bool together = ge_pass_together(route->plan, route->pass);
    return together ? ge_chain_bands(route->plan->chain, index) : tile->bands;
}

/* Alpha and mask travel on with the first group of bands. */
static int covers_kept(const struct ge_chain *chain, const struct ge_tile *tile)
{
    return tile->band == 0 ? chain->masks : 0;
}

static struct ge_rect rect_at(const struct ge_route *route, const struct ge_tile *tile, int index)
{
    int halo = ge_pass_halo(route->plan->chain, route->pass, index);
    return ge_rect_clip(ge_rect_grow(tile->rect, halo), route->pass->whole);
}

/* The image that reaches step `index`, on the device. */
static struct ge_image image_at(const struct ge_route *route, const struct ge_tile *tile, int index)
{
    const struct ge_pass *pass = route->pass;
    return ge_image_over(tile->device + pass->layout.image[(index - pass->first) % 2],
                         rect_at(route, tile, index), bands_at(route, tile, index));
}

/* The bands and then the covers as they are read, in the layout of a float image. */
static struct ge_patch raw_patch(const struct ge_route *route, const struct ge_tile *tile,
                                 bool masks)
{
    const struct ge_chain *chain = route->plan->chain;
    const struct ge_pass *pass = route->pass;
    struct ge_image shape = image_at(route, tile, pass->first);
    int each = pass->from == GE_FROM_CARRY ? 2 : 1; /* a mean and a weight */
    int cover_count = pass->from == GE_FROM_SOURCE ? chain->masks : covers_kept(chain, tile);
    size_t skipped = masks ? (size_t)(shape.plane * shape.bands * each) : 0;
    return (struct ge_patch){
        .data = tile->host + pass->layout.host_raw + skipped * ge_type_size(route->from->type),
        .rect = shape.rect,
        .plane = masks ? route->from->planes - chain->masks * each : tile->band * each,
        .planes = (masks ? cover_count : shape.bands) * each,
        .pitch = (size_t)shape.pitch,
        .stride = (size_t)shape.plane,
        .for_device = !route->plan->budget.backend->is_host,
    };
}

static const struct ge_fill *fill_of(const struct ge_route *route)
{
    return route->pass->from == GE_FROM_SOURCE ? route->plan->chain->fill : NULL;
}

/* The bands' outlines follow the samples, and go to the device in the same copy. */
static size_t samples_bytes(const struct ge_route *route, const struct ge_patch *bands,
                            const struct ge_patch *masks)
{
    return bands->stride * (size_t)(bands->planes + masks->planes) *
           ge_type_size(route->from->type);
}

static size_t outlines_length(const struct ge_route *route, const struct ge_patch *bands)
{
    bool outlined = fill_of(route) && fill_of(route)->has_outline;
    return outlined ? ge_outline_length(bands->rect) * (size_t)bands->planes : 0;
}

static void load_outlines(const struct ge_route *route, const struct ge_patch *bands,
                          const struct ge_patch *masks)
{
    int32_t *outline = (int32_t *)((char *)bands->data + samples_bytes(route, bands, masks));
    for (int i = 0; i < bands->planes; i++, outline += ge_outline_length(bands->rect))
        ge_fill_outline(fill_of(route), bands->plane + i, bands->rect, 1, outline);
}

/* Whether a plane has one value all over `rect`, as it has in a collar. */
static bool is_uniform(const struct ge_patch *patch, int plane, struct ge_rect rect,
                       enum ge_type type, float *value)
{
    size_t size = ge_type_size(type), row_bytes = (size_t)rect.w * size;
    const char *first = (const char *)patch->data +
                        size * ((size_t)plane * patch->stride + (size_t)(rect.x - patch->rect.x) +
                                (size_t)(rect.y - patch->rect.y) * patch->pitch);
    *value = ge_sample_at(first, type, 0);
    if (memcmp(first, first + size, row_bytes - size) != 0)
        return false;
    for (int y = 1; y < rect.h; y++)
        if (memcmp(first, first + (size_t)y * patch->pitch * size, row_bytes) != 0)
            return false;
    return true;
}

static bool is_empty(const struct ge_route *route, const struct ge_tile *tile,
                     const struct ge_patch *bands, const struct ge_patch *masks)
{
    const struct ge_chain *chain = route->plan->chain;
    const struct ge_pass *pass = route->pass;
    if (pass->first == pass->last || bands_at(route, tile, pass->last) != bands->planes)
        return false;
    struct ge_rect rect = rect_at(route, tile, pass->last);
    float value;
    for (int i = 0; i < masks->planes; i++)
        if (is_uniform(masks, i, rect, route->from->type, &value) && value == 0)
            return true;
    for (int i = 0; i < bands->planes; i++) {
        float nodata = pass->from == GE_FROM_SOURCE ? chain->scene->nodata[tile->band + i] : NAN;
        if (!is_uniform(bands, i, rect, route->from->type, &value))
            return false;
        bool is_fill =
            fill_of(route) && ge_fill_covers(fill_of(route), tile->band + i, rect, value);
        if (!isnan(value) && value != nodata && !is_fill)
            return false;
    }
    return true;
}

int ge_tile_load(const struct ge_route *route, struct ge_tile *tile, struct ge_error *err)
{
    const struct ge_chain *chain = route->plan->chain;
    const struct ge_pass *pass = route->pass;
    struct ge_patch bands = raw_patch(route, tile, false), masks = raw_patch(route, tile, true);
    /* The tiles to the right and below start to read a halo before this one ends. */
    int halo = ge_pass_halo(chain, pass, pass->first);
    int right = tile->rect.x + tile->rect.w, bottom = tile->rect.y + tile->rect.h;
    bands.spent.x = right < pass->whole.w ? right - halo : INT_MAX;
    bands.spent.y = bottom < pass->whole.h ? bottom - halo : INT_MAX;
    int next_band = tile->band + tile->bands;
    bands.spent.plane = next_band < chain->scene->bands ? next_band : INT_MAX;
    masks.spent = bands.spent;

    int status = route->from->read(route->from, &bands, err);
    if (!status)
        status = route->from->read(route->from, &masks, err);
    if (outlines_length(route, &bands))
        load_outlines(route, &bands, &masks);
    tile->empty = !status && is_empty(route, tile, &bands, &masks);
    return status;
}

struct ge_call ge_chain_call(const struct ge_chain *chain, int index, int band,
                             struct ge_lane *lane, const float *tables, struct ge_error *err)
{
    const struct ge_step *step = &chain->step[index];
    struct ge_call call = {
        .step = step,
        .lane = lane,
        .band = band,
        .constants = tables + chain->constants_at[index],
        .err = err,
    };
    for (int k = 0; k < step->reductions; k++)
        call.table[k] =
            tables + chain->table_at[index][k] + (size_t)band * step->reduction[k].table;
    return call;
}

struct ge_pack ge_tile_pack_shape(const struct ge_plan *plan, const struct ge_pass *pass,
                                  const struct ge_tile *tile)
{
    const struct ge_chain *chain = plan->chain;
    int bands = bands_at(&(struct ge_route){.plan = plan, .pass = pass}, tile, chain->count);
    int masks = covers_kept(chain, tile);
    struct ge_pack pack = {
        .format = chain->format,
        .deflate = plan->deflate,
        .level = pass->level,
        .levels = pass->levels,
        .band = tile->band,
        .samples = ge_image_over(NULL, tile->rect, bands),
        .masks = ge_image_over(NULL, tile->rect, masks),
        .alpha_gain = 1,
    };
    if (ge_chain_scales_alpha(chain))
        pack.alpha_gain = ge_type_max(chain->format.type) / chain->opaque;
    if (pass->carry)
        pack.carry =
            ge_image_over(NULL, ge_rect_cells(tile->rect, 1 << pass->levels), 2 * (bands + masks));
    return pack;
}

/* What is being queued, and where. */
struct queueing {
    const struct ge_route *route;
    const struct ge_tile *tile;
    struct ge_lane *lane;
    const float *tables;
    struct ge_error *err;
    const struct ge_backend *backend;
    const struct ge_layout *at;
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

static struct ge_image covers_in(const struct ge_route *route, const struct ge_tile *tile,
                                 char *data)
{
    return ge_image_over(data, tile->rect, covers_kept(route->plan->chain, tile));
}

static int queue_input(const struct queueing *q)
{
    const struct ge_route *route = q->route;
    const struct ge_chain *chain = route->plan->chain;
    const struct ge_pass *pass = route->pass;
    struct ge_patch bands = raw_patch(route, q->tile, false),
                    masks = raw_patch(route, q->tile, true);
    char *raw = q->tile->device + q->at->image[1];
    size_t samples = samples_bytes(route, &bands, &masks);
    size_t bytes = samples + sizeof(int32_t) * outlines_length(route, &bands);
    int status =
        q->backend->is_host ? 0 : q->backend->copy(q->lane, raw, bands.data, bytes, q->err);
    if (status || pass->from == GE_FROM_CARRY)
        return status;
    bool source = pass->from == GE_FROM_SOURCE;
    const struct ge_bounds *bounds = (const struct ge_bounds *)(q->tables + chain->bounds_at);
    struct ge_unpack unpack = {
        .samples = raw,
        .type = route->from->type,
        .masks = masks.planes,
        .nodata = source ? q->tables + chain->nodata_at + q->tile->band : NULL,
        .bounds = fill_of(route) ? bounds + q->tile->band : NULL,
        .outlines = bytes > samples ? (const int32_t *)(raw + samples) : NULL,
        .transform = source ? chain->settings->input.transform : GE_TRANSFORM_NONE,
        .out = image_at(route, q->tile, pass->first),
        .masks_out = covers_in(route, q->tile, q->tile->device + q->at->masks),
    };
    return q->backend->unpack(q->lane, &unpack, q->err);
}

/* A thumbnail's plane for this tile, in `data`. It has no bands if another tile brings that one. */
static struct ge_image thumb_part(const struct ge_route *route, const struct ge_tile *tile,
                                  int which, int plane, char *data)
{
    const struct ge_chain *chain = route->plan->chain;
    struct ge_image all =
        ge_image_over(data, ge_rect_cells(tile->rect, route->plan->thumb_cell), 3);
    int band = route->thumbs->band[which][plane] - tile->band;
    bool here = band >= 0 && band < bands_at(route, tile, which == GE_BEFORE ? 0 : chain->count);
    return ge_image_view(&all, all.rect, plane, here && !ge_rect_empty(all.rect));
}

static int queue_thumbnail(const struct queueing *q, int which, const struct ge_image *image)
{
    int cell = q->route->plan->thumb_cell, status = 0;
    for (int plane = 0; plane < q->route->thumbs->picture[which].bands && !status; plane++) {
        struct ge_image part =
            thumb_part(q->route, q->tile, which, plane, q->tile->device + q->at->thumbs[which]);
        if (!part.bands)
            continue;
        int band = q->route->thumbs->band[which][plane] - q->tile->band;
        struct ge_image in = ge_image_view(image, image->rect, band, 1);
        status = q->backend->sample(q->lane, &in, cell, GE_MIN(cell, THUMB_BOX), &part, q->err);
        size_t offset = (size_t)(plane * part.plane) * sizeof(float);
        if (!status)
            status = download(q, q->at->host_thumbs[which] + offset, &part);
    }
    return status;
}

static struct ge_call call_of(const struct queueing *q, int index)
{
    struct ge_call call =
        ge_chain_call(q->route->plan->chain, index, q->tile->band, q->lane, q->tables, q->err);
    call.scratch = q->tile->device + q->at->scratch;
    call.scratch_size = q->at->scratch_bytes;
    return call;
}

/* What the steps leave. Invalid samples stay invalid, so an empty tile is its own result. */
static struct ge_image result_of(const struct ge_route *route, const struct ge_tile *tile)
{
    return image_at(route, tile, tile->empty ? route->pass->first : route->pass->last);
}

static int queue_steps(const struct queueing *q)
{
    const struct ge_pass *pass = q->route->pass;
    int status = 0;
    for (int i = pass->first; i < pass->last && !status; i++) {
        struct ge_call call = call_of(q, i);
        struct ge_image in = image_at(q->route, q->tile, i),
                        out = image_at(q->route, q->tile, i + 1);
        if (!q->tile->empty)
            status = call.step->stage->ops[q->backend->kind]->run(&call, &in, &out);
        if (!status)
            status = mark(q, MARK_READ + 1 + i - pass->first);
    }
    return status;
}

static struct ge_image part_in(const struct ge_route *route, const struct ge_tile *tile, char *data)
{
    const struct ge_chain *chain = route->plan->chain;
    const struct ge_step *step = &chain->step[route->pass->last];
    const struct ge_reduction *reduction = &step->reduction[route->pass->reduction];
    int signals = ge_step_signals(step, bands_at(route, tile, route->pass->last));
    return ge_image_over(data, ge_step_cells(step, route->pass->reduction, tile->rect),
                         signals * reduction->channels);
}

static int queue_gather(const struct queueing *q)
{
    struct ge_call call = call_of(q, q->route->pass->last);
    struct ge_image in = result_of(q->route, q->tile);
    struct ge_image part = part_in(q->route, q->tile, q->tile->device + q->at->part);
    if (ge_rect_empty(part.rect))
        return 0;
    int status = call.step->stage->ops[q->backend->kind]->gather(&call, q->route->pass->reduction,
                                                                 &in, q->tile->rect, &part);
    return status ? status : download(q, q->at->host_part, &part);
}

static struct ge_image tile_of_result(const struct ge_route *route, const struct ge_tile *tile)
{
    struct ge_image result = result_of(route, tile);
    return ge_image_view(&result, tile->rect, 0, result.bands);
}

static int queue_store(const struct queueing *q)
{
    struct ge_image samples = tile_of_result(q->route, q->tile);
    struct ge_image masks = covers_in(q->route, q->tile, q->tile->device + q->at->masks);
    int status = download(q, q->at->host_image, &samples);
    return status ? status : download(q, q->at->host_masks, &masks);
}

/* Points two images at the alternating means and weights of a carry, and returns what follows. */
static float *split_carry(float *data, struct ge_image *means, struct ge_image *weights)
{
    int64_t plane = means->plane;
    means->data = data;
    means->plane = 2 * plane;
    *weights = *means;
    weights->data = data + plane;
    return data + means->plane * means->bands;
}

static int queue_output(const struct queueing *q)
{
    const struct ge_route *route = q->route;
    const struct ge_chain *chain = route->plan->chain;
    char *device = q->tile->device;
    struct ge_pack pack = ge_tile_pack_shape(route->plan, route->pass, q->tile);
    if (route->pass->from == GE_FROM_CARRY) {
        float *raw = (float *)(device + q->at->image[1]);
        split_carry(split_carry(raw, &pack.samples, &pack.sample_weights), &pack.masks,
                    &pack.mask_weights);
    } else {
        pack.samples = tile_of_result(route, q->tile);
        pack.masks.data = (float *)(device + q->at->masks);
        pack.scaling =
            chain->rescale ? q->tables + chain->scaling_at + 2 * (size_t)pack.band : NULL;
        pack.ends = q->tables + chain->ends_at + 2 * (size_t)pack.band;
    }
    pack.carry.data = (float *)(device + q->at->carry);
    pack.scratch = device + q->at->scratch;
    pack.out = q->tile->host + q->at->host_pack;

    int status = q->backend->pack(q->lane, &pack, q->err);
    return status ? status : download(q, q->at->host_carry, &pack.carry);
}

int ge_tile_queue(const struct ge_route *route, const struct ge_tile *tile, struct ge_lane *lane,
                  const float *tables, struct ge_error *err)
{
    const struct ge_pass *pass = route->pass;
    struct queueing q = {route, tile, lane, tables, err, lane->device->backend, &pass->layout};
    struct ge_image input = image_at(route, tile, pass->first),
                    result = tile_of_result(route, tile);
    bool failed = mark(&q, MARK_START) || queue_input(&q) ||
                  (pass->before && queue_thumbnail(&q, GE_BEFORE, &input)) || mark(&q, MARK_READ) ||
                  queue_steps(&q) || (pass->reduction >= 0 && queue_gather(&q)) ||
                  mark(&q, MARK_GATHERED) || (pass->store && queue_store(&q)) ||
                  (pass->after && queue_thumbnail(&q, GE_AFTER, &result)) ||
                  (pass->output && queue_output(&q)) || mark(&q, MARK_END);
    return failed ? (int)err->status : 0;
}

void ge_tile_time(const struct ge_pass *pass, struct ge_lane *lane, double share,
                  struct ge_spent *spent)
{
    double (*elapsed)(struct ge_lane *, int, int) = lane->device->backend->elapsed;
    double *input = pass->from == GE_FROM_CARRY ? &spent->write : &spent->read;
    *input += share * elapsed(lane, MARK_START, MARK_READ);
    int at = MARK_READ;
    for (int i = pass->first; i < pass->last; i++, at++)
        spent->step[i] += share * elapsed(lane, at, at + 1);
    if (pass->reduction >= 0)
        spent->step[pass->last] += share * elapsed(lane, at, MARK_GATHERED);
    spent->write += share * elapsed(lane, MARK_GATHERED, MARK_END);
}

static struct ge_patch patch_of(const struct ge_image *image, int plane)
{
    return (struct ge_patch){.data = image->data,
                             .rect = image->rect,
                             .plane = plane,
                             .planes = image->bands,
                             .pitch = (size_t)image->pitch,
                             .stride = (size_t)image->plane};
}

static void deliver_thumbnail(const struct ge_route *route, const struct ge_tile *tile, int which)
{
    const struct ge_thumbnail *picture = &route->thumbs->picture[which];
    struct ge_image whole = {
        picture->samples,
        {route->thumbs->origin_x, route->thumbs->origin_y, picture->width, picture->height},
        picture->bands,
        picture->width,
        (int64_t)picture->width * picture->height};
    struct ge_patch to = patch_of(&whole, 0);
    for (int plane = 0; plane < picture->bands; plane++) {
        char *data = tile->host + route->pass->layout.host_thumbs[which];
        struct ge_image part = thumb_part(route, tile, which, plane, data);
        struct ge_patch from = patch_of(&part, plane);
        ge_patch_copy(&to, &from, GE_FLOAT32);
    }
}

static void deliver_part(const struct ge_route *route, const struct ge_tile *tile)
{
    const struct ge_step *step = &route->plan->chain->step[route->pass->last];
    int channels = step->reduction[route->pass->reduction].channels;
    struct ge_image part = part_in(route, tile, tile->host + route->pass->layout.host_part);
    if (route->census) {
        ge_census_add(route->census, tile->band * channels, &part);
        return;
    }
    struct ge_patch to = patch_of(&route->summary, route->summary_band * channels);
    struct ge_patch from = patch_of(&part, tile->band * channels);
    ge_patch_copy(&to, &from, GE_FLOAT32);
}

/* A spill holds `each` planes for every band, and then for every cover. */
static int spill(const struct ge_route *route, const struct ge_tile *tile,
                 const struct ge_image *samples, const struct ge_image *masks, int each,
                 struct ge_error *err)
{
    struct ge_store *to = route->to;
    struct ge_patch first = patch_of(samples, tile->band * each);
    struct ge_patch second = patch_of(masks, to->planes - route->plan->chain->masks * each);
    int status = to->write(to, &first, err);
    return status ? status : to->write(to, &second, err);
}

static int deliver_store(const struct ge_route *route, const struct ge_tile *tile,
                         struct ge_error *err)
{
    const struct ge_layout *at = &route->pass->layout;
    struct ge_image masks = covers_in(route, tile, tile->host + at->host_masks);
    int bands = bands_at(route, tile, route->pass->last);
    struct ge_image samples = route->plan->budget.backend->is_host
                                  ? tile_of_result(route, tile)
                                  : ge_image_over(tile->host + at->host_image, tile->rect, bands);
    return spill(route, tile, &samples, &masks, 1, err);
}

static int deliver_output(const struct ge_route *route, const struct ge_tile *tile,
                          struct ge_counts *counts, struct ge_error *err)
{
    const struct ge_layout *at = &route->pass->layout;
    struct ge_pack pack = ge_tile_pack_shape(route->plan, route->pass, tile);
    struct ge_block *blocks = (struct ge_block *)(tile->host + at->host_blocks);
    pack.out = tile->host + at->host_pack;
    *counts = ge_pack_blocks(&pack, blocks);
    int status = ge_writer_put(route->writer, blocks, ge_pack_block_count(&pack), err);
    if (status || !route->pass->carry)
        return status;
    pack.carry.data = (float *)(tile->host + at->host_carry);
    int planes = 2 * pack.samples.bands;
    struct ge_image samples = ge_image_view(&pack.carry, pack.carry.rect, 0, planes);
    struct ge_image masks =
        ge_image_view(&pack.carry, pack.carry.rect, planes, pack.carry.bands - planes);
    return spill(route, tile, &samples, &masks, 2, err);
}

int ge_tile_deliver(const struct ge_route *route, const struct ge_tile *tile,
                    struct ge_counts *counts, struct ge_error *err)
{
    const struct ge_pass *pass = route->pass;
    *counts = (struct ge_counts){0};
    if (pass->before)
        deliver_thumbnail(route, tile, GE_BEFORE);
    if (pass->after)
        deliver_thumbnail(route, tile, GE_AFTER);
    if (pass->reduction >= 0)
        deliver_part(route, tile);
    if (pass->store)
        return deliver_store(route, tile, err);
    return pass->output ? deliver_output(route, tile, counts, err) : 0;
}
