/* Writes a tiled TIFF. The lock covers only the layout and the backlog's books, never encoding or
 * copying. */
#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "io/write/backlog.h"
#include "io/write/codec.h"
#include "io/write/directory.h"
#include "io/write/gaps.h"

#define MAX_BLOCK_BYTES GE_GIB           /* readers hold a block in one piece, with a 32-bit size */
#define GROUP_BYTES (2 * GE_MIB)         /* that a thread gathers before it writes */
#define GROUP_BLOCKS (GE_SINK_PARTS / 3) /* each has a leader and a trailer */
#define CLASSIC_LIMIT 4100000000.0       /* leaves room for padding below 4 GiB */
#define MOST_UNSTAGED (32 * GE_MIB)      /* an output that cannot be larger may always wait whole */
#define SHARED_GROUP_BYTES (16 * GE_MIB) /* so that threads do not wait for the same huge pages */
#define SLAB_BYTES (4 * GE_MIB)

struct tiff {
    struct ge_directories directories;
    struct ge_sink sink;

    pthread_mutex_t lock;
    pthread_cond_t flushed;
    int flushing;       /* threads that are writing held blocks, and so about to make room */
    size_t flush_bytes; /* that such a thread takes at once */
    struct ge_cog_layout layout;
    struct ge_backlog backlog;
    struct ge_backlog_slot *slots; /* for each block that is held */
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

/* Returns whether there is room for more. */
static bool group_add(struct block_group *group, struct group_member member, size_t most_bytes)
{
    group->at[group->count++] = member;
    group->bytes += member.size;
    return group->count < GROUP_BLOCKS && group->bytes < most_bytes;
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

/* Chooses between staging and waiting whole, and gives the backlog the memory for either. */
static bool open_backlog(const struct ge_writer *writer, struct tiff *tiff, uint64_t worst)
{
    struct ge_cog_layout *layout = &tiff->layout;
    size_t memory = layout->fixed ? 0 : GE_MIN(writer->spec.memory, worst);
    /* Where staging would end in a copy, waiting whole is less work. */
    bool ends_in_copy = !layout->fixed && layout->segment_count > 1 && !tiff->sink.cuts;
    bool waits = worst <= memory && (worst <= MOST_UNSTAGED || ends_in_copy);
    layout->staged = !waits && ge_sink_allows_gaps(&tiff->sink, layout->staged_end);
    if (layout->staged)
        ge_sink_expect(&tiff->sink, layout->staged_end);
    /* What will have to be copied down should not reach the disk twice. */
    tiff->sink.defers_write_back = layout->staged && ends_in_copy;
    size_t slab = layout->staged ? GE_MIN(SLAB_BYTES, memory / 8) : memory;
    return ge_backlog_open(&tiff->backlog, writer->spec.buffer, memory,
                           GE_MAX(slab, ge_layout_bound(&writer->grid, writer->spec.compress, 0)));
}

static int open_tiff(struct ge_writer *writer, struct ge_error *err)
{
    struct tiff *tiff = writer->own = calloc(1, sizeof *tiff);
    if (!tiff)
        return ge_fail_memory(err);
    tiff->backlog.scratch = -1;
    tiff->flush_bytes = GROUP_BYTES;
    pthread_cond_init(&tiff->flushed, NULL);
    pthread_mutex_init(&tiff->lock, NULL);
    ge_sink_open(&tiff->sink, writer->spec.fd);

    uint64_t worst = ge_layout_most(&writer->grid, writer->spec.compress);
    tiff->directories = (struct ge_directories){.spec = &writer->spec, .grid = &writer->grid};
    size_t start = ge_directories_write(&tiff->directories, NULL);
    if ((double)(start + worst) > CLASSIC_LIMIT) {
        tiff->directories.big = true;
        start = ge_directories_write(&tiff->directories, NULL);
    }
    tiff->slots = calloc((size_t)writer->grid.count, sizeof *tiff->slots);
    if (!start || !tiff->slots ||
        !ge_layout_init(&tiff->layout, &writer->grid, writer->spec.compress, start) ||
        !open_backlog(writer, tiff, worst))
        return ge_fail_memory(err);
    return 0;
}

static void free_tiff(struct ge_writer *writer)
{
    struct tiff *tiff = writer->own;
    ge_backlog_close(&tiff->backlog);
    ge_sink_close(&tiff->sink);
    ge_layout_free(&tiff->layout);
    pthread_cond_destroy(&tiff->flushed);
    pthread_mutex_destroy(&tiff->lock);
    free(tiff->slots);
    free(tiff);
}

static int by_index(const void *a, const void *b)
{
    return ((const struct group_member *)a)->index - ((const struct group_member *)b)->index;
}

/* Writes the blocks that have offsets, neighbours together. */
static int write_placed(const struct ge_writer *writer, struct block_group *group,
                        struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    for (struct group_member *member = group->at, *last = member + group->count; member < last;) {
        if (!member->offset) {
            member++;
            continue;
        }
        struct iovec parts[GE_SINK_PARTS];
        int count = 0;
        uint64_t offset = member->offset;
        for (uint64_t end = offset; member < last && member->offset == end; member++) {
            parts[count++] = (struct iovec){&member->size, GE_FRAME};
            parts[count++] = (struct iovec){(void *)member->data, member->size};
            parts[count++] =
                (struct iovec){(void *)(member->data + member->size - GE_FRAME), GE_FRAME};
            end += member->size + 2 * GE_FRAME;
        }
        if (ge_sink_write(&tiff->sink, parts, count, offset) != 0)
            return ge_fail_writing(writer, err);
    }
    return 0;
}

static int write_held(const struct ge_writer *writer, struct block_group *group,
                      struct ge_error *err)
{
    const struct tiff *tiff = writer->own;
    int status = ge_writer_beat(writer, err);
    for (struct group_member *member = group->at; !status && member < group->at + group->count;
         member++)
        if (ge_backlog_load(&tiff->backlog, tiff->slots[member->index], member->size,
                            &member->data) != 0)
            status = ge_fail_scratch(writer, err);
    if (!status)
        status = write_placed(writer, group, err);
    for (int i = 0; i < group->count; i++)
        if (tiff->slots[group->at[i].index].spilled)
            free((void *)group->at[i].data);
    return status;
}

/* Writes one group of the held blocks that are due. The caller has the lock, and lends it out. */
static int flush_group(const struct ge_writer *writer, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct block_group group = {0};
    for (bool room = true; room && tiff->layout.first_due != GE_NO_BLOCK;) {
        int index = ge_layout_take_due(&tiff->layout);
        const struct ge_block_place *placement = &tiff->layout.placements[index];
        room = group_add(
            &group,
            (struct group_member){index, placement->size - 2 * GE_FRAME, NULL, placement->offset},
            tiff->flush_bytes);
    }
    tiff->flushing++;
    pthread_mutex_unlock(&tiff->lock);
    int status = write_held(writer, &group, err);
    pthread_mutex_lock(&tiff->lock);
    tiff->flushing--;
    for (int i = 0; i < group.count; i++)
        ge_backlog_release(&tiff->backlog, tiff->slots[group.at[i].index]);
    pthread_cond_broadcast(&tiff->flushed);
    return status;
}

static int flush_due(void *context, struct ge_error *err)
{
    const struct ge_writer *writer = context;
    struct tiff *tiff = writer->own;
    int status = 0;
    pthread_mutex_lock(&tiff->lock);
    while (!status && tiff->layout.first_due != GE_NO_BLOCK)
        status = flush_group(writer, err);
    pthread_mutex_unlock(&tiff->lock);
    return status;
}

/* Waits for the disk, but never for another block, whose task may need this very thread. */
static int reserve_slot(const struct ge_writer *writer, const struct group_member *member,
                        struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    struct ge_backlog_slot *slot = &tiff->slots[member->index];
    int status = 0;
    pthread_mutex_lock(&tiff->lock);
    while (!status && !ge_backlog_reserve(&tiff->backlog, member->size, slot)) {
        if (tiff->layout.first_due != GE_NO_BLOCK)
            status = flush_group(writer, err);
        else if (tiff->flushing)
            pthread_cond_wait(&tiff->flushed, &tiff->lock);
        else if (ge_backlog_reserve_scratch(&tiff->backlog, writer->spec.scratch_dir, member->size,
                                            slot) != 0)
            status = ge_fail_scratch(writer, err);
        else
            break;
    }
    pthread_mutex_unlock(&tiff->lock);
    return status;
}

static int hold(const struct ge_writer *writer, const struct group_member *member,
                struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    int status = reserve_slot(writer, member, err);
    if (status)
        return status;
    if (ge_backlog_store(&tiff->backlog, tiff->slots[member->index], member->data, member->size) !=
        0)
        return ge_fail_scratch(writer, err);
    pthread_mutex_lock(&tiff->lock);
    ge_layout_hold(&tiff->layout, member->index, member->size + 2 * GE_FRAME);
    pthread_mutex_unlock(&tiff->lock);
    return 0;
}

/* Fills a group with new blocks, encoding those that need it. */
static int gather(const struct ge_writer *writer, const struct ge_block *blocks, int count,
                  struct block_group *group, struct ge_error *err)
{
    const struct ge_writer_spec *spec = &writer->spec;
    size_t most = GROUP_BYTES + ge_encode_bound(spec->compress, ge_block_bytes(&spec->blocks, 0));
    for (const struct ge_block *block = blocks; block < blocks + count; block++) {
        struct group_member member = {ge_grid_index(&writer->grid, block), (uint32_t)block->size,
                                      block->data, 0};
        if (!block->encoded && spec->compress != GE_UNCOMPRESSED) {
            if (ge_writer_beat(writer, err))
                return (int)err->status;
            uint8_t *buffer = ge_encode_buffer(most);
            if (!buffer)
                return ge_fail_memory(err);
            member.data = buffer + group->bytes;
            member.size = (uint32_t)ge_encode(spec->compress, spec->level, block->data, block->size,
                                              buffer + group->bytes);
        }
        if (!member.size)
            return ge_fail_memory(err);
        if (!group_add(group, member, GROUP_BYTES))
            break;
    }
    return 0;
}

static void place(struct tiff *tiff, struct block_group *group)
{
    qsort(group->at, (size_t)group->count, sizeof group->at[0], by_index);
    pthread_mutex_lock(&tiff->lock);
    for (struct group_member *member = group->at; member < group->at + group->count; member++)
        member->offset = ge_layout_place(&tiff->layout, member->index, member->size + 2 * GE_FRAME);
    pthread_mutex_unlock(&tiff->lock);
}

/* A block that has a place at once is written from where it lies, with no copy. */
static int put_tiff(struct ge_writer *writer, const struct ge_block *blocks, int count,
                    struct ge_error *err)
{
    for (int done = 0; done < count;) {
        struct block_group group = {0};
        int status = gather(writer, blocks + done, count - done, &group, err);
        if (status)
            return status;
        done += group.count;
        place(writer->own, &group);
        for (int i = 0; !status && i < group.count; i++)
            status = group.at[i].offset ? 0 : hold(writer, &group.at[i], err);
        if (status || (status = write_placed(writer, &group, err)))
            return status;
    }
    return flush_due(writer, err);
}

static int finish_tiff(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    struct tiff *tiff = writer->own;
    *file_size = ge_layout_settle(&tiff->layout);
    tiff->sink.defers_write_back = false;
    bool shared = !tiff->layout.staged && tiff->sink.in_memory && *file_size > MOST_UNSTAGED;
    if (shared) {
        ge_sink_expect(&tiff->sink, *file_size);
        tiff->flush_bytes = SHARED_GROUP_BYTES;
    }
    int status = ge_writer_share(shared ? writer->spec.threads : 1, flush_due, writer, err);
    if (status || (status = ge_close_gaps(writer, &tiff->sink, &tiff->layout, err)))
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
