/* Writes a submission's folder. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/date.h"
#include "tools/batch/slurm.h"

int ge_slurm_write(const char *folder, const char *name, struct ge_text *text, struct ge_error *err)
{
    struct ge_path path = ge_path_of("%s/%s", folder, name);
    int status = text->failed ? ge_fail_memory(err) : 0;
    if (!status && ge_write_file(path.text, text->data, text->length) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write it", path.text);
    free(text->data);
    *text = (struct ge_text){0};
    return status;
}

/* Deals the waiting scenes out in turn, since neighbours in a list tend to be of one size. */
static int distribute(const struct ge_batch *batch, struct ge_text *lists, int count,
                      struct ge_error *err)
{
    int status = 0;
    for (int i = 0, dealt = 0; i < batch->scenes.count && !status; i++)
        if (batch->shared->state[i] == GE_BATCH_WAITING)
            status = ge_scene_list_format(&batch->scenes.entry[i], &lists[dealt++ % count], err);
    return status;
}

int ge_slurm_write_waiting(const struct ge_batch *batch, const char *folder, const char *name,
                           struct ge_error *err)
{
    struct ge_text list = {0};
    int status = distribute(batch, &list, 1, err);
    if (!status)
        status = ge_slurm_write(folder, name, &list, err);
    free(list.data);
    return status;
}

static int write_task_lists(const struct ge_submission *submission, struct ge_error *err)
{
    struct ge_text *lists = calloc((size_t)submission->tasks, sizeof *lists);
    if (!lists)
        return ge_fail_memory(err);
    int status = distribute(submission->batch, lists, submission->tasks, err);
    for (int i = 0; i < submission->tasks; i++) {
        if (!status)
            status = ge_slurm_write(submission->folder.text, GE_PATH("tasks/%d.list", i), &lists[i],
                                    err);
        free(lists[i].data);
    }
    free(lists);
    return status;
}

