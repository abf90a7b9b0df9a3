/* The row that decodes a TIFF's chunks on the GPU, from and to the GPU's own memory. */
#include <stdlib.h>

#include "bench/files/inputs.h"
#include "bench/files/rows.h"
#include "io/source.h"
#include "kernels/decode/decode.h"

#define TIMED_CALLS 5

struct timed_decoder {
    struct ge_lane *lane;
    struct ge_source *source;
    struct ge_decode call;
    size_t stored_bytes, decoded_bytes;
    char *host, *device; /* the table of chunks, their bytes, and on the device what a call needs */
};

/* Uploads the chunks of the file's first planes. Sparse ones are left out. */
static int prepare(struct timed_decoder *decoder, struct ge_error *err)
{
    const struct ge_device *device = decoder->lane->device;
    const struct ge_scene *scene = ge_source_scene(decoder->source);
    const struct ge_coded_layer *layer;
    if (!ge_source_coded_layers(decoder->source, &layer) || !ge_decode_supports(&layer->coding))
        return ge_fail(err, GE_ERR_USAGE, "%s: only the host decodes %s", scene->name,
                       scene->format);
    const struct ge_chunk_coding coding = layer->coding;
    const int across = GE_DIV_UP(scene->width, coding.width);
    const int count = across * GE_DIV_UP(scene->height, coding.height);
    struct ge_decode *call = &decoder->call;
    *call = (struct ge_decode){coding, .planes = coding.samples,
                               .pitch = (size_t)GE_ROUND_UP(scene->width, 32)};
    call->plane_stride = call->pitch * (size_t)scene->height;
    for (int i = 0; i < count; i++)
        decoder->stored_bytes += ge_source_coded_size(decoder->source, 0, i);

    const size_t table = (size_t)count * sizeof *call->chunks, sample = (size_t)coding.sample_bytes;
    const size_t scratch = GE_ROUND_UP(table + decoder->stored_bytes, 256);
    const size_t planes = scratch + device->backend->decode_scratch(device, &coding, count);
    const size_t failed = planes + call->plane_stride * (size_t)call->planes * sample;
    if (!(decoder->host = malloc(scratch)))
        return ge_fail_memory(err);
    if (device->backend->alloc(device, failed + (size_t)count, (void **)&decoder->device, err))
        return (int)err->status;
    call->chunks = (void *)decoder->device;
    call->scratch = decoder->device + scratch;
    call->failed = (void *)(decoder->device + failed);

    size_t at = table;
    for (int i = 0; i < count; i++) {
        const int x = i % across * coding.width, y = i / across * coding.height;
        const struct ge_coded_chunk chunk = {
            decoder->device + at, ge_source_coded_size(decoder->source, 0, i),
            decoder->device + planes + ((size_t)y * call->pitch + (size_t)x) * sample,
            GE_MIN(coding.width, scene->width - x), GE_MIN(coding.height, scene->height - y)};
        if (!chunk.size)
            continue;
        if (ge_source_read_coded(decoder->source, 0, i, decoder->host + at, err))
            return (int)err->status;
        ((struct ge_coded_chunk *)decoder->host)[call->count++] = chunk;
        decoder->decoded_bytes += (size_t)(chunk.columns * chunk.rows * call->planes) * sample;
        at += chunk.size;
    }
    return device->backend->copy(decoder->lane, decoder->device, decoder->host, at, err);
}

/* The first call warms up, and is not timed. */
static int time_calls(struct timed_decoder *decoder, const char *work, struct ge_error *err)
{
    struct ge_lane *lane = decoder->lane;
    const struct ge_backend *backend = lane->device->backend;
    const struct ge_decode *call = &decoder->call;
    for (int i = 0; i <= TIMED_CALLS; i++)
        if (backend->decode(lane, call, err) || backend->mark(lane, i > 0, err))
            return (int)err->status;
    if (backend->wait(lane, err) ||
        backend->copy(lane, decoder->host, call->failed, (size_t)call->count, err) ||
        backend->wait(lane, err))
        return (int)err->status;
    const struct ge_scene *scene = ge_source_scene(decoder->source);
    for (int i = 0; i < call->count; i++)
        if (decoder->host[i])
            return ge_fail(err, GE_ERR_SCENE, "%s: the GPU refused a chunk", scene->name);
    const double seconds = backend->elapsed(lane, 0, 1) / TIMED_CALLS;
    ge_print_result(work, 1e-9 * (double)decoder->decoded_bytes / seconds, "GB/s");
    printf("    %s: %.2f ms for %d streams, %.1f%% of raw; %s\n", lane->device->name, 1e3 * seconds,
           call->count, 100 * (double)decoder->stored_bytes / (double)decoder->decoded_bytes,
           scene->format);
    return 0;
}

static int time_file(struct ge_lane *lane, const char *path, const char *work, struct ge_error *err)
{
    struct timed_decoder decoder = {.lane = lane};
    struct ge_warnings warnings = {0};
    int status =
        ge_source_open(&decoder.source, path, &(struct ge_input_settings){0}, 0, &warnings, err);
    if (status)
        return status;
    if (!(status = prepare(&decoder, err)))
        status = time_calls(&decoder, work, err);
    lane->device->backend->free(lane->device, decoder.device);
    free(decoder.host);
    ge_source_close(decoder.source);
    return status;
}

static int time_scenes(struct ge_file_bench *bench, struct ge_lane *lane, struct ge_error *err)
{
    static const struct decoder_scene {
        const char *work;
        enum ge_bench_input input;
        int side; /* 1,024 tiles, or the 121 of a Sentinel-2 band */
    } scenes[] = {
        {"Inflate on the GPU", GE_INPUT_DEFLATE, 16384},
        {"Inflate on the GPU, few streams", GE_INPUT_LARGE_TILES, 10980},
        {"LZW on the GPU", GE_INPUT_LZW, 16384},
    };
    for (int i = 0; i < GE_COUNT(scenes); i++) {
        struct ge_path path;
        if (ge_workdir_scene(&bench->dir, GE_MIN(scenes[i].side, bench->side), scenes[i].input,
                             &path, err) ||
            time_file(lane, path.text, scenes[i].work, err))
            return (int)err->status;
    }
    return 0;
}

int ge_row_decoder(struct ge_file_bench *bench, struct ge_error *err)
{
    const struct ge_backend *cuda = ge_backend_cuda();
    if (!cuda || cuda->count(err) <= 0) {
        printf("Decoding on the GPU: skipped: %s\n", cuda ? err->text : "built without CUDA");
        return 0;
    }
    struct ge_device device;
    struct ge_lane lane;
    if (cuda->open(&device, 0, err) || cuda->use(&device, err) || ge_lane_open(&lane, &device, err))
        return (int)err->status;
    int status = bench->tiff ? time_file(&lane, bench->tiff, "Decoding on the GPU", err)
                             : time_scenes(bench, &lane, err);
    ge_lane_close(&lane);
    return status;
}
