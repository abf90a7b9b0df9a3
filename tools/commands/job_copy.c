#include "tools/commands/job_copy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/publish.h"
#include "config/sections.h"
#include "io/mask_names.h"
#include "io/names.h"
#include "spool/scan.h"

int ge_job_copy_check(const struct ge_job_copy *copy, const char *scene, struct ge_error *err)
{
    struct ge_source *source;
    struct ge_warnings ignored = {0};
    unsigned flags = GE_OPEN_NO_SIDECARS | (copy->holes_are_zeros ? 0 : GE_OPEN_NO_HOLES);
    int status =
        ge_source_open(&source, scene, &(struct ge_input_settings){0}, flags, &ignored, err);
    ge_source_close(source);
    return status == GE_ERR_TRUNCATED ? status : 0;
}

/* Trying every file of a product as a scene would be slow. */
static bool may_be_preallocated(int fd, const char *name, const struct stat *info)
{
    enum ge_file_kind kind = ge_file_kind_of(name);
    return kind == GE_FILE_SCENE || ge_has_suffix(name, ".msk") ||
           ((kind == GE_FILE_UNKNOWN || kind == GE_FILE_ARCHIVE) && info->st_size &&
            lseek(fd, 0, SEEK_HOLE) < info->st_size);
}

static int check_file(const struct ge_job_copy *copy, const char *path, const char *name, int fd,
                      const struct stat *info, struct ge_error *err)
{
    bool is_suspect = !copy->holes_are_zeros && may_be_preallocated(fd, name, info);
    lseek(fd, 0, SEEK_SET);
    if (is_suspect && ge_job_copy_check(copy, path, err))
        return (int)err->status;
    char real[PATH_MAX];
    struct ge_file_problems problems = {0};
    ge_file_problems_add(&problems, AT_FDCWD, realpath(path, real) ? real : path, info);
    if (*problems.writing && !copy->holes_are_zeros)
        return ge_fail(err, GE_ERR_TRUNCATED,
                       "%s is still open for writing; wait until it is whole", path);
    return ge_file_problems_check(&problems, copy->holes_are_zeros, err);
}

