#include "io/write/directory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#include "io/write/picture.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they are");

#define LAYOUT_TAGS 18
#define GHOST_SIZE 160

/* One level of the samples, or of the mask. */
struct image {
    int level;
    bool mask;
};

/* A tag whose values are given, are all `same` but for the last, or come from the placements. */
struct directory_entry {
    struct ge_tag tag;
    uint32_t same, last;
};

struct directory_builder {
    const struct ge_directories *of;
    uint8_t *to;
    size_t word;                      /* bytes of an offset */
    size_t directory, values, tables; /* where the next of each goes */
    struct directory_entry *entries;
    int count;
    struct ge_tag jpeg_tables;
};

static void put(const struct directory_builder *builder, size_t at, const void *bytes, size_t size)
{
    if (builder->to && size)
        memcpy(builder->to + at, bytes, size);
}

static void put_number(const struct directory_builder *builder, size_t at, uint64_t value,
                       size_t size)
{
    put(builder, at, &value, size);
}

static void add_several(struct directory_builder *builder, uint16_t id, uint16_t type, int count,
                        int same, int last)
{
    builder->entries[builder->count++] =
        (struct directory_entry){{id, type, (uint32_t)count, NULL}, (uint32_t)same, (uint32_t)last};
}

static void add(struct directory_builder *builder, uint16_t id, uint16_t type, int value)
{
    add_several(builder, id, type, 1, value, value);
}

static void add_tag(struct directory_builder *builder, struct ge_tag tag)
{
    builder->entries[builder->count++] = (struct directory_entry){.tag = tag};
}

/* As JFIF has it: the full range, and colour halved both ways. */
static void describe_ycbcr(struct directory_builder *builder)
{
    static uint32_t ends[] = {0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1};
    add(builder, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, PHOTOMETRIC_YCBCR);
    add_several(builder, TIFFTAG_YCBCRSUBSAMPLING, TIFF_SHORT, 2, 2, 2);
    add_tag(builder, (struct ge_tag){TIFFTAG_REFERENCEBLACKWHITE, TIFF_RATIONAL, 6, ends});
}

