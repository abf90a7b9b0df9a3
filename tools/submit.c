/* gpuenh submit: builds a job folder out of sight, and delivers it with one rename. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/publish.h"
#include "base/system.h"
#include "io/source.h"
#include "kernels/recipe.h"
#include "spool/archive.h"
#include "spool/scan.h"
#include "tools/client.h"
#include "tools/terminal.h"

struct submission {
    const char *in;
    char name[NAME_MAX + 1]; /* in incoming/ */
    ino_t inode;             /* of the job folder, by which it is followed */
};

/* Signals are caught so that no half-made copy is left in incoming/. */
static const struct ge_progress *interrupt;

static int copy_in(const char *path, int to, const char *name, struct ge_error *err)
{
    struct stat info;
    int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), status = 0;
    if (from < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    if (fstat(from, &info) != 0 || !S_ISREG(info.st_mode))
        status = ge_fail(err, GE_ERR_NOINPUT, "%s: not a regular file", path);
    else if (ge_copy_file(from, to, name) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", path);
    else if (interrupt->cancel)
        status = ge_fail(err, GE_ERR_CANCELLED, "%s: interrupted", path);
    close(from);
    return status;
}

static int copy_tree(const char *path, int to, int depth, struct ge_error *err);

static int copy_subfolder(const char *path, int to, const char *name, int depth,
                          struct ge_error *err)
{
    if (depth == GE_MAX_DEPTH)
        return ge_fail(err, GE_ERR_SCENE, "%s: folders are nested too deep", path);
    int inner = mkdirat(to, name, 0777) == 0 ? openat(to, name, O_RDONLY | O_CLOEXEC) : -1;
    if (inner < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", path);
    int status = copy_tree(path, inner, depth, err);
    if (!status && ge_sync_folder(inner) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot sync its copy", path);
    close(inner);
    return status;
}

static int copy_tree(const char *path, int to, int depth, struct ge_error *err)
{
    struct ge_entries entries = {0};
    if (ge_list(AT_FDCWD, path, &entries) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot list it", path);
    int status = 0;
    for (int i = 0; !status && i < entries.count; i++) {
        const char *name = entries.name[i];
        struct ge_path child = ge_path_of("%s/%s", path, name);
        if (ge_role_of(name) == GE_ROLE_IGNORED)
            continue;
        status = ge_exists(AT_FDCWD, GE_PATH("%s/", child.text))
                     ? copy_subfolder(child.text, to, name, depth + 1, err)
                     : copy_in(child.text, to, name, err);
    }
    ge_entries_free(&entries);
    return status;
}

/* NAME.ini beside the scene becomes job.ini, as it would count in incoming/. */
static int copy_scene(const char *path, int to, struct ge_error *err)
{
    struct ge_path folder_copy = ge_path_of("%s", path), name_copy = folder_copy;
    const char *folder = dirname(folder_copy.text), *name = basename(name_copy.text);
    int status = copy_in(path, to, name, err);
    struct ge_entries entries = {0};
    struct ge_delivery delivery = {0};
    if (!status &&
        (ge_list(AT_FDCWD, folder, &entries) || ge_delivery_start(&delivery, "", false) ||
         ge_delivery_add(&delivery, name, false) || ge_gather_companions(&delivery, &entries)))
        status = ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot look for sidecars", folder);
    for (int i = 1; !status && i < delivery.count; i++) {
        const char *member = delivery.member[i].name;
        if (!ge_has_suffix(member, ".ready"))
            status = copy_in(GE_PATH("%s/%s", folder, member), to,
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

static int fill_folder(const char *in, bool is_folder, const char *ini, int to,
                       struct ge_error *err)
{
    int status = is_folder ? copy_tree(in, to, 0, err) : copy_scene(in, to, err);
    if (!status && ini)
        status = copy_in(ini, to, "job.ini", err);
    if (!status && (create_empty(to, "job.ini") || create_empty(to, "ready") || ge_sync_folder(to)))
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to the spool", in);
    return status;
}

/* A name that is still in incoming/ gets a number, as its result would. */
static int deliver(int incoming, const char *draft, bool is_folder, struct submission *job)
{
    struct ge_path copy = ge_path_of("%s", job->in), real;
    const char *name = basename(is_folder && realpath(job->in, real.text) ? real.text : copy.text);
    int stem =
        is_folder && ge_role_of(name) != GE_ROLE_JOB ? (int)strlen(name) : ge_stem_length(name);
    for (int number = 1;; number++) {
        if (snprintf(job->name, sizeof job->name, "%.*s%s.job", stem, name,
                     number > 1 ? GE_PATH(".%d", number) : "") >= (int)sizeof job->name) {
            errno = ENAMETOOLONG;
            return -1;
        }
        if (job->name[0] == '.')
            job->name[0] = '_';
        if (ge_move(incoming, draft, incoming, job->name) == 0)
            return ge_sync_folder(incoming);
        if (errno != EEXIST && errno != ENOTEMPTY)
            return -1;
    }
}

static int submit_one(int incoming, const char *ini, struct submission *job, struct ge_error *err)
{
    bool is_folder = ge_exists(AT_FDCWD, GE_PATH("%s/", job->in));
    struct ge_path draft = ge_path_of(GE_DRAFT_PREFIX "%s-%d", ge_id_new().text, (int)getpid());
    struct stat info = {0};
    int to = mkdirat(incoming, draft.text, 0777) == 0
                 ? openat(incoming, draft.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    int status = to < 0 || fstat(to, &info) != 0
                     ? ge_fail_errno(err, GE_ERR_CREATE, "cannot write to the spool's incoming/")
                     : fill_folder(job->in, is_folder, ini, to, err);
    if (!status && deliver(incoming, draft.text, is_folder, job) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot deliver it", job->in);
    if (status)
        ge_remove(incoming, draft.text);
    else
        job->inode = info.st_ino;
    if (to >= 0)
        close(to);
    return status;
}

static bool is_at(const char *path, const struct submission *job)
{
    struct stat info;
    return lstat(GE_PATH("%s/%s", path, job->name), &info) == 0 && info.st_ino == job->inode;
}

static bool find_in(const char *root, const char *shelf, const struct submission *job,
                    struct ge_id *id)
{
    struct ge_entries entries = {0};
    bool found = false;
    ge_list(AT_FDCWD, GE_PATH("%s/%s", root, shelf), &entries);
    for (int i = entries.count - 1; !found && i >= 0; i--) {
        found = ge_is_id(entries.name[i]) &&
                is_at(GE_PATH("%s/%s/%s", root, shelf, entries.name[i]), job);
        snprintf(id->text, sizeof id->text, "%s", entries.name[i]);
    }
    ge_entries_free(&entries);
    return found;
}

/* The report that names the job names its result too. */
static void print_result(const char *root, const struct submission *job, const struct ge_id *id)
{
    enum { GAPS_ALLOWED = 100 }; /* results may have been taken away */
    for (int number = 1, gaps = 0; gaps < GAPS_ALLOWED; number++) {
        json_t *report =
            json_load_file(GE_PATH("%s/output/%.*s%s.json", root, ge_stem_length(job->name),
                                   job->name, number > 1 ? GE_PATH(".%d", number) : ""),
                           0, NULL);
        const char *its_id, *result;
        bool found =
            json_unpack(report, "{ss s{ss}}", "job", &its_id, "output", "name", &result) == 0 &&
            strcmp(its_id, id->text) == 0;
        if (found)
            ge_say("%s/output/%s", root, result);
        gaps += !report;
        json_decref(report);
        if (found)
            return;
    }
    ge_say("%s: done as job %s", job->in, id->text);
}

static int await(const char *root, const struct submission *job, struct ge_error *err)
{
    struct ge_id id;
    while (is_at(GE_PATH("%s/incoming", root), job) || find_in(root, "work", job, &id)) {
        ge_sleep(0.05);
        ge_exit_if_interrupted();
    }
    struct ge_failure failure;
    if (find_in(root, "failed", job, &id) && ge_archive_failure(root, id.text, &failure))
        return ge_fail(err, GE_ERR_SCENE, "%s: failed, and kept in failed/%s: %s", job->in, id.text,
                       failure.cause);
    if (!find_in(root, "done", job, &id))
        return ge_fail(err, GE_ERR_NOINPUT,
                       "%s: it has left incoming/, but is in neither done/ "
                       "nor failed/; see the daemon's log",
                       job->in);
    print_result(root, job, &id);
    return 0;
}

/* Returns the last failure, having logged the others. */
static int await_all(const char *root, const struct submission *jobs, int count,
                     struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < count; i++) {
        struct ge_error cause;
        if (await(root, &jobs[i], &cause) == 0)
            continue;
        if (status)
            ge_log(GE_LOG_ERROR, "%s", err->text);
        *err = cause;
        status = (int)cause.status;
    }
    return status;
}

/* Catches a mistake before any scene is copied. The daemon's own defaults are not known here. */
static int check_ini(const char *path, const char *root, struct ge_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    struct ge_config *config = ge_config_new(NULL);
    struct ge_recipe recipe;
    int status = config ? ge_config_read(config, fd, path, GE_TRUST_JOB, err) : ge_fail_memory(err);
    struct ge_catalog catalog = {0};
    if (!status)
        status = ge_client_catalog(root, &catalog, err);
    if (!status)
        status = ge_recipe_bind_from(catalog.stages, config, &recipe, err);
    ge_catalog_close(&catalog);
    ge_config_free(config);
    close(fd);
    return status;
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_scene_name(const char *name)
{
    return ge_role_of(name) == GE_ROLE_SCENE || ge_role_of(name) == GE_ROLE_UNKNOWN;
}

/* A shell's scene.* names the sidecars too, which travel with their scene anyway. */
static bool travels_with_another(const struct ge_options *options, const char *path)
{
    const char *name = name_of(path);
    if (ge_role_of(name) != GE_ROLE_COMPANION)
        return false;
    for (int i = 0; i < options->operands; i++) {
        const char *other = options->operand[i], *scene = name_of(other);
        if (scene - other == name - path && strncmp(other, path, (size_t)(name - path)) == 0 &&
            is_scene_name(scene) && ge_is_companion_of(name, scene))
            return true;
    }
    return false;
}

static int check_name(const char *path, struct ge_error *err)
{
    const char *name = name_of(path);
    if (is_scene_name(name) || ge_exists(AT_FDCWD, GE_PATH("%s/", path)))
        return 0;
    if (ge_is_sidecar(name) || ge_has_suffix(name, ".ini"))
        return ge_fail(err, GE_ERR_SCENE, "%s: is no scene; name the one that it belongs to", path);
    return ge_fail(err, GE_ERR_SCENE, "%s: the spool takes no scene by such a name; rename it",
                   path);
}

/* The daemon would wait long for the rest of a cut-off scene. All else is for it to judge. */
static int check_input(const char *path, struct ge_error *err)
{
    if (access(path, R_OK) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    if (check_name(path, err) != 0)
        return (int)err->status;
    struct ge_source *source;
    struct ge_warnings warnings = {0};
    int status = ge_source_open(&source, path, &(struct ge_input_settings){0}, GE_OPEN_NO_SIDECARS,
                                &warnings, err);
    if (!status)
        ge_source_close(source);
    return status == GE_ERR_TRUNCATED ? status : 0;
}

static int submit_all(const struct ge_invocation *call, const char *root, struct submission *jobs,
                      int count, struct ge_error *err)
{
    struct ge_path path = ge_path_of("%s/incoming", root);
    int incoming = ge_make_folders(path.text) == 0 ? ge_open_below(path.text, "") : -1, status = 0;
    if (incoming < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot open it", path.text);
    interrupt = ge_catch_interrupts();
    umask(umask(0) & 0007); /* the daemon gets at the folder through its group */
    for (int i = 0; !status && i < count; i++) {
        status = submit_one(incoming, call->options.file, &jobs[i], err);
        if (!status && !ge_flag_given(call, "wait"))
            ge_say("%s: queued as %s", jobs[i].in, jobs[i].name);
    }
    close(incoming);
    ge_exit_if_interrupted();
    if (!status && !ge_spool_has_daemon(root))
        ge_log(GE_LOG_NOTICE, "gpuenhd is not running on %s; it will begin when it starts", root);
    return status;
}

static int submit(const struct ge_invocation *call, struct ge_error *err)
{
    const struct ge_options *options = &call->options;
    struct ge_path root;
    int status = ge_client_spool(call, &root, err);
    if (!status && options->file)
        status = check_ini(options->file, root.text, err);
    if (status)
        return status;
    struct submission *jobs = calloc((size_t)options->operands, sizeof *jobs);
    if (!jobs)
        return ge_fail_memory(err);
    int count = 0;
    for (int i = 0; !status && i < options->operands; i++) {
        if (travels_with_another(options, options->operand[i]))
            continue;
        jobs[count++].in = options->operand[i];
        status = check_input(options->operand[i], err);
    }
    if (!status)
        status = submit_all(call, root.text, jobs, count, err);
    if (!status && ge_flag_given(call, "wait"))
        status = await_all(root.text, jobs, count, err);
    free(jobs);
    return status;
}

static const struct ge_flag flags[] = {
    GE_FLAG_CONFIG,
    GE_FLAG_SPOOL,
    {"wait", 'w', NULL, "wait for the results, and print their paths"},
    {0},
};

const struct ge_command ge_command_submit = {
    .name = "submit",
    .operands = "IN...",
    .least = 1,
    .most = GE_ANY_NUMBER,
    .summary = "hand scenes to the daemon",
    .details = "Each IN is copied with its sidecars and becomes a job. A folder is one job, whose\n"
               "bands input.files names. Without -c, NAME.ini beside a scene is used.\n\n"
               "Examples:\n"
               "  gpuenh submit *.tif -c sharpen.ini\n"
               "  gpuenh submit LC08_L1TP_044034/ -c landsat.ini --wait\n",
    .flags = flags,
    .run = submit,
};
