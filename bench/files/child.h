/* Runs another program, with its output in a log in the work folder. */
#ifndef GE_BENCH_FILES_CHILD_H
#define GE_BENCH_FILES_CHILD_H

#include <sys/types.h>

#include "bench/files/workdir.h"

struct ge_child {
    pid_t pid;       /* 0 once the program has ended */
    int wait_status; /* from wait4() */
    const struct ge_progress *progress;
    bool stopped; /* SIGTERM has been sent */
    const char *name;
    struct ge_path log;
    double seconds, cpu_seconds;
    double resident; /* the most bytes of memory that the program was seen to hold */
};

/* `words` ends with NULL. "gpuenh" and "gpuenhd" are those beside this program, and are given the
 * benchmark's -d and -s first, so that later words win. A missing program is GE_ERR_NOINPUT. */
int ge_child_start(struct ge_child *child, const struct ge_workdir *dir, const char *const *words,
                   struct ge_error *err);
bool ge_child_running(struct ge_child *child);
void ge_child_stop(struct ge_child *child);

/* Waits, and fails with the last line of the log unless the program exited with 0. */
int ge_child_finish(struct ge_child *child, struct ge_error *err);
int ge_child_run(struct ge_child *child, const struct ge_workdir *dir, const char *const *words,
                 struct ge_error *err);

/* Gives "" if the file cannot be read. */
void ge_last_line(const char *path, char *line, size_t size);

#endif
