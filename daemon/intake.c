/* Decides whether a delivery has wholly arrived, before the claim and again after it. */
#include "daemon/attempt.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "spool/job_folder.h"
#include "spool/late.h"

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
    if (is_claimed(attempt) || ge_delivery_is_surely_job(&attempt->journal.delivery))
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

static int settle_again(struct ge_attempt *attempt, const struct ge_file_stats *stats)
{
    attempt->ticket->stamp = stats->stamp;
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

/* Waits for the rest until the time is up, and then fails the job. */
static int await_or_doom(struct ge_attempt *attempt)
{
    return has_time_left(attempt) ? await_the_rest(attempt) : ge_attempt_doom(attempt);
}

/* Returns 0 also if the job is doomed. */
static int weigh_problems(struct ge_attempt *attempt, const struct ge_file_stats *stats,
                          const struct ge_file_problems *problems)
{
    struct ge_error *err = &attempt->err;
    double settle = attempt->spool->settle;
    double left = time_left(attempt, is_claimed(attempt) ? INFINITY : SETTLES_WHILE_OPEN * settle);
    if (*problems->writing && (left > 0 || is_claimed(attempt))) {
        ge_error_set(err, GE_ERR_TRUNCATED, "%s is still open for writing%s", problems->writing,
                     left > 0 ? "" : "; close it, then gpuenh retry");
        return left > 0 ? ge_attempt_postpone(attempt, fmin(left, settle))
                        : ge_attempt_doom(attempt);
    }
    /* A remote writer cannot be seen. But the scene is of use without its sidecar. */
    if (*problems->empty && !stats->ready && !is_claimed(attempt) && left > 0) {
        ge_error_set(err, GE_ERR_TRUNCATED, "%s is still empty", problems->empty);
        return ge_attempt_postpone(attempt, left);
    }
    return ge_file_problems_check(problems, stats->ready, err) ? await_or_doom(attempt) : 0;
}

/* With such a companion the result could be wrong, and so it could without. */
static int check_companions(struct ge_attempt *attempt, int folder)
{
    struct ge_delivery delivery = attempt->journal.delivery;
    delivery.appeared = attempt->appeared;
    double settle = attempt->spool->settle;
    struct ge_path name;
    bool late =
        delivery.is_job && ge_job_folder_has_late(attempt->root, folder, &delivery, settle, &name);
    for (int i = 1; !late && i < delivery.count; i++) {
        name = ge_path_of("%s", delivery.member[i].name);
        late =
            ge_affects_result(name.text) && ge_is_late(attempt->root, folder, &delivery, i, settle);
    }
    if (!late)
        return 0;
    return ge_fail(
        &attempt->err, GE_ERR_SETTING,
        "%s came well before the rest of %s, and may be an earlier one's; if so, take it "
        "away, then gpuenh retry",
        name.text, scene_name(attempt));
}

static bool has_globs(const struct ge_names *files)
{
    for (int i = 0; i < files->count; i++)
        if (strpbrk(files->at[i], "*?["))
            return true;
    return false;
}

/* A .msk is a TIFF too, and may be as far from whole as its scene. */
static int check_mask(struct ge_attempt *attempt, unsigned flags)
{
    const char *name = ge_delivery_find(&attempt->journal.delivery, ".msk");
    if (!name)
        return 0;
    struct ge_source *mask;
    struct ge_warnings ignored = {0};
    int status = ge_source_open(&mask, GE_PATH("%s%s", folder_path(attempt, false).text, name),
                                &(struct ge_input_settings){0}, flags, &ignored, &attempt->err);
    ge_source_close(mask);
    return status == GE_ERR_TRUNCATED ? status : 0;
}

static int open_source(struct ge_attempt *attempt, int folder, struct ge_opened *opened)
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
    if (has_globs(&input->files) && !opened->stats.ready && !is_claimed(attempt)) {
        ge_error_set(err, GE_ERR_TRUNCATED,
                     "input.files has globs, so it needs a file named ready");
        return ge_attempt_postpone(attempt, INFINITY);
    }
    opened->path =
        ge_path_of("%s%s", folder_path(attempt, is_claimed(attempt)).text, scene_name(attempt));
    struct ge_path scene = {""};
    if (delivery->is_job && !input->files.count)
        status = ge_find_only_scene(folder, scene_name(attempt), &scene, &attempt->warnings, err);
    /* Looking for sidecars would list all of incoming/, but a job folder is small. */
    bool sidecars = is_claimed(attempt) || delivery->is_job;
    unsigned flags = GE_OPEN_CONFINED | (sidecars ? 0 : GE_OPEN_NO_SIDECARS) |
                     (opened->stats.ready ? 0 : GE_OPEN_NO_HOLES);
    if (!status && !sidecars)
        status = check_mask(attempt, flags);
    return status ? status
                  : ge_source_open_below(&opened->source, opened->path.text,
                                         *scene.text ? scene.text : NULL, input, flags,
                                         &attempt->warnings, err);
}

