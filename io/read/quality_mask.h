/* input.mask: a file of classes or flags, on any grid, that says which of a scene's pixels are
 * masked. It reaches the engine in the scene's mask plane. */
#ifndef GE_IO_READ_QUALITY_MASK_H
#define GE_IO_READ_QUALITY_MASK_H

#include "config/settings.h"
#include "io/read/raster.h"

struct ge_quality_mask {
    struct ge_raster *raster;
    int sample;
    struct ge_intervals values;
    uint64_t bits;
    uint8_t *table;     /* whether each value is masked, for samples of up to 16 bits; or NULL */
    uint8_t masked;     /* what a masked pixel gets in the mask plane */
    double place[6];    /* from the scene's pixels to the mask's, in the form of a transform */
    int unit_w, unit_h; /* chunks of the scene that are smaller would decode it many times over */
    size_t reader_bytes;
};

/* Opens the file that input.mask names. `scene` is the name of a single scene, and NULL for a
 * folder's files. With `among_others`, a glob takes only a mask that is named after the scene. */
int ge_quality_mask_open(struct ge_quality_mask *mask, struct ge_fileset *fileset,
                         const struct ge_input_settings *input, const char *scene,
                         bool among_others, struct ge_error *err);

/* Lays it over the scene's grid, or fails if it does not belong there. */
int ge_quality_mask_place(struct ge_quality_mask *mask, const struct ge_raster *grid,
                          struct ge_warnings *warnings, struct ge_error *err);

/* `plane` has a 0 or a 1 for each pixel of `rect`, in rows of `pitch`. Each 1 that is masked
 * becomes mask->masked. */
int ge_quality_mask_apply(const struct ge_quality_mask *mask, struct ge_reader *reader,
                          struct ge_rect rect, uint8_t *plane, size_t pitch, struct ge_error *err);

#endif
