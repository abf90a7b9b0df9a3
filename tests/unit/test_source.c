/* What the engine and the daemon rely on in io/source.h. Formats are tested end to end. */
#include <ftw.h>
#include <png.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>
#include <zlib.h>

#include <cmocka.h>

#include "io/names.h"
#include "io/read/stream.h"
#include "io/source.h"

static struct ge_warnings warnings;
static struct ge_error err;
static char folder[32];

static int enter_folder(void **state)
{
    (void)state;
    memcpy(folder, "/tmp/gpuenh-test-XXXXXX", 24);
    return !mkdtemp(folder) || chdir(folder) || mkdir("job", 0755);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static int leave_folder(void **state)
{
    (void)state;
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Runs and noise, so that every codec uses all that it has. */
static uint8_t sample_at(size_t index)
{
    return (uint8_t)(index / 700 % 2 ? index / 700 : (uint32_t)index * 2654435761U * index >> 13);
}

static uint8_t *make_samples(size_t count)
{
    uint8_t *samples = malloc(count);
    assert_non_null(samples);
    for (size_t i = 0; i < count; i++)
        samples[i] = sample_at(i);
    return samples;
}

/* With `early`, the directory comes before the data. */
static void write_tiff(const char *path, int side, int strip, int codec, bool early)
{
    TIFF *tiff = TIFFOpen(path, "w");
    assert_non_null(tiff);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, side);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, side);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, strip);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, codec);
    TIFFSetField(tiff, TIFFTAG_ARTIST, "a value that lies outside the directory");
    if (early)
        assert_true(TIFFWriteCheck(tiff, 0, "") && TIFFWriteDirectory(tiff) &&
                    TIFFSetDirectory(tiff, 0));
    uint8_t *samples = make_samples((size_t)side * side);
    for (int y = 0; y < side; y += strip)
        assert_true(TIFFWriteEncodedStrip(tiff, y / strip, samples + y * side, strip * side) > 0);
    free(samples);
    TIFFClose(tiff);
}

static void write_png(const char *path, int side)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = side, .height = side, .flags = PNG_IMAGE_FLAG_FAST};
    uint8_t *samples = make_samples((size_t)side * side);
    assert_true(png_image_write_to_file(&image, path, 0, samples, 0, NULL));
    free(samples);
}

/* The status of opening a scene, or the files of a folder that `pattern` names. */
static int probe(const char *path, const char *pattern, unsigned flags)
{
    struct ge_input_settings input = {.files = {pattern ? 1 : 0, &pattern}};
    struct ge_source *source;
    int status = ge_source_open(&source, path, &input, flags, &warnings, &err);
    ge_source_close(source);
    return status;
}

static void check_prefixes(const char *path)
{
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(probe(path, NULL, GE_OPEN_CONFINED), 0);
    for (off_t size = info.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate(path, size), 0);
        if (probe(path, NULL, GE_OPEN_CONFINED | GE_OPEN_NO_SIDECARS) != GE_ERR_TRUNCATED)
            fail_msg("%lld of %lld bytes: %s", (long long)size, (long long)info.st_size, err.text);
    }
    /* As when a copier sets the size first. */
    assert_int_equal(truncate(path, info.st_size), 0);
    assert_int_equal(probe(path, NULL, GE_OPEN_CONFINED), GE_ERR_TRUNCATED);
}

static void every_start_of_a_file_is_truncated(void **state)
{
    (void)state;
    for (int i = 0; i < 8; i++) {
        write_tiff("a.tif", 16, i & 1 ? 16 : 4, i & 2 ? COMPRESSION_LZW : COMPRESSION_NONE, i & 4);
        check_prefixes("a.tif");
    }
    write_png("a.png", 16);
    check_prefixes("a.png");
}

