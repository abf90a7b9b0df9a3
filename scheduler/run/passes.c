/* Runs one pass of a plan as batches of tiles. */
#include "base/system.h"
#include "io/write/codec.h"
#include "scheduler/run/run.h"

int ge_run_batch(struct ge_run *run, struct ge_batch *batch, double worth, struct ge_error *err)
{
    if (!batch->count)
        return 0;
    batch->rank = run->rank;
    batch->barred = run->barred;
    batch->progress = run->progress;
    batch->worth = worth / (double)batch->count;
    return ge_crew_run(run->crew, batch, err);
}

void ge_run_add_time(struct ge_run *run, double *sum, double seconds)
{
    pthread_mutex_lock(&run->lock);
    *sum += seconds;
    pthread_mutex_unlock(&run->lock);
}

int ge_run_open_spill(struct ge_run *run, struct ge_held_store *held, const struct ge_store *shape,
                      bool in_memory, struct ge_error *err)
{
    size_t bytes = ge_spill_bytes(shape->width, shape->height, shape->planes, shape->type);
    int status = ge_buffer_take(&held->memory, &run->engine->job_pool, in_memory ? bytes : 0, err);
    if (status)
        return status;
    return ge_spill_open(&held->store, shape->width, shape->height, shape->planes, shape->type,
                         held->memory.data, run->scratch_dir, err);
}

void ge_held_store_close(struct ge_held_store *held)
{
    ge_store_close(held->store);
    held->store = NULL;
    ge_buffer_give(&held->memory);
}

/* All tiles of some bands. The groups of a tile follow each other, to share its decoded chunks. */
struct sweep {
    struct ge_run *run;
    struct ge_route route;
    int band, bands, groups;
};

static struct ge_tile tile_of(const struct ge_task *task)
{
    const struct sweep *sweep = task->batch->context;
    int group = ge_pass_group(sweep->route.plan, sweep->route.pass);
    int skipped = (int)(task->index % sweep->groups) * group;
    return (struct ge_tile){
        .rect = ge_pass_tile(sweep->route.pass, task->index / sweep->groups),
        .band = sweep->band + skipped,
        .bands = GE_MIN(group, sweep->bands - skipped),
        .host = task->host.data,
        .device = task->device.data ? task->device.data : task->host.data,
        .empty = task->flag,
    };
}

static int load_tile(struct ge_task *task, struct ge_error *err)
{
    struct sweep *sweep = task->batch->context;
    struct ge_run *run = sweep->run;
    struct ge_tile tile = tile_of(task);
    double start = ge_now();
    int status = ge_tile_load(&sweep->route, &tile, err);
    task->flag = tile.empty;
    bool overview = sweep->route.pass->from == GE_FROM_CARRY;
    ge_run_add_time(run, overview ? &run->host_write : &run->host_read, ge_now() - start);
    return status;
}

static int queue_tile(struct ge_task *task, struct ge_error *err)
{
    struct sweep *sweep = task->batch->context;
    struct ge_tile tile = tile_of(task);
    const float *tables;
    int status = ge_run_tables(sweep->run, task, &tables, err);
    return status ? status : ge_tile_queue(&sweep->route, &tile, task->lane, tables, err);
}

static void time_tile(struct ge_task *task, double share)
{
    struct sweep *sweep = task->batch->context;
    struct ge_run *run = sweep->run;
    struct ge_spent spent = {0};
    ge_tile_time(sweep->route.pass, task->lane, share, &spent);
    pthread_mutex_lock(&run->lock);
    run->on_devices.read += spent.read;
    run->on_devices.write += spent.write;
    for (int i = 0; i < run->chain.count; i++)
        run->on_devices.step[i] += spent.step[i];
    if (run->tiles)
        run->tiles[task->worker]++;
    pthread_mutex_unlock(&run->lock);
}

