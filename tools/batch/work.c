/* The worker process: one engine, and a thread for each scene that is in it at once. */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"
#include "tools/batch/batch.h"
#include "tools/batch/fingerprint.h"
#include "tools/batch/mark.h"
#include "tools/terminal.h"

#define GPU_ATTEMPTS 2
#define REPORT_SECONDS 60 /* between lines of progress, where no bar is shown */

struct slot {
    struct shift *shift;
    pthread_t thread;
    struct ge_progress progress;
    char job[16]; /* the scene's number, for the triage */
};

struct shift {
    const struct ge_bulk *bulk;
    struct ge_engine *engine;
    sem_t large; /* places for large scenes */
    struct ge_progress overall;
    struct ge_bar bar;
    double reported;

    pthread_mutex_t lock; /* for what follows, and the tally */
    pthread_cond_t idle;
    enum ge_fate taking; /* GE_WAITING or GE_SUSPECT */
    int next, busy, settled, total;
    bool gpu_lost;
    struct slot slot[GE_MOST_JOBS];
};

/* What became of one try at a scene. */
struct attempt {
    struct ge_job task;
    struct ge_path out;
    bool found;
    bool published;
    struct ge_error err;
};

static bool must_end(const struct shift *shift)
{
    return shift->bulk->tally->stop || shift->bulk->tally->fatal.status || shift->gpu_lost;
}

/* With the lock. */
static void tell_bad_gpus(const struct ge_triage *triage, int known)
{
    for (const struct ge_bad_gpu *bad = triage->bad + known; bad < triage->bad + triage->bad_gpus;
         bad++)
        ge_log(GE_LOG_ERROR, "%s is left out for the rest of this batch: %s", bad->uuid,
               bad->cause);
}

static int compute_under_triage(struct slot *slot, struct ge_job *task, struct ge_error *err)
{
    struct shift *shift = slot->shift;
    struct ge_triage *triage = &shift->bulk->tally->triage;
    struct ge_triage_job job = {slot->job, &task->recipe, GPU_ATTEMPTS, ""};
    pthread_mutex_lock(&shift->lock);
    int known = triage->bad_gpus, status = ge_triage_begin(triage, shift->engine, &job, err);
    if (!status) {
        pthread_mutex_unlock(&shift->lock);
        task->only_gpu = *job.only_gpu ? job.only_gpu : NULL;
        status = ge_job_compute(task, shift->engine, &slot->progress, err);
        task->only_gpu = NULL;
        pthread_mutex_lock(&shift->lock);
        known = triage->bad_gpus;
        ge_triage_end(triage, shift->engine, &job, status, err);
    }
    tell_bad_gpus(triage, known);
    pthread_mutex_unlock(&shift->lock);
    return status;
}

static int compute(struct slot *slot, struct ge_job *task, struct ge_error *err)
{
    struct shift *shift = slot->shift;
    const struct ge_scene *scene = ge_source_scene(task->source);
    size_t bytes = (size_t)scene->width * (size_t)scene->height * (size_t)scene->bands *
                   ge_type_size(scene->type);
    bool large = bytes >= GE_LARGE_JOB_BYTES;
    if (large)
        TEMP_FAILURE_RETRY(sem_wait(&shift->large));
    int status = compute_under_triage(slot, task, err);
    if (large)
        sem_post(&shift->large);
    return status;
}

