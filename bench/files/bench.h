/* The parts of `gpuenh bench files`. */
#ifndef GE_TOOLS_BENCH_FILES_H
#define GE_TOOLS_BENCH_FILES_H

#include <limits.h>
#include <sys/types.h>

#include "scheduler/engine.h"
#include "tools/command.h"

/* A folder of the benchmark's own on one file system, which goes when it is closed. */
struct ge_site {
    char folder[PATH_MAX - 128];
    const char *medium;           /* "tmpfs" or "disk" */
    struct ge_progress *progress; /* cancelled by an interrupt */
};

int ge_site_open(struct ge_site *site, const char *parent, struct ge_error *err);
void ge_site_close(struct ge_site *site);

/* Returns `path`. */
const char *ge_site_path(char path[PATH_MAX], const struct ge_site *site, const char *format, ...)
    GE_PRINTF(3, 4);

/* Removes a file, or a folder with all in it. */
void ge_site_remove(const struct ge_site *site, const char *name);

/* The path of a square uint16 scene, which is made on first use. */
int ge_site_scene(char path[PATH_MAX], const struct ge_site *site, int side, struct ge_error *err);

/* 0 if there is no such file. */
double ge_file_bytes(const char *path);

/* The floors. Each is the best of several tries, in seconds. */
int ge_floor_decode(const char *scene, double *seconds, struct ge_error *err);
int ge_floor_write(const struct ge_site *site, size_t bytes, double *seconds, const char **method,
                   struct ge_error *err);

/* How large a Deflate TIFF would be by libdeflate's level 1, from a sample of its blocks. */
int ge_level_1_bytes(const char *path, double *bytes, struct ge_error *err);

/* Packing and deflating one tile, again and again, into the host's memory. */
struct ge_encoder_rate {
    char device[128];
    double seconds;      /* for a tile */
    size_t raw, encoded; /* bytes of its blocks */
};

int ge_time_encoder(const struct ge_backend *backend, int ordinal, struct ge_encoder_rate *rate,
                    struct ge_error *err);

/* Another program, with its output in a file of the site. */
struct ge_child {
    pid_t pid; /* 0 once it has ended */
    int code;  /* as waitpid() gave it */
    const struct ge_progress *progress;
    bool stopped;
    char name[64], log[PATH_MAX];
    double seconds, cpu_seconds;
    double resident; /* the most bytes that it was seen to hold */
};

/* `words` ends with NULL. "gpuenh" and "gpuenhd" are those beside this program, and are given the
 * -d and -s of `call` first, so that later words win. A missing program is GE_ERR_NOINPUT. */
int ge_child_start(struct ge_child *child, const struct ge_site *site,
                   const struct ge_invocation *call, const char *const *words,
                   struct ge_error *err);
bool ge_child_running(struct ge_child *child);
void ge_child_stop(struct ge_child *child);

/* Waits, and fails with the last line of its output unless it exited with 0. */
int ge_child_finish(struct ge_child *child, struct ge_error *err);
int ge_child_run(struct ge_child *child, const struct ge_site *site,
                 const struct ge_invocation *call, const char *const *words, struct ge_error *err);
void ge_last_line(const char *path, char *line, size_t size);

/* The means of a speedup log's rows, by step. "total" is the last. */
struct ge_steps {
    int count;
    struct ge_step_mean {
        char name[64];
        double seconds, baseline;
    } at[GE_MAX_STEPS + 3];
};

int ge_steps_read(struct ge_steps *steps, const char *path, int skipped_jobs, struct ge_error *err);

/* A process's CPU time, by the kind of thread. */
enum ge_spender { GE_READERS, GE_FINISHERS, GE_GPU_WORKERS, GE_OTHERS, GE_SPENDERS };

/* Scenes delivered all at once to a daemon that has already done a few like them. */
struct ge_queue {
    const char *pipeline;
    const char *baseline; /* log.baseline */
    int side, scenes;

    double seconds, cpu_seconds[GE_SPENDERS]; /* for each scene */
    double bytes, level_1_bytes;              /* of an output */
    struct ge_steps steps;
};

int ge_queue_run(struct ge_queue *queue, const struct ge_site *site,
                 const struct ge_invocation *call, struct ge_error *err);

#endif
