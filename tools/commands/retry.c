/* gpuenh retry */
#include <fcntl.h>

#include "base/log.h"
#include "spool/archive.h"
#include "tools/commands/client.h"

/* Of several with one name, the latest. */
static int retry_one(const char *root, const char *word, struct ge_error *err)
{
    struct ge_entries failed = {0};
    if (ge_list(AT_FDCWD, GE_PATH("%s/failed", root), &failed) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/failed: cannot list", root);
    struct ge_failure failure;
    int at = failed.count - 1;
    while (at >= 0 && !(ge_archive_failure(root, failed.name[at], &failure) &&
                        ge_spool_job_matches(word, failed.name[at], failure.scene.text)))
        at--;
    int status = at >= 0 ? ge_archive_retry(root, failed.name[at], err)
                         : ge_fail(err, GE_ERR_NOINPUT,
                                   "%s: no such job in %s/failed; see gpuenh status", word, root);
    if (!status)
        ge_say("%s: queued again as job %s", failure.scene.text, failed.name[at]);
    ge_entries_free(&failed);
    return status;
}

static int retry(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_path root;
    int status = ge_client_spool(call, &root, err);
    for (int i = 0; !status && i < call->options.operands; i++)
        status = retry_one(root.text, call->options.operand[i], err);
    if (!status && !ge_spool_has_daemon(root.text))
        ge_log(GE_LOG_NOTICE, "gpuenhd is not running; it will begin when it starts");
    return status;
}

const struct ge_command ge_command_retry = {
    .name = "retry",
    .operands = "JOB...",
    .least = 1,
    .most = GE_ANY_NUMBER,
    .summary = "run a failed job again",
    .details =
        "JOB is an ID or a scene's name. Mend or add files in failed/ID first, if need be.\n\n"
        "Examples:\n"
        "  gpuenh retry bay.tif\n"
        "  gpuenh retry $(ls /var/spool/gpuenhd/failed)\n",
    .options = GE_OPTION_SPOOL,
    .run = retry,
};