static void a_file_that_shrinks_later_fails_cleanly(void **state)
{
    (void)state;
    struct ge_source *source;
    uint8_t samples[64 * 64];
    write_tiff("a.tif", 64, 8, COMPRESSION_NONE, true);
    assert_int_equal(
        ge_source_open(&source, "a.tif", &(struct ge_input_settings){0}, 0, &warnings, &err), 0);
    assert_int_equal(truncate("a.tif", 1000), 0);
    assert_int_equal(ge_source_read(source, 0, 0, 0, samples, &err), GE_ERR_TRUNCATED);
    ge_source_close(source);
}

static void expect_message(struct ge_scene_path where, const char *start)
{
    struct ge_source *source;
    assert_int_not_equal(ge_source_open_at(&source, where, &(struct ge_input_settings){0},
                                           GE_OPEN_CONFINED, &warnings, &err),
                         0);
    assert_memory_equal(err.text, start, strlen(start));
}

static void messages_use_the_display_name(void **state)
{
    (void)state;
    write_tiff("job/a.tif", 16, 4, COMPRESSION_NONE, false);
    write_tiff("job/a.tfw", 16, 4, COMPRESSION_NONE, false);
    expect_message((struct ge_scene_path){"job/a.tif", .display_name = "a.tif"}, "a.tfw: ");
    expect_message((struct ge_scene_path){"job", "a.tif", .display_name = "shown"},
                   "shown/a.tfw: ");
    expect_message((struct ge_scene_path){"job/b.tif", .display_name = "up/b.tif"}, "up/b.tif: ");
    expect_message((struct ge_scene_path){"lost/b.tif", .display_name = "b.tif"}, "b.tif: ");
}

enum { TILED_W = 40, TILED_H = 20, TILE = 16, TILES = 6, SAMPLES = 3 };

/* Three bands of 16 bits in Deflate tiles. The second tile of the file is sparse. */
static void write_tiles(const char *path, const char *mode, int planar, int photometric)
{
    TIFF *tiff = TIFFOpen(path, mode);
    const int fields[][2] = {{TIFFTAG_IMAGEWIDTH, TILED_W},
                             {TIFFTAG_IMAGELENGTH, TILED_H},
                             {TIFFTAG_TILEWIDTH, TILE},
                             {TIFFTAG_TILELENGTH, TILE},
                             {TIFFTAG_BITSPERSAMPLE, 16},
                             {TIFFTAG_SAMPLESPERPIXEL, SAMPLES},
                             {TIFFTAG_PLANARCONFIG, planar},
                             {TIFFTAG_PHOTOMETRIC, photometric},
                             {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE}};
    for (int i = 0; i < GE_COUNT(fields); i++)
        assert_true(TIFFSetField(tiff, (uint32_t)fields[i][0], fields[i][1]));
    for (uint32_t tile = 0; tile < TIFFNumberOfTiles(tiff); tile++) {
        uint16_t samples[TILE * TILE * SAMPLES];
        for (int i = 0; i < GE_COUNT(samples); i++)
            samples[i] = (uint16_t)(1000 * tile + i);
        assert_true(tile == 1 || TIFFWriteEncodedTile(tiff, tile, samples, TIFFTileSize(tiff)) > 0);
    }
    TIFFClose(tiff);
}

/* Decodes a tile, and compares it with what ge_source_read() gave for the whole scene. */
static void check_coded(struct ge_source *source, const struct ge_coded_layer *layers, int index,
                        int tile, uint16_t (*want)[TILED_H][TILED_W])
{
    const struct ge_coded_layer *layer = &layers[index];
    size_t size = ge_source_coded_size(source, index, tile);
    uint16_t got[TILE * TILE * SAMPLES] = {0};
    uint8_t stored[2 * sizeof got];
    assert_int_equal(ge_source_read_coded(source, index, tile, stored, &err), 0);
    assert_true(!size || uncompress((void *)got, &(uLongf){sizeof got}, stored, size) == Z_OK);
    if (layer->coding.big_endian)
        TIFFSwabArrayOfShort(got, GE_COUNT(got));
    for (int i = 0; i < TILE * TILE; i++) {
        int x = tile % 3 * TILE + i % TILE, y = tile / 3 * TILE + i / TILE;
        for (int plane = 0; x < TILED_W && y < TILED_H && plane < layer->planes; plane++)
            assert_int_equal(got[i * layer->coding.samples + layer->plane_samples[plane]],
                             want[layer->plane + plane][y][x]);
    }
}

