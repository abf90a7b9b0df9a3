/* A daemon makes hundreds of these a second, which libpng's zlib is too slow for. So the file's
 * three chunks are put together here, around the fast Deflate that blocks use. */
#include "io/write/quicklook.h"

#include <endian.h>
#include <libdeflate.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/param.h"
#include "io/write/codec.h"

#define GUTTER 8 /* pixels between the pictures */
#define SQUARE 8 /* the side of the chequers that stand for no data: a power of two */

enum { PAPER = 255, LIGHT_SQUARE = 232, DARK_SQUARE = 200 };
enum { FILTER_UP = 2, COLOR_GREY = 0, COLOR_RGB = 2 };

void ge_shade(const float *restrict samples, int width, struct ge_range range,
              uint8_t *restrict shades, uint8_t *restrict holes)
{
    /* Halved, so that no difference of floats overflows. */
    float lo = (float)(range.lo / 2), gain = (float)(510 / (range.hi - range.lo));
    for (int x = 0; x < width; x++) {
        float value = (samples[x] * 0.5F - lo) * gain + 0.5F;
        value = value > 0 ? value : 0;
        shades[x] = (uint8_t)(value < 255 ? value : 255);
        holes[x] &= (uint8_t)(isnan(samples[x]) != 0);
    }
}

static void chequer(const uint8_t *restrict holes, int width, int y, uint8_t *restrict shades)
{
    for (int x = 0; x < width; x++) {
        uint8_t square = (x ^ y) & SQUARE ? DARK_SQUARE : LIGHT_SQUARE, shade = shades[x];
        shades[x] = holes[x] ? square : shade;
    }
}

static void interleave(const uint8_t *restrict red, size_t apart, size_t width,
                       uint8_t *restrict to)
{
    for (size_t x = 0; x < width; x++)
        for (size_t channel = 0; channel < 3; channel++)
            to[3 * x + channel] = red[channel * apart + x];
}

/* A pixel is chequered where no band is valid. A band that is missing alone is drawn dark. */
static void draw_row(const struct ge_thumbnail *picture, int y, size_t channels, uint8_t *work,
                     uint8_t *to)
{
    size_t width = (size_t)picture->width, plane = width * (size_t)picture->height;
    uint8_t *holes = work, *shades = work + width;
    memset(holes, 1, width);
    for (size_t band = 0; band < (size_t)picture->bands; band++)
        ge_shade(picture->samples + band * plane + (size_t)y * width, picture->width,
                 picture->range[band], shades + band * width, holes);
    if (memchr(holes, 1, width))
        for (size_t band = 0; band < (size_t)picture->bands; band++)
            chequer(holes, picture->width, y, shades + band * width);
    if (channels == 1)
        memcpy(to, shades, width);
    else
        interleave(shades, picture->bands > 1 ? width : 0, width, to);
}

static void subtract(const uint8_t *restrict row, const uint8_t *restrict above, size_t size,
                     uint8_t *restrict to)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)(row[i] - above[i]);
}

struct canvas {
    int width, height;
    size_t channels, row_bytes;
    uint8_t *filtered; /* each row after the number of its filter */
};

static bool draw(const struct canvas *canvas, const struct ge_thumbnail *before,
                 const struct ge_thumbnail *after)
{
    size_t size = canvas->row_bytes;
    uint8_t *rows = calloc(1, 2 * size + 4 * (size_t)canvas->width);
    if (!rows)
        return false;
    uint8_t *work = rows + 2 * size, *to = canvas->filtered;
    for (int y = 0; y < canvas->height; y++, to += 1 + size) {
        uint8_t *row = rows + (y % 2 ? size : 0), *above = rows + (y % 2 ? 0 : size);
        memset(row, PAPER, size);
        if (y < before->height)
            draw_row(before, y, canvas->channels, work, row);
        if (y < after->height)
            draw_row(after, y, canvas->channels, work,
                     row + (size_t)(before->width + GUTTER) * canvas->channels);
        to[0] = FILTER_UP;
        subtract(row, above, size, to + 1);
    }
    free(rows);
    return true;
}

static void add_chunk(struct ge_text *png, const char type[4], const void *data, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    uint32_t check = htobe32(libdeflate_crc32(libdeflate_crc32(0, type, 4), data, size));
    ge_text_add(png, &length, 4);
    ge_text_add(png, type, 4);
    ge_text_add(png, data, size);
    ge_text_add(png, &check, 4);
}

static void add_file(struct ge_text *png, const struct canvas *canvas, const void *stream,
                     size_t size)
{
    uint32_t sides[2] = {htobe32((uint32_t)canvas->width), htobe32((uint32_t)canvas->height)};
    uint8_t header[13] = {[8] = 8, [9] = canvas->channels == 3 ? COLOR_RGB : COLOR_GREY};
    memcpy(header, sides, sizeof sides);
    ge_text_add(png, "\x89PNG\r\n\x1a\n", 8);
    add_chunk(png, "IHDR", header, sizeof header);
    add_chunk(png, "IDAT", stream, size);
    add_chunk(png, "IEND", "", 0);
}

int ge_quicklook_png(const struct ge_thumbnail *before, const struct ge_thumbnail *after,
                     struct ge_text *png, struct ge_error *err)
{
    struct canvas canvas = {
        .width = before->width + GUTTER + after->width,
        .height = GE_MAX(before->height, after->height),
        .channels = (size_t)GE_MAX(before->bands, after->bands),
    };
    canvas.row_bytes = (size_t)canvas.width * canvas.channels;
    size_t raw = (1 + canvas.row_bytes) * (size_t)canvas.height, size = 0;
    canvas.filtered = ge_encode_buffer(raw + ge_encode_bound(GE_DEFLATE, raw));
    if (canvas.filtered && draw(&canvas, before, after))
        size = ge_encode(GE_DEFLATE, GE_AUTO, canvas.filtered, raw, canvas.filtered + raw);
    if (size)
        add_file(png, &canvas, canvas.filtered + raw, size);
    return !size || png->failed ? ge_fail_memory(err) : 0;
}