static int deliver_tile(struct ge_task *task, struct ge_error *err)
{
    struct sweep *sweep = task->batch->context;
    struct ge_run *run = sweep->run;
    struct ge_tile tile = tile_of(task);
    double start = ge_now();
    struct ge_counts counts;
    int status = ge_tile_deliver(&sweep->route, &tile, &counts, err);
    pthread_mutex_lock(&run->lock);
    ge_counts_add(&run->counts, counts);
    run->host_write += ge_now() - start;
    pthread_mutex_unlock(&run->lock);
    return status;
}

static size_t encoder_bytes(const struct ge_chain *chain)
{
    const struct ge_output_settings *output = &chain->settings->output;
    return ge_encode_memory(output->compress, output->level, ge_block_bytes(&chain->format, 0));
}

int ge_run_sweep(struct ge_run *run, const struct ge_route *route, int band, int bands,
                 struct ge_error *err)
{
    static const struct ge_task_ops ops = {load_tile, queue_tile, time_tile, deliver_tile};
    const struct ge_pass *pass = route->pass;
    struct sweep sweep = {run, *route, band, bands,
                          GE_DIV_UP(bands, ge_pass_group(route->plan, pass))};
    bool summarises = pass->reduction >= 0 && !route->census;
    if (summarises) {
        int reaching =
            ge_pass_together(route->plan, pass) ? ge_chain_bands(&run->chain, pass->last) : bands;
        sweep.route.summary = ge_chain_summary(&run->chain, pass->last, pass->reduction, reaching);
        sweep.route.summary.data = (float *)run->summary.data;
        sweep.route.summary_band = band;
    }
    struct ge_batch batch = {
        .ops = &ops,
        .context = &sweep,
        .count = (int64_t)pass->columns * pass->rows * sweep.groups,
        .host_bytes = route->plan->task_host,
        .device_bytes = route->plan->task_device,
        .heap_bytes = pass->output ? encoder_bytes(&run->chain) : 0,
    };
    int status = ge_run_batch(run, &batch, pass->worth * bands / run->chain.scene->bands, err);
    if (status || !summarises)
        return status;
    const struct ge_reduction *reduction = &run->chain.step[pass->last].reduction[pass->reduction];
    if (!run->summary_sink.take)
        return reduction->survey ? ge_run_settle_survey(run, &sweep.route, bands, err)
                                 : ge_run_finish_summary(run, &sweep.route, err);
    const struct ge_image *summary = &sweep.route.summary;
    int first = band * reduction->channels;
    for (int plane = 0; plane < summary->bands; plane++) {
        struct ge_image lattice = ge_image_view(summary, summary->rect, plane, 1);
        run->summary_sink.take(run->summary_sink.context, first + plane, &lattice);
    }
    return 0;
}

int ge_run_pass(struct ge_run *run, const struct ge_pass *pass, struct ge_error *err)
{
    const struct ge_plan *plan = &run->plan;
    const struct ge_held_store *from = pass->from == GE_FROM_SOURCE  ? &run->source
                                       : pass->from == GE_FROM_STORE ? &run->stored
                                                                     : &run->carried;
    struct ge_held_store next = {0};
    struct ge_store shape = ge_pass_spill(plan, pass);
    bool in_memory = pass->store ? plan->stores_in_memory : plan->carries_in_memory;
    int status = shape.planes ? ge_run_open_spill(run, &next, &shape, in_memory, err) : 0;

    struct ge_route route = {.plan = plan,
                             .pass = pass,
                             .from = from->store,
                             .to = next.store,
                             .thumbs = &run->thumbs,
                             .writer = run->writer};
    int bands = run->chain.scene->bands;
    for (int band = 0; band < bands && !status; band += pass->sweep)
        status = ge_run_sweep(run, &route, band, GE_MIN(pass->sweep, bands - band), err);

    if (pass->reduction >= 0)
        run->tables_ready = run->chain.table_at[pass->last][pass->reduction] +
                            ge_chain_table_floats(&run->chain, pass->last, pass->reduction);
    if (shape.planes) {
        struct ge_held_store *replaced = pass->store ? &run->stored : &run->carried;
        ge_held_store_close(replaced);
        *replaced = next;
    }
    return status;
}