static void coded_layers_hold_the_samples_of_the_chosen_bands(void **state)
{
    (void)state;
    write_tiles("job/a.tif", "wl", PLANARCONFIG_CONTIG, PHOTOMETRIC_RGB);
    write_tiles("job/b.tif", "wb", PLANARCONFIG_SEPARATE, PHOTOMETRIC_RGB);
    struct ge_input_settings input = {.files = {1, (const char *[]){"*.tif"}},
                                      .bands = {.count = 4, .at = (int[]){2, 0, 5, 3}}};
    struct ge_source *source;
    assert_int_equal(ge_source_open(&source, "job", &input, 0, &warnings, &err), 0);
    uint16_t want[4][TILED_H][TILED_W];
    for (int plane = 0; plane < 4; plane += 2)
        assert_int_equal(ge_source_read(source, 0, 0, plane / 2, want[plane], &err), 0);
    const struct ge_coded_layer *layers;
    assert_int_equal(ge_source_coded_layers(source, &layers), 3);
    for (int i = 0; i < 3 * TILES; i++)
        check_coded(source, layers, i / TILES, i % TILES, want);
    ge_source_close(source);

    write_tiles("job/b.tif", "w", PLANARCONFIG_SEPARATE, PHOTOMETRIC_MINISWHITE);
    assert_int_equal(ge_source_open(&source, "job", &input, 0, &warnings, &err), 0);
    assert_int_equal(ge_source_coded_layers(source, &layers), 0);
    ge_source_close(source);
}

static void check_any_order(const char *path)
{
    struct ge_source *source;
    assert_int_equal(
        ge_source_open(&source, path, &(struct ge_input_settings){0}, 0, &warnings, &err), 0);
    const struct ge_scene *scene = ge_source_scene(source);
    assert_true(scene->sequential && scene->height > 2 * scene->chunk_h);
    size_t size = (size_t)scene->chunk_w * scene->chunk_h;
    uint8_t *got = malloc(size), *want = make_samples(2 * size);
    for (const char *row = "1001"; *row; row++) {
        assert_int_equal(ge_source_read(source, 0, *row - '0', 0, got, &err), 0);
        assert_memory_equal(got, want + (*row - '0') * size, size);
    }
    free(got);
    free(want);
    ge_source_close(source);
}

static void a_sequential_scene_can_skip_and_go_back(void **state)
{
    (void)state;
    write_png("a.png", 1100);
    check_any_order("a.png");
    write_tiff("a.tif", 5800, 5800, COMPRESSION_PACKBITS, false);
    check_any_order("a.tif");
}

static void streams_give_pieces_of_any_size(void **state)
{
    (void)state;
    enum { SIDE = 900, SIZE = SIDE * SIDE };
    static const int codecs[] = {COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_ADOBE_DEFLATE,
                                 COMPRESSION_ZSTD};
    uint8_t *want = make_samples(SIZE), *got = malloc(SIZE);
    for (int i = 0; i < GE_COUNT(codecs); i++) {
        write_tiff("a.tif", SIDE, SIDE, codecs[i], false);
        TIFF *tiff = TIFFOpen("a.tif", "r");
        struct ge_input file = {.path = "a.tif", .size = UINT32_MAX, .fd = TIFFFileno(tiff)};
        struct ge_stream *stream;
        assert_int_equal(ge_stream_open(&stream, codecs[i], &file, TIFFGetStrileOffset(tiff, 0),
                                        TIFFGetStrileByteCount(tiff, 0), &err),
                         0);
        for (size_t at = 0, piece = 1; at < SIZE; at += piece++)
            assert_int_equal(ge_stream_read(stream, got + at, GE_MIN(piece, SIZE - at), &err), 0);
        assert_memory_equal(got, want, SIZE);
        assert_int_equal(ge_stream_finish(stream, &err), 0);
        assert_int_equal(ge_stream_read(stream, got, 1, &err), GE_ERR_SCENE);
        ge_stream_close(stream);
        TIFFClose(tiff);
    }
    free(want);
    free(got);
}

