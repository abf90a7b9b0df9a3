/* From a file's compressed chunks to planes of native samples, all in a device's memory. */
#ifndef GE_KERNELS_DECODE_H
#define GE_KERNELS_DECODE_H

#include "base/chunk_coding.h"
#include "kernels/backend/backend.h"

/* Of one chunk, decompressed. It bounds the time that a hostile stream can take. */
#define GE_DECODE_MAX_BYTES (16 * GE_MIB)

struct ge_coded_chunk {
    const void *data;  /* in device memory, at any alignment; nothing beside it is read */
    size_t size;       /* as stored */
    void *to;          /* receives the top left sample of the first plane */
    int columns, rows; /* the part inside the scene, at least 1 x 1; nothing else is written */
};

/* Any bytes are safe. A chunk that passes has the samples that the host's decoder gives. One that
 * fails leaves anything in its part of the planes, and is for the host to decode or to explain.
 *
 * A multiprocessor works on two chunks at once, so it takes twice as many chunks as the device has
 * multiprocessors to fill it, from one call or from several lanes. */
struct ge_decode {
    struct ge_chunk_coding coding;
    int count;
    const struct ge_coded_chunk *chunks; /* in device or pinned memory */
    uint8_t *failed;                     /* likewise; receives 0 or 1 for each chunk */

    int planes;
    const int32_t *plane_samples; /* which of a pixel's samples each plane gets, in device memory;
                                     NULL for the first ones, in order */
    size_t pitch, plane_stride;   /* in samples. Rows on 16-byte boundaries are the fastest */

    void *scratch; /* device memory, aligned to 256 bytes */
};

/* Whether back ends that have `decode` take chunks of this kind. */
static inline bool ge_decode_supports(const struct ge_chunk_coding *coding)
{
    const int bytes = coding->sample_bytes;
    return coding->compress != GE_ZSTD && (bytes == 1 || bytes == 2 || bytes == 4) &&
           (coding->predictor != GE_PREDICT_FLOATS || bytes == 4) &&
           ge_coded_row_bytes(coding) <= GE_DECODE_MAX_BYTES / (size_t)coding->height;
}

/* Scratch memory for a call with up to `count` chunks. It stops growing once they fill the device.
 */
size_t ge_decode_scratch_cuda(const struct ge_device *device, const struct ge_chunk_coding *coding,
                              int count);
int ge_decode_cuda(struct ge_lane *lane, const struct ge_decode *decode, struct ge_error *err);

#endif
