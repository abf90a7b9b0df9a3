/* Writes a tiled TIFF. The lock covers only the layout's decisions, never encoding or I/O. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "io/write/codec.h"
#include "io/write/directory.h"
#include "io/write/format.h"
#include "io/write/sink.h"

#define MAX_BLOCK_BYTES GE_GIB     /* readers hold a block in one piece, with a 32-bit size */
#define BATCH_BYTES (4 * GE_MIB)   /* that a thread gathers before it writes */
#define CLASSIC_LIMIT 4100000000.0 /* leaves room for dead space below 4 GiB */

/* Where a block is while it is not in the output. */
struct parcel {
    uint8_t *data;
    uint64_t spilled; /* 1 + its offset in the scratch file, or 0 */
};

struct tiff {
    struct ge_directories directories;
    struct ge_sink sink;
    struct parcel *parcels;
    uint64_t *fixed; /* the offsets of uncompressed blocks, which are known from the start */

    pthread_mutex_t lock;
    struct ge_layout layout;

    _Atomic int scratch; /* -1 until it is needed */
    _Atomic uint64_t scratch_size;
};

/* Blocks that one thread has in hand. */
struct batch {
    int count;
    size_t bytes;
    struct item {
        int index;
        uint32_t size;
        uint64_t offset;
    } at[GE_SINK_PARTS];
};

/* Returns whether there is room for more. */
static bool batch_add(struct batch *batch, struct item item)
{
    batch->at[batch->count++] = item;
    batch->bytes += item.size;
    return batch->count < GE_SINK_PARTS && batch->bytes < BATCH_BYTES;
}

static int check_tiff(const struct ge_writer_spec *spec, struct ge_error *err)
{
    size_t bytes = ge_block_bytes(&spec->blocks, 0);
    char text[16];
    if (bytes > MAX_BLOCK_BYTES)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: a block of all %d bands would take %s, and the limit is 1 GiB; "
                       "set output.interleave = band",
                       spec->name, spec->blocks.bands, ge_format_bytes(text, bytes));
    return 0;
}

static size_t worst_size(const struct ge_writer *writer, int index)
{
    size_t raw = ge_grid_block(&writer->grid, index).size;
    return ge_encode_bound(writer->spec.compress, raw) + 2 * GE_FRAME;
}

static bool fix_offsets(const struct ge_writer *writer, struct tiff *tiff)
{
    tiff->fixed = malloc(sizeof *tiff->fixed * (size_t)writer->grid.count);
    uint64_t at = tiff->layout.start;
    for (int index = 0; tiff->fixed && index < writer->grid.count; index++) {
        tiff->fixed[index] = at;
        at += worst_size(writer, index);
    }
    return tiff->fixed != NULL;
}

static int open_tiff(struct ge_writer *writer, struct ge_error *err)
{
    struct tiff *tiff = writer->own = calloc(1, sizeof *tiff);
    if (!tiff)
        return ge_fail_memory(err);
    tiff->scratch = -1;
    pthread_mutex_init(&tiff->lock, NULL);
    ge_sink_open(&tiff->sink, writer->spec.fd);

    uint64_t worst = 0;
    for (int index = 0; index < writer->grid.count; index++)
        worst += worst_size(writer, index);
    tiff->directories = (struct ge_directories){.spec = &writer->spec, .grid = &writer->grid};
    size_t start = ge_directories_write(&tiff->directories, NULL);
    if ((double)(start + worst) > CLASSIC_LIMIT) {
        tiff->directories.big = true;
        start = ge_directories_write(&tiff->directories, NULL);
    }
    tiff->parcels = calloc((size_t)writer->grid.count, sizeof *tiff->parcels);
    if (!start || !tiff->parcels ||
        !ge_layout_init(&tiff->layout, &writer->grid, start, worst, writer->spec.memory) ||
        (writer->spec.compress == GE_UNCOMPRESSED && !fix_offsets(writer, tiff)))
        return ge_fail_memory(err);
    return 0;
}

static void free_tiff(struct ge_writer *writer)
{
    struct tiff *tiff = writer->own;
    for (int index = 0; tiff->parcels && index < writer->grid.count; index++)
        free(tiff->parcels[index].data);
    if (tiff->scratch >= 0)
        close(tiff->scratch);
    ge_layout_free(&tiff->layout);
    pthread_mutex_destroy(&tiff->lock);
    free(tiff->parcels);
    free(tiff->fixed);
    free(tiff);
}

