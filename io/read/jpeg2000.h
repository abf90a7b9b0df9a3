/* Finds the tiles of a lossless JPEG 2000 file, and hands them one by one to another decoder.
 * GDAL reads its metadata, and decodes or explains whatever is unusual or damaged. */
#ifndef GE_IO_READ_JPEG2000_H
#define GE_IO_READ_JPEG2000_H

#include "io/read/raster.h"

struct ge_jpeg2000_index {
    const struct ge_input *file;
    int width, height, tile_w, tile_h, components, tiles;
    struct ge_coding coding;
    uint8_t *header; /* the main header, without its tables of lengths */
    size_t header_size;
    struct ge_tile_part {
        uint64_t offset;
        uint32_t size;
        struct ge_tile_part *earlier;
    } * *last_part; /* for each tile */
};

/* Returns an index in the arena, or NULL for a file that is not plainly of this kind. */
const struct ge_jpeg2000_index *ge_jpeg2000_index(const struct ge_input *file,
                                                  struct ge_arena *arena);

/* Whether GDAL presents the file as just these tiles and samples. */
bool ge_jpeg2000_matches(const struct ge_jpeg2000_index *index, const struct ge_raster *raster);

/* Like a raster's `read`. Returns whether every tile of the area was decoded. */
bool ge_jpeg2000_read(const struct ge_jpeg2000_index *index,
                      const struct ge_jpeg2000_offload *offload, struct ge_read_buffer *buffer,
                      struct ge_rect area, void *out);

#endif
