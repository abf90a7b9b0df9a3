/* Random chunks as real encoders make them, and damage to them. */
#ifndef GE_TESTS_STREAMS_H
#define GE_TESTS_STREAMS_H

#include "tests/support/decoding.h"

/* A small chunk of any kind but its compression. */
struct ge_chunk_coding streams_draw_coding(struct harness_case *random, enum ge_compress compress,
                                           int most_bytes);

enum byte_texture {
    TEXTURE_GROUND,
    TEXTURE_CONSTANT,
    TEXTURE_NOISE,
    TEXTURE_PATTERN,
    TEXTURE_MIXED
};

/* In new memory. */
uint8_t *streams_draw_bytes(struct harness_case *random, enum byte_texture texture, size_t size);

/* The encoders of ordinary streams. Those before ENCODER_LIBTIFF make Deflate. */
enum stream_encoder {
    ENCODER_ZLIB,
    ENCODER_ZLIB_STORED,
    ENCODER_ZLIB_FIXED,
    ENCODER_ZLIB_HUFFMAN,
    ENCODER_ZLIB_RUNS,
    ENCODER_ZLIB_TINY_BLOCKS,
    ENCODER_ZLIB_FLUSHED,
    ENCODER_LIBDEFLATE,
    ENCODER_ISAL,
    ENCODER_LIBTIFF,
    ENCODER_OWN_LZW,
    ENCODER_NONE,
    STREAM_ENCODERS
};

enum ge_compress streams_compress(enum stream_encoder encoder);

/* Only compresses: the predictor and byte order are whatever a decoder is told. */
struct stored_chunk streams_encode(struct harness_case *random, enum stream_encoder encoder,
                                   const uint8_t *bytes, size_t size);

/* A whole chunk, or one at the scene's edge. */
struct stored_chunk streams_draw_chunk(struct harness_case *random, enum stream_encoder encoder,
                                       enum byte_texture texture,
                                       const struct ge_chunk_coding *coding);

/* Flips, overwrites, moves or cuts some of its bytes. */
void streams_damage(struct harness_case *random, struct stored_chunk *chunk);

#endif
