#include "job/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "kernels/user/header.h"

static struct ge_user_kernel *kernel_at(const struct ge_catalog *catalog, int index)
{
    return (struct ge_user_kernel *)catalog->stages[index];
}

static int append(struct ge_catalog *catalog, const struct ge_stage *stage, struct ge_error *err)
{
    const struct ge_stage **grown =
        realloc((void *)catalog->stages, (size_t)(catalog->count + 2) * sizeof(void *));
    if (!grown)
        return ge_fail_memory(err);
    grown[catalog->count++] = stage;
    grown[catalog->count] = NULL;
    catalog->stages = grown;
    return 0;
}

/* Neither language wins a name. In the folder, the kernel that has it fails the jobs that use it.
 */
static int check_language(const struct ge_catalog *catalog, const struct ge_user_kernel *kernel,
                          bool named, struct ge_error *err)
{
    struct ge_user_kernel *other =
        (struct ge_user_kernel *)ge_stage_among(catalog->stages, kernel->stage.name);
    if (!other || other->glsl == kernel->glsl)
        return 0;
    ge_error_set(err, GE_ERR_SETTING, "%s: %s has the name %s too; rename or remove one of them",
                 kernel->path, other->path, kernel->stage.name);
    if (!named && !(other->clash = ge_arena_text(&other->arena, err->text)))
        return ge_fail_memory(err);
    return GE_ERR_SETTING;
}

/* Takes over the kernel if it succeeds. */
static int enter(struct ge_catalog *catalog, struct ge_user_kernel *kernel, bool replaces,
                 struct ge_error *err)
{
    const char *name = kernel->stage.name;
    if (ge_stage_find(name) || ge_section_find(name) || strcmp(name, "none") == 0 ||
        strcmp(name, "read") == 0 || strcmp(name, "write") == 0 || strcmp(name, "total") == 0)
        return ge_fail(err, GE_ERR_SETTING, "%s: the name %s is built in; choose another",
                       kernel->path, name);
    if (check_language(catalog, kernel, replaces, err))
        return (int)err->status;
    for (int i = catalog->built_in; i < catalog->count; i++) {
        if (strcmp(catalog->stages[i]->name, name) != 0)
            continue;
        if (!replaces)
            return ge_fail(err, GE_ERR_SETTING, "%s: %s has the name %s already; choose another",
                           kernel->path, kernel_at(catalog, i)->path, name);
        ge_user_kernel_free(kernel_at(catalog, i));
        catalog->stages[i] = &kernel->stage;
        return 0;
    }
    for (int i = 0; i < catalog->built_in; i++) {
        if (strcmp(catalog->stages[i]->name, name) != 0)
            continue;
        /* It stands in for one that is borrowed, and so moves to the end, among those to free. */
        memmove((void *)(catalog->stages + i), catalog->stages + i + 1,
                (size_t)(catalog->count - i - 1) * sizeof(void *));
        catalog->built_in--;
        catalog->stages[catalog->count - 1] = &kernel->stage;
        return 0;
    }
    return append(catalog, &kernel->stage, err);
}

/* `spool` is the real path of the spool to guard against, or NULL. */
static int check_trust(const char *path, const char *real, const char *spool, struct ge_error *err)
{
    if (!spool)
        return 0;
    size_t length = strlen(spool);
    if (strncmp(real, spool, length) == 0 && (real[length] == '/' || !real[length]))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: lies in the spool, from which nothing is compiled; "
                       "move engine.kernel_dir",
                       path);
    struct stat info;
    if (stat(real, &info) == 0 && info.st_mode & S_IWOTH)
        return ge_fail(err, GE_ERR_SETTING, "%s: anyone may write to it; chmod o-w", path);
    return 0;
}

