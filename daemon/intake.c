/* Decides whether a delivery has wholly arrived, before the claim and again after it. */
#include "daemon/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

/* A file that is still open is claimed after this many times spool.settle, and then waits in
 * work/, where its writer can go on. */
enum { SETTLES_WHILE_OPEN = 10 };

static bool is_claimed(const struct ge_attempt *attempt)
{
    return attempt->journal.phase >= GE_PHASE_CLAIMED;
}

static const char *scene_name(const struct ge_attempt *attempt)
{
    return attempt->journal.delivery.member[0].name;
}

static struct ge_path folder_path(const struct ge_attempt *attempt, bool claimed)
{
    return claimed ? ge_path_of("%s/", attempt->work.text)
                   : ge_path_of("%s/incoming/%s", attempt->root, attempt->journal.delivery.folder);
}

int ge_intake_folder(const struct ge_attempt *attempt, bool claimed)
{
    return claimed ? ge_open_below(attempt->work.text, "")
                   : ge_open_below(GE_PATH("%s/incoming", attempt->root),
                                   attempt->journal.delivery.folder);
}

void ge_intake_shorten(const struct ge_attempt *attempt, char *text)
{
    if (!attempt->journal.delivery.folder)
        return;
    struct ge_path folder = folder_path(attempt, is_claimed(attempt));
    size_t length = strlen(folder.text);
    for (char *at = text; (at = strstr(at, folder.text));)
        memmove(at, at + length, strlen(at + length) + 1);
}

/* Only its content can make a file with an unknown extension a job. */
static int refuse(struct ge_attempt *attempt)
{
    if (is_claimed(attempt) || ge_role_of(scene_name(attempt)) != GE_ROLE_UNKNOWN)
        return ge_attempt_doom(attempt);
    attempt->stray = true;
    return attempt->err.status == GE_ERR_SETTING
               ? GE_ERR_SETTING
               : ge_fail(&attempt->err, GE_ERR_SCENE, "it is no scene that can be read");
}

static int fail_to_look(struct ge_attempt *attempt)
{
    if (errno != ENOENT && errno != ENOTDIR)
        return ge_fail_errno(&attempt->err, GE_ERR_IO, "%s: cannot examine", scene_name(attempt));
    ge_error_set(&attempt->err, GE_ERR_NOINPUT, "%s: it has vanished; deliver it again",
                 scene_name(attempt));
    return is_claimed(attempt) ? ge_attempt_doom(attempt) : GE_ERR_NOINPUT;
}

static int settle_again(struct ge_attempt *attempt, const struct ge_look *look)
{
    attempt->ticket->stamp = look->stamp;
    attempt->ticket->since = ge_now();
    ge_error_set(&attempt->err, GE_ERR_TRUNCATED, "it changed%s, and must settle again",
                 is_claimed(attempt) ? " after it was claimed" : "");
    return ge_attempt_postpone(attempt, attempt->spool->settle);
}

static double time_left(const struct ge_attempt *attempt, double limit)
{
    return fmin(limit, attempt->spool->incomplete_timeout) - (ge_now() - attempt->ticket->since);
}

/* Whether the delivery may yet become complete. One that was claimed as it is has had its time. */
static bool has_time_left(const struct ge_attempt *attempt)
{
    return time_left(attempt, INFINITY) > 0 &&
           !(is_claimed(attempt) && attempt->ticket->stamp == attempt->journal.stamp);
}
static int await_the_rest(struct ge_attempt *attempt)
{
    double left = time_left(attempt, INFINITY);
    /* The scanner notices changes only in incoming/. */
    return ge_attempt_postpone(
        attempt, is_claimed(attempt) ? fmin(left, attempt->spool->scan_interval) : left);
}

static int weigh_doubts(struct ge_attempt *attempt, const struct ge_look *look,
                        const struct ge_doubts *doubts)
{
    double settle = attempt->spool->settle;
    double left = time_left(attempt, is_claimed(attempt) ? INFINITY : SETTLES_WHILE_OPEN * settle);
    if (*doubts->writing && left > 0) {
        ge_error_set(&attempt->err, GE_ERR_TRUNCATED, "%s is still open for writing",
                     doubts->writing);
        return ge_attempt_postpone(attempt, fmin(left, settle));
    }
    if (!*doubts->hollow || look->ready)
        return 0;
    if (has_time_left(attempt)) {
        ge_error_set(&attempt->err, GE_ERR_TRUNCATED, "%s: its end has never been written",
                     doubts->hollow);
        return await_the_rest(attempt);
    }
    ge_warn(&attempt->warnings, "%s: its end was never written, and reads as zeros",
            doubts->hollow);
    return 0;
}

static bool has_globs(const struct ge_names *files)
{
    for (int i = 0; i < files->count; i++)
        if (strpbrk(files->at[i], "*?["))
            return true;
    return false;
}

