/* Tables are made on one device, kept on the host, and mirrored to each GPU that needs them. */
#include "kernels/step.h"
#include "scheduler/run/run.h"

#define FINISH_BYTES (64 * GE_MIB) /* of summary in one GPU task */

int ge_run_tables(struct ge_run *run, struct ge_task *task, const float **tables,
                  struct ge_error *err)
{
    const struct ge_backend *backend = run->plan.budget.backend;
    *tables = (const float *)run->tables.data;
    if (backend->is_host)
        return 0;

    struct ge_mirror *mirror = &run->mirror[task->site];
    int status = 0;
    pthread_mutex_lock(&mirror->lock);
    if (!mirror->memory.data)
        status = ge_buffer_take(&mirror->memory, task->device_pool, run->tables.size, err);
    float *copy = (float *)mirror->memory.data;
    if (!status && mirror->ready < run->tables_ready) {
        status = backend->copy(task->lane, copy + mirror->ready, *tables + mirror->ready,
                               (run->tables_ready - mirror->ready) * sizeof(float), err);
        /* Other lanes will read it too. */
        if (!status)
            status = backend->wait(task->lane, err);
        if (!status)
            mirror->ready = run->tables_ready;
    }
    pthread_mutex_unlock(&mirror->lock);
    *tables = copy;
    return status;
}

struct finishing {
    struct ge_run *run;
    const struct ge_route *route;
    const struct ge_step *step;
    const struct ge_reduction *reduction;
    int signals, each; /* in all, and in a task */
    size_t summary_bytes, table_bytes, scratch_bytes;
};

static int queue_finish(struct ge_task *task, struct ge_error *err)
{
    const struct finishing *f = task->batch->context;
    struct ge_run *run = f->run;
    const struct ge_pass *pass = f->route->pass;
    const struct ge_backend *backend = run->plan.budget.backend;
    const float *tables;
    int status = ge_run_tables(run, task, &tables, err);
    if (status)
        return status;

    int first = (int)task->index * f->each, signals = GE_MIN(f->each, f->signals - first);
    int band = f->route->summary_band + first, channels = f->reduction->channels;
    struct ge_call call = ge_chain_call(&run->chain, pass->last, band, task->lane, tables, err);
    const struct ge_image *all = &f->route->summary;
    struct ge_image summary = ge_image_view(all, all->rect, first * channels, signals * channels);
    float *result = (float *)run->tables.data + run->chain.table_at[pass->last][pass->reduction] +
                    (size_t)band * f->reduction->table;
    float *table = result;
    char *memory = backend->is_host ? task->host.data : task->device.data;
    call.scratch = ge_scratch_take(&memory, f->scratch_bytes);
    call.scratch_size = f->scratch_bytes;
    if (!backend->is_host) {
        const float *from = summary.data;
        summary.data = ge_scratch_take(&memory, f->summary_bytes);
        table = ge_scratch_take(&memory, f->table_bytes);
        status = backend->copy(task->lane, summary.data, from,
                               ge_image_bytes(all->rect.w, all->rect.h, summary.bands), err);
    }
    bool failed =
        status || backend->mark(task->lane, 0, err) ||
        f->step->stage->ops[backend->kind]->finish(&call, pass->reduction, &summary, table) ||
        backend->mark(task->lane, 1, err) ||
        (table != result &&
         backend->copy(task->lane, result, table,
                       sizeof(float) * f->reduction->table * (size_t)signals, err));
    return failed ? (int)err->status : 0;
}

static void time_finish(struct ge_task *task, double share)
{
    const struct finishing *f = task->batch->context;
    double seconds = share * task->lane->device->backend->elapsed(task->lane, 0, 1);
    ge_run_add_time(f->run, &f->run->on_devices.step[f->route->pass->last], seconds);
}

static size_t size_tasks(struct finishing *f)
{
    struct ge_rect cells = f->route->summary.rect;
    f->summary_bytes =
        ge_scratch_size(ge_image_bytes(cells.w, cells.h, f->each * f->reduction->channels));
    f->table_bytes = ge_scratch_size(sizeof(float) * f->reduction->table * (size_t)f->each);
    f->scratch_bytes = ge_step_scratch(f->step, f->run->plan.budget.backend->kind, GE_FINISH,
                                       f->route->pass->reduction, cells.w, cells.h,
                                       f->step->joint ? f->step->bands : f->each);
    return f->summary_bytes + f->table_bytes + f->scratch_bytes;
}

int ge_run_finish_summary(struct ge_run *run, const struct ge_route *route, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.queue = queue_finish, .timed = time_finish};
    const struct ge_plan *plan = &run->plan;
    const struct ge_step *step = &run->chain.step[route->pass->last];
    struct finishing f = {run, route, step, &step->reduction[route->pass->reduction], .each = 1};
    f.signals = route->summary.bands / f.reduction->channels;
    size_t bytes = size_tasks(&f);
    struct ge_batch batch = {.ops = &ops, .context = &f};
    if (plan->budget.backend->is_host) {
        batch.host_bytes = GE_MAX(f.scratch_bytes, plan->task_host);
    } else {
        size_t each = GE_MIN(FINISH_BYTES / f.summary_bytes, plan->task_device / bytes);
        f.each = (int)GE_CLAMP(each, 1, (size_t)f.signals);
        bytes = size_tasks(&f);
        batch.device_bytes = GE_MAX(bytes, plan->task_device);
    }
    batch.count = GE_DIV_UP(f.signals, f.each);
    return ge_run_batch(run, &batch, 0, err);
}
