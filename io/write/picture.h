/* Encodes one block as a picture, in JPEG or WebP, as TIFF holds them. */
#ifndef GE_IO_WRITE_PICTURE_H
#define GE_IO_WRITE_PICTURE_H

#include "io/writer.h"

#define GE_JPEG_TABLES_BYTES 256

/* `pixels` is a whole block of uint8, and `to` has ge_encode_bound() bytes. These return the
 * encoded size, or 0 without memory. RGB becomes YCbCr, with the colour halved both ways. */
size_t ge_jpeg_encode(const struct ge_writer_spec *spec, const uint8_t *pixels, uint8_t *to);
size_t ge_webp_encode(const struct ge_writer_spec *spec, const uint8_t *pixels, uint8_t *to);

/* The quantisation tables, which the blocks leave out. Returns their size, or 0 without memory. */
size_t ge_jpeg_tables(const struct ge_writer_spec *spec, uint8_t to[GE_JPEG_TABLES_BYTES]);

static inline bool ge_is_ycbcr(const struct ge_writer_spec *spec)
{
    return spec->compress == GE_JPEG && spec->tags->rgb && spec->blocks.bands == 3;
}

#endif
