#include "daemon/gpus.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/publish.h"
#include "spool/archive.h"
#include "spool/bad_gpus.h"

#define FAULTS_FILE ".gpu-faults.json"
#define FAULT_FORMAT "{ss ss ss si sI sb sb si}"

struct ge_gpus {
    pthread_mutex_t lock; /* not the daemon's: it is held through writes and self-tests */
    struct ge_triage triage;
    unsigned saved; /* triage.changes */
    int bad_saved;
};

/* Without the file, the faults only have to happen again. */
static void load_faults(const char *root, struct ge_triage *triage)
{
    json_t *list = json_load_file(GE_PATH("%s/" FAULTS_FILE, root), 0, NULL);
    for (size_t i = 0; i < GE_MIN(json_array_size(list), GE_MAX_GPU_FAULTS); i++) {
        const char *uuid, *job, *cause;
        int process, isolated, built_in, outcome;
        json_int_t when;
        if (json_unpack(json_array_get(list, i), FAULT_FORMAT, "uuid", &uuid, "job", &job, "cause",
                        &cause, "process", &process, "time", &when, "held", &isolated, "built_in",
                        &built_in, "sequel", &outcome) != 0)
            continue;
        struct ge_gpu_fault *fault = &triage->fault[triage->faults++];
        *fault = (struct ge_gpu_fault){.process = process,
                                       .time = when,
                                       .isolated = isolated,
                                       .built_in = built_in,
                                       .outcome = outcome};
        snprintf(fault->uuid, sizeof fault->uuid, "%s", uuid);
        snprintf(fault->job, sizeof fault->job, "%s", job);
        snprintf(fault->cause, sizeof fault->cause, "%s", cause);
        triage->process = GE_MAX(triage->process, process);
    }
    json_decref(list);
}

static int save_faults(const char *root, const struct ge_triage *triage, struct ge_error *err)
{
    json_t *list = json_array();
    for (const struct ge_gpu_fault *f = triage->fault; f < triage->fault + triage->faults; f++)
        list = ge_json_append(list, json_pack(FAULT_FORMAT, "uuid", f->uuid, "job", f->job, "cause",
                                              f->cause, "process", f->process, "time",
                                              (json_int_t)f->time, "held", f->isolated, "built_in",
                                              f->built_in, "sequel", f->outcome));
    struct ge_text text = {0};
    int status = ge_json_format(list, &text, err);
    int folder = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!status && (folder < 0 || ge_publish_bytes(folder, FAULTS_FILE, text.data, text.length,
                                                   GE_REPLACE_EXISTING) != 0))
        status = ge_fail_errno(err, GE_ERR_IO, "%s/" FAULTS_FILE ": cannot write", root);
    if (folder >= 0)
        close(folder);
    free(text.data);
    json_decref(list);
    return status;
}

static void announce(const char *root, const struct ge_bad_gpu *bad)
{
    ge_log(GE_LOG_ERROR, "%s is left out until you delete %s/" GE_BAD_GPUS "/%s and restart%s%s",
           bad->uuid, root, bad->uuid, *bad->cause ? ": " : "", bad->cause);
}

static int load_bad_gpus(const char *root, struct ge_triage *triage, struct ge_error *err)
{
    json_t *list = ge_bad_gpus_list(root);
    if (!list)
        return ge_fail_errno(err, GE_ERR_IO, "%s/" GE_BAD_GPUS ": cannot list", root);
    for (size_t i = 0; i < GE_MIN(json_array_size(list), GE_MAX_WORKERS); i++) {
        struct ge_bad_gpu *bad = &triage->bad[triage->bad_gpus++];
        const json_t *item = json_array_get(list, i);
        snprintf(bad->uuid, sizeof bad->uuid, "%s", ge_json_string_at(item, "uuid"));
        snprintf(bad->cause, sizeof bad->cause, "%s", ge_json_string_at(item, "cause"));
        announce(root, bad);
    }
    json_decref(list);
    return 0;
}

