/* Talks to Slurm, through its own commands. */
#include "tools/batch/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/span.h"

enum {
    SCENES_PER_TASK = 100, /* enough to make up for a task's start */
    USUAL_ARRAY_SIZE = 1001,
    OWN_WORDS = 16, /* at most, in a command */
};

/* Appends what was written to `fd`, and closes it. */
static void take_output(int fd, struct ge_text *out)
{
    ge_text_add(out, "", 0);
    lseek(fd, 0, SEEK_SET);
    ge_read_all(fd, SIZE_MAX, out);
    close(fd);
}

static void make_one_line(struct ge_text *text)
{
    while (text->length && text->data[text->length - 1] == '\n')
        text->data[--text->length] = '\0';
    for (char *at = text->data; (at = strchr(at, '\n'));)
        *at = ' ';
}

/* Returns an errno. */
static int spawn_and_wait(const char *const *words, int out, int errors, int *outcome)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t child;
    int code = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO) ||
                       posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO)
                   ? EMFILE
                   : posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code || TEMP_FAILURE_RETRY(waitpid(child, outcome, 0)) >= 0 ? code : errno;
}

/* Runs a command, and keeps its standard output. Free that also after a failure. */
static int run_slurm(const char *const *words, struct ge_text *answer, struct ge_error *err)
{
    int out = memfd_create("out", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    int outcome = 0, code = spawn_and_wait(words, out, errors, &outcome), status = 0;
    struct ge_text message = {0};
    take_output(out, answer);
    take_output(errors, &message);
    if (answer->failed || message.failed)
        status = ge_fail_memory(err);
    else
        make_one_line(&message);
    if (!status && code)
        status = ge_fail(err, GE_ERR_DEVICE,
                         "%s: cannot run it (%s); submit from a cluster's login node", words[0],
                         strerror(code));
    else if (!status && outcome)
        status = ge_fail(err, GE_ERR_DEVICE, "Slurm refuses: %s",
                         message.length ? message.data : words[0]);
    else if (!status && message.length)
        ge_log(GE_LOG_WARNING, "%s", message.data);
    free(message.data);
    return status;
}

static long number_after(const char *text, const char *key, long otherwise)
{
    const char *at = strstr(text, key);
    return at ? strtol(at + strlen(key) + strspn(at + strlen(key), " ="), NULL, 10) : otherwise;
}

static int choose_tasks(struct ge_submission *submission, int scenes, struct ge_error *err)
{
    struct ge_text config = {0};
    int status = run_slurm(GE_WORDS("scontrol", "show", "config"), &config, err);
    long most = status ? 0 : number_after(config.data, "\nMaxArraySize", USUAL_ARRAY_SIZE);
    if (!status)
        most = GE_MIN(most, number_after(config.data, "max_array_tasks", most));
    free(config.data);
    if (status)
        return status;
    if (most < 1)
        return ge_fail(
            err, GE_ERR_DEVICE,
            "this cluster allows no job arrays (MaxArraySize is 0); submit a job for each --shard");
    int wanted = submission->tasks == GE_AUTO ? GE_DIV_UP(scenes, SCENES_PER_TASK)
                                              : GE_MIN(submission->tasks, scenes);
    if (wanted > most && submission->tasks != GE_AUTO)
        ge_log(GE_LOG_NOTICE, "using %ld tasks, the most that this cluster allows in an array",
               most);
    submission->tasks = (int)GE_MIN(wanted, most);
    return 0;
}

static int gpus_needed(const struct ge_device_list *devices)
{
    int gpus = devices->mode != GE_DEVICES_CPU;
    for (int i = 0; gpus && i < devices->list.count; i++)
        gpus = GE_MAX(gpus, devices->list.at[i] + 1);
    return gpus;
}

static bool matches_any(const char *option, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, option, 0) != 0)
        patterns++;
    return *patterns;
}

/* Whether a list of resources, such as gpu:h100:2,scratch:10 or gres/gpu=1, has one of `names`. */
static bool lists_any(const char *option, const char *const *names)
{
    struct ge_span rest = ge_span_of(strchr(option, '=') + 1), item;
    while (ge_span_token(&rest, ",", &item)) {
        if (!ge_span_drop_prefix(&item, "gres/"))
            ge_span_drop_prefix(&item, "gres:");
        if (ge_span_word((struct ge_span){item.at, item.at + strcspn(item.at, ":=,")}, names) >= 0)
            return true;
    }
    return false;
}