static int make_folder_of(const char *path, struct ge_error *err)
{
    struct ge_path folder = ge_path_of("%.*s", (int)(basename(path) - path), path);
    if (ge_make_folders(folder.text) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make this folder", folder.text);
    return 0;
}

/* The scene is looked at first, so that a change during the work shows in the next run. */
static int make_draft(struct slot *slot, struct ge_job *task, struct ge_error *err)
{
    uint64_t stamp = ge_scene_stamp(task->in);
    struct ge_fingerprint print;
    if (ge_job_open(task, err))
        return (int)err->status;
    ge_bulk_hold(task);
    if (ge_fingerprint_take(&print, task->in, task->source, err) || compute(slot, task, err))
        return (int)err->status;
    bool is_png = task->recipe.settings.output.format == GE_FORMAT_PNG;
    if (ge_mark_write(task->output.draft.fd, is_png, &slot->shift->bulk->terms, task->in,
                      print.content, stamp) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", task->out);
    return 0;
}

static int enhance(struct slot *slot, const struct ge_item *item, struct attempt *attempt)
{
    const struct ge_bulk *bulk = slot->shift->bulk;
    struct ge_job *task = &attempt->task;
    struct ge_error *err = &attempt->err;
    int status = ge_bulk_find(bulk, item, &attempt->found, err);
    if (status || attempt->found)
        return status;
    if (make_folder_of(task->out, err))
        return (int)err->status;
    status = make_draft(slot, task, err);
    if (!status)
        status = ge_bulk_publish(task, slot->shift->engine, item->name, &attempt->published, err);
    /* Another run may have been quicker. */
    if (status == GE_ERR_CREATE && !attempt->published &&
        (ge_bulk_find(bulk, item, &attempt->found, err) || attempt->found))
        return attempt->found ? 0 : (int)err->status;
    return status;
}

void ge_bulk_fail(const struct ge_bulk *bulk, int index, struct ge_error *err)
{
    struct ge_tally *tally = bulk->tally;
    int status = ge_error_prefix(err, bulk->roster.item[index].in);
    bool alike = !tally->failure || ge_exit_code(tally->failure) == ge_exit_code(status);
    tally->failure = alike ? status : GE_ERR_SCENE;
    tally->fate[index] = GE_FAILED;
    ge_log(GE_LOG_ERROR, "%s", err->text);
}

static void judge_failure(struct shift *shift, int index, struct ge_error *err)
{
    struct ge_tally *tally = shift->bulk->tally;
    bool gpu_fault = err->status == GE_ERR_RESTART || err->status == GE_ERR_DEVICE;
    bool shortage = err->status == GE_ERR_NOMEM || err->status == GE_ERR_DEVICE_MEMORY;
    if (gpu_fault && !shift->gpu_lost) {
        ge_log(GE_LOG_WARNING, "starting the engine afresh: %s", err->text);
        shift->gpu_lost = true;
    }
    if (err->status == GE_ERR_NOSPACE) /* every scene to come would fail too */
        tally->fatal = *err;
    if (err->status == GE_ERR_CANCELLED || err->status == GE_ERR_NOSPACE)
        tally->fate[index] = shift->gpu_lost ? GE_SUSPECT : GE_WAITING;
    else if (gpu_fault || (shortage && tally->fate[index] != GE_ALONE))
        tally->fate[index] = GE_SUSPECT;
    else
        ge_bulk_fail(shift->bulk, index, err);
}

static void judge(struct shift *shift, int index, int status, struct attempt *attempt)
{
    struct ge_tally *tally = shift->bulk->tally;
    const struct ge_job *task = &attempt->task;
    if (attempt->published) {
        tally->fate[index] = GE_ENHANCED;
        tally->pixels += (double)task->result.width * task->result.height;
        tally->gpu_faults = 0;
        if (status) /* the log cannot be written */
            tally->fatal = attempt->err;
        for (int i = 0; i < task->warnings.count; i++) {
            const char *text = task->warnings.text[i];
            bool named = strstr(text, task->in);
            ge_log(GE_LOG_WARNING, "%s%s%s", named ? "" : task->in, named ? "" : ": ", text);
        }
    } else if (status) {
        judge_failure(shift, index, &attempt->err);
    } else { /* a suspect may have been published just before the crash */
        tally->fate[index] = tally->fate[index] == GE_ALONE ? GE_ENHANCED : GE_FOUND;
    }
    shift->settled += tally->fate[index] >= GE_ENHANCED;
}

/* Call it with the lock, which it drops meanwhile. */
static void run_scene(struct slot *slot, int index)
{
    struct shift *shift = slot->shift;
    const struct ge_bulk *bulk = shift->bulk;
    const struct ge_item *item = &bulk->roster.item[index];
    bulk->tally->fate[index] = shift->taking == GE_SUSPECT ? GE_ALONE : GE_RUNNING;
    snprintf(slot->job, sizeof slot->job, "%d", index);
    pthread_mutex_unlock(&shift->lock);
    struct attempt attempt = {
        .task = {.in = item->in,
                 .out = attempt.out.text,
                 .config = bulk->loaded.config,
                 .catalog = &bulk->loaded.catalog,
                 .force_preview = true,
                 .open_flags = GE_OPEN_ONE_OF_MANY},
        .out = ge_bulk_path(bulk, item),
    };
    int status = enhance(slot, item, &attempt);

    pthread_mutex_lock(&shift->lock);
    slot->progress.done = 0;
    ge_bar_hide(&shift->bar);
    judge(shift, index, status, &attempt);
    ge_bar_show(&shift->bar);
    pthread_mutex_unlock(&shift->lock);
    ge_job_close(&attempt.task);
    pthread_mutex_lock(&shift->lock);
}

static void *take_scenes(void *argument)
{
    struct slot *slot = argument;
    struct shift *shift = slot->shift;
    pthread_mutex_lock(&shift->lock);
    while (shift->next < shift->bulk->roster.count && !must_end(shift)) {
        int index = shift->next++;
        if (shift->bulk->tally->fate[index] == shift->taking)
            run_scene(slot, index);
    }
    shift->busy--;
    pthread_cond_signal(&shift->idle);
    pthread_mutex_unlock(&shift->lock);
    return NULL;
}

static void watch(struct shift *shift, int slots, const struct ge_progress *interrupts)
{
    if (interrupts->cancel)
        shift->bulk->tally->stop = true;
    double done = shift->settled;
    for (struct slot *slot = shift->slot; slot < shift->slot + slots; slot++) {
        slot->progress.cancel = must_end(shift);
        done += slot->progress.done;
    }
    shift->overall.done = done / shift->total;
    if (!shift->bar.shown && ge_now() > shift->reported + REPORT_SECONDS) {
        shift->reported = ge_now();
        ge_log(GE_LOG_INFO, "%d scenes to go", shift->total - shift->settled);
    }
}

/* Runs all scenes that have this fate, so many at once. */
static void run_all(struct shift *shift, enum ge_fate fate, int slots,
                    const struct ge_progress *interrupts)
{
    slots = GE_MIN(slots, ge_bulk_count(shift->bulk, fate));
    pthread_mutex_lock(&shift->lock);
    shift->taking = fate;
    shift->next = 0;
    struct ge_error err;
    int started = 0;
    for (; started < slots; started++) {
        struct slot *slot = &shift->slot[started];
        slot->shift = shift;
        if (ge_thread_start(&slot->thread, "scene", take_scenes, slot, &err))
            break;
    }
    if (slots && !started)
        shift->bulk->tally->fatal = err;
    for (shift->busy = started; shift->busy; ge_cond_wait_for(&shift->idle, &shift->lock, 0.05))
        watch(shift, started, interrupts);
    pthread_mutex_unlock(&shift->lock);
    for (int i = 0; i < started; i++)
        pthread_join(shift->slot[i].thread, NULL);
}

static int open_engine(struct shift *shift, struct ge_engine_info *info, struct ge_error *err)
{
    struct ge_tally *tally = shift->bulk->tally;
    struct ge_engine_settings settings = shift->bulk->loaded.recipe.settings.engine;
    bool automatic = settings.devices.mode == GE_DEVICES_AUTO;
    if (automatic && tally->gpus) /* rather than crawl on, on the CPU */
        settings.devices.mode = GE_DEVICES_CUDA;
    int status =
        ge_triage_open_engine(&tally->triage, &shift->engine, &settings, ge_backend_cuda(), err);
    if (status)
        return status;
    ge_engine_info(shift->engine, info);
    if ((automatic || info->incomplete) && !tally->chose_devices)
        ge_log(GE_LOG_NOTICE, "%s", info->choice);
    tally->chose_devices = true;
    tally->gpus = GE_MAX(tally->gpus, info->device_memory ? info->workers : 0);
    return 0;
}

bool ge_bulk_work(const struct ge_bulk *bulk, const struct ge_progress *interrupts)
{
    struct shift shift = {
        .bulk = bulk,
        .reported = ge_now(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .total = ge_bulk_count(bulk, GE_WAITING) + ge_bulk_count(bulk, GE_SUSPECT),
    };
    struct ge_engine_info info;
    struct ge_error err;
    ge_allow_many_files();
    if (open_engine(&shift, &info, &err)) {
        bulk->tally->fatal = err;
        return true;
    }
    bool automatic = bulk->jobs == GE_AUTO;
    ge_cond_init(&shift.idle);
    sem_init(&shift.large, 0,
             (unsigned)(automatic ? ge_auto_large_jobs(info.threads) : bulk->jobs));
    ge_bar_start_counting(&shift.bar, &shift.overall, shift.total, "scenes");
    run_all(&shift, GE_SUSPECT, 1, interrupts);
    run_all(&shift, GE_WAITING, automatic ? ge_auto_jobs(info.threads) : bulk->jobs, interrupts);
    run_all(&shift, GE_SUSPECT, 1, interrupts);
    ge_bar_stop(&shift.bar, shift.settled == shift.total);
    if (!shift.gpu_lost)
        ge_engine_close(shift.engine);
    return !shift.gpu_lost;
}
