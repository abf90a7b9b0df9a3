#include "io/read/stream.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <tiff.h>
#include <zstd.h>

#define INPUT_BYTES (256 * GE_KIB)

enum { LZW_CLEAR = 256, LZW_END = 257, LZW_FIRST = 258, LZW_CODES = 4096 };

struct lzw_decoder {
    struct {
        uint16_t prefix, length;
        uint8_t first, last;
    } strings[LZW_CODES];
    int count, previous; /* `previous` is -1 after a clear */
    uint32_t bits;
    int held;
    uint8_t spill[LZW_CODES]; /* a string that did not fit the output */
    size_t spill_at, spill_end;
};

struct packbits {
    size_t left; /* of the current run or literal */
    bool repeats;
};

/* Both ends of a decoder, which moves them on. */
struct flow {
    uint8_t *in, *in_end, *out, *out_end;
};

struct ge_stream {
    const struct ge_input *file;
    uint64_t offset, left;
    struct flow flow;
    bool ended, checksummed;
    bool (*decode)(struct ge_stream *stream); /* as much as it can; false for bad data */
    ZSTD_DCtx *zstd;
    union {
        struct inflate_state inflate;
        struct lzw_decoder lzw;
        struct packbits packbits;
    };
    uint8_t input[INPUT_BYTES];
};

static bool decode_deflate(struct ge_stream *stream)
{
    struct inflate_state *state = &stream->inflate;
    struct flow *flow = &stream->flow;
    state->next_in = flow->in;
    state->avail_in = (uint32_t)(flow->in_end - flow->in);
    state->next_out = flow->out;
    state->avail_out = (uint32_t)(flow->out_end - flow->out);
    int result = isal_inflate(state);
    flow->in = state->next_in;
    flow->out = state->next_out;
    stream->ended = state->block_state == ISAL_BLOCK_FINISH;
    return result == ISAL_DECOMP_OK;
}

