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

bool ge_pass_is_sparse(const struct ge_chain *chain, const struct ge_pass *pass)
{
    return pass->last == 0 && pass->reduction >= 0 &&
           chain->step[0].reduction[pass->reduction].sparse;
}

struct ge_task_grid ge_pass_task_grid(const struct ge_chain *chain, const struct ge_pass *pass)
{
    if (!ge_pass_is_sparse(chain, pass))
        return (struct ge_task_grid){pass->tile_w, pass->tile_h, pass->columns, pass->rows};
    int cell = chain->step[0].reduction[pass->reduction].cell;
    int run = cell * GE_MAX(pass->tile_w / cell, 1);
    return (struct ge_task_grid){run, cell, GE_DIV_UP(pass->whole.w, run),
                                 GE_DIV_UP(pass->whole.h, cell)};
}

struct ge_rect ge_pass_task_tile(const struct ge_chain *chain, const struct ge_pass *pass,
                                 int64_t index)
{
    if (!ge_pass_is_sparse(chain, pass))
        return ge_pass_tile(pass, index);
    struct ge_task_grid grid = ge_pass_task_grid(chain, pass);
    struct ge_rect share = {(int)(index % grid.columns) * grid.step_x,
                            (int)(index / grid.columns) * grid.step_y, grid.step_x, grid.step_y};
    struct ge_rect cells =
        ge_step_cells(chain->step, pass->reduction, ge_rect_clip(share, pass->whole));
    return ge_rect_clip(ge_step_points(chain->step, pass->reduction, cells), pass->whole);
}