static void drop(struct parcel *parcel)
{
    free(parcel->data);
    parcel->data = NULL;
}

/* Encodes and frames a block. Returns its size, or 0 without memory. */
static uint32_t wrap(const struct ge_writer_spec *spec, const struct ge_block *block,
                     struct parcel *parcel)
{
    enum ge_compress compress = block->encoded ? GE_UNCOMPRESSED : spec->compress;
    size_t room = ge_encode_bound(compress, block->size);
    uint8_t *data = malloc(room + 2 * GE_FRAME);
    uint32_t size = 0;
    if (data)
        size =
            (uint32_t)ge_encode(compress, spec->level, block->data, block->size, data + GE_FRAME);
    if (!size) {
        free(data);
        return 0;
    }
    memcpy(data, &size, GE_FRAME);
    memcpy(data + GE_FRAME + size, data + size, GE_FRAME);
    uint8_t *smaller = size < room ? realloc(data, size + 2 * GE_FRAME) : NULL;
    parcel->data = smaller ? smaller : data;
    return size + 2 * GE_FRAME;
}

static int scratch_file(const struct ge_writer *writer, struct tiff *tiff)
{
    if (tiff->scratch < 0) {
        int none = -1, fd = ge_scratch_file(writer->spec.scratch_dir);
        if (fd < 0)
            return -1;
        if (!atomic_compare_exchange_strong(&tiff->scratch, &none, fd))
            close(fd);
    }
    return tiff->scratch;
}

static int spill(const struct ge_writer *writer, struct item item, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct parcel *parcel = &tiff->parcels[item.index];
    uint64_t at = atomic_fetch_add(&tiff->scratch_size, item.size);
    int fd = scratch_file(writer, tiff);
    if (fd < 0 || ge_pwrite_all(fd, parcel->data, item.size, at) != 0)
        return ge_fail_scratch(writer, err);
    parcel->spilled = at + 1;
    drop(parcel);
    return 0;
}

static int by_offset(const void *a, const void *b)
{
    uint64_t x = ((const struct item *)a)->offset, y = ((const struct item *)b)->offset;
    return (x > y) - (x < y);
}

/* Writes neighbours together, spills blocks that have no offset, and empties the batch. */
static int write_batch(const struct ge_writer *writer, struct batch *batch, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    qsort(batch->at, (size_t)batch->count, sizeof batch->at[0], by_offset);
    int i = 0, status = 0;
    for (; !status && i < batch->count && !batch->at[i].offset; i++)
        status = spill(writer, batch->at[i], err);
    while (!status && i < batch->count) {
        struct iovec parts[GE_SINK_PARTS];
        int count = 0;
        uint64_t offset = batch->at[i].offset;
        for (uint64_t end = offset; i < batch->count && batch->at[i].offset == end; i++) {
            struct item item = batch->at[i];
            parts[count++] = (struct iovec){tiff->parcels[item.index].data, item.size};
            end += item.size;
        }
        if (ge_sink_write(&tiff->sink, parts, count, offset) != 0)
            status = ge_fail_writing(writer, err);
    }
    for (i = 0; i < batch->count; i++)
        drop(&tiff->parcels[batch->at[i].index]);
    batch->count = 0;
    batch->bytes = 0;
    return status;
}

/* Swaps blocks that have come for ones that are ready to write. Returns whether more may be. */
static bool exchange(struct tiff *tiff, struct batch *batch)
{
    struct ge_layout *layout = &tiff->layout;
    if (tiff->fixed) {
        for (struct item *item = batch->at; item < batch->at + batch->count; item++) {
            item->offset = tiff->fixed[item->index];
            layout->spots[item->index] = (struct ge_spot){item->offset, item->size, GE_NO_BLOCK};
        }
        return false;
    }
    pthread_mutex_lock(&tiff->lock);
    for (int i = 0; i < batch->count; i++)
        ge_layout_add(layout, batch->at[i].index, batch->at[i].size);
    batch->count = 0;
    batch->bytes = 0;
    bool room = true;
    for (int index; room && (index = ge_layout_next(layout)) != GE_NO_BLOCK;) {
        const struct ge_spot *spot = &layout->spots[index];
        room = batch_add(batch, (struct item){index, spot->size, spot->offset});
    }
    pthread_mutex_unlock(&tiff->lock);
    return !room;
}

