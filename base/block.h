/* One finished block of the output file: what the kernels make and the writer stores. */
#ifndef GE_BASE_BLOCK_H
#define GE_BASE_BLOCK_H

#include "base/sample.h"

#define GE_MASK_PLANE (-1)

/* How blocks are laid out. A block is always whole: block x block pixels, padded at the edges. */
struct ge_block_format {
    enum ge_type type;
    int block;        /* 256, 512 or 1024 */
    int bands;        /* alpha aside */
    bool alpha;       /* one more sample, after the bands */
    bool mask;        /* separate blocks of one bit a pixel, with no predictor */
    bool interleaved; /* a block holds every sample of its pixels, not one plane */
    bool predictor;   /* TIFF's predictor 2, or 3 for floats */
    bool has_nodata;
    float nodata; /* may be NaN */
};

struct ge_block {
    int level;        /* 0 is full resolution; each next one halves, rounding up */
    int plane;        /* 0 when interleaved, else the band; alpha follows them; or GE_MASK_PLANE */
    int column, row;  /* in blocks of that level */
    const void *data; /* little-endian, predicted */
    size_t size;
    bool encoded; /* `data` is a finished zlib stream, not raw bytes */
};

/* Of the full-resolution samples that were stored: those that are valid, and which of them were
 * clamped to the type, lie at or below their band's black, or at or above its white. */
struct ge_counts {
    uint64_t valid, clipped, black, white;
};

static inline void ge_counts_add(struct ge_counts *sum, struct ge_counts more)
{
    sum->valid += more.valid;
    sum->clipped += more.clipped;
    sum->black += more.black;
    sum->white += more.white;
}

GE_INLINE size_t ge_block_bytes(const struct ge_block_format *format, int plane)
{
    size_t pixels = (size_t)format->block * (size_t)format->block;
    if (plane == GE_MASK_PLANE)
        return pixels / 8;
    size_t samples = format->interleaved ? (size_t)format->bands + format->alpha : 1;
    return pixels * samples * ge_type_size(format->type);
}

/* A side of the scene at an overview level. */
GE_INLINE int ge_level_size(int size, int level)
{
    return ((size - 1) >> level) + 1;
}

#endif
