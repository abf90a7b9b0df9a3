/* gpuenh submit: builds a job folder out of sight, and delivers it with one rename. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/publish.h"
#include "base/system.h"
#include "base/url.h"
#include "config/presets.h"
#include "io/names.h"
#include "spool/archive.h"
#include "tools/commands/client.h"
#include "tools/commands/job_copy.h"
#include "tools/terminal.h"

struct submission {
    const char *in;
    char name[NAME_MAX + 1]; /* in incoming/ */
    ino_t inode;             /* of the job folder, by which it is followed */
};

/* A name that is still in incoming/ gets a number, as its result would. */
static int deliver(int incoming, const char *draft, bool is_folder, struct submission *job)
{
    struct ge_path real;
    const char *name =
        ge_base_name(is_folder && realpath(job->in, real.text) ? real.text : job->in);
    int stem = is_folder && ge_file_kind_of(name) != GE_FILE_JOB ? (int)strlen(name)
                                                                 : ge_stem_length(name);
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

static int submit_one(int incoming, const struct ge_job_copy *copy, struct submission *job,
                      struct ge_error *err)
{
    bool is_folder = ge_exists(AT_FDCWD, GE_PATH("%s/", job->in));
    struct ge_path draft = ge_path_of(GE_DRAFT_PREFIX "%s-%d", ge_id_new().text, (int)getpid());
    struct stat info = {0};
    int to = mkdirat(incoming, draft.text, 0777) == 0
                 ? openat(incoming, draft.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    int status = to < 0 || fstat(to, &info) != 0
                     ? ge_fail_errno(err, GE_ERR_CREATE, "cannot write to the spool's incoming/")
                     : ge_job_copy_fill(copy, job->in, is_folder, to, err);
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

static bool find_in(const char *root, const char *folder, const struct submission *job,
                    struct ge_id *id)
{
    struct ge_entries entries = {0};
    bool found = false;
    ge_list(AT_FDCWD, GE_PATH("%s/%s", root, folder), &entries);
    for (int i = entries.count - 1; !found && i >= 0; i--) {
        found = ge_is_id(entries.name[i]) &&
                is_at(GE_PATH("%s/%s/%s", root, folder, entries.name[i]), job);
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

static bool is_scene_name(const char *name)
{
    enum ge_file_kind kind = ge_file_kind_of(name);
    return kind == GE_FILE_SCENE || kind == GE_FILE_ARCHIVE || kind == GE_FILE_UNKNOWN;
}

/* A shell's scene.* names the sidecars too, which travel with their scene anyway. */
static bool travels_with_another(const struct ge_options *options, const char *path)
{
    const char *name = ge_base_name(path);
    if (ge_file_kind_of(name) == GE_FILE_SCENE)
        return false;
    for (int i = 0; i < options->operands; i++) {
        const char *other = options->operand[i], *scene = ge_base_name(other);
        if (scene - other == name - path && strncmp(other, path, (size_t)(name - path)) == 0 &&
            is_scene_name(scene) && ge_is_companion_of(name, scene))
            return true;
    }
    return false;
}

/* Likewise, *.tif names the masks. */
static bool is_anothers_mask(const struct ge_options *options, const struct ge_job_copy *copy,
                             const char *path)
{
    if (!ge_job_copy_is_mask(copy, path))
        return false;
    for (int i = 0; i < options->operands; i++)
        if (!ge_job_copy_is_mask(copy, options->operand[i]))
            return true;
    return false;
}

static int check_name(const char *path, struct ge_error *err)
{
    const char *name = ge_base_name(path);
    if (is_scene_name(name) || ge_exists(AT_FDCWD, GE_PATH("%s/", path)))
        return 0;
    if (ge_is_sidecar(name) || ge_has_suffix(name, ".ini"))
        return ge_fail(err, GE_ERR_SCENE, "%s: is no scene; name the one that it belongs to", path);
    return ge_fail(err, GE_ERR_SCENE, "%s: the spool takes no scene by such a name; rename it",
                   path);
}

static int check_input(const struct ge_job_copy *copy, const char *path, struct ge_error *err)
{
    if (access(path, R_OK) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    return check_name(path, err) ? (int)err->status : ge_job_copy_check(copy, path, err);
}

static int submit_all(const struct ge_invocation *call, struct ge_job_copy *copy, const char *root,
                      struct submission *jobs, int count, struct ge_error *err)
{
    struct ge_path path = ge_path_of("%s/incoming", root);
    int incoming = ge_make_folders(path.text) == 0 ? ge_open_below(path.text, "") : -1, status = 0;
    if (incoming < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot open it", path.text);
    copy->interrupt = ge_catch_interrupts(); /* so that no half-made copy is left */
    signal(SIGIO, SIG_IGN);
    umask(umask(0) & 0007); /* the daemon gets at the folder through its group */
    for (int i = 0; !status && i < count; i++) {
        status = submit_one(incoming, copy, &jobs[i], err);
        if (!status && !ge_flag_given(call, "wait"))
            ge_say("%s: queued as %s", jobs[i].in, jobs[i].name);
    }
    close(incoming);
    ge_exit_if_interrupted();
    if (!status && !ge_spool_has_daemon(root))
        ge_log(GE_LOG_NOTICE, "gpuenhd is not running on %s; it will begin when it starts", root);
    return status;
}

static int read_preset(const struct ge_options *options, const char **preset, struct ge_error *err)
{
    const char *text;
    *preset = ge_options_given(options, "preset");
    if (*preset && options->file)
        return ge_fail(err, GE_ERR_USAGE,
                       "give -c or --preset; the file can name a preset under [job]");
    return *preset ? ge_preset_find(*preset, &text, err) : 0;
}

static int submit(const struct ge_invocation *call, struct ge_error *err)
{
    const struct ge_options *options = &call->options;
    struct ge_path root;
    struct ge_job_copy copy = {
        .spool = root.text, .ini = options->file, .holes_are_zeros = ge_flag_given(call, "ready")};
    int status = read_preset(options, &copy.preset, err);
    if (!status)
        status = ge_client_spool(call, &root, err);
    if (!status && options->file)
        status = ge_client_check_job_file(root.text, options->file, err);
    if (status)
        return status;
    struct ge_path mask = ge_client_daemon_mask(root.text);
    copy.mask = mask.text;
    struct submission *jobs = calloc((size_t)options->operands, sizeof *jobs);
    if (!jobs)
        return ge_fail_memory(err);
    int count = 0;
    for (int i = 0; !status && i < options->operands; i++) {
        if (travels_with_another(options, options->operand[i]) ||
            is_anothers_mask(options, &copy, options->operand[i]))
            continue;
        jobs[count++].in = options->operand[i];
        status = ge_is_url(options->operand[i])
                     ? ge_fail(err, GE_ERR_USAGE,
                               "%s: the spool takes only local files; use gpuenh run or batch",
                               ge_shown_path(options->operand[i]).text)
                     : check_input(&copy, options->operand[i], err);
    }
    if (!status)
        status = submit_all(call, &copy, root.text, jobs, count, err);
    if (!status && ge_flag_given(call, "wait"))
        status = await_all(root.text, jobs, count, err);
    free(jobs);
    return status;
}

static const struct ge_flag flags[] = {
    {"ready", 0, NULL, "vouch that the files are whole, even with holes"},
    {"wait", 'w', NULL, "wait for the results, and print their paths"},
    {0},
};

const struct ge_command ge_command_submit = {
    .name = "submit",
    .operands = "IN...",
    .least = 1,
    .most = GE_ANY_NUMBER,
    .summary = "hand scenes to the daemon",
    .details =
        "Each IN is copied with its sidecars and becomes a job. A folder is one job, whose\n"
        "bands input.files names. Without -c or --preset, NAME.ini beside a scene is used.\n\n"
        "Examples:\n"
        "  gpuenh submit *.tif --preset basemap\n"
        "  gpuenh submit LC08_L1TP_044034/ -c landsat.ini --wait\n",
    .options = GE_OPTION_CONFIG | GE_OPTION_PRESET | GE_OPTION_SPOOL,
    .flags = flags,
    .run = submit,
};
