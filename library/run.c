/* The calls that start a job, follow it and end it. */
#include <math.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/system.h"
#include "base/thread.h"
#include "io/remote/transfer.h"
#include "library/job.h"

static int run_to_file(struct gpuenh_job *job, struct ge_error *err)
{
    job->job.id = ge_base_name(job->destination.path);
    bool failed =
        ge_job_apply_keys(job, err) ||
        (job->resumes ? ge_job_resume(job, err)
                      : ge_destination_open(&job->destination, &job->job, 0, err) ||
                            ge_destination_run(&job->destination, job->engine->engine, err));
    ge_destination_close(&job->destination);
    return failed ? (int)err->status : 0;
}

static void run(void *context)
{
    struct gpuenh_job *job = context;
    struct ge_error err;
    ge_transfers_watch(&job->progress.cancel);
    int status = ge_fence_wait(&job->fence, &job->progress, &err);
    if (!status && job->progress.cancel)
        status = ge_fail_cancelled(&err);
    if (!status)
        status = job->job.output ? ge_job_run(&job->job, job->engine->engine, &err)
                                 : run_to_file(job, &err);
    if (status)
        job->error = err;
    else
        job->progress.done = 1; /* also if there was nothing to do */
    job->finished = time(NULL);
    if (!job->job.input) { /* its files need not wait for the handle to be freed */
        ge_source_close(job->job.source);
        job->job.source = NULL;
    }
    ge_transfers_watch(NULL);
    ge_exit_guard_end(&job->guard);
}

static int start(struct gpuenh_job *job, void *stream, struct ge_error *err)
{
    int device = ge_arrays_device(job->job.input, job->job.output);
    if (device != GE_ON_HOST &&
        ge_fence_set(&job->fence, ge_engine_gpu(job->engine->engine, device), stream, err))
        return (int)err->status;
    job->job.started = ge_now();
    job->errand = (struct ge_errand){
        run, job, .awake_until = device == GE_ON_HOST ? 0 : job->job.started + GE_STAY_AWAKE};
    ge_exit_guard_begin(&job->guard, &job->progress.cancel);
    if (ge_errand_start(&job->engine->runners, &job->errand, err)) {
        ge_exit_guard_end(&job->guard);
        ge_fence_clear(&job->fence);
        return (int)err->status;
    }
    job->phase = GE_JOB_STARTED;
    return 0;
}

int gpuenh_job_start(gpuenh_job *job, void *stream)
{
    int code = ge_job_check_call(job, GE_JOB_BOUND, __func__);
    if (code)
        return code;
    if (!job->job.scene || !(job->destination.path || job->output.samples.data))
        return ge_misuse("%s: the job has no %s", __func__, job->job.scene ? "output" : "input");
    if (job->input.mask.data && !job->output.mask.data)
        return ge_misuse("%s: an input mask needs an output array with a mask", __func__);
    if (job->resumes && job->destination.path && job->job.input)
        return ge_misuse("%s: GPUENH_RESUME needs a file as input, to know its result by",
                         __func__);
    GE_GUEST_SCOPE;
    struct ge_error err;
    if (job->job.region && ge_region_widen_output(job, &err))
        return ge_call_result((int)err.status, &err);
    return ge_call_result(start(job, stream, &err), &err);
}

static bool wait_for(struct gpuenh_job *job, double seconds)
{
    int cancel_state; /* a thread that was cancelled here would keep the lock */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (job->phase == GE_JOB_STARTED &&
        ge_errand_wait(&job->engine->runners, &job->errand, seconds))
        job->phase = GE_JOB_ENDED;
    pthread_setcancelstate(cancel_state, NULL);
    return job->phase == GE_JOB_ENDED;
}

int gpuenh_job_wait(gpuenh_job *job, double seconds)
{
    int code = ge_job_check_call(job, GE_JOB_ENDED, __func__);
    if (code)
        return code;
    if (job->phase < GE_JOB_STARTED)
        return ge_misuse("%s: the job has not been started", __func__);
    if (isnan(seconds))
        return ge_misuse("%s: the seconds are NaN; give -1 for no limit", __func__);
    return wait_for(job, seconds) ? ge_call_result((int)job->error.status, &job->error)
                                  : GPUENH_RUNNING;
}

double gpuenh_job_progress(const gpuenh_job *job)
{
    return job ? job->progress.done : 0;
}

void gpuenh_job_cancel(gpuenh_job *job)
{
    if (job)
        job->progress.cancel = true;
}

const char *gpuenh_job_warning(const gpuenh_job *job, int index)
{
    bool known = job && job->phase == GE_JOB_ENDED && index >= 0 && index < job->job.warnings.count;
    return known ? job->job.warnings.text[index] : NULL;
}

const char *gpuenh_job_report(gpuenh_job *job)
{
    if (ge_job_check_call(job, GE_JOB_ENDED, __func__))
        return NULL;
    if (job->phase != GE_JOB_ENDED || job->error.status) {
        (void)ge_misuse("%s: there is none until gpuenh_job_wait() has returned 0", __func__);
        return NULL;
    }
    if (job->report.data)
        return job->report.data;
    GE_GUEST_SCOPE;
    if (job->kept ? ge_report_format_kept(job->job.scene, job->destination.path, &job->report,
                                          ge_last_error())
                  : ge_job_report(&job->job, job->engine->engine, job->finished, &job->report,
                                  ge_last_error())) {
        free(job->report.data);
        job->report = (struct ge_text){0};
    }
    return job->report.data;
}

void gpuenh_job_free(gpuenh_job *job)
{
    if (!job || job->made_at != ge_fork_count())
        return;
    GE_GUEST_SCOPE;
    struct gpuenh_engine *engine = job->engine;
    gpuenh_job_cancel(job);
    wait_for(job, -1);
    ge_job_close(&job->job);
    if (job->own_setup)
        ge_catalog_close(&job->own_setup->catalog);
    free(job->own_setup);
    free(job->set.override);
    free(job->region.statistics);
    free(job->report.data);
    ge_arena_free(&job->arena);
    free(job);
    gpuenh_engine_close(engine);
}
