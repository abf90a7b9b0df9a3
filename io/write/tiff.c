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
#define GROUP_BYTES (2 * GE_MIB)         /* that a thread gathers before it writes */
#define GROUP_BLOCKS (GE_SINK_PARTS / 3) /* each has a leader and a trailer */
#define CLASSIC_LIMIT 4100000000.0       /* leaves room for dead space below 4 GiB */

/* Where a block is while it is not in the output. */
struct held_block {
    uint8_t *data;
    uint64_t spilled; /* 1 + its offset in the scratch file, or 0 */
};

struct tiff {
    struct ge_directories directories;
    struct ge_sink sink;
    struct held_block *held_blocks;
    uint64_t *fixed; /* the offsets of uncompressed blocks, which are known from the start */

    pthread_mutex_t lock;
    struct ge_cog_layout layout;

    _Atomic int scratch; /* -1 until it is needed */
    _Atomic uint64_t scratch_size;
};

struct group_member {
    int index;
    uint32_t size; /* without the frame */
    const uint8_t *data;
    uint64_t offset; /* of the frame, or 0 */
};

/* Blocks that one thread has in hand. */
struct block_group {
    int count;
    size_t bytes;
    struct group_member at[GROUP_BLOCKS];
};

static void group_clear(struct block_group *group)
{
    group->count = 0;
    group->bytes = 0;
}

/* Returns whether there is room for more. */
static bool group_add(struct block_group *group, struct group_member item)
{
    group->at[group->count++] = item;
    group->bytes += item.size;
    return group->count < GROUP_BLOCKS && group->bytes < GROUP_BYTES;
}

/* A block that has come before now. */
static struct group_member item_of(const struct tiff *tiff, int index)
{
    const struct ge_placement *placement = &tiff->layout.placements[index];
    return (struct group_member){index, placement->size - 2 * GE_FRAME,
                                 tiff->held_blocks[index].data, placement->offset};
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
    tiff->held_blocks = calloc((size_t)writer->grid.count, sizeof *tiff->held_blocks);
    if (!start || !tiff->held_blocks ||
        !ge_layout_init(&tiff->layout, &writer->grid, start, worst, writer->spec.memory) ||
        (writer->spec.compress == GE_UNCOMPRESSED && !fix_offsets(writer, tiff)))
        return ge_fail_memory(err);
    return 0;
}

static void free_tiff(struct ge_writer *writer)
{
    struct tiff *tiff = writer->own;
    for (int index = 0; tiff->held_blocks && index < writer->grid.count; index++)
        free(tiff->held_blocks[index].data);
    if (tiff->scratch >= 0)
        close(tiff->scratch);
    ge_sink_close(&tiff->sink);
    ge_layout_free(&tiff->layout);
    pthread_mutex_destroy(&tiff->lock);
    free(tiff->held_blocks);
    free(tiff->fixed);
    free(tiff);
}

