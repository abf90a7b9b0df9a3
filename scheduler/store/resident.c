#include "scheduler/store/resident.h"

#include <stdlib.h>

void ge_downloader_init(struct ge_downloader *downloader, const struct ge_device *device)
{
    *downloader = (struct ge_downloader){.device = device};
    pthread_mutex_init(&downloader->lock, NULL);
}

void ge_downloader_trim(struct ge_downloader *downloader)
{
    const struct ge_device *device = downloader->device;
    pthread_mutex_lock(&downloader->lock);
    if (downloader->pinned)
        device->backend->free_pinned(device, downloader->pinned, GE_DOWNLOADER_BYTES);
    downloader->pinned = NULL;
    pthread_mutex_unlock(&downloader->lock);
}

void ge_downloader_destroy(struct ge_downloader *downloader)
{
    ge_lane_close(&downloader->lane);
    ge_downloader_trim(downloader);
    pthread_mutex_destroy(&downloader->lock);
}

int ge_downloader_begin(struct ge_downloader *downloader, struct ge_error *err)
{
    const struct ge_device *device = downloader->device;
    const struct ge_backend *backend = device->backend;
    pthread_mutex_lock(&downloader->lock);
    if (downloader->retired)
        return ge_fail(err, GE_ERR_DEVICE, "GPU %d is out of service", device->ordinal);
    bool failed = backend->use(device, err) ||
                  (!downloader->lane.device && ge_lane_open(&downloader->lane, device, err)) ||
                  (!downloader->pinned &&
                   backend->alloc_pinned(device, GE_DOWNLOADER_BYTES, &downloader->pinned, err));
    return failed ? (int)err->status : 0;
}

void ge_downloader_end(struct ge_downloader *downloader)
{
    pthread_mutex_unlock(&downloader->lock);
}

int ge_downloader_wait(struct ge_downloader *downloader, int status, struct ge_error *err)
{
    struct ge_error later;
    int waited = downloader->device->backend->wait(&downloader->lane, status ? &later : err);
    return status ? status : waited;
}

/* Only every step-th row crosses the bus. */
static int download_plane(const struct ge_stripe *stripe, const struct ge_patch *patch, int plane,
                          enum ge_type type, struct ge_error *err)
{
    struct ge_lane *lane = &stripe->downloader->lane;
    const struct ge_backend *backend = lane->device->backend;
    char *pinned = stripe->downloader->pinned;
    int step = GE_MAX(patch->step, 1);
    struct ge_rect rect = patch->rect, cells = ge_rect_cells(rect, step);
    size_t size = ge_type_size(type), row_bytes = (size_t)rect.w * size;
    for (int done = 0, rows; done < cells.h; done += rows) {
        rows = GE_MIN(cells.h - done, (int)(GE_DOWNLOADER_BYTES / row_bytes));
        int y = (cells.y + done) * step;
        if (backend->copy_rows(lane, pinned, row_bytes,
                               ge_patch_at(&stripe->planes, type, plane, rect.x, y),
                               stripe->planes.pitch * size * (size_t)step, row_bytes, rows, err) ||
            backend->wait(lane, err))
            return (int)err->status;
        for (int i = 0; i < rows; i++) {
            struct ge_patch row = {pinned + (size_t)i * row_bytes,
                                   {rect.x, y + i * step, rect.w, 1},
                                   plane,
                                   .planes = 1};
            ge_patch_copy(patch, &row, type);
        }
    }
    return 0;
}

static int download(const struct ge_stripe *stripe, const struct ge_patch *patch, enum ge_type type,
                    struct ge_error *err)
{
    int status = ge_downloader_begin(stripe->downloader, err);
    for (int i = 0; i < patch->planes && !status; i++)
        status = download_plane(stripe, patch, patch->plane + i, type, err);
    ge_downloader_end(stripe->downloader);
    return status;
}

