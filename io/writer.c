#include "io/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "io/write/codec.h"
#include "io/write/format.h"
#include "io/write/layout.h"

static const struct ge_file_format *format_of(const struct ge_writer_spec *spec)
{
    return spec->format == GE_FORMAT_PNG ? &ge_png_output : &ge_tiff_output;
}

int ge_writer_check(const struct ge_writer_spec *spec, struct ge_error *err)
{
    return ge_writer_is_lossy(spec) ? ge_lossy_check(spec, err) : format_of(spec)->check(spec, err);
}

uint64_t ge_writer_ample_memory(const struct ge_writer_spec *spec)
{
    struct ge_grid grid = ge_grid_of(spec);
    return spec->format == GE_FORMAT_PNG || spec->compress == GE_UNCOMPRESSED ||
                   ge_writer_is_lossy(spec)
               ? 0
               : ge_layout_most(&grid, spec->compress);
}

int ge_writer_open(struct ge_writer **writer, const struct ge_writer_spec *spec,
                   struct ge_error *err)
{
    *writer = NULL;
    int status = ge_writer_check(spec, err);
    if (status)
        return status;
    struct ge_writer *made = malloc(sizeof *made);
    if (!made)
        return ge_fail_memory(err);
    *made = (struct ge_writer){.spec = *spec, .grid = ge_grid_of(spec), .format = format_of(spec)};
    made->arrived = calloc((size_t)made->grid.count, sizeof *made->arrived);
    status = made->arrived ? made->format->open(made, err) : ge_fail_memory(err);
    if (status)
        ge_writer_free(made);
    else
        *writer = made;
    return status;
}

static int fail_block(const struct ge_writer *writer, const struct ge_block *block,
                      const char *fault, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_IO,
                   "%s: block (%d, %d) of plane %d, level %d %s; please report this bug",
                   writer->spec.name, block->column, block->row, block->plane, block->level, fault);
}

static bool takes_encoded(const struct ge_writer_spec *spec, const struct ge_block *block)
{
    return spec->format != GE_FORMAT_PNG && spec->compress == GE_DEFLATE &&
           block->size <= ge_encode_bound(GE_DEFLATE, ge_block_bytes(&spec->blocks, block->plane));
}

int ge_writer_put(struct ge_writer *writer, const struct ge_block *blocks, int count,
                  struct ge_error *err)
{
    for (int i = 0; i < count; i++) {
        int index = ge_grid_index(&writer->grid, &blocks[i]);
        if (index < 0 || (blocks[i].encoded && !takes_encoded(&writer->spec, &blocks[i])))
            return fail_block(writer, &blocks[i], "does not belong", err);
        if (atomic_exchange(&writer->arrived[index], true))
            return fail_block(writer, &blocks[i], "came twice", err);
    }
    return ge_writer_is_lossy(&writer->spec) ? ge_lossy_put(writer, blocks, count, err)
                                             : writer->format->put(writer, blocks, count, err);
}

int ge_writer_finish(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err)
{
    for (int index = 0; index < writer->grid.count; index++) {
        if (!writer->arrived[index]) {
            struct ge_block block = ge_grid_block(&writer->grid, index);
            return fail_block(writer, &block, "never came", err);
        }
    }
    return writer->format->finish(writer, file_size, err);
}

void ge_writer_free(struct ge_writer *writer)
{
    if (!writer)
        return;
    if (writer->own)
        writer->format->free(writer);
    free((void *)writer->arrived);
    free(writer);
}