/* Whether a file with an unknown extension opens as a scene, but for what was never written. */
static bool is_hollow_scene(const struct ge_opened *opened)
{
    struct ge_source *source;
    struct ge_warnings ignored = {0};
    struct ge_error err;
    int status = ge_source_open(&source, opened->path.text, &(struct ge_input_settings){0},
                                GE_OPEN_CONFINED | GE_OPEN_NO_SIDECARS, &ignored, &err);
    ge_source_close(source);
    return !status;
}

/* Errors that more bytes could cure. */
static bool may_be_incomplete(const struct ge_attempt *attempt, int status,
                              const struct ge_opened *opened,
                              const struct ge_file_problems *problems)
{
    if (!ge_delivery_is_surely_job(&attempt->journal.delivery))
        return status == GE_ERR_TRUNCATED && is_hollow_scene(opened);
    return status == GE_ERR_TRUNCATED || (status == GE_ERR_SCENE && *problems->zeroed) ||
           (status == GE_ERR_NOINPUT && attempt->journal.delivery.is_job);
}

static int open_in(struct ge_attempt *attempt, int folder, struct ge_opened *opened)
{
    struct ge_file_problems problems;
    if (ge_delivery_stat(&attempt->journal.delivery, folder, &opened->stats, &problems) != 0)
        return fail_to_look(attempt);
    if (opened->stats.stamp != attempt->ticket->stamp)
        return settle_again(attempt, &opened->stats);
    if (*problems.irregular) {
        ge_error_set(&attempt->err, GE_ERR_SCENE,
                     "%s: links, FIFOs and devices are refused; deliver the file itself",
                     problems.irregular);
        return refuse(attempt);
    }
    int status = weigh_problems(attempt, &opened->stats, &problems);
    if (status || attempt->journal.failure.data)
        return status;
    status = open_source(attempt, folder, opened);
    if (status)
        opened->source = NULL;
    if (!status)
        return !is_claimed(attempt) && check_companions(attempt, folder) ? ge_attempt_doom(attempt)
                                                                         : 0;
    if (status == GE_ERR_NOMEM || attempt->delay > 0)
        return status;
    /* The error may be only the trace of a writer. */
    int changed = ge_intake_confirm(attempt, opened);
    if (changed || attempt->journal.failure.data)
        return changed;
    if (*problems.forbidden) {
        ge_error_set(&attempt->err, GE_ERR_SCENE,
                     "%s: gpuenhd may not read it; chmod g+r, then gpuenh retry",
                     problems.forbidden);
        return refuse(attempt);
    }
    return may_be_incomplete(attempt, status, opened, &problems) ? await_or_doom(attempt)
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
    struct ge_file_stats stats;
    int status = ge_delivery_stat(&attempt->journal.delivery, folder, &stats, NULL) != 0
                     ? fail_to_look(attempt)
                 : stats.strict_stamp != opened->stats.strict_stamp ? settle_again(attempt, &stats)
                                                                    : 0;
    close(folder);
    return status;
}
