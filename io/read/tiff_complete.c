/* How to tell that all of a TIFF has arrived, and that its writer finished it. */
#include <string.h>

#include "io/read/tiff.h"

/* What writers leave after the last thing that a directory points to: padding, or a COG's frame. */
#define TRAILER 64

struct block_table {
    const struct ge_input *file;
    const uint64_t *offsets, *sizes;
    uint32_t count;
    bool may_be_gdals;
};

static bool is_stored(const struct block_table *table, uint32_t block)
{
    return table->offsets[block] && table->sizes[block];
}

static bool is_zero(const struct ge_input *file, uint64_t start, uint64_t end)
{
    static const uint8_t zeros[16 * GE_KIB];
    uint8_t bytes[sizeof zeros];
    struct ge_error ignored;
    for (size_t size; start < end; start += size) {
        size = GE_MIN(sizeof bytes, end - start);
        if (ge_input_read(file, bytes, size, start, &ignored) || memcmp(bytes, zeros, size) != 0)
            return false;
    }
    return true;
}

static const struct ge_hole *hole_in(const struct block_table *table, uint32_t block)
{
    return is_stored(table, block)
               ? ge_hole_in(&table->file->holes, table->offsets[block], table->sizes[block])
               : NULL;
}

/* GDAL writes whole blocks, so one that it left out is all hole, but for its neighbours' padding.
 * A download stops anywhere. */
static bool is_left_out(const struct block_table *table, uint32_t block, const struct ge_hole *hole)
{
    const struct ge_input *file = table->file;
    uint64_t start = table->offsets[block], end = start + table->sizes[block];
    return hole->start < start + file->holes.granule && hole->end + file->holes.granule > end &&
           is_zero(file, start, hole->start) && is_zero(file, hole->end, end);
}

/* The blocks from the first that was left out to the last in the file. */
struct tail {
    uint32_t first, before; /* the second lies just before the first in the file */
    uint64_t start, end;
};

/* Returns whether they lie in order and end to end, after some other block. */
static bool find_tail(const struct block_table *table, uint32_t first, struct tail *tail)
{
    const uint64_t *offsets = table->offsets;
    *tail = (struct tail){first, first, offsets[first], offsets[first]};
    for (uint32_t i = 0; i < table->count; i++) {
        if (!is_stored(table, i))
            continue;
        if (offsets[i] >= tail->start && offsets[i] != tail->end)
            return false;
        if (offsets[i] >= tail->start)
            tail->end += table->sizes[i];
        else if (tail->before == first || offsets[i] > offsets[tail->before])
            tail->before = i;
    }
    return tail->before != first;
}

/* Closing an uncompressed file, GDAL puts its blocks of zeros after all others, in order. It writes
 * the first, and leaves the rest as a hole, which later updates fill in part. A download would show
 * neither that block of zeros nor a break in the order. */
static bool is_gdals_zeros(const struct block_table *table, const struct tail *tail)
{
    uint64_t before = table->offsets[tail->before];
    return tail->before > tail->first ||
           (hole_in(table, tail->first)->start > before + table->file->holes.granule &&
            is_zero(table->file, before, tail->start));
}

/* cp makes a hole of every page of zeros in a file that has any hole: of that first block, and of
 * collars in other blocks. So only the break in the order shows where the tail begins. Without a
 * break, the samples must run right up to the tail, where no transfer has a reason to stop. */
static bool is_copy_of_gdals_zeros(const struct block_table *table, const struct tail *tail)
{
    const struct ge_input *file = table->file;
    const struct ge_hole *hole = hole_in(table, tail->first);
    uint64_t before = table->offsets[tail->before], word = sizeof(uint64_t);
    if (file->holes.preallocated || hole->end + file->holes.granule <= tail->end ||
        !is_zero(file, hole->end, tail->end))
        return false;
    if (tail->before > tail->first) /* transfers tend to stop at a page's end, and collars do not */
        return hole->start >= tail->start || is_zero(file, hole->start - word, hole->start);
    return table->may_be_gdals && file->holes.count == 1 && tail->start % file->holes.granule &&
           !is_zero(file, before, before + word) && !is_zero(file, tail->start - word, tail->start);
}

