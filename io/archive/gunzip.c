#include "io/archive/gunzip.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>

struct ge_gunzip {
    const struct ge_input *file;
    uint64_t offset; /* of the first byte that has not been in `input` */
    bool in_header, ended;
    struct isal_gzip_header header;
    struct inflate_state state;
    uint8_t input[GE_MIB];
};

/* isal_inflate() can read headers too, but forgets its place in one that spans two inputs. */
static void start_member(struct ge_gunzip *gunzip)
{
    isal_inflate_reset(&gunzip->state);
    isal_gzip_header_init(&gunzip->header);
    gunzip->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    gunzip->in_header = true;
}

struct ge_gunzip *ge_gunzip_new(const struct ge_input *file)
{
    struct ge_gunzip *gunzip = calloc(1, sizeof *gunzip);
    if (gunzip) {
        gunzip->file = file;
        isal_inflate_init(&gunzip->state);
        start_member(gunzip);
    }
    return gunzip;
}

static int refill(struct ge_gunzip *gunzip, struct ge_error *err)
{
    if (gunzip->state.avail_in)
        return 0;
    size_t size = GE_MIN(sizeof gunzip->input, gunzip->file->size - gunzip->offset);
    int status = size ? ge_input_read(gunzip->file, gunzip->input, size, gunzip->offset, err) : 0;
    gunzip->offset += size;
    gunzip->state.next_in = gunzip->input;
    gunzip->state.avail_in = (uint32_t)size;
    return status;
}

int ge_gunzip_read(struct ge_gunzip *gunzip, void *out, size_t *size, struct ge_error *err)
{
    struct inflate_state *state = &gunzip->state;
    int status = refill(gunzip, err);
    bool starved = !state->avail_in;
    state->next_out = out;
    state->avail_out = (uint32_t)*size;
    *size = 0;
    if (status)
        return status;
    if (state->block_state == ISAL_BLOCK_FINISH) {
        /* As for gzip itself, anything else that follows a member is padding. */
        gunzip->ended = starved || *state->next_in != GE_GZIP_MAGIC[0];
        if (!gunzip->ended)
            start_member(gunzip);
        return 0;
    }
    int result =
        gunzip->in_header ? isal_read_gzip_header(state, &gunzip->header) : isal_inflate(state);
    gunzip->in_header &= result != ISAL_DECOMP_OK;
    *size = (size_t)(state->next_out - (uint8_t *)out);
    if (result < 0)
        return ge_fail_damaged(
            gunzip->file, result == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "bad gzip data",
            err);
    if (starved && !*size && state->block_state != ISAL_BLOCK_FINISH)
        return ge_fail_truncated(gunzip->file, err);
    return 0;
}

bool ge_gunzip_ended(const struct ge_gunzip *gunzip)
{
    return gunzip->ended;
}
