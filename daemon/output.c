/* A job's files in output/: their names, where they wait, and the renames that publish them. */
#include "daemon/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "io/stale.h"

static struct ge_path output_folder(const struct ge_attempt *attempt)
{
    const char *folder = attempt->journal.delivery.folder;
    return ge_path_of("%s/output%s%.*s", attempt->root, *folder ? "/" : "",
                      (int)strlen(folder) - (*folder != '\0'), folder);
}

struct ge_path ge_output_staging(const struct ge_attempt *attempt, bool in_output)
{
    return in_output ? output_folder(attempt) : attempt->work;
}

static struct ge_path staged_path(const struct ge_attempt *attempt, enum ge_product product,
                                  bool in_output)
{
    static const char *const names[] = {"result", "preview", "report"};
    return ge_path_of("%s/.%s.%s.tmp", ge_output_staging(attempt, in_output).text, attempt->id,
                      names[product]);
}

static struct ge_path final_path(const struct ge_attempt *attempt, enum ge_product product,
                                 const char *result)
{
    int stem = ge_stem_length(result);
    const char *const endings[] = {result + stem, ".preview.png", ".json"};
    return ge_path_of("%s/%.*s%s", output_folder(attempt).text, stem, result, endings[product]);
}

static bool reserve(struct ge_ticket *ticket, const char *name)
{
    struct ge_daemon *daemon = ticket->daemon;
    bool is_free = true;
    pthread_mutex_lock(&daemon->lock);
    for (const struct ge_ticket *other = daemon->tickets; other; other = other->next)
        is_free &= other == ticket || strcmp(other->output.text, name) != 0;
    ticket->output = ge_path_of("%s", is_free ? name : "");
    pthread_mutex_unlock(&daemon->lock);
    return is_free;
}

static int fail_naming(struct ge_attempt *attempt, const char *path)
{
    if (errno == ENAMETOOLONG || errno == ENOTDIR)
        return ge_fail(&attempt->err, GE_ERR_SETTING, "%s: %m; deliver it under another name",
                       path);
    return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot write there", path);
}

static bool is_quicklook_name(const char *name)
{
    return ge_has_suffix(name, ".preview.png");
}

/* Sets `taken` if one of the three names is in the way. */
static int try_name(struct ge_attempt *attempt, const char *result, bool replace, bool *taken)
{
    *taken |= is_quicklook_name(result);
    for (int product = 0; product < GE_PRODUCTS; product++) {
        struct ge_path path = final_path(attempt, product, result);
        struct stat info;
        if (lstat(path.text, &info) == 0)
            *taken |= !replace || S_ISDIR(info.st_mode);
        else if (errno != ENOENT)
            return fail_naming(attempt, path.text);
    }
    return 0;
}

/* The operator's own output.exists = replace holds for every sender. */
static bool may_replace(const struct ge_attempt *attempt)
{
    return attempt->spool->allow_replace ||
           attempt->setup->recipe.settings.output.exists == GE_EXISTS_REPLACE;
}

static int refuse_name(struct ge_attempt *attempt, enum ge_exists exists, const char *result)
{
    const char *why = "it or its report exists; move that away, or set output.exists = number";
    if (is_quicklook_name(result))
        why = "such names are for quicklooks; deliver the scene under another";
    else if (exists == GE_EXISTS_REPLACE && !may_replace(attempt))
        why = "it or its report exists, and output.exists = replace needs spool.allow_replace in "
              "the daemon's file";
    return ge_fail(&attempt->err, GE_ERR_SETTING, "output/%s%s: %s",
                   attempt->journal.delivery.folder, result, why);
}

int ge_output_name(struct ge_attempt *attempt, const struct ge_output_settings *settings,
                   struct ge_publication *publication)
{
    const char *folder = attempt->journal.delivery.folder;
    const char *scene = attempt->journal.delivery.member[0].name;
    if (ge_make_folders(output_folder(attempt).text) != 0)
        return fail_naming(attempt, output_folder(attempt).text);
    publication->replace = settings->exists == GE_EXISTS_REPLACE && may_replace(attempt);
    for (int number = 1;; number++) {
        struct ge_path stem = ge_path_of("%.*s", ge_stem_length(scene), scene);
        if (number > 1)
            stem = ge_path_of("%s.%d", stem.text, number);
        struct ge_path result =
            ge_path_of("%s.%s", stem.text, settings->format == GE_FORMAT_PNG ? "png" : "tif");
        /* Reserving comes first, or a name could be published and released between the two. */
        bool taken = !reserve(attempt->ticket, GE_PATH("%s%s", folder, stem.text));
        if (taken && publication->replace) {
            ge_error_set(&attempt->err, GE_ERR_CREATE, "another job is writing %s", result.text);
            return ge_attempt_postpone(attempt, 1);
        }
        int status = try_name(attempt, result.text, publication->replace, &taken);
        if (status || !taken) {
            snprintf(publication->result, sizeof publication->result, "%.*s", NAME_MAX,
                     result.text);
            return status;
        }
        if (settings->exists != GE_EXISTS_NUMBER)
            return refuse_name(attempt, settings->exists, result.text);
    }
}

/* The file is born in its output folder, to inherit that folder's group and ACL. It then moves to
 * work/ID if it can, which proves that it can come back. */