static bool is_written(const struct block_table *table, bool compressed)
{
    uint32_t first = table->count; /* in the file, of those that were left out */
    bool partly = false;           /* some other block has a hole */
    for (uint32_t i = 0; table->file->holes.count && i < table->count; i++) {
        const struct ge_hole *hole = hole_in(table, i);
        if (hole && (compressed || !is_left_out(table, i, hole)))
            partly = true;
        else if (hole && (first == table->count || table->offsets[i] < table->offsets[first]))
            first = i;
    }
    if (first == table->count)
        return !partly;
    struct tail tail;
    return find_tail(table, first, &tail) &&
           ((!partly && is_gdals_zeros(table, &tail)) || is_copy_of_gdals_zeros(table, &tail));
}

/* Unlike GDAL, writers that size a file first and then fill it sign their work. */
static bool is_signed(TIFF *tiff)
{
    const char *software;
    return TIFFGetField(tiff, TIFFTAG_SOFTWARE, &software);
}

int ge_tiff_check_blocks(struct ge_tiff_handle *handle, const uint64_t *offsets,
                         const uint64_t *sizes, uint32_t count, struct ge_error *err)
{
    const struct block_table table = {handle->file, offsets, sizes, count,
                                      !is_signed(handle->tiff)};
    uint64_t end = handle->file->size;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_stored(&table, i))
            continue;
        if (offsets[i] > end || sizes[i] > end - offsets[i])
            return ge_fail_truncated(handle->file, err);
        handle->reach = GE_MAX(handle->reach, offsets[i] + sizes[i]);
    }
    uint16_t codec = COMPRESSION_NONE;
    TIFFGetField(handle->tiff, TIFFTAG_COMPRESSION, &codec);
    return is_written(&table, codec != COMPRESSION_NONE) ? 0 : ge_fail_unwritten(handle->file, err);
}

static int byte_at(const struct ge_input *file, uint64_t offset)
{
    uint8_t byte;
    struct ge_error ignored;
    return ge_input_read(file, &byte, 1, offset, &ignored) ? -1 : byte;
}

/* Deleting overviews leaves them in the file, with their directory first. */
static bool starts_overview(const struct ge_tiff *tiff, const struct ge_input *file,
                            uint64_t offset)
{
    uint8_t bytes[16];
    struct ge_error ignored;
    return !ge_input_read(file, bytes, sizeof bytes, offset, &ignored) &&
           memmem(bytes, sizeof bytes, tiff->swapped ? "\0\xfe\0\4" : "\xfe\0\4\0", 4);
}

/* GDAL appends blocks as it goes, and enters them in the directory when it closes the file. */
int ge_tiff_check_closed(const struct ge_raster *raster, uint64_t reach, struct ge_error *err)
{
    const struct ge_tiff *tiff = raster->state;
    const struct ge_input *file = raster->file;
    size_t planes = raster->interleaved ? 1 : (size_t)raster->samples;
    bool sparse = false;
    uint64_t stored = 0; /* some block's offset */
    for (size_t i = 0; i < (size_t)tiff->across * (size_t)tiff->down * planes; i++) {
        sparse |= !tiff->sizes[i];
        stored = tiff->sizes[i] ? tiff->offsets[i] : stored;
    }
    if (!sparse || file->size - reach <= TRAILER || starts_overview(tiff, file, reach))
        return 0;
    /* A block that was rewritten shorter leaves the middle of a stream there, not the start. */
    if (stored && tiff->compression != COMPRESSION_NONE &&
        byte_at(file, reach) != byte_at(file, stored))
        return 0;
    return ge_fail(err, GE_ERR_TRUNCATED,
                   "%s: the file is incomplete, for its writer has not closed it or was stopped; "
                   "make it again",
                   file->path);
}
