#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "bench/files/bench.h"

#define POLL_SECONDS 0.001

/* The speedup log's columns from the right, where none is quoted. */
enum { SPEEDUP, METHOD, BASELINE, MSAMPLES, MPIX, SECONDS, STEP, COLUMNS };

static bool split_row(char *line, const char *cell[COLUMNS])
{
    for (int i = 0; i < COLUMNS; i++) {
        char *comma = strrchr(line, ',');
        if (!comma)
            return false;
        *comma = '\0';
        cell[i] = comma + 1;
    }
    return strcmp(cell[STEP], "step") != 0;
}

int ge_steps_read(struct ge_steps *steps, const char *path, int skipped_jobs, struct ge_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read", path);
    *steps = (struct ge_steps){0};
    char line[1024];
    const char *cell[COLUMNS];
    int jobs = -skipped_jobs;
    for (int row = 0; row < GE_COUNT(steps->at) && fgets(line, sizeof line, file);) {
        if (!split_row(line, cell))
            continue;
        struct ge_step_mean *step = &steps->at[row++];
        snprintf(step->name, sizeof step->name, "%s", cell[STEP]);
        double share = jobs < 0 ? 0 : 1.0 / (jobs + 1);
        step->seconds += share * (strtod(cell[SECONDS], NULL) - step->seconds);
        step->baseline += share * (strtod(cell[BASELINE], NULL) - step->baseline);
        if (strcmp(step->name, "total") == 0) {
            steps->count = row;
            row = 0;
            jobs++;
        }
    }
    fclose(file);
    return jobs > 0 ? 0 : ge_fail(err, GE_ERR_IO, "%s: the log has no rows", path);
}

/* Fails with the daemon's reason if a job has failed. */
static int check_failures(const struct ge_site *site, struct ge_error *err)
{
    char pattern[PATH_MAX], line[sizeof err->text];
    glob_t found;
    if (glob(ge_site_path(pattern, site, "spool/failed/*/error.txt"), 0, NULL, &found) != 0)
        return 0;
    ge_last_line(found.gl_pathv[0], line, sizeof line);
    globfree(&found);
    return ge_fail(err, GE_ERR_IO, "a job failed: %s", line);
}

/* Delivers scenes `first` to `last`, and waits for their reports. */
static int pass_through(const struct ge_site *site, struct ge_child *daemon, const char *scene,
                        int first, int last, struct ge_error *err)
{
    char path[PATH_MAX];
    for (int i = first; i <= last; i++)
        if (link(scene, ge_site_path(path, site, "spool/incoming/%06d.tif", i)) != 0)
            return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot link", path);
    for (int i = first; i <= last; i++) {
        while (access(ge_site_path(path, site, "spool/output/%06d.json", i), F_OK) != 0) {
            if (!ge_child_running(daemon))
                return ge_child_finish(daemon, err) ? (int)err->status
                                                    : ge_fail(err, GE_ERR_IO, "gpuenhd stopped");
            if (check_failures(site, err))
                return (int)err->status;
            ge_sleep(POLL_SECONDS);
        }
    }
    return 0;
}

/* Adds the CPU time of the thread whose /proc folder this is, if it is one of the engine's. */
static void add_thread(const char *folder, double seconds[GE_SPENDERS])
{
    static const char *const prefixes[] = {"ge-reader", "ge-finisher", "ge-gpu"};
    char path[PATH_MAX], name[32], times[128];
    snprintf(path, sizeof path, "%s/comm", folder);
    ge_last_line(path, name, sizeof name);
    snprintf(path, sizeof path, "%s/schedstat", folder);
    ge_last_line(path, times, sizeof times);
    for (int i = 0; i < GE_COUNT(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            seconds[i] += 1e-9 * strtod(times, NULL);
            seconds[GE_OTHERS] -= 1e-9 * strtod(times, NULL);
        }
    }
}

static void read_cpu_time(pid_t pid, double seconds[GE_SPENDERS])
{
    clockid_t clock;
    struct timespec used;
    char pattern[64];
    glob_t threads;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", (int)pid);
    if (glob(pattern, 0, NULL, &threads) == 0) {
        for (size_t i = 0; i < threads.gl_pathc; i++)
            add_thread(threads.gl_pathv[i], seconds);
        globfree(&threads);
    }
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        seconds[GE_OTHERS] += (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* As many as run at once, so that the daemon has made all its buffers. */
static int warm_up_scenes(const struct ge_queue *queue)
{
    return GE_MIN(queue->scenes, GE_MAX(ge_auto_large_jobs(ge_cpu_count()), queue->scenes / 20));
}

static int time_queue(struct ge_queue *queue, const struct ge_site *site, struct ge_child *daemon,
                      const char *scene, struct ge_error *err)
{
    int warm = warm_up_scenes(queue), status = pass_through(site, daemon, scene, 0, warm - 1, err);
    if (status)
        return status;
    double before[GE_SPENDERS] = {0}, after[GE_SPENDERS] = {0};
    read_cpu_time(daemon->pid, before);
    double start = ge_now();
    status = pass_through(site, daemon, scene, warm, warm + queue->scenes - 1, err);
    queue->seconds = (ge_now() - start) / queue->scenes;
    read_cpu_time(daemon->pid, after);
    for (int i = 0; i < GE_SPENDERS; i++)
        queue->cpu_seconds[i] = (after[i] - before[i]) / queue->scenes;
    return status;
}

static int run_daemon(struct ge_queue *queue, const struct ge_site *site,
                      const struct ge_invocation *call, const char *scene, struct ge_error *err)
{
    char spool[PATH_MAX], incoming[PATH_MAX], pipeline[128], baseline[64];
    if (mkdir(ge_site_path(spool, site, "spool"), 0755) != 0 ||
        mkdir(ge_site_path(incoming, site, "spool/incoming"), 0755) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make a spool", site->folder);
    snprintf(pipeline, sizeof pipeline, "--set=job.pipeline=%s", queue->pipeline);
    snprintf(baseline, sizeof baseline, "--set=log.baseline=%s", queue->baseline);
    const char *words[] = {"gpuenhd", "--spool", spool, "--set=spool.settle=0",
                           pipeline,  baseline,  NULL};
    struct ge_child daemon;
    int status = ge_child_start(&daemon, site, call, words, err);
    if (status)
        return status;
    status = time_queue(queue, site, &daemon, scene, err);
    ge_child_stop(&daemon);
    struct ge_error later;
    int ended = ge_child_finish(&daemon, status ? &later : err);
    return status ? status : ended;
}

int ge_queue_run(struct ge_queue *queue, const struct ge_site *site,
                 const struct ge_invocation *call, struct ge_error *err)
{
    char path[PATH_MAX];
    int status = ge_site_scene(path, site, queue->side, err);
    if (!status)
        status = run_daemon(queue, site, call, path, err);
    if (!status)
        status = ge_steps_read(&queue->steps, ge_site_path(path, site, "spool/speedup.csv"),
                               warm_up_scenes(queue), err);
    if (!status) {
        queue->bytes = ge_file_bytes(ge_site_path(path, site, "spool/output/000000.tif"));
        status = ge_level_1_bytes(path, &queue->level_1_bytes, err);
    }
    ge_site_remove(site, "spool");
    return status;
}
