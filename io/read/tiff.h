/* The TIFF driver's parts. libtiff parses directories and decodes the rarer codecs. */
#ifndef GE_IO_READ_TIFF_H
#define GE_IO_READ_TIFF_H

#include <tiffio.h>

#include "io/read/raster.h"

/* libtiff on a ge_input, with its own position and its own record of what went wrong. */
struct ge_tiff_handle {
    TIFF *tiff;
    const struct ge_input *file;
    uint64_t position;
    uint64_t parsed;       /* bytes of directories read so far */
    uint64_t reach;        /* the end of the last directory, tag or block met so far */
    bool decoding;         /* warnings now mean damage */
    bool read_zeros;       /* the last read gave only zeros */
    struct ge_error io;    /* a failure to read the file or to allocate */
    char first_error[256]; /* libtiff's first error */
};

/* Opens the first directory, but not yet its table of blocks. */
int ge_tiff_handle_open(struct ge_tiff_handle **handle, const struct ge_input *file,
                        struct ge_error *err);
void ge_tiff_handle_close(void *handle);

/* Explains why libtiff failed. */
int ge_tiff_fail(const struct ge_tiff_handle *handle, struct ge_error *err);

enum ge_tiff_method {
    GE_TIFF_DIRECT,    /* uncompressed, Deflate and ZSTD, without libtiff */
    GE_TIFF_LIBRARY,   /* any other codec, a block at a time */
    GE_TIFF_COLOR,     /* libtiff converts to RGBA */
    GE_TIFF_STREAM,    /* giant strips, by io/read/stream.h */
    GE_TIFF_SCANLINES, /* giant strips of other codecs, which libtiff holds whole, still encoded */
};

/* A raster's state. */
struct ge_tiff {
    enum ge_tiff_method method;
    uint64_t directory;
    uint16_t compression, predictor, photometric;
    bool tiled, swapped;
    int block_h, across, down;
    size_t row_bytes;          /* of a block, as it is stored */
    uint64_t *offsets, *sizes; /* a size is 0 for a sparse block */
    struct ge_tiff_cursor {
        struct ge_stream *stream;
        struct ge_tiff_handle *handle;
        uint32_t block;
        int row; /* the next row, within the block */
    } cursor;
};

/* Fails if a block of the current directory lies past the file's end, or in a hole. */
int ge_tiff_check_blocks(struct ge_tiff_handle *handle, const uint64_t *offsets,
                         const uint64_t *sizes, uint32_t count, struct ge_error *err);

/* Fails if blocks are sparse only because the writer stopped. `reach` is of all directories. */
int ge_tiff_check_closed(const struct ge_raster *raster, uint64_t reach, struct ge_error *err);

/* Sets the coordinate system, and whether pixels are points. */
void ge_tiff_read_keys(TIFF *tiff, struct ge_arena *arena, struct ge_geo *geo);

void ge_tiff_read_meta(TIFF *tiff, struct ge_raster *raster, const struct ge_fileset *fileset);

int ge_tiff_read(struct ge_raster *raster, struct ge_reader *reader, struct ge_rect area,
                 int sample, void *out, struct ge_error *err);
void ge_tiff_close(struct ge_raster *raster);

#endif
