#include "scheduler/plan/stripes.h"

#include "kernels/decode/decode.h"

#define LEAST_SCENE (2 * GE_MIB) /* decoded; a smaller one is not worth the round trips */
#define THREADS_A_CHUNK                                                                            \
    4 /* as a GPU decodes chunks of several scenes, each about as fast as a thread */
#define ROUND_BYTES GE_GIB /* fills a GPU with chunks, and leaves room for other scenes */

bool ge_source_suits_device_decoding(const struct ge_source *source)
{
    const struct ge_coded_layer *layer;
    int layers = ge_source_coded_layers(source, &layer);
    bool able = layers > 0 && !ge_source_scene(source)->sequential;
    for (int i = 0; i < layers; i++)
        able &= ge_decode_supports(&layer[i].coding);
    return able;
}

bool ge_plan_suits_device_decoding(const struct ge_plan *plan, const struct ge_source *source,
                                   enum ge_decoder wanted, int gpus)
{
    const struct ge_scene *scene = plan->chain->scene;
    if (wanted == GE_DECODER_HOST || !plan->budget.backend->decode ||
        plan->reading == GE_READ_COPY || !ge_source_suits_device_decoding(source))
        return false;
    if (wanted == GE_DECODER_DEVICE)
        return true;
    const struct ge_coded_layer *layer;
    int64_t chunks = 0;
    bool compressed = false;
    for (int i = 0, layers = ge_source_coded_layers(source, &layer); i < layers; i++) {
        chunks += ge_rect_area(
            ge_rect_cover(plan->chain->whole, layer[i].coding.width, layer[i].coding.height));
        compressed |= layer[i].coding.compress != GE_UNCOMPRESSED;
    }
    /* Tiles from the host go to whichever GPU is free. That is better unless decoding is the limit.
     */
    if (gpus > 1 && (!compressed || ge_plan_outlasts_the_host(plan, gpus)))
        return false;
    return ge_chunk_bytes(scene) * (size_t)ge_chunk_count(scene) >= LEAST_SCENE &&
           chunks * gpus * THREADS_A_CHUNK >= plan->budget.threads;
}

size_t ge_uploaded_bytes(const struct ge_source *source, int layer, int64_t chunk)
{
    const struct ge_coded_layer *layers;
    ge_source_coded_layers(source, &layers);
    const struct ge_chunk_coding *coding = &layers[layer].coding;
    /* No codec doubles its input, so such a size is padding or damage. */
    size_t most = 2 * ge_coded_row_bytes(coding) * (size_t)coding->height + GE_KIB;
    size_t size = ge_source_coded_size(source, layer, chunk);
    return size <= most ? size : 0;
}

struct ge_stripe ge_plan_stripe(const struct ge_plan *plan, const struct ge_source *source,
                                int height, int index)
{
    struct ge_rect whole = plan->chain->whole;
    struct ge_stripe stripe = {
        .own = ge_rect_clip((struct ge_rect){0, index * height, whole.w, height}, whole)};
    stripe.with_halo = ge_rect_clip(ge_rect_grow(stripe.own, ge_plan_source_halo(plan)), whole);
    int top = whole.h, bottom = 0;
    const struct ge_coded_layer *layer;
    for (int i = 0, layers = ge_source_coded_layers(source, &layer); i < layers; i++) {
        struct ge_rect chunks = ge_stripe_chunks(&stripe, &layer[i]);
        top = GE_MIN(top, chunks.y * layer[i].coding.height);
        bottom = GE_MAX(bottom, GE_MIN((chunks.y + chunks.h) * layer[i].coding.height, whole.h));
        for (int64_t k = 0; k < ge_rect_area(chunks); k++)
            stripe.coded_bytes +=
                GE_ROUND_UP(ge_uploaded_bytes(source, i, (int64_t)chunks.y * chunks.w + k), 16);
    }
    size_t pitch = (size_t)ge_image_pitch(whole.w);
    stripe.planes = (struct ge_patch){.rect = {0, top, whole.w, bottom - top},
                                      .planes = ge_scene_planes(plan->chain->scene),
                                      .pitch = pitch,
                                      .stride = pitch * (size_t)(bottom - top)};
    return stripe;
}

static size_t largest_stripe(const struct ge_plan *plan, const struct ge_source *source, int height)
{
    size_t most = 0;
    for (int i = 0; i * height < plan->chain->whole.h; i++) {
        struct ge_stripe stripe = ge_plan_stripe(plan, source, height, i);
        size_t bytes = ge_buffer_size(ge_stripe_bytes(&stripe, plan->chain->scene->type)) +
                       ge_buffer_size(stripe.coded_bytes);
        most = GE_MAX(most, bytes);
    }
    return most;
}

/* Each round would be decoded again for every group of bands. */
static bool takes_all_bands_at_once(const struct ge_plan *plan)
{
    int least = plan->survey_bands;
    for (int i = 0; i < plan->passes; i++)
        least = GE_MIN(least, plan->pass[i].bands_at_once);
    return least == plan->chain->scene->bands;
}

bool ge_plan_stripes(const struct ge_plan *plan, const struct ge_source *source, int gpus,
                     size_t room, struct ge_striping *striping)
{
    int whole = plan->chain->whole.h, rows = GE_DIV_UP(whole, plan->tile_h);
    gpus = GE_MIN(gpus, rows);
    /* Several GPUs take rows of tiles in turn, so that all have work as the output goes in order.
     */
    rows = gpus > 1 ? 1 : rows;
    size_t each = largest_stripe(plan, source, rows * plan->tile_h);
    size_t streaming = GE_MIN(room, ROUND_BYTES);
    for (bool fits = each <= room; !fits && rows > 1; fits = each <= streaming) {
        rows = GE_DIV_UP(rows, 2);
        each = largest_stripe(plan, source, rows * plan->tile_h);
    }
    int height = rows * plan->tile_h, stripes = GE_DIV_UP(whole, height);
    size_t on_each = (size_t)GE_DIV_UP(stripes, gpus);
    if (each * on_each > room)
        on_each = GE_MAX(streaming / each, 1);
    *striping = (struct ge_striping){height, stripes, GE_MIN((int)on_each * gpus, stripes), gpus,
                                     .bytes = each * on_each};
    return each <= room && (striping->each_round == stripes || takes_all_bands_at_once(plan));
}

size_t ge_plan_device_store_bytes(const struct ge_plan *plan)
{
    size_t most = 0, before = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (!pass->store)
            continue;
        struct ge_store shape = ge_pass_spill(plan, pass);
        size_t bytes = ge_buffer_size(ge_image_bytes(shape.width, shape.height, shape.planes));
        most = GE_MAX(most, before + bytes);
        before = bytes;
    }
    return plan->budget.backend->copy_rows && !plan->low_h ? most : 0;
}