static int put_tiff(struct ge_writer *writer, const struct ge_block *blocks, int count,
                    struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct batch batch = {0};
    int status = 0;
    for (int i = 0; !status && i < count; i++) {
        int index = ge_grid_index(&writer->grid, &blocks[i]);
        uint32_t size = wrap(&writer->spec, &blocks[i], &tiff->parcels[index]);
        if (!size)
            return ge_fail_memory(err);
        if (batch_add(&batch, (struct item){index, size, 0}) && i + 1 < count)
            continue;
        for (bool more = true; more && !status;) {
            more = exchange(tiff, &batch);
            status = write_batch(writer, &batch, err);
        }
    }
    return status;
}

/* Takes the blocks that must move out of the file, before anything is written over them. */
static int lift_movers(const struct ge_writer *writer, const uint64_t *offsets,
                       struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    size_t held = tiff->layout.waiting;
    int status = 0;
    for (int index = 0; !status && index < writer->grid.count; index++) {
        struct ge_spot spot = tiff->layout.spots[index];
        if (!spot.offset || spot.offset == offsets[index])
            continue;
        uint8_t *data = tiff->parcels[index].data = malloc(spot.size);
        if (!data)
            return ge_fail_memory(err);
        if (ge_pread_all(writer->spec.fd, data, spot.size, spot.offset) != 0)
            return ge_fail_writing(writer, err);
        if (held + spot.size <= writer->spec.memory)
            held += spot.size;
        else
            status = spill(writer, (struct item){index, spot.size, 0}, err);
    }
    return status;
}

static int unspill(const struct ge_writer *writer, struct parcel *parcel, size_t size,
                   struct ge_error *err)
{
    const struct tiff *tiff = writer->own;
    parcel->data = malloc(size);
    if (!parcel->data)
        return ge_fail_memory(err);
    if (ge_pread_all(tiff->scratch, parcel->data, size, parcel->spilled - 1) != 0)
        return ge_fail_scratch(writer, err);
    return 0;
}

static int write_rest(const struct ge_writer *writer, const uint64_t *offsets, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct batch batch = {0};
    int status = 0;
    for (int index = 0; !status && index < writer->grid.count; index++) {
        struct ge_spot *spot = &tiff->layout.spots[index];
        struct parcel *parcel = &tiff->parcels[index];
        spot->offset = offsets[index];
        if (parcel->spilled)
            status = unspill(writer, parcel, spot->size, err);
        if (!status && parcel->data &&
            !batch_add(&batch, (struct item){index, spot->size, spot->offset}))
            status = write_batch(writer, &batch, err);
    }
    return status ? status : write_batch(writer, &batch, err);
}

static int settle(const struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    if (tiff->fixed) {
        const struct ge_spot *last = &tiff->layout.spots[writer->grid.count - 1];
        *file_size = last->offset + last->size;
        return 0;
    }
    uint64_t *offsets = malloc(sizeof *offsets * (size_t)writer->grid.count);
    *file_size = offsets ? ge_layout_settle(&tiff->layout, offsets) : 0;
    int status = *file_size ? lift_movers(writer, offsets, err) : ge_fail_memory(err);
    if (!status)
        status = write_rest(writer, offsets, err);
    free(offsets);
    return status;
}

static int finish_tiff(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = settle(writer, file_size, err);
    if (status)
        return status;
    tiff->directories.spots = tiff->layout.spots;
    struct iovec head = {calloc(1, tiff->layout.start), tiff->layout.start};
    if (!head.iov_base || !ge_directories_write(&tiff->directories, head.iov_base))
        status = ge_fail_memory(err);
    else if (ge_sink_write(&tiff->sink, &head, 1, 0) != 0 ||
             ge_sink_finish(&tiff->sink, *file_size) != 0)
        status = ge_fail_writing(writer, err);
    free(head.iov_base);
    return status;
}

const struct ge_file_format ge_tiff_output = {check_tiff, open_tiff, put_tiff, finish_tiff,
                                              free_tiff};
