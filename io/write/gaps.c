/* ext4 and XFS cut a gap out without touching the data. Elsewhere the segment is copied down. */
#include "io/write/gaps.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define PIECE (2 * GE_MIB)
#define LEAST_SHARED (8 * GE_MIB) /* less is not worth starting threads for */
#define MOST_THREADS 4

/* The bytes from `next` to `end` are to go `distance` down. */
struct range_move {
    const struct ge_writer *writer;
    struct ge_sink *sink;
    _Atomic uint64_t next;
    uint64_t end, distance;
};

static int move_pieces(void *context, struct ge_error *err)
{
    struct range_move *move = context;
    void *buffer = malloc(PIECE);
    int status = buffer ? 0 : ge_fail_memory(err);
    for (uint64_t at; !status && (at = atomic_fetch_add(&move->next, PIECE)) < move->end;)
        status = ge_sink_copy(move->sink, at, at - move->distance, GE_MIN(PIECE, move->end - at),
                              buffer) != 0
                     ? ge_fail_writing(move->writer, err)
                     : ge_writer_beat(move->writer, err);
    free(buffer);
    return status;
}

/* Threads share no more than `distance` bytes at a time, so none overwrites what is yet to move. */
static int move_down(const struct ge_writer *writer, struct ge_sink *sink, uint64_t from,
                     uint64_t size, uint64_t distance, bool tight, struct ge_error *err)
{
    bool shared = !tight && sink->in_memory && GE_MIN(size, distance) >= LEAST_SHARED;
    uint64_t step = shared ? distance : tight ? PIECE : size;
    for (uint64_t at = from; at < from + size; at += step) {
        struct range_move move = {writer, sink, at, GE_MIN(at + step, from + size), distance};
        if (ge_writer_share(shared ? GE_MIN(writer->spec.threads, MOST_THREADS) : 1, move_pieces,
                            &move, err))
            return (int)err->status;
        if (tight)
            ge_sink_release(sink, move.end - distance, distance);
    }
    return 0;
}

int ge_close_gaps(const struct ge_writer *writer, struct ge_sink *sink,
                  const struct ge_cog_layout *layout, struct ge_error *err)
{
    static const uint8_t zeros[GE_SEGMENT_ALIGNMENT];
    uint64_t end = layout->start, cut = 0;
    /* Copies can double what the file takes. Freeing the originals as they go is slower. */
    const struct ge_segment *last = &layout->segments[layout->segment_count - 1];
    bool tight = ge_sink_is_tight(sink, last->settled + last->size);
    for (int i = 0; i < layout->segment_count; i++) {
        const struct ge_segment *segment = &layout->segments[i];
        struct iovec padding = {(void *)zeros, segment->settled - end};
        if (padding.iov_len && ge_sink_write(sink, &padding, 1, end) != 0)
            return ge_fail_writing(writer, err);
        end = segment->settled + segment->size;
        uint64_t from = segment->staged - cut, gap = from - segment->settled;
        if (!gap)
            continue;
        if (ge_sink_cut(sink, segment->settled, gap) == 0)
            cut += gap;
        else if (errno != EINVAL)
            return ge_fail_writing(writer, err);
        else if (move_down(writer, sink, from, segment->size, gap, tight, err))
            return (int)err->status;
    }
    return 0;
}
