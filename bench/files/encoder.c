#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"
#include "bench/files/bench.h"
#include "io/write/codec.h"
#include "kernels/pack/pack.h"
#include "tools/generate/scene.h"

#define SIDE 2048
#define BLOCKS (16 + 4 + 1)
#define LEAST_SECONDS 0.1

struct trial {
    struct ge_device device;
    struct ge_lane lane;
    struct ge_pack pack;
};

static int prepare(struct trial *trial, struct ge_error *err)
{
    const struct ge_backend *backend = trial->device.backend;
    struct ge_pack *pack = &trial->pack;
    size_t bytes = ge_image_bytes(SIDE, SIDE, 1);
    struct ge_image host = ge_image_over(malloc(bytes), pack->samples.rect, 1);
    if (!host.data)
        return ge_fail_memory(err);
    struct ge_synthetic scene = {1, SIDE, SIDE, .bands = 1, .type = GE_UINT16};
    bool failed =
        ge_synthetic_fill(&scene, 0, &host, err) || backend->use(&trial->device, err) ||
        ge_lane_open(&trial->lane, &trial->device, err) ||
        backend->alloc(&trial->device, bytes, (void **)&pack->samples.data, err) ||
        backend->alloc(&trial->device, backend->pack_scratch(pack), &pack->scratch, err) ||
        backend->alloc_pinned(&trial->device, ge_pack_out_bytes(pack), &pack->out, err) ||
        backend->copy_image(&trial->lane, &pack->samples, &host, err) ||
        backend->wait(&trial->lane, err);
    free(host.data);
    return failed ? (int)err->status : 0;
}

/* What the back end leaves raw is encoded here, as the writer would. */
static int encode_tile(struct trial *trial, struct ge_encoder_rate *rate, struct ge_error *err)
{
    const struct ge_backend *backend = trial->device.backend;
    if (backend->pack(&trial->lane, &trial->pack, err) || backend->wait(&trial->lane, err))
        return (int)err->status;
    struct ge_block blocks[BLOCKS];
    ge_pack_blocks(&trial->pack, blocks);
    rate->raw = BLOCKS * ge_block_bytes(&trial->pack.format, 0);
    rate->encoded = 0;
    for (int i = 0; i < BLOCKS; i++) {
        size_t size = blocks[i].size;
        if (!blocks[i].encoded) {
            uint8_t *buffer = ge_encode_buffer(ge_encode_bound(GE_DEFLATE, size));
            size = buffer ? ge_encode(GE_DEFLATE, GE_AUTO, blocks[i].data, size, buffer) : 0;
        }
        if (!size)
            return ge_fail_memory(err);
        rate->encoded += size;
    }
    return 0;
}

static void release(struct trial *trial)
{
    const struct ge_backend *backend = trial->device.backend;
    ge_lane_close(&trial->lane);
    if (trial->pack.out)
        backend->free_pinned(&trial->device, trial->pack.out, ge_pack_out_bytes(&trial->pack));
    if (trial->pack.scratch)
        backend->free(&trial->device, trial->pack.scratch);
    if (trial->pack.samples.data)
        backend->free(&trial->device, trial->pack.samples.data);
}

int ge_time_encoder(const struct ge_backend *backend, int ordinal, struct ge_encoder_rate *rate,
                    struct ge_error *err)
{
    struct trial trial = {.pack = {.format = {GE_UINT16, 512, .bands = 1, .predictor = true},
                                   .deflate = true,
                                   .levels = 3}};
    trial.pack.samples = ge_image_over(NULL, (struct ge_rect){0, 0, SIDE, SIDE}, 1);
    int status = backend->open(&trial.device, ordinal, err);
    if (status)
        return status;
    snprintf(rate->device, sizeof rate->device, "%s", trial.device.name);
    status = prepare(&trial, err);
    if (!status)
        status = encode_tile(&trial, rate, err); /* to warm up */
    double start = ge_now(), took = 0;
    for (int tiles = 1; !status && took < LEAST_SECONDS; tiles++) {
        status = encode_tile(&trial, rate, err);
        took = ge_now() - start;
        rate->seconds = took / tiles;
    }
    release(&trial);
    return status;
}
