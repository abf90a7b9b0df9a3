/* Holds a device's decoding of chunks against that of zlib, libdeflate and libtiff. */
#ifndef GE_TESTS_DECODING_H
#define GE_TESTS_DECODING_H

#include <tiffio.h>

#include "kernels/decode/decode.h"
#include "tests/support/harness.h"

struct stored_chunk {
    uint8_t *data; /* from malloc() */
    size_t size;
    int columns, rows;
    bool valid, decoded; /* the verdicts of the host and of the device */
};

/* Decodes the chunks in one call, from and to places that `random` picks, and frees their data.
 * Fails if the device takes a chunk that the host refuses, gives other samples, or writes outside
 * its planes or its scratch memory. */
void decoding_compare(struct ge_lane *lane, struct harness_case *random,
                      const struct ge_chunk_coding *coding, struct stored_chunk *chunks, int count);

/* A file in memory, open for reading, of one strip in LZW: `data` itself if `raw`, else encoded. */
TIFF *decoding_lzw_file(const struct ge_chunk_coding *coding, const void *data, size_t size,
                        bool raw);

#endif