static void drop(struct held_block *held)
{
    free(held->data);
    held->data = NULL;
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

static int spill(const struct ge_writer *writer, struct group_member item, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct held_block *held = &tiff->held_blocks[item.index];
    uint64_t at = atomic_fetch_add(&tiff->scratch_size, item.size);
    int fd = scratch_file(writer, tiff);
    if (fd < 0 || ge_pwrite_all(fd, item.data, item.size, at) != 0)
        return ge_fail_scratch(writer, err);
    held->spilled = at + 1;
    drop(held);
    return 0;
}

static int by_offset(const void *a, const void *b)
{
    uint64_t x = ((const struct group_member *)a)->offset,
             y = ((const struct group_member *)b)->offset;
    return (x > y) - (x < y);
}

/* Sorts the group and writes the blocks that have offsets, neighbours together. */
static int write_placed(const struct ge_writer *writer, struct block_group *group,
                        struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    qsort(group->at, (size_t)group->count, sizeof group->at[0], by_offset);
    struct group_member *item = group->at, *last = item + group->count;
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

/* Gets a group of held blocks out of memory: into the file, or else into the scratch file. */
static int flush_held(const struct ge_writer *writer, struct block_group *group,
                      struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = write_placed(writer, group, err);
    for (int i = 0; i < group->count; i++) {
        if (!status && !group->at[i].offset)
            status = spill(writer, group->at[i], err);
        drop(&tiff->held_blocks[group->at[i].index]);
    }
    group_clear(group);
    return status;
}

/* Fills a group with new blocks, encoding those that need it. */
static int gather(const struct ge_writer *writer, const struct ge_block *blocks, int count,
                  struct block_group *group, struct ge_error *err)
{
    const struct ge_writer_spec *spec = &writer->spec;
    size_t most = GROUP_BYTES + ge_encode_bound(spec->compress, ge_block_bytes(&spec->blocks, 0));
    for (const struct ge_block *block = blocks; block < blocks + count; block++) {
        struct group_member item = {ge_grid_index(&writer->grid, block), (uint32_t)block->size,
                                    block->data, 0};
        if (!block->encoded && spec->compress != GE_UNCOMPRESSED) {
            if (ge_writer_beat(writer, err))
                return (int)err->status;
            uint8_t *buffer = ge_encode_buffer(most);
            if (!buffer)
                return ge_fail_memory(err);
            item.data = buffer + group->bytes;
            item.size = (uint32_t)ge_encode(spec->compress, spec->level, block->data, block->size,
                                            buffer + group->bytes);
        }
        if (!item.size)
            return ge_fail_memory(err);
        if (!group_add(group, item))
            break;
    }
    return 0;
}

static void place(struct tiff *tiff, struct block_group *group)
{
    pthread_mutex_lock(&tiff->lock);
    for (struct group_member *item = group->at; item < group->at + group->count; item++) {
        uint32_t framed = item->size + 2 * GE_FRAME;
        if (tiff->fixed) {
            item->offset = tiff->fixed[item->index];
            tiff->layout.placements[item->index] =
                (struct ge_placement){item->offset, framed, GE_NO_BLOCK};
        } else {
            item->offset = ge_layout_place(&tiff->layout, item->index, framed);
        }
    }
    pthread_mutex_unlock(&tiff->lock);
}

/* Copies the blocks of a sorted group that have no offset. Returns false without memory. */
static bool hold_unplaced(struct tiff *tiff, const struct block_group *group)
{
    for (int i = 0; i < group->count && !group->at[i].offset; i++) {
        const struct group_member *item = &group->at[i];
        uint8_t *copy = malloc(item->size);
        if (!copy)
            return false;
        tiff->held_blocks[item->index].data = memcpy(copy, item->data, item->size);
        pthread_mutex_lock(&tiff->lock);
        ge_layout_hold(&tiff->layout, item->index);
        pthread_mutex_unlock(&tiff->lock);
    }
    return true;
}

static int release_held(const struct ge_writer *writer, struct block_group *group,
                        struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = 0;
    group_clear(group);
    for (int index = 0; !status && index != GE_NO_BLOCK;) {
        pthread_mutex_lock(&tiff->lock);
        do
            index = ge_layout_next(&tiff->layout);
        while (index != GE_NO_BLOCK && group_add(group, item_of(tiff, index)));
        pthread_mutex_unlock(&tiff->lock);
        status = flush_held(writer, group, err);
    }
    return status;
}

/* A block that has a place at once is written from where it lies, with no copy. */
static int put_tiff(struct ge_writer *writer, const struct ge_block *blocks, int count,
                    struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct block_group group = {0};
    int status = 0;
    for (int done = 0; !status && done < count;) {
        if (gather(writer, blocks + done, count - done, &group, err))
            return (int)err->status;
        done += group.count;
        place(tiff, &group);
        status = write_placed(writer, &group, err);
        if (!status)
            status = hold_unplaced(tiff, &group) ? release_held(writer, &group, err)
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
        struct group_member item = item_of(tiff, index);
        if (!item.offset || item.offset == offsets[index])
            continue;
        uint8_t *data = tiff->held_blocks[index].data = malloc(item.size);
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

static int unspill(const struct ge_writer *writer, struct held_block *held, size_t size,
                   struct ge_error *err)
{
    const struct tiff *tiff = writer->own;
    held->data = malloc(size);
    if (!held->data)
        return ge_fail_memory(err);
    if (ge_pread_all(tiff->scratch, held->data, size, held->spilled - 1) != 0)
        return ge_fail_scratch(writer, err);
    return 0;
}

static int write_rest(const struct ge_writer *writer, const uint64_t *offsets, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct block_group group = {0};
    int status = 0;
    for (int index = 0; !status && index < writer->grid.count; index++) {
        struct held_block *held = &tiff->held_blocks[index];
        tiff->layout.placements[index].offset = offsets[index];
        if (held->spilled)
            status = unspill(writer, held, item_of(tiff, index).size, err);
        if (!status && held->data && !group_add(&group, item_of(tiff, index)))
            status = flush_held(writer, &group, err);
    }
    return status ? status : flush_held(writer, &group, err);
}

static int settle(const struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    if (tiff->fixed) {
        const struct ge_placement *last = &tiff->layout.placements[writer->grid.count - 1];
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
    tiff->directories.placements = tiff->layout.placements;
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
