/* After a job array: one log of messages, one speedup log, and a list of what is unfinished. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "job/speedlog.h"
#include "tools/batch/slurm.h"

struct log_merge {
    int task;
    struct ge_text gathered; /* messages, or one task's new rows */
    uint64_t *logged;        /* the hashes of the speedup log's rows, sorted */
    int rows;
};

static int by_value(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* Hands over each line, with its end if it has one. A task that never started has no files. */
static int read_lines(const char *path, struct log_merge *merge,
                      void (*take)(struct log_merge *merge, const char *line, size_t length),
                      struct ge_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", path);
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, file)) > 0;)
        take(merge, line, (size_t)length);
    int status = feof(file) ? 0 : ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", path);
    free(line);
    fclose(file);
    return !status && merge->gathered.failed ? ge_fail_memory(err) : status;
}

static void take_message(struct log_merge *merge, const char *line, size_t length)
{
    ge_text_printf(&merge->gathered, "task %d: %s%s", merge->task, line,
                   line[length - 1] == '\n' ? "" : "\n");
}

static void take_logged_row(struct log_merge *merge, const char *line, size_t length)
{
    uint64_t *logged = ge_grow(merge->logged, merge->rows, sizeof *logged);
    merge->gathered.failed |= !logged;
    if (!logged)
        return;
    merge->logged = logged;
    logged[merge->rows++] = ge_hash(line, length);
}

/* The header counts as logged. A torn row is skipped, as ge_batch_recover() restores it. */
static void take_new_row(struct log_merge *merge, const char *line, size_t length)
{
    uint64_t hash = ge_hash(line, length);
    if (line[length - 1] == '\n' &&
        !bsearch(&hash, merge->logged, (size_t)merge->rows, sizeof hash, by_value))
        ge_text_add(&merge->gathered, line, length);
}

static int merge_rows(const char *folder, int tasks, const char *csv, struct ge_error *err)
{
    struct log_merge merge = {0};
    int status = ge_speedlog_complete(csv, "", err); /* mends its end, or starts it */
    if (!status)
        status = read_lines(csv, &merge, take_logged_row, err);
    if (!merge.logged)
        return status;
    qsort(merge.logged, (size_t)merge.rows, sizeof *merge.logged, by_value);
    for (; merge.task < tasks && !status; merge.task++) {
        merge.gathered.length = 0;
        status =
            read_lines(GE_PATH("%s/tasks/%d.csv", folder, merge.task), &merge, take_new_row, err);
        if (!status && merge.gathered.length)
            status = ge_speedlog_append(csv, merge.gathered.data, err);
    }
    free(merge.gathered.data);
    free(merge.logged);
    return status;
}

static int merge_messages(const char *folder, int tasks, const char *summary, struct ge_error *err)
{
    struct log_merge merge = {0};
    int status = 0;
    for (; merge.task < tasks && !status; merge.task++)
        status =
            read_lines(GE_PATH("%s/tasks/%d.log", folder, merge.task), &merge, take_message, err);
    ge_text_printf(&merge.gathered, "%s\n", summary);
    if (!status)
        status = ge_slurm_write(folder, "batch.log", &merge.gathered, err);
    free(merge.gathered.data);
    return status;
}

int ge_slurm_merge(const struct ge_batch *batch, const char *folder, struct ge_error *err)
{
    int tasks = 0;
    while (ge_exists(AT_FDCWD, GE_PATH("%s/tasks/%d.list", folder, tasks)))
        tasks++;
    if (!tasks)
        return ge_fail(err, GE_ERR_NOINPUT, "%s: has no tasks; name a folder that --slurm made",
                       folder);
    const char *csv = batch->setup.recipe.settings.log.csv;
    int left = ge_batch_count(batch, GE_BATCH_WAITING), all = batch->scenes.count;
    struct ge_path summary = ge_path_of("%d scene%s: %d finished, %d unfinished", all,
                                        all == 1 ? "" : "s", all - left, left);
    if (merge_messages(folder, tasks, summary.text, err) ||
        ge_slurm_write_waiting(batch, folder, "unfinished.list", err) ||
        (*csv && merge_rows(folder, tasks, csv, err)) || ge_batch_recover(batch, err))
        return (int)err->status;
    puts(summary.text);
    if (left)
        return ge_fail(
            err, GE_ERR_SCENE,
            "%s/unfinished.list: these have no result; see batch.log beside it, and submit again",
            folder);
    return 0;
}