static void assert_only_confinement_refuses(const char *path, const char *pattern)
{
    assert_int_equal(probe(path, pattern, 0), 0);
    assert_int_equal(probe(path, pattern, GE_OPEN_CONFINED), GE_ERR_SCENE);
}

static void a_confined_scene_stays_in_its_folder(void **state)
{
    (void)state;
    char absolute[64];
    snprintf(absolute, sizeof absolute, "%s/outside.tif", folder);
    write_tiff("outside.tif", 8, 8, COMPRESSION_NONE, false);
    write_tiff("job/own.tif", 8, 8, COMPRESSION_NONE, false);
    assert_false(symlink("../outside.tif", "job/link.tif") || symlink("..", "job/up") ||
                 symlink("job", "alias") || link("outside.tif", "job/hard.tif") ||
                 chmod("outside.tif", 0600));
    assert_int_equal(probe("job", "o*.tif", GE_OPEN_CONFINED), 0);
    assert_only_confinement_refuses("job/link.tif", NULL);
    assert_only_confinement_refuses("job/hard.tif", NULL);
    assert_only_confinement_refuses("alias", "own.tif");
    assert_only_confinement_refuses("job", "l*.tif");
    assert_only_confinement_refuses("job", "up/outside.tif");
    assert_only_confinement_refuses("job", "../outside.tif");
    assert_only_confinement_refuses("job", "./../out*.tif");
    assert_only_confinement_refuses("job", absolute);
    assert_int_equal(probe("job", "up/*.tif", GE_OPEN_CONFINED), GE_ERR_NOINPUT);

    assert_int_equal(symlink("../outside.tif", "job/own.tif.msk"), 0);
    assert_only_confinement_refuses("job/own.tif", NULL);
    assert_int_equal(probe("job/own.tif", NULL, GE_OPEN_CONFINED | GE_OPEN_NO_SIDECARS), 0);
}

static void a_fifo_is_refused_without_waiting(void **state)
{
    (void)state;
    write_tiff("a.tif", 8, 8, COMPRESSION_NONE, false);
    assert_false(mkfifo("b.tif", 0600) || mkfifo("a.tfw", 0600));
    assert_int_equal(probe("a.tif", NULL, GE_OPEN_CONFINED), GE_ERR_SCENE);
    assert_int_equal(probe("b.tif", NULL, 0), GE_ERR_SCENE);
}

static void sidecars_are_known_by_name(void **state)
{
    (void)state;
    static const char *const own[] = {"img_a_r1c2.TFW",     "IMG_a_R1C2.tif.aux.xml",
                                      "IMG_a_R1C2_rpc.txt", "IMG_a_R1C2.tif.msk",
                                      "RPC_a.XML",          "DIM_a.xml"};
    for (int i = 0; i < GE_COUNT(own); i++) {
        assert_true(ge_is_sidecar(own[i]) && ge_is_sidecar_of(own[i], "IMG_a_R1C2.tif"));
        assert_false(ge_is_sidecar_of(own[i], "IMG_ab_R1C2.tif"));
    }
    assert_false(ge_is_sidecar_of("a.pgw", "a.tif") || ge_is_sidecar_of("a.2.tfw", "a.tif") ||
                 ge_is_sidecar_of("a.png.aux.xml", "a.tif") || ge_is_sidecar("a.raw"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_start_of_a_file_is_truncated),
        TEST(a_file_that_shrinks_later_fails_cleanly),
        TEST(messages_use_the_display_name),
        TEST(a_sequential_scene_can_skip_and_go_back),
        TEST(coded_layers_hold_the_samples_of_the_chosen_bands),
        TEST(streams_give_pieces_of_any_size),
        TEST(a_confined_scene_stays_in_its_folder),
        TEST(a_fifo_is_refused_without_waiting),
        TEST(sidecars_are_known_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
