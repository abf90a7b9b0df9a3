/* gpuenh cancel */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/publish.h"
#include "base/system.h"
#include "spool/archive.h"
#include "spool/scan.h"
#include "tools/commands/client.h"

#define TIMEOUT 30.0 /* seconds */

static int count_unfinished(const char *root, const char *word, int *count, struct ge_error *err)
{
    struct ge_scan scan = {0};
    if (ge_scan_incoming(root, &scan) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/incoming: cannot read", root);
    for (int i = 0; i < scan.count; i++)
        *count += !scan.at[i].unclaimed && ge_spool_job_matches(word, NULL, scan.at[i].path);
    ge_scan_free(&scan);

    struct ge_entries work = {0};
    if (ge_list(AT_FDCWD, GE_PATH("%s/work", root), &work) != 0 && errno != ENOENT)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/work: cannot list", root);
    struct ge_path scene;
    for (int i = 0; i < work.count; i++)
        *count += ge_work_scene(root, work.name[i], &scene) &&
                  ge_spool_job_matches(word, work.name[i], scene.text);
    ge_entries_free(&work);
    return 0;
}

/* Prints the jobs of that name that have failed from `since` on, and returns how many. */
static int print_cancelled(const char *root, const char *word, time_t since)
{
    struct ge_entries failed = {0};
    struct ge_failure failure;
    int count = 0;
    ge_list(AT_FDCWD, GE_PATH("%s/failed", root), &failed);
    for (int i = 0; i < failed.count; i++) {
        if (ge_archive_failure(root, failed.name[i], &failure) && failure.when >= since &&
            ge_spool_job_matches(word, failed.name[i], failure.scene.text)) {
            ge_say("%s: cancelled, and kept in failed/%s", failure.scene.text, failed.name[i]);
            count++;
        }
    }
    ge_entries_free(&failed);
    return count;
}

static int cancel_one(const char *root, const char *word, struct ge_error *err)
{
    int count = 0, status = count_unfinished(root, word, &count, err);
    if (status)
        return status;
    if (!count)
        return ge_fail(err, GE_ERR_NOINPUT,
                       "%s: no such job is queued or running; see gpuenh status", word);
    time_t since = time(NULL) - 1;
    struct ge_id request = ge_id_new();
    struct ge_path path = ge_path_of("%s/cancel", root);
    int folder = ge_make_folders(path.text) == 0 ? ge_open_below(path.text, "") : -1;
    if (folder < 0 || ge_publish_bytes(folder, request.text, word, strlen(word), GE_KEEP_EXISTING))
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot leave the request", path.text);

    /* The daemon deletes the request once nothing is called so any more. */
    double give_up = ge_now() + TIMEOUT;
    while (!status && ge_exists(folder, request.text) && ge_spool_has_daemon(root) &&
           ge_now() < give_up)
        ge_sleep(0.02);
    if (!status && ge_exists(folder, request.text))
        ge_say("%s: will be cancelled as soon as gpuenhd can", word);
    else if (!status && !print_cancelled(root, word, since))
        status = ge_fail(err, GE_ERR_NOINPUT, "%s: finished before it could be cancelled", word);
    if (folder >= 0)
        close(folder);
    return status;
}

static int cancel(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_path root;
    umask(022); /* the daemon must be able to read the request */
    int status = ge_client_spool(call, &root, err);
    for (int i = 0; !status && i < call->options.operands; i++)
        status = cancel_one(root.text, call->options.operand[i], err);
    return status;
}

const struct ge_command ge_command_cancel = {
    .name = "cancel",
    .operands = "JOB...",
    .least = 1,
    .most = GE_ANY_NUMBER,
    .summary = "stop a queued or running job",
    .details = "JOB is an ID or a scene's name, which means every job of that name. The originals\n"
               "go to failed/, from where gpuenh retry can run them again.\n\n"
               "Example:\n"
               "  gpuenh cancel coast/bay.tif\n",
    .options = GE_OPTION_SPOOL,
    .run = cancel,
};
