/* Lossy WebP by libwebp. Each block is a whole file of that format. */
#include <string.h>
#include <webp/encode.h>

#include "io/write/codec.h"
#include "io/write/picture.h"

#define QUICK_METHOD 2 /* twice as fast as libwebp's default, for 2% more bytes */
#define BEST_METHOD 6

struct webp_destination {
    uint8_t *at, *end;
};

static int append(const uint8_t *data, size_t size, const WebPPicture *picture)
{
    struct webp_destination *to = picture->custom_ptr;
    if (size > (size_t)(to->end - to->at))
        return false;
    to->at = mempcpy(to->at, data, size);
    return true;
}

size_t ge_webp_encode(const struct ge_writer_spec *spec, const uint8_t *pixels, uint8_t *to)
{
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigPreset(&config, WEBP_PRESET_DEFAULT, (float)spec->quality) ||
        !WebPPictureInit(&picture))
        return 0;
    config.method = spec->level == GE_AUTO ? QUICK_METHOD : GE_MIN(spec->level, BEST_METHOD);
    struct webp_destination destination = {
        to, to + ge_encode_bound(GE_WEBP, ge_block_bytes(&spec->blocks, 0))};
    picture.width = picture.height = spec->blocks.block;
    picture.writer = append;
    picture.custom_ptr = &destination;
    bool written =
        WebPPictureImportRGB(&picture, pixels, 3 * picture.width) && WebPEncode(&config, &picture);
    WebPPictureFree(&picture);
    return written ? (size_t)(destination.at - to) : 0;
}
