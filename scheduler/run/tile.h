/* One tile's way through one pass: load it, queue its kernels, deliver what they made. */
#ifndef GE_SCHEDULER_RUN_TILE_H
#define GE_SCHEDULER_RUN_TILE_H

#include "io/write/quicklook.h"
#include "scheduler/plan/plan.h"
#include "scheduler/run/census.h"
#include "scheduler/store/resident.h"

struct ge_thumbnails {
    struct ge_thumbnail picture[2];
    int origin_x, origin_y; /* the cell that the pictures start with */
    int band[2][3];         /* which of the scene's bands each plane shows */
};

/* What the tiles of a pass read and write. */
struct ge_pass_io {
    const struct ge_plan *plan;
    const struct ge_pass *pass;
    struct ge_store *from, *to;         /* `to` takes what is stored or handed on */
    const struct ge_resident *resident; /* `from` again, if that is on GPUs */
    const struct ge_stripe *to_stripe;  /* all of `to`, if that is on the job's GPU */
    struct ge_image summary;            /* on the host */
    int summary_band;                   /* the first band in it */
    struct ge_census *census;           /* if given, it takes the place of the summary */
    struct ge_thumbnails *thumbnails;
    struct ge_writer *writer;
};

struct ge_tile {
    const struct ge_pass_io *io;
    struct ge_rect rect;
    int band, bands;                /* of the scene; a joint step may then change their number */
    char *host;                     /* layout.host_bytes */
    char *device;                   /* layout.device_bytes; on the CPU, `host` again */
    const struct ge_stripe *stripe; /* has the tile's samples on its GPU; NULL if load reads them */
    bool empty;                     /* set by load: no sample in it is valid */
    const void *unpacked;           /* its first image, where a caller's array is that already */
};

/* Seconds on the device, by what they were spent on. */
struct ge_device_times {
    double read, step[GE_MAX_STEPS], write;
};

int ge_tile_load(struct ge_tile *tile, struct ge_error *err);

/* `tables` is the chain's array, in the lane's device memory. */
int ge_tile_queue(const struct ge_tile *tile, struct ge_lane *lane, const float *tables,
                  struct ge_error *err);

/* Once the lane is idle: adds `share` of the tile's times to `times`. */
void ge_tile_time(const struct ge_pass *pass, struct ge_lane *lane, double share,
                  struct ge_device_times *times);

int ge_tile_deliver(const struct ge_tile *tile, struct ge_counts *counts, struct ge_error *err);

/* Where a tile's data lie, for the three steps above. `index` is that of the step they reach. */
int ge_tile_bands(const struct ge_tile *tile, int index);
struct ge_image ge_tile_image(const struct ge_tile *tile, int index); /* on the device */

/* The samples as they are read, in the layout of a float image. */
struct ge_raw_tile {
    struct ge_patch bands, masks;
    const struct ge_fill *fill; /* to leave out; may be NULL */
    size_t outlines_at, bytes;  /* the bands' outlines follow the samples, if the fill has any */
    bool in_parts;              /* the scene has resampled bands: see ge_tile_next_part() */
};

struct ge_raw_tile ge_tile_raw(const struct ge_tile *tile);

/* A tile's bands of one part of the scene. */
struct ge_raw_part {
    struct ge_patch samples; /* on their own grid, if they are resampled */
    struct ge_placement placement;
    bool masked;        /* a plane follows the samples: the scene's mask at their centres */
    size_t outlines_at; /* in the raw tile, of resampled bands; 0 for none */
    size_t end;         /* of the raw tile, with the parts so far */
};

/* Steps on from a zeroed part, and returns false after the last. */
bool ge_tile_next_part(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                       struct ge_raw_part *part);
int ge_tile_load_parts(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                       struct ge_error *err);

/* Uploads, unpacks and resamples. `all` would unpack the tile if it were on one grid. */
int ge_tile_queue_parts(const struct ge_tile *tile, const struct ge_raw_tile *raw,
                        const struct ge_unpack *all, struct ge_lane *lane, struct ge_error *err);

/* What the steps leave on the device, without its halo. */
struct ge_image ge_tile_result(const struct ge_tile *tile);

/* Images over `data`: alpha and mask, which travel on with the first group of bands; the tile's
 * part of a summary; and its part of a thumbnail's plane, with no bands if another tile brings
 * that. */
struct ge_image ge_tile_masks(const struct ge_tile *tile, char *data);
struct ge_image ge_tile_part(const struct ge_tile *tile, char *data);
struct ge_image ge_tile_thumbnail(const struct ge_tile *tile, int which, int plane, char *data);

static inline struct ge_patch ge_patch_of(const struct ge_image *image, int plane)
{
    return (struct ge_patch){.data = image->data,
                             .rect = image->rect,
                             .plane = plane,
                             .planes = image->bands,
                             .pitch = (size_t)image->pitch,
                             .stride = (size_t)image->plane};
}

struct ge_pack ge_tile_pack(const struct ge_tile *tile);

#endif