static bool lists_resources(const char *option)
{
    return matches_any(option, GE_WORDS("--gres=*", "--tres-per-task=*"));
}

/* mps and shard are parts of a GPU, and Slurm refuses them beside a whole one. */
static bool asks_for_gpus(const char *option)
{
    return lists_resources(option) ? lists_any(option, GE_WORDS("gpu", "mps", "shard"))
                                   : matches_any(option, GE_WORDS("--gpus*", "-G*"));
}

static bool asks_for_cpus_per_task(const char *option)
{
    return lists_resources(option) ? lists_any(option, GE_WORDS("cpu"))
                                   : matches_any(option, GE_WORDS("--cpus-per-t*", "-c*"));
}

static bool asks_for_cpus_per_gpu(const char *option)
{
    return matches_any(option, GE_WORDS("--cpus-per-g*"));
}

static bool is_gres(const char *option)
{
    return matches_any(option, GE_WORDS("--gres=*"));
}

static bool is_only_for_tasks(const char *option)
{
    return asks_for_gpus(option) || asks_for_cpus_per_gpu(option) ||
           matches_any(option, GE_WORDS("--gres*", "--tres-*", "--gpu-*", "--*-per-gpu=*",
                                        "--exclusive*", "--mem=*"));
}

/* The last of the user's options that passes `test`, or NULL. */
static const char *last_extra(const struct ge_submission *submission, bool (*test)(const char *))
{
    for (int i = submission->extras - 1; i >= 0; i--)
        if (test(submission->extra[i]))
            return submission->extra[i];
    return NULL;
}

int ge_slurm_check(const struct ge_submission *submission, struct ge_error *err)
{
    for (int i = 0; i < submission->extras; i++) {
        const char *option = submission->extra[i];
        if (option[0] != '-')
            return ge_fail(
                err, GE_ERR_USAGE,
                "'%s' is no option of sbatch; write each as one word, such as --time=4:00:00",
                option);
        if (matches_any(option, GE_WORDS("-[aoe]*", "--array*", "--output*", "--error*",
                                         "--open-mode*", "--wrap*", "--test-only")))
            return ge_fail(
                err, GE_ERR_USAGE,
                "%s cannot go to sbatch, since the array and its logs are set here; see --tasks",
                option);
        if (asks_for_gpus(option) && submission->gpus != GE_AUTO)
            return ge_fail(err, GE_ERR_USAGE, "%s asks for GPUs, as --gpus does; give only one",
                           option);
    }
    const char *per_task = last_extra(submission, asks_for_cpus_per_task);
    const char *per_gpu = last_extra(submission, asks_for_cpus_per_gpu);
    if (per_task && per_gpu)
        return ge_fail(err, GE_ERR_USAGE, "Slurm takes only one of %s and %s", per_task, per_gpu);
    return 0;
}

/* A call of sbatch, as it is put together. Of two options alike, the later wins. */
struct sbatch_call {
    const char **word;
    int count;
    struct ge_arena arena;
};

static void add(struct sbatch_call *request, const char *word)
{
    request->word[request->count++] = ge_arena_text(&request->arena, word);
}

