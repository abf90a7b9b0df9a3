/* OpenCL's entry point. A work-group copies its pixels and their halo into local memory, unless the
 * kernel has no reach or the halo is too large. Each item makes a short column. Groups are numbered
 * in one row, across, down and then through the bands, so that any run of them can be launched. */

#define GE_ITEMS (GE_USER_COLUMNS * GE_USER_THREAD_ROWS)
#define GE_GROUP_ROWS (GE_USER_THREAD_ROWS * GE_ROWS)
#define GE_MARGIN ((REACH_X + 3) / 4 * 4) /* keeps loads aligned */
#define GE_TILE_W (GE_USER_COLUMNS + 2 * GE_MARGIN)
#define GE_TILE_H (GE_GROUP_ROWS + 2 * REACH_Y)
#define GE_TILE_QUADS (GE_TILE_W / 4 * GE_TILE_H * GE_IN_BANDS)

GE_INLINE float ge_u_pixel(struct ge_run *ge_run, PIXEL);

/* As struct opencl_fault. */
struct ge_fault {
    int fault, group;
    ulong step;
};

/* As struct ge_cl_shape. */
struct ge_shape {
    long first, plane;
    int x, y, w, h, bands, pitch;
};

GE_INLINE struct ge_user_planes ge_planes_in(global float *buffer, struct ge_shape shape)
{
    struct ge_user_planes planes = {buffer + shape.first, shape.plane, shape.pitch, shape.x, shape.y, shape.w, shape.h};
    return planes;
}

/* Returns whether this item met only valid samples. */
GE_INLINE bool ge_load_tile(local float4 *tile, struct ge_user_planes from, int plane, int left, int top)
{
    const int quads = GE_TILE_W / 4, item = get_local_id(1) * GE_USER_COLUMNS + get_local_id(0);
    bool clean = true;
#ifndef GE_ROLLED
#pragma unroll 4
#endif
    for (int i = item; i < GE_TILE_QUADS; i += GE_ITEMS) {
        const int x = left + i % quads * 4, y = top + i / quads % GE_TILE_H;
        const int room = from.x + from.w - x;
        float4 v = NAN;
        if (x >= from.x && room > 0 && (uint)(y - from.y) < (uint)from.h)
            v = *(global const float4 *)ge_sample(from, plane + i / (quads * GE_TILE_H), x, y);
        v = (int4)(0, 1, 2, 3) < room ? v : (float4)NAN;
        clean &= all(v == v);
        tile[i] = v;
    }
    return clean;
}

/* An item's column. In an `easy` group every sample is valid if there is a tile, and is inside the
 * planes if there is none. */
struct ge_column {
    struct ge_user_args args;
    int layer, x, top, budget;
    GE_TILE const float *centre;
    bool easy;
};

GE_INLINE float ge_compute(struct ge_run *run, struct ge_column column, int plane, int y, int row)
{
    struct ge_pixel here = ge_pixel_in(column.args, plane, column.x, y);
#if GE_TILED
    here.centre = column.centre + row * GE_TILE_W;
    here.pitch = GE_TILE_W;
    here.plane = GE_TILE_W * GE_TILE_H;
    here.clean = column.easy;
#else
    here.centre = ge_sample(column.args.in, column.layer, column.x, y);
    if (column.easy) {
        here.left = -(here.right = REACH_X);
        here.up = -(here.down = REACH_Y);
    }
#endif
    run->turns = column.budget;
    run->counts = ge_any_valid(here);
    run->leaving = false;
    /* An index that is made of NaN could lie anywhere. */
    if ((GE_PACED || GE_HAS_ARRAYS) && !run->counts)
        return NAN;
    return ge_result(here, ge_u_pixel(run, here));
}

/* `together` pixels share their loads, which must all come before a store that might alias. */
#define GE_MAKE_COLUMN(together)                                                                   \
    _Pragma("unroll 1") for (int first = 0; first < GE_ROWS && column.top + first < bottom; first += together) { \
        GE_UNROLL_BANDS for (int band = 0; band < GE_OUT_BANDS; band++) {                          \
            const int plane = GE_MAPS_BANDS ? band : column.layer, y = column.top + first;         \
            float value[together];                                                                 \
            _Pragma("unroll") for (int row = 0; row < together; row++)                             \
                value[row] = ge_compute(&run, column, plane, min(y + row, bottom - 1), first + row); \
            global float *to = ge_sample(column.args.out, plane, column.x, y);                     \
            _Pragma("unroll") for (int row = 0; row < together; row++)                             \
                if (y + row < bottom)                                                              \
                    to[(long)row * column.args.out.pitch] = value[row];                            \
        }                                                                                          \
    }