static void retry_cleared_jobs(const char *root, struct ge_triage *triage)
{
    for (struct ge_gpu_fault *f = triage->fault; f < triage->fault + triage->faults; f++) {
        struct ge_error gone;
        if (f->outcome != GE_FAULT_JOB_CLEARED)
            continue;
        if (ge_is_id(f->job) && ge_archive_retry(root, f->job, &gone) == 0)
            ge_log(GE_LOG_NOTICE, "job %s is queued again: %s was at fault", f->job, f->uuid);
        f->outcome = GE_FAULT_DISMISSED;
    }
}

/* With the lock. Returns whether all is on disk. */
static bool save(const char *root, struct ge_gpus *gpus)
{
    struct ge_triage *triage = &gpus->triage;
    if (gpus->saved == triage->changes)
        return true;
    struct ge_error err;
    int status = 0;
    while (!status && gpus->bad_saved < triage->bad_gpus) {
        const struct ge_bad_gpu *bad = &triage->bad[gpus->bad_saved];
        if (ge_bad_gpus_add(root, bad->uuid, bad->cause) != 0) {
            status = ge_fail_errno(&err, GE_ERR_IO, "%s/" GE_BAD_GPUS ": cannot write", root);
        } else {
            announce(root, bad);
            gpus->bad_saved++;
        }
    }
    if (!status) {
        retry_cleared_jobs(root, triage);
        status = save_faults(root, triage, &err);
    }
    if (status)
        ge_log(GE_LOG_WARNING, "%s", err.text);
    else
        gpus->saved = triage->changes;
    return !status;
}

static void isolate_suspects(struct ge_daemon *daemon, struct ge_triage *triage)
{
    for (int i = 0; i < triage->faults; i++) {
        const char *id = triage->fault[i].job;
        struct ge_job_entry *entry = ge_job_table_find(&daemon->table, id);
        if (entry)
            entry->alone |= ge_triage_suspects(triage, id);
        else
            ge_triage_forget(triage, id);
    }
}

int ge_gpus_open(struct ge_daemon *daemon, struct ge_error *err)
{
    struct ge_gpus *gpus = daemon->gpus = calloc(1, sizeof *gpus);
    if (!gpus)
        return ge_fail_memory(err);
    pthread_mutex_init(&gpus->lock, NULL);
    const struct ge_engine_settings *settings = &daemon->setup->recipe.settings.engine;
    int status = load_bad_gpus(daemon->root.text, &gpus->triage, err);
    if (status)
        return status;
    gpus->bad_saved = gpus->triage.bad_gpus;
    load_faults(daemon->root.text, &gpus->triage);
    isolate_suspects(daemon, &gpus->triage);
    return ge_triage_open_engine(&gpus->triage, &daemon->engine, settings, ge_backend_cuda(), err);
}

void ge_gpus_close(struct ge_daemon *daemon)
{
    ge_engine_close(daemon->engine);
    if (daemon->gpus)
        pthread_mutex_destroy(&daemon->gpus->lock);
    free(daemon->gpus);
}

int ge_gpus_run(struct ge_spool_job *job)
{
    struct ge_daemon *daemon = job->entry->daemon;
    struct ge_gpus *gpus = daemon->gpus;
    pthread_mutex_lock(&gpus->lock);
    if (!job->entry->alone) /* it was retried, and starts afresh */
        ge_triage_forget(&gpus->triage, job->id);
    int status = ge_job_run_triaged(&job->base, daemon->engine, &gpus->triage, &gpus->lock, job->id,
                                    job->spool->attempts, &job->err);
    bool saved = save(job->root, gpus);
    pthread_mutex_unlock(&gpus->lock);
    struct ge_error ignored;
    if (saved && (status == GE_ERR_DEVICE || status == GE_ERR_RESTART))
        ge_journal_add(&job->journal, GE_EVENT_PAUSE, NULL, &ignored);
    return status;
}
