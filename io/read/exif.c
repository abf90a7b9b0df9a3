/* libtiff would turn rationals into floats and drop the tags that it does not know. */
#include "io/read/exif.h"

#include <string.h>
#include <tiffio.h>

#include "io/read/samples.h"

#define MAX_ENTRIES 1024
#define MAX_BYTES (4 * GE_MIB) /* of all values */
#define MAX_SEGMENTS 64

enum { INTEROPERABILITY = 40965 };

struct exif_parser {
    const struct ge_input *file;
    struct ge_arena *arena;
    bool swapped, failed;
    size_t word; /* bytes of an offset */
    uint64_t kept;
};

static void read_values(struct exif_parser *parser, void *to, size_t count, size_t size,
                        uint64_t at)
{
    struct ge_error ignored;
    parser->failed |= ge_input_read(parser->file, to, count * size, at, &ignored) != 0;
    if (parser->swapped && size > 1)
        ge_swap_bytes(to, count, size);
}

static uint64_t number_at(struct exif_parser *parser, uint64_t at, size_t size)
{
    uint64_t value = 0;
    read_values(parser, &value, 1, size, at);
    return value;
}

static struct ge_tag read_tag(struct exif_parser *parser, uint64_t entry)
{
    struct ge_tag tag = {(uint16_t)number_at(parser, entry, 2),
                         (uint16_t)number_at(parser, entry + 2, 2), 0, NULL};
    uint64_t count = number_at(parser, entry + 4, parser->word), at = entry + 4 + parser->word;
    if (tag.type < TIFF_BYTE || tag.type > TIFF_DOUBLE || !count)
        return tag;
    size_t width = (size_t)TIFFDataWidth((TIFFDataType)tag.type);
    size_t part = tag.type == TIFF_RATIONAL || tag.type == TIFF_SRATIONAL ? 4 : width;
    parser->failed |= count > MAX_BYTES || (parser->kept += count * width) > MAX_BYTES;
    if (parser->failed || !(tag.data = ge_arena_alloc(parser->arena, count * width)))
        return tag;
    tag.count = (uint32_t)count;
    read_values(parser, tag.data, count * width / part, part,
                count * width > parser->word ? number_at(parser, at, parser->word) : at);
    return tag;
}

/* Returns how many entries there are, and moves to the first. */
static size_t enter(struct exif_parser *parser, uint64_t *at)
{
    size_t width = parser->word == 8 ? 8 : 2;
    uint64_t count = number_at(parser, *at, width);
    *at += width;
    parser->failed |= count > MAX_ENTRIES;
    return parser->failed ? 0 : count;
}

static struct ge_tag read_directory(struct exif_parser *parser, uint16_t id, uint64_t entry)
{
    bool wide = TIFFDataWidth((TIFFDataType)number_at(parser, entry + 2, 2)) == 8;
    uint64_t at = number_at(parser, entry + 4 + parser->word, wide ? 8 : 4);
    size_t count = at ? enter(parser, &at) : 0;
    struct ge_tag *tags = ge_arena_alloc(parser->arena, count * sizeof *tags);
    uint32_t kept = 0;
    for (size_t i = 0; tags && i < count; i++, at += 4 + 2 * parser->word) {
        uint64_t inner = number_at(parser, at, 2);
        /* These hold offsets, which would be wrong in another file. */
        if (inner == EXIFTAG_MAKERNOTE || inner == INTEROPERABILITY)
            continue;
        tags[kept] = read_tag(parser, at);
        kept += tags[kept].count > 0;
    }
    return (struct ge_tag){id, TIFF_IFD, kept, kept ? tags : NULL};
}

static bool is_about_camera(uint64_t id)
{
    return id == TIFFTAG_MAKE || id == TIFFTAG_MODEL || id == TIFFTAG_ORIENTATION ||
           id == TIFFTAG_DATETIME || id == TIFFTAG_ARTIST || id == TIFFTAG_COPYRIGHT;
}

bool ge_read_exif(struct ge_meta *meta, const struct ge_input *file, uint64_t directory)
{
    struct exif_parser parser = {.file = file, .arena = meta->arena};
    parser.swapped = number_at(&parser, 0, 1) == 'M';
    parser.word = number_at(&parser, 2, 2) == TIFF_VERSION_BIG ? 8 : 4;
    uint64_t at = directory ? directory : number_at(&parser, parser.word, parser.word);
    bool whole = true;
    size_t count = enter(&parser, &at);
    for (size_t i = 0; i < count; i++, at += 4 + 2 * parser.word) {
        parser.failed = false;
        uint16_t id = (uint16_t)number_at(&parser, at, 2);
        struct ge_tag tag = {0};
        if (id == TIFFTAG_EXIFIFD || id == TIFFTAG_GPSIFD)
            tag = read_directory(&parser, id, at);
        else if (is_about_camera(id))
            tag = read_tag(&parser, at);
        if (!parser.failed)
            ge_meta_keep(meta, tag);
        whole &= !parser.failed;
    }
    return whole && !parser.failed;
}

bool ge_read_jpeg_exif(struct ge_meta *meta, const struct ge_input *file)
{
    enum { APP1 = 0xe1, START_OF_SCAN = 0xda };
    uint8_t head[10]; /* a marker, the segment's length and its name */
    struct ge_error ignored;
    uint64_t at = 2;
    for (int i = 0; i < MAX_SEGMENTS && !ge_input_read(file, head, sizeof head, at, &ignored) &&
                    head[0] == 0xff && head[1] != START_OF_SCAN;
         i++) {
        size_t size = 2 + ((size_t)head[2] << 8 | head[3]);
        if (head[1] == APP1 && size > sizeof head && !memcmp(head + 4, "Exif\0", 6)) {
            size -= sizeof head;
            void *bytes = ge_arena_alloc(meta->arena, size);
            struct ge_input segment = ge_input_over(file, bytes, size);
            return bytes && !ge_input_read(file, bytes, size, at + sizeof head, &ignored) &&
                   ge_read_exif(meta, &segment, 0);
        }
        at += size;
    }
    return true;
}

void ge_warn_of_exif(struct ge_warnings *warnings, const struct ge_input *file)
{
    ge_warn(warnings, "%s: its EXIF or GPS tags are damaged, and are dropped", file->path);
}
