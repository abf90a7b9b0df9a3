/* What all back ends share in packing: the rules for each plane, and the layout of the blocks. */
#include "kernels/pack/layout.h"

/* GDAL takes a float within 4.8e-7 of nodata, relatively, for nodata. */
#define FLOAT_STEP 1e-6F

static void avoid_nodata(struct ge_quantiser *q, float nodata)
{
    q->fill = nodata;
    if (!isfinite(nodata))
        return;
    float step = q->whole ? 1 : fmaxf(fabsf(nodata) * FLOAT_STEP, FLT_MIN);
    q->pivot = nodata;
    q->avoid_lo = nodata - step;
    q->avoid_hi = nodata + step;
    q->down = q->avoid_lo >= q->lo ? q->avoid_lo : q->avoid_hi;
    q->up = q->avoid_hi <= q->hi ? q->avoid_hi : q->avoid_lo;
}

struct ge_quantiser ge_quantiser_for(const struct ge_block_format *format, enum ge_plane_kind kind)
{
    struct ge_quantiser q = {.whole = true, .lo = 0, .hi = 1};
    if (kind != GE_PLANE_MASK) {
        q.whole = format->type != GE_FLOAT32;
        q.lo = q.whole ? ge_type_min(format->type) : -FLT_MAX;
        q.hi = q.whole ? ge_type_max(format->type) : FLT_MAX;
    }
    if (kind != GE_PLANE_BAND && q.whole) {
        /* Alpha or a mask that was above 0 is not rounded down to it. */
        q.avoid_lo = -1;
        q.avoid_hi = q.up = 1;
    } else if (kind == GE_PLANE_BAND && format->has_nodata && !isnan(format->nodata)) {
        avoid_nodata(&q, format->nodata);
    } else if (kind == GE_PLANE_BAND && !q.whole) {
        q.fill = NAN;
    }
    return q;
}

/* Room for a block as it is, or in stored Deflate blocks. */
static size_t slot_bytes(const struct ge_block_format *format, int plane)
{
    size_t raw = ge_block_bytes(format, plane);
    return GE_ROUND_UP(raw + raw / 1024 + 64, 256);
}

struct ge_pack_layout ge_pack_layout_of(const struct ge_pack *pack)
{
    const struct ge_block_format *format = &pack->format;
    struct ge_pack_layout layout = {
        .levels = pack->levels,
        .bands = pack->samples.bands,
        .planes = pack->samples.bands + pack->masks.bands,
        .mask = format->mask && pack->masks.bands > 0,
        .stride = format->interleaved ? format->bands + format->alpha : 1,
        .slot = slot_bytes(format, 0),
        .mask_slot = slot_bytes(format, GE_MASK_PLANE),
    };
    layout.layers = (layout.planes - layout.mask) / layout.stride;

    struct ge_rect rect = layout.bands ? pack->samples.rect : pack->masks.rect;
    for (int level = 0; level < pack->levels; level++) {
        int columns = GE_DIV_UP(rect.w, format->block), rows = GE_DIV_UP(rect.h, format->block);
        layout.level[level] = (struct ge_pack_level){rect, columns, rows, layout.cells};
        layout.cells += columns * rows;
        rect = (struct ge_rect){rect.x / 2, rect.y / 2, (rect.w + 1) / 2, (rect.h + 1) / 2};
    }
    layout.level[pack->levels].rect = rect;

    size_t sizes = sizeof(uint32_t) * (size_t)ge_pack_layout_blocks(&layout);
    layout.first_slot = GE_ROUND_UP(sizeof(struct ge_pack_head) + sizes, 256);
    return layout;
}

int ge_pack_block_count(const struct ge_pack *pack)
{
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    return ge_pack_layout_blocks(&layout);
}

size_t ge_pack_out_bytes(const struct ge_pack *pack)
{
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    return layout.first_slot + ge_slot_offset(&layout, ge_pack_layout_blocks(&layout));
}

/* What ge_block calls a plane of the pack. */
static int output_plane(const struct ge_pack *pack, const struct ge_pack_layout *layout, int plane)
{
    enum ge_plane_kind kind = ge_kind_of_plane(layout, plane);
    if (kind == GE_PLANE_MASK)
        return GE_MASK_PLANE;
    if (pack->format.interleaved)
        return 0;
    return kind == GE_PLANE_ALPHA ? pack->format.bands : pack->band + plane;
}

static void list_blocks(const struct ge_pack *pack, const struct ge_pack_layout *layout, int level,
                        int plane, struct ge_block *blocks)
{
    const struct ge_pack_head *head = pack->out;
    const uint32_t *sizes = (const uint32_t *)(head + 1);
    const struct ge_pack_level *at = &layout->level[level];
    int named = output_plane(pack, layout, plane);
    for (int row = 0; row < at->rows; row++) {
        for (int column = 0; column < at->columns; column++) {
            int index = ge_block_index(layout, level, plane, column, row);
            blocks[index] = (struct ge_block){
                .level = pack->level + level,
                .plane = named,
                .column = at->rect.x / pack->format.block + column,
                .row = at->rect.y / pack->format.block + row,
                .data = (char *)pack->out + layout->first_slot + ge_slot_offset(layout, index),
                .size = head->encoded ? sizes[index] : ge_block_bytes(&pack->format, named),
                .encoded = head->encoded != 0,
            };
        }
    }
}

struct ge_counts ge_pack_blocks(const struct ge_pack *pack, struct ge_block *blocks)
{
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    for (int level = 0; level < layout.levels; level++)
        for (int plane = 0; plane < layout.planes; plane += layout.stride)
            list_blocks(pack, &layout, level, plane, blocks);
    return ((const struct ge_pack_head *)pack->out)->counts;
}