/* Appends a space, and any bytes as one word of the shell. */
static void add_word(struct ge_text *script, const char *word)
{
    ge_text_printf(script, " '");
    for (; *word; word++)
        ge_text_add(script, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    ge_text_printf(script, "'");
}

static void add_option(struct ge_text *script, const char *option, const char *value)
{
    ge_text_printf(script, " \\\n    %s", option);
    add_word(script, value);
}

static int add_copy(const char *from, const char *to, const char *option, struct ge_text *script,
                    struct ge_error *err)
{
    struct stat info;
    if (stat(from, &info) == 0 && !S_ISREG(info.st_mode))
        return ge_fail(err, GE_ERR_USAGE, "%s: cannot be copied for the tasks; save it as a file",
                       from);
    int fd = open(from, O_RDONLY | O_CLOEXEC);
    int status = fd < 0 || ge_copy_file(fd, AT_FDCWD, to) != 0
                     ? ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot copy it to %s", from, to)
                     : 0;
    if (fd >= 0)
        close(fd);
    add_option(script, option, to);
    return status;
}

/* The options that both scripts share. */
static int copy_options(const struct ge_submission *submission, struct ge_text *script,
                        struct ge_error *err)
{
    const struct ge_options *options = submission->options;
    const char *folder = submission->folder.text;
    int status = options->file
                     ? add_copy(options->file, GE_PATH("%s/job.ini", folder), "-c", script, err)
                     : 0;
    if (!status && options->kernels && ge_make_folders(GE_PATH("%s/kernels", folder)) != 0)
        status = ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write in it", folder);
    for (int i = 0; i < options->kernels && !status; i++)
        status = add_copy(options->kernel[i],
                          GE_PATH("%s/kernels/%s", folder, ge_base_name(options->kernel[i])),
                          "--kernel", script, err);
    for (int i = 0; i < options->count; i++)
        add_option(script, options->override[i].origin, options->override[i].value);
    return status;
}

/* Relative paths, in the lists and the settings alike, mean what they meant at submission. */
static int start_script(const struct ge_submission *submission, const char *purpose,
                        const char *list, struct ge_text *script, struct ge_error *err)
{
    char here[PATH_MAX], program[PATH_MAX], outdir[PATH_MAX];
    if (!getcwd(here, sizeof here) || !realpath("/proc/self/exe", program) ||
        !realpath(submission->batch->scenes.outdir, outdir))
        return ge_fail_errno(err, GE_ERR_IO, "cannot tell the tasks where this program runs");
    ge_text_printf(script, "#!/bin/sh\n# %s\ncd", purpose);
    add_word(script, here);
    ge_text_printf(script, " || exit\nexec");
    add_word(script, program);
    add_option(script, "batch", submission->folder.text);
    ge_text_printf(script, "/%s", list);
    add_word(script, outdir);
    return 0;
}

/* Appending to one file from many hosts is not safe on NFS, so each task has its own log. */
static void add_task_log(const char *folder, struct ge_text *script)
{
    add_option(script, "-s", GE_PATH("log.csv=%s/tasks/", folder));
    ge_text_printf(script, "\"$SLURM_ARRAY_TASK_ID\".csv");
}

static int write_task_script(const struct ge_submission *submission, const char *options,
                             struct ge_error *err)
{
    const struct ge_batch *batch = submission->batch;
    struct ge_text script = {0};
    if (start_script(submission, "One task of the array. Run again, it skips what is finished.",
                     "tasks/\"${SLURM_ARRAY_TASK_ID:?}\".list", &script, err))
        return (int)err->status;
    ge_text_printf(&script, "%s", options);
    if (batch->jobs != GE_AUTO)
        ge_text_printf(&script, " --jobs %d", batch->jobs);
    if (*batch->setup.recipe.settings.log.csv)
        add_task_log(submission->folder.text, &script);
    ge_text_printf(&script, "\n");
    return ge_slurm_write(submission->folder.text, "task.sh", &script, err);
}

static int write_merge_script(const struct ge_submission *submission, const char *options,
                              struct ge_error *err)
{
    struct ge_text script = {0};
    if (start_script(submission, "Merges the tasks' logs. It needs no GPU, and may be repeated.",
                     "all.list", &script, err))
        return (int)err->status;
    ge_text_printf(&script, "%s", options);
    add_option(&script, "--merge", submission->folder.text);
    ge_text_printf(&script, "\n");
    return ge_slurm_write(submission->folder.text, "merge.sh", &script, err);
}

static int make_folder(struct ge_submission *submission, struct ge_error *err)
{
    const char *given = submission->batch->scenes.outdir;
    char outdir[PATH_MAX], stamp[24];
    if (!realpath(given, outdir))
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot find this folder", given);
    /* Slurm leaves the patterns in a log's path unexpanded if it has a backslash. */
    if (strpbrk(outdir, "\\\r\n"))
        return ge_fail(err, GE_ERR_USAGE,
                       "%s: Slurm cannot log to a path with \\ or a line break; rename it", outdir);
    ge_format_stamp(stamp, time(NULL));
    struct ge_path folder = ge_path_of("%s/slurm-%s", outdir, stamp);
    for (int number = 2; mkdir(folder.text, 0777) != 0; number++) {
        if (errno != EEXIST)
            return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write in it", given);
        folder = ge_path_of("%s/slurm-%s.%d", outdir, stamp, number);
    }
    submission->folder = folder;
    if (ge_make_folders(GE_PATH("%s/tasks", folder.text)) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot write in it", folder.text);
    return 0;
}

int ge_slurm_write_submission(struct ge_submission *submission, struct ge_error *err)
{
    struct ge_text options = {0};
    ge_text_add(&options, "", 0);
    bool failed =
        make_folder(submission, err) || copy_options(submission, &options, err) ||
        (options.failed && ge_fail_memory(err)) ||
        ge_slurm_write_waiting(submission->batch, submission->folder.text, "all.list", err) ||
        write_task_lists(submission, err) || write_task_script(submission, options.data, err) ||
        write_merge_script(submission, options.data, err);
    free(options.data);
    return failed ? (int)err->status : 0;
}
