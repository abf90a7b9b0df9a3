/* Statistics as bytes, for the same build in another process. One call writes a value or reads it,
 * so that each layout is spelt once. */
#ifndef GE_SCHEDULER_REGIONS_WIRE_H
#define GE_SCHEDULER_REGIONS_WIRE_H

#include "scheduler/regions/regions.h"
#include "scheduler/store/store.h"

struct ge_wire {
    struct ge_text *out; /* NULL to read */
    struct ge_bytes rest;
    bool failed; /* a read went past the end, and gave zeros */
};

struct ge_wire_header {
    uint64_t job;   /* a hash of the release, the scene's shape and bands, and the settings */
    uint32_t basis; /* of a part: the checksum of the statistics that it was made with */
    struct ge_rect region; /* empty but in a part */
    uint32_t checksum;     /* set by ge_wire_open() */
};

struct ge_wire ge_wire_start(struct ge_text *out, struct ge_wire_header header);
int ge_wire_seal(struct ge_wire *wire, struct ge_error *err);

/* Fails unless the bytes are whole. */
int ge_wire_open(struct ge_wire *wire, struct ge_bytes bytes, struct ge_wire_header *header,
                 struct ge_error *err);

void ge_wire_move(struct ge_wire *wire, void *data, size_t size);
#define GE_WIRE_MOVE(wire, value) ge_wire_move(wire, &(value), sizeof(value))

/* Bytes of any length. What is read stays where it lies. */
void ge_wire_move_bytes(struct ge_wire *wire, struct ge_bytes *bytes);

/* The samples of every plane in `rect`. */
void ge_wire_move_patch(struct ge_wire *wire, const struct ge_patch *patch, enum ge_type type,
                        struct ge_rect rect);

#endif