static int copy_file(const char *path, int from, const struct stat *info, int to, const char *name,
                     struct ge_error *err)
{
    struct stat after;
    if (ge_copy_file(from, to, name) != 0 || fstat(from, &after) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", path);
    if (after.st_size != info->st_size || after.st_mtim.tv_sec != info->st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != info->st_mtim.tv_nsec)
        return ge_fail(err, GE_ERR_TRUNCATED,
                       "%s: it changed while it was copied; wait until it is whole", path);
    return 0;
}

static int copy_in(const struct ge_job_copy *copy, const char *path, int to, const char *name,
                   struct ge_error *err)
{
    struct stat info;
    int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), status = 0;
    if (from < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    if (fstat(from, &info) != 0 || !S_ISREG(info.st_mode))
        status = ge_fail(err, GE_ERR_NOINPUT, "%s: not a regular file", path);
    else if (check_file(copy, path, name, from, &info, err) ||
             copy_file(path, from, &info, to, name, err))
        status = (int)err->status;
    else if (copy->interrupt->cancel)
        status = ge_fail(err, GE_ERR_CANCELLED, "%s: interrupted", path);
    close(from);
    return status;
}

static int copy_tree(const struct ge_job_copy *copy, const char *path, int to, int depth,
                     struct ge_error *err);

static int copy_subfolder(const struct ge_job_copy *copy, const char *path, int to,
                          const char *name, int depth, struct ge_error *err)
{
    if (depth == GE_MAX_DEPTH)
        return ge_fail(err, GE_ERR_SCENE, "%s: folders are nested too deep", path);
    int inner = mkdirat(to, name, 0777) == 0 ? openat(to, name, O_RDONLY | O_CLOEXEC) : -1;
    if (inner < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", path);
    int status = copy_tree(copy, path, inner, depth, err);
    if (!status && ge_sync_folder(inner) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot sync its copy", path);
    close(inner);
    return status;
}

static int copy_tree(const struct ge_job_copy *copy, const char *path, int to, int depth,
                     struct ge_error *err)
{
    struct ge_entries entries = {0};
    if (ge_list(AT_FDCWD, path, &entries) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot list it", path);
    int status = 0;
    for (int i = 0; !status && i < entries.count; i++) {
        const char *name = entries.name[i];
        struct ge_path child = ge_path_of("%s/%s", path, name);
        if (ge_is_ignored(name) && !ge_progress_file_stem(name))
            continue;
        status = ge_exists(AT_FDCWD, GE_PATH("%s/", child.text))
                     ? copy_subfolder(copy, child.text, to, name, depth + 1, err)
                     : copy_in(copy, child.text, to, name, err);
    }
    ge_entries_free(&entries);
    return status;
}

/* input.mask under the daemon's settings, the spool's default.ini and `ini`, which may be NULL. A
 * mistake in those is for the daemon to report. */
static struct ge_path mask_under(const struct ge_job_copy *copy, const char *ini)
{
    struct ge_config *config = ge_config_new(NULL);
    struct ge_input_settings input;
    struct ge_error ignored;
    for (const char *const *name = ge_default_names; config && *name; name++)
        if (ge_config_load(config, GE_PATH("%s/incoming/%s", copy->spool, *name), &ignored) == 0)
            break;
    bool bound =
        config && (!ini || !ge_config_load(config, ini, &ignored)) &&
        !ge_config_bind(config, "input", ge_section_find("input")->params, &input, &ignored);
    struct ge_path mask = ge_path_of("%s", !bound                                    ? ""
                                           : ge_config_find(config, "input", "mask") ? input.mask
                                                                                     : copy->mask);
    ge_config_free(config);
    return mask;
}

bool ge_job_copy_is_mask(const struct ge_job_copy *copy, const char *path)
{
    struct ge_path mask = mask_under(copy, copy->ini);
    return *mask.text && ge_is_mask_name(mask.text, path);
}

static int add_mask(const struct ge_job_copy *copy, const char *path,
                    const struct ge_entries *entries, struct ge_delivery *delivery,
                    struct ge_error *err)
{
    const char *own = copy->preset ? NULL : ge_delivery_find(delivery, ".ini");
    if (ge_is_archive_name(path))
        return 0;
    struct ge_path mask = mask_under(
        copy, copy->ini || !own ? copy->ini : GE_PATH("%s/%s", ge_folder_of(path).text, own));
    int index = ge_find_mask(entries, mask.text, ge_base_name(path));
    if (index >= 0)
        return ge_gather_mask(delivery, entries, entries->name[index]) ? ge_fail_memory(err) : 0;
    return *mask.text ? ge_fail(err, GE_ERR_NOINPUT,
                                "%s: its mask, %s, is not beside it; put it there, or submit a "
                                "folder that holds both",
                                path, mask.text)
                      : 0;
}

/* NAME.ini beside the scene becomes job.ini, as it would count in incoming/. */
static int copy_scene(const struct ge_job_copy *copy, const char *path, int to,
                      struct ge_error *err)
{
    struct ge_path parent = ge_folder_of(path);
    const char *folder = parent.text, *name = ge_base_name(path);
    int status = copy_in(copy, path, to, name, err);
    struct ge_entries entries = {0};
    struct ge_delivery delivery = {0};
    if (!status &&
        (ge_list(AT_FDCWD, folder, &entries) || ge_delivery_start(&delivery, "", false) ||
         ge_delivery_add(&delivery, name, false) || ge_gather_companions(&delivery, &entries)))
        status = ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot look for sidecars", folder);
    if (!status)
        status = add_mask(copy, path, &entries, &delivery, err);
    for (int i = 1; !status && i < delivery.count; i++) {
        const char *member = delivery.member[i].name;
        if (!ge_has_suffix(member, ".ready"))
            status = copy_in(copy, GE_PATH("%s/%s", folder, member), to,
                             ge_has_suffix(member, ".ini") ? "job.ini" : member, err);
    }
    ge_delivery_free(&delivery);
    ge_entries_free(&entries);
    return status;
}

static int create_empty(int folder, const char *name)
{
    return ge_fill_file(openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666), "", 0);
}

static int name_preset(int folder, const char *preset)
{
    struct ge_path text = ge_path_of("[job]\npreset = %s\n", preset);
    return ge_fill_file(openat(folder, "job.ini", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                        text.text, strlen(text.text));
}

int ge_job_copy_fill(const struct ge_job_copy *copy, const char *in, bool is_folder, int to,
                     struct ge_error *err)
{
    int status = is_folder ? copy_tree(copy, in, to, 0, err) : copy_scene(copy, in, to, err);
    if (!status && copy->ini)
        status = copy_in(copy, copy->ini, to, "job.ini", err);
    if (!status && copy->preset && name_preset(to, copy->preset) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", in);
    if (!status && (create_empty(to, "job.ini") || create_empty(to, "ready") || ge_sync_folder(to)))
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", in);
    return status;
}