/* A job folder without input.files holds one scene. */
static int find_only_scene(struct ge_attempt *attempt, int folder, struct ge_path *path)
{
    const char *job = scene_name(attempt);
    struct ge_entries listing = {0};
    if (ge_list(folder, job, &listing) != 0)
        return ge_fail_errno(&attempt->err, GE_ERR_IO, "%s: cannot list", job);
    int found = 0;
    struct ge_path scene;
    for (int pass = 0; pass < 2 && !found; pass++)
        for (int i = 0; i < listing.count; i++)
            if (ge_role_of(listing.name[i]) == (pass ? GE_ROLE_UNKNOWN : GE_ROLE_SCENE) &&
                strcasecmp(listing.name[i], "ready") != 0 && !found++)
                scene = ge_path_of("%s/%s", path->text, listing.name[i]);
    ge_entries_free(&listing);
    if (found == 0)
        return ge_fail(&attempt->err, GE_ERR_NOINPUT, "%s: holds no scene; add one", job);
    if (found > 1)
        return ge_fail(&attempt->err, GE_ERR_SETTING,
                       "%s: holds %d scenes; list the bands in input.files", job, found);
    *path = scene;
    return 0;
}

static int open_source(struct ge_attempt *attempt, int folder, bool patient,
                       struct ge_opened *opened)
{
    const struct ge_delivery *delivery = &attempt->journal.delivery;
    struct ge_error *err = &attempt->err;
    int status = ge_job_setup_load(&opened->setup, attempt->setup, &attempt->journal.defaults,
                                   delivery, folder, err);
    if (status)
        return status;
    const struct ge_input_settings *input = &opened->setup.recipe.settings.input;
    if (input->files.count && !delivery->is_job)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: input.files needs a job folder; put the files and job.ini in NAME.job/",
                       scene_name(attempt));
    if (has_globs(&input->files) && !opened->look.ready && !is_claimed(attempt)) {
        ge_error_set(err, GE_ERR_TRUNCATED,
                     "input.files has globs, so it needs a file named ready");
        return ge_attempt_postpone(attempt, INFINITY);
    }
    opened->path =
        ge_path_of("%s%s", folder_path(attempt, is_claimed(attempt)).text, scene_name(attempt));
    if (delivery->is_job && !input->files.count)
        status = find_only_scene(attempt, folder, &opened->path);
    unsigned flags = GE_OPEN_CONFINED | (is_claimed(attempt) ? 0 : GE_OPEN_NO_SIDECARS) |
                     (patient && !opened->look.ready ? GE_OPEN_NO_HOLES : 0);
    return status ? status
                  : ge_source_open(&opened->source, opened->path.text, input, flags,
                                   &attempt->warnings, err);
}

/* Errors that more bytes could cure. */
static bool may_be_incomplete(const struct ge_attempt *attempt, int status,
                              const struct ge_doubts *doubts)
{
    if (ge_role_of(scene_name(attempt)) == GE_ROLE_UNKNOWN)
        return false;
    return status == GE_ERR_TRUNCATED || (status == GE_ERR_SCENE && *doubts->blank) ||
           (status == GE_ERR_NOINPUT && attempt->journal.delivery.is_job);
}

static int open_in(struct ge_attempt *attempt, int folder, struct ge_opened *opened)
{
    struct ge_doubts doubts;
    if (ge_delivery_look(&attempt->journal.delivery, folder, &opened->look, &doubts) != 0)
        return fail_to_look(attempt);
    if (opened->look.stamp != attempt->ticket->stamp)
        return settle_again(attempt, &opened->look);
    if (*doubts.irregular) {
        ge_error_set(&attempt->err, GE_ERR_SCENE,
                     "%s: links, FIFOs and devices are refused; deliver the file itself",
                     doubts.irregular);
        return refuse(attempt);
    }
    int status = weigh_doubts(attempt, &opened->look, &doubts);
    if (status)
        return status;
    bool patient = has_time_left(attempt);
    status = open_source(attempt, folder, patient, opened);
    if (status)
        opened->source = NULL;
    if (!status || status == GE_ERR_NOMEM || attempt->delay > 0)
        return status;
    /* The error may be only the trace of a writer. */
    int changed = ge_intake_confirm(attempt, opened);
    if (changed || attempt->journal.failure.data)
        return changed;
    if (*doubts.forbidden) {
        ge_error_set(&attempt->err, GE_ERR_SCENE,
                     "%s: gpuenhd may not read it; chmod g+r, then gpuenh retry", doubts.forbidden);
        return refuse(attempt);
    }
    return patient && may_be_incomplete(attempt, status, &doubts) ? await_the_rest(attempt)
                                                                  : refuse(attempt);
}

int ge_intake_open(struct ge_attempt *attempt, struct ge_opened *opened)
{
    if (!attempt->journal.reading &&
        ge_journal_add(&attempt->journal, GE_EVENT_START, NULL, &attempt->err) != 0)
        return (int)attempt->err.status;
    int folder = ge_intake_folder(attempt, is_claimed(attempt));
    if (folder < 0)
        return fail_to_look(attempt);
    int status = open_in(attempt, folder, opened);
    close(folder);
    return status;
}

void ge_intake_close(struct ge_opened *opened)
{
    if (opened->source)
        ge_source_close(opened->source);
    ge_config_free(opened->setup.config);
}

int ge_intake_confirm(struct ge_attempt *attempt, const struct ge_opened *opened)
{
    int folder = ge_intake_folder(attempt, is_claimed(attempt));
    if (folder < 0)
        return fail_to_look(attempt);
    struct ge_look look;
    int status = ge_delivery_look(&attempt->journal.delivery, folder, &look, NULL) != 0
                     ? fail_to_look(attempt)
                 : look.strict != opened->look.strict ? settle_again(attempt, &look)
                                                      : 0;
    close(folder);
    return status;
}
