/* Wallis on OpenCL. One program serves every window and grid. */
#include "kernels/wallis/opencl.h"

#include "kernels/opencl/opencl.h"

extern const char ge_wallis_wallis_cl[];
static const struct ge_cl_program program = {.source = ge_wallis_wallis_cl};

/* For WALLIS_PARAMS, with which every kernel starts. */
#define ARGS(wallis, t)                                                                            \
    GE_CL_VALUE(*(wallis)), GE_CL_POINTER((wallis)->bands), GE_CL_VALUE(*(t)),                     \
        GE_CL_POINTER((t)->cells), GE_CL_POINTER((t)->nodes)

/* The size of the fewest equal shares that are each at most `most`. */
static int even_share(int count, int most)
{
    const int shares = GE_DIV_UP(count, GE_MAX(most, 1));
    return GE_DIV_UP(count, shares);
}

static int sum_cells(const struct ge_call *call, const struct ge_wallis *wallis,
                     const struct ge_wallis_tables *t, const struct ge_image *in, int signals)
{
    const int stride = wallis->grid | 1;
    const int most = GE_MIN((GE_CELL_STRIP - 3) / wallis->grid, GE_CELL_PLACES / stride);
    const int cells = even_share(wallis->columns, most);
    const int plane = GE_MIN(cells * stride, GE_CELL_PLACES);
    return GE_CL_LAUNCH(
        call->lane, call->err, &program, wallis->joint ? "sum_color_cells" : "sum_band_cells",
        ge_cl_groups(GE_DIV_UP(wallis->columns, cells), wallis->rows, signals), ARGS(wallis, t),
        GE_CL_IMAGE(in), GE_CL_INT(cells), GE_CL_INT(plane),
        GE_CL_LOCAL(sizeof(double) * (size_t)(t->kinds_across * GE_MOMENTS * plane)));
}

static int make_nodes(const struct ge_call *call, const struct ge_wallis *wallis,
                      const struct ge_wallis_tables *t, int signals)
{
    const struct ge_rect nodes = wallis->nodes;
    const int whole = wallis->whole;
    if (whole <= GE_FEW_CELLS)
        return GE_CL_LAUNCH(call->lane, call->err, &program, "nodes_from_cells",
                            ge_cl_items(nodes.w, nodes.h, signals), ARGS(wallis, t));
    const struct ge_cl_grid columns =
        ge_cl_items(t->kinds_across * GE_MOMENTS * t->pitch, GE_DIV_UP(t->rows, whole), signals);
    if (GE_CL_LAUNCH(call->lane, call->err, &program, "scan_down", columns, ARGS(wallis, t)))
        return (int)call->err->status;
    const int runs = even_share(GE_DIV_UP(nodes.w, whole), GE_RUN_PLACES / (whole | 1));
    return GE_CL_LAUNCH(call->lane, call->err, &program, "nodes_from_runs",
                        ge_cl_groups(GE_DIV_UP(nodes.w, runs * whole), nodes.h, signals),
                        ARGS(wallis, t), GE_CL_INT(runs));
}

static int filter(const struct ge_call *call, struct ge_wallis wallis, const struct ge_image *in,
                  const struct ge_image *out)
{
    const int signals = wallis.joint ? 1 : in->bands;
    const struct ge_wallis_tables t = ge_wallis_tables_in(call->scratch, &wallis, signals);
    if (sum_cells(call, &wallis, &t, in, signals) || make_nodes(call, &wallis, &t, signals))
        return (int)call->err->status;
    static const char *const names[2][2] = {{"filter_bands", "filter_aligned_bands"},
                                            {"filter_color", "filter_aligned_color"}};
    const bool aligned = wallis.grid % 4 == 0;
    const int rows = GE_ITEM_ROWS(wallis.joint, aligned);
    return GE_CL_LAUNCH(
        call->lane, call->err, &program, names[wallis.joint][aligned],
        ge_cl_items(GE_DIV_UP(out->rect.w, 4), GE_DIV_UP(out->rect.h, rows), signals),
        ARGS(&wallis, &t), GE_CL_IMAGE(in), GE_CL_IMAGE(out));
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    return ge_wallis_run(call, in, out, filter);
}

const struct ge_stage_ops ge_wallis_opencl = {.scratch = ge_wallis_tables_scratch, .run = run};
