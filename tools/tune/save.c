/* Hands the job over as a download, or writes it to the file that -c named. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/path.h"
#include "job/target.h"
#include "tools/tune/tuner.h"

void ge_tune_job(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_page_job job;
    struct ge_error err;
    if (ge_page_job_open(&job, request, &err))
        ge_reply_error(reply, &err);
    else
        ge_page_job_format(request->context, &job, &reply->body);
    ge_page_job_close(&job);
}

/* The machine's sections stay, and those of built-in stages left unused. That of an unused kernel
 * would make the file need it still. */
static bool is_carried(const struct ge_recipe *recipe, const char *name)
{
    const struct ge_section *section = ge_section_find(name);
    if (section)
        return section->trust != GE_TRUST_JOB;
    const struct ge_stage *stage = ge_stage_find(name);
    for (int i = 0; i < recipe->count; i++)
        if (recipe->step[i].stage == stage)
            return false;
    return stage != NULL;
}

static void add_entry(const struct ge_entry *entry, struct ge_text *out)
{
    if (!entry->key) {
        ge_text_printf(out, "\n[%s]\n", entry->section);
        return;
    }
    const char *quote = strpbrk(entry->value, ";#\"'") ? "\"" : "";
    ge_text_printf(out, "%s = %s", entry->key, quote);
    for (const char *at = entry->value; *at; at++)
        ge_text_add(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    ge_text_printf(out, "%s\n", quote);
}

/* A file that does not parse has nothing to carry over, and lives on as the backup. */
static void carry_over(const struct ge_text *old, const struct ge_recipe *recipe,
                       struct ge_text *out)
{
    struct ge_config *config = ge_config_new(NULL);
    struct ge_error err;
    int count = 0;
    out->failed |= !config;
    if (config && ge_config_parse(config, old->data, old->length, "", GE_TRUST_ADMIN, &err) == 0) {
        const struct ge_entry *entries = ge_config_entries(config, &count);
        for (int i = 0; i < count; i++)
            if (!entries[i].of_preset && is_carried(recipe, entries[i].section))
                add_entry(&entries[i], out);
    }
    ge_config_free(config);
}

/* With the mode of the file that it replaces or copies, if there is one. */
static int write_file(const char *path, bool force, const struct ge_text *text, const char *model,
                      struct ge_error *err)
{
    struct ge_target target;
    struct stat info;
    int status = ge_target_open(&target, path, force, "", err);
    if (!status && stat(model, &info) == 0)
        fchmod(target.draft.fd, info.st_mode & ACCESSPERMS);
    if (!status && ge_write_all(target.draft.fd, text->data, text->length) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", path);
    if (!status)
        status = ge_target_publish(&target, err);
    ge_target_close(&target);
    return status;
}

/* What a person wrote, comments and all, is kept under the first free name like job.ini.~1~. */
static int back_up(const struct ge_tuner *tuner, const struct ge_text *old, char *backup,
                   size_t size, struct ge_error *err)
{
    if (!old->data || old->length == 0 ||
        (old->length == tuner->saved.length &&
         memcmp(old->data, tuner->saved.data, old->length) == 0))
        return 0;
    int number = 0;
    do
        snprintf(backup, size, "%s.~%d~", tuner->job_file, ++number);
    while (ge_exists(AT_FDCWD, backup));
    return write_file(backup, false, old, tuner->job_file, err);
}

static int save(struct ge_tuner *tuner, const struct ge_page_job *job, char *backup, size_t size,
                struct ge_error *err)
{
    const char *path = tuner->job_file;
    if (!*path)
        return ge_fail(err, GE_ERR_USAGE, "there is no file to save to; name one with -c");
    struct ge_text old = {0}, text = {0};
    int status = 0;
    if (ge_read_file(AT_FDCWD, path, GE_MAX_CONFIG_BYTES, &old) != 0 && errno != ENOENT)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot read what it holds now", path);
    else if (old.data && access(path, W_OK) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot save to it", path);
    ge_page_job_format(tuner, job, &text);
    carry_over(&old, &job->recipe, &text);
    if (!status)
        status = text.failed ? ge_fail_memory(err) : back_up(tuner, &old, backup, size, err);
    if (!status)
        status = write_file(path, true, &text, path, err);
    free(old.data);
    free(status ? text.data : tuner->saved.data);
    if (!status)
        tuner->saved = text;
    return status;
}

void ge_tune_save(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_tuner *tuner = request->context;
    struct ge_page_job job;
    struct ge_error err;
    char backup[PATH_MAX + 16] = "";
    int status = ge_page_job_open(&job, request, &err);
    pthread_mutex_lock(&tuner->saving);
    if (!status)
        status = save(tuner, &job, backup, sizeof backup, &err);
    pthread_mutex_unlock(&tuner->saving);
    ge_page_job_close(&job);
    if (status) {
        ge_reply_error(reply, &err);
        return;
    }
    ge_log(GE_LOG_NOTICE, "saved %s%s%s", tuner->job_file, *backup ? "; the old one is " : "",
           backup);
    ge_reply_json(reply, json_pack("{so}", "backup", ge_json_text(ge_base_name(backup))));
}
