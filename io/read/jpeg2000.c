#include "io/read/jpeg2000.h"

#include <string.h>

#define MOST_BOXES 64
#define MOST_SEGMENTS 256
#define MOST_HEADER (4 * GE_KIB)
#define MOST_TILES 4096 /* each tile's codestream names all the others */
#define MOST_PARTS 65536
#define MOST_COMPONENTS 4

/* Markers, as ISO/IEC 15444-1 names them. */
enum {
    SOC = 0xff4f,
    SIZ = 0xff51,
    COD,
    TLM = 0xff55,
    PLM = 0xff57,
    QCD = 0xff5c,
    QCC,
    COM = 0xff64,
    SOT = 0xff90,
    SOD = 0xff93,
    EOC = 0xffd9
};
enum {
    SOT_BYTES = 12,
    EMPTY_PART_BYTES = SOT_BYTES + 2,
    SIZ_BYTES = 40,
    COD_BYTES = 14,
    REVERSIBLE = 1
};

static bool fetch(const struct ge_input *file, void *to, size_t size, uint64_t offset)
{
    struct ge_error ignored;
    return !ge_input_read(file, to, size, offset, &ignored);
}

/* Moves `at` to the start of the codestream, which is the file's own or a box's. */
static bool find_codestream(const struct ge_input *file, uint64_t *at)
{
    uint8_t box[16];
    for (int i = 0; i < MOST_BOXES && fetch(file, box, sizeof box, *at); i++) {
        if (ge_big_endian(box, 2) == SOC)
            return true;
        uint64_t length = ge_big_endian(box, 4);
        bool wide = length == 1;
        *at += !memcmp(box + 4, "jp2c", 4) ? (wide ? 16 : 8)
               : wide                      ? ge_big_endian(box + 8, 8)
                                           : length;
    }
    return false;
}

/* Takes a grid from the origin, whose components are all alike and at full resolution. */
static bool take_size(struct ge_jpeg2000_index *index, const uint8_t *siz, size_t size)
{
    uint64_t field[8];
    if (size < SIZ_BYTES + 3)
        return false;
    for (size_t i = 0; i < 8; i++)
        field[i] = ge_big_endian(siz + 6 + 4 * i, 4);
    uint64_t components = ge_big_endian(siz + SIZ_BYTES - 2, 2);
    for (size_t i = 0; i < 8; i++)
        if (i & 2 ? field[i] != 0 : field[i] < 1 || field[i] > GE_MAX_SIDE)
            return false;
    if (components > MOST_COMPONENTS || size != SIZ_BYTES + 3 * components)
        return false;
    const uint8_t *first = siz + SIZ_BYTES;
    for (const uint8_t *component = first; component < siz + size; component += 3)
        if (component[0] != first[0] || component[1] != 1 || component[2] != 1)
            return false;
    uint64_t tiles = GE_DIV_UP(field[0], field[4]) * GE_DIV_UP(field[1], field[5]);
    index->width = (int)field[0];
    index->height = (int)field[1];
    index->tile_w = (int)GE_MIN(field[4], field[0]);
    index->tile_h = (int)GE_MIN(field[5], field[1]);
    index->components = (int)components;
    index->coding =
        (struct ge_coding){first[0] & 0x80 ? GE_SIGNED : GE_UNSIGNED, (first[0] & 0x7f) + 1};
    index->tiles = tiles <= MOST_TILES ? (int)tiles : 0;
    return index->tiles && index->coding.bits <= 16 &&
           (uint64_t)index->tile_w * (uint64_t)index->tile_h * components <=
               GE_JPEG2000_MAX_SAMPLES;
}

/* Moves `at` from the codestream's start to its first tile. */
static bool read_header(struct ge_jpeg2000_index *index, uint64_t *at)
{
    bool reversible = false;
    uint8_t head[4];
    size_t size = index->header_size = 2;
    if (!fetch(index->file, index->header, size, *at))
        return false;
    for (int i = 0; i < MOST_SEGMENTS && fetch(index->file, head, sizeof head, *at += size); i++) {
        uint64_t marker = ge_big_endian(head, 2);
        size = 2 + ge_big_endian(head + 2, 2);
        if ((marker == SIZ) != (i == 0))
            return false;
        if (marker == SOT)
            return reversible;
        if (marker == TLM || marker == PLM || marker == COM)
            continue;
        uint8_t *segment = index->header + index->header_size;
        if (size > MOST_HEADER - index->header_size || !fetch(index->file, segment, size, *at))
            return false;
        index->header_size += size;
        if (marker == COD)
            reversible = size >= COD_BYTES && segment[COD_BYTES - 1] == REVERSIBLE;
        else if (marker == SIZ ? !take_size(index, segment, size) : marker != QCD && marker != QCC)
            return false;
    }
    return false;
}