static void add_log(struct sbatch_call *request, const char *folder, const char *name)
{
    struct ge_text option = {0};
    ge_text_printf(&option, "--output=");
    for (const char *at = folder; *at; at++)
        ge_text_add(&option, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    ge_text_printf(&option, "/%s", name);
    request->arena.failed |= option.failed;
    add(request, option.failed ? "" : option.data);
    add(request, "--open-mode=append"); /* keeps what was said before a requeue */
    free(option.data);
}

static void add_cpus(int cpus, struct sbatch_call *request)
{
    if (!getenv("SBATCH_CPUS_PER_GPU"))
        add(request, GE_PATH("--cpus-per-task=%d", cpus));
}

/* A second --gres would replace the first, so the user's list is extended. */
static void add_gpus(const char *gres, int gpus, struct sbatch_call *request)
{
    if (gres && gres[strlen("--gres=")] && !lists_any(gres, GE_WORDS("none")))
        add(request, GE_PATH("%s,gpu:%d", gres, gpus));
    else
        add(request, GE_PATH("--gres=gpu:%d", gpus));
}

static void describe_array(const struct ge_submission *submission, struct sbatch_call *request)
{
    const struct ge_engine_settings *engine = &submission->batch->setup.recipe.settings.engine;
    int gpus = submission->gpus == GE_AUTO ? gpus_needed(&engine->devices) : submission->gpus;
    add(request, "--job-name=gpuenh");
    if (engine->threads != GE_AUTO && !last_extra(submission, asks_for_cpus_per_task) &&
        !last_extra(submission, asks_for_cpus_per_gpu))
        add_cpus(engine->threads, request);
    const char *gres = last_extra(submission, is_gres);
    for (int i = 0; i < submission->extras; i++) {
        const char *option = submission->extra[i];
        if (is_gres(option))
            continue;
        add(request, option);
        gpus = asks_for_gpus(option) ? 0 : gpus;
    }
    if (gpus && !(gres && asks_for_gpus(gres)))
        add_gpus(gres, gpus, request);
    else if (gres)
        add(request, gres);
    add(request, GE_PATH("--array=0-%d", submission->tasks - 1));
    add_log(request, submission->folder.text, "tasks/%a.log");
    add(request, GE_PATH("%s/task.sh", submission->folder.text));
}

/* It keeps the user's account, partition and the like. */
static void describe_merge(const struct ge_submission *submission, long array,
                           struct sbatch_call *request)
{
    add(request, "--job-name=gpuenh-merge");
    for (int i = 0; i < submission->extras; i++)
        if (!is_only_for_tasks(submission->extra[i]))
            add(request, submission->extra[i]);
    add_cpus(1, request);
    add(request, GE_PATH("--dependency=afterany:%ld", array));
    add_log(request, submission->folder.text, "merge.log");
    add(request, GE_PATH("%s/merge.sh", submission->folder.text));
}

/* Submits the array if `after` is 0, and else the merge that follows that job. */
static int sbatch(const struct ge_submission *submission, long after, long *job,
                  struct ge_error *err)
{
    struct sbatch_call request = {
        .word = calloc((size_t)submission->extras + OWN_WORDS, sizeof(char *))};
    if (!request.word)
        return ge_fail_memory(err);
    for (const char *const *word =
             GE_WORDS("sbatch", "--parsable", "--requeue", "--nodes=1", "--ntasks=1");
         *word; word++)
        add(&request, *word);
    if (after)
        describe_merge(submission, after, &request);
    else
        describe_array(submission, &request);
    struct ge_text answer = {0};
    int status = request.arena.failed ? ge_fail_memory(err) : run_slurm(request.word, &answer, err);
    *job = answer.data ? strtol(answer.data, NULL, 10) : 0;
    if (*job > 0) /* with --wait, sbatch fails if the job does */
        status = 0;
    else if (!status)
        status = ge_fail(err, GE_ERR_DEVICE, "sbatch: named no job; see whether squeue shows one");
    free(answer.data);
    free((void *)request.word);
    ge_arena_free(&request.arena);
    return status;
}

int ge_slurm_submit(struct ge_submission *submission, struct ge_error *err)
{
    const char *folder = submission->folder.text;
    int scenes = ge_batch_count(submission->batch, GE_BATCH_WAITING);
    long array, merge;
    if (choose_tasks(submission, scenes, err) || ge_slurm_write_submission(submission, err) ||
        sbatch(submission, 0, &array, err)) {
        if (*folder)
            ge_remove(AT_FDCWD, folder);
        return (int)err->status;
    }
    printf("job %ld: %d scene%s in %d task%s; %d finished before\n", array, scenes,
           scenes == 1 ? "" : "s", submission->tasks, submission->tasks == 1 ? "" : "s",
           submission->batch->scenes.count - scenes);
    if (sbatch(submission, array, &merge, err))
        ge_log(GE_LOG_WARNING, "no job will merge the logs; after job %ld, run sh %s/merge.sh (%s)",
               array, folder, err->text);
    else
        printf("job %ld: merges the logs into %s/batch.log\n", merge, folder);
    return 0;
}
