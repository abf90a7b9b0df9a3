/* How the chunks of an input, a TIFF's tiles or strips, are stored: what a reader tells a device
 * that is to decode them. */
#ifndef GE_BASE_CHUNK_CODING_H
#define GE_BASE_CHUNK_CODING_H

#include "base/sample.h"

/* TIFF's numbers. */
enum ge_predictor { GE_PREDICT_NONE = 1, GE_PREDICT_INTEGERS, GE_PREDICT_FLOATS };

/* Decompressed, a chunk is rows of `width` pixels, each of `samples` samples, with no gaps. */
struct ge_chunk_coding {
    enum ge_compress compress; /* Deflate is in zlib's wrapping; LZW is TIFF 6's */
    enum ge_predictor predictor;
    bool big_endian;
    bool tiled;       /* a chunk at the bottom is padded to `height` rows, as a strip need not be */
    int sample_bytes; /* 1, 2 or 4 */
    int samples;      /* of a pixel: 1 where planes are stored apart */
    int width, height;
};

GE_INLINE size_t ge_coded_row_bytes(const struct ge_chunk_coding *coding)
{
    return (size_t)coding->width * (size_t)coding->samples * (size_t)coding->sample_bytes;
}

#endif
