/* The tiles of a pass as a group of tasks. */
#include "base/system.h"
#include "io/write/codec.h"
#include "scheduler/run/active_job.h"

/* All tiles of some bands. The tasks of one tile follow each other, to share its chunks. */
struct tile_tasks {
    struct ge_active_job *job;
    const struct ge_pass_io *io;
    int band, bands, band_groups;
    int64_t first_tile;
};

static struct ge_tile tile_of(const struct ge_task *task)
{
    const struct tile_tasks *tiles = task->group->context;
    int band_group = ge_pass_band_group(tiles->io->plan, tiles->io->pass);
    int skipped = (int)(task->index % tiles->band_groups) * band_group;
    return (struct ge_tile){
        .io = tiles->io,
        .rect = ge_pass_task_tile(tiles->io->plan->chain, tiles->io->pass,
                                  tiles->first_tile + task->index / tiles->band_groups),
        .band = tiles->band + skipped,
        .bands = GE_MIN(band_group, tiles->bands - skipped),
        .host = task->host.data,
        .device = task->device.data ? task->device.data : task->host.data,
        .stripe = task->stripe,
        .empty = task->empty,
    };
}

static int load_tile(struct ge_task *task, struct ge_error *err)
{
    struct ge_tile tile = tile_of(task);
    const struct ge_resident *resident = tile.io->resident;
    struct ge_stripe *stripe =
        resident ? ge_resident_find(resident, ge_tile_raw(&tile).bands.rect) : NULL;
    tile.stripe = stripe && ge_task_bind(task, stripe) ? stripe : NULL;
    int status = ge_tile_load(&tile, err);
    task->empty = tile.empty;
    return status;
}

static int queue_tile(struct ge_task *task, struct ge_error *err)
{
    struct tile_tasks *tiles = task->group->context;
    struct ge_tile tile = tile_of(task);
    const float *tables;
    int status = ge_task_tables(tiles->job, task, &tables, err);
    return status ? status : ge_tile_queue(&tile, task->lane, tables, err);
}

static void time_tile(struct ge_task *task, double share)
{
    struct tile_tasks *tiles = task->group->context;
    struct ge_active_job *job = tiles->job;
    struct ge_device_times times = {0};
    ge_tile_time(tiles->io->pass, task->lane, share, &times);
    pthread_mutex_lock(&job->lock);
    job->device_times.read += times.read;
    job->device_times.write += times.write;
    for (int i = 0; i < job->chain.count; i++)
        job->device_times.step[i] += times.step[i];
    if (job->tiles)
        job->tiles[task->worker]++;
    pthread_mutex_unlock(&job->lock);
}

static int deliver_tile(struct ge_task *task, struct ge_error *err)
{
    struct tile_tasks *tiles = task->group->context;
    struct ge_active_job *job = tiles->job;
    struct ge_tile tile = tile_of(task);
    double start = ge_now();
    struct ge_counts counts;
    int status = ge_tile_deliver(&tile, &counts, err);
    pthread_mutex_lock(&job->lock);
    ge_counts_add(&job->counts, counts);
    job->host_write += ge_now() - start;
    pthread_mutex_unlock(&job->lock);
    return status;
}

static size_t encoder_bytes(const struct ge_chain *chain)
{
    const struct ge_output_settings *output = &chain->settings->output;
    return ge_encode_memory(output->compress, output->level, ge_block_bytes(&chain->format, 0));
}

static bool stays_on_gpu(const struct ge_chain *chain, const struct ge_pass *pass)
{
    return ge_array_on_device(chain->scene->array) && ge_array_on_device(chain->viewing.array) &&
           pass->from == GE_FROM_SOURCE && !pass->store;
}

/* The tiles that start in `rows`. */
static int run_rows(struct tile_tasks *tiles, struct ge_rect rows, struct ge_error *err)
{
    static const struct ge_task_ops ops = {load_tile, queue_tile, time_tile, deliver_tile};
    struct ge_active_job *job = tiles->job;
    const struct ge_pass *pass = tiles->io->pass;
    const struct ge_task_grid grid = ge_pass_task_grid(tiles->io->plan->chain, pass);
    rows.y -= pass->region.y;
    rows = ge_rect_cells(rows, grid.step_y);
    if (!rows.h)
        return 0;
    tiles->first_tile = (int64_t)rows.y * grid.columns;
    struct ge_task_group group = {
        .ops = &ops,
        .context = tiles,
        .count = (int64_t)grid.columns * rows.h * tiles->band_groups,
        .host_bytes = tiles->io->plan->task_host,
        .device_bytes = tiles->io->plan->task_device,
        .heap_bytes = pass->output ? encoder_bytes(&job->chain) : 0,
        .light = stays_on_gpu(&job->chain, pass),
    };
    double share = (double)tiles->bands / job->chain.scene->bands * rows.h / grid.rows;
    int status = ge_run_tasks(job, &group, pass->progress_share * share, err);
    *(pass->from == GE_FROM_CARRY ? &job->host_write : &job->host_read) += group.load_seconds;
    return status;
}

int ge_run_tiles(struct ge_active_job *job, const struct ge_pass_io *given, int band, int bands,
                 struct ge_error *err)
{
    struct ge_pass_io io = *given;
    bool decodes = io.pass->from == GE_FROM_SOURCE && job->resident;
    if (decodes)
        io.resident = job->resident;
    struct tile_tasks tiles = {job, &io, band, bands,
                               .band_groups =
                                   GE_DIV_UP(bands, ge_pass_band_group(io.plan, io.pass))};
    struct ge_rect rows = io.pass->region;
    if (!decodes)
        return run_rows(&tiles, rows, err);
    for (int y = 0; y < io.pass->whole.h; y = rows.y + rows.h)
        if (ge_decode_round(job, y, &rows, err) || run_rows(&tiles, rows, err))
            return (int)err->status;
    return 0;
}
