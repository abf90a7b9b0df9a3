#include "kernels/pack/scatter.h"

#include "kernels/pack/device_arrays.h"

const struct ge_array_ops *ge_device_arrays(void)
{
    return GE_IF_CUDA(&ge_array_ops_cuda);
}

void ge_scatter_blocks(const struct ge_block_format *format, const struct ge_block *blocks,
                       int count, const struct ge_array *array)
{
    size_t size = ge_type_size(format->type);
    int side = format->block;
    for (const struct ge_block *block = blocks; block < blocks + count; block++) {
        struct ge_rect rect =
            ge_rect_clip((struct ge_rect){block->column * side, block->row * side, side, side},
                         (struct ge_rect){0, 0, array->width, array->height});
        for (int y = 0; y < rect.h; y++)
            ge_copy_strided(ge_strided_at(&array->samples, block->plane, rect.x, rect.y + y),
                            array->samples.column,
                            (const char *)block->data + (size_t)y * (size_t)side * size,
                            (int64_t)size, rect.w, size);
    }
}

void ge_scatter_mask(const struct ge_image *samples, int band, const struct ge_array *array)
{
    struct ge_rect rect = samples->rect;
    int64_t step = array->mask.column;
    for (int i = 0; i < samples->bands; i++) {
        for (int y = rect.y; y < rect.y + rect.h; y++) {
            const float *row = ge_image_at(samples, i, rect.x, y);
            char *to = ge_strided_at(&array->mask, band + i, rect.x, y);
            for (int x = 0; x < rect.w; x++)
                to[x * step] = (char)(isnan(row[x]) != 0);
        }
    }
}
