/* Items of a scene that list something for each band, such as ENVI's "{450, 550, 650}". */
#ifndef GE_IO_META_LISTS_H
#define GE_IO_META_LISTS_H

#include "io/meta.h"

/* Where a band of a scene comes from. */
struct ge_band_origin {
    const struct ge_meta *file;
    int band;
};

/* Whether the item would be wrong for other bands than the `bands` of its file. */
bool ge_item_counts_bands(const struct ge_item *item, int bands);

/* Rewrites the scene's items for its bands, and then its alpha if `count` is one more. A list that
 * only some of the files have is dealt out to their bands. */
void ge_follow_bands(struct ge_meta *scene, const struct ge_meta *first,
                     const struct ge_band_origin *origins, int count);

#endif
