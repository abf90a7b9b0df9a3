/* gpuenh batch: many scenes, here or on a cluster. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "config/scan.h"
#include "tools/batch/slurm.h"
#include "tools/terminal.h"

enum { MOST_TASKS = 4000000 }; /* Slurm's own limit */

struct share {
    int index, shares;
};

static int read_share(const struct ge_invocation *call, struct share *share, struct ge_error *err)
{
    const char *text = ge_flag_given(call, "shard"), *slash = text ? strchr(text, '/') : NULL;
    *share = (struct share){0, 1};
    if (!text || (slash && ge_span_int((struct ge_span){text, slash}, &share->index) &&
                  ge_span_int(ge_span_of(slash + 1), &share->shares) && share->index >= 0 &&
                  share->index < share->shares))
        return 0;
    return ge_fail(err, GE_ERR_USAGE,
                   "--shard cannot be '%s'; allowed: I/N with I from 0 to N-1, such as 0/4", text);
}

static int read_submission(const struct ge_invocation *call, struct ge_submission *submission,
                           struct ge_error *err)
{
    if (ge_flag_int(call, "tasks", 1, MOST_TASKS, &submission->tasks, err) ||
        ge_flag_int(call, "gpus", 0, GE_MAX_WORKERS, &submission->gpus, err))
        return (int)err->status;
    if (ge_flag_given(call, "slurm"))
        return ge_flag_given(call, "merge")
                   ? ge_fail(err, GE_ERR_USAGE, "--merge follows --slurm by itself; give only one")
                   : ge_slurm_check(submission, err);
    if (submission->extras)
        return ge_fail(
            err, GE_ERR_USAGE,
            "'%s' is one argument too many; give one list or folder, and see gpuenh batch --help",
            submission->extra[0]);
    if (submission->tasks != GE_AUTO || submission->gpus != GE_AUTO)
        return ge_fail(err, GE_ERR_USAGE,
                       "--tasks and --gpus are for a cluster; add --slurm, or use -d");
    return 0;
}

static size_t tally_bytes(const struct ge_bulk *bulk)
{
    return sizeof *bulk->tally + (size_t)bulk->roster.count;
}

