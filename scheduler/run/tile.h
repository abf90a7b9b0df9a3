/* One tile's way through one pass: load it, queue its kernels, deliver what they made. */
#ifndef GE_SCHEDULER_RUN_TILE_H
#define GE_SCHEDULER_RUN_TILE_H

#include "io/write/quicklook.h"
#include "io/writer.h"
#include "kernels/pack/pack.h"
#include "scheduler/plan/plan.h"
#include "scheduler/run/census.h"
#include "scheduler/store/store.h"

enum { GE_BEFORE, GE_AFTER };

struct ge_thumbs {
    struct ge_thumbnail picture[2];
    int origin_x, origin_y; /* the cell that the pictures start with */
    int band[2][3];         /* which of the scene's bands each plane shows */
};

/* What the tiles of a pass read and write. */
struct ge_route {
    const struct ge_plan *plan;
    const struct ge_pass *pass;
    struct ge_store *from, *to; /* `to` takes what is stored or handed on */
    struct ge_image summary;    /* on the host */
    int summary_band;           /* the first band in it */
    struct ge_census *census;   /* if given, it takes the place of the summary */
    struct ge_thumbs *thumbs;
    struct ge_writer *writer;
};

struct ge_tile {
    struct ge_rect rect;
    int band, bands; /* of the scene; a joint step may then change their number */
    char *host;      /* layout.host_bytes */
    char *device;    /* layout.device_bytes; on the CPU, `host` again */
    bool empty;      /* set by load: no sample in it is valid */
};

/* Seconds on the device, by what they were spent on. */
struct ge_spent {
    double read, step[GE_MAX_STEPS], write;
};

int ge_tile_load(const struct ge_route *route, struct ge_tile *tile, struct ge_error *err);

/* `tables` is the chain's array, in the lane's device memory. */
int ge_tile_queue(const struct ge_route *route, const struct ge_tile *tile, struct ge_lane *lane,
                  const float *tables, struct ge_error *err);

/* Once the lane is idle: adds `share` of the tile's times to `spent`. */
void ge_tile_time(const struct ge_pass *pass, struct ge_lane *lane, double share,
                  struct ge_spent *spent);

int ge_tile_deliver(const struct ge_route *route, const struct ge_tile *tile,
                    struct ge_counts *counts, struct ge_error *err);

/* A call of step `index` for the bands from `band`, with no scratch memory yet. */
struct ge_call ge_chain_call(const struct ge_chain *chain, int index, int band,
                             struct ge_lane *lane, const float *tables, struct ge_error *err);

/* The sizes of a tile's packing, with no memory behind them. */
struct ge_pack ge_tile_pack_shape(const struct ge_plan *plan, const struct ge_pass *pass,
                                  const struct ge_tile *tile);

#endif
