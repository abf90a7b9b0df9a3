/* The worker process: one engine, and a thread for each scene that is in it at once. */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "base/url.h"
#include "io/remote/transfer.h"
#include "tools/batch/batch.h"
#include "tools/terminal.h"

#define GPU_ATTEMPTS 2
#define REPORT_SECONDS 60 /* between lines of progress, where no bar is shown */

struct job_thread {
    struct batch_worker *worker;
    pthread_t id;
    struct ge_progress progress;
    char job[16]; /* the scene's number, for the triage */
};

struct batch_worker {
    const struct ge_batch *batch;
    struct ge_engine *engine;
    sem_t large; /* how many more large scenes may start */
    struct ge_progress overall;
    struct ge_bar bar;
    double reported; /* when progress was last logged */

    pthread_mutex_t lock; /* for what follows, and batch->shared */
    pthread_cond_t idle;
    enum ge_batch_state taking; /* which jobs the threads take: the waiting or the suspect */
    int next, busy, finished, total;
    bool gpu_lost;
    struct job_thread thread[GE_MOST_JOBS];
};

/* A job, and what became of it. */
struct batch_job {
    struct ge_job base;
    struct ge_destination destination;
    struct ge_path out;
    bool published;
    struct ge_error err;
};

static bool must_end(const struct batch_worker *worker)
{
    return worker->batch->shared->stop || worker->batch->shared->fatal.status || worker->gpu_lost;
}

static int run_engine(void *context, struct ge_job *job, struct ge_error *err)
{
    struct job_thread *thread = context;
    struct batch_worker *worker = thread->worker;
    struct ge_batch_progress *shared = worker->batch->shared;
    const struct ge_scene *scene = ge_source_scene(job->source);
    size_t bytes = (size_t)scene->width * (size_t)scene->height * (size_t)scene->bands *
                   ge_type_size(scene->type);
    bool large = bytes >= GE_LARGE_JOB_BYTES;
    if (large)
        TEMP_FAILURE_RETRY(sem_wait(&worker->large));
    pthread_mutex_lock(&worker->lock);
    int status = ge_job_run_triaged(job, worker->engine, &shared->triage, &worker->lock,
                                    thread->job, GPU_ATTEMPTS, err);
    while (shared->logged_bad_gpus < shared->triage.bad_gpus) {
        const struct ge_bad_gpu *bad = &shared->triage.bad[shared->logged_bad_gpus++];
        ge_log(GE_LOG_ERROR, "%s is left out for the rest of this batch: %s", bad->uuid,
               bad->cause);
    }
    pthread_mutex_unlock(&worker->lock);
    if (large)
        sem_post(&worker->large);
    return status;
}