int ge_output_stage(struct ge_attempt *attempt, enum ge_product product,
                    struct ge_publication *publication, int *fd)
{
    struct ge_path path = staged_path(attempt, product, true);
    *fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (*fd < 0)
        return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot write there",
                             output_folder(attempt).text);
    if (publication->staged_in_output ||
        rename(path.text, staged_path(attempt, product, false).text) == 0)
        return 0;
    publication->staged_in_output = errno == EXDEV && product == GE_RESULT;
    if (publication->staged_in_output)
        return 0;
    int status =
        ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot write there", attempt->work.text);
    close(*fd);
    return status;
}

void ge_output_discard(const struct ge_attempt *attempt)
{
    for (int product = 0; product < GE_PRODUCTS; product++) {
        unlink(staged_path(attempt, product, false).text);
        unlink(staged_path(attempt, product, true).text);
    }
}

/* The old report goes first, so that none ever describes the wrong result. */
static int clear_the_way(const struct ge_attempt *attempt)
{
    for (int product = GE_REPORT; product > GE_RESULT; product--)
        if (unlink(final_path(attempt, product, attempt->journal.publication.result).text) != 0 &&
            errno != ENOENT)
            return -1;
    return 0;
}

static void clear_sidecars(struct ge_attempt *attempt, const char *folder)
{
    const struct ge_publication *publication = &attempt->journal.publication;
    int fd = ge_open_below(folder, "");
    if (fd < 0)
        return;
    ge_clear_stale_sidecars(fd, publication->result, publication->replace, NULL,
                            &attempt->warnings);
    close(fd);
}

/* A staged file that is gone has been published. EEXIST: a stranger has taken the name. */
static int publish_product(const struct ge_attempt *attempt, enum ge_product product)
{
    const struct ge_publication *publication = &attempt->journal.publication;
    struct ge_path from = staged_path(attempt, product, publication->staged_in_output);
    struct ge_path to = final_path(attempt, product, publication->result);
    if (!ge_exists(AT_FDCWD, from.text))
        return errno == ENOENT && !(product == GE_RESULT && attempt->staged) ? 0 : -1;
    if (product == GE_RESULT && publication->replace)
        return clear_the_way(attempt) != 0 ? -1 : rename(from.text, to.text);
    if (ge_move(AT_FDCWD, from.text, AT_FDCWD, to.text) == 0)
        return 0;
    if (errno != EEXIST || product == GE_RESULT)
        return -1;
    ge_log(GE_LOG_WARNING, "%s: not written, as a file of that name has appeared", to.text);
    return unlink(from.text);
}

static bool is_missing(struct ge_path path)
{
    return !ge_exists(AT_FDCWD, path.text) && (errno == ENOENT || errno == ENOTDIR);
}

/* Files staged in output/ go wherever that folder goes. */
static bool is_lost(const struct ge_attempt *attempt)
{
    const struct ge_publication *publication = &attempt->journal.publication;
    return publication->staged_in_output && is_missing(staged_path(attempt, GE_RESULT, true)) &&
           is_missing(staged_path(attempt, GE_REPORT, true)) &&
           is_missing(final_path(attempt, GE_RESULT, publication->result));
}

static int redo(struct ge_attempt *attempt)
{
    int status = ge_journal_add(&attempt->journal, GE_EVENT_REDO, NULL, &attempt->err);
    return status ? status : ge_journal_sync(&attempt->journal, &attempt->err);
}

/* A folder that was lost before the rename looks just like one that was collected after it. */
static int give_up(struct ge_attempt *attempt)
{
    const struct ge_journal *journal = &attempt->journal;
    ge_error_set(&attempt->err, GE_ERR_IO,
                 "output/%s%s: its folder was emptied while publishing was cut short; unless the "
                 "result was collected, gpuenh retry",
                 journal->delivery.folder, journal->publication.result);
    int status = journal->failure.data ? 0 : ge_attempt_doom(attempt);
    return status ? status : redo(attempt);
}

static int fail_publishing(struct ge_attempt *attempt)
{
    return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot publish",
                         output_folder(attempt).text);
}

int ge_output_publish(struct ge_attempt *attempt)
{
    struct ge_path folder = output_folder(attempt);
    int status = ge_journal_sync(&attempt->journal, &attempt->err);
    if (status)
        return status;
    if (attempt->journal.failure.data || (!attempt->staged && is_lost(attempt)))
        return give_up(attempt);
    if (ge_make_folders(folder.text) != 0 || publish_product(attempt, GE_RESULT) != 0)
        return errno == EEXIST || errno == EXDEV || errno == EISDIR || errno == ENOTDIR ||
                       (errno == ENOENT && attempt->staged)
                   ? redo(attempt)
                   : fail_publishing(attempt);
    clear_sidecars(attempt, folder.text);
    /* The report says that the others are there, so they must be durable first. */
    if (publish_product(attempt, GE_PREVIEW) != 0 || ge_sync_path(folder.text) != 0)
        return fail_publishing(attempt);
    return ge_journal_add(&attempt->journal, GE_EVENT_PUBLISHED, NULL, &attempt->err);
}

/* Once the report is out, anybody may take the whole folder, so the journal must know by then. */
int ge_output_finish(struct ge_attempt *attempt)
{
    struct ge_path folder = output_folder(attempt);
    bool in_output = attempt->journal.publication.staged_in_output;
    int status = in_output ? ge_journal_sync(&attempt->journal, &attempt->err) : 0;
    if (status)
        return status;
    bool failed = !is_missing(staged_path(attempt, GE_REPORT, in_output)) &&
                  (ge_make_folders(folder.text) != 0 || publish_product(attempt, GE_REPORT) != 0);
    return failed || (ge_sync_path(folder.text) != 0 && errno != ENOENT) ? fail_publishing(attempt)
                                                                         : 0;
}
