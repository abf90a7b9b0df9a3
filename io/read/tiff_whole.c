/* How to tell that all of a TIFF has arrived, and that its writer finished it. */
#include <string.h>

#include "io/read/tiff.h"

/* What writers leave after the last thing that a directory points to: padding, or a COG's frame. */
#define TRAILER 64

struct table {
    const struct ge_input *file;
    const uint64_t *offsets, *sizes;
    uint32_t count;
};

static bool is_stored(const struct table *table, uint32_t block)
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

static const struct ge_hole *hole_in(const struct table *table, uint32_t block)
{
    return is_stored(table, block)
               ? ge_hole_in(&table->file->holes, table->offsets[block], table->sizes[block])
               : NULL;
}

/* GDAL writes whole blocks, so one that it left out is all hole, but for its neighbours' padding.
 * A download stops anywhere. */
static bool is_left_out(const struct table *table, uint32_t block, const struct ge_hole *hole)
{
    const struct ge_input *file = table->file;
    uint64_t start = table->offsets[block], end = start + table->sizes[block];
    return hole->start < start + file->holes.granule && hole->end + file->holes.granule > end &&
           is_zero(file, start, hole->start) && is_zero(file, hole->end, end);
}

/* Closing an uncompressed file, GDAL puts its blocks of zeros after all others, in order. It writes
 * the first, and leaves the rest as a hole, which later updates fill in part. A download would show
 * neither that block of zeros nor, if a sparse copy has made it a hole too, the break in the order.
 */
static bool starts_gdals_zeros(const struct table *table, uint32_t first)
{
    const uint64_t *offsets = table->offsets;
    uint64_t start = offsets[first], end = start;
    uint32_t before = first; /* the block that lies before it in the file */
    for (uint32_t i = 0; i < table->count; i++) {
        if (!is_stored(table, i))
            continue;
        if (offsets[i] >= start && offsets[i] != end)
            return false;
        if (offsets[i] >= start)
            end += table->sizes[i];
        else if (before == first || offsets[i] > offsets[before])
            before = i;
    }
    return before > first ||
           (before < first &&
            hole_in(table, first)->start > offsets[before] + table->file->holes.granule &&
            is_zero(table->file, offsets[before], start));
}

static bool is_written(const struct table *table, bool compressed)
{
    uint32_t first = table->count; /* in the file, of those that reach into a hole */
    for (uint32_t i = 0; table->file->holes.count && i < table->count; i++) {
        const struct ge_hole *hole = hole_in(table, i);
        if (hole && (compressed || !is_left_out(table, i, hole)))
            return false;
        if (hole && (first == table->count || table->offsets[i] < table->offsets[first]))
            first = i;
    }
    return first == table->count || starts_gdals_zeros(table, first);
}

int ge_tiff_check_blocks(struct ge_tiff_handle *handle, const uint64_t *offsets,
                         const uint64_t *sizes, uint32_t count, struct ge_error *err)
{
    const struct table table = {handle->file, offsets, sizes, count};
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
