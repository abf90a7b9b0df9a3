/* High-boost on OpenCL: lays out the blocks, and queues them in batches. */
#include "kernels/highboost/opencl.h"

#include "kernels/opencl/opencl.h"

extern const char ge_highboost_highboost_cl[];
static const struct ge_cl_program program = {.source = ge_highboost_highboost_cl};

#define LEAST_SIZE 64
#define BATCH_POINTS (16 * GE_MIB) /* which bounds the scratch memory */

/* The points that a group redoes in one launch, in a few hundredths of a second. */
#define REDO_POINTS (4 << 20)

static struct ge_boost_stack stack_of(int size, int radius, int width, int height, int bands)
{
    struct ge_boost_stack stack = {.size = size, .margin = GE_ROUND_UP(radius, 8)};
    const int stride = ge_boost_stride(stack);
    stack.period = height + 2 * stack.margin;
    if (stride > 0) {
        stack.across = GE_DIV_UP(width, stride);
        stack.blocks = stack.across * GE_DIV_UP(stack.period * bands - 2 * stack.margin, stride);
    }
    return stack;
}

static int pairs_of(struct ge_boost_stack stack)
{
    return GE_DIV_UP(stack.blocks, 2);
}

static size_t points_of(struct ge_boost_stack stack)
{
    return (size_t)pairs_of(stack) * (size_t)stack.size * (size_t)stack.size;
}

/* The size of block that covers a call in the fewest points. A smaller call never has more. */
static struct ge_boost_stack best_stack(int radius, int width, int height, int bands)
{
    struct ge_boost_stack best = stack_of(ge_boost_size(radius), radius, width, height, bands);
    for (int size = best.size / 2; size >= LEAST_SIZE; size /= 2) {
        const struct ge_boost_stack stack = stack_of(size, radius, width, height, bands);
        if (stack.blocks && points_of(stack) < points_of(best))
            best = stack;
    }
    return best;
}

/* The parts of scratch memory, for a call of so many points. The redoing reuses the planes. */
static size_t start_bytes(size_t points)
{
    return sizeof(struct ge_boost_start) + sizeof(int) * (points / LEAST_SIZE / LEAST_SIZE);
}

static size_t flags_bytes(size_t points)
{
    return sizeof(int) * (GE_MIN(points, BATCH_POINTS) / GE_BOOST_GROUP_POINTS);
}

static size_t planes_bytes(size_t points, int radius)
{
    return GE_MAX(sizeof(float[2][2]) * GE_MIN(points, BATCH_POINTS), ge_boost_redo_bytes(radius));
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)kind, (void)phase, (void)which;
    const int radius = ((const struct ge_boost_params *)step->params)->radius;
    const size_t points = points_of(best_stack(radius, width, height, bands));
    return ge_scratch_size(start_bytes(points)) + ge_scratch_size(flags_bytes(points)) +
           planes_bytes(points, radius);
}

struct work {
    const struct ge_call *call;
    struct ge_boost_filter_view view;
    struct ge_boost_stack stack;
    struct ge_image in, out;
    void *start, *flags, *planes;
};

/* Every kernel takes the same arguments, and does parts `first` to `end`: pairs, or cells. */
static int launch(const struct work *work, const char *kernel, struct ge_cl_grid grid, int first,
                  int end)
{
    const struct ge_boost_filter_view *view = &work->view;
    return GE_CL_LAUNCH(
        work->call->lane, work->call->err, &program, kernel, grid, GE_CL_VALUE(*view),
        GE_CL_POINTER(view->response), GE_CL_POINTER(view->quadrant), GE_CL_POINTER(view->precise),
        GE_CL_POINTER(view->cosine), GE_CL_POINTER(view->bands), GE_CL_VALUE(work->stack),
        GE_CL_IMAGE(&work->in), GE_CL_IMAGE(&work->out), GE_CL_POINTER(work->start),
        GE_CL_POINTER(work->flags), GE_CL_POINTER(work->planes), GE_CL_INT(first), GE_CL_INT(end));
}

static int filter_blocks(const struct work *work)
{
    const struct ge_boost_stack stack = work->stack;
    const int pairs = pairs_of(stack), most = (int)BATCH_POINTS / stack.size / stack.size;
    const int each = GE_DIV_UP(pairs, GE_DIV_UP(pairs, most));
    const int groups = ge_boost_groups(stack.size), lines = stack.size / groups;
    int status =
        launch(work, "start_call", ge_cl_items(GE_MAX(pairs, GE_BOOST_MOST_SIZE), 1, 1), 0, pairs);
    for (int first = 0; first < pairs && !status; first += each) {
        const int count = GE_MIN(each, pairs - first), end = first + count;
        const struct ge_cl_grid kept = ge_cl_groups(groups - stack.margin / lines * 2, count, 1);
        status = launch(work, "rows_forward", ge_cl_groups(groups, count, 1), first, end);
        if (!status)
            status = launch(work, "filter_columns", ge_cl_groups(groups, count, 2), first, end);
        if (!status)
            status = launch(work, "rows_back", kept, first, end);
    }
    return status;
}

/* Only the device knows whether there are outliers, so these launches usually end at once. */
static int redo_cells(const struct work *work, size_t bytes)
{
    struct ge_lane *lane = work->call->lane;
    const struct ge_rect all = work->out.rect;
    const int radius = work->view.radius, size = ge_boost_redo_size(radius);
    const int side = size - 2 * radius;
    const int cells = GE_DIV_UP(all.w, side) * GE_DIV_UP(all.h, side) * work->out.bands;
    const int fit = (int)(bytes / ge_boost_redo_bytes(radius));
    const int groups = GE_MIN(GE_MIN(fit, cells), 2 * lane->device->multiprocessors);
    const int each = groups * (REDO_POINTS / size / size);
    int status = 0;
    for (int first = 0; first < cells && !status; first += each) {
        status = first ? ge_cl_pace(lane, work->call->err) : 0;
        if (!status)
            status = launch(work, "redo_cells", ge_cl_groups(groups, 1, 1), first, first + each);
    }
    return status;
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct work work = {.call = call, .view = ge_boost_view(call), .in = *in, .out = *out};
    const int radius = work.view.radius;
    work.stack = best_stack(radius, out->rect.w, out->rect.h, out->bands);
    const size_t points = points_of(work.stack);
    char *rest = call->scratch;
    work.start = ge_scratch_take(&rest, start_bytes(points));
    work.flags = ge_scratch_take(&rest, flags_bytes(points));
    work.planes = rest;
    const int status = filter_blocks(&work);
    return status ? status : redo_cells(&work, planes_bytes(points, radius));
}

const struct ge_stage_ops ge_boost_opencl = {.scratch = scratch, .run = run};
