/* The tiles and halos of a pass. */
#include "scheduler/plan/plan.h"

int ge_pass_halo(const struct ge_chain *chain, const struct ge_pass *pass, int index)
{
    int halo = pass->reduction < 0 ? 0 : chain->step[pass->last].reduction[pass->reduction].halo;
    for (int i = index; i < pass->last; i++)
        halo += chain->step[i].halo;
    return halo;
}

struct ge_rect ge_pass_tile(const struct ge_pass *pass, int64_t index)
{
    struct ge_rect tile = {pass->region.x + (int)(index % pass->columns) * pass->tile_w,
                           pass->region.y + (int)(index / pass->columns) * pass->tile_h,
                           pass->tile_w, pass->tile_h};
    return ge_rect_clip(tile, pass->region);
}

void ge_pass_cover(struct ge_pass *pass, struct ge_rect region)
{
    pass->region = region;
    pass->columns = GE_DIV_UP(region.w, pass->tile_w);
    pass->rows = GE_DIV_UP(region.h, pass->tile_h);
}
