/* Whether GPUs should decode a scene, and how it is cut into stripes for them. Neither can show in
 * a pixel, so this may depend on the number of GPUs and on what else they hold. */
#ifndef GE_SCHEDULER_PLAN_STRIPES_H
#define GE_SCHEDULER_PLAN_STRIPES_H

#include "scheduler/plan/plan.h"
#include "scheduler/store/resident.h"

bool ge_source_suits_device_decoding(const struct ge_source *source);
bool ge_plan_suits_device_decoding(const struct ge_plan *plan, const struct ge_source *source,
                                   enum ge_decoder wanted, int gpus);

struct ge_striping {
    int height, stripes, each_round, gpus;
    size_t bytes;                    /* on each GPU */
    uint8_t gpu[GE_MAX_DEVICE_LIST]; /* for the engine to fill: stripe i goes to gpu[i % gpus] */
};

/* For up to `gpus` GPUs with `room` on each. Returns false if that is too little. */
bool ge_plan_stripes(const struct ge_plan *plan, const struct ge_source *source, int gpus,
                     size_t room, struct ge_striping *striping);

/* The most that the plan's stores take on a GPU at once; 0 if it has none, or they cannot lie
 * there. */
size_t ge_plan_device_store_bytes(const struct ge_plan *plan);

/* The shape of one stripe, with no GPU or memory. */
struct ge_stripe ge_plan_stripe(const struct ge_plan *plan, const struct ge_source *source,
                                int height, int index);

static inline size_t ge_stripe_bytes(const struct ge_stripe *stripe, enum ge_type type)
{
    return stripe->planes.stride * (size_t)stripe->planes.planes * ge_type_size(type);
}

/* The chunks of a layer that a stripe needs, as cells of the layer's grid. They span its width. */
static inline struct ge_rect ge_stripe_chunks(const struct ge_stripe *stripe,
                                              const struct ge_coded_layer *layer)
{
    return ge_rect_cover(stripe->with_halo, layer->coding.width, layer->coding.height);
}

/* The bytes of a chunk that go to the GPU: 0 for one that is left to the host. */
size_t ge_uploaded_bytes(const struct ge_source *source, int layer, int64_t chunk);

#endif
