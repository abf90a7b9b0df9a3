/* The calls that give a job its settings and files. */
#include "library/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fork.h"
#include "base/url.h"

static int fail_memory(void)
{
    return ge_exit_code(ge_fail_memory(ge_last_error()));
}

int ge_job_check_call(const struct gpuenh_job *job, enum ge_job_phase latest, const char *call)
{
    static const char *const why[] = {
        [GE_JOB_BOUND] = "the output's shape is settled; give settings and the input before that",
        [GE_JOB_STARTED] = "the job has been started; make another",
        [GE_JOB_ENDED] = "the job has ended; make another",
    };
    struct ge_error err;
    if (!job)
        return ge_misuse("%s: the job is NULL", call);
    if (ge_fork_check(job->made_at, &err))
        return ge_call_result((int)err.status, &err);
    return job->phase > latest ? ge_misuse("%s: %s", call, why[job->phase]) : 0;
}

int gpuenh_job_new(gpuenh_job **made, gpuenh_engine *engine)
{
    struct ge_error err;
    if (made)
        *made = NULL;
    if (!made || !engine)
        return ge_misuse("%s: %s is NULL", __func__, made ? "the engine" : "the handle's address");
    if (ge_fork_check(engine->made_at, &err))
        return ge_call_result((int)err.status, &err);
    struct gpuenh_job *job = calloc(1, sizeof *job);
    if (!job)
        return fail_memory();
    engine->holders++;
    job->made_at = engine->made_at;
    job->engine = engine;
    job->job.setup = &engine->setup;
    job->job.progress = &job->progress;
    *made = job;
    return 0;
}

int gpuenh_job_configure(gpuenh_job *job, const char *name, const void *text, int64_t bytes)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (!name || bytes < 0 || (!text && bytes))
        return ge_misuse("%s: needs a name, a text and its length in bytes", __func__);
    GE_GUEST_SCOPE;
    struct ge_error err;
    struct ge_text content = {(char *)(text ? text : ""), .length = (size_t)bytes};
    return ge_call_result(ge_job_add_trusted_file(&job->job, name, &content, &err), &err);
}

int gpuenh_job_set(gpuenh_job *job, const char *key, const char *value)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (!key || !value || !strchr(key, '.') || strchr(key, '='))
        return ge_misuse("%s: needs a key such as wallis.window, and its value", __func__);
    struct ge_override set = {"setting", ge_arena_text(&job->arena, key),
                              ge_arena_text(&job->arena, value)};
    struct ge_override *grown =
        set.name && set.value ? ge_grow(job->set.override, job->set.count, sizeof set) : NULL;
    if (!grown)
        return fail_memory();
    job->set.override = grown;
    grown[job->set.count++] = set;
    return 0;
}

int ge_job_apply_keys(struct gpuenh_job *job, struct ge_error *err)
{
    if (ge_job_add_overrides(&job->job, &job->set, err))
        return (int)err->status;
    const struct ge_entry *given = ge_config_find(job->job.config, "engine", NULL),
                          *own = ge_config_find(job->engine->setup.file, "engine", NULL);
    if (!given || (own && own->layer == given->layer))
        return 0;
    ge_error_set(err, GE_ERR_SETTING,
                 "engine.%.60s cannot be set for one job; give it when the engine is opened",
                 given->key);
    return ge_entry_blame(given, err);
}

static int add_kernel(struct gpuenh_job *job, const char *path, struct ge_error *err)
{
    const struct ge_setup *shared = &job->engine->setup;
    if (!job->own_setup && !(job->own_setup = calloc(1, sizeof *job->own_setup)))
        return ge_fail_memory(err);
    struct ge_catalog *catalog = &job->own_setup->catalog;
    if (!catalog->stages && ge_catalog_borrow(catalog, &shared->catalog, err))
        return (int)err->status;
    job->own_setup->file = shared->file;
    job->job.setup = job->own_setup;
    return ge_catalog_add(catalog, path, err);
}

int gpuenh_job_add_kernel(gpuenh_job *job, const char *path)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (!path)
        return ge_misuse("%s: the path is NULL", __func__);
    GE_GUEST_SCOPE;
    struct ge_error err;
    return ge_call_result(add_kernel(job, path, &err), &err);
}

/* The host may change its folder while the job runs. */
static int keep_path(struct gpuenh_job *job, const char *path, const char **kept, const char *call)
{
    char folder[PATH_MAX] = "";
    if (!path || !*path)
        return ge_misuse("%s: the path is %s", call, path ? "empty" : "NULL");
    if (*path != '/' && !ge_is_url(path) && !getcwd(folder, sizeof folder))
        return ge_exit_code(ge_fail_errno(ge_last_error(), GE_ERR_NOINPUT,
                                          "%s: cannot tell the current folder", path));
    if (strlen(folder) + strlen(path) + 2 > PATH_MAX)
        return ge_misuse("%s: the path is past the limit of %d bytes", call, PATH_MAX - 2);
    *kept = ge_arena_printf(&job->arena, "%s%s%s", folder, strlen(folder) > 1 ? "/" : "", path);
    return *kept ? 0 : fail_memory();
}

int gpuenh_job_input_file(gpuenh_job *job, const char *path)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (job->job.scene)
        return ge_misuse("%s: the job has an input already", __func__);
    GE_GUEST_SCOPE;
    return keep_path(job, path, &job->job.scene, __func__);
}

int gpuenh_job_output_file(gpuenh_job *job, const char *path, int replace)
{
    int code = ge_job_check_call(job, GE_JOB_NEW, __func__);
    if (code)
        return code;
    if (job->destination.path)
        return ge_misuse("%s: the job has an output already", __func__);
    if (replace < 0 || replace > GPUENH_RESUME)
        return ge_misuse("%s: replace cannot be %d; allowed: 0, 1 or GPUENH_RESUME", __func__,
                         replace);
    GE_GUEST_SCOPE;
    job->destination.replace_result = job->destination.replace_others = replace == 1;
    job->resumes = replace == GPUENH_RESUME;
    return keep_path(job, path, &job->destination.path, __func__);
}