static int make_folder_of(const char *path, struct ge_error *err)
{
    struct ge_path folder = ge_folder_of(path);
    if (!ge_is_url(path) && ge_make_folders(folder.text) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make this folder", folder.text);
    return 0;
}

static int enhance(struct job_thread *thread, const struct ge_listed_scene *entry,
                   struct batch_job *job)
{
    const struct ge_batch *batch = thread->worker->batch;
    struct ge_error *err = &job->err;
    bool found;
    int status = ge_find_result(&batch->settings, entry->in, job->out.text, &found, err);
    if (status || found)
        return status;
    if (make_folder_of(job->out.text, err))
        return (int)err->status;
    struct ge_recorded_job recorded = {&job->base,       &job->destination,
                                       &batch->settings, thread->worker->engine,
                                       run_engine,       .context = thread};
    status = ge_make_recorded(&recorded, err);
    job->published = recorded.published;
    return status;
}

static void record_failure(struct batch_worker *worker, int index, struct ge_error *err)
{
    struct ge_batch_progress *shared = worker->batch->shared;
    bool gpu_fault = err->status == GE_ERR_RESTART || err->status == GE_ERR_DEVICE;
    bool shortage = err->status == GE_ERR_NOMEM || err->status == GE_ERR_DEVICE_MEMORY;
    if (gpu_fault && !worker->gpu_lost) {
        ge_log(GE_LOG_WARNING, "starting the engine afresh: %s", err->text);
        worker->gpu_lost = true;
    }
    if (err->status == GE_ERR_NOSPACE) /* every scene to come would fail too */
        shared->fatal = *err;
    if (err->status == GE_ERR_CANCELLED || err->status == GE_ERR_NOSPACE)
        shared->state[index] = worker->gpu_lost ? GE_BATCH_SUSPECT : GE_BATCH_WAITING;
    else if (gpu_fault || (shortage && shared->state[index] != GE_BATCH_ALONE))
        shared->state[index] = GE_BATCH_SUSPECT;
    else
        ge_batch_fail_scene(worker->batch, index, err);
}

static void record_outcome(struct batch_worker *worker, int index, int status,
                           struct batch_job *job)
{
    struct ge_batch_progress *shared = worker->batch->shared;
    const struct ge_job *base = &job->base;
    if (job->published) {
        shared->state[index] = GE_BATCH_ENHANCED;
        shared->pixels += (double)base->result.width * base->result.height;
        shared->gpu_faults = 0;
        if (status) /* the log cannot be written */
            shared->fatal = job->err;
        for (int i = 0; i < base->warnings.count; i++) {
            const char *text = base->warnings.text[i];
            struct ge_path scene = ge_shown_path(base->scene);
            bool named = strstr(text, scene.text);
            ge_log(GE_LOG_WARNING, "%s%s%s", named ? "" : scene.text, named ? "" : ": ", text);
        }
    } else if (status) {
        record_failure(worker, index, &job->err);
    } else { /* a suspect may have been published just before the crash */
        shared->state[index] =
            shared->state[index] == GE_BATCH_ALONE ? GE_BATCH_ENHANCED : GE_BATCH_SKIPPED;
    }
    worker->finished += shared->state[index] >= GE_BATCH_ENHANCED;
}

/* Call it with the lock, which it drops meanwhile. */
static void run_job(struct job_thread *thread, int index)
{
    struct batch_worker *worker = thread->worker;
    const struct ge_batch *batch = worker->batch;
    const struct ge_listed_scene *entry = &batch->scenes.entry[index];
    batch->shared->state[index] =
        worker->taking == GE_BATCH_SUSPECT ? GE_BATCH_ALONE : GE_BATCH_RUNNING;
    snprintf(thread->job, sizeof thread->job, "%d", index);
    pthread_mutex_unlock(&worker->lock);
    struct batch_job job = {
        .base = {.setup = &batch->setup,
                 .id = entry->name,
                 .scene = entry->in,
                 .progress = &thread->progress},
        .destination = {.path = job.out.text, .replace_others = true},
        .out = ge_batch_result_path(batch, entry),
    };
    int status = enhance(thread, entry, &job);

    pthread_mutex_lock(&worker->lock);
    thread->progress.done = 0;
    ge_bar_hide(&worker->bar);
    record_outcome(worker, index, status, &job);
    ge_bar_show(&worker->bar);
    pthread_mutex_unlock(&worker->lock);
    ge_destination_close(&job.destination);
    ge_job_close(&job.base);
    pthread_mutex_lock(&worker->lock);
}

static void *run_jobs(void *argument)
{
    struct job_thread *thread = argument;
    struct batch_worker *worker = thread->worker;
    pthread_mutex_lock(&worker->lock);
    while (worker->next < worker->batch->scenes.count && !must_end(worker)) {
        int index = worker->next++;
        if (worker->batch->shared->state[index] == worker->taking)
            run_job(thread, index);
    }
    worker->busy--;
    pthread_cond_signal(&worker->idle);
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void watch(struct batch_worker *worker, int threads, const struct ge_progress *interrupts)
{
    if (interrupts->cancel)
        worker->batch->shared->stop = true;
    if (worker->batch->shared->stop)
        ge_transfers_cancel();
    double done = worker->finished;
    for (struct job_thread *thread = worker->thread; thread < worker->thread + threads; thread++) {
        thread->progress.cancel = must_end(worker);
        done += thread->progress.done;
    }
    worker->overall.done = done / worker->total;
    if (!worker->bar.shown && ge_now() > worker->reported + REPORT_SECONDS) {
        worker->reported = ge_now();
        ge_log(GE_LOG_INFO, "%d scenes to go", worker->total - worker->finished);
    }
}

/* Runs all scenes in this state, on so many threads. */
static void run_all(struct batch_worker *worker, enum ge_batch_state state, int threads,
                    const struct ge_progress *interrupts)
{
    threads = GE_MIN(threads, ge_batch_count(worker->batch, state));
    pthread_mutex_lock(&worker->lock);
    worker->taking = state;
    worker->next = 0;
    struct ge_error err;
    int started = 0;
    for (; started < threads; started++) {
        struct job_thread *thread = &worker->thread[started];
        thread->worker = worker;
        if (ge_thread_start(&thread->id, "scene", run_jobs, thread, &err))
            break;
    }
    if (threads && !started)
        worker->batch->shared->fatal = err;
    for (worker->busy = started; worker->busy; ge_cond_wait_for(&worker->idle, &worker->lock, 0.05))
        watch(worker, started, interrupts);
    pthread_mutex_unlock(&worker->lock);
    for (int i = 0; i < started; i++)
        pthread_join(worker->thread[i].id, NULL);
}

static int open_engine(struct batch_worker *worker, struct ge_engine_info *info,
                       struct ge_error *err)
{
    struct ge_batch_progress *shared = worker->batch->shared;
    struct ge_engine_settings settings = worker->batch->setup.recipe.settings.engine;
    bool automatic = settings.devices.mode == GE_DEVICES_AUTO;
    /* A batch that has had GPUs must not fall back to the CPU, or to another kind. */
    if (automatic && shared->gpus && !shared->on_opencl)
        settings.devices.mode = GE_DEVICES_CUDA;
    int status =
        ge_triage_open_engine(&shared->triage, &worker->engine, &settings, ge_backend_cuda(), err);
    if (status)
        return status;
    ge_engine_info(worker->engine, info);
    if (shared->gpus && info->fell_back) {
        ge_engine_close(worker->engine);
        return ge_fail(err, GE_ERR_DEVICE, "no GPU is left; see `gpuenh devices`, or use -d cpu");
    }
    shared->on_opencl = info->worker[0].device.backend->kind == GE_OPENCL;
    if ((automatic || info->incomplete) && !shared->logged_devices)
        ge_log(GE_LOG_NOTICE, "%s", info->choice);
    shared->logged_devices = true;
    shared->gpus = GE_MAX(shared->gpus, info->device_memory ? info->workers : 0);
    return 0;
}

bool ge_batch_work(const struct ge_batch *batch, const struct ge_progress *interrupts)
{
    struct batch_worker worker = {
        .batch = batch,
        .reported = ge_now(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .total = ge_batch_count(batch, GE_BATCH_WAITING) + ge_batch_count(batch, GE_BATCH_SUSPECT),
    };
    struct ge_engine_info info;
    struct ge_error err;
    ge_allow_many_files();
    if (open_engine(&worker, &info, &err)) {
        batch->shared->fatal = err;
        return true;
    }
    bool automatic = batch->jobs == GE_AUTO;
    ge_cond_init(&worker.idle);
    sem_init(&worker.large, 0,
             (unsigned)(automatic ? ge_auto_large_jobs(info.threads) : batch->jobs));
    ge_bar_start_counting(&worker.bar, &worker.overall, worker.total, "scenes");
    run_all(&worker, GE_BATCH_SUSPECT, 1, interrupts);
    run_all(&worker, GE_BATCH_WAITING, automatic ? ge_auto_jobs(info.threads) : batch->jobs,
            interrupts);
    run_all(&worker, GE_BATCH_SUSPECT, 1, interrupts);
    ge_bar_stop(&worker.bar, worker.finished == worker.total);
    if (!worker.gpu_lost)
        ge_engine_close(worker.engine);
    return !worker.gpu_lost;
}
