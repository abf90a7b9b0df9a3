/* Gives the thread pool a job's tasks, and what all of them need. */
#include "base/system.h"
#include "scheduler/run/active_job.h"

enum { FEW_SAMPLES = 1 << 18, FEW_BANDS = 4 };

int ge_run_tasks(struct ge_active_job *job, struct ge_task_group *group, double progress_share,
                 struct ge_error *err)
{
    if (!group->count)
        return 0;
    group->rank = job->rank;
    group->excluded = job->excluded;
    group->progress = job->progress;
    group->progress_share = progress_share / (double)group->count;
    return ge_thread_pool_run(job->thread_pool, group, err);
}

/* An array needs no decoding, so waking other threads can take longer than their work. Of one on
 * a GPU the host sees little, whatever its size. */
static bool is_light(const struct ge_active_job *job, int64_t count)
{
    const struct ge_scene *scene = job->chain.scene;
    return scene->array && (count == 1 || ge_stored_samples(scene) <= FEW_SAMPLES ||
                            (ge_array_on_device(scene->array) && scene->bands <= FEW_BANDS));
}

static int run_here(struct ge_active_job *job, struct ge_task_group *group, double progress_share,
                    struct ge_error *err)
{
    struct ge_task task = {.group = group};
    double start = ge_now();
    int status = ge_buffer_take(&task.host, &job->engine->job_buffers, group->host_bytes, err);
    for (; !status && task.index < group->count; task.index++)
        status = job->progress->cancel ? ge_fail_cancelled(err) : group->ops->load(&task, err);
    ge_buffer_give(&task.host);
    group->load_seconds = ge_now() - start;
    job->progress->done = GE_MIN(job->progress->done + progress_share, 1);
    return status;
}

int ge_run_on_host(struct ge_active_job *job, ge_task_step *load, void *context, int64_t count,
                   size_t bytes, double progress_share, struct ge_error *err)
{
    struct ge_task_group group = {&(struct ge_task_ops){.load = load}, context, count,
                                  .host_bytes = bytes};
    int status = (is_light(job, count) ? run_here : ge_run_tasks)(job, &group, progress_share, err);
    job->host_read += group.load_seconds;
    return status;
}

void ge_add_seconds(struct ge_active_job *job, double *sum, double seconds)
{
    pthread_mutex_lock(&job->lock);
    *sum += seconds;
    pthread_mutex_unlock(&job->lock);
}

int ge_task_tables(struct ge_active_job *job, struct ge_task *task, const float **tables,
                   struct ge_error *err)
{
    const struct ge_backend *backend = job->plan.budget.backend;
    *tables = (const float *)job->tables.data;
    if (backend->is_host)
        return 0;

    struct ge_mirror *mirror = &job->mirror[task->gpu];
    int status = 0;
    pthread_mutex_lock(&mirror->lock);
    if (!mirror->memory.data)
        status = ge_buffer_take(&mirror->memory, task->device_buffers, job->tables.size, err);
    float *copy = (float *)mirror->memory.data;
    if (!status && mirror->ready < job->tables_ready) {
        status = backend->copy(task->lane, copy + mirror->ready, *tables + mirror->ready,
                               (job->tables_ready - mirror->ready) * sizeof(float), err);
        /* Other lanes will read it too. */
        if (!status)
            status = backend->wait(task->lane, err);
        if (!status)
            mirror->ready = job->tables_ready;
    }
    pthread_mutex_unlock(&mirror->lock);
    *tables = copy;
    return status;
}
