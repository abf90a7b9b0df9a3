/* Tells a scene's storage which bytes will be read, so that it can join and overlap its requests.
 * Only a TIFF says beforehand where its samples lie. */
#include "io/read/stack.h"
#include "io/read/tiff.h"

static void expect_block(const struct ge_raster *raster, size_t block, int top, int bottom)
{
    const struct ge_tiff *tiff = raster->state;
    uint64_t from = 0, to = tiff->sizes[block];
    if (tiff->method == GE_TIFF_DIRECT && tiff->compression == COMPRESSION_NONE) { /* by rows */
        to = GE_MIN(to, (uint64_t)bottom * tiff->row_bytes);
        from = GE_MIN(to, (uint64_t)GE_MAX(top, 0) * tiff->row_bytes);
    }
    ge_input_expect(raster->file, tiff->offsets[block] + from, to - from);
}

static void expect_area(const struct ge_raster *raster, int sample, struct ge_rect area)
{
    if (raster->read != ge_tiff_read)
        return;
    const struct ge_tiff *tiff = raster->state;
    size_t rows_before = raster->interleaved ? 0 : (size_t)sample * (size_t)tiff->down;
    area = ge_rect_clip(area, (struct ge_rect){0, 0, raster->width, raster->height});
    for (int row = area.y / tiff->block_h; row < GE_DIV_UP(area.y + area.h, tiff->block_h); row++) {
        size_t first = (rows_before + (size_t)row) * (size_t)tiff->across;
        int top = area.y - row * tiff->block_h;
        for (int column = area.x / raster->unit_w;
             column < GE_DIV_UP(area.x + area.w, raster->unit_w); column++)
            expect_block(raster, first + (size_t)column, top, top + area.h);
    }
}

void ge_expect_reads(const struct ge_source *source)
{
    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_pick *pick = &source->picks[i];
        struct ge_part part = ge_scene_part(&source->scene, 0);
        for (int next = 1; pick->plane >= part.plane + part.planes; next++)
            part = ge_scene_part(&source->scene, next);
        if (!i || !ge_picks_decode_together(pick, pick - 1))
            expect_area(pick->raster, pick->sample, ge_raster_stored_rect(pick->raster, part.rect));
    }
    const struct ge_raster *mask = source->quality.raster;
    if (mask && !source->windowed)
        expect_area(mask, source->quality.sample,
                    (struct ge_rect){0, 0, mask->width, mask->height});
}
