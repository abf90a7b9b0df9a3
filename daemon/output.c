/* The spool's staging: where a job's products wait, and the renames that publish them. Each of
 * those can be repeated after a crash. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/steps.h"

struct ge_path ge_output_folder(const struct ge_spool_job *job)
{
    return ge_without_final_slashes(
        GE_PATH("%s/output/%s", job->root, job->journal.delivery.folder));
}

static struct ge_path staging_folder(const struct ge_spool_job *job, bool in_output)
{
    return in_output ? ge_output_folder(job) : job->work;
}

static struct ge_path staged_path(const struct ge_spool_job *job, enum ge_product product,
                                  bool in_output)
{
    static const char *const names[] = {"result", "preview", "report"};
    return ge_path_of("%s/.%s.%s.tmp", staging_folder(job, in_output).text, job->id,
                      names[product]);
}

static struct ge_path final_path(const struct ge_output *output, enum ge_product product)
{
    return ge_product_path(
        GE_PATH("%s/%s", ge_output_folder(output->job).text, output->publication->result), product);
}

static bool is_missing(struct ge_path path)
{
    return !ge_exists(AT_FDCWD, path.text) && (errno == ENOENT || errno == ENOTDIR);
}

/* The file is born in its output folder, to inherit that folder's group and ACL. It then moves to
 * work/ID if it can, which proves that it can come back. */
static int create_staged(const struct ge_output *output, enum ge_product product, int *fd,
                         struct ge_error *err)
{
    const struct ge_spool_job *job = output->job;
    bool *in_output = &output->publication->staged_in_output;
    struct ge_path path = staged_path(job, product, true);
    *fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (*fd < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write there",
                             ge_output_folder(job).text);
    if (*in_output || rename(path.text, staged_path(job, product, false).text) == 0)
        return 0;
    *in_output = errno == EXDEV && product == GE_RESULT;
    if (*in_output)
        return 0;
    int status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write there", job->work.text);
    close(*fd);
    return status;
}

static int write_staged(void *output, enum ge_product product, const struct ge_text *content,
                        struct ge_error *err)
{
    int fd, status = create_staged(output, product, &fd, err);
    if (!status && ge_fill_file(fd, content->data, content->length) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "cannot write the %s",
                             product == GE_REPORT ? "report" : "quicklook");
    return status;
}

/* The old report goes first, so that none ever describes the wrong result. */
static int remove_old_products(const struct ge_output *output)
{
    for (int product = GE_REPORT; product > GE_RESULT; product--)
        if (unlink(final_path(output, product).text) != 0 && errno != ENOENT)
            return -1;
    return 0;
}

/* A staged file that is gone has been published. EEXIST: another program took the name. */
static int rename_staged(const struct ge_output *output, enum ge_product product)
{
    struct ge_path from = staged_path(output->job, product, output->publication->staged_in_output);
    struct ge_path to = final_path(output, product);
    if (product != GE_RESULT && is_missing(from))
        return 0;
    if (ge_make_folders(ge_output_folder(output->job).text) != 0)
        return -1;
    if (!ge_exists(AT_FDCWD, from.text))
        return errno == ENOENT && !(product == GE_RESULT && output->job->staged) ? 0 : -1;
    if (product == GE_RESULT && output->publication->replace)
        return remove_old_products(output) != 0 ? -1 : rename(from.text, to.text);
    if (ge_move(AT_FDCWD, from.text, AT_FDCWD, to.text) == 0)
        return 0;
    if (errno != EEXIST || product == GE_RESULT)
        return -1;
    ge_log(GE_LOG_WARNING, "%s: not written, as a file of that name has appeared", to.text);
    return unlink(from.text);
}

