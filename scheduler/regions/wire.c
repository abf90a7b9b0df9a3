#include "scheduler/regions/wire.h"

#include <libdeflate.h>
#include <string.h>

static void move_header(struct ge_wire *wire, struct ge_wire_header *header)
{
    GE_WIRE_MOVE(wire, header->job);
    GE_WIRE_MOVE(wire, header->basis);
    GE_WIRE_MOVE(wire, header->region);
}

struct ge_wire ge_wire_start(struct ge_text *out, struct ge_wire_header header)
{
    struct ge_wire wire = {.out = out};
    move_header(&wire, &header);
    return wire;
}

int ge_wire_seal(struct ge_wire *wire, struct ge_error *err)
{
    uint32_t checksum = libdeflate_crc32(0, wire->out->data, wire->out->length);
    GE_WIRE_MOVE(wire, checksum);
    return wire->out->failed ? ge_fail_memory(err) : 0;
}

int ge_wire_open(struct ge_wire *wire, struct ge_bytes bytes, struct ge_wire_header *header,
                 struct ge_error *err)
{
    size_t length = bytes.length - GE_MIN(bytes.length, sizeof header->checksum);
    *wire = (struct ge_wire){.rest = bytes};
    move_header(wire, header);
    if (!wire->failed)
        memcpy(&header->checksum, bytes.at + length, sizeof header->checksum);
    if (wire->failed || header->checksum != libdeflate_crc32(0, bytes.at, length))
        return ge_fail(err, GE_ERR_USAGE, "the statistics are damaged; pass them on unchanged");
    return 0;
}

static const char *take(struct ge_wire *wire, size_t size)
{
    wire->failed |= size > wire->rest.length;
    if (wire->failed)
        return NULL;
    wire->rest.at += size;
    wire->rest.length -= size;
    return wire->rest.at - size;
}

void ge_wire_move(struct ge_wire *wire, void *data, size_t size)
{
    if (!size)
        return;
    const char *from = wire->out ? NULL : take(wire, size);
    if (wire->out)
        ge_text_add(wire->out, data, size);
    else if (from)
        memcpy(data, from, size);
    else
        memset(data, 0, size);
}

void ge_wire_move_bytes(struct ge_wire *wire, struct ge_bytes *bytes)
{
    GE_WIRE_MOVE(wire, bytes->length);
    if (wire->out)
        ge_wire_move(wire, (void *)bytes->at, bytes->length);
    else if (!(bytes->at = take(wire, bytes->length)))
        bytes->length = 0;
}

void ge_wire_move_patch(struct ge_wire *wire, const struct ge_patch *patch, enum ge_type type,
                        struct ge_rect rect)
{
    for (int plane = patch->plane; plane < patch->plane + patch->planes; plane++)
        for (int y = rect.y; y < rect.y + rect.h && rect.w > 0; y++)
            ge_wire_move(wire, ge_patch_at(patch, type, plane, rect.x, y),
                         (size_t)rect.w * ge_type_size(type));
}
