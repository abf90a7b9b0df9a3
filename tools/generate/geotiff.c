/* A made-up scene as a file. Threads take blocks in turn, and each fills, packs and encodes. */
#include <stdlib.h>
#include <string.h>
#include <tiff.h>

#include "base/system.h"
#include "base/thread.h"
#include "io/writer.h"
#include "kernels/pack/pack.h"
#include "tools/generate/scene.h"

enum { BLOCK = 512, BAND_GROUP = 8, MAX_THREADS = 64 };
enum { PIXEL_SCALE_TAG = 33550, TIEPOINT_TAG = 33922, GEO_KEYS_TAG = 34735, NODATA_TAG = 42113 };

struct scene_writer {
    const struct ge_synthetic *scene;
    const char *name;
    struct ge_block_format format;
    struct ge_writer *writer;
    struct ge_progress *progress;
    int64_t columns, cells, pieces; /* a piece is one block of a group of bands */
    atomic_int_fast64_t next;
    atomic_bool failed;
    struct ge_error *err;
};

static struct ge_pack pack_of(const struct scene_writer *output, int64_t piece)
{
    const struct ge_synthetic *scene = output->scene;
    int64_t cell = piece % output->cells;
    int band = (int)(piece / output->cells) * BAND_GROUP;
    struct ge_rect rect = {(int)(cell % output->columns) * BLOCK,
                           (int)(cell / output->columns) * BLOCK, BLOCK, BLOCK};
    rect = ge_rect_clip(rect, (struct ge_rect){0, 0, scene->width, scene->height});
    return (struct ge_pack){
        .format = output->format,
        .levels = 1,
        .band = band,
        .samples = ge_image_over(NULL, rect, GE_MIN(BAND_GROUP, scene->bands - band)),
    };
}

static int write_piece(struct scene_writer *output, const struct ge_pack *pack,
                       struct ge_error *err)
{
    if (output->progress && output->progress->cancel)
        return ge_fail(err, GE_ERR_CANCELLED, "%s: cancelled", output->name);
    int status = ge_synthetic_fill(output->scene, pack->band, &pack->samples, err);
    if (!status)
        status = ge_pack_cpu(NULL, pack, err);
    if (status)
        return status;
    struct ge_block blocks[BAND_GROUP];
    ge_pack_blocks(pack, blocks);
    return ge_writer_put(output->writer, blocks, ge_pack_block_count(pack), err);
}

static void *write_pieces(void *argument)
{
    struct scene_writer *output = argument;
    struct ge_pack largest = pack_of(output, 0);
    size_t samples = ge_image_bytes(BLOCK, BLOCK, largest.samples.bands);
    size_t scratch = ge_scratch_size(ge_pack_scratch_cpu(&largest));
    char *memory =
        aligned_alloc(256, samples + scratch + ge_scratch_size(ge_pack_out_bytes(&largest)));
    struct ge_error err;
    int status = memory ? 0 : ge_fail_memory(&err);
    for (int64_t piece; !status && !output->failed && (piece = output->next++) < output->pieces;) {
        struct ge_pack pack = pack_of(output, piece);
        pack.samples.data = (void *)memory;
        pack.scratch = memory + samples;
        pack.out = memory + samples + scratch;
        status = write_piece(output, &pack, &err);
        if (output->progress)
            output->progress->done = (double)piece / (double)output->pieces;
    }
    if (status && !atomic_exchange(&output->failed, true))
        *output->err = err;
    free(memory);
    return NULL;
}

static int write_on_all_cpus(struct scene_writer *output)
{
    pthread_t threads[MAX_THREADS];
    int wanted = (int)GE_MIN(output->pieces, GE_MIN(ge_cpu_count(), MAX_THREADS)) - 1, started = 0;
    struct ge_error ignored; /* fewer threads only take longer */
    while (started < wanted &&
           !ge_thread_start(&threads[started], "generate", write_pieces, output, &ignored))
        started++;
    write_pieces(output);
    while (started)
        pthread_join(threads[--started], NULL);
    return output->failed ? (int)output->err->status : 0;
}

static struct ge_block_format format_of(const struct ge_synthetic *scene)
{
    return (struct ge_block_format){
        .type = scene->type,
        .block = BLOCK,
        .bands = scene->bands,
        .interleaved = scene->bands <= 4,
        .predictor = true,
        .has_nodata = scene->collar > 0,
        .nodata = scene->type == GE_FLOAT32 ? NAN : ge_type_min(scene->type),
    };
}

int ge_synthetic_write(const struct ge_synthetic *scene, int fd, const char *name,
                       const char *scratch_dir, struct ge_progress *progress, struct ge_error *err)
{
    struct scene_writer output = {scene, name, format_of(scene), .progress = progress, .err = err};
    output.columns = GE_DIV_UP(scene->width, BLOCK);
    output.cells = output.columns * GE_DIV_UP(scene->height, BLOCK);
    output.pieces = output.cells * GE_DIV_UP(scene->bands, BAND_GROUP);

    /* Pixels of 10 m in the open Atlantic, in UTM zone 25 north (EPSG:32625). */
    double scale[] = {10, 10, 0}, tiepoint[] = {0, 0, 0, 400000, 5200000, 0};
    uint16_t keys[] = {1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32625};
    char *nodata = scene->type == GE_FLOAT32 ? "nan" : scene->type == GE_INT16 ? "-32768" : "0";
    struct ge_tag list[] = {
        {PIXEL_SCALE_TAG, TIFF_DOUBLE, GE_COUNT(scale), scale},
        {TIEPOINT_TAG, TIFF_DOUBLE, GE_COUNT(tiepoint), tiepoint},
        {GEO_KEYS_TAG, TIFF_SHORT, GE_COUNT(keys), keys},
        {NODATA_TAG, TIFF_ASCII, (uint32_t)strlen(nodata) + 1, nodata},
    };
    struct ge_tags tags = {GE_COUNT(list) - !output.format.has_nodata, list,
                           .rgb = scene->bands >= 3, .georeferenced = true};
    struct ge_writer_spec spec = {
        .name = name,
        .fd = fd,
        .scratch_dir = scratch_dir,
        .format = GE_FORMAT_GTIFF,
        .compress = GE_DEFLATE,
        .level = GE_AUTO,
        .width = scene->width,
        .height = scene->height,
        .levels = 1,
        .blocks = output.format,
        .tags = &tags,
        .memory = 128 * GE_MIB,
    };
    int status = ge_writer_open(&output.writer, &spec, err);
    if (status)
        return status;
    uint64_t size;
    status = write_on_all_cpus(&output);
    if (!status)
        status = ge_writer_finish(output.writer, &size, err);
    ge_writer_free(output.writer);
    return status;
}
