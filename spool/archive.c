#include "spool/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/date.h"
#include "base/json.h"
#include "base/log.h"
#include "base/system.h"

enum { FAILURES_SHOWN = 10 };

static int write_origin(const char *path, const struct ge_journal *journal, struct ge_error *err)
{
    struct ge_journal origin = {0};
    int status = ge_journal_begin(&origin, path, GE_PHASE_CLAIMED, &journal->delivery,
                                  journal->stamp, &(struct ge_defaults){0}, NULL, err);
    if (!status)
        status = ge_journal_sync(&origin, err);
    ge_journal_free(&origin);
    return status;
}

static int write_failure(const char *work, const struct ge_journal *journal, struct ge_error *err)
{
    char line[4096];
    ge_printable(line, sizeof line - 1, journal->failure.data);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (ge_make_folders(work) != 0 ||
        ge_write_file(GE_PATH("%s/" GE_ERROR_FILE, work), line, length) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write " GE_ERROR_FILE, work);
    int status = write_origin(GE_PATH("%s/" GE_ORIGIN_FILE, work), journal, err);
    if (!status && ge_sync_path(work) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot sync", work);
    return status;
}

int ge_archive_job(const char *root, const char *id, const struct ge_journal *journal,
                   struct ge_error *err)
{
    struct ge_path work = ge_path_of("%s/work/%s", root, id);
    struct ge_path archive = ge_path_of("%s/%s", root, journal->failure.data ? "failed" : "done");
    struct ge_path target = ge_path_of("%s/%s", archive.text, id);
    if (journal->failure.data && !ge_exists(AT_FDCWD, target.text)) {
        int status = write_failure(work.text, journal, err);
        if (status)
            return status;
    }
    utimensat(AT_FDCWD, work.text, NULL, 0); /* keep_done counts from here */
    if (ge_make_folders(archive.text) != 0 ||
        (ge_move(AT_FDCWD, work.text, AT_FDCWD, target.text) != 0 &&
         (ge_exists(AT_FDCWD, work.text) || errno != ENOENT)) ||
        ge_sync_path(archive.text) != 0 || ge_sync_path(GE_PATH("%s/work", root)) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot move the originals there",
                             archive.text);
    return 0;
}

int ge_archive_retry(const char *root, const char *id, struct ge_error *err)
{
    struct ge_path failed = ge_path_of("%s/failed/%s", root, id);
    /* A crash can leave the journal of a job that is already in failed/. */
    struct ge_journal old = {0};
    bool stale = ge_journal_load(&old, GE_PATH("%s/work/%s.journal", root, id), err) == 0 &&
                 old.failure.data;
    bool blocked = stale && ge_remove(AT_FDCWD, old.path.text) != 0;
    ge_journal_free(&old);
    if (blocked || ge_move(AT_FDCWD, failed.text, AT_FDCWD, GE_PATH("%s/work/%s", root, id)) != 0 ||
        ge_sync_path(GE_PATH("%s/work", root)) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot move it to work/", failed.text);
    utimensat(AT_FDCWD, GE_PATH("%s/cancel", root), NULL, 0); /* wakes the scanner */
    return 0;
}

bool ge_archive_failure(const char *root, const char *id, struct ge_failure *failure)
{
    struct ge_path folder = ge_path_of("%s/failed/%s", root, id);
    struct ge_journal origin = {0};
    struct ge_text cause = {0};
    struct ge_error err;
    struct stat info;
    bool known = ge_is_id(id) && stat(folder.text, &info) == 0 &&
                 ge_journal_load(&origin, GE_PATH("%s/" GE_ORIGIN_FILE, folder.text), &err) == 0 &&
                 origin.phase != GE_PHASE_NONE;
    if (known) {
        ge_read_file(AT_FDCWD, GE_PATH("%s/" GE_ERROR_FILE, folder.text), GE_MIB, &cause);
        const char *text = cause.data ? cause.data : "";
        snprintf(failure->cause, sizeof failure->cause, "%.*s", (int)strcspn(text, "\n"), text);
        failure->scene = ge_journal_scene(&origin);
        failure->when = info.st_mtim.tv_sec;
    }
    free(cause.data);
    ge_journal_free(&origin);
    return known;
}

json_t *ge_archive_failures(const char *root)
{
    struct ge_entries listing = {0};
    if (ge_list(AT_FDCWD, GE_PATH("%s/failed", root), &listing) != 0 && errno == ENOMEM)
        return NULL;
    json_t *latest = json_array();
    int count = 0;
    for (int i = listing.count - 1; i >= 0; i--) {
        const char *id = listing.name[i];
        struct ge_failure failure;
        char when[24];
        count += ge_is_id(id);
        if (json_array_size(latest) < FAILURES_SHOWN && ge_archive_failure(root, id, &failure))
            latest = ge_json_append(latest, json_pack("{ss so so ss}", "job", id, "scene",
                                                      ge_json_text(failure.scene.text), "cause",
                                                      ge_json_text(failure.cause), "finished",
                                                      ge_format_time(when, failure.when)));
    }
    ge_entries_free(&listing);
    return json_pack("{si so}", "count", count, "latest", latest);
}

static bool is_older(int folder, const char *name, double days)
{
    struct stat info;
    return fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           1e-6 * (double)ge_date_microseconds() - ge_seconds_of(info.st_mtim) >= days * 86400;
}

bool ge_archive_expire(const char *root, double days, double seconds)
{
    int done = ge_open_below(GE_PATH("%s/done", root), "");
    if (done < 0)
        return true;
    struct ge_entries listing = {0};
    ge_list(done, ".", &listing);
    double end = ge_now() + seconds;
    bool through = true;
    for (int i = 0; through && i < listing.count; i++) {
        const char *name = listing.name[i];
        /* Deleting touches the folder, so its new name is what marks it if this is cut short. */
        struct ge_path expired = ge_path_of(".expired-%s", name);
        if (ge_is_id(name) && is_older(done, name, days) &&
            ge_move(done, name, done, expired.text) == 0)
            name = expired.text;
        if (strncmp(name, ".expired-", strlen(".expired-")) != 0)
            continue;
        if (ge_remove(done, name) == 0)
            through = ge_now() < end;
        else if (name == expired.text)
            ge_log(GE_LOG_WARNING, "%s/done/%s: cannot delete: %m", root, name);
    }
    ge_entries_free(&listing);
    close(done);
    return through;
}
