#include "daemon/job_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spool/disk.h"

static int read_ini(int folder, const char *name, const char *shown, struct ge_text *bytes,
                    struct ge_error *err)
{
    if (ge_read_file(folder, name, GE_MAX_CONFIG_BYTES, bytes) == 0)
        return 0;
    if (errno == EINVAL)
        return ge_fail(err, GE_ERR_SETTING, "%s: not a regular file; deliver the file itself",
                       shown);
    if (errno == EFBIG)
        return ge_fail(err, GE_ERR_SETTING, "%s: larger than the limit of 1 MiB for a job file",
                       shown);
    return ge_fail_errno(err, errno == ENOENT ? GE_ERR_NOINPUT : GE_ERR_SETTING, "%s: cannot read",
                         shown);
}

/* Listing the folder for every job would take quadratic time, so the usual spellings are tried. */
static const char *spelling_in(int folder, const char *const *spellings)
{
    for (const char *const *name = spellings; *name; name++)
        if (ge_exists(folder, *name))
            return *name;
    return NULL;
}

static int read_default(struct ge_defaults *defaults, const char *root, const char *folder,
                        struct ge_error *err)
{
    int fd = ge_open_below(GE_PATH("%s/incoming", root), folder), status = 0;
    if (fd < 0 && errno == ENOENT)
        return 0; /* a retried job may outlive its folder */
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_IO, "incoming/%s: cannot open", folder);
    const char *name = spelling_in(fd, ge_default_names);
    if (name) {
        struct ge_default *file = &defaults->at[defaults->count++];
        ge_text_printf(&file->name, "incoming/%s%s", folder, name);
        status = file->name.failed ? ge_fail_memory(err)
                                   : read_ini(fd, name, file->name.data, &file->bytes, err);
    }
    close(fd);
    return status;
}

int ge_defaults_read(struct ge_defaults *defaults, const char *root, const char *folder,
                     struct ge_error *err)
{
    int status = read_default(defaults, root, "", err);
    for (const char *end = folder;
         !status && defaults->count < GE_COUNT(defaults->at) && (end = strchr(end, '/'));) {
        end++;
        status = read_default(defaults, root, GE_PATH("%.*s", (int)(end - folder), folder), err);
    }
    return status;
}

static int add_ini(struct ge_job *job, int folder, const char *name, const char *shown,
                   struct ge_error *err)
{
    struct ge_text bytes = {0};
    int status = read_ini(folder, name, shown, &bytes, err);
    if (!status)
        status = ge_job_add_file(job, shown, &bytes, err);
    free(bytes.data);
    return status;
}

static int add_job_ini(struct ge_job *job, int folder, const char *job_folder, struct ge_error *err)
{
    int fd = openat(folder, job_folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_SCENE, "%s: cannot open", job_folder);
    const char *name = spelling_in(fd, GE_WORDS("job.ini", "Job.ini", "job.INI", "JOB.INI"));
    int status = name ? add_ini(job, fd, name, GE_PATH("%s/%s", job_folder, name), err)
                      : ge_fail(err, GE_ERR_NOINPUT, "%s: job.ini is missing; add it", job_folder);
    close(fd);
    return status;
}

int ge_job_files_bind(struct ge_job *job, const struct ge_defaults *defaults,
                      const struct ge_delivery *delivery, int folder, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; !status && i < defaults->count; i++)
        status = ge_job_add_file(job, defaults->at[i].name.data, &defaults->at[i].bytes, err);
    if (!status && delivery->is_job)
        status = add_job_ini(job, folder, delivery->member[0].name, err);
    for (int i = 1; !status && i < delivery->count; i++) {
        const char *name = delivery->member[i].name;
        if (ge_has_suffix(name, ".ini") && ge_exists(folder, name))
            status = add_ini(job, folder, name, name, err);
    }
    return status ? status : ge_job_bind(job, NULL, err);
}

int ge_job_files_priority(const struct ge_setup *setup, const struct ge_defaults *defaults,
                          const struct ge_delivery *delivery, int folder)
{
    int priority = setup->recipe.settings.job.priority;
    if (!defaults->count && !delivery->is_job && !ge_delivery_find(delivery, ".ini"))
        return priority;
    struct ge_job job = {.setup = setup};
    struct ge_error err;
    if (ge_job_files_bind(&job, defaults, delivery, folder, &err) == 0)
        priority = job.recipe.settings.job.priority;
    ge_job_close(&job);
    return priority;
}

struct ge_path ge_job_files_mask(const struct ge_setup *setup, const struct ge_defaults *defaults,
                                 int folder, const char *ini)
{
    struct ge_member members[] = {{NULL, false}, {(char *)ini, false}};
    struct ge_delivery delivery = {.count = ini ? 2 : 1, .member = members};
    struct ge_job job = {.setup = setup};
    struct ge_error err;
    bool bound = ge_job_files_bind(&job, defaults, &delivery, folder, &err) == 0;
    struct ge_path mask = ge_path_of("%s", bound ? job.recipe.settings.input.mask : "");
    ge_job_close(&job);
    return mask;
}