static bool decode_zstd(struct ge_stream *stream)
{
    struct flow *flow = &stream->flow;
    ZSTD_inBuffer in = {flow->in, (size_t)(flow->in_end - flow->in), 0};
    ZSTD_outBuffer out = {flow->out, (size_t)(flow->out_end - flow->out), 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    flow->in += in.pos;
    flow->out += out.pos;
    stream->ended = result == 0;
    return !ZSTD_isError(result);
}

static bool decode_packbits(struct ge_stream *stream)
{
    struct packbits *state = &stream->packbits;
    struct flow *flow = &stream->flow;
    while (flow->in < flow->in_end && flow->out < flow->out_end) {
        if (!state->left) {
            size_t code = *flow->in++;
            state->repeats = code > 128;
            state->left = code < 128 ? code + 1 : code > 128 ? 257 - code : 0;
            continue;
        }
        size_t count = GE_MIN(state->left, (size_t)(flow->out_end - flow->out));
        if (state->repeats) {
            memset(flow->out, *flow->in, count);
            flow->in += count == state->left;
        } else {
            count = GE_MIN(count, (size_t)(flow->in_end - flow->in));
            memcpy(flow->out, flow->in, count);
            flow->in += count;
        }
        flow->out += count;
        state->left -= count;
    }
    return true;
}

/* Returns -1 if the input runs out. TIFF widens its codes one string early. */
static int next_code(struct lzw_decoder *lzw, struct flow *flow)
{
    int width = 9 + (lzw->count >= 511) + (lzw->count >= 1023) + (lzw->count >= 2047);
    for (; lzw->held < width; lzw->held += 8) {
        if (flow->in == flow->in_end)
            return -1;
        lzw->bits = lzw->bits << 8 | *flow->in++;
    }
    lzw->held -= width;
    return (int)(lzw->bits >> lzw->held) & ((1 << width) - 1);
}

static void put_string(struct lzw_decoder *lzw, struct flow *flow, int code)
{
    size_t length = lzw->strings[code].length;
    uint8_t *to = flow->out;
    if (length <= (size_t)(flow->out_end - flow->out)) {
        flow->out += length;
    } else {
        to = lzw->spill;
        lzw->spill_at = 0;
        lzw->spill_end = length;
    }
    for (; length; code = lzw->strings[code].prefix)
        to[--length] = lzw->strings[code].last;
}

static bool decode_lzw(struct ge_stream *stream)
{
    struct lzw_decoder *lzw = &stream->lzw;
    struct flow *flow = &stream->flow;
    while (flow->out < flow->out_end) {
        if (lzw->spill_at < lzw->spill_end) {
            *flow->out++ = lzw->spill[lzw->spill_at++];
            continue;
        }
        int code = next_code(lzw, flow);
        stream->ended = code == LZW_END;
        if (code < 0 || code == LZW_END)
            break;
        if (code == LZW_CLEAR) {
            lzw->count = LZW_FIRST;
            lzw->previous = -1;
            continue;
        }
        if (lzw->previous >= 0 && lzw->count < LZW_CODES && code <= lzw->count) {
            int added = lzw->count++;
            lzw->strings[added].prefix = (uint16_t)lzw->previous;
            lzw->strings[added].length = lzw->strings[lzw->previous].length + 1;
            lzw->strings[added].first = lzw->strings[lzw->previous].first;
            lzw->strings[added].last = lzw->strings[code].first;
        }
        if (code >= lzw->count)
            return false;
        put_string(lzw, flow, code);
        lzw->previous = code;
    }
    return true;
}

static void start_lzw(struct lzw_decoder *lzw)
{
    for (int i = 0; i < LZW_CLEAR; i++) {
        lzw->strings[i].length = 1;
        lzw->strings[i].first = lzw->strings[i].last = (uint8_t)i;
    }
    lzw->count = LZW_FIRST;
    lzw->previous = -1;
}

bool ge_stream_decodes(int compression, const struct ge_input *file, uint64_t offset)
{
    if (compression != COMPRESSION_LZW)
        return compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_ZSTD ||
               compression == COMPRESSION_PACKBITS;
    /* Before TIFF 6 the bits ran the other way, which shows in the opening clear code. */
    uint8_t start[2];
    struct ge_error err;
    return !ge_input_read(file, start, sizeof start, offset, &err) && (start[0] || !(start[1] & 1));
}

int ge_stream_open(struct ge_stream **stream, int compression, const struct ge_input *file,
                   uint64_t offset, uint64_t size, struct ge_error *err)
{
    struct ge_stream *made = calloc(1, sizeof *made);
    if (!made || (compression == COMPRESSION_ZSTD && !(made->zstd = ZSTD_createDCtx()))) {
        free(made);
        return ge_fail_memory(err);
    }
    made->file = file;
    made->offset = offset;
    made->left = size;
    made->flow.in = made->flow.in_end = made->input;
    made->checksummed = compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_ZSTD;
    if (compression == COMPRESSION_ADOBE_DEFLATE) {
        isal_inflate_init(&made->inflate);
        made->inflate.crc_flag = ISAL_ZLIB;
        made->decode = decode_deflate;
    } else if (compression == COMPRESSION_LZW) {
        start_lzw(&made->lzw);
        made->decode = decode_lzw;
    } else {
        made->decode = made->zstd ? decode_zstd : decode_packbits;
    }
    *stream = made;
    return 0;
}

/* Fills the output, unless the stream ends first. */
static int pump(struct ge_stream *stream, uint8_t *out, size_t size, struct ge_error *err)
{
    struct flow *flow = &stream->flow;
    flow->out = out;
    flow->out_end = out + size;
    while (flow->out < flow->out_end && !stream->ended) {
        if (flow->in == flow->in_end && stream->left) {
            size_t count = GE_MIN(stream->left, INPUT_BYTES);
            int status = ge_input_read(stream->file, stream->input, count, stream->offset, err);
            if (status)
                return status;
            stream->offset += count;
            stream->left -= count;
            flow->in = stream->input;
            flow->in_end = stream->input + count;
        }
        struct flow before = *flow;
        if (!stream->decode(stream) ||
            (!stream->ended && flow->in == before.in && flow->out == before.out))
            return ge_fail_damaged(stream->file, "a strip has bad compressed data", err);
    }
    return 0;
}

int ge_stream_read(struct ge_stream *stream, uint8_t *out, size_t size, struct ge_error *err)
{
    int status = pump(stream, out, size, err);
    if (!status && stream->flow.out < stream->flow.out_end)
        return ge_fail_damaged(stream->file, "a strip is too short", err);
    return status;
}

int ge_stream_finish(struct ge_stream *stream, struct ge_error *err)
{
    /* A last strip may be padded; but the work that a small file can cause stays bounded. */
    uint8_t padding[16 * GE_KIB];
    int status = 0;
    for (size_t done = 0; !status && stream->checksummed && !stream->ended && done < GE_GIB;
         done += sizeof padding)
        status = pump(stream, padding, sizeof padding, err);
    return status;
}

void ge_stream_close(struct ge_stream *stream)
{
    if (stream)
        ZSTD_freeDCtx(stream->zstd);
    free(stream);
}