/* A GPU's fault is not reported from here: its worker meets it too, and knows what to do. */
static int read_resident(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct ge_resident *resident = (struct ge_resident *)store;
    struct ge_stripe *stripe = patch->visit ? NULL : ge_resident_find(resident, patch->rect);
    /* A tile that comes here is for another GPU than the stripe's. */
    if (stripe && !patch->for_device) {
        if (!download(stripe, patch, store->type, err))
            return 0;
        stripe->lost = true;
    }
    return resident->host->read(resident->host, patch, err);
}

void ge_resident_drop_round(struct ge_resident *resident)
{
    for (int i = resident->first; i < resident->end; i++) {
        ge_buffer_give(&resident->stripe[i].memory);
        ge_buffer_give(&resident->stripe[i].coded);
    }
    resident->first = resident->end = 0;
}

static void close_resident(struct ge_store *store)
{
    struct ge_resident *resident = (struct ge_resident *)store;
    ge_resident_drop_round(resident);
    free(resident->stripe);
    free(resident->squares);
    free(resident);
}

static struct ge_rect squares_of(const struct ge_store *store)
{
    return ge_rect_cells((struct ge_rect){0, 0, store->width, store->height}, GE_SQUARE_SIDE);
}

int ge_resident_open(struct ge_resident **opened, const struct ge_store *shape,
                     struct ge_store *host, struct ge_stripe *stripe, int stripes, int each_round,
                     struct ge_error *err)
{
    struct ge_resident *resident = malloc(sizeof *resident);
    struct ge_square *squares =
        calloc((size_t)(ge_rect_area(squares_of(shape)) * shape->planes), sizeof *squares);
    if (!resident || !squares) {
        free(resident);
        free(squares);
        free(stripe);
        return ge_fail_memory(err);
    }
    *resident = (struct ge_resident){*shape, host, stripes, each_round, stripe, .squares = squares};
    resident->store.chunk_w = resident->store.chunk_h = GE_RESIDENT_CHUNK;
    resident->store.read = read_resident;
    resident->store.close = close_resident;
    *opened = resident;
    return 0;
}

struct ge_stripe *ge_resident_find(const struct ge_resident *resident, struct ge_rect rect)
{
    for (int i = resident->first; i < resident->end; i++) {
        struct ge_stripe *stripe = &resident->stripe[i];
        if (ge_rect_clip(rect, stripe->with_halo).h == rect.h && !stripe->lost &&
            !stripe->downloader->retired)
            return stripe;
    }
    return NULL;
}

int ge_stripe_copy(const struct ge_stripe *stripe, const struct ge_patch *patch, enum ge_type type,
                   bool into, struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_patch *to = into ? &stripe->planes : patch,
                          *from = into ? patch : &stripe->planes;
    size_t size = ge_type_size(type);
    struct ge_rect rect = patch->rect;
    int status = 0;
    for (int plane = patch->plane; plane < patch->plane + patch->planes && !status; plane++)
        status = lane->device->backend->copy_rows(
            lane, ge_patch_at(to, type, plane, rect.x, rect.y), to->pitch * size,
            ge_patch_at(from, type, plane, rect.x, rect.y), from->pitch * size,
            (size_t)rect.w * size, rect.h, err);
    return status;
}

struct ge_square *ge_resident_square(const struct ge_resident *resident, int plane, int x, int y)
{
    struct ge_rect all = squares_of(&resident->store);
    return resident->squares + ((int64_t)plane * all.h + y / GE_SQUARE_SIDE) * all.w +
           x / GE_SQUARE_SIDE;
}

bool ge_resident_is_all_valid(const struct ge_resident *resident, const struct ge_patch *patch)
{
    struct ge_rect cells = ge_rect_cover(patch->rect, GE_SQUARE_SIDE, GE_SQUARE_SIDE);
    for (int i = 0; i < cells.h * patch->planes; i++) {
        int y = (cells.y + i % cells.h) * GE_SQUARE_SIDE;
        if (!ge_resident_has_squares(resident, y))
            return false;
        const struct ge_square *row =
            ge_resident_square(resident, patch->plane + i / cells.h, 0, y);
        for (int x = cells.x; x < cells.x + cells.w; x++)
            if (row[x].has_invalid)
                return false;
    }
    return true;
}
