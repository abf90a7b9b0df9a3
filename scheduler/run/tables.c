/* Finishes a summary into a table, on one device. The table is then kept on the host. */
#include <string.h>

#include "kernels/step.h"
#include "scheduler/run/active_job.h"

#define FINISH_BYTES (64 * GE_MIB) /* of summary in one GPU task */

struct finishing {
    struct ge_active_job *job;
    const struct ge_pass_io *io;
    const struct ge_step *step;
    const struct ge_reduction *reduction;
    int signals, each; /* in all, and in a task */
    size_t summary_bytes, table_bytes, scratch_bytes;
};

/* One task's share, on the host. */
struct finishing_share {
    int band;
    struct ge_image summary;
    size_t summary_bytes, table_at, table_bytes;
};

static struct finishing_share share_of(const struct ge_task *task)
{
    const struct finishing *f = task->group->context;
    const struct ge_image *all = &f->io->summary;
    int first = (int)task->index * f->each, signals = GE_MIN(f->each, f->signals - first);
    int band = f->io->summary_band + first, channels = f->reduction->channels;
    return (struct finishing_share){
        band,
        ge_image_view(all, all->rect, first * channels, signals * channels),
        ge_image_bytes(all->rect.w, all->rect.h, signals * channels),
        f->job->chain.table_at[f->io->pass->last][f->io->pass->reduction] +
            (size_t)band * f->reduction->table,
        sizeof(float) * f->reduction->table * (size_t)signals,
    };
}

static float *host_table(const struct finishing *f, const struct finishing_share *share)
{
    return (float *)f->job->tables.data + share->table_at;
}

static int pin_summary(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    struct finishing_share share = share_of(task);
    memcpy(task->host.data, share.summary.data, share.summary_bytes);
    return 0;
}

static int unpin_table(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    struct finishing_share share = share_of(task);
    memcpy(host_table(task->group->context, &share), task->host.data, share.table_bytes);
    return 0;
}

/* A GPU makes the table in its own mirror, which then needs no upload. */
static int queue_finish(struct ge_task *task, struct ge_error *err)
{
    const struct finishing *f = task->group->context;
    const struct ge_pass *pass = f->io->pass;
    const struct ge_backend *backend = f->job->plan.budget.backend;
    const float *tables;
    if (ge_task_tables(f->job, task, &tables, err))
        return (int)err->status;
    struct finishing_share share = share_of(task);
    struct ge_call call =
        ge_chain_call(&f->job->chain, pass->last, share.band, task->lane, tables, err);
    char *memory = backend->is_host ? task->host.data : task->device.data;
    call.scratch = ge_scratch_take(&memory, f->scratch_bytes);
    call.scratch_size = f->scratch_bytes;
    struct ge_image summary = share.summary;
    float *table = (float *)tables + share.table_at, *pinned = (float *)task->host.data;
    bool on_gpu = !backend->is_host;
    if (on_gpu)
        summary.data = (float *)memory;
    bool failed =
        (on_gpu && backend->copy(task->lane, summary.data, pinned ? pinned : share.summary.data,
                                 share.summary_bytes, err)) ||
        backend->mark(task->lane, 0, err) ||
        ge_step_ops(f->step, backend->kind)->finish(&call, pass->reduction, &summary, table) ||
        backend->mark(task->lane, 1, err) ||
        (on_gpu && backend->copy(task->lane, pinned ? pinned : host_table(f, &share), table,
                                 share.table_bytes, err));
    return failed ? (int)err->status : 0;
}

static void time_finish(struct ge_task *task, double share)
{
    const struct finishing *f = task->group->context;
    double seconds = share * task->lane->device->backend->elapsed(task->lane, 0, 1);
    ge_add_seconds(f->job, &f->job->device_times.step[f->io->pass->last], seconds);
    if (!f->reduction->survey) /* the host may yet amend a survey's table */
        f->job->mirror[task->gpu].made += share_of(task).table_bytes / sizeof(float);
}

static size_t size_tasks(struct finishing *f)
{
    struct ge_rect cells = f->io->summary.rect;
    f->summary_bytes =
        ge_scratch_size(ge_image_bytes(cells.w, cells.h, f->each * f->reduction->channels));
    f->table_bytes = ge_scratch_size(sizeof(float) * f->reduction->table * (size_t)f->each);
    f->scratch_bytes = ge_step_scratch(f->step, f->job->plan.budget.backend->kind, GE_FINISH,
                                       f->io->pass->reduction, cells.w, cells.h,
                                       f->step->joint ? f->step->bands : f->each);
    return f->summary_bytes + f->scratch_bytes;
}

int ge_finish_summary(struct ge_active_job *job, const struct ge_pass_io *io, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.queue = queue_finish, .timed = time_finish};
    static const struct ge_task_ops pinning = {pin_summary, queue_finish, time_finish, unpin_table};
    const struct ge_plan *plan = &job->plan;
    const struct ge_step *step = &job->chain.step[io->pass->last];
    struct finishing f = {job, io, step, &step->reduction[io->pass->reduction], .each = 1};
    f.signals = io->summary.bands / f.reduction->channels;
    size_t bytes = size_tasks(&f);
    struct ge_task_group group = {.ops = &ops, .context = &f};
    if (plan->budget.backend->is_host) {
        group.host_bytes = GE_MAX(f.scratch_bytes, plan->task_host);
    } else {
        size_t each = GE_MIN(FINISH_BYTES / f.summary_bytes, plan->task_device / bytes);
        f.each = (int)GE_CLAMP(each, 1, (size_t)f.signals);
        bytes = size_tasks(&f);
        group.device_bytes = GE_MAX(bytes, plan->task_device);
        /* A copy from or to memory that is not pinned holds up the worker, and all its lanes. */
        size_t host = GE_MAX(f.summary_bytes, f.table_bytes);
        if (host <= ge_budget_tiles(&plan->budget) / 4) {
            group.ops = &pinning;
            group.host_bytes = GE_MAX(host, plan->task_host);
        }
    }
    group.count = GE_DIV_UP(f.signals, f.each);
    return ge_run_tasks(job, &group, 0, err);
}

void ge_complete_table(struct ge_active_job *job, const struct ge_pass *pass)
{
    size_t floats = ge_chain_table_floats(&job->chain, pass->last, pass->reduction);
    job->tables_ready = job->chain.table_at[pass->last][pass->reduction] + floats;
    for (struct ge_mirror *mirror = job->mirror; mirror < job->mirror + job->engine->gpu_count;
         mirror++) {
        if (floats && mirror->made == floats)
            mirror->ready = job->tables_ready;
        mirror->made = 0;
    }
}
