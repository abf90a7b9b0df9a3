#include "bench/files/queue.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "bench/files/child.h"

#define POLL_SECONDS 0.001

/* Fails with the daemon's reason if a job has failed. */
static int check_failures(const struct ge_workdir *dir, struct ge_error *err)
{
    char line[sizeof err->text];
    glob_t found;
    if (glob(ge_workdir_path(dir, "spool/failed/*/error.txt").text, 0, NULL, &found) != 0)
        return 0;
    ge_last_line(found.gl_pathv[0], line, sizeof line);
    globfree(&found);
    return ge_fail(err, GE_ERR_IO, "a job failed: %s", line);
}

/* Delivers scenes `first` to `last`, and waits for their reports. */
static int deliver(const struct ge_workdir *dir, struct ge_child *daemon, const char *scene,
                   int first, int last, struct ge_error *err)
{
    for (int i = first; i <= last; i++)
        if (link(scene, GE_PATH("%s/spool/incoming/%06d.tif", dir->path.text, i)) != 0)
            return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot link", scene);
    for (int i = first; i <= last; i++) {
        while (access(GE_PATH("%s/spool/output/%06d.json", dir->path.text, i), F_OK) != 0) {
            if (!ge_child_running(daemon))
                return ge_child_finish(daemon, err) ? (int)err->status
                                                    : ge_fail(err, GE_ERR_IO, "gpuenhd stopped");
            if (check_failures(dir, err))
                return (int)err->status;
            ge_sleep(POLL_SECONDS);
        }
    }
    return 0;
}

/* Adds the CPU time of the thread whose /proc folder this is, if it is one of the engine's. */
static void add_thread(const char *folder, double seconds[GE_THREAD_KINDS])
{
    static const char *const prefixes[] = {"ge-reader", "ge-finisher", "ge-gpu"};
    char name[32], times[128];
    ge_last_line(GE_PATH("%s/comm", folder), name, sizeof name);
    ge_last_line(GE_PATH("%s/schedstat", folder), times, sizeof times);
    for (int i = 0; i < GE_COUNT(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            seconds[i] += 1e-9 * strtod(times, NULL);
            seconds[GE_OTHERS] -= 1e-9 * strtod(times, NULL);
        }
    }
}

static void read_cpu_time(pid_t pid, double seconds[GE_THREAD_KINDS])
{
    clockid_t clock;
    struct timespec used;
    glob_t threads;
    if (glob(GE_PATH("/proc/%d/task/*", (int)pid), 0, NULL, &threads) == 0) {
        for (size_t i = 0; i < threads.gl_pathc; i++)
            add_thread(threads.gl_pathv[i], seconds);
        globfree(&threads);
    }
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        seconds[GE_OTHERS] += (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* As many as run at once, so that the daemon has made all its buffers. */
static int warm_up_scenes(const struct ge_timed_queue *queue)
{
    int cores = queue->cores ? queue->cores : ge_cpu_count();
    return GE_MIN(queue->scenes, GE_MAX(ge_auto_large_jobs(cores), queue->scenes / 20));
}

static int time_deliveries(struct ge_timed_queue *queue, const struct ge_workdir *dir,
                           struct ge_child *daemon, const char *scene, struct ge_error *err)
{
    int warm = warm_up_scenes(queue), status = deliver(dir, daemon, scene, 0, warm - 1, err);
    if (status)
        return status;
    double before[GE_THREAD_KINDS] = {0}, after[GE_THREAD_KINDS] = {0};
    read_cpu_time(daemon->pid, before);
    double start = ge_now();
    status = deliver(dir, daemon, scene, warm, warm + queue->scenes - 1, err);
    queue->seconds = (ge_now() - start) / queue->scenes;
    read_cpu_time(daemon->pid, after);
    for (int i = 0; i < GE_THREAD_KINDS; i++)
        queue->cpu_seconds[i] = (after[i] - before[i]) / queue->scenes;
    return status;
}

/* A child inherits the affinity of the thread that starts it. */
static int start_on_cores(struct ge_child *child, const struct ge_workdir *dir,
                          const char *const *words, int cores, struct ge_error *err)
{
    if (!cores)
        return ge_child_start(child, dir, words, err);
    cpu_set_t all, some = {0};
    int failed = sched_getaffinity(0, sizeof all, &all);
    for (int cpu = 0; !failed && cpu < CPU_SETSIZE && CPU_COUNT(&some) < cores; cpu++)
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &some);
    if (failed || sched_setaffinity(0, sizeof some, &some) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "cannot keep the daemon to %d cores", cores);
    int status = ge_child_start(child, dir, words, err);
    sched_setaffinity(0, sizeof all, &all);
    return status;
}

static int run_daemon(struct ge_timed_queue *queue, const struct ge_workdir *dir, const char *scene,
                      struct ge_error *err)
{
    struct ge_path spool = ge_workdir_path(dir, "spool");
    if (mkdir(spool.text, 0755) != 0 || mkdir(GE_PATH("%s/incoming", spool.text), 0755) != 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make a spool", dir->path.text);
    const char *words[] = {"gpuenhd", "--spool",       spool.text,     "--set=spool.settle=0",
                           "-p",      queue->pipeline, queue->setting, NULL};
    struct ge_child daemon = {0};
    int status = start_on_cores(&daemon, dir, words, queue->cores, err);
    if (status)
        return status;
    status = time_deliveries(queue, dir, &daemon, scene, err);
    ge_child_stop(&daemon);
    struct ge_error later;
    int ended = ge_child_finish(&daemon, status ? &later : err);
    return status ? status : ended;
}

int ge_time_queue(struct ge_timed_queue *queue, const struct ge_workdir *dir, struct ge_error *err)
{
    struct ge_path scene;
    int status = ge_workdir_scene(dir, queue->side, queue->input, &scene, err);
    if (!status)
        status = run_daemon(queue, dir, scene.text, err);
    if (!status)
        status = ge_step_means_read(&queue->steps, ge_workdir_path(dir, "spool/speedup.csv").text,
                                    warm_up_scenes(queue), err);
    queue->output_bytes = ge_file_bytes(ge_workdir_path(dir, "spool/output/000000.tif").text);
    ge_workdir_remove(dir, "spool");
    return status;
}