static void describe_samples(struct directory_builder *builder)
{
    const struct ge_block_format *format = &builder->of->grid->format;
    const struct ge_tags *tags = builder->of->spec->tags;
    int samples = format->bands + format->alpha, bits = 8 * (int)ge_type_size(format->type);
    bool rgb = tags->rgb && format->bands >= 3, real = format->type == GE_FLOAT32;
    int kind = real                       ? SAMPLEFORMAT_IEEEFP
               : format->type == GE_INT16 ? SAMPLEFORMAT_INT
                                          : SAMPLEFORMAT_UINT;
    add_several(builder, TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, samples, bits, bits);
    add_several(builder, TIFFTAG_SAMPLEFORMAT, TIFF_SHORT, samples, kind, kind);
    add(builder, TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, samples);
    if (ge_is_ycbcr(builder->of->spec))
        describe_ycbcr(builder);
    else
        add(builder, TIFFTAG_PHOTOMETRIC, TIFF_SHORT,
            rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    if (builder->jpeg_tables.count)
        add_tag(builder, builder->jpeg_tables);
    add(builder, TIFFTAG_PLANARCONFIG, TIFF_SHORT,
        builder->of->grid->layers > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    if (format->predictor)
        add(builder, TIFFTAG_PREDICTOR, TIFF_SHORT,
            real ? PREDICTOR_FLOATINGPOINT : PREDICTOR_HORIZONTAL);
    int extras = samples - (rgb ? 3 : 1);
    int alpha = tags->premultiplied ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
    if (extras)
        add_several(builder, TIFFTAG_EXTRASAMPLES, TIFF_SHORT, extras, EXTRASAMPLE_UNSPECIFIED,
                    format->alpha ? alpha : EXTRASAMPLE_UNSPECIFIED);
}

static void describe_mask(struct directory_builder *builder)
{
    add(builder, TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 1);
    add(builder, TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1);
    add(builder, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, PHOTOMETRIC_MASK);
    add(builder, TIFFTAG_PLANARCONFIG, TIFF_SHORT, PLANARCONFIG_CONTIG);
}

static int by_id(const void *a, const void *b)
{
    return ((const struct directory_entry *)a)->tag.id -
           ((const struct directory_entry *)b)->tag.id;
}

static void describe(struct directory_builder *builder, struct image image)
{
    static const int compression[] = {[GE_DEFLATE] = COMPRESSION_ADOBE_DEFLATE,
                                      [GE_ZSTD] = COMPRESSION_ZSTD,
                                      [GE_LZW] = COMPRESSION_LZW,
                                      [GE_UNCOMPRESSED] = COMPRESSION_NONE,
                                      [GE_JPEG] = COMPRESSION_JPEG,
                                      [GE_WEBP] = COMPRESSION_WEBP};
    const struct ge_writer_spec *spec = builder->of->spec;
    bool lossy = ge_writer_is_lossy(spec);
    const struct ge_grid *grid = builder->of->grid;
    const struct ge_grid_level *at = &grid->level[image.level];
    int blocks = at->columns * at->rows * (image.mask ? 1 : grid->layers);
    int kind = (image.level ? FILETYPE_REDUCEDIMAGE : 0) | (image.mask ? FILETYPE_MASK : 0);
    builder->count = 0;
    if (kind)
        add(builder, TIFFTAG_SUBFILETYPE, TIFF_LONG, kind);
    add(builder, TIFFTAG_IMAGEWIDTH, TIFF_LONG, at->width);
    add(builder, TIFFTAG_IMAGELENGTH, TIFF_LONG, at->height);
    add(builder, TIFFTAG_COMPRESSION, TIFF_SHORT,
        compression[lossy && image.mask ? GE_DEFLATE : spec->compress]);
    add(builder, TIFFTAG_TILEWIDTH, TIFF_SHORT, grid->format.block);
    add(builder, TIFFTAG_TILELENGTH, TIFF_SHORT, grid->format.block);
    add_several(builder, TIFFTAG_TILEOFFSETS, builder->of->big ? TIFF_LONG8 : TIFF_LONG, blocks, 0,
                0);
    add_several(builder, TIFFTAG_TILEBYTECOUNTS, TIFF_LONG, blocks, 0, 0);
    if (image.mask)
        describe_mask(builder);
    else
        describe_samples(builder);

    for (int i = 0; i < spec->tags->count; i++) {
        uint16_t id = spec->tags->at[i].id;
        if (id == TIFFTAG_GDAL_NODATA ? !image.mask && !lossy : !kind || id == TIFFTAG_ORIENTATION)
            add_tag(builder, spec->tags->at[i]);
    }
    qsort(builder->entries, (size_t)builder->count, sizeof *builder->entries, by_id);
}

static void put_values(const struct directory_builder *builder, struct image image,
                       const struct directory_entry *entry, size_t at, size_t width)
{
    const struct ge_tag *tag = &entry->tag;
    if (tag->data) {
        put(builder, at, tag->data, width * tag->count);
        return;
    }
    const struct ge_grid_level *level = &builder->of->grid->level[image.level];
    int first = level->first + (image.mask ? level->count - level->columns * level->rows : 0);
    const struct ge_block_place *placements = builder->of->placements + first;
    for (size_t i = 0; i < tag->count; i++) {
        uint64_t value = tag->id == TIFFTAG_TILEOFFSETS      ? placements[i].offset + GE_FRAME
                         : tag->id == TIFFTAG_TILEBYTECOUNTS ? placements[i].size - 2 * GE_FRAME
                         : i + 1 < tag->count                ? entry->same
                                                             : entry->last;
        put_number(builder, at + i * width, value, width);
    }
}

static void put_entry(struct directory_builder *builder, struct image image,
                      const struct directory_entry *entry)
{
    const struct ge_tag *tag = &entry->tag;
    size_t width = (size_t)TIFFDataWidth((TIFFDataType)tag->type), word = builder->word;
    put_number(builder, builder->directory, tag->id, 2);
    put_number(builder, builder->directory + 2, tag->type, 2);
    put_number(builder, builder->directory + 4, tag->count, word);
    size_t at = builder->directory + 4 + word;
    builder->directory = at + word;
    if (width * tag->count > word) {
        bool table = tag->id == TIFFTAG_TILEOFFSETS || tag->id == TIFFTAG_TILEBYTECOUNTS;
        size_t *area = table ? &builder->tables : &builder->values;
        put_number(builder, at, *area, word);
        at = *area;
        *area += GE_ROUND_UP(width * tag->count, 2);
    }
    if (builder->to)
        put_values(builder, image, entry, at, width);
}

/* A directory that a tag points to lies among the values. */
static void put_inner_directory(struct directory_builder *builder, struct image image,
                                const struct ge_tag *tag)
{
    size_t word = builder->word, count_width = builder->of->big ? 8 : 2;
    uint64_t at = builder->values;
    builder->values += count_width + tag->count * (4 + 2 * word) + word;
    put_entry(builder, image,
              &(struct directory_entry){
                  .tag = {tag->id, builder->of->big ? TIFF_IFD8 : TIFF_LONG, 1, &at}});
    size_t outer = builder->directory;
    put_number(builder, at, tag->count, count_width);
    builder->directory = at + count_width;
    for (uint32_t i = 0; i < tag->count; i++)
        put_entry(builder, image,
                  &(struct directory_entry){.tag = ((const struct ge_tag *)tag->data)[i]});
    builder->directory = outer;
}

/* Each level's samples are followed by its mask. */
static void put_directories(struct directory_builder *builder)
{
    const struct ge_grid *grid = builder->of->grid;
    int kinds = 1 + grid->format.mask, images = grid->levels * kinds;
    size_t count_width = builder->of->big ? 8 : 2;
    for (int i = 0; i < images; i++) {
        struct image image = {i / kinds, i % kinds == 1};
        describe(builder, image);
        put_number(builder, builder->directory, (uint64_t)builder->count, count_width);
        builder->directory += count_width;
        for (const struct directory_entry *entry = builder->entries;
             entry < builder->entries + builder->count; entry++)
            if (entry->tag.type == TIFF_IFD)
                put_inner_directory(builder, image, &entry->tag);
            else
                put_entry(builder, image, entry);
        size_t next = builder->directory + builder->word;
        put_number(builder, builder->directory, i + 1 < images ? next : 0, builder->word);
        builder->directory = next;
    }
}

/* GDAL's description of a COG's layout, between the header and the first directory. */
static size_t put_ghost(const struct directory_builder *builder, size_t at)
{
    static const char items[] =
        "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
        "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n";
    char text[GHOST_SIZE + 64];
    size_t size =
        (size_t)snprintf(text, sizeof text, "GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%-*s",
                         GHOST_SIZE, GHOST_SIZE, items);
    put(builder, at, text, size);
    return GE_ROUND_UP(at + size, 2);
}

/* Returns where the first directory goes. */
static size_t put_header(const struct directory_builder *builder)
{
    size_t first = 2 * builder->word;
    if (builder->of->spec->format == GE_FORMAT_COG)
        first = put_ghost(builder, first);
    put(builder, 0, builder->of->big ? "II+\0\10\0\0" : "II*", builder->word);
    put_number(builder, builder->word, first, builder->word);
    return first;
}

size_t ge_directories_write(const struct ge_directories *directories, uint8_t *to)
{
    size_t most = LAYOUT_TAGS + (size_t)directories->spec->tags->count;
    struct directory_builder sizes = {.of = directories, .word = directories->big ? 8 : 4};
    uint8_t tables[GE_JPEG_TABLES_BYTES];
    if (directories->spec->compress == GE_JPEG) {
        size_t size = ge_jpeg_tables(directories->spec, tables);
        if (!size)
            return 0;
        sizes.jpeg_tables =
            (struct ge_tag){TIFFTAG_JPEGTABLES, TIFF_UNDEFINED, (uint32_t)size, tables};
    }
    sizes.entries = malloc(most * sizeof *sizes.entries);
    if (!sizes.entries)
        return 0;
    sizes.directory = put_header(&sizes);
    put_directories(&sizes);

    /* The long tables come last, so that a reader's first request holds all else. */
    if (to) {
        struct directory_builder builder = sizes;
        builder.to = to;
        builder.directory = put_header(&builder);
        builder.values = sizes.directory;
        builder.tables = sizes.directory + sizes.values;
        put_directories(&builder);
    }
    free(sizes.entries);
    return sizes.directory + sizes.values + sizes.tables;
}
