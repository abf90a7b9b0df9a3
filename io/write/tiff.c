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

#define MAX_BLOCK_BYTES GE_GIB           /* readers hold a block in one piece, with a 32-bit size */
#define BATCH_BYTES (2 * GE_MIB)         /* that a thread gathers before it writes */
#define BATCH_BLOCKS (GE_SINK_PARTS / 3) /* each has a leader and a trailer */
#define CLASSIC_LIMIT 4100000000.0       /* leaves room for dead space below 4 GiB */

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

struct item {
    int index;
    uint32_t size; /* without the frame */
    const uint8_t *data;
    uint64_t offset; /* of the frame, or 0 */
};

/* Blocks that one thread has in hand. */
struct batch {
    int count;
    size_t bytes;
    struct item at[BATCH_BLOCKS];
};

static void batch_clear(struct batch *batch)
{
    batch->count = 0;
    batch->bytes = 0;
}

/* Returns whether there is room for more. */
static bool batch_add(struct batch *batch, struct item item)
{
    batch->at[batch->count++] = item;
    batch->bytes += item.size;
    return batch->count < BATCH_BLOCKS && batch->bytes < BATCH_BYTES;
}

/* A block that has come before now. */
static struct item item_of(const struct tiff *tiff, int index)
{
    const struct ge_spot *spot = &tiff->layout.spots[index];
    return (struct item){index, spot->size - 2 * GE_FRAME, tiff->parcels[index].data, spot->offset};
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
    ge_sink_close(&tiff->sink);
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
    if (fd < 0 || ge_pwrite_all(fd, item.data, item.size, at) != 0)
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

/* Sorts the batch and writes the blocks that have offsets, neighbours together. */
static int write_placed(const struct ge_writer *writer, struct batch *batch, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    qsort(batch->at, (size_t)batch->count, sizeof batch->at[0], by_offset);
    struct item *item = batch->at, *last = item + batch->count;
    while (item < last && !item->offset)
        item++;
    while (item < last) {
        struct iovec parts[GE_SINK_PARTS];
        int count = 0;
        uint64_t offset = item->offset;
        for (uint64_t end = offset; item < last && item->offset == end; item++) {
            parts[count++] = (struct iovec){&item->size, GE_FRAME};
            parts[count++] = (struct iovec){(void *)item->data, item->size};
            parts[count++] = (struct iovec){(void *)(item->data + item->size - GE_FRAME), GE_FRAME};
            end += item->size + 2 * GE_FRAME;
        }
        if (ge_sink_write(&tiff->sink, parts, count, offset) != 0)
            return ge_fail_writing(writer, err);
    }
    return 0;
}

/* Gets a batch of parcels out of memory: into the file, or else into the scratch file. */
static int deliver(const struct ge_writer *writer, struct batch *batch, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = write_placed(writer, batch, err);
    for (int i = 0; i < batch->count; i++) {
        if (!status && !batch->at[i].offset)
            status = spill(writer, batch->at[i], err);
        drop(&tiff->parcels[batch->at[i].index]);
    }
    batch_clear(batch);
    return status;
}

/* Fills a batch with new blocks, encoding those that need it. */
static int gather(const struct ge_writer *writer, const struct ge_block *blocks, int count,
                  struct batch *batch, struct ge_error *err)
{
    const struct ge_writer_spec *spec = &writer->spec;
    size_t most = BATCH_BYTES + ge_encode_bound(spec->compress, ge_block_bytes(&spec->blocks, 0));
    for (const struct ge_block *block = blocks; block < blocks + count; block++) {
        struct item item = {ge_grid_index(&writer->grid, block), (uint32_t)block->size, block->data,
                            0};
        if (!block->encoded && spec->compress != GE_UNCOMPRESSED) {
            if (ge_writer_beat(writer, err))
                return (int)err->status;
            uint8_t *buffer = ge_encode_buffer(most);
            if (!buffer)
                return ge_fail_memory(err);
            item.data = buffer + batch->bytes;
            item.size = (uint32_t)ge_encode(spec->compress, spec->level, block->data, block->size,
                                            buffer + batch->bytes);
        }
        if (!item.size)
            return ge_fail_memory(err);
        if (!batch_add(batch, item))
            break;
    }
    return 0;
}

static void place(struct tiff *tiff, struct batch *batch)
{
    pthread_mutex_lock(&tiff->lock);
    for (struct item *item = batch->at; item < batch->at + batch->count; item++) {
        uint32_t framed = item->size + 2 * GE_FRAME;
        if (tiff->fixed) {
            item->offset = tiff->fixed[item->index];
            tiff->layout.spots[item->index] = (struct ge_spot){item->offset, framed, GE_NO_BLOCK};
        } else {
            item->offset = ge_layout_place(&tiff->layout, item->index, framed);
        }
    }
    pthread_mutex_unlock(&tiff->lock);
}

/* Copies the blocks of a sorted batch that have no offset. Returns false without memory. */
static bool hold_unplaced(struct tiff *tiff, const struct batch *batch)
{
    for (int i = 0; i < batch->count && !batch->at[i].offset; i++) {
        const struct item *item = &batch->at[i];
        uint8_t *copy = malloc(item->size);
        if (!copy)
            return false;
        tiff->parcels[item->index].data = memcpy(copy, item->data, item->size);
        pthread_mutex_lock(&tiff->lock);
        ge_layout_hold(&tiff->layout, item->index);
        pthread_mutex_unlock(&tiff->lock);
    }
    return true;
}

static int release_held(const struct ge_writer *writer, struct batch *batch, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = 0;
    batch_clear(batch);
    for (int index = 0; !status && index != GE_NO_BLOCK;) {
        pthread_mutex_lock(&tiff->lock);
        do
            index = ge_layout_next(&tiff->layout);
        while (index != GE_NO_BLOCK && batch_add(batch, item_of(tiff, index)));
        pthread_mutex_unlock(&tiff->lock);
        status = deliver(writer, batch, err);
    }
    return status;
}

/* A block that has a place at once is written from where it lies, with no copy. */
static int put_tiff(struct ge_writer *writer, const struct ge_block *blocks, int count,
                    struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct batch batch = {0};
    int status = 0;
    for (int done = 0; !status && done < count;) {
        if (gather(writer, blocks + done, count - done, &batch, err))
            return (int)err->status;
        done += batch.count;
        place(tiff, &batch);
        status = write_placed(writer, &batch, err);
        if (!status)
            status = hold_unplaced(tiff, &batch) ? release_held(writer, &batch, err)
                                                 : ge_fail_memory(err);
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
        struct item item = item_of(tiff, index);
        if (!item.offset || item.offset == offsets[index])
            continue;
        uint8_t *data = tiff->parcels[index].data = malloc(item.size);
        if (!data)
            return ge_fail_memory(err);
        if (ge_pread_all(writer->spec.fd, data, item.size, item.offset + GE_FRAME) != 0)
            return ge_fail_writing(writer, err);
        if (held + item.size <= writer->spec.memory)
            held += item.size;
        else
            status = spill(writer, item_of(tiff, index), err);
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
        struct parcel *parcel = &tiff->parcels[index];
        tiff->layout.spots[index].offset = offsets[index];
        if (parcel->spilled)
            status = unspill(writer, parcel, item_of(tiff, index).size, err);
        if (!status && parcel->data && !batch_add(&batch, item_of(tiff, index)))
            status = deliver(writer, &batch, err);
    }
    return status ? status : deliver(writer, &batch, err);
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
