/* Tiles are cut out of a JPEG 2000 file for another decoder, which here is GDAL again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/file.h"
#include "io/source.h"
#include "tests/support/harness.h"

/* Three bands of 15 bits in four tiles, each in four parts. A sample is ramp_at() its place. */
GE_EMBED(ramps, "tests/fuzz/seeds/scene/ramps.jp2");

enum { WIDTH = 300, HEIGHT = 270, TILE = 256, BANDS = 3, MARK = 1 << 15 };

typedef uint16_t tile_planes[BANDS][TILE][TILE];

static int ramp_at(int band, int x, int y)
{
    return x * (band + 1) + 3 * y + 1000 * band;
}

/* The descriptor is left open, since GDAL may open the file again. */
static struct ge_source *open_bytes(const void *bytes, size_t size)
{
    static struct ge_warnings warnings;
    char path[32];
    struct ge_source *source;
    struct ge_error err;
    int fd = memfd_create("", 0);
    assert_int_equal(ge_write_all(fd, bytes, size), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (ge_source_open(&source, path, &(struct ge_input_settings){0}, 0, &warnings, &err) &&
        strstr(err.text, "cannot be loaded"))
        skip();
    assert_non_null(source);
    return source;
}

/* Marks the samples that it decodes, and refuses the last tile. */
static bool decode_by_gdal(void *context, const struct ge_jpeg2000_tile *tile)
{
    (void)context;
    static tile_planes planes;
    struct ge_error err;
    if (tile->index == 3)
        return false;
    struct ge_source *source = open_bytes(tile->codestream, tile->size);
    assert_int_equal(ge_source_read(source, tile->index % 2, tile->index / 2, 0, planes, &err), 0);
    ge_source_close(source);
    for (int y = 0; y < tile->height; y++) {
        uint16_t *row = (uint16_t *)((char *)tile->pixels + (size_t)y * tile->pitch);
        for (int i = 0; i < tile->width * tile->components; i++)
            row[i] = planes[i % BANDS][y][i / BANDS] | MARK;
    }
    return true;
}

static void tiles_go_to_the_other_decoder_unless_it_refuses(void **state)
{
    (void)state;
    static tile_planes planes;
    struct ge_error err;
    struct ge_source *source = open_bytes(ramps, (size_t)(ramps_end - ramps));
    assert_true(ge_source_has_jpeg2000(source));
    ge_source_offload_jpeg2000(source, (struct ge_jpeg2000_offload){decode_by_gdal, NULL});
    for (int tile = 0; tile < 4; tile++) {
        int left = tile % 2 * TILE, top = tile / 2 * TILE;
        assert_int_equal(ge_source_read(source, tile % 2, tile / 2, 0, planes, &err), 0);
        for (int band = 0; band < BANDS; band++)
            for (int y = top; y < GE_MIN(top + TILE, HEIGHT); y++)
                for (int x = left; x < GE_MIN(left + TILE, WIDTH); x++)
                    assert_int_equal(planes[band][y - top][x - left],
                                     ramp_at(band, x, y) | (tile < 3 ? MARK : 0));
    }
    ge_source_close(source);
}

/* Changes one byte of a marker's first segment. */
static bool is_offered_with(const char *marker, size_t at, uint8_t value)
{
    size_t size = (size_t)(ramps_end - ramps);
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    uint8_t *segment = memmem(memcpy(bytes, ramps, size), size, marker, 3);
    assert_non_null(segment);
    segment[at] = value;
    struct ge_source *source = open_bytes(bytes, size);
    bool offered = ge_source_has_jpeg2000(source);
    ge_source_close(source);
    free(bytes);
    return offered;
}

static void lossy_and_broken_files_stay_with_gdal(void **state)
{
    (void)state;
    assert_true(is_offered_with("\xff\x52\0", 13, 1));
    assert_false(is_offered_with("\xff\x52\0", 13, 0)); /* the irreversible wavelet */
    assert_false(is_offered_with("\xff\x90\0", 5, 4));  /* a fifth tile */
    assert_false(is_offered_with("\xff\x90\0", 7, 1));  /* a part that runs past the end */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_go_to_the_other_decoder_unless_it_refuses),
        cmocka_unit_test(lossy_and_broken_files_stay_with_gdal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
