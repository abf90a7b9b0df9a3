/* Packs whole scenes on any back end, and reads the blocks back as a TIFF reader would. */
#ifndef GE_TESTS_PACKING_H
#define GE_TESTS_PACKING_H

#include "kernels/pack/pack.h"

struct packing {
    struct ge_block_format format;
    int width, height;
    float *planes; /* dense: the bands, then alpha and the mask as the format has them */
    const float *scaling;
    const float *ends;
    float alpha_gain;
    int levels;      /* levels in all */
    int tile_levels; /* levels to a call; the rest go through carries. 0: all at once */
    bool by_band;    /* a call for each band, the last with alpha and the mask */
    bool deflate, nearest;
};

struct packed {
    int count;
    struct ge_block *blocks; /* raw, each in memory of its own */
    struct ge_counts counts;
    size_t stored_bytes; /* as the blocks came */
};

/* Streams must decode alike with zlib and libdeflate, and calls must stay within their buffers. */
struct packed packing_run(struct ge_lane *lane, const struct packing *packing);
void packed_free(struct packed *packed);

/* One plane of a level, counted as in packing.planes, in new memory. */
float *packed_plane(const struct packing *packing, const struct packed *packed, int level,
                    int plane);

#endif
