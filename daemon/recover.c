#include "daemon/recover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/job_files.h"
#include "spool/disk.h"

struct recovery {
    struct ge_daemon *daemon;
    const struct ge_setup *setup;
    struct ge_path work;
    bool at_start;
    int interrupted; /* jobs that the last process was reading when it ended */
};

static struct ge_path journal_of(const struct recovery *recovery, const char *id)
{
    return ge_path_of("%s/%s.journal", recovery->work.text, id);
}

/* The operator may have mended the INI, added one, or mended a default.ini. */
static int regather(const struct recovery *recovery, int folder, const struct ge_delivery *before,
                    struct ge_delivery *delivery, struct ge_file_stats *stats, struct ge_error *err)
{
    struct ge_entries listing = {0};
    bool failed = ge_list(folder, ".", &listing) != 0 ||
                  ge_delivery_start(delivery, before->folder, before->is_job) != 0 ||
                  ge_delivery_add(delivery, before->member[0].name, false) != 0 ||
                  ge_gather_companions(delivery, &listing) != 0 ||
                  (ge_delivery_stat(delivery, folder, stats, NULL) != 0 && errno != ENOENT);
    int status = failed ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot read", recovery->work.text) : 0;
    ge_entries_free(&listing);
    return status;
}

/* Gives a folder that has come back from failed/ a new journal. */
static int readmit(const struct recovery *recovery, const char *id, struct ge_journal *journal,
                   struct ge_error *err)
{
    int folder = ge_open_below(recovery->work.text, id);
    if (folder < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/%s: cannot open", recovery->work.text, id);
    struct ge_journal origin = {0};
    struct ge_delivery delivery = {0};
    struct ge_defaults defaults = {0};
    struct ge_file_stats stats = {0};
    int status =
        ge_journal_load(&origin, GE_PATH("%s/%s/" GE_ORIGIN_FILE, recovery->work.text, id), err);
    if (!status && origin.phase == GE_PHASE_NONE)
        status = ge_fail(err, GE_ERR_SETTING, "%s: incomplete", origin.path.text);
    if (!status)
        status = regather(recovery, folder, &origin.delivery, &delivery, &stats, err);
    if (!status) {
        status = ge_defaults_read(&defaults, recovery->daemon->root.text, delivery.folder, err);
        if (status)
            ge_defaults_free(&defaults);
        if (status != GE_ERR_NOMEM)
            status =
                ge_journal_begin(journal, journal_of(recovery, id).text, GE_PHASE_CLAIMED,
                                 &delivery, stats.stamp, &defaults, status ? err->text : NULL, err);
    }
    if (!status)
        status = ge_journal_sync(journal, err);
    if (!status && ge_sync_path(recovery->work.text) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot sync", recovery->work.text);
    ge_defaults_free(&defaults);
    ge_delivery_free(&delivery);
    ge_journal_free(&origin);
    close(folder);
    return status;
}

static void count_crash(const struct recovery *recovery, const char *id, struct ge_journal *journal)
{
    struct ge_error err;
    enum ge_event event = recovery->interrupted == 1 ? GE_EVENT_CRASH_ALONE : GE_EVENT_CRASH;
    if (ge_journal_add(journal, event, NULL, &err) == 0)
        ge_journal_sync(journal, &err);
    ge_log(GE_LOG_WARNING, "%s: job %s was cut short by the end of the last process",
           ge_journal_scene(journal).text, id);
}

static int add_entry(const struct recovery *recovery, struct ge_id id,
                     const struct ge_journal *journal, struct ge_error *err)
{
    struct ge_daemon *daemon = recovery->daemon;
    const struct ge_delivery *delivery = &journal->delivery;
    struct ge_file_stats stats = {0};
    int folder = ge_open_below(recovery->work.text, id.text), priority = 0;
    if (folder >= 0) {
        ge_delivery_stat(delivery, folder, &stats, NULL);
        /* After a crash, not even its INI is read outside the job's thread. */
        if (!journal->crashes)
            priority = ge_job_files_priority(recovery->setup, &journal->defaults, delivery, folder);
        close(folder);
    }
    struct ge_job_entry *entry =
        ge_job_entry_new(daemon, id, ge_journal_scene(journal).text, priority, stats.bytes);
    if (!entry)
        return ge_fail_memory(err);
    entry->stamp = journal->stamp;
    /* A torn row must be mended before another job logs its own. */
    entry->alone = journal->crashes > 0 || journal->phase >= GE_PHASE_PUBLISHING;
    if (journal->phase >= GE_PHASE_PUBLISHING) {
        const char *result = journal->publication.result;
        entry->output = ge_path_of("%s%.*s", delivery->folder, ge_stem_length(result), result);
    }
    pthread_mutex_lock(&daemon->lock);
    ge_job_table_add(&daemon->table, entry);
    pthread_mutex_unlock(&daemon->lock);
    return 0;
}

static int adopt(const struct recovery *recovery, struct ge_id id, struct ge_error *err)
{
    struct ge_journal journal = {0};
    struct ge_path path = journal_of(recovery, id.text);
    int status = ge_journal_load(&journal, path.text, err);
    if (status == GE_ERR_NOINPUT || (!status && journal.phase == GE_PHASE_NONE)) {
        unlink(path.text);
        ge_journal_free(&journal);
        status = readmit(recovery, id.text, &journal, err);
    }
    if (!status && recovery->at_start && journal.reading)
        count_crash(recovery, id.text, &journal);
    if (!status)
        status = add_entry(recovery, id, &journal, err);
    ge_journal_free(&journal);
    if (status != GE_ERR_NOINPUT && status != GE_ERR_SETTING)
        return status;
    if (recovery->at_start && (status == GE_ERR_SETTING ||
                               ge_exists(AT_FDCWD, GE_PATH("%s/%s", recovery->work.text, id.text))))
        ge_log(GE_LOG_WARNING, "work/%s: left alone: %s", id.text, err->text);
    return 0;
}

/* Returns whether `name` is ID or ID.journal. */
static bool id_of(const char *name, struct ge_id *id)
{
    int length = ge_has_suffix(name, ".journal") ? ge_stem_length(name) : (int)strlen(name);
    snprintf(id->text, sizeof id->text, "%.*s", length, name);
    return ge_is_id(id->text);
}

static bool is_wanted(const struct recovery *recovery, const struct ge_id *id)
{
    struct ge_daemon *daemon = recovery->daemon;
    pthread_mutex_lock(&daemon->lock);
    bool wanted = (recovery->at_start || daemon->table.count < GE_MAX_CLAIMED_JOBS) &&
                  !ge_job_table_find(&daemon->table, id->text);
    pthread_mutex_unlock(&daemon->lock);
    return wanted;
}

static int count_interrupted(struct recovery *recovery, const struct ge_entries *listing,
                             struct ge_error *err)
{
    int status = 0;
    for (int i = 0; status != GE_ERR_NOMEM && i < listing->count; i++) {
        if (!ge_has_suffix(listing->name[i], ".journal"))
            continue;
        struct ge_journal journal = {0};
        status =
            ge_journal_load(&journal, GE_PATH("%s/%s", recovery->work.text, listing->name[i]), err);
        recovery->interrupted += !status && journal.reading;
        ge_journal_free(&journal);
    }
    return status == GE_ERR_NOMEM ? status : 0;
}

int ge_recover(struct ge_daemon *daemon, const struct ge_setup *setup, bool at_start,
               struct ge_error *err)
{
    struct recovery recovery = {daemon, setup, ge_path_of("%s/work", daemon->root.text), at_start,
                                0};
    struct ge_entries listing = {0};
    if (ge_list(AT_FDCWD, recovery.work.text, &listing) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot list", recovery.work.text);
    int status = at_start ? count_interrupted(&recovery, &listing, err) : 0;
    struct ge_id id, previous = {""};
    for (int i = 0; status != GE_ERR_NOMEM && i < listing.count; i++) {
        if (!id_of(listing.name[i], &id) || strcmp(id.text, previous.text) == 0)
            continue;
        previous = id;
        struct ge_error cause;
        if (is_wanted(&recovery, &id) && adopt(&recovery, id, &cause) != 0) {
            *err = cause;
            status = (int)cause.status;
        }
    }
    ge_entries_free(&listing);
    return status;
}