/* The quicklook's sync covers the result too. Once the report is out, the folder may be gone. */
static int publish_staged(void *context, enum ge_product product, struct ge_error *err)
{
    struct ge_output *output = context;
    struct ge_path folder = ge_output_folder(output->job);
    if (rename_staged(output, product) == 0 &&
        (product == GE_RESULT || ge_sync_path(folder.text) == 0 ||
         (product == GE_REPORT && errno == ENOENT)))
        return 0;
    output->must_redo =
        product == GE_RESULT && (errno == EEXIST || errno == EXDEV || errno == EISDIR ||
                                 errno == ENOTDIR || (errno == ENOENT && output->job->staged));
    return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot publish", folder.text);
}

/* The products only borrow the publication's rows. */
static struct ge_products products_of(struct ge_output *output)
{
    static const struct ge_staging staging = {write_staged, publish_staged};
    const struct ge_spool_job *job = output->job;
    const struct ge_publication *publication = output->publication;
    const char *log = job->base.setup->recipe.settings.log.csv;
    return (struct ge_products){
        .staging = &staging,
        .context = output,
        .result = final_path(output, GE_RESULT),
        .shown = ge_path_of("output/%s%s", job->journal.delivery.folder, publication->result),
        .scratch_dir = staging_folder(job, publication->staged_in_output),
        .log = !*log || *log == '/' ? ge_path_of("%s", log) : ge_path_of("%s/%s", job->root, log),
        .report = final_path(output, GE_REPORT),
        .replaces = publication->replace,
        .rows = publication->rows,
    };
}

int ge_output_open(struct ge_output *output)
{
    struct ge_job *job = &output->job->base;
    int fd, status = create_staged(output, GE_RESULT, &fd, &output->job->err);
    job->products = products_of(output);
    job->products.fd = fd;
    return status;
}

void ge_output_discard(const struct ge_spool_job *job)
{
    for (int product = 0; product < GE_PRODUCTS; product++) {
        unlink(staged_path(job, product, false).text);
        unlink(staged_path(job, product, true).text);
    }
}

/* Files staged in output/ go wherever that folder goes. */
static bool is_lost(const struct ge_output *output)
{
    return output->publication->staged_in_output &&
           is_missing(staged_path(output->job, GE_RESULT, true)) &&
           is_missing(staged_path(output->job, GE_REPORT, true)) &&
           is_missing(final_path(output, GE_RESULT));
}

static int redo(struct ge_spool_job *job)
{
    int status = ge_journal_add(&job->journal, GE_EVENT_REDO, NULL, &job->err);
    return status ? status : ge_journal_sync(&job->journal, &job->err);
}

/* A folder that was lost before the rename looks just like one that was collected after it. */
static int give_up(struct ge_spool_job *job)
{
    const struct ge_journal *journal = &job->journal;
    ge_error_set(&job->err, GE_ERR_IO,
                 "output/%s%s: its folder was emptied while publishing was cut short; unless the "
                 "result was collected, gpuenh retry",
                 journal->delivery.folder, journal->publication.result);
    int status = journal->failure.data ? 0 : ge_spool_job_fail(job);
    return status ? status : redo(job);
}

int ge_output_publish(struct ge_spool_job *job)
{
    struct ge_output output = {job, &job->journal.publication, false};
    struct ge_products products = products_of(&output);
    if (ge_journal_sync(&job->journal, &job->err))
        return (int)job->err.status;
    if (job->journal.failure.data || (!job->staged && is_lost(&output)))
        return give_up(job);
    if (ge_products_publish(&products, NULL, &job->base.warnings, &job->err))
        return output.must_redo ? redo(job) : (int)job->err.status;
    return ge_journal_add(&job->journal, GE_EVENT_PUBLISHED, NULL, &job->err);
}

/* Once the report is out, anybody may take the whole folder, so the journal must know by then. */
int ge_output_finish(struct ge_spool_job *job)
{
    struct ge_output output = {job, &job->journal.publication, false};
    struct ge_products products = products_of(&output);
    if ((output.publication->staged_in_output && ge_journal_sync(&job->journal, &job->err)) ||
        ge_products_finish(&products, !job->staged, &job->err))
        return (int)job->err.status;
    return ge_journal_add(&job->journal, GE_EVENT_LOGGED, NULL, &job->err);
}