/* Returns whether the parts run end to end up to the last marker, and every tile has one. */
static bool read_parts(struct ge_jpeg2000_index *index, uint64_t at, struct ge_arena *arena)
{
    uint8_t sot[SOT_BYTES];
    int found = 0;
    for (int i = 0;
         i < MOST_PARTS && fetch(index->file, sot, sizeof sot, at) && ge_big_endian(sot, 2) == SOT;
         i++) {
        uint64_t tile = ge_big_endian(sot + 4, 2), size = ge_big_endian(sot + 6, 4);
        struct ge_tile_part *part = ge_arena_alloc(arena, sizeof *part);
        if (!part || tile >= (uint64_t)index->tiles || size < EMPTY_PART_BYTES)
            return false;
        *part = (struct ge_tile_part){at, (uint32_t)size, index->last_part[tile]};
        index->last_part[tile] = part;
        found += !part->earlier;
        at += size;
    }
    return found == index->tiles && fetch(index->file, sot, 2, at) && ge_big_endian(sot, 2) == EOC;
}

const struct ge_jpeg2000_index *ge_jpeg2000_index(const struct ge_input *file,
                                                  struct ge_arena *arena)
{
    struct ge_jpeg2000_index index = {.file = file, .header = ge_arena_alloc(arena, MOST_HEADER)};
    uint64_t at = 0;
    if (!index.header || !find_codestream(file, &at) || !read_header(&index, &at))
        return NULL;
    index.last_part = ge_arena_alloc(arena, sizeof(struct ge_tile_part *) * (size_t)index.tiles);
    return index.last_part && read_parts(&index, at, arena)
               ? ge_arena_copy(arena, &index, sizeof index)
               : NULL;
}

bool ge_jpeg2000_matches(const struct ge_jpeg2000_index *index, const struct ge_raster *raster)
{
    return index->width == raster->width && index->height == raster->height &&
           index->tile_w == raster->unit_w && index->tile_h == raster->unit_h &&
           index->components == raster->samples && raster->interleaved &&
           index->coding.number == raster->coding.number &&
           ge_type_size(ge_coding_type(index->coding)) == ge_unpacked_size(raster->coding);
}

/* Decoders want every tile, and a grid from the origin, so the other tiles stay as empty ones. */
static bool cut_out(const struct ge_jpeg2000_index *index, struct ge_read_buffer *buffer,
                    struct ge_jpeg2000_tile *tile)
{
    size_t own = 0, raw = tile->pitch * (size_t)tile->height;
    for (const struct ge_tile_part *part = index->last_part[tile->index]; part;
         part = part->earlier)
        own += part->size;
    tile->size = index->header_size + (size_t)(index->tiles - 1) * EMPTY_PART_BYTES + own + 2;
    uint8_t *at = own <= 2 * raw + 64 * GE_KIB ? ge_read_buffer_reserve(buffer, tile->size) : NULL;
    if (!at)
        return false;
    tile->codestream = at;
    at = mempcpy(at, index->header, index->header_size);
    for (int i = 0; i < index->tiles; i++) {
        const uint8_t empty[EMPTY_PART_BYTES] = {0xff,
                                                 SOT & 0xff,
                                                 0,
                                                 SOT_BYTES - 2,
                                                 (uint8_t)(i >> 8),
                                                 (uint8_t)i,
                                                 0,
                                                 0,
                                                 0,
                                                 EMPTY_PART_BYTES,
                                                 0,
                                                 1,
                                                 0xff,
                                                 SOD & 0xff};
        if (i != tile->index)
            at = mempcpy(at, empty, sizeof empty);
    }
    memcpy(at += own, (uint8_t[]){0xff, EOC & 0xff}, 2);
    for (const struct ge_tile_part *part = index->last_part[tile->index]; part;
         part = part->earlier)
        if (!fetch(index->file, at -= part->size, part->size, part->offset))
            return false;
    return true;
}

bool ge_jpeg2000_read(const struct ge_jpeg2000_index *index,
                      const struct ge_jpeg2000_offload *offload, struct ge_read_buffer *buffer,
                      struct ge_rect area, void *out)
{
    enum ge_type type = ge_coding_type(index->coding);
    size_t pitch = (size_t)index->tile_w * (size_t)index->components * ge_type_size(type);
    for (int y = area.y; y < area.y + area.h; y += index->tile_h) {
        struct ge_jpeg2000_tile tile = {
            .index =
                y / index->tile_h * GE_DIV_UP(index->width, index->tile_w) + area.x / index->tile_w,
            .width = GE_MIN(index->tile_w, index->width - area.x),
            .height = GE_MIN(index->tile_h, index->height - y),
            .components = index->components,
            .type = type,
            .pixels = (uint8_t *)out + (size_t)(y - area.y) * pitch,
            .pitch = pitch,
        };
        if (!cut_out(index, buffer, &tile) || !offload->decode(offload->context, &tile))
            return false;
    }
    return true;
}
