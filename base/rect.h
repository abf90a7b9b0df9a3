/* Rectangles of pixels, in scene coordinates unless said otherwise. */
#ifndef GE_BASE_RECT_H
#define GE_BASE_RECT_H

#include "base/common.h"

struct ge_rect {
    int x, y, w, h;
};

GE_INLINE bool ge_rect_empty(struct ge_rect r)
{
    return r.w <= 0 || r.h <= 0;
}

GE_INLINE int64_t ge_rect_area(struct ge_rect r)
{
    return (int64_t)r.w * r.h;
}

GE_INLINE bool ge_rect_has(struct ge_rect r, int x, int y)
{
    return (unsigned)(x - r.x) < (unsigned)r.w && (unsigned)(y - r.y) < (unsigned)r.h;
}

GE_INLINE struct ge_rect ge_rect_grow(struct ge_rect r, int by)
{
    struct ge_rect grown = {r.x - by, r.y - by, r.w + 2 * by, r.h + 2 * by};
    return grown;
}

GE_INLINE struct ge_rect ge_rect_clip(struct ge_rect a, struct ge_rect b)
{
    int x = GE_MAX(a.x, b.x), y = GE_MAX(a.y, b.y);
    int w = GE_MIN(a.x + a.w, b.x + b.w) - x, h = GE_MIN(a.y + a.h, b.y + b.h) - y;
    struct ge_rect both = {x, y, GE_MAX(w, 0), GE_MAX(h, 0)};
    return both;
}

/* The cells of a grid whose top left corners lie in `r`. Each cell belongs to just one tile. */
GE_INLINE struct ge_rect ge_rect_cells(struct ge_rect r, int cell)
{
    int x = GE_DIV_UP(r.x, cell), y = GE_DIV_UP(r.y, cell);
    struct ge_rect cells = {x, y, GE_DIV_UP(r.x + r.w, cell) - x, GE_DIV_UP(r.y + r.h, cell) - y};
    return cells;
}

/* The cells of a grid that `r` touches. `r` starts at 0 or later. */
GE_INLINE struct ge_rect ge_rect_cover(struct ge_rect r, int cell_w, int cell_h)
{
    int x = r.x / cell_w, y = r.y / cell_h;
    struct ge_rect cells = {x, y, GE_DIV_UP(r.x + r.w, cell_w) - x,
                            GE_DIV_UP(r.y + r.h, cell_h) - y};
    return cells;
}

#endif
