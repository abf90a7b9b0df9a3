#include "tests/support/rig.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "base/file.h"

#define SIDE 128 /* of the scene's tiles */

uint16_t rig_sample(const struct rig_scene *scene, int band, int x, int y)
{
    uint32_t hash =
        (uint32_t)x * 0x9e3779b1U ^ (uint32_t)y * 0x85ebca6bU ^ (uint32_t)band * 0xc2b2ae35U;
    hash = (hash ^ hash >> 15) * 0x2c1b3c6dU;
    hash ^= hash >> 13;
    if (hash % 997 == 0 || 1.0 * x / scene->width + 1.0 * y / scene->height < 0.7)
        return 0;
    int ramps = abs((x + 37 * band) % 400 - 200) * 9 + abs((x + 3 * y) % 90 - 45) * 14 + y % 700;
    return (uint16_t)(2000 + 100 * band + ramps + (int)(hash % 160));
}

static bool write_blocks(TIFF *tiff, const struct rig_scene *scene, int width, int height)
{
    int layers = scene->layout == RIG_PLANAR_TILES ? scene->bands : 1, each = scene->bands / layers;
    int columns = GE_DIV_UP(scene->width, width), rows = GE_DIV_UP(scene->height, height);
    uint16_t *block = malloc(sizeof *block * (size_t)width * (size_t)height * (size_t)each);
    bool ok = block != NULL, tiled = TIFFIsTiled(tiff);
    for (int index = 0; ok && index < layers * rows * columns; index++) {
        int left = index % columns * width, top = index / columns % rows * height;
        int count = width * (tiled ? height : GE_MIN(height, scene->height - top)) * each;
        for (int i = 0; i < count; i++)
            block[i] = rig_sample(scene, index / (columns * rows) + i % each,
                                  left + i / each % width, top + i / each / width);
        ok = (tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(tiff, (uint32_t)index, block,
                                                                    2 * (tmsize_t)count) > 0;
    }
    free(block);
    return ok;
}

static bool write_png(const struct rig_scene *scene)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)scene->width,
                       .height = (png_uint_32)scene->height,
                       .format = PNG_FORMAT_LINEAR_Y,
                       .flags = PNG_IMAGE_FLAG_FAST};
    uint16_t *samples = malloc(sizeof *samples * image.width * image.height);
    for (int i = 0; samples && i < scene->width * scene->height; i++)
        samples[i] = rig_sample(scene, 0, i % scene->width, i / scene->width);
    bool ok = samples && png_image_write_to_file(&image, scene->path, 0, samples, 0, NULL);
    free(samples);
    return ok;
}

static bool write_tiff(const struct rig_scene *scene)
{
    TIFF *tiff = TIFFOpen(scene->path, "w");
    if (!tiff)
        return false;
    static const uint16_t unspecified[GE_MAX_BANDS];
    bool tiled = scene->layout == RIG_TILES || scene->layout == RIG_PLANAR_TILES;
    int height = tiled ? SIDE : 3;
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, scene->width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, scene->height);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 16);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, scene->bands);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, scene->bands - 1, unspecified);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
                 scene->layout == RIG_PLANAR_TILES ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, height);
    if (tiled)
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, SIDE);
    bool ok = write_blocks(tiff, scene, tiled ? SIDE : scene->width, height) && TIFFFlush(tiff);
    TIFFClose(tiff);
    return ok;
}

bool rig_scene_write(struct rig_scene *scene)
{
    bool png = scene->layout == RIG_PNG;
    snprintf(scene->path, sizeof scene->path, "/tmp/gpuenh-test-XXXXXX.%s", png ? "png" : "tif");
    int fd = mkstemps(scene->path, 4);
    bool ok = fd >= 0 && close(fd) == 0 && (png ? write_png(scene) : write_tiff(scene));
    if (!ok)
        perror(scene->path);
    return ok;
}

void rig_scene_remove(const struct rig_scene *scene)
{
    unlink(scene->path);
}