static int open_bulk(struct ge_bulk *bulk, const struct ge_options *options, struct share share,
                     struct ge_error *err)
{
    struct ge_loaded *loaded = &bulk->loaded;
    const char *list = options->operand[0], *outdir = options->operand[1];
    if (ge_job_config(options, &loaded->config, &loaded->catalog, err) ||
        ge_recipe_bind_from(loaded->catalog.stages, loaded->config, &loaded->recipe, err))
        return (int)err->status;
    if (ge_same_path(list, loaded->recipe.settings.log.csv))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: is the list, and cannot be log.csv too; choose another name", list);
    bulk->roster = (struct ge_roster){.settings = &loaded->recipe.settings, .outdir = outdir};
    if (!*outdir)
        return ge_fail(err, GE_ERR_USAGE, "OUTDIR is empty; name a folder for the results");
    if (ge_terms_list(&bulk->terms, loaded->config, &loaded->recipe, err) ||
        ge_roster_read(&bulk->roster, list, err) || ge_roster_check(&bulk->roster, err))
        return (int)err->status;
    ge_roster_shard(&bulk->roster, share.index, share.shares);
    if (ge_make_folders(outdir) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make this folder", outdir);
    void *shared =
        mmap(NULL, tally_bytes(bulk), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return ge_fail_memory(err);
    bulk->tally = shared;
    ge_bulk_find_all(bulk);
    return 0;
}

static void close_bulk(struct ge_bulk *bulk)
{
    if (bulk->tally)
        munmap(bulk->tally, tally_bytes(bulk));
    ge_terms_free(&bulk->terms);
    ge_roster_free(&bulk->roster);
    ge_loaded_close(&bulk->loaded);
}

static void print_summary(const struct ge_bulk *bulk, double seconds)
{
    int all = bulk->roster.count, enhanced = ge_bulk_count(bulk, GE_ENHANCED);
    int found = ge_bulk_count(bulk, GE_FOUND), failed = ge_bulk_count(bulk, GE_FAILED);
    printf("%d scene%s: %d enhanced, %d skipped, %d failed", all, all == 1 ? "" : "s", enhanced,
           found, failed);
    if (enhanced + found + failed < all)
        printf(", %d left", all - enhanced - found - failed);
    if (enhanced)
        printf("; %.1f s, %.1f Mpx/s", seconds, bulk->tally->pixels / 1e6 / seconds);
    printf("\n");
    fflush(stdout);
}

static int run_here(const struct ge_bulk *bulk, struct ge_error *err)
{
    const char *outdir = bulk->roster.outdir;
    if (ge_bulk_count(bulk, GE_WAITING) && access(outdir, W_OK) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write in it; choose another folder",
                             outdir);
    double start = ge_now();
    int status = ge_bulk_supervise(bulk, ge_catch_interrupts(), err);
    print_summary(bulk, ge_now() - start);
    int failed = ge_bulk_count(bulk, GE_FAILED);
    if (status || !failed)
        return status;
    return ge_fail(err, bulk->tally->failure,
                   "%d of %d failed, as told above; the same command tries only those again",
                   failed, bulk->roster.count);
}

static int carry_out(const struct ge_invocation *call, struct ge_submission *submission,
                     struct ge_error *err)
{
    const struct ge_bulk *bulk = submission->bulk;
    const char *submitted = ge_flag_given(call, "merge");
    if (submitted)
        return ge_slurm_merge(bulk, submitted, err);
    if (ge_bulk_recover(bulk, err))
        return (int)err->status;
    return ge_flag_given(call, "slurm") && ge_bulk_count(bulk, GE_WAITING)
               ? ge_slurm_submit(submission, err)
               : run_here(bulk, err);
}

static int batch(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_bulk bulk = {.jobs = GE_AUTO};
    struct ge_submission submission = {
        .bulk = &bulk,
        .options = &call->options,
        .tasks = GE_AUTO,
        .gpus = GE_AUTO,
        .extra = call->options.operand + 2,
        .extras = call->options.operands - 2,
    };
    struct share share;
    bool failed = ge_flag_int(call, "jobs", 1, GE_MOST_JOBS, &bulk.jobs, err) ||
                  read_share(call, &share, err) || read_submission(call, &submission, err) ||
                  open_bulk(&bulk, &call->options, share, err) || carry_out(call, &submission, err);
    close_bulk(&bulk);
    ge_exit_if_interrupted();
    return failed ? (int)err->status : 0;
}

static const struct ge_flag flags[] = {
    GE_FLAG_CONFIG,
    GE_FLAG_PRESET,
    GE_FLAG_PIPELINE,
    GE_FLAG_DEVICES,
    GE_FLAG_SET,
    GE_FLAG_KERNEL,
    {"jobs", 'j', "N", "scenes at once; by default as the daemon would"},
    {"shard", 0, "I/N", "take share I of N, with I from 0"},
    {"slurm", 0, NULL, "submit a job array; sbatch's options follow --"},
    {"tasks", 0, "N", "the array's tasks; default 1 for 100 scenes"},
    {"gpus", 0, "N", "GPUs for each task; default as -d needs"},
    {"merge", 0, "DIR", "join an array's logs; DIR/merge.sh does this"},
    {0},
};

const struct ge_command ge_command_batch = {
    .name = "batch",
    .operands = "LIST OUTDIR",
    .least = 2,
    .most = GE_ANY_NUMBER,
    .summary = "enhance many scenes, here or through Slurm",
    .details = "LIST is a folder, a file with one scene a line, or - for standard input. After a\n"
               "tab, a line may name its result. Scenes that have a result are skipped, so the\n"
               "same command resumes. A bad scene is reported, and the rest go on.\n\n"
               "Examples:\n"
               "  gpuenh batch archive/ out/ -c job.ini\n"
               "  gpuenh batch scenes.txt out/ -p nlm,wallis --shard 0/4\n"
               "  gpuenh batch archive/ out/ -d cuda --slurm -- --cpus-per-task=16 --time=60\n",
    .flags = flags,
    .run = batch,
};