static int add_file(struct ge_catalog *catalog, const char *path, const char *spool, bool named,
                    struct ge_error *err)
{
    char real[PATH_MAX];
    struct ge_text bytes = {0};
    struct ge_user_kernel *kernel = NULL;
    int status = 0;
    if (!realpath(path, real) || ge_read_file(AT_FDCWD, real, GE_USER_MAX_BYTES, &bytes) != 0)
        status = ge_fail_errno(err, errno == ENOENT ? GE_ERR_NOINPUT : GE_ERR_SETTING,
                               "%s: cannot read this kernel", path);
    else if (check_trust(path, real, spool, err) ||
             ge_user_kernel_parse(&kernel, path, bytes.data ? bytes.data : "", bytes.length, err) ||
             enter(catalog, kernel, named, err))
        status = (int)err->status;
    if (status)
        ge_user_kernel_free(kernel);
    free(bytes.data);
    return status;
}

bool ge_is_kernel_name(const char *name)
{
    return name[0] != '.' &&
           (ge_has_suffix(name, GE_KERNEL_SUFFIX) || ge_has_suffix(name, GE_GLSL_SUFFIX));
}

static int is_kernel(const struct dirent *file)
{
    return ge_is_kernel_name(file->d_name);
}

static void leave_out(struct ge_catalog *catalog, const struct ge_error *why)
{
    ge_log(GE_LOG_WARNING, "%s; the kernel is left out", why->text);
    ge_warn(&catalog->left_out, "%s", why->text);
}

/* One faulty file must not stop the jobs that never name it. */
static int add_folder(struct ge_catalog *catalog, const char *folder, const char *spool,
                      struct ge_error *err)
{
    char path[PATH_MAX + NAME_MAX + 2];
    if (!realpath(folder, path)) {
        if (errno != ENOENT)
            ge_log(GE_LOG_WARNING, "%s: cannot read engine.kernel_dir: %s", folder,
                   strerror(errno));
        return 0;
    }
    memcpy(catalog->folder, path, strlen(path) + 1);
    int status = check_trust(folder, path, spool, err);
    struct dirent **files = NULL;
    int count = status ? 0 : scandir(folder, &files, is_kernel, alphasort);
    if (count < 0)
        ge_log(GE_LOG_WARNING, "%s: cannot read engine.kernel_dir: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
        int fault = status ? 0 : add_file(catalog, path, spool, false, err);
        if (fault == GE_ERR_NOMEM)
            status = fault;
        else if (fault)
            leave_out(catalog, err);
        free(files[i]);
    }
    free((void *)files);
    return status;
}

int ge_catalog_open(struct ge_catalog *catalog, const struct ge_settings *settings,
                    const struct ge_options *options, bool guarded, struct ge_error *err)
{
    *catalog = (struct ge_catalog){0};
    int status = 0;
    for (; !status && ge_stages[catalog->count]; catalog->built_in = catalog->count)
        status = append(catalog, ge_stages[catalog->count], err);
    if (status)
        return status;

    char real[PATH_MAX];
    const char *spool = !guarded                              ? NULL
                        : realpath(settings->spool.dir, real) ? real
                                                              : settings->spool.dir;
    if (*settings->engine.kernel_dir)
        status = add_folder(catalog, settings->engine.kernel_dir, spool, err);
    for (int i = 0; !status && options && i < options->kernels; i++)
        status = add_file(catalog, options->kernel[i], spool, true, err);
    return status;
}

int ge_catalog_borrow(struct ge_catalog *catalog, const struct ge_catalog *lender,
                      struct ge_error *err)
{
    size_t bytes = (size_t)(lender->count + 1) * sizeof(void *);
    catalog->stages = malloc(bytes);
    if (!catalog->stages)
        return ge_fail_memory(err);
    memcpy((void *)catalog->stages, lender->stages, bytes);
    catalog->count = catalog->built_in = lender->count;
    return 0;
}

int ge_catalog_add(struct ge_catalog *catalog, const char *path, struct ge_error *err)
{
    return add_file(catalog, path, NULL, true, err);
}

void ge_catalog_close(struct ge_catalog *catalog)
{
    for (int i = catalog->built_in; i < catalog->count; i++)
        ge_user_kernel_free(kernel_at(catalog, i));
    free((void *)catalog->stages);
    *catalog = (struct ge_catalog){0};
}
