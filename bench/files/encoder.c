/* The row that packs and deflates one tile, again and again, into host memory. */
#include <stdlib.h>

#include "base/system.h"
#include "bench/files/rows.h"
#include "io/write/codec.h"
#include "kernels/pack/pack.h"
#include "tools/generate/scene.h"

#define SIDE 2048
#define BLOCKS (16 + 4 + 1)
#define LEAST_SECONDS 0.1

struct tile_encoder {
    struct ge_device device;
    struct ge_lane lane;
    struct ge_pack pack;
    size_t encoded_bytes; /* of the last tile */
};

static int prepare(struct tile_encoder *encoder, struct ge_error *err)
{
    const struct ge_backend *backend = encoder->device.backend;
    struct ge_pack *pack = &encoder->pack;
    size_t bytes = ge_image_bytes(SIDE, SIDE, 1);
    struct ge_image host = ge_image_over(malloc(bytes), pack->samples.rect, 1);
    if (!host.data)
        return ge_fail_memory(err);
    struct ge_synthetic scene = {1, SIDE, SIDE, .bands = 1, .type = GE_UINT16};
    bool failed =
        ge_synthetic_fill(&scene, 0, &host, err) || backend->use(&encoder->device, err) ||
        ge_lane_open(&encoder->lane, &encoder->device, err) ||
        backend->alloc(&encoder->device, bytes, (void **)&pack->samples.data, err) ||
        backend->alloc(&encoder->device, backend->pack_scratch(pack), &pack->scratch, err) ||
        backend->alloc_pinned(&encoder->device, ge_pack_out_bytes(pack), &pack->out, err) ||
        backend->copy_image(&encoder->lane, &pack->samples, &host, err) ||
        backend->wait(&encoder->lane, err);
    free(host.data);
    return failed ? (int)err->status : 0;
}

/* What the back end leaves raw is encoded here, as the writer would. */
static int encode_tile(struct tile_encoder *encoder, struct ge_error *err)
{
    const struct ge_backend *backend = encoder->device.backend;
    if (backend->pack(&encoder->lane, &encoder->pack, err) || backend->wait(&encoder->lane, err))
        return (int)err->status;
    struct ge_block blocks[BLOCKS];
    ge_pack_blocks(&encoder->pack, blocks);
    encoder->encoded_bytes = 0;
    for (int i = 0; i < BLOCKS; i++) {
        size_t size = blocks[i].size;
        if (!blocks[i].encoded) {
            uint8_t *buffer = ge_encode_buffer(ge_encode_bound(GE_DEFLATE, size));
            size = buffer ? ge_encode(GE_DEFLATE, GE_AUTO, blocks[i].data, size, buffer) : 0;
        }
        if (!size)
            return ge_fail_memory(err);
        encoder->encoded_bytes += size;
    }
    return 0;
}

static void release(struct tile_encoder *encoder)
{
    const struct ge_backend *backend = encoder->device.backend;
    ge_lane_close(&encoder->lane);
    if (encoder->pack.out)
        backend->free_pinned(&encoder->device, encoder->pack.out,
                             ge_pack_out_bytes(&encoder->pack));
    if (encoder->pack.scratch)
        backend->free(&encoder->device, encoder->pack.scratch);
    if (encoder->pack.samples.data)
        backend->free(&encoder->device, encoder->pack.samples.data);
}

static int time_encoder(const struct ge_backend *backend, const char *work, struct ge_error *err)
{
    struct tile_encoder encoder = {
        .pack = {.format = {GE_UINT16, 512, .bands = 1, .predictor = true},
                 .deflate = true,
                 .levels = 3}};
    encoder.pack.samples = ge_image_over(NULL, (struct ge_rect){0, 0, SIDE, SIDE}, 1);
    int status = backend->open(&encoder.device, 0, err);
    if (status)
        return status;
    status = prepare(&encoder, err);
    if (!status)
        status = encode_tile(&encoder, err); /* to warm up */
    double start = ge_now(), took = 0;
    int tiles = 0;
    for (; !status && took < LEAST_SECONDS; tiles++) {
        status = encode_tile(&encoder, err);
        took = ge_now() - start;
    }
    if (!status) {
        double raw = BLOCKS * (double)ge_block_bytes(&encoder.pack.format, 0);
        ge_print_result(work, 1e-9 * raw * tiles / took, "GB/s");
        printf("    %s: %.0f us from a tile of floats to its blocks on the host, %.1f%% of raw\n",
               encoder.device.name, 1e6 * took / tiles, 100 * (double)encoder.encoded_bytes / raw);
    }
    release(&encoder);
    return status;
}

int ge_row_encoder(struct ge_file_bench *bench, struct ge_error *err)
{
    (void)bench;
    const struct ge_backend *cuda = ge_backend_cuda();
    if (!cuda || cuda->count(err) <= 0)
        printf("Deflate on the GPU: skipped: %s\n", cuda ? err->text : "built without CUDA");
    else if (time_encoder(cuda, "Deflate on the GPU", err))
        return (int)err->status;
    return time_encoder(&ge_backend_cpu, "Deflate on one CPU thread", err);
}
