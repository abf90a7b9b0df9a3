/* A source's insides: which sample of which raster goes to which of the scene's planes. */
#ifndef GE_IO_READ_STACK_H
#define GE_IO_READ_STACK_H

#include <stdatomic.h>

#include "io/archive/mount.h"
#include "io/read/quality_mask.h"
#include "io/read/raster.h"
#include "io/source.h"

enum ge_pick_use {
    GE_PICK_COPY, /* becomes the plane */
    GE_PICK_MASK, /* hides the pixel where it is not above 0 */
    GE_PICK_KEY,  /* hides the pixel where all such picks equal their `key` */
};

/* A pixel is hidden in the mask's plane, or else by putting nodata into some bands' planes. */
struct ge_pick {
    struct ge_raster *raster;
    int sample;
    int plane, planes;
    enum ge_pick_use use;
    struct ge_conversion conversion;
    float key;
};

static inline bool ge_picks_decode_together(const struct ge_pick *a, const struct ge_pick *b)
{
    return a->raster == b->raster && (a->raster->interleaved || a->sample == b->sample);
}

struct ge_source {
    struct ge_scene scene;
    struct ge_fileset fileset;
    struct ge_mounts mounts;
    struct ge_meta meta;

    int pick_count;
    struct ge_pick *picks; /* one for each band and alpha, then those that hide pixels */
    bool keyed;            /* some pick is a GE_PICK_KEY */

    struct ge_part *parts; /* the scene's */
    bool windowed;
    bool leaves_out_pan;

    struct ge_quality_mask quality; /* has no raster without input.mask */

    int layer_count;
    struct ge_coded_layer *layers;

    struct ge_array array; /* the scene's, if it has one */
    struct ge_rect array_window;

    bool exact; /* rounding a valid sample is an error */

    struct ge_reader_pool readers;
    pthread_mutex_t order_lock; /* held while a sequential raster is read */

    atomic_bool rounded; /* some valid sample has been rounded */
};

/* An empty source, or NULL. */
struct ge_source *ge_source_new(struct ge_warnings *warnings);

/* Fills in the picks, the metadata and all of the scene but its chunks. */
int ge_stack_bands(struct ge_source *source, struct ge_raster *const *rasters, int count,
                   const struct ge_input_settings *input, struct ge_error *err);

/* Chooses the chunk grid. */
void ge_plan_chunks(struct ge_source *source);

/* The first says that a valid sample was rounded. The second fails if that is forbidden. */
void ge_note_rounding(struct ge_source *source, const struct ge_raster *raster);
int ge_check_rounding(const struct ge_source *source, struct ge_error *err);

/* Fills in the coded layers, if the scene has any. */
int ge_list_coded_layers(struct ge_source *source, struct ge_error *err);

/* Announces what the picks will read to their storage. */
void ge_expect_reads(const struct ge_source *source);

#endif
