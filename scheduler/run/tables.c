/* Finishes a summary into a table, on one device. The table is then kept on the host. */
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

static int queue_finish(struct ge_task *task, struct ge_error *err)
{
    const struct finishing *f = task->group->context;
    struct ge_active_job *job = f->job;
    const struct ge_pass *pass = f->io->pass;
    const struct ge_backend *backend = job->plan.budget.backend;
    const float *tables;
    int status = ge_task_tables(job, task, &tables, err);
    if (status)
        return status;

    int first = (int)task->index * f->each, signals = GE_MIN(f->each, f->signals - first);
    int band = f->io->summary_band + first, channels = f->reduction->channels;
    struct ge_call call = ge_chain_call(&job->chain, pass->last, band, task->lane, tables, err);
    const struct ge_image *all = &f->io->summary;
    struct ge_image summary = ge_image_view(all, all->rect, first * channels, signals * channels);
    float *result = (float *)job->tables.data + job->chain.table_at[pass->last][pass->reduction] +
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
        ge_step_ops(f->step, backend->kind)->finish(&call, pass->reduction, &summary, table) ||
        backend->mark(task->lane, 1, err) ||
        (table != result &&
         backend->copy(task->lane, result, table,
                       sizeof(float) * f->reduction->table * (size_t)signals, err));
    return failed ? (int)err->status : 0;
}

static void time_finish(struct ge_task *task, double share)
{
    const struct finishing *f = task->group->context;
    double seconds = share * task->lane->device->backend->elapsed(task->lane, 0, 1);
    ge_add_seconds(f->job, &f->job->device_times.step[f->io->pass->last], seconds);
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
    return f->summary_bytes + f->table_bytes + f->scratch_bytes;
}

int ge_finish_summary(struct ge_active_job *job, const struct ge_pass_io *io, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.queue = queue_finish, .timed = time_finish};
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
    }
    group.count = GE_DIV_UP(f.signals, f.each);
    return ge_run_tasks(job, &group, 0, err);
}
