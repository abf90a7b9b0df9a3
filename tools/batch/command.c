/* gpuenh batch: many scenes, here or on a cluster. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "base/url.h"
#include "config/scan.h"
#include "io/remote/upload.h"
#include "tools/batch/slurm.h"
#include "tools/terminal.h"

enum { MAX_TASKS = 4000000 }; /* Slurm's own limit */

struct shard {
    int index, shards;
};

static int read_shard(const struct ge_invocation *call, struct shard *shard, struct ge_error *err)
{
    const char *text = ge_flag_given(call, "shard"), *slash = text ? strchr(text, '/') : NULL;
    *shard = (struct shard){0, 1};
    if (!text || (slash && ge_span_int((struct ge_span){text, slash}, &shard->index) &&
                  ge_span_int(ge_span_of(slash + 1), &shard->shards) && shard->index >= 0 &&
                  shard->index < shard->shards))
        return 0;
    return ge_fail(err, GE_ERR_USAGE,
                   "--shard cannot be '%s'; allowed: I/N with I from 0 to N-1, such as 0/4", text);
}

static int read_submission(const struct ge_invocation *call, struct ge_submission *submission,
                           struct ge_error *err)
{
    if (ge_flag_int(call, "tasks", 1, MAX_TASKS, &submission->tasks, err) ||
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

static size_t shared_bytes(const struct ge_batch *batch)
{
    return sizeof *batch->shared + (size_t)batch->scenes.count;
}

/* Finds what would fail every scene, such as a wrong address or no credentials. */
static int use_bucket(struct ge_batch *batch, const struct ge_invocation *call,
                      struct ge_error *err)
{
    struct ge_scene_list *scenes = &batch->scenes;
    if (ge_flag_given(call, "slurm") || ge_flag_given(call, "merge"))
        return ge_fail(err, GE_ERR_USAGE,
                       "%s: --slurm keeps its lists among the results, so it needs a local folder; "
                       "or use --shard in a script of your own",
                       ge_shown_path(scenes->outdir).text);
    /* To a bucket, two slashes are not one. */
    scenes->outdir = ge_arena_text(&scenes->arena, ge_without_final_slashes(scenes->outdir).text);
    bool exists;
    return scenes->outdir
               ? ge_upload_check(GE_PATH("%s/result.tif", scenes->outdir), true, &exists, err)
               : ge_fail_memory(err);
}

static int open_batch(struct ge_batch *batch, const struct ge_invocation *call, struct shard shard,
                      struct ge_error *err)
{
    const struct ge_options *options = &call->options;
    struct ge_setup *setup = &batch->setup;
    const char *list = options->operand[0], *outdir = options->operand[1];
    if (ge_setup_load(setup, options, GE_SETUP_RESULT_ONLY, err))
        return (int)err->status;
    if (ge_same_path(list, setup->recipe.settings.log.csv))
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: is the list, and cannot be log.csv too; choose another name", list);
    batch->scenes = (struct ge_scene_list){.settings = &setup->recipe.settings, .outdir = outdir};
    if (!*outdir)
        return ge_fail(err, GE_ERR_USAGE, "OUTDIR is empty; name a folder for the results");
    bool remote = ge_is_url(outdir);
    if (remote && use_bucket(batch, call, err))
        return (int)err->status;
    if (ge_result_settings_list(&batch->settings, setup->config, &setup->recipe, err) ||
        ge_scene_list_read(&batch->scenes, list, err) || ge_scene_list_check(&batch->scenes, err))
        return (int)err->status;
    ge_scene_list_shard(&batch->scenes, shard.index, shard.shards);
    if (!remote && ge_make_folders(outdir) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make this folder", outdir);
    void *memory =
        mmap(NULL, shared_bytes(batch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return ge_fail_memory(err);
    batch->shared = memory;
    if (!remote) /* the jobs look for those, side by side */
        ge_batch_find_results(batch);
    return 0;
}

static void close_batch(struct ge_batch *batch)
{
    if (batch->shared)
        munmap(batch->shared, shared_bytes(batch));
    ge_result_settings_free(&batch->settings);
    ge_scene_list_free(&batch->scenes);
    ge_setup_close(&batch->setup);
}

static void print_summary(const struct ge_batch *batch, double seconds)
{
    int all = batch->scenes.count, enhanced = ge_batch_count(batch, GE_BATCH_ENHANCED);
    int found = ge_batch_count(batch, GE_BATCH_SKIPPED),
        failed = ge_batch_count(batch, GE_BATCH_FAILED);
    printf("%d scene%s: %d enhanced, %d skipped, %d failed", all, all == 1 ? "" : "s", enhanced,
           found, failed);
    if (enhanced + found + failed < all)
        printf(", %d left", all - enhanced - found - failed);
    if (enhanced)
        printf("; %.1f s, %.1f Mpx/s", seconds, batch->shared->pixels / 1e6 / seconds);
    printf("\n");
    fflush(stdout);
}

static int run_here(const struct ge_batch *batch, struct ge_error *err)
{
    const char *outdir = batch->scenes.outdir;
    if (ge_batch_count(batch, GE_BATCH_WAITING) && !ge_is_url(outdir) && access(outdir, W_OK) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write in it; choose another folder",
                             outdir);
    double start = ge_now();
    int status = ge_batch_supervise(batch, ge_catch_interrupts(), err);
    print_summary(batch, ge_now() - start);
    int failed = ge_batch_count(batch, GE_BATCH_FAILED);
    if (status || !failed)
        return status;
    return ge_fail(err, batch->shared->failure,
                   "%d of %d failed, as told above; the same command tries only those again",
                   failed, batch->scenes.count);
}

/* A submission's lists lie among the results, and are kept. */
static int refuse_secrets(const struct ge_batch *batch, struct ge_error *err)
{
    for (int i = 0; i < batch->scenes.count; i++) {
        const char *in = batch->scenes.entry[i].in;
        if (ge_is_url(in) && strcmp(ge_shown_path(in).text, in) != 0)
            return ge_fail(err, GE_ERR_USAGE,
                           "%s: --slurm would write its password or query to a file; set "
                           "credentials in the environment, or use --shard in a script of your own",
                           ge_shown_path(in).text);
    }
    return 0;
}

static int dispatch(const struct ge_invocation *call, struct ge_submission *submission,
                    struct ge_error *err)
{
    const struct ge_batch *batch = submission->batch;
    const char *submitted = ge_flag_given(call, "merge");
    if (submitted)
        return ge_slurm_merge(batch, submitted, err);
    if ((ge_flag_given(call, "slurm") && refuse_secrets(batch, err)) ||
        ge_batch_recover(batch, err))
        return (int)err->status;
    return ge_flag_given(call, "slurm") && ge_batch_count(batch, GE_BATCH_WAITING)
               ? ge_slurm_submit(submission, err)
               : run_here(batch, err);
}

static int run_batch(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_batch batch = {.jobs = GE_AUTO};
    struct ge_submission submission = {
        .batch = &batch,
        .options = &call->options,
        .tasks = GE_AUTO,
        .gpus = GE_AUTO,
        .extra = call->options.operand + 2,
        .extras = call->options.operands - 2,
    };
    struct shard shard;
    bool failed = ge_flag_int(call, "jobs", 1, GE_MOST_JOBS, &batch.jobs, err) ||
                  read_shard(call, &shard, err) || read_submission(call, &submission, err) ||
                  open_batch(&batch, call, shard, err) || dispatch(call, &submission, err);
    close_batch(&batch);
    ge_exit_if_interrupted();
    return failed ? (int)err->status : 0;
}

static const struct ge_flag flags[] = {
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
    .options = GE_OPTIONS_JOB,
    .flags = flags,
    .run = run_batch,
};
