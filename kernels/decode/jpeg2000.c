/* The library's part of the interface is declared here, so the product builds without it. */
#include "kernels/decode/jpeg2000.h"

#include <pthread.h>
#include <string.h>

#include "base/library.h"
#include "kernels/backend/toolkit.h"

enum { INTERLEAVED = 1 };

/* nvjpeg2kImage_t */
struct nvjpeg2k_image {
    void **pixels;
    size_t *pitches;
    int type;
    uint32_t components;
};

/* Each returns 0 for success. */
#define FUNCTIONS(X)                                                                               \
    X(CreateSimple, (void **))                                                                     \
    X(Destroy, (void *))                                                                           \
    X(DecodeStateCreate, (void *, void **))                                                        \
    X(DecodeStateDestroy, (void *))                                                                \
    X(StreamCreate, (void **))                                                                     \
    X(StreamDestroy, (void *))                                                                     \
    X(StreamParse, (void *, const uint8_t *, size_t, int, int, void *))                            \
    X(DecodeParamsCreate, (void **))                                                               \
    X(DecodeParamsDestroy, (void *))                                                               \
    X(DecodeParamsSetOutputFormat, (void *, int))                                                  \
    X(DecodeTile,                                                                                  \
      (void *, void *, void *, void *, uint32_t, uint32_t, struct nvjpeg2k_image *, void *))

#define MEMBER(name, arguments) int(*name) arguments; // NOLINT(bugprone-macro-*)
#define SYMBOL(name, arguments) {"nvjpeg2k" #name, (void *)&nv.name},

static struct {
    FUNCTIONS(MEMBER)
} nv;
static bool installed;

static bool load_file(const char *file, void *context)
{
    (void)context;
    static const struct ge_symbol symbols[] = {FUNCTIONS(SYMBOL){0}};
    return ge_load_library(GE_WORDS(file), symbols, NULL);
}

static void load(void)
{
    installed = ge_toolkit_find(GE_WORDS("libnvjpeg2k.so.0"), load_file, NULL);
}

bool ge_jpeg2000_installed(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return installed;
}

static void free_pixels(struct ge_jpeg2000_decoder *decoder)
{
    const struct ge_device *device = decoder->lane.device;
    if (decoder->on_device)
        device->backend->free(device, decoder->on_device);
    if (decoder->pinned)
        device->backend->free_pinned(device, decoder->pinned, decoder->bytes);
    decoder->on_device = decoder->pinned = NULL;
}

void ge_jpeg2000_close(struct ge_jpeg2000_decoder *decoder)
{
    const struct ge_device *device = decoder->lane.device;
    if (!device)
        return;
    struct ge_error ignored;
    if (!device->backend->use(device, &ignored))
        device->backend->wait(&decoder->lane, &ignored);
    if (decoder->params)
        nv.DecodeParamsDestroy(decoder->params);
    if (decoder->stream)
        nv.StreamDestroy(decoder->stream);
    if (decoder->state)
        nv.DecodeStateDestroy(decoder->state);
    if (decoder->library)
        nv.Destroy(decoder->library);
    free_pixels(decoder);
    ge_lane_close(&decoder->lane);
    *decoder = (struct ge_jpeg2000_decoder){0};
}

static bool prepare(struct ge_jpeg2000_decoder *decoder, const struct ge_device *device,
                    size_t bytes)
{
    const struct ge_backend *backend = device->backend;
    struct ge_error err;
    if (backend->use(device, &err))
        return false;
    if (!decoder->lane.device &&
        (ge_lane_open(&decoder->lane, device, &err) || nv.CreateSimple(&decoder->library) ||
         nv.DecodeStateCreate(decoder->library, &decoder->state) ||
         nv.StreamCreate(&decoder->stream) || nv.DecodeParamsCreate(&decoder->params) ||
         nv.DecodeParamsSetOutputFormat(decoder->params, INTERLEAVED)))
        return false;
    if (bytes <= decoder->bytes)
        return true;
    free_pixels(decoder);
    decoder->bytes = GE_ROUND_UP(bytes, GE_HUGE_PAGE);
    return !backend->alloc(device, decoder->bytes, &decoder->on_device, &err) &&
           !backend->alloc_pinned(device, decoder->bytes, &decoder->pinned, &err);
}

/* Why it failed is not kept: the host's decoder explains a bad tile, and a worker a bad GPU. */
bool ge_jpeg2000_decode(struct ge_jpeg2000_decoder *decoder, const struct ge_device *device,
                        const struct ge_jpeg2000_tile *tile)
{
    static const int types[] = {[GE_UINT8] = 0, [GE_UINT16] = 1, [GE_INT16] = 2};
    size_t row = (size_t)tile->width * (size_t)tile->components * ge_type_size(tile->type);
    size_t bytes = row * (size_t)tile->height;
    struct nvjpeg2k_image image = {&decoder->on_device, &row, types[tile->type],
                                   (uint32_t)tile->components};
    struct ge_error err;
    if (!prepare(decoder, device, bytes) ||
        nv.StreamParse(decoder->library, tile->codestream, tile->size, 0, 0, decoder->stream) ||
        nv.DecodeTile(decoder->library, decoder->state, decoder->stream, decoder->params,
                      (uint32_t)tile->index, 0, &image, decoder->lane.stream) ||
        device->backend->copy(&decoder->lane, decoder->pinned, decoder->on_device, bytes, &err) ||
        device->backend->wait(&decoder->lane, &err)) {
        ge_jpeg2000_close(decoder);
        return false;
    }
    for (size_t y = 0; y < (size_t)tile->height; y++)
        memcpy((char *)tile->pixels + y * tile->pitch, (char *)decoder->pinned + y * row, row);
    return true;
}