bool rig_job_open(struct rig_job *job, const struct rig_scene *scene, const char *settings)
{
    memset(job, 0, sizeof *job);
    job->config = ge_config_new(NULL);
    job->fd = ge_scratch_file("/tmp");
    char all[1024], *rest = all;
    snprintf(all, sizeof all,
             "input.nodata=0;output.compress=none;output.block=256;"
             "output.quicklook=no;log.baseline=off;engine.threads=3;%s",
             settings);
    int status = job->config && job->fd >= 0 ? 0 : ge_fail_errno(&job->err, GE_ERR_IO, "rig");
    for (char *setting; !status && (setting = strsep(&rest, ";"));)
        status = *setting ? ge_config_set(job->config, setting, &job->err) : 0;
    if (status || ge_recipe_bind_from(ge_stages, job->config, &job->recipe, &job->err) ||
        ge_source_open(&job->source, scene->path, &job->recipe.settings.input, 0, &job->warnings,
                       &job->err)) {
        fprintf(stderr, "%s\n", job->err.text);
        return false;
    }
    return true;
}

void rig_job_close(struct rig_job *job)
{
    ge_result_free(&job->result);
    ge_source_close(job->source);
    ge_config_free(job->config);
    close(job->fd);
}

int rig_job_run(struct rig_job *job, struct ge_engine *engine)
{
    struct ge_job_spec given = {
        &job->recipe, job->source,    job->fd,        "out.tif",
        "/tmp",       &job->warnings, &job->progress, .only_gpu = job->only_gpu};
    return ge_engine_run(engine, &given, &job->result, &job->err);
}

int rig_job_run_on(struct rig_job *job, const struct ge_backend *gpus)
{
    struct ge_engine *engine;
    int status = ge_engine_open_on(&engine, &job->recipe.settings.engine, gpus, &job->err);
    if (status)
        return status;
    status = rig_job_run(job, engine);
    ge_engine_close(engine);
    return status;
}

static bool read_level(TIFF *tiff, const struct ge_result *result, int width, int height,
                       float *out)
{
    uint16_t planar;
    uint32_t side;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &planar);
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &side);
    int block = (int)side, each = planar == PLANARCONFIG_CONTIG ? result->out_bands : 1;
    int columns = GE_DIV_UP(width, block), rows = GE_DIV_UP(height, block);
    void *data = malloc((size_t)TIFFTileSize(tiff));
    bool ok = data != NULL;
    for (int index = 0; ok && index < (int)TIFFNumberOfTiles(tiff); index++) {
        ok = TIFFReadEncodedTile(tiff, (uint32_t)index, data, -1) > 0;
        for (int i = 0; ok && i < block * block * each; i++) {
            int x = index % columns * block + i / each % block;
            int y = index / columns % rows * block + i / each / block;
            int64_t band = index / (columns * rows) + i % each;
            if (x < width && y < height)
                out[(band * height + y) * width + x] =
                    ge_sample_at(data, result->out_type, (size_t)i);
        }
    }
    free(data);
    return ok;
}

float *rig_job_pixels(const struct rig_job *job, size_t *count)
{
    TIFFSetWarningHandler(NULL); /* about GeoTIFF's tags */
    lseek(job->fd, 0, SEEK_SET);
    TIFF *tiff = TIFFFdOpen(dup(job->fd), "out.tif", "rm");
    float *pixels = NULL;
    *count = 0;
    for (bool more = tiff != NULL; more; more = TIFFReadDirectory(tiff)) {
        uint32_t width, height;
        TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
        TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
        size_t at = *count;
        *count += (size_t)width * height * (size_t)job->result.out_bands;
        float *grown = realloc(pixels, *count * sizeof *pixels);
        if (!grown || !read_level(tiff, &job->result, (int)width, (int)height, grown + at)) {
            free(grown ? grown : pixels);
            pixels = NULL;
            break;
        }
        pixels = grown;
    }
    if (tiff)
        TIFFClose(tiff);
    return pixels;
}
