/* A decoded scene in the memory of GPUs, in stripes of whole rows. A stripe has the halo of its own
 * tiles, so no pixel passes between GPUs. If not all stripes fit, they take turns, in rounds.
 *
 * As a store it downloads what it holds, and leaves the rest to the host's decoder. So a stripe
 * that is lost with its GPU costs only time. */
#ifndef GE_SCHEDULER_STORE_RESIDENT_H
#define GE_SCHEDULER_STORE_RESIDENT_H

#include <stdatomic.h>

#include "kernels/survey/extremes.h"
#include "scheduler/store/buffers.h"
#include "scheduler/store/store.h"

#define GE_RESIDENT_CHUNK 512 /* the side of a piece that is worth a round trip to a GPU */

/* Lets any host thread read from one GPU. The lane and the buffer are made on first use. */
struct ge_downloader {
    pthread_mutex_t lock;
    const struct ge_device *device;
    atomic_bool retired; /* the GPU's memory can no longer be trusted */
    struct ge_lane lane;
    void *pinned;
};

void ge_downloader_init(struct ge_downloader *downloader, const struct ge_device *device);
void ge_downloader_trim(struct ge_downloader *downloader); /* frees the buffer */
void ge_downloader_destroy(struct ge_downloader *downloader);

#define GE_DOWNLOADER_BYTES (GE_MAX_SIDE * sizeof(float)) /* pinned; they hold any row */

/* Between these a thread has the lane and the buffer. End also after a failure. */
int ge_downloader_begin(struct ge_downloader *downloader, struct ge_error *err);
void ge_downloader_end(struct ge_downloader *downloader);

/* Waits for the lane, also if queueing failed with `status`. Returns the first failure. */
int ge_downloader_wait(struct ge_downloader *downloader, int status, struct ge_error *err);

struct ge_stripe {
    struct ge_rect own, with_halo;
    struct ge_patch
        planes;         /* in `memory`: all rows of the file's chunks that `with_halo` touches */
    size_t coded_bytes; /* of those chunks */
    int gpu;
    struct ge_downloader *downloader;
    struct ge_buffer memory, coded; /* on the GPU; the second only until it is decoded */
    atomic_bool lost;               /* in this round, the GPU had no room or has failed */
    atomic_bool has_squares;        /* those of `own` are known */
};

struct ge_resident {
    struct ge_store store;
    struct ge_store *host;
    int stripes, each_round;
    struct ge_stripe *stripe;
    int first, end; /* the stripes of the round that is on the GPUs */
    struct ge_square *squares;
};

/* Takes over `stripe`, which came from malloc, also on failure. `host` stays the caller's. */
int ge_resident_open(struct ge_resident **resident, const struct ge_store *shape,
                     struct ge_store *host, struct ge_stripe *stripe, int stripes, int each_round,
                     struct ge_error *err);

/* Gives back the memory of the round that is on the GPUs. */
void ge_resident_drop_round(struct ge_resident *resident);

/* A stripe that holds all of `rect` now, or NULL. */
struct ge_stripe *ge_resident_find(const struct ge_resident *resident, struct ge_rect rect);

/* Queues a copy of all that `patch` covers, out of a stripe or into it. */
int ge_stripe_copy(const struct ge_stripe *stripe, const struct ge_patch *patch, enum ge_type type,
                   bool into, struct ge_lane *lane, struct ge_error *err);

/* The square of a plane that has this pixel. Those to its right and below it follow. */
struct ge_square *ge_resident_square(const struct ge_resident *resident, int plane, int x, int y);

/* Whether the squares show that `patch` covers only finite samples that are not nodata. */
bool ge_resident_is_all_valid(const struct ge_resident *resident, const struct ge_patch *patch);

static inline bool ge_resident_has_squares(const struct ge_resident *resident, int y)
{
    return resident->stripe[y / resident->stripe->own.h].has_squares;
}

#endif
