#include "scheduler/store/device_array.h"

#include <stdlib.h>

#include "io/array.h"
#include "kernels/pack/device_arrays.h"

struct device_array {
    struct ge_store store;
    struct ge_source *source;
    struct ge_downloader *downloader;
};

static const struct device_array *array_of(const struct ge_store *store)
{
    return (const struct device_array *)store;
}

/* How many planes from `plane` on are bands that follow each other, and are converted alike. */
static int run_length(const struct ge_source *source, int plane, int end)
{
    const struct ge_conversion *first = ge_array_conversion(source, plane);
    int count = 1;
    for (; plane + count < end; count++) {
        const struct ge_conversion *next = ge_array_conversion(source, plane + count);
        bool same_nodata =
            next->nodata == first->nodata || (isnan(next->nodata) && isnan(first->nodata));
        if (ge_array_band_of(source, plane + count) != ge_array_band_of(source, plane) + count ||
            next->has_nodata != first->has_nodata || !same_nodata)
            break;
    }
    return count;
}

/* Kernels read four samples at once. */
struct ge_patch ge_device_array_planes(const struct ge_store *store)
{
    const struct ge_source *source = array_of(store)->source;
    const struct ge_strided *samples = &ge_source_scene(source)->array->samples;
    size_t size = ge_type_size(store->type);
    struct ge_patch planes = {.rect = {0, 0, store->width, store->height}, .planes = store->planes};
    if (!ge_array_is_plain(source, 0) || run_length(source, 0, store->planes) < store->planes ||
        store->width % 4 || samples->band < 0 ||
        !ge_strided_is_aligned(&(struct ge_strided){samples->data, samples->band, samples->row, 0},
                               4 * size))
        return planes;
    planes.data = ge_strided_at(samples, ge_array_band_of(source, 0), 0, 0);
    planes.pitch = (size_t)samples->row / size;
    planes.stride = (size_t)samples->band / size;
    return planes;
}

/* Some points of the scene, a step apart each way. */
struct points {
    int x, y, step_x, step_y, columns, rows;
};

static struct ge_strided points_of(struct ge_strided array, int band, struct points points)
{
    array = ge_strided_from(array, band, points.x, points.y);
    array.column *= points.columns > 1 ? points.step_x : 0;
    array.row *= points.rows > 1 ? points.step_y : 0;
    return array;
}

/* Of `to`, the rectangle is ignored. */
static int gather(const struct ge_store *store, struct points points, const struct ge_patch *to,
                  int *rounded, struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_source *source = array_of(store)->source;
    const struct ge_scene *scene = ge_source_scene(source);
    int status = 0, end = to->plane + to->planes;
    for (int plane = to->plane, count; plane < end && !status; plane += count) {
        const struct ge_conversion *conversion = ge_array_conversion(source, plane);
        int band = ge_array_band_of(source, plane);
        count = run_length(source, plane, end);
        struct ge_array_gather call = {
            .samples = points_of(scene->array->samples, band, points),
            .mask = points_of(scene->array->mask, band, points),
            .coding = scene->array->coding,
            .width = points.columns,
            .height = points.rows,
            .planes = count,
            .type = store->type,
            .to = ge_patch_at(to, store->type, plane, to->rect.x, to->rect.y),
            .pitch = to->pitch,
            .stride = to->stride,
            .nodata = conversion->has_nodata ? conversion->nodata : NAN,
            .extreme = ge_has_extreme_nodata(conversion),
            .marker = ge_converted_nodata(conversion),
            .hidden = scene->nodata[plane],
        };
        call.rounded = rounded;
        status = ge_device_arrays()->gather(lane, &call, err);
    }
    return status;
}

int ge_device_array_gather(const struct ge_store *store, const struct ge_patch *patch, int *rounded,
                           struct ge_lane *lane, struct ge_error *err)
{
    int step = GE_MAX(patch->step, 1);
    struct ge_rect cells = ge_rect_cells(patch->rect, step);
    struct points points = {cells.x * step, cells.y * step, step, step, cells.w, cells.h};
    return gather(store, points, patch, rounded, lane, err);
}

int ge_device_array_corners(const struct ge_store *store, void *corners, struct ge_lane *lane,
                            struct ge_error *err)
{
    struct ge_patch to = {corners, .planes = store->planes, .pitch = 2, .stride = 4};
    struct points points = {0, 0, store->width - 1, store->height - 1, 2, 2};
    return gather(store, points, &to, NULL, lane, err);
}

/* In rows of as many points as the pinned buffer holds. */
static int download_plane(const struct ge_store *store, const struct ge_patch *patch, int plane,
                          struct ge_error *err)
{
    struct ge_downloader *downloader = array_of(store)->downloader;
    int step = GE_MAX(patch->step, 1);
    struct ge_patch cells = *patch;
    cells.rect = ge_rect_cells(patch->rect, step);
    cells.step = 0;
    struct ge_patch some = {downloader->pinned, cells.rect, plane, 1,
                            .pitch = (size_t)cells.rect.w};
    int most = (int)(GE_DOWNLOADER_BYTES / ge_type_size(store->type) / some.pitch);
    for (int end = cells.rect.y + cells.rect.h; some.rect.y < end; some.rect.y += most) {
        some.rect.h = GE_MIN(most, end - some.rect.y);
        struct points points = {some.rect.x * step, some.rect.y * step, step, step,
                                some.rect.w,        some.rect.h};
        int status = gather(store, points, &some, NULL, &downloader->lane, err);
        if (ge_downloader_wait(downloader, status, err))
            return (int)err->status;
        ge_patch_copy(&cells, &some, store->type);
    }
    return 0;
}

static int read_array(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct ge_downloader *downloader = array_of(store)->downloader;
    if (!patch->planes || ge_rect_empty(ge_rect_cells(patch->rect, GE_MAX(patch->step, 1))))
        return 0;
    int status = ge_downloader_begin(downloader, err);
    for (int i = 0; i < patch->planes && !status; i++)
        status = download_plane(store, patch, patch->plane + i, err);
    ge_downloader_end(downloader);
    return status;
}

static void close_array(struct ge_store *store)
{
    free(store);
}

int ge_device_array_open(struct ge_store **store, struct ge_source *source,
                         struct ge_downloader *downloader, struct ge_error *err)
{
    struct device_array *made = malloc(sizeof *made);
    if (!made)
        return ge_fail_memory(err);
    *made = (struct device_array){ge_scene_shape(ge_source_scene(source)), source, downloader};
    made->store.read = read_array;
    made->store.close = close_array;
    *store = &made->store;
    return 0;
}