/* Other devices have fewer registers, and on a CPU more rows would only take long to compile.
 * These two read a word whole, where atomics from every item would queue up. */
#if defined(GE_NVIDIA) || defined(GE_AMD)
#define GE_TOGETHER GE_SHARED_ROWS
#define GE_READ_SHARED(word) (*(volatile global int *)(word))
#else
#ifdef GE_ROLLED /* for tests */
#define GE_TOGETHER 1
#else
#define GE_TOGETHER (GE_SHARED_ROWS > 1 ? 2 : 1)
#endif
#define GE_READ_SHARED(word) atomic_or(word, 0)
#endif

#if GE_OUT_BANDS <= 4
#define GE_UNROLL_BANDS _Pragma("unroll")
#else
#define GE_UNROLL_BANDS _Pragma("unroll 1")
#endif

#define GE_POINTER_PARAM(name) global char *name##_buffer, long name##_offset
#define GE_POINTER(name) ((global void *)(name##_buffer + name##_offset))

kernel __attribute__((reqd_work_group_size(GE_USER_COLUMNS, GE_USER_THREAD_ROWS, 1))) void ge_user_entry(
    global float *from, struct ge_shape from_shape, global float *to, struct ge_shape to_shape,
    GE_POINTER_PARAM(constants), GE_POINTER_PARAM(survey), GE_POINTER_PARAM(totals), GE_POINTER_PARAM(fault),
    ulong step, int width, int height, int band, int bands, int first_group, int budget)
{
    const uint across = (to_shape.w + GE_USER_COLUMNS - 1) / GE_USER_COLUMNS;
    const uint down = (to_shape.h + GE_GROUP_ROWS - 1) / GE_GROUP_ROWS;
    const uint group = first_group + (uint)get_group_id(0), strip = group / across;
    const int left = to_shape.x + group % across * GE_USER_COLUMNS;
    const int top = to_shape.y + strip % down * GE_GROUP_ROWS, bottom = to_shape.y + to_shape.h;
    struct ge_column column = {
        {ge_planes_in(from, from_shape), ge_planes_in(to, to_shape), GE_POINTER(constants), GE_POINTER(survey),
         width, height, band, bands, 0, GE_POINTER(totals)},
        strip / down, left + (int)get_local_id(0), top + (int)get_local_id(1) * GE_ROWS, budget};
    global struct ge_fault *fault = GE_POINTER(fault);
#if GE_TILED
    local float4 tile[GE_TILE_QUADS];
    local int has_invalid;
    if (get_local_id(0) + get_local_id(1) == 0)
        has_invalid = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!ge_load_tile(tile, column.args.in, column.layer, left - GE_MARGIN, top - REACH_Y))
        atomic_or(&has_invalid, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    column.centre = (local const float *)tile + (column.top - top + REACH_Y) * GE_TILE_W + GE_MARGIN + (column.x - left);
    /* The rows below the last are no pixels of this call, and so must not be computed. */
    const bool easy = !has_invalid && column.top + GE_ROWS <= bottom;
#else
    const bool easy = GE_BOUNDED && left - REACH_X >= from_shape.x && top - REACH_Y >= from_shape.y &&
                      left + GE_USER_COLUMNS + REACH_X <= from_shape.x + from_shape.w &&
                      top + GE_GROUP_ROWS + REACH_Y <= from_shape.y + from_shape.h;
#endif
    if (column.x >= to_shape.x + to_shape.w || column.top >= bottom || (GE_PACED && GE_READ_SHARED(&fault->fault)))
        return;
    struct ge_run run = {0};
    if (easy) {
        column.easy = true;
        GE_MAKE_COLUMN(GE_TOGETHER)
    } else {
        GE_MAKE_COLUMN((GE_TILED || GE_WINDOW > 8 ? 1 : GE_TOGETHER))
    }
    if (run.fault && !atomic_cmpxchg(&fault->fault, 0, run.fault)) {
        fault->group = group;
        fault->step = step;
    }
}
